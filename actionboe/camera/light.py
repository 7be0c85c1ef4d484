"""Taking flicker, and the bands that a rolling shutter makes of it, out of frames.

Light scales a whole row of the picture alike, while motion changes its left and right halves
differently. So each row's gain is measured in each half, and what the halves agree on, picture
after picture, is divided out.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from actionboe.camera.patches import WHITE, nearby_mean, shrinkage, thumbnails
from actionboe.core.arrays import Floats
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, load, maximum, minimum, padded, splat, total, where

_LEAST_FLICKER = 0.005  # root mean square gain from one picture to the next
_LEAST_WAVE = 0.001  # the same for one wavelength of bands
_HALF = LANES // 2


def without_flicker(
    frames: NDArray[np.uint8], times: NDArray[np.float64], fps: float
) -> NDArray[np.uint8]:
    """Return frames in even light. Those that were so already are left exactly as they are.

    `times` say when each frame's picture appeared.
    """
    # A camera on its side has bands that run down, and a lamp may light one side more.
    for is_turned in (False, True):
        frames = _without_bands(frames, times, fps, is_turned)
    return frames


def _without_bands(
    frames: NDArray[np.uint8], times: NDArray[np.float64], fps: float, is_turned: bool
) -> NDArray[np.uint8]:
    is_new = np.diff(times, prepend=times[0]) > 0
    small, factor = thumbnails(frames), shrinkage(frames)
    length = frames.shape[2] // factor
    if is_turned:  # every other row is enough
        turned = small[:, ::2, :length].swapaxes(1, 2)
        length = turned.shape[2]
        small = np.empty((*turned.shape[:2], padded(length + 1)), np.float32)
        small[..., :length], small[..., length:] = turned, turned[..., -1:]
    steps = np.zeros((2, *small.shape[:2]), np.float32)
    _row_gains(small, length, steps)
    left, right = fft.dct(steps, norm="ortho") / small.shape[1] ** 0.5
    nearby = partial(nearby_mean, fps=fps)
    # A Wiener filter for each wavelength. A light that is switched once does not keep it open.
    agreed = left * right
    lasts = nearby(1.0 * (agreed > _LEAST_WAVE**2), is_new) > 0.7
    if not lasts.any():
        return frames
    power = nearby(agreed, is_new) - nearby(left, is_new) * nearby(right, is_new)
    measured = nearby((left**2 + right**2) / 2, is_new) + 1e-12
    passed = lasts * np.clip(4 * power / measured - 2, 0, 1)
    flicker = (passed * power).sum(axis=1, keepdims=True)
    # Under a moving camera the halves agree on a little by chance.
    share = flicker / measured.sum(axis=1, keepdims=True)
    passed *= np.clip(5 * share - 1, 0, 1) * np.clip(flicker / _LEAST_FLICKER**2 - 1, 0, 1)
    if not passed.any():
        return frames
    light = np.cumsum((left + right) / 2, axis=0, dtype=float)
    usual = nearby(light, np.ones_like(is_new))
    swing, variance = passed * (light - usual), nearby(light**2, np.ones_like(is_new)) - usual**2
    # What the brightest moments clip must be clipped in the others too, or it would flicker.
    whites = 255 * np.exp(-np.sqrt(2 * np.abs(passed * variance).sum(axis=1)).clip(0, 0.2))
    height = small.shape[1] * factor
    rows = fft.idct(swing, n=height, norm="ortho") * height**0.5
    source = np.ascontiguousarray(frames.swapaxes(1, 2) if is_turned else frames)
    rows = np.pad(rows, ((0, 0), (0, source.shape[1] - height)), "edge")
    out = np.empty(source.shape, np.uint8)
    _scale_rows(source, np.exp(-rows).astype(np.float32), whites.round(), out)
    return np.ascontiguousarray(out.swapaxes(1, 2)) if is_turned else out


@kernel(inline=True)
def _slope(small: Floats, at: int, down: int) -> Any:
    here = load(small, at, _HALF)
    return abs(load(small, at + down, _HALF) - here) + abs(load(small, at + 1, _HALF) - here)


@kernel
def _row_gains(small: Floats, width: int, out: Floats) -> None:
    """Find the log gain of each half of each row since the frame before, by reweighted means."""
    count, height, stride = small.shape
    runs = max(width // 2 // _HALF, 1)
    for t in range(1, count):
        for y in range(height):
            down = stride if y + 1 < height else -stride * (y > 0)
            for half in range(2):
                start = (t * height + y) * stride + half * max(width - runs * _HALF - 1, 0)
                gain = np.float32(0)
                for tolerance in (1.0, 0.04, 0.02):
                    sums = weights = splat(0, _HALF)
                    for at in range(start, start + runs * _HALF, _HALF):
                        now = load(small, at, _HALF)
                        before = load(small, at - height * stride, _HALF)
                        ratio, scale = 2 * (now - before), 1 / (now + before + 2)
                        ratio *= scale
                        # Where the picture is flat, motion changes nothing and light still does.
                        slope = _slope(small, at, down) + _slope(small, at - height * stride, down)
                        slope, miss = 25 * slope * scale, (ratio - gain) * (1 / tolerance)
                        weight = 1 / ((1 + slope * slope) * (1 + miss * miss))
                        shows = (maximum(now, before) < WHITE) & (minimum(now, before) > 1)
                        weight = where(shows, weight, 0)
                        sums, weights = sums + weight * ratio, weights + weight
                    gain = total(sums) / (total(weights) + np.float32(1e-3))
                out[half, t, y] = gain


@kernel
def _scale_rows(
    frames: NDArray[np.uint8], gains: Floats, whites: NDArray[np.float64], out: NDArray[np.uint8]
) -> None:
    for t in range(len(frames)):
        white = np.float32(whites[t])
        for y in range(frames.shape[1]):
            row, scaled, gain = frames[t, y], out[t, y], gains[t, y]
            for x in range(len(row)):
                scaled[x] = np.int32(min(row[x] * gain + np.float32(0.5), white))
