"""Dense histograms of gradient and motion, drawn where things move."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_number
from actionboe.features.dense.flow import (
    BEFORE,
    U,
    V,
    advance,
    camera_flow,
    change_along,
    gradient,
    pyramid,
)
from actionboe.features.extraction import Extractor, Needs
from actionboe.features.features import Features
from actionboe.features.pretrained.backbone import describe_scenes, picture_needs
from actionboe.features.pretrained.networks import model_files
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
from actionboe.video.reading import Block

# Five fields of 2-D vectors: the gradient of the picture, the flow, the gradients of the flow's
# two components, and the gradient of the change that the camera does not explain.
FIELDS, DIRECTIONS = 5, 8
_BINS = FIELDS * DIRECTIONS
_GRAIN = 4  # pixels to a side of the squares that cells are made of; they last two frames
_GRID = 3  # cells to a side of a block, in space and in time
_CELL_SIZES = (2, 4)  # in squares
_PART = _GRID**3 * DIRECTIONS
CHANNELS = (_PART, _PART, 2 * _PART, _PART)  # the two flow gradients make one channel
_NOISE = (0.1, 0.005, 0.005, 0.1)  # in each channel's mean bin; it keeps flat blocks small
_SLABS = 6  # pairs of frames that share one quota of blocks
_LEAST_MOTION = 0.03
_HOLD = 3  # ticks for which a slow source's repeated picture keeps its motion
_CHANGE = 1  # one of the flow's scratch planes
_SQUARES = LANES // _GRAIN


class DenseFeatures(Extractor):
    """Histograms of gradient, flow, flow gradient and change, in blocks drawn by motion.

    Each block is 3x3x3 cells of two frames by 8 or 16 pixels, with 8 directions to a cell. The
    camera's motion is removed first. Each of the four channels is scaled to sum 1, and its
    square root kept as bytes: 1080 in all.

    Parameters
    ----------
    blocks_per_second : int, default=400
    backbone : str, optional
        A pretrained image model, such as "facebook/dinov2-small", that also describes one frame
        in each second as ``Features.scene``.
    height, fps, cache, n_jobs
        As in `Extractor`; 120 pixels and 12.5 frames a second by default.
    """

    fps: float = 12.5
    blocks_per_second: int = 400
    backbone: str | None = None

    def needs(self) -> Needs:
        check_number("blocks_per_second", self.blocks_per_second, 1, 10_000, whole=True)
        colour = None if self.backbone is None else picture_needs(self.backbone, self.fps)
        return Needs(
            context=6 + _HOLD,
            period=2 * _SLABS,
            colour=colour,
            motion=True,
            files=model_files(self.backbone),
        )

    def describe(self, block: Block) -> Features:
        sums, motion = cell_histograms(block.frames, _paces(block))
        quota = max(round(self.blocks_per_second * 2 * _SLABS / self.fps), 1)
        periods = range(block.core.start // 2, min(block.core.stop // 2, len(motion)), _SLABS)
        places, count = np.empty((quota * len(periods), 4), np.int64), 0
        for first in periods if len(motion) > 1 else ():
            count += _draw(motion[first : first + _SLABS], first, quota, places[count:])
        descriptors = describe_blocks(sums, places[:count])
        positions = places[:count, :3] * (2, _GRAIN, _GRAIN) + (1, -0.5, -0.5)

        def motion_near(t: int) -> Floats:
            return motion[max(t // 2 - 2, 0) : t // 2 + 2].sum(axis=0)

        scene = describe_scenes(self.backbone, block, motion_near) if self.backbone else None
        return Features(
            positions,
            descriptors,
            block.frames.shape,
            block.fps,
            channels=CHANNELS,
            mirror=MIRROR,
            scene=scene,
        )


def _paces(block: Block) -> Floats:
    """For each frame, what turns its flow into pixels a tick; 0 where it repeats the one before."""
    gaps = np.diff(block.times, prepend=-np.inf) * block.fps
    paces = np.where(gaps > 0, 1 / np.clip(gaps, 0.5, _HOLD + 1), 0)
    frames = np.arange(len(gaps))
    paces[frames - np.maximum.accumulate(np.where(gaps > 0, frames, 0)) > _HOLD] = 1
    return paces.astype(np.float32)


def _mirror() -> Indices:
    index = np.arange(FIELDS * _PART).reshape(FIELDS, _GRID, _GRID, _GRID, DIRECTIONS)[
        :, :, :, ::-1
    ]
    turned = index[..., (4 - np.arange(DIRECTIONS)) % DIRECTIONS]
    # The flow along x changes sign too, so its gradient flips along y and not along x.
    turned[2] = index[2][..., -np.arange(DIRECTIONS)]
    return turned.ravel()


MIRROR = _mirror()


def cell_histograms(frames: NDArray[np.uint8], paces: Floats) -> tuple[Floats, Floats]:
    """Histogram the fields in squares of 4x4 pixels, for each slab of two steps between frames.

    Returns the histograms as running sums over both axes, (slabs, rows + 1, columns + 1, bins),
    and how much moves in each square, (slabs, rows, columns).
    """
    _, height, width = frames.shape
    if width < _GRAIN:
        raise InputError(f"frames of {width}x{height} are too narrow to measure motion in")
    slabs, rows, columns = (len(frames) - 1) // 2, height // _GRAIN, width // _GRAIN
    sums = aligned_zeros((slabs, rows + 1, columns + 1, _BINS))
    motion = np.empty((slabs, rows, columns), np.float32)
    squares = aligned_zeros((_BINS + 1, rows, padded(width) // _GRAIN))
    levels, camera = pyramid(height, width), np.zeros((2, 3), np.float32)
    pace, step = 0.0, 2 * _SLABS
    for start in range(0, 2 * slabs + 1, step):  # few calls, so that threads seldom take turns
        stop = min(start + step, 2 * slabs + 1)
        pace = _add_frames(frames, start, stop, paces, pace, levels, camera, squares, sums, motion)
    return sums, motion


@kernel
def _add_frames(
    frames: Any,
    start: int,
    stop: int,
    paces: Floats,
    pace: float,
    levels: Any,
    camera: Floats,
    squares: Floats,
    sums: Floats,
    motion: Floats,
) -> float:
    for t in range(start, stop):
        if paces[t] or t <= 1:
            advance(levels, frames[t], camera)
            pace = paces[t]
        if t > 0:
            _add_frame(levels[0][0], frames.shape[2], camera, np.float32(pace), squares)
        if t > 0 and t % 2 == 0:
            _finish_slab(squares, sums[t // 2 - 1], motion[t // 2 - 1])
    return pace


@kernel(inline=True)
def _add_to_squares(squares: Floats, plane: int, row: int, x: int, columns: Any) -> None:
    at = (plane * squares.shape[1] + row) * squares.shape[2] + x // _GRAIN
    mean = pair_sums(pair_sums(columns)) * (0.5 / _GRAIN**2)
    store(squares, at, load(squares, at, _SQUARES) + mean)


@kernel
def _add_frame(data: Floats, width: int, camera: Floats, pace: float, squares: Floats) -> None:
    _, height, stride = data.shape
    size = height * stride
    quietest, band = np.inf, splat(0, LANES)
    for y in range(height):
        for x in range(0, stride, LANES):
            u, v = camera_flow(camera, y, x, height, width)
            change = change_along(data, y, x, u, v, width)
            store(data, _CHANGE * size + y * stride + x, change)
            band += abs(change)
        if y % _GRAIN == _GRAIN - 1:
            quietest, band = min(quietest, total(band) / (_GRAIN * width)), splat(0, LANES)
    noise = max(2.5 * quietest, 2)  # in grey levels; the quietest band of rows shows nothing else
    for row in range(squares.shape[1]):
        for x in range(0, stride, LANES):
            moving = splat(0, LANES)
            for field, plane in enumerate((BEFORE, U, U, V, _CHANGE)):
                e = se = s = sw = w = nw = n = ne = splat(0, LANES)
                for y in range(_GRAIN * row, _GRAIN * (row + 1)):
                    if field == 1:
                        at = y * stride + x
                        dx, dy = load(data, U * size + at, LANES), load(data, V * size + at, LANES)
                        # Flow counts as motion only where the picture changed by more than noise.
                        change = abs(load(data, _CHANGE * size + at, LANES))
                        belief = minimum(maximum(0.125 * (change - noise), 0), 1)
                        moving += belief * minimum(pace * sqrt(dx * dx + dy * dy), 2)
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
            _add_to_squares(squares, _BINS, row, x, moving)


@kernel
def _finish_slab(squares: Floats, sums: Floats, motion: Floats) -> None:
    """Turn a slab's squares into running sums, and clear them for the next."""
    _, rows, stride = squares.shape
    columns, planes = motion.shape[1], ramp(DIRECTIONS) * (rows * stride)
    for y in range(rows):
        for first in range(0, _BINS, DIRECTIONS):
            along = splat(0, DIRECTIONS)
            for x in range(columns):
                along += gather(squares, (first * rows + y) * stride + x, planes)
                above = (y * (columns + 1) + x + 1) * _BINS + first
                store(sums, above + (columns + 1) * _BINS, load(sums, above, DIRECTIONS) + along)
        for x in range(columns):
            motion[y, x] = squares[_BINS, y, x]
    for at in range(0, squares.size, _SQUARES):
        store(squares, at, splat(0, _SQUARES))


