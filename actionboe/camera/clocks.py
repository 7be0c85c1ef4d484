"""Finding burnt-in clocks and counters that change as often as motion would.

In each second, every small spot that keeps changing is judged by how like print it is. No one sign
settles that, so nine are multiplied.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from actionboe.camera.patches import shrinkage, thumbnails
from actionboe.core.arrays import Floats, Indices
from actionboe.numerics.jit import kernel

Grey = NDArray[np.uint8]

_ROWS = 120  # of the pictures that are searched, roughly
_RATE = 12.5  # the most pictures a second that are compared
_CHANGE = 0.06  # of the brightest pixel
_TALLEST = 0.12  # of the picture's height
_AROUND = 4  # rows above and below a spot that show its surroundings, but for the nearest
_BUSY = 0.15  # of the picture; beside this much motion a clock hardly counts
_MOST_SPOTS = 32
_LINE = 4  # a spot's heights to the left of it, in which more print is sought
_LIKENESS = (0.25, 0.16)  # needed of up to 6 pictures, and of 12, which mislead less
_IN_LINE = 3  # the factor on a spot's likeness if that is all print
_TINY = 1e-3


def clock_reach(fps: float) -> int:
    """How many frames on each side of a frame `find_clocks` looks at."""
    return math.ceil(fps) + 1


def find_clocks(
    frames: Grey, times: NDArray[np.float64], fps: float, first: int
) -> Iterator[tuple[slice, slice, slice]]:
    """Yield the frames, rows and columns of changing print. `first` numbers ``frames[0]``."""
    length, factor = clock_reach(fps) - 1, shrinkage(frames, _ROWS)
    if factor > 1:
        frames = thumbnails(frames, _ROWS)[..., : frames.shape[2] // factor].astype(np.uint8)
    for start in range(-(first % length), len(frames), length):
        since = max(min(start, len(frames) - length) - 1, 0)
        taken = np.arange(since, min(since + length + 1, len(frames)), max(int(fps / _RATE), 1))
        pictures = frames[taken[np.diff(times[taken], prepend=-np.inf) > 0]]
        for top, bottom, left, right in _changing_print(pictures):
            left = max(left - (bottom - top), 0)  # slower digits come before
            yield (
                slice(max(start, 0), start + length),
                slice(max(top - 1, 0) * factor, (bottom + 1) * factor),
                slice(left * factor, (right + 1) * factor),
            )


def _changing_print(pictures: Grey) -> Iterator[tuple[int, int, int, int]]:
    count, height, width = pictures.shape
    counts, white = np.zeros((height, width), np.uint8), int(pictures.max())
    _count_changes(pictures, np.uint8(math.ceil(_CHANGE * white)), counts)
    spots, least = np.empty((_MOST_SPOTS, 4), np.int64), max((count - 1) // 4, 1)
    if np.count_nonzero(counts >= least) > _BUSY * counts.size:
        return
    found = _find_spots(counts, least, int(_TALLEST * height) + 1, spots)
    for top, bottom, left, right in spots[:found].tolist():
        first, start = max(top - _AROUND, 0), max(left - _LINE * (bottom - top), 0)
        crop = pictures[:, first : bottom + _AROUND, start : right + 1].astype(np.float32)
        if _is_print(crop, slice(top - first, bottom - first), left - start, white):
            yield top, bottom, left, right


def _is_print(crop: Floats, rows: slice, left: int, white: int) -> bool:
    """Judge the spot in some `rows` of a crop, from column `left` to the last but one."""
    spot, quartile, lag = crop[:, rows, left:-1], -max((len(crop) - 1) // 4, 1), len(crop) // 3 or 1

    def change(part: Floats) -> float:
        return float(np.sort(np.abs(part[1:] - part[:-1]).mean(axis=(1, 2)))[quartile])

    step, needed = change(spot) + _TINY, np.interp(len(crop), (6, 12), _LIKENESS)
    likeness = min(step / white / 0.15, 1)  # Digits change boldly,
    likeness *= min(0.25 * step / (spot.mean(axis=(1, 2)).std() + _TINY), 1)  # but keep their ink.
    if likeness * _IN_LINE < needed:
        return False
    around = np.delete(crop, slice(max(rows.start - 1, 0), rows.stop + 1), axis=1)
    high = spot.shape[1]
    along, clutter = (np.abs(np.diff(part)).mean(axis=(0, 1)) for part in (crop[:, rows], around))
    strokes, near = along[left - 1 :].mean(), max(left - max(high * 6 // 5, 4), 0)
    if left == _LINE * high:
        pieces, others = (each[:left].reshape(_LINE, -1).mean(axis=1) for each in (along, clutter))
        likeness *= _IN_LINE ** (pieces > np.maximum(0.4 * strokes, 2 * others)).all()
    before = slice(near, max(left, crop.shape[2] - 2 * high))
    ink_before = np.ptp(crop[-1, rows, before])
    signs = (
        (spot[0].size / 20, 0.5),  # a few pixels show too little
        (step / (1.1 * np.abs(spot[lag:] - spot[:-lag]).mean() + _TINY), 1.5),  # steps are leaps
        (strokes / step, 1.5),  # the strokes are fine
        (ink_before / (0.9 * np.ptp(spot[-1]) + 1), 1.5),  # more print comes before it,
        (along[before].mean() / (0.6 * strokes + _TINY), 1.5),  # with as many strokes,
        (0.1 * strokes / (clutter[near:].mean() + _TINY), 0.5),  # and none above or below,
        (0.03 * step / (change(around[..., left:-1]) + _TINY), 0.25),  # where nothing stirs
    )
    return bool(likeness * math.prod(min(sign, 1) ** power for sign, power in signs) > needed)


@kernel
def _count_changes(pictures: Grey, least: np.uint8, counts: Grey) -> None:
    out = counts.reshape(-1)
    for t in range(1, len(pictures)):
        now, before = pictures[t].reshape(-1), pictures[t - 1].reshape(-1)
        for i in range(len(out)):
            out[i] += np.uint8(max(now[i], before[i]) - min(now[i], before[i])) > least


@kernel
def _find_spots(counts: Grey, least: int, tallest: int, spots: Indices) -> int:
    """Box the pixels that changed `least` times. List the low boxes with none of those nearby."""
    height, width = counts.shape
    found = 0
    for y in range(height):
        most, line = np.uint8(0), counts[y]
        for x in range(width):
            most = max(most, line[x])
        for x in range(width if most >= least else 0):
            if counts[y, x] < least:
                continue
            box, grown = (0, 0, 0, 0), (y, y + 1, x, x + 1)
            while grown != box:
                box = top, bottom, left, right = grown
                for row in range(max(box[0] - _AROUND + 1, 0), min(box[1] + _AROUND - 1, height)):
                    line = counts[row]
                    for column in range(max(box[2] - _AROUND, 0), min(box[3] + _AROUND, width)):
                        if line[column] >= least:
                            top, bottom, line[column] = min(top, row), max(bottom, row + 1), 0
                            left, right = min(left, column), max(right, column + 1)
                grown = top, bottom, left, right
            box = top, bottom, max(left, 1), min(right, width - 1)  # its strokes need neighbours
            if 2 <= bottom - top <= tallest and box[3] - box[2] >= 2 and found < len(spots):
                for i in range(4):
                    spots[found, i] = box[i]
                found += 1
    return found
