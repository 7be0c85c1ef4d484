"""Tables with a row for each frame or step of time, in which a run of rows is a bout."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby, islice, pairwise

from actionboe.annotations.intervals import Interval, rater_of
from actionboe.annotations.plain import stated_rate
from actionboe.core.errors import InputError
from actionboe.data.tables import Row, Table

FRAME_NAMES = ("frame", "frames", "frame number", "frame index", "index", "unnamed 0", "")
TIME_NAMES = ("time", "time s", "time sec", "time seconds", "time ms")
ABOUT_THE_VIDEO = ("path", "region", "subject", "rater", "group", "fold", "split", "fps")

State = tuple[str, str]
"""A tier and the behaviour in it."""
_SCORED = ("", "")


def clock_columns(table: Table) -> dict[str, int]:
    """Find the columns that count frames and time. A behaviour may have the name of one."""
    top = list(islice(table, 3))
    found = {}
    for clock, names in (("frame", FRAME_NAMES), ("time", TIME_NAMES)):
        wanted = [table.named[clock]] if clock in table.named else names
        columns = [i for name in wanted for i, own in enumerate(table.names) if own == name]
        if (rising := next((i for i in columns if _rises(top, i)), None)) is not None:
            found[clock] = rising
    return found


def _rises(rows: list[Row], column: int) -> bool:
    try:
        values = [row.seconds_in("time", row.cells[column]) for row in rows]
    except InputError:
        return False
    return len(values) > 1 and all(a < b for a, b in pairwise(values))


def use_columns(table: Table, clocks: dict[str, int], behaviours: Collection[int]) -> None:
    """Leave the names of special columns only to those that hold no behaviours."""
    about = {n: i for n, i in table.columns.items() if n in ABOUT_THE_VIDEO and i not in behaviours}
    table.columns = about | clocks
    if table.has("frame", "time"):
        first, second = (row.seconds("time") for row in islice(table, 2))
        if first >= 1 or second - first >= 1:  # the time of day, or in another unit
            del table.columns["time"]


def read_steps(
    table: Table, video: str, states: Callable[[Row], Iterable[State] | None], jitter: float
) -> Iterator[Interval]:
    """Turn runs into intervals. `states` lists what a row shows, or is None if it is not scored.

    Unless frames are numbered too, steps of time may differ by only `jitter` seconds.
    """
    in_frames = not table.has("time")

    def edges(rows: Iterable[Row]) -> Iterator[tuple[float, Row, bool]]:
        return _frame_edges(rows) if in_frames else _time_edges(rows, jitter)

    def owner(row: Row) -> tuple[str, ...]:
        return row["path"] or video, row["region"], row["subject"], *rater_of(row)

    for (named, region, subject, *rater), rows in groupby(table, owner):
        running: dict[State, tuple[float, Row]] = {}
        about, before, is_scored = None, 0.0, False
        for edge, row, is_past in edges(rows):
            about = about or Interval(
                row, named, in_frames=in_frames, fps=stated_rate(row), region=region,
                subject=subject, rater=tuple(rater),
            )  # fmt: skip
            shown = None if is_past else states(row)
            now = [] if shown is None else [_SCORED, *shown]
            for tier, label in [state for state in running if state not in now]:
                start, first = running.pop((tier, label))
                yield about._replace(
                    row=first, label=label, tier=tier, start=start, end=edge, is_range=not label,
                    slack=edge - before if is_past else 0,
                )  # fmt: skip
                is_scored = True
            for state in now:
                running.setdefault(state, (edge, row))
            before = edge
        if about and in_frames and is_scored:
            yield about._replace(end=before, is_whole=True)


def _frame_edges(rows: Iterable[Row]) -> Iterator[tuple[float, Row, bool]]:
    """Give each row's frame from 0, and then the number of frames, marked as past the last."""
    for frame, row in enumerate(rows):
        if frame == 0:
            base = int(row["frame"] == "1")
        if row["frame"] not in ("", str(base + frame)) and row.integer("frame") != base + frame:
            raise row.error(f"expected frame {base + frame}, one row for each, in order")
        yield frame, row, False
    yield frame + 1, row, True


def _time_edges(rows: Iterable[Row], jitter: float) -> Iterator[tuple[float, Row, bool]]:
    """Give each row's time, and then the time one step past the last."""
    last, step, usual = None, 0.0, 0.0
    for row in rows:
        time = row.seconds("time")
        if last is not None and (step := time - last) <= 0:
            raise row.error(f"the time ({row['time']}) is not after that of the row before")
        # A list of moments says neither how long each behaviour lasts nor that it is a point.
        if abs(step - (usual := usual or step)) > jitter and not row["frame"]:
            heading = row.table.header[row.table.columns["time"]]
            raise row.error(
                "the times are not evenly spaced, so the rows are not steps of time; for point "
                f"events with labels, give --columns start={heading} --columns end={heading}"
            )
        yield time, row, False
        last = time
    yield round(time + step, 9), row, True
