"""Dense optical flow, with the camera's share of it found and taken out.

The flow is Lucas and Kanade's, coarse to fine, solved for the whole displacement at each step
(Le Besnerais and Champagnat, 2005). The camera is the affine motion that most of the picture
follows. Where the picture has no texture to go by, the flow falls back on the camera's.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from actionboe.core.arrays import Floats
from actionboe.numerics.filters import SpatialFilter, filter_planes, gaussian_taps, planes
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    LANES,
    floor,
    gather,
    load,
    maximum,
    minimum,
    pair_sums,
    ramp,
    splat,
    store,
    total,
    where,
)
from actionboe.video.clips import as_frames

# The planes of one pyramid level. The first three are scratch, and a spare one comes last, so
# kernels may read a little past any other. Those filtered together lie together.
BEFORE, AFTER, DX, DY, U, V, XX, XY, YY, BX, BY, _SPARE = range(3, 15)
_HALF, _PAIRS = LANES // 2, 2 * LANES
_COARSEST = 12  # rows
_WINDOW = 1.5  # standard deviation, in each level's pixels
_PRIOR = 2.0  # a squared gradient, in grey levels, below which a pixel has little say
_OUTLIER = 0.1  # in each level's pixels
_CAMERA_SPREAD = 0.2  # of its voters across the picture; an even spread has 0.29 widths
_CAMERA_LEAD = 0.04  # the share of pixels by which a moving camera must outvote a still one
_NOISE = 1.5  # grey levels by which a pixel must prefer one of the two to vote
_CAMERA_ROWS = 16  # sampled for the camera's fit


def pyramid(height: int, width: int) -> tuple[Any, ...]:
    """Allocate what `advance` works in: for each level its planes, width and window."""
    levels: list[Any] = []
    while not levels or (height >= _COARSEST and width > 1):
        window = SpatialFilter(height, width, gaussian_taps(_WINDOW))
        levels.append((planes(_SPARE + 1, height, width), width, window.plan))
        height, width = height // 2, width // 2
    return tuple(levels)


def optical_flow(frames: ArrayLike) -> tuple[Floats, Floats]:
    """Measure the motion between each frame and the next.

    Returns
    -------
    flow : ndarray of shape (t - 1, y, x, 2)
        Pixels along (y, x), with the camera's motion taken out.
    camera : ndarray of shape (t - 1, 2)
        The camera's share at the picture's centre, along (y, x).
    """
    frames = np.require(as_frames(frames), requirements="W")
    levels, affine = pyramid(*frames.shape[1:]), np.zeros((2, 3), np.float32)
    flow, camera = np.empty((*frames.shape, 2), np.float32), np.empty((len(frames), 2), np.float32)
    for t, frame in enumerate(frames):
        advance(levels, frame, affine)
        flow[t] = np.moveaxis(levels[0][0][[V, U], :, : frames.shape[2]], 0, 2)
        camera[t] = affine[::-1, 0]
    return flow[1:], camera[1:]


@kernel
def advance(levels: Any, frame: Any, camera: Floats) -> None:
    """Take the next frame into a `pyramid`, and measure the motion from the one before.

    The finest level's U and V then hold it in pixels along x and y, less the camera's. That is
    ``camera @ (1, x, y)``, with x and y from the centre in picture heights.
    """
    for i in range(len(levels)):
        data = levels[i][0]
        size = data[0].size
        for at in range(0, size, LANES):
            store(data, BEFORE * size + at, load(data, AFTER * size + at, LANES))
        if i > 0:
            _halve(levels[i - 1][0], data)
            continue
        for y in range(len(frame)):
            row, target = frame[y], data[AFTER, y]
            for x in range(row.size):
                target[x] = row[x]
    last = len(levels) - 1
    for i in range(last, -1, -1):
        gain = 0 if i == last else 2
        for j in range(3):
            camera[0, j], camera[1, j] = gain * camera[0, j], gain * camera[1, j]
        _refine(levels[i], levels[min(i + 1, last)][0], gain, i == 0, camera)
    _remove_camera(levels[0][0], levels[0][1], camera)


@kernel
def _halve(finer: Floats, data: Floats) -> None:
    _, height, stride = data.shape
    for y in range(height):
        above = (AFTER * finer.shape[1] + 2 * y) * finer.shape[2]
        for x in range(0, stride, LANES):
            rows = load(finer, above + 2 * x, _PAIRS) + load(
                finer, above + finer.shape[2] + 2 * x, _PAIRS
            )
            store(data, (AFTER * height + y) * stride + x, 0.25 * pair_sums(rows))


@kernel(inline=True)
def gradient(data: Floats, plane: int, y: int, x: int, width: int) -> tuple[Any, Any]:
    """Central differences along x and y for a vector of pixels; 0 on the border and past it."""
    _, height, stride = data.shape
    at, columns = (plane * height + y) * stride + x, ramp(LANES) + x
    scale = where((columns > 0) & (columns < width - 1), 0.5 if 0 < y < height - 1 else 0.0, 0)
    dx = load(data, at + 1, LANES) - load(data, at - 1, LANES)
    return scale * dx, scale * (load(data, at + stride, LANES) - load(data, at - stride, LANES))


@kernel(inline=True)
def camera_flow(camera: Floats, y: int, x: int, height: int, width: int) -> tuple[Any, Any]:
    """The camera's motion along x and y for a vector of pixels."""
    across, down = (ramp(LANES) + (x - (width - 1) / 2)) * (1 / height), (y + 0.5) / height - 0.5
    u = camera[0, 1] * across + (camera[0, 0] + camera[0, 2] * down)
    return u, camera[1, 1] * across + (camera[1, 0] + camera[1, 2] * down)


