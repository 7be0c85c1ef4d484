"""From a clip's coded points to a few short vectors, one for each sub-volume."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.errors import InputError, check_choice, check_number, check_numbers
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Transformer
from actionboe.encoding.position_coding import Codes, Deferred, loaded, map_or_defer
from actionboe.numerics.jit import kernel

MAX_POOLED_LENGTH = 200_000
_MOST_PROJECTION_ENTRIES = 2**27


class SubVolumes(Transformer):
    """Pools the magnitudes of codes in sliding windows of several lengths.

    Each clip's `Codes` become an array with a row for each window. Windows without points are
    left out, and a clip shorter than a window is one window.

    Parameters
    ----------
    window_frames : int or sequence of int, default=(5, 10, 25, 50)
    max_windows : int, default=16
        The most windows of each length in a clip, spread evenly over those that have points.
    pooling : {"max", "sum"}, default="max"
    normalisation : {"l2", "sum"}, default="l2"
    pyramid_levels : int, default=1
        Also pool in 2x2, 4x4 and 8x8 cells of a square around the body, up to this level.
    """

    window_frames: int | Sequence[int] = (5, 10, 25, 50)
    max_windows: int = 16
    pooling: str = "max"
    normalisation: str = "l2"
    pyramid_levels: int = 1

    def check(self) -> None:
        check_numbers("window_frames", self.window_frames, 1, 10**6, whole=True, most=8)
        check_number("max_windows", self.max_windows, 1, 256, whole=True)
        check_choice("pooling", self.pooling, ("max", "sum"))
        check_choice("normalisation", self.normalisation, ("l2", "sum"))
        check_number("pyramid_levels", self.pyramid_levels, 1, 4, whole=True)

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Note the length of the pooled vectors."""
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
        """Return the (first, stop) range of points in each window, given their sorted times."""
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
            _pool(*entries, offsets, windows, self.pooling == "max", pooled)
        if self.normalisation == "l2":
            return unit_rows(pooled)
        return pooled / np.maximum(pooled.sum(axis=1, keepdims=True), 1e-12)

    def transform(self, X: Iterable[Any]) -> list[Floats | Deferred]:
        """Pool each clip's codes."""
        check_is_fitted(self)
        clips, n_windows = list(X), np.size(self.window_frames) * self.max_windows
        return map_or_defer(self._pool, clips, 4 * len(clips) * n_windows * self.n_features_out_)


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

    Parameters
    ----------
    n_projections : int, default=400
    random_state : int or None, default=0
    """

    n_projections: int = 400
    random_state: int | None = 0

    def check(self) -> None:
        check_number("n_projections", self.n_projections, 1, 4096, whole=True)

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Draw the matrix."""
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
        """Project each clip's windows."""
        check_is_fitted(self)
        matrix = self.signs_ * np.float32(self.signs_.shape[1] ** -0.5)
        return map_threads(lambda item: check_windows(item, len(matrix)) @ matrix, list(X))
