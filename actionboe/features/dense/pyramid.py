"""Two frames at several scales, and what kernels read from them a vector of pixels at a time."""

from typing import Any

from actionboe.core.arrays import Floats
from actionboe.numerics.filters import SpatialFilter, central_differences, gaussian_taps, planes
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import (
    LANES,
    bits,
    floor,
    gather_pairs,
    load,
    maximum,
    minimum,
    pair_sums,
    ramp,
    store,
    where,
)

# The planes of one level. The first five are scratch, and a spare one comes last, so kernels may
# read a little past any other. Those filtered or replaced together lie together.
BEFORE, AFTER, CHANGE, U, V, XX, XY, YY, BX, BY, _SPARE = range(5, 16)
_PAIRS = 2 * LANES
_COARSEST = 12  # rows


def pyramid(height: int, width: int, sigma: float) -> tuple[Any, ...]:
    """Allocate each level's planes, with its width and a Gaussian window; the finest first."""
    levels: list[Any] = []
    while not levels or (height >= _COARSEST and width > 1):
        window = SpatialFilter(height, width, gaussian_taps(sigma))
        levels.append((planes(_SPARE + 1, height, width), width, window.plan))
        height, width = height // 2, width // 2
    return tuple(levels)


@kernel
def fill(levels: Any, plane: int, frame: Any, gain: float) -> None:
    """Write a frame, times `gain`, into one plane of every level."""
    for y in range(len(frame)):
        row, target = frame[y], levels[0][0][plane, y]
        for x in range(row.size):
            target[x] = gain * row[x]
    for i in range(1, len(levels)):
        _halve(levels[i - 1][0], levels[i][0], plane)


@kernel
def _halve(finer: Floats, data: Floats, plane: int) -> None:
    _, height, stride = data.shape
    for y in range(height):
        above = (plane * finer.shape[1] + 2 * y) * finer.shape[2]
        for x in range(0, stride, LANES):
            rows = load(finer, above + 2 * x, _PAIRS) + load(
                finer, above + finer.shape[2] + 2 * x, _PAIRS
            )
            store(data, (plane * height + y) * stride + x, 0.25 * pair_sums(rows))


@kernel(inline=True)
def gradient(data: Floats, plane: int, y: int, x: int, width: int) -> tuple[Any, Any]:
    """The gradient along x and y for a vector of pixels; 0 on the border and past it."""
    _, height, stride = data.shape
    at, columns = (plane * height + y) * stride + x, ramp(LANES) + x
    scale = where((columns > 0) & (columns < width - 1), 0.5 if 0 < y < height - 1 else 0.0, 0)
    dy, dx = central_differences(data, at, y, x, height, width, stride)
    return scale * dx, scale * dy


@kernel(inline=True)
def change_along(data: Floats, y: int, x: int, u: Any, v: Any, width: int) -> Any:
    """The next frame at (x + u, y + v) less this one at (x, y); 0 where that leaves the picture."""
    _, height, stride = data.shape
    to_x, to_y = ramp(LANES) + x + u, v + y
    inside_x, inside_y = minimum(maximum(to_x, 0), width - 1), minimum(maximum(to_y, 0), height - 1)
    at, across, down = (AFTER * height + y) * stride + x, inside_x - (ramp(LANES) + x), inside_y - y
    if bits(maximum(abs(across), abs(down)) > 1):
        left, top = floor(inside_x), floor(inside_y)
        corner, start = top * stride + left, AFTER * height * stride
        near, near_side = gather_pairs(data, start, corner)
        far, far_side = gather_pairs(data, start + stride, corner)
        across, down = inside_x - left, inside_y - top
    else:  # most pixels go less than one, and whole vectors load far faster than scattered values
        near, near_side = _with_side(data, at, across)
        above, above_side = _with_side(data, at - stride, across)
        far, far_side = _with_side(data, at + stride, across)
        far, far_side = where(down < 0, above, far), where(down < 0, above_side, far_side)
        across, down = abs(across), abs(down)
    near += across * (near_side - near)
    far += across * (far_side - far)
    change = near + down * (far - near) - load(data, (BEFORE * height + y) * stride + x, LANES)
    return where(abs(to_x - inside_x) + abs(to_y - inside_y) < 0.5, change, 0)


@kernel(inline=True)
def _with_side(data: Floats, at: int, across: Any) -> tuple[Any, Any]:
    """A vector of pixels, and their neighbours on the side that `across` points to."""
    sides = where(across < 0, load(data, at - 1, LANES), load(data, at + 1, LANES))
    return load(data, at, LANES), sides
