import csv
from fractions import Fraction

import numpy as np
import pytest

from actionboe import InputError, load_annotations
from footage import write_blank, write_frames, write_lines
from scoring_tables import PLAIN, TABULAR, bouts, load, scored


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


def test_every_awkward_table_gets_its_outcome(shared):
    cases = shared / "cases"
    causes = {
        "two_raters.csv": "two raters",
        "media_renamed.csv": "rec1.mp4, but .*rec2.mp4",
        "boris_case": "letter case",
        "excel_day_fractions.csv": "fraction of a day",
        "excel_minutes_as_hours.csv": "spreadsheet .*'0:04:00'",
        "excel_lost_hours.csv": "dropped the hours",
    }
    for case in csv.DictReader((cases / "tables.csv").read_text().splitlines()):
        if case["input"] in causes:
            with pytest.raises(InputError, match=causes[case["input"]]):
                load_annotations(cases / case["input"], videos=cases / "videos")
            continue
        expected = {}
        for row in csv.DictReader((cases / case["expected"]).read_text().splitlines()):
            own = expected.setdefault(row["video"].partition(".")[0], [])
            if row["label"]:
                start, end = (pytest.approx(float(row[n]), abs=1e-3) for n in ("start", "end"))
                own.append((start, end, row["label"]))
        found = load_annotations(cases / case["input"], videos=cases / "videos")
        assert bouts(found) == expected, case["input"]


