"""Dense optical flow, with the camera's share of it found and taken out.

The flow is Lucas and Kanade's, coarse to fine, solved for the whole displacement at each step
(Le Besnerais and Champagnat, 2005). Before each step, every pixel may swap its guess for the
camera's or a neighbour's, as in PatchMatch (Barnes et al., 2009).
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from actionboe.core.arrays import Floats
from actionboe.features.dense.camera_motion import (
    camera_flow,
    doubt_camera,
    doubt_zoom,
    fit_camera,
    remove_camera,
)
from actionboe.features.dense.exposure import exposures
from actionboe.features.dense.pyramid import (
    AFTER,
    BEFORE,
    BX,
    BY,
    CHANGE,
    XX,
    XY,
    YY,
    U,
    V,
    change_along,
    fill,
    gradient,
    pyramid,
)
from actionboe.numerics.filters import filter_planes
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, floor, gather, load, ramp, store, where
from actionboe.video.clips import as_frames

WINDOWS = {"matched": 1.15, "plain": 1.5}
"""For each kind of flow, its window's standard deviation in each level's pixels."""
_PRIORS = (2.0, 6.0)  # plain, matched: a squared gradient, in units of noise, that has little say
_MARGIN = 0.1  # of change, in units of noise
_REACH = 2  # to the neighbours whose flow is tried, in the coarser level's pixels


def optical_flow(frames: ArrayLike) -> tuple[Floats, Floats]:
    """Measure the motion between each frame and the next.

    Parameters
    ----------
    frames : array-like of shape (t, y, x) or (t, y, x, 3)
        Grey or RGB pictures, of any exposure.

    Returns
    -------
    flow : ndarray of shape (t - 1, y, x, 2)
        Pixels along (y, x), with the camera's motion taken out: its pan, and its zoom and roll
        where most of the picture follows them.
    camera : ndarray of shape (t - 1, 2)
        The camera's share at the picture's centre, along (y, x).

    Examples
    --------
    >>> frames = np.full((2, 48, 64), 100, np.uint8)
    >>> frames[0, 20:28, 20:28] = frames[1, 20:28, 22:30] = 200
    >>> flow, camera = ab.optical_flow(frames)
    >>> round(flow[0, 24, 20, 1]), round(flow[0, 5, 50, 1])
    (2, 0)
    """
    frames = np.require(as_frames(frames), requirements=["C", "W"])
    count, (height, width) = len(frames) - 1, frames.shape[1:]
    levels, affine = pyramid(height, width, WINDOWS["matched"]), np.zeros((2, 3), np.float32)
    flow, camera = np.empty((count, height, width, 2), np.float32), np.empty((count, 2), np.float32)
    finest = levels[0][0]
    for t, exposure in enumerate(exposures(frames)[1:]):
        measure(levels, frames[t], frames[t + 1], exposure, True, affine)
        doubt_zoom(finest, width, affine)  # only the pan is returned, so the rest would be lost
        remove_camera(finest, width, affine)
        flow[t, ..., 0], flow[t, ..., 1] = finest[V, :, :width], finest[U, :, :width]
        camera[t] = affine[::-1, 0]
    return flow, camera


@kernel
def measure(
    levels: Any, before: Any, after: Any, exposure: Floats, is_matched: bool, camera: Floats
) -> None:
    """Measure the motion between two frames, in a `pyramid` and with a row of `exposures`.

    The finest level's U and V then hold it in pixels along x and y, and `camera` its share.
    """
    last, gain, noise = len(levels) - 1, exposure[0], exposure[1]
    for plane, frame in ((BEFORE, before), (AFTER, after)):
        fill(levels, plane, frame, gain)
    for i in range(last, -1, -1):
        (data, width, _), coarser = levels[i], levels[min(i + 1, last)][0]
        scale, tries_rivals = 0 if i == last else 2, is_matched and i < last
        for j in range(3):
            camera[0, j], camera[1, j] = scale * camera[0, j], scale * camera[1, j]
        _enlarge(coarser, scale, data)
        for _ in range(1 if i == 0 or tries_rivals else 2):
            _follow(data, width)
            if tries_rivals:
                _match(levels[i], coarser, camera, 5 if i else 1, _MARGIN * noise)
            _solve(levels[i], is_matched, camera, _PRIORS[int(is_matched)] * noise**2)
            fit_camera(data, width, camera)
            if i > 0:
                doubt_camera(data, width, camera)


@kernel(inline=True)
def _coarser_flow(coarser: Floats, y: int, x: int, down: int, across: int) -> tuple[Any, Any]:
    """The coarser level's flow under a vector of pixels, or a step away from there."""
    _, height, stride = coarser.shape
    row = U * height + min(max(y // 2 + down, 0), height - 1)
    at = row * stride + x // 2 + across  # past the ends of a row lies some other flow to try
    doubled = floor(0.5 * ramp(LANES))
    return gather(coarser, at, doubled), gather(coarser, at + height * stride, doubled)


@kernel
def _enlarge(coarser: Floats, scale: int, data: Floats) -> None:
    """Start from the coarser level's flow."""
    _, height, stride = data.shape
    for y in range(height):
        for x in range(0, stride, LANES):
            u, v = _coarser_flow(coarser, y, x, 0, 0)
            store(data, (U * height + y) * stride + x, scale * u)
            store(data, (V * height + y) * stride + x, scale * v)


@kernel
def _follow(data: Floats, width: int) -> None:
    """Set CHANGE to what the flow leaves unexplained."""
    _, height, stride = data.shape
    size = height * stride
    for y in range(height):
        for x in range(0, stride, LANES):
            at = y * stride + x
            u, v = load(data, U * size + at, LANES), load(data, V * size + at, LANES)
            store(data, CHANGE * size + at, change_along(data, y, x, u, v, width))


@kernel
def _match(level: Any, coarser: Floats, camera: Floats, count: int, margin: float) -> None:
    """Try the camera's flow, then neighbours', wherever it leaves less change in the window.

    A coarse level smears a mover's flow over what lies around it, too far for a gradient step
    to undo. Within the `margin` of noise the camera's wins, and a neighbour's loses.
    """
    data, width, window = level
    _, height, stride = data.shape
    size, flat = height * stride, data.reshape(-1)
    steps = (0, 0), (0, -_REACH), (0, _REACH), (-_REACH, 0), (_REACH, 0)
    for rival in range(count):
        down, across = steps[rival]
        for y in range(height):
            for x in range(0, stride, LANES):
                at = y * stride + x
                if rival == 0:
                    u, v = camera_flow(camera, y, x, height, width)
                else:
                    u, v = _coarser_flow(coarser, y, x, down, across)
                    u, v = 2 * u, 2 * v
                change = change_along(data, y, x, u, v, width)
                store(data, at, abs(change) - abs(load(data, CHANGE * size + at, LANES)))
                store(data, size + at, change)
                store(data, 2 * size + at, u)
                store(data, 3 * size + at, v)
        filter_planes(window, flat[:size], flat[XX * size :])
        for at in range(0, size, LANES):
            wins = load(data, XX * size + at, LANES) < (-margin if rival else margin)
            for i in range(3):  # CHANGE, U and V
                held, tried = (CHANGE + i) * size + at, (1 + i) * size + at
                store(data, held, where(wins, load(data, tried, LANES), load(data, held, LANES)))


@kernel
def _solve(level: Any, is_matched: bool, camera: Floats, prior: float) -> None:
    """Take Lucas and Kanade's step: least squares in a window, on the linearised change.

    Where squared gradients fall short of `prior`, the flow stays as matched, or else follows the
    camera.
    """
    data, width, window = level
    _, height, stride = data.shape
    size, flat = height * stride, data.reshape(-1)
    for y in range(height):
        for x in range(0, stride, LANES):
            at = y * stride + x
            dx, dy = gradient(data, BEFORE, y, x, width)
            if is_matched:  # the mean gradient of both frames is right to second order
                more_x, more_y = gradient(data, CHANGE, y, x, width)
                dx, dy = dx + 0.5 * more_x, dy + 0.5 * more_y
            u, v = load(data, U * size + at, LANES), load(data, V * size + at, LANES)
            explained = dx * u + dy * v - load(data, CHANGE * size + at, LANES)
            for i, term in enumerate((dx * dx, dx * dy, dy * dy, dx * explained, dy * explained)):
                store(data, i * size + at, term)
    filter_planes(window, flat[: 5 * size], flat[XX * size :])
    for y in range(height):
        for x in range(0, stride, LANES):
            at = y * stride + x
            if is_matched:
                u, v = load(data, U * size + at, LANES), load(data, V * size + at, LANES)
            else:
                u, v = camera_flow(camera, y, x, height, width)
            xx = load(data, XX * size + at, LANES) + prior
            yy = load(data, YY * size + at, LANES) + prior
            bx = load(data, BX * size + at, LANES) + prior * u
            by = load(data, BY * size + at, LANES) + prior * v
            xy = load(data, XY * size + at, LANES)
            inverse = 1 / (xx * yy - xy * xy)
            store(data, U * size + at, (yy * bx - xy * by) * inverse)
            store(data, V * size + at, (xx * by - xy * bx) * inverse)
