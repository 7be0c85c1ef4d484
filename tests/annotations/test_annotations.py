import numpy as np
import pytest

from actionboe import InputError, load_annotations
from footage import write_blank, write_frames, write_lines

PLAIN = "video,start,end,label"
TABULAR = "Observation id,Subject,Behavior,Modifier #1,Behavior type,Time,Media file name"


@pytest.fixture
def folder(tmp_path):
    write_blank(tmp_path / "a.mkv", 2)
    write_blank(tmp_path / "b.mkv", 3)
    return tmp_path


def bouts(annotations):
    return {
        recording.clip.path.stem: [(b.start, b.end, b.label) for b in recording.bouts]
        for recording in annotations.recordings
    }


def load(folder, *lines, **options):
    return load_annotations(write_lines(folder / "t.csv", *lines), **options)


@pytest.mark.parametrize(
    "name", ["intervals.csv", "boris_aggregated.csv", "boris_aggregated.tsv", "boris_tabular.csv"]
)
def test_sample_tables(shared, name):
    expected = [(0, 0.48, "walk"), (0.32, 0.72, "arm wave"), (0.8, 1.16, "walk")]
    assert bouts(load_annotations(shared / "oddclips/tables" / name)) == {"reference": expected}


def test_real_folders(shared):
    falls = load_annotations(shared / "data/urfall")
    assert (len(falls), falls.behaviours, set(falls.folds)) == (70, ["fall"], set(range(5)))
    assert sum(len(recording.bouts) for recording in falls.recordings) == 30
    with pytest.warns(UserWarning, match="16 of the 599"):
        kth = load_annotations(shared / "data/kth2")
    assert kth.behaviours == ["running", "walking"]
    assert set(kth.groups[kth.split == "test"]) == {"person02", "person03", "person22"}
    assert all(r.bouts[-1].end == pytest.approx(r.duration) for r in kth.recordings)


def test_plain_table(folder):
    rows = ["a;0:01;2,04;=jump;p", "a.mkv;0,5;0,5;<NA>;p", "b.mkv;;;;q"]
    data = load(folder, "Trial 1", "Video;Start;Stop;Behaviour;Mouse", *rows, group_by="mouse")
    assert bouts(data) == {"a": [(0.5, 0.5, "<NA>"), (1, 2, "=jump")], "b": []}
    assert data.subset([1]).groups.tolist() == ["q"]
    assert "&lt;NA&gt;" in data._repr_html_()
    assert bouts(load(folder, "video,start,duration,label", "a,0.1,0.2,x")) == {
        "a": [(0.1, 0.3, "x")]
    }


