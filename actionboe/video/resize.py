"""Scaling grey pictures: by area when shrinking, linearly when enlarging."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    LANES,
    floor,
    gather,
    load,
    maximum,
    minimum,
    padded,
    pair_sums,
    splat,
    store,
)

_PAIRS = 2 * LANES


@lru_cache(maxsize=64)
def _coverage(size: int, new_size: int) -> tuple[Indices, Floats]:
    """For each new pixel, the first old one under it, and the shares of that one and the next."""
    scale = size / new_size
    reach = max(scale, 1) / 2
    centres = (np.arange(new_size) + 0.5) * scale
    low, high = np.maximum(centres - reach, 0), np.minimum(centres + reach, size)
    count = int((np.ceil(high - 1e-9) - np.floor(low + 1e-9)).max())
    first = np.minimum(np.floor(low + 1e-9), size - count).astype(np.int64)
    edges = np.clip(first + np.arange(count + 1)[:, None], low, high)
    return first, (np.diff(edges, axis=0) / (high - low)).astype(np.float32)


class Resizer:
    """Scales pictures of one size to another. It holds scratch space, so it serves one thread."""

    def __init__(self, size: tuple[int, int], new_size: tuple[int, int]) -> None:
        self.size, self.new_size = size, new_size
        first, shares = _coverage(size[1], new_size[1])
        pad = (0, padded(new_size[1]) - new_size[1])
        columns = np.pad(first.astype(np.float32), pad), np.pad(shares, ((0, 0), pad))
        line = np.zeros(padded(size[1]) + 2 * LANES, np.float32)
        row = np.zeros(padded(new_size[1]), np.uint8)
        self._plan = (*_coverage(size[0], new_size[0]), *columns, line, row, size[1])

    def __call__(
        self, picture: NDArray[np.uint8], out: NDArray[np.uint8], studio_range: bool = False
    ) -> None:
        """Fill `out`. The picture's rows may be longer than its width, as decoders leave them.

        `studio_range` says that black is 16 and white 235, as in most video.
        """
        if picture.shape[1] < LANES:
            picture = np.pad(picture, ((0, 0), (0, LANES)))
        # One array type for every source means one compilation.
        picture = np.ascontiguousarray(picture).view()
        picture.flags.writeable = False
        _resize(picture, studio_range, self._plan, out)


@kernel
def _resize(
    picture: NDArray[np.uint8], studio_range: bool, plan: Any, out: NDArray[np.uint8]
) -> None:
    first_row, row_shares, first_column, column_shares, line, row, width = plan
    stride, new_width = picture.shape[1], out.shape[1]
    for y in range(out.shape[0]):
        for run in range(0, width, LANES):
            x = min(run, stride - LANES)
            column = splat(0, LANES)
            for k in range(len(row_shares)):
                grey = load(picture, (first_row[y] + k) * stride + x, LANES)
                if studio_range:
                    grey = floor(
                        minimum(maximum(grey * (255 / 219) + (0.5 - 16 * 255 / 219), 0), 255)
                    )
                column += row_shares[k, y] * grey
            store(line, x, column)
        for x in range(0, new_width, LANES):
            if width == new_width:
                value = load(line, x, LANES)
            elif width == 2 * new_width:
                value = 0.5 * pair_sums(load(line, 2 * x, _PAIRS))
            else:
                value, offsets = splat(0, LANES), load(first_column, x, LANES)
                for k in range(len(column_shares)):
                    value += load(column_shares, k * row.size + x, LANES) * gather(line, k, offsets)
            store(row, x, value + 0.5)
        target = out[y]
        for x in range(new_width):
            target[x] = row[x]
