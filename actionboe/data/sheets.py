"""A table's file as rows of text cells, whether it is delimited text or a workbook."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath
from actionboe.data.workbooks import read_workbook

MAX_TABLE_BYTES = 128 * 2**20
SEPARATORS = "\t;,"  # rarest inside a cell first
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_FORMULA = re.compile(r"['\s]*[=+\-@]")

Record = tuple[int, list[str]]
"""A row's number in its file, and its cells."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """The `content` of a text file, or some rows. One of several in a file has a `name`."""

    path: Path
    content: str | Sequence[Record]
    name: str = ""
    part: str = "sheet"  # what messages call the part

    def __str__(self) -> str:
        return f"{self.path}, {self.part} {self.name!r}" if self.name else str(self.path)

    @property
    def separators(self) -> Sequence[str]:
        """The marks that may divide its cells."""
        return SEPARATORS if isinstance(self.content, str) else [""]

    def error(self, message: str, line: int | None = None) -> InputError:
        """Make an error that names the file and, if given, the row."""
        return InputError(f"{self}{f', row {line}' if line else ''}: {message}")

    def records(self, separator: str, strict: bool = False) -> Iterator[Record]:
        """Yield each row that is not blank, without the empty cells at its end."""
        content = self.content
        rows = self._split(content, separator, strict) if isinstance(content, str) else content
        for line, record in rows:
            cells = [_unguard(cell.strip()) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells

    def _split(self, text: str, separator: str, strict: bool) -> Iterator[Record]:
        lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|.+", text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for record in reader:
                yield line, record
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(f"a quotation mark is misplaced or open ({error})", line) from error


def read_sheets(path: StrPath) -> list[Sheet]:
    """Read a text file, or each sheet of a workbook that has something in it."""
    path, content = Path(path), read_bytes(path)
    if not content.startswith(b"PK\3\4"):  # a workbook is a zip file
        return [Sheet(path, as_text(path, content))]
    filled = {n: rows for n, rows in read_workbook(path, content).items() if any(map(any, rows))}
    return [
        Sheet(path, list(enumerate(rows, 1)), name if len(filled) > 1 else "")
        for name, rows in (filled or {"": []}).items()
    ]


def read_text(path: StrPath) -> str:
    """Read a UTF-8 text file of at most `MAX_TABLE_BYTES`."""
    return as_text(path, read_bytes(path))


def read_bytes(path: StrPath) -> bytes:
    """Read a file of at most `MAX_TABLE_BYTES`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(f"{path}: over {MAX_TABLE_BYTES >> 20} MiB, the limit for a table")
    return content


def as_text(path: StrPath, content: bytes) -> str:
    """Decode the content of a file, which must be UTF-8."""
    try:
        text = content.decode("utf-8-sig")
        if "\0" in text:
            raise ValueError("binary content")
    except ValueError as error:
        advice = 'save the table as "CSV UTF-8" or .xlsx'
        raise InputError(f"{path}: not UTF-8 text; {advice}") from error
    return text


def guard(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell
