"""A linear classifier that learns whether scenery, looks and direction can be trusted."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from actionboe.classifiers.balance import level_scores
from actionboe.classifiers.part_weights import (
    MIXES,
    choose_directions,
    choose_mix,
    has_several_groups,
)
from actionboe.classifiers.ridge import Ridge, dot_products
from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.labels import check_labels
from actionboe.core.stage import Classifier

_TRIAL_CLIPS, _LEAST_OF_A_CLASS = 800, 10  # on which weights are chosen


class LinearClassifier(Classifier):
    """A least-squares SVM (ridge regression) for each class against the rest.

    Given `FisherVectors`, held-out groups choose how much the scene, each channel and the summary
    of movement count, and for each class whether left and right matter. Ignoring those in effect
    doubles the clips of a class that can.

    Parameters
    ----------
    alpha : float
        The penalty, relative to the variance of the vectors.
    balance : bool
        Level the classes' scores on held-out groups, so that a class with few clips is predicted
        as readily as one with many.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
    intercept_ : ndarray of shape (n_classes,)
    part_weights_ : dict
        For each part or channel of the vectors, the weight that each class gave it.

    Examples
    --------
    >>> model = ab.LinearClassifier().fit([[0, 1], [0, 2], [1, 0], [2, 0]], list("aabb"))
    >>> model.predict([[3, 1]]).tolist()
    ['b']
    """

    alpha: float = 0.1
    balance: bool = True

    max_clips: ClassVar[int] = 15_000

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        if version < 2:
            parameters["balance"] = False

    def check(self) -> None:
        check_number("alpha", self.alpha, 1e-4, 1e6)
        check_choice("balance", self.balance, (False, True))

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit every class.

        Parameters
        ----------
        X : array-like of shape (n_clips, n_features)
            A vector for each clip.
        y : array-like of shape (n_clips,)
            Their labels.
        groups : array-like of shape (n_clips,), optional
            Their person or source video. Groups are held out whole when weights are chosen.
        """
        self.check()
        layout = getattr(X, "parts", {}), getattr(X, "channels", {})
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("training needs at least two classes; got 1 class")
        if len(y) > self.max_clips:
            raise InputError(
                f"the classifier takes at most {self.max_clips:,} training clips; got {len(y):,}"
            )
        groups, pieces = _group_numbers(groups, y), _pieces(X.shape[1], *layout)
        rows = _trial_rows(y)
        trial = X if len(rows) == len(y) else X[rows]
        gram = cache(lambda piece: dot_products(trial[:, piece.start : piece.stop]))
        mixes = dict.fromkeys(tuple(mix.get(p.name, 1.0) for p in pieces) for mix in MIXES)
        models = [
            _Model(dict(zip(pieces, mix, strict=True)), gram, y[rows], self.alpha)
            for mix in mixes
            if any(mix)
        ]
        directions = np.zeros(len(self.classes_))
        if any(piece.is_direction for piece in pieces):
            directions = choose_directions(models[0].ridge, y[rows], groups[rows])
        fits = [model.fit(directions, groups[rows]) for model in models]
        best = choose_mix([fit.held_out for fit in fits], y[rows], groups[rows])
        weights, (duals, self.intercept_, held_out) = models[best].weights, fits[best]
        if trial is not X:
            model = _Model(weights, lambda p: dot_products(X[:, p.start : p.stop]), y, self.alpha)
            duals, self.intercept_, held_out = model.fit(directions, groups)
        if self.balance and has_several_groups(y, groups).any():
            offsets, scales = level_scores(held_out, y)
            duals /= scales[:, None]
            self.intercept_ = (self.intercept_ - offsets) / scales + 1 / len(scales)
        self.coef_, self.part_weights_ = duals.astype(np.float32) @ X, {}
        for piece, weight in weights.items():
            own = directions if piece.is_direction else np.ones(len(directions))
            self.coef_[:, piece.start : piece.stop] *= weight * own[:, None]
            self.part_weights_ |= (
                {"direction": own} if piece.is_direction else {piece.name: weight * own}
            )
        return self

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        """Return each class's regression: higher for its own clips, and near 0 for others.

        Parameters
        ----------
        X : array-like of shape (n_clips, n_features)
            A vector for each clip.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        products = np.vecdot(X[:, None], self.coef_)  # unlike BLAS, the same in any batch
        return products + self.intercept_


class _Piece(NamedTuple):
    """Columns that share a weight: a part of the vectors, or one channel of it."""

    name: str
    start: int
    stop: int
    is_direction: bool


class _Fit(NamedTuple):
    duals: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    held_out: NDArray[np.float64]


class _Model:
    """The regressions for one weight on each piece, given the pieces' Gram matrices."""

    def __init__(
        self,
        weights: dict[_Piece, float],
        gram: Callable[[_Piece], Floats],
        y: Indices,
        alpha: float,
    ) -> None:
        self.weights, self._gram, self._y, self._alpha = weights, gram, y, alpha
        self._sums: dict[bool, Any] = {}

    def _sum(self, is_direction: bool) -> Any:
        if is_direction not in self._sums:
            mine = ((p, w) for p, w in self.weights.items() if w and p.is_direction == is_direction)
            self._sums[is_direction] = sum(w * self._gram(p) for p, w in mine)
        return self._sums[is_direction]

    def ridge(self, direction: float) -> Ridge:
        """Fit all classes with one further weight on the part that mirroring negates."""
        turned = float(direction) * self._sum(True) if direction else 0
        return Ridge(self._sum(False) + turned, self._y, self._alpha)

    def fit(self, directions: NDArray[np.float64], groups: Indices) -> _Fit:
        """Fit each class with its own weight on that part."""
        shape = len(directions), len(self._y)
        fit = _Fit(np.empty(shape), np.empty(len(directions)), np.empty(shape[::-1]))
        for direction in np.unique(directions):
            ridge, mine = self.ridge(direction), directions == direction
            fit.duals[mine], fit.intercepts[mine] = ridge.duals.T[mine], ridge.intercepts[mine]
            fit.held_out[:, mine] = ridge.held_out(groups)[:, mine]
        return fit


def _pieces(length: int, parts: dict[str, int], channels: dict[str, Any]) -> list[_Piece]:
    pieces, start = [], 0
    for part, size in (parts if sum(parts.values()) == length else {"all": length}).items():
        for name, width in channels.get(part, {part: size}).items():
            pieces.append(_Piece(name, start, start + width, part == "direction"))
            start += width
    return pieces


def _group_numbers(groups: Any, y: Indices) -> Indices:
    """Number the groups. Each clip is its own, if no class could be tested on another group."""
    if groups is not None:
        numbers = np.unique(check_labels(groups, len(y), "groups"), return_inverse=True)[1]
        if has_several_groups(y, numbers).any():
            return numbers
    return np.arange(len(y))


def _trial_rows(y: Indices) -> Indices:
    """Thin out very many clips, evenly within each class, so that choosing costs no more."""
    if len(y) <= _TRIAL_CLIPS:
        return np.arange(len(y))
    most = max(_TRIAL_CLIPS // (y.max() + 1), _LEAST_OF_A_CLASS)
    classes = (np.flatnonzero(y == c) for c in range(y.max() + 1))
    return np.unique([rows[np.arange(most) * len(rows) // most] for rows in classes])
