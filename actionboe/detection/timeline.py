"""A recording's bouts and probabilities along time, beside the scored ones."""

from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.drawing import COLOURS, add_legend, axes_or_new, plain, tidy_axes
from actionboe.data.spans import lengths
from actionboe.detection.scoring import spans_of

_TRUTH_COLOUR = "0.25"
_MOST_POINTS = 2000  # of a probability curve; more than a figure has pixels across


def timeline_size(n_behaviours: int) -> tuple[float, float]:
    """The size in inches at which a timeline is readable."""
    return 9, min(1.3 + 0.6 * n_behaviours, 40)


def plot_timeline(detection: Any, truth: Any = None, ax: Any = None) -> Any:
    """Draw a row for each behaviour: the bouts found, over their probability and the `truth`.

    Parameters
    ----------
    detection : Detection
        What was found. Any damaged stretch is hatched.
    truth : Recording or list of Bout, optional
        Scored bouts to draw beside those found.
    ax : Axes, optional
        Where to draw; by default in a new figure.
    """
    from matplotlib.patches import Patch

    scored = list(getattr(truth, "bouts", truth) or [])
    labels = list(dict.fromkeys([*detection.behaviours, *(bout.label for bout in scored)]))
    ax = axes_or_new(ax, timeline_size(len(labels)))
    seconds = detection.end - detection.start
    unit, scale = ("h", 3600) if seconds > 4 * 3600 else ("min", 60) if seconds > 600 else ("s", 1)
    bins = np.arange(0, len(detection.times), len(detection.times) // _MOST_POINTS + 1)

    def bars(bouts: Any, label: Any, top: float, colour: str) -> None:
        spans = spans_of(bouts, label) / scale
        # The outline keeps point events, and bouts under a pixel long, in sight.
        boxes = np.column_stack([spans[:, 0], lengths(spans)])
        ax.broken_barh(boxes, (top, 0.16), color=colour, lw=0.8)

    for row, label in enumerate(labels):
        bars(detection.bouts, label, row + 0.04, COLOURS[0])
        bars(scored, label, row + 0.25, _TRUTH_COLOUR)
        if row < len(detection.behaviours) and len(bins):
            peaks = np.maximum.reduceat(detection.scores[:, row], bins)
            times = detection.times[bins] / scale
            ax.fill_between(times, row, row - 0.42 * peaks, color=COLOURS[5], alpha=0.6, lw=0.4)
    for start, end in detection.damaged:
        ax.axvspan(start / scale, end / scale, facecolor="white", edgecolor="0.7", hatch="//", lw=0)
    ax.set_yticks(range(len(labels)), [plain(label, 30) for label in labels])
    right = max(detection.end, detection.start + 0.1, *(bout.end for bout in scored))
    ax.set(xlim=(detection.start / scale, right / scale), ylim=(len(labels) - 0.5, -0.5))
    title = ", ".join(filter(None, [Path(detection.name).name, detection.region]))
    ax.set_title(plain(title, 80), fontsize="medium")
    tidy_axes(ax, f"time ({unit})", "", grid="x")
    names = ["probability", "found", "scored"][: 2 if truth is None else 3]
    keys = [Patch(color=COLOURS[5], alpha=0.6), Patch(color=COLOURS[0]), Patch(color=_TRUTH_COLOUR)]
    add_legend(ax, keys[: len(names)], names)
    return ax
