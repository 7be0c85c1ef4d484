"""A multi-class SVM: binary machines joined by error-correcting output codes (D-STBoE, 3.6)."""

import itertools
import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.svm import SVC
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from sklearn.utils.validation import check_is_fitted, validate_data

from actionboe.classifiers.rare_margins import RareMargins
from actionboe.classifiers.targets import number_classes, number_groups
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Classifier

KERNELS = ("gaussian", "linear", "polynomial")
CODINGS = (
    "one_vs_one",
    "one_vs_all",
    "ordinal",
    "binary_complete",
    "dense_random",
    "sparse_random",
)
MAX_COMPLETE_CLASSES = 13
_DRAWS = 50


def coding_matrix(coding: str, n_classes: int, random_state: int | None = 0) -> NDArray[np.int8]:
    """Design output codes: a row for each class, a column for each machine, 0 for left out."""
    check_choice("coding", coding, CODINGS)
    classes = np.arange(n_classes)[:, None]
    if coding == "one_vs_one" or n_classes == 2:
        first, second = np.array(list(itertools.combinations(range(n_classes), 2))).T
        return (classes == first).astype(np.int8) - (classes == second)
    if coding == "one_vs_all":
        positive = classes == classes.T
    elif coding == "ordinal":
        positive = classes <= classes.T[:, :-1]
    elif coding == "binary_complete":
        if n_classes > MAX_COMPLETE_CLASSES:
            raise InputError(
                f"binary_complete coding needs 2^{n_classes - 1} - 1 machines for {n_classes} "
                f"classes; the limit is {MAX_COMPLETE_CLASSES} classes"
            )
        positive = (np.arange(1, 2 ** (n_classes - 1)) >> classes) & 1 == 1
    else:
        return _random_codes(
            coding == "sparse_random", n_classes, np.random.default_rng(random_state)
        )
    return np.where(positive, 1, -1).astype(np.int8)


def _random_codes(is_sparse: bool, n_classes: int, rng: np.random.Generator) -> NDArray[np.int8]:
    """Draw several designs, and keep the one whose two closest classes differ most."""
    values = np.array([1, -1, 0, 0] if is_sparse else [1, -1], np.int8)
    count = math.ceil((15 if is_sparse else 10) * math.log2(n_classes))

    def draw() -> NDArray[np.int8]:
        codes = rng.choice(values, (n_classes, 20 * count))
        codes = codes[:, (codes > 0).any(axis=0) & (codes < 0).any(axis=0)]
        # A column and its negative are the same machine.
        codes *= codes[(codes != 0).argmax(axis=0), np.arange(codes.shape[1])]
        distinct = list(dict.fromkeys(map(bytes, codes.T)))[:count]
        return np.frombuffer(b"".join(distinct), np.int8).reshape(-1, n_classes).T.copy()

    def separation(codes: NDArray[Any]) -> float:
        codes = codes.astype(float)
        opposed = np.abs(codes) @ np.abs(codes).T - codes @ codes.T
        return opposed[np.triu_indices(n_classes, 1)].min()

    return max((draw() for _ in range(_DRAWS)), key=separation)


def decoding_losses(codes: NDArray[np.int8], margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Average each class's hinge loss over the machines that it takes part in (equation 11)."""
    losses = np.maximum(1 - margins, 0) @ (codes > 0).T + np.maximum(1 + margins, 0) @ (codes < 0).T
    return losses / (2 * np.abs(codes).sum(axis=1))


class ECOCSVM(Classifier):
    """Support vector machines joined by output codes, with loss-weighted hinge decoding.

    The kernel matrix is computed once for all machines. ``X`` may be dense or sparse.

    Parameters
    ----------
    kernel : {"gaussian", "linear", "polynomial"}, default="gaussian"
        ``exp(-gamma |x - y|^2)``, ``x.y`` or ``(1 + x.y)^2`` (D-STBoE, equations 8 to 10).
    coding : str
        The code matrix: "one_vs_all", "one_vs_one", "ordinal", "binary_complete", "dense_random"
        or "sparse_random".
    C : float, default=10
        The cost of a margin violation.
    gamma : float, optional
        By default, one over the mean squared distance between training vectors.
    balance : bool
        Make up for rarity, where one class has over 1.6 times the clips of another: errors on the
        rarer cost more, and its machines' margins are stretched to the range of the others'.
    random_state : int or None, default=0
        Seeds the random codes.
    """

    kernel: str = "gaussian"
    coding: str = "one_vs_all"
    C: float = 10.0
    gamma: float | None = None
    balance: bool = True
    random_state: int | None = 0

    max_clips: ClassVar[int] = 20_000  # the Gram matrix then takes 3.2 GB

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        parameters["balance"] = False

    def check(self) -> None:
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("coding", self.coding, CODINGS)
        check_choice("balance", self.balance, (False, True))
        check_number("C", self.C, 1e-9, 1e6)
        if self.gamma is not None:
            check_number("gamma", self.gamma, 1e-12, 1e9)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train a machine for each column of the code.

        Parameters
        ----------
        X : array or sparse array of shape (n_clips, d)
            One for each clip.
        y : array-like of shape (n_clips,)
            Their labels.
        groups : array-like of shape (n_clips,), optional
            Their person or source video. A rare class from few groups needs more making up for.
        """
        self.check()
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        self.classes_, y = number_classes(y, self.max_clips)
        self.codes_ = coding_matrix(self.coding, len(self.classes_), self.random_state)
        centre = np.asarray(X.mean(axis=0)).ravel()
        spread = 2 * (row_norms(X, squared=True).mean() - centre @ centre)
        self.gamma_ = self.gamma or float(1 / max(spread, 1e-12))
        gram = self._kernel(X, X)
        margins = RareMargins(gram, y, number_groups(groups, len(y))) if self.balance else None

        def train(code: NDArray[np.int8]) -> tuple[NDArray[np.float64], float]:
            rows = np.flatnonzero(code[y])
            part = gram if len(rows) == len(y) else gram[np.ix_(rows, rows)]
            costs, gain, shift = margins.correction(code) if margins else (None, 1, 0)
            with config_context(assume_finite=True, skip_parameter_validation=True):
                # A fixed state keeps SVC from drawing on NumPy's global generator.
                machine = SVC(C=self.C, kernel="precomputed", class_weight=costs, random_state=0)
                machine.fit(part, code[y[rows]])
            weights = np.zeros(len(y))
            weights[rows[machine.support_]] = gain * machine.dual_coef_[0]
            return weights, gain * machine.intercept_[0] + shift

        weights, intercepts = map(
            np.array, zip(*map_threads(train, list(self.codes_.T)), strict=True)
        )
        support = np.flatnonzero(weights.any(axis=0))
        self.weights_, self.intercepts_ = weights[:, support].T.copy(), intercepts
        self.support_vectors_ = X[support]
        return self

    def _kernel(self, A: Any, B: Any) -> NDArray[np.float64]:
        products = safe_sparse_dot(A, B.T, dense_output=True)
        if self.kernel == "polynomial":
            products += 1
            products *= products
        elif self.kernel == "gaussian":
            products *= 2 * self.gamma_
            products -= self.gamma_ * row_norms(A, squared=True)[:, None]
            products -= self.gamma_ * row_norms(B, squared=True)
            np.exp(products, out=products)
        return products

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        """Return minus the decoding loss of each class.

        Parameters
        ----------
        X : array or sparse array of shape (n_clips, d)
            One for each clip.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        margins = self._kernel(X, self.support_vectors_) @ self.weights_ + self.intercepts_
        return -decoding_losses(self.codes_, margins)
