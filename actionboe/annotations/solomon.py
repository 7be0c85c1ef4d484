"""Solomon Coder's sheet: the time, then a column for each category with the behaviour's name."""

from collections.abc import Iterator
from unicodedata import normalize

from actionboe.annotations.intervals import REMARKS, Interval
from actionboe.annotations.steps import (
    ABOUT_THE_VIDEO,
    FRAME_NAMES,
    State,
    clock_columns,
    read_steps,
    use_columns,
)
from actionboe.data.tables import Row, Table

_ROUNDING = 0.011  # seconds; times are written to the hundredth


def is_solomon(table: Table) -> bool:
    """Say whether the table has a clock in its first column, or beside labels, and no bouts."""
    if any(map(table.has, ("start", "end", "start frame", "end frame", "duration"))):
        return False
    clocks = clock_columns(table)
    is_numbered = "frame" in clocks and table.names[clocks["frame"]].startswith("frame")
    return clocks.get("time") == 0 or (table.has("label") and ("time" in clocks or is_numbered))


def read_solomon(table: Table, video: str) -> Iterator[Interval]:
    """Turn each run of one name in a column into a bout."""
    clocks = clock_columns(table)
    others = {*clocks.values(), *map(table.columns.get, ABOUT_THE_VIDEO)}
    remarks = (*FRAME_NAMES, *REMARKS)
    columns = [i for i, name in enumerate(table.names) if i not in others and name not in remarks]
    if "label" in table.named or clocks.get("time") != 0:
        columns = [table.columns["label"]]
    use_columns(table, clocks, columns)

    def states(row: Row) -> list[State]:
        names = ((table.header[i], normalize("NFC", row.cells[i])) for i in columns)
        return [(category, name) for category, name in names if name not in ("", "NA")]

    return read_steps(table, video, states, _ROUNDING)
