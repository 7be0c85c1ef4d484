"""BORIS's exports of aggregated and tabular events, from version 7 on.

BORIS plays the files of an observation one after another and times events on that one clock,
plus the observation's time offset. Here they are put back on the clock of each file.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf
from statistics import median_low
from typing import NamedTuple

from actionboe.annotations.intervals import Interval, Mark, paired, rater_of
from actionboe.annotations.library import Library
from actionboe.data.boris_writing import REGIONS_VARIABLE
from actionboe.data.file_search import file_name
from actionboe.data.regions import WHOLE_PICTURE
from actionboe.data.spans import Span
from actionboe.data.tables import Row, Table, column_name

BORIS_HEADERS = [("time", "label", "behavior type"), ("time", "label", "status")]
# The columns after the independent variables, which may have any name. BORIS's own comes first.
_EVENT_COLUMNS = {
    "subject": ("subject",),
    "label": ("behavior", "behaviour"),
    "status": ("behavior type", "status"),
    "start": ("start s",),
    "end": ("stop s",),
    "time": ("time",),
    "media": ("media file name", "media file path", "media file", "media"),
    "frame": ("image index", "image index start"),
}
_OBSERVATION_COLUMNS = {
    "source": ("source",),
    "rate": ("fps frame s", "fps"),
    "total length": ("total length",),
}
_NO_MEDIA = ("", "NA", "LIVE", "Not found")
_LENGTH_SLACK = 1.0  # seconds a file; BORIS measures the container, sound included
_INDEX_SLACK = 0.15  # seconds, beyond a frame, by which an image index may miss its event

Event = tuple[Row, float, float]


class Playlist(NamedTuple):
    """The files of an observation, when each starts on its clock, and their stated lengths."""

    files: Sequence[str]
    starts: Sequence[float]
    lengths: Sequence[float | None]


def is_boris(table: Table) -> bool:
    """Say whether the table is one of BORIS's exports, perhaps with columns taken out."""
    has_media = any(map(table.has, _EVENT_COLUMNS["media"]))
    if table.has("observation id"):
        has_media |= table.has("source")
    else:  # beside a column of videos, "media" is only one more remark
        has_media &= not table.has("path")
    is_tabular = any(table.has(*header) for header in BORIS_HEADERS)
    if not (table.has("start", "end") or table.has("start frame")):
        return is_tabular
    return has_media and (is_tabular or table.has("start", "end", "label"))


def use_boris_columns(table: Table) -> None:
    """Keep independent variables from passing for BORIS's own columns."""
    first = {name: i for i, name in reversed(list(enumerate(table.names)))}
    last = {name: i for i, name in enumerate(table.names)}
    for places, columns in ((first, _OBSERVATION_COLUMNS), (last, _EVENT_COLUMNS)):
        for name, headings in columns.items():
            found = next((places[heading] for heading in headings if heading in places), None)
            if found is not None and name not in table.named:
                table.columns[name] = found
    table.columns.pop("fps", None)  # not the rate at which anything was counted


def read_boris(table: Table, library: Library) -> Iterator[Interval]:
    """Read the events of each observation."""
    use_boris_columns(table)
    is_tabular = table.has("time", "status") and not table.has("start s", "stop s")
    observations = defaultdict(list)
    for row in table:
        if not row["label"]:
            raise row.error("has no behaviour")
        observations[row["observation id"] or ("" if is_tabular else row["media"])].append(row)
    # Version 7's tabular export describes its one observation above the header.
    titles = defaultdict(list)
    for cells in (cells for cells in table.titles if len(cells) > 1):
        titles[column_name(cells[0])].append(cells[1])
    for rows in observations.values():
        events = list(paired(map(_mark, rows)) if is_tabular else map(_aggregated, rows))
        files = _listed_files(rows, titles) or _files_in_order(events, library)
        lengths = _lengths(rows[0], files, library)
        starts = list(accumulate((length or 0.0 for length in lengths[:-1]), initial=0.0))
        offset = _offset(events, titles, dict(zip(files, starts, strict=True)))
        name = rows[0]["observation id"] or "".join(titles["observation id"][:1])
        shifted = [(row, start - offset, end - offset) for row, start, end in events]
        yield from on_each_file(name, rows[0], shifted, Playlist(files, starts, lengths))


def on_each_file(
    name: str, about: Row, events: list[Event], playlist: Playlist, scored: Span | None = None
) -> Iterator[Interval]:
    """Cut an observation's events, and its `scored` interval, at the ends of its files."""
    regions = list(filter(None, about[REGIONS_VARIABLE].split("|")))
    whole = WHOLE_PICTURE if WHOLE_PICTURE in regions else ""
    regions = [region for region in regions if region != whole]
    session = (name or about.table.path.stem) if len(playlist.files) > 1 else None
    rater = tuple(filter(None, (name, *rater_of(about))))

    def parts(row: Row, label: str, start: float, end: float) -> Iterator[Interval]:
        subject = "" if row["subject"].lower() == "no focal subject" else row["subject"]
        # The first and last files take what lies beyond them, to be refused with its row.
        bounds = zip([start, *playlist.starts[1:]], [*playlist.starts[1:], inf], strict=True)
        for file, origin, length, (low, high) in zip(*playlist, bounds, strict=True):
            first, last = max(start, low), min(end, high)
            if first < last or low <= start == end < high:
                yield Interval(
                    row, file, label, round(first - origin, 6), round(last - origin, 6),
                    region=subject if regions and subject else whole, subject=subject, rater=rater,
                    has_ethogram=True, session=session, length=length,
                )  # fmt: skip

    watched = {region: _with_subject(about, region) for region in regions}
    for row, _, _ in events:
        watched.setdefault(row["subject"], row)
    for row in watched.values() or [about]:
        for part in parts(row, "", *(scored or (0, inf))):
            yield part._replace(is_range=True, slack=inf) if scored else part._replace(end=0)
    for row, start, end in events:
        yield from parts(row, row["label"], start, end)


