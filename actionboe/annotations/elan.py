"""ELAN's tab-delimited export: a row for each annotation, or a column for each tier."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PureWindowsPath
from urllib.parse import unquote

from actionboe.annotations.intervals import REMARKS, Interval
from actionboe.annotations.library import Library
from actionboe.data.file_search import has_suffix
from actionboe.data.sheets import Record, Sheet
from actionboe.data.tables import MAX_TITLE_ROWS, Row, Table
from actionboe.video.clips import VIDEO_SUFFIXES

_UNITS = ("ss msec", "hh mm ss ms", "msec")
ELAN_HEADERS = [(f"begin time {unit}",) for unit in _UNITS]
_TIMES = (re.compile(r"\d+:\d\d:\d\d[.,]\d{3}"), re.compile(r"\d+[.,]\d+"), re.compile(r"\d+"))
_MEDIA = re.compile(r"#(?:file:/*?(?=/[^/:]{2}|[A-Za-z]:))?(.+) -- offset: (-?\d+).*")
_ID = re.compile(r" \[a\d+\]$")


def is_elan(table: Table) -> bool:
    """Say whether the table has ELAN's headings, which it writes with a column for each tier."""
    return any(table.has(*header) for header in ELAN_HEADERS)


def with_headings(sheet: Sheet) -> Table | None:
    """Head ELAN's usual export, if this is one: tier, participant, times, annotation, file."""
    for separator in sheet.separators:
        top = islice(sheet.records(separator), MAX_TITLE_ROWS)
        line, first = next((r for r in top if r[1][2:] and r[1][0][:1] != "#"), (0, [""]))
        for pattern in _TIMES:
            times = [i for i, cell in enumerate(first) if pattern.fullmatch(cell)][:3]
            unit = "msec" if pattern is _TIMES[-1] else "ss.msec"
            if unit == "msec" and not _add_up([int(first[i]) for i in times]):
                continue  # whole numbers are in too many other tables
            if len(times) > 1 and times[0] in (1, 2) and not has_suffix(first[0], VIDEO_SUFFIXES):
                # Begin, end and duration each take a column for every chosen format.
                annotation = times[0] + len(times) * (times[1] - times[0])
                header = ["Tier", "Participant"][: times[0]] + [""] * (annotation - times[0])
                header[times[0]], header[times[1]] = f"Begin Time - {unit}", f"End Time - {unit}"
                rows: list[Record] = [(0, [*header, "Annotation", "File"])]
                records = sheet.records(separator, strict=True)
                rows += (r for r in records if r[0] >= line or r[1][0].startswith("#"))
                headed = Sheet(sheet.path, rows, sheet.name)
                return Table(headed, *ELAN_HEADERS, aliases={"path": ("file",)})
    return None


def _add_up(times: list[int]) -> bool:
    """Say whether these are a begin, an end and a duration in milliseconds."""
    return len(times) == 3 and times[1] - times[0] == times[2] >= 100


def read_elan(table: Table, library: Library) -> Iterator[Interval]:
    """Read each annotation as a bout. One without a value is labelled by its tier."""
    unit = next(unit for unit in _UNITS if table.has(f"begin time {unit}"))
    times = [f"begin time {unit}", f"end time {unit}"]
    table.require(*times)
    table.columns["start"], table.columns["end"] = (table.columns[name] for name in times)
    for name in {"group", "fold", "split", "fps"} - table.named.keys():
        table.columns.pop(name, None)  # a tier may have any name
    tiers = _tier_columns(table)
    video, follows_media = library.namesake(table.sheet), False
    for row in [*(Row(table, 0, cells) for cells in table.titles), *table]:
        if row.cells[0].startswith("#") and not any(row.cells[1:]):
            named = _video(row, library)
            video = named if named and not follows_media else video
            follows_media |= bool(named and _MEDIA.fullmatch(row.cells[0]))
        elif row.line:
            follows_media = False
            named = row["path"] or video
            named = PureWindowsPath(named).stem if named.endswith(".eaf") else named
            for tier, label in _annotations(row, tiers):
                start, end = row.span("start", "end")
                yield Interval(row, named, label, start, end, subject=row["participant"], tier=tier)


def _video(row: Row, library: Library) -> str | None:
    """Read a line that names the transcription, or one of its media, of the rows below."""
    if row.cells[0].endswith(".eaf"):
        return PureWindowsPath(row.cells[0][1:]).stem
    media = _MEDIA.fullmatch(row.cells[0])
    if not media or not has_suffix(media[1], VIDEO_SUFFIXES):
        return None
    if int(media[2]):
        raise row.error(
            f"the video has an offset of {media[2]} ms, which the times may or may not include; "
            'export with "Add master media time offset" and without the header lines'
        )
    return library.first_found(row.table.sheet, [media[1], unquote(media[1])]) or media[1]


def _tier_columns(table: Table) -> list[int]:
    if "label" in table.named:
        return [table.columns["label"]]
    others = [table.columns.get(name) for name in ("path", "group", "fold", "split")]
    return [
        i
        for i, name in enumerate(table.names)
        if i not in others and name not in (*REMARKS, "file", "file path", "")
        if not name.startswith(("begin time ", "end time ", "duration "))
    ]


def _annotations(row: Row, tiers: list[int]) -> list[tuple[str, str]]:
    table = row.table
    if table.has("tier", "annotation"):
        return [(row["tier"], _ID.sub("", f" {row['annotation']}").strip() or row["tier"])]
    found = [(table.header[i], _ID.sub("", row.cells[i])) for i in tiers if row.cells[i]]
    if not found and "label" not in table.named:
        raise row.error("has times but no annotation in any tier")
    return found
