"""Loading scored bouts: finding their tables and videos, and checking one by the other."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from actionboe.annotations.assembly import check_labels, divide, recording_of
from actionboe.annotations.boris_project import PROJECT_SUFFIXES
from actionboe.annotations.formats import ALIASES, read_file
from actionboe.annotations.intervals import Interval
from actionboe.annotations.kth import read_kth
from actionboe.annotations.library import Library
from actionboe.annotations.placing import by_region, by_video
from actionboe.annotations.raters import chosen
from actionboe.annotations.timing import Timeline
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.outputs import StrPath
from actionboe.core.parallel import map_threads
from actionboe.core.summaries import name_some
from actionboe.data.benchmark_sets import KTH_SEQUENCES
from actionboe.data.file_search import walk
from actionboe.data.manifests import find_table
from actionboe.data.recordings import Annotations, Recording
from actionboe.data.regions import Layout, Regions
from actionboe.data.tables import Columns, named_columns
from actionboe.video.clips import MAX_FPS, Clip, natural_key

# Of a folder's files, the first kind that is there; a project may lie beside its own exports.
_KINDS = ((".csv", ".tsv"), (".xlsx",), PROJECT_SUFFIXES, (".annot",), (".txt",))


class NothingScoredError(InputError):
    """The tables can be read, but none of their rows scores a video."""


def load_annotations(
    path: StrPath | Sequence[StrPath],
    *,
    videos: StrPath | None = None,
    group_by: str | None = None,
    first_frame: int = 0,
    regions: Regions = None,
    columns: Columns | None = None,
    rater: str | Sequence[str] | None = None,
    fps: float | None = None,
    need_videos: bool = True,
) -> Annotations:
    """Read scored intervals and check them against their videos.

    Parameters
    ----------
    path : path-like, or a list of them
        A plain table (``video,start,end,label``) as CSV, TSV or a workbook; a BORIS project or
        export; a file from DeepEthogram, ELAN, The Observer XT, Solomon Coder, BENTO or SimBA;
        KTH's ``00sequences.txt``; or a folder of such files.
    videos : path-like, optional
        A folder in which to find the videos by name. By default, the table's own folder.
    group_by : str, optional
        The column that holds each recording's group, such as BORIS's "Subject".
    first_frame : {0, 1}
        The number of a video's first frame in ``start_frame`` and ``end_frame`` columns.
    regions : path-like or list of Region, optional
        Named parts of the picture: a table ``name,x,y,width,height``, perhaps with ``video``.
        Each that a ``region`` column or a subject names becomes a recording of its own.
    columns : dict, optional
        The headings of a table that has other names for them, as in ``{"start": "Onset (ms)"}``.
        None ignores a column.
    rater : str or list of str, optional
        Read only the observations, raters, tiers or tables that have this as, or in, their name.
    fps : float, optional
        The rate at which frames were counted, if it is not the video's and the table does not say.
    need_videos : bool
        False reads the bouts even if, without `videos`, a video is not found, or a region has only
        its name. An absent video lasts as long as the table says, or until its last time.
        Several subjects in a video are then kept apart, as regions.

    Returns
    -------
    Annotations

    Examples
    --------
    >>> _ = open("scores.csv", "w").write("video,Onset,Offset,label\\nm1.mp4,0:02,0:03.5,rear\\n")
    >>> named = {"start": "Onset", "end": "Offset"}
    >>> ab.load_annotations("scores.csv", columns=named, need_videos=False).recordings[0].bouts
    [Bout(start=2.0, end=3.5, label='rear', score=None)]
    """
    check_choice("first_frame", first_frame, (0, 1))
    if fps is not None:
        check_number("fps", fps, 0.001, MAX_FPS)
    named = named_columns({**(columns or {}), **({"group": group_by} if group_by else {})}, ALIASES)
    paths = [path] if isinstance(path, str | os.PathLike) else path
    sources = [Path(source).expanduser() for source in paths]
    tables = [table for source in sources for table in _tables_at(source, regions)]
    if not tables:
        raise InputError(f"{name_some(sources)}: no table of scored intervals is there")
    library, layout = Library(videos, need_videos), Layout(regions)
    if tables[0].name.lower() == KTH_SEQUENCES:
        return read_kth(tables[0], library.finder(tables[0]))
    files = [read_file(table, library, named, first_frame) for table in tables]
    intervals = [i._replace(fps=i.fps or fps) if fps else i for own, _ in files for i in own]
    if not intervals:
        raise NothingScoredError(f"{name_some(tables)}: no row scores a video")
    if rater:
        intervals = chosen(intervals, [rater] if isinstance(rater, str) else rater)
    check_labels(intervals)

    def read_video(video: tuple[Clip, list[Interval]]) -> list[tuple[Recording, list[Interval]]]:
        places = by_region(*video, layout, names_suffice=not need_videos)
        timeline = Timeline(*video, library.has(video[0]))
        return [(recording_of(place, own, timeline), own) for place, own in places.items()]

    found = map_threads(read_video, list(by_video(intervals, library).items()), "checking videos")
    recordings = [recording for parts in found for recording, _ in parts]
    divide(recordings, [own for parts in found for _, own in parts])
    ethogram = (behaviour for _, behaviours in files for behaviour in behaviours)
    return Annotations(recordings, sources[0].resolve().stem, ethogram)


def _tables_at(source: Path, regions: Regions) -> list[Path]:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if table := find_table(source, "intervals"):
        return [table]
    # Excel keeps a file named ~$NAME beside one that it has open.
    files = [folder / n for folder, names in walk(source) for n in names if not n.startswith("~$")]
    layout = Path(regions).resolve() if isinstance(regions, str | os.PathLike) else None
    direct = [file for file in files if file.parent == source and file.resolve() != layout]
    choices = [
        [file for file in files if file.name.lower() == KTH_SEQUENCES],
        [file for file in files if file.name.lower().endswith("_labels.csv")],
        *([file for file in direct if file.name.lower().endswith(kind)] for kind in _KINDS),
    ]
    tables = sorted(next(filter(None, choices), []), key=natural_key)
    stems = {table.stem for table in tables}
    if others := [file.name for own in choices[2:-1] for file in own if file.stem not in stems]:
        read = f"{name_some(table.name for table in tables)} but not {name_some(others)}"
        warnings.warn(f"{source}: reading {read}; name a file to read it", stacklevel=3)
    return tables
