"""Users' detectors and descriptors: always called, chosen from fairly, and checked."""

from functools import partial

import numba
import numpy as np
import pytest

import actionboe as ab
import naive
from actionboe.features.points import harris
from actionboe.features.points.harris import harris_cornerness
from actionboe.features.points.stages import CustomDescriptor, CustomDetector, Descriptor, Detector
from actionboe.video import reading
from footage import texture

FRAMES = texture((60, 40, 52), sigma=2)
points_of = partial(ab.InterestPoints, height=None, points_per_second=4)


def change(frames):
    return np.gradient(frames.astype(float), axis=0) ** 2


def history(frames, points):
    t, y, x = points.T[:, :, None]
    return 1000.0 * frames[np.clip(t + np.arange(-2, 3), 0, len(frames) - 1), y, x]


@pytest.mark.parametrize("formula", [harris_cornerness, numba.njit(harris_cornerness)])
def test_the_papers_formula_as_a_function_finds_the_built_in_points(formula):
    expected = ab.harris3d(FRAMES)
    assert len(expected) > 5 and np.array_equal(ab.harris3d(FRAMES, cornerness=formula), expected)


def test_the_structure_tensor_gives_the_response_and_names_its_axes():
    expected = naive.harris_response(FRAMES, sigma=3, tau=1)
    found = harris_cornerness(*ab.Harris3D(sigma=3, tau=1).structure_tensor(FRAMES))
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    t, y, x = np.indices((30, 30, 30))
    mu = np.array(ab.Harris3D(sigma=1, tau=1).structure_tensor(np.uint8(x + 2 * y + 3 * t)))
    np.testing.assert_allclose(255**2 * mu[:, 15, 15, 15], [1, 4, 9, 2, 3, 6], rtol=1e-3)


def test_functions_go_through_the_same_selection():
    ours = points_of().extract(FRAMES)
    theirs = points_of(detector=ab.Harris3D().response, descriptor=partial(ab.sift3d)).extract(
        FRAMES
    )
    assert 5 < len(ours) < len(ab.harris3d(FRAMES))
    assert np.array_equal(ours.positions, theirs.positions)
    np.testing.assert_allclose(ours.descriptors, theirs.descriptors, atol=1e-3)
    assert np.array_equal(points_of(descriptor=ab.sift3d).extract(FRAMES).mirror, ours.mirror)


def test_a_negative_response_has_peaks_above_a_negative_threshold():
    lowered = CustomDetector(lambda frames: change(frames) - 2**16, threshold=-(2**16))
    expected = CustomDetector(change).detect(FRAMES)[0]
    assert len(expected) and np.array_equal(lowered.detect(FRAMES)[0], expected)


def test_a_formula_replaced_in_its_module_is_used(monkeypatch):
    monkeypatch.setattr(harris, "harris_cornerness", lambda xx, *others, m: xx)
    assert np.array_equal(ab.Harris3D().response(FRAMES), ab.Harris3D().structure_tensor(FRAMES).xx)


@pytest.mark.parametrize("base", [Detector, ab.Harris3D, ab.Dollar])
def test_an_overriding_response_is_called_on_the_whole_clip(base, monkeypatch):
    class Mine(base):
        def response(self, frames):
            seen.append(frames.shape)
            return change(frames)

    seen, expected = [], points_of(detector=change).extract(FRAMES)
    monkeypatch.setattr(ab.Extractor, "block_frames", 25)
    assert np.array_equal(points_of(detector=Mine()).extract(FRAMES).positions, expected.positions)
    assert seen == [FRAMES.shape]


def test_an_overriding_tensor_detect_and_describe_are_called():
    class Negated(ab.Harris3D):
        def structure_tensor(self, frames):
            return [-entry for entry in super().structure_tensor(frames)]

    class Fixed(ab.Harris3D):
        def detect(self, frames):
            return [[30, 2, 3], [4, 5, 6]], [1, -1]

    class Own(ab.SIFT3D):
        def describe(self, frames, points):
            return history(frames, points)

    np.testing.assert_allclose(
        Negated().response(FRAMES), -ab.Harris3D().response(FRAMES), atol=1e-13
    )
    found = points_of(detector=Fixed(), descriptor=Own()).extract(FRAMES)
    assert found.positions.tolist() == [[30, 2, 3], [4, 5, 6]] and found.mirror is None
    assert np.array_equal(found.descriptors, history(FRAMES, found.positions.astype(int)))


