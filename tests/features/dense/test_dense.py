import numpy as np
import pytest
from scipy import ndimage

import actionboe as ab
import naive
from actionboe.features.dense import blocks
from actionboe.features.dense.cells import cell_histograms
from actionboe.features.dense.exposure import exposures
from footage import bouncing_square, texture

GROUND = texture((200, 260), sigma=2)


def view(shift=(0, 0), zoom=1.0, shape=(96, 125)):
    """What a camera sees of the ground, whose content has moved by `shift`."""
    offsets = np.indices(shape) - (np.array(shape) / 2 - 0.5 + shift)[:, None, None]
    return ndimage.map_coordinates(
        GROUND, offsets / zoom + [[[100]], [[130]]], order=3, output=float
    )


def with_square(picture, y, x):
    picture[y : y + 24, x : x + 24] = texture((24, 24), 3)
    return picture


def cells_of(frames):
    return cell_histograms(frames, np.ones(len(frames), np.float32), exposures(frames), "matched")


@pytest.mark.parametrize("shift", [(0, 0), (0.5, -1.25), (-4, 6)])
def test_flow_finds_the_mover_and_removes_the_camera(shift):
    flow, camera = ab.optical_flow([with_square(view(), 30, 40), with_square(view(shift), 31, 43)])
    np.testing.assert_allclose(camera[0], shift, atol=0.1)
    on_square = np.median(flow[0, 36:48, 46:58], axis=(0, 1))
    np.testing.assert_allclose(on_square, np.subtract((1, 3), shift), atol=0.3)
    assert np.median(np.abs(flow[0, 65:])) < 0.05


def test_a_zoom_is_the_cameras():
    flow, _ = ab.optical_flow([view(), view(zoom=1.04)])
    assert np.percentile(np.abs(flow), 90) < 0.15


def test_a_movers_flow_does_not_spill_over_its_background():
    flow, _ = ab.optical_flow([with_square(view(), 30, 40), with_square(view(), 30, 45)])
    speeds = np.linalg.norm(flow[0], axis=2)
    assert np.median(speeds[32:52, 42:62]) == pytest.approx(5, abs=0.1)
    assert max(speeds[20:27, 40:64].mean(), speeds[57:64, 40:64].mean()) < 0.05


def test_flow_and_camera_add_up_where_no_zoom_explains_the_picture():
    depths = np.repeat([0, 3, 1, 5], 24)[:, None]  # bands that pass at their own speeds
    after = np.choose(depths, [view((0, speed)) for speed in range(6)])
    flow, camera = ab.optical_flow([view(), after])
    found = np.median((flow[0] + camera[0])[12::24, :, 1], axis=1)
    np.testing.assert_allclose(found, [0, 3, 1, 5], atol=0.1)


@pytest.mark.parametrize("shape", [(2, 1, 1), (1, 9, 9), (3, 30, 2), (3, 2, 70)])
def test_flow_of_tiny_pictures_is_finite(shape):
    flow, _ = ab.optical_flow(np.random.default_rng(0).integers(0, 256, shape))
    assert flow.shape == (shape[0] - 1, *shape[1:], 2) and np.isfinite(flow).all()


