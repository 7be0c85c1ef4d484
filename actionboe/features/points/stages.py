"""What a detector and a descriptor of interest points must provide."""

from collections.abc import Iterator
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.equations import apply_equation, check_result, is_replaced
from actionboe.core.errors import InputError, check_number
from actionboe.core.stage import Stage
from actionboe.features.points.peaks import find_peaks
from actionboe.numerics.filters import Ring
from actionboe.video.clips import as_frames

_MOST_CONTEXT = 10_000


class Detector(Stage):
    """Finds interest points as the peaks of a response. A subclass gives `response`.

    It sees each clip whole, unless it also gives `reach`.

    Parameters
    ----------
    threshold : float
        Peaks no higher than this are not points. A response that stays below 0 needs one below 0.

    Examples
    --------
    >>> class Change(ab.Detector):
    ...     def response(self, frames):
    ...         return np.gradient(frames.astype(float), axis=0) ** 2
    >>> model = ab.DSTBoE(extractor=ab.InterestPoints(detector=Change(threshold=100)))
    """

    threshold: float = 0.0

    def reach(self) -> int | None:
        """Say how many frames on each side can affect a frame's response; None for all."""
        return None

    def response(self, frames: Any) -> Floats:
        """Measure how much of an interest point each voxel is.

        Parameters
        ----------
        frames : ndarray of shape (t, y, x)
            Grey, as uint8 from 0 to 255.

        Returns
        -------
        response : ndarray of shape (t, y, x)
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method response(frames)")

    def detect(self, frames: ArrayLike) -> tuple[Indices, Floats]:
        """Find the voxels above the threshold whose response tops their 26 neighbours'.

        Parameters
        ----------
        frames : array-like of shape (t, y, x)
            Grey pictures.

        Returns
        -------
        points : ndarray of shape (n, 3)
            (t, y, x), in that order.
        responses : ndarray of shape (n,)
        """
        frames = as_frames(frames)
        check_number("threshold", self.threshold, -1e30, 1e30)
        ring = Ring(1, *frames.shape[1:])
        return find_peaks(ring, self._fill(frames, ring), frames.shape[2], self.threshold)

    def _fill(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[Any]:
        source = f"{type(self).__name__}.response"
        return out.feed(check_result(source, self.response(frames.copy()), frames.shape))


class FrameDetector(Detector):
    """A detector that makes its response a frame at a time, and so need never hold all of it."""

    def respond(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[Any]:
        """Write each frame's response into ``out.slot``, yielding after each.

        Parameters
        ----------
        frames : ndarray of shape (t, y, x), uint8
            Grey pictures.
        out : Ring
            Where the frames of the response go.
        """
        raise NotImplementedError

    def response(self, frames: ArrayLike) -> Floats:
        frames = as_frames(frames)
        ring, volume = Ring(0, *frames.shape[1:]), np.empty(frames.shape, np.float32)
        for t, _ in enumerate(self.respond(frames, ring)):
            volume[t] = ring.slot[:, : frames.shape[2]]
        return volume

    def _fill(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[Any]:
        if is_replaced(self.response, FrameDetector.response):
            return super()._fill(frames, out)
        return self.respond(frames, out)


class Descriptor(Stage):
    """Describes the neighbourhood of points. A subclass gives `describe`.

    It sees each clip whole, unless it also gives `reach`.
    """

    def reach(self) -> int | None:
        """Say how many frames on each side can affect a point's descriptor; None for all."""
        return None

    def mirror(self) -> Indices | None:
        """Give the order of a descriptor's values in the clip flipped left to right.

        Returns
        -------
        order : ndarray of shape (d,) or None
            None where that is unknown, and methods then do without mirror images.
        """
        return None

    def describe(self, frames: ArrayLike, points: ArrayLike) -> Floats:
        """Describe points, each taken at the nearest voxel.

        Parameters
        ----------
        frames : array-like of shape (t, y, x)
            Grey pictures. `InterestPoints` passes uint8 from 0 to 255.
        points : array-like of shape (n, 3)
            (t, y, x). `InterestPoints` passes integers.

        Returns
        -------
        descriptors : ndarray of shape (n, d), float32
        """
        self.reach()
        frames = as_frames(frames)
        points = check_points(points, frames.shape)
        if (np.diff(points[:, 0]) >= 0).all():
            return self._describe(frames, points)
        order = np.argsort(points[:, 0], kind="stable")
        return self._describe(frames, points[order])[np.argsort(order)]

    def _describe(self, frames: NDArray[np.uint8], points: Indices) -> Floats:
        """Describe checked points, which come in order of time."""
        raise NotImplementedError(f"{type(self).__name__} needs a method describe(frames, points)")


