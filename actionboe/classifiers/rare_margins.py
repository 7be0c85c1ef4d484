"""Stretching the margins of an SVM whose one side has few clips.

A machine puts its training clips at 1 and -1 partly by what is peculiar to each, which new clips
lack. In units of the variance within classes, the squared distance between the sides' means is a
signal plus the variance of each side's mean, and new clips fall short by that side's share.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from actionboe.classifiers.balance import RARE
from actionboe.core.arrays import Indices


def _scatter(gram: NDArray[np.float64], sets: Indices) -> tuple[float, NDArray[np.float64]]:
    """Give the variance within sets of clips, and the products of each mean with each clip."""
    sizes, clips = np.bincount(sets), np.arange(len(sets))
    products = sparse.csr_array((1 / sizes[sets], (sets, clips))) @ gram
    squares = np.trace(gram) - products[sets, clips].sum()
    return max(squares, 1e-12) / max(len(sets) - len(sizes), 1), products


class RareMargins:
    """Measures, in the kernel's space, how far the classes' means can be trusted."""

    def __init__(self, gram: NDArray[np.float64], y: Indices, groups: Indices) -> None:
        self._sizes = sizes = np.bincount(y)
        within, products = _scatter(gram, y)
        means = products @ ((y[:, None] == np.arange(len(sizes))) / sizes)
        between = (np.trace(means) - means.sum() / len(sizes)) / (len(sizes) - 1)
        self._signal = max(between / within - np.mean(1 / sizes), 0)
        # Clips of one group are alike, so their mean varies more than that of as many strangers.
        sets = np.unique(np.column_stack([y, groups]), axis=0, return_inverse=True)[1]
        mates = np.bincount(y, np.bincount(sets)[sets] - 1) / sizes
        likeness = max(1 - _scatter(gram, sets)[0] / within, 0)
        self._inflation = 1 + likeness * mates

    def correction(self, code: NDArray[np.int8]) -> tuple[dict[int, float], float, float]:
        """Give a machine's cost for each side, then the gain and the shift for its margins."""
        rare, common = sorted((1, -1), key=lambda side: self._sizes[code == side].max())
        few, many = self._sizes[code == rare], self._sizes[code == common]
        imbalance = many.max() / few.max()
        if imbalance <= RARE:
            return {1: 1, -1: 1}, 1, 0
        inflation = np.average(self._inflation[code == rare], weights=few)
        rest = self._signal * (1 / len(few) + 1 / len(many)) + 1 / many.sum()
        # To outbid the best of many rivals takes more than to outbid one. This factor is empirical.
        rivalry = min(np.sqrt(len(many)), 3)
        actual = rest + rivalry * inflation / few.sum()
        balanced = rest + 1 / (imbalance * few.sum())
        gain = min(actual / balanced, 1 + inflation * (imbalance / RARE - 1))
        from_margin, to_margin = (2 / many.sum() / distance - 1 for distance in (actual, balanced))
        return {rare: imbalance / RARE, common: 1}, gain, rare * (to_margin - gain * from_margin)
