"""Diagonal Gaussian mixtures, optionally made of mirror-image pairs, and their statistics."""

from typing import Any

import numpy as np

from actionboe.core.arrays import Floats, Indices
from actionboe.numerics.jit import kernel
from actionboe.numerics.kmeans import k_means
from actionboe.numerics.products import TILE, multiply
from actionboe.numerics.simd import (
    LANES,
    WIDE,
    aligned_zeros,
    load,
    maximum,
    minimum,
    padded,
    smallest,
    splat,
    sqrt,
    store,
    total,
)

_STEPS = 2  # of EM after k-means; more did not help recognition
_VARIANCE_FLOOR = 0.02  # of each axis's mean square
_ROWS = 11 * TILE  # points whose posteriors fit in cache
_LN2, _ROOT_HALF = float(np.log(2)), int(np.float32(0.5**0.5).view(np.int32))


def with_powers(points: Floats) -> Floats:
    """Return rows of (1, x, x^2). Log densities and statistics are both linear in these."""
    return np.hstack([np.ones((len(points), 1), np.float32), points, points**2])


class Mixture:
    """Gaussians with `weights` (k,), `means` (k, d) and `variances` (k, d).

    With `signs`, each has a twin whose mean is its own times the signs. A mirrored clip then has
    the same statistics as the clip, with the twins swapped.
    """

    def __init__(self, weights: Any, means: Any, variances: Any, signs: Any = None) -> None:
        self.weights, self.means, self.variances, self.signs = weights, means, variances, signs
        ones = np.ones(means.shape[1], np.float32)
        self._flips = np.array([ones] if signs is None else [ones, signs])[:, None]
        self._twin_at = 0 if signs is None else padded(len(weights))
        constants = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        self._terms = self._columns(
            constants[:, None], self._flips * (means / variances), -0.5 / variances
        )
        self._terms[0, self._columns(np.ones(1))[0] == 0] = -1e30  # the padding gets no points
        tables = self._flips * means, self._flips / np.sqrt(variances), weights[:, None] ** -0.5
        self._for_gradients = [self._columns(table) for table in tables]

    def _columns(self, *tables: Any) -> Floats:
        """Lay tables out as the kernels need them: a column for each Gaussian, then each twin."""
        width, row = padded(self._twin_at + len(self.means), WIDE), 0
        out = aligned_zeros((sum(table.shape[-1] for table in tables), width))
        for table in tables:
            self._by_gaussian(out)[..., row : (row := row + table.shape[-1])] = table
        return out

    def _by_gaussian(self, columns: Floats) -> Floats:
        """View `_columns` as (twins, k, rows)."""
        twins, k = len(self._flips), len(self.means)
        return columns[:, : twins * padded(k)].T.reshape(twins, padded(k), -1)[:, :k]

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
                statistics = mixture.statistics(points).sum(axis=0)
        return mixture

    def statistics(self, points: Floats) -> Floats:
        """Sum rows of `with_powers` by posterior: (1 or 2 twins, k, 1 + 2 d), twins mirrored."""
        sums = self._sums(points, np.array([0, len(points)]))[0, : len(self._terms)]
        return self._by_gaussian(sums) * with_powers(self._flips[:, 0])[:, None]

    def _sums(self, points: Floats, cuts: Indices) -> Floats:
        """The statistics of the points between each cut and the next, as `_columns`."""
        height, width = padded(len(self._terms), TILE), self._terms.shape[1]
        sums, points = aligned_zeros((len(cuts) - 1, height, width)), np.ascontiguousarray(points)
        scratch = aligned_zeros((_ROWS, height)), aligned_zeros((_ROWS, width))
        _add_up(points, cuts, self._terms, *scratch, sums)
        return sums

    def fisher_vectors(
        self, points: Floats, runs: Indices, power: float, length: float, out: Floats
    ) -> None:
        """Write the improved Fisher vector of each run of points into `out`: (runs, twins, k, 2 d).

        Twins become their sum, of the given `length`, and their difference on the same scale.
        """
        cuts = np.unique(runs)  # runs that overlap are made of the same pieces, which add up
        sums = self._sums(points, cuts)
        work = aligned_zeros(sums.shape[1:])
        for (first, stop), vector in zip(np.searchsorted(cuts, runs).tolist(), out, strict=True):
            _gradients(sums[first:stop], *self._for_gradients, np.float32(power), work)
            _normalise(work, self._twin_at, np.float32(length), vector)


