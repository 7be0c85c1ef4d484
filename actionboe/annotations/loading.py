"""Loading scored bouts: finding their tables and videos, and checking one by the other."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from actionboe.annotations.boris import BORIS_ALIASES, BORIS_HEADER, is_boris, read_boris
from actionboe.annotations.intervals import (
    FRAME_ALIASES,
    Interval,
    is_per_frame,
    read_per_frame,
    read_plain,
)
from actionboe.core.errors import InputError, check_choice
from actionboe.core.parallel import map_threads
from actionboe.core.storage import StrPath
from actionboe.core.summaries import name_some
from actionboe.data.benchmark_sets import KTH_SEQUENCES, kth_name, manifests, read_kth_sequences
from actionboe.data.datasets import ALIASES, find_table
from actionboe.data.file_search import VideoFinder, find_clips, has_suffix, walk
from actionboe.data.groups import (
    check_spelling,
    read_division,
)
from actionboe.data.recordings import Annotations, Bout, Recording
from actionboe.data.tables import Row, Table, column_name
from actionboe.video.clips import Clip, natural_key
from actionboe.video.reading import frame_times, probe_video

END_SLACK = 0.1  # seconds by which a rounded time may pass the end of its video
FRAME_SLACK = 2  # decoders disagree by a frame or two on a video's length
_HEADERS = (("start", "label"), ("start frame", "label"), BORIS_HEADER, ("frame", "background"))


def load_annotations(
    path: StrPath | Sequence[StrPath],
    *,
    videos: StrPath | None = None,
    group_by: str | None = None,
    first_frame: int = 0,
) -> Annotations:
    """Read scored intervals and check them against their videos.

    Parameters
    ----------
    path : path-like, or a list of them
        A plain table (``video,start,end,label``), a BORIS export, a table with one row per frame,
        KTH's ``00sequences.txt``, or a folder of such tables.
    videos : path-like, optional
        A folder in which to find the videos by name. By default, the table's own folder.
    group_by : str, optional
        The column that holds each recording's group, such as BORIS's "Subject".
    first_frame : {0, 1}, default=0
        The number of a video's first frame in ``start_frame`` and ``end_frame`` columns.

    Returns
    -------
    Annotations
    """
    check_choice("first_frame", first_frame, (0, 1))
    paths = [path] if isinstance(path, str | os.PathLike) else path
    sources = [Path(source).expanduser() for source in paths]
    tables = [table for source in sources for table in _tables_at(source)]
    if not tables:
        raise InputError(
            f"{name_some(sources)}: no table of scored intervals (CSV or TSV) is there"
        )
    name = sources[0].resolve().stem
    library = _Library(videos)
    if tables[0].name.lower() == KTH_SEQUENCES:
        return _read_kth(tables[0], library.finder(tables[0]))
    intervals = [i for table in tables for i in _read_table(table, library, group_by, first_frame)]
    # BORIS takes its labels from an ethogram, so two that differ in case are meant to.
    check_spelling("label", ((i.row, i.label) for i in intervals if not is_boris(i.row.table)))
    by_clip, missing = defaultdict(list), dict[str, str]()
    for interval in intervals:
        try:
            by_clip[library.clip(interval.row, interval.video)].append(interval)
        except InputError as error:
            missing.setdefault(interval.video, str(error))
    if missing:
        raise InputError(name_some(missing.values(), 20, "; "))
    if not by_clip:
        raise InputError(f"{name_some(tables)}: no row scores a video")
    recordings = map_threads(
        lambda pair: _recording(*pair), list(by_clip.items()), "checking videos"
    )
    _divide(recordings, list(by_clip.values()))
    return Annotations(recordings, name)


def _tables_at(source: Path) -> list[Path]:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if table := find_table(source, "intervals"):
        return [table]
    suffixes = frozenset({".csv", ".tsv", ".txt"})
    files = [folder / n for folder, names in walk(source) for n in names if has_suffix(n, suffixes)]
    kth = [file for file in files if file.name.lower() == KTH_SEQUENCES]
    deepethogram = [file for file in files if file.name.lower().endswith("_labels.csv")]
    others = [file for file in files if file.parent == source and file.suffix.lower() != ".txt"]
    return sorted(kth or deepethogram or others, key=natural_key)


class _Library:
    """Turns the names that rows give their videos into clips."""

    def __init__(self, videos: StrPath | None) -> None:
        self._videos = videos
        self._finders: dict[Path, VideoFinder] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}
        self._spellings: dict[Path, Path] = {}

    def finder(self, table: Path) -> VideoFinder:
        if table.parent not in self._finders:
            self._finders[table.parent] = VideoFinder(table.parent, self._videos)
        return self._finders[table.parent]

    def clip(self, row: Row, written: str) -> Clip:
        if not written:
            raise row.error("names no video")
        key, finder = (row.table.path, written), self.finder(row.table.path)
        fps = row.number("fps") if row["fps"] and not is_boris(row.table) else None
        try:
            if key not in self._found:
                path = finder.find(written)
                self._found[key] = path and self._spellings.setdefault(path.resolve(), path)
            if path := self._found[key]:
                return Clip(path, fps=fps if fps and path.is_dir() else None)
        except InputError as error:
            raise row.error(str(error)) from error
        advice = "" if self._videos else " (give the folder of videos with --videos)"
        raise row.error(f"cannot find the video {written} under {finder.root}{advice}")

    def duration(self, row: Row, written: str) -> float:
        return _duration(self.clip(row, written))


def _read_table(
    path: Path, library: _Library, group_by: str | None, first_frame: int
) -> Iterator[Interval]:
    table = Table(path, *_HEADERS, aliases=ALIASES | FRAME_ALIASES | BORIS_ALIASES)
    if group_by is not None:
        table.require(column_name(group_by))
        table.columns["group"] = table.columns[column_name(group_by)]
    if is_boris(table):
        return read_boris(table, library.duration)
    namesake = re.sub(r"[_. -](labels|annotations|intervals)$", "", path.stem, flags=re.IGNORECASE)
    if is_per_frame(table):
        return read_per_frame(table, namesake)
    if table.has("label") and not (table.has("path") or library.finder(path).find(namesake)):
        table.require("video")
    return read_plain(table, namesake, first_frame)


def _duration(clip: Clip) -> float:
    return probe_video(clip).duration or float(frame_times(clip)[-1])


def _recording(clip: Clip, intervals: list[Interval]) -> Recording:
    try:
        duration, edges = _duration(clip), None
        # A header's length may be off, so decode before refusing a time as too late.
        if any(i.in_frames or i.end > duration + END_SLACK for i in intervals):
            edges = frame_times(clip).tolist()
            duration = edges[-1]
    except InputError as error:
        raise intervals[0].row.error(str(error)) from error
    bouts = set()
    for interval in sorted(intervals, key=lambda interval: not interval.is_whole):
        row, start, end = interval.row, interval.start, interval.end
        if start < 0:
            raise row.error(f"starts before the beginning of {clip}")
        if edges and interval.in_frames:
            n_frames = len(edges) - 1
            if interval.is_whole and abs(end - n_frames) > FRAME_SLACK:
                raise row.table.error(f"has {end:,} rows, but {clip} has {n_frames:,} frames")
            if end > n_frames + FRAME_SLACK:
                raise row.error(f"runs past the end of {clip}, which has {n_frames:,} frames")
            start, end = (round(edges[min(int(frame), n_frames)], 9) for frame in (start, end))
        elif end > duration + END_SLACK:
            raise row.error(f"ends at {end:g} s, past the end of {clip} ({duration:g} s)")
        if interval.label:
            label = unicodedata.normalize("NFC", interval.label)
            bouts.add((min(start, duration), min(end, duration), label))
    return Recording(clip, duration, [Bout(*bout) for bout in sorted(bouts)])


def _divide(recordings: list[Recording], intervals: list[list[Interval]]) -> None:
    """Give each recording the group, fold and split on which its rows agree."""
    rows = [interval.row for scored in intervals for interval in scored]
    owners = [r for r, scored in zip(recordings, intervals, strict=True) for _ in scored]
    for name, values in zip(("group", "fold", "split"), read_division(rows), strict=True):
        for recording, row, value in zip(owners, rows, values, strict=True):
            if getattr(recording, name) not in (None, value):
                both = f"{getattr(recording, name)} and {value}"
                raise row.error(f"{recording.clip} has more than one {name} ({both})")
            setattr(recording, name, value)
    sessions = [scored[0].session for scored in intervals]
    if any(sessions) and recordings[0].group is None:
        for recording, session in zip(recordings, sessions, strict=True):
            recording.group = session or str(recording.clip)


def _read_kth(table: Path, finder: VideoFinder) -> Annotations:
    sequences = read_kth_sequences(table)
    paths = {
        kth_name(path): path for path in find_clips(finder.root) if kth_name(path) in sequences
    }
    if not paths:
        raise InputError(f"{table}: none of its videos is under {finder.root}")
    if len(paths) < len(sequences):
        warnings.warn(
            f"KTH: found {len(paths)} of the {len(sequences)} videos listed", stacklevel=3
        )
    test = set(manifests()["kth"]["protocols"]["default"]["test_groups"])
    has_both_sides = len({name.split("_")[0] in test for name in paths}) == 2
    recordings = []
    for name, path in paths.items():
        person, action, _ = name.split("_", 2)
        duration = _duration(Clip(path))
        bouts = [Bout(a, min(b, duration), action) for a, b in sequences[name] if a < duration]
        side = ("test" if person in test else "train") if has_both_sides else None
        recordings.append(Recording(Clip(path), duration, bouts, person, split=side))
    return Annotations(recordings, "KTH")
