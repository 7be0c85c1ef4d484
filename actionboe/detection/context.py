"""Joining each step's vector with what comes before and after it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats
from actionboe.detection.steps import ACTIVITY
from actionboe.detection.windows import Grid, running_means, with_neighbours
from actionboe.numerics.jit import kernel

REACH = 1.92  # seconds on either side; a live stream waits for those that follow
_MEMORY = 1.28  # seconds of movement, however long ago, that are remembered
_PAST = 6  # seconds in which the mean of everything before fades to 1 / e
_NEAR = 2  # steps


class Context:
    """Makes a row of each step's vector, its mean nearby, before, after and so far, and a memory.

    The memory is a running mean that moves on only while something moves, and is heard only while
    nothing does. It tells sleep from an empty room by how the stillness began.

    Attributes
    ----------
    parts, blocks : ndarray of str
        For each column of a row: the part of the step's vector, and the time, that it comes from.
    """

    def __init__(self, lengths: Mapping[str, int], grid: Grid) -> None:
        self._reach, self._seconds = grid.steps_in(REACH), grid.step_seconds
        # Means over seconds need only each part's leading axes.
        self._leading = np.concatenate([np.arange(n) < max(n / 3, 2) for n in lengths.values()])
        parts = np.repeat(list(lengths), list(lengths.values()))
        self.parts = np.concatenate([parts, parts, *[parts[self._leading]] * 4])
        names = ["step", "near", "around", "around", "past", "memory"]
        sizes = [len(parts)] * 2 + [self._leading.sum()] * 4
        self.blocks: NDArray[np.str_] = np.repeat(names, sizes)

    def rows(self, vectors: Iterable[Floats]) -> Iterator[Floats]:
        """Turn a stream of runs of steps into one of runs of rows, `REACH` behind it."""
        reach, (fading, memory) = self._reach, np.zeros((2, self._leading.sum()), np.float32)
        near = min(_NEAR, reach)
        for run in with_neighbours(vectors, reach, reach):
            steps, leading = run[reach:-reach], run[:, self._leading]
            nearby = running_means(run, -near, near + 1, reach, reach)
            before = running_means(leading, -reach, 0, reach, reach)
            after = running_means(leading, 1, reach + 1, reach, reach)
            past, remembered = (leading[reach:-reach].copy() for _ in range(2))
            seconds = np.full(len(steps), self._seconds, np.float32)
            _remember(past, -np.expm1(-seconds / _PAST), fading)
            _remember(remembered, -np.expm1(-seconds * steps[:, ACTIVITY] ** 2 / _MEMORY), memory)
            remembered *= 1 - nearby[:, ACTIVITY, None]
            yield np.hstack([steps, nearby, before, after, past, remembered])


@kernel
def _remember(steps: Floats, shares: Floats, memory: Floats) -> None:
    """Move `memory` a share of the way to each step in turn, and put it in that step's place."""
    for t in range(len(steps)):
        for i in range(len(memory)):
            memory[i] += shares[t] * (steps[t, i] - memory[i])
            steps[t, i] = memory[i]