@kernel(inline=True)
def change_along(data: Floats, y: int, x: int, u: Any, v: Any, width: int) -> Any:
    """The next frame at (x + u, y + v) less this one at (x, y); 0 where that leaves the picture."""
    _, height, stride = data.shape
    to_x, to_y = ramp(LANES) + x + u, v + y
    inside_x, inside_y = minimum(maximum(to_x, 0), width - 1), minimum(maximum(to_y, 0), height - 1)
    left, top = floor(inside_x), floor(inside_y)
    corner, start = top * stride + left, AFTER * height * stride
    rightward = inside_x - left
    upper, lower = gather(data, start, corner), gather(data, start + stride, corner)
    upper += rightward * (gather(data, start + 1, corner) - upper)
    lower += rightward * (gather(data, start + stride + 1, corner) - lower)
    change = (
        upper
        + (inside_y - top) * (lower - upper)
        - load(data, (BEFORE * height + y) * stride + x, LANES)
    )
    return where(abs(to_x - inside_x) + abs(to_y - inside_y) < 0.5, change, 0)


@kernel
def _refine(level: Any, coarser: Floats, gain: int, is_finest: bool, camera: Floats) -> None:
    data, width, window = level
    _, height, stride = data.shape
    size, flat = height * stride, data.reshape(-1)
    for y in range(height):
        for x in range(0, stride, LANES):
            at = y * stride + x
            dx, dy = gradient(data, BEFORE, y, x, width)
            store(data, DX * size + at, dx)
            store(data, DY * size + at, dy)
            store(data, at, dx * dx)
            store(data, size + at, dx * dy)
            store(data, 2 * size + at, dy * dy)
            below = min(y // 2, coarser.shape[1] - 1) * coarser.shape[2] + x // 2
            for plane in (U, V):
                start = plane * coarser.shape[1] * coarser.shape[2] + below
                store(
                    data, plane * size + at, gain * gather(coarser, start, floor(0.5 * ramp(LANES)))
                )
    filter_planes(window, flat[: 3 * size], flat[XX * size :])
    for _ in range(1 if is_finest else 2):
        for y in range(height):
            for x in range(0, stride, LANES):
                at = y * stride + x
                dx, dy = load(data, DX * size + at, LANES), load(data, DY * size + at, LANES)
                u, v = load(data, U * size + at, LANES), load(data, V * size + at, LANES)
                explained = dx * u + dy * v - change_along(data, y, x, u, v, width)
                store(data, at, dx * explained)
                store(data, size + at, dy * explained)
        filter_planes(window, flat[: 2 * size], flat[BX * size :])
        for y in range(height):
            for x in range(0, stride, LANES):
                at = y * stride + x
                u, v = camera_flow(camera, y, x, height, width)
                xx, yy = (
                    load(data, XX * size + at, LANES) + _PRIOR,
                    load(data, YY * size + at, LANES) + _PRIOR,
                )
                bx, by = (
                    load(data, BX * size + at, LANES) + _PRIOR * u,
                    load(data, BY * size + at, LANES) + _PRIOR * v,
                )
                xy = load(data, XY * size + at, LANES)
                inverse = 1 / (xx * yy - xy * xy)
                store(data, U * size + at, (yy * bx - xy * by) * inverse)
                store(data, V * size + at, (xx * by - xy * bx) * inverse)
        _fit_camera(data, width, camera)
        if not is_finest:
            _doubt_camera(data, width, camera)


@kernel
def _fit_camera(data: Floats, width: int, camera: Floats) -> None:
    """Refit the affine motion by reweighted least squares, ever less tolerant of outliers."""
    _, height, stride = data.shape
    step = max(height // _CAMERA_ROWS, 1)
    for tolerance in (4 * _OUTLIER, 2 * _OUTLIER, _OUTLIER):
        w = wx = wy = wxx = wyy = u1 = ux = uy = v1 = vx = vy = splat(0, LANES)
        for y in range(step // 2, height, step):
            down = (y + 0.5) / height - 0.5
            for x in range(0, width, LANES):
                across = (ramp(LANES) + (x - (width - 1) / 2)) * (1 / height)
                u, v = camera_flow(camera, y, x, height, width)
                u = load(data, (U * height + y) * stride + x, LANES) - u
                v = load(data, (V * height + y) * stride + x, LANES) - v
                weight = where(ramp(LANES) < width - x, 1 / (u * u + v * v + tolerance**2), 0)
                u, v = weight * u, weight * v
                w, wx, wy = w + weight, wx + weight * across, wy + weight * down
                wxx, wyy = wxx + weight * across * across, wyy + weight * down * down
                u1, ux, uy = u1 + u, ux + u * across, uy + u * down
                v1, vx, vy = v1 + v, vx + v * across, vy + v * down
        mass = total(w)
        mid_x, mid_y = total(wx) / mass, total(wy) / mass
        spread_x, spread_y = (
            total(wxx) / mass - mid_x**2 + 0.01,
            total(wyy) / mass - mid_y**2 + 0.01,
        )
        for axis, (s1, sx, sy) in enumerate(((u1, ux, uy), (v1, vx, vy))):
            mean = total(s1) / mass
            slope_x = (total(sx) / mass - mean * mid_x) / spread_x
            slope_y = (total(sy) / mass - mean * mid_y) / spread_y
            camera[axis, 0] += mean - slope_x * mid_x - slope_y * mid_y
            camera[axis, 1] += slope_x
            camera[axis, 2] += slope_y


@kernel
def _doubt_camera(data: Floats, width: int, camera: Floats) -> None:
    """Hold the camera still unless its motion explains places all across the picture better.

    Against a blank wall the actor is the only texture, and would otherwise pass for the camera.
    """
    _, height, stride = data.shape
    step, rows = max(height // _CAMERA_ROWS, 1), 0
    votes = against = sums = squares = splat(0, _HALF)
    # Neighbouring pixels vote as a pair, by their difference, which shadows and exposure spare.
    signs = 1 - 2 * (ramp(LANES) - 2 * floor(0.5 * ramp(LANES)))
    for y in range(step // 2, height, step):
        for x in range(0, width, LANES):
            before = (BEFORE * height + y) * stride + x
            change = load(data, before + height * stride, LANES) - load(data, before, LANES)
            u, v = camera_flow(camera, y, x, height, width)
            moved = abs(pair_sums(signs * change_along(data, y, x, u, v, width)))
            still = abs(pair_sums(signs * change))
            across = (2 * ramp(_HALF) + (x + 1)) * (1 / width)
            vote = where((2 * moved + _NOISE < still) & (across < 1), 1, 0)
            votes, sums, squares = (
                votes + vote,
                sums + vote * across,
                squares + vote * across * across,
            )
            against += where((2 * still + _NOISE < moved) & (across < 1), 1, 0)
        rows += 1
    count = total(votes) + 1e-6
    variance = total(squares) / count - (total(sums) / count) ** 2
    if count - total(against) < _CAMERA_LEAD * rows * width / 2 or variance < _CAMERA_SPREAD**2:
        for j in range(3):
            camera[0, j] = camera[1, j] = 0


@kernel
def _remove_camera(data: Floats, width: int, camera: Floats) -> None:
    _, height, stride = data.shape
    for y in range(height):
        for x in range(0, stride, LANES):
            u, v = camera_flow(camera, y, x, height, width)
            for plane, motion in ((U, u), (V, v)):
                at = (plane * height + y) * stride + x
                store(data, at, load(data, at, LANES) - motion)
