import pandas as pd
import pytest

import actionboe as ab
from footage import write_lines

BOUTS = [ab.Bout(10, 20, "groom"), ab.Bout(55, 70, "groom"), ab.Bout(60, 60, "peck")]


def figures(summary, label):
    return [row[1:3] + row[4:] for row in summary.rows if row[3] == label]


def test_a_recording_is_one_bin_unless_told():
    summary = ab.summarise([ab.Recording("a.mp4", 150, BOUTS), ab.Recording("b.mp4", 30)])
    assert figures(summary, "groom") == [
        (0, 150, 2, 25, 12.5, 10, 150),
        (0, 30, 0, 0, None, None, 30),
    ]
    assert figures(summary, "peck")[0] == (0, 150, 1, 0, 0, 60, 150)


def test_a_bout_counts_where_it_starts_and_its_time_is_shared_out():
    summary = ab.summarise(ab.Recording("a.mp4", 150, BOUTS), bin=60)
    assert figures(summary, "groom") == [
        (0, 60, 2, 15, 12.5, 10, 60),
        (60, 120, 0, 10, None, None, 60),
        (120, 150, 0, 0, None, None, 30),
    ]
    assert [row[2] for row in figures(summary, "peck")] == [0, 1, 0]


def test_time_that_nobody_watched_is_in_no_total():
    recording = ab.Recording("a.mp4", 200, BOUTS, scored=[(15, 58), (65, 80), (190, 200)])
    assert figures(ab.summarise(recording), "groom") == [(15, 200, 3, 13, 4.333, 0, 68)]
    binned = ab.summarise(recording, bin=60)
    assert [(row[0], row[-1]) for row in figures(binned, "peck")] == [(0, 43), (60, 15), (180, 10)]
    assert binned.to_frame()["count"].sum() == 3


def test_a_length_that_is_not_known_is_not_made_up(tmp_path):
    table = write_lines(tmp_path / "t.csv", "video,start,end,label", "a.mp4,1,3,dig", "b.mp4,,,")
    assert figures(ab.summarise(table), "dig") == [
        (0, None, 1, 2, 2, 1, None),
        (0, None, 0, 0, None, None, None),
    ]


def test_a_workbook_holds_the_same_rows_and_the_raster_a_row_for_each_video(tmp_path):
    summary = ab.summarise([ab.Recording(f"{f}/cam.mp4", 90, BOUTS, group=f) for f in "ab"], bin=45)
    summary.save(tmp_path / "summary.xlsx")
    read = pd.read_excel(tmp_path / "summary.xlsx")
    pd.testing.assert_frame_equal(read, summary.to_frame(), check_dtype=False)
    assert [name.get_text() for name in summary.plot().get_yticklabels()] == [
        "a/cam.mp4",
        "b/cam.mp4",
    ]


@pytest.mark.parametrize(("bin", "message"), [(0, "bin must be"), (0.001, "the limit")])
def test_a_senseless_bin_is_refused(bin, message):
    with pytest.raises(ab.InputError, match=message):
        ab.summarise(ab.Recording("a.mp4", 86_400, BOUTS), bin)
