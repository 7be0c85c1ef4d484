"""Scovanner's 3D SIFT descriptor."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._jit import kernel
from .errors import check_choice, check_number
from .filters import Floats, Indices, repeat_edges
from .local import Descriptor
from .simd import (
    LANES,
    aligned_zeros,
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
        check_number("cell_size", self.cell_size, 1, 64, whole=True)
        check_number("cell_frames", self.cell_frames, 1, 32, whole=True)
        check_choice("align", self.align, (False, True))
        if self.align:  # a turned patch reaches as far as its corner
            return int(2 * np.linalg.norm([self.cell_frames, self.cell_size, self.cell_size])) + 2
        return 2 * self.cell_frames + 1

    def _describe(self, frames: NDArray[np.uint8], points: Indices) -> Floats:
        _, height, width = frames.shape
        size, span = int(self.cell_size), int(self.cell_frames)
        # A margin of empty voxels spares the inner loop every check of bounds.
        margin = padded(2 * size)
        canvas = (height + 4 * size, padded(width) + 2 * margin)
        bins, magnitudes = aligned_zeros(canvas, np.uint8), aligned_zeros(canvas)
        lines = aligned_zeros((3, padded(width) + 2 * LANES))
        out = aligned_zeros((len(points), LENGTH))
        frames = frames.view()
        frames.flags.writeable = False
        _histograms(frames, points, size, span, margin, lines, bins, magnitudes, out)
        if self.align:
            cells = out.reshape(len(points), CELLS**3, BINS)
            turns = _rotations((cells.sum(axis=1) * _BIN_WEIGHTS).argmax(axis=1))
            out[:] = 0
            _turned_histograms(frames, points, size, span, turns, aligned_zeros((4, LANES)), out)
        _normalise(out, _BIN_WEIGHTS)
        return out


def sift3d(frames: ArrayLike, points: ArrayLike, **parameters: Any) -> Floats:
    """Describe points with 3D SIFT.

    Parameters
    ----------
    frames : array-like of shape (t, y, x)
    points : array-like of shape (n, 3)
        (t, y, x).
    **parameters
        Those of `SIFT3D`.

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
def octant(dy: Any, dx: Any) -> Any:
    """Which eighth of a turn, from the x axis towards y, each vector lies in."""
    lower = (dy < 0) | ((dy == 0) & (dx < 0))
    dy, dx = where(lower, -dy, dy), where(lower, -dx, dx)
    left = (dx <= 0) & (dy > 0)
    dy, dx = where(left, -dx, dy), where(left, dy, dx)
    return where(lower, 4, 0) + where(left, 2, 0) + where((dy >= dx) & (dy > 0), 1, 0)


@kernel(inline=True)
def _bin_and_magnitude(dt: Any, dy: Any, dx: Any) -> tuple[Any, Any]:
    flat, steep = dy * dy + dx * dx, dt * dt
    rising = where((steep >= flat) & (dt > 0), 3 * AZIMUTHS, 2 * AZIMUTHS)
    falling = where(steep > flat, 0, AZIMUTHS)
    return where(dt >= 0, rising, falling) + octant(dy, dx), sqrt(flat + steep)


@kernel
def _bin_rows(
    frames: Any, t: int, rows: Any, at: int, lines: Floats, bins: Any, magnitudes: Floats
) -> None:
    """Bin the gradients of frame `t` from row ``rows[0]`` up to ``rows[1]``."""
    n_frames, height, width = frames.shape
    centre, dt, dy = lines[0], lines[1], lines[2]
    for y in range(rows[0], rows[1]):
        row, before, after = (
            frames[t, y],
            frames[max(t - 1, 0), y],
            frames[min(t + 1, n_frames - 1), y],
        )
        above, below = frames[t, max(y - 1, 0)], frames[t, min(y + 1, height - 1)]
        inner = centre[LANES:]
        for x in range(width):
            inner[x] = row[x]
        for x in range(width):
            dt[x] = np.float32(after[x]) - np.float32(before[x])
        for x in range(width):
            dy[x] = np.float32(below[x]) - np.float32(above[x])
        repeat_edges(centre, LANES, width)
        for x in range(0, width, LANES):
            dx = load(centre, LANES + x + 1, LANES) - load(centre, LANES + x - 1, LANES)
            which, magnitude = _bin_and_magnitude(load(dt, x, LANES), load(dy, x, LANES), dx)
            store(bins, at + y * bins.shape[1] + x, which)
            store(
                magnitudes, at + y * bins.shape[1] + x, where(ramp(LANES) < width - x, magnitude, 0)
            )


@kernel
def _histograms(
    frames: Any,
    points: Indices,
    size: int,
    span: int,
    margin: int,
    lines: Floats,
    bins: Any,
    magnitudes: Floats,
    out: Floats,
) -> None:
    """Bin each frame once, and add it to every point whose patch it crosses."""
    n_frames, height, _ = frames.shape
    stride, first, last = bins.shape[1], 0, 0
    all_bins, all_magnitudes = bins.reshape(-1), magnitudes.reshape(-1)
    for t in range(n_frames):
        while last < len(points) and points[last, 0] - 2 * span <= t:
            last += 1
        while first < last and points[first, 0] + 2 * span <= t:
            first += 1
        top, bottom = height, 0
        for i in range(first, last):
            top, bottom = min(top, points[i, 1] - 2 * size), max(bottom, points[i, 1] + 2 * size)
        rows = (max(top, 0), min(bottom, height))
        _bin_rows(frames, t, rows, 2 * size * stride + margin, lines, bins, magnitudes)
        for i in range(first, last):
            layer = out[i, (t - points[i, 0] + 2 * span) // span * CELLS**2 * BINS :]
            corner = points[i, 1] * stride + points[i, 2] - 2 * size + margin
            # Neighbouring voxels often share a bin. Visiting the 16 cells in turn keeps each
            # addition from waiting for the one before.
            for y in range(size):
                for x in range(size):
                    for cell in range(CELLS**2):
                        at = np.uint64(
                            corner + (cell // CELLS * size + y) * stride + cell % CELLS * size + x
                        )
                        layer[np.uint64(cell * BINS) + all_bins[at]] += all_magnitudes[at]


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
