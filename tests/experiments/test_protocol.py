import os
import shutil

import numpy as np
import pytest

import actionboe as ab
from actionboe.experiments import leaks
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.scene_groups import find_scenes

WALLS = [(r, g, b) for r in (40, 200) for g in (40, 200) for b in (40, 200)]


def filmed(wall, seed):
    """An actor somewhere before a wall of one colour."""
    rng = np.random.default_rng(seed)
    frames = np.clip(wall + rng.normal(0, 4, (3, 24, 32, 3)), 0, 255).astype(np.uint8)
    frames[:, 8:16, (x := rng.integers(28)) : x + 4] = 120
    return frames


def protocol_of(clips, labels, n_folds=None, **division):
    return Protocol.of(ab.Dataset(clips, labels, **division), None, n_folds, 0)


@pytest.fixture(scope="module")
def eight_walls():
    walls = np.random.default_rng(0).permutation(np.repeat(np.arange(8), 3))
    return [filmed(WALLS[wall], i) for i, wall in enumerate(walls)], walls


@pytest.mark.parametrize(
    ("n_folds", "words"), [(None, "8 folds, leaving one scene out"), (2, "2 folds of whole scenes")]
)
def test_clips_of_one_scene_stay_on_one_side(n_folds, words, eight_walls):
    clips, walls = eight_walls
    protocol = protocol_of(clips, walls % 2, n_folds)
    assert protocol.description.startswith(words) and "divided" not in protocol.description
    assert not any(set(walls[train]) & set(walls[test]) for train, test in protocol.splits)
    assert protocol.groups is None and len(set(protocol.units)) == 8


@pytest.mark.parametrize(
    "padding", [((30, 0), (0, 0)), ((0, 0), (48, 48))], ids=["black lead-in", "black bars"]
)
def test_what_all_clips_add_to_their_scene_is_ignored(padding, eight_walls):
    clips, walls = eight_walls
    larger = (clip.repeat(9, axis=0).repeat(4, axis=1).repeat(4, axis=2) for clip in clips)
    padded = [np.pad(clip, (*padding, (0, 0), (0, 0))) for clip in larger]
    scenes = find_scenes(padded, walls % 2).numbers
    assert len(set(zip(scenes, walls, strict=True))) == len(set(scenes)) == 8


def test_dark_scenes_are_told_apart(eight_walls):
    clips, walls = eight_walls
    scenes = find_scenes([clip // 12 for clip in clips], walls % 2).numbers
    assert len(set(zip(scenes, walls, strict=True))) == 8 and len(set(scenes)) >= 7


@pytest.mark.parametrize("division", ["folds", "groups", "split"])
def test_a_division_that_is_given_stands(division, eight_walls):
    clips, walls = eight_walls
    given = np.array(["test", "train"] * 12)
    protocol = protocol_of(clips, walls % 2, **{division: given})
    assert protocol.splits[0][1].tolist() == list(range(0, 24, 2)) and protocol.scenes is None


@pytest.mark.parametrize("per_class", [2, 3, 10])
@pytest.mark.parametrize("walls", [(0, 0, 0), (1, 2, 4)], ids=["one scene", "a scene a class"])
def test_every_class_is_always_trained(walls, per_class):
    labels = np.repeat([0, 1, 2], per_class)
    protocol = protocol_of([filmed(WALLS[walls[c]], i) for i, c in enumerate(labels)], labels)
    assert "divided" in protocol.description
    assert all(len(set(labels[train])) == 3 for train, _ in protocol.splits)
    assert min(len(train) for train, _ in protocol.splits) >= 0.6 * len(labels)


def test_clips_without_pictures_stand_alone(eight_walls, tmp_path):
    features = ab.Features(np.zeros((1, 3)), np.ones((1, 2)), (9, 9, 9))
    assert "stratified folds of clips" in protocol_of([features] * 6, [0, 1] * 3).description
    clips = [features, ab.Clip(tmp_path / "missing.mp4"), *eight_walls[0]]
    scenes = find_scenes(clips, np.arange(26) % 2).numbers
    assert np.bincount(scenes).tolist() == [1, 1] + [3] * 8


def test_too_many_clips_are_refused_before_any_is_read():
    with pytest.raises(ab.InputError, match="at most 15,000 clips"):
        find_scenes([ab.Clip("a.mp4")] * 15_001, np.arange(15_001) % 2)


def check(train, test):
    leaks.check_apart([train, test], None, [(np.array([0]), np.array([1]))])


@pytest.fixture
def video(tmp_path):
    (tmp_path / "a.avi").write_bytes(np.random.default_rng(0).bytes(300_000))
    return tmp_path / "a.avi"


@pytest.mark.parametrize("copy", [shutil.copy, os.link])
def test_a_copy_of_a_training_video_is_no_test(copy, video):
    copy(video, other := video.with_name("b.mp4"))
    with pytest.raises(ab.InputError, match=r"b\.mp4: is in both .* as a copy of .*a\.avi"):
        check(ab.Clip(video), ab.Clip(other))
    with pytest.raises(ab.InputError, match="copy"):
        check(ab.Clip(video, 0, 2), ab.Clip(other, 1, 3))
    check(ab.Clip(video, 0, 2), ab.Clip(other, 2, 3))
    both_ways = [(np.array([i]), np.array([1 - i])) for i in (0, 1)]
    leaks.check_apart([ab.Clip(video), ab.Clip(other)], None, both_ways)


def test_a_copied_folder_of_frames_is_no_test(tmp_path):
    (tmp_path / "a").mkdir()
    for i in range(3):
        (tmp_path / "a" / f"{i}.png").write_bytes(bytes([i]) * 9)
    clips = ab.Clip(tmp_path / "a"), ab.Clip(shutil.copytree(tmp_path / "a", tmp_path / "b"))
    with pytest.raises(ab.InputError, match="copy"):
        check(*clips)
    (tmp_path / "b" / "2.png").write_bytes(b"different")
    check(*clips)


def test_only_files_that_look_alike_are_read_whole(video, monkeypatch):
    other = video.with_name("b.avi")
    other.write_bytes(video.read_bytes()[:-3] + b"end")
    check(ab.Clip(video), ab.Clip(other))
    monkeypatch.setattr(leaks, "_whole", lambda _: pytest.fail("read whole"))
    other.write_bytes(video.read_bytes()[::-1])
    check(ab.Clip(video), ab.Clip(other))


def test_other_regions_of_a_video_are_other_clips(video):
    left, right = (ab.Clip(video, region=ab.Region("arena", x, 0, 100, 100)) for x in (0, 95))
    check(left, right)
    for same in (left, ab.Clip(video), ab.Clip(video, region=ab.Region("most", 9, 9, 99, 99))):
        with pytest.raises(ab.InputError, match="in both"):
            check(left, same)
