"""Locality-constrained codes, and locality-sensitive dictionary learning (MSPC-LC, 2.2)."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from actionboe.core.arrays import Floats, Indices
from actionboe.core.equations import apply_equation
from actionboe.core.errors import check_number
from actionboe.core.parallel import check_cancelled
from actionboe.numerics.cholesky import factorise, solve
from actionboe.numerics.jit import kernel
from actionboe.numerics.kmeans import k_means
from actionboe.numerics.nearest import NearestCentres, Rounded, squared_distance

MAX_ATOMS = 4096
LLC_RIDGE = 1e-4
_SOLVE_WORK = 2**30  # multiplications between chances to be interrupted


def locality_codes(
    points: ArrayLike | Rounded,
    atoms: NearestCentres,
    n_neighbours: int,
    locality: float,
    ridge: float = 0.0,
    weigh: Callable[[Floats], Floats] | None = None,
) -> tuple[sparse.csr_array, float]:
    """Minimise ``|f - Dc|^2 + locality |p . c|^2`` with ``sum(c) = 1``, on the nearest atoms.

    This is equation 9. ``p`` holds the distances from the point ``f`` to the atoms, or what
    `weigh` makes of them. `ridge` adds that share of the summed squared distances to each
    ``locality p^2``; LLC uses it alone, and one neighbour gives VQ (equation 6).

    Returns the (points, atoms) codes and the mean of the minima.
    """
    n_atoms, size = atoms.centres.shape
    k = min(int(n_neighbours), n_atoms)
    found, squares = atoms.search(points, k)
    adaptors = squares  # p^2
    if weigh is not None and len(squares):
        adaptors = apply_equation("locality_weights", weigh, np.sqrt(squares), shape=squares.shape)
        adaptors = np.minimum(np.abs(adaptors), 1e15) ** 2
    weights, system = np.empty_like(squares), np.empty((k + 1, k))
    penalties, cost, step = (float(locality), float(ridge)), 0.0, _SOLVE_WORK // (k * k * size) + 1
    for start in range(0, len(found), step):
        check_cancelled()
        part = slice(start, start + step)
        nearest = (found[part], squares[part], adaptors[part])
        cost += _solve(atoms.centres, *nearest, *penalties, system, weights[part])
    starts = np.arange(0, found.size + 1, k, dtype=np.int32)
    entries = (weights.ravel(), found.astype(np.int32).ravel(), starts)
    return sparse.csr_array(entries, (len(found), n_atoms)), cost / max(len(found), 1)


@kernel(fastmath={"contract"})
def _solve(
    atoms: Floats,
    found: Indices,
    squares: Floats,
    adaptors: Floats,
    locality: float,
    ridge: float,
    system: NDArray[np.float64],
    weights: Floats,
) -> float:
    """Solve ``(Z Z' + diagonal) c = 1`` by Cholesky, where ``Z`` is the atoms less the point.

    The systems are so small that a call to LAPACK for each would cost more than the solve.
    The ones ride along as a last row of `system`, and its diagonal holds reciprocals.
    """
    k, cost = found.shape[1], 0.0
    for n in range(len(found)):
        near, square, code = found[n], squares[n], system[k]
        trace = 0.0
        for i in range(k):
            trace += square[i]
        floor = (ridge + 1e-7) * trace + 1e-30  # a point may lie on an atom, or on several
        for i in range(k + 1):
            for j in range(min(i + 1, k)):
                if i == k:
                    value = 1.0
                elif i == j:
                    value = square[i] + locality * adaptors[n, i] + floor
                else:  # the law of cosines gives Z Z' without forming Z
                    apart = squared_distance(atoms[near[i]], atoms[near[j]])
                    value = 0.5 * (np.float64(square[i]) + square[j] - apart)
                for m in range(j):
                    value -= system[i, m] * system[j, m]
                system[i, j] = 1 / np.sqrt(max(value, floor)) if i == j else value * system[j, j]
        whole = 0.0
        for i in range(k - 1, -1, -1):
            for j in range(i + 1, k):
                code[i] -= system[j, i] * code[j]
            code[i] *= system[i, i]
            whole += code[i]
        for i in range(k):
            weights[n, i] = code[i] / whole
        cost += 1 / whole
    return cost


def best_atoms(points: Floats, codes: Any, atoms: Floats, locality: float) -> Floats:
    """Minimise the objective of `locality_codes` over the atoms (equation 11). Unused ones stay."""
    squared = codes.copy()
    squared.data **= 2
    usage = squared.sum(axis=0)
    # A slight ridge about the old atoms holds the unused ones, and keeps the system definite.
    ridge = 1e-4 * usage + 1e-6
    system = (codes.T @ codes).toarray().astype(float) + np.diag(locality * usage + ridge)
    squared.data = codes.data + np.float32(locality) * squared.data
    targets = squared.T @ points + ridge[:, None] * atoms
    return np.ascontiguousarray(solve(targets.T, factorise(system)).T, np.float32)


def lsdl_steps(
    points: Floats, atoms: Floats, n_neighbours: int, locality: float
) -> Iterator[tuple[Floats, float]]:
    """Yield `atoms` and then better ones, each with its objective, for as long as that falls."""
    rounded, lowest = Rounded(points), np.inf
    while True:
        codes, cost = locality_codes(rounded, NearestCentres(atoms), n_neighbours, locality)
        if cost >= lowest:  # possible because a point's nearest atoms change
            return
        yield atoms, cost
        atoms, lowest = best_atoms(rounded.vectors, codes, atoms, locality), cost


def learn_dictionary(
    points: ArrayLike,
    n_atoms: int,
    *,
    n_neighbours: int = 5,
    locality: float = 0.3,
    max_iter: int = 4,
    random_state: Any = 0,
) -> Floats:
    """Learn atoms by LSDL (MSPC-LC, equation 11), starting from k-means.

    Parameters
    ----------
    points : array-like of shape (n, d)
        The vectors that the atoms are to rebuild.
    n_atoms : int
        With no more points than this, the points themselves are the best atoms.
    n_neighbours : int, default=5
        The nearest atoms that may take part in a point's code.
    locality : float, default=0.3
        The weight of ``|p . c|^2`` beside the squared error, ``p`` the distances to the atoms.
    max_iter : int, default=4
        Steps of LSDL. 0 leaves the centres of k-means.
    random_state : int or Generator, default=0
        Seeds k-means.

    Returns
    -------
    atoms : ndarray of shape (n_atoms or fewer, d)
    """
    check_number("n_atoms", n_atoms, 1, MAX_ATOMS, whole=True)
    check_number("n_neighbours", n_neighbours, 1, MAX_ATOMS, whole=True)
    check_number("locality", locality, 1e-4, 1e4)
    check_number("max_iter", max_iter, 0, 1000, whole=True)
    points = np.ascontiguousarray(points, np.float32)
    if points.ndim == 2 and 0 < len(points) <= n_atoms:
        return points.copy()
    atoms = k_means(points, n_atoms, tol=1e-2, random_state=random_state)[0]
    steps = lsdl_steps(points, atoms, n_neighbours, locality)
    for better, _ in islice(steps, max_iter + 1 if max_iter else 0):
        atoms = better
    return atoms
