import numpy as np
import pytest

from actionboe import Clip, Dataset, InputError, load_dataset
from footage import touch, write_lines


def listing(data, root):
    return [
        (c.path.relative_to(root).as_posix(), b)
        for c, b in zip(data.clips, data.labels, strict=True)
    ]


def test_class_folders(tmp_path):
    touch(tmp_path / "unpacked", "run/10.MP4", "run/2.gif", "run/._2.gif", "run/notes.txt")
    touch(tmp_path / "unpacked", "walk/a/1.png", "walk/a/2.png", "walk/cover.png", ".old/x/1.avi")
    touch(tmp_path, "__MACOSX/run/x.avi", "stray.avi")
    (tmp_path / "unpacked/walk/loop").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="no class folder: .*stray.avi"):
        data = load_dataset(tmp_path)
    expected = [("run/2.gif", "run"), ("run/10.MP4", "run"), ("walk/a", "walk")]
    assert listing(data, tmp_path / "unpacked") == expected
    assert data.groups is data.folds is data.split is None


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [
        ("{label}/v_{label}_g0{n}_c01.avi", ["g01", "g02"]),
        ("{label}/{who}_{label}2.avi", ["ann", "bob"]),
        ("{label}/{who}/take.avi", ["ann", "bob"]),
        ("{label}/my_{label}_{n}.avi", None),
        ("{label}/{who}_take.avi", None),
    ],
)
def test_groups_from_names(tmp_path, pattern, groups):
    for label in ("hop", "sit"):
        touch(
            tmp_path,
            *(pattern.format(label=label, n=n, who=w) for n, w in [(1, "ann"), (2, "bob")]),
        )
    found = load_dataset(tmp_path).groups
    assert (found if found is None else found.tolist()) == (groups and groups * 2)


def test_train_and_test_folders_are_a_split(tmp_path):
    touch(tmp_path, "Test/a/1.avi", "train/a/1.avi", "val/b/1.avi")
    data = load_dataset(tmp_path)
    assert data.labels.tolist() == ["a", "a", "b"]
    assert data.split.tolist() == ["test", "train", "train"]


@pytest.mark.parametrize(
    ("others", "split"),
    [
        (["test/1.avi"], None),
        (["unsorted/1.avi"], None),
        (["val/a/1.avi", "spare/a/1.avi"], ["train", "train", "test"]),
    ],
)
def test_sides_of_a_split_never_become_classes(tmp_path, others, split):
    touch(tmp_path, "train/a/1.avi", "train/b/1.avi", *others)
    with pytest.warns(UserWarning, match=f"no class folder: .*{others[-1]}"):
        data = load_dataset(tmp_path)
    assert set(data.labels) == {"a", "b"}
    assert (data.split if split is None else data.split.tolist()) == split


def test_a_test_folder_beside_the_classes(tmp_path):
    touch(tmp_path, "a/1.avi", "b/1.avi", "test/a/1.avi")
    data = load_dataset(tmp_path)
    assert data.labels.tolist() == ["a", "b", "a"]
    assert data.split.tolist() == ["train", "train", "test"]


def test_a_class_may_be_called_train(tmp_path):
    touch(tmp_path, *(f"{label}/{day}/1.avi" for label in ("car", "train") for day in "xy"))
    assert load_dataset(tmp_path).labels.tolist() == ["car", "car", "train", "train"]


def test_a_rare_class_does_not_undo_the_groups(tmp_path):
    touch(tmp_path, "fall/ann/1.avi", "walk/ann/1.avi", "walk/ann/2.avi", "walk/bob/1.avi")
    assert load_dataset(tmp_path).groups.tolist() == ["ann", "ann", "ann", "bob"]


def test_manifest(tmp_path):
    touch(tmp_path, "v/a.avi")
    write_lines(
        tmp_path / "Manifest.CSV",
        "Video;Label;Group;Fold;Start;End;Boxes;FPS",
        "v\\a.avi;007;NA;1;0,5;1:00;a.csv;",
        "v/gone;=jump;bob;2,0;;;;12,5",
    )
    data = load_dataset(tmp_path)
    assert data.clips == [
        Clip(tmp_path / "v/a.avi", 0.5, 60, tmp_path / "a.csv"),
        Clip(tmp_path / "v/gone", fps=12.5),
    ]
    assert data.labels.tolist() == ["007", "=jump"]
    assert (data.groups.tolist(), data.folds.tolist()) == (["NA", "bob"], [1, 2])


