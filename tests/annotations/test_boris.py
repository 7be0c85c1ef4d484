import gzip

import pytest

from actionboe import InputError, load_annotations
from footage import write_lines
from scoring_tables import TABULAR, bouts, load, scored, write_project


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


@pytest.mark.parametrize(
    "variable",
    ["Start", "End time", "label", "Status", "time", "behavior", "subject", "Video", "source",
     "FPS", "Media", "Duration", "Start frame", "Region", "Action", "Background"],
)  # fmt: skip
@pytest.mark.parametrize(
    ("header", "events"),
    [("Start (s),Stop (s)", ["STATE,0.5,1"]), ("Time", ["START,0.5", "STOP,1"])],
)
def test_a_variable_may_have_any_name(folder, variable, header, events):
    before = f"Observation id,Observation type,Source,FPS,{variable},Subject,Behavior"
    rows = [f"o,Media file,player #1:a.mkv,10,1,m,x,{event},a.mkv" for event in events]
    data = load(
        folder, f"{before},Behavior type,{header},Media file name", *rows, group_by="Subject"
    )
    assert (bouts(data), data.groups.tolist()) == ({"a": [(0.5, 1, "x")]}, ["m"])


def test_a_bout_may_start_as_the_last_one_stops(folder):
    events = ["START,0", "START,1", "STOP,1", "STOP,2"]
    data = load(folder, TABULAR, *(f"o,,x,,{event},a.mkv" for event in events))
    assert bouts(data) == {"a": [(0, 1, "x"), (1, 2, "x")]}


def version_8(*events):
    header = "Observation id,Observation type,Source,Media duration (s),FPS (frame/s),Behavior"
    about = "o,Media file,player #1:a.mkv;b.mkv,2.000;3.000,10.000;10.000,x"
    return [
        f"{header},Start (s),Stop (s),Media file name,Image index start",
        *(f"{about},{event}" for event in events),
    ]


def test_an_offset_that_only_the_image_indices_show(folder):
    lines = version_8("0.7,1,a.mkv,2", "1.5,2,a.mkv,10", "3.5,4,b.mkv,10", "4.5,5,b.mkv,NA")
    expected = {"a": [(0.2, 0.5, "x"), (1, 1.5, "x")], "b": [(1, 1.5, "x"), (2, 2.5, "x")]}
    assert bouts(load(folder, *lines)) == expected
    for indices in (("5", "11"), ("NA", "NA"), ("0", "0")):
        lines = version_8(f"0.54,1,a.mkv,{indices[0]}", f"1.2,2,a.mkv,{indices[1]}")
        assert bouts(load(folder, *lines))["a"] == [(0.54, 1, "x"), (1.2, 2, "x")]
    with pytest.raises(InputError, match="time offset"):
        load(folder, *version_8("0.7,1,a.mkv,2", "1.5,2,a.mkv,4"))


def test_the_player_and_the_events_name_different_videos(folder):
    with pytest.raises(InputError, match=r"row 2: the event is in c\.mkv, but .*a\.mkv"):
        load(folder, *version_8("0,1,c.mkv,0"))


def test_letter_case_differs_on_purpose_only_within_an_observation(folder):
    rows = "o,,x,,POINT,1,a.mkv", "{},,X,,POINT,2,{}.mkv"
    assert load(folder, TABULAR, rows[0], rows[1].format("o", "a")).behaviours == ["X", "x"]
    with pytest.raises(InputError, match="letter case"):
        load(folder, TABULAR, rows[0], rows[1].format("p", "b"))


def test_binary_table(folder):
    lines = "time,x,p", "0.5,1,0", "1.0,1,2", "1.5,0,0", "2.0,1,0"
    data = load(folder, *lines, name="a_No focal subject.csv")
    assert bouts(data) == {"a": [(0.5, 1.5, "x"), (1, 1.5, "p")]}
    assert scored(data) == [[(0.5, 2)]]


def test_project(folder):
    events = [[11.5, "m", "x", ""], [10.5, "m", "x", ""], [11.8, "f", "x", "fast"]]
    events += [
        [12.5, "f", "x", "fast"],
        [13, "", "p", ""],
        [14.5, "m", "y", ""],
        [15, "m", "y", ""],
    ]
    chapters = {
        "file": {"1": ["C:/lab/a.mkv", "C:/lab/b.mkv"], "2": ["C:/lab/side.mkv"]},
        "media_info": {"length": {"C:/lab/a.mkv": 2.0, "C:/lab/b.mkv": 3.0}},
        "time offset": 10, "observation time interval": [0.2, 4.8], "events": events,
        "independent_variables": {"Behavior": "calm", "Cage": "7"},
    }  # fmt: skip
    path = write_project(folder / "p.boris", chapters=chapters)
    (folder / "p.boris.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("p.boris", "p.boris.gz"):
        data = load_annotations(folder / name, group_by="cage")
        assert bouts(data) == {
            "a": [(0.5, 1.5, "x"), (1.8, 2, "x")],
            "b": [(0, 0.5, "x"), (1, 1, "p"), (2.5, 2.8, "y")],
        }
        assert scored(data) == [[(0.2, 2)], [(0, 2.8)]]
        assert data.groups.tolist() == ["7", "7"]


def test_project_timed_by_the_day_of_filming(folder):
    filmed = {
        "media_creation_date_as_offset": True,
        "media_info": {"media_creation_time": {"C:/lab/a.mkv": 1.7e9}},
        "events": [[1.7e9 + 1.5, "", "p", ""]],
    }
    data = load_annotations(write_project(folder / "p.boris", filmed=filmed))
    assert bouts(data) == {"a": [(1.5, 1.5, "p")]}


def test_an_observation_without_events_may_not_be_scored_yet(folder):
    write_project(
        folder / "p.boris",
        waiting={"events": [], "file": {"1": ["b.mkv"]}},
        live={"events": [[1, "", "p", ""]], "type": "LIVE"},
        quiet={"events": [], "observation time interval": [1, 0]},
    )
    with pytest.warns(UserWarning, match=r"left out waiting \(no events.*live \(no video"):
        data = load_annotations(folder)
    assert (bouts(data), scored(data), data.ethogram) == ({"a": []}, [[(1, 2)]], ["p", "x", "y"])


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([[1, "", "x", ""]], "observation 'o', row 1: x has a START but no STOP"),
        ([[1, "", "z", ""]], "'z' is not in the ethogram"),
        ([[9, "", "p", ""]], "past the end"),
        ([[None, "", "p", ""]], "damaged"),
        ([[float("nan"), "", "p", ""]], "has no time"),
    ],
)
def test_faults_in_a_project(folder, events, message):
    with pytest.raises(InputError, match=f"p.boris.*{message}"):
        load_annotations(write_project(folder / "p.boris", o={"events": events}))


@pytest.mark.parametrize("text", ["", "[]", '{"behaviors_conf": {}', "[" * 9999], ids=len)
def test_a_damaged_project(folder, text):
    for name in ("p.boris", "p.boris.gz"):
        with pytest.raises(InputError, match="damaged, or not a BORIS project"):
            load_annotations(write_lines(folder / name, text))


def test_an_event_that_reads_like_a_header(folder):
    lines = "Time,Media file path,Behavior,Status", "0,a.mkv,event,START", "1,a.mkv,event,STOP"
    assert bouts(load(folder, "Time,noon", *lines)) == {"a": [(0, 1, "event")]}
