"""The sequence model: from step vectors to each state's probability, and from those to bouts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from actionboe.core.arrays import Floats, Indices
from actionboe.detection.context import Context
from actionboe.detection.decoder import Decoder, Table
from actionboe.detection.regression import Sums, choose, penalties_of
from actionboe.detection.settings import USUAL_THRESHOLD, Found, Settings, smoothing_reach
from actionboe.detection.states import UNSCORED, has_still_behaviour
from actionboe.detection.steps import ACTIVITY, SIGHTS, STILL, StepEncoder
from actionboe.detection.windows import Grid, Section, running_means, with_neighbours
from actionboe.methods.calibration import best_sharpness

_SHARPNESS_RANGE = (4, 20)
_CAUTION = 0.3  # log odds against each behaviour, as training weighs the background down
_SELDOM = 0.05  # a state with a smaller share of still steps cannot go on without movement
_CHUNK = 1024  # steps whose rows of context are in memory at once
_CALIBRATION_STEPS = 4000
_EXAMPLES = 200  # still pictures kept of each state
_LEEWAY = 1.25  # on how far nine in ten of those lie from the nearest in another fold
_LEAST_LEEWAY = 0.25  # of the radius of all training's pictures
_CLEARLY = 0.85  # a picture beyond that must be this much nearer to its state than to any other
_STRANGENESS = 1.5  # log odds against each behaviour, in a picture beyond that
_HAS_MOVED = 0.01  # of remembered activity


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
    blind : ndarray or None
        Like `coefficients`, but fitted without the picture; None if no behaviour is ever still.
    examples : list of (looks, radius)
        For each state, how it looked while still, and how near a picture must come to that.
    """

    grid: Grid
    encoder: StepEncoder
    members: NDArray[np.bool_]
    coefficients: Floats
    stillness: Table
    decoder: Decoder
    blind: Floats | None
    examples: list[tuple[Floats, float]]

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
        nearby, memory = (np.flatnonzero(context.blocks == b)[ACTIVITY] for b in ("near", "memory"))
        for rows in context.rows(vectors):
            odds = rows @ self.coefficients[:-1] + self.coefficients[-1]
            if self.blind is not None:
                strange = np.flatnonzero(self._is_strange(rows[:, context.blocks == "step"], odds))
                odds[strange] = rows[strange] @ self.blind[:-1] + self.blind[-1]
                # Only the way that the stillness began can still speak for a behaviour.
                has_moved = rows[strange, memory, None] >= _HAS_MOVED
                odds[strange, 1:] -= np.where(has_moved, _STRANGENESS, np.inf)
            if self.sees_picture:  # an unfamiliar one can speak for any state, however loudly
                odds[np.outer(rows[:, nearby] < 1e-6, self.stillness < np.log(_SELDOM))] = -np.inf
            yield _chances(odds, rows[:, ACTIVITY], self.stillness)

    def _is_strange(self, vectors: Floats, odds: Floats) -> NDArray[np.bool_]:
        """Tell the still steps that do not look as their likeliest state did in training.

        The regression extrapolates, and may be surest of a picture that it has never seen.
        """
        strange, looks = vectors[:, ACTIVITY] <= STILL, self.encoder.looks(vectors)
        likeliest = _chances(odds, vectors[:, ACTIVITY], self.stillness).argmax(axis=1)
        distances = np.array(
            [cdist(looks[strange], own).min(axis=1, initial=np.inf) for own, _ in self.examples]
        )
        is_own = np.arange(len(distances))[:, None] == likeliest[strange]
        own, rival = (np.where(m, distances, np.inf).min(axis=0) for m in (is_own, ~is_own))
        radii = np.array([radius for _, radius in self.examples])[likeliest[strange]]
        strange[strange] = (own > radii) & ~((own < _CLEARLY * rival) & np.isfinite(rival))
        return strange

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
                yield self.decoder.worth * (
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
        """Average each state's chances over the longest smoothing among its behaviours.

        A step keeps its own if they put it in a bout, so pauses fill and brief bouts stay.
        """
        reaches = (self.members * [smoothing_reach(own, self.grid) for own in settings]).max(axis=1)
        most = int(reaches.max())
        for run in with_neighbours(chances, most, most, "edge"):
            table = run[most : len(run) - most].copy()
            vague = table[:, 1:].max(axis=1) <= 0.5
            for reach in np.unique(reaches[reaches > 0]):
                own = reaches == reach
                means = running_means(run[:, own], -reach, reach + 1, most, most)
                table[np.ix_(vague, own)] = means[vague]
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

    def by_state(fold: int | None, penalties: Any = penalties) -> Floats:
        """A state scores by how near the regression comes to its own targets."""
        coefficients = sums.solve(penalties, fold) @ codes.T
        coefficients[-1] -= codes.sum(axis=1) / 2
        return coefficients.astype(np.float32)

    by_fold = [by_state(fold) for fold in range(n_folds)]
    held_out = [_held_out_scores(steps, context, by_fold) for steps in stretches]
    sharpness, stillness = _sharpness(stretches, held_out), _stillness(stretches, len(members))
    used, blind, examples = context.parts[np.isfinite(penalties)].tolist(), None, []
    if encoder.sight and has_still_behaviour(*_states_and_stillness(stretches)):
        blind = sharpness * by_state(
            None, np.where(np.isin(context.parts, SIGHTS), np.inf, penalties)
        )
        used, examples = [*used, encoder.sight], _examples(stretches, encoder, len(members))
    model = SequenceModel(
        grid,
        encoder.keeping(used),
        members,
        sharpness * by_state(None),
        stillness,
        Decoder.fit([steps.states for steps in stretches], len(members), grid),
        blind,
        examples,
    )
    chances = [
        _chances(sharpness * scores, steps.vectors[:, ACTIVITY], stillness)
        for steps, scores in zip(stretches, held_out, strict=True)
    ]
    return model, chances, chosen | {"sharpness": sharpness}


def _states_and_stillness(stretches: Sequence[Steps]) -> tuple[Indices, NDArray[np.bool_]]:
    activity = np.concatenate([steps.vectors[:, ACTIVITY] for steps in stretches])
    return np.concatenate([steps.states for steps in stretches]), activity <= STILL


def _examples(
    stretches: Sequence[Steps], encoder: StepEncoder, n_states: int
) -> list[tuple[Floats, float]]:
    """Keep some still steps of each state, and measure how they vary from fold to fold."""
    assert encoder.familiar is not None
    (states, is_still), examples = _states_and_stillness(stretches), []
    looks = np.vstack([encoder.looks(steps.vectors) for steps in stretches])
    folds = np.concatenate([steps.folds for steps in stretches])
    for state in range(n_states):
        own = np.flatnonzero(is_still & (states == state))
        own, radius = own[:: len(own) // _EXAMPLES + 1], _LEAST_LEEWAY * encoder.familiar[1]
        if len(np.unique(folds[own])) > 1:
            apart = np.where(folds[own, None] == folds[own], np.inf, cdist(looks[own], looks[own]))
            radius = max(radius, _LEEWAY * float(np.percentile(apart.min(axis=1), 90)))
        examples.append((looks[own], radius))
    return examples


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
