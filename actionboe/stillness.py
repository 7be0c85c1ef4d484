"""Telling from the pictures when nothing moves, since noise and flicker make features too."""

import math
from dataclasses import field, replace

import numpy as np
from numpy.typing import NDArray

from .extraction import Extractor, Needs
from .features import Features
from .video import Block

_LAG = 0.15  # seconds between the frames compared
_ROWS = 30  # of cells; averaging in them takes out most of the noise
_NOISE_FACTOR = 9  # times the median change, which is six standard deviations of noise
_CHANGE_RANGE = (8, 20)  # grey levels: less is never motion, and more always is


def changed(frames: NDArray[np.uint8], lag: int) -> NDArray[np.bool_]:
    """Say for each frame whether some part differs from `lag` frames before, brightness aside."""
    n_frames, height, width = frames.shape
    side = min(max(height // _ROWS, 1), width)
    whole = frames[:, : height - height % side, : width - width % side]
    rows = whole.reshape(n_frames, -1, side, whole.shape[2]).sum(axis=2, dtype=np.uint16)
    cells = sum(rows[..., i::side].astype(np.float32) for i in range(side)) / side**2
    cells = np.reshape(cells, (n_frames, -1))
    change = cells - cells[np.maximum(np.arange(n_frames) - lag, 0)]
    change = np.abs(change - np.median(change, axis=1, keepdims=True))
    return change.max(axis=1) > np.clip(_NOISE_FACTOR * np.median(change, axis=1), *_CHANGE_RANGE)


class MotionWatch(Extractor):
    """Gives the features of another extractor, and notes meanwhile in which frames things move."""

    inner: Extractor = field(kw_only=False)

    def __post_init__(self) -> None:
        self.height, self.fps = self.inner.height, self.inner.fps
        self._lag = math.ceil(_LAG * self.fps)
        self._moving: list[NDArray[np.float64]] = []

    def needs(self) -> Needs:
        needs = self.inner.needs()
        return replace(needs, context=max(needs.context, self._lag))

    def describe(self, block: Block) -> Features:
        frames = np.flatnonzero(changed(block.frames, self._lag))
        frames = frames[(frames >= block.core.start) & (frames < block.core.stop)]
        self._moving.append((block.first + frames - self._lag / 2) / self.fps)
        return self.inner.describe(block)

    def moves_near(self, times: NDArray[np.float64], reach: float) -> NDArray[np.bool_]:
        """Say whether anything moved within `reach` seconds of each of `times`."""
        moving = np.sort(np.concatenate([np.zeros(0), *self._moving]))
        reach += self._lag / self.fps / 2
        return np.searchsorted(moving, times + reach) > np.searchsorted(moving, times - reach)
