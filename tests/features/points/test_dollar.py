import numpy as np
import pytest
from scipy.ndimage import maximum_filter

import actionboe as ab
import naive_mspc as naive
from footage import texture


@pytest.mark.parametrize("shape", [(14, 20, 37), (3, 9, 16), (1, 5, 3), (12, 6, 70)])
def test_response_matches_its_twin(shape):
    frames, detector = texture(shape), ab.Dollar()
    expected = naive.dollar_response(frames, detector.sigma, detector.rate)
    np.testing.assert_allclose(detector.response(frames), expected, atol=1e-7, rtol=1e-4)


def test_one_sigma_serves_every_rate():
    frames = texture((20, 12, 18))[:, :, ::-1]
    expected = naive.dollar_response(frames, [2, 2], [0.2, 0.7])
    found = ab.Dollar(sigma=2, rate=[0.2, 0.7]).response(frames)
    np.testing.assert_allclose(found, expected, atol=1e-7, rtol=1e-4)


def test_points_are_the_peaks_above_the_threshold():
    frames = texture((16, 30, 40))
    response = ab.Dollar().response(frames)
    is_peak = (response == maximum_filter(response, 3)) & (response > 2e-3)
    expected = np.argwhere(is_peak[1:-1, 1:-1, 1:-1]) + 1
    assert len(expected) > 10
    np.testing.assert_array_equal(ab.dollar(frames, threshold=2e-3), expected)


def test_a_blink_is_found_where_and_when_it_happens():
    frames = np.full((20, 30, 40), 60, np.uint8)
    frames[9, 11:14, 24:27] = 255
    points, responses = ab.Dollar().detect(frames)
    assert points[responses.argmax()].tolist() == [9, 12, 25]


def test_a_still_clip_with_sensor_noise_has_no_points():
    noise = np.random.default_rng(0).normal(0, 3, (30, 60, 80))
    assert ab.dollar((texture((60, 80)) * 0.8 + 25 + noise).astype(np.uint8)).shape == (0, 3)


@pytest.mark.parametrize(
    "bad", [{"sigma": 0}, {"sigma": ()}, {"rate": "fast"}, {"sigma": (1, 2)}, {"rate": [0.4, 9]}]
)
def test_bad_scales_are_refused(bad):
    with pytest.raises(ab.InputError, match=r"sigma|rate"):
        ab.dollar(texture((5, 8, 8)), **bad)
