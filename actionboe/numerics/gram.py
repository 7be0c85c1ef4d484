"""Gram matrices of long vectors in 16-bit integers, which CPUs multiply faster than floats.

The result is that of vectors which have moved by under 0.1 % of their length, so it is positive
semidefinite, as a matrix with an error in each entry would not be.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from actionboe.core.arrays import Floats
from actionboe.core.parallel import map_threads
from actionboe.numerics.jit import kernel
from actionboe.numerics.nearest import Rounded, tile_products
from actionboe.numerics.products import TILE
from actionboe.numerics.simd import WIDE, aligned_zeros, load, padded, store

_MULTIPLE = math.lcm(TILE, WIDE)
_STRIP, _COLUMNS = 384, 1280  # the rows and columns of the vectors that stay in cache together


def gram_matrix(parts: Sequence[tuple[Floats, float]]) -> Floats:
    """Add up ``weight * rows @ rows.T`` over parts, given as (rows, weight)."""
    count = len(parts[0][0])
    gram = aligned_zeros((padded(count, WIDE),) * 2)
    starts = range(0, count, _STRIP)
    pairs = list(combinations_with_replacement(range(len(starts)), 2))

    def add(strips: list[Any], weight: float, pair: tuple[int, int]) -> None:
        (integers, steps, _), (_, _, packed) = strips[pair[0]], strips[pair[1]]
        corner, scratch = (starts[pair[0]], starts[pair[1]]), aligned_zeros((1, TILE, WIDE))
        _add_block(integers, np.float32(weight) * steps, packed, scratch, gram, corner)

    for rows, weight in parts:
        for first in range(0, rows.shape[1], _COLUMNS):
            blocks = [rows[start : start + _STRIP, first : first + _COLUMNS] for start in starts]
            map_threads(partial(add, map_threads(_prepare, blocks), weight), pairs)
    for start in range(0, count, WIDE):  # only the tiles that reach the upper triangle were made
        stop = start + WIDE
        gram[stop:, start:stop] = gram[start:stop, stop:].T
    return gram[:count, :count]


def _prepare(block: Floats) -> tuple[Any, Floats, Any]:
    """Round some rows, for either side of a product."""
    rounded = Rounded(block, _MULTIPLE)
    count, size = rounded.integers.shape
    packed = rounded.tiles(), np.zeros((1, count), np.int32), np.array([0, size]), rounded.steps
    return rounded.integers, rounded.steps[: len(block)], packed


@kernel
def _add_block(
    integers: Any, gains: Floats, packed: Any, scratch: Floats, gram: Floats, corner: Any
) -> None:
    (top, left), steps = corner, packed[3]
    for column in range(0, min(steps.size, len(gram) - left), WIDE):
        count = min(gains.size, left + column + WIDE - top)
        for row in range(0, count, TILE):
            tile_products(integers, row, packed, column, 0, scratch, 0)
            for i in range(row, min(row + TILE, count)):
                at = (top + i) * len(gram) + left + column
                dots = load(scratch, (i - row) * WIDE, WIDE) * load(steps, column, WIDE)
                store(gram, at, load(gram, at, WIDE) + gains[i] * dots)
