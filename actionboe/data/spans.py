"""Sets of time, as lists of (start, end) seconds."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from math import inf

Span = tuple[float, float]


def join_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort stretches of time, and join those that touch or overlap."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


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
