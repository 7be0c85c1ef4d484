"""Checking a dataset before training: what it holds, what is unreadable, what is there twice."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actionboe.core.drawing import blank_figure
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath
from actionboe.core.parallel import workers
from actionboe.core.summaries import counted, html_table, name_some
from actionboe.data.boxes import read_boxes
from actionboe.data.datasets import Dataset, load_dataset
from actionboe.data.recordings import Annotations
from actionboe.data.regions import Layout, Regions, draw_regions
from actionboe.video.clips import Clip, Region, clip_name
from actionboe.video.reading import open_video, probe_video, refuse_damage, sample_pictures
from actionboe.video.sharing import map_clips
from actionboe.video.sources import VideoInfo

THUMBNAIL = (16, 16)
N_PHASES = 16  # a fingerprint is the mean thumbnail of each sixteenth of the clip
SAMPLING_FPS = 25
MIN_CORRELATION = 0.96
MAX_PANELS = 12
_BLOCK = 1024


class _Survey(NamedTuple):
    info: VideoInfo
    seconds: float
    fingerprint: NDArray[np.float32]


@dataclass(repr=False)
class CheckReport:
    """What `check_dataset` found.

    Parameters
    ----------
    summary : list of str
        Lines on the data, its picture sizes, rates and lengths.
    classes : list of rows
        The counts for each class; the first row is the header.
    unreadable : dict
        The message for each clip, by index, whose boxes or video cannot all be read.
    duplicates : list of list of int
        Each set of clips with the same footage that differ in group or label.
    problems, notes : list of str
        Those two in words, and lesser things worth knowing.
    regions : dict
        The regions of each video that has any, by its `Clip`.
    """

    summary: list[str]
    classes: list[Sequence[Any]]
    unreadable: dict[int, str]
    duplicates: list[list[int]]
    problems: list[str]
    notes: list[str]
    regions: dict[Clip, list[Region]] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether every clip is readable and none could be tested against a copy of itself."""
        return not self.problems

    def plot_regions(self) -> Any:
        """Draw each different set of regions, up to 12, on a frame. Return the figure."""
        shown: dict[tuple[Region, ...], Clip] = {}
        for video, regions in self.regions.items():
            shown.setdefault(tuple(regions), video)
        if not shown:
            raise InputError("no video that can be read has regions to draw")
        count = min(len(shown), MAX_PANELS)
        columns = min(count, 3)
        rows = -(-count // columns)
        figure = blank_figure((6.4 * columns**0.7, 5 * rows * columns**-0.3))
        for i, (own, video) in enumerate(list(shown.items())[:count], 1):
            draw_regions(video, own, figure.add_subplot(rows, columns, i))
        return figure

    def _findings(self) -> list[str]:
        verdict = "No problems found." if self.ok else f"{counted(len(self.problems), 'problem')}:"
        return [*(f"Note: {note}" for note in self.notes), verdict, *self.problems]

    def __repr__(self) -> str:
        width = max(len(row[0]) for row in self.classes)
        table = [
            f"{row[0]:<{width}}" + "".join(f"{c:>12}" for c in row[1:]) for row in self.classes
        ]
        return "\n".join([*self.summary, "", *table, "", *self._findings()])

    def _repr_html_(self) -> str:
        lines = [[line] for line in ("Findings", *self.summary[1:], *self._findings())]
        return html_table(self.summary[0], self.classes) + html_table("", lines)


def check_dataset(
    data: Dataset | Annotations | StrPath, *, regions: Regions = None, n_jobs: int | None = None
) -> CheckReport:
    """Decode every clip once, and report on classes, sizes, rates, bad files and duplicates.

    Parameters
    ----------
    data : Dataset, Annotations or path-like
        What to check. A path is read by `load_dataset`.
    regions : path-like or list of Region, optional
        Named parts of the picture, as `load_dataset` takes them; by default, those of the clips.
        Each must lie within its picture, and ``plot_regions`` draws them.
    n_jobs : int, optional
        How many clips to read at once; all cores by default.

    Returns
    -------
    CheckReport

    Examples
    --------
    >>> data = ab.demo_dataset("clips", n_people=2, actions=("bend", "jump"))
    >>> ab.check_dataset(data).ok
    True
    """
    if isinstance(data, str | os.PathLike):
        data = load_dataset(data, regions=regions)
    if isinstance(data, Dataset):
        clips, labels, notes = data.clips, data.labels.tolist(), _class_notes(data)
    else:
        clips, labels, notes = [r.clip for r in data.recordings], [""] * len(data), []
    with workers(n_jobs):
        results = map_clips(_survey, clips, "checking clips")
    unreadable = {i: result for i, result in enumerate(results) if isinstance(result, str)}
    surveys = {i: result for i, result in enumerate(results) if isinstance(result, _Survey)}
    problems = [f"Unreadable: {message}" for message in dict.fromkeys(unreadable.values())]
    drawn, outside = _regions_of(clips, Layout(regions))
    problems += [message for message in outside if message not in unreadable.values()]

    parts = next(
        (p for p in (data.groups, data.folds, data.split) if p is not None), range(len(data))
    )
    duplicates = []
    for copies in _sets_of_copies(surveys):
        names = name_some(_name(clips, i) for i in copies)
        if len({labels[i] for i in copies}) > 1:
            problems.append(f"Duplicates with different labels: {names}")
        elif len({parts[i] for i in copies}) > 1:
            problems.append(f"Duplicates across groups: {names}")
        else:
            notes.append(f"duplicates within one group: {names}")
            continue
        duplicates.append(copies)
    if still := [
        i for i, survey in surveys.items() if not np.ptp(survey.fingerprint, axis=0).any()
    ]:
        notes.append(f"nothing moves in {name_some(_name(clips, i) for i in still)}")
    summary = [data.summary(), *_describe_footage(list(surveys.values()))]
    return CheckReport(summary, data.class_table(), unreadable, duplicates, problems, notes, drawn)


def _name(clips: list[Any], i: int) -> str:
    region = getattr(clips[i], "region", None)
    return clip_name(clips, i) + (f" ({region.name})" if region else "")


def _regions_of(clips: list[Any], layout: Layout) -> tuple[dict[Clip, list[Region]], list[str]]:
    """List the regions of each video that opens, and say which lie outside their picture."""
    found: dict[Clip, dict[Region, None]] = {}
    # Beside clips with regions, one without is meant as a whole picture.
    has_regions = any(getattr(clip, "region", None) for clip in clips)
    for clip in (c for c in clips if isinstance(c, Clip) and (c.region or not has_regions)):
        video = Clip(clip.path, fps=clip.fps)
        if video not in found:
            found[video] = dict.fromkeys(layout.of(video))
        found[video] |= dict.fromkeys(filter(None, [clip.region]))
    drawn, outside = {}, list[str]()
    for video, regions in found.items():
        if regions and not _fault(video):
            drawn[video] = list(regions)
            outside += filter(None, (_fault(replace(video, region=each)) for each in regions))
    return drawn, outside


def _fault(clip: Clip) -> str:
    try:
        probe_video(clip)
    except InputError as error:
        return str(error)
    return ""


def _survey(clip: Any) -> _Survey | str | None:
    """Measure a clip, or say why it cannot be read. Features have no pictures to measure."""
    if hasattr(clip, "descriptors"):
        return None
    thumbnail, pixels, drawn = np.empty(THUMBNAIL, np.uint8), bytearray(), None
    try:
        with open_video(clip) as source:
            info = source.info
            for picture in sample_pictures(source, clip, SAMPLING_FPS):
                if picture is not drawn:
                    source.draw(drawn := picture, thumbnail)
                pixels += thumbnail.data
            refuse_damage(source, clip)
            whole = source.whole
        if getattr(clip, "boxes", None):
            read_boxes(clip.boxes, (whole.height, whole.width))
    except InputError as error:
        return str(error)
    frames = np.frombuffer(pixels, np.uint8).reshape(-1, thumbnail.size)
    phases = np.array_split(frames.repeat(-(-N_PHASES // len(frames)), axis=0), N_PHASES)
    fingerprint = np.array([phase.mean(axis=0) for phase in phases], np.float32)
    return _Survey(info, len(frames) / SAMPLING_FPS, fingerprint)


def _sets_of_copies(surveys: dict[int, _Survey]) -> list[list[int]]:
    """Gather each clip with the first one that it is a copy of."""
    if not surveys:
        return []
    indices = list(surveys)
    sets: dict[int, list[int]] = {}
    for copy, original in _originals(list(surveys.values())):
        members = sets.setdefault(original, [indices[original]])
        members.append(indices[copy])
        sets[copy] = members
    return list({members[0]: members for members in sets.values()}.values())


def _originals(surveys: list[_Survey]) -> Iterator[tuple[int, int]]:
    """Pair each copy with its first match in length, scene and motion, a block at a time.

    Clips from one fixed camera share their scene, so it is the motion that tells them apart.
    """
    prints = np.array([survey.fingerprint for survey in surveys])
    seconds = np.array([survey.seconds for survey in surveys])
    scenes = prints.mean(axis=1, keepdims=True)
    prints -= scenes
    scenes, motions = _unit_rows(scenes), _unit_rows(prints)
    identical: dict[int, int] = {}
    for start in range(0, len(surveys), _BLOCK):
        alike = motions[start : start + _BLOCK] @ motions[: start + _BLOCK].T > MIN_CORRELATION
        for i, row in enumerate(alike, start):
            earlier = np.flatnonzero(row[:i])
            earlier = earlier[np.isclose(seconds[earlier], seconds[i], rtol=0.05, atol=0.1)]
            earlier = earlier[scenes[earlier] @ scenes[i] > MIN_CORRELATION]
            twin = identical.setdefault(hash(surveys[i].fingerprint.tobytes()), i)
            original = int(earlier.min(initial=twin))
            if original < i:
                yield i, original


def _unit_rows(pictures: NDArray[np.float32]) -> NDArray[np.float32]:
    """Take out each picture's brightness, and make each clip one unit vector, in place."""
    pictures -= pictures.mean(axis=2, keepdims=True)
    rows = pictures.reshape(len(pictures), -1)
    rows /= np.maximum(np.sqrt(np.vecdot(rows, rows)), 0.1)[:, None]
    return rows


def _describe_footage(surveys: list[_Survey]) -> list[str]:
    if not surveys:
        return []
    sizes = Counter(f"{survey.info.width}x{survey.info.height}" for survey in surveys)
    rates = Counter(f"{survey.info.fps:.4g} fps" for survey in surveys)
    shortest, median, longest = np.percentile([survey.seconds for survey in surveys], [0, 50, 100])
    return [
        f"Sizes: {name_some(f'{size} ({n})' for size, n in sizes.most_common())}",
        f"Rates: {name_some(f'{rate} ({n})' for rate, n in rates.most_common())}",
        f"Lengths: {shortest:.1f} to {longest:.1f} s, median {median:.1f} s",
    ]


def _class_notes(data: Dataset) -> list[str]:
    header, *rows = data.class_table()
    notes = []
    if data.groups is None and data.folds is None and data.split is None:
        notes.append(
            "no groups; clips that share a scene are tested together, "
            "but a person who is in several scenes needs a group"
        )
    if lone := [row[0] for row in rows if row[-1] < 2]:
        notes.append(f"too few {header[-1]} to both train and test on {name_some(lone)}")
    spellings = Counter(row[0].casefold() for row in rows)
    if twins := [row[0] for row in rows if spellings[row[0].casefold()] > 1]:
        notes.append(f"labels that differ only in letter case: {name_some(twins)}")
    return notes
