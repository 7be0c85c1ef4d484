"""Models that judge each window alone, and the thresholds that cut their scores into bouts.

These are methods that were trained on trimmed clips, and detectors from files of format 1.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import expit, softmax

from actionboe.core.chains import chain_scores, class_scores
from actionboe.detection.decoder import Table
from actionboe.detection.settings import Found, Settings, smoothing_reach
from actionboe.detection.windows import Grid, Section
from actionboe.methods.method import Method

EVEN_ODDS = 0.5


@dataclass(frozen=True)
class LoneWindows:
    """Has the face of a `SequenceModel`, in which each behaviour is a state of its own.

    `describe` gives each window of a section a probability for each behaviour.
    """

    grid: Grid
    describe: Callable[[Section], Table]
    members: NDArray[np.bool_]
    sees_picture: ClassVar[bool] = False

    def chances(self, described: Iterable[Table]) -> Iterator[Table]:
        """Pass the probabilities on."""
        return iter(described)

    def find(
        self, chances: Iterable[Table], settings: Sequence[Settings], end: Callable[[], float]
    ) -> Iterator[Found]:
        """Yield each bout once its behaviour's smoothed probability has fallen again."""
        curves = [_Curve(b, own, self.grid) for b, own in enumerate(settings)]
        for table in chain(chances, [None]):
            for b, curve in enumerate(curves):
                yield from curve.cut(end()) if table is None else curve.extend(table[:, b])


class _Curve:
    """One behaviour's probabilities, from a little before the last step that was in no bout.

    A bout lasts while their mean is above even odds, or above the threshold if that is lower.
    """

    def __init__(self, behaviour: int, settings: Settings, grid: Grid) -> None:
        self.behaviour, self.grid, self.reach = behaviour, grid, smoothing_reach(settings, grid)
        self.level = min(settings["threshold"], EVEN_ODDS)
        self.values, self.first, self.done = np.zeros(0), 0, 0

    def _means(self) -> NDArray[np.float64]:
        size = 2 * min(self.reach, len(self.values)) + 1
        return uniform_filter1d(self.values, size, mode="reflect").clip(0, 1)[
            self.done - self.first :
        ]

    def extend(self, values: NDArray[np.float64]) -> Iterator[Found]:
        self.values = np.r_[self.values, values]
        means = self._means()
        low = np.flatnonzero(means[: max(len(means) - self.reach, 0)] <= self.level)
        if len(low):
            yield from self._bouts(means[: low[-1] + 1], np.inf)
            self.done += low[-1]
            dropped = max(self.done - self.reach - self.first, 0)
            self.values, self.first = self.values[dropped:], self.first + dropped

    def cut(self, end: float) -> Iterator[Found]:
        return self._bouts(self._means(), end) if len(self.values) else iter(())

    def _bouts(self, means: NDArray[np.float64], end: float) -> Iterator[Found]:
        centres = self.grid.centres(self.done, self.done + len(means))
        # Padding makes a bout that is under way at either end of the video reach that end.
        times = np.r_[0, 0, centres, [centres[-1] if np.isinf(end) else end] * 2].clip(0, end)
        values = np.r_[-1, means[0], means, means[-1], -1]
        for rise, fall in np.flatnonzero(np.diff(values > self.level)).reshape(-1, 2):
            start = np.interp(self.level, values[rise : rise + 2], times[rise : rise + 2])
            stop = np.interp(-self.level, -values[fall : fall + 2], times[fall : fall + 2])
            inside = slice(rise + 1, fall + 1)
            moment = np.average(times[inside], weights=values[inside])
            yield Found(self.behaviour, start, stop, values[inside].max(), moment)


def usual_settings(window: float) -> Settings:
    """The settings for a method that was trained on clips, with windows of so many seconds."""
    return {"threshold": EVEN_ODDS, "smoothing": window / 3, "shortest_bout": window / 2}


def class_chances(model: Method, section: Section) -> Table:
    """Give each moving window the probabilities that a method gives a clip, and still ones zero."""
    stages, moving = list(model.stages_.values()), section.moving()
    chances = np.zeros((len(moving), len(model.moving_classes_)))
    chances[moving] = 1
    if moving.any() and stages:
        scores = class_scores(stages[-1], section.encode(stages[:-1]))
        chances[moving] = softmax((model.sharpness_ or 1) * scores, axis=1)
    return chances


def layered_chances(model: dict[str, Any], section: Section) -> Table:
    """Score windows as a detector of format 1 does.

    Its ``shared`` stages feed a classifier for each of its ``layers`` of exclusive behaviours.
    ``sigmoids`` turn a behaviour's lead over its best rival into a probability, and a still window
    gets the ``still_shares``.
    """
    moving = np.flatnonzero(section.moving())
    chances = np.tile(model["still_shares"], (len(section.spans), 1))
    if len(moving):
        encoded = section.encode(model["shared"])
        leads = np.full((len(moving), chances.shape[1] + 1), -np.inf)  # the last is background
        for layer in model["layers"]:
            leads[:, layer["classes"]] = 1
            if layer["stages"]:
                scores = chain_scores(layer["stages"], encoded)
                second, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
                leads[:, layer["classes"]] = scores - np.where(scores == best, second, best)
        slopes, offsets = model["sigmoids"].T
        chances[moving] = expit(slopes * leads[:, :-1] + offsets)
    return chances