def test_overriding_energies_are_described():
    class Halved(ab.STOE):
        def energies(self, frames):
            return super().energies(frames) / 2

    points = [[0, 0, 0], [30, 20, 25]]
    expected = ab.stoe(FRAMES, points, statistic="mean") / 2
    np.testing.assert_allclose(Halved(statistic="mean").describe(FRAMES, points), expected)


def test_a_stated_reach_streams_and_changes_nothing(monkeypatch):
    def watched(frames):
        lengths.append(len(frames))
        return change(frames)

    lengths, whole = [], points_of(detector=change, descriptor=history).extract(FRAMES)
    monkeypatch.setattr(ab.Extractor, "block_frames", 25)
    parts = {"detector": CustomDetector(watched, context=1)}
    parts["descriptor"] = CustomDescriptor(history, context=2)
    streamed = points_of(**parts).extract(FRAMES)
    assert len(lengths) == 3 and np.array_equal(streamed.descriptors, whole.descriptors)


def test_a_clip_too_long_to_be_whole_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "_WHOLE_BYTES", FRAMES[:30].size)
    with pytest.raises(ab.InputError, match="context=8"):
        points_of(detector=change).extract(FRAMES)


def test_functions_may_write_to_their_arguments_and_need_not_handle_no_points():
    def spoiling(frames):
        response = change(frames)
        frames[:] = 0
        return response

    def unit(frames, points):
        rows = np.stack([row / row.std() for row in history(frames, points)])
        points[:] = 0
        return rows

    clean, spoiled = (points_of(detector=f).extract(FRAMES) for f in (change, spoiling))
    assert np.array_equal(clean.descriptors, spoiled.descriptors)
    extractor = points_of(detector=change, descriptor=unit)
    assert np.array_equal(extractor.extract(FRAMES).positions, clean.positions)
    assert extractor.extract(np.zeros_like(FRAMES)).descriptors.shape == (0, 5)


class Short(Descriptor):
    def describe(self, frames, points):
        return np.ones((len(points) - 1, 2))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"detector": lambda frames: frames[1:]}, r"shape \(60, 40, 52\); got uint8 of shape \(59"),
        ({"detector": lambda frames: None}, "got NoneType"),
        ({"detector": lambda frames: frames * np.nan}, "detector function <lambda> returned NaN"),
        ({"detector": ab.Harris3D(cornerness=lambda *mu: 1.0)}, "cornerness function"),
        ({"detector": ab.Harris3D(cornerness="noble")}, "cornerness must be a function"),
        ({"detector": ab.Harris3D}, "an instance of Detector"),
        ({"descriptor": ab.Harris3D()}, "an instance of Descriptor"),
        ({"descriptor": lambda frames, points: points[:, 0]}, r"shape \(\d+, d\)"),
        ({"descriptor": Short()}, "Short.describe must return"),
        ({"descriptor": CustomDescriptor(history, context=-1)}, "context"),
        ({"descriptor": CustomDescriptor(history, mirror_order=[0, 1])}, "mirror order"),
    ],
)
def test_wrong_results_get_clear_errors(parts, message):
    with pytest.raises(ab.InputError, match=message):
        points_of(**parts).extract(FRAMES)


def test_the_mirror_of_sift_describes_the_flipped_clip():
    frames = texture((20, 60, 80), sigma=2) // 2 + np.uint8(np.arange(80))
    ahead = ab.sift3d(frames, [[10, 30, 30]])[0]
    flipped = ab.sift3d(frames[:, :, ::-1], [[10, 30, 50]])[0]
    assert ahead[ab.SIFT3D().mirror()] @ flipped > 0.97 > 0.9 > ahead @ flipped
