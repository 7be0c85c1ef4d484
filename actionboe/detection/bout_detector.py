"""`BoutDetector`: any method, trained on windows of scored recordings."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from actionboe.annotations.loading import load_annotations
from actionboe.core.chains import Chain, first_supervised, fit_stage, take
from actionboe.core.errors import InputError, check_number
from actionboe.core.parallel import stream_threads, workers
from actionboe.core.stage import Stage
from actionboe.core.storage import StrPath
from actionboe.core.summaries import name_some
from actionboe.data.recordings import Annotations
from actionboe.detection.bouts import SETTINGS, Curve, tune
from actionboe.detection.footage import Stretch, inner_folds, open_recordings
from actionboe.detection.scanning import Detection, Scanner, check_settings, detect, setting_for
from actionboe.detection.scoring import lengths, spans_of
from actionboe.detection.window_training import (
    Layer,
    fit_layers,
    fit_sigmoid,
    plan_layers,
    probabilities,
    sample_windows,
    target_spans,
    targets_at,
    window_margins,
)
from actionboe.detection.windows import Grid, Section
from actionboe.methods.catalogue import METHODS, method_class
from actionboe.methods.method import Method, as_method
from actionboe.methods.persistence import save_model

N_INNER_FOLDS = 4
MAX_BEHAVIOURS = 200
WINDOW_RANGE = (0.3, 2.0)  # seconds; smoothing, not a longer window, spans the longer bouts
# Past the first few hundred, windows closer than this mostly repeat each other.
_ENOUGH_WINDOWS, _WINDOWS_A_SECOND = 500, 2
_WORTH_HALVING = 0.01  # the merit that a shorter window, which is slower to scan with, must gain
_POINT_BOUT = 1.0  # seconds that the movement around a point event is taken to last


class BoutDetector(Stage):
    """Finds when each behaviour starts and ends in long recordings.

    `method` learns to label overlapping windows. Each behaviour's probability is then smoothed
    over time and cut into bouts. What is left as None is chosen on groups, or stretches of time,
    that are held out of the training recordings.

    Parameters
    ----------
    method : Method, Pipeline or {"dense", "dstboe", "mspc"}, default="dense"
        Its seed, cache and `skip_unreadable` apply. Its parameters are nested: ``method__C``.
    window : float, optional
        The length of a window in seconds. One starts every quarter of that.
    threshold, smoothing, shortest_bout : float or dict, optional
        The probability that a bout must reach, the seconds over which probabilities are averaged,
        and the seconds that a bout must last. A dict gives them for some behaviours by name.
        These three can be changed after training.
    max_windows : int, default=2000
        The most windows to train on. Those of rare behaviours are the last to be left out.
    n_jobs : int, optional
        Threads to use; by default the method's setting, or all cores. It changes no result.

    Attributes
    ----------
    behaviours_ : list of str
    window_ : float
        The length of a window, as a whole number of frames at the working rate.
    settings_ : dict
        For each behaviour, its ``threshold``, ``smoothing`` and ``shortest_bout``.
    merits_ : dict
        For each behaviour, the mean of event and frame F1 that those reached on the held-out
        footage. They were chosen for it, so it flatters: use `evaluate_detection` to measure.

    Examples
    --------
    >>> detector = BoutDetector().fit(load_annotations("events.csv"))  # doctest: +SKIP
    >>> detector.detect("night.mp4").bouts  # doctest: +SKIP
    """

    method: Any = field(default="dense", kw_only=False)
    window: float | None = None
    threshold: float | dict[str, float] | None = None
    smoothing: float | dict[str, float] | None = None
    shortest_bout: float | dict[str, float] | None = None
    max_windows: int = 2000
    n_jobs: int | None = None

    named_parts: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "method": {name: method_class(name) for name in METHODS}
    }

    def make_method(self) -> Method:
        """Return the method that `method` is or names."""
        return as_method(self.part("method"))

    def check(self, behaviours: Sequence[str] | None = None) -> None:
        check_settings(self.get_params(deep=False), behaviours)
        check_number("max_windows", self.max_windows, 10, 20_000, whole=True)
        self.make_method().chain()
        if behaviours is not None and not 0 < len(behaviours) <= MAX_BEHAVIOURS:
            raise InputError(
                f"need scored bouts of 1 to {MAX_BEHAVIOURS} behaviours; got {len(behaviours)}"
            )

    def fit(self, X: Annotations | StrPath, y: None = None) -> Self:
        """Learn from scored recordings, or the table that names them. Other time is background."""
        scored, method = as_annotations(X), self.make_method()
        self.check(scored.behaviours)
        with (
            workers(self.n_jobs or method.n_jobs),
            open_recordings(
                scored.recordings, method.make_extractor(), method.skip_unreadable
            ) as stretches,
        ):
            self.fit_stretches(stretches)
        if unfound := [label for label, merit in self.merits_.items() if merit == 0]:
            warnings.warn(
                f"no held-out bout of {name_some(unfound)} was found; score more of them",
                stacklevel=2,
            )
        return self

    def fit_stretches(self, stretches: list[Stretch]) -> Self:
        """Learn from footage whose features are extracted already, as folds share them."""
        method = self.make_method()
        behaviours = sorted({bout.label for stretch in stretches for bout in stretch.bouts})
        if not behaviours:
            raise InputError("no recording that can be read has a scored bout")
        folds = inner_folds(stretches, N_INNER_FOLDS, method.random_state)
        best = None
        for grid in self._grids(stretches, behaviours):
            trial = _Trial(self, behaviours, grid, *folds, best.shared if best else None)
            if best is not None and trial.merit < best.merit + _WORTH_HALVING:
                break
            best = trial
        del trial
        assert best is not None
        self.layers_ = best.fit(np.arange(len(best.targets)))
        self.extractor_, self.shared_ = method.make_extractor(), best.shared
        self.behaviours_, self.window_ = behaviours, best.grid.seconds
        self.grid_ = (best.grid.length, best.grid.step)
        self.sigmoids_, self.still_shares_ = np.array(best.sigmoids), best.still_shares
        self.settings_, self.merits_ = best.settings, best.merits
        self.points_ = [b for b in behaviours if not _bout_seconds(stretches, b).any()]
        return self

    def _grids(self, stretches: list[Stretch], behaviours: list[str]) -> list[Grid]:
        """The windows to try: the briefest behaviour's typical bout, then halves of that."""
        fps = stretches[0].footage.extractor.fps
        if self.window is not None:
            return [Grid.of(self.window, fps)]
        typical = min(np.median(_bout_seconds(stretches, b)) or _POINT_BOUT for b in behaviours)
        longest = float(np.clip(typical, *WINDOW_RANGE))
        halves = [s for s in (longest / 2, longest / 4) if s >= WINDOW_RANGE[0]]
        return list(dict.fromkeys(Grid.of(seconds, fps) for seconds in (longest, *halves)))

    def scanner(self, **settings: Any) -> Scanner:
        """Return what `detect` runs. `settings` take the place of the parameters of those names."""
        check_is_fitted(self)
        if "window" in settings:
            raise InputError("window cannot change after training; set it when you train")
        own = {name: getattr(self, name) for name in SETTINGS}
        for each in (own, settings):
            check_settings(each, self.behaviours_)

        def score(section: Section) -> NDArray[np.float64]:
            margins = window_margins(section, self.shared_, self.layers_, len(self.behaviours_))
            return probabilities(margins, self.sigmoids_, self.still_shares_)

        chosen = {
            b: self.settings_[b] | setting_for(b, own) | setting_for(b, settings)
            for b in self.behaviours_
        }
        grid = Grid(*self.grid_, self.extractor_.fps)
        n_jobs = self.n_jobs or getattr(self.method, "n_jobs", None)
        return Scanner(self.extractor_, grid, score, chosen, self.points_, n_jobs)

    def detect(self, video: Any, **settings: Any) -> Detection:
        """Find the bouts in a video; see `actionboe.detect`."""
        return detect(self, video, **settings)

    def save(self, path: StrPath) -> None:
        """Write the fitted detector to an ``.npz`` file, atomically. `load_model` reads it."""
        check_is_fitted(self)
        save_model(self, path)


