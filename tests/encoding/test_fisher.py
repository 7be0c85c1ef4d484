from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import actionboe as ab
import naive
from actionboe.classifiers.linear import dot_products, solve_ridge
from actionboe.encoding.mixture import Mixture, softmax_rows, with_powers
from actionboe.encoding.parted_vectors import PartedVectors
from footage import toy_features


def test_softmax_matches_scipy():
    rows = np.random.default_rng(0).normal(0, 8, (50, 48)).astype(np.float32)
    expected = softmax(rows, axis=1)
    softmax_rows(rows)
    np.testing.assert_allclose(rows, expected, atol=2e-5)


@pytest.mark.parametrize("count", [0, 1, 2500])
def test_gradients_match_their_twin(count):
    rng = np.random.default_rng(0)
    gaussians = np.float32(rng.dirichlet(np.ones(5))), *np.float32(0.5 + rng.random((2, 5, 3)))
    points, mixture = rng.normal(1, 1, (count, 3)).astype(np.float32), Mixture(*gaussians)
    found = mixture.gradients(mixture.statistics(with_powers(points)))[0]
    np.testing.assert_allclose(
        found, naive.fisher_gradients(points, *gaussians), rtol=1e-3, atol=0.02
    )


def test_a_mixture_finds_mirrored_clusters():
    centres, signs = np.float32([[5, 4], [-5, 2]]), np.float32([1, -1])
    rng = np.random.default_rng(0)
    points = np.concatenate([centres, centres * signs])[rng.integers(4, size=2000)]
    mixture = Mixture.fit(np.float32(points + rng.normal(0, 0.3, points.shape)), 2, signs, rng)
    np.testing.assert_allclose(mixture.means[np.argsort(-mixture.means[:, 0])], centres, atol=0.05)


def test_mirroring_keeps_one_part_and_negates_the_other():
    mirror = np.array([1, 0, 2, 4, 3, 5, 11, 10, 9, 8, 7, 6])
    clips = [replace(clip, channels=(6, 6), mirror=mirror) for clip in toy_features().clips]
    positions = clips[0].positions * (1, 1, -1) + (0, 0, 79)
    flipped = replace(clips[0], positions=positions, descriptors=clips[0].descriptors[:, mirror])
    vectors = ab.FisherVectors(n_gaussians=3).fit(clips).transform([clips[0], flipped])
    half = vectors.parts["motion"]
    assert vectors.parts == {"motion": 2 * 3 * 2 * 8, "direction": half}
    np.testing.assert_allclose(vectors[1], vectors[0] * np.repeat([1, -1], half), atol=2e-3)
    assert np.linalg.norm(vectors[0, :half]) == pytest.approx(1) and vectors[0, half:].any()


def test_a_cached_pipeline_fits_the_same_model_twice(tmp_path):
    data = toy_features()
    clips = [replace(clip, mirror=np.arange(12)[::-1]) for clip in data.clips]
    steps = ab.FisherVectors(n_gaussians=3), ab.LinearClassifier()
    pipeline = make_pipeline(*steps, memory=str(tmp_path))
    first, second = (pipeline.fit(clips, data.labels)[-1].coef_ for _ in range(2))
    assert "direction" in pipeline[-1].part_weights_ and np.array_equal(first, second)


def test_held_out_errors_are_those_of_refitting():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(150, 8)).astype(np.float32), rng.normal(size=(150, 2))
    gram, sets = dot_products(points).astype(float), np.array_split(rng.permutation(150), 4)
    np.testing.assert_allclose(gram, points @ points.T, atol=1e-5)
    duals, errors = solve_ridge(gram.copy(), np.full(150, 0.5), targets, sets)
    np.testing.assert_allclose(
        duals, KernelRidge(0.5, kernel="precomputed").fit(gram, targets).dual_coef_, atol=1e-8
    )
    for rows in sets:
        rest = np.setdiff1d(np.arange(150), rows)
        model = KernelRidge(0.5, kernel="precomputed").fit(gram[np.ix_(rest, rest)], targets[rest])
        np.testing.assert_allclose(
            errors[rows], targets[rows] - model.predict(gram[np.ix_(rows, rest)]), atol=1e-8
        )


def test_only_classes_that_differ_by_direction_use_it():
    rng, y = np.random.default_rng(0), np.tile([0, 1, 2], 10)
    vectors = PartedVectors(30, {"motion": 40, "direction": 40})
    vectors += rng.normal(0, 0.05, vectors.shape)
    vectors[:, 0], vectors[:, 1], vectors[:, 40] = y < 2, y == 2, np.array([1, -1, 0])[y]
    model = ab.LinearClassifier().fit(vectors, y, groups=np.arange(30) // 3)
    assert model.part_weights_["direction"].tolist() == [1, 1, 0] and model.score(vectors, y) == 1


@pytest.mark.parametrize("clips_per_class", [1, 2, 4])
@pytest.mark.filterwarnings("ignore:too few clips")
def test_left_and_right_are_told_apart_by_default(clips_per_class):
    data = ab.demo_dataset(
        n_people=clips_per_class + 3, actions=("walk left", "walk right", "wave")
    )
    is_training = np.isin(data.groups, np.unique(data.groups)[:clips_per_class])
    model, test = ab.DenseFisher().fit(data.subset(is_training)), data.subset(~is_training)
    assert model.score(test.clips, test.labels) == 1


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(ab.LinearClassifier(), on_fail=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []
