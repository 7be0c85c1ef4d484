from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.pipeline import make_pipeline

import actionboe as ab
import naive
from actionboe.encoding.mixture import Mixture, signed_power, softmax_rows
from actionboe.encoding.pca import principal_axes
from actionboe.numerics.products import Projection
from footage import toy_features


def test_softmax_matches_scipy():
    rows = np.random.default_rng(0).normal(0, 8, (50, 48)).astype(np.float32)
    expected = softmax(rows, axis=1)
    softmax_rows(rows)
    np.testing.assert_allclose(rows, expected, atol=2e-5)


@pytest.mark.parametrize("power", [0.05, 0.4, 1])
def test_the_power_matches_numpy(power):
    values = np.float32([0, *np.geomspace(1e-30, 1e30, 301) * (-1) ** np.arange(301)])
    found = [signed_power(value, np.float32(power)) for value in values]
    np.testing.assert_allclose(found, np.sign(values) * abs(values) ** power, rtol=2e-5)


@pytest.mark.parametrize("signs", [None, np.float32([1, -1, -1])])
@pytest.mark.parametrize(("count", "k"), [(3, 1), (100, 5), (2500, 70)])
def test_the_vectors_of_overlapping_runs_match_their_twin(count, k, signs):
    rng = np.random.default_rng(0)
    weights, (means, variances) = rng.dirichlet(np.ones(k) * 9), 0.5 + rng.random((2, k, 3))
    mixture = Mixture(*map(np.float32, (weights, means, variances)), signs)
    points = rng.normal(1, 1, (count, 3)).astype(np.float32)
    runs, flips = np.array([[0, 2], [1, 3]]) * count // 3, [1] if signs is None else [1, signs]
    found = np.empty((2, len(flips), k, 6), np.float32)
    mixture.fisher_vectors(points, runs, 0.7, 0.5, found)
    means = np.vstack([means * flip for flip in flips])
    gaussians = np.tile(weights, len(flips)), means, np.vstack([variances] * len(flips))
    for (first, stop), vector in zip(runs, found, strict=True):
        values = naive.fisher_gradients(points[first:stop], *gaussians).reshape(-1, k, 6)
        values[-1, :, :3] *= flips[-1]
        values = np.sign(values) * abs(values) ** 0.7
        values /= np.linalg.norm(values, axis=2, keepdims=True) ** 0.5
        values = values if signs is None else np.array([values.sum(0), values[0] - values[1]])
        np.testing.assert_allclose(vector, 0.5 * values / np.linalg.norm(values[0]), atol=2e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32])
@pytest.mark.parametrize("shape", [(1, 1, 1), (13, 7, 48), (600, 900, 70)])
def test_a_projection_matches_numpy(shape, dtype):
    (count, depth, width), rng = shape, np.random.default_rng(0)
    values = rng.integers(256, size=(count, depth + 5)).astype(dtype)
    matrix, offset = np.float32(rng.normal(size=(depth, width))), np.float32(rng.random(width))
    values[0], matrix[:, 0] = 255, 1  # the largest sum
    found = np.zeros((count, width + 2), np.float32)
    Projection(matrix, offset).apply(values, 3, found)
    expected = values[:, 3:-2] @ matrix.astype(float) - offset
    np.testing.assert_allclose(found[:, :-2], expected, rtol=1e-4, atol=0.02 * depth**0.5)
    assert not found[:, -2:].any()


@pytest.mark.parametrize("rank", [3, 30])
def test_a_few_long_vectors_get_their_exact_axes(rank):
    rng = np.random.default_rng(0)
    points = np.float32(rng.normal(size=(30, rank)) @ rng.normal(size=(rank, 700)))
    mean, projection = principal_axes(points, 8, 0, rng)
    spreads = np.linalg.svd(points - mean, compute_uv=False)[:8]
    found = np.linalg.norm((points - mean) @ projection, axis=0)
    np.testing.assert_allclose(found, spreads, rtol=1e-3, atol=0.01)


def test_brief_clips_get_fewer_gaussians_unless_a_number_is_given():
    rng = np.random.default_rng(0)

    def count(frames, **parameters):
        parts = rng.random((70, 10, 7))
        clips = [ab.Features(rows[:, :3], rows[:, 3:], (frames, 9, 9), 12.5) for rows in parts]
        return len(ab.FisherVectors(**parameters).fit(clips).channels_[0]["mixture"]["weights"])

    assert count(8) < count(25) == count(8, n_gaussians=64) == 64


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
