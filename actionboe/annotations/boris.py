"""Reading the aggregated and tabular event exports of BORIS, from version 7 on.

BORIS plays the files of an observation one after another and times events on that one clock,
plus the observation's time offset. Here they are put back on the clock of each file.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate
from unicodedata import normalize

from actionboe.annotations.intervals import Interval, read_span
from actionboe.data.tables import Row, Table, column_name

BORIS_ALIASES = {
    "media": ("media file name", "media file path", "media file"),
    "status": ("behavior type",),
}
BORIS_HEADER = ("time", "label", "status")
_NO_MEDIA = ("", "NA", "LIVE", "Not found")
_LENGTH_SLACK = 1.0  # seconds a file; BORIS measures the container, sound included

Duration = Callable[[Row, str], float]


def is_boris(table: Table) -> bool:
    """Say whether the table is one of BORIS's exports."""
    if not (table.has("start", "end") or table.has("start frame")):
        return table.has(*BORIS_HEADER)
    if table.has("observation id"):
        has_media = table.has("media") or table.has("source")
    else:  # beside a column of videos, "media" is only one more remark
        has_media = table.has("media") and not table.has("path")
    return has_media and table.has("start", "end", "label")


def read_boris(table: Table, duration: Duration) -> Iterator[Interval]:
    """Read the events of each observation. `duration` measures a video that a row names."""
    observations = defaultdict(list)
    for row in table:
        if not row["label"]:
            raise row.error("has no behaviour")
        observations[row["observation id"] or (row["media"] if table.has("start") else "")].append(
            row
        )
    # Version 7's tabular export describes its one observation above the header.
    titles = [Row(table, 0, cells) for cells in table.titles if len(cells) > 1]
    for name, rows in observations.items():
        events = list(_aggregated(rows) if table.has("start", "end") else _paired(rows))
        files = _playlist(rows[0], titles) or _files_in_order(events, duration)
        offset = _offset(rows[0], titles)
        starts = list(accumulate(_lengths(rows[0], files, duration)[:-1], initial=0.0))
        session = (name or table.path.stem) if len(files) > 1 else None
        yield from (Interval(rows[0], file, session=session) for file in files)
        for event in events:
            start, end = event.start - offset, event.end - offset
            # The first and last files take what lies beyond them, to be refused with its row.
            bounds = zip([start, *starts[1:]], [*starts[1:], float("inf")], strict=True)
            for file, origin, (low, high) in zip(files, starts, bounds, strict=True):
                first, last = max(start, low), min(end, high)
                if first < last or low <= start == end < high:
                    span = round(first - origin, 6), round(last - origin, 6)
                    yield Interval(event.row, file, event.label, *span, session=session)


def _aggregated(rows: list[Row]) -> Iterator[Interval]:
    for row in rows:
        if row["end"].upper() == "UNPAIRED":
            raise row.error(f"{row['label']} has a START but no STOP")
        end = "start" if row["status"].upper() == "POINT" else "end"
        yield Interval(row, row["media"], row["label"], *read_span(row, "start", end))


def _paired(rows: list[Row]) -> Iterator[Interval]:
    """Pair each START with the next STOP of the same subject, behaviour and modifiers."""
    modifiers = [name for name in rows[0].table.columns if name.startswith("modifier")]
    states = defaultdict(list)
    for row in rows:
        time, status = row.seconds("time"), row["status"].upper()
        if status == "POINT":
            yield Interval(row, row["media"], row["label"], time, time)
        elif status in ("START", "STOP"):
            key = tuple(normalize("NFC", row[name]) for name in ("subject", "label", *modifiers))
            states[key].append((time, status, row))
        else:
            raise row.error(f"the status must be START, STOP or POINT; got {row['status']!r}")
    for marks in states.values():
        marks.sort(key=lambda mark: mark[0])
        for i in range(0, len(marks), 2):
            start, status, row = marks[i]
            if status == "STOP":
                raise row.error(f"{row['label']} has a STOP but no START before it")
            if i + 1 == len(marks) or marks[i + 1][1] == "START":
                raise row.error(f"{row['label']} has a START but no STOP")
            yield Interval(row, row["media"], row["label"], start, marks[i + 1][0])


def _playlist(row: Row, titles: list[Row]) -> list[str]:
    """List the first player's files, where the export does."""
    listed = [title.cells[1] for title in titles if column_name(title.cells[0]) == "player 1"]
    players = re.split(r"\|?\s*player #\d+:\s*", row["source"] if row["observation type"] else "")
    first = next(filter(None, players), "")
    if listed or first in _NO_MEDIA:
        return listed
    return [first] if first == row["media"] else [file.strip() for file in first.split(";")]


def _files_in_order(events: list[Interval], duration: Duration) -> list[str]:
    """Recover the playlist from the events, and check by its length that no file is left out."""
    row = events[0].row
    in_order = sorted(events, key=lambda event: event.start)
    files = list(dict.fromkeys(file for e in in_order for file in e.video.split(";")))
    if any(file in _NO_MEDIA for file in files):
        raise row.error("names no video; a live observation cannot be used")
    if row["total length"]:
        stated, found = row.seconds("total length"), sum(duration(row, file) for file in files)
        if stated > found + _LENGTH_SLACK * len(files):
            problem = row.error(
                f"the observation lasts {stated:g} s but the videos named last {found:g} s, so the "
                "times may count from another file; export tabular events, which list every file"
            )
            if len(files) > 1:
                raise problem
            warnings.warn(str(problem), stacklevel=2)
    return files


def _offset(row: Row, titles: list[Row]) -> float:
    name = "time offset s"
    for title in titles:
        if column_name(title.cells[0]) == name:
            return title.seconds_in(name, title.cells[1])
    return row.seconds(name) if row[name] else 0.0


def _lengths(row: Row, files: list[str], duration: Duration) -> list[float]:
    """Give each file's length on BORIS's clock. That of a single file does not matter."""
    stated = row["media duration s"].partition("|")[0].split(";")
    if len(files) == 1:
        return [0.0]
    if len(stated) == len(files):
        return [row.seconds_in("media duration", text.strip()) for text in stated]
    return [duration(row, file) for file in files]
