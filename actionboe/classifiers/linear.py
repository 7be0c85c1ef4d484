"""A linear classifier that learns, class by class, whether direction and scene matter."""

from itertools import pairwise, product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_number
from actionboe.core.labels import check_labels
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Classifier

PART_WEIGHTS = {"direction": (0.2, 0.0, 1.0), "scene": (2.0, 0.25)}
"""The weights to try on each part's kernel. The first stands unless another does better."""
_MARGIN = 0.3  # over a class's clips: the share by which its held-out error must then fall
_ROWS = 1024


def dot_products(rows: Floats) -> Floats:
    """Return ``rows @ rows.T``, in strips so that all cores help and an interrupt is heard."""
    gram = np.empty((len(rows), len(rows)), np.float32)
    step = min(max(-(-len(rows) // 4), 64), _ROWS)

    def fill(corner: tuple[int, int]) -> None:
        a, b = (slice(start, start + step) for start in corner)
        gram[a, b] = rows[a] @ rows[b].T
        gram[b, a] = gram[a, b].T

    map_threads(fill, [(a, b) for a in range(0, len(rows), step) for b in range(0, a + 1, step)])
    return gram


def solve_ridge(
    kernel: NDArray[np.float64], penalties: NDArray[Any], targets: NDArray[Any], sets: list[Indices]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Solve kernel ridge regression, overwriting `kernel`.

    Returns the dual weights, and each row's error had its set been left out, which the inverse
    gives without refitting.
    """
    kernel[np.diag_indices(len(kernel))] += penalties
    factor, failed = lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)
    if failed:
        raise InputError("the classifier's equations are singular; raise alpha")
    root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    duals = root.T @ (root @ targets)
    errors = np.empty_like(duals)
    for rows in sets:
        columns = root[:, rows]
        errors[rows] = np.linalg.solve(columns.T @ columns, duals[rows])
    return duals, errors


class LinearClassifier(Classifier):
    """A least-squares SVM (ridge regression) for each class against the rest.

    Classes weigh the same however many clips they have. Given `FisherVectors`, each class is
    fitted with several weights on the part that mirroring negates, and on the scene, and held-out
    groups choose. Ignoring left and right in effect doubles the clips of a class that can.

    Parameters
    ----------
    alpha : float, default=0.1
        The penalty, relative to the vectors' mean squared length.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
    intercept_ : ndarray of shape (n_classes,)
    part_weights_ : dict
        For each part of the vectors, the weight that each class gave it.
    """

    alpha: float = 0.1

    max_clips: ClassVar[int] = 15_000

    def check(self) -> None:
        check_number("alpha", self.alpha, 1e-4, 1e6)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit every class. `groups` are held out whole when weights are chosen."""
        self.check()
        parts = getattr(X, "parts", {})
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise InputError("training needs at least two classes; got 1 class")
        if len(y) > self.max_clips:
            raise InputError(
                f"the classifier takes at most {self.max_clips:,} training clips; got {len(y):,}"
            )
        parts = parts if sum(parts.values()) == X.shape[1] else {"all": X.shape[1]}
        edges = np.cumsum([0, *parts.values()])
        columns = [X[:, a:b] for a, b in pairwise(edges)]
        grams = [dot_products(part) for part in columns]
        unit = float(grams[0].diagonal().mean()) or 1.0
        targets, shares = np.eye(len(counts))[y], len(y) / (len(counts) * counts[y])
        sets = _held_out_sets(y, None if groups is None else check_labels(groups, len(y), "groups"))
        options = np.array(list(product(*(PART_WEIGHTS.get(name, (1.0,)) for name in parts))))

        def solve(weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
            kernel = np.full(grams[0].shape, unit)  # a constant feature stands for the intercept
            for weight, gram in zip(weights, grams, strict=True):
                kernel += np.float32(weight) * gram
            duals, errors = solve_ridge(kernel, self.alpha * unit / shares, targets, sets)
            return duals, shares @ errors**2

        duals, losses = map(np.array, zip(*map_threads(solve, list(options)), strict=True))
        losses[0] *= 1 - _MARGIN / counts
        chosen = np.where(counts > 1, losses.argmin(axis=0), 0)
        best = duals[chosen, :, np.arange(len(counts))]
        self.part_weights_ = dict(zip(parts, options[chosen].T, strict=True))
        weighted = ((best * weights[:, None]).astype(np.float32) for weights in options[chosen].T)
        self.coef_ = np.hstack([each @ part for each, part in zip(weighted, columns, strict=True)])
        self.intercept_ = unit * best.sum(axis=1)
        return self

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        """Return each class's regression: near 1 for its own clips, and near 0 for others."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        return (
            np.vecdot(X[:, None], self.coef_) + self.intercept_
        )  # unlike BLAS, the same in any batch


def _held_out_sets(y: Indices, groups: Any) -> list[Indices]:
    """Hold out whole groups, but single clips of a class that has only one group."""
    members = np.arange(len(y))
    if groups is not None:
        numbers = np.unique(groups, return_inverse=True)[1]
        spread = np.bincount(np.unique(np.column_stack([y, numbers]), axis=0)[:, 0])
        members = np.where(spread[y] > 1, len(y) + numbers, members)
    order = np.argsort(members, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(members[order])) + 1)
