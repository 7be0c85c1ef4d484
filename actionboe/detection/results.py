"""What comes of scanning a video: its bouts and probabilities, as tables and pictures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.docstrings import borrows
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.summaries import counted, html_table
from actionboe.data.recordings import Bout
from actionboe.data.tables import write_table
from actionboe.detection.scoring import spans_of, totals
from actionboe.video.clips import Clip
from actionboe.video.live import Stream

BOUT_COLUMNS = ("video", "start", "end", "label", "score")
SCORE_COLUMNS = ("video", "start", "end")
SUMMARY_COLUMNS = ("video", "label", "count", "total_seconds", "latency")


def with_region(columns: tuple[str, ...], has_region: bool) -> tuple[str, ...]:
    """Give a table's header, with ``region`` after ``video`` if its rows have one."""
    return (columns[0], "region", *columns[1:]) if has_region else columns


@dataclass(repr=False, eq=False)
class Detection:
    """The bouts found in one video. Times are in seconds as a player shows them.

    Attributes
    ----------
    clip : Clip, Stream, Video or array
        What was scanned.
    start, end : float
        From when to when.
    bouts : list of Bout
        In order of time. A bout's score is the peak of its smoothed probability.
    behaviours : list of str
        Those that the model knows.
    window : float
        The seconds that each window lasts.
    times : ndarray of shape (n_windows,)
        The centres of the windows.
    scores : ndarray of shape (n_windows, n_behaviours)
        The probabilities, before smoothing.
    damaged : list of (start, end)
        The stretches that could not be read. They have no bouts and no windows.
    region : str or None
        The name of the part of the picture that was scanned, if it was not the whole.
    """

    clip: Any
    start: float
    end: float
    bouts: list[Bout]
    behaviours: list[Any]
    window: float
    times: NDArray[np.float64]
    scores: NDArray[np.float64]
    damaged: list[tuple[float, float]] = field(default_factory=list)
    region: str | None = None

    def __post_init__(self) -> None:
        self.region = self.region or region_of(self.clip)

    @property
    def name(self) -> str:
        """The video's path, or "video" for one in memory."""
        return name_of(self.clip)

    def _place(self) -> tuple[str, ...]:
        return (self.name,) if self.region is None else (self.name, self.region)

    def _header(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return with_region(columns, self.region is not None)

    def bout_rows(self) -> list[tuple[Any, ...]]:
        """A row of `BOUT_COLUMNS` for each bout."""
        return [(*self._place(), b.start, b.end, b.label, b.score) for b in self.bouts]

    def score_rows(self) -> Iterator[tuple[Any, ...]]:
        """A row for each window: the video, its start and end, and each behaviour's probability."""
        spans = np.add.outer(self.times, (-self.window / 2, self.window / 2))
        for span, scores in zip(spans.clip(self.start, self.end), self.scores, strict=True):
            yield *self._place(), *span.round(3).tolist(), *scores.round(4).tolist()

    def summary_rows(self) -> list[tuple[Any, ...]]:
        """A row of `SUMMARY_COLUMNS` for each behaviour. Latency is its first bout's start."""
        rows, whole = [], np.array([0, max([self.end, *(bout.end for bout in self.bouts)])])
        for label in self.behaviours:
            ((count, seconds, _, latency),) = totals(spans_of(self.bouts, label), whole)
            rows.append((*self._place(), label, count, seconds, latency))
        return rows

    def to_frame(self) -> Any:
        """Return the bouts as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.bout_rows(), columns=self._header(BOUT_COLUMNS))

    def summary(self) -> Any:
        """Return each behaviour's count, total time and latency as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.summary_rows(), columns=self._header(SUMMARY_COLUMNS))

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the bouts as a table, which `load_annotations` reads.

        Parameters
        ----------
        path : path-like
            A ``.csv``, ``.tsv`` or ``.xlsx`` file.
        """
        write_table(path, self._header(BOUT_COLUMNS), self.bout_rows(), overwrite=overwrite)

    def plot(self, truth: Any = None, ax: Any = None) -> Any:
        """Draw a timeline of the bouts and their probabilities, and return its axes.

        Parameters
        ----------
        truth : Recording or list of Bout, optional
            Scored bouts to draw beside those found.
        ax : Axes, optional
            Where to draw; by default in a new figure.
        """
        from actionboe.detection.timeline import plot_timeline

        return plot_timeline(self, truth, ax)

    @borrows(check_output)
    def write_overlay(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a copy of the video, without sound, with the bouts' labels drawn on.

        Parameters
        ----------
        path : path-like
            A video file, such as ``night.labelled.mp4``.
        """
        from actionboe.detection.overlay import write_overlay

        write_overlay(self, path, overwrite)

    def _caption(self) -> str:
        found, seconds = counted(len(self.bouts), "bout"), self.end - self.start
        lost = sum(end - start for start, end in self.damaged)
        note = f", and {lost:,.1f} s that could not be read" if lost else ""
        return f"{', '.join(self._place())}: {found} in {seconds - lost:,.1f} s{note}"

    def __repr__(self) -> str:
        return f"Detection({self._caption()})"

    def _repr_html_(self) -> str:
        rows = [self._header(SUMMARY_COLUMNS), *self.summary_rows()]
        return html_table(self._caption(), [["" if c is None else c for c in r[1:]] for r in rows])


def name_of(clip: Any) -> str:
    """What tables call a video."""
    return str(clip) if isinstance(clip, Clip | Stream) else "video"


def region_of(clip: Any) -> str | None:
    """What tables call a clip's region, if it has one."""
    return getattr(getattr(clip, "region", None), "name", None)
