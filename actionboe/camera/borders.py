"""Finding the picture inside black bars, a plain canvas, or edges drawn out to fill a frame.

All of these are rows or columns that repeat the outermost one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats

_THINNEST = 0.04  # of the frame; a thinner bar is left on
_SMALLEST = 0.12  # of the frame's height or width: a picture, and not a line of print on a bar
_RUN = 8  # pixels along a row that are averaged, which takes out most of the noise
_DIFFERING = 0.1  # the share of a row that must differ for it to be no repeat
_DRAWN_OUT = 0.65  # the most of the frame that a picture with its edges drawn out may fill
_BARENESS = 0.2  # the most that a bar's rows vary, as a share of what the picture's do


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
    if min(first.shape) < 4 * _RUN or (one := _inside(first)) == WHOLE:
        return WHOLE
    # The outline of a thing on a plain background moves, and a border does not.
    other = _inside(later, trusts=True)
    size = np.repeat([one.bottom - one.top, one.right - one.left], 2)
    growth = np.subtract(other, one) * (-1, 1, -1, 1)
    if (growth > 0.2 * size).any():
        return WHOLE
    return Box(*(pick(a, b) for pick, a, b in zip((min, max) * 2, one, other, strict=True)))


def _inside(frame: NDArray[np.uint8], trusts: bool = False) -> Box:
    grey, (height, width) = frame.astype(np.float32), frame.shape
    least = min(max(int(np.ptp(frame)) / 80, 0.4), 2)
    rows, columns = _span(_runs(grey), least), _span(_runs(grey.T), least)
    has_bars = trusts or _are_bars(grey[:, columns], rows, least)
    has_pillars = trusts or _are_bars(grey[rows].T, columns, least)
    # A lone figure on a plain background must not pass for the picture.
    is_surrounded = rows.start > 0 and columns.start > 0
    if not (has_bars or has_pillars) or (
        is_surrounded and not _is_filled(grey, rows, columns, least)
    ):
        return WHOLE
    down = (rows.start / height, rows.stop / height) if has_bars else (0, 1)
    across = (columns.start / width, columns.stop / width) if has_pillars else (0, 1)
    return Box(*down, *across)


def _runs(grey: Floats) -> Floats:
    count = grey.shape[1]
    runs = max(count // _RUN, 1)
    members = np.arange(count)[:, None] * runs // count == np.arange(runs)
    return grey @ (members / members.sum(axis=0)).astype(np.float32)


def _differing(rows: Floats, least: float) -> NDArray[np.bool_]:
    """Mark where rows differ from the outermost, by more than those do from one another."""
    outermost = rows[: max(int(_THINNEST * len(rows)), 2)]
    noise = min(np.abs(np.diff(outermost, axis=0)).mean(), 1.5 * least)
    return np.abs(rows - outermost.mean(axis=0)) > least + 2.5 * noise


def _span(runs: Floats, least: float) -> slice:
    """Return the rows between those that repeat the top ones and those that repeat the bottom."""
    count, bars = len(runs), []
    length = max(int(_SMALLEST * count), 1)
    for rows in (runs, runs[::-1]):
        differs = _differing(rows, least).mean(axis=1) > _DIFFERING
        lasts = np.convolve(differs, np.ones(length))[length - 1 :] > 0.8 * length
        bar = int(np.argmax(differs & lasts))
        bars.append(bar if bar > max(_THINNEST * count, 2) else 0)
    return slice(bars[0], count - bars[1]) if sum(bars) + length < count else slice(0, count)


def _are_bars(grey: Floats, span: slice, least: float) -> bool:
    """Say whether the rows outside `span` are bars, and not a clear sky or a shadow."""
    if span == slice(0, len(grey)):
        return False
    runs = _runs(grey)
    sides = [side for side in ((runs, span.start), (runs[::-1], len(runs) - span.stop)) if side[1]]
    if max(_variation(rows[:bar]) for rows, bar in sides) > _BARENESS * _variation(runs[span]):
        return False
    shades = np.array([np.median(rows[:bar], axis=0) for rows, bar in sides])
    if np.ptp(np.percentile(shades, [10, 90])) > 3 * least:
        # These are edges drawn out, unless they are thin: a strip of any scene may look so.
        return len(sides) == 2 and span.stop - span.start < _DRAWN_OUT * len(runs)
    # Plain bars end on a line. One alone must also be black.
    line = np.mean([_differing(rows, least)[bar + 1].mean() for rows, bar in sides])
    return bool(line > 0.4 if len(sides) == 2 else line > 0.9 and shades.mean() <= 16)


def _variation(rows: Floats) -> float:
    """How far a typical row is from the mean of all, so that print on a bar counts for little."""
    smooth = (rows[2:] + rows[1:-1] + rows[:-2]) / 3
    return float(np.median(np.abs(smooth - np.median(smooth, axis=0)).mean(axis=1)))


def _is_filled(grey: Floats, rows: slice, columns: slice, least: float) -> bool:
    inner = grey[rows, columns][2:-2, 2:-2]
    return bool(np.mean(np.abs(inner - grey[0, 0]) > least) > 0.6 and inner.std() > least)
