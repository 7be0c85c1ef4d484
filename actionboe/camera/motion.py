"""Where something really moves.

Motion changes the pattern inside a patch, by more than noise does, in picture after picture.
Light changes no pattern. A clock's tick, a key frame, a cut and a switch to infrared change it
once.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from actionboe.camera.clocks import clock_reach, find_clocks
from actionboe.camera.patches import ROWS, SIDE, Patches, measure_patches, middle, shrinkage
from actionboe.core.arrays import Floats
from actionboe.numerics.jit import kernel

_STEP = 0.08  # seconds between the frames compared
_LASTING = 0.33  # seconds on each side of a change within which motion makes two more
_JOLT = 5  # a change this many times as large as those is something else
_ADDING_UP = 2  # slow motion changes a patch over that time by this many of its largest step
_LINGER = 0.16  # seconds by which the map reaches before and after motion
_LEAST_CHANGE = 0.5  # grey levels
_CLEAR, _FAINT = 0.017, 0.007  # changes, as shares of the brightest patch's level
_LEAK, _STRONG = 1.8, 0.02  # grey levels, plus such a share, that some change must reach
_SCATTER, _STRAYS = 0.25, 1  # noise leaks if more patches than this have such a share of a change
_CODEC = 0.012  # the most noise that a codec makes, as such a share
_OF_CONTRAST, _OF_NOISE = 0.03, 2.2
_LEAP = 0.025  # of the height squared; so large a thing has moved, even at one stroke

Mask = NDArray[np.bool_]


def _spans(fps: float) -> tuple[int, int, int]:
    lag = max(round(_STEP * fps), 1)
    return lag, max(int(_LASTING * fps), 2 * lag), math.ceil(_LINGER * fps)


def motion_reach(fps: float) -> tuple[int, int]:
    """How many frames on each side of a frame `find_motion` needs, and how many it looks at."""
    lag, lasting, linger = _spans(fps)
    needed = lag + lasting + 2 * linger
    return needed, needed + 2 * lasting + clock_reach(fps)


@dataclass
class Motion:
    """What `find_motion` found.

    Attributes
    ----------
    clear : ndarray of shape (frames, rows, columns)
        The patches in which something moves beyond doubt.
    near : ndarray of the same shape
        The patches beside those, or beside fainter motion close to them.
    noise : ndarray of shape (frames,)
        How much a patch changes with nothing moving in it, in grey levels.
    side : int
        Of a patch, in the frames' pixels.
    """

    clear: Mask
    near: Mask
    noise: Floats
    side: int

    def during(self, frames: slice) -> "Motion":
        """Keep some of the frames."""
        return Motion(self.clear[frames], self.near[frames], self.noise[frames], self.side)

    def is_near(self, positions: Floats) -> Mask:
        """Say which (t, y, x), in frames and pixels, lie near motion."""
        places = ((positions + 0.5) / (1, self.side, self.side)).astype(np.intp)
        return self.near[tuple(places.clip(0, np.subtract(self.near.shape, 1)).T)]

    def squares(self, side: int, rows: int, columns: int) -> Mask:
        """Give `near` for a grid of squares of another `side`."""
        down, across = ((2 * np.arange(n) + 1) * side // (2 * self.side) for n in (rows, columns))
        return self.near.take(across, axis=2, mode="clip").take(down, axis=1, mode="clip")


def find_motion(
    frames: NDArray[np.uint8],
    times: NDArray[np.float64],
    fps: float,
    rows: int = ROWS,
    first: int = 0,
) -> Motion:
    """Find the patches that move, on thumbnails of `rows`.

    `times` are those of the pictures, and `first` is the number of ``frames[0]`` in its clip.
    """
    lag, lasting, linger = _spans(fps)
    patches = measure_patches(frames, lag, rows)
    light = patches.level.max(axis=(1, 2), keepdims=True)
    faint, clear = (np.maximum(share * light, _LEAST_CHANGE) for share in (_FAINT, _CLEAR))
    excess, noise, relit = _excess(patches, lag, light)
    side, is_picture = SIDE * shrinkage(frames, rows), np.ones(excess.shape, bool)
    for during, *box in find_clocks(frames, times, fps, first):
        is_picture[during, *(slice(own.start // side, -(-own.stop // side)) for own in box)] = False
    changed = excess * is_picture
    excess = changed * (changed > faint)

    second = np.zeros_like(excess)
    _second_largest(_widen(excess), lag, lasting, np.zeros(excess[0].size, np.float32), second)
    # Where pictures come seldom, motion too shows as single changes.
    is_large = (excess > 0.1 * light).sum(axis=(1, 2)) > _LEAP * excess.shape[1] ** 2
    is_late = times - _earlier(times, lag) > _LASTING / 2
    leaps = (is_large | is_late) & (relit < 0.01 * light).ravel()
    second[leaps] = excess[leaps]
    is_jolt = excess > _JOLT * second
    moves = (np.minimum(excess, second) > clear) & ~is_jolt

    # Slow motion is lost in each step, but unlike noise it adds up over several.
    longer = measure_patches(frames, lasting, rows)
    steps = reduce(np.maximum, (_earlier(patches.change, back) for back in range(0, lasting, lag)))
    adds_up = longer.change > _ADDING_UP * steps
    gone = _excess(longer, lasting, light)[0]
    adds_up &= gone > 2 * clear  # a starved codec creeps a little too
    midway = (adds_up & is_picture)[lasting // 2 :]
    moves[: len(midway)] |= midway

    largest = moves * np.maximum(excess, _earlier(gone, -(lasting // 2)))
    moves &= _lingering(_is_past_leaks(largest, changed, patches, light, lasting), 2 * lasting)

    near = _widen(moves | ((excess > 0) & ~is_jolt))
    near = _lingering(near, linger) & (near | ~is_jolt)
    near &= _lingering(_widen(_widen(moves)), 2 * linger)
    return Motion(moves, near, noise.ravel(), side)


def _earlier(values: NDArray[Any], lag: int) -> NDArray[Any]:
    return values.take(np.arange(len(values)) - lag, axis=0, mode="clip")


def _excess(patches: Patches, lag: int, light: Floats) -> tuple[Floats, Floats, Floats]:
    """Give the change past what noise and light explain, and each frame's amount of those two."""
    relit = _median(np.abs(patches.level - _earlier(patches.level, lag)))
    # The typical change is noise if it is as slight as a codec's, or as fine as a sensor's.
    typical = _median(patches.change)
    blotches = np.minimum(typical, _CODEC * light)
    noise = np.maximum(blotches, np.minimum(typical, 1.4 * _median(patches.grain)))
    # Codecs err most at edges, and a change of light alters patterns where it clips them.
    at_edges = (_OF_CONTRAST + 6 * blotches / (light + 1)) * patches.contrast
    return patches.change - at_edges - (_OF_NOISE * noise + 0.5 * relit), noise, relit


