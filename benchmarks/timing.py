"""Timing ours beside a peer, in one process and on one thread."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from actionboe.parallel import workers


@dataclass
class Row:
    """One line of the table. `note` says how far the results agree, as measured."""

    stage: str
    input: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


Suite = Callable[[Path], Iterator[Row]]
"""Takes the folder that holds the real clips (weizmann, ucf9, ...) and yields rows."""


def race(*contenders: Callable[[], Any], budget: float = 2.0) -> list[tuple[float, Any]]:
    """Run the contenders in turns for about `budget` seconds each; give each's best time and result.

    The first turn also compiles and warms up, so there are always at least two.
    """
    best, results = [float("inf")] * len(contenders), [None] * len(contenders)
    with threadpool_limits(1), workers(1):
        deadline = time.perf_counter() + budget * len(contenders)
        for turn in range(15):
            if turn >= 2 and time.perf_counter() > deadline:
                break
            for i, contender in enumerate(contenders):
                started = time.perf_counter()
                results[i] = contender()
                best[i] = min(best[i], time.perf_counter() - started)
    return list(zip(best, results, strict=True))
