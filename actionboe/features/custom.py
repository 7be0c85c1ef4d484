"""A user's own descriptors, as an extractor."""

from dataclasses import field
from typing import Any

import numpy as np

from actionboe.core.errors import FunctionError, check_number
from actionboe.features.extraction import Extractor, Needs
from actionboe.features.features import Features
from actionboe.video.reading import Block


class CustomFeatures(Extractor):
    """Extracts features with your own function.

    The results are not cached, since the function may change, and a saved model does not hold
    the function: pass it to `load_model` again.

    Parameters
    ----------
    function : callable
        Takes grey frames, uint8 (t, y, x), at the working size and rate. Returns `Features`, or
        positions (n, 3) as (t, y, x) and descriptors (n, d). Long clips arrive in blocks.
    context : int, default=16
        The frames on each side of a point that its descriptor looks at. Blocks overlap by this.

    Examples
    --------
    >>> def changes(frames):
    ...     change = np.abs(np.diff(frames.astype(float), axis=0))
    ...     t, y, x = np.nonzero(change[:, 4:-4:4, 4:-4:4] > 20)
    ...     patches = np.lib.stride_tricks.sliding_window_view(change, (8, 8), axis=(1, 2))
    ...     return np.c_[t, 4 * y + 4, 4 * x + 4], patches[t, 4 * y, 4 * x].reshape(-1, 64)
    >>> ab.CustomFeatures(changes).extract(ab.demo_clip("wave")).descriptors.shape[1]
    64
    >>> model = ab.DSTBoE(extractor=ab.CustomFeatures(changes))
    """

    function: Any = field(default=None, kw_only=False)
    context: int = 16

    def needs(self) -> Needs:
        check_number("context", self.context, 0, 10_000, whole=True)
        return Needs(self.context)

    def describe(self, block: Block) -> Features:
        if not callable(self.function):
            raise FunctionError(f"function must be a function of frames; got {self.function!r}")
        found = self.function(block.frames.copy())
        if not isinstance(found, Features):
            if not (isinstance(found, tuple) and len(found) == 2):
                raise FunctionError(
                    "a feature function must return Features, or (positions, descriptors)"
                )
            found = Features(np.asarray(found[0]), found[1], block.frames.shape)
        found.fps, times = block.fps, np.clip(found.positions[:, 0], 0, len(block.frames) - 1)
        return found.take((times >= block.core.start) & (times < block.core.stop))
