"""A few numbers on what kind of footage a clip is, and how that differs from a model's training."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import label

from actionboe.core.summaries import name_some
from actionboe.video.reading import Block

Footage = NDArray[np.float64]
"""A count of the frames in which something moves, the sum of each measure's logarithm over those,
and how often each band of rows moves."""

_FEWEST_FRAMES = 8  # fewer say too little
_SAMPLE = 300  # training clips
_BANDS = 15
_ROOMS = (1.1, 3)
_ZOOM, _ZOOMED = 1.45, 0.2  # a zoom, and the share of the training clips that may have had one
_IN_ONE_FRAME = np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0)))


class _Measure(NamedTuple):
    """It is far when it lies beyond all the training clips by `factor`. Texts take that ratio."""

    factor: float
    if_less: str | None
    if_more: str | None


_MEASURES = {
    "light": _Measure(3, "it is {} times as dark", "it is {} times as bright"),
    "noise": _Measure(3, None, "it is {} times as noisy"),
    "size": _Measure(2, "what moves is {} times as small", "what moves is {} times as large"),
    "places": _Measure(1.6, None, "things move in {} times as many places at once"),
    "shape": _Measure(1.7, "the picture is {} times as narrow", "the picture is {} times as wide"),
    "detail": _Measure(2, "its pixels are {} times as coarse", None),
    "rate": _Measure(2.4, "its pictures come {} times as seldom", None),
}


def measure_footage(block: Block, source_rows: int) -> Footage:
    """Measure the core of a block whose motion has been found. Blocks' measurements add up."""
    motion, (_, height, width) = block.motion, block.frames.shape
    rows = motion.clear.any(axis=2).mean(axis=1)
    numbers = label(motion.near, _IN_ONE_FRAME)[0].max(axis=(1, 2))  # counted up frame by frame
    gaps = np.diff(block.times, prepend=block.times[0]) * block.fps
    values = {
        "light": block.frames[:, ::8, ::8].mean(axis=(1, 2)) + 1,
        "noise": motion.noise + 1,
        "size": rows,
        "places": np.maximum(np.diff(np.maximum.accumulate(numbers), prepend=0), 1),
        "shape": width / height,
        "detail": min(source_rows / height, 1),
        "rate": 1 / np.maximum(gaps, 1),
    }
    frames = block.core.start + np.flatnonzero(rows[block.core.start : block.core.stop])
    table = np.empty((len(_MEASURES), len(rows)))
    for row, name in zip(table, _MEASURES, strict=True):
        row[:] = values[name]
    moved = np.nonzero(motion.clear[frames].any(axis=2))[1] * _BANDS // motion.clear.shape[1]
    bands = np.bincount(moved, minlength=_BANDS)
    return np.concatenate([[len(frames)], np.log(table[:, frames]).sum(axis=1), bands])


def _means(footage: Footage | None) -> dict[str, float]:
    if footage is None or footage[0] < _FEWEST_FRAMES:
        return {}
    return dict(zip(_MEASURES, np.exp(footage[1:-_BANDS] / footage[0]).tolist(), strict=True))


def footage_range(footages: Iterable[Footage | None]) -> dict[str, list[float]]:
    """Give the least and the most of each measure among the training clips or recordings."""
    means = [found for footage in footages if (found := _means(footage))]
    return {
        name: [round(pick(each[name] for each in means), 3) for pick in (min, max)]
        for name in (_MEASURES if means else ())
    }


def learned_room(footages: Iterable[Footage | None]) -> float | None:
    """Give the room that makes zoomed action as high as it usually is in the training footage."""
    moved = (np.flatnonzero(each[-_BANDS:]) for each in footages if each is not None and each[0])
    spans = [max(int(np.ptp(bands)), 1) for bands in moved]
    return round(float(np.clip(_BANDS / np.median(spans), *_ROOMS)), 1) if spans else None


def survey(clips: Sequence[Any]) -> tuple[dict[str, list[float]], float | None]:
    """`footage_range` and `learned_room` of some of a list of `Features`, which may be on disk."""
    loaded = (clip.load() for clip in clips[:: len(clips) // _SAMPLE + 1])
    some = [(clip.footage, clip.view, clip.shape) for clip in loaded]
    footages = [footage for footage, _, _ in some]
    # Where training was zoomed too, the room that it was given is the one to keep.
    zoomed = [view is not None and _ZOOM * view[2] < shape[1] for _, view, shape in some]
    return footage_range(footages), None if np.mean(zoomed) > _ZOOMED else learned_room(footages)


def differences(footage: Footage | None, trained: dict[str, list[float]]) -> list[str]:
    """Say how footage lies far outside a `footage_range`."""
    found = []
    for name, value in _means(footage).items():
        if name in trained:
            (least, most), measure = trained[name], _MEASURES[name]
            for ratio, text in ((least / value, measure.if_less), (value / most, measure.if_more)):
                if text and ratio >= measure.factor:
                    found.append(text.format(f"{ratio:.{ratio < 10:d}f}"))
    return found


def warn_if_unlike(
    trained: dict[str, list[float]], named: Iterable[tuple[str, Footage | None]]
) -> None:
    """Warn once about all the (name, footage) that are far from the training footage."""
    unlike = [(name, ways) for name, footage in named if (ways := differences(footage, trained))]
    if unlike:
        (name, ways), others = unlike[0], [name for name, _ in unlike[1:]]
        warnings.warn(
            f"{name}: is unlike any training footage, so its results may be wrong: "
            f"{', and '.join(ways)}. Train on some footage like it or, if it shows several "
            "arenas or far more than the action, give regions (--regions)"
            + (f". Also unlike it: {name_some(others)}" if others else ""),
            stacklevel=3,
        )
