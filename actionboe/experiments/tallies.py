"""Any kind of result as the same thing: what each group gained, of what it could have."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from actionboe.core.errors import InputError
from actionboe.experiments.detection_evaluation import DetectionEvaluation
from actionboe.experiments.evaluation import Evaluation
from actionboe.experiments.metrics import f1_interval
from actionboe.experiments.sweep_rows import evaluations_in


@dataclass
class Tally:
    """A score as ``gained.sum() / possible.sum()``, with an entry of each for every group.

    `step` is what one clip or bout adds to the score. `tested` describes the test, and is equal
    for results that can be paired: for each item, its name, its truth, its group and its fold.
    """

    measure: str
    gained: NDArray[Any]
    possible: NDArray[Any]
    step: float
    unit: str
    interval: tuple[float, float] = (0, 1)
    protocol: str = ""
    tested: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """The result's main figure, from 0 to 1."""
        return float(self.gained.sum() / self.possible.sum())


def tally(result: Any) -> Tally:
    """Break down an evaluation of either kind, or a sweep's rows of one setting."""
    if isinstance(result, DetectionEvaluation):
        return _of_bouts(result)
    if isinstance(result, Evaluation):
        return _of_clips([result])
    if isinstance(result, pd.Series | pd.DataFrame):
        return _of_clips(evaluations_in(result))
    raise InputError(
        f"need the result of evaluate or evaluate_detection, or a row of a sweep; "
        f"got {type(result).__name__}"
    )


def _of_clips(repeats: Sequence[Evaluation]) -> Tally:
    """Average evaluations that differ only in their seed."""
    first = repeats[0]
    names = [_absolute(row["path"]) for row in first.predictions]
    order = np.argsort(names, kind="stable")
    clips = pd.DataFrame(first.predictions).assign(path=names).iloc[order]
    right = [[row["label"] == row["predicted"] for row in each.predictions] for each in repeats]
    low, high = np.mean([each.interval for each in repeats], axis=0).tolist()
    return replace(
        clip_tally(np.mean(right, axis=0)[order], clips["label"], clips["group"]),
        interval=(low, high),
        protocol=first.protocol,
        tested={
            "clips": clips["path"].tolist(),
            "labels": clips["label"].astype(str).tolist(),
            "folds": _numbered(clips["fold"]).tolist(),
            "groups": _numbered(clips["group"]).tolist(),
        },
    )


def clip_tally(right: NDArray[Any], labels: Any, groups: Any) -> Tally:
    """Share out mean class accuracy. Clips stand for groups where there are none, or only one."""
    classes = _numbered(labels)
    weights = 1 / (np.bincount(classes)[classes] * (classes.max() + 1))
    is_grouped = groups is not None and _numbered(groups).any()
    units = _numbered(groups) if is_grouped else np.arange(len(right))
    gained, possible = np.bincount(units, weights * right), np.bincount(units, weights)
    unit = "groups" if is_grouped else "clips"
    return Tally("mean class accuracy", gained, possible, 1 / len(right), unit)


def _of_bouts(result: DetectionEvaluation) -> Tally:
    """Event F1 is twice the hits over the true and the found bouts together."""
    of_groups = [  # all that format 1 kept
        {"video": group, "region": None, "group": group, "fold": result.protocol} | counts
        for group, counts in result.by_group.items()
    ]
    parts = pd.DataFrame(result.tested or of_groups)
    # Times are left out of the names, since each method rounds them to its own rate.
    names = [(_absolute(v), str(r)) for v, r in parts[["video", "region"]].to_numpy()]
    parts = parts.assign(name=names).sort_values("name", kind="stable")
    groups = _numbered(parts["group"])
    units = groups if groups.any() else np.arange(len(parts))
    gained = np.bincount(units, 2 * parts["n_hits"])
    possible = np.bincount(units, parts["n_true"] + parts["n_found"])
    if not possible.any():
        raise InputError("the result has no event F1: no bout was scored or found")
    return Tally(
        "event F1",
        gained,
        possible,
        2 / possible.sum(),
        "groups" if groups.any() else "stretches",
        result.event_f1_interval or f1_interval(gained, possible),
        result.protocol,
        {
            "recordings": parts["name"].tolist(),
            "true bouts": parts["n_true"].tolist(),
            "folds": _numbered(parts["fold"]).tolist(),
            "groups": groups.tolist(),
        },
    )


def _absolute(name: Any) -> str:
    """Spell a path out, without any "..", whether or not the file is still there."""
    return os.path.abspath(str(name))  # noqa: PTH100


def _numbered(values: Any) -> NDArray[np.int64]:
    """Number values in order of appearance, so that what they are called does not matter."""
    return pd.factorize(values, use_na_sentinel=False)[0]
