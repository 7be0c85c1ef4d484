"""The locality-weighted group lasso that LGSR solves (MSPC-LC, equation 24).

The problem is ``min |S - sum_k A_k D_k|^2 / 2 + penalty sum_k |P_k . A_k|``, with a signal in each
row of S, an atom in each row of D_k, and their distances in P_k. At the optimum
``A_k = eta_k (R D_k') / P_k^2``, where R is the residual, so one number eta for each class decides
everything. Given those multipliers, R solves a linear system; they minimise a smooth convex
function, by Newton's method over an active set: the classes whose multiplier is not 0.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from actionboe.core.arrays import Floats
from actionboe.core.equations import apply_equation
from actionboe.core.parallel import check_cancelled
from actionboe.numerics.cholesky import divide, factorise

NEAREST = 0.1
"""The floor on a distance in P, as a share of the signals' typical length."""
_NEW_CLASSES = 4  # that may always join the active set at once
_STALE = 0.15  # a change in the multipliers that calls for a new preconditioner
_INNER_TOLERANCE = 0.1  # the share of its squared error that a step may leave in R
_MOST_GRAM_ATOMS = 4096
_MAX_STEPS = 100
_MAX_HALVINGS = 4
_MAX_INNER_STEPS = 50


def _row_dots(a: Any, b: Any) -> Any:
    return np.einsum("...i,...i->...", a, b)


