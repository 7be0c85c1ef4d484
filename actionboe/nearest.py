"""Exact nearest-neighbour search, the inner loop of k-means and of every encoder.

Dot products are first taken in 16-bit integers, which CPUs multiply twice as fast as floats.
Their error has a known bound, so only the few centres that might still be nearest are then
measured in floats, and the answer is that of a plain search.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._jit import kernel
from .errors import InputError
from .filters import Floats, Indices
from .parallel import check_cancelled
from .simd import (
    WIDE,
    add_pair_products,
    aligned_zeros,
    as_floats,
    bits,
    integer_zeros,
    load,
    lowest_bit,
    minimum,
    padded,
    smallest,
    splat,
    store,
    where,
)

_ROWS = 6  # queries that share one pass over the centres
_PANEL = 1024  # centres that stay in cache while the queries go by
_LENGTH = 32_000  # of a rounded vector: its values fit 16 bits and its dot products 32
_WORK = 2**35  # multiplications between chances to be interrupted


class Rounded:
    """Vectors beside their 16-bit form. Make it once for queries that are searched repeatedly."""

    def __init__(self, vectors: ArrayLike, multiple: int = _ROWS) -> None:
        self.vectors: Floats = np.ascontiguousarray(vectors, np.float32)
        if self.vectors.ndim != 2:
            raise InputError(f"need vectors of shape (n, d); got {self.vectors.shape}")
        count, size = self.vectors.shape
        self.integers = np.zeros((padded(count, multiple), padded(size, 2)), np.int16)
        self.lengths = np.zeros(len(self.integers), np.float32)
        _round(self.vectors, self.integers, self.lengths)
        if not np.isfinite(self.lengths).all():
            raise InputError("descriptors hold NaN, infinity or values too large to square")


class NearestCentres:
    """Finds the centres that minimise ``|query - centre|^2 + penalty[centre]``.

    Ties go to the first centre.
    """

    def __init__(self, centres: ArrayLike, penalties: ArrayLike | None = None) -> None:
        rounded = Rounded(centres, WIDE)
        self.centres, count = rounded.vectors, len(rounded.vectors)
        self.penalties = np.zeros(count, np.float32)
        if penalties is not None:
            self.penalties[:] = penalties
        pairs = rounded.integers.view(np.int32)
        tiles = aligned_zeros((len(pairs) // WIDE, pairs.shape[1], WIDE), np.int32)
        tiles[:] = pairs.reshape(len(tiles), WIDE, pairs.shape[1]).transpose(0, 2, 1)
        constants = np.full(len(pairs), np.inf, np.float32)
        constants[:count] = rounded.lengths[:count] ** 2 + self.penalties
        self._packed = (tiles.view(np.int16), rounded.lengths, constants)
        self._longest = float(rounded.lengths.max(initial=0))
        self._largest = float(np.abs(constants[:count]).max(initial=0))

    def search(self, queries: ArrayLike | Rounded, k: int = 1) -> tuple[Indices, Floats]:
        """Return the `k` best centres of each query and their costs, both (n, k), best first."""
        rounded = queries if isinstance(queries, Rounded) else Rounded(queries)
        (count, size), n_centres = rounded.vectors.shape, len(self.centres)
        if size != self.centres.shape[1] or not 1 <= k <= n_centres:
            raise InputError(
                f"cannot find {k} of {n_centres} centres of length {self.centres.shape[1]} "
                f"for descriptors of length {size}"
            )
        # Rounding moves each vector by at most sqrt(size) / 2; the second term covers float error.
        lengths = rounded.lengths
        errors = np.float32(2.05 * np.sqrt(size) / _LENGTH * self._longest) * lengths
        errors += np.float32(4e-6) * (lengths**2 + np.float32(self._largest))
        found, costs = np.zeros((count, k), np.int64), np.full((count, k), np.inf, np.float32)
        scratch = aligned_zeros((_ROWS, _PANEL))
        step = padded(_WORK // (n_centres * size) + 1, _ROWS)
        for start in range(0, count, step):
            check_cancelled()
            part = slice(start, start + step)
            block = (rounded.vectors[part], rounded.integers[part], lengths[part], errors[part])
            _search(
                block, self.centres, self.penalties, self._packed, scratch, found[part], costs[part]
            )
        return found, costs


@kernel(fastmath={"reassoc", "contract"})
def _round(vectors: Floats, integers: NDArray[np.int16], lengths: Floats) -> None:
    for i in range(len(vectors)):
        square = np.float32(0)
        for j in range(vectors.shape[1]):
            square += vectors[i, j] * vectors[i, j]
        lengths[i] = np.sqrt(square)
        if 0 < square < np.inf:
            gain = np.float32(_LENGTH) / lengths[i]
            for j in range(vectors.shape[1]):
                integers[i, j] = np.int32(np.rint(vectors[i, j] * gain))


@kernel(fastmath={"reassoc", "contract"})
def squared_distance(a: Floats, b: Floats) -> np.float32:
    """Measure ``|a - b|^2``."""
    square = np.float32(0)
    for j in range(a.size):
        square += (a[j] - b[j]) * (a[j] - b[j])
    return square


@kernel(inline=True)
def _dot_products(integers: Any, row: int, tiles: Any, tile: int, out: Floats, at: int) -> None:
    size = integers.shape[1]
    a = b = c = d = e = f = integer_zeros(WIDE)
    for j in range(0, size, 2):
        left, right = row * size + j, (tile * size + j) * WIDE
        a = add_pair_products(a, integers, left, tiles, right)
        b = add_pair_products(b, integers, left + size, tiles, right)
        c = add_pair_products(c, integers, left + 2 * size, tiles, right)
        d = add_pair_products(d, integers, left + 3 * size, tiles, right)
        e = add_pair_products(e, integers, left + 4 * size, tiles, right)
        f = add_pair_products(f, integers, left + 5 * size, tiles, right)
    store(out, at, as_floats(a))
    store(out, at + _PANEL, as_floats(b))
    store(out, at + 2 * _PANEL, as_floats(c))
    store(out, at + 3 * _PANEL, as_floats(d))
    store(out, at + 4 * _PANEL, as_floats(e))
    store(out, at + 5 * _PANEL, as_floats(f))


@kernel(inline=True)
def _insert(found: Indices, costs: Floats, centre: int, cost: float) -> None:
    place = costs.size - 1
    if cost < costs[place]:
        while place > 0 and cost < costs[place - 1]:
            found[place], costs[place] = found[place - 1], costs[place - 1]
            place -= 1
        found[place], costs[place] = centre, cost


@kernel
def _search(
    block: Any,
    centres: Floats,
    penalties: Floats,
    packed: Any,
    scratch: Floats,
    found: Indices,
    costs: Floats,
) -> None:
    queries, integers, lengths, errors = block
    tiles, centre_lengths, constants = packed
    k = found.shape[1]
    for first in range(0, constants.size, _PANEL):
        width = min(_PANEL, constants.size - first)
        for row in range(0, len(queries), _ROWS):
            for j in range(0, width, WIDE):
                _dot_products(integers, row, tiles, (first + j) // WIDE, scratch, j)
            for i in range(row, min(row + _ROWS, len(queries))):
                at, gain = (i - row) * _PANEL, -2 * lengths[i] / _LENGTH**2
                least = splat(np.inf, WIDE)
                for j in range(0, width, WIDE):
                    dots = load(scratch, at + j, WIDE) * load(centre_lengths, first + j, WIDE)
                    estimates = load(constants, first + j, WIDE) + gain * dots
                    store(scratch, at + j, estimates)
                    least = minimum(least, estimates)
                # The k-th least of the lanes' minima is no lower than the k-th best estimate.
                bound = smallest(least)
                for _ in range(k - 1):
                    bound = smallest(where(least > bound, least, np.inf))
                limit = min(bound + errors[i], costs[i, k - 1] - lengths[i] ** 2) + errors[i]
                for j in range(0, width, WIDE):
                    candidates = bits(load(scratch, at + j, WIDE) <= limit)
                    while candidates:
                        centre = first + j + lowest_bit(candidates)
                        candidates &= candidates - 1
                        if centre < len(centres):
                            cost = squared_distance(queries[i], centres[centre]) + penalties[centre]
                            _insert(found[i], costs[i], centre, cost)
