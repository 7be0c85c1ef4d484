"""Blocks of cells: where they are drawn, and their descriptors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.features.dense.cells import BINS, DIRECTIONS, FIELDS
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import aligned_zeros, load, maximum, minimum, splat, sqrt, store, total

_GRID = 3  # cells to a side of a block, in space and in time
_CELL_SIZES = (2, 4)  # in squares
_PART = _GRID**3 * DIRECTIONS
CHANNELS = (_PART, _PART, 2 * _PART, _PART)  # the two flow gradients make one channel
CHANNEL_NAMES = ("gradient", "flow", "flow gradient", "change")
_NOISE = (0.1, 0.005, 0.005, 0.1)  # in each channel's mean bin; it keeps flat blocks small
SLABS = 6  # pairs of frames that share one quota of blocks
_LEAST_MOTION = 0.03


def _mirror() -> Indices:
    index = np.arange(FIELDS * _PART).reshape(FIELDS, _GRID, _GRID, _GRID, DIRECTIONS)[
        :, :, :, ::-1
    ]
    turned = index[..., (4 - np.arange(DIRECTIONS)) % DIRECTIONS]
    # The flow along x changes sign too, so its gradient flips along y and not along x.
    turned[2] = index[2][..., -np.arange(DIRECTIONS)]
    return turned.ravel()


MIRROR = _mirror()


def draw_blocks(motion: Floats, slabs: range, quota: int) -> tuple[Indices, Floats]:
    """Spread up to `quota` blocks evenly over the motion of each period of `SLABS` slabs.

    Returns each block's (slab, row, column, cell size), and its flow along y and x with the
    motion that it stands for. Blocks are centred on the corners between squares.
    """
    periods = slabs[::SLABS]
    places = np.empty((quota * len(periods), 4), np.int64)
    flows, count = np.empty((len(places), 3), np.float32), 0
    for first in periods:
        count += _draw(motion[first : first + SLABS], first, quota, places[count:], flows[count:])
    return places[:count], flows[:count]


@kernel(inline=True)
def _around(squares: Floats, y: int, x: int) -> float:
    return squares[y - 1, x - 1] + squares[y - 1, x] + squares[y, x - 1] + squares[y, x]


@kernel
def _draw(motion: Floats, first: int, quota: int, places: Indices, flows: Floats) -> int:
    slabs, _, rows, columns = motion.shape
    step, count, drawn = np.inf, 0, 0
    for _ in range(2):  # measure the motion, then walk along it
        mass, active = 0.0, 0
        for t in range(slabs):
            amounts = motion[t, 0]
            for y in range(1, rows):
                for x in range(1, columns):
                    weight = _around(amounts, y, x)
                    if weight > 4 * _LEAST_MOTION:
                        mass, active = mass + weight, active + 1
                        while drawn < count and mass > (drawn + 0.5) * step:
                            place, flow = places[drawn], flows[drawn]
                            place[0], place[1], place[2] = first + t, y, x
                            place[3] = _CELL_SIZES[drawn % len(_CELL_SIZES)]
                            for axis in range(2):
                                flow[axis] = _around(motion[t, 1 + axis], y, x) / weight
                            flow[2] = step / (4 * amounts.size)
                            drawn += 1
        # A flicker in a few squares must not weigh as much as a second of action.
        count = min(-(-quota * slabs // SLABS), len(_CELL_SIZES) * active)
        step = mass / max(count, 1)
    return drawn


def describe_blocks(sums: Floats, places: Indices) -> NDArray[np.uint8]:
    """Describe blocks given as (slab, row, column, cell size), from `cell_histograms`."""
    out = np.empty((len(places), FIELDS * _PART), np.uint8)
    _describe_blocks(sums, places, aligned_zeros((FIELDS * _PART,)), out)
    return out


@kernel
def _describe_blocks(sums: Floats, places: Indices, cells: Floats, out: Any) -> None:
    slabs, rows, columns, _ = sums.shape
    for i in range(len(places)):
        slab, y, x, size = places[i, 0], places[i, 1], places[i, 2], places[i, 3]
        y, x = y - _GRID * size // 2, x - _GRID * size // 2
        for cell in range(_GRID**3):
            t = min(max(slab + cell // _GRID**2 - _GRID // 2, 0), slabs - 1)
            top, left = y + cell // _GRID % _GRID * size, x + cell % _GRID * size
            # A cell that sticks out of the picture slides back in.
            top, left = max(min(top, rows - 1 - size), 0), max(min(left, columns - 1 - size), 0)
            at = ((t * rows + top) * columns + left) * BINS
            down, across = min(size, rows - 1) * columns * BINS, min(size, columns - 1) * BINS
            for field in range(FIELDS):
                lower = load(sums, at + down + across, DIRECTIONS) - load(
                    sums, at + down, DIRECTIONS
                )
                upper = load(sums, at + across, DIRECTIONS) - load(sums, at, DIRECTIONS)
                store(cells, field * _PART + cell * DIRECTIONS, maximum(lower - upper, 0))
                at += DIRECTIONS
        start = 0
        for channel, length in enumerate(CHANNELS):
            mass = splat(0, DIRECTIONS)
            for at in range(start, start + length, DIRECTIONS):
                mass += load(cells, at, DIRECTIONS)
            # Twice the byte's range suits values whose squares add up to 1 over hundreds of bins.
            gain = 510**2 / (total(mass) + length * size**2 * _NOISE[channel])
            for at in range(start, start + length, DIRECTIONS):
                store(
                    out,
                    i * cells.size + at,
                    minimum(sqrt(gain * load(cells, at, DIRECTIONS)) + 0.5, 255),
                )
            start += length
