"""The event log of Noldus's The Observer XT, exported as a workbook or as text."""

from collections import defaultdict
from collections.abc import Iterator

from actionboe.annotations.intervals import Interval, Mark, paired, rater_of
from actionboe.annotations.library import Library
from actionboe.data.tables import Row, Table, column_name

OBSERVER_HEADER = ("label", "event type")
_TIMES = ("time relative sf", "time relative hmsf")
_STATUSES = {"state start": "START", "state stop": "STOP", "state point": "POINT", "point": "POINT"}


def is_observer(table: Table) -> bool:
    """Say whether the table is an event log."""
    return table.has(*OBSERVER_HEADER) and any(n.startswith("time relative") for n in table.names)


def read_observer(table: Table, library: Library) -> Iterator[Interval]:
    """Read each observation. Its video is called like it or, if it is alone, like the table."""
    time = next(filter(table.has, _TIMES), _TIMES[0])
    if "label" not in table.named and table.has("behavior"):  # not an independent variable
        table.columns["label"] = table.columns["behavior"]
    table.require(time)
    logs = defaultdict(list)
    for row in (row for row in table if row["label"]):  # the others are comments
        if (status := _STATUSES.get(column_name(row["event type"]))) is None:
            raise row.error(f"the event type {row['event type']!r} is no start, stop or point")
        logs[row["observation"], row["event log"]].append(Mark(row.seconds(time), status, row))
    is_alone = len({observation for observation, _ in logs}) == 1
    for (observation, _), marks in logs.items():
        names = [marks[0].row["path"], observation, library.namesake(table.sheet) * is_alone]
        video = library.first_found(table.sheet, names) or next(filter(None, names), "")
        for row, start, end in _bouts(marks):
            rater = rater_of(row, "observation", "event log")
            yield Interval(
                row, video, row["label"], start, end, subject=row["subject"], rater=rater
            )


def _bouts(marks: list[Mark]) -> Iterator[tuple[Row, float, float]]:
    """Stops can be left out of the export, as each start has its duration."""
    if not marks[0].row.table.has("duration sf") or any(mark.status == "STOP" for mark in marks):
        yield from paired(marks)
        return
    for time, status, row in marks:
        yield row, time, round(time + (row.seconds("duration sf") if status == "START" else 0), 9)
