"""Parameter grids that redo only the stages a parameter touches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from actionboe.core.chains import take
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError
from actionboe.core.folds import Split, inner_splits
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.parallel import workers
from actionboe.core.storage import read_result, reporting_damage, write_result
from actionboe.data.tables import write_table
from actionboe.experiments.evaluation import Evaluation, evaluate
from actionboe.experiments.grids import configured, grid_cells
from actionboe.experiments.metrics import mean_class_accuracy
from actionboe.experiments.plots import plot_sweep
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.provenance import library_versions, plain_parameters
from actionboe.experiments.runner import Experiment, FoldResult
from actionboe.experiments.sweep_rows import KeptPredictions, check_rows, evaluations_in
from actionboe.features.cache import as_cache
from actionboe.methods.method import as_method

FORMAT_VERSION = 2
_INNER_FOLDS = 3


class SweepResult(pd.DataFrame):
    """A DataFrame with a row for each setting and seed.

    The columns are the grid's parameters, ``seed``, ``mean_class_accuracy``, its interval ``low``
    and ``high``, and ``seconds_<stage>``: what that row's stages took, shared or not.
    ``attrs`` holds ``grid`` (the parameters' names), ``protocol``, ``method``, ``parameters``,
    ``versions``, ``nested`` and every row's ``predictions``. Selections from it are plain pandas
    objects, which `compare` and `results_table` accept.
    """

    def evaluation(self, row: int) -> Evaluation:
        """Return one row as `evaluate` would, with its predictions and confusion matrix.

        Parameters
        ----------
        row : int
            Its position, from 0.
        """
        return evaluations_in(self.iloc[row])[0]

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

    @borrows(plot_sweep)
    def plot(self, x: str | None = None, ax: Any = None) -> Any:
        """Draw accuracy against one parameter, with a line for each setting of the rest."""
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

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the result to a file.

        Parameters
        ----------
        path : path-like
            Everything is written as JSON, or only the table if the name ends in ``.csv`` or
            ``.xlsx``.
        """
        rows = self.rows()
        if str(path).lower().endswith((".csv", ".xlsx")):
            write_table(path, list(self.columns), rows, overwrite=overwrite)
        else:
            content = {"attrs": self.attrs, "columns": list(self.columns), "rows": rows}
            write_result(path, "sweep", FORMAT_VERSION, content, overwrite=overwrite)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a saved result.

        Parameters
        ----------
        path : path-like
            The JSON file that `save` wrote.
        """
        content = read_result(path, "sweep", FORMAT_VERSION)
        with reporting_damage(path, "sweep"):
            rows = [dict(zip(content["columns"], row, strict=True)) for row in content["rows"]]
            result = cls._of(rows, content["attrs"])
            # Use every part once, so that damage shows here and not in some later call.
            result.summary(), result[["seed", "low", "high"]].astype(float)
            if "predictions" in result.attrs:
                check_rows(result)
        return result

    @classmethod
    def _of(cls, rows: list[dict[str, Any]], attrs: dict[str, Any]) -> Self:
        result = cls(rows)
        for name in attrs["grid"]:
            values = [row[name] for row in rows]
            if None in values:  # pandas would turn it into NaN, and whole numbers into floats
                result[name] = pd.Series(values, dtype=object)
        if "predictions" in attrs:  # format 1 kept none
            attrs["predictions"] = KeptPredictions(attrs["predictions"])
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
                protocol.labels[train], take(protocol.units, train), _INNER_FOLDS, seed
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


def _measured(score: dict[str, Any]) -> dict[str, Any]:
    low, high = score["interval"]
    return {"mean_class_accuracy": score["mean_class_accuracy"], "low": low, "high": high}


@borrows(evaluate)
def sweep(
    estimator: Any,
    data: Any,
    grid: Mapping[str, Sequence[Any] | Mapping[str, Any]],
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
        What the grid's settings are applied to. It is left unchanged.
    data : Dataset or path-like
        Labelled clips, divided as `evaluate` divides them.
    grid : dict
        For each parameter, a list of values, or a dict that gives each value a name. Values may be
        functions or whole stages. The name of a stage, such as "svm", replaces that stage.
    seeds : sequence of int, optional
        Repeat everything with each as ``random_state``, on the same folds.
    nested : bool, default=False
        Also choose the setting inside each training fold, by 3 inner folds of groups, and score
        that choice on the test fold. Unlike the best row's score, this is fair.

    Returns
    -------
    SweepResult

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> grid = {"neighbours": {"words alone": 0, "cubes": "cube"}, "n_words": [5, 10]}
    >>> ab.sweep(ab.DSTBoE(n_components=8), data, grid)["neighbours"].tolist()
    ['words alone', 'words alone', 'cubes', 'cubes']
    """
    base, cells = as_method(estimator), grid_cells(grid)
    if seeds is not None and (np.ndim(seeds) != 1 or len(seeds) == 0 or "random_state" in grid):
        raise InputError(f"seeds must be a list of numbers, and not also in the grid; got {seeds}")
    runs = [(cell, seed) for seed in ([None] if seeds is None else seeds) for cell in cells]
    methods = [configured(estimator, cell.values, seed) for cell, seed in runs]
    protocol = Protocol.of(data, test, n_folds, base.random_state)
    nesting = _Nesting.of(protocol, base.random_state) if nested else _Nesting([])
    journal = as_cache(base.make_extractor().cache)
    experiment = Experiment(methods, protocol.clips, protocol.labels, protocol.groups, journal)
    with workers(n_jobs or base.n_jobs):
        results = experiment.run(
            protocol.splits + [split for splits in nesting.inner for split in splits]
        )
    experiment.forget()

    rows, estimates, kept = [], [], KeptPredictions()
    for (cell, seed), method, folds in zip(runs, methods, results, strict=True):
        score = protocol.score(experiment, folds[: len(protocol.splits)], base.random_state)
        times = {f"seconds_{name}": seconds for name, seconds in score["stage_times"].items()}
        seed = method.random_state if seed is None else seed
        rows.append({**cell.names, "seed": seed, **_measured(score), **times})
        kept.add(rows[-1], score, plain_parameters(method))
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
        "predictions": kept,
    }
    return SweepResult._of(rows, attrs)
