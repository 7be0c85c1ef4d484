"""Measuring bouts: their totals, and how well found ones agree with scored ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Indices
from actionboe.data.recordings import Bout
from actionboe.data.spans import (
    Spans,
    covers,
    lengths,
    seconds_before,
    union,
    widen,
    without,
)

OVERLAP = 0.5
OVERLAPS = (0.1, 0.3, 0.5, 0.7, 0.9)
POINT_SECONDS = 1.5  # two points this wide overlap by 0.5 when they are half a second apart
_GAP = 2 * POINT_SECONDS  # between recordings that are laid end to end
_ROUNDING = 1e-9
_LONG_GAP = 15  # seconds
_CONFIDENT = 0.8  # of the hits' median score
_SEVERAL = 3


def spans_of(bouts: Iterable[Bout], label: Any = None) -> Spans:
    """The times of all the bouts, or of those with `label`."""
    rows = [(bout.start, bout.end) for bout in bouts if label in (None, bout.label)]
    return np.array(rows, float).reshape(-1, 2)


def by_label(bouts: Iterable[Bout]) -> dict[Any, Spans]:
    """The start and end of each behaviour's bouts."""
    grouped = defaultdict(list)
    for bout in bouts:
        grouped[bout.label].append((bout.start, bout.end))
    return {label: np.array(spans, float) for label, spans in grouped.items()}


def end_to_end(*sides: Sequence[Sequence[Bout]]) -> list[dict[Any, Spans]]:
    """Lay recordings along one line of time, so that their bouts can be compared all at once.

    Each side lists the same recordings' bouts. Returns, for each side, the spans of each label.
    """
    everything = [bout for side in sides for bouts in side for bout in bouts]
    pitch = max((bout.end for bout in everything), default=0) + _GAP
    return [
        {
            label: np.concatenate([spans_of(b, label) + i * pitch for i, b in enumerate(side)])
            for label in sorted({bout.label for bout in everything})
        }
        for side in sides
    ]


def meetings(first: Spans, second: Spans) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """List the pairs of spans that may meet, and the time each pair shares."""
    order = np.argsort(first[:, 0], kind="stable")
    low = np.searchsorted(np.maximum.accumulate(first[order, 1]), second[:, 0])
    counts = np.maximum(np.searchsorted(first[order, 0], second[:, 1]) - low, 0)
    j = np.repeat(np.arange(len(second)), counts)
    i = order[np.arange(len(j)) + (low - np.cumsum(counts) + counts)[j]]
    shared = np.minimum(first[i, 1], second[j, 1]) - np.maximum(first[i, 0], second[j, 0])
    return i, j, np.maximum(shared, 0)


def shared_seconds(first: Spans, second: Spans) -> float:
    """The time that lies in both sets of spans."""
    return float(meetings(union(first), union(second))[2].sum())


def match(found: Spans, truth: Spans, overlaps: Sequence[float]) -> NDArray[np.bool_]:
    """Say, for each of `overlaps`, which found spans are hits.

    In the order given, each takes the free true span with which its intersection over union is
    greatest, if that is enough. A point counts as `POINT_SECONDS` wide.
    """
    found, truth = (widen(s, POINT_SECONDS * (lengths(s) == 0)) for s in (found, truth))
    i, j, shared = meetings(found, truth)
    ratios = shared / (lengths(found)[i] + lengths(truth)[j] - shared)
    order = np.lexsort((-ratios, i))
    hits = np.zeros((len(overlaps), len(found)), bool)
    for row, overlap in zip(hits, overlaps, strict=True):
        pairs = order[ratios[order] >= overlap - _ROUNDING]
        partners: dict[int, int] = {}
        last = -1
        for mine, true in zip(i[pairs].tolist(), j[pairs].tolist(), strict=True):
            if mine != last and true not in partners:
                partners[true] = last = mine
        row[list(partners.values())] = True
    return hits


def average_precision(hits: NDArray[np.bool_], n_true: int) -> float:
    """The area under the interpolated precision-recall curve of hits in order of confidence."""
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / n_true)


