"""From one behaviour's window probabilities to bouts, and choosing how on held-out footage."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from actionboe.detection.scoring import GAP, Spans, lengths, match, shared_seconds, union

SETTINGS = ("threshold", "smoothing", "shortest_bout")
EVEN_ODDS = 0.5
_THRESHOLDS = np.arange(2, 20) / 20
_TUNING_OVERLAPS = (0.3, 0.5, 0.7)
_FEW_BOUTS = 3
_RELUCTANCE = 0.5  # the events that a setting far from the usual must gain to be chosen


class Curve(NamedTuple):
    """Probabilities at evenly spaced `times`, which speak for seconds `start` to `end`."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]
    start: float
    end: float

    def smoothed(self, seconds: float) -> NDArray[np.float64]:
        """Rows of times and of means over `seconds`, which fall to below zero at both ends."""
        step = self.times[1] - self.times[0] if len(self.times) > 1 else np.inf
        size = min(2 * round(seconds / step / 2 + 1e-6) + 1, 2 * len(self.times) + 1)
        means = uniform_filter1d(self.values, size, mode="reflect").clip(0, 1)
        times = np.r_[self.start, self.start, self.times, self.end, self.end]
        return np.array(
            [times.clip(self.start, self.end), np.r_[-1, means[0], means, means[-1], -1]]
        )


def find_spans(
    smoothed: NDArray[np.float64], threshold: float, shortest_bout: float, is_point: bool
) -> tuple[Spans, NDArray[np.float64]]:
    """Return the bouts in a smoothed curve, and the peak of each.

    A bout lasts while the curve is above even odds, or above `threshold` if that is lower, and
    counts if its peak reaches `threshold`. A point event is the weighted middle of its bout.
    """
    times, values = smoothed
    level = min(threshold, EVEN_ODDS)
    before = np.flatnonzero(np.diff(values > level))
    if len(before) == 0:
        return np.zeros((0, 2)), np.zeros(0)
    share = (level - values[before]) / (values[before + 1] - values[before])
    spans = (times[before] + share * (times[before + 1] - times[before])).reshape(-1, 2)
    peaks = np.maximum.reduceat(values, before + 1)[::2]
    kept = (peaks >= threshold) & (lengths(spans) >= shortest_bout) & (lengths(spans) > 0)
    if is_point:
        moments, weights = np.add.reduceat([values * times, values], before + 1, axis=1)[:, ::2]
        spans = np.repeat(moments / weights, 2).reshape(-1, 2)
    return spans[kept], peaks[kept]


def usual_settings(short_bout: float) -> dict[str, float]:
    """The settings that keep bouts of this many seconds, before any held-out evidence."""
    return {"threshold": EVEN_ODDS, "smoothing": short_bout / 3, "shortest_bout": short_bout / 2}


def tune(
    curves: Sequence[Curve], truths: Sequence[Spans], fixed: Mapping[str, float]
) -> tuple[dict[str, float], float]:
    """Choose the `SETTINGS` that are not `fixed`, and return them with their merit from 0 to 1.

    Merit is the mean of frame F1 and of event F1 at three overlaps. With few bouts it is noisy,
    so it is averaged over neighbouring thresholds, and the usual settings get a head start.
    """
    offsets = np.cumsum([0, *(curve.end + GAP for curve in curves[:-1])])
    truth = np.concatenate([spans + t for spans, t in zip(truths, offsets, strict=True)])
    # A few bouts say little about how short the next may be.
    short = np.percentile(lengths(truth), 10) * len(truth) / (len(truth) + _FEW_BOUTS)
    usual, is_point = usual_settings(float(short)), not lengths(truth).any()
    choices = {
        "threshold": _THRESHOLDS,
        "smoothing": usual["smoothing"] * np.array([1, 0, 0.25, 0.5, 2, 4]),
        "shortest_bout": usual["shortest_bout"] * np.array([1, 0.25, 0.5, 1.5]),
    }
    thresholds, smoothings, shortests = (
        np.array([fixed[name]] if name in fixed else list(dict.fromkeys(choices[name])), float)
        for name in SETTINGS
    )
    merits = np.zeros((len(thresholds), len(smoothings), len(shortests)))
    for j, smoothing in enumerate(smoothings):
        parts = zip(curves, offsets, strict=True)
        joined = np.hstack([c.smoothed(smoothing) + np.array([[t], [0]]) for c, t in parts])
        for i, k in np.ndindex(len(thresholds), len(shortests)):
            found, _ = find_spans(joined, thresholds[i], shortests[k], is_point)
            merits[i, j, k] = _merit(found, truth)
    i, j, k = np.indices(merits.shape)
    unusual = 2 * abs(thresholds[i] - EVEN_ODDS) + (j > 0) / 2 + (k > 0) / 2
    steady = uniform_filter1d(merits, 3, axis=0, mode="nearest")
    best = np.unravel_index(np.argmax(steady - _RELUCTANCE * unusual / len(truth)), merits.shape)
    values = thresholds[best[0]], smoothings[best[1]], shortests[best[2]]
    return dict(zip(SETTINGS, map(float, values), strict=True)), float(steady[best])


def _merit(found: Spans, truth: Spans) -> float:
    scores = 2 * match(found, truth, _TUNING_OVERLAPS).sum(axis=1) / (len(found) + len(truth))
    if total := lengths(found).sum() + lengths(union(truth)).sum():
        scores = np.append(scores, 2 * shared_seconds(found, truth) / total)
    return float(scores.mean())
