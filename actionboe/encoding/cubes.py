"""The spatio-temporal cube around a word, and its density (D-STBoE, section 3.4.1)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_number
from actionboe.numerics.jit import kernel


def _dense_x(dt: Any, dy: Any, dx: Any, cube_size: Any) -> Any:
    """DenseX of equation 6: whether a point at this offset from a word lies in its cube."""
    return (abs(dt + dt) <= cube_size) & (abs(dy + dy) <= cube_size) & (abs(dx + dx) <= cube_size)


_compiled_dense_x = kernel(_dense_x, inline=True)


def in_cube(word_positions: Floats, point_positions: Floats, cube_size: float = 5) -> NDArray[Any]:
    """Say which points lie in each word's cube, faces included (D-STBoE, equation 6).

    Parameters
    ----------
    word_positions : ndarray of shape (n_words, 3)
        The cubes' centres, as (t, y, x).
    point_positions : ndarray of shape (n_points, 3)
        In the same unit.
    cube_size : float, default=5
        The cubes' side, in that unit too.

    Returns
    -------
    inside : ndarray of shape (n_words, n_points), bool

    Examples
    --------
    >>> ab.in_cube(np.array([[0, 0, 0]]), np.array([[2, -2, 1], [0, 3, 0]]))
    array([[ True, False]])
    """
    dt, dy, dx = (word_positions[:, None, k] - point_positions[:, k] for k in range(3))
    return _dense_x(dt, dy, dx, cube_size)


def cube_densities(centres: ArrayLike, points: ArrayLike, cube_size: float) -> Indices:
    """Count the points in the cube around each centre (D-STBoE, equation 6).

    This is the sum of `in_cube` over the points, without the memory that it takes.

    Parameters
    ----------
    centres : array-like of shape (n_centres, 3)
        As (t, y, x).
    points : array-like of shape (n_points, 3)
        In the same unit.
    cube_size : float
        The cubes' side, in that unit too.

    Returns
    -------
    densities : ndarray of shape (n_centres,)
    """
    check_number("cube_size", cube_size, 0, 1e9)
    centres, points = np.array(centres, np.float32, order="C"), np.asarray(points, np.float32)
    if centres.shape[1:] != (3,) or points.shape[1:] != (3,):
        raise InputError(
            f"need centres and points of shape (n, 3); got {centres.shape} and {points.shape}"
        )
    counts = np.zeros(len(centres), np.int64)
    _scan_cubes(centres, points.T.copy(), np.float32(cube_size), counts, np.empty(0, np.int64))
    return counts


def cube_members(centres: Floats, points: Floats, cube_size: float, densities: Indices) -> Indices:
    """List the points in each cube, cube by cube, given their `cube_densities`."""
    members = np.empty(densities.sum(), np.int64)
    _scan_cubes(centres, points.T.copy(), np.float32(cube_size), densities, members)
    return members


@kernel  # no fastmath: the comparison on a face must be exact
def _scan_cubes(
    centres: Floats, axes: Floats, cube_size: float, counts: Indices, inside: Indices
) -> None:
    """Count each cube's points and, if `inside` has room for them, list them cube by cube."""
    t, y, x, listed = axes[0], axes[1], axes[2], 0
    for i in range(len(centres)):
        ct, cy, cx = centres[i, 0], centres[i, 1], centres[i, 2]
        count = 0
        for j in range(t.size):
            is_in = _compiled_dense_x(t[j] - ct, y[j] - cy, x[j] - cx, cube_size)
            if inside.size and is_in:
                inside[listed + count] = j
            count += is_in
        counts[i], listed = count, listed + count
