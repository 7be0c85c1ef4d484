"""Groups, folds and fixed splits: reading them from tables, and checking that nothing leaks."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import InputError, check_choice
from actionboe.core.labels import check_labels
from actionboe.core.summaries import counted
from actionboe.data.tables import Row

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def bare_spelling(text: str) -> str:
    """Take away the letter case, spacing and full stop in which two typings of a name differ."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def check_spelling(name: str, cells: Iterable[tuple[Row, str]]) -> None:
    """Refuse texts among which Walk and walk both occur, as they may or may not be the same."""
    spellings: dict[str, Row] = {}
    for row, text in cells:
        spellings.setdefault(unicodedata.normalize("NFC", text), row)
    first: dict[str, str] = {}
    for text, row in spellings.items():
        if (spelling := first.setdefault(bare_spelling(text), text)) != text:
            other, is_case = spellings[spelling], spelling.casefold() == text.casefold()
            table = "" if other.table is row.table else f" of {other.table.sheet}"
            raise row.error(
                f"the {name} {text!r} differs from {spelling!r} in row {other.line}{table} only by "
                f"{'letter case' if is_case else 'spacing or a full stop'}; "
                "spell them alike, or further apart"
            )


def read_division(rows: Sequence[Row]) -> list[list[str | None]]:
    """Read each row's group, fold and split. A table fills a column throughout or not at all."""
    check_spelling("group", ((row, row["group"]) for row in rows))
    columns = []
    for name in ("group", "fold", "split"):
        filled = {row.table for row in rows if row.given(name)}
        # Beside other groups, NA may be someone's initials.
        cells = [row[name] if name == "group" else row.given(name) for row in rows]
        cells = [unicodedata.normalize("NFC", cell) for cell in cells]
        for row, cell in zip(rows, cells, strict=True):
            if row.table in filled and not cell:
                raise row.error(f"has no {name}, though other rows do")
        columns.append([c if r.table in filled else None for r, c in zip(rows, cells, strict=True)])
    for row in rows:
        if row.given("split") and row["split"].lower() not in SIDES:
            raise row.error(f"split must be train, validation or test; got {row['split']!r}")
    return columns


def check_division(source: object, n: int, groups: Any, folds: Any, split: Any) -> tuple[Any, ...]:
    """Turn groups, folds and split into arrays or None, and refuse a group that straddles."""
    groups, folds, split = (
        None if values is None or all(value is None for value in values)
        else as_texts(name, values, n)
        for name, values in (("groups", groups), ("folds", folds), ("split", split))
    )  # fmt: skip
    if folds is not None and all(re.fullmatch(r"-?\d{1,9}([.,]0+)?", fold) for fold in folds):
        folds = np.char.replace(folds, ",", ".").astype(float).astype(int)
    if split is not None:
        for side in set(np.char.lower(split).tolist()):
            check_choice("split", side, SIDES)
        split = np.array([SIDES[side.lower()] for side in split])
        split[split == "validation"] = "train" if "test" in split else "test"
    for what, parts in (("folds", folds), ("sides of the split", split)):
        first: dict[str, Any] = {}
        for group, part in (
            () if groups is None or parts is None else zip(groups, parts, strict=True)
        ):
            if first.setdefault(group, part) != part:
                raise InputError(
                    f"{source}: group {group} is in two {what} ({first[group]} and {part}), "
                    "so it would be both trained and tested on"
                )
    return groups, folds, split


def as_texts(name: str, values: Any, n: int) -> NDArray[np.str_]:
    """Check that there are `n` values, none missing, and return them as text."""
    check_labels(values, n, name)
    # A folder's name may hold bytes that are not text, and those could not be drawn.
    texts = (str(value).encode(errors="backslashreplace").decode() for value in values)
    return np.array([unicodedata.normalize("NFC", text) for text in texts], dtype=str)


def positions(indices: Any, n: int) -> NDArray[np.intp]:
    """Turn indices, a mask or a slice into positions among `n` items."""
    return np.atleast_1d(np.arange(n)[list(indices) if isinstance(indices, tuple) else indices])


def describe_division(groups: Any, folds: Any, split: Any) -> list[str]:
    """Say in a few words how many groups and folds there are, and how the split divides."""
    named = (("group", groups), ("fold", folds))
    words = [counted(len(set(values)), noun) for noun, values in named if values is not None]
    if split is not None:
        words.append(
            f"{np.sum(split == 'train'):,} to train and {np.sum(split == 'test'):,} to test"
        )
    return words
