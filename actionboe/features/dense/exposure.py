"""Making dark and bright footage alike, without taking the dark's noise for motion."""

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats

_DAYLIGHT = 150  # the mean grey level that frames are brought to
_DARKEST = 8  # a mean below this is mostly rounding, and is raised no further
_NOISE_POWER = 0.6  # noise grows with the gain: rounding in proportion, the sensor's as its root


def exposures(frames: NDArray[np.uint8]) -> Floats:
    """Give a row of (gain, noise) for each frame, to use on it and on the one before.

    The two share a gain, or an actor who darkened the mean would seem to change the whole picture.
    The noise is that expected after the gain, and is about 1 in daylight.
    """
    sample = frames[:, ::4]
    means = sample.sum(axis=(1, 2), dtype=np.uint32) / sample[0].size
    gains = _DAYLIGHT / np.maximum(means, np.append(0, means[:-1])).clip(_DARKEST)
    return np.column_stack([gains, np.maximum(gains, 1) ** _NOISE_POWER]).astype(np.float32)
