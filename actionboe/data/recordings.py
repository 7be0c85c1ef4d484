"""Long recordings with the bouts of behaviour that someone scored in them."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.summaries import counted, html_table
from actionboe.data.boris_writing import write_boris_project
from actionboe.data.groups import bare_spelling, check_division, describe_division, positions
from actionboe.data.scored_tables import write_scored_table
from actionboe.data.spans import Span, join_spans, other_time, parts_within
from actionboe.video.clips import Clip, Region
from actionboe.video.reading import as_clip, probe_video, stretch_of

END_SLACK = 0.1  # seconds by which a rounded time may miss the end of its video


@dataclass(frozen=True)
class Bout:
    """A stretch of one behaviour.

    Parameters
    ----------
    start, end : float
        In seconds as a player shows them. A point event has ``start == end``.
    label : str
        The behaviour.
    score : float, optional
        A detector's confidence, from 0 to 1.
    """

    start: float
    end: float
    label: str
    score: float | None = None


@dataclass
class Recording:
    """A video, or one region of it, with the bouts that someone scored in it.

    Parameters
    ----------
    clip : path-like, Clip, Video or array
        The footage. A `Clip` may have a region.
    duration : float
        Its length in seconds.
    bouts : list of Bout, optional
        In order of time. All other scored time is background.
    group : str, optional
        Recordings of one group are never divided between training and test.
    fold : int or str, optional
        The fold in which it is tested.
    split : {"train", "test"}, optional
        Its side of a fixed split.
    scored : list of (start, end), optional
        The stretches that someone watched, in seconds; by default all of it. Other time is
        neither an example nor background.
    region : str, optional
        The name of the part of the picture that was scored; that of the clip's region, if any.
    """

    clip: Any
    duration: float
    bouts: list[Bout] = field(default_factory=list)
    group: str | None = None
    fold: Any = None
    split: str | None = None
    scored: list[Span] | None = None
    region: str | None = None

    def __post_init__(self) -> None:
        self.clip = as_clip(self.clip)
        if isinstance(self.clip, Clip) and self.clip.region:
            self.region = self.clip.region.name

    @property
    def is_whole(self) -> bool:
        """Whether all of the video was scored."""
        return self.scored is None and stretch_of(self.clip) == stretch_of(None)

    def scored_spans(self) -> list[Span]:
        """List the stretches that someone watched, in order and apart, as (start, end) seconds."""
        start = stretch_of(self.clip)[0]
        return [(start, start + self.duration)] if self.scored is None else join_spans(self.scored)


def bouts_within(bouts: Iterable[Bout], spans: Any) -> list[Bout]:
    """Cut bouts down to their parts in some joined `spans`."""
    spans = np.reshape(spans, (-1, 2)).tolist()
    return [
        bout if part == (bout.start, bout.end) else replace(bout, start=part[0], end=part[1])
        for bout in bouts
        for part in parts_within(bout.start, bout.end, spans)
    ]


class Annotations:
    """Scored recordings, and how to divide them for a fair test.

    Parameters
    ----------
    recordings : iterable of Recording
        The videos with their bouts.
    name : str
        What to call the data.
    ethogram : iterable of str
        Behaviours that were looked for, even if none of their bouts is here.

    Attributes
    ----------
    behaviours : list of str
        The labels that occur, sorted.
    groups, folds, split : ndarray of shape (n_recordings,), or None
        The group, fold and side of the split of each recording.

    Examples
    --------
    >>> first = ab.Recording(ab.Clip("a.mp4"), 60, [ab.Bout(2, 5, "groom")], scored=[(0, 30)])
    >>> later = ab.Recording(ab.Clip("a.mp4"), 60, [ab.Bout(40, 42, "rear")], scored=[(30, 60)])
    >>> both = ab.Annotations([first]).merge(ab.Annotations([later]))
    >>> both.behaviours, both.recordings[0].scored
    (['groom', 'rear'], [(0.0, 60.0)])
    >>> both.save("scored.csv")
    """

    def __init__(
        self,
        recordings: Iterable[Recording],
        name: str = "annotations",
        ethogram: Iterable[str] = (),
    ) -> None:
        self.recordings, self.name = list(recordings), name
        self.behaviours = sorted({bout.label for r in self.recordings for bout in r.bouts})
        self.ethogram = sorted({*ethogram, *self.behaviours}, key=str)
        columns = ([getattr(r, c) for r in self.recordings] for c in ("group", "fold", "split"))
        self.groups, self.folds, self.split = check_division(name, len(self), *columns)

    @classmethod
    def from_detections(cls, detections: Any, name: str = "detections") -> "Annotations":
        """Take what a detector found as scores, to save them for correction or to train on.

        Parameters
        ----------
        detections : Detection, or a list of them
            Only the time that was scanned and could be read counts as scored.
        name : str
            What to call the data.
        """
        found = [detections] if hasattr(detections, "bouts") else list(detections)
        ethogram = {label for detection in found for label in detection.behaviours}
        return cls(_merged(map(_as_recording, found)), name, ethogram)

    def __len__(self) -> int:
        return len(self.recordings)

    def subset(self, indices: Any) -> "Annotations":
        """Take some of the recordings.

        Parameters
        ----------
        indices : array-like of int or bool, or slice
            The positions of the recordings to keep, or a mask over all.
        """
        chosen = [self.recordings[i] for i in positions(indices, len(self))]
        return Annotations(chosen, self.name, self.ethogram)

    def merge(self, *others: "Annotations") -> "Annotations":
        """Return these recordings together with others. Nothing is changed in place.

        Parameters
        ----------
        *others : Annotations
            Where a later one scores the same time of the same video and region, as a correction
            does, its bouts replace the earlier ones. Beside groups, a video without one becomes a
            group of its own; beside a split, it is trained on.
        """
        parts, known = (self, *others), dict[str, set[str]]()
        for part in parts:
            for label in part.behaviours:
                if label not in (spellings := known.get(bare_spelling(label), {label})):
                    raise InputError(
                        f"{part.name}: the label {label!r} is spelled {min(spellings)!r} in an "
                        "earlier table; spell them alike, or further apart"
                    )
            for label in part.behaviours:
                known.setdefault(bare_spelling(label), set()).add(label)
        recordings = _merged(recording for part in parts for recording in part.recordings)
        return Annotations(recordings, self.name, [b for part in parts for b in part.ethogram])

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write everything in a form that `load_annotations` reads back.

        Parameters
        ----------
        path : path-like
            A name ending in .boris gets a BORIS project, with the videos and the ethogram. Any
            other gets a table: a workbook for .xlsx, tabs for .tsv, else CSV. Regions are written
            by name, so keep their file.
        """
        if not all(isinstance(recording.clip, Clip) for recording in self.recordings):
            raise InputError(f"{path}: cannot name a video that is only in memory")
        is_project = Path(path).suffix.lower() == ".boris"
        (write_boris_project if is_project else write_scored_table)(self, Path(path), overwrite)

    def summary(self) -> str:
        """Describe the data in a line."""
        minutes = f"{sum(recording.duration for recording in self.recordings) / 60:,.1f}"
        spans = (span for recording in self.recordings for span in recording.scored_spans())
        scored = f"{sum(end - start for start, end in spans) / 60:,.1f}"
        time = f"{minutes} min" if scored == minutes else f"{scored} of {minutes} min scored"
        counts = [
            f"{counted(len(self), 'recording')} ({time})",
            counted(sum(len(recording.bouts) for recording in self.recordings), "bout"),
            counted(len(self.behaviours), "behaviour"),
            *describe_division(self.groups, self.folds, self.split),
        ]
        return f"{self.name}: {', '.join(counts)}"

    def class_table(self) -> list[Sequence[Any]]:
        """Count the bouts, time and recordings of each behaviour. The first row is the header."""
        lengths, recordings = defaultdict(list), Counter[str]()
        for recording in self.recordings:
            recordings.update({bout.label for bout in recording.bouts})
            for bout in recording.bouts:
                lengths[bout.label].append(bout.end - bout.start)
        rows = [
            (b, len(lengths[b]), f"{sum(lengths[b]):.1f}", recordings[b]) for b in self.behaviours
        ]
        return [("behaviour", "bouts", "seconds", "recordings"), *rows]

    def __repr__(self) -> str:
        return f"Annotations({self.summary()})"

    def _repr_html_(self) -> str:
        return html_table(self.summary(), self.class_table())


