"""Ridge regression on vectors whose parts each have a weight, and the search for the weights."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actionboe.classifiers.part_weights import choose_directions, choose_mix, mixes_for
from actionboe.classifiers.ridge import Ridge
from actionboe.core.arrays import Floats, Indices
from actionboe.core.parallel import map_threads
from actionboe.numerics.gram import gram_matrix

_TRIAL_CLIPS, _LEAST_OF_A_CLASS = 800, 10  # on which weights are chosen


class Piece(NamedTuple):
    """Columns that share a weight: a part of the vectors, or one channel of it."""

    name: str
    start: int
    stop: int
    is_direction: bool


class Fit(NamedTuple):
    """Duals of shape (classes, clips), intercepts, and held-out scores (clips, classes)."""

    duals: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    held_out: NDArray[np.float64]


class _Model:
    """The regressions for one weight on each piece, given the Gram matrix of weighted pieces."""

    def __init__(
        self,
        weights: dict[Piece, float],
        gram: Callable[[dict[Piece, float]], Floats],
        y: Indices,
        alpha: float,
    ) -> None:
        self.weights, self._gram, self._y, self._alpha = weights, gram, y, alpha
        self._sums: dict[bool, Any] = {}

    def _sum(self, is_direction: bool) -> Any:
        if is_direction not in self._sums:
            mine = {p: w for p, w in self.weights.items() if w and p.is_direction == is_direction}
            self._sums[is_direction] = self._gram(mine) if mine else 0
        return self._sums[is_direction]

    def ridge(self, direction: float) -> Ridge:
        """Fit all classes with one further weight on the part that mirroring negates."""
        kept = self._sum(False)
        gram = float(direction) * self._sum(True) + kept if direction else kept
        return Ridge(gram, self._y, self._alpha)

    def fit(self, directions: NDArray[np.float64], groups: Indices) -> Fit:
        """Fit each class with its own weight on that part."""
        shape = len(directions), len(self._y)
        fit = Fit(np.empty(shape), np.empty(len(directions)), np.empty(shape[::-1]))
        self._sum(False)  # before the threads, which would each make their own
        if directions.any():
            self._sum(True)

        def solve(direction: float) -> None:
            ridge, mine = self.ridge(direction), directions == direction
            fit.duals[mine], fit.intercepts[mine] = ridge.duals.T[mine], ridge.intercepts[mine]
            fit.held_out[:, mine] = ridge.held_out(groups)[:, mine]

        map_threads(solve, np.unique(directions).tolist())
        return fit


def pieces_of(length: int, parts: dict[str, int], channels: dict[str, Any]) -> list[Piece]:
    """Divide the columns as `PartedVectors` say, or keep them whole."""
    pieces, start = [], 0
    for part, size in (parts if sum(parts.values()) == length else {"all": length}).items():
        for name, width in channels.get(part, {part: size}).items():
            pieces.append(Piece(name, start, start + width, part == "direction"))
            start += width
    return pieces


def fit_weighted(
    X: Floats, pieces: list[Piece], y: Indices, groups: Indices, alpha: float
) -> tuple[dict[Piece, float], NDArray[np.float64], Fit]:
    """Choose each piece's weight and each class's further weight on direction, and fit."""
    rows = _trial_rows(y)
    trial = X if len(rows) == len(y) else X[rows]
    gram = cache(lambda piece: _gram_of(trial, {piece: 1}))

    def mixed(weights: dict[Piece, float]) -> Any:
        return sum(weight * gram(piece) for piece, weight in weights.items())

    mixes = mixes_for([piece.name for piece in pieces])
    options = [dict(zip(pieces, mix, strict=True)) for mix in mixes]
    models = [_Model(weights, mixed, y[rows], alpha) for weights in options]
    directions = np.zeros(y.max() + 1)
    if any(piece.is_direction for piece in pieces):
        directions = choose_directions(models[0].ridge, y[rows], groups[rows])
    fits = [model.fit(directions, groups[rows]) for model in models]
    best = choose_mix([fit.held_out for fit in fits], y[rows], groups[rows])
    if trial is X:
        return options[best], directions, fits[best]
    model = _Model(options[best], partial(_gram_of, X), y, alpha)
    return options[best], directions, model.fit(directions, groups)


def _gram_of(X: Floats, weights: dict[Piece, float]) -> Floats:
    return gram_matrix([(X[:, piece.start : piece.stop], w) for piece, w in weights.items()])


def _trial_rows(y: Indices) -> Indices:
    """Thin out very many clips, evenly within each class, so that choosing costs no more."""
    if len(y) <= _TRIAL_CLIPS:
        return np.arange(len(y))
    most = max(_TRIAL_CLIPS // (y.max() + 1), _LEAST_OF_A_CLASS)
    classes = (np.flatnonzero(y == c) for c in range(y.max() + 1))
    return np.unique([rows[np.arange(most) * len(rows) // most] for rows in classes])
