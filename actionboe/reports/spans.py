"""Arithmetic on stretches of time, for bouts in recordings that were watched only in part."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.data.recordings import Bout
from actionboe.detection.scoring import Spans, covers, lengths, union


def as_spans(pairs: Any) -> Spans:
    """Turn (start, end) pairs into spans that are in order and apart."""
    return union(np.array(pairs, float).reshape(-1, 2))


def seconds_before(spans: Spans, times: Any) -> NDArray[np.float64]:
    """How much of `spans`, which are in order and apart, has passed at each of `times`."""
    passed = np.r_[0, np.cumsum(lengths(spans))]
    n_begun = np.searchsorted(spans[:, 0], times)
    return passed[n_begun] - np.maximum(np.r_[-np.inf, spans[:, 1]][n_begun] - times, 0)


def intersection(first: Spans, second: Spans) -> Spans:
    """The time that lies in both sets of spans, each of which is in order and apart."""
    edges = np.unique(np.r_[first.ravel(), second.ravel()])
    pieces = np.column_stack([edges[:-1], edges[1:]])
    return union(pieces[covers(first, pieces[:, 0]) & covers(second, pieces[:, 0])])


def difference(first: Spans, second: Spans) -> Spans:
    """The time in `first` that is not in `second`."""
    return intersection(first, np.r_[-np.inf, second.ravel(), np.inf].reshape(-1, 2))


def by_label(bouts: Iterable[Bout]) -> dict[Any, Spans]:
    """The start and end of each behaviour's bouts."""
    grouped = defaultdict(list)
    for bout in bouts:
        grouped[bout.label].append((bout.start, bout.end))
    return {label: np.array(spans, float) for label, spans in grouped.items()}
