"""The part of the picture that matters is found, and features stay where the source has them."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import actionboe as ab
from actionboe.camera import framing
from actionboe.video.reading import as_clip, open_video
from footage import bouncing_square, texture, write_video

WALK = ab.demo_clip("walk left", person=1, seconds=2).frames


def view_of(clip, height=120):
    clip = as_clip(clip)
    with open_video(clip) as source:
        framing.reframed(source, clip, height, 12.5)
        return source.window


def in_scenery(frames, top=250, left=100):
    scene = texture((480, 640), 2)[None].repeat(len(frames), axis=0)
    scene[:, top : top + 120, left : left + 160] = frames
    return scene


@pytest.mark.parametrize(
    ("rows", "columns", "mode"),
    [
        ((20, 20), (0, 0), "constant"),
        ((0, 0), (30, 30), "constant"),
        ((0, 40), (0, 0), "constant"),
        ((100, 260), (400, 80), "constant"),
        ((82, 82), (0, 0), "edge"),
        ((200, 160), (300, 180), "edge"),
    ],
)
def test_borders_are_cut_from_files_and_streams(rows, columns, mode, tmp_path):
    frames = np.pad(np.pad(WALK, ((0, 0), rows, columns), mode), ((30, 0), (0, 0), (0, 0)))
    ab.write_video(tmp_path / "clip.mp4", frames, 25)
    for clip in (tmp_path / "clip.mp4", ab.Stream(iter(frames))):
        np.testing.assert_allclose(view_of(clip), (columns[0], rows[0], 160, 120), atol=12)


def test_bars_are_found_under_noise_and_print():
    frames = np.pad(WALK, ((0, 0), (40, 40), (0, 0)))
    frames[:, 10:18, 4:90:3] = 255
    frames = np.clip(frames + np.random.default_rng(0).normal(0, 4, frames.shape), 0, 255)
    assert view_of(frames.astype(np.uint8)) == (0, 40, 160, 120)


def test_a_plain_background_is_no_border():
    square = np.full((30, 120, 160), 30, np.uint8)
    for t, frame in enumerate(square):
        frame[40:80, 20 + 2 * t : 60 + 2 * t] = texture((40, 40))
    sky = WALK.copy()
    sky[:, :25] = 255
    assert [view_of(frames) for frames in (square, sky, WALK, bouncing_square())] == [None] * 4


def test_small_action_is_framed_however_little_can_be_held(tmp_path, monkeypatch):
    path = write_video(tmp_path / "clip.mp4", in_scenery(WALK))
    x, y, width, height = view = view_of(path)
    rows, columns = np.nonzero(np.ptp(WALK, axis=0) > 60)
    assert y <= 250 + rows.min() and 250 + rows.max() < y + height < y + 180
    assert x <= 100 + columns.min() and 100 + columns.max() < x + width
    monkeypatch.setattr(framing, "_HELD_PIXELS", 3 * 480 * 640)
    assert view_of(path) == view
    assert ab.DenseFeatures().extract(path).shape[0] == 25


def test_later_action_elsewhere_keeps_the_whole_picture():
    assert view_of(np.concatenate([in_scenery(WALK), in_scenery(WALK, 10, 400)])) is None


def test_pixels_are_not_enlarged():
    assert view_of(in_scenery(WALK), height=300) is None


@pytest.mark.parametrize("region", [None, ab.Region("arena", 40, 10, 200, 270)])
def test_features_are_those_of_the_picture_and_lie_where_it_does(region):
    plain, frames = ab.DenseFeatures().extract(WALK), np.pad(WALK, ((0, 0), (90, 90), (60, 60)))
    clip = frames if region is None else ab.Stream(iter(frames), region=region)
    barred, corner = ab.DenseFeatures().extract(clip), (80, 20) if region else (90, 60)
    np.testing.assert_allclose(barred.view, (*corner, 120, 160), atol=3)
    np.testing.assert_allclose(barred.shape[1:], (270, 200) if region else (300, 280), atol=5)
    middles = (each.positions[:, 1:].mean(axis=0) for each in (barred, plain))
    np.testing.assert_allclose(np.subtract(*middles), corner, atol=3)
    shares = [each.relative_positions().mean(axis=0) for each in (barred, plain)]
    np.testing.assert_allclose(*shares, atol=0.02)


def test_reframing_can_be_switched_off():
    features = ab.DenseFeatures(reframe=False).extract(np.pad(WALK, ((0, 0), (60, 60), (0, 0))))
    assert features.view is None and features.shape[1:] == (120, 80)


def test_a_detector_zooms_only_on_video_taller_than_its_training_footage():
    recording = ab.demo_recording(seconds=30, actions=("jump", "wave"))
    detector = ab.BoutDetector(ab.DenseFisher(n_jobs=1)).fit(ab.Annotations([recording]))
    assert not detector.extractor_.zoom and detector.rows_ == 120
    first = recording.bouts[0]
    frames = in_scenery(recording.clip.frames[: round(25 * (first.end + 1))])
    assert [bout.label for bout in detector.detect(frames).bouts] == [first.label]


@pytest.mark.parametrize("margin", [0, 30])
def test_a_model_zooms_to_the_scale_that_it_was_trained_at(margin, tmp_path):
    def staged(action, person):
        scene = texture((120 + 2 * margin, 160 + 2 * margin), 2)[None].repeat(40, axis=0)
        frames = ab.demo_clip(action, person=person, seconds=1.6).frames
        scene[:, margin : margin + 120, margin : margin + 160] = frames
        return scene

    labels = ["walk left", "walk right"] * 3
    model = ab.DenseFisher(n_jobs=1, calibrate=False)
    model.fit([staged(action, i) for i, action in enumerate(labels)], labels)
    model.save(tmp_path / "model.npz")
    wide = in_scenery(WALK).repeat(2, axis=1).repeat(2, axis=2)
    features = ab.load_model(tmp_path / "model.npz").fitted_extractor().extract(wide)
    assert 480 * 120 / features.shape[1] == pytest.approx(120 + 2 * margin, rel=0.2)


def test_cached_features_serve_another_room_unless_they_were_cropped(tmp_path):
    paths = [write_video(tmp_path / f"{i}.mp4", f) for i, f in enumerate([WALK, in_scenery(WALK)])]
    usual = ab.DenseFeatures(cache=tmp_path / "cache", height=60).transform(paths)
    roomy = ab.DenseFeatures(cache=tmp_path / "cache", height=60, room=3)
    assert roomy.transform(paths)[1].shape[1] < 0.6 * usual[1].shape[1]
    assert ab.FeatureCache(tmp_path / "cache").usage().entries == 3


@pytest.mark.parametrize("is_turned", [False, True])
def test_a_blurred_enlargement_is_a_border_and_plain_walls_are_not(is_turned):
    def view(frames):
        found = view_of(np.ascontiguousarray(frames.swapaxes(1, 2)) if is_turned else frames, None)
        return found and (np.take(found, [1, 0, 3, 2]) if is_turned else found)

    picture = WALK // 2 + texture((120, 160), 1, 6) // 2
    filled = gaussian_filter(picture.repeat(2, 1).repeat(2, 2)[..., 80:240], (0, 5, 5))
    walls = (texture((240, 160), 5, 30) // 3)[None].repeat(len(WALK), axis=0)
    filled[:, 60:180] = walls[:, 60:180] = picture
    np.testing.assert_allclose(view(filled), (0, 60, 160, 120), atol=6)
    y, x = np.mgrid[-1:1:240j, -1:1:160j]
    lamplit = 170 - 50 * (x**2 + y**2) - (abs(y) < 0.4) * (30 + texture(y.shape) / 9)
    lamplit = lamplit.astype(np.uint8)[None].repeat(9, axis=0)
    assert view(walls) is None and view(lamplit) is None
