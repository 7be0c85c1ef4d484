"""The states that a recording passes through, and the state and weight of each scored step.

A state is a set of behaviours under way. The first, the empty set, is the background. Each
behaviour alone is one, and so is each set that occurs together in training. The decoder is in one
state at a time, so behaviours that exclude each other in training never overlap in its output.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.chains import take
from actionboe.data.spans import covers, lengths, union, widen
from actionboe.detection.footage import Stretch
from actionboe.detection.scoring import end_to_end, meetings, spans_of
from actionboe.detection.windows import Grid

UNSCORED = -1
MAX_COMBINATIONS = 200
_LOOSE_EDGE = 1.0  # seconds; a briefer overlap, if under half of either bout, is a loose boundary
_SHORTEST_STEPS = 1.5  # a briefer bout is widened, lest it fall between two steps
_BOUT_POWER, _STATE_POWER = 0.75, 0.6
_MOSTLY_STILL = 0.25  # of a state's steps
_LONG_RUN = 60  # seconds; past this, a run's weight grows with its length


def _can_overlap(stretches: Sequence[Stretch], behaviours: Sequence[str], grid: Grid) -> Any:
    """Say for each pair of behaviours whether any of their bouts truly overlap."""
    (by_label,) = end_to_end([stretch.bouts for stretch in stretches])
    spans = [widen(s, grid.step_seconds * (lengths(s) == 0)) for s in take(by_label, behaviours)]
    together = np.eye(len(spans), dtype=bool)
    for a, b in combinations(range(len(spans)), 2):
        i, j, shared = meetings(spans[a], spans[b])
        shorter = np.minimum(lengths(spans[a])[i], lengths(spans[b])[j])
        together[a, b] = together[b, a] = (shared > np.minimum(0.51 * shorter, _LOOSE_EDGE)).any()
    return together


def find_states(
    stretches: Sequence[Stretch], behaviours: Sequence[str], grid: Grid
) -> tuple[NDArray[np.bool_], list[Indices]]:
    """Return which behaviours each state holds, and the state of each stretch's steps."""
    times, least = [s.times(grid) for s in stretches], _SHORTEST_STEPS * grid.step_seconds
    active = np.vstack(
        [
            np.column_stack(
                [covers(union(widen(spans_of(s.bouts, b), least)), t) for b in behaviours]
            )
            for s, t in zip(stretches, times, strict=True)
        ]
    )
    packed, kinds, counts = np.unique(
        np.packbits(active, axis=1), axis=0, return_inverse=True, return_counts=True
    )
    together, rarest_first = _can_overlap(stretches, behaviours, grid), np.argsort(active.sum(0))
    numbers = {(): 0} | {(b,): b + 1 for b in range(len(behaviours))}
    state_of = np.zeros(len(packed), np.int64)
    for kind in np.argsort(-counts, kind="stable"):
        chosen: tuple[Any, ...] = ()
        for b in rarest_first[np.unpackbits(packed[kind])[rarest_first] > 0].tolist():
            has_room = (*chosen, b) in numbers or len(numbers) <= len(behaviours) + MAX_COMBINATIONS
            if has_room and together[b, list(chosen)].all():
                chosen = (*chosen, b)
        state_of[kind] = numbers.setdefault(chosen, len(numbers))
    members = np.array([np.isin(range(len(behaviours)), chosen) for chosen in numbers])
    paths = np.split(state_of[kinds], np.cumsum([len(t) for t in times[:-1]], dtype=int))
    return members, [
        np.where(covers(stretch.scored, t), path, UNSCORED)
        for stretch, t, path in zip(stretches, times, paths, strict=True)
    ]


def runs_of(path: Indices) -> tuple[Indices, Indices]:
    """Give the state and the number of steps of each run in a path."""
    edges = np.r_[0, np.flatnonzero(np.diff(path)) + 1, len(path)]
    return path[edges[:-1]], np.diff(edges)


def has_still_behaviour(states: Indices, is_still: NDArray[np.bool_]) -> bool:
    """Say whether the picture is worth a look, because some behaviour often does not move."""
    return any(is_still[states == k].mean() >= _MOSTLY_STILL for k in np.unique(states[states > 0]))


def step_weights(paths: Sequence[Indices], grid: Grid) -> list[Floats]:
    """Weigh steps so that no long bout or common state drowns the rest. Scored ones average 1.

    The steps of one bout mostly repeat each other, and it is bouts that are counted in the end.
    """
    sizes = np.concatenate([np.repeat(n, n) for _, n in map(runs_of, paths)])
    states = np.concatenate(paths)
    scored = states != UNSCORED
    weights = scored * np.minimum(sizes, grid.steps_in(_LONG_RUN)) ** -_BOUT_POWER
    weights[scored] *= np.bincount(states[scored], weights[scored])[states[scored]] ** -_STATE_POWER
    weights = (weights / weights[scored].mean()).astype(np.float32)
    return np.split(weights, np.cumsum([len(path) for path in paths[:-1]], dtype=int))
