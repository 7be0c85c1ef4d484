"""Shortening descriptors: a square root, then principal components."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lu, qr
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, unit_rows
from actionboe.core.errors import check_number
from actionboe.core.stage import Transformer
from actionboe.features.features import (
    MEMORY_BUDGET,
    AnyFeatures,
    Features,
    StoredFeatures,
    check_features,
    check_length,
    map_features,
    sample_features,
)
from actionboe.numerics.jit import kernel

_EXACT_UP_TO = 512  # longer descriptors make a full eigendecomposition the slowest stage


def signed_root(values: NDArray[Any]) -> Floats:
    """Take square roots, keeping signs. Distances between histograms become Hellinger's."""
    if values.dtype == np.float16:  # NumPy converts these one at a time
        roots = np.empty(values.shape, np.float32)
        _look_up(_half_roots(), values.flatten().view(np.uint16), roots.reshape(-1))
        return roots
    return np.copysign(np.sqrt(np.abs(values), dtype=np.float32), values, dtype=np.float32)


@cache
def _half_roots() -> Floats:
    with np.errstate(invalid="ignore"):
        return signed_root(np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32))


@kernel
def _look_up(table: Floats, keys: NDArray[np.uint16], out: Floats) -> None:
    for i in range(keys.size):
        out[i] = table[keys[i]]


def _leading_subspace(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Find a basis for most of the rows' scatter by randomised iteration, and the scatter in it."""
    size = rows.shape[1]
    scatter = rows.T @ rows if size < min(len(rows), 12 * count) else None  # if that is less work

    def spread(basis: Floats) -> Floats:
        return rows.T @ (rows @ basis) if scatter is None else scatter @ basis

    basis = rng.standard_normal((size, count), np.float32)
    for _ in range(2):
        basis = lu(spread(basis), permute_l=True, check_finite=False)[0]
    basis = qr(spread(basis), mode="economic", check_finite=False)[0]
    return basis, basis.T @ spread(basis)


def principal_axes(
    points: Floats, count: int, whitening: float, rng: np.random.Generator, mirror: Any = None
) -> tuple[Floats, Floats]:
    """Return the mean and the (d, count) projection onto the axes of most variance.

    Each axis is divided by its standard deviation to the power `whitening`. With `mirror`, a
    permutation of the columns, the points count both as they are and permuted.
    """
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    mean = mean if mirror is None else (mean + mean[mirror]) / 2
    centred, size = points - mean, points.shape[1]
    count, basis = min(count, size), None
    if mirror is None and size > max(_EXACT_UP_TO, 2 * count):
        basis, scatter = _leading_subspace(centred, count + 32, rng)
    else:
        scatter = centred.T @ centred
    covariance = scatter.astype(np.float64) / len(points)
    if mirror is not None:
        covariance = (covariance + covariance[np.ix_(mirror, mirror)]) / 2
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    # Axes that few points hardly span must not be blown up.
    variances = np.maximum(variances, 1e-4 * variances[0] + 1e-12)
    axes = axes * variances ** (-whitening / 2)
    return mean, np.ascontiguousarray(axes if basis is None else basis @ axes, np.float32)


class RootPCA(Transformer):
    """Takes the square root of descriptors, projects them by PCA and scales them to unit length.

    Parameters
    ----------
    n_components : int, default=256
    whitening : float, default=0.5
        0 keeps each axis's variance, and 1 makes them all equal.
    max_samples : int, default=8000
        Descriptors to fit on, drawn evenly from the clips.
    random_state : int or None, default=0
    """

    n_components: int = 256
    whitening: float = 0.5
    max_samples: int = 8000
    random_state: int | None = 0

    def check(self) -> None:
        check_number("n_components", self.n_components, 1, 4096, whole=True)
        check_number("whitening", self.whitening, 0, 1)
        check_number("max_samples", self.max_samples, 2, 200_000, whole=True)

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Learn the projection from a list of `Features`."""
        self.check()
        rng = np.random.default_rng(self.random_state)
        sample = np.concatenate(
            [part.descriptors for part in sample_features(X, self.max_samples, rng)]
        )
        self.mean_, self.projection_ = principal_axes(
            signed_root(sample), self.n_components, self.whitening, rng
        )
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Return each clip's `Features` with shortened descriptors; of very many, stand-ins."""
        check_is_fitted(self)
        clips, projection = check_features(X), self.projection_
        shorten = partial(_shorten, projection, self.mean_ @ projection)
        if sum(map(len, clips)) * projection[0].nbytes <= MEMORY_BUDGET:
            return map_features(shorten, clips)
        return [StoredFeatures(partial(shorten, clip), len(clip)) for clip in clips]


def _shorten(projection: Floats, offset: Floats, stored: AnyFeatures) -> Features:
    clip = stored.load()
    check_length(clip, len(projection))
    descriptors = unit_rows(signed_root(clip.descriptors) @ projection - offset)
    return replace(clip, descriptors=descriptors, channels=None, mirror=None)
