"""Diagonal Gaussian mixtures, optionally made of mirror-image pairs, and their statistics."""

from typing import Any

import numpy as np

from actionboe.core.arrays import Floats
from actionboe.numerics.jit import kernel
from actionboe.numerics.kmeans import k_means
from actionboe.numerics.simd import (
    LANES,
    load,
    maximum,
    minimum,
    padded,
    smallest,
    splat,
    store,
    total,
)

_STEPS = 2  # of EM after k-means; more did not help recognition
_VARIANCE_FLOOR = 0.02  # of each axis's mean square
_ROWS = 512  # points whose posteriors fit in cache


def with_powers(points: Floats) -> Floats:
    """Return rows of (1, x, x^2). Log densities and statistics are both linear in these."""
    size = points.shape[1]
    powers = np.empty((len(points), 2 * size + 1), np.float32)
    powers[:, 0], powers[:, 1 : size + 1] = 1, points
    np.square(points, out=powers[:, size + 1 :])
    return powers


class Mixture:
    """Gaussians with `weights` (k,), `means` (k, d) and `variances` (k, d).

    With `signs`, each has a twin whose mean is its own times the signs. A mirrored clip then has
    the same statistics as the clip, with the twins swapped.
    """

    def __init__(self, weights: Any, means: Any, variances: Any, signs: Any = None) -> None:
        self.weights, self.means, self.variances, self.signs = weights, means, variances, signs
        self._for_gradients = [
            np.ascontiguousarray(a, np.float32) for a in (means, 1 / variances, weights**-0.5)
        ]
        constants = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        terms = np.column_stack([constants, means / variances, -0.5 / variances])
        self._flips = np.ones((1, 1, terms.shape[1]), np.float32)
        if signs is not None:
            flipped = np.concatenate([[1], signs, np.abs(signs)]).astype(np.float32)
            self._flips = np.stack([self._flips[0], flipped[None]])
        terms = (terms * self._flips).reshape(-1, terms.shape[1])
        self._terms = np.zeros((terms.shape[1], padded(len(terms))), np.float32)
        self._terms[:, : len(terms)], self._terms[0, len(terms) :] = terms.T, -1e30

    @classmethod
    def fit(cls, points: Floats, k: int, signs: Any, rng: np.random.Generator) -> "Mixture":
        """Fit up to `k` Gaussians, or pairs of them, by k-means and then EM."""
        if signs is not None and (signs < 0).any():  # fold mirror images onto each other
            points = np.where(points[:, [np.argmin(signs)]] < 0, points * signs, points)
        powers, size = with_powers(points), points.shape[1]
        floor = _VARIANCE_FLOOR * powers[:, size + 1 :].mean(axis=0) + 1e-6
        centres, members = k_means(points, k, max_iter=6, random_state=rng)
        statistics = (members == np.arange(len(centres))[:, None]).astype(np.float32) @ powers
        for step in range(_STEPS + 1):
            counts = statistics[:, :1] + 1e-3
            means, squares = np.split(statistics[:, 1:] / counts, 2, axis=1)
            mixture = cls(
                counts[:, 0] / counts.sum(), means, np.maximum(squares - means**2, 0) + floor, signs
            )
            if step < _STEPS:
                statistics = mixture.statistics(powers).sum(axis=0)
        return mixture

    def statistics(self, powers: Floats) -> Floats:
        """Sum rows of `with_powers` by posterior: (1 or 2 twins, k, 1 + 2 d), twins mirrored."""
        sums = np.zeros(self._terms.shape[::-1], np.float32)
        for start in range(0, len(powers), _ROWS):
            part = powers[start : start + _ROWS]
            posteriors = part @ self._terms
            softmax_rows(posteriors)
            sums += posteriors.T @ part
        shape = (len(self._flips), len(self.weights), -1)
        return sums[: shape[0] * shape[1]].reshape(shape) * self._flips

    def gradients(self, statistics: Floats) -> Floats:
        """Turn `statistics` into Fisher gradients for the means and variances: (twins, k, 2 d)."""
        out = np.empty((*statistics.shape[:2], 2 * self.means.shape[1]), np.float32)
        _gradients(statistics, *self._for_gradients, out)
        return out


@kernel
def _gradients(
    statistics: Floats, means: Floats, precisions: Floats, gains: Floats, out: Floats
) -> None:
    """The mean and variance gradients of the improved Fisher vector, from sums of 1, x and x^2."""
    size = means.shape[1]
    for twin in range(len(statistics)):
        for k in range(len(means)):
            sums, mean, precision, row = statistics[twin, k], means[k], precisions[k], out[twin, k]
            count, gain, half = sums[0], gains[k], gains[k] * np.float32(0.5**0.5)
            firsts, seconds, spreads = sums[1 : size + 1], sums[size + 1 :], row[size:]
            for j in range(size):
                offset = firsts[j] - count * mean[j]
                row[j] = gain * offset * np.sqrt(precision[j])
                spreads[j] = half * (
                    (seconds[j] - mean[j] * (firsts[j] + offset)) * precision[j] - count
                )


@kernel
def softmax_rows(rows: Floats) -> None:
    """Replace each row, of whole vectors, by its softmax, to about five digits."""
    width = rows.shape[1]
    for start in range(0, rows.size, width):
        least = splat(np.inf, LANES)
        for at in range(start, start + width, LANES):
            least = minimum(least, -load(rows, at, LANES))
        shift, mass = smallest(least), splat(0, LANES)
        for at in range(start, start + width, LANES):
            # exp(x) is exp(x / 32) squared five times, and a short series gives that.
            x = maximum(load(rows, at, LANES) + shift, -24) * (1 / 32)
            value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
            for _ in range(5):
                value *= value
            store(rows, at, value)
            mass += value
        scale = 1 / total(mass)
        for at in range(start, start + width, LANES):
            store(rows, at, load(rows, at, LANES) * scale)