def _is_past_leaks(
    changes: Floats, excess: Floats, patches: Patches, light: Floats, reach: int
) -> Mask:
    """Mark the frames in which one of the `changes` is more than leaked noise.

    A codec holds most of a sensor's noise back, and lets the rest through in a few blocks, now
    here and now there. Those are faint, or else as grainy as they are changed.
    """
    peaks, least = changes.max(axis=(1, 2), keepdims=True), _LEAK + _STRONG * light
    grain = uniform_filter1d(patches.grain.max(axis=(1, 2), keepdims=True), 2 * reach + 1, axis=0)
    is_past = peaks > np.clip(2.5 * grain, least, 2.5 * least)
    for t in np.flatnonzero(peaks * ~is_past):  # faint motion stays in one place, and stands alone
        nearby = slice(max(t - 2 * reach, 0), t + 2 * reach + 1)
        stays = np.count_nonzero(changes[nearby], axis=0)[None] > reach
        elsewhere = excess[nearby].max(axis=0) * ~_widen(_widen(stays))
        is_past[t] = stays.any() and (elsewhere > _SCATTER * peaks[t]).sum() <= _STRAYS
    return is_past


def _lingering(marks: Mask, frames: int) -> Mask:
    out = marks.copy()
    for shift in range(1, frames + 1):
        out[shift:] |= marks[:-shift]
        out[:-shift] |= marks[shift:]
    return out


def _median(values: Floats) -> Floats:
    return middle(values.reshape(len(values), -1), 1)[:, None, None]


def _widen(values: NDArray[Any]) -> NDArray[Any]:
    """Give each patch the largest value among itself and the eight around it."""
    out = values.copy()
    np.maximum(out[:, 1:], values[:, :-1], out=out[:, 1:])
    np.maximum(out[:, :-1], values[:, 1:], out=out[:, :-1])
    rows = out.copy()
    np.maximum(out[..., 1:], rows[..., :-1], out=out[..., 1:])
    np.maximum(out[..., :-1], rows[..., 1:], out=out[..., :-1])
    return out


@kernel
def _second_largest(values: Floats, lag: int, reach: int, largest: Floats, out: Floats) -> None:
    """Of each patch's values up to `reach` frames away, in steps of `lag`, but for its own."""
    count = len(values)
    for t in range(count):
        largest[:] = 0
        second = out[t].reshape(-1)
        for other in range(t - reach // lag * lag, t + reach + 1, lag):
            if other != t and 0 <= other < count:
                theirs = values[other].reshape(-1)
                for i in range(len(second)):
                    second[i] = max(second[i], min(largest[i], theirs[i]))
                    largest[i] = max(largest[i], theirs[i])
