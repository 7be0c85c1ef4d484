"""Ridge regression from rows of context to behaviours, tuned on held-out folds.

It works from each fold's sums of products, so its memory does not grow with the scored time, and
trying another penalty does not touch the steps again.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.detection.context import Context
from actionboe.detection.steps import NEEDS_FIXED_CAMERA
from actionboe.numerics import cholesky

CHOICES: dict[str, tuple[float, ...]] = {
    "penalty": (10, 1, 3, 30, 100),
    "gradient": (0.4, 1),
    "movement": (0.3, 0, 1),
    "around": (1, 0.4, 0.15),
    "past": (0, 1),
    "near": (1, 0.4),
    "direction": (0, 0.5),
    "scene": (0.5, 0, 1),
    "place": (0.2, 0, 1),
    "picture": (0, 1, 3),
}
"""The penalty, and the weights on parts and times. The first stands unless another does better."""
_GAIN = 0.001  # the share of the held-out variance that another choice must explain
_CAMERA_GAIN = 0.01  # likewise for more weight on what ties the model to a camera


class Sums:
    """For each fold, the weighted products of rows with themselves and with their targets.

    Targets are 1 for the background, which comes first, or for each behaviour under way. Rows get
    a last column of ones, for the intercept.
    """

    def __init__(self, n_folds: int, n_columns: int, n_targets: int) -> None:
        self.squares = np.zeros((n_folds, n_columns + 1, n_columns + 1))
        self.products = np.zeros((n_folds, n_columns + 1, n_targets))

    def add(self, rows: Floats, targets: Floats, weights: Floats, folds: Indices) -> None:
        """Count some steps."""
        for fold in np.unique(folds[weights > 0]):
            own = (folds == fold) & (weights > 0)
            roots = np.sqrt(weights[own])[:, None]
            weighted = np.hstack([rows[own] * roots, roots])
            self.squares[fold] += weighted.T @ weighted
            self.products[fold] += weighted.T @ (targets[own] * roots)

    @cached_property
    def _without(self) -> dict[int | None, NDArray[np.float64]]:
        """The squares of all folds but one, or of all; once every step has been counted."""
        whole = self.squares.sum(axis=0)
        return {None: whole, **dict(enumerate(whole - self.squares))}

    def solve(self, penalties: NDArray[np.float64], leave_out: Any = None) -> NDArray[np.float64]:
        """Find the coefficients, intercepts last. An infinite penalty drops its column."""
        used = np.flatnonzero(np.r_[np.isfinite(penalties), True])
        squares = self._without[leave_out].take(used, axis=0).take(used, axis=1)
        squares[np.diag_indices(len(squares))] += np.r_[penalties, 1e-3][used]
        coefficients = np.zeros(self.products.shape[1:])
        products = self.products[np.arange(len(self.products)) != leave_out].sum(axis=0)[used]
        coefficients[used] = cholesky.solve(products.T, cholesky.factorise(squares)).T
        return coefficients

    def testable(self) -> NDArray[np.bool_]:
        """Tell the behaviours that occur in more than one fold, among the targets."""
        return np.r_[False, (self.products[:, -1, 1:] > 0).sum(axis=0) > 1]

    def explained(self, penalties: NDArray[np.float64]) -> float:
        """The share of the testable behaviours' sum of squares that held-out fits explain."""
        gain, tested = 0.0, self.testable()
        for fold, (squares, products) in enumerate(zip(self.squares, self.products, strict=True)):
            fitted = self.solve(penalties, fold)[:, tested]
            gain += (fitted * (2 * products[:, tested] - squares @ fitted)).sum()
        return gain / self.products[:, -1, tested].sum()


def penalties_of(chosen: dict[str, float], context: Context) -> NDArray[np.float64]:
    """Give each column's penalty: to scale a column is to divide its penalty by the square."""
    scales = (context.parts != "rest").astype(float)  # that only says how strange a picture is
    for name, weight in chosen.items():
        scales[(context.parts == name) | (context.blocks == name)] *= weight
    with np.errstate(divide="ignore"):
        return chosen["penalty"] / scales**2


def choose(sums: Sums, context: Context) -> dict[str, float]:
    """Settle the `CHOICES` one after another, and the penalty once more at the end."""
    names = [name for name in CHOICES if name in ("penalty", *context.parts, *context.blocks)]
    chosen = {name: CHOICES[name][0] for name in names}
    if not sums.testable().any():
        return chosen | {"penalty": 3} | ({"picture": 1} if "picture" in chosen else {})
    tried: dict[Any, float] = {}

    def merit(trial: dict[str, float]) -> float:
        key = tuple(trial.values())
        if key not in tried:
            tried[key] = sums.explained(penalties_of(trial, context))
        return tried[key] - sum(_cost(name, value) for name, value in trial.items())

    for name in [*names, "penalty"]:
        chosen = max((chosen | {name: value} for value in CHOICES[name]), key=merit)
    return chosen


def _cost(name: str, value: float) -> float:
    usual = CHOICES[name][0]
    return (
        _CAMERA_GAIN if name in NEEDS_FIXED_CAMERA and value > usual else _GAIN * (value != usual)
    )
