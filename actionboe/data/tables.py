"""The one reader of tables as people save them, with numbers and times, and the one writer."""

import csv
import io
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from actionboe.core.errors import InputError, check_choice
from actionboe.core.outputs import StrPath, output_path
from actionboe.data.sheets import NUMBER, Record, Sheet, guard, read_sheets
from actionboe.data.workbooks import write_workbook

MAX_TITLE_ROWS = 200
MISSING = ("", "na", "nan", "#n/a", "n/a", "<na>", "null")  # from R, pandas, Excel and databases
VIDEO_HEADINGS = (
    "video", "video path", "file path", "filepath", "file", "file name", "filename", "video file",
    "video name", "clip", "recording",
)  # fmt: skip
CLOCK = re.compile(r"(?:(\d{1,9}):(?=[0-5]?\d:))?(\d{1,9}):([0-5]?\d(?:[.,]\d+)?)")

_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DECIMAL_OR_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?[\d:]*([.,])\d+")
_TIME_OF_DAY = re.compile(r"[\d:., ]+[AP]M|\d+[-/.]\d+[-/.]\d+[ T]\d+:.*", re.IGNORECASE)
_UNITS = {
    **dict.fromkeys(("ms", "msec", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
_SHORTEST_BOUT = 0.002  # seconds; as a fraction of a day, this is three minutes

Aliases = Mapping[str, Sequence[str]]
Columns = Mapping[str, str | None]


def column_name(heading: str) -> str:
    """Reduce a heading to lower-case words: ``Start (s)`` and ``startS`` become ``start s``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def named_columns(columns: Columns | None, aliases: Aliases) -> dict[str, str]:
    """Check the headings that a user gave, and key them by the names that `aliases` has."""
    keys = {other: name for name, others in aliases.items() for other in (name, *others)}
    shown = sorted(name.replace(" ", "_").replace("path", "video") for name in aliases)
    named = {}
    for name, heading in (columns or {}).items():
        if column_name(name) not in keys:
            check_choice("a name in columns", name, shown)
        named[keys[column_name(name)]] = column_name(str(heading or ""))
    return named


class Table:
    """Rows under a header. Iterating gives them; every cell stays text until asked for.

    Parameters
    ----------
    source : path-like or Sheet
        Of a workbook, the one sheet that has one of `headers` is read.
    *headers : collections of column names
        The header is the first row that has all the names of one of them; of rows that have only
        a single name, the widest. Failing that, it is the first row that is as wide as most.
    aliases : mapping, optional
        For a column name, the other names that it may go by, best first.
    named : mapping, optional
        For a column name, the only heading that stands for it, as `named_columns` gives them.

    Attributes
    ----------
    header : list of str
        The headings as written; `names` has the `column_name` of each.
    columns : dict
        The position of each column, by `column_name` and by the names in `aliases`.
    titles : list of list of str
        The rows above the header.
    is_known : bool
        Whether one of `headers` was found.
    """

    def __init__(
        self,
        source: StrPath | Sheet,
        *headers: Collection[str],
        aliases: Aliases | None = None,
        named: Mapping[str, str] | None = None,
    ) -> None:
        self._headers, self._aliases, self.named = headers, aliases or {}, named or {}
        self.sheet = source if isinstance(source, Sheet) else self._choose(read_sheets(source))
        self.path = self.sheet.path
        tops = _tops(self.sheet)
        known = self._known_header(tops)
        self.is_known = known is not None
        self.separator, self.header_line, self.header = known or self._usual_header(tops)
        self.titles = [cells for line, cells in tops[self.separator] if line < self.header_line]
        self.names = [column_name(heading) for heading in self.header]
        self.columns = self._locate(self.header)

    def __iter__(self) -> Iterator["Row"]:
        width = len(self.header)
        for line, cells in self.sheet.records(self.separator, strict=True):
            is_comment = len(cells) == 1 < width and cells[0].startswith("# ")
            if line <= self.header_line or cells == self.header or is_comment:
                continue
            if len(cells) > width and self.separator == ",":
                cells = _with_whole_stretch(cells)
            if len(cells) > width and self.separator:
                raise self.error(
                    f"{len(cells)} cells under {width} headings; "
                    f"head every column, or put quotes around a cell with {self.separator!r}",
                    line,
                )
            yield Row(self, line, cells[:width] + [""] * (width - len(cells)))

    def has(self, *names: str) -> bool:
        """Say whether all these columns are there."""
        return all(name in self.columns for name in names)

    def require(self, *names: str, advice: str = "") -> None:
        """Refuse a table that lacks one of these columns or of those `named`, or has one twice."""
        wanted = [*filter(self.named.get, self.named), *names]
        missing = [self.named.get(name) or name for name in wanted if name not in self.columns]
        if missing:
            absent = " or ".join(dict.fromkeys(missing))
            found = ", ".join(self.header)[:200]
            raise self.error(f"no column named {absent}; the header reads: {found}{advice}")
        for name in filter(self.has, chain(names, self._aliases if names else ())):
            if self.names.count(self.names[self.columns[name]]) > 1:
                raise self.error(f"two columns are named {self.header[self.columns[name]]!r}")

    def error(self, message: str, line: int | None = None) -> InputError:
        """Make an error that names the file and, if given, the row."""
        return self.sheet.error(message, line)

    def unit(self, name: str) -> float:
        """Give the seconds in one unit of a column, which its heading may name: ``Onset (ms)``."""
        words = self.names[self.columns[name]].split() if name in self.columns else []
        return 1.0 if "ss" in words or not words else _UNITS.get(words[-1], 1.0)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some number in the table uses beyond doubt for its decimals."""
        cells = (cell for row in self for cell in row.cells)
        sure = (cell for cell in cells if not _DECIMAL_OR_GROUPED.fullmatch(cell))
        marks = {match[1] for match in map(_DECIMAL.fullmatch, sure) if match}
        return marks if self.separator or not marks else marks | {"."}

    def _locate(self, header: list[str]) -> dict[str, int]:
        written = {column_name(heading): i for i, heading in enumerate(header)}
        columns = dict(written)
        for name, others in self._aliases.items():
            free = (other for other in (name, *others) if other != self.named.get("label"))
            choices = filter(None, [self.named[name]]) if name in self.named else free
            columns.pop(name, None)
            if (found := next((c for c in choices if c in written), None)) is not None:
                columns[name] = written[found]
        return columns

    def _choose(self, sheets: list[Sheet]) -> Sheet:
        fitting = [s for s in sheets if len(sheets) > 1 and self._known_header(_tops(s))]
        if len(fitting) > 1:
            names = " and ".join(repr(sheet.name) for sheet in fitting[:2])
            raise InputError(f"{sheets[0].path}: the sheets {names} could each be the table")
        return (fitting or sheets)[0]

    def _known_header(self, tops: dict[str, list[Record]]) -> tuple[str, int, list[str]] | None:
        found = []
        for separator, top in tops.items():
            for line, cells in top:
                names = self._locate(cells).keys()
                sizes = [len(header) for header in self._headers if names >= set(header)]
                # A title may well have one of the names, and any later row two.
                rank = (
                    (0, line, -len(cells)) if max(sizes, default=0) > 1 else (1, -len(cells), line)
                )
                found += [(rank, (separator, line, cells))] if sizes else []
        return min(found, key=lambda each: each[0])[1] if found else None

    def _usual_header(self, tops: dict[str, list[Record]]) -> tuple[str, int, list[str]]:
        if not all(tops.values()):
            raise self.error("the table is empty")
        widths = {
            separator: Counter(len(cells) for _, cells in reversed(top)).most_common(1)[0][0]
            for separator, top in tops.items()
        }
        separator = next((mark for mark in tops if widths[mark] > 1), list(tops)[-1])
        wide = (record for record in tops[separator] if len(record[1]) >= widths[separator])
        return separator, *next(wide)


def _tops(sheet: Sheet) -> dict[str, list[Record]]:
    """Read the first rows once for each separator that the sheet may have."""
    return {mark: list(islice(sheet.records(mark), MAX_TITLE_ROWS)) for mark in sheet.separators}


def _with_whole_stretch(cells: list[str]) -> list[str]:
    """Mend ``clip.avi#t=0,2.48``, pasted without quotes, which its comma has cut in two."""
    for i, cell in enumerate(cells[:-1]):
        if re.search(r"#t=[\d.]+$", cell) and NUMBER.fullmatch(cells[i + 1]):
            return [*cells[:i], f"{cell},{cells[i + 1]}", *cells[i + 2 :]]
    return cells


@dataclass(slots=True)
class Row:
    """A row of a `Table`. ``row[name]`` is a cell's text, empty if there is no such column."""

    table: Table
    line: int
    cells: list[str]

    def __getitem__(self, name: str) -> str:
        position = self.table.columns.get(name)
        return "" if position is None else self.cells[position]

    def given(self, name: str) -> str:
        """Give a cell's text, or "" if it says that there is no value, as R's NA does."""
        return "" if self[name].lower() in MISSING else self[name]

    def error(self, message: str) -> InputError:
        """Make an error that names the file and this row."""
        return self.table.error(message, self.line)

    def number(self, name: str) -> float:
        """Read a finite number, written with a decimal point or a decimal comma."""
        return self._parse(name, self[name], "a number")

    def integer(self, name: str) -> int:
        """Read a whole number."""
        value = self.number(name)
        may_be_thousands = _DECIMAL_OR_GROUPED.fullmatch(self[name])
        if value % 1 or (may_be_thousands and not self.table.decimal_marks):
            raise self.error(f"{name} must be a whole number in plain digits; got {self[name]!r}")
        return int(value)

    def seconds(self, name: str) -> float:
        """Read a time given as m:ss, as h:mm:ss, or in seconds or the unit of its heading."""
        time = self.seconds_in(name, self[name])
        return time if ":" in self[name] else round(time * self.table.unit(name), 9)

    def seconds_in(self, name: str, text: str) -> float:
        """Read a time from `text`, a part of this row that errors call `name`."""
        if clock := CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return round(3600 * hours + 60 * minutes + seconds, 9)
        if _TIME_OF_DAY.fullmatch(text):
            raise self.error(
                f"{name} {text[:50]!r} is a date or a time of day, as a spreadsheet makes of m:ss; "
                "give seconds from the start of the video"
            )
        return self._parse(name, text.removesuffix("s").rstrip(), "seconds or h:mm:ss")

    def span(self, start: str, end: str) -> tuple[float, float]:
        """Read a start and an end in seconds, and refuse a pair that cannot be meant."""
        first, last = self.seconds(start), self.seconds(end)
        if last < first:
            has_no_hours = self[start].count(":") == self[end].count(":") == 1
            hint = "; a spreadsheet may have dropped the hours" if has_no_hours else ""
            raise self.error(f"the end ({self[end]}) is before the start ({self[start]}){hint}")
        if last < 1 and 0 < last - first < _SHORTEST_BOUT:
            raise self.day_fractions(self[end])
        return first, last

    def day_fractions(self, cell: str) -> InputError:
        """Make the error for a time that a spreadsheet saved as it stores it."""
        return self.error(
            f"{cell!r} looks like a fraction of a day, which is how a spreadsheet stores times; "
            "format the cells as [h]:mm:ss.000, or multiply them by 86400, and save again"
        )

    def _parse(self, name: str, text: str, expected: str) -> float:
        written = text[:50]
        if doubtful := _DECIMAL_OR_GROUPED.fullmatch(text):
            usual = {".", ","} if self.table.separator == ";" else {"."}
            if doubtful[1] not in (self.table.decimal_marks or usual):
                raise self.error(
                    f"{name} {text!r} may mean thousands or decimals; "
                    "write numbers with a decimal point and no thousands mark"
                )
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        text = text.replace(",", ".").replace("−", "-")
        if not (NUMBER.fullmatch(text) and math.isfinite(float(text))):
            raise self.error(f"{name} must be {expected}; got {written!r}")
        return float(text)


def write_table(
    target: StrPath | TextIO,
    header: Iterable[Any] | None,
    rows: Iterable[Iterable[Any]],
    *,
    overwrite: bool = False,
    kind: str = "result",
) -> None:
    """Write CSV to an open text stream, as the rows arrive, or a whole file to a path.

    A name ending in .xlsx gets a workbook, and one in .tsv gets tabs. In text files, text that a
    spreadsheet would run as a formula gets a leading apostrophe, which `Table` removes again.
    None becomes an empty cell. Without a `header` only the rows are written. `overwrite` and
    `kind` are those of `output_path`.
    """
    rows = rows if header is None else chain([header], rows)
    if not isinstance(target, str | os.PathLike):
        for line in _lines(rows, ","):
            target.write(line)
            target.flush()
        return
    suffix = check_table_name(target)
    with output_path(target, overwrite=overwrite, kind=kind) as partial:
        if suffix == ".xlsx":
            write_workbook(partial, rows)
        else:
            with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.writelines(_lines(rows, "\t" if suffix == ".tsv" else ","))


def check_table_name(path: StrPath) -> str:
    """Give a table's suffix, refusing that of a workbook which we cannot write."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise InputError(f"{path}: cannot write {suffix}; end the name in .xlsx, .csv or .tsv")
    return suffix


def _lines(rows: Iterable[Iterable[Any]], separator: str) -> Iterator[str]:
    for row in rows:
        line = io.StringIO()
        cells = ["" if value is None else guard(str(value)) for value in row]
        csv.writer(line, delimiter=separator).writerow(cells)
        # The writer quotes a carriage return only while its own line ending has one.
        yield line.getvalue().removesuffix("\r\n") + "\n"
