"""What cameras add is no action, and action under it is described as in clean footage."""

import numpy as np
import pytest
from scipy.ndimage import shift

import actionboe as ab
from actionboe.camera import motion
from actionboe.camera.light import without_flicker
from actionboe.camera.noise import measure_noise, without_noise
from actionboe.features.dense import histograms
from footage import texture

FPS = 12.5
ACTIONS = ("wave", "jump", "walk left")


def clip_of(action, person=7, seconds=2.4):
    return ab.demo_clip(action, person=person, seconds=seconds).frames[::2]


def as_bytes(frames):
    return np.clip(np.rint(frames), 0, 255).astype(np.uint8)


def times_of(frames):
    return np.arange(len(frames)) / FPS


def clock(frames, period=12):
    """A line of print whose last sign changes every `period` frames."""
    rng, frames = np.random.default_rng(1), frames.copy()
    frames[:, 3:10, 4:80] = 255 * rng.integers(0, 2, (7, 38)).repeat(2, axis=1)
    for t in range(0, len(frames), period):
        frames[t:, 3:10, 74:80] = 255 * rng.integers(0, 2, (7, 3)).repeat(2, axis=1)
    return frames


def bands(frames, count=3):
    t, y = np.ogrid[: len(frames), : frames.shape[1]]
    return frames * (1 + 0.1 * np.sin(1.3 * t + 2 * np.pi * count * y / y.size))[..., None]


def noise(frames, deviation=8):
    return frames + np.random.default_rng(0).normal(0, deviation, frames.shape)


