"""The decoder, context and regression, against slow and obvious twins."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from actionboe.detection.context import Context
from actionboe.detection.decoder import Decoder
from actionboe.detection.regression import Sums
from actionboe.detection.states import UNSCORED, runs_of, step_weights
from actionboe.detection.windows import Grid

GRID = Grid(8, 4, 12.5)


def path_of(runs):
    return np.concatenate([np.full(run.stop - run.first, run.state) for run in runs])


def log_probability(decoder, evidence, path):
    total, age = decoder.initial[path[0]] + evidence[0, path[0]], 1
    for t in range(1, len(path)):
        was, column = path[t - 1], min(age, decoder.stays.shape[1]) - 1
        if path[t] == was:
            total, age = total + decoder.stays[was, column], age + 1
        else:
            total, age = total + decoder.ends[was, column] + decoder.follows[was, path[t]], 1
        total += evidence[t, path[t]]
    return total


@pytest.mark.parametrize("seed", range(12))
def test_with_time_to_look_the_decoder_finds_the_likeliest_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scored = np.repeat(rng.integers(-1, 3, 20), rng.integers(1, 5, 20))
    decoder = replace(Decoder.fit([scored], 3, Grid(2, 1, 0.3)), lag=8)
    evidence = 3 * rng.standard_normal((6, 3))
    # Past the end, steps have no evidence; a state that cannot be left makes them neutral too.
    neutral = np.zeros((3, 3))
    decoder = replace(decoder, stays=neutral, ends=decoder.ends - decoder.stays - 0.5)
    best = max(product(range(3), repeat=6), key=lambda p: log_probability(decoder, evidence, p))
    assert tuple(path_of(decoder.runs([evidence]))) == best


def test_runs_are_settled_within_the_lag_and_whatever_the_pieces():
    rng = np.random.default_rng(0)
    truth = np.repeat(rng.integers(0, 4, 60), rng.integers(3, 50, 60))
    decoder = Decoder.fit([truth], 4, GRID)
    evidence, read = 2 * np.eye(4)[truth] + rng.standard_normal((len(truth), 4)), []
    one_by_one = (read.append(row) or row[None] for row in evidence)
    runs = [(run, len(read)) for run in decoder.runs(one_by_one)]
    assert [run for run, _ in runs] == list(decoder.runs([evidence]))
    assert all(n_read <= run.stop + decoder.lag + 1 for run, n_read in runs)
    assert (path_of(run for run, _ in runs) == truth).mean() > 0.95


def test_weak_evidence_follows_training_and_clear_evidence_does_not():
    decoder = Decoder.fit([np.repeat([0, 1, 0] * 4, [50, 220, 50] * 4)], 2, GRID)
    brief = np.repeat([0, 1, 0, 1, 0], [30, 4, 4, 6, 30])
    assert path_of(decoder.runs([8.0 * np.eye(2)[brief]])).tolist() == brief.tolist()
    assert len(runs_of(path_of(decoder.runs([0.5 * np.eye(2)[brief]])))[0]) == 1


@pytest.mark.parametrize("chances", [(0.3, 0.9, 0.97, 0.2), (0.95, 0.95), (0.8,) * 6])
def test_a_clear_bout_is_found_though_trainings_were_all_of_one_length(chances):
    decoder = Decoder.fit([np.repeat([0, 1] * 30, [5, 3, 40, 3, 15, 3] * 10)], 2, GRID)
    chances = np.r_[[0.001] * 9, chances, [0.001] * 9]
    runs = decoder.runs([decoder.worth * np.log([1 - chances, chances]).T])
    assert [run.state for run in runs] == [0, 1, 0]


def test_context_is_its_means_and_memory_however_the_steps_arrive():
    steps = np.random.default_rng(0).random((60, 8), np.float32)
    steps[30:] = 0
    context = Context({"amount": 2, "motion": 6}, GRID)
    rows = np.vstack(list(context.rows([steps])))
    np.testing.assert_allclose(np.vstack(list(context.rows(steps[:, None]))), rows, atol=1e-6)
    np.testing.assert_array_equal(rows[:, context.blocks == "step"], steps)
    around = np.r_[steps[14:20, :4].mean(axis=0), steps[21:27, :4].mean(axis=0)]
    np.testing.assert_allclose(rows[20, context.blocks == "around"], around, atol=1e-6)
    memory = rows[:, context.blocks == "memory"]
    assert (memory[35:] == memory[-1]).all() and memory[-1].min() > 0.2


def test_ridge_from_sums_is_scikit_learns_on_the_other_folds():
    rng = np.random.default_rng(0)
    rows, targets = rng.random((2, 90, 4), np.float32)
    weights, folds = rng.random(90, np.float32) * (rng.random(90) > 0.2), np.arange(90) % 3
    sums = Sums(3, 4, 4)
    for part in (slice(40), slice(40, 90)):
        sums.add(rows[part], targets[part], weights[part], folds[part])
    found = sums.solve(np.array([2, 2, 2, np.inf]), leave_out=1)
    twin = Ridge(2).fit(rows[folds != 1, :3], targets[folds != 1], weights[folds != 1])
    np.testing.assert_allclose(found, np.r_[twin.coef_.T, [[0] * 4, twin.intercept_]], atol=1e-3)


def test_brief_and_rare_bouts_weigh_more_and_unscored_time_nothing():
    path = np.repeat([0, 1, 0, 1, 2, UNSCORED], [100, 40, 100, 4, 4, 50])
    (weights,) = step_weights([path], GRID)
    assert weights[244] > weights[240] > weights[100] > 0 == weights[248:].max()
    assert weights[:248].mean() == pytest.approx(1)
