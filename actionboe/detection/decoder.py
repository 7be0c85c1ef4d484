"""A semi-Markov decoder: from each step's evidence for each state to runs of one state.

It finds the likeliest path given what state follows what, and how long each lasts. Whether a run
ends at a step is settled within `LOOK_AHEAD`, so a live stream is decoded as a file is.
Which state the run was is left open until then.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from actionboe.core.arrays import Indices
from actionboe.core.errors import InputError
from actionboe.detection.states import UNSCORED, runs_of
from actionboe.detection.windows import Grid, with_neighbours
from actionboe.numerics.jit import kernel

LOOK_AHEAD = 4.0  # seconds, less what the window itself makes a live stream wait
_OLD_AGE = 10  # seconds; a run that has lasted longer is as likely to end at any step
_UNSEEN = 0.3  # what each transition counts for before any is seen
_SPREAD, _SPREAD_RUNS = 0.5, 1  # the deviation of log lengths to expect, and how firmly
_WITNESSES = 4  # the steps of a bout err alike, so they are worth about this many independent ones
_WORTHS = (0.6, 1.5)
_UNUSUAL = 0.005  # the share of runs whose length is unlike training's
_TAIL = 4  # their mean length is this many times under the old age

Table = NDArray[np.float64]


class Run(NamedTuple):
    """Steps `first` to `stop` in one state.

    It gave way, most likely to the state `following`, `edge` of a step after its last one.
    """

    state: int
    first: int
    stop: int
    following: int
    edge: float


@dataclass(frozen=True)
class Decoder:
    """Log probabilities of how states follow each other.

    Attributes
    ----------
    initial : ndarray of shape (n_states,)
    follows : ndarray of shape (n_states, n_states)
        That the column's state comes after the row's has ended.
    stays, ends : ndarray of shape (n_states, n_ages)
        That a run goes on, or ends, after 1, 2, ... steps. The last column holds from then on.
    lag : int
        The steps of evidence that each decision waits for.
    worth : float
        What a step's log probabilities count for against these; more where bouts are brief.
    """

    initial: Table
    follows: Table
    stays: Table
    ends: Table
    lag: int
    worth: float

    def __post_init__(self) -> None:
        # The kernel checks no index, and these may have come from a file.
        n_states, n_ages = len(self.initial), max(self.stays.shape[1], 1)
        shapes = [table.shape for table in (self.initial, self.follows, self.stays, self.ends)]
        if shapes != [(n_states,), (n_states, n_states), *[(n_states, n_ages)] * 2]:
            raise InputError("the model is damaged: its decoder's tables do not fit each other")

    @classmethod
    def fit(cls, paths: Sequence[Indices], n_states: int, grid: Grid) -> Self:
        """Count the runs in scored paths."""
        states, sizes = runs_of(np.concatenate([np.r_[UNSCORED, path] for path in paths]))
        counts = np.full((n_states + 1, n_states + 1), _UNSEEN)  # the last stands for UNSCORED
        np.add.at(counts, (states[:-1], states[1:]), 1)
        np.fill_diagonal(counts, 1e-300)
        follows = np.log(counts[:, :-1] / counts[:, :-1].sum(axis=1, keepdims=True))
        n_ages = max(grid.steps_in(_OLD_AGE), 2)
        hazards = np.array([_hazards(sizes[states == state], n_ages) for state in range(n_states)])
        lag = grid.steps_in(LOOK_AHEAD - 1.25 * grid.seconds)
        typical = [np.median(sizes[states == k]) for k in np.unique(states[states > 0])]
        worth = float(np.clip(_WITNESSES / min(typical, default=1), *_WORTHS))
        return cls(follows[-1], follows[:-1], np.log1p(-hazards), np.log(hazards), lag, worth)

    def runs(self, evidence: Iterable[Table]) -> Iterator[Run]:
        """Yield each run as it is settled, from a stream of log likelihoods by step and state."""
        scores, first, done = self.initial.copy(), 0, 0
        for table in with_neighbours(evidence, 1, self.lag):
            assert table.shape[1] == len(scores)
            ended = np.full((len(table) - 1 - self.lag, 2), -1)
            _decide(table, self.follows, self.stays, self.ends, scores, done - first, ended)
            for t in np.flatnonzero(ended[:, 0] >= 0).tolist():
                state, following = ended[t].tolist()
                was, now = table[t : t + 2, state] - table[t : t + 2, following]
                edge = float(was / (was - now)) if was > 0 > now else 0.5
                yield Run(state, first, done + t, following, edge)
                first = done + t
            done += len(ended)
        if done:
            yield Run(int(scores.argmax()), first, done, 0, np.inf)


def _hazards(sizes: Indices, n_ages: int) -> Table:
    """The chance that a run ends after each number of steps, given the lengths of those seen.

    Lengths are log-normal, with a few of any length at all.
    """
    logs = np.log(sizes if len(sizes) else [n_ages / 4])
    spread = np.sqrt(
        (len(logs) * logs.var() + _SPREAD_RUNS * _SPREAD**2) / (len(logs) + _SPREAD_RUNS)
    )
    spread = max(spread, np.exp(-logs.mean()))  # however alike, they are known only to a step
    ages = np.arange(n_ages + 1)
    usual = ndtr((logs.mean() - np.log(ages + 0.5)) / spread)
    lasting = (1 - _UNUSUAL) * usual + _UNUSUAL * np.exp(-_TAIL * ages / n_ages)
    hazards = 1 - lasting[1:] / lasting[:-1]
    beyond = sizes[sizes >= n_ages] - n_ages + 1
    hazards[-1] = (len(beyond) + 1) / (beyond.sum() + 1 / hazards[-1])
    return hazards.clip(1e-9, 0.9)


@kernel(allocates=True)
def _decide(
    table: Table, follows: Table, stays: Table, ends: Table, scores: Table, age: int, ended: Any
) -> None:
    """Decide at each step whether the open run, now of `age` steps, has ended.

    `scores` holds that run's log probability as each state. Where it has ended, `ended` gets its
    state and the likeliest next one. `table` has a row before the steps and some after them.
    """
    n_states, ahead = len(scores), len(table) - len(ended)
    starting, after = np.empty(n_states), np.empty((ahead, n_states))
    for t in range(len(ended)):
        rows = table[t + 1 : t + 1 + ahead]
        # Viterbi's recursion, backwards: after[u, k] is the best future if k ends before row u.
        for u in range(ahead - 1, -1, -1):
            for k in range(n_states):
                starting[k] = _best_future(rows, after, stays, ends, k, u, 0)
            for k in range(n_states):
                after[u, k] = -np.inf
                for j in range(n_states):
                    after[u, k] = max(after[u, k], follows[k, j] + starting[j])
        if age > 0:
            column, going_on, ending, state = min(age, stays.shape[1]) - 1, -np.inf, -np.inf, 0
            for k in range(n_states):
                future = _best_future(rows, after, stays, ends, k, 0, age)
                going_on = max(going_on, scores[k] + stays[k, column] + future)
                if scores[k] + ends[k, column] + after[0, k] > ending:
                    ending, state = scores[k] + ends[k, column] + after[0, k], k
            following = 0
            for k in range(n_states):
                scores[k] = follows[state, k] if ending > going_on else scores[k] + stays[k, column]
                if scores[k] + starting[k] > scores[following] + starting[following]:
                    following = k
            if ending > going_on:
                ended[t, 0], ended[t, 1], age = state, following, 0
        for k in range(n_states):
            scores[k] += rows[0, k]
        age += 1


@kernel(inline=True)
def _best_future(
    rows: Table, after: Table, stays: Table, ends: Table, state: int, first: int, age: int
) -> float:
    """The best score from row `first` on, for a run that covers it and `age` steps before."""
    best, score = -np.inf, rows[first, state]
    for u in range(first + 1, len(rows)):
        column = min(age + u - first, stays.shape[1]) - 1
        best = max(best, score + ends[state, column] + after[u, state])
        score += stays[state, column] + rows[u, state]
    return max(best, score)
