"""Mending the timestamps of decoded frames: those out of order, and stray ones."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

Stamped = tuple[float | None, Any]
"""A frame after its time in seconds, if it has one."""

REORDERING = 16  # the most frames by which H.264 lets a picture be out of order
_STRAYS = 8  # the most frames in a row that may have lost their place
CLOCK_JUMP = 10.0  # seconds; a step that no steady camera takes
_STEADY = 25  # frames at an even pace, after which a lone last one far away is a stray
_UNEVEN = 2.5  # frames; a longer step may be a stray's


def in_order(stamped: Iterable[Stamped], period: float) -> Iterator[Stamped]:
    """Sort the stamps and not the frames, for AVI, which stores no display times."""
    times: list[float] = []
    waiting: deque[Any] = deque()
    for time, frame in stamped:
        heapq.heappush(times, max(times, default=0) + period if time is None else time)
        waiting.append(frame)
        if len(waiting) > REORDERING:
            yield heapq.heappop(times), waiting.popleft()
    yield from zip(sorted(times), waiting, strict=True)


def without_strays(stamped: Iterable[Stamped], period: float) -> Iterator[Stamped]:
    """Put frames whose stamps jump away, and soon come back, evenly between their neighbours.

    A jump that lasts is left alone. Frames are held back only after a jump, and at the start.
    """
    frames, ahead, last = iter(stamped), deque[Stamped](), None
    even = 0

    def peek(i: int) -> float | None:
        if i == len(ahead) and (following := next(frames, None)):
            ahead.append(following)
        return ahead[i][0] if i < len(ahead) else None

    while (time := peek(0)) is not None or ahead:
        if time is not None and last is None:
            second = peek(1)
            if second is not None and second < time - period and (peek(2) or second) < time:
                time = second - period
        elif time is not None and last is not None and not 0 <= time - last <= _UNEVEN * period:
            for i in range(1, _STRAYS + 1):
                back = peek(i)
                if back is not None and last < back and (back < time or time < last):
                    time = last + min((back - last) / (i + 1), _UNEVEN * period)
                    break
            else:
                if len(ahead) == 1 and even >= _STEADY and time - last > CLOCK_JUMP:
                    time = last + period
                even = 0
        last, even = time, even + 1
        yield time, ahead.popleft()[1]
