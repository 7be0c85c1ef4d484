from dataclasses import replace

import numpy as np
import pytest

import actionboe as ab
from actionboe.encoding.movement import LENGTH, N_NEGATED, summarise_movement


def summarise(times, places, motion, n_frames, fps):
    spans, runs = np.array([[[0, n_frames]], [[0, len(times)]]])
    return summarise_movement(times, places, motion, spans, runs, fps)[0]


def blocks(count=400, frames=24):
    rng = np.random.default_rng(0)
    motion = np.column_stack([rng.normal(0.1, 0.3, (count, 2)), rng.random(count) / count])
    times = np.sort(rng.integers(frames // 2, size=count)) * 2 + 1
    return np.float32(times), np.float32(rng.normal(size=(count, 2))), np.float32(motion)


def test_a_mirror_only_negates_the_drift_and_the_movers_size_changes_nothing():
    times, places, motion = blocks()
    mirrored = summarise(times, places * np.float32([3, -3]), motion * (1, -1, 1), 24, 12.5)
    mirrored[:N_NEGATED] *= -1
    np.testing.assert_allclose(mirrored, summarise(times, places, motion, 24, 12.5), atol=1e-3)


def test_speed_amount_and_order_each_show():
    times, places, motion = blocks()
    motion[:, 0] += 0.3 * np.cos(times / 2)
    motion[:, 2] *= 1.1 + np.sin(times / 2)
    plain = summarise(times, places, motion, 24, 12.5)
    for changed in (
        (times, places, motion * (2, 2, 1)),
        (times, places, motion * (1, 1, 4)),
        (24 - times, places, motion),
    ):
        assert np.linalg.norm(summarise(*changed, 24, 12.5) - plain) > 0.1


def test_a_steady_fall_fills_one_bin():
    times, places = np.float32([1, 3]), np.zeros((2, 2), np.float32)
    summary = summarise(times, places, np.float32([[0.2, 0, 0.5]] * 2), 4, 12.5)
    means = summary[6:31].reshape(5, 5) / 0.7
    assert means[4, 2] == pytest.approx(1) and np.delete(means, 22).max() < 0.03


@pytest.mark.parametrize("motion", [(0, 0, 0), (1e9, -1e9, 1), (0, -1, 1)])
def test_one_block_of_one_frame_has_a_summary(motion):
    summary = summarise(np.zeros(1), np.zeros((1, 2), np.float32), [motion], 1, 1.0)
    assert summary.shape == (LENGTH,) and np.isfinite(summary).all()


def test_windows_get_their_own_movement_and_features_without_any_are_refused():
    times, places, motion = blocks()
    positions = np.column_stack([times, 30 + 5 * places])
    clip = ab.Features(positions, np.abs(motion), (24, 60, 60), 12.5, motion=motion)
    encoder, spans = ab.FisherVectors().fit([clip] * 2), np.array([[0, 12], [8, 24]])
    apart = encoder.transform([clip.window(*span) for span in spans])[:, -LENGTH:]
    np.testing.assert_allclose(
        encoder.transform_windows(clip, spans)[:, -LENGTH:][:, 6:81], apart[:, 6:81], atol=1e-5
    )
    with pytest.raises(ab.InputError, match=r"needs Features\.motion"):
        encoder.transform([replace(clip, motion=None)])
