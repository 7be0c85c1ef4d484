"""Tables with a 0/1 column for each behaviour: DeepEthogram's, SimBA's and BORIS's binary table."""

import re
import warnings
from collections.abc import Iterator
from itertools import islice

from actionboe.annotations.intervals import Interval
from actionboe.annotations.library import Library
from actionboe.annotations.steps import (
    ABOUT_THE_VIDEO,
    State,
    clock_columns,
    read_steps,
    use_columns,
)
from actionboe.data.tables import Row, Table

NOT_SCORED = -1
_FLAGS = {"": 0, "0": 0, "1": 1, "-1": NOT_SCORED, "false": 0, "true": 1, "na": NOT_SCORED}
_OF_BOUTS = ("start", "end", "start frame", "end frame", "label")
_TIME = re.compile(r"\d[\d:.,]*")
_COUNTS = frozenset("23456789")
_JITTER = 0.5  # seconds by which the frames of a variable rate may differ
_SAMPLE = 100  # rows


def has_flags(table: Table) -> bool:
    """Say whether the table is of this kind. A behaviour may be called "stop" or "class"."""
    top = list(islice(table, _SAMPLE))

    def is_flags(i: int, rows: list[Row]) -> bool:
        cells = [row.cells[i] for row in rows]
        return any(map(_is_flag, cells)) and None not in map(_flag, cells)

    if not all(is_flags(table.columns[name], top) for name in _OF_BOUTS if table.has(name)):
        return False
    clocks = clock_columns(table)
    others = {*clocks.values(), *map(table.columns.get, ABOUT_THE_VIDEO)}
    columns = [i for i in range(len(table.header)) if i not in others]
    cells = (row.cells[i] for row in top for i in columns)
    if not clocks and any(_TIME.fullmatch(cell) and _flag(cell) is None for cell in cells):
        return table.has("background")  # more likely bouts, under headings that we do not know
    if any(is_flags(i, top[:1]) for i in columns):
        return True
    # People who type such a table leave the zeros out, so the first one may be far down.
    return not any(map(table.has, _OF_BOUTS)) and bool(_behaviour_columns(table))


def read_flags(table: Table, library: Library) -> Iterator[Interval]:
    """Turn each run of ones into a bout. A row with DeepEthogram's -1 is not scored yet."""
    clocks, columns = clock_columns(table), _behaviour_columns(table)
    if not columns:
        raise table.error("has no column of 0 and 1 for a behaviour")
    is_binary_table = clocks == {"time": 0}
    use_columns(table, clocks, columns)
    video, subject = library.namesake(table.sheet), ""
    if is_binary_table and not table.has("path"):
        video, subject = _observation_and_subject(table, library, video)
    unscored = set()

    def states(row: Row) -> list[State] | None:
        flags = [_flag(row.cells[i]) for i in columns]
        for j, i in enumerate(columns) if None in flags else ():
            if flags[j] is None and not (is_binary_table and row.cells[i] in _COUNTS):
                raise row.error(f"{table.header[i]} must be 0 or 1; got {row.cells[i][:50]!r}")
        if NOT_SCORED in flags:
            unscored.add(columns[flags.index(NOT_SCORED)])
            return None
        # BORIS counts the point events of a step.
        return [(subject, table.header[i]) for i, f in zip(columns, flags, strict=True) if f != 0]

    intervals = list(read_steps(table, video, states, _JITTER))
    if not intervals:
        names = " or ".join(table.header[i] for i in sorted(unscored))
        warnings.warn(f"{table.sheet}: left out, as {names} is not scored (-1)", stacklevel=2)
    return iter(intervals)


def _observation_and_subject(table: Table, library: Library, video: str) -> tuple[str, str]:
    """BORIS names a binary table OBSERVATION_SUBJECT."""
    names = [video[:i] for i in range(len(video), 0, -1) if video[i : i + 1] in ("", "_")]
    found = library.first_found(table.sheet, names) or video.removesuffix("_No focal subject")
    subject = video[len(found) + 1 :]
    return found, "" if subject.lower() == "no focal subject" else subject


def _behaviour_columns(table: Table) -> list[int]:
    """Find the columns that hold a 0 or a 1 somewhere, which a column of remarks does not."""
    if "label" in table.named:
        return [table.columns["label"]]
    # Among SimBA's hundreds of features, each behaviour has a probability beside it.
    if simba := [i for i, name in enumerate(table.names) if f"probability {name}" in table.names]:
        return simba
    clocks, others = clock_columns(table).values(), ("background", "unnamed 0", "")
    columns = [i for i, name in enumerate(table.names) if i not in clocks and name not in others]
    without = columns
    for row in table:
        if not (without := [i for i in without if not _is_flag(row.cells[i])]):
            break
    special = [table.columns.get(name) for name in ABOUT_THE_VIDEO]
    return [
        i for i in columns if i not in without and (i not in special or _is_behaviour(table, i))
    ]


def _is_behaviour(table: Table, column: int) -> bool:
    """Tell a behaviour called "fold" from the video's fold, which is the same in every row."""
    has_videos = table.columns.get("path", column) != column
    seen = {(has_videos and row["path"], _flag(row.cells[column])) for row in table}
    flags, videos = {flag for _, flag in seen}, {video for video, _ in seen}
    return None not in flags and (len(seen) > len(videos) or (flags == {0} and not has_videos))


def _is_flag(cell: str) -> bool:
    return cell.lower() not in ("", "na") and _flag(cell) is not None


def _flag(cell: str) -> int | None:
    flag = _FLAGS.get(cell)
    if flag is None:
        whole, _, decimals = cell.lower().replace(",", ".").partition(".")
        return None if decimals.strip("0") or not whole else _FLAGS.get(whole)
    return flag
