"""The one reader of delimited text, as spreadsheets save it, and the one writer of CSV."""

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

from actionboe.core.errors import InputError
from actionboe.core.storage import StrPath, atomic_path

MAX_TABLE_BYTES = 128 * 2**20
MAX_TITLE_ROWS = 200
SEPARATORS = "\t;,"  # rarest inside a cell first

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DECIMAL_OR_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?[\d:]*([.,])\d+")
_CLOCK = re.compile(r"(?:(\d{1,9}):(?=[0-5]?\d:))?(\d{1,9}):([0-5]?\d(?:[.,]\d+)?)")
_FORMULA = re.compile(r"['\s]*[=+\-@]")


def read_text(path: StrPath) -> str:
    """Read a UTF-8 text file of at most `MAX_TABLE_BYTES`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(f"{path}: over {MAX_TABLE_BYTES >> 20} MiB, the limit for a table")
    try:
        text = content.decode("utf-8-sig")
        if "\0" in text:
            raise ValueError("binary content")
    except ValueError as error:
        raise InputError(f'{path}: not UTF-8 text; save the table as "CSV UTF-8"') from error
    return text


def column_name(heading: str) -> str:
    """Reduce a heading to lower-case words: ``Start (s)`` and ``startS`` become ``start s``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


class Table:
    """A delimited text file. Iterating gives its rows; every cell stays text until asked for.

    Parameters
    ----------
    path : path-like
    *headers : collections of column names
        The header is the first row that has all the names of one of them. Failing that, it is
        the first row that is as wide as most.
    aliases : mapping, optional
        For a column name, the other names that it may go by, best first.

    Attributes
    ----------
    header : list of str
        The headings as written.
    columns : dict
        The position of each column, by `column_name` and by the names in `aliases`.
    titles : list of list of str
        The rows above the header.
    """

    def __init__(
        self,
        path: StrPath,
        *headers: Collection[str],
        aliases: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.path = Path(path)
        self._text = read_text(path)
        self._aliases = aliases or {}
        self.separator, self._header_line, self.header = self._find_header(headers)
        above = islice(self._records(self.separator), MAX_TITLE_ROWS)
        self.titles = [cells for line, cells in above if line < self._header_line]
        self.columns = self._locate(self.header)
        names = [column_name(heading) for heading in self.header]
        for name in filter(self.columns.__contains__, chain(self._aliases, *headers)):
            if names.count(names[self.columns[name]]) > 1:
                raise self.error(f"two columns are named {self.header[self.columns[name]]!r}")

    def __iter__(self) -> Iterator["Row"]:
        width = len(self.header)
        for line, cells in self._records(self.separator, strict=True):
            is_comment = len(cells) == 1 < width and cells[0].startswith("# ")
            if line <= self._header_line or cells == self.header or is_comment:
                continue
            if len(cells) > width:
                raise self.error(
                    f"{len(cells)} cells under {width} headings; "
                    f"put quotes around a cell that contains {self.separator!r}",
                    line,
                )
            yield Row(self, line, cells + [""] * (width - len(cells)))

    def has(self, *names: str) -> bool:
        """Say whether all these columns are there."""
        return all(name in self.columns for name in names)

    def require(self, *names: str) -> None:
        """Refuse a table that lacks one of these columns."""
        if missing := [name for name in names if name not in self.columns]:
            found = ", ".join(self.header)[:200]
            raise self.error(f"no column named {' or '.join(missing)}; the header reads: {found}")

    def error(self, message: str, line: int | None = None) -> InputError:
        """Make an error that names the file and, if given, the row."""
        return InputError(f"{self.path}{f', row {line}' if line else ''}: {message}")

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some number in the table uses beyond doubt for its decimals."""
        cells = (cell for row in self for cell in row.cells)
        sure = (cell for cell in cells if not _DECIMAL_OR_GROUPED.fullmatch(cell))
        return {match[1] for match in map(_DECIMAL.fullmatch, sure) if match}

    def _records(self, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not blank, with its first line and without empty end cells."""
        lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|.+", self._text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for record in reader:
                cells = [_unguard(cell.strip()) for cell in record]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(f"a quotation mark is misplaced or open ({error})", line) from error

    def _locate(self, header: list[str]) -> dict[str, int]:
        columns = {column_name(heading): i for i, heading in enumerate(header)}
        for name, others in self._aliases.items():
            if found := next((other for other in (name, *others) if other in columns), None):
                columns[name] = columns[found]
        return columns

    def _find_header(self, headers: Sequence[Collection[str]]) -> tuple[str, int, list[str]]:
        tops = {mark: list(islice(self._records(mark), MAX_TITLE_ROWS)) for mark in SEPARATORS}
        for separator, top in tops.items():
            for line, cells in top:
                columns = self._locate(cells)
                if any(columns.keys() >= set(names) for names in headers):
                    return separator, line, cells
        if not all(tops.values()):
            raise self.error("the table is empty")
        widths = {
            separator: Counter(len(cells) for _, cells in reversed(top)).most_common(1)[0][0]
            for separator, top in tops.items()
        }
        separator = next((mark for mark in SEPARATORS if widths[mark] > 1), ",")
        wide = (record for record in tops[separator] if len(record[1]) >= widths[separator])
        return separator, *next(wide)


@dataclass(slots=True)
class Row:
    """A row of a `Table`. ``row[name]`` is a cell's text, empty if there is no such column."""

    table: Table
    line: int
    cells: list[str]

    def __getitem__(self, name: str) -> str:
        position = self.table.columns.get(name)
        return "" if position is None else self.cells[position]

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
        """Read a time given in seconds, as m:ss or as h:mm:ss."""
        return self.seconds_in(name, self[name])

    def seconds_in(self, name: str, text: str) -> float:
        """Read a time from `text`, a part of this row that errors call `name`."""
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return round(3600 * hours + 60 * minutes + seconds, 9)
        return self._parse(name, text.removesuffix("s").rstrip(), "seconds or h:mm:ss")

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
        if not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
            raise self.error(f"{name} must be {expected}; got {written!r}")
        return float(text)


def write_table(
    target: StrPath | TextIO, header: Iterable[Any] | None, rows: Iterable[Iterable[Any]]
) -> None:
    """Write CSV to a path, atomically, or to an open text stream, as the rows arrive.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `Table`
    removes again. None becomes an empty cell. Without a `header` only the rows are written.
    """
    if isinstance(target, str | os.PathLike):
        text = io.StringIO()
        write_table(text, header, rows)
        with atomic_path(target) as partial:
            partial.write_bytes(text.getvalue().encode(errors="backslashreplace"))
        return
    for row in rows if header is None else chain([header], rows):
        cells = ("" if value is None else str(value) for value in row)
        line = io.StringIO()
        csv.writer(line).writerow([f"'{cell}" if _is_formula(cell) else cell for cell in cells])
        # The writer quotes a carriage return only while its own line ending has one.
        target.write(line.getvalue().removesuffix("\r\n") + "\n")
        target.flush()


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell
