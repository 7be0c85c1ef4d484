from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy

import actionboe as ab
import naive_mspc as naive
from footage import texture


@pytest.mark.parametrize("shape", [(12, 15, 35), (2, 4, 16), (1, 1, 1)])
def test_energies_match_their_twin(shape):
    frames = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = naive.oriented_energies(frames, 1000)
    np.testing.assert_allclose(ab.STOE(noise_floor=1000).energies(frames), expected, atol=1e-4)


@pytest.mark.parametrize("axis", range(3))
def test_stripes_put_their_energy_on_their_own_axis(axis):
    stripes = 128 + 100 * np.sin(1.3 * np.indices((16, 16, 16))[axis])
    assert ab.STOE().energies(stripes)[8, axis, 8, 8] > 0.95


@pytest.mark.parametrize(
    ("cells", "size", "span", "bins"), [(3, 5, 3, (4, 8, 16)), (2, 19, 1, (2, 3)), (1, 4, 20, (5,))]
)
def test_descriptors_match_their_twin(cells, size, span, bins):
    frames = texture((13, 21, 37))
    points = np.array([[6, 10, 18], [12, 20, 36], [0, 0, 0], [3, 19, 2]])
    settings = {"cells": cells, "cell_size": size, "cell_frames": span, "bins": bins}
    energies = ab.STOE().energies(frames)
    twins = [naive.cell_statistics(energies, p, cells, size, span, bins) for p in points]
    means, entropies = map(np.array, zip(*twins, strict=True))
    expected = {"mean": means, "entropy": entropies, "both": np.hstack([means, entropies])}
    for statistic, values in expected.items():
        found = ab.stoe(frames, points, statistic=statistic, **settings)
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, values, atol=1e-5)
        assert ab.stoe(frames, [], statistic=statistic, **settings).shape == (0, values.shape[1])


def test_the_papers_histograms_sum_energies_and_divide_by_its_maximum():
    frames = texture((13, 21, 37))
    cell, expected = ab.STOE().energies(frames)[4:9, :, 7:14, 15:22], []
    for axis, k in product(range(3), (4, 8)):
        sums = np.histogram(cell[:, axis], k, (0, 1), weights=cell[:, axis])[0]
        expected.append(entropy(sums) / (-1 / k * np.log(1 / k)))
    settings = {"statistic": "paper", "cells": 1, "cell_size": 7, "cell_frames": 5, "bins": (4, 8)}
    np.testing.assert_allclose(ab.stoe(frames, [[6, 10, 18]], **settings), [expected], atol=1e-3)
    assert ab.stoe(frames, [], **settings).shape == (0, 6)


@pytest.mark.parametrize("statistic", ["mean", "entropy", "both", "paper"])
def test_mirror_describes_the_flipped_clip(statistic):
    frames, descriptor = texture((12, 24, 31)), ab.STOE(statistic=statistic, cell_size=5)
    flipped = descriptor.describe(frames[:, :, ::-1], [[5, 9, 30 - 12]])
    mirrored = descriptor.describe(frames, [[5, 9, 12]])[:, descriptor.mirror()]
    np.testing.assert_allclose(mirrored, flipped, atol=1e-4)


@pytest.mark.parametrize(
    "bad", [{"bins": (7, 11)}, {"bins": 1}, {"cells": 0}, {"statistic": "max"}, {"noise_floor": 0}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ab.InputError, match=next(iter(bad))):
        ab.stoe(texture((5, 8, 8)), [[2, 3, 3]], **bad)
