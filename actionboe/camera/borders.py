"""Finding the picture inside black bars, a plain canvas, or what else fills a frame around it.

Those are rows or columns that repeat the outermost one, or else a blurred enlargement.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from numpy.typing import NDArray

from actionboe.camera.patches import middle
from actionboe.core.arrays import Floats

_THINNEST = 0.04  # of the frame; a thinner bar is left on
_SMALLEST = 0.12  # of the frame's height or width: a picture, and not a line of print on a bar
_RUN = 8  # pixels along a row that are averaged, which takes out most of the noise
_DIFFERING = 0.1  # the share of a row that must differ for it to be no repeat
_DRAWN_OUT = 0.35  # the least of the frame that edges drawn out are taken to fill
_THINNEST_BLUR = 0.1  # of the frame
_EDGE = 4  # rows over which the edge between the blur and the picture may spread
_SHARPER = 6  # the picture's edge, over the detail in the blur beyond
_ALIKE = 0.7  # the correlation of that blur with the picture
_ROUNDING = 0.1  # grey levels
_BLACK = 18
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
    if min(first.shape) < 4 * _RUN:
        return WHOLE
    grey = first.astype(np.float32)
    down, across = _blur_depth(grey), _blur_depth(grey.T)
    if down or across:  # the picture within may have bars of its own
        inner = np.s_[down : len(grey) - down, across : grey.shape[1] - across]
        pixels = np.multiply(
            find_picture(first[inner], later[inner]), np.repeat(grey[inner].shape, 2)
        )
        return Box(*(pixels + np.repeat([down, across], 2)) / np.repeat(grey.shape, 2))
    least = min(max(int(np.ptp(first)) / 80, 0.4), 2)
    rows, columns = _span(grey, least), _span(grey.T, least)
    # A lone figure on a plain background must not pass for the picture. It does not fill its
    # bounds, and it moves out of them.
    if rows.start and columns.start and not _is_filled(grey, rows, columns, least):
        return WHOLE
    edges: list[float] = []
    for part, span, other in ((grey[:, columns], rows, later), (grey[rows].T, columns, later.T)):
        bars = _bars(part, span, least)
        if any(bars):
            then = _span(other.astype(np.float32), least)
            growth = max(span.start - then.start, then.stop - span.stop)
            if growth > 0.2 * (span.stop - span.start):
                return WHOLE
        edges += [bars[0] / len(part), 1 - bars[1] / len(part)]
    return Box(*edges)


def _blur_depth(grey: Floats) -> int:
    """Count the rows, at the top and again at the bottom, that are a blurred fill."""
    bends = np.abs(np.diff(_runs(grey), 2, axis=0))
    depths = np.arange(
        int(_THINNEST_BLUR * len(grey)), int((1 - _SMALLEST) * len(grey) / 2) - _EDGE
    )
    is_edge = np.ones(len(depths), bool)
    # The median along a row passes over a figure, and leaves a line that spans the picture.
    lines, squares = middle(bends, 1), bends.mean(axis=1) ** 2
    for inwards in (1, -1):
        line = lines[::inwards][depths + np.arange(3)[:, None]].max(axis=0)
        detail = np.sqrt(np.cumsum(squares[::inwards])[depths - 3] / (depths - 2))
        is_edge &= line > _SHARPER * (detail + _ROUNDING)
    edges = depths[np.diff(is_edge, prepend=0) > 0] + _EDGE  # the first rows surely inside
    return next((depth for depth in edges.tolist() if _is_enlargement(grey, depth)), 0)


def _is_enlargement(grey: Floats, depth: int) -> bool:
    """Say whether the outer rows show the inner ones enlarged. Plain walls by a door do not."""
    scale, outer = 1 - 2 * depth / len(grey), np.r_[: depth - _EDGE, _EDGE - depth : 0]
    y, x = (((np.arange(n) - n / 2) * scale + n / 2).astype(int) for n in grey.shape)
    fill, enlarged = (_runs(_runs(each[outer]).T) for each in (grey, grey[y][:, x]))
    # A lamp's fall-off looks like its own enlargement, so only what is left beside it counts.
    across, down = np.meshgrid(
        np.linspace(-1, 1, len(fill)), _runs(outer[None] / len(grey) % 1), indexing="ij"
    )
    smooth = polyvander2d(across.ravel(), down.ravel(), (2, 2))
    both = np.column_stack([fill.ravel(), enlarged.ravel()])
    fill, enlarged = (both - smooth @ np.linalg.lstsq(smooth, both)[0]).T
    return bool(np.mean(fill * enlarged) > _ALIKE * fill.std() * enlarged.std() + _ROUNDING)


def _runs(grey: Floats) -> Floats:
    return grey @ _averaging(grey.shape[1])


@lru_cache(maxsize=16)
def _averaging(count: int) -> Floats:
    runs = max(count // _RUN, 1)
    members = np.arange(count)[:, None] * runs // count == np.arange(runs)
    return (members / members.sum(axis=0)).astype(np.float32)


def _differing(rows: Floats, least: float) -> NDArray[np.bool_]:
    """Mark where rows differ from the outermost, by more than those do from one another."""
    outermost = rows[: max(int(_THINNEST * len(rows)), 2)]
    noise = min(np.abs(np.diff(outermost, axis=0)).mean(), 1.5 * least)
    return np.abs(rows - outermost.mean(axis=0)) > least + 2.5 * noise


def _span(grey: Floats, least: float) -> slice:
    """Return the rows between those that repeat the top ones and those that repeat the bottom."""
    runs, count, bars = _runs(grey), len(grey), []
    length = max(int(_SMALLEST * count), 1)
    for rows in (runs, runs[::-1]):
        differs = _differing(rows, least).mean(axis=1) > _DIFFERING
        lasts = np.convolve(differs, np.ones(length))[length - 1 :] > 0.8 * length
        bar = int(np.argmax(differs & lasts))
        bars.append(bar if bar > max(_THINNEST * count, 2) else 0)
    return slice(bars[0], count - bars[1]) if sum(bars) + length < count else slice(0, count)


def _bars(grey: Floats, span: slice, least: float) -> list[int]:
    """Measure the bars on each side of `span`; they are 0 if it is only a clear sky or a shadow."""
    bars, none = [span.start, len(grey) - span.stop], [0, 0]
    if bars == none:
        return none
    runs = _runs(grey)
    sides = {side: rows for side, rows in enumerate((runs, runs[::-1])) if bars[side]}
    outside = [rows[: bars[side]] for side, rows in sides.items()]
    if max(map(_variation, outside)) > _BARENESS * _variation(runs[span]):
        return none
    shades = np.sort([middle(rows) for rows in outside], axis=None)
    if shades[-1 - len(shades) // 10] - shades[len(shades) // 10] > 3 * least:
        # These are edges drawn out, unless they are thin: a strip of any scene may look so.
        return bars if all(bars) and sum(bars) > _DRAWN_OUT * len(runs) else none
    # Plain bars end on a line, which a codec's ripples may precede. One alone must also be black.
    lines = []
    for side, rows in sides.items():
        near = slice(bars[side], bars[side] + len(rows) // 20 + 2)
        steps = np.abs(rows[near] - middle(shades)).mean(axis=1)
        bars[side] += int(np.argmax(steps > 0.4 * steps.max()))
        lines.append(_differing(rows, least)[bars[side] + 1].mean())
    if not all(bars):
        return bars if lines[0] > 0.9 and middle(shades) <= _BLACK else none
    # A bar that fades into a dark part of the picture is taken to be no thicker than the other.
    bars = [bar if line > 0.4 else min(bars) for bar, line in zip(bars, lines, strict=True)]
    return bars if np.mean(lines) > 0.4 else none


def _variation(rows: Floats) -> float:
    """How far a typical row is from the mean of all, so that print on a bar counts for little."""
    smooth = (rows[2:] + rows[1:-1] + rows[:-2]) / 3
    return float(middle(np.abs(smooth - middle(smooth)).mean(axis=1)))


def _is_filled(grey: Floats, rows: slice, columns: slice, least: float) -> bool:
    inner = grey[rows, columns][2:-2, 2:-2]
    return bool(np.mean(np.abs(inner - grey[0, 0]) > least) > 0.6 and inner.std() > least)
