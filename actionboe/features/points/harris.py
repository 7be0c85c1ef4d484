"""Laptev's space-time Harris detector (D-STBoE, section 3.1)."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.docstrings import borrows
from actionboe.core.equations import apply_equation, check_equation, is_replaced
from actionboe.core.errors import check_number
from actionboe.features.points.stages import Detector, FrameDetector
from actionboe.numerics.filters import (
    Ring,
    SpatialFilter,
    central_differences,
    filter_time,
    gaussian_taps,
    grey_planes,
    planes,
)
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, load, splat, store, where
from actionboe.video.clips import as_frames

_NEGLIGIBLE = 1e-11  # a product of three smaller moments is a denormal float, and those are slow


def harris_cornerness(
    xx: Any, yy: Any, tt: Any, xy: Any, xt: Any, yt: Any, m: float = 0.001
) -> Any:
    """Measure cornerness as ``det(mu) - m trace(mu)^3`` (D-STBoE, equation 1).

    Parameters
    ----------
    xx, yy, tt, xy, xt, yt : ndarray
        The entries of the symmetric matrix ``mu``, from `Harris3D.structure_tensor`.
    m : float, default=0.001
        The larger it is, the more alike the change along all three axes must be.

    Returns
    -------
    response : ndarray
        Positive where the picture changes along x, y and t alike.

    Examples
    --------
    >>> ab.harris_cornerness(1, 1, 1, 0, 0, 0), ab.harris_cornerness(1, 0, 0, 0, 0, 0)
    (0.973, -0.001)
    """
    det = xx * (yy * tt - yt * yt) - xy * (xy * tt - yt * xt) + xt * (xy * yt - yy * xt)
    trace = xx + yy + tt
    return det - m * trace * trace * trace


class StructureTensor(NamedTuple):
    """The six distinct entries of the second-moment matrix, each of shape (t, y, x)."""

    xx: Floats
    yy: Floats
    tt: Floats
    xy: Floats
    xt: Floats
    yt: Floats


class Harris3D(FrameDetector):
    """Finds corners in space and time: peaks of `harris_cornerness` of the `structure_tensor`.

    Parameters
    ----------
    threshold : float
        An absolute floor on the response, so that a still clip has no points.
    sigma : float
        The smoothing *variance* in space, in pixels, as Laptev gives it.
    tau : float
        The smoothing variance in time, in frames.
    m : float
        The weight of the trace in the paper's cornerness.
    cornerness : callable or None
        ``cornerness(xx, yy, tt, xy, xt, yt)`` in place of the paper's. It gets arrays of shape
        (t, y, x) and returns one more. Long clips come in blocks, so each voxel's response should
        depend on that voxel's entries alone.

    Examples
    --------
    >>> def noble(xx, yy, tt, xy, xt, yt):
    ...     det = ab.harris_cornerness(xx, yy, tt, xy, xt, yt, m=0)
    ...     return det / (xx + yy + tt + 1e-6)
    >>> frames = np.random.default_rng(0).integers(0, 256, (20, 32, 32))
    >>> points, responses = ab.Harris3D(cornerness=noble).detect(frames)

    References
    ----------
    I. Laptev, "On space-time interest points", IJCV 64, 2005.
    """

    sigma: float = 4.0
    tau: float = 2.0
    m: float = 0.001
    threshold: float = 1e-14
    cornerness: Any = None

    def _taps(self) -> tuple[Floats, ...]:
        check_number("sigma", self.sigma, 0.1, 1024)
        check_number("tau", self.tau, 0.1, 256)
        check_number("m", self.m, 0, 1 / 27)
        check_equation("cornerness", self.cornerness, [None])
        variances = (self.sigma, self.tau, 2 * self.sigma, 2 * self.tau)
        return tuple(gaussian_taps(np.sqrt(variance)) for variance in variances)

    def reach(self) -> int:
        _, smoothing, _, integration = self._taps()
        return len(smoothing) // 2 + 1 + len(integration) // 2

    @borrows(Detector.detect)
    def structure_tensor(self, frames: ArrayLike) -> StructureTensor:
        """Compute the second-moment matrix ``mu`` at every voxel (D-STBoE, equation 2).

        The gradient is that of the smoothed clip, with grey in 0 to 1, times the smoothing's
        standard deviation. Its products are averaged over twice the smoothing variance.

        Returns
        -------
        xx, yy, tt, xy, xt, yt : ndarray of shape (t, y, x)
            A named tuple.
        """
        frames = as_frames(frames)
        tensor = np.empty((6, *frames.shape), np.float32)
        for t, moments in enumerate(self._moments(frames)):
            tensor[:, t] = moments[..., : frames.shape[2]] * self._scales()[:, None, None]
        return StructureTensor(*tensor)

    def respond(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[None]:
        is_compiled = self.cornerness is None and harris_cornerness is _OWN_CORNERNESS
        if is_compiled and not is_replaced(self.structure_tensor, _OWN_TENSOR):
            scales, m = self._scales(), np.float32(self.m)
            return (_cornerness(moments, scales, m, out.slot) for moments in self._moments(frames))
        formula = self.cornerness or partial(harris_cornerness, m=self.m)
        tensor = self.structure_tensor(frames)
        return out.feed(apply_equation("cornerness", formula, *tensor, shape=frames.shape))

    def _scales(self) -> Floats:
        """The factors that turn products of differences into those of scaled derivatives."""
        self._taps()
        s, t = np.sqrt([self.sigma, self.tau]) / 2
        return np.array([s * s, s * s, t * t, s * s, s * t, s * t], np.float32)

    def _moments(self, frames: NDArray[np.uint8]) -> Iterator[Floats]:
        """Yield each frame's six averaged products of differences, in planes that are reused."""
        space, time, wide_space, wide_time = self._taps()
        _, height, width = frames.shape
        smooth = SpatialFilter(height, width, space)
        integrate = SpatialFilter(height, width, wide_space)
        blurred = Ring(len(time) // 2, height, width)
        smoothed = Ring(len(wide_time) // 2 + 1, height, width)
        in_time, moments = planes(2, 6, height, width)

        steps: Any = (smooth(grey, blurred.slot) for grey in grey_planes(frames, 1 / 255))
        steps = (filter_time(blurred.data, w, time, smoothed.slot) for w in blurred.windows(steps))
        for window in smoothed.windows(steps):
            _moments_in_time(smoothed.data, window, wide_time, width, in_time)
            yield integrate(in_time, moments)


_OWN_CORNERNESS, _OWN_TENSOR = harris_cornerness, Harris3D.structure_tensor


@borrows(Harris3D, Detector.detect)
def harris3d(frames: ArrayLike, **parameters: Any) -> Indices:
    """Find the space-time corners of a clip.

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
        for x in range(0, stride, LANES):
            place = y * stride + x
            xx = yy = tt = xy = xt = yt = splat(0, LANES)
            for k in range(taps.size):
                at = window[k + 1] + place
                before, after = window[min(k, last_but_one)], window[max(k + 2, second)]
                dy, dx = central_differences(data, at, y, x, height, width, stride)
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


_compiled_cornerness = kernel(harris_cornerness, inline=True)


@kernel(inline=True)
def _entry(moments: Floats, scales: Floats, k: int, i: int) -> Any:
    value = scales[k] * load(moments, k * moments.shape[1] * moments.shape[2] + i, LANES)
    return where(abs(value) > _NEGLIGIBLE, value, 0)


@kernel
def _cornerness(mu: Floats, scales: Floats, m: float, out: Floats) -> None:
    for i in range(0, out.size, LANES):
        xx, yy, tt = _entry(mu, scales, 0, i), _entry(mu, scales, 1, i), _entry(mu, scales, 2, i)
        xy, xt, yt = _entry(mu, scales, 3, i), _entry(mu, scales, 4, i), _entry(mu, scales, 5, i)
        store(out, i, _compiled_cornerness(xx, yy, tt, xy, xt, yt, m))
