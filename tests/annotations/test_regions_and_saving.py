import json
from types import SimpleNamespace

import numpy as np
import pytest

from actionboe import Annotations, Bout, Clip, InputError, Recording, Region, load_annotations
from scoring_tables import PLAIN, TABULAR, bouts, load, scored

LEFT, RIGHT = HALVES = [Region("left", 0, 0, 8, 16), Region("right", 8, 0, 8, 16)]
SUBJECTS = [TABULAR, "o,Left,x,,POINT,1,a.mkv", "o,right,y,,POINT,2,a.mkv"]


def test_a_column_names_the_region(folder):
    data = load(folder, f"{PLAIN},region", "a,0,1,x,right", "b,,,,", regions=HALVES)
    assert bouts(data) == {"a/right": [(0, 1, "x")], "b/left": [], "b/right": []}
    assert [r.clip.region for r in data.recordings] == [RIGHT, LEFT, RIGHT]
    assert data.groups[0] != data.groups[1] == data.groups[2]


def test_a_subject_names_the_region(folder):
    data = load(folder, *SUBJECTS, regions=HALVES, group_by="Subject")
    assert bouts(data) == {"a/left": [(1, 1, "x")], "a/right": [(2, 2, "y")]}
    assert data.groups.tolist() == ["Left", "right"]
    lines = "Time,left,right", "0,x,", "1,,y"
    data = load(folder, *lines, name="a.csv", regions=HALVES)
    assert bouts(data) == {"a/left": [(0, 1, "x")], "a/right": [(1, 2, "y")]}


def test_a_video_that_the_regions_file_leaves_out(folder):
    (folder / "r.csv").write_text("name,x,y,w,h,video\nleft,0,0,8,16,b")
    data = load(folder, f"{PLAIN},region", "a,0,1,x,NA", regions=folder / "r.csv")
    assert bouts(data) == {"a": [(0, 1, "x")]}
    with pytest.raises(InputError, match=r"unknown subject 'Left'; the regions of a\.mkv .*: none"):
        load(folder, *SUBJECTS, regions=folder / "r.csv")


def test_the_only_region_needs_no_naming(folder):
    data = load(folder, TABULAR, "o,mouse,x,,POINT,1,a.mkv", regions=[LEFT])
    assert bouts(data) == {"a/left": [(1, 1, "x")]}


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (SUBJECTS, {"group_by": "Subject"}, "row 3: .*more than one group.*--regions"),
        (SUBJECTS, {"regions": [LEFT]}, "row 3: unknown subject 'right'; .* are: left"),
        (SUBJECTS, {"regions": [LEFT, Region("right", 8, 0, 9, 16)]}, "right.*16x16"),
        ([PLAIN, "a,0,1,x"], {"regions": HALVES}, "row 2: has no region or subject"),
        ([f"{PLAIN},region", "a,0,1,x,top"], {"regions": HALVES}, "row 2: unknown region 'top'"),
        ([f"{PLAIN},region", "a,0,1,x,left"], {}, "row 2: names the region 'left'.*--regions"),
    ],
)
def test_faults_with_regions(folder, lines, options, message):
    with pytest.raises(InputError, match=message):
        load(folder, *lines, **options)


@pytest.fixture
def week(folder):
    a, b = folder / "a.mkv", folder / "b.mkv"
    left = [Bout(0.1, 0.5, "=é"), Bout(0.3, 0.3, "NA"), Bout(2.2, 3, "=é")]
    recordings = [
        Recording(Clip(a), 2, [], "m1", 0, "test"),
        Recording(Clip(b, region=LEFT), 3, left, "m2", 1, "train", [(0, 1), (2, 3)]),
        Recording(Clip(b, region=RIGHT), 3, [], "m3", 1, "train", [(0.5, 1.5)]),
    ]
    (folder / "regions.csv").write_text("name,x,y,w,h,video\nleft,0,0,8,16,b\nright,8,0,8,16,b")
    return Annotations(recordings, ethogram=["unseen"])


@pytest.mark.parametrize("name", ["s.csv", "s.tsv", "s.xlsx", "s.boris", "elsewhere/s.csv"])
def test_saving_keeps_everything(week, folder, name):
    week.save(folder / name)
    again = load_annotations(folder / name, regions=folder / "regions.csv")
    assert (bouts(again), scored(again)) == (bouts(week), scored(week))
    assert [r.clip for r in again.recordings] == [r.clip for r in week.recordings]
    for column in ("groups", "folds", "split"):
        assert getattr(again, column).tolist() == getattr(week, column).tolist()
    assert bouts(load_annotations(folder / name, need_videos=False)) == bouts(week)
    with pytest.raises(InputError, match="--regions"):
        load_annotations(folder / name)


