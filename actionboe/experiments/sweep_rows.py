"""The predictions behind a sweep's rows, and finding them again from any selection of the rows."""

from typing import Any, Self

import pandas as pd

from actionboe.core.errors import InputError
from actionboe.experiments.evaluation import Evaluation


class KeptPredictions(dict[str, Any]):
    """The tested ``clips``, listed once, and for each of the ``rows`` what it chose for them.

    This lies in a sweep's ``attrs``, which pandas hands on to every selection.
    """

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # pandas would copy it at every operation

    def add(self, row: dict[str, Any], score: dict[str, Any], parameters: dict[str, Any]) -> None:
        """Keep a row's part of `Protocol.score`."""
        predictions = score["predictions"]
        if not self:
            clips = [clip | {"predicted": None} for clip in predictions]
            self.update(classes=score["classes"], skipped=score["skipped"], clips=clips, rows=[])
        predicted = [clip["predicted"] for clip in predictions]
        self["rows"].append({"cells": row, "parameters": parameters, "predicted": predicted})


def _kept_rows(selection: pd.Series | pd.DataFrame) -> list[dict[str, Any]]:
    """Recognise rows by their cells, since sorting or indexing anew loses their numbers."""
    if "predictions" not in selection.attrs:
        raise InputError(
            "these rows hold no predictions: they are not from one sweep, or it was saved in "
            "format 1 or as CSV. Run the sweep again"
        )
    is_one = isinstance(selection, pd.Series)
    rows = [selection.to_dict()] if is_one else selection.reset_index().to_dict("records")
    if not rows:
        raise InputError("no row of the sweep is selected")
    kept, found = selection.attrs["predictions"]["rows"], []
    columns = [name for name in kept[0]["cells"] if name in rows[0]]
    by_cells: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for each in kept:
        by_cells.setdefault(_cells(each["cells"], columns), []).append(each)
    for row in rows:
        matches = by_cells.get(_cells(row, columns), []) if columns else []
        if len({tuple(each["predicted"]) for each in matches}) != 1:
            raise InputError(
                "need whole, unchanged rows of a sweep, such as result.iloc[0] or "
                'result[result["n_words"] == 50]'
            )
        found.append(matches[0])
    return found


def check_rows(table: pd.DataFrame) -> None:
    """Raise an error if a sweep's table and its kept predictions do not belong together."""
    for row in _kept_rows(table):
        _evaluation(row, table.attrs)._checked()
        if missing := row["cells"].keys() - set(table.columns):
            raise KeyError(min(missing))


def _cells(row: dict[str, Any], columns: list[str]) -> tuple[Any, ...]:
    return tuple(None if pd.isna(row.get(name)) else row[name] for name in columns)


def _setting(row: dict[str, Any], grid: list[str]) -> str:
    return ", ".join(str(row["cells"][name]) for name in grid)


def evaluations_in(selection: pd.Series | pd.DataFrame) -> list[Evaluation]:
    """Rebuild the evaluation behind one row, or behind each of the rows of one setting."""
    rows, attrs = _kept_rows(selection), selection.attrs
    settings = {_setting(row, [n for n in attrs["grid"] if n != "random_state"]) for row in rows}
    if len(settings) > 1:
        raise InputError(f"need a sweep's rows of one setting; these are of {len(settings)}")
    return [_evaluation(row, attrs) for row in rows]


def _evaluation(row: dict[str, Any], attrs: dict[str, Any]) -> Evaluation:
    cells, kept = row["cells"], attrs["predictions"]
    timed = [name for name in cells if name.startswith("seconds_") and name not in attrs["grid"]]
    return Evaluation(
        mean_class_accuracy=cells["mean_class_accuracy"],
        interval=(cells["low"], cells["high"]),
        protocol=attrs["protocol"],
        method=attrs["method"],
        parameters=row["parameters"],
        seed=cells["seed"],
        versions=attrs["versions"],
        stage_times={name.removeprefix("seconds_"): cells[name] for name in timed},
        classes=kept["classes"],
        skipped=kept["skipped"],
        predictions=[
            clip | {"predicted": predicted}
            for clip, predicted in zip(kept["clips"], row["predicted"], strict=True)
        ],
    )


def settings_in(selection: pd.DataFrame) -> tuple[str, dict[str, pd.DataFrame]]:
    """Divide a sweep's rows by setting. Returns the parameters' names, and each setting's rows."""
    rows, grid = _kept_rows(selection), selection.attrs["grid"]
    places: dict[str, list[int]] = {}
    for i, row in enumerate(rows):
        places.setdefault(_setting(row, grid), []).append(i)
    return ", ".join(grid), {name: selection.iloc[each] for name, each in places.items()}
