import numpy as np
import pytest

from actionboe import InputError, load_annotations
from footage import write_blank, write_lines
from scoring_tables import bouts, load, scored

EXPECTED = {"a": [(0.5, 1, "x"), (1.2, 1.8, "y")]}


def test_deepethogram_project(tmp_path):
    flags = [f"{i},{int(i in (0, 5))},{int(0 < i < 5)},{int(i > 5)}" for i in range(9)]
    unscored = [f"{i},-1,-1,-1" for i in range(10)]
    for name, rows in {"m1": [*flags, unscored[9]], "m2": unscored}.items():
        write_blank(tmp_path / f"DATA/{name}/{name}.mkv", 1)
        write_lines(tmp_path / f"DATA/{name}/{name}_labels.csv", ",background,dig,Rear", *rows)
    with pytest.warns(UserWarning, match="m2_labels.csv: left out"):
        data = load_annotations(tmp_path)
    assert bouts(data) == {"m1": [(0.1, 0.5, "dig"), (0.6, 0.9, "Rear")]}
    assert scored(data) == [[(0, 0.9)]]


def test_per_frame_runs_give_back_their_flags(folder):
    flags = np.random.default_rng(0).integers(0, 2, (30, 2))
    table = write_lines(folder / "b.csv", "x,y,notes", *(f"{x},{y},ok" for x, y in flags))
    found = np.zeros_like(flags)
    for start, end, label in bouts(load_annotations(table))["b"]:
        found[round(10 * start) : round(10 * end), "xy".index(label)] += 1
    assert (found == flags).all()


def test_frames_not_scored_yet_split_the_scored_time(folder):
    rows = ["0,1,0"] * 5 + ["0,1,-1"] * 5 + ["-1,-1,-1"] * 5 + ["1,0,0"] * 5
    data = load(folder, "background,x,y", *rows, name="a_labels.csv")
    assert (bouts(data), scored(data)) == ({"a": [(0, 0.5, "x")]}, [[(0, 0.5), (1.5, 2)]])


@pytest.mark.parametrize(
    "name",
    ["fold", "time", "stop", "start", "label", "group", "split", "frame", "video", "index", "fps",
     "duration", "class", "region", "clip", "event", "subject", "observer", "status"],
)  # fmt: skip
@pytest.mark.parametrize("clock", [",background", "frame", "time"])
def test_a_behaviour_may_have_any_name(folder, name, clock):
    ticks = {",background": "{0},0", "frame": "{0}", "time": "{1}"}[clock]
    rows = [f"{ticks.format(i, i / 10)},{int(5 <= i < 10)},{int(i < 2)}" for i in range(20)]
    data = load(folder, f"{clock},{name},y", *rows, name="a.csv")
    assert bouts(data) == {"a": [(0, 0.2, "y"), (0.5, 1, name)]}
    assert data.groups is data.folds is data.split is None


def test_a_fold_that_is_the_same_in_every_frame_is_a_fold(folder):
    rows = [
        f"{v},{i},{int(i < 5)},{f}"
        for f, (v, n) in enumerate([("a", 20), ("b", 30)])
        for i in range(n)
    ]
    data = load(folder, "video,frame,x,fold", *rows)
    assert (data.behaviours, data.folds.tolist()) == (["x"], [0, 1])


def test_simba(folder):
    header = "Video,Event,Start_time,End Time,Start_frame,End_frame,Bout_time"
    assert bouts(load(folder, header, "a,x,0.5,1.0,5,9,0.5", "a,y,1.2,1.8,12,17,0.6")) == EXPECTED
    rows = [f"{i},{i * 1.5},1,0.4,{int(5 <= i < 10)},0,{int(12 <= i < 18)}" for i in range(20)]
    header = ",Nose_x,In_zone,Probability_x,x,Probability_y,y"
    assert bouts(load(folder, header, *rows, name="a.csv")) == EXPECTED


def test_solomon_coder(folder):
    names = [""] * 5 + ["x"] * 5 + [""] * 2 + ["y"] * 6
    rows = [
        f"{i / 10:g};{'Off' * (i < 2)};{name}".replace(".", ",") for i, name in enumerate(names)
    ]
    lines = "Time;Light;Behaviour", *rows
    data = load(folder, *lines, name="a.csv")
    assert (bouts(data), scored(data)) == ({"a": [(0, 0.2, "Off"), *EXPECTED["a"]]}, [[(0, 1.8)]])
    assert bouts(load(folder, *lines, name="a.csv", columns={"label": "Behaviour"})) == EXPECTED
    rows = [f"{i},{name}" for i, name in enumerate([*names, "", ""])]
    assert bouts(load(folder, "frame,label", *rows, name="a.csv")) == EXPECTED


def test_a_list_of_moments_is_not_a_solomon_sheet(folder):
    lines = "Time,Behaviour", "0.2,x", "0.5,x", "1.5,y"
    with pytest.raises(InputError, match=r"row 4: .*not evenly spaced.*start=Time"):
        load(folder, *lines, name="a.csv")
    data = load(folder, *lines, name="a.csv", columns={"start": "Time", "end": "Time"})
    assert bouts(data) == {"a": [(0.2, 0.2, "x"), (0.5, 0.5, "x"), (1.5, 1.5, "y")]}


