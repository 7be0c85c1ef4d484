"""Scovanner's 3D SIFT descriptor (D-STBoE, section 3.2)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.docstrings import borrows
from actionboe.core.errors import check_choice, check_number
from actionboe.features.points.stages import Descriptor
from actionboe.numerics.filters import central_differences
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    LANES,
    aligned_zeros,
    floor,
    load,
    minimum,
    padded,
    ramp,
    splat,
    sqrt,
    store,
    total,
    where,
)

CELLS, AZIMUTHS, ELEVATIONS = 4, 8, 4
BINS = AZIMUTHS * ELEVATIONS
LENGTH = CELLS**3 * BINS
_CLIP = 0.2
_STEPS = 512  # to a grey level; integer sums are quicker, and a cell's still fit 32 bits

# Bin 8 e + a holds elevations from 45 (e - 2) degrees and azimuths from 45 a degrees.
_SOLID_ANGLES = np.diff(np.sin(np.linspace(-np.pi / 2, np.pi / 2, ELEVATIONS + 1))) * np.pi / 4
_BIN_WEIGHTS = np.repeat(1 / _SOLID_ANGLES, AZIMUTHS).astype(np.float32)


class SIFT3D(Descriptor):
    """Histograms of gradient direction in 4x4x4 cells around a point: 2048 values.

    Each cell has 4 elevation by 8 azimuth bins, each divided by its solid angle. The whole is
    scaled to unit length, clipped at 0.2 and scaled again. Voxels outside the clip add nothing.

    Parameters
    ----------
    cell_size : int, default=12
        A cell's side in pixels.
    cell_frames : int, default=3
        Its length in frames.
    align : bool, default=False
        Turn the patch so that its dominant gradient points along x, as Scovanner does.

    References
    ----------
    P. Scovanner, S. Ali and M. Shah, "A 3-dimensional SIFT descriptor and its application to
    action recognition", ACM Multimedia, 2007.
    """

    cell_size: int = 12
    cell_frames: int = 3
    align: bool = False

    def reach(self) -> int:
        check_number("cell_size", self.cell_size, 1, 32, whole=True)
        check_number("cell_frames", self.cell_frames, 1, 8, whole=True)
        check_choice("align", self.align, (False, True))
        if self.align:  # a turned patch reaches as far as its corner
            return int(2 * np.linalg.norm([self.cell_frames, self.cell_size, self.cell_size])) + 2
        return 2 * self.cell_frames + 1

    def mirror(self) -> Indices | None:
        if self.align:
            return None
        order = np.arange(LENGTH).reshape(CELLS, CELLS, CELLS, ELEVATIONS, AZIMUTHS)
        # The columns of cells swap sides, and an azimuth a becomes 180 degrees less a.
        return order[:, :, ::-1][..., (3 - np.arange(AZIMUTHS)) % AZIMUTHS].ravel()

    def _describe(self, frames: NDArray[np.uint8], points: Indices) -> Floats:
        _, height, width = frames.shape
        size, span = int(self.cell_size), int(self.cell_frames)
        # A margin of empty voxels spares the inner loop every check of bounds.
        packed = aligned_zeros((height + 4 * size, padded(width) + 2 * padded(2 * size)), np.int32)
        voxels = np.empty(frames.size + 3 * LANES, np.uint8)  # so that vectors may overhang
        voxels[LANES : LANES + frames.size] = frames.ravel()
        counts = np.zeros((len(points), LENGTH), np.int32)
        _histograms(voxels, frames.shape, points, size, span, packed, counts)
        out = counts.astype(np.float32)
        if self.align:
            cells = out.reshape(len(points), CELLS**3, BINS)
            turns = _rotations((cells.sum(axis=1) * _BIN_WEIGHTS).argmax(axis=1))
            out[:] = 0
            _turned_histograms(frames, points, size, span, turns, aligned_zeros((4, LANES)), out)
        _normalise(out, _BIN_WEIGHTS)
        return out


@borrows(SIFT3D, Descriptor.describe)
def sift3d(frames: ArrayLike, points: ArrayLike, **parameters: Any) -> Floats:
    """Describe points with 3D SIFT.

    Returns
    -------
    descriptors : ndarray of shape (n, 2048), float32
        Ordered by cell (t, y, x), then elevation, then azimuth.
    """
    return SIFT3D(**parameters).describe(frames, points)


def _rotations(bins: Indices) -> Floats:
    """The matrices, over (t, y, x), that take the centre of each bin to the x axis."""
    azimuth = (bins % AZIMUTHS + 0.5) * np.pi / 4
    elevation = (bins // AZIMUTHS - 1.5) * np.pi / 4
    ca, sa, ce, se = np.cos(azimuth), np.sin(azimuth), np.cos(elevation), np.sin(elevation)
    rows = [[ce, -se * sa, -se * ca], [0 * ca, ca, -sa], [se, ce * sa, ce * ca]]
    return np.ascontiguousarray(np.moveaxis(np.array(rows, np.float32), 2, 0))


@kernel(inline=True)
def _bin_and_magnitude(dt: Any, dy: Any, dx: Any) -> tuple[Any, Any]:
    """Bin the azimuth and the elevation (equations 4 and 5), and take the magnitude (3)."""
    # Whole-numbered gradients often lie on a border; these nudges send them to the upper bin.
    y, x, t = dy + 1e-4 * dx, dx - 1e-4 * dy, dt + 1e-3
    flat, lower, falling = dy * dy + dx * dx, y < 0, t < 0
    odd_quarter = (x < 0) ^ lower
    which = where(falling, 0, 2 * AZIMUTHS)
    which = where((t * t > flat) ^ falling, which + AZIMUTHS, which)
    which = where(lower, which + 4, which)
    which = where(odd_quarter, which + 2, which)
    which = where((abs(y) > abs(x)) ^ odd_quarter, which + 1, which)
    return which, sqrt(flat + dt * dt)


@kernel(inline=True)
def _bin_row(
    voxels: Any, shape: Any, t: int, y: int, columns: Any, packed: Any, start: int
) -> None:
    """Write a row's gradients from `start` on, each as its magnitude in steps and then its bin."""
    n_frames, height, width = shape
    row = LANES + (t * height + y) * width
    before, after = row - (t > 0) * height * width, row + (t < n_frames - 1) * height * width
    for x in range(columns[0], columns[1], LANES):
        dt = load(voxels, after + x, LANES) - load(voxels, before + x, LANES)
        dy, dx = central_differences(voxels, row + x, y, x, height, width, width)
        which, magnitude = _bin_and_magnitude(dt, dy, dx)
        value = floor(magnitude * _STEPS + 0.5) * BINS + which
        store(packed, start + x, where(ramp(LANES) + x < width, value, 0))


