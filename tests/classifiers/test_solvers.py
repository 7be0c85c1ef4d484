"""Locality codes, LSDL, the lasso and the group lasso."""

from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import LassoLars

import actionboe as ab
import naive_mspc as naive
from actionboe.classifiers.group_lasso import Blocks, GroupLasso
from actionboe.encoding.lasso import lasso_codes
from actionboe.encoding.lsdl import best_atoms, locality_codes, lsdl_steps
from actionboe.numerics.cholesky import divide, factorise, invert, solve
from actionboe.numerics.nearest import NearestCentres


def cloud(count, size, seed=0, offset=0.0):
    points = np.random.default_rng(seed).normal(size=(count, size)) + offset
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize(
    ("k", "locality", "ridge"), [(1, 0.3, 0), (5, 0.3, 0), (80, 0.05, 0), (5, 0, 1e-4)]
)
def test_locality_codes_match_their_twin(k, locality, ridge):
    points, atoms = cloud(30, 9), cloud(80, 9, 1)
    codes, cost = locality_codes(points, NearestCentres(atoms), k, locality, ridge)
    expected = np.array([naive.locality_code(point, atoms, k, locality, ridge) for point in points])
    np.testing.assert_allclose(codes.toarray(), expected, atol=1e-3)
    if not ridge:
        objective = naive.locality_objective(points, expected, atoms, locality)
        assert cost == pytest.approx(objective, rel=2e-3)


def test_points_on_atoms_and_repeated_atoms_have_sound_codes():
    atoms = np.repeat(cloud(3, 4), [1, 2, 6], axis=0)
    for locality, ridge in [(0.3, 0), (0, 1e-4)]:
        codes = locality_codes(atoms, NearestCentres(atoms), 5, locality, ridge)[0]
        np.testing.assert_allclose(codes.sum(axis=1), 1, atol=1e-5)
        np.testing.assert_allclose(codes @ atoms, atoms, atol=2e-3)
    assert locality_codes(atoms[:0], NearestCentres(atoms), 50, 0.3)[0].shape == (0, 9)


def test_the_atom_step_is_a_minimum_and_leaves_unused_atoms():
    points, atoms = cloud(200, 6), np.vstack([cloud(12, 6, 1), np.full((1, 6), 9, np.float32)])
    codes = locality_codes(points, NearestCentres(atoms), 4, 0.5)[0]
    best = best_atoms(points, codes, atoms, 0.5)
    np.testing.assert_allclose(best[-1], 9)
    lowest = naive.locality_objective(points, codes.toarray(), best, 0.5)
    for seed in range(20):
        nudged = best + 0.003 * cloud(13, 6, seed)
        assert naive.locality_objective(points, codes.toarray(), nudged, 0.5) > lowest


def test_lsdl_lowers_its_objective():
    points = cloud(400, 8)

    def objective(atoms):
        codes = np.array([naive.locality_code(point, atoms, 5, 0.3) for point in points])
        return naive.locality_objective(points, codes, atoms, 0.3)

    start = ab.learn_dictionary(points, 30, max_iter=0)
    costs = [objective(atoms) for atoms, _ in islice(lsdl_steps(points, start, 5, 0.3), 5)]
    assert len(costs) == 5 and (np.diff(costs) < 0).all() and costs[-1] < 0.9 * costs[0]
    assert objective(ab.learn_dictionary(points, 30)) == pytest.approx(costs[-1])
    np.testing.assert_array_equal(ab.learn_dictionary(points[:7], 30), points[:7])


@pytest.mark.parametrize(
    ("n_atoms", "size", "penalty"), [(300, 20, 0.1), (60, 5, 0.01), (3, 9, 0.2)]
)
def test_lasso_matches_lars(n_atoms, size, penalty):
    signals, atoms = cloud(20, size, offset=0.5), cloud(n_atoms, size, 1, offset=0.5)

    def objectives(codes):
        return ((signals - codes @ atoms) ** 2).sum(axis=1) / 2 + penalty * abs(codes).sum(axis=1)

    lars = LassoLars(penalty / size, fit_intercept=False).fit(atoms.T.astype(float), signals.T)
    cold = lasso_codes(signals, atoms, penalty, tol=1e-3, gram=atoms @ atoms.T)
    warm = lasso_codes(signals, atoms, penalty, tol=1e-3, start=lasso_codes(signals, atoms, 0.3))
    for codes in (cold.toarray(), warm.toarray()):
        np.testing.assert_allclose(objectives(codes), objectives(lars.coef_), rtol=1e-3)
        assert np.abs((signals - codes @ atoms) @ atoms.T).max() <= penalty * 1.002


