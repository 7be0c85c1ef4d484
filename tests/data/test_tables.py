import io

import numpy as np
import pytest

from actionboe import InputError
from actionboe.data import sheets
from actionboe.data.tables import Table, write_table
from footage import write_lines


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = Table(tmp_path / "t.csv", ("label", "start"), aliases={"start": ("start s",)})
    table.require("label", "start")
    return [(row["label"], row.seconds("start")) for row in table]


@pytest.mark.parametrize(
    "text",
    [
        "label,start\nNA,0.5\n007,1.125",
        "\ufeffLabel; Start (s)\r\nNA;0,5\r\n007;1,125\r\n",
        "label\tstart\rNA\t0,5\r007\t1,125\r",
        'Scored by Ann, "June"\n,,\nlabel,start,\n\nNA,"0,5",\n , \n007,"1,125",\n',
        "sep=;\nstart;notes;label\n0:00.5;a, b;NA\nstart;notes;label\n0:00:01,125;;007\n",
        "label,start\n# checked\nNA,5e-1\n007,1.125 s\n",
    ],
)
def test_ways_of_saving_give_one_result(tmp_path, text):
    assert read(tmp_path, text) == [("NA", 0.5), ("007", 1.125)]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [("1:02:03.5", 3723.5), ("90:30", 5430), ("1.234,5", 1234.5), ("1 234", 1234), ("1,250", 1.25)],
)
def test_times(tmp_path, cell, seconds):
    assert read(tmp_path, f"label;start\na;{cell}") == [("a", seconds)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,start\na,1\n\nb,nan", "row 4: start must be seconds"),
        ("label,start\na,1:75", "row 2: start must be seconds"),
        ("label,start\na,0:00:01:12", "row 2: start must be seconds"),
        ("label,start\na,0,5", "row 2: 3 cells under 2 headings"),
        ('label,start\na,"1,250"', "thousands or decimals"),
        ("label;start\na;0,5\nb;1.250", "row 3: .*thousands or decimals"),
        ('label,start\n"a,1\nb,2', "row 2: a quotation mark"),
        ("label,start,Start\na,1,2", "two columns are named"),
        ("title\nlabel;begin\na;1", "no column named start; the header reads: label, begin"),
        ("\n\n", "empty"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("label\nStraße", encoding)
    with pytest.raises(InputError, match="CSV UTF-8"):
        Table(tmp_path / "t.csv")


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="the limit"):
        Table(write_lines(tmp_path / "t.csv", "label,start", "a,1"))


def test_formulas_are_guarded_and_numbers_are_not():
    stream = io.StringIO()
    write_table(stream, ["=a", "b"], [["-x", -1.5], ["@y", "-0.25"], [None, np.float32(0.5)]])
    assert stream.getvalue() == "'=a,b\n'-x,-1.5\n'@y,-0.25\n,0.5\n"


def test_any_text_survives_a_round_trip(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("'=+-@\",;\t\r\n 1é"), 4)).strip() for _ in range(2000)]
    write_table(tmp_path / "t.csv", ["n", "text"], enumerate(texts))
    assert [row["text"] for row in Table(tmp_path / "t.csv", ("n", "text"))] == texts


def test_failed_write_keeps_the_old_file(tmp_path):
    path = write_lines(tmp_path / "t.csv", "old")
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["a"], ([1 / n] for n in (1, 0)), overwrite=True)
    assert path.read_text() == "old\n"
