"""Telling which tool a file comes from, and handing it to that tool's reader."""

import warnings
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from actionboe.annotations.bento import is_bento, read_bento
from actionboe.annotations.boris import BORIS_HEADERS, is_boris, read_boris
from actionboe.annotations.boris_project import PROJECT_SUFFIXES, read_project
from actionboe.annotations.elan import ELAN_HEADERS, is_elan, read_elan, with_headings
from actionboe.annotations.flags import has_flags, read_flags
from actionboe.annotations.intervals import Interval
from actionboe.annotations.library import Library
from actionboe.annotations.observer import OBSERVER_HEADER, is_observer, read_observer
from actionboe.annotations.plain import read_plain
from actionboe.annotations.solomon import is_solomon, read_solomon
from actionboe.data import manifests
from actionboe.data.sheets import Sheet, read_sheets
from actionboe.data.tables import Table

ALIASES = {name: others for name, others in manifests.ALIASES.items() if name != "boxes"} | {
    "label": (*manifests.ALIASES["label"], "event"),
    "start frame": ("start frames", "frame start", "first frame", "onset frame"),
    "end frame": ("end frames", "frame end", "last frame", "stop frame", "offset frame"),
    "duration": manifests.in_any_unit("duration"),
    "scored start": ("scored start s",),
    "scored end": ("scored end s", "scored stop"),
    "rater": (
        *(f"{who}{tag}" for tag in ("", " id", " name")
          for who in ("rater", "observer", "annotator", "coder", "scorer")),
        "scored by", "coded by", "annotated by",
    ),
    "subject": (), "frame": (), "time": (),
}  # fmt: skip
_HEADERS = (
    ("start", "label"), ("start frame", "label"), *BORIS_HEADERS, OBSERVER_HEADER, *ELAN_HEADERS,
    ("background",), ("time", "label"), ("frame", "label"), ("time",), ("frame",),
)  # fmt: skip


def read_file(
    path: Path, library: Library, named: Mapping[str, str], first_frame: int
) -> tuple[list[Interval], list[str]]:
    """Read a file's intervals, and its ethogram if it has one. `named` has the user's headings."""
    if path.name.lower().endswith(PROJECT_SUFFIXES):
        return read_project(path, library, ALIASES, named)
    sheets = read_sheets(path)
    if is_bento(sheets[0]):
        return list(read_bento(sheets[0], library)), []
    tables = [_table(sheet, named) for sheet in sheets]
    known = [table for table in tables if table.is_known or has_flags(table)] or tables[:1]
    for table in (t for t in tables if t not in known and len(t.header) > 2):
        warnings.warn(f"{table.sheet}: left out, as it has no columns of bouts", stacklevel=2)
    found = [list(_read_table(table, library, first_frame)) for table in known]
    for table in (t for t, own in zip(known, found, strict=True) if not own and any(found)):
        warnings.warn(f"{table.sheet}: left out, as it has no rows", stacklevel=2)
    return list(chain(*found)), []


def _table(sheet: Sheet, named: Mapping[str, str]) -> Table:
    table = Table(sheet, *_HEADERS, aliases=ALIASES, named=named)
    return table if table.is_known or named else with_headings(sheet) or table


def _read_table(table: Table, library: Library, first_frame: int) -> Iterable[Interval]:
    table.require()
    if table.has("name", "x", "y", "width", "height") and not table.has("label"):
        raise table.error("lists regions, not bouts; give it with --regions")
    if not {"start", "start frame"} & table.named.keys():
        if is_boris(table):
            return read_boris(table, library)
        if is_observer(table):
            return read_observer(table, library)
        if is_elan(table):
            return read_elan(table, library)
        if has_flags(table):
            return read_flags(table, library)
        if is_solomon(table):
            return read_solomon(table, library.namesake(table.sheet))
    video = "" if table.has("path") else library.namesake(table.sheet)
    if (
        video
        and table.has("label")
        and not (library.may_lack or library.first_found(table.sheet, [video]))
    ):
        table.require("video", advice=f"; and no video is called {video}, like the table")
    return read_plain(table, video, first_frame)
