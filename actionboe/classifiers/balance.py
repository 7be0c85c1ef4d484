"""Putting the scores of rare and common classes on one footing."""

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Indices

RARE = 1.6
"""A class is rare if another has over this many times its clips."""


def clip_shares(y: Indices) -> NDArray[np.float64]:
    """Weigh each clip so that all classes weigh the same, with a mean weight of 1."""
    counts = np.bincount(y)
    return len(y) / (len(counts) * counts[y])


def level_scores(
    held_out: NDArray[np.float64], y: Indices
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Find each class's (offset, scale), so that ``(score - offset) / scale`` favours none.

    Weighing clips is not enough: with long vectors every training clip is fitted whatever its
    weight, and a class with few clips gives new ones only faint scores. `held_out` holds the
    training clips' scores, (clips, classes), from models that did not see them.

    The scale follows the spread of a class's scores on other classes' clips. Only its trend with
    the number of clips is used, since the rest is mostly noise.
    """
    shares, sizes = clip_shares(y), np.log(np.bincount(y))
    others = (y[:, None] != np.arange(len(sizes))) * shares[:, None]
    means = np.average(held_out, axis=0, weights=others)
    variances = np.average((held_out - means) ** 2, axis=0, weights=others)
    sizes -= sizes.mean()
    # Scores that add up a likeness to each clip have a variance in proportion to the clips.
    trend = np.clip(sizes @ np.log(variances + 1e-12) / (sizes @ sizes + 1e-9), 0, 1)
    return shares @ held_out / len(y), np.exp(trend * sizes / 2)
