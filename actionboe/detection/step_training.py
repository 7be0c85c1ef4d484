"""Encoding scored footage for training, or finding it in the cache from an earlier training.

The encoder is fitted on a sample that hardly depends on the labels, so after a few bouts have been
corrected, the same vectors usually serve again.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from actionboe.core.arrays import Floats, Indices
from actionboe.core.chains import Chain, first_supervised
from actionboe.core.errors import InputError
from actionboe.core.fingerprint import fingerprint
from actionboe.core.parallel import distribute, map_threads, stream_threads
from actionboe.detection.footage import Stretch, inner_folds
from actionboe.detection.sequence_model import Steps
from actionboe.detection.states import UNSCORED, find_states, has_still_behaviour, step_weights
from actionboe.detection.steps import STILL, StepEncoder
from actionboe.detection.windows import Grid
from actionboe.features.cache import digest
from actionboe.features.features import Features
from actionboe.methods.method import Method
from actionboe.methods.persistence import as_stored, from_stored

N_INNER_FOLDS = 4
SAMPLE_WINDOWS = 640
_FEW_WINDOWS, _ADDED_WINDOWS = 5, 32  # a state with fewer in the sample gets up to this many


def encode_steps(
    stretches: list[Stretch], behaviours: list[str], method: Method, grid: Grid
) -> tuple[list[Steps], NDArray[np.bool_], StepEncoder]:
    """Encode each step once. Returns the steps, each state's behaviours, and the encoder."""
    members, paths = find_states(stretches, behaviours, grid)
    states, seed = np.concatenate(paths), method.random_state
    counts = np.concatenate([stretch.counts(grid) for stretch in stretches])
    sample = draw_sample(states, counts > 0, seed)
    is_still = counts <= STILL * np.percentile(counts[counts > 0], 90)
    sight = "picture" if has_still_behaviour(states, is_still) else None
    sight = "scene" if stretches[0].footage.has_scene else sight
    # A dictionary for each class would show the regression its own labels.
    chain = [
        (name, clone(s).set_params(class_specific=False) if hasattr(s, "class_specific") else s)
        for name, s in method.chain()
    ]
    labels = states[sample].tolist() if first_supervised(chain) < len(chain) - 1 else None
    key = _key(stretches, chain[:-1], [grid, sight, seed, np.flatnonzero(sample).tolist(), labels])
    cache, edges = (
        stretches[0].footage.cache,
        np.cumsum([len(path) for path in paths[:-1]], dtype=int),
    )
    if cache and key and (entry := cache.read(key)):
        stored, vectors = from_stored(*entry)
        encoder = StepEncoder(**stored)
    else:
        windows = _cut_out(stretches, np.split(sample, edges), grid)
        encoder = StepEncoder.fit(chain[:-1], windows, states[sample], sight, seed)
        del windows
        vectors = list(distribute(partial(_encode, encoder, grid), stretches, "encoding"))
        if cache and key:
            cache.write(key, *as_stored([vars(encoder), vectors]))
    folds = inner_folds(stretches, grid, N_INNER_FOLDS, seed)
    return list(map(Steps, vectors, paths, step_weights(paths, grid), folds)), members, encoder


def draw_sample(states: Indices, moving: NDArray[np.bool_], seed: int | None) -> NDArray[np.bool_]:
    """Choose scored steps at random, a few of them still, and more of any state that is scarce."""
    order = np.random.default_rng(seed).permutation(len(states))
    order = order[states[order] != UNSCORED]
    busy, chosen = order[moving[order]], np.zeros(len(states), bool)
    if not len(busy):
        raise InputError("nothing moves in the training recordings")
    chosen[busy[:SAMPLE_WINDOWS]] = chosen[order[~moving[order]][: SAMPLE_WINDOWS // 4]] = True
    scarce = np.flatnonzero(np.bincount(states[chosen], minlength=states.max() + 1) < _FEW_WINDOWS)
    for state in scarce:
        chosen[
            order[states[order] == state][: min(_ADDED_WINDOWS, SAMPLE_WINDOWS // len(scarce))]
        ] = True
    return chosen


def _key(stretches: Sequence[Stretch], chain: Chain, choices: Any) -> str | None:
    """Name the vectors in the cache, if they could be known again and hold nothing of a user's."""
    is_own = all(type(stage).__module__.startswith("actionboe.") for _, stage in chain)
    if not (is_own and all(stretch.footage.is_lasting for stretch in stretches)):
        return None
    code = fingerprint([chain, StepEncoder, _cut_out, _encode, Stretch])
    return code and digest(code, [(s.footage.key, s.start, s.end) for s in stretches], choices)


def _cut_out(stretches: Sequence[Stretch], masks: Sequence[Any], grid: Grid) -> list[Features]:
    """Give each stretch's chosen windows as clips of their own."""

    def cut_out(job: tuple[Stretch, Any]) -> list[Features]:
        stretch, wanted = job
        windows: list[Features] = []
        for section in stretch.sections(grid) if wanted.any() else ():
            own, wanted = np.split(wanted, [len(section.spans)])
            # Copies, as a view would keep the whole section in memory.
            windows += (deepcopy(section.features.window(*s)) for s in section.spans[own].tolist())
        return windows

    found = map_threads(cut_out, list(zip(stretches, masks, strict=True)))
    return [window for each in found for window in each]


def _encode(encoder: StepEncoder, grid: Grid, stretch: Stretch) -> Floats:
    return np.vstack(list(stream_threads(encoder.encode, stretch.sections(grid))))
