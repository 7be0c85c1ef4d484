"""Histograms of direction in small squares of space and time, from which blocks are summed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError
from actionboe.features.dense.camera_motion import remove_camera
from actionboe.features.dense.flow import WINDOWS, measure
from actionboe.features.dense.pyramid import BEFORE, CHANGE, U, V, gradient, pyramid
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    LANES,
    aligned_zeros,
    gather,
    load,
    maximum,
    minimum,
    padded,
    pair_sums,
    ramp,
    splat,
    sqrt,
    store,
    total,
)

# Five fields of 2-D vectors: the gradient of the picture, the flow, the gradients of the flow's
# two components, and the gradient of the change that the camera does not explain.
FIELDS, DIRECTIONS = 5, 8
BINS = FIELDS * DIRECTIONS
GRAIN = 4  # pixels to a side of the squares that cells are made of; they last two frames
_SQUARES = LANES // GRAIN
_FRAMES_A_CALL = 12


def cell_histograms(
    frames: NDArray[np.uint8], paces: Floats, exposures: Floats, flow: str, wanted: Any = True
) -> tuple[Floats, Floats]:
    """Histogram the fields in squares of 4x4 pixels, for each slab of two steps between frames.

    Returns the histograms as running sums over both axes, (slabs, rows + 1, columns + 1, bins),
    and each square's motion, (slabs, 3, rows, columns): how much moves there, and that times its
    flow along y and along x. Slabs that are not `wanted` are left at 0.
    """
    _, height, width = frames.shape
    if width < GRAIN:
        raise InputError(f"frames of {width}x{height} are too narrow to measure motion in")
    slabs, rows, columns = (len(frames) - 1) // 2, height // GRAIN, width // GRAIN
    sums = aligned_zeros((slabs, rows + 1, columns + 1, BINS))
    motion = np.zeros((slabs, 3, rows, columns), np.float32)
    squares = aligned_zeros((BINS + 3, rows, padded(width) // GRAIN))
    levels, camera = pyramid(height, width, WINDOWS[flow]), np.zeros((2, 3), np.float32)
    pace, step = 0.0, _FRAMES_A_CALL
    edges = 2 * np.flatnonzero(np.diff(np.pad(np.broadcast_to(wanted, slabs), 1))) + 1
    # Few calls, so that threads seldom take turns.
    runs = [
        (t, min(t + step, b)) for a, b in edges.reshape(-1, 2).tolist() for t in range(a, b, step)
    ]
    for start, stop in runs:
        pace = _add_frames(
            frames,
            start,
            stop,
            paces,
            pace,
            exposures,
            flow == "matched",
            levels,
            camera,
            squares,
            sums,
            motion,
        )
    return sums, motion


@kernel
def _add_frames(
    frames: Any,
    start: int,
    stop: int,
    paces: Floats,
    pace: float,
    exposures: Floats,
    is_matched: bool,
    levels: Any,
    camera: Floats,
    squares: Floats,
    sums: Floats,
    motion: Floats,
) -> float:
    for t in range(start, stop):
        if paces[t] or t == 1:
            measure(levels, frames[t - 1], frames[t], exposures[t], is_matched, camera)
            remove_camera(levels[0][0], frames.shape[2], camera)
            pace = paces[t]
        _add_frame(levels[0][0], frames.shape[2], np.float32(pace), exposures[t, 1], squares)
        if t % 2 == 0:
            _finish_slab(squares, sums[t // 2 - 1], motion[t // 2 - 1])
    return pace


@kernel(inline=True)
def _add_to_squares(squares: Floats, plane: int, row: int, x: int, columns: Any) -> None:
    at = (plane * squares.shape[1] + row) * squares.shape[2] + x // GRAIN
    mean = pair_sums(pair_sums(columns)) * (0.5 / GRAIN**2)
    store(squares, at, load(squares, at, _SQUARES) + mean)


@kernel
def _add_frame(data: Floats, width: int, pace: float, noise: float, squares: Floats) -> None:
    _, height, stride = data.shape
    size = height * stride
    quietest, band = np.inf, splat(0, LANES)
    for y in range(height):
        for x in range(0, stride, LANES):
            band += abs(load(data, CHANGE * size + y * stride + x, LANES))
        if y % GRAIN == GRAIN - 1:
            quietest, band = min(quietest, total(band) / (GRAIN * width)), splat(0, LANES)
    least = max(2.5 * quietest, 2 * noise)  # the quietest band of rows shows nothing but noise
    for row in range(squares.shape[1]):
        for x in range(0, stride, LANES):
            moving = down = across = splat(0, LANES)
            for field, plane in enumerate((BEFORE, U, U, V, CHANGE)):
                e = se = s = sw = w = nw = n = ne = splat(0, LANES)
                for y in range(GRAIN * row, GRAIN * (row + 1)):
                    if field == 1:
                        at = y * stride + x
                        dx, dy = load(data, U * size + at, LANES), load(data, V * size + at, LANES)
                        # Flow counts as motion only where the picture changed by more than noise.
                        change = abs(load(data, CHANGE * size + at, LANES))
                        belief = minimum(maximum(0.125 * (change - least), 0), 1)
                        amount = belief * minimum(pace * sqrt(dx * dx + dy * dy), 2)
                        moving, down, across = (
                            moving + amount,
                            down + amount * dy,
                            across + amount * dx,
                        )
                    else:
                        dx, dy = gradient(data, plane, y, x, width)
                    # Each vector is split between the axis and the diagonal that it lies between.
                    e, w = e + maximum(dx - abs(dy), 0), w + maximum(-dx - abs(dy), 0)
                    s, n = s + maximum(dy - abs(dx), 0), n + maximum(-dy - abs(dx), 0)
                    se, nw = se + maximum(minimum(dx, dy), 0), nw + maximum(minimum(-dx, -dy), 0)
                    sw, ne = sw + maximum(minimum(-dx, dy), 0), ne + maximum(minimum(dx, -dy), 0)
                gain = pace if 1 <= field <= 3 else np.float32(1)
                for i, (axis, diagonal) in enumerate(((e, se), (s, sw), (w, nw), (n, ne))):
                    first = field * DIRECTIONS + 2 * i
                    _add_to_squares(squares, first, row, x, gain * axis)
                    _add_to_squares(squares, first + 1, row, x, gain * 2**0.5 * diagonal)
            for i, columns in enumerate((moving, pace * down, pace * across)):
                _add_to_squares(squares, BINS + i, row, x, columns)


@kernel
def _finish_slab(squares: Floats, sums: Floats, motion: Floats) -> None:
    """Turn a slab's squares into running sums, and clear them for the next."""
    _, rows, stride = squares.shape
    columns, planes = motion.shape[2], ramp(DIRECTIONS) * (rows * stride)
    for y in range(rows):
        for first in range(0, BINS, DIRECTIONS):
            along = splat(0, DIRECTIONS)
            for x in range(columns):
                along += gather(squares, (first * rows + y) * stride + x, planes)
                above = (y * (columns + 1) + x + 1) * BINS + first
                store(sums, above + (columns + 1) * BINS, load(sums, above, DIRECTIONS) + along)
        for i in range(3):
            for x in range(columns):
                motion[i, y, x] = squares[BINS + i, y, x]
    for at in range(0, squares.size, _SQUARES):
        store(squares, at, splat(0, _SQUARES))