def test_frames_are_timed_as_a_player_shows_them(tmp_path):
    write_frames(tmp_path / "v.mkv", np.zeros((5, 16, 16), np.uint8), [0, 100, 500, 900, 1000])
    header = "video,start_frame,end_frame,label"
    assert bouts(load(tmp_path, header, "v.mkv,1,2,x")) == {"v": [(0.1, 0.9, "x")]}
    assert bouts(load(tmp_path, header, "v.mkv,1,2,x", first_frame=1)) == {"v": [(0, 0.5, "x")]}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([PLAIN, "a.mkv,0,1,x", "a.mkv,1,0.5,x"], "row 3: the end .* is before the start"),
        ([PLAIN, "a.mkv,1,2.5,x"], "row 2: ends at 2.5 s, past the end"),
        ([PLAIN, "a.mkv,-1,1,x"], "row 2: starts before"),
        ([PLAIN, "c.mkv,0,1,x", "d.mkv,0,1,x"], "row 2: cannot find .*c.mkv.*row 3: .*d.mkv"),
        ([PLAIN, "t.csv,0,1,x"], "row 2: .*t.csv"),
        (["video,start_frame,end_frame,label", "a.mkv,5,40,x"], "row 2: .*has 20 frames"),
        ([f"{PLAIN},fold", "a.mkv,0,1,x,0", "a.mkv,1,2,x,1"], "row 3: .*more than one fold"),
        (["start,end,label", "0,1,x"], "no column named video"),
        ([TABULAR, "o,,x,,START,0,a.mkv"], "row 2: x has a START but no STOP"),
        ([TABULAR, "o,,x,,START,0,a.mkv", "o,,x,,START,1,a.mkv"], "row 2: x has a START but no"),
        ([TABULAR, "o,,x,,STOP,1,a.mkv"], "row 2: x has a STOP but no START"),
        ([TABULAR, "o,,x,,POINT,1,NA"], "row 2: .*live observation"),
        (["video,frame,x", "a.mkv,0,1", "a.mkv,1,1"], "has 2 rows, but .* has 20 frames"),
        (["video,frame,x", "a.mkv,0,1", "a.mkv,2,1"], "row 3: expected frame 1"),
        (["video,frame,x", "a.mkv,0,1", "a.mkv,1,0.7"], "row 3: x must be 0 or 1"),
    ],
)
def test_faults_are_named_with_their_row(folder, lines, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        load(folder, *lines)


def test_videos_from_another_computer(tmp_path):
    for name in ("day1/m.mkv", "day2/m.mkv", "day2/Only.mkv"):
        write_blank(tmp_path / "videos" / name, 1)

    def find(*names):
        rows = [f"{name},0,1,x" for name in names]
        data = load(tmp_path / "tables", PLAIN, *rows, videos=tmp_path / "videos")
        return [r.clip.path.relative_to(tmp_path / "videos").as_posix() for r in data.recordings]

    assert find(r"C:\lab\day2\m.mkv", "/Users/ann/only.MKV") == ["day2/m.mkv", "day2/Only.mkv"]
    with pytest.raises(InputError, match=r"row 2: .*ambiguous"):
        find(r"C:\lab\m.mkv")
    with pytest.raises(InputError, match=r"row 3: .*could both be"):
        find("D:/mouse1/Only.mkv", "D:/mouse2/Only.mkv")


def test_boris_pairs_by_subject_and_modifier(folder):
    events = ["m,x,,START,0", "f,x,,START,0.5", "f,x,,STOP,1", "m,x,fast,START,1.2"]
    events += ["m,x,,STOP,1.5", "m,y,,POINT,1.6", "m,x,fast,STOP,2"]
    data = load(folder, TABULAR, *(f"o,{event},a.mkv" for event in events))
    assert bouts(data) == {"a": [(0, 1.5, "x"), (0.5, 1, "x"), (1.2, 2, "x"), (1.6, 1.6, "y")]}


SOURCE = "o,Media file,player #1:a.mkv;b.mkv|player #2:side.mkv,10,2.000;3.000|5.000"
PLAYLISTS = {
    "current": [
        "Observation id,Observation type,Source,Time offset (s),Media duration (s),"
        "Behavior,Behavior type,Start (s),Stop (s),Duration (s),Media file name",
        f"{SOURCE},x,STATE,11.5,12.5,1,a.mkv",
        f"{SOURCE},y,POINT,14,14,NA,b.mkv",
    ],
    "old aggregated": [
        "Observation id,Media file,Total length,Behavior,Behavior type,Start (s),Stop (s)",
        "o,b.mkv,5.000,y,POINT,4,4",
        "o,a.mkv,5.000,x,STATE,1.5,2.5",
    ],
    "old tabular": [
        *("Observation id,o,,", "Media file(s)", "Player #1,a.mkv", "Player #1,b.mkv"),
        *("Player #2,side.mkv", "Time offset (s),10.0", "variable,value"),
        "Time,Media file path,Total length,Subject,Behavior,Status",
        *("11.5,a.mkv,5,,x,START", "12.5,b.mkv,5,,x,STOP", "14,b.mkv,5,,y,POINT"),
    ],
}


@pytest.mark.parametrize("export", PLAYLISTS)
def test_boris_times_return_to_each_file(folder, export):
    data = load(folder, *PLAYLISTS[export])
    assert bouts(data) == {"a": [(1.5, 2, "x")], "b": [(0, 0.5, "x"), (2, 2, "y")]}
    assert len(set(data.groups)) == 1


def test_old_boris_export_that_omits_a_file(folder):
    with pytest.raises(InputError, match="lasts 60 s but the videos named last 5 s"):
        load(folder, *(line.replace("5.000", "60") for line in PLAYLISTS["old aggregated"]))


def test_deepethogram_project(tmp_path):
    flags = [f"{i},{int(i in (0, 5))},{int(0 < i < 5)},{int(i > 5)}" for i in range(9)]
    unscored = [f"{i},-1,-1,-1" for i in range(10)]
    for name, rows in {"m1": [*flags, unscored[9]], "m2": unscored}.items():
        write_blank(tmp_path / f"DATA/{name}/{name}.mkv", 1)
        write_lines(tmp_path / f"DATA/{name}/{name}_labels.csv", ",background,dig,Rear", *rows)
    with pytest.warns(UserWarning, match="m1_labels.csv: 1 frames hold -1|m2_labels.csv: left out"):
        data = load_annotations(tmp_path)
    assert bouts(data) == {"m1": [(0.1, 0.5, "dig"), (0.6, 0.9, "Rear")]}


def test_per_frame_runs_give_back_their_flags(folder):
    flags = np.random.default_rng(0).integers(0, 2, (30, 2))
    table = write_lines(folder / "b.csv", "x,y,notes", *(f"{x},{y},ok" for x, y in flags))
    found = np.zeros_like(flags)
    for start, end, label in bouts(load_annotations(table))["b"]:
        found[round(10 * start) : round(10 * end), "xy".index(label)] += 1
    assert (found == flags).all()


def test_a_folder_named_after_the_video_is_not_the_video(tmp_path):
    (tmp_path / "m1").mkdir()
    write_blank(tmp_path / "m1/m1.mkv", 2)
    write_lines(tmp_path / "m1/m1_labels.csv", "start,end,label", "0,1,x")
    assert bouts(load_annotations(tmp_path, videos=tmp_path)) == {"m1": [(0, 1, "x")]}
    assert bouts(load(tmp_path, PLAIN, "m1,0,1,x")) == {"m1": [(0, 1, "x")]}


def test_labels_are_spelt_alike_in_all_tables(folder):
    write_lines(folder / "a.csv", "start,end,label", "0,1,groom")
    write_lines(folder / "b.csv", "start,end,label", "0,1,Groom")
    with pytest.raises(InputError, match=r"b\.csv, row 2: .*row 2 of .*a\.csv only by letter case"):
        load_annotations(folder)


@pytest.mark.parametrize(("extra", "cells"), [("media", "tape 1"), ("time,status", "noon,ok")])
def test_extra_columns_do_not_make_a_boris_export(folder, extra, cells):
    assert bouts(load(folder, f"{PLAIN},{extra}", f"a.mkv,0,1,x,{cells}")) == {"a": [(0, 1, "x")]}
