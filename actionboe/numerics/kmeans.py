"""k-means clustering."""

import numpy as np
from numpy.typing import ArrayLike

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_number
from actionboe.numerics.jit import kernel
from actionboe.numerics.nearest import NearestCentres, Rounded

MAX_CENTRES = 100_000
_SEEDING_ROUNDS = 8


def k_means(
    points: ArrayLike,
    k: int,
    *,
    max_iter: int = 25,
    tol: float = 2e-3,
    random_state: int | np.random.Generator | None = 0,
) -> tuple[Floats, Indices]:
    """Cluster points by Lloyd's algorithm.

    Parameters
    ----------
    points : array-like of shape (n, d)
        What to cluster.
    k : int
        Fewer centres come back where there are fewer distinct points; none is empty.
    max_iter : int
        The most steps.
    tol : float, default=2e-3
        Stop when a step lowers the summed squared distances by less than this share.
    random_state : int or Generator
        Seeds the first centres.

    Returns
    -------
    centres : ndarray of shape (k, d)
        The mean of each cluster.
    members : ndarray of shape (n,)
        The cluster of each point.
    """
    check_number("k", k, 1, MAX_CENTRES, whole=True)
    check_number("max_iter", max_iter, 1, 10_000, whole=True)
    rounded = Rounded(points)
    if len(rounded.vectors) == 0:
        raise InputError("cannot cluster no points")
    members, costs = _seed(rounded, k, np.random.default_rng(random_state))
    for _ in range(max_iter):
        before = costs.sum(dtype=np.float64)
        centres, _ = cluster_means(rounded.vectors, members)
        found, costs = NearestCentres(centres).search(rounded)
        members = found[:, 0]
        if costs.sum(dtype=np.float64) >= (1 - tol) * before:
            break
    return cluster_means(rounded.vectors, members)


def _seed(points: Rounded, k: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Draw seeds by squared distance as k-means++ does, but in batches, one search for each."""
    count = len(points.vectors)
    members, costs = np.zeros(count, np.int64), np.full(count, np.inf, np.float32)
    weights, chosen = np.ones(count), 0
    for rounds_left in range(_SEEDING_ROUNDS, 0, -1):
        size = min(-(-(k - chosen) // rounds_left), int(np.count_nonzero(weights)))
        if size == 0:
            break
        seeds = rng.choice(count, size, replace=False, p=weights / weights.sum())
        found, new_costs = NearestCentres(points.vectors[seeds]).search(points)
        members = np.where(new_costs[:, 0] < costs, found[:, 0] + chosen, members)
        costs = np.minimum(costs, new_costs[:, 0])
        weights, chosen = costs.astype(np.float64), chosen + size
    return members, costs


def cluster_means(points: Floats, members: Indices) -> tuple[Floats, Indices]:
    """Average each cluster. Returns the means, and `members` renumbered without empty clusters."""
    sizes = np.bincount(members)
    sums = np.zeros((len(sizes), points.shape[1]))
    _add_rows(points, np.ascontiguousarray(members), sums)
    used = sizes > 0
    return (sums[used] / sizes[used, None]).astype(np.float32), (np.cumsum(used) - 1)[members]


@kernel
def _add_rows(points: Floats, members: Indices, sums: np.ndarray) -> None:
    for i in range(len(points)):
        point, total = points[i], sums[members[i]]
        for j in range(point.size):
            total[j] += point[j]