@kernel
def _draw(motion: Floats, first: int, quota: int, places: Indices) -> int:
    """Spread blocks evenly over the motion of some slabs; each is (slab, row, column, cell size).

    Blocks are centred on the corners between squares. Returns how many there are.
    """
    slabs, rows, columns = motion.shape
    step, count, drawn = np.inf, 0, 0
    for _ in range(2):  # measure the motion, then walk along it
        mass, active = 0.0, 0
        for t in range(slabs):
            for y in range(1, rows):
                above, below = motion[t, y - 1], motion[t, y]
                for x in range(1, columns):
                    weight = above[x - 1] + above[x] + below[x - 1] + below[x]
                    if weight > 4 * _LEAST_MOTION:
                        mass, active = mass + weight, active + 1
                        while drawn < count and mass > (drawn + 0.5) * step:
                            place = places[drawn]
                            place[0], place[1], place[2] = first + t, y, x
                            place[3] = _CELL_SIZES[drawn % len(_CELL_SIZES)]
                            drawn += 1
        # A flicker in a few squares must not weigh as much as a second of action.
        count = min(-(-quota * slabs // _SLABS), len(_CELL_SIZES) * active)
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
            at = ((t * rows + top) * columns + left) * _BINS
            down, across = min(size, rows - 1) * columns * _BINS, min(size, columns - 1) * _BINS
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