def pulse(frames):
    errors = np.random.default_rng(0).normal(0, 4, (len(frames) // 12 + 1, 30, 40))
    return frames + errors.repeat(12, 0).repeat(4, 1).repeat(4, 2)[: len(frames)]


def infrared(frames):
    lit, half = frames.astype(float), len(frames) // 2
    exposure = np.maximum(1.3 - 0.2 * np.arange(len(frames) - half), 0.6)
    lit[half:] = (0.6 * lit[half:] + 0.3 * texture((120, 160), 3)) * exposure[:, None, None]
    return lit


NUISANCES = {
    "clock": clock,
    "frame counter": lambda frames: clock(frames, 1),
    "flicker": lambda frames: bands(frames, 0),
    "bands": bands,
    "bands that run down": lambda frames: bands(frames.swapaxes(1, 2)).swapaxes(1, 2),
    "noise": noise,
    "darkness": lambda frames: noise(frames / 10, 0.7),
    "pulse": pulse,
    "infrared": infrared,
    "lead-in": lambda frames: np.pad(frames, ((5, 0), (0, 0), (0, 0))),
}


def spoilt(name, frames):
    return ab.Video(as_bytes(NUISANCES[name](frames)), FPS)


@pytest.fixture(scope="module")
def model():
    return ab.DenseFisher(n_jobs=1).fit(ab.demo_dataset(n_people=4, actions=ACTIONS))


@pytest.mark.filterwarnings("ignore:.*unlike any training footage")
@pytest.mark.parametrize("name", NUISANCES)
def test_a_still_scene_has_no_label_and_action_keeps_its_own(name, model):
    still = spoilt(name, clip_of("wave")[:1].repeat(30, axis=0))
    moving = [spoilt(name, clip_of(action)) for action in ACTIONS]
    assert model.predict([still, *moving]).tolist() == ["", *ACTIONS]
    assert not any(map(len, model.fitted_extractor().stream(still)))
    assert len(ab.InterestPoints(height=60, fps=FPS).extract(still)) == 0


def test_the_rule_of_plain_change_takes_a_clock_for_motion():
    still = spoilt("clock", clip_of("wave")[:1].repeat(30, axis=0))
    assert len(ab.DenseFeatures(steady=False, stillness="change").extract(still)) > 0


@pytest.mark.parametrize("repeats", [3, 12])
def test_motion_in_seldom_pictures_is_kept(repeats):
    frames = clip_of("walk left")[::6]
    for video in (ab.Video(frames.repeat(repeats, axis=0), FPS), ab.Video(frames, FPS / repeats)):
        assert len(ab.DenseFeatures().extract(video)) > 50


def test_very_dark_real_footage_is_not_still(shared):
    clips = sorted((shared / "data" / "arid6").glob("*/*.mp4"))[::10]
    assert min(map(len, ab.DenseFeatures().transform(clips))) > 0


def test_features_do_not_depend_on_blocks_or_threads(monkeypatch):
    frames = np.concatenate([clip_of(action) for action in ACTIONS])
    video = ab.Video(as_bytes(noise(bands(frames))), FPS)
    whole = ab.DenseFeatures(n_jobs=1).extract(video)
    monkeypatch.setattr(ab.Extractor, "block_frames", 1)
    cut = ab.DenseFeatures(n_jobs=2).extract(video)
    assert len(whole) > 500 and np.array_equal(cut.descriptors, whole.descriptors)
    np.testing.assert_allclose(cut.footage, whole.footage)


@pytest.mark.parametrize("is_turned", [False, True])
def test_bands_are_divided_out(is_turned):
    clean = as_bytes(0.7 * clip_of("walk left"))
    banded = as_bytes(bands(clean))
    if is_turned:
        clean, banded = clean.swapaxes(1, 2), banded.swapaxes(1, 2)
    even = without_flicker(banded, times_of(clean), FPS)
    before, after = (np.diff(1.0 * frames - clean, axis=0).std() for frames in (banded, even))
    assert after < 0.15 * before


def test_noise_is_measured_and_averaged_out():
    clean = clip_of("walk left")
    noisy = as_bytes(noise(clean, 5))
    deviation, level = measure_noise(noisy, times_of(clean), FPS)
    np.testing.assert_allclose(deviation, 5, rtol=0.15)
    np.testing.assert_allclose(level, clean.mean(), rtol=0.1)
    assert (1.0 * without_noise(noisy, deviation, level) - clean).std() < 2


def test_clean_frames_are_left_alone():
    frames = clip_of("walk left")
    assert without_flicker(frames, times_of(frames), FPS) is frames
    assert without_noise(frames, *measure_noise(frames, times_of(frames), FPS)) is frames


def test_footage_far_from_the_training_clips_gets_a_message(model, tmp_path):
    model.save(tmp_path / "model.npz")
    model, frames = ab.load_model(tmp_path / "model.npz"), clip_of("jump")
    with pytest.warns(UserWarning, match=r"clip 1: is unlike .* times as dark"):
        model.predict([ab.Video(frames, FPS), ab.Video(frames // 12, FPS)])
    with pytest.warns(UserWarning, match="pixels are 3.0 times as coarse"):
        model.predict([ab.Video(frames[:, ::3, ::3], FPS)])


def test_several_arenas_get_a_message(model):
    clips = [clip_of(action, person) for person in (7, 8) for action in ("wave", "jump")]
    arenas = np.block([clips[:2], clips[2:]])
    with pytest.warns(UserWarning, match="as many places at once.*regions"):
        model.predict([ab.Video(arenas, FPS)])


def test_slow_motion_adds_up(monkeypatch):
    ground, mover = texture((120, 160), 1, 3), texture((16, 16), 2).astype(float)
    frames = ground[None].repeat(30, axis=0)
    for t, frame in enumerate(frames):
        frame[50:66, 70:86] = as_bytes(shift(mover, (0, 0.2 * t), mode="grid-wrap"))
    assert motion.find_motion(frames, times_of(frames), FPS).clear.any()
    monkeypatch.setattr(motion, "_ADDING_UP", 1000)
    assert not motion.find_motion(frames, times_of(frames), FPS).clear.any()


def test_an_animal_along_the_wall_is_no_clock():
    frames = texture((120, 160), 1)[None].repeat(30, axis=0)
    for t, frame in enumerate(frames):
        frame[3:13, 10 + 4 * t : 26 + 4 * t] = 10
    assert motion.find_motion(frames, times_of(frames), FPS).clear[1:].any(axis=(1, 2)).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_noise_that_a_codec_lets_through_at_night_is_still(tmp_path, seed):
    dark = clip_of("wave", seed)[:1].repeat(60, axis=0) / 12
    ab.write_video(tmp_path / "night.mp4", as_bytes(noise(dark, 2.5)), 25, crf=23)
    assert len(ab.DenseFeatures().extract(tmp_path / "night.mp4")) == 0


@pytest.mark.parametrize("repeats", [1, 3])
def test_passing_over_still_time_changes_no_feature(monkeypatch, repeats):
    walk = clip_of("walk left")[::repeats].repeat(repeats, axis=0)
    video = ab.Video(np.pad(walk, ((25, 25), (0, 0), (0, 0)), "edge"), FPS)
    video = ab.Video(video.frames[::repeats], FPS / repeats)
    quick = ab.DenseFeatures().extract(video)
    monkeypatch.setattr(histograms, "_within_reach", np.ones_like)
    assert len(quick) > 300
    assert np.array_equal(quick.descriptors, ab.DenseFeatures().extract(video).descriptors)


@pytest.mark.parametrize(
    ("reach", "coat", "floor"), [(1.5, 200, 170), (1.5, 30, 70), (0.7, 30, 180)]
)
def test_an_animal_that_grooms_in_place_moves(reach, coat, floor):
    y, x = np.mgrid[:120, :160]

    def blob(across, down, wide, high):
        return np.clip(high * (1 - np.hypot((x - across) / wide, (y - down) / high)) + 0.5, 0, 1)

    sways = reach * np.sin(2.2 * np.arange(39))
    animal = np.maximum(blob(80, 65, 6, 3), [blob(86.6 + s / 2, 65 + s, 2.4, 1.7) for s in sways])
    frames = as_bytes(noise(floor + (coat - floor) * animal, 0.7))
    moves = motion.find_motion(frames, times_of(frames), FPS).clear
    assert moves.reshape(3, -1).any(axis=1).all()