def test_lasso_takes_no_signals_and_zeros():
    atoms = np.vstack([cloud(5, 4), np.zeros((1, 4))])
    assert lasso_codes(np.zeros((0, 4)), atoms, 0.1).shape == (0, 6)
    assert lasso_codes(np.zeros((2, 4)), atoms, 0.1).nnz == 0


def group_problem(seed):
    """Classes of unequal size and spread; some signals lie on atoms, and some classes are twins."""
    rng = np.random.default_rng(seed)
    size, scale = rng.choice([3, 12, 40]), np.float32(rng.choice([1e-3, 1, 100]))
    centres = rng.choice([0.3, 1, 5]) * (rng.normal(size=(rng.choice([2, 6, 50]), size)) + 1)
    blocks = [cloud(rng.integers(1, 30), size, k, centre) for k, centre in enumerate(centres)]
    signals = cloud(rng.integers(1, 9), size, 99, centres[0])
    if seed % 3 == 0:
        signals[0] = blocks[1][0]
    if seed % 5 == 0:
        blocks.append(blocks[0])
    return scale * signals, [scale * block for block in blocks]


@pytest.mark.parametrize("seed", range(30))
def test_group_lasso_meets_its_optimality_conditions(seed):
    signals, blocks = group_problem(seed)
    problem, distances = GroupLasso(signals, Blocks(blocks)), naive.atom_distances(signals, blocks)
    assert problem.solve(1.001 * problem.largest_penalty) == {}
    for share in (0.95, 0.3, 0.05):
        penalty = share * problem.largest_penalty
        codes = problem.solve(penalty, tol=1e-5)
        residual = signals - sum(code @ blocks[k] for k, code in codes.items())
        assert codes
        for k, atoms in enumerate(blocks):
            pull = residual @ atoms.T / distances[k] / penalty
            if k in codes:
                scaled = distances[k] * codes[k]
                assert np.linalg.norm(pull - scaled / np.linalg.norm(scaled)) < 0.03
            else:
                assert np.linalg.norm(pull) < 1.03


@pytest.mark.parametrize("seed", range(20))
def test_group_lasso_converges_from_cold_at_a_small_penalty(seed):
    signals, blocks = group_problem(seed)
    problem = GroupLasso(signals, Blocks(blocks))
    penalty = 0.01 * problem.largest_penalty
    found = naive.group_objective(signals, blocks, problem.solve(penalty), penalty)
    # Any feasible point of the dual bounds the optimum from below.
    dual, distances = problem.residual.astype(float), naive.atom_distances(signals, blocks)
    pulls = [np.linalg.norm(dual @ block.T / p) for block, p in zip(blocks, distances, strict=True)]
    dual *= min(1, penalty / max(pulls))
    assert found <= 1.003 * np.vdot(dual, signals - dual / 2)


def test_group_lasso_takes_copies_of_one_vector():
    signals = np.repeat(cloud(1, 400), 30, axis=0)
    problem = GroupLasso(signals, Blocks([np.repeat(signals, 20, axis=0), signals[:1]]))
    codes = problem.solve(0.005 * problem.largest_penalty)
    assert list(codes) == [0]
    np.testing.assert_allclose(codes[0], 0.995 / 600, rtol=5e-3)


@pytest.mark.parametrize("share", [0.5, 0.1, 0.01])
def test_group_lasso_matches_a_general_optimiser(share):
    blocks = [cloud(8, 10, k, offset=0.5) for k in range(4)]
    signals = cloud(3, 10, 9, offset=0.5)
    problem = GroupLasso(signals, Blocks(blocks))
    penalty = share * problem.largest_penalty
    ours = naive.group_objective(signals, blocks, problem.solve(penalty), penalty)
    twin = naive.group_objective(
        signals, blocks, naive.group_lasso(signals, blocks, penalty), penalty
    )
    assert ours == pytest.approx(twin, rel=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("count", "size"), [(0, 3), (1, 1), (5, 40), (70, 9)])
def test_cholesky_solves_match_numpy(count, size, dtype):
    rng = np.random.default_rng(0)
    half, rows = rng.normal(size=(size, 3 * size)), rng.normal(size=(size, count)).T
    factor, expected = factorise(dtype(half @ half.T)), np.linalg.cholesky(half @ half.T)
    np.testing.assert_allclose(np.tril(factor), expected, atol=1e-4)
    np.testing.assert_allclose(divide(rows, factor) @ expected.T, rows, atol=1e-4)
    np.testing.assert_allclose(divide(rows, factor, transpose=True) @ expected, rows, atol=1e-4)
    np.testing.assert_allclose(solve(rows, factor) @ half @ half.T, rows, atol=1e-4)
    np.testing.assert_allclose(invert(factor) @ expected, np.eye(size), atol=1e-4)
    with pytest.raises(np.linalg.LinAlgError):
        factorise(dtype(-half @ half.T))
