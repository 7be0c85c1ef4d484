"""Shortening descriptors: a square root, then principal components."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lu, qr
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.stage import Transformer
from actionboe.encoding.deferred import map_or_defer
from actionboe.features.features import (
    MEMORY_BUDGET,
    Features,
    check_features,
    check_length,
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


def _spanned_subspace(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """Do the same for a few long rows, exactly, from their products with each other."""
    squares, mixes = (each[..., -count:] for each in np.linalg.eigh(rows @ rows.T))
    is_real = squares > max(1e-6 * squares[-1], 0)  # the rest is rounding
    mixes = mixes * np.divide(1, np.sqrt(abs(squares)), np.zeros_like(squares), where=is_real)
    return (mixes.T @ rows).T, np.diag(squares)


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
    if mirror is None and count <= len(points) <= min(size // 4, 2 * _EXACT_UP_TO):
        basis, scatter = _spanned_subspace(centred, count)
    elif mirror is None and size > max(_EXACT_UP_TO, 2 * count):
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


def _paired_axes(
    points: Floats, mirror: Indices, count: int, whitening: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Indices]:
    """Give `principal_axes` of the points and their mirror images, and the mirror of the result.

    Half the axes come from the even part of the points, which mirroring keeps, and half from the
    odd part, which it negates. The sum and the difference of one of each then swap places.
    """
    size = len(mirror)
    left, alone = (np.flatnonzero(test(np.arange(size), mirror)) for test in (np.less, np.equal))
    right, count = mirror[left], min(count, size)
    if not np.array_equal(mirror[mirror], np.arange(size)):
        raise InputError(
            "Features.mirror must swap values in pairs: twice over, it changes nothing"
        )
    n_pairs, half = min(count // 2, len(left)), np.float32(np.sqrt(0.5))
    lefts, rights = half * points.take(left, axis=1), half * points.take(right, axis=1)
    evens = np.hstack([lefts + rights, points.take(alone, axis=1)])
    even, odd = np.zeros((size, count - n_pairs), np.float32), np.zeros((size, n_pairs), np.float32)
    axes = principal_axes(evens, count - n_pairs, whitening, rng)[1]
    even[left] = even[right] = half * axes[: len(left)]
    even[alone] = axes[len(left) :]
    if n_pairs:
        axes = principal_axes(lefts - rights, n_pairs, whitening, rng)[1]
        odd[left], odd[right] = half * axes, -half * axes
    paired, mean = even[:, :n_pairs], points.mean(axis=0, dtype=np.float64).astype(np.float32)
    projection = np.hstack([half * (paired + odd), half * (paired - odd), even[:, n_pairs:]])
    order = np.r_[n_pairs : 2 * n_pairs, :n_pairs, 2 * n_pairs : count]
    return (mean + mean[mirror]) / 2, projection, order


class RootPCA(Transformer):
    """Takes the square root of descriptors, projects them by PCA and scales them to unit length.

    Parameters
    ----------
    n_components : int
        The length of the shortened descriptors.
    whitening : float, default=0.5
        0 keeps each axis's variance, and 1 makes them all equal.
    max_samples : int, default=8000
        Descriptors to fit on, drawn evenly from the clips.
    keep_mirror : bool
        Choose axes that come in mirror-image pairs, so that the shortened descriptors can be
        mirrored if the long ones can.
    random_state : int or None
        Seeds the draw and the solver.

    Attributes
    ----------
    mean_ : ndarray of shape (d,)
    projection_ : ndarray of shape (d, n_components)
    mirror_ : ndarray of shape (n_components,) or None
        ``Features.mirror`` for the shortened descriptors.
    """

    n_components: int = 256
    whitening: float = 0.5
    max_samples: int = 8000
    keep_mirror: bool = True
    random_state: int | None = 0

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        parameters["keep_mirror"] = False
        if learned:
            learned["mirror_"] = None

    def check(self) -> None:
        check_number("n_components", self.n_components, 1, 4096, whole=True)
        check_number("whitening", self.whitening, 0, 1)
        check_number("max_samples", self.max_samples, 2, 200_000, whole=True)
        check_choice("keep_mirror", self.keep_mirror, (False, True))

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Learn the projection.

        Parameters
        ----------
        X : list of Features
            One for each training clip.
        y : None
            Not used.
        """
        self.check()
        rng = np.random.default_rng(self.random_state)
        parts = sample_features(X, self.max_samples, rng)
        roots = signed_root(np.concatenate([part.descriptors for part in parts]))
        settings = (self.n_components, self.whitening, rng)
        self.mirror_ = None
        if self.keep_mirror and parts[0].mirror is not None:
            self.mean_, self.projection_, self.mirror_ = _paired_axes(
                roots, parts[0].mirror, *settings
            )
        else:
            self.mean_, self.projection_ = principal_axes(roots, *settings)
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Return each clip's `Features` with shortened descriptors; of very many, stand-ins.

        Parameters
        ----------
        X : list of Features
            One for each clip.
        """
        check_is_fitted(self)
        clips, projection, mirror = check_features(X), self.projection_, self.mirror_
        shorten = partial(_shorten, projection, self.mean_ @ projection, mirror)
        fits = sum(map(len, clips)) * projection[0].nbytes <= MEMORY_BUDGET
        return map_or_defer(shorten, clips, fits=fits)


def _shorten(projection: Floats, offset: Floats, mirror: Any, clip: Features) -> Features:
    check_length(clip, len(projection))
    descriptors = unit_rows(signed_root(clip.descriptors) @ projection - offset)
    return replace(clip, descriptors=descriptors, channels=None, channel_names=None, mirror=mirror)
