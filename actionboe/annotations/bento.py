"""BENTO's .annot files: under each channel and behaviour, the start and stop of each bout."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from actionboe.annotations.intervals import Interval
from actionboe.annotations.library import Library
from actionboe.data.sheets import Sheet
from actionboe.data.tables import Row, Table

_COLUMNS = ["Start", "Stop", "Duration"]
_FIELDS = ("start frame", "stop frame", "framerate")


def is_bento(sheet: Sheet) -> bool:
    """Say whether the file starts as BENTO's do."""
    text = sheet.content
    return isinstance(text, str) and bool(re.match(r"\s*(Bento|Tracergui) annotation file", text))


def read_bento(sheet: Sheet, library: Library) -> Iterator[Interval]:
    """Read bouts in seconds or, if no number has decimals, in frames from 1, the last included."""
    text = "\n".join(str(sheet.content).splitlines())
    table = Table(Sheet(sheet.path, [(0, [*_COLUMNS, *_FIELDS])]))
    stated = (re.search(rf"(?mi)^Annotation {name}:[ \t]*(\S*)", text) for name in _FIELDS)
    top = Row(table, 0, ["", "", "", *(match[1] if match else "" for match in stated)])
    fps = top.number("framerate") if top.given("framerate") else None
    about = Interval(top, _video(sheet, text, library), in_frames=True, fps=fps)
    first = top.integer("start frame") - 1 if top.given("start frame") else 0
    if top.given("stop frame"):
        yield about._replace(start=max(first, 0), end=top.integer("stop frame"), is_range=True)
    rows = list(_bouts(table, text))
    in_seconds = any("." in cell for _, _, row in rows for cell in row.cells)
    for channel, label, row in rows:
        start, end = row.span("start", "stop")
        if (start * (fps or 1e6) if in_seconds else start) < first - 1:
            raise row.error(f"starts before frame {first + 1}, so times may count from there")
        yield about._replace(
            row=row, label=label, tier=channel, start=start if in_seconds else max(start - 1, 0),
            end=end, in_frames=not in_seconds,
        )  # fmt: skip


def _bouts(table: Table, text: str) -> Iterator[tuple[str, str, Row]]:
    channel = label = ""
    for line, content in enumerate(map(str.strip, text.splitlines()), 1):
        if content.endswith("-----"):
            channel, label = content.rstrip("-"), ""
        elif channel and content.startswith(">"):
            label = content[1:].strip()
        elif label and content and not content.lower().startswith("start"):
            yield channel, label, Row(table, line, (content.split()[:3] + [""] * 6)[:6])


def _video(sheet: Sheet, text: str, library: Library) -> str:
    """Take the first movie, which may have been converted since, or else the file's namesake."""
    listed = re.search(r"(?i)Movie file\(s\):\s*(?!Stimulus)(\S.*?\.\w{2,4})(?=\s|$)", text)
    movie = listed[1] if listed else ""
    names = [movie, PureWindowsPath(movie).stem, library.namesake(sheet)]
    return library.first_found(sheet, names) or movie or names[-1]
