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
from scipy.optimize import nnls

from actionboe.core.arrays import Floats
from actionboe.core.parallel import check_cancelled
from actionboe.numerics.cholesky import divide, factorise

NEAREST = 0.1
"""The floor on a distance in P, as a share of the signals' typical length."""
_NEW_CLASSES = 4  # that may always join the active set at once
_STALE = 0.15  # a change in the gains that calls for a new preconditioner
_SETTLED = 0.1  # the share of its squared error that a step may leave in R
_MOST_GRAM_ATOMS = 4096
_MAX_STEPS = 100
_MAX_HALVINGS = 4
_MAX_INNER_STEPS = 50


def _row_dots(a: Any, b: Any) -> Any:
    return np.einsum("...i,...i->...", a, b)


class Blocks:
    """Each class's atoms, with the products that every clip's problem needs, made on first use."""

    def __init__(self, atoms: Sequence[Floats]) -> None:
        self.atoms = atoms
        self.squares = [_row_dots(block, block) for block in atoms]
        self._scatters: dict[int, Floats] = {}

    @cached_property
    def joined(self) -> Floats:
        """All the atoms in one array."""
        return np.concatenate(self.atoms)

    @cached_property
    def gram(self) -> Floats | None:
        """The dot products of all the atoms, unless there are too many."""
        return self.joined @ self.joined.T if len(self.joined) <= _MOST_GRAM_ATOMS else None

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
        self.gains, self.residual = np.zeros(len(blocks.atoms)), signals.copy()
        squares = _row_dots(signals, signals)[:, None]
        floor = np.float32(NEAREST**2) * squares.mean()
        self._products = [self._against(signals, k) for k in range(len(blocks.atoms))]  # R D_k'
        self._weights = [  # 1 / P_k^2
            1 / np.maximum(squares + atom_squares - 2 * products, floor)
            for atom_squares, products in zip(blocks.squares, self._products, strict=True)
        ]
        self._typical = np.array([weights.mean() for weights in self._weights])
        self._images: dict[int, Floats] = {}
        self._factor: Floats | None = None
        self._factored_gains = self.gains.copy()
        self._pulls = self._measure_pulls()
        self.largest_penalty = float(self._pulls.max())

    def solve(self, penalty: float, tol: float = 1e-3) -> dict[int, Floats]:
        """Return ``A_k`` for each class in use, to a duality gap of `tol` times the objective."""
        value, settled = np.inf, _SETTLED
        for _ in range(_MAX_STEPS):
            check_cancelled()
            working = self._working_set(penalty)
            if len(working) == 0 or self._gap(penalty) <= tol:
                break
            before, lowest = self.gains.copy(), value
            self.gains[working] = self._newton(working, penalty)
            for halvings in range(_MAX_HALVINGS + 1):
                if halvings:  # the preconditioner misled, so trust it less from here on
                    self.gains, settled = (self.gains + before) / 2, max(settled / 4, 1e-5)
                self._refactor()
                value = self._settle(settled) + self._value(penalty)
                if value <= lowest * (1 + 1e-5):
                    break
        gains = self.gains.astype(np.float32)
        return {k: gains[k] * self._products[k] * self._weights[k] for k in self._active()}

    def _against(self, rows: Floats, k: int) -> Floats:
        return (self.blocks.atoms[k] @ rows.T).T  # BLAS is quicker with the long side first

    def _image(self, products: Floats, k: int) -> Floats:
        return (products * self._weights[k]) @ self.blocks.atoms[k]

    def _whole_image(self, k: int) -> Floats:
        """``A_k D_k`` over the gain. It is kept up to date for as long as the class is in use."""
        if k not in self._images:
            self._images[k] = self._image(self._products[k], k)
        return self._images[k]

    def _active(self) -> list[int]:
        return np.flatnonzero(self.gains).tolist()

    def _measure_pulls(self) -> NDArray[np.float64]:
        """``|(R D_k') / P_k|``. At the optimum it is the penalty, or less for an unused class."""
        pairs = zip(self._products, self._weights, strict=True)
        return np.sqrt([float(np.vdot(each.T, (each * weights).T)) for each, weights in pairs])

    def _value(self, penalty: float) -> float:
        """The convex function of the gains, if R has settled."""
        fit = np.vdot(self.residual, self.signals - self.residual / 2)
        return float(fit + self.gains @ (penalty**2 - self._pulls**2) / 2)

    def _unexplained(self) -> Floats:
        """``S - sum_k A_k D_k``, which R equals once it has settled."""
        return self.signals - sum(
            float(self.gains[k]) * self._whole_image(k) for k in self._active()
        )

    def _working_set(self, penalty: float) -> list[int]:
        """The classes in use, and those that most want to join."""
        active, outside = (
            self._active(),
            np.flatnonzero((self.gains == 0) & (self._pulls > penalty)),
        )
        joining = outside[np.argsort(-self._pulls[outside])][: max(_NEW_CLASSES, len(active))]
        return active + joining.tolist()

    def _gap(self, penalty: float) -> float:
        """Compare the objective with the dual's, at R shrunk until it is feasible."""
        unexplained = self._unexplained()
        primal = np.vdot(unexplained, unexplained) / 2 + penalty * self.gains @ self._pulls
        feasible = self.residual * np.float32(min(1, penalty / self._pulls.max()))
        return 1 - np.vdot(feasible, self.signals - feasible / 2) / primal

    def _refactor(self) -> None:
        """Take the Cholesky factor of R's system as it would be with P even in each class."""
        change = np.abs(self.gains - self._factored_gains) @ self._typical
        if change > _STALE * self.gains @ self._typical:
            system = np.eye(self.signals.shape[1], dtype=np.float32)
            for k in self._active():
                system += np.float32(self.gains[k] * self._typical[k]) * self.blocks.scatter(k)
            self._factor, self._factored_gains = factorise(system), self.gains.copy()

    def _whiten(self, rows: Floats, *, transpose: bool = False) -> Floats:
        """Divide by the factor, or by its transpose. The two in turn solve the system roughly."""
        return rows if self._factor is None else divide(rows, self._factor, transpose=transpose)

    def _newton(self, working: list[int], penalty: float) -> NDArray[np.float64]:
        """Step towards pulls that equal the penalty, keeping the gains from going negative.

        The step solves for ``1 / pull``, which is nearly linear in the gain.
        """
        rows = [*(self._whole_image(k) for k in working), self._unexplained() - self.residual]
        white = self._whiten(np.concatenate(rows)).reshape(len(rows), -1)
        products = (white @ white.T).astype(float)
        hessian = products[:-1, :-1] + np.diag(1e-5 * products.diagonal()[:-1])
        pulls = self._pulls[working]
        excess = pulls * (pulls - penalty) * np.maximum(pulls / penalty, 1) + products[-1, :-1]
        factor = np.linalg.cholesky(hessian)
        return nnls(factor.T, factor.T @ self.gains[working] + np.linalg.solve(factor, excess))[0]

    def _settle(self, share: float) -> float:
        """Bring R near the solution for the gains, by conjugate gradients on each row.

        Stops at `share` of the squared error. Returns about how much `_value` still lacks.
        """
        active = self._active()
        error, tiny = self._unexplained() - self.residual, np.float32(1e-30)
        direction, previous, goal = np.zeros_like(error), np.float32(1), None
        for _ in range(_MAX_INNER_STEPS):
            white = self._whiten(error)
            size = _row_dots(white, white)[:, None] + tiny
            goal = goal or share * size.sum()
            if size.sum() <= goal:
                break
            direction = self._whiten(white, transpose=True) + size / previous * direction
            products = {k: self._against(direction, k) for k in active}
            images = {k: self._image(products[k], k) for k in active}
            change = direction + sum(float(self.gains[k]) * image for k, image in images.items())
            step, previous = size / (_row_dots(direction, change)[:, None] + tiny), size
            self.residual += step * direction
            error -= step * change
            for k in active:
                self._products[k] += step * products[k]
                self._images[k] += step * images[k]
        for k in np.flatnonzero(self.gains == 0).tolist():
            self._products[k] = self._against(self.residual, k)
        self._images = {k: self._images[k] for k in active}
        self._pulls = self._measure_pulls()
        return float(size.sum()) / 2
