"""Parameter grids that redo only the stages a parameter touches."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from actionboe.core.chains import take
from actionboe.core.errors import InputError
from actionboe.core.folds import Split, inner_splits
from actionboe.core.parallel import workers
from actionboe.core.storage import StrPath, plain_value, read_result, write_json
from actionboe.data.tables import write_table
from actionboe.experiments.metrics import mean_class_accuracy
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.provenance import library_versions, plain_parameters
from actionboe.experiments.runner import Experiment, FoldResult
from actionboe.features.cache import as_cache
from actionboe.methods.method import as_method

FORMAT_VERSION = 1
MAX_CELLS = 10_000
_INNER_FOLDS = 3


class SweepResult(pd.DataFrame):
    """A DataFrame with a row for each setting and seed.

    The columns are the grid's parameters, ``seed``, ``mean_class_accuracy``, its interval ``low``
    and ``high``, and ``seconds_<stage>``: what that row's stages took, shared or not.
    ``attrs`` holds ``grid`` (the parameters' names), ``protocol``, ``method``, ``parameters``,
    ``versions`` and ``nested``. Selections from it are plain DataFrames.
    """

    @property
    def best(self) -> dict[str, Any]:
        """The best setting, averaged over seeds. Its score is optimistic: see `nested`."""
        names = self.attrs["grid"]
        settings = self[names].astype(str).agg(tuple, axis=1)
        means = self["mean_class_accuracy"].groupby(settings).transform("mean")
        return {name: self[name].tolist()[int(np.argmax(means))] for name in names}

    @property
    def nested(self) -> list[dict[str, Any]] | None:
        """With ``nested=True``, for each seed the fair score of choosing from this grid."""
        return self.attrs["nested"]

    def plot(self, x: str | None = None, ax: Any = None) -> Any:
        """Draw accuracy against `x`, by default the first parameter, with a line for the rest."""
        from actionboe.experiments.plots import plot_sweep

        return plot_sweep(self, x=x, ax=ax)

    def summary(self) -> str:
        """Name the best setting, and give the nested estimate if there is one."""
        best = ", ".join(f"{name}={value}" for name, value in self.best.items())
        text = f"{self.attrs['protocol']}. The best is {best}, whose score is optimistic"
        if self.nested is None:
            return f"{text}. The nested option gives a fair one"
        score = np.mean([row["mean_class_accuracy"] for row in self.nested])
        return f"{text}. Choosing inside each training fold scores {100 * score:.1f} %"

    def rows(self) -> list[list[Any]]:
        """Return the table as plain values, with None where a setting has no such stage."""
        return self.astype(object).where(self.notna(), None).to_numpy().tolist()

    def save(self, path: StrPath) -> None:
        """Write everything as JSON, or only the table if the name ends in ``.csv``."""
        rows = self.rows()
        if str(path).lower().endswith(".csv"):
            write_table(path, list(self.columns), rows)
        else:
            content = {"attrs": self.attrs, "columns": list(self.columns), "rows": rows}
            write_json(path, {"kind": "sweep", "format_version": FORMAT_VERSION, **content})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read the JSON that `save` wrote."""
        content = read_result(path, "sweep", FORMAT_VERSION)
        return cls._of(
            [dict(zip(content["columns"], row, strict=True)) for row in content["rows"]],
            content["attrs"],
        )

    @classmethod
    def _of(cls, rows: list[dict[str, Any]], attrs: dict[str, Any]) -> Self:
        result = cls(rows)
        for name in attrs["grid"]:
            values = [row[name] for row in rows]
            if None in values:  # pandas would turn it into NaN, and whole numbers into floats
                result[name] = pd.Series(values, dtype=object)
        result.attrs = attrs
        return result


@dataclass
class _Nesting:
    """Inner splits of each outer training fold, on which a setting is chosen for that fold."""

    inner: list[list[Split]]

    @classmethod
    def of(cls, protocol: Protocol, seed: int | None) -> Self:
        inner = []
        for train, _ in protocol.splits:
            splits = inner_splits(
                protocol.labels[train], take(protocol.groups, train), _INNER_FOLDS, seed
            )
            if not splits:
                raise InputError("too few clips in a training fold for a nested estimate")
            inner.append([(train[a], train[b]) for a, b in splits])
        return cls(inner)

    def winners(self, experiment: Experiment, results: Sequence[list[FoldResult]]) -> list[int]:
        """Choose among `results`, whose folds are the outer ones followed by all the inner."""
        winners, start = [], len(self.inner)
        for splits in self.inner:
            tested = np.concatenate([test for _, test in splits])
            kept = experiment.readable[tested]
            pooled = (
                np.concatenate([f.predictions for f in folds[start:][: len(splits)]])
                for folds in results
            )
            scores = [
                mean_class_accuracy(experiment.y[tested][kept], each[kept]) for each in pooled
            ]
            winners.append(int(np.argmax(scores)))
            start += len(splits)
        return winners


def _cells(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    for name, values in grid.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or len(values) == 0:
            raise InputError(f"the grid's {name} must be a list of values; got {values!r}")
    count = math.prod(map(len, grid.values()))
    if not grid or count > MAX_CELLS:
        raise InputError(f"a grid needs a parameter, and at most {MAX_CELLS:,} settings")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _configured(estimator: Any, cell: dict[str, Any], seed: int | None) -> Any:
    copy = clone(estimator).set_params(**clone(cell, safe=False))
    if seed is not None:
        seeded = (name for name in copy.get_params() if name.rpartition("__")[2] == "random_state")
        copy.set_params(**dict.fromkeys(seeded, seed))
    return as_method(copy)


def _measured(score: dict[str, Any]) -> dict[str, Any]:
    low, high = score["interval"]
    return {"mean_class_accuracy": score["mean_class_accuracy"], "low": low, "high": high}


def sweep(
    estimator: Any,
    data: Any,
    grid: Mapping[str, Sequence[Any]],
    *,
    seeds: Sequence[int] | None = None,
    nested: bool = False,
    test: Any = None,
    n_folds: int | None = None,
    n_jobs: int | None = None,
) -> SweepResult:
    """Evaluate every combination of parameters, fitting each stage once per fold and setting.

    Finished work is noted in the feature cache, so after an interrupt the same call resumes.

    Parameters
    ----------
    estimator : Method or Pipeline
    data : Dataset or path-like
    grid : dict
        Lists of values by parameter name.
    seeds : sequence of int, optional
        Repeat everything with each as ``random_state``, on the same folds.
    nested : bool, default=False
        Also choose the setting inside each training fold, by 3 inner folds of groups, and score
        that choice on the test fold. Unlike the best row's score, this is fair.
    test, n_folds, n_jobs
        As in `evaluate`.
    """
    base, cells = as_method(estimator), _cells(grid)
    if seeds is not None and (np.ndim(seeds) != 1 or len(seeds) == 0 or "random_state" in grid):
        raise InputError(f"seeds must be a list of numbers, and not also in the grid; got {seeds}")
    runs = [(cell, seed) for seed in ([None] if seeds is None else seeds) for cell in cells]
    methods = [_configured(estimator, cell, seed) for cell, seed in runs]
    protocol = Protocol.of(data, test, n_folds, base.random_state)
    nesting = _Nesting.of(protocol, base.random_state) if nested else _Nesting([])
    journal = as_cache(base.make_extractor().cache)
    experiment = Experiment(methods, protocol.clips, protocol.labels, protocol.groups, journal)
    with workers(n_jobs or base.n_jobs):
        results = experiment.run(
            protocol.splits + [split for splits in nesting.inner for split in splits]
        )
    experiment.forget()

    rows, estimates = [], []
    for (cell, seed), method, folds in zip(runs, methods, results, strict=True):
        score = protocol.score(experiment, folds[: len(protocol.splits)], base.random_state)
        times = {f"seconds_{name}": seconds for name, seconds in score["stage_times"].items()}
        setting = {name: _plain(value) for name, value in cell.items()}
        rows.append(
            {
                **setting,
                "seed": method.random_state if seed is None else seed,
                **_measured(score),
                **times,
            }
        )
    for first in range(0, len(runs) if nested else 0, len(cells)):
        winners = [first + i for i in nesting.winners(experiment, results[first:][: len(cells)])]
        score = protocol.score(
            experiment, [results[w][fold] for fold, w in enumerate(winners)], base.random_state
        )
        chosen = [{name: rows[w][name] for name in grid} for w in winners]
        estimates.append({"seed": rows[first]["seed"], **_measured(score), "chosen": chosen})
    attrs = {
        "grid": list(grid),
        "protocol": protocol.description,
        "method": type(estimator).__name__,
        "parameters": plain_parameters(estimator),
        "versions": library_versions(),
        "nested": estimates or None,
    }
    return SweepResult._of(rows, attrs)


def _plain(value: Any) -> Any:
    """A value that fits in one cell of a table."""
    value = json.loads(json.dumps(value, default=plain_value))
    return str(value) if isinstance(value, list | dict) else value
