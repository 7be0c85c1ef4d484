"""Excel workbooks: their cells as the text that a CSV would hold, and rows written to one."""

import datetime as dt
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

from actionboe.core.errors import InputError

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_ROWS = 2**20  # Excel's own limit
_FIRST_DAY = dt.datetime(1899, 12, 31)  # day 0; a time of 24 hours or more is a date soon after
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_workbook(path: Path, content: bytes) -> dict[str, list[list[str]]]:
    """Give the rows of each sheet that is not hidden, by its name."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, the limit")
        sheets, formulas = _texts(content, results=False)
        if formulas:
            results, _ = _texts(content, results=True)
            for name, i, j in formulas:
                # A formula that no spreadsheet has worked out yet must not pass for an empty cell.
                if results[name][i][j] is not None:
                    sheets[name][i][j] = results[name][i][j]
    except Exception as error:  # openpyxl answers damage with errors of many kinds
        raise InputError(
            f'{path}: not a readable workbook ({error}); save it as .xlsx or "CSV UTF-8"'
        ) from error
    return {name: [[c or "" for c in row] for row in rows] for name, rows in sheets.items()}


def _texts(
    content: bytes, results: bool
) -> tuple[dict[str, list[list[str | None]]], list[tuple[str, int, int]]]:
    """Read every cell, with formulas or their `results`, and list where the formulas are."""
    import openpyxl

    sheets: dict[str, list[list[str | None]]] = {}
    formulas = []
    with warnings.catch_warnings(action="ignore"):  # about styles and the like, which we pass over
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results)
        for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs state too small a size
            rows = sheets[sheet.title] = []
            for i, row in enumerate(sheet.iter_rows()):
                if i == MAX_ROWS:
                    raise ValueError(f"it has over {MAX_ROWS:,} rows, the limit")
                rows.append([_text(cell) for cell in row])
                formulas += [(sheet.title, i, j) for j, c in enumerate(row) if c.data_type == "f"]
    return sheets, formulas


def _text(cell: Any) -> str | None:
    value = cell.value
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_FIRST_DAY, value)
    if isinstance(value, dt.datetime) and value.year <= 1900:
        value -= _FIRST_DAY
    if isinstance(value, dt.timedelta) and value >= dt.timedelta(0):
        minutes, seconds = divmod(value.total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # Typed as 1:05, a time is kept as hours and minutes, and shown as it was typed.
        if not seconds and "s" not in cell.number_format.lower():
            return clock
        return f"{clock}:{seconds:06.3f}".removesuffix(".000")
    if value is None:
        return None if cell.data_type == "n" else ""
    return str(value)


def write_workbook(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Write one sheet, in which numbers are numbers and text is never a formula."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        if isinstance(value, Real) and not isinstance(value, bool) and not math.isinf(value):
            return None if math.isnan(value) else float(str(value))  # as a float32 prints
        if value is None:
            return None
        text = WriteOnlyCell(sheet, _NOT_XML.sub(lambda bad: ascii(bad[0])[1:-1], str(value)))
        text.data_type = "s"
        return text

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("table")
    try:
        for i, row in enumerate(rows):
            if i == MAX_ROWS:
                raise InputError(f"a workbook holds at most {MAX_ROWS:,} rows; write a .csv file")
            sheet.append([cell(value) for value in row])
    finally:
        book.save(path)  # which also removes openpyxl's temporary file
