import numpy as np

from actionboe import Clip, Dataset, check_dataset
from actionboe.data import inspection
from footage import write_frames, write_lines


def wandering_block(seed):
    """Every seed shows the same scene, with a different movement."""
    scene = np.random.default_rng(0).integers(40, 160, (6, 8), np.uint8)
    frames = np.tile(scene.repeat(16, 0).repeat(16, 1), (20, 1, 1))
    for frame, (y, x) in zip(
        frames, np.random.default_rng(seed).integers(0, 70, (20, 2)), strict=True
    ):
        frame[y : y + 24, x : x + 24] = 255
    return frames


def test_clean_data_is_described(tmp_path):
    for i in range(4):
        write_frames(tmp_path / f"{'ab'[i % 2]}/{i}.mkv", wandering_block(i))
    report = check_dataset(tmp_path, n_jobs=1)
    assert report.ok
    assert "Sizes: 128x96 (4)\nRates: 10 fps (4)\nLengths: 2.0 to 2.0 s" in str(report)


def test_copies_count_only_across_groups_or_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "_BLOCK", 2)
    clips = [write_frames(tmp_path / f"{i}.mkv", wandering_block(i)) for i in range(3)]
    clips.append(write_frames(tmp_path / "small.mp4", wandering_block(1)[:, ::2, ::2] // 2))
    assert check_dataset(Dataset(clips, list("aaaa"), list("pqrs"))).duplicates == [[1, 3]]
    assert check_dataset(Dataset(clips, list("aaab"), list("pqrq"))).duplicates == [[1, 3]]
    within = check_dataset(Dataset(clips, list("aaaa"), list("pqrq")))
    assert within.ok and "within one group" in str(within)


def test_still_clips_are_copies_only_if_identical():
    stills = [np.full((3, 16, 16), level, np.uint8) for level in (10, 20, 10)]
    report = check_dataset(Dataset(stills, list("aaa")))
    assert report.duplicates == [[0, 2]]
    assert "nothing moves in clip 0, clip 1, clip 2" in str(report)


def test_every_bad_file_is_listed(tmp_path):
    good = write_frames(tmp_path / "good.mkv", wandering_block(0))
    boxes = write_lines(tmp_path / "b.csv", "frame,x,y,width,height", "0,500,0,5,5")
    clips = [
        good,
        tmp_path / "<gone>.avi",
        write_lines(tmp_path / "text.avi", "no"),
        Clip(good, boxes=boxes),
    ]
    report = check_dataset(Dataset(clips, list("abab")))
    assert not report.ok and list(report.unreadable) == [1, 2, 3]
    assert "b.csv, row 2" in str(report)
    assert "&lt;gone&gt;" in report._repr_html_()
