"""Kernel ridge regression, with the held-out scores that its inverse gives without refitting."""

import numpy as np
from numpy.typing import NDArray

from actionboe.classifiers.balance import clip_shares
from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError
from actionboe.core.parallel import map_threads
from actionboe.numerics.cholesky import factorise, invert

_ROWS = 1024
_CONSTANT = 10  # a feature of this squared length stands for an intercept that is hardly penalised


def dot_products(rows: Floats) -> Floats:
    """Return ``rows @ rows.T``, in strips so that all cores help and an interrupt is heard."""
    gram = np.empty((len(rows), len(rows)), np.float32)
    step = min(max(-(-len(rows) // 4), 256), _ROWS)

    def fill(corner: tuple[int, int]) -> None:
        a, b = (slice(start, start + step) for start in corner)
        gram[a, b] = rows[a] @ rows[b].T
        gram[b, a] = gram[a, b].T

    map_threads(fill, [(a, b) for a in range(0, len(rows), step) for b in range(0, a + 1, step)])
    return gram


class Ridge:
    """Regresses each class's indicator on a Gram matrix, with all classes weighing the same.

    `alpha` is relative to the variance of the vectors. Their scores are
    ``gram @ duals + intercepts``.
    """

    def __init__(self, gram: Floats, y: Indices, alpha: float) -> None:
        system = gram.astype(np.float64)
        length = float(system.diagonal().mean()) or 1.0
        variance = max(length - system.mean(), 1e-3 * length)
        system += _CONSTANT * length
        system[np.diag_indices(len(y))] += alpha * variance / clip_shares(y)
        try:
            self._root = invert(factorise(system))
        except np.linalg.LinAlgError:
            raise InputError("the classifier's equations are singular; raise alpha") from None
        self.targets = np.eye(y.max() + 1)[y]
        self.duals = self._root.T @ (self._root @ self.targets)
        self.intercepts = _CONSTANT * length * self.duals.sum(axis=0)

    def held_out(self, groups: Indices) -> NDArray[np.float64]:
        """Give each clip the scores that it would get had its group been left out."""
        scores, order = self.targets.copy(), np.argsort(groups, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            columns = self._root[rows[0] :, rows]
            scores[rows] -= np.linalg.solve(columns.T @ columns, self.duals[rows])
        return scores
