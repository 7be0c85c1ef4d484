"""From a clip's coded points to a few short vectors, one for each sub-volume (MSPC-LC, 3.2)."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.equations import apply_equation, check_equation
from actionboe.core.errors import InputError, check_choice, check_number, check_numbers
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Transformer
from actionboe.encoding import position_coding
from actionboe.encoding.deferred import loaded, map_or_defer
from actionboe.encoding.position_coding import Codes
from actionboe.numerics.jit import kernel

MAX_POOLED_LENGTH = 200_000
_MOST_PROJECTION_ENTRIES = 2**27


class SubVolumes(Transformer):
    """Pools the magnitudes of codes in sliding windows of several lengths (sections 3.2, 3.3).

    Each clip's `Codes` become an array with a row for each window. Windows without points are
    left out, and a clip shorter than a window is one window.

    Parameters
    ----------
    window_frames : int or sequence of int, default=(5, 10, 25, 50)
        The lengths of the windows.
    max_windows : int, default=16
        The most windows of each length in a clip, spread evenly over those that have points.
    pooling : {"max", "sum"} or callable
        How each atom's magnitudes in a window become one number. A function ``f(codes)`` gets the
        magnitudes, (n_points, n_atoms) with at least one point, and returns (n_atoms,):
        ``codes.max(axis=0)`` is "max".
    normalisation : {"l2", "sum"}
        Scale each window's vector to length 1, or to sum 1.
    pyramid_levels : int, default=1
        Also pool in 2x2, 4x4 and 8x8 cells of a square around the body, up to this level.
    """

    window_frames: int | Sequence[int] = (5, 10, 25, 50)
    max_windows: int = 16
    pooling: Any = "max"
    normalisation: str = "l2"
    pyramid_levels: int = 1

    def check(self) -> None:
        check_numbers("window_frames", self.window_frames, 1, 10**6, whole=True, most=8)
        check_number("max_windows", self.max_windows, 1, 256, whole=True)
        check_equation("pooling", self.pooling, ("max", "sum"))
        check_choice("normalisation", self.normalisation, ("l2", "sum"))
        check_number("pyramid_levels", self.pyramid_levels, 1, 4, whole=True)

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Note the length of the pooled vectors.

        Parameters
        ----------
        X : list of Codes
            One for each clip.
        y : None
            Not used.
        """
        self.check()
        self.n_atoms_ = _check_codes(loaded(next(iter(X), None))).weights.shape[1]
        self.n_features_out_ = self.n_atoms_ * (4**self.pyramid_levels // 3)
        if self.n_features_out_ > MAX_POOLED_LENGTH:
            raise InputError(
                f"pooled vectors would have {self.n_features_out_:,} values, and the limit is "
                f"{MAX_POOLED_LENGTH:,}: use fewer atoms, position scales or pyramid levels"
            )
        return self

    def windows(self, times: Floats, n_frames: int) -> Indices:
        """Return the (first, stop) range of points in each window.

        Parameters
        ----------
        times : ndarray of shape (n_points,)
            The points' frames, in order.
        n_frames : int
            The clip's length.
        """
        ranges = []
        for length in np.atleast_1d(self.window_frames):
            last = max(n_frames - length, 0)
            starts = np.append(np.arange(0, last, -(-length // 5)), last)
            found = np.searchsorted(times, np.column_stack([starts, starts + length]))
            found[0, 0], found[-1, 1] = 0, len(times)
            sizes = found[:, 1] - found[:, 0]
            found = found[sizes > 0]
            count = min(len(found), self.max_windows)
            ranges.append(found[((np.arange(count) + 0.5) * len(found) / count).astype(int)])
        return np.unique(np.concatenate(ranges), axis=0)

    def _pool(self, codes: Codes) -> Floats:
        weights = _check_codes(codes).weights
        if weights.shape[1] != self.n_atoms_:
            raise InputError(f"need codes over {self.n_atoms_} atoms; got {weights.shape[1]}")
        windows = self.windows(codes.times, codes.n_frames)
        pooled = np.zeros((len(windows), self.n_features_out_), np.float32)
        entries = (weights.indptr.astype(np.int64), weights.indices, np.abs(weights.data))
        square = np.clip(codes.body + np.array([0, 0.5]), 0, 0.999)
        for level in range(self.pyramid_levels):
            rows, columns = (square * 2**level).astype(np.int64).T
            offsets = (4**level // 3 + rows * 2**level + columns) * self.n_atoms_
            if callable(self.pooling):
                self._pool_by_function(abs(weights), offsets, windows, pooled)
            else:
                _pool(*entries, offsets, windows, self.pooling == "max", pooled)
        if self.normalisation == "l2":
            return unit_rows(pooled)
        return pooled / np.maximum(np.abs(pooled).sum(axis=1, keepdims=True), 1e-12)

    def _pool_by_function(
        self, codes: Any, offsets: Indices, windows: Indices, out: Floats
    ) -> None:
        size = self.n_atoms_
        for (first, stop), row in zip(windows, out, strict=True):
            window, cells = codes[first:stop].toarray(), offsets[first:stop]
            for at in np.unique(cells):
                inside = window[cells == at]
                row[at : at + size] = apply_equation("pooling", self.pooling, inside, shape=(size,))

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Pool each clip's codes.

        Parameters
        ----------
        X : list of Codes
            One for each clip.
        """
        check_is_fitted(self)
        clips, n_windows = list(X), np.size(self.window_frames) * self.max_windows
        fits = 4 * len(clips) * n_windows * self.n_features_out_ <= position_coding.MEMORY_BUDGET
        return map_or_defer(self._pool, clips, fits=fits)


def _check_codes(codes: Any) -> Codes:
    if not isinstance(codes, Codes):
        raise InputError(f"need Codes, from a PositionCoder; got {type(codes).__name__}")
    return codes


@kernel
def _pool(
    starts: Indices,
    atoms: NDArray[np.int32],
    weights: Floats,
    offsets: Indices,
    windows: Indices,
    takes_max: bool,
    out: Floats,
) -> None:
    for w in range(len(windows)):
        for point in range(windows[w, 0], windows[w, 1]):
            cell = out[w, offsets[point] :]
            for i in range(starts[point], starts[point + 1]):
                before = cell[atoms[i]]
                cell[atoms[i]] = max(before, weights[i]) if takes_max else before + weights[i]


def check_windows(item: Any, length: int | None = None) -> Floats:
    """Return one clip's window vectors as float32 rows, refusing anything else."""
    windows = np.asarray(loaded(item))
    if windows.ndim != 2 or windows.dtype.kind not in "buif":
        raise InputError("need an array of shape (windows, d) for each clip, as SubVolumes gives")
    if length not in (None, windows.shape[1]):
        raise InputError(f"need window vectors of length {length}; got {windows.shape[1]}")
    if not np.isfinite(windows).all():
        raise InputError("window vectors hold NaN or infinity")
    return np.ascontiguousarray(windows, np.float32)


class RandomProjection(Transformer):
    """Shortens each clip's window vectors by a matrix of random signs, keeping distances roughly.

    MSPC-LC does so to make LGSR's dictionaries over-complete (section 4.1).

    Parameters
    ----------
    n_projections : int, default=400
        The length of the shortened vectors.
    random_state : int or None
        Seeds the signs.
    """

    n_projections: int = 400
    random_state: int | None = 0

    def check(self) -> None:
        check_number("n_projections", self.n_projections, 1, 4096, whole=True)

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Draw the matrix.

        Parameters
        ----------
        X : list of ndarray of shape (n_windows, d)
            One for each clip.
        y : None
            Not used.
        """
        self.check()
        shape = (check_windows(next(iter(X), None)).shape[1], self.n_projections)
        if shape[0] * shape[1] > _MOST_PROJECTION_ENTRIES:
            raise InputError(
                f"a projection from {shape[0]:,} to {shape[1]:,} values is over the limit of "
                f"{_MOST_PROJECTION_ENTRIES:,} entries"
            )
        self.signs_ = (
            np.random.default_rng(self.random_state).integers(0, 2, shape, np.int8) * 2 - 1
        )
        return self

    def transform(self, X: Iterable[Any]) -> list[Floats]:
        """Project each clip's windows.

        Parameters
        ----------
        X : list of ndarray of shape (n_windows, d)
            One for each clip.
        """
        check_is_fitted(self)
        matrix = self.signs_ * np.float32(self.signs_.shape[1] ** -0.5)
        return map_threads(lambda item: check_windows(item, len(matrix)) @ matrix, list(X))