@kernel
def _histograms(
    voxels: Any, shape: Any, points: Indices, size: int, span: int, packed: Any, out: Any
) -> None:
    """Bin each frame once, and add it to every point whose patch it crosses."""
    n_frames, height, width = shape
    stride, margin, first, last = packed.shape[1], -(-2 * size // LANES) * LANES, 0, 0
    flat = packed.reshape(-1)
    for t in range(n_frames):
        while last < len(points) and points[last, 0] - 2 * span <= t:
            last += 1
        while first < last and points[first, 0] + 2 * span <= t:
            first += 1
        for band in range(0, height if first < last else 0, size):
            left, right = width, 0  # of what any patch covers in this band of rows
            for i in range(first, last):
                if band - 2 * size < points[i, 1] < band + 3 * size:
                    left, right = (
                        min(left, points[i, 2] - 2 * size),
                        max(right, points[i, 2] + 2 * size),
                    )
            columns = max(left, 0) // LANES * LANES, min(right, width)
            for y in range(band, min(band + size, height)):
                _bin_row(voxels, shape, t, y, columns, packed, (2 * size + y) * stride + margin)
        for i in range(first, last):
            corner = points[i, 1] * stride + points[i, 2] - 2 * size + margin
            layer = out[i, (t - points[i, 0] + 2 * span) // span * CELLS**2 * BINS :]
            # Neighbouring voxels often share a bin. Visiting the cells in turn keeps each
            # addition from waiting for the one before.
            for half in range(0, CELLS, 2):
                cells = layer[half * CELLS * BINS :]
                for y in range(size):
                    rows = flat[corner + (half * size + y) * stride :]
                    for x in range(size):
                        for cell in range(2 * CELLS):
                            value = rows[
                                np.uint64((cell // CELLS * stride + cell % CELLS) * size + x)
                            ]
                            cells[np.uint64(cell * BINS + (value & (BINS - 1)))] += value >> 5


@kernel
def _turned_histograms(
    frames: Any, points: Indices, size: int, span: int, turns: Floats, work: Floats, out: Floats
) -> None:
    """Sample each patch along its own axes, at the nearest voxels, and turn the gradients too."""
    n_frames, height, width = frames.shape
    for i in range(len(points)):
        turn = turns[i]
        for u in range(CELLS * span):
            for v in range(CELLS * size):
                for start in range(0, CELLS * size, LANES):
                    count = min(LANES, CELLS * size - start)
                    for j in range(count):
                        a, b, c = u - 2 * span, v - 2 * size, start + j - 2 * size
                        t = points[i, 0] + round(a * turn[0, 0] + b * turn[1, 0] + c * turn[2, 0])
                        y = points[i, 1] + round(a * turn[0, 1] + b * turn[1, 1] + c * turn[2, 1])
                        x = points[i, 2] + round(a * turn[0, 2] + b * turn[1, 2] + c * turn[2, 2])
                        dt = dy = dx = 0.0
                        if 0 <= t < n_frames and 0 <= y < height and 0 <= x < width:
                            dt = float(frames[min(t + 1, n_frames - 1), y, x]) - float(
                                frames[max(t - 1, 0), y, x]
                            )
                            dy = float(frames[t, min(y + 1, height - 1), x]) - float(
                                frames[t, max(y - 1, 0), x]
                            )
                            dx = float(frames[t, y, min(x + 1, width - 1)]) - float(
                                frames[t, y, max(x - 1, 0)]
                            )
                        for axis in range(3):
                            work[axis, j] = (
                                turn[axis, 0] * dt + turn[axis, 1] * dy + turn[axis, 2] * dx
                            )
                    which, magnitude = _bin_and_magnitude(
                        load(work[0], 0, LANES), load(work[1], 0, LANES), load(work[2], 0, LANES)
                    )
                    store(work[0], 0, which)
                    store(work[1], 0, magnitude)
                    for j in range(count):
                        cell = (u // span * CELLS + v // size) * CELLS + (start + j) // size
                        out[i, cell * BINS + int(work[0, j])] += work[1, j]


@kernel
def _normalise(out: Floats, weights: Floats) -> None:
    for start in range(0, out.size, LENGTH):
        scale, ceiling = load(weights, 0, BINS), np.inf
        for _ in range(3):  # weigh; to unit length and clip; to unit length again
            squares = splat(0, BINS)
            for at in range(start, start + LENGTH, BINS):
                value = minimum(load(out, at, BINS) * scale, ceiling)
                store(out, at, value)
                squares += value * value
            scale = splat(1 / max(np.sqrt(total(squares)), 1e-30), BINS)
            ceiling = _CLIP if ceiling == np.inf else np.inf