def test_histograms_and_blocks_match_their_twins():
    frames = np.pad(bouncing_square(7), ((0, 0), (20, 21), (20, 23)), mode="edge")
    flow, camera = ab.optical_flow(frames)
    assert np.abs(camera).max() < 0.01
    squares = np.zeros((3, 20, 23, 5, 8))
    for t, (v, u) in enumerate(np.moveaxis(flow, 3, 1)):
        before, after = exposures(frames)[t + 1, 0] * frames[t : t + 2]
        pictures = before, u, v, after - before
        picture, du, dv, change = map(naive.inner_gradient, pictures)
        fields = np.stack(
            [naive.direction_histograms(*f) for f in (picture, (u, v), du, dv, change)], 2
        )
        squares[t // 2] += fields[:80, :92].reshape(20, 4, 23, 4, 5, 8).mean(axis=(1, 3)) / 2
    sums, motion = cells_of(frames)
    found = np.diff(np.diff(sums, axis=1), axis=2).reshape(squares.shape)
    np.testing.assert_allclose(found[..., :4, :], squares[..., :4, :], atol=2e-3)
    np.testing.assert_allclose(found[..., 4, :], squares[..., 4, :], atol=0.2)  # the camera's warp
    assert motion[:, 0, 8:11].max() > 0.5 and motion[:, 0, :6].max() == 0
    places = np.array([[1, 9, 12, 2], [0, 1, 1, 4], [2, 19, 22, 2], [1, 10, 10, 4]])
    expected = [naive.dense_block(np.maximum(found, 0), *place, blocks._NOISE) for place in places]
    np.testing.assert_allclose(blocks.describe_blocks(sums, places), expected, atol=1)


def test_mirroring_a_clip_permutes_its_descriptors():
    frames = np.uint8([with_square(view(shape=(96, 128)), 30 + t, 40 + 2 * t) for t in range(7)])
    sums, flipped = (cells_of(f.copy())[0] for f in (frames, frames[..., ::-1]))
    ours = blocks.describe_blocks(sums, np.array([[1, 11, 14, 4]]))[:, blocks.MIRROR]
    theirs = blocks.describe_blocks(flipped, np.array([[1, 11, 32 - 14, 4]]))
    errors = np.abs(ours - theirs.astype(int))
    assert errors.max() <= 8 and errors.mean() < 0.5  # the flow tries its left neighbour first


def test_blocks_lie_on_the_mover_within_the_quota():
    frames = np.uint8([with_square(view(shape=(120, 160)), 30, 10 + 2 * t) for t in range(50)])
    features = ab.DenseFeatures(blocks_per_second=100).extract(frames)
    t, y, x = features.positions.T
    assert len(features) == 192 and np.abs(y - 42).max() < 20 and np.abs(x - 22 - 4 * t).max() < 26


def test_blocks_keep_the_movers_velocity_and_amount_at_any_exposure():
    frames = np.array([with_square(view(shape=(120, 160)), 30 + t, 10 + 2 * t) for t in range(25)])
    extractor = ab.DenseFeatures(reframe=False)
    bright, dark = (extractor.extract(ab.Video(np.uint8(frames * g), 12.5)) for g in (1, 0.12))
    for features in (bright, dark):
        velocity = np.median(features.motion[:, :2], axis=0) * 120 / 12.5
        np.testing.assert_allclose(velocity, [1, 2], atol=0.25)
        # Speeds are capped at 2, over 12 slabs, and the square is 3 % of the picture.
        assert 0.4 < features.motion[:, 2].sum() / (2 * 12 * 0.03) < 1.2
    means = [features.descriptors.mean(axis=0) for features in (bright, dark)]
    assert np.corrcoef(means)[0, 1] > 0.95


@pytest.mark.parametrize("kind", ["noise", "flicker", "pan", "short", "black"])
def test_nothing_is_found_where_nothing_moves(kind):
    rng, size = np.random.default_rng(0), (120, 160)
    frames = {
        "noise": lambda: view(shape=size) + rng.normal(0, 3, (30, *size)),
        "flicker": lambda: view(shape=size) + rng.normal(0, 1, (30, 1, 1)),
        "pan": lambda: [view((0, t), shape=size) for t in range(30)],
        "short": lambda: bouncing_square(6),
        "black": lambda: np.zeros((30, *size)),
    }[kind]()
    assert len(ab.DenseFeatures().extract(np.uint8(np.clip(frames, 0, 255)))) == 0


def test_a_slow_source_moves_in_every_slab():
    frames = np.uint8([with_square(view(shape=(120, 160)), 30, 10 + 5 * t) for t in range(10)])
    features = ab.DenseFeatures().extract(ab.Video(frames, fps=5))
    assert set(features.positions[:, 0]) >= set(range(3, 24, 2))


def test_a_walker_before_a_blank_wall_is_not_the_camera():
    frames = np.full((2, 120, 160), 180.0) + np.random.default_rng(0).normal(0, 0.7, (2, 120, 160))
    for t, frame in enumerate(frames):
        frame[15:105, 60 + 5 * t : 90 + 5 * t] = texture((90, 30), sigma=2)
    flow, camera = ab.optical_flow(frames)
    assert np.abs(camera).max() < 0.3 and np.median(flow[0, 30:90, 68:82, 1]) == pytest.approx(
        5, abs=0.5
    )
