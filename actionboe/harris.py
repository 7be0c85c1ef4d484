"""Laptev's space-time Harris detector."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._jit import kernel
from .errors import check_number
from .filters import (
    Floats,
    Indices,
    Ring,
    SpatialFilter,
    filter_time,
    gaussian_taps,
    grey_planes,
    planes,
    repeat_edges,
)
from .local import Detector
from .simd import LANES, load, splat, store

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
        blurred, smoothed = Ring(len(time) // 2, height, width), Ring(1, height, width)
        moments = Ring(len(wide_time) // 2, 6, height, width)
        products, line = planes(6, height, width), planes(width + 2 * LANES)
        scales = np.float32(np.sqrt([self.tau, self.sigma]) / 2)

        def integrated(window: Indices) -> None:
            _gradient_products(smoothed.data, window, width, scales, line, products)
            integrate(products, moments.slot)

        steps: Any = (smooth(grey, blurred.slot) for grey in grey_planes(frames, _GAIN / 255))
        steps = (filter_time(blurred.data, w, time, smoothed.slot) for w in blurred.windows(steps))
        for window in moments.windows(map(integrated, smoothed.windows(steps))):
            yield _cornerness(moments.data, window, wide_time, np.float32(self.m), out.slot)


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
def _gradient_products(
    data: Floats, window: Indices, width: int, scales: Floats, line: Floats, out: Floats
) -> None:
    _, height, stride = out.shape
    plane = height * stride
    for y in range(height):
        row = y * stride
        above = window[1] + max(y - 1, 0) * stride
        below = window[1] + min(y + 1, height - 1) * stride
        for x in range(0, stride, LANES):
            store(line, LANES + x, load(data, window[1] + row + x, LANES))
        repeat_edges(line, LANES, width)
        for x in range(0, stride, LANES):
            at = row + x
            dt = scales[0] * (load(data, window[2] + at, LANES) - load(data, window[0] + at, LANES))
            dy = scales[1] * (load(data, below + x, LANES) - load(data, above + x, LANES))
            dx = scales[1] * (load(line, LANES + x + 1, LANES) - load(line, LANES + x - 1, LANES))
            store(out, at, dx * dx)
            store(out, at + plane, dy * dy)
            store(out, at + 2 * plane, dt * dt)
            store(out, at + 3 * plane, dx * dy)
            store(out, at + 4 * plane, dx * dt)
            store(out, at + 5 * plane, dy * dt)


@kernel
def _cornerness(data: Floats, window: Indices, taps: Floats, m: float, out: Floats) -> None:
    """Finish the integration along time and take the response, without storing the moments."""
    plane = out.size
    for i in range(0, plane, LANES):
        xx = yy = tt = xy = xt = yt = splat(0, LANES)
        for k in range(taps.size):
            at = window[k] + i
            xx += taps[k] * load(data, at, LANES)
            yy += taps[k] * load(data, at + plane, LANES)
            tt += taps[k] * load(data, at + 2 * plane, LANES)
            xy += taps[k] * load(data, at + 3 * plane, LANES)
            xt += taps[k] * load(data, at + 4 * plane, LANES)
            yt += taps[k] * load(data, at + 5 * plane, LANES)
        det = xx * (yy * tt - yt * yt) - xy * (xy * tt - yt * xt) + xt * (xy * yt - yy * xt)
        trace = xx + yy + tt
        store(out, i, (det - m * trace * trace * trace) * _GAIN**-6)
