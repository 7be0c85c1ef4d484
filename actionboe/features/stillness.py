"""Whether and when anything moves: by a block's map of motion, or else by plain change."""

import math
from collections import deque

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


def anything_moves(block: Block) -> bool:
    """Say whether anything moves in a block."""
    if block.motion is not None:
        return bool(block.motion.clear[block.core.start : block.core.stop].any())
    # Every frame is compared with the first, in batches, since the first batch mostly settles it.
    frames = block.frames
    batches = (frames[i::_BATCHES] for i in range(min(_BATCHES, len(frames))))
    return any(differs(batch, frames[0]).any() for batch in batches)


_LAG = 0.15  # seconds between the frames compared


class MotionWatch:
    """Notes when things move, given as the ``watch`` of an extractor's stream at `fps`."""

    def __init__(self, fps: float) -> None:
        self.fps, self._lag = fps, math.ceil(_LAG * fps)
        self._moving: deque[NDArray[np.float64]] = deque()

    def __call__(self, block: Block) -> None:
        core = np.array(block.core)
        if block.motion is not None:
            moves = block.motion.clear[core].any(axis=(1, 2))
        else:
            moves = differs(block.frames[core], block.frames[np.maximum(core - self._lag, 0)])
        frames = core[moves]
        self._moving.append((block.first + frames - self._lag / 2) / self.fps)

    def moves_near(self, times: NDArray[np.float64], reach: float) -> NDArray[np.bool_]:
        """Say whether anything moved within `reach` seconds of each of `times`.

        Motion before the first of them is forgotten, so later calls must not go back.
        """
        reach += self._lag / self.fps / 2
        while self._moving and len(times) and (self._moving[0] < times.min() - reach).all():
            self._moving.popleft()
        moving = np.concatenate([np.zeros(0), *self._moving.copy()])
        return np.searchsorted(moving, times + reach) > np.searchsorted(moving, times - reach)