def _as_recording(detection: Any) -> Recording:
    clip, duration = detection.clip, detection.end
    if isinstance(clip, Clip):
        region = getattr(detection, "region", None)
        region = region if isinstance(region, Region) else clip.region
        clip = replace(clip, start=None, end=None, region=region)
        with suppress(InputError):  # an earlier night's video may have been moved since
            length = probe_video(clip).duration or 0
            duration = length if length > duration + END_SLACK else duration
    readable = other_time(getattr(detection, "damaged", ()))
    scored = parts_within(detection.start, detection.end, readable)
    recording = Recording(clip, duration, bouts_within(detection.bouts, scored))
    return recording if scored == [(0, duration)] else replace(recording, scored=scored)


def _merged(recordings: Iterable[Recording]) -> list[Recording]:
    merged: dict[tuple[Any, str | None], Recording] = {}
    for recording in recordings:
        key = _video_of(recording), recording.region
        merged[key] = _corrected(merged[key], recording) if key in merged else replace(recording)
    complete_division(list(merged.values()))
    return list(merged.values())


def _video_of(recording: Recording) -> Any:
    return recording.clip.path.resolve() if isinstance(recording.clip, Clip) else id(recording.clip)


def _corrected(earlier: Recording, later: Recording) -> Recording:
    """Lay `later` over `earlier`, in the time that it scored."""
    spans = later.scored_spans()
    kept = [
        bout
        for bout in bouts_within(earlier.bouts, other_time(spans))
        if bout.start < bout.end or not parts_within(bout.start, bout.end, spans)
    ]
    bouts: list[Bout] = []
    edges, last = {edge for span in spans for edge in span}, dict[str, int]()
    for bout in sorted([*kept, *later.bouts], key=lambda bout: (bout.start, bout.end)):
        i = last.get(bout.label)
        if i is not None and bouts[i].start < bouts[i].end == bout.start in edges:
            bouts[i] = replace(bouts[i], end=bout.end)  # one bout, across the edge of a correction
        else:
            last[bout.label] = len(bouts)
            bouts.append(bout)
    is_whole = earlier.is_whole or later.is_whole
    result = replace(
        earlier,
        duration=max(earlier.duration, later.duration),
        bouts=bouts,
        scored=None if is_whole else join_spans(earlier.scored_spans() + spans),
    )
    for name in ("group", "fold", "split"):
        values = [getattr(earlier, name), getattr(later, name)]
        given = [v for v in values if v is not None and not _names_its_video(v, earlier)]
        if len(set(map(str, given))) > 1:
            raise InputError(f"{earlier.clip} has more than one {name} ({given[0]} and {given[1]})")
        setattr(result, name, given[0] if given else values[0] or values[1])
    return result


