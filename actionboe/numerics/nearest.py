"""Exact nearest-neighbour search, the inner loop of k-means and of every encoder.

Dot products are first taken in 16-bit or 8-bit integers, which CPUs multiply faster than floats.
Their error has a known bound, so only the few centres that might still be nearest are then
measured in floats, and the answer is that of a plain search.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError
from actionboe.core.parallel import check_cancelled
from actionboe.numerics.jit import kernel
from actionboe.numerics.products import TILE, integer_tile, store_tile
from actionboe.numerics.simd import (
    BYTE_PRODUCTS,
    WIDE,
    aligned_zeros,
    bits,
    load,
    load_integers,
    lowest_bit,
    minimum,
    padded,
    smallest,
    splat,
    store,
    where,
)

_PANEL = 1024  # centres that stay in cache while the queries go by
_LENGTH = 32_000  # of a 16-bit vector: its values fit 16 bits and its dot products 32
_WORK = 2**35  # multiplications between chances to be interrupted
# Bytes leave more centres to measure again, which pays only among many long ones.
_BYTE_CENTRES, _BYTE_SIZES = 2048, range(128, 4097)


class Rounded:
    """Vectors beside their integer form. Make it once for queries that are searched repeatedly.

    A vector is its `integers` times its `steps`, to within a distance of `slips`.
    """

    def __init__(self, vectors: ArrayLike, multiple: int = TILE, dtype: Any = np.int16) -> None:
        self.vectors: Floats = np.ascontiguousarray(vectors, np.float32)
        if self.vectors.ndim != 2:
            raise InputError(f"need vectors of shape (n, d); got {self.vectors.shape}")
        count, size = self.vectors.shape
        self.integers = np.zeros((padded(count, multiple), padded(size, 4)), dtype)
        self.lengths, self.steps, self.slips = np.zeros((3, len(self.integers)), np.float32)
        _round(self.vectors, self.integers, self.lengths, self.steps, self.slips)
        if not np.isfinite(self.lengths).all():
            raise InputError("descriptors hold NaN, infinity or values too large to square")

    def tiles(self) -> Any:
        """Interleave each `WIDE` vectors, 32 bits at a time, for `tile_products`."""
        words = self.integers.view(np.int32)
        tiles = aligned_zeros((len(words) // WIDE, words.shape[1], WIDE), np.int32)
        tiles[:] = words.reshape(len(tiles), WIDE, words.shape[1]).transpose(0, 2, 1)
        return tiles.view(self.integers.dtype)


class NearestCentres:
    """Finds the centres that minimise ``|query - centre|^2 + penalty[centre]``.

    Ties go to the first centre. Given a `mirror`, which swaps columns in pairs, each query's mirror
    image is searched too, with the same products: they are taken apart over the pairs' sums, which
    the image shares, and their differences, which it negates.
    """

    def __init__(
        self, centres: NDArray[Any], penalties: ArrayLike | None = None, mirror: Any = None
    ) -> None:
        self._mirror, self._size = mirror, centres.shape[1]
        self._cuts = np.array([0, padded(self._size, 4)])
        if mirror is not None:
            centres, edge = _sums_and_differences(centres, mirror)
            self._cuts = np.array([0, edge, padded(centres.shape[1], 4)])
        count, size = centres.shape
        in_bytes = BYTE_PRODUCTS and count >= _BYTE_CENTRES and size in _BYTE_SIZES
        self._dtype = np.int8 if in_bytes else np.int16
        rounded = Rounded(centres, WIDE, self._dtype)
        self.centres, self.penalties = rounded.vectors, np.zeros(count, np.float32)
        if penalties is not None:
            self.penalties[:] = penalties
        constants = np.full(len(rounded.integers), np.inf, np.float32)
        constants[:count] = rounded.lengths[:count] ** 2 + self.penalties
        starts = np.zeros((len(self._cuts) - 1, len(constants)), np.int32)
        if in_bytes:  # queries are raised by 128 to be unsigned, which this takes off again
            for row, columns in zip(starts, pairwise(self._cuts), strict=True):
                row -= 128 * rounded.integers[:, slice(*columns)].sum(axis=1, dtype=np.int32)
        self._packed = (rounded.tiles(), starts, self._cuts, rounded.steps, constants)
        self._longest, self._slip = rounded.lengths.max(initial=0), rounded.slips.max(initial=0)
        self._largest = np.abs(constants[:count]).max(initial=0)

    def search(self, queries: ArrayLike | Rounded, k: int = 1) -> tuple[Indices, Floats]:
        """Return the `k` best centres of each query and their costs, both (n, k), best first.

        With a mirror there are 2 n rows: each query's, and then its image's.
        """
        if isinstance(queries, Rounded) and queries.integers.dtype != self._dtype:
            queries = queries.vectors
        rounded = queries if isinstance(queries, Rounded) else Rounded(queries, dtype=self._dtype)
        (count, size), n_centres = rounded.vectors.shape, len(self.centres)
        if size != self._size or not 1 <= k <= n_centres:
            raise InputError(
                f"cannot find {k} of {n_centres} centres of length {self._size} "
                f"for descriptors of length {size}"
            )
        sides = rounded.vectors[:, None]
        if self._mirror is not None:
            turned, edge = _sums_and_differences(rounded.vectors, self._mirror)
            rounded, sides = Rounded(turned, dtype=self._dtype), np.stack([turned, turned], axis=1)
            sides[:, 1, edge:] *= -1
        integers, lengths, slips = rounded.integers, rounded.lengths, rounded.slips
        if self._dtype == np.int8:
            integers = integers.view(np.uint8) ^ 128
        # By Cauchy and Schwarz; the second term covers float error.
        errors = 2.02 * (slips * self._longest + (lengths + slips) * self._slip)
        errors += 4e-6 * (lengths**2 + self._largest)
        shape = (*sides.shape[:2], k)
        found, costs = np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
        scratch = aligned_zeros((shape[1], TILE, _PANEL))
        step = padded(_WORK // (n_centres * size) + 1, TILE)
        for start in range(0, count, step):
            check_cancelled()
            part = slice(start, start + step)
            block = tuple(a[part] for a in (sides, integers, rounded.steps, lengths, errors))
            _search(
                block, self.centres, self.penalties, self._packed, scratch, found[part], costs[part]
            )
        return found.reshape(-1, k), costs.reshape(-1, k)


def _sums_and_differences(vectors: NDArray[Any], mirror: Indices) -> tuple[Floats, int]:
    """Rotate vectors so that `mirror` only negates the columns from some edge on, and give that."""
    left, alone = (
        np.flatnonzero(is_(np.arange(len(mirror)), mirror)) for is_ in (np.less, np.equal)
    )
    lefts, rights = (np.float32(0.5**0.5) * vectors.take(i, axis=1) for i in (left, mirror[left]))
    edge = padded(len(left) + len(alone), 4)
    gap = np.zeros((len(vectors), edge - len(left) - len(alone)), np.float32)
    return np.hstack(
        [lefts + rights, vectors[:, alone], gap, lefts - rights], dtype=np.float32
    ), edge


@kernel(fastmath={"reassoc", "contract"})
def _round(vectors: Floats, integers: Any, lengths: Floats, steps: Floats, slips: Floats) -> None:
    for i in range(len(vectors)):
        square, slip, peak = np.float32(0), np.float32(0), np.int32(0)
        for j in range(vectors.shape[1]):
            square += vectors[i, j] * vectors[i, j]
            peak = max(peak, np.float32(abs(vectors[i, j])).view(np.int32))  # integers vectorise
        lengths[i] = np.sqrt(square)
        if 0 < square < np.inf:
            in_bytes = integers.itemsize == 1
            steps[i] = np.int32(peak).view(np.float32) / 127 if in_bytes else lengths[i] / _LENGTH
            gain = np.float32(1) / steps[i]
            for j in range(vectors.shape[1]):
                whole = np.rint(vectors[i, j] * gain)
                integers[i, j] = np.int32(whole)
                slip += (vectors[i, j] * gain - whole) * (vectors[i, j] * gain - whole)
            slips[i] = np.sqrt(slip) * steps[i]


@kernel(fastmath={"reassoc", "contract"})
def squared_distance(a: Floats, b: Floats) -> np.float32:
    """Measure ``|a - b|^2``."""
    square = np.float32(0)
    for j in range(a.size):
        square += (a[j] - b[j]) * (a[j] - b[j])
    return square


@kernel(inline=True)
def tile_products(
    integers: Any, row: int, packed: Any, centre: int, part: int, out: Floats, at: int
) -> None:
    """Multiply one part of `TILE` vectors by a tile's, into ``out[part]`` from column `at`.

    `packed` begins with the tiles, the numbers from which each part's sums start, and its edges.
    """
    tiles, starts, cuts = packed[:3]
    origin, width = load_integers(starts, part * starts.shape[1] + centre, WIDE), out.shape[2]
    tile = centre * integers.shape[1]
    sums = integer_tile(origin, integers, row, tiles, tile, WIDE, cuts[part], cuts[part + 1])
    store_tile(out, at + part * TILE * width, width, sums)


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
    queries, integers, steps, lengths, errors = block
    centre_steps, constants = packed[3:]
    _, n_sides, k = found.shape
    for first in range(0, constants.size, _PANEL):
        width = min(_PANEL, constants.size - first)
        for row in range(0, len(queries), TILE):
            for j in range(0, width, WIDE):
                for part in range(n_sides):
                    tile_products(integers, row, packed, first + j, part, scratch, j)
                for at in range(j, (n_sides - 1) * TILE * _PANEL, _PANEL):
                    kept, negated = load(scratch, at, WIDE), load(scratch, at + TILE * _PANEL, WIDE)
                    store(scratch, at, kept + negated)
                    store(scratch, at + TILE * _PANEL, kept - negated)
            for n in range(row * n_sides, min(row + TILE, len(queries)) * n_sides):
                i, side = divmod(n, n_sides)
                at, gain = (side * TILE + i - row) * _PANEL, -2 * steps[i]
                least = splat(np.inf, WIDE)
                for j in range(0, width, WIDE):
                    dots = load(scratch, at + j, WIDE) * load(centre_steps, first + j, WIDE)
                    estimates = load(constants, first + j, WIDE) + gain * dots
                    store(scratch, at + j, estimates)
                    least = minimum(least, estimates)
                # The k-th least of the lanes' minima is no lower than the k-th best estimate.
                bound = smallest(least)
                for _ in range(k - 1):
                    bound = smallest(where(least > bound, least, np.inf))
                limit = min(bound + errors[i], costs[i, side, -1] - lengths[i] ** 2) + errors[i]
                for j in range(0, width, WIDE):
                    candidates = bits(load(scratch, at + j, WIDE) <= limit)
                    while candidates:
                        centre = first + j + lowest_bit(candidates)
                        candidates &= candidates - 1
                        if centre < len(centres):
                            cost = squared_distance(queries[i, side], centres[centre])
                            cost += penalties[centre]
                            _insert(found[i, side], costs[i, side], centre, cost)