MEDIA = '"#file:///D:/my%20lab/a.mkv -- offset: 0, duration: 00:00:02.000 / 2.000 / 2000"'
ELAN = {
    "usual": ["default\t\t00:00:00.500\t0.5\t00:00:01.000\t1.0\t00:00:00.500\t0.5\tx",
              "y\tann\t00:00:01.200\t1.2\t00:00:01.800\t1.8\t00:00:00.600\t0.6\t"],
    "seconds": ["act\t0.5\t1.0\tx", "act\t1.2\t1.8\ty [a2]"],
    "tiers": ["Begin Time - msec\tEnd Time - msec\tDuration - msec\tArms\tLegs",
              "500\t1000\t500\tx\t", "1200\t1800\t600\t\ty"],
    "clock": ['"Begin Time - hh:mm:ss.ms","End Time - hh:mm:ss.ms","Duration"',
              '00:00:00.500,00:00:01.000,"x"', '00:00:01.200,00:00:01.800,"y"'],
}  # fmt: skip


@pytest.mark.parametrize("layout", ELAN)
def test_elan(folder, layout):
    assert bouts(load(folder, *ELAN[layout], name="a.txt")) == EXPECTED
    assert bouts(load_annotations(folder)) == EXPECTED
    second = MEDIA.replace("a.mkv", "b.mkv")
    assert bouts(load(folder, MEDIA, second, "", *ELAN[layout], name="export.txt")) == EXPECTED
    with pytest.raises(InputError, match="offset of 500 ms"):
        load(folder, MEDIA.replace("offset: 0", "offset: 500"), *ELAN[layout], name="a.txt")


def test_elan_export_of_several_files(folder):
    expected = {"a": [(0.5, 1, "x")], "b": [(1.2, 1.8, "y")]}
    assert bouts(load(folder, "t\t\t0.5\t1.0\tx\ta.eaf", "t\t\t1.2\t1.8\ty\tb.eaf")) == expected
    lines = '"#a.eaf"', "t\t\t0.5\t1.0\tx", "", '"#b.eaf"', "t\t\t1.2\t1.8\ty"
    assert bouts(load(folder, *lines)) == expected
    header = "Begin Time - ss.msec\tEnd Time - ss.msec\tact\tFile"
    assert bouts(load(folder, header, "0.5\t1.0\tx\ta.eaf", "1.2\t1.8\ty\tb.eaf")) == expected


def test_tiers_that_score_the_same_thing(folder):
    lines = "ann\t\t0.5\t1.0\tx", "bo\t\t0.6\t1.0\tx"
    with pytest.raises(InputError, match="'ann' and 'bo' both score x"):
        load(folder, *lines, name="a.txt")
    assert bouts(load(folder, *lines, name="a.txt", rater="bo")) == {"a": [(0.6, 1, "x")]}


def test_two_files_with_the_same_tier(folder):
    files = [
        write_lines(folder / f"{n}.txt", MEDIA, f"t\t\t0.{i}\t1.0\tx") for i, n in enumerate("mn")
    ]
    with pytest.raises(InputError, match="'m' and 'n' both score x"):
        load_annotations(files)
    assert bouts(load_annotations(files, rater="n")) == {"a": [(0.1, 1, "x")]}


def test_observer_xt(folder):
    header = "Time_Relative_hmsf;Duration_sf;Observation;Event_Log;Subject;Behavior;Event_Type"
    events = [("00,500;0,5", "x;State start"), ("01,000;0", "x;State stop")]
    events += [("01,200;0,6", "y;State start"), ("01,800;0", "y;State stop")]
    rows = [f"00:00:{time};a;Event log;m;{event}" for time, event in events]
    assert bouts(load(folder, "Header Lines:;2", "", header, *rows)) == EXPECTED
    assert bouts(load(folder, header, *rows[::2])) == EXPECTED
    renamed = [row.replace(";a;", ";Trial 1;") for row in rows]
    point = "00:00:01,900;0;Trial 1;Event log;m;p;State point"
    found = bouts(load(folder, header, *renamed, point, name="a.txt"))
    assert found == {"a": [*EXPECTED["a"], (1.9, 1.9, "p")]}
    second = [row.replace("Event log", "Log 2").replace(",500", ",600") for row in rows]
    with pytest.raises(InputError, match="'Event log' and 'Log 2' both score x"):
        load(folder, header, *rows, *second)


def bento(movie, first, last, x, y):
    return [
        "Bento annotation file", f"Movie file(s): {movie}", "", "Stimulus name: ",
        f"Annotation start frame: {first}", f"Annotation stop frame: {last}",
        "Annotation framerate: 20.000000", "", "List of channels:", "Ch1", "Ch2", "",
        "List of annotations:", "x", "y", "",
        "Ch1----------", ">x", "Start\t Stop\t Duration ", x, "", "",
        "Ch2----------", ">y", "Start\t Stop\t Duration ", y, "",
    ]  # fmt: skip


def test_bento(folder):
    seconds = bento(r"D:\my lab\a.seq D:\my lab\b.seq", 1, 40, "0.5\t1\t0.5", "1.2\t1.8\t0.6")
    assert bouts(load(folder, *seconds, name="t.annot")) == EXPECTED
    data = load(folder, *bento("", 5, 36, "11\t20\t10", "25\t36\t12"), name="a.annot")
    assert (bouts(data), scored(data)) == (EXPECTED, [[(0.2, 1.8)]])
    with pytest.raises(InputError, match="row 20: starts before frame 21"):
        load(folder, *bento("", 21, 40, "1\t5\t5", ""), name="a.annot")
