import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pytest

from actionboe import InputError, load_annotations, load_dataset
from actionboe.data import workbooks
from actionboe.data.tables import Table, write_table
from footage import write_blank
from scoring_tables import bouts

HEADER = ["start", "end", "label"]


def write_book(path, formats=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        for cell, shown in (formats or {}).items():
            sheet[cell].number_format = shown
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("value", "shown", "seconds"),
    [
        (1.125, "General", 1.125),
        ("1:05", "@", 65),
        (dt.time(0, 1, 5, 500_000), "h:mm:ss", 65.5),
        (3725.3 / 86400, "mm:ss.0", 3725.3),
        (dt.timedelta(hours=26, seconds=1), "[h]:mm:ss", 93601),
        (dt.time(1, 5), "h:mm", 65),
    ],
)
def test_times_are_read_as_they_were_meant(tmp_path, value, shown, seconds):
    path = write_book(tmp_path / "t.xlsx", {"A4": shown}, s=[["Title"], [], HEADER, [value, 0, 7]])
    (row,) = Table(path, HEADER)
    assert (row.seconds("start"), row["label"], row.line) == (seconds, "7", 4)


def test_a_sheet_for_each_video(tmp_path):
    for name in ("a", "b"):
        write_blank(tmp_path / f"{name}.mkv", 2)
    sheets = {name: [HEADER, [0, 1, name]] for name in ("a", "b", "hidden")}
    path = write_book(tmp_path / "t.xlsx", notes=[["Scored in June"]], **sheets)
    assert bouts(load_annotations(path)) == {"a": [(0, 1, "a")], "b": [(0, 1, "b")]}
    assert bouts(load_annotations(tmp_path)) == bouts(load_annotations(path))
    with pytest.raises(InputError, match=r"sheet 'a', row 2: end must be seconds.*=A2"):
        load_annotations(write_book(path, a=[HEADER, [0, "=A2+1", "x"]], b=sheets["b"]))


def test_manifest(tmp_path):
    rows = [["Video", "Label", None, None], ["a.avi", 1, None, "a note"], ["b.avi", "NA"]]
    write_book(tmp_path / "manifest.xlsx", notes=[["Read me"]], clips=rows)
    assert load_dataset(tmp_path).labels.tolist() == ["1", "NA"]
    with pytest.raises(InputError, match="the sheets 'one' and 'two' could each be the table"):
        load_dataset(write_book(tmp_path / "m.xlsx", one=rows, two=rows))


def test_faults(tmp_path, monkeypatch):
    path = write_book(tmp_path / "t.xlsx", s=[HEADER])
    (tmp_path / "cut.xlsx").write_bytes(path.read_bytes()[:999])
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("content.xml", "")
    for name in ("cut.xlsx", "t.ods"):
        with pytest.raises(InputError, match=f"{name}: not a readable workbook"):
            Table(tmp_path / name)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 99)
    with pytest.raises(InputError, match="the limit"):
        Table(path)


def test_the_suffix_chooses_what_is_written(tmp_path):
    row = ["=1+1", "007", "#N/A", "a\x01", np.float32(0.1), np.int64(3), None, float("nan"), "z"]
    write_table(tmp_path / "t.XLSX", None, [row])
    (cells,) = openpyxl.load_workbook(tmp_path / "t.XLSX").active.iter_rows()
    assert [c.value for c in cells] == ["=1+1", "007", "#N/A", "a\\x01", 0.1, 3, None, None, "z"]
    assert {cell.data_type for cell in cells[:4]} == {"s"}
    write_table(tmp_path / "t.tsv", ["a", "b,c"], [])
    assert (tmp_path / "t.tsv").read_text() == "a\tb,c\n"
    with pytest.raises(InputError, match=r"cannot write \.xls;"):
        write_table(tmp_path / "t.xls", ["a"], [])
