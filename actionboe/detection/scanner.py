"""A fitted model made ready to scan, whatever its kind."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from actionboe.core.errors import InputError, check_choice
from actionboe.core.parallel import stream_threads
from actionboe.data.recordings import Bout, bouts_within
from actionboe.detection.decoder import Table
from actionboe.detection.footage import Stretch
from actionboe.detection.lone_windows import LoneWindows, class_chances, usual_settings
from actionboe.detection.sequence_model import SequenceModel
from actionboe.detection.settings import LIMITS, Settings, check_settings, setting_for
from actionboe.detection.windows import Grid
from actionboe.features.extraction import Extractor
from actionboe.methods.method import Method

_CLIP_WINDOWS = (1, 4)  # seconds; a window of half a trimmed clip places its ends better
_CLIP_STEPS = 4


@dataclass
class Scanner:
    """An extractor, a model of its features, and the settings that vet the model's bouts.

    `settings` has the behaviours in the model's order, and `points` names those that are point
    events. `footage_range` says what kind of footage it was trained on. A model that knows no
    background would label noise, so it is heard only where the pictures move.
    """

    extractor: Extractor
    model: SequenceModel | LoneWindows
    settings: dict[Any, Settings]
    points: Collection[str]
    footage_range: dict[str, list[float]]
    n_jobs: int | None
    knows_background: bool = True
    zooms_above: float = np.inf  # rows of a video, past which the extractor's zoom is switched on

    @property
    def grid(self) -> Grid:
        """The model's windows."""
        return self.model.grid

    def bouts(
        self, chances: Iterable[Table], start: float, end: Callable[[], float]
    ) -> Iterator[Bout]:
        """Yield each bout as it is settled. `end` gives the time that the video has reached."""
        labels, settings = list(self.settings), list(self.settings.values())
        for found in self.model.find(chances, settings, lambda: end() - start):
            label, own = labels[found.behaviour], settings[found.behaviour]
            seconds, times = found.end - found.start, [found.start, found.end]
            if found.peak >= own["threshold"] and seconds >= own["shortest_bout"] and seconds > 0:
                if label in self.points:
                    times = [sum(times) / 2 if found.moment is None else found.moment] * 2
                first, last = (round(float(start + time), 3) for time in times)
                yield Bout(first, last, label, round(float(found.peak), 4))

    def in_stretch(self, stretch: Stretch, chances: Iterable[Table] | None = None) -> list[Bout]:
        """Find the bouts in a stretch's scored time, from its `chances` if they are known."""
        if chances is None:
            described: Any = stream_threads(self.model.describe, stretch.sections(self.grid))
            chances = self.model.chances(described)
        found = bouts_within(
            self.bouts(chances, stretch.start, lambda: stretch.end), stretch.scored
        )
        return sorted(found, key=lambda bout: (bout.start, bout.end))


def scanner_of(model: Any, settings: Mapping[str, Any]) -> Scanner:
    """Make a fitted `BoutDetector` or `Method` ready to scan."""
    for name in settings:
        check_choice("a setting for detection", name, LIMITS)
    if hasattr(model, "scanner"):
        return model.scanner(**settings)
    if not isinstance(model, Method):
        raise InputError(f"need a fitted BoutDetector or method; got {type(model).__name__}")
    check_is_fitted(model)
    labels, extractor = model.moving_classes_.tolist(), model.fitted_extractor()
    check_settings(settings, labels)
    halved = np.clip(model.clip_seconds_ / 2, *_CLIP_WINDOWS)
    seconds = settings.get("window") or min(model.clip_seconds_, float(halved))
    grid = Grid.of(seconds, extractor.fps, _CLIP_STEPS)
    windows = LoneWindows(grid, partial(class_chances, model), np.eye(len(labels), dtype=bool))
    chosen = {
        label: usual_settings(grid.seconds) | setting_for(label, settings) for label in labels
    }
    return Scanner(
        extractor, windows, chosen, (), model.footage_range_, model.n_jobs, knows_background=False
    )
