"""Telling a change in the picture from noise, flicker and the pulse of a codec's key frames."""

import math

import numpy as np
from numpy.typing import NDArray

from actionboe.video.reading import Block

_ROWS = 30  # of cells; averaging in them takes out most of the noise
_NOISE_FACTOR = 12  # times the median change
_CHANGE_RANGE = (10, 20)  # grey levels: less is never motion, and more always is
_BATCHES = 16


def differs(frames: NDArray[np.uint8], earlier: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Say for each frame whether some part differs from its `earlier` one, brightness aside."""
    count, height, width = frames.shape
    side = min(max(height // _ROWS, 1), width)
    change = (frames.astype(np.int16) - earlier)[
        :, : height - height % side, : width - width % side
    ]
    rows = change.reshape(count, -1, side, change.shape[2]).sum(axis=2, dtype=np.int32)
    cells = np.reshape(sum(rows[..., i::side] for i in range(side)), (count, -1)) / side**2
    cells = np.abs(cells - np.median(cells, axis=1, keepdims=True))
    return cells.max(axis=1) > np.clip(_NOISE_FACTOR * np.median(cells, axis=1), *_CHANGE_RANGE)


def anything_moves(frames: NDArray[np.uint8]) -> bool:
    """Compare every frame with the first, in batches, since the first batch mostly settles it."""
    batches = (frames[i::_BATCHES] for i in range(min(_BATCHES, len(frames))))
    return any(differs(batch, frames[0]).any() for batch in batches)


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
