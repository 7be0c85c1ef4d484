import numpy as np
import pytest
from scipy import ndimage

import actionboe as ab
import naive
from actionboe.features.points.peaks import find_peaks, strongest
from actionboe.numerics.filters import Ring, SpatialFilter, filter_time, planes
from footage import bouncing_square, texture


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (20, 16), (9, 83), (40, 130)])
def test_spatial_filter_matches_scipy(shape):
    rng = np.random.default_rng(0)
    down, across, source = rng.random(7), rng.random(37), planes(2, *shape)
    source[:] = rng.random(source.shape)
    out = SpatialFilter(*shape, down, across)(source, planes(2, *shape))
    expected = ndimage.correlate1d(source[..., : shape[1]], down, 1, mode="nearest")
    expected = ndimage.correlate1d(expected, across, 2, mode="nearest")
    np.testing.assert_allclose(out[..., : shape[1]], expected, rtol=1e-5)


@pytest.mark.parametrize("n_frames", [1, 2, 4, 7, 20])
def test_ring_filters_along_time_as_scipy_does(n_frames):
    rng = np.random.default_rng(0)
    volume, taps = rng.random((n_frames, 2, 16), np.float32), rng.random(7, np.float32)
    ring, out = Ring(3, 2, 16), np.zeros_like(volume)
    for t, window in enumerate(ring.windows(np.copyto(ring.slot, frame) for frame in volume)):
        filter_time(ring.data, window, taps, out[t])
    np.testing.assert_allclose(out, ndimage.correlate1d(volume, taps, 0, mode="nearest"), rtol=1e-5)


@pytest.mark.parametrize("shape", [(3, 3, 3), (2, 9, 9), (8, 9, 16), (6, 7, 35)])
def test_peaks_match_a_maximum_filter(shape):
    volume, ring = np.random.default_rng(0).random(shape, np.float32), Ring(1, *shape[1:])
    steps = (np.copyto(ring.slot[:, : shape[2]], frame) for frame in volume)
    points, responses = find_peaks(ring, steps, shape[2], 0.9)
    assert np.array_equal(points, naive.peaks(volume, 0.9))
    assert np.array_equal(responses, volume[tuple(points.T)])


@pytest.mark.parametrize("parameters", [{}, {"sigma": 1.5, "tau": 5, "m": 0.005}])
@pytest.mark.parametrize("shape", [(24, 30, 37), (3, 5, 70), (1, 20, 16), (11, 75, 20)])
def test_response_matches_its_twin(shape, parameters):
    frames = texture(shape)
    expected = naive.harris_response(frames, **parameters)
    found = ab.Harris3D(**parameters).response(frames)
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_points_match_their_twin_on_strided_input():
    frames = texture((30, 60, 100), sigma=2)[:, :, ::2]
    expected = naive.peaks(naive.harris_response(frames), ab.Harris3D.threshold)
    assert len(expected) > 5 and np.array_equal(ab.harris3d(frames), expected)


def test_still_and_short_clips_have_no_points():
    noise = np.random.default_rng(0).normal(0, 2, (30, 40, 52))
    still = np.clip(texture((40, 52)) + noise, 0, 255).astype(np.uint8)
    for frames in (still, bouncing_square(2), bouncing_square(0)):
        assert ab.harris3d(frames).shape == (0, 3)


def test_points_follow_a_shift():
    frames = np.pad(bouncing_square(), ((0, 0), (20, 20), (20, 20)))
    points = ab.harris3d(frames)
    assert len(points) and np.array_equal(
        ab.harris3d(np.roll(frames, (3, 5), (1, 2))), points + np.array([0, 3, 5])
    )


def test_the_cap_holds_for_each_second():
    points = np.array([[0, 0, 0], [1, 0, 0], [4, 0, 0], [5, 0, 0], [17, 0, 0]])
    assert strongest(points, np.array([3, 1, 2, 0.5, 0.1]), 2, 5).tolist() == [0, 2, 3, 4]


@pytest.mark.parametrize("bad", [{"sigma": 0}, {"tau": 1e9}, {"m": "x"}, {"threshold": np.nan}])
def test_absurd_parameters_are_refused(bad):
    with pytest.raises(ab.InputError, match=next(iter(bad))):
        ab.harris3d(bouncing_square(), **bad)