class Blocks:
    """Each class's atoms, with the products that every clip's problem needs, made on first use.

    `scales` are a factor on each class's P_k.
    """

    def __init__(self, atoms: Sequence[Floats], scales: Any = 1) -> None:
        self.atoms, self.scales = atoms, np.broadcast_to(np.float32(scales), len(atoms))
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

    `weigh` turns one class's distances into P_k, which is otherwise the distances themselves.

    Attributes
    ----------
    largest_penalty : float
        The least penalty that makes every coefficient zero.
    """

    def __init__(
        self, signals: Floats, blocks: Blocks, weigh: Callable[..., Any] | None = None
    ) -> None:
        self.signals, self.blocks = signals, blocks
        self.multipliers, self.residual = np.zeros(len(blocks.atoms)), signals.copy()
        squares = _row_dots(signals, signals)[:, None]
        floor = np.float32(NEAREST**2) * squares.mean()
        self._correlations = [
            self._correlate(signals, k) for k in range(len(blocks.atoms))
        ]  # R D_k'
        self._weights = [  # 1 / P_k^2
            1 / np.maximum(squares + atom_squares - 2 * products, floor)
            for atom_squares, products in zip(blocks.squares, self._correlations, strict=True)
        ]
        if weigh is not None:
            for weights in self._weights:
                given = apply_equation("block_weights", weigh, weights**-0.5, shape=weights.shape)
                weights[:] = np.clip(np.abs(given), 1e-6, 1e6) ** -2
        for k in np.flatnonzero(blocks.scales != 1):
            self._weights[k] /= blocks.scales[k] ** 2
        self._typical = np.array([weights.mean() for weights in self._weights])
        self._reconstructions: dict[int, Floats] = {}
        self._factor: Floats | None = None
        self._factored = self.multipliers.copy()
        self._gradient_norms = self._measure_gradients()
        self.largest_penalty = float(self._gradient_norms.max())

    def solve(self, penalty: float, tol: float = 1e-3) -> dict[int, Floats]:
        """Return ``A_k`` for each class in use, to a duality gap of `tol` times the objective."""
        value, inner_tol = np.inf, _INNER_TOLERANCE
        for _ in range(_MAX_STEPS):
            check_cancelled()
            working = self._working_set(penalty)
            if len(working) == 0 or self._gap(penalty) <= tol:
                break
            before, lowest = self.multipliers.copy(), value
            self.multipliers[working] = self._newton(working, penalty)
            for halvings in range(_MAX_HALVINGS + 1):
                if halvings:  # the preconditioner misled, so trust it less from here on
                    self.multipliers, inner_tol = (
                        (self.multipliers + before) / 2,
                        max(inner_tol / 4, 1e-5),
                    )
                self._refactor()
                value = self._solve_residual(inner_tol) + self._objective(penalty)
                if value <= lowest * (1 + 1e-5):
                    break
        multipliers = self.multipliers.astype(np.float32)
        return {
            k: multipliers[k] * self._correlations[k] * self._weights[k] for k in self._active()
        }

    def _correlate(self, rows: Floats, k: int) -> Floats:
        return (self.blocks.atoms[k] @ rows.T).T  # BLAS is quicker with the long side first

    def _reconstruct(self, products: Floats, k: int) -> Floats:
        return (products * self._weights[k]) @ self.blocks.atoms[k]

    def _reconstruction(self, k: int) -> Floats:
        """``A_k D_k`` over the multiplier. It is kept up to date while the class is active."""
        if k not in self._reconstructions:
            self._reconstructions[k] = self._reconstruct(self._correlations[k], k)
        return self._reconstructions[k]

    def _active(self) -> list[int]:
        return np.flatnonzero(self.multipliers).tolist()

    def _measure_gradients(self) -> NDArray[np.float64]:
        """``|(R D_k') / P_k|``: at the optimum the penalty, or less for an inactive class."""
        pairs = zip(self._correlations, self._weights, strict=True)
        return np.sqrt([float(np.vdot(each.T, (each * weights).T)) for each, weights in pairs])

    def _objective(self, penalty: float) -> float:
        """The convex function of the multipliers, where R solves its system."""
        fit = np.vdot(self.residual, self.signals - self.residual / 2)
        return float(fit + self.multipliers @ (penalty**2 - self._gradient_norms**2) / 2)

    def _true_residual(self) -> Floats:
        """``S - sum_k A_k D_k``, which R equals where it solves its system."""
        return self.signals - sum(
            float(self.multipliers[k]) * self._reconstruction(k) for k in self._active()
        )

    def _working_set(self, penalty: float) -> list[int]:
        """The active set, and the classes that most break the optimality conditions."""
        active, outside = (
            self._active(),
            np.flatnonzero((self.multipliers == 0) & (self._gradient_norms > penalty)),
        )
        joining = outside[np.argsort(-self._gradient_norms[outside])][
            : max(_NEW_CLASSES, len(active))
        ]
        return active + joining.tolist()

    def _gap(self, penalty: float) -> float:
        """Compare the objective with the dual's, at R shrunk until it is feasible."""
        residual = self._true_residual()
        primal = np.vdot(residual, residual) / 2 + penalty * self.multipliers @ self._gradient_norms
        feasible = self.residual * np.float32(min(1, penalty / self._gradient_norms.max()))
        return 1 - np.vdot(feasible, self.signals - feasible / 2) / primal

    def _refactor(self) -> None:
        """Take the Cholesky factor of R's system as it would be with P even in each class."""
        change = np.abs(self.multipliers - self._factored) @ self._typical
        if change > _STALE * self.multipliers @ self._typical:
            system = np.eye(self.signals.shape[1], dtype=np.float32)
            for k in self._active():
                system += np.float32(self.multipliers[k] * self._typical[k]) * self.blocks.scatter(
                    k
                )
            self._factor, self._factored = factorise(system), self.multipliers.copy()

    def _precondition(self, rows: Floats, *, transpose: bool = False) -> Floats:
        """Divide by the factor, or by its transpose. The two in turn solve the system roughly."""
        return rows if self._factor is None else divide(rows, self._factor, transpose=transpose)

    def _newton(self, working: list[int], penalty: float) -> NDArray[np.float64]:
        """Step towards gradient norms that equal the penalty, with no multiplier below 0.

        The step solves for ``1 / norm``, which is nearly linear in the multiplier.
        """
        rows = [*(self._reconstruction(k) for k in working), self._true_residual() - self.residual]
        scaled = self._precondition(np.concatenate(rows)).reshape(len(rows), -1)
        products = (scaled @ scaled.T).astype(float)
        hessian = products[:-1, :-1] + np.diag(1e-5 * products.diagonal()[:-1])
        norms = self._gradient_norms[working]
        excess = norms * (norms - penalty) * np.maximum(norms / penalty, 1) + products[-1, :-1]
        factor = np.tril(factorise(hessian))
        return nnls(
            factor.T, factor.T @ self.multipliers[working] + divide(excess[None], factor)[0]
        )[0]

    def _solve_residual(self, share: float) -> float:
        """Bring R near the solution for the multipliers, by conjugate gradients on each row.

        Stops at `share` of the squared error. Returns about how much `_objective` still lacks.
        """
        active = self._active()
        error, tiny = self._true_residual() - self.residual, np.float32(1e-30)
        direction, previous, goal = np.zeros_like(error), np.float32(1), None
        for _ in range(_MAX_INNER_STEPS):
            scaled = self._precondition(error)
            size = _row_dots(scaled, scaled)[:, None] + tiny
            goal = goal or share * size.sum()
            if size.sum() <= goal:
                break
            direction = self._precondition(scaled, transpose=True) + size / previous * direction
            products = {k: self._correlate(direction, k) for k in active}
            parts = {k: self._reconstruct(products[k], k) for k in active}
            change = direction + sum(float(self.multipliers[k]) * part for k, part in parts.items())
            step, previous = size / (_row_dots(direction, change)[:, None] + tiny), size
            self.residual += step * direction
            error -= step * change
            for k in active:
                self._correlations[k] += step * products[k]
                self._reconstructions[k] += step * parts[k]
        for k in np.flatnonzero(self.multipliers == 0).tolist():
            self._correlations[k] = self._correlate(self.residual, k)
        self._reconstructions = {k: self._reconstructions[k] for k in active}
        self._gradient_norms = self._measure_gradients()
        return float(size.sum()) / 2
