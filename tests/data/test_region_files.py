import numpy as np
import pytest

from actionboe import Clip, InputError, Region, check_dataset, load_dataset
from actionboe.core.drawing import blank_figure, save_figure
from actionboe.data.datasets import list_clips
from actionboe.data.file_search import find_clips
from actionboe.data.regions import regions_for
from footage import counting_frames, touch, write_frames, write_lines

HEADER = "name,x,y,width,height"
LEFT, RIGHT = HALVES = [Region("left", 0, 0, 32, 48), Region("right", 32, 0, 32, 48)]


def test_a_video_has_its_own_regions_and_those_of_all(tmp_path):
    rows = ["left,0,0,32,48,", r"Left,1,0,9,9,D:\day1\A.mp4", "top,0,0,9,9,day2/a", "b,0,0,5,5,b"]
    path = write_lines(tmp_path / "r.csv", f"{HEADER},video", *rows)
    assert regions_for(path, "day1/a.mp4") == [Region("Left", 1, 0, 9, 9)]
    assert regions_for(path, Clip("day2/a.mp4")) == [LEFT, Region("top", 0, 0, 9, 9)]
    assert regions_for(path, "c.mp4") == regions_for(path, np.zeros((2, 9, 9))) == [LEFT]
    assert regions_for(None, "a.mp4") == []
    with pytest.raises(InputError, match="could be"):
        regions_for(path, "day3/a.mp4")
    with pytest.warns(UserWarning, match=r"no region for c\.mp4"):
        assert regions_for(write_lines(path, f"{HEADER},video", rows[3]), "c.mp4") == []


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER], "lists no regions"),
        (["x,y,width,height", "0,0,9,9"], "no column named name"),
        ([HEADER, ",0,0,9,9"], "row 2: a region has no name"),
        ([HEADER, "a,0,0,9,9", "A,1,0,9,9"], "row 3: two regions are named 'A'"),
        ([HEADER, "a,-1,0,9,9"], "row 2: the x of region 'a'"),
        ([HEADER, "a,0,0,0,9"], "row 2: the width of region 'a'"),
        ([HEADER, "a,0.5,0,0.5,1"], "row 2: .*pixels, not shares"),
        ([HEADER, "a,0,0,wide,9"], "row 2: width must be a number"),
    ],
)
def test_faults_are_named(tmp_path, lines, message):
    with pytest.raises(InputError, match=f"r.csv.*{message}"):
        regions_for(write_lines(tmp_path / "r.csv", *lines), "a.mp4")


def test_manifests_and_folders_with_regions(tmp_path):
    rows = ["a.avi,x,left", "a.avi,y,RIGHT", "b.avi,x,left"]
    path = write_lines(tmp_path / "m.csv", "path,label,region", *rows)
    data = load_dataset(path, regions=HALVES)
    assert [clip.region for clip in data.clips] == [LEFT, RIGHT, LEFT]
    assert data.groups[0] == data.groups[1] != data.groups[2]
    for regions, message in [(None, "row 2: .*--regions"), ([LEFT], "row 3: unknown region")]:
        with pytest.raises(InputError, match=message):
            load_dataset(path, regions=regions)
    with pytest.raises(InputError, match="row 2: names none of the regions"):
        load_dataset(write_lines(path, "path,label,region", "a.avi,x,"), regions=HALVES)
    assert [clip.region for clip in list_clips(path, HALVES)] == HALVES
    touch(tmp_path, "clips/x/1.avi", "clips/y/2.avi")
    data = load_dataset(tmp_path / "clips", regions=HALVES)
    assert data.labels.tolist() == list("xxyy") and len(set(data.groups)) == 2


def test_a_manifest_takes_the_stretches_that_we_print(tmp_path):
    rows = ['"a.avi#t=0,2.48",x,NA', "a.avi#t=3,4.5,y,NA", r"D:\lab\a.avi#t=5,x,NA"]
    touch(tmp_path, "a.avi")
    path = write_lines(tmp_path / "m.csv", "path,Species,start", *rows)
    clips = load_dataset(path, columns={"label": "species"}).clips
    assert clips == [Clip(tmp_path / "a.avi", *span) for span in ((0, 2.48), (3, 4.5), (5, None))]


def test_check_draws_the_regions_and_finds_one_outside(tmp_path):
    write_frames(tmp_path / "x/a.mkv", counting_frames(5))
    report = check_dataset(tmp_path, regions=[LEFT, Region("$right$", 40, 0, 32, 48)], n_jobs=1)
    assert len(report.problems) == 1 and "64x48" in report.problems[0]
    (ax,) = report.plot_regions().axes
    assert [patch.get_bbox().bounds for patch in ax.patches] == [(0, 0, 32, 48), (40, 0, 32, 48)]
    assert ax.get_xlim() == (0, 72) and ax.get_ylim() == (48, 0)


def test_check_reports_a_damaged_stretch(shared, tmp_path):
    path = write_lines(tmp_path / "m.csv", "path,label", f"{shared}/cases/camera/hole.mkv,x")
    (problem,) = check_dataset(path, n_jobs=1).problems
    assert "hole.mkv: is damaged" in problem and " s cannot be read" in problem


def test_our_own_pictures_are_not_footage(tmp_path):
    touch(tmp_path, "a.mp4", "a.labelled.mp4", "frames/1.png", "frames/2.png")
    for name in ("heat/a.png", "heat/b.png"):
        save_figure(blank_figure((1, 1)), tmp_path / name)
    assert find_clips(tmp_path) == [tmp_path / "a.mp4", tmp_path / "frames"]
