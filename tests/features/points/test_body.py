import numpy as np
import pytest
from scipy.io import loadmat

import actionboe as ab
from actionboe.features.points import body
from footage import texture, write_video


def crossing(speed=2.0, count=50):
    """A blinking 40x12 figure with its top at y = 30, and its centre in each frame."""
    frames = np.tile(texture((96, 144)) // 4 + 150, (count, 1, 1))
    lefts = (20 + speed * np.arange(count)).astype(int)
    for t, left in enumerate(lefts):
        frames[t, 30:70, left : left + 12] = texture((40, 12), seed=t // 3) // 3
    return frames, lefts + 6


def extract(clip, source="auto"):
    settings = {"detector": "dollar", "descriptor": "stoe", "height": None, "cache": False}
    return ab.InterestPoints(body=source, **settings).extract(clip)


def test_subtraction_finds_a_crossing_figure_despite_changing_exposure():
    frames, centres = crossing()
    frames[25:] += 30
    frames[:25] += np.arange(25, dtype=np.uint8)[:, None, None]
    x, y, width, height = ab.subtract_background(frames).T
    np.testing.assert_allclose(x + width / 2, centres, atol=1.5)
    np.testing.assert_allclose([y, height], [[30] * 50, [40] * 50], atol=1.5)


def test_subtraction_declines_what_it_cannot_track():
    scene = texture((96, 300), sigma=3)
    panning = np.array([scene[:, 3 * t :][:, :144] for t in range(40)])
    for frames in (crossing(speed=0)[0], panning, panning[:1], np.zeros((9, 20, 20), np.uint8)):
        assert np.isnan(ab.subtract_background(frames)).all()


def test_subtraction_agrees_with_the_weizmann_masks(shared):
    masks = loadmat(shared / "data/weizmann/classification_masks.mat")["original_masks"][0, 0]
    errors = []
    for path in sorted(shared.glob("data/weizmann/*/d*.avi")):
        x, y, width, height = ab.subtract_background(ab.read_video(path).frames).T
        assert np.isfinite(x).any() == (path.parent.name in {"jump", "run", "side", "skip", "walk"})
        for t in np.flatnonzero(np.isfinite(x[: masks[path.stem].shape[2]])):
            rows, columns = np.nonzero(masks[path.stem][:, :, t])
            truth = [np.median(columns), rows.min(), np.ptp(rows) + 1]
            errors.append(
                np.abs(np.subtract([x[t] + width[t] / 2, y[t], height[t]], truth)) / truth[2]
            )
    assert (np.median(errors, axis=0) < 0.03).all()


@pytest.mark.parametrize(("source", "tolerance"), [("background", 0.03), ("centre", 0.15)])
def test_points_are_placed_on_the_body(source, tolerance):
    frames, centres = crossing()
    features = extract(frames, source)
    t, y, x = features.positions.T
    expected = np.column_stack([y - 30, x - centres[t.astype(int)]]) / 40
    assert len(features) > 20
    assert np.abs(features.body - expected).mean() < tolerance


def test_boxes_come_first_bridge_their_gaps_and_drop_far_points(tmp_path):
    frames, centres = crossing()
    frames[::4, 85:90, 5:10] = 0
    rows = [f"{t},{centres[t] - 10},20,20,{60 * (t != 21)}" for t in range(0, 50, 7)]
    (tmp_path / "boxes.csv").write_text("\n".join(["frame,x,y,width,height", *rows]))
    clip = ab.Clip(write_video(tmp_path / "clip.mp4", frames), boxes=tmp_path / "boxes.csv")
    features = extract(clip)
    t, y, x = features.positions.T
    expected = np.column_stack([y - 20, x - centres[t.astype(int)]]) / 60
    np.testing.assert_allclose(features.body, expected, atol=1e-5)
    assert not ((y > 80) & (x < 15) & (t > 10)).any()
    t, y, x = extract(clip, "centre").positions.T
    assert ((y > 80) & (x < 15) & (t > 10)).any()


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,5,five,9,9", "row 3"), ("1,500,5,9,9", "row 3.*outside"), (None, "boxes.csv")],
)
def test_bad_boxes_are_named(tmp_path, row, message):
    if row:
        (tmp_path / "boxes.csv").write_text(f"frame,x,y,width,height\n0,1,1,9,9\n{row}\n")
    video = write_video(tmp_path / "clip.mp4", crossing(count=6)[0])
    with pytest.raises((ab.InputError, OSError), match=message):
        extract(ab.Clip(video, boxes=tmp_path / "boxes.csv"))


def test_no_body_is_the_default_and_a_still_clip_has_an_empty_one():
    assert extract(crossing(count=12)[0], None).body is None
    assert extract(np.zeros((12, 32, 32), np.uint8)).body.shape == (0, 2)
    with pytest.raises(ab.InputError, match="body"):
        extract(crossing(count=12)[0], "head")


def test_centring_does_not_depend_on_blocks(monkeypatch):
    frames = crossing(speed=0.5, count=160)[0]
    whole = extract(frames, "centre")
    monkeypatch.setattr(ab.InterestPoints, "block_frames", 25)
    in_blocks = extract(frames, "centre")
    np.testing.assert_array_equal(in_blocks.descriptors, whole.descriptors)
    np.testing.assert_allclose(in_blocks.body, whole.body, atol=1e-4)


def test_centring_ignores_shift_zoom_and_long_silences():
    points = np.random.default_rng(0).uniform(0, 60, (300, 3))
    placed = body.place_by_centring(points, 60, 25)
    twice = np.vstack([points, points * [1, 2, 2] + [10**9, 30, -7]])
    np.testing.assert_allclose(body.place_by_centring(twice, 60, 25), [*placed, *placed], atol=1e-4)


def test_headings_follow_travel():
    frames = crossing()[0]
    assert body.headings(extract(frames)).mean() > 0.9
    assert body.headings(extract(frames[:, :, ::-1])).mean() < -0.9
    assert not body.headings(extract(crossing(speed=0)[0])).any()


def test_the_relative_threshold_drops_faint_flicker_only_beside_strong_motion():
    frames = crossing()[0]
    frames[25:] = frames[24]
    frames[::5, 85:90, 5:10] -= 25
    extractor = ab.InterestPoints(detector="dollar", descriptor="stoe", height=None, cache=False)
    for share, seconds in [(0, {0, 1}), (0.1, {1})]:
        t, y, _ = extractor.set_params(relative_threshold=share).extract(frames).positions.T
        assert set(t[y > 80] // 25) == seconds
