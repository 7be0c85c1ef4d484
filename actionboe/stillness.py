"""Telling from the pictures when nothing moves, since noise and flicker make features too."""

import math

import numpy as np
from numpy.typing import NDArray

from .changes import differs
from .video import Block

_LAG = 0.15  # seconds between the frames compared


class MotionWatch:
    """Notes when things move, given as the ``watch`` of an extractor's stream at `fps`."""

    def __init__(self, fps: float) -> None:
        self.fps, self._lag = fps, math.ceil(_LAG * fps)
        self._moving: list[NDArray[np.float64]] = []

    def __call__(self, block: Block) -> None:
        core = np.array(block.core)
        frames = core[differs(block.frames[core], block.frames[np.maximum(core - self._lag, 0)])]
        self._moving.append((block.first + frames - self._lag / 2) / self.fps)

    def moves_near(self, times: NDArray[np.float64], reach: float) -> NDArray[np.bool_]:
        """Say whether anything moved within `reach` seconds of each of `times`."""
        moving = np.sort(np.concatenate([np.zeros(0), *self._moving]))
        reach += self._lag / self.fps / 2
        return np.searchsorted(moving, times + reach) > np.searchsorted(moving, times - reach)
