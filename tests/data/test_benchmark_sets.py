import csv
from collections import Counter

import pytest

from actionboe import InputError, load_dataset
from actionboe.data.benchmark_sets import manifests, read_kth_sequences
from footage import touch

pytestmark = pytest.mark.filterwarnings("error")


def test_counts_add_up():
    totals = {m["name"]: (m["clips"], sum(m["classes"].values())) for m in manifests().values()}
    expected = {"KTH": 599, "Weizmann": 93, "UCF Sports": 150, "UCF11": 1600, "UCF50": 6681}
    assert totals == {name: (n, n) for name, n in expected.items()}


@pytest.mark.parametrize(("name", "n_classes"), [("ucf11", 11), ("ucf50", 50)])
def test_numbered_groups(shared, tmp_path_factory, name, n_classes):
    root = tmp_path_factory.mktemp("tree")
    names = (shared / f"data/listings/{name}.txt").read_text().split()
    touch(root / "unpacked", *names)
    data = load_dataset(root, protocol="dstboe")
    assert (data.name, len(set(data.labels))) == (name.upper(), n_classes)
    assert Counter(data.labels) == Counter(path.split("/")[0] for path in names)
    assert set(data.folds) == set(range(25))
    with pytest.raises(InputError, match="does not use"):
        load_dataset(root, protocol="mspc")


def test_ucf_sports(shared, tmp_path):
    with (shared / "data/listings/ucf_sports.csv").open() as listing:
        for i, row in enumerate(csv.DictReader(listing)):
            stem = row["first_frame_name"][:-4]
            files = [
                f"{stem}.jpg",
                f"{stem}1.jpg",
                "jpeg/1.jpg",
                "jpeg/2.jpg",
                f"gt/{stem}.tif.txt",
            ]
            touch(tmp_path / "ucf action" / row["folder"], *files, *[f"{stem}.avi"] * (i % 2))
    data = load_dataset(tmp_path)
    assert (data.name, len(data), len(set(data.labels))) == ("UCF Sports", 150, 10)
    frames, video = data.clips[:2]
    assert (frames.path.name, frames.fps, frames.boxes) == ("001", 10, frames.path / "gt")
    assert (video.path.suffix, video.fps, video.boxes) == (".avi", None, video.path.parent / "gt")
    assert {"2538", "RF1-13903", "708", "vid1"} < set(data.groups)
    paper = load_dataset(tmp_path, protocol="dstboe")
    assert (len(set(paper.folds)), paper.groups) == (150, None)


def test_full_kth(shared, tmp_path):
    table = tmp_path / "00sequences.txt"
    table.write_bytes((shared / "data/kth2/00sequences.txt").read_bytes())
    touch(tmp_path, *(f"{name}_uncomp.avi" for name in read_kth_sequences(table)))
    data = load_dataset(tmp_path, protocol="dstboe")
    assert len(data) == 2391
    assert [(clip.start, clip.end) for clip in data.clips[:2]] == [(0, 3.8), (3.8, 7.4)]
    tested = {int(group[-2:]) for group in data.groups[data.split == "test"]}
    assert tested == {2, 3, 5, 6, 7, 8, 9, 10, 22}
    videos = load_dataset(tmp_path, protocol="mspc")
    assert (len(videos), len(set(videos.folds)), videos.split) == (599, 25, None)


def test_what_is_missing_is_said(tmp_path):
    touch(tmp_path, "run/lena_run1.avi", "run/lena_run2.avi", "wave2/ido_wave2.avi")
    with pytest.warns(UserWarning, match="found 3 of its 93 clips.*run has 2 of 10"):
        data = load_dataset(tmp_path)
    assert data.labels.tolist() == ["run", "run", "wave2"]
    assert (data.groups.tolist(), data.folds.tolist()) == (["lena", "lena", "ido"], [0, 0, 1])


def test_lookalikes_are_ordinary_class_folders(tmp_path):
    touch(tmp_path / "mine", "Diving/v_Diving_g01_c01.avi", "Biking/v_Biking_g01_c01.avi")
    assert load_dataset(tmp_path / "mine").name == "mine"


PEOPLE = ("daria", "denis", "eli", "ido", "ira", "lena")


def test_own_classes_win_over_file_names(tmp_path):
    for label, action in (("moving", "walk"), ("staying", "bend")):
        touch(tmp_path / label, *(f"{who}_{action}.avi" for who in PEOPLE))
    data = load_dataset(tmp_path)
    assert data.labels.tolist() == ["moving"] * 6 + ["staying"] * 6
    assert data.groups.tolist() == [*PEOPLE] * 2


def test_own_split_is_kept(tmp_path):
    touch(tmp_path, "test/run/eli_run.avi", "train/run/ido_run.avi", "train/walk/ido_walk.avi")
    assert load_dataset(tmp_path).split.tolist() == ["test", "train", "train"]


def test_added_clips_are_kept(tmp_path):
    touch(tmp_path, *(f"{a}/{who}_{a}.avi" for a in ("run", "walk") for who in PEOPLE))
    touch(tmp_path, "squat/mine.avi")
    data = load_dataset(tmp_path)
    assert Counter(data.labels) == {"run": 6, "walk": 6, "squat": 1}
    assert len(set(data.groups)) == 7
