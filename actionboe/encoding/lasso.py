"""The lasso for many signals over one dictionary, for MSPC-LC's baselines (4.3 and 4.5)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from actionboe.core.arrays import Floats, Indices
from actionboe.core.parallel import check_cancelled
from actionboe.numerics.jit import kernel

_SCRATCH = 2**20  # floats in one block of codes
_MOST_WORKING = 1024
_MAX_ROUNDS = 60
_MAX_SWEEPS = 1000
_INNER_TOLERANCE = np.float32(0.1)


def lasso_codes(
    signals: Floats,
    atoms: Floats,
    penalty: Any,
    *,
    start: Any = None,
    gram: Floats | None = None,
    tol: float = 2e-2,
) -> sparse.csr_array:
    """Minimise ``|s - a D|^2 / 2 + penalty |a|_1`` for each row ``s`` of `signals`.

    One matrix product gives the correlations of all residuals with all atoms, which are minus the
    gradient. The atoms that most break the optimality conditions join a signal's working set,
    which coordinate descent solves by soft thresholding.

    Parameters
    ----------
    signals : ndarray of shape (n, d)
    atoms : ndarray of shape (n_atoms, d)
    penalty : float or ndarray of shape (n,)
    start : sparse array of shape (n, n_atoms), optional
        Codes to start from.
    gram : ndarray of shape (n_atoms, n_atoms), optional
        ``atoms @ atoms.T`` in float32. Without it, each working set's part is computed.
    tol : float, default=2e-2
        How far the optimality conditions may be broken, as a share of the penalty.
    """
    signals, atoms = (np.ascontiguousarray(each, np.float32) for each in (signals, atoms))
    penalties = np.full(len(signals), penalty, np.float32)
    gram = np.zeros((0, 0), np.float32) if gram is None else gram
    most = min(len(atoms), 2 * atoms.shape[1] + 16, _MOST_WORKING)
    scratch = np.empty(most, np.int64), np.empty((most + 3) * most, np.float32)
    step = min(_SCRATCH // len(atoms) + 1, 256)
    blocks = []
    for first in range(0, max(len(signals), 1), step):
        part = slice(first, first + step)
        residuals = signals[part].copy()
        codes = np.zeros((len(residuals), len(atoms)), np.float32)
        if start is not None:
            codes[:] = start[part].toarray()
            residuals -= start[part] @ atoms
        unsolved = np.arange(len(codes))
        for _ in range(_MAX_ROUNDS):
            check_cancelled()
            rows = residuals[unsolved]
            # For a few rows, BLAS is much quicker with the long side first.
            correlations = (atoms @ rows.T).T.copy() if len(rows) < 32 else rows @ atoms.T
            problem = (atoms, gram, penalties[part], np.float32(tol), codes, residuals)
            unsolved = unsolved[: _improve(*problem, unsolved, correlations, *scratch)]
            if len(unsolved) == 0:
                break
        places = np.flatnonzero(codes != 0).astype(np.int32)
        starts = np.searchsorted(places, np.arange(len(codes) + 1) * len(atoms)).astype(np.int32)
        entries = (codes.ravel()[places], places % len(atoms), starts)
        blocks.append(sparse.csr_array(entries, codes.shape))
    return sparse.vstack(blocks, "csr") if len(blocks) > 1 else blocks[0]


@kernel(fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> np.float32:
    product = np.float32(0)
    for j in range(a.size):
        product += a[j] * b[j]
    return product


@kernel(fastmath={"contract"}, inline=True)
def _subtract(target: Floats, factor: float, row: Floats) -> None:
    for j in range(row.size):
        target[j] -= factor * row[j]


@kernel(inline=True)
def _violation(weight: float, correlation: float, penalty: float) -> float:
    if weight == 0:
        return abs(correlation) - penalty
    return abs(correlation - penalty) if weight > 0 else abs(correlation + penalty)


@kernel
def _choose(
    code: Floats,
    correlations: Floats,
    penalty: float,
    tolerance: float,
    chosen: Indices,
    excess: Floats,
) -> int:
    """Fill `chosen` with the atoms in use and the worst of the rest. Gives 0 at the optimum."""
    used, is_optimal = 0, True
    for j in range(code.size):
        if code[j] != 0 and used < chosen.size:
            chosen[used] = j
            used += 1
            is_optimal &= _violation(code[j], correlations[j], penalty) <= tolerance
    count, room, bar = (
        used,
        min(2 * used + max(chosen.size // 10, 16), chosen.size),
        penalty + tolerance,
    )
    for j in range(code.size if room > used else 0):
        if abs(correlations[j]) > bar and code[j] == 0:
            count = min(count + 1, room)
            place = count - 1
            while place > used and excess[place - 1] < abs(correlations[j]):
                chosen[place], excess[place] = chosen[place - 1], excess[place - 1]
                place -= 1
            chosen[place], excess[place] = j, abs(correlations[j])
            if count == room:
                bar = excess[count - 1]
    return 0 if is_optimal and count == used else count


@kernel
def _descend(
    gram: Floats, weights: Floats, correlations: Floats, penalty: float, tolerance: float
) -> None:
    """Run coordinate descent until a sweep meets no violation above `tolerance`."""
    count = weights.size
    for _ in range(_MAX_SWEEPS):
        is_optimal = True
        for i in range(count):
            violation = _violation(weights[i], correlations[i], penalty)
            if violation > tolerance / 2:
                is_optimal &= violation <= tolerance
                square = gram[i * count + i]
                unshrunk = correlations[i] + square * weights[i]
                weight = (unshrunk - min(max(unshrunk, -penalty), penalty)) / square
                _subtract(correlations, weight - weights[i], gram[i * count : (i + 1) * count])
                weights[i] = weight
        if is_optimal:
            return


@kernel
def _improve(
    atoms: Floats,
    whole_gram: Floats,
    penalties: Floats,
    tol: float,
    codes: Floats,
    residuals: Floats,
    unsolved: NDArray[np.intp],
    all_correlations: Floats,
    chosen: Indices,
    floats: Floats,
) -> int:
    """Solve a working set for each unsolved signal. Moves those that changed to the front."""
    most, changed = chosen.size, 0
    for row in range(unsolved.size):
        n = unsolved[row]
        code, penalty = codes[n], penalties[n]
        count = _choose(code, all_correlations[row], penalty, tol * penalty, chosen, floats)
        weights, correlations, gram = (
            floats[:count],
            floats[most : most + count],
            floats[2 * most :],
        )
        for i in range(count):
            weights[i], correlations[i] = code[chosen[i]], all_correlations[row, chosen[i]]
            if whole_gram.size:
                known, line = whole_gram[chosen[i]], gram[i * count :]
                for j in range(count):
                    line[j] = known[np.uint32(chosen[j])]
            else:
                atom = atoms[chosen[i]]
                for j in range(i + 1):
                    gram[i * count + j] = gram[j * count + i] = _dot(atom, atoms[chosen[j]])
        # While atoms that are far from optimal keep joining, a rough solution will do.
        tolerance = tol * penalty * np.float32(0.7)
        for i in range(count):
            tolerance = max(
                tolerance, _violation(weights[i], correlations[i], penalty) * _INNER_TOLERANCE
            )
        _descend(gram, weights, correlations, penalty, tolerance)
        for i in range(count):
            if weights[i] != code[chosen[i]]:
                _subtract(residuals[n], weights[i] - code[chosen[i]], atoms[chosen[i]])
                code[chosen[i]] = weights[i]
        if count:
            unsolved[changed] = n
            changed += 1
    return changed
