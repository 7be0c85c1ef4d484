"""Cholesky factors and their solves, free of the GIL, which SciPy's own wrappers hold.

A factor is the lower triangle L of a C-contiguous float32 or float64 array; the rest is ignored.
LAPACK reads that by columns, and so sees the upper triangle L'.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(library: str, name: str, dtype: Any, *arguments: Any) -> None:
    """Call a Fortran routine, which takes even its numbers and letters by address."""
    arrays = [np.asarray(a, np.intc if isinstance(a, int) else None) for a in arguments]
    routine = _routine(library, {"f": "s", "d": "d"}[dtype.char] + name, len(arrays))
    routine(*(array.ctypes.data for array in arrays))


def factorise(system: NDArray[Any]) -> NDArray[Any]:
    """Return L with ``L @ L.T == system``, in the memory of a C-contiguous `system`."""
    factor, size, status = np.require(system, None, ["C", "W"]), len(system), np.zeros(1, np.intc)
    _call("lapack", "potrf", factor.dtype, b"U", size, factor, size, status)
    if status[0]:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return factor


def divide(rows: NDArray[Any], factor: NDArray[Any], *, transpose: bool = False) -> NDArray[Any]:
    """Solve ``L x = row`` for each row, or ``L.T x = row``."""
    out, size = np.array(rows, factor.dtype, order="C").reshape(len(rows), len(factor)), len(factor)
    modes, one = (b"L", b"U", b"N" if transpose else b"T", b"N"), np.ones(1, factor.dtype)
    _call("blas", "trsm", factor.dtype, *modes, size, len(out), one, factor, size, out, size)
    return out


def solve(rows: NDArray[Any], factor: NDArray[Any]) -> NDArray[Any]:
    """Solve ``L L' x = row`` for each row."""
    return divide(divide(rows, factor), factor, transpose=True)


def invert(factor: NDArray[Any]) -> NDArray[Any]:
    """Return the inverse of L, in the memory of `factor`, with zeros above the diagonal."""
    size, status = len(factor), np.zeros(1, np.intc)
    _call("lapack", "trtri", factor.dtype, b"U", b"N", size, factor, size, status)
    for i, row in enumerate(factor):
        row[i + 1 :] = 0
    return factor
