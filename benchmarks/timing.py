"""Timing ours beside a peer, in one process and on one thread."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from actionboe.core.parallel import workers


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
    """Run the contenders in turns for about `budget` seconds each; give best times and results.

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


# A child starts with its parent's peak memory, so a small process starts and measures the command.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024))
"""


def python(*arguments: Any, **environment: Any) -> tuple[float, int, str]:
    """Run Python in a new process. Returns its seconds, peak bytes of memory and output."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(line, env=settings, text=True, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, measured = done.stdout.rstrip().rpartition("\n")
    return float(measured.split()[0]), int(measured.split()[1]), output


def command(*arguments: Any, **environment: Any) -> tuple[float, int, str]:
    """Run an actionboe command whole, start-up included, and measure it as `python` does."""
    return python("-m", "actionboe", *arguments, **environment)
