"""Solomon Coder's sheet: the time, then a column for each category with the behaviour's name."""

from collections.abc import Iterator
from itertools import pairwise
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
    if table.has("time"):
        _check_even(table)

    def states(row: Row) -> list[State]:
        names = ((table.header[i], normalize("NFC", row.cells[i])) for i in columns)
        return [(category, name) for category, name in names if name not in ("", "NA")]

    return read_steps(table, video, states)


def _check_even(table: Table) -> None:
    """A list of moments says neither how long each behaviour lasts nor that it is a point."""
    usual = None
    for before, row in pairwise(table):
        if all(before[name] == row[name] for name in ABOUT_THE_VIDEO):
            step = row.seconds("time") - before.seconds("time")
            if abs(step - (usual := usual or step)) > _ROUNDING:
                heading = table.header[table.columns["time"]]
                raise row.error(
                    "the times are not evenly spaced, as they are in Solomon Coder's sheet; for "
                    f"point events, give --columns start={heading} --columns end={heading}"
                )