@kernel
def _add_up(
    points: Floats, cuts: Indices, terms: Floats, powers: Floats, posteriors: Floats, sums: Floats
) -> None:
    size = points.shape[1]
    for piece in range(len(sums)):
        for start in range(cuts[piece], cuts[piece + 1], _ROWS):
            count = min(_ROWS, cuts[piece + 1] - start)
            for i in range(count):
                point, firsts, seconds = points[start + i], powers[i, 1:], powers[i, size + 1 :]
                powers[i, 0] = 1
                for j in range(size):
                    firsts[j], seconds[j] = point[j], point[j] * point[j]
            multiply(powers, np.bool_(False), count, len(terms), terms, posteriors)
            softmax_rows(posteriors[:count])
            multiply(powers, np.bool_(True), len(terms), count, posteriors, sums[piece])


@kernel(fastmath={"contract"})
def _gradients(
    pieces: Floats, means: Floats, scales: Floats, gains: Floats, power: Any, out: Floats
) -> None:
    """Add up statistics, and turn the sums of x and x^2 into gradients, raised to `power`.

    Those are for the means and the variances. The row of counts becomes their squared length.
    """
    (size, width), area = means.shape, out.size
    for at in range(0, area, LANES):
        sums = splat(0, LANES)
        for piece in range(len(pieces)):
            sums += load(pieces, piece * area + at, LANES)
        store(out, at, sums)
    for k in range(0, width, LANES):
        count, gain = load(out, k, LANES), load(gains, k, LANES)
        for at in range(k, means.size, width):
            mean, scale = load(means, at, LANES), load(scales, at, LANES)
            first, second = load(out, width + at, LANES), load(out, (1 + size) * width + at, LANES)
            offset = first - count * mean
            spread = (second - mean * (first + offset)) * scale * scale - count
            store(out, width + at, gain * offset * scale)
            store(out, (1 + size) * width + at, gain * 0.5**0.5 * spread)
    values = out.reshape(-1)[width : (1 + 2 * size) * width]
    for j in range(values.size):
        values[j] = signed_power(values[j], power)
    for k in range(0, width, LANES):
        squares = splat(1e-12, LANES)
        for at in range(k, values.size, width):
            squares += load(values, at, LANES) * load(values, at, LANES)
        store(out, k, squares)


@kernel
def _normalise(gradients: Floats, twin_at: int, length: Any, out: Floats) -> None:
    """Scale what `_gradients` gave, and lay it out as (twins, k, 2 d)."""
    (twins, k, size), width, squares = out.shape, gradients.shape[1], splat(0, LANES)
    for first in range(0, k, LANES):
        # Halfway to giving every Gaussian the same say.
        gain = 1 / sqrt(sqrt(load(gradients, first, LANES)))
        twin_gain = (twins - 1) / sqrt(sqrt(load(gradients, first + twin_at, LANES)))
        for at in range(width + first, (1 + size) * width, width):
            own = gain * load(gradients, at, LANES)
            twin = twin_gain * load(gradients, at + twin_at, LANES)
            store(gradients, at + twin_at, own - twin)
            store(gradients, at, own + twin)
            squares += (own + twin) * (own + twin)
    scale, values = length / (np.sqrt(total(squares)) + np.float32(1e-12)), gradients.reshape(-1)
    for part in range(twins):
        for i in range(k):
            for j in range(size):
                source = np.uintp((1 + j) * width + part * twin_at + i)
                out[part, i, np.uintp(j)] = scale * values[source]


@kernel(inline=True, fastmath={"contract"})
def signed_power(value: Any, power: Any) -> Any:
    """Raise a float32 to a `power` of 0.05 to 1, keeping its sign, to about five digits.

    Unlike the C library's function, this can run on all the lanes of a vector at once.
    """
    f = np.float32
    # The exponent's bits give the whole part of log2, and a series in (m - 1) / (m + 1) the rest.
    bits = f(abs(value)).view(np.int32)
    whole = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    mantissa = np.int32(bits - (whole << 23)).view(np.float32)
    z = (mantissa - f(1)) / (mantissa + f(1))
    log = f(whole) + f(2 / _LN2) * z * (f(1) + z * z * (f(1 / 3) + z * z * f(1 / 5)))
    exponent = log * (power - f(1))
    rounded = np.rint(exponent)
    x = (exponent - rounded) * f(_LN2)
    rest = f(1) + x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * (f(1 / 24) + x * f(1 / 120)))))
    return value * rest * np.int32((np.int32(rounded) + 127) << 23).view(np.float32)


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
