"""Spatio-temporal oriented energy (STOE), and the descriptor made from it (MSPC-LC, 2.4)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from actionboe.core.arrays import Floats, Indices
from actionboe.core.docstrings import borrows
from actionboe.core.equations import check_result, is_replaced
from actionboe.core.errors import (
    FunctionError,
    InputError,
    check_choice,
    check_number,
    check_numbers,
)
from actionboe.features.points.stages import Descriptor
from actionboe.numerics.filters import Ring, SpatialFilter, filter_time, planes
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, load, padded, ramp, splat, store, total, where
from actionboe.video.clips import as_frames

STATISTICS = ("mean", "entropy", "both", "paper")
_MOST_BINS = 64

# Derpanis and Gryn's separable G2 and H2 along an axis, and the Gaussian across it.
_S = 0.67 * np.arange(-4, 5)
_GAUSSIAN = np.exp(-(_S**2)).astype(np.float32)
_G2 = (0.822961 * (2 * _S**2 - 1) * _GAUSSIAN).astype(np.float32)
_H2 = (0.877776 * (_S**3 - 2.254 * _S) * _GAUSSIAN).astype(np.float32)


class STOE(Descriptor):
    """Describes how the energy around a point is shared among the t, y and x axes.

    Along each axis the energy is ``(G2*I)^2 + (H2*I)^2``, divided by the sum of the three plus a
    noise floor. A cuboid around the point is cut into cells, and each axis is summarised in each.
    There is no energy outside the picture, and the first and last frames' energies repeat.

    Parameters
    ----------
    statistic : {"mean", "entropy", "both", "paper"}
        A cell's mean energy; the entropies, over ``ln k``, of histograms that count its voxels by
        energy; or one, then the other. The paper's histograms sum the energies in each bin, and
        it divides their entropies by ``ln(k) / k``.
    bins : int or sequence of int, default=(4, 8, 16)
        The number of bins ``k`` in each histogram, over 0 to 1.
    cells : int, default=3
        Cells along each side of the cuboid.
    cell_size : int, default=7
        A cell's side in pixels.
    cell_frames : int, default=2
        Its length in frames.
    noise_floor : float, default=1000
        What is added to the sum of the energies, for grey in 0 to 255.

    References
    ----------
    K. G. Derpanis and J. M. Gryn, "Three-dimensional nth derivative of Gaussian separable
    steerable filters", ICIP, 2005.
    """

    statistic: str = "both"
    bins: int | Sequence[int] = (4, 8, 16)
    cells: int = 3
    cell_size: int = 11
    cell_frames: int = 3
    noise_floor: float = 1000.0

    def _bins(self) -> list[int]:
        bins = check_numbers("bins", self.bins, 2, _MOST_BINS, whole=True)
        if math.lcm(*bins) > _MOST_BINS:
            raise InputError(f"bins must all divide one number up to {_MOST_BINS}; got {bins}")
        return bins

    def reach(self) -> int:
        self._bins()
        check_choice("statistic", self.statistic, STATISTICS)
        check_number("cells", self.cells, 1, 6, whole=True)
        check_number("cell_size", self.cell_size, 1, 32, whole=True)
        check_number("cell_frames", self.cell_frames, 1, 32, whole=True)
        check_number("noise_floor", self.noise_floor, 1e-3, 1e9)
        return self.cells * self.cell_frames // 2 + len(_S) // 2

    def mirror(self) -> Indices:
        entropies = 3 * len(self._bins())
        sizes = {"mean": [3], "both": [3, entropies]}
        cells, order = self.cells, np.zeros(0, np.int64)
        for size in sizes.get(self.statistic, [entropies]):
            places = np.arange(cells**3 * size).reshape(-1, cells, size)[:, ::-1]
            order = np.append(order, len(order) + places)
        return order

    @borrows(Descriptor.describe)
    def energies(self, frames: ArrayLike) -> Floats:
        """Compute the normalised energies at every voxel.

        Returns
        -------
        energies : ndarray of shape (t, 3, y, x)
            Along t, y and x, from 0 to 1.
        """
        self.reach()
        frames = as_frames(frames)
        count, height, width = frames.shape
        canvas, volume = planes(3, height, width), np.empty((count, 3, height, width), np.float32)
        for t in self._paint(frames, np.ones(count, bool), canvas, 0, 0):
            volume[t] = canvas[:, :, :width]
        return volume

    def _paint(
        self, frames: NDArray[np.uint8], wanted: Any, canvas: Floats, top: int, left: int
    ) -> Iterator[int]:
        """Put each wanted frame's energies on `canvas` from (top, left), and yield its number."""
        _, height, width = frames.shape
        ring, floor = Ring(len(_S) // 2, height, width), np.float32(self.noise_floor)
        plane, responses = planes(height, width), planes(6, height, width)
        blur = SpatialFilter(height, width, _GAUSSIAN)
        pairs = [(_G2, _GAUSSIAN), (_H2, _GAUSSIAN), (_GAUSSIAN, _G2), (_GAUSSIAN, _H2)]
        in_space = [SpatialFilter(height, width, *pair) for pair in pairs]

        for t, window in enumerate(ring.windows(ring.feed(frames))):
            if wanted[t]:
                for taps, response in zip((_G2, _H2), responses, strict=False):
                    filter_time(ring.data, window, taps, plane)
                    blur(plane, response)
                filter_time(ring.data, window, _GAUSSIAN, plane)
                for spatial, response in zip(in_space, responses[2:], strict=True):
                    spatial(plane, response)
                _normalise(responses, width, floor, canvas, top, left)
                yield t

    def _paint_given(
        self, frames: NDArray[np.uint8], wanted: Any, canvas: Floats, top: int, left: int
    ) -> Iterator[int]:
        """Do as `_paint` does, with the energies of a subclass."""
        (count, height, width), source = frames.shape, f"{type(self).__name__}.energies"
        volume = check_result(source, self.energies(frames.copy()), (count, 3, height, width))
        if volume.min() < 0 or volume.max() > 1:
            raise FunctionError(f"{source} must return values from 0 to 1")
        for t in np.flatnonzero(wanted).tolist():
            canvas[:, top : top + height, left : left + width] = volume[t]
            yield t

    def _describe(self, frames: NDArray[np.uint8], points: Indices) -> Floats:
        count, height, width = frames.shape
        cells, size, span = int(self.cells), int(self.cell_size), int(self.cell_frames)
        side, length, bins = cells * size, cells * span, np.array(self._bins())
        # A margin of no energy spares the inner loops every check of bounds.
        left = padded(side // 2)
        canvas = planes(3, height + side, padded(width) + 2 * left + LANES)
        corners = points - [length // 2, side // 2, side // 2] + [0, side // 2, left]
        firsts = np.searchsorted(corners[:, 0], np.arange(count) - length, "right")
        lasts = np.searchsorted(corners[:, 0], np.arange(count), "right")
        shape = (len(points), cells**3 * 3)
        sums = np.zeros((*shape, int(self.statistic in ("mean", "both"))), np.float32)
        tally = np.float32 if self.statistic == "paper" else np.uint16
        counts = np.zeros((*shape, math.lcm(*bins) * (self.statistic != "mean")), tally)
        paint = self._paint_given if is_replaced(self.energies, _OWN_ENERGIES) else self._paint
        for t in paint(frames, firsts < lasts, canvas, side // 2, left):
            near = slice(firsts[t], lasts[t])
            _add_frame(canvas, t, count, corners[near], cells, size, span, sums[near], counts[near])
        voxels = size * size * span
        parts = [sums.reshape(shape[0], shape[1] * sums.shape[2]) / np.float32(voxels)]
        if self.statistic == "paper":
            entropies = np.stack([_summed_entropy(counts, k) for k in bins], axis=2)
            parts.append(entropies.reshape(shape[0], shape[1] * len(bins)))
        elif self.statistic != "mean":
            shares = np.arange(voxels + 1) / voxels
            entropies = np.empty((*shape, len(bins)), np.float32)
            _entropies(counts, bins, -xlogy(shares, shares), 1 / np.log(bins), entropies)
            parts.append(entropies.reshape(shape[0], shape[1] * len(bins)))
        return np.hstack(parts)


_OWN_ENERGIES = STOE.energies


def _summed_entropy(fine: Floats, k: int) -> Floats:
    """Merge fine sums of energy into `k` bins, and scale their entropy as section 2.4 does."""
    sums = fine.reshape(*fine.shape[:2], k, fine.shape[2] // k).sum(axis=3)
    shares = sums / np.maximum(sums.sum(axis=2, keepdims=True), 1e-30)
    return -xlogy(shares, shares).sum(axis=2) / np.float32(np.log(k) / k)


@borrows(STOE, Descriptor.describe)
def stoe(frames: ArrayLike, points: ArrayLike, **parameters: Any) -> Floats:
    """Describe points by their oriented energies.

    Returns
    -------
    descriptors : ndarray of shape (n, d), float32
        Ordered by cell (t, y, x), then axis (t, y, x), then bin count.
    """
    return STOE(**parameters).describe(frames, points)


@kernel
def _normalise(
    responses: Floats, width: int, floor: float, canvas: Floats, top: int, left: int
) -> None:
    _, height, stride = responses.shape
    plane, sheet = height * stride, canvas.shape[1] * canvas.shape[2]
    for y in range(height):
        for x in range(0, stride, LANES):
            at, to = y * stride + x, (top + y) * canvas.shape[2] + left + x
            whole = splat(floor, LANES)
            for axis in range(3):
                even = load(responses, at + 2 * axis * plane, LANES)
                odd = load(responses, at + (2 * axis + 1) * plane, LANES)
                energy = even * even + odd * odd
                store(canvas, to + axis * sheet, energy)
                whole += energy
            gain = where(ramp(LANES) < width - x, 1 / whole, 0)
            for axis in range(3):
                store(canvas, to + axis * sheet, gain * load(canvas, to + axis * sheet, LANES))


@kernel
def _add_frame(
    canvas: Floats,
    t: int,
    n_frames: int,
    corners: Indices,
    cells: int,
    size: int,
    span: int,
    sums: Floats,
    counts: NDArray[Any],
) -> None:
    """Add frame `t` to the cells that it falls in. `sums` or `counts` may have no last axis.

    Integer `counts` count voxels, and floats sum their energies.
    """
    _, rows, stride = canvas.shape
    n_bins = counts.shape[2]
    for i in range(len(corners)):
        for dt in range(cells * span):
            if min(max(corners[i, 0] + dt, 0), n_frames - 1) != t:
                continue
            entry = dt // span * cells * cells * 3
            for top in range(corners[i, 1], corners[i, 1] + cells * size, size):
                for left in range(corners[i, 2], corners[i, 2] + cells * size, size):
                    for axis in range(3):
                        for x in range(0, size * sums.shape[2], LANES):
                            columns = splat(0, LANES)
                            for y in range(top, top + size):
                                columns += load(
                                    canvas, (axis * rows + y) * stride + left + x, LANES
                                )
                            sums[i, entry, 0] += total(where(ramp(LANES) < size - x, columns, 0))
                        for y in range(top, top + size if n_bins else top):
                            line = canvas[axis, y, left:]
                            for x in range(size):
                                level = min(np.uint32(line[x] * np.float32(n_bins)), n_bins - 1)
                                if counts.itemsize == 2:
                                    counts[i, entry, np.uint32(level)] += 1
                                else:
                                    counts[i, entry, np.uint32(level)] += line[x]
                        entry += 1


@kernel
def _entropies(counts: Any, bins: Indices, terms: Any, gains: Any, out: Floats) -> None:
    """Merge fine `counts` into each number of bins. ``terms[n]`` is ``-p ln p`` for n voxels."""
    for k in range(bins.size):
        merged = counts.shape[2] // bins[k]
        for i in range(counts.shape[0]):
            for entry in range(counts.shape[1]):
                fine, entropy = counts[i, entry], 0.0
                for first in range(bins[k]):
                    voxels = 0
                    for j in range(merged):
                        voxels += int(fine[np.uint32(first * merged + j)])
                    entropy += terms[np.uint32(voxels)]
                out[i, entry, k] = entropy * gains[k]
