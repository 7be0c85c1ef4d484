"""Taking a sensor's noise out of frames.

Each pixel is averaged with those before and after it, then with those around it, as far as they
differ from it by no more than noise would.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.camera.patches import WHITE, alternating, nearby_mean
from actionboe.core.arrays import Floats
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, load, maximum, minimum, pair_sums, splat, store

NOISE_REACH = 3
"""Frames on each side that are averaged."""

_BRIGHT = 100  # the mean grey level against which noise is judged, and to which dark frames rise
_FAINT = (1.6, 2.4)  # noise at that level: from being left alone to being treated in full
_ROUNDING = (0.35, 0.5)  # the same at the frames' own level, where less is only a codec's
_MOST_GAIN = 12
# In deviations of the noise, the differences at which a neighbour's weight falls to 0: in time,
# for the pixel and for the mean of the 3x3 around it, and in space.
_PIXEL, _AROUND, _BESIDE = 8, 2, 6
_SIDE = 8  # of the patches in which noise is measured
_HALF = LANES // 2


def without_noise(frames: NDArray[np.uint8], noise: Floats, level: Floats) -> NDArray[np.uint8]:
    """Return frames with less of the noise that `measure_noise` found: the same array, if little.

    Dark frames that are treated are also brightened, or rounding would put the noise back.
    """
    gains = np.clip(_BRIGHT / (level + 1e-9), 1, _MOST_GAIN)
    strength = np.interp(noise * gains, _FAINT, (0, 1)) * np.interp(noise, _ROUNDING, (0, 1))
    if not strength.any():
        return frames
    padded = np.pad(frames, ((0, 0), (2, 2), (1, LANES)), "edge")
    sums, out = np.zeros(padded.shape, np.uint16), np.empty_like(padded)
    _sum_around(padded.reshape(-1), padded.shape[2], sums.reshape(-1))
    deviations, gains = (
        np.asarray(v, np.float32) for v in (strength * noise + 1e-3, gains**strength)
    )
    _average(padded, sums, deviations, gains, np.zeros((2, *padded.shape[1:]), np.float32), out)
    return np.ascontiguousarray(out[:, 2:-2, 1:-LANES])


def measure_noise(
    frames: NDArray[np.uint8], times: NDArray[np.float64], fps: float
) -> tuple[Floats, Floats]:
    """Give the deviation of the noise around each frame, and the mean grey level."""
    count, height, width = frames.shape
    out = np.zeros((2, count, (height // _SIDE + 1) // 2, width // LANES * 2), np.float32)
    if out.size == 0:
        return np.zeros(count, np.float32), np.zeros(count, np.float32)
    _measure_grain(np.ascontiguousarray(frames), out)
    grain, level = out.reshape(2, count, -1)
    # Texture and motion only add to it, so it shows best in the quieter of the unclipped patches.
    shows = (level > 1) & (level < WHITE)
    quiet = np.sort(np.where(shows, grain, np.inf))[np.arange(count), shows.sum(axis=1) // 4]
    is_new = (np.diff(times, prepend=times[0]) > 0) & shows.any(axis=1)
    noise = nearby_mean(np.where(is_new, 1.6 * quiet, 0), is_new, fps)
    return noise, nearby_mean(level.mean(axis=1), np.ones(count, bool), fps)


@kernel(inline=True)
def _chessboard(frames: NDArray[np.uint8], at: int, width: int) -> Any:
    """The finest diagonal detail in two rows, for each pair of columns."""
    down = load(frames, at, LANES) - load(frames, at + width, LANES)
    return 0.5 * pair_sums(alternating() * down)


@kernel
def _measure_grain(frames: NDArray[np.uint8], out: Floats) -> None:
    """In every other row of patches: the detail that is both there and new, and the level."""
    count, height, width = frames.shape
    _, _, rows, columns = out.shape
    for t in range(count):
        back = min(t, 1) * height * width
        for row in range(rows):
            for column in range(0, columns, 2):
                there = new = level = splat(0, _HALF)
                for y in range(2 * row * _SIDE, (2 * row + 1) * _SIDE, 2):
                    at = (t * height + y) * width + column * _SIDE
                    detail = _chessboard(frames, at, width)
                    there += abs(detail)
                    new += abs(detail - _chessboard(frames, at - back, width))
                    level += pair_sums(load(frames, at, LANES))
                there, new = pair_sums(pair_sums(there)), pair_sums(pair_sums(new))
                at = (t * rows + row) * columns + column
                store(out, at, minimum(there, 0.5**0.5 * new) * (4 / _SIDE**2))
                store(out, at + out[0].size, pair_sums(pair_sums(level)) * (2 / _SIDE**2))


@kernel
def _sum_around(pixels: NDArray[np.uint8], stride: int, out: NDArray[np.uint16]) -> None:
    for at in range(stride + 1, len(pixels) - stride - LANES, LANES):
        around = splat(0, LANES)
        for row in (at - stride, at, at + stride):
            for x in (-1, 0, 1):
                around += load(pixels, row + x, LANES)
        store(out, at, around)


@kernel
def _average(
    frames: NDArray[np.uint8],
    sums: NDArray[np.uint16],
    deviations: Floats,
    gains: Floats,
    scratch: Floats,
    out: NDArray[np.uint8],
) -> None:
    count, height, stride = frames.shape
    size, (means, counts) = height * stride, (scratch[0], scratch[1])
    for t in range(count):
        scale = 1 / deviations[t]
        for at in range(stride, size - stride, LANES):
            own, around = load(frames, t * size + at, LANES), load(sums, t * size + at, LANES)
            shift = weights = splat(0, LANES)
            for other in range(max(t - NOISE_REACH, 0), min(t + NOISE_REACH + 1, count)):
                step = load(frames, other * size + at, LANES) - own
                near = step * (scale / _PIXEL)
                wide = (load(sums, other * size + at, LANES) - around) * (scale / (9 * _AROUND))
                weight = maximum(1 - near * near - wide * wide, 0)
                shift, weights = shift + weight * step, weights + weight
            store(means, at, own + shift / weights)
            store(counts, at, weights)
        for at in range(2 * stride, size - 2 * stride, LANES):
            # What was averaged over more frames has less noise left.
            own, limit = load(means, at, LANES), load(counts, at, LANES) * (scale / _BESIDE) ** 2
            shift = weights = splat(0, LANES)
            for y in (-1, 0, 1):
                for x in (-1, 0, 1):
                    step = load(means, at + y * stride + x, LANES) - own
                    weight = 0.7 ** (abs(x) + abs(y)) * maximum(1 - step * step * limit, 0)
                    shift, weights = shift + weight * step, weights + weight
            store(out, t * size + at, minimum((own + shift / weights) * gains[t] + 0.5, 255))
