"""The locality-weighted group lasso that LGSR solves.

The problem is ``min |S - sum_k A_k D_k|^2 / 2 + penalty sum_k |P_k . A_k|``, with a signal in each
row of S, an atom in each row of D_k, and their distances in P_k. At the optimum
``A_k = gain_k (R D_k') / P_k^2``, where R is the residual, so one gain for each class decides
everything. Given the gains, R solves a linear system; the gains minimise a smooth convex function,
by Newton's method. Classes with no gain take no part in the products.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, lapack, solve_triangular
from scipy.optimize import nnls

from .filters import Floats
from .parallel import check_cancelled

NEAREST = 0.1
"""The floor on a distance in P, as a share of the signals' typical length."""
_NEW_CLASSES = 4  # that may always join the active set at once
_MAX_STEPS = 60
_MAX_INNER_STEPS = 50


def _row_dots(a: Any, b: Any) -> Any:
    return np.einsum("...i,...i->...", a, b)


class Blocks:
    """Each class's atoms, with what every clip's problem needs of them."""

    def __init__(self, atoms: Sequence[Floats]) -> None:
        self.atoms = atoms
        self.squares = [_row_dots(block, block) for block in atoms]
        self._scatters: dict[int, Floats] = {}

    @cached_property
    def joined(self) -> Floats:
        """All the atoms in one array."""
        return np.concatenate(self.atoms)

    def scatter(self, k: int) -> Floats:
        """Return ``D_k' D_k``."""
        if k not in self._scatters:
            self._scatters[k] = self.atoms[k].T @ self.atoms[k]
        return self._scatters[k]


class GroupLasso:
    """One clip's problem. Each `solve` starts from the last one's answer.

    Attributes
    ----------
    largest_penalty : float
        The least penalty that makes every coefficient zero.
    """

    def __init__(self, signals: Floats, blocks: Blocks) -> None:
        self.signals, self.blocks = signals, blocks
        squares = _row_dots(signals, signals)[:, None]
        floor = np.float32(NEAREST**2) * squares.mean()
        self.gains, self.residual = np.zeros(len(blocks.atoms)), signals.copy()
        self._weights, self._codes = [], []  # 1 / P^2, and A over its gain
        self._pulls = np.zeros(len(blocks.atoms))  # |(R D') / P|: the penalty, if a class is active
        for k, atoms in enumerate(blocks.atoms):
            products = signals @ atoms.T
            self._weights.append(1 / np.maximum(squares + blocks.squares[k] - 2 * products, floor))
            self._codes.append(products * self._weights[k])
            self._pulls[k] = np.sqrt(np.vdot(products, self._codes[k]))
        self._typical = np.array([weights.mean() for weights in self._weights])
        self.largest_penalty = float(self._pulls.max())

    def solve(self, penalty: float, tol: float = 1e-3) -> dict[int, Floats]:
        """Return ``A_k`` for each class in use, to a duality gap of `tol` times the objective."""
        whiten = self._preconditioner()
        for _ in range(_MAX_STEPS):
            check_cancelled()
            working = self._working_set(penalty)
            if len(working) == 0:
                break
            images = np.array([self._codes[k] @ self.blocks.atoms[k] for k in working])
            left = self.signals - np.tensordot(np.float32(self.gains[working]), images, 1)
            gap = self._gap(left, penalty)
            if gap <= tol:
                break
            before = self.gains[working]
            self.gains[working] = self._newton(working, images, left, whiten, penalty)
            left -= np.tensordot(np.float32(self.gains[working] - before), images, 1)
            whiten = self._preconditioner()
            self._settle(left - self.residual, whiten)
        return {int(k): np.float32(self.gains[k]) * self._codes[k] for k in self._active()}

    def _active(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.gains)

    def _working_set(self, penalty: float) -> NDArray[np.intp]:
        """The classes in use, and those that most want to join."""
        active = self._active()
        outside = np.flatnonzero((self.gains == 0) & (self._pulls > penalty))
        joining = outside[np.argsort(-self._pulls[outside])][: max(_NEW_CLASSES, len(active))]
        return np.concatenate([active, joining])

    def _gap(self, left: Floats, penalty: float) -> float:
        """Compare the objective with the dual's, at the residual shrunk until it is feasible."""
        primal = np.vdot(left, left) / 2 + penalty * self.gains @ self._pulls
        feasible = self.residual * np.float32(min(1, penalty / self._pulls.max()))
        return 1 - np.vdot(feasible, self.signals - feasible / 2) / primal

    def _preconditioner(self) -> Floats:
        """Invert the Cholesky factor of R's system, as it would be with P even in each class."""
        system = np.eye(self.signals.shape[1], dtype=np.float32)
        for k in self._active():
            system += np.float32(self.gains[k] * self._typical[k]) * self.blocks.scatter(k)
        factor = lapack.spotrf(system.T, lower=1, overwrite_a=1)[0]
        return lapack.strtri(factor, lower=1, overwrite_c=1)[0]

    def _newton(
        self, working: Any, images: Floats, left: Floats, whiten: Floats, penalty: float
    ) -> NDArray[np.float64]:
        """Step towards pulls that equal the penalty, keeping the gains from going negative."""
        rows = np.concatenate([images, [left - self.residual]]).reshape(-1, left.shape[1])
        white = blas.strmm(1, whiten, rows.T, lower=1, overwrite_b=1).T.reshape(
            len(working) + 1, -1
        )
        products = (white @ white.T).astype(float)
        hessian, pulls = products[:-1, :-1], self._pulls[working]
        hessian += np.diag(1e-5 * hessian.diagonal())
        excess = pulls * (pulls - penalty) * np.maximum(pulls / penalty, 1) + products[-1, :-1]
        factor = cholesky(hessian)
        target = factor @ self.gains[working] + solve_triangular(factor, excess, trans="T")
        return nnls(factor, target)[0]

    def _settle(self, error: Floats, whiten: Floats) -> None:
        """Shrink `error`, what R's system lacks, by preconditioned conjugate gradients."""
        direction, previous, goal = np.zeros_like(error), np.float32(1), None
        for _ in range(_MAX_INNER_STEPS):
            white = error @ whiten.T
            size = _row_dots(white, white)[:, None] + np.float32(1e-30)
            goal = goal or 0.01 * size.sum()
            if size.sum() <= goal:
                break
            direction, previous = white @ whiten + size / previous * direction, size
            image = direction.copy()
            for k in self._active():
                atoms = self.blocks.atoms[k]
                image += np.float32(self.gains[k]) * (
                    (direction @ atoms.T * self._weights[k]) @ atoms
                )
            step = size / (_row_dots(direction, image)[:, None] + np.float32(1e-30))
            self.residual += step * direction
            error -= step * image
        for k, atoms in enumerate(self.blocks.atoms):
            products = self.residual @ atoms.T
            self._codes[k] = products * self._weights[k]
            self._pulls[k] = np.sqrt(np.vdot(products, self._codes[k]))
