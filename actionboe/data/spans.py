"""Arithmetic on sets of time, as (start, end) seconds in a list or in the rows of an array."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]
Spans = NDArray[np.float64]


def lengths(spans: Spans) -> NDArray[np.float64]:
    """How long each span lasts."""
    return spans[:, 1] - spans[:, 0]


def widen(spans: Spans, least: Any) -> Spans:
    """Stretch each span that is shorter than `least` to that, about its middle."""
    return spans + np.outer(np.maximum(least - lengths(spans), 0), (-0.5, 0.5))


def union(spans: Spans) -> Spans:
    """Merge the spans that touch. The result is in order."""
    starts, ends = np.sort(spans, axis=0).T
    apart = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([np.r_[starts[:1], starts[apart + 1]], np.r_[ends[apart], ends[-1:]]])


def as_spans(pairs: Any) -> Spans:
    """Turn (start, end) pairs into spans that are in order and apart."""
    return union(np.array(pairs, float).reshape(-1, 2))


def join_spans(spans: Iterable[Span]) -> list[Span]:
    """Give the `union` of a list, as a list."""
    return [(start, end) for start, end in as_spans(list(spans)).tolist()]


def covers(spans: Spans, times: Any) -> NDArray[np.bool_]:
    """Say which of `times` lie in `spans`, which are in order and apart."""
    return np.searchsorted(spans.ravel(), times, "right") % 2 == 1


def seconds_before(spans: Spans, times: Any) -> NDArray[np.float64]:
    """How much of `spans`, which are in order and apart, has passed at each of `times`."""
    passed = np.r_[0, np.cumsum(lengths(spans))]
    n_begun = np.searchsorted(spans[:, 0], times)
    return passed[n_begun] - np.maximum(np.r_[-np.inf, spans[:, 1]][n_begun] - times, 0)


def parts_within(start: float, end: float, spans: Sequence[Span]) -> list[Span]:
    """Cut a stretch down to its parts in some joined `spans`. A point is kept if it lies in one."""
    parts = []
    for i in range(bisect_left(spans, start, key=lambda span: span[1]), len(spans)):
        first, last = max(start, spans[i][0]), min(end, spans[i][1])
        if last < first:
            break
        if first < last or start == end:
            parts.append((first, last))
    return parts


def other_time(spans: Iterable[Span]) -> list[Span]:
    """List all time outside `spans`."""
    edges = [-inf, *(edge for span in join_spans(spans) for edge in span), inf]
    return list(zip(edges[::2], edges[1::2], strict=True))


def without(spans: Any, holes: Any) -> Spans:
    """What is left of `spans` outside the `holes`."""
    other = other_time(np.reshape(holes, (-1, 2)).tolist())
    return np.reshape([part for a, b in spans for part in parts_within(a, b, other)], (-1, 2))


def intersection(first: Spans, second: Spans) -> Spans:
    """The time that lies in both sets of spans, each of which is in order and apart."""
    edges = np.unique(np.r_[first.ravel(), second.ravel()])
    pieces = np.column_stack([edges[:-1], edges[1:]])
    return union(pieces[covers(first, pieces[:, 0]) & covers(second, pieces[:, 0])])