def _with_subject(row: Row, name: str) -> Row:
    column = row.table.columns.get("subject")
    return Row(row.table, row.line, [name if i == column else c for i, c in enumerate(row.cells)])


def _aggregated(row: Row) -> Event:
    if row["end"].upper() == "UNPAIRED":
        raise row.error(f"{row['label']} has a START but no STOP")
    return row, *row.span("start", "start" if row["status"].upper() == "POINT" else "end")


def _mark(row: Row) -> Mark:
    if row["status"].upper() not in ("START", "STOP", "POINT"):
        raise row.error(f"the status must be START, STOP or POINT; got {row['status']!r}")
    return Mark(row.seconds("time"), row["status"].upper(), row)


def _listed_files(rows: list[Row], titles: dict[str, list[str]]) -> list[str]:
    """List the first player's files, where the export does, and check the events against them."""
    source = rows[0]["source"] if rows[0]["observation type"] else ""
    first = next(filter(None, re.split(r"\|?\s*player #\d+:\s*", source)), "")
    if titles["player 1"] or first in _NO_MEDIA:
        files = titles["player 1"]
    else:
        files = [first] if first == rows[0]["media"] else [f.strip() for f in first.split(";")]
    names = set(map(file_name, files))
    for media, row in {row["media"]: row for row in reversed(rows)}.items() if files else ():
        if media not in _NO_MEDIA and not names & {*map(file_name, [media, *media.split(";")])}:
            raise row.error(
                f"the event is in {media}, but the first player's video is {' and '.join(files)}; "
                "make the two name the same video"
            )
    return files


def _files_in_order(events: list[Event], library: Library) -> list[str]:
    """Recover the playlist from the events, and check by its length that no file is left out."""
    row = events[0][0]
    in_order = (row["media"] for row, _, _ in sorted(events, key=lambda event: event[1]))
    files = list(dict.fromkeys(file for media in in_order for file in media.split(";")))
    if not row.table.has("media"):
        return [row["path"] or library.namesake(row.table.sheet)]
    if any(file in _NO_MEDIA for file in files):
        raise row.error("names no video; a live observation cannot be used")
    if row.given("total length"):
        found = sum(library.duration(row, file) or inf for file in files)
        if (stated := row.seconds("total length")) > found + _LENGTH_SLACK * len(files):
            raise row.error(
                f"the observation lasts {stated:g} s but the videos named last {found:g} s, so the "
                "times may count from another file; give the project file, which lists every one"
            )
    return files


def _lengths(row: Row, files: list[str], library: Library) -> Sequence[float | None]:
    """Give each file's length on BORIS's clock. That of a single file need not be known."""
    stated = (row["media duration s"] or row["total length"]).partition("|")[0].split(";")
    if len(stated) == len(files) and all(text not in _NO_MEDIA for text in stated):
        return [_number(row, "media duration", text) for text in stated]
    return measured_lengths(row, files, library)


def _number(row: Row, name: str, text: str) -> float:
    """Read one of a list. A spreadsheet leaves a list's decimal points as BORIS wrote them."""
    return float(text) if re.fullmatch(r"\d+\.\d+", text) else row.seconds_in(name, text.strip())


def measured_lengths(row: Row, files: list[str], library: Library) -> list[float | None]:
    """Measure each file that has another after it."""
    lengths = [library.duration(row, file) for file in files[:-1]]
    if None in lengths:
        raise row.error("does not say where one video ends and the next starts; give --videos")
    return [*lengths, None]


def _offset(events: list[Event], titles: dict[str, list[str]], starts: dict[str, float]) -> float:
    """Read the time offset. Versions 8.11 to 8.22.16 show it only by the image indices."""
    name, top = "time offset s", events[0][0]
    if titles[name] or top.table.has(name):
        return top.seconds_in(name, (titles[name] or [top[name] or "0"])[0])
    rates = dict(zip(starts, top["rate"].partition("|")[0].split(";"), strict=False))
    times, slack = {}, _INDEX_SLACK  # each event's time, by that of its image
    for row, start, _ in events:
        file = row["media"] if len(starts) > 1 else next(iter(starts))
        is_indexed = row.given("frame") and rates.get(file, "") not in _NO_MEDIA
        if is_indexed and (fps := _number(row, "FPS", rates[file])):
            times[row.number("frame") / fps + starts[file]] = start
            slack = max(slack, _INDEX_SLACK + 1 / fps)
    shifts = [time - shown for shown, time in times.items()]
    if not any(times) or abs(usual := median_low(shifts)) <= slack:
        return 0.0
    if 4 * sum(abs(shift - usual) <= slack for shift in shifts) < 3 * len(shifts):
        raise top.error(
            "the times and the image indices disagree, as with a time offset, which this version "
            "of BORIS does not export; give the project file instead"
        )
    return round(usual, 3)
