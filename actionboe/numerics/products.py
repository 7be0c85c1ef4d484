"""Matrix products inside kernels, for matrices that are too small to be worth a call to BLAS."""

from typing import Any

import numpy as np

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    WIDE,
    add_products,
    aligned_zeros,
    as_floats,
    load,
    load_integers,
    padded,
    splat,
    store,
)

TILE = 6
"""Rows are multiplied this many at a time, so arrays need room for a multiple of it."""
_CACHED_ROWS = 512


@kernel
def multiply(
    left: Floats, across: bool, n_rows: int, depth: int, right: Floats, out: Floats
) -> None:
    """Set `out` to ``left[:n_rows, :depth] @ right[:depth]``.

    With `across`, add ``left[:depth, :n_rows].T @ right[:depth]`` to it instead. The width of
    `right` is a multiple of `WIDE`.
    """
    values, width = left.reshape(-1), right.shape[1]
    down, along = (1, left.shape[1]) if across else (left.shape[1], 1)
    for column in range(0, width, WIDE):
        for row in range(0, n_rows, TILE):
            at = row * width + column
            a = b = c = d = e = f = splat(0, WIDE)
            for j in range(depth):
                factor, i = load(right, j * width + column, WIDE), row * down + j * along
                a += values[np.uintp(i)] * factor
                b += values[np.uintp(i + down)] * factor
                c += values[np.uintp(i + 2 * down)] * factor
                d += values[np.uintp(i + 3 * down)] * factor
                e += values[np.uintp(i + 4 * down)] * factor
                f += values[np.uintp(i + 5 * down)] * factor
            for sums in (a, b, c, d, e, f):
                store(out, at, sums + load(out, at, WIDE) if across else sums)
                at += width


class Projection:
    """Computes ``rows @ matrix - offset``.

    Bytes are multiplied by the matrix rounded to 16 bits, at twice the speed of floats.
    """

    def __init__(self, matrix: Floats, offset: Floats) -> None:
        self._matrix, self._offset, (depth, count) = matrix, offset, matrix.shape
        sizes = np.abs(matrix)
        # Each weight must fit 16 bits, and each sum 32.
        self._steps = np.maximum(sizes.max(axis=0) / 32_000, sizes.sum(axis=0) / 8e6) + 1e-30
        whole = np.zeros((padded(depth, 2), padded(count, WIDE)), np.int16)
        whole[:depth, :count] = np.rint(matrix / self._steps)
        self._pairs = aligned_zeros((len(whole) // 2, whole.shape[1], 2), np.int16)
        self._pairs[..., 0], self._pairs[..., 1] = whole[::2], whole[1::2]

    def apply(self, values: Any, start: int, out: Floats) -> None:
        """Project the columns of `values` from `start` on, into the first columns of `out`."""
        (depth, count), (n_pairs, width, _) = self._matrix.shape, self._pairs.shape
        if not 0 <= start <= values.shape[1] - depth or self._offset.shape != (count,):
            raise InputError("the model is damaged: a projection does not fit its descriptors")
        assert len(out) == len(values) and out.shape[1] >= count
        if values.dtype == np.uint8:
            scratch = aligned_zeros((TILE, 2 * n_pairs), np.int16), aligned_zeros((TILE, width))
            tables = self._pairs, self._steps, self._offset, np.zeros(WIDE, np.int32)
            _project_bytes(np.ascontiguousarray(values), start, depth, tables, *scratch, out)
        else:
            for first in range(0, len(values), _CACHED_ROWS):
                rows = slice(first, first + _CACHED_ROWS)
                out[rows, :count] = (
                    values[rows, start : start + depth] @ self._matrix - self._offset
                )


@kernel(inline=True)
def integer_tile(
    origin: Any, rows: Any, row: int, columns: Any, at: int, pitch: int, first: int, stop: int
) -> Any:
    """Add to `origin` the products of `TILE` rows, from `row` on, with a vector of columns.

    Only values `first` to `stop` of the rows count. Value j meets ``columns[at + j * pitch]``.
    """
    size, a = rows.shape[1], origin
    b = c = d = e = f = a
    for j in range(first, stop, 4 // rows.itemsize):
        left, right = row * size + j, at + j * pitch
        a = add_products(a, rows, left, columns, right)
        b = add_products(b, rows, left + size, columns, right)
        c = add_products(c, rows, left + 2 * size, columns, right)
        d = add_products(d, rows, left + 3 * size, columns, right)
        e = add_products(e, rows, left + 4 * size, columns, right)
        f = add_products(f, rows, left + 5 * size, columns, right)
    return a, b, c, d, e, f


@kernel(inline=True)
def store_tile(out: Floats, at: int, width: int, sums: Any) -> None:
    """Write what `integer_tile` gave as floats, into rows that are `width` apart."""
    for i, row in enumerate(sums):
        store(out, at + i * width, as_floats(row))


@kernel
def _project_bytes(
    values: Any, start: int, depth: int, tables: Any, rows: Any, products: Floats, out: Floats
) -> None:
    (pairs, steps, offset, zeros), size, width = tables, rows.shape[1], products.shape[1]
    for first in range(0, len(values), TILE):
        count = min(TILE, len(values) - first)
        for i in range(count):
            source, target = values[first + i, start:], rows[i]
            for j in range(depth):
                target[j] = source[j]
        for column in range(0, width, WIDE):
            origin = load_integers(zeros, 0, WIDE)
            sums = integer_tile(origin, rows, 0, pairs, 2 * column, width, 0, size)
            store_tile(products, column, width, sums)
        for i in range(count):
            product, point = products[i], out[first + i]
            for j in range(len(offset)):
                point[j] = product[j] * steps[j] - offset[j]
