"""The sequence model: from step vectors to each state's probability, and from those to bouts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from actionboe.core.arrays import Floats, Indices
from actionboe.detection.context import Context
from actionboe.detection.decoder import Decoder, Table
from actionboe.detection.regression import Sums, choose, penalties_of
from actionboe.detection.settings import USUAL_THRESHOLD, Found, Settings, smoothing_reach
from actionboe.detection.states import UNSCORED
from actionboe.detection.steps import ACTIVITY, StepEncoder
from actionboe.detection.windows import Grid, Section, running_means, with_neighbours
from actionboe.methods.calibration import best_sharpness

_SHARPNESS_RANGE = (4, 20)
_EVIDENCE = 0.8  # steps overlap, so each counts for less than an independent one
_CAUTION = 0.6  # log odds against each behaviour, as training weighs the background down
_SELDOM = 0.05  # a state with a smaller share of still steps cannot go on without movement
_CHUNK = 1024  # steps whose rows of context are in memory at once
_CALIBRATION_STEPS = 4000


@dataclass(frozen=True)
class SequenceModel:
    """Everything that a `BoutDetector` learns.

    Attributes
    ----------
    members : ndarray of shape (n_states, n_behaviours), bool
        The behaviours of each state.
    coefficients : ndarray of shape (n_columns + 1, n_states)
        From a row of `Context`, and a 1, to each state's log odds.
    stillness : ndarray of shape (n_states,)
        The log of the share of each state's steps that have no features.
    """

    grid: Grid
    encoder: StepEncoder
    members: NDArray[np.bool_]
    coefficients: Floats
    stillness: Table
    decoder: Decoder

    def stored(self) -> dict[str, Any]:
        """Give it as the plain values that a model file holds."""
        return vars(self) | {name: vars(getattr(self, name)) for name in _PARTS}

    @classmethod
    def restored(cls, values: dict[str, Any]) -> Self:
        """Build it from what `stored` gave."""
        return cls(**values | {name: kind(**values[name]) for name, kind in _PARTS.items()})

    @property
    def sees_picture(self) -> bool:
        """Whether its features must bring the still picture with them."""
        return "picture" in self.encoder.axes

    def describe(self, section: Section) -> Floats:
        """Do the work on some windows that needs no others."""
        return self.encoder.encode(section)

    def chances(self, vectors: Iterable[Floats]) -> Iterator[Table]:
        """Turn a stream of step vectors into one of each state's probability."""
        context = Context(self.encoder.lengths, self.grid)
        nearby = np.flatnonzero(context.blocks == "near")[ACTIVITY]
        for rows in context.rows(vectors):
            odds = rows @ self.coefficients[:-1] + self.coefficients[-1]
            if self.sees_picture:  # an unfamiliar one can speak for any state, however loudly
                odds[np.outer(rows[:, nearby] < 1e-6, self.stillness < np.log(_SELDOM))] = -np.inf
            yield _chances(odds, rows[:, ACTIVITY], self.stillness)

    def find(
        self, chances: Iterable[Table], settings: Sequence[Settings], end: Callable[[], float]
    ) -> Iterator[Found]:
        """Decode a stream of `chances`, and yield each bout as it is settled."""
        # The threshold only drops bouts that the decoder finds, so a low one must also favour them.
        favour = np.log([max(USUAL_THRESHOLD / own["threshold"], 1) for own in settings])
        waiting = _Peaks(self.members.shape[1], self.decoder.lag)

        def evidence() -> Iterator[Table]:
            for table in self._smoothed(chances, settings):
                waiting.add(table @ self.members)
                yield _EVIDENCE * (
                    np.log(np.maximum(table, 1e-12)) + self.members @ (favour - _CAUTION)
                )

        start, opened = 0.0, dict[int, Found]()
        for run in self.decoder.runs(evidence()):
            under_way = np.flatnonzero(self.members[run.state]).tolist()
            yield from (opened.pop(b) for b in list(opened) if b not in under_way)
            last = self.grid.centres(run.stop - 1, run.stop)[0]
            stop, peaks = (
                min(last + run.edge * self.grid.step_seconds, end()),
                waiting.take(run.stop),
            )
            for b in under_way:
                earlier = opened.get(b, Found(b, start, stop, 0))
                opened[b] = earlier._replace(end=stop, peak=max(earlier.peak, peaks[b]))
            # A behaviour that goes on into the next run is one bout with it.
            yield from (opened.pop(b) for b in under_way if not self.members[run.following, b])
            start = stop

    def _smoothed(self, chances: Iterable[Table], settings: Sequence[Settings]) -> Iterator[Table]:
        """Average each state's chances over the longest smoothing among its behaviours."""
        reaches = (self.members * [smoothing_reach(own, self.grid) for own in settings]).max(axis=1)
        most = int(reaches.max())
        for run in with_neighbours(chances, most, most, "edge"):
            table = run[most : len(run) - most].copy()
            for reach in np.unique(reaches[reaches > 0]):
                own = reaches == reach
                table[:, own] = running_means(run[:, own], -reach, reach + 1, most, most)
            if most:
                table[:, 0] = np.maximum(1 - table[:, 1:].sum(axis=1), 0)
            yield table


_PARTS = {"grid": Grid, "encoder": StepEncoder, "decoder": Decoder}


