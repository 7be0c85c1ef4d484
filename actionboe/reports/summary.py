"""Counts, durations and latencies of behaviours, for whole recordings or in bins of time."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from actionboe.annotations.loading import load_annotations
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_number
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.summaries import counted, html_table, name_some
from actionboe.data.recordings import Annotations, Recording, bouts_within
from actionboe.data.spans import as_spans, seconds_before
from actionboe.data.tables import write_table
from actionboe.detection.scoring import by_label, totals
from actionboe.reports.scorings import as_annotations, is_open_ended, place_of, video_of

MAX_ROWS = 5_000_000
_COLUMNS = (
    "bin_start", "bin_end", "label", "count", "seconds", "mean_bout", "latency", "seconds_observed",
)  # fmt: skip
_SHOWN_ROWS = 40


@dataclass(repr=False)
class Summary:
    """The outcome of `summarise`: a row for each recording, bin and behaviour.

    Attributes
    ----------
    columns : tuple of str
        ``video``, then ``region`` and ``group`` if there are any, then:

        - ``bin_start``, ``bin_end``: seconds into the video.
        - ``label``: the behaviour.
        - ``count``: the bouts that start in the bin.
        - ``seconds``: the time in the bin during which the behaviour is under way.
        - ``mean_bout``: the mean length of the counted bouts, wherever they end.
        - ``latency``: from the start of the bin to the first counted bout.
        - ``seconds_observed``: the time in the bin that was scored or scanned.
    rows : list of tuple
        Without a bout, ``mean_bout`` and ``latency`` are None. So are the last ``bin_end`` and
        ``seconds_observed`` of a video whose length neither the file nor the table gives.
    annotations : Annotations
        The bouts that were summarised.
    """

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    annotations: Annotations

    def to_frame(self) -> Any:
        """Return the rows as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.columns)

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the rows as a table.

        Parameters
        ----------
        path : path-like
            A name that ends in ``.xlsx`` gets a workbook, and any other CSV.
        """
        write_table(path, self.columns, self.rows, overwrite=overwrite)

    def plot(self, ax: Any = None) -> Any:
        """Draw a raster: a row for each recording, with its bouts along time.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        """
        from actionboe.reports.rasters import plot_raster

        return plot_raster(self.annotations, ax)

    def __repr__(self) -> str:
        return f"Summary({counted(len(self.rows), 'row')} of {self.annotations.summary()})"

    def _repr_html_(self) -> str:
        shown = [["" if cell is None else cell for cell in row] for row in self.rows[:_SHOWN_ROWS]]
        return html_table(repr(self), [self.columns, *shown])


@borrows(load_annotations)
def summarise(table: Any, bin: float | None = None, **reading: Any) -> Summary:
    """Count and time each behaviour in each recording, for detections and people's scores alike.

    Only time that was scored or scanned counts, and a bin without any has no rows.

    Parameters
    ----------
    table : path-like, Annotations, Batch, Detection or list of Detection
        A table in any format that `load_annotations` reads, or the folder of a batch.
    bin : float, optional
        Seconds in a bin, counted from each video's start. By default a recording is one bin.

    Returns
    -------
    Summary

    Examples
    --------
    >>> cage = ab.Recording("cage.mp4", 120, [ab.Bout(10, 20, "groom"), ab.Bout(55, 70, "groom")])
    >>> ab.summarise(cage, bin=60).to_frame()[["bin_start", "count", "seconds", "latency"]]
       bin_start  count  seconds  latency
    0        0.0      2     15.0     10.0
    1       60.0      0     10.0      NaN
    """
    if bin is not None:
        check_number("bin", bin, 0.001, 10**7)
    annotations = as_annotations(table, **reading)
    recordings, labels = annotations.recordings, annotations.ethogram
    if bin and sum(r.duration for r in recordings) / bin * max(len(labels), 1) > MAX_ROWS:
        raise InputError(f"bins of {bin:g} s would give over {MAX_ROWS:,} rows, the limit")
    if bin and (unknown := [video_of(r) for r in recordings if is_open_ended(r)]):
        warnings.warn(
            f"cannot find {name_some(unknown)}, so the bins stop at the last bout "
            "(give the folder of videos with --videos)",
            stacklevel=2,
        )
    # A group that is only its video's path says nothing.
    has_groups = any(r.group not in (None, str(place_of(r)[0])) for r in recordings)
    extra = ["region"] * any(r.region for r in recordings) + ["group"] * has_groups
    rows = []
    for recording in recordings:
        names = video_of(recording), *(getattr(recording, name) for name in extra)
        rows += [(*names, *row) for row in _rows(recording, labels, bin)]
    return Summary(("video", *extra, *_COLUMNS), rows, annotations)


def _rows(recording: Recording, labels: list[str], bin: float | None) -> Iterator[tuple[Any, ...]]:
    is_open = is_open_ended(recording)
    watched = as_spans(
        [(0, max(recording.duration, 1e-3))] if is_open else recording.scored_spans()
    )
    if not len(watched):
        return
    start, end = watched[0, 0], watched[-1, 1]
    if bin is None:
        edges = np.array([start, end])
    else:
        starts = (bin * np.arange(start // bin, end / bin)).round(9)
        edges = np.r_[starts[starts < end - 5e-4], end]
    bouts = by_label(bouts_within(recording.bouts, watched))
    figures = [totals(bouts.get(label, as_spans([])), edges) for label in labels]
    observed, times = (
        np.diff(seconds_before(watched, edges)).round(3).tolist(),
        edges.round(3).tolist(),
    )
    for i, seconds in enumerate(observed):
        for label, own in zip(labels, figures, strict=True) if seconds else ():
            end, length = (
                (None, None) if is_open and i == len(observed) - 1 else (times[i + 1], seconds)
            )
            yield times[i], end, label, *own[i], length
