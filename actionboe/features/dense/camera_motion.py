"""The camera's share of the flow: the affine motion that most of the picture follows.

A `camera` is a (2, 3) array. ``camera @ (1, x, y)`` is its motion in pixels along x and y, with x
and y from the centre in picture heights.
"""

from typing import Any

from actionboe.core.arrays import Floats
from actionboe.features.dense.pyramid import BEFORE, CHANGE, U, V, change_along
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, floor, load, pair_sums, ramp, splat, store, total, where

_HALF = LANES // 2
_OUTLIER = 0.1  # in each level's pixels
_FOLLOWS = 0.3  # pixels by which a place's flow may differ from the camera's
_SPREAD = 0.2  # of its voters across the picture; an even spread has 0.29 widths
_LEAD = 0.04  # the share of pixels by which a moving camera must outvote a still one
_NOISE = 1.5  # grey levels by which a pixel must prefer one of the two to vote
_ROWS = 16  # sampled for the fit


@kernel(inline=True)
def camera_flow(camera: Floats, y: int, x: int, height: int, width: int) -> tuple[Any, Any]:
    """The camera's motion along x and y for a vector of pixels."""
    across, down = (ramp(LANES) + (x - (width - 1) / 2)) * (1 / height), (y + 0.5) / height - 0.5
    u = camera[0, 1] * across + (camera[0, 0] + camera[0, 2] * down)
    return u, camera[1, 1] * across + (camera[1, 0] + camera[1, 2] * down)


@kernel
def fit_camera(data: Floats, width: int, camera: Floats) -> None:
    """Refit the affine motion by reweighted least squares, ever less tolerant of outliers."""
    _, height, stride = data.shape
    step = max(height // _ROWS, 1)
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
def doubt_camera(data: Floats, width: int, camera: Floats) -> None:
    """Hold the camera still unless its motion explains places all across the picture better.

    Against a blank wall the actor is the only texture, and would otherwise pass for the camera.
    """
    _, height, stride = data.shape
    step, rows = max(height // _ROWS, 1), 0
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
    if count - total(against) < _LEAD * rows * width / 2 or variance < _SPREAD**2:
        for j in range(3):
            camera[0, j] = camera[1, j] = 0


@kernel
def doubt_zoom(data: Floats, width: int, camera: Floats) -> None:
    """Keep only the camera's pan, unless most of the picture follows its zoom and roll too.

    Otherwise they are a compromise between things at several depths, or an actor who comes near.
    """
    _, height, stride = data.shape
    step, lead = max(height // _ROWS, 1), splat(0, LANES)
    for y in range(step // 2, height, step):
        for x in range(0, width, LANES):
            u, v = camera_flow(camera, y, x, height, width)
            u = load(data, (U * height + y) * stride + x, LANES) - u
            v = load(data, (V * height + y) * stride + x, LANES) - v
            vote = where(u * u + v * v < _FOLLOWS**2, 1, -1)
            lead += where(ramp(LANES) < width - x, vote, 0)
    if total(lead) < 0:
        camera[0, 1] = camera[0, 2] = camera[1, 1] = camera[1, 2] = 0


@kernel
def remove_camera(data: Floats, width: int, camera: Floats) -> None:
    """Subtract the camera's motion from the flow, and set CHANGE to what it does not explain."""
    _, height, stride = data.shape
    for y in range(height):
        for x in range(0, stride, LANES):
            u, v = camera_flow(camera, y, x, height, width)
            store(data, (CHANGE * height + y) * stride + x, change_along(data, y, x, u, v, width))
            for plane, motion in ((U, u), (V, v)):
                at = (plane * height + y) * stride + x
                store(data, at, load(data, at, LANES) - motion)