def measure(
    found: Sequence[Sequence[Bout]], truth: Sequence[Sequence[Bout]], seconds: float
) -> dict[str, Any]:
    """Compare each recording's found and true bouts, pooling the recordings and the behaviours.

    `seconds` is their total length. A ratio with nothing to count is None.
    """
    n_hits = n_found = n_true = 0
    shared = found_seconds = true_seconds = 0.0
    precisions = []
    found_spans, true_spans = end_to_end(found, truth)
    for label, true in true_spans.items():
        mine = found_spans[label]
        scores = [bout.score or 0 for bouts in found for bout in bouts if bout.label == label]
        hits = match(mine[np.argsort(np.negative(scores), kind="stable")], true, OVERLAPS)
        n_hits += int(hits[OVERLAPS.index(OVERLAP)].sum())
        n_found, n_true = n_found + len(mine), n_true + len(true)
        shared += shared_seconds(mine, true)
        found_seconds += float(lengths(union(mine)).sum())
        true_seconds += float(lengths(union(true)).sum())
        if len(true):
            precisions.append([average_precision(row, len(true)) for row in hits])
    return {
        "event_f1": _ratio(2 * n_hits, n_found + n_true),
        "event_precision": _ratio(n_hits, n_found),
        "event_recall": _ratio(n_hits, n_true),
        "average_precision": {
            str(overlap): _ratio(sum(row[k] for row in precisions), len(precisions))
            for k, overlap in enumerate(OVERLAPS)
        },
        "frame_f1": _ratio(2 * shared, found_seconds + true_seconds),
        "false_alarms_per_hour": _ratio(3600 * (n_found - n_hits), seconds),
        "n_true": n_true,
        "n_found": n_found,
        "n_hits": n_hits,
        "true_seconds": true_seconds,
        "found_seconds": found_seconds,
        "shared_seconds": shared,
    }


def seemingly_unscored(
    found: Sequence[Sequence[Bout]], truth: Sequence[Sequence[Bout]], scored: Sequence[Spans]
) -> list[Spans]:
    """Find each recording's long gaps between true bouts that are full of confident found ones.

    Unscored bouts lower the scores of all that look like them, so a bout is confident if it scores
    nearly as high as the hits do. Both halves of a gap must hold some, at a rate like the hits'.
    """
    pairs = list(zip(found, truth, strict=True))
    hits = [
        bout.score or 0
        for mine, true in pairs
        for bout, is_hit in zip(
            mine, match(spans_of(mine), spans_of(true), [OVERLAP])[0], strict=True
        )
        if is_hit
    ]
    least = _CONFIDENT * np.median(hits) if 2 * len(hits) >= sum(map(len, truth)) else np.inf
    rate = len(hits) / sum(lengths(spans).sum() for spans in scored)

    def is_full(gap: Any, times: Any) -> bool:
        inside, seconds = times[covers(gap, times)], gap[1] - gap[0]
        is_busy = seconds >= _LONG_GAP and len(inside) >= max(_SEVERAL, rate * seconds / 2)
        return is_busy and inside.min() < gap.mean() < inside.max()

    doubtful = []
    for (mine, true), spans in zip(pairs, scored, strict=True):
        middles = spans_of(bout for bout in mine if (bout.score or 0) >= least).mean(axis=1)
        gaps = without(spans, spans_of(true))
        doubtful.append(gaps[np.array([is_full(gap, middles) for gap in gaps], bool)])
    return doubtful


def of_label(recordings: Iterable[Iterable[Bout]], label: Any) -> list[list[Bout]]:
    """Keep each recording's bouts of one behaviour."""
    return [[bout for bout in bouts if bout.label == label] for bouts in recordings]


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def totals(bouts: Spans, edges: Any) -> list[tuple[Any, ...]]:
    """One behaviour's count, seconds, mean bout and latency in each bin of time."""
    n_bins = len(edges) - 1
    homes = np.searchsorted(edges[1:-1], bouts[:, 0], "right")
    counts = np.bincount(homes, minlength=n_bins)
    seconds = np.diff(seconds_before(union(bouts), edges))
    totals = np.bincount(homes, lengths(bouts), n_bins)
    firsts = np.full(n_bins + 1, np.inf)
    np.minimum.at(firsts, homes, bouts[:, 0])
    figures = np.c_[seconds, totals / np.maximum(counts, 1), (firsts - edges)[:-1]].round(3) + 0.0
    return [
        (count, time, mean, latency) if count else (0, time, None, None)
        for count, (time, mean, latency) in zip(counts.tolist(), figures.tolist(), strict=True)
    ]
