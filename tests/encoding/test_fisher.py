from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.pipeline import make_pipeline

import actionboe as ab
import naive
from actionboe.encoding.mixture import Mixture, softmax_rows, with_powers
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
