"""Long recordings with the bouts of behaviour that someone scored in them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from actionboe.core.summaries import counted, html_table
from actionboe.data.groups import check_division, describe_division, positions

Span = tuple[float, float]


@dataclass(frozen=True)
class Bout:
    """A stretch of one behaviour, in seconds as a player shows them.

    A point event has ``start == end``. `score` is a detector's confidence.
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
    clip : Clip, Video or array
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
    """

    clip: Any
    duration: float
    bouts: list[Bout] = field(default_factory=list)
    group: str | None = None
    fold: Any = None
    split: str | None = None
    scored: list[Span] | None = None

    @property
    def region(self) -> str | None:
        """The name of the part of the picture that was scored, or None for all of it."""
        return getattr(getattr(self.clip, "region", None), "name", None)

    def scored_spans(self) -> list[Span]:
        """List the stretches that someone watched, in order and apart, as (start, end) seconds."""
        return [(0.0, self.duration)] if self.scored is None else join_spans(self.scored)


def join_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort stretches of time, and join those that touch or overlap."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


class Annotations:
    """Scored recordings, and how to divide them for a fair test.

    Attributes
    ----------
    recordings : list of Recording
    behaviours : list of str
        The labels that occur, sorted.
    groups, folds, split : ndarray of shape (n_recordings,), or None
        As in `Dataset`, taken from the recordings.
    """

    def __init__(self, recordings: Iterable[Recording], name: str = "annotations") -> None:
        self.recordings, self.name = list(recordings), name
        self.behaviours = sorted({bout.label for r in self.recordings for bout in r.bouts})
        columns = ([getattr(r, c) for r in self.recordings] for c in ("group", "fold", "split"))
        self.groups, self.folds, self.split = check_division(name, len(self), *columns)

    def __len__(self) -> int:
        return len(self.recordings)

    def subset(self, indices: Any) -> "Annotations":
        """Take the recordings at some indices, or under a mask or slice."""
        return Annotations([self.recordings[i] for i in positions(indices, len(self))], self.name)

    def summary(self) -> str:
        """Describe the data in a line."""
        minutes = sum(recording.duration for recording in self.recordings) / 60
        counts = [
            f"{counted(len(self), 'recording')} ({minutes:,.1f} min)",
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
