"""Reading scored intervals from plain tables and from tables with one row per frame."""

import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from actionboe.data.tables import Row, Table, column_name

FRAME_ALIASES = {
    "start frame": ("start frames", "frame start", "first frame", "onset frame"),
    "end frame": ("end frames", "frame end", "last frame", "stop frame", "offset frame"),
    "frame": ("frames", "frame number", "frame index", "index", "unnamed 0", ""),
    "duration": ("duration s",),
}
_NOT_BEHAVIOURS = ("path", "frame", "background", "time", "time s", "group", "fold", "split", "fps")
_FLAGS = {"": 0, "0": 0, "1": 1, "-1": -1, "false": 0, "true": 1}


class Interval(NamedTuple):
    """What a row says about a video. Without a label, it says only that the video was scored."""

    row: Row
    video: str
    label: str = ""
    start: float = 0
    end: float = 0
    in_frames: bool = False  # start and end count frames from 0, and end is not included
    is_whole: bool = False  # end is meant to be the end of the video
    session: str | None = None  # shared by files that continue one another


def read_span(row: Row, start: str, end: str) -> tuple[float, float]:
    """Read a start and an end in seconds, and refuse an end that comes first."""
    span = row.seconds(start), row.seconds(end)
    if span[1] < span[0]:
        raise row.error(f"the end ({row[end]}) is before the start ({row[start]})")
    return span


def read_plain(table: Table, video: str, first_frame: int) -> Iterator[Interval]:
    """Read one interval a row. `video` is for a table that names none."""
    in_frames = table.has("start frame") and not table.has("start")
    start, end = ("start frame", "end frame") if in_frames else ("start", "end")
    if not in_frames and not table.has(end) and table.has("duration"):
        end = "duration"
    table.require(start, end, "label")
    for row in table:
        named = row["path"] if table.has("path") else video
        if not row["label"]:
            if row[start] or row[end]:
                warnings.warn(f"{row.error('no label, so this time is background')}", stacklevel=2)
            yield Interval(row, named)
        elif in_frames:
            first, last = row.integer(start) - first_frame, row.integer(end) - first_frame
            if last < first:
                raise row.error(f"the end ({row[end]}) is before the start ({row[start]})")
            yield Interval(row, named, row["label"], first, last + 1, in_frames=True)
        elif end == "duration":
            begin, length = row.seconds(start), row.seconds(end)
            if length < 0:
                raise row.error(f"the duration ({row[end]}) is negative")
            yield Interval(row, named, row["label"], begin, round(begin + length, 9))
        else:
            yield Interval(row, named, row["label"], *read_span(row, start, end))


def is_per_frame(table: Table) -> bool:
    """Say whether the table has a row for each frame and a 0/1 column for each behaviour."""
    if any(map(table.has, ("start", "end", "start frame", "end frame", "label"))):
        return False
    first = next(iter(table), None)
    flags = [_flag(first.cells[i]) for i in _behaviour_columns(table)] if first else []
    return bool(flags) and (table.has("background") or None not in flags)


def read_per_frame(table: Table, video: str) -> Iterator[Interval]:
    """Turn each run of ones into an interval. DeepEthogram's -1, not yet scored, is background."""
    columns = _behaviour_columns(table)
    for named, rows in groupby(table, lambda row: row["path"] or video):
        running: dict[int, int] = {}
        n_unscored = n_blank = 0
        for frame, row in enumerate(rows):
            if frame == 0:
                top, base = row, int(row["frame"] == "1")
            is_next = (
                row["frame"] in ("", str(base + frame)) or row.integer("frame") == base + frame
            )
            if not is_next:
                raise row.error(f"expected frame {base + frame}, one row for each, in order")
            flags = [_flag(row.cells[i]) for i in columns]
            for i, flag in zip(columns, flags, strict=True):
                if flag is None:
                    raise row.error(f"{table.header[i]} must be 0 or 1; got {row.cells[i][:50]!r}")
                if flag == 1:
                    running.setdefault(i, frame)
                elif i in running:
                    yield Interval(row, named, table.header[i], running.pop(i), frame, True)
            n_unscored += -1 in flags
            n_blank += set(flags) == {-1}
        if n_blank == frame + 1:
            warnings.warn(f"{table.path}: left out, as no frame is scored yet", stacklevel=2)
            continue
        if n_unscored:
            warnings.warn(
                f"{table.path}: {n_unscored:,} frames hold -1 (not scored), read as background",
                stacklevel=2,
            )
        for i, first in running.items():
            yield Interval(row, named, table.header[i], first, frame + 1, True)
        yield Interval(top, named, end=frame + 1, in_frames=True, is_whole=True)


def _behaviour_columns(table: Table) -> list[int]:
    """Find the columns that hold a 0 or a 1 somewhere, which a column of remarks does not."""
    others = {table.columns.get(name) for name in _NOT_BEHAVIOURS}
    indices = ("", "unnamed 0")  # pandas adds one each time it saves a table
    return [
        i
        for i, heading in enumerate(table.header)
        if i not in others and column_name(heading) not in indices
        if any(row.cells[i] and _flag(row.cells[i]) is not None for row in table)
    ]


def _flag(cell: str) -> int | None:
    flag = _FLAGS.get(cell)
    if flag is None:
        whole, _, decimals = cell.lower().replace(",", ".").partition(".")
        return None if decimals.strip("0") or not whole else _FLAGS.get(whole)
    return flag
