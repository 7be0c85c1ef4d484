"""Headings and rows as labs type them: each gets its right bouts, or a message with the cause."""

import pytest

import actionboe as ab
from footage import write_blank, write_lines


@pytest.fixture
def read(tmp_path):
    write_blank(tmp_path / "m1.mp4", 70)

    def bouts(*lines, **options):
        write_lines(tmp_path / "m1.csv", *lines)
        (recording,) = ab.load_annotations(tmp_path / "m1.csv", **options).recordings
        return [(bout.start, bout.end, bout.label) for bout in recording.bouts]

    return bouts


@pytest.mark.parametrize(
    "lines",
    [
        ("start_frame,end_frame,label,Frame rate (Hz)", "90,179,a,30"),
        ("start_ms,end_ms,label", "3000,6000,a"),
        ("Start (min),Duration (min),label", "0.05,0.05,a"),
        ("start,end,behavior,label", "3,6,A,a"),
        ("tier\t\t3000\t6000\t3000\ta",),
    ],
)
def test_units_and_rates_are_taken_from_the_table(read, lines):
    assert read(*lines) == [(3, 6, "a")]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (("start,end,label,Rater ID", "1,5,a,A", "1.2,5.2,a,B"), "two raters"),
        (
            ("start,end,label,rater", "0,10,a,A", "11,20,a,B", "30,40,b,A", "30,41,c,B"),
            "two raters",
        ),
        (("start,end,label,Who", "1,5,a,A", "1.2,5.2,a,B"), "for another Who"),
        (("start,end,behavior,label", "3,6,groom,mouse1"), "--columns label=behavior"),
    ],
)
def test_what_may_be_meant_two_ways_is_refused(read, lines, cause):
    with pytest.raises(ab.InputError, match=cause):
        read(*lines)


def test_naming_the_column_settles_it(read):
    lines = "start,end,label,Who,note", "1,5,a,A,x", "1.2,5.2,a,B,y"
    assert read(*lines, columns={"rater": "Who"}, rater="B") == [(1.2, 5.2, "a")]
    assert len(read(*lines, columns={"subject": "Who"})) == 2


def test_a_point_among_states_survives_boris(read, tmp_path):
    expected = read("start,end,label", "5,,jump", "60,65,jump")
    ab.load_annotations(tmp_path / "m1.csv").save(tmp_path / "a.boris")
    (recording,) = ab.load_annotations(tmp_path / "a.boris").recordings
    assert [(bout.start, bout.end, bout.label) for bout in recording.bouts] == expected


def test_a_bout_outside_every_region_is_refused(read):
    with pytest.raises(ab.InputError, match="row 3: has no region or subject"):
        read("start,end,label,region", "1,2,a,left", "3,4,a,", need_videos=False)


def test_a_recording_of_a_stretch_keeps_its_bouts(read, tmp_path):
    stretch = ab.Recording(f"{tmp_path / 'm1.mp4'}#t=8,14", 6, [ab.Bout(9, 10, "a")])
    for name in ("a.csv", "a.boris"):
        ab.Annotations([stretch]).save(tmp_path / name)
        (recording,) = ab.load_annotations(tmp_path / name).recordings
        assert (recording.bouts, recording.scored) == (stretch.bouts, [(8, 14)])