@pytest.mark.parametrize("name", ["s.csv", "s.boris"])
def test_single_arenas_stay_whole_beside_regions_for_all_videos(week, folder, name):
    for own in ([], [Bout(0, 1, "x")]):
        week.recordings[0].bouts = own
        mixed = Annotations(week.recordings)
        mixed.save(folder / name)
        assert bouts(load_annotations(folder / name, regions=HALVES)) == bouts(mixed)
    wide = [LEFT, Region("right", 16, 0, 16, 16)]
    assert bouts(load(folder, f"{PLAIN},region", "a,0,1,x,", regions=wide)) == {"a": [(0, 1, "x")]}


def test_a_corrected_project_is_read_back_and_kept(folder):
    found = [
        SimpleNamespace(
            clip=Clip(folder / "b.mkv", region=region), start=0, end=3, behaviours=["x", "y"],
            bouts=[Bout(1, 2, "x", 0.9)], damaged=[],
        )
        for region in HALVES
    ]  # fmt: skip
    path = folder / "p.boris"
    Annotations.from_detections(found).save(path)
    project = json.loads(path.read_text("ascii"))
    assert [(b["code"], b["key"]) for b in project["behaviors_conf"].values()] == [
        ("x", "x"),
        ("y", "y"),
    ]
    (observation,) = project["observations"].values()
    assert observation["file"]["1"] == [(folder / "b.mkv").resolve().as_posix()]
    observation["events"] = [[0.5, "left", "y", "", "", 5], [1.5, "left", "y", "", "", 15]]
    path.write_text(json.dumps(project))
    corrected = load_annotations(path, regions=HALVES)
    assert bouts(corrected) == {"b/left": [(0.5, 1.5, "y")], "b/right": []}
    with pytest.raises(InputError, match="edited"):
        corrected.save(path)


def test_a_project_holds_bouts_that_touch_or_overlap(folder):
    own = [Bout(0, 1, "x"), Bout(0.5, 1.5, "x"), Bout(1.5, 2, "x"), Bout(2.5, 2.5, "x")]
    Annotations([Recording(Clip(folder / "b.mkv"), 3, own)]).save(folder / "p.boris")
    expected = [(0, 1.5, "x"), (1.501, 2, "x"), (2.5, 2.5, "x")]
    assert bouts(load_annotations(folder / "p.boris")) == {"b": expected}


def test_detections_score_only_what_was_scanned(folder):
    clip = Clip(folder / "b.mkv", 0.5, 2.5)
    found = SimpleNamespace(
        clip=clip, start=0.5, end=2.5, behaviours=["x"], bouts=[], damaged=[(1, 2)]
    )
    (recording,) = Annotations.from_detections(found).recordings
    assert (recording.clip, recording.duration) == (Clip(clip.path), 3)
    assert recording.scored == [(0.5, 1), (2, 2.5)]


def test_a_merge_is_the_later_scoring_wherever_it_scored():
    rng = np.random.default_rng(0)
    ticks = np.arange(40) + 0.5

    def flags(spans):
        return np.array([any(a < t < b for a, b in spans) for t in ticks])

    def draw():
        edges = np.sort(rng.choice(41, (2, 6), replace=False)).reshape(2, 3, 2).tolist()
        watched = [tuple(span) for span in edges[0]]
        inside = [(max(a, c), min(b, d)) for a, b in edges[1] for c, d in watched]
        return Recording(
            Clip("a.mkv"), 40, [Bout(a, b, "x") for a, b in inside if a < b], scored=watched
        )

    for _ in range(50):
        first, later = draw(), draw()
        (both,) = Annotations([first]).merge(Annotations([later])).recordings
        was, new, got = (flags([(b.start, b.end) for b in r.bouts]) for r in (first, later, both))
        assert (got == np.where(flags(later.scored), new, was)).all()
        assert (flags(both.scored) == flags(first.scored) | flags(later.scored)).all()
        assert len(both.bouts) == np.count_nonzero(np.diff(got.astype(int), prepend=0) == 1)


def test_a_merge_keeps_groups_apart(week, folder):
    new = [Recording(Clip(folder / name), 2, [Bout(0, 1, "x")]) for name in ("a.mkv", "c.mkv")]
    with pytest.warns(UserWarning, match="folds are dropped"):
        merged = week.merge(Annotations(new))
    assert merged.groups.tolist()[:3] == ["m1", "m2", "m3"] and len(set(merged.groups)) == 4
    assert merged.split.tolist() == ["test", "train", "train", "train"]
    assert (week.recordings[0].bouts, week.recordings[0].fold, new[1].group) == ([], 0, None)
    with pytest.raises(InputError, match=r"more than one group \(m1 and m9\)"):
        week.merge(Annotations([Recording(Clip(folder / "a.mkv"), 2, group="m9")]))


def test_merging_refuses_one_label_spelled_two_ways():
    import actionboe as ab

    first, second = (
        ab.Annotations([ab.Recording(ab.Clip(f"{label}.mp4"), 9, [ab.Bout(1, 2, label)])])
        for label in ("Groom", "groom ")
    )
    with pytest.raises(ab.InputError, match="'groom ' is spelled 'Groom'"):
        first.merge(second)
