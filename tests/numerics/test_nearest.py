import numpy as np
import pytest
from sklearn.cluster import KMeans

import actionboe as ab
import naive
from actionboe.numerics import nearest
from actionboe.numerics.nearest import NearestCentres


@pytest.fixture(params=["16 bits", "8 bits"])
def either_width(request, monkeypatch):
    if request.param == "8 bits" and not nearest.BYTE_PRODUCTS:
        pytest.skip("this CPU does not multiply bytes")
    monkeypatch.setattr(nearest, "_BYTE_CENTRES", 0)
    monkeypatch.setattr(nearest, "_BYTE_SIZES", range(4097 if request.param == "8 bits" else 0))


@pytest.mark.parametrize("seed", range(25))
def test_search_is_exact_at_any_scale(seed, either_width):
    rng = np.random.default_rng(seed)
    n, m, size = rng.integers(0, 40), rng.choice([1, 7, 64, 300, 2500]), rng.choice([1, 3, 16, 131])
    scale, shift = 10.0 ** rng.integers(-4, 5), rng.choice([0, 30])
    queries, centres = (np.float32(scale * (rng.normal(size=(c, size)) + shift)) for c in (n, m))
    centres[0] *= rng.choice([0, 1, 1000])
    penalties, k = (
        np.float32(scale**2 * rng.random(m) * rng.integers(2)),
        rng.integers(1, min(m, 80) + 1),
    )
    found, costs = NearestCentres(centres, penalties).search(queries, k)
    exact = naive.squared_distances(queries, centres) + penalties
    np.testing.assert_allclose(costs, np.sort(exact, axis=1)[:, :k], rtol=1e-5)
    np.testing.assert_allclose(costs, np.take_along_axis(exact, found, axis=1), rtol=1e-5)
    assert all(len(set(row)) == k for row in found)


@pytest.mark.parametrize("seed", range(12))
def test_a_mirrored_search_is_a_search_for_each_query_and_its_image(seed, either_width):
    rng = np.random.default_rng(seed)
    n, m, size = rng.integers(0, 40), rng.choice([3, 300, 2500]), rng.choice([1, 2, 7, 131])
    mirror, swapped = np.arange(size), rng.permutation(size)[: rng.integers(size + 1)]
    mirror[swapped] = swapped[::-1]
    queries, centres = (np.float32(rng.normal(size=(count, size))) for count in (n, m))
    penalties, both = rng.random(m), np.stack([queries, queries[:, mirror]], axis=1)
    found, costs = NearestCentres(centres, penalties, mirror).search(queries, 3)
    exact = naive.squared_distances(both.reshape(-1, size), centres) + penalties
    np.testing.assert_allclose(costs, np.sort(exact, axis=1)[:, :3], rtol=1e-4)
    np.testing.assert_allclose(costs, np.take_along_axis(exact, found, axis=1), rtol=1e-4)


def test_centres_closer_together_than_the_rounding_are_told_apart(either_width):
    rng = np.random.default_rng(0)
    centres = np.float32(rng.normal(size=32) + 1e-5 * rng.normal(size=(200, 32)))
    assert NearestCentres(centres).search(centres)[0].ravel().tolist() == list(range(200))


def test_ties_go_to_the_first(either_width):
    assert NearestCentres(np.ones((2000, 4))).search(np.zeros((1, 4)), 3)[0].tolist() == [[0, 1, 2]]


def test_bad_queries_are_refused():
    index = NearestCentres(np.eye(3))
    for queries, k in ((np.eye(4), 1), (np.eye(3), 4), (np.full((1, 3), np.nan), 1)):
        with pytest.raises(ab.InputError):
            index.search(queries, k)


def test_k_means_is_about_as_tight_as_scikit_learns():
    points = np.random.default_rng(0).normal(size=(2000, 16))
    centres, members = ab.k_means(points, 30)
    np.testing.assert_allclose(centres[3], points[members == 3].mean(axis=0), atol=1e-5)
    inertia = ((points - centres[members]) ** 2).sum()
    assert inertia < 1.015 * KMeans(30, random_state=0).fit(points).inertia_


def test_k_means_gives_no_more_centres_than_distinct_points():
    points = np.repeat(np.eye(3), 20, axis=0)
    centres, members = ab.k_means(points, 50)
    assert len(centres) == 3 and np.array_equal(centres[members], points)
