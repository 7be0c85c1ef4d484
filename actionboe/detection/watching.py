"""A video's features as they stream, with what features leave out: damage and the still picture."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, unit_rows
from actionboe.core.errors import VideoError
from actionboe.data.spans import Span, join_spans
from actionboe.features.extraction import Extractor
from actionboe.features.features import Features
from actionboe.video.reading import MAX_HOURS, Block, stretch_of

_CELLS = (6, 8)
_CELL_SIDE = 10  # samples
_GLANCE_SECONDS = 0.32
_JOLT_SECONDS = 0.3  # after damage, where the jump in the picture looks like motion


def origin_of(clip: Any) -> float:
    """The time that a player shows at a clip's first frame."""
    return stretch_of(clip)[0]


def check_hours(name: Any, seconds: float) -> None:
    """Refuse a recording that is too long, before any of it is read."""
    if seconds > MAX_HOURS * 3600:
        raise VideoError(f"{name}: is longer than the limit of {MAX_HOURS} hours")


def describe_pictures(frames: NDArray[np.uint8]) -> Floats:
    """Say how much edge each cell of a coarse grid has, in four directions, and how light it is."""
    rows, columns = (
        np.linspace(0, size - 1, count * _CELL_SIDE + 1).round().astype(int)
        for size, count in zip(frames.shape[1:], _CELLS, strict=True)
    )
    grey = frames[:, rows][:, :, columns].astype(np.float32)
    here, right, below, both = (
        grey[:, :-1, :-1],
        grey[:, :-1, 1:],
        grey[:, 1:, :-1],
        grey[:, 1:, 1:],
    )

    def by_cell(values: Floats) -> Floats:
        strips = values.reshape(len(frames), _CELLS[0], _CELL_SIDE, -1).sum(axis=2)
        return strips.reshape(len(frames), -1, _CELL_SIDE).sum(axis=2)

    changes = (right - here, below - here, both - here, right - below)
    edges, light = np.hstack([by_cell(change**2) for change in changes]), by_cell(here)
    return np.hstack([unit_rows(edges**0.25), unit_rows(light - light.mean(axis=1, keepdims=True))])


class Watched:
    """Yields what `Extractor.stream` does, and notes the `damaged` spans and `seconds` so far.

    With `pictures`, features get `describe_pictures` as their scene, unless a backbone `has_scene`.
    `watch` is shown each block too. Features that are extracted already pass through, at the
    extractor's rate.
    """

    def __init__(
        self,
        extractor: Extractor,
        clip: Any,
        pictures: bool,
        watch: Callable[[Block], None] | None = None,
    ) -> None:
        self.extractor, self.clip, self.pictures, self.watch = extractor, clip, pictures, watch
        self.damaged: list[Span] = []
        self.seconds, self.has_scene = 0.0, False
        self.kind: Any = None  # the sum of the blocks' `Features.footage`

    def __iter__(self) -> Iterator[Features]:
        if isinstance(self.clip, Features):
            self.seconds, self.kind = self.clip.duration, self.clip.footage
            yield _at_rate(self.clip, self.extractor.fps)
            return
        notes: deque[tuple[Any, Any]] = deque()  # blocks are read ahead of their features
        for features in self.extractor.stream(
            self.clip, watch=lambda b: notes.append(self._note(b))
        ):
            jolted, scene = notes.popleft()
            if len(jolted):
                features = features.take(~np.isin(features.positions[:, 0].round(), jolted))
            self.seconds = features.duration
            if features.footage is not None:
                self.kind = features.footage + (0 if self.kind is None else self.kind)
            self.has_scene |= features.scene is not None
            yield features if self.has_scene else replace(features, scene=scene)

    def _note(self, block: Block) -> tuple[Any, Features | None]:
        """Return the numbers of the frames in or just after damage, and the block's pictures."""
        if self.watch is not None:
            self.watch(block)
        core = np.array(block.core)
        if len(lost := block.first + core[block.damaged[core]]):
            spans = (origin_of(self.clip) + np.column_stack([lost, lost + 1]) / block.fps).round(3)
            self.damaged = join_spans([*self.damaged, *map(tuple, spans.tolist())])
        near = np.convolve(block.damaged, np.ones(round(_JOLT_SECONDS * block.fps) + 2))
        scene = None
        glances = core[(block.first + core) % max(round(_GLANCE_SECONDS * block.fps), 1) == 0]
        if self.pictures and len(glances):
            shape: Any = (block.first + block.core.stop, *block.frames.shape[1:])
            positions = np.outer(block.first + glances, (1, 0, 0))
            scene = Features(positions, describe_pictures(block.frames[glances]), shape, block.fps)
        return block.first + np.flatnonzero(near), scene


def _at_rate(features: Features, fps: float) -> Features:
    """Count the features' times in frames of another rate."""
    ratio = fps / features.fps
    return replace(
        features,
        positions=features.positions * (ratio, 1, 1),
        shape=(max(round(features.shape[0] * ratio), 1), *features.shape[1:]),
        fps=fps,
        scene=None if features.scene is None else _at_rate(features.scene, fps),
    )
