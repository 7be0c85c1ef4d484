"""Overlapping windows over a stream of features, which is computed once and never held whole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Indices
from actionboe.core.chains import run_transformers
from actionboe.features.features import Features, concatenate

_SECTION_WINDOWS = 64
_SECTION_FRAMES = 1024


@dataclass(frozen=True)
class Grid:
    """Windows of `length` frames, one every `step`. Those at either end are cut short."""

    length: int
    step: int
    fps: float

    @classmethod
    def of(cls, seconds: float, fps: float, steps: int) -> Self:
        """The grid whose windows are about `steps` whole steps, and nearest to `seconds` long."""
        step = max(round(seconds * fps / steps), 1)
        return cls(step * max(round(seconds * fps / step), 1), step, fps)

    @property
    def seconds(self) -> float:
        """The length of a window."""
        return self.length / self.fps

    @property
    def step_seconds(self) -> float:
        """The time from one window to the next."""
        return self.step / self.fps

    def steps_in(self, seconds: float) -> int:
        """How many steps come nearest to `seconds`; at least one."""
        return max(round(seconds / self.step_seconds), 1)

    def spans(self, first: int, stop: int) -> Indices:
        """The first and stop frames of windows `first` to `stop`, before they are cut short."""
        starts = (np.arange(first, stop) - self.length // self.step // 2) * self.step
        return np.column_stack([starts, starts + self.length])

    def centres(self, first: int, stop: int) -> NDArray[np.float64]:
        """The moments, in seconds, that those windows speak for."""
        return self.spans(first, stop).mean(axis=1) / self.fps

    def count(self, n_frames: int) -> int:
        """How many windows are centred within `n_frames`; at least one."""
        return max(int((n_frames - self.spans(0, 1).mean()) // self.step), 0) + 1


class Section(NamedTuple):
    """A run of windows: the features under them, their frames in those, and their centres."""

    features: Features
    spans: Indices
    centres: NDArray[np.float64]

    def counts(self) -> Indices:
        """How many features each window has."""
        bounds = np.searchsorted(np.sort(self.features.positions[:, 0]), self.spans)
        return bounds[:, 1] - bounds[:, 0]

    def moving(self) -> NDArray[np.bool_]:
        """Tell the windows that have features from the still ones."""
        return self.counts() > 0

    def encode(self, stages: Sequence[Any]) -> Any:
        """Run fitted transformers on the moving windows, each as a clip of its own.

        A first stage with ``transform_windows(features, spans)`` is asked for them all at once,
        so that it can work on each descriptor once however many windows hold it.
        """
        spans = self.spans[self.moving()]
        if stages and hasattr(stages[0], "transform_windows"):
            data, stages = stages[0].transform_windows(self.features, spans), stages[1:]
        else:
            data = [self.features.window(*span) for span in spans.tolist()]
        return run_transformers(stages, data)


def sections(
    blocks: Iterable[Features],
    grid: Grid,
    first: int = 0,
    stop: float = np.inf,
    *,
    is_live: bool = False,
) -> Iterator[Section]:
    """Lay `grid` over frames `first` to `stop` of what `Extractor.stream` yields.

    Sections have a fixed number of windows, so nothing after this can depend on the blocks' size.
    Live video cannot wait for that, and gets each window as soon as its frames have come.
    """
    size = int(np.clip(_SECTION_FRAMES // grid.step, 1, _SECTION_WINDOWS))
    held, done = None, 0
    for block in chain(blocks, [None]):
        if block is not None:
            held = block if held is None else concatenate([held, block])
        if held is None or (n_frames := int(min(held.shape[0], stop)) - first) <= 0:
            held = None
            continue
        is_last = block is None or held.shape[0] >= stop
        while done < (count := grid.count(n_frames)):
            spans = grid.spans(done, min(done + size, count))
            ready = spans if is_last else spans[spans[:, 1] + grid.step <= n_frames]
            if len(ready) < (1 if is_live else len(spans)):
                break
            spans = ready.clip(0, n_frames)
            part = held.window(first + spans[0, 0], first + spans[-1, 1])
            yield Section(part, spans - spans[0, 0], grid.centres(done, done + len(spans)))
            done += len(spans)
        if is_last:
            return
        needed, end = first + max(grid.spans(done, done + 1)[0, 0], 0), held.shape[0]
        held = held.window(min(needed, end - 1), end).shifted(min(needed, end - 1), end)


def with_neighbours(
    parts: Iterable[NDArray[Any]], before: int, after: int, mode: Any = "constant"
) -> Iterator[NDArray[Any]]:
    """Regroup a stream of rows so that each run comes with `before` and `after` rows around it.

    Every row is in the middle part of exactly one run. The ends are padded as by `numpy.pad`.
    """
    held = None
    for part in parts:
        held = (
            np.pad(part, ((before, 0), (0, 0)), mode) if held is None else np.vstack([held, part])
        )
        if len(held) > before + after:
            yield held
            held = held[len(held) - before - after :]
    if held is not None and after:
        yield np.pad(held, ((0, after), (0, 0)), mode)


def running_means(run: NDArray[Any], first: int, stop: int, before: int, after: int) -> Any:
    """Average rows `first` to `stop` from each middle row of a run from `with_neighbours`."""
    sums = np.zeros((len(run) + 1, run.shape[1]))
    np.cumsum(run, axis=0, out=sums[1:])
    rows = np.arange(before, len(run) - after)
    return ((sums[rows + stop] - sums[rows + first]) / (stop - first)).astype(run.dtype)