class CustomDetector(Detector):
    """Finds the peaks of your own response. ``InterestPoints(detector=function)`` is short for it.

    Parameters
    ----------
    function : callable
        ``function(frames)`` takes grey uint8 frames (t, y, x) at the working size and rate, and
        returns a response of the same shape.
    context : int or None
        How many frames on each side of a voxel the function looks at. Long clips then come in
        overlapping blocks; with None, each clip comes whole.

    Examples
    --------
    >>> def change(frames):
    ...     return np.gradient(frames.astype(float), axis=0) ** 2
    >>> extractor = ab.InterestPoints(detector=ab.CustomDetector(change, context=1))
    """

    function: Any = field(default=None, kw_only=False)
    context: int | None = None

    def reach(self) -> int | None:
        return _checked_context(self)

    def response(self, frames: ArrayLike) -> Floats:
        frames = as_frames(frames)
        return apply_equation("detector", self.function, frames, shape=frames.shape)


class CustomDescriptor(Descriptor):
    """Describes points by your own function. ``InterestPoints(descriptor=function)`` is short.

    Parameters
    ----------
    function : callable
        ``function(frames, points)`` takes grey uint8 frames (t, y, x) and integer indices into
        them, (n, 3) as (t, y, x), and returns descriptors (n, d). Points may lie near an edge.
    context : int or None
        How many frames on each side of a point the function looks at. Long clips then come in
        overlapping blocks; with None, each clip comes whole.
    mirror_order : array-like of shape (d,) or None
        ``descriptors[:, mirror_order]`` describes the clip flipped left to right. Without it,
        methods do without mirror images.

    Examples
    --------
    >>> def history(frames, points):
    ...     t, y, x = points.T[:, :, None]
    ...     return frames[np.clip(t + np.arange(-4, 5), 0, len(frames) - 1), y, x]
    >>> descriptor = ab.CustomDescriptor(history, context=4, mirror_order=range(9))
    """

    function: Any = field(default=None, kw_only=False)
    context: int | None = None
    mirror_order: Any = None

    def reach(self) -> int | None:
        return _checked_context(self)

    def mirror(self) -> Indices | None:
        return None if self.mirror_order is None else np.array(self.mirror_order, np.int64)

    def _describe(self, frames: NDArray[np.uint8], points: Indices) -> Floats:
        return apply_equation(
            "descriptor", self.function, frames, points, shape=(len(points), None)
        )


def _checked_context(part: CustomDetector | CustomDescriptor) -> int | None:
    if not callable(part.function):
        raise InputError(f"{type(part).__name__} needs a function; got {part.function!r}")
    if part.context is not None:
        check_number("context", part.context, 0, _MOST_CONTEXT, whole=True)
    return part.context


def check_points(points: ArrayLike, shape: tuple[int, ...]) -> Indices:
    """Return (t, y, x) points as the nearest voxels, refusing any outside frames of `shape`."""
    voxels = np.rint(np.asarray(points, float))
    voxels = voxels.reshape(0, 3) if voxels.size == 0 else voxels
    if voxels.ndim != 2 or voxels.shape[1] != 3:
        raise InputError(f"points must have shape (n, 3), as (t, y, x); got {voxels.shape}")
    outside = ~((voxels >= 0) & (voxels < shape)).all(axis=1)
    if outside.any():
        raise InputError(f"point {voxels[outside][0]} is outside frames of shape {shape}")
    return np.ascontiguousarray(voxels, np.int64)


def stated(part: Detector | Descriptor, name: str) -> Any:
    """Ask a part for its "reach" or its "mirror".

    An answer that is inherited from above an override describes other code, so it gives None.
    """
    answer = getattr(part, name)()
    for owner in (part, *type(part).__mro__):
        if name in vars(owner):
            break
        if {"response", "detect", "structure_tensor", "describe", "energies"} & vars(owner).keys():
            return None
    if name == "reach" and answer is not None:
        check_number(f"{type(part).__name__}.reach()", answer, 0, _MOST_CONTEXT, whole=True)
    return answer
