"""Laptev's space-time Harris detector."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import check_number
from actionboe.features.points.stages import Detector
from actionboe.numerics.filters import (
    Ring,
    SpatialFilter,
    filter_time,
    gaussian_taps,
    grey_planes,
    planes,
)
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, load, ramp, splat, store, where

_GAIN = 16.0  # grey in 0 to 16 keeps the sixth powers clear of slow denormal floats


class Harris3D(Detector):
    """Finds corners in space and time: peaks of ``det(mu) - m trace(mu)^3``.

    ``mu`` is the second-moment matrix of the scale-normalised gradient, integrated over twice
    the smoothing variance, with grey in 0 to 1.

    Parameters
    ----------
    sigma, tau : float, default=4 and 2
        The smoothing *variances* in space (pixels) and time (frames), as Laptev gives them.
    m : float, default=0.001
    threshold : float, default=1e-13
        An absolute floor on the response, so that a still clip has no points.

    References
    ----------
    I. Laptev, "On space-time interest points", IJCV 64, 2005.
    """

    sigma: float = 4.0
    tau: float = 2.0
    m: float = 0.001
    threshold: float = 1e-13

    def _taps(self) -> tuple[Floats, ...]:
        check_number("sigma", self.sigma, 0.1, 1024)
        check_number("tau", self.tau, 0.1, 256)
        check_number("m", self.m, 0, 1 / 27)
        variances = (self.sigma, self.tau, 2 * self.sigma, 2 * self.tau)
        return tuple(gaussian_taps(np.sqrt(variance)) for variance in variances)

    def reach(self) -> int:
        _, smoothing, _, integration = self._taps()
        return len(smoothing) // 2 + 1 + len(integration) // 2

    def respond(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[None]:
        space, time, wide_space, wide_time = self._taps()
        _, height, width = frames.shape
        smooth = SpatialFilter(height, width, space)
        integrate = SpatialFilter(height, width, wide_space)
        blurred = Ring(len(time) // 2, height, width)
        smoothed = Ring(len(wide_time) // 2 + 1, height, width)
        in_time, moments = planes(2, 6, height, width)
        constants = np.array([self.sigma, self.tau, self.m], np.float32)

        steps: Any = (smooth(grey, blurred.slot) for grey in grey_planes(frames, _GAIN / 255))
        steps = (filter_time(blurred.data, w, time, smoothed.slot) for w in blurred.windows(steps))
        for window in smoothed.windows(steps):
            _moments_in_time(smoothed.data, window, wide_time, width, in_time)
            yield _cornerness(integrate(in_time, moments), *constants, out.slot)


def harris3d(frames: ArrayLike, **parameters: Any) -> Indices:
    """Find the space-time corners of a clip.

    Parameters
    ----------
    frames : array-like of shape (t, y, x)
    **parameters
        Those of `Harris3D`; the paper's by default.

    Returns
    -------
    points : ndarray of shape (n, 3)
        (t, y, x) of every peak above the threshold, in that order.
    """
    return Harris3D(**parameters).detect(frames)[0]


@kernel
def _moments_in_time(data: Floats, window: Indices, taps: Floats, width: int, out: Floats) -> None:
    """Integrate the products of central differences along time.

    Taking each frame's again is quicker than keeping them, which is six times the memory to read.
    """
    _, height, stride = out.shape
    plane = height * stride
    # A window repeats the clip's end frames, and every repeat has that frame's own difference.
    second, last_but_one = 1, window.size - 2
    while second < window.size - 1 and window[second] == window[0]:
        second += 1
    while last_but_one > 0 and window[last_but_one] == window[-1]:
        last_but_one -= 1
    for y in range(height):
        up, down = -stride * (y > 0), stride * (y < height - 1)
        for x in range(0, stride, LANES):
            place, across = y * stride + x, ramp(LANES) + x
            xx = yy = tt = xy = xt = yt = splat(0, LANES)
            for k in range(taps.size):
                at = window[k + 1] + place
                before, after = window[min(k, last_but_one)], window[max(k + 2, second)]
                centre = load(data, at, LANES)
                dx = where(across < width - 1, load(data, at + 1, LANES), centre)
                dx -= where(across > 0, load(data, at - 1, LANES), centre)
                dy = load(data, at + down, LANES) - load(data, at + up, LANES)
                dt = load(data, after + place, LANES) - load(data, before + place, LANES)
                wx, wy, wt = taps[k] * dx, taps[k] * dy, taps[k] * dt
                xx, yy, tt = xx + wx * dx, yy + wy * dy, tt + wt * dt
                xy, xt, yt = xy + wx * dy, xt + wx * dt, yt + wy * dt
            store(out, place, xx)
            store(out, place + plane, yy)
            store(out, place + 2 * plane, tt)
            store(out, place + 3 * plane, xy)
            store(out, place + 4 * plane, xt)
            store(out, place + 5 * plane, yt)


@kernel
def _cornerness(moments: Floats, sigma: float, tau: float, m: float, out: Floats) -> None:
    """Take the response, and only now scale the gradient: powers of its scales factor out."""
    plane = out.size
    for i in range(0, plane, LANES):
        xx, yy = load(moments, i, LANES), load(moments, i + plane, LANES)
        tt, xy = load(moments, i + 2 * plane, LANES), load(moments, i + 3 * plane, LANES)
        xt, yt = load(moments, i + 4 * plane, LANES), load(moments, i + 5 * plane, LANES)
        det = xx * (yy * tt - yt * yt) - xy * (xy * tt - yt * xt) + xt * (xy * yt - yy * xt)
        trace = sigma * (xx + yy) + tau * tt
        store(out, i, (sigma * sigma * tau * det - m * trace * trace * trace) * (2 * _GAIN) ** -6)
