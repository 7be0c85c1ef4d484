import numpy as np
import pytest

import actionboe as ab
from actionboe.synthetic import ACTIONS, change_view, occlude


def motion(video):
    return np.square(np.diff(video.frames.astype(float), axis=0))


def test_clips_repeat_by_seed_and_differ_by_person_take_and_seed():
    first = ab.demo_clip("jump", seconds=0.2).frames
    assert first.shape == (5, 120, 160)
    assert np.array_equal(first, ab.demo_clip("jump", seconds=0.2).frames)
    for change in ("person", "take", "seed"):
        assert not np.array_equal(first, ab.demo_clip("jump", seconds=0.2, **{change: 1}).frames)


@pytest.mark.parametrize(("action", "heading"), [("walk left", -1), ("walk right", 1)])
@pytest.mark.parametrize("person", range(4))
def test_walkers_go_the_way_that_their_label_says(action, heading, person):
    columns = motion(ab.demo_clip(action, person=person)).sum(axis=1)
    places = columns @ np.arange(160) / columns.sum(axis=1)
    assert heading * (places[-1] - places[0]) > 25


def test_written_dataset_matches_the_one_in_memory(tmp_path):
    options = {"n_people": 2, "seconds": 0.4}
    in_memory, written = ab.demo_dataset(**options), ab.demo_dataset(tmp_path, **options)
    loaded = ab.load_dataset(tmp_path)
    assert set(loaded.labels) == set(ACTIONS)
    assert loaded.clips == written.clips
    assert np.array_equal(loaded.labels, in_memory.labels)
    assert np.array_equal(loaded.groups, in_memory.groups)
    for clip, video in zip(loaded.clips, in_memory.clips, strict=True):
        assert np.abs(ab.read_video(clip).frames - video.frames.astype(int)).mean() < 1


def test_dataset_replaces_its_own_files_and_no_others(tmp_path):
    options = {"n_people": 1, "seconds": 0.2, "actions": ["wave"]}
    clip = ab.demo_dataset(tmp_path, **options).clips[0].path
    first = clip.read_bytes()
    ab.demo_dataset(tmp_path, seed=1, **options)
    second = clip.read_bytes()
    assert first != second
    (tmp_path / "manifest.csv").write_text("mine")
    with pytest.raises(ab.InputError, match=r"manifest\.csv: was not written by actionboe"):
        ab.demo_dataset(tmp_path, **options)
    assert (tmp_path / "manifest.csv").read_text() == "mine"
    assert clip.read_bytes() == second


def test_a_recording_moves_in_its_bouts(tmp_path):
    recording = ab.demo_recording(seconds=20, person=1)
    energy = motion(recording.clip).sum(axis=(1, 2))
    is_idle = np.ones(len(energy), bool)
    assert {bout.label for bout in recording.bouts} == {"wave", "jump", "bend"}
    spans = [slice(round(25 * bout.start), round(25 * bout.end)) for bout in recording.bouts]
    for span in spans:
        is_idle[span] = False
    assert min(energy[span].mean() for span in spans) > 20 * energy[is_idle].max()
    written = ab.demo_recording(tmp_path / "long.mp4", seconds=20, person=1)
    assert written.bouts == recording.bouts
    assert ab.probe_video(written.clip).duration == pytest.approx(20)


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 1])
def test_occlusion_hides_its_share_of_the_motion(share):
    video = ab.demo_clip("walk left")
    before = video.frames.copy()
    assert motion(occlude(video, share)).sum() / motion(video).sum() == pytest.approx(
        1 - share, abs=0.03
    )
    assert np.array_equal(video.frames, before)


def test_view_change_foreshortens_by_the_cosine():
    frames = np.zeros((2, 60, 200), np.uint8)
    frames[:, 20:40, 80:120] = 255
    assert np.array_equal(change_view(ab.Video(frames), 0).frames, frames)
    turned = change_view(ab.Video(frames), 60).frames[0] > 127
    assert (turned[30].sum(), turned[:, 100].sum()) == (20, 20)


@pytest.mark.parametrize(
    "options", [{"actions": ["fly"]}, {"actions": "wave"}, {"n_people": 0}, {"seed": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ab.InputError):
        ab.demo_dataset(**options)
