"""Cheap measurements of frames, on a coarse grid of patches."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from actionboe.core.arrays import Floats
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    LANES,
    floor,
    load,
    maximum,
    minimum,
    padded,
    pair_sums,
    ramp,
    splat,
    sqrt,
    store,
)

ROWS = 60  # of a thumbnail, roughly
SIDE = 4  # thumbnail pixels to a side of a patch
WHITE = 250  # brighter pixels are clipped, so neither light nor noise shows in them
_NEARBY = 0.8  # seconds on each side of a frame over which light and noise are judged
_GAIN = 1.5  # the most by which light may scale a patch's contrast from one picture to the next
_PAIRS, _PATCHES = 2 * LANES, LANES // SIDE


def middle(values: NDArray[Any], axis: int = 0) -> Floats:
    """The upper median, which for small arrays is several times as quick as `np.median`."""
    return np.sort(values, axis).take(values.shape[axis] // 2, axis)


def nearby_reach(fps: float) -> int:
    """How many frames on each side a `nearby_mean` of changes between frames rests on."""
    return math.ceil(_NEARBY * fps) + 1


def nearby_mean(values: NDArray[Any], counted: NDArray[np.bool_], fps: float) -> NDArray[Any]:
    """Average over the `counted` frames near each. The others' values must be 0."""
    window = np.hanning(2 * nearby_reach(fps) + 1)[1:-1]
    weights = correlate1d(1.0 * counted, window, mode="constant") + 1e-9
    return (correlate1d(values, window, axis=0, mode="constant").T / weights).T


def shrinkage(frames: NDArray[np.uint8], rows: int = ROWS) -> int:
    """How many of a frame's pixels go to a side of one of its thumbnail's."""
    _, height, width = frames.shape
    return max(min(round(height / rows), width // SIDE), 1)


def thumbnails(frames: NDArray[np.uint8], rows: int = ROWS) -> Floats:
    """Average frames down to about `rows`. The last column is repeated to fill whole vectors."""
    count, height, width = frames.shape
    factor = shrinkage(frames, rows)
    out = np.empty((count, height // factor, padded(width // factor)), np.float32)
    _shrink(np.ascontiguousarray(frames), factor, np.zeros(width, np.float32), out)
    return out


@kernel
def _shrink(frames: NDArray[np.uint8], factor: int, line: Floats, out: Floats) -> None:
    count, height, width = frames.shape
    columns = width // factor
    for t in range(count):
        for y in range(out.shape[1]):
            at, row = (t * height + y * factor) * width, out[t, y]
            if factor == 1:
                for x in range(columns):
                    row[x] = frames[t, y, x]
            elif factor == 2 and columns >= LANES:
                for run in range(0, columns, LANES):
                    x = min(run, columns - LANES)
                    pairs = load(frames, at + 2 * x, _PAIRS) + load(
                        frames, at + width + 2 * x, _PAIRS
                    )
                    store(row, x, 0.25 * pair_sums(pairs))
            else:
                line[:] = 0
                for k in range(factor):
                    pixels = frames[t, y * factor + k]
                    for x in range(width):
                        line[x] += pixels[x]
                for x in range(columns):
                    row[x] = line[x * factor : (x + 1) * factor].sum() / factor**2
            row[columns:] = row[columns - 1]


@dataclass
class Patches:
    """Each attribute is in grey levels, with shape (frames, rows, columns).

    Attributes
    ----------
    level, contrast
        The mean and the standard deviation.
    change
        What is left of the difference from an earlier frame, as a root mean square, once the
        patch's brightness and contrast are matched. Motion leaves some, and light does not.
    grain
        The part of that difference with the pattern of a chessboard. Noise has as much of it as
        of any other, and motion has little.
    """

    level: Floats
    contrast: Floats
    change: Floats
    grain: Floats


def measure_patches(frames: NDArray[np.uint8], lag: int, rows: int = ROWS) -> Patches:
    """Measure each frame, and its difference from the one `lag` before, or else the first."""
    small = thumbnails(frames, rows)
    if small.shape[1] < SIDE:
        small = small.repeat(SIDE, axis=1)
    count, height, stride = small.shape
    out = np.empty((4, count, height // SIDE, stride // SIDE), np.float32)
    _measure(small, lag, out)
    columns = -(-(frames.shape[2] // shrinkage(frames, rows)) // SIDE)
    return Patches(*out[..., :columns])


@kernel(inline=True)
def alternating() -> Any:
    """A vector of 1, -1, 1, -1 and so on."""
    return 1 - 2 * (ramp(LANES) - 2 * floor(0.5 * ramp(LANES)))


@kernel(inline=True)
def _mean(columns: Any) -> Any:
    return pair_sums(pair_sums(columns)) * (1 / SIDE**2)


@kernel
def _measure(small: Floats, lag: int, out: Floats) -> None:
    _, count, rows, columns = out.shape
    _, height, stride = small.shape
    for t in range(count):
        back = min(lag, t) * height * stride
        for row in range(rows):
            for x in range(0, stride, LANES):
                a = b = aa = bb = ab = grain = splat(0, LANES)
                for y in range(SIDE):
                    at = (t * height + row * SIDE + y) * stride + x
                    now, before = load(small, at, LANES), load(small, at - back, LANES)
                    a, aa, ab = a + before, aa + before * before, ab + before * now
                    b, bb, grain = b + now, bb + now * now, now - before - grain
                was, level = _mean(a), _mean(b)
                earlier = maximum(_mean(aa) - was * was, 1e-2)
                variance = maximum(_mean(bb) - level * level, 1e-2)
                shared = _mean(ab) - was * level
                gain = minimum(maximum(sqrt(variance / earlier), 1 / _GAIN), _GAIN)
                left = variance / gain + earlier * gain - 2 * shared
                at, plane = (t * rows + row) * columns + x // SIDE, count * rows * columns
                store(out, at, level)
                store(out, at + plane, sqrt(variance))
                store(out, at + 2 * plane, sqrt(maximum(left, 0)))
                store(out, at + 3 * plane, SIDE * abs(_mean(alternating() * grain)))
