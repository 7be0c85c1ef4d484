"""Kernel ridge regression, with the held-out scores that its inverse gives without refitting."""

import numpy as np
from numpy.typing import NDArray

from actionboe.classifiers.balance import clip_shares
from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError
from actionboe.numerics.cholesky import factorise, invert

_CONSTANT = 10  # a feature of this squared length stands for an intercept that is hardly penalised
_SAFE_PENALTY = 2e-3  # of the squared length: far above what rounding in float32 amounts to


class Ridge:
    """Regresses each class's indicator on a Gram matrix, with all classes weighing the same.

    `alpha` is relative to the variance of the vectors. Their scores are
    ``gram @ duals + intercepts``.
    """

    def __init__(self, gram: Floats, y: Indices, alpha: float) -> None:
        length = float(gram.diagonal().mean()) or 1.0
        penalties = alpha * max(length - float(gram.mean()), 1e-3 * length) / clip_shares(y)
        dtype = np.float32 if penalties.min() > _SAFE_PENALTY * length else np.float64
        system = np.add(gram, _CONSTANT * length, dtype=dtype)
        system[np.diag_indices(len(y))] += penalties
        try:
            self._root = invert(factorise(system))
        except np.linalg.LinAlgError:
            raise InputError("the classifier's equations are singular; raise alpha") from None
        self.targets = np.eye(y.max() + 1)[y]
        self.duals = (self._root.T @ (self._root @ self.targets.astype(dtype))).astype(np.float64)
        self.intercepts = _CONSTANT * length * self.duals.sum(axis=0)

    def held_out(self, groups: Indices) -> NDArray[np.float64]:
        """Give each clip the scores that it would get had its group been left out."""
        scores, order = self.targets.copy(), np.argsort(groups, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            columns = self._root[rows[0] :].take(rows, axis=1)
            scores[rows] -= np.linalg.solve(columns.T @ columns, self.duals[rows])
        return scores