def _names_its_video(group: Any, recording: Recording) -> bool:
    """Say whether a group is only the one that `complete_division` gives."""
    return isinstance(recording.clip, Clip) and Path(str(group)).name == recording.clip.path.name


def complete_division(recordings: list[Recording]) -> None:
    """Give a group and a side to the recordings that lack what others have, in place.

    The regions of one video are too alike to test each other, so they form a group.
    """
    videos = [_video_of(recording) for recording in recordings]
    groups = {video: r.group for video, r in zip(videos, recordings, strict=True) if r.group}
    is_divided = any(r.fold is not None or r.split for r in recordings)
    if groups or (not is_divided and 1 < len(set(videos)) < len(videos)):
        for video, recording in zip(videos, recordings, strict=True):
            recording.group = recording.group or groups.get(video) or str(video)
    for name, default in (("fold", None), ("split", "train")):
        known = {r.group: getattr(r, name) for r in recordings if getattr(r, name) is not None}
        for recording in (r for r in recordings if known and getattr(r, name) is None):
            setattr(recording, name, known.get(recording.group, default) if groups else default)
    if len({recording.fold is None for recording in recordings}) > 1:
        warnings.warn("Only some recordings have a fold, so the folds are dropped", stacklevel=4)
        for recording in recordings:
            recording.fold = None
        complete_division(recordings)