@pytest.mark.parametrize("prefix", ["", "{root}/"])
def test_missing_clip_is_not_replaced_by_a_namesake(tmp_path, prefix):
    touch(tmp_path, "run/1.avi", "walk/2.avi")
    prefix = prefix.format(root=tmp_path)
    write_lines(tmp_path / "manifest.csv", "path,label", f"{prefix}walk/1.avi,walk")
    assert listing(load_dataset(tmp_path), tmp_path) == [("walk/1.avi", "walk")]


def test_stretches_of_one_video_stay_together(tmp_path):
    write_lines(
        tmp_path / "manifest.csv", "path,label,start", "a.avi,x,0", "b.avi,x,0", "a.avi,y,5"
    )
    groups = load_dataset(tmp_path).groups
    assert groups[0] == groups[2] != groups[1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["path,label,group,fold", "a,x,g,0", "b,y,g,1"], "group g is in two folds"),
        (["path,label,group,split", "a,x,g,Train", "b,y,g,test"], "group g is in two sides"),
        (["path,label,group", "a,x,g", "b,y,"], "row 3: has no group"),
        (["path,label,group", "a,x,Ann", "b,y,ann"], "row 3: .*letter case"),
        (["path,label", "a,Walk", "b,walk"], "row 3: .*letter case"),
        (["path,label,split", "a,x,maybe"], "row 2: split must be"),
        (["path,label,start,end", "a,x,2,1"], "row 2: the end"),
        (["path,label,start_frame", "a,x,2"], "give start in seconds"),
        (["path,label", "a,"], "row 2: has no label"),
        (["path,label"], "lists no clips"),
        (["Observation id,Behavior,Time", "a,x,1"], "BORIS export; use --task detect"),
    ],
)
def test_bad_manifests(tmp_path, lines, message):
    with pytest.raises(InputError, match=f"m.csv.*{message}"):
        load_dataset(write_lines(tmp_path / "m.csv", *lines))


def test_general_protocols(tmp_path):
    write_lines(tmp_path / "manifest.csv", "path,label,group", "a,x,g", "b,y,g", "c,y,h")
    assert load_dataset(tmp_path, protocol="groups").folds.tolist() == [0, 0, 1]
    by_clip = load_dataset(tmp_path, protocol="clips")
    assert (by_clip.folds.tolist(), by_clip.groups) == ([0, 1, 2], None)
    with pytest.raises(InputError, match="not a benchmark"):
        load_dataset(tmp_path, protocol="dstboe")


def test_split_lists(shared):
    root = shared / "oddclips/ucf_style"
    found, expected = load_dataset(root), load_dataset(root / "expected_split.csv")
    assert set(zip(found.clips, found.labels, found.split, strict=True)) == set(
        zip(expected.clips, expected.labels, expected.split, strict=True)
    )


def test_split_lists_in_their_own_folder(tmp_path):
    first, second = "A/v_A_g01_c01.avi", "A/v_A_g02_c01.avi"
    touch(tmp_path / "UCF-101", first, second)
    for number, train, test in [(1, first, second), (2, second, first)]:
        write_lines(tmp_path / f"ucfTrainTestlist/trainlist0{number}.txt", f"{train} 1")
        write_lines(tmp_path / f"ucfTrainTestlist/testlist0{number}.txt", test)
    data = load_dataset(tmp_path, protocol="split2")
    assert listing(data.subset(data.split == "test"), tmp_path / "UCF-101") == [(first, "A")]
    alone = load_dataset(tmp_path / "ucfTrainTestlist/testlist01.txt")
    assert (listing(alone, tmp_path / "UCF-101"), alone.split) == ([(second, "A")], None)


def test_dataset_in_memory():
    frames = np.zeros((2, 8, 8), np.uint8)
    data = Dataset(["a.avi", frames], [7, "<b>"], groups=[1, 2])
    assert data.clips[0] == Clip("a.avi") and data.clips[1] is frames
    assert data.subset([1]).groups.tolist() == ["2"]
    assert len(data.subset([])) == 0
    assert repr(data) == "Dataset(dataset: 2 clips, 2 classes, 2 groups)"
    assert "&lt;b&gt;" in data._repr_html_()
    with pytest.raises(InputError, match="need 2 labels"):
        Dataset(data.clips, ["a"])
    with pytest.raises(InputError, match="index 1 is missing"):
        Dataset(data.clips, ["a", np.nan])


def test_labels_from_undecodable_names_are_text():
    assert Dataset(["a.avi"], ["caf\udce9"]).labels.tolist() == ["caf\\udce9"]
