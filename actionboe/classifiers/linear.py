"""A linear classifier that learns whether scenery, looks and direction can be trusted."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from actionboe.classifiers.balance import level_scores
from actionboe.classifiers.part_weights import has_several_groups
from actionboe.classifiers.targets import number_classes, number_groups
from actionboe.classifiers.weighted_ridge import fit_weighted, pieces_of
from actionboe.core.errors import check_choice, check_number
from actionboe.core.stage import Classifier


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
        self.classes_, y = number_classes(y, self.max_clips)
        groups, pieces = number_groups(groups, len(y)), pieces_of(X.shape[1], *layout)
        if not has_several_groups(y, groups).any():  # no class could be tested on another group
            groups = np.arange(len(y))
        weights, directions, (duals, self.intercept_, held_out) = fit_weighted(
            X, pieces, y, groups, self.alpha
        )
        if self.balance and has_several_groups(y, groups).any():
            offsets, scales = level_scores(held_out, y)
            duals /= scales[:, None]
            self.intercept_ = (self.intercept_ - offsets) / scales + 1 / len(scales)
        self.coef_, self.part_weights_ = duals.astype(np.float32) @ X, {}
        for piece, weight in weights.items():
            own = directions if piece.is_direction else np.ones(len(directions))
            self.coef_[:, piece.start : piece.stop] *= weight * own[:, None]
            name = "direction" if piece.is_direction else piece.name
            self.part_weights_[name] = own if piece.is_direction else weight * own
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