def test_missing_values_as_r_writes_them(folder):
    rows = ['"1","a.mkv",0,1,NA,NA', '"2","a.mkv",1.5,NA,"x",NA', '"3","b.mkv",NA,NA,NA,NA']
    data = load(folder, f'"",{PLAIN},fold', *rows)
    assert bouts(data) == {"a": [(0, 1, "NA"), (1.5, 1.5, "x")], "b": []}
    assert data.folds is None
    points = load(folder, "video,start_frame,end_frame,label", "a,5,,x")
    assert bouts(points) == {"a": [(0.5, 0.5, "x")]}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([PLAIN, "a.mkv,0,1,"], "row 2: has times but no label"),
        ([PLAIN, "a.mkv,12:00:01 AM,12:00:02 AM,x"], "row 2: .*time of day, as a spreadsheet"),
        ([f"{PLAIN},status", "a,0,1,x,ok", "a,1,2,X,ok"], "row 3: .*letter case"),
        ([PLAIN, "a,0,1,arm wave", "a,1,2,arm\xa0wave."], "row 3: .*spacing or a full stop"),
        (["video,From,To,What,Sure", "a,0,1.5,x,1"], "no column named start.*--columns"),
        (["time,x,y", "0,1,0", "0.2,0,1", "1.9,1,0"], "row 4: .*not evenly spaced"),
        (["name,x,y,width,height", "left,0,0,8,8"], "lists regions"),
        ([PLAIN, "a.mkv,NA,NA,x"], "row 2: x has no start"),
        ([PLAIN, "a.mkv,NA,1,x"], "row 2: start must be seconds"),
        (["video,start,finish,label", "a,0,1,x"], "no column named end.*--columns"),
        ([PLAIN, "a.mkv,5.787E-06,1.157E-05,x"], "row 2: '1.157E-05' .*fraction of a day"),
        ([PLAIN, "a.mkv,0.0000116,,x"], "row 2: .*fraction of a day"),
        (["video,start,duration,label", "a,0.0000058,0.0000058,x"], "fraction of a day"),
        ([PLAIN, "a.mkv,0:01:00,0:02:00,x"], r"row 2: .*\(m:ss\) for .*'0:02:00'"),
        ([PLAIN, "a.mkv,59:58.0,00:03.0,x"], "row 2: .*dropped the hours"),
        ([f"{PLAIN},scored_start,scored_end", "a,0,1,x,1,1"], "row 2: scored_end"),
        ([f"{PLAIN},scored_end", "a,0,1,x,9"], "row 2: ends at 9 s"),
        ([f"{PLAIN},scored_end", "a,0,1,x,1", "a,1.5,2,x,"], "row 3: has no scored_start"),
    ],
)
def test_doubtful_rows_are_refused_with_the_cause(folder, lines, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        load(folder, *lines)


def test_hours_that_a_spreadsheet_dropped(tmp_path):
    write_frames(tmp_path / "n.mkv", np.zeros((3, 16, 16), np.uint8), fps=Fraction(1, 1800))
    assert len(bouts(load(tmp_path, PLAIN, "n,10:00.0,10:05.0,x", "n,50:00.0,50:05.0,x"))["n"]) == 2
    assert len(bouts(load(tmp_path, PLAIN, "n,70:00,70:05,x", "n,10:00,10:05,x"))["n"]) == 2
    with pytest.raises(InputError, match=r"row 3: .*50:00\.0 to 10:00\.0.*dropped the hours"):
        load(tmp_path, PLAIN, "n,50:00.0,50:05.0,x", "n,10:00.0,10:05.0,y")


def test_frames_counted_at_another_rate(folder):
    header = "video,start_frame,end_frame,label"
    assert bouts(load(folder, f"{header},fps", "a,25,49,x,25")) == {"a": [(1, 2, "x")]}
    assert bouts(load(folder, header, "a,2,3,x", fps=4)) == {"a": [(0.5, 1, "x")]}
    assert bouts(load(folder, f"{header},fps", "a,10,14,x,10.01")) == {"a": [(1, 1.5, "x")]}
    assert bouts(load(folder, "x", *"0110", name="a.csv", fps=2)) == {"a": [(0.5, 1.5, "x")]}


def test_users_name_the_columns(folder):
    lines = "Film,On (ms),Off (ms),Group,start,region", "a,500,1500,x,noon,cortex"
    named = {"video": "film", "start": "On (ms)", "end": "Off (ms)", "behaviour": "Group"}
    data = load(folder, "Trial 3", *lines, columns=named | {"region": None})
    assert (bouts(data), data.groups) == ({"a": [(0.5, 1.5, "x")]}, None)
    named = {"start_frame": "From", "end_frame": "To"}
    data = load(folder, "video,start,From,To,label", "a,noon,5,9,x", columns=named)
    assert bouts(data) == {"a": [(0.5, 1, "x")]}
    for columns, message in [
        ({"begin": "start"}, "must be one of .*start_frame.*got 'begin'"),
        ({"start": "Onset"}, "no column named onset"),
        ({"start": "at frame"}, "counts frames"),
    ]:
        with pytest.raises(InputError, match=message):
            load(folder, f"{PLAIN},at frame", "a,0,1,x,0", columns=columns)


def test_scored_ranges(folder):
    rows = ["b,0.5,1.5,x,0,1", "b,2,2,p,2,", "b,,,,0.8,1.2", "a,0,1,x,,"]
    data = load(folder, f"{PLAIN},scored_start,scored_end", *rows)
    assert [r.scored for r in data.recordings] == [[(0, 1.2), (2, 3)], None]
    assert bouts(data)["b"] == [(0.5, 1.2, "x"), (2, 2, "p")]
    with pytest.warns(UserWarning, match="row 2: left out 1 bout outside"):
        assert bouts(load(folder, f"{PLAIN},scored_end", "b,2,3,x,1")) == {"b": []}
    assert scored(load(folder, PLAIN, "b.mkv#t=1,2.5,1,2,x")) == [[(1, 2.5)]]


def test_two_raters_are_never_pooled(folder):
    lines = f"{PLAIN},Observer", "a,0,1,x,ann", "a,0.1,1.1,x,anna", "b,0,1,x,ann"
    with pytest.raises(InputError, match=r"'ann' and 'anna' both score x in a\.mkv.*--rater"):
        load(folder, *lines)
    assert bouts(load(folder, *lines, rater="Anna")) == {"a": [(0.1, 1.1, "x")]}
    assert list(bouts(load(folder, *lines, rater="ann"))) == ["a", "b"]
    with pytest.raises(InputError, match="named 'bo': ann, anna"):
        load(folder, *lines, rater="bo")
    (folder / "t.csv").unlink()
    write_lines(folder / "ann.csv", PLAIN, "a,1,1,p")
    write_lines(folder / "bo.csv", PLAIN, "a,1.2,1.2,p")
    with pytest.raises(InputError, match="'ann' and 'bo' both score p"):
        load_annotations(folder)
    assert bouts(load_annotations(folder, rater="bo")) == {"a": [(1.2, 1.2, "p")]}


@pytest.mark.parametrize(
    "second", ["a,0.1,1,y,bo,m", "a,0.1,1,x,bo,f", "a,1,2,x,bo,m", "a,0,1,x,bo,m"]
)
def test_other_behaviours_subjects_times_and_copies_are_no_second_rater(folder, second):
    found = bouts(load(folder, f"{PLAIN},rater,subject", "a,0,1,x,ann,m", second))["a"]
    assert len(found) == (1 if second.startswith("a,0,1") else 2)


def test_tables_without_their_videos(folder):
    lines = f"{PLAIN},region,score", "gone.mp4,1,7,x,left,0.9", "a,0,1,x,left,"
    gone, there = load(folder, *lines, need_videos=False).recordings
    assert (gone.duration, gone.region, gone.bouts[0].score) == (7, "left", 0.9)
    assert there.duration == 2
    with pytest.raises(InputError, match=r"cannot find the video gone\.mp4"):
        load(folder, *lines, need_videos=False, videos=folder)
    frames = "video,start_frame,end_frame,label", "gone,5,9,x"
    assert bouts(load(folder, *frames, need_videos=False, fps=5)) == {"gone": [(1, 2, "x")]}
    with pytest.raises(InputError, match="not at hand"):
        load(folder, *frames, need_videos=False)


def test_only_some_tables_have_groups(folder):
    first = write_lines(folder / "first.csv", f"{PLAIN},group", "a,0,1,x,m")
    groups = load_annotations([first, write_lines(folder / "b.csv", PLAIN, "b,0,1,x")]).groups
    assert groups[0] == "m" != groups[1]