class _Peaks:
    """Each behaviour's peak probability since the last run ended.

    A run ends at most `lag` steps before the newest, so of earlier steps only the peak is kept.
    """

    def __init__(self, n_behaviours: int, lag: int) -> None:
        self._lag, self._first = lag, 0
        self._table, self._earlier = np.zeros((0, n_behaviours)), np.zeros(n_behaviours)

    def add(self, table: Table) -> None:
        self._earlier = self.take(self._first + max(len(self._table) - self._lag, 0))
        self._table = np.vstack([self._table, table])

    def take(self, stop: int) -> Table:
        """Give the peaks up to step `stop`, and forget those steps."""
        taken, self._table = np.split(self._table, [stop - self._first])
        peaks = np.maximum(self._earlier, taken.max(axis=0, initial=0))
        self._first, self._earlier = stop, np.zeros_like(peaks)
        return peaks


def _chances(odds: Any, activity: Floats, stillness: Table) -> Table:
    return softmax(odds + np.outer(activity == 0, stillness), axis=1)


@dataclass(frozen=True)
class Steps:
    """A stretch's steps, to learn from: the vector, state, weight and inner fold of each."""

    vectors: Floats
    states: Indices
    weights: Floats
    folds: Indices

    def rows(self, context: Context) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows of context, with the steps that they are for."""
        done, starts = 0, range(0, len(self.vectors), _CHUNK)
        for rows in context.rows(self.vectors[start : start + _CHUNK] for start in starts):
            yield slice(done, done := done + len(rows)), rows


def fit_sequence(
    stretches: Sequence[Steps], members: NDArray[np.bool_], encoder: StepEncoder, grid: Grid
) -> tuple[SequenceModel, list[Table], dict[str, float]]:
    """Fit the model. Also returns each stretch's held-out chances, and the choices made."""
    context = Context(encoder.lengths, grid)
    codes = np.column_stack([~members.any(axis=1), members]).astype(np.float32)
    n_folds = 1 + max(int(steps.folds.max()) for steps in stretches)
    sums = Sums(n_folds, len(context.parts), codes.shape[1])
    for steps in stretches:
        for own, rows in steps.rows(context):
            sums.add(rows, codes[steps.states[own]], steps.weights[own], steps.folds[own])
    chosen = choose(sums, context)
    penalties = penalties_of(chosen, context)

    def by_state(fold: int | None) -> Floats:
        """A state scores by how near the regression comes to its own targets."""
        coefficients = sums.solve(penalties, fold) @ codes.T
        coefficients[-1] -= codes.sum(axis=1) / 2
        return coefficients.astype(np.float32)

    by_fold = [by_state(fold) for fold in range(n_folds)]
    held_out = [_held_out_scores(steps, context, by_fold) for steps in stretches]
    sharpness, stillness = _sharpness(stretches, held_out), _stillness(stretches, len(members))
    model = SequenceModel(
        grid,
        encoder.keeping(context.parts[np.isfinite(penalties)].tolist()),
        members,
        sharpness * by_state(None),
        stillness,
        Decoder.fit([steps.states for steps in stretches], len(members), grid),
    )
    chances = [
        _chances(sharpness * scores, steps.vectors[:, ACTIVITY], stillness)
        for steps, scores in zip(stretches, held_out, strict=True)
    ]
    return model, chances, chosen | {"sharpness": sharpness}


def _held_out_scores(steps: Steps, context: Context, by_fold: list[Floats]) -> Floats:
    scores = np.empty((len(steps.folds), by_fold[0].shape[1]), np.float32)
    for own, rows in steps.rows(context):
        for fold in np.unique(folds := steps.folds[own]):
            scores[own][folds == fold] = (
                rows[folds == fold] @ by_fold[fold][:-1] + by_fold[fold][-1]
            )
    return scores


def _sharpness(stretches: Sequence[Steps], held_out: list[Floats]) -> float:
    """Calibrate on an even sample, by weight, of the steps whose states other folds have too."""
    states, weights, folds = (
        np.concatenate([getattr(steps, name) for steps in stretches])
        for name in ("states", "weights", "folds")
    )
    seen = np.zeros((held_out[0].shape[1], folds.max() + 1), bool)
    seen[states[weights > 0], folds[weights > 0]] = True
    is_known = seen.sum(axis=1) > 1
    if is_known.sum() < 2:
        return float(np.mean(_SHARPNESS_RANGE))
    passed = np.cumsum(weights * is_known[states], dtype=float)
    count = min(_CALIBRATION_STEPS, int((weights > 0).sum()))
    sample = np.searchsorted(passed, (np.arange(count) + 0.5) / count * passed[-1])
    truth = states[sample, None] == np.arange(len(seen))
    scores = np.concatenate(held_out)[sample].astype(float)
    return float(np.clip(best_sharpness([(scores, truth)]), *_SHARPNESS_RANGE))


def _stillness(stretches: Sequence[Steps], n_states: int) -> Table:
    states = np.concatenate([steps.states for steps in stretches])
    is_still = np.concatenate([steps.vectors[:, ACTIVITY] == 0 for steps in stretches])
    counts, still = (
        np.bincount(states[states != UNSCORED], each[states != UNSCORED], n_states)
        for each in (np.ones(len(states)), is_still)
    )
    shares = (still + 0.1) / (counts + 10)
    shares[0] = max(shares[0], 0.5)  # an empty scene is background, though training had none
    return np.log(shares)