def as_annotations(data: Any) -> Annotations:
    """Accept scored recordings, or the table or tables that name them."""
    if hasattr(data, "labels"):
        raise InputError("need scored recordings, from load_annotations; got labelled clips")
    return data if isinstance(data, Annotations) else load_annotations(data)


def _bout_seconds(stretches: list[Stretch], label: str) -> NDArray[np.float64]:
    return np.concatenate([lengths(spans_of(stretch.bouts, label)) for stretch in stretches])


class _Trial:
    """One length of window, scored on every stretch by layers that were fitted without its fold.

    Stages that see no labels are fitted once, and can be `shared` with another trial.
    """

    def __init__(
        self,
        detector: BoutDetector,
        behaviours: list[str],
        grid: Grid,
        stretches: list[Stretch],
        groups: list[int],
        folds: list[int],
        shared: list[Any] | None,
    ) -> None:
        method = detector.make_method()
        self.behaviours, self.grid, self.stretches = behaviours, grid, stretches
        seconds = sum(stretch.end - stretch.start for stretch in stretches)
        most = min(detector.max_windows, max(_ENOUGH_WINDOWS, int(_WINDOWS_A_SECOND * seconds)))
        self.data, self.targets, owners, self.still_shares = sample_windows(
            stretches, behaviours, grid, most, method.random_state
        )
        if len(owners) == 0:
            raise InputError("nothing moves in the training recordings")
        self.groups, self.plan = np.take(groups, owners), plan_layers(stretches, behaviours, grid)
        self.chain = self._share(method.chain(), shared)
        owner_folds = np.take(folds, owners)
        models = {fold: self.fit(np.flatnonzero(owner_folds != fold)) for fold in set(folds)}
        self._tune([models[fold] for fold in folds], detector.get_params(deep=False))

    def _share(self, chain: Chain, shared: list[Any] | None) -> Chain:
        """Take the windows through the stages that see no labels, and return the other stages."""
        self.shared: list[Any] = []
        for i, (_, stage) in enumerate(chain[: first_supervised(chain)]):
            if shared is None:
                stage, self.data = fit_stage(stage, self.data, None, self.groups)
            else:
                stage, self.data = shared[i], shared[i].transform(self.data)
            self.shared.append(stage)
        return chain[len(self.shared) :]

    def fit(self, rows: NDArray[np.int64]) -> list[Layer]:
        """Fit the layers on some of the sampled windows."""
        data = take(self.data, rows)
        return fit_layers(self.chain, data, self.targets[rows], self.groups[rows], self.plan)

    def _held_out(self, models: list[list[Layer]]) -> Iterator[tuple[Any, Any]]:
        """Yield the centres and margins of all the windows of each stretch."""

        def score(task: tuple[int, Section]) -> tuple[int, Any, Any]:
            i, section = task
            margins = window_margins(section, self.shared, models[i], len(self.behaviours))
            return i, section.centres, margins

        tasks = ((i, part) for i, s in enumerate(self.stretches) for part in s.sections(self.grid))
        for _, results in groupby(stream_threads(score, tasks, "tuning"), itemgetter(0)):
            _, centres, margins = zip(*results, strict=True)
            yield np.concatenate(centres), np.concatenate(margins)

    def _tune(self, models: list[list[Layer]], parameters: dict[str, Any]) -> None:
        centres, margins = zip(*self._held_out(models), strict=True)
        spans = (target_spans(stretch, self.behaviours, self.grid) for stretch in self.stretches)
        truth = np.concatenate(list(map(targets_at, centres, spans)))
        self.sigmoids = list(map(fit_sigmoid, np.concatenate(margins).T, truth.T))
        chances = [probabilities(each, self.sigmoids, self.still_shares) for each in margins]
        self.settings, self.merits = {}, {}
        for b, label in enumerate(self.behaviours):
            parts = zip(centres, chances, self.stretches, strict=True)
            self.settings[label], self.merits[label] = tune(
                [Curve(times, values[:, b], s.start, s.end) for times, values, s in parts],
                [spans_of(stretch.bouts, label) for stretch in self.stretches],
                setting_for(label, parameters),
            )
        self.merit = np.mean(list(self.merits.values()))
