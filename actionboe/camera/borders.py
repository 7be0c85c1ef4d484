"""Finding the picture inside black bars, a plain canvas, or edges drawn out to fill a frame.

All of these are rows or columns that repeat the outermost one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_THINNEST = 0.04  # of the frame; a thinner bar is left on
_SMALLEST = 0.12  # of the frame's height or width: a picture, and not a line of print on a bar
_BARENESS = 0.2  # the most detail that a bar has, as a share of the picture's
_DIFFERING = 0.1  # the share of a row's pixels that must differ for it to be no repeat


class Box(NamedTuple):
    """A rectangle, as shares of a picture's height and width."""

    top: float
    bottom: float
    left: float
    right: float


WHOLE = Box(0, 1, 0, 1)


def is_blank(frame: NDArray[np.uint8]) -> bool:
    """Say whether a frame is of one grey level, as in a lead-in."""
    return bool(np.ptp(frame) <= 4)


def find_picture(first: NDArray[np.uint8], later: NDArray[np.uint8]) -> Box:
    """Return the part of two frames of a clip that is not border."""
    one = _inside(first)
    other = one if one == WHOLE else _inside(later)
    size = np.repeat([one.bottom - one.top, one.right - one.left], 2)
    # The outline of a thing on a plain background moves, and a border does not.
    if other == WHOLE or (np.abs(np.subtract(one, other)) > 0.1 * size).any():
        return WHOLE
    return Box(*(pick(a, b) for pick, a, b in zip((min, max) * 2, one, other, strict=True)))


def _inside(frame: NDArray[np.uint8]) -> Box:
    grey, (height, width) = frame.astype(np.int16), frame.shape
    tolerance = min(max(int(np.ptp(frame)) // 64, 1), 3)
    rows, columns = _span(grey, tolerance), _span(grey.T, tolerance)
    has_bars = _are_bars(grey[:, columns], rows, tolerance)
    has_pillars = _are_bars(grey[rows].T, columns, tolerance)
    # Without these two checks, a lone figure on a plain background would pass for the picture.
    is_surrounded = rows.start > 0 and columns.start > 0
    if not (has_bars or has_pillars) or (is_surrounded and not (has_bars and has_pillars)):
        return WHOLE
    if grey[rows, columns][1:-1:4, 1:-1:4].std() <= tolerance / 2:
        return WHOLE
    down = (rows.start / height, rows.stop / height) if has_bars else (0, 1)
    across = (columns.start / width, columns.stop / width) if has_pillars else (0, 1)
    return Box(*down, *across)


def _span(grey: NDArray[np.int16], tolerance: int) -> slice:
    """Return the rows between those that repeat the top one and those that repeat the bottom."""
    count, bars = len(grey), []
    run, thinnest = max(int(_SMALLEST * count), 1), int(_THINNEST * count)
    for rows in (grey, grey[::-1]):
        bar = 0
        if np.mean(np.abs(rows[thinnest] - rows[0]) > tolerance) < 0.5:  # most frames end here
            differs = np.mean(np.abs(rows - rows[0]) > tolerance, axis=1) > _DIFFERING
            bar = int(np.argmax(np.convolve(differs, np.ones(run), "valid") == run))
        bars.append(bar if bar > max(thinnest, 2) else 0)
    return slice(bars[0], count - bars[1]) if sum(bars) + run < count else slice(0, count)


def _are_bars(grey: NDArray[np.int16], span: slice, tolerance: int) -> bool:
    """Say whether the rows outside `span` are bars, and not a clear sky or a shadow."""
    depth = (span.stop - span.start) // 6 + 2
    sides = [side for side in ((grey, span.start), (grey[::-1], len(grey) - span.stop)) if side[1]]
    if not sides:
        return False
    outside = np.mean([_detail(rows[: bar - 1]) for rows, bar in sides])
    if outside > _BARENESS * _detail(grey[span]):
        return False
    edges = [np.abs(rows[bar : bar + depth] - rows[0]) > tolerance for rows, bar in sides]
    if len(sides) == 1:  # a bar on one side only must be black and end on a line
        return bool(np.median(sides[0][0][0]) <= 16 and edges[0][:2].any(axis=0).mean() > 0.9)
    return bool(np.mean([edge.any(axis=0).mean() for edge in edges]) > 0.5)


def _detail(rows: NDArray[np.int16]) -> float:
    """How much a typical row differs from the next; a line of print on a bar does not count."""
    return float(np.median(np.abs(np.diff(rows, axis=0)).mean(axis=1)))
