"""Separable filtering of video, a frame at a time, with edges repeated.

A *plane* is a float32 picture whose rows are padded to whole vectors, from `planes`. What lies
in the padding is finite and meaningless.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, aligned_zeros, load, padded, ramp, splat, store, where

_RUN = 4 * LANES  # four independent sums hide the latency of a multiply-add


def gaussian_taps(sigma: float) -> Floats:
    """Sample a Gaussian out to three standard deviations, with sum 1."""
    radius = int(3 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def planes(*shape: int) -> Floats:
    """Allocate planes of shape (..., height, width), with the width padded."""
    return aligned_zeros((*shape[:-1], padded(shape[-1])))


def grey_planes(frames: NDArray[np.uint8], gain: float = 1.0) -> Iterator[Floats]:
    """Yield each frame times `gain`, in one plane that is reused."""
    plane = planes(*frames.shape[1:])
    for frame in frames:
        np.multiply(frame, np.float32(gain), out=plane[:, : frames.shape[2]])
        yield plane


@kernel(inline=True)
def weighted_sum(
    source: Floats, start: int, offsets: Indices, taps: Floats, out: Floats, at: int, length: int
) -> None:
    """Set ``out[at + i]`` to the sum of ``taps[k] * source[start + offsets[k] + i]``.

    The offsets decide the axis: neighbouring pixels, rows or frames. Positions are flat, and
    `length` is a multiple of the vector length.
    """
    done = length - length % _RUN
    for i in range(0, done, _RUN):
        run = splat(0, _RUN)
        for k in range(taps.size):
            run += taps[k] * load(source, start + offsets[k] + i, _RUN)
        store(out, at + i, run)
    for i in range(done, length, LANES):
        rest = splat(0, LANES)
        for k in range(taps.size):
            rest += taps[k] * load(source, start + offsets[k] + i, LANES)
        store(out, at + i, rest)


@kernel(inline=True)
def central_differences(
    data: Any, at: int, y: int, x: int, height: int, width: int, stride: int
) -> tuple[Any, Any]:
    """Give the next pixel less the one before, along y and along x, for a vector of pixels.

    The vector starts at (y, x) of a picture, which is `at` in `data`, and rows are `stride` apart.
    One value past each end of the row is read, and not used.
    """
    below, above = at + stride * (y < height - 1), at - stride * (y > 0)
    columns, centre = ramp(LANES) + x, load(data, at, LANES)
    right = where(columns < width - 1, load(data, at + 1, LANES), centre)
    left = where(columns > 0, load(data, at - 1, LANES), centre)
    return load(data, below, LANES) - load(data, above, LANES), right - left


@kernel(inline=True)
def repeat_edges(line: Floats, start: int, width: int) -> None:
    """Fill a line on both sides of its `width` values from `start` with the values at the ends."""
    first, last = splat(line[start], LANES), splat(line[start + width - 1], LANES)
    for i in range(0, start, LANES):
        store(line, i, first)
    for i in range(start + width, line.size - LANES + 1, LANES):
        store(line, i, last)


class SpatialFilter:
    """Correlates planes with `down` along y and `across` along x, both of odd length.

    Call it with the planes and where to put the result; kernels pass its `plan` to `filter_planes`.
    It holds a scratch line, so one filter serves one thread.
    """

    def __init__(self, height: int, width: int, down: Floats, across: Floats | None = None) -> None:
        across = down if across is None else across
        reach_y, reach_x = len(down) // 2, len(across) // 2
        rows = np.clip(np.arange(-reach_y, height + reach_y), 0, height - 1) * padded(width)
        margin = padded(reach_x)
        columns = np.arange(-reach_x, reach_x + 1) + margin
        lines = aligned_zeros((2, padded(width) + 2 * margin + LANES))
        self.plan = (np.float32(down), rows, np.float32(across), columns, lines, width)

    def __call__(self, source: Floats, out: Floats) -> Floats:
        filter_planes(self.plan, source.reshape(-1), out.reshape(-1))
        return out


@kernel
def filter_planes(plan: Any, source: Floats, out: Floats) -> None:
    """Apply a `SpatialFilter` to flattened planes."""
    down, rows, across, columns, lines, width = plan
    height, stride = rows.size - down.size + 1, -(-width // LANES) * LANES
    margin = columns[across.size // 2]
    for start in range(0, source.size, height * stride):
        # The pass along x runs a row behind, so that it never waits on fresh stores.
        for y in range(height + 1):
            if y < height:
                weighted_sum(source, start, rows[y:], down, lines[y & 1], margin, stride)
                repeat_edges(lines[y & 1], margin, width)
            if y > 0:
                at = start + (y - 1) * stride
                weighted_sum(lines[(y - 1) & 1], 0, columns, across, out, at, stride)


class Ring:
    """The last few frames of a stream, enough for a filter along time that reaches `radius`.

    A producer writes each frame into `slot` and then yields; `windows` turns those steps into
    one window per frame. Memory does not depend on the stream's length.
    """

    def __init__(self, radius: int, *shape: int) -> None:
        self.radius, self._count, self._length = radius, 0, 2 * radius + 1
        size = int(np.prod(shape[:-1])) * padded(shape[-1])
        # The gaps let kernels read just past a frame, and keep frames in different cache sets.
        starts = np.arange(self._length) * (size + LANES) + LANES
        self.data: Floats = aligned_zeros((starts[-1] + size + LANES,))
        self._slots = [self.data[i : i + size].reshape(*shape[:-1], -1) for i in starts]
        self._starts = np.tile(starts, 2)

    @property
    def slot(self) -> Floats:
        """Where the next frame goes."""
        return self._slots[self._count % self._length]

    def feed(self, frames: NDArray[Any]) -> Iterator[None]:
        """Be the producer: copy each of `frames` into `slot` in turn."""
        for frame in frames:
            self.slot[..., : frame.shape[-1]] = frame
            yield None

    def windows(self, steps: Iterable[Any]) -> Iterator[Indices]:
        """For each frame t, yield where frames t - radius to t + radius start in `data`."""
        for _ in steps:
            self._count += 1
            if self._count > self.radius:
                yield self._window(self._count - 1 - self.radius)
        for t in range(max(self._count - self.radius, 0), self._count):
            yield self._window(t)

    def _window(self, t: int) -> Indices:
        first, last = t - self.radius, t + self.radius
        if first >= 0 and last < self._count:
            return self._starts[first % self._length :][: self._length]
        frames = np.minimum(np.maximum(np.arange(first, last + 1), 0), self._count - 1)
        return self._starts[frames % self._length]


@kernel
def filter_time(data: Floats, window: Indices, taps: Floats, out: Floats) -> None:
    """Correlate one window of a `Ring` with `taps`."""
    weighted_sum(data, 0, window, taps, out, 0, out.size)
