"""What a detector and a descriptor of interest points must provide."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_number
from actionboe.core.stage import Stage
from actionboe.features.points.peaks import find_peaks
from actionboe.numerics.filters import Ring
from actionboe.video.clips import as_frames


class Detector(Stage):
    """Finds interest points as the peaks of a response. Subclasses give `reach` and `respond`."""

    threshold: float = 0.0

    def reach(self) -> int:
        """Check the parameters, and say how many frames each side of a response affect it."""
        raise NotImplementedError

    def respond(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[Any]:
        """Write each frame's response into ``out.slot``, yielding after each."""
        raise NotImplementedError

    def detect(self, frames: ArrayLike) -> tuple[Indices, Floats]:
        """Return the peaks above the threshold as (t, y, x), and their responses."""
        frames = as_frames(frames)
        check_number("threshold", self.threshold, 0, 1e30)
        ring = Ring(1, *frames.shape[1:])
        return find_peaks(ring, self.respond(frames, ring), frames.shape[2], self.threshold)

    def response(self, frames: ArrayLike) -> Floats:
        """Return the whole response map, of the shape of `frames`."""
        frames = as_frames(frames)
        ring, volume = Ring(0, *frames.shape[1:]), np.empty(frames.shape, np.float32)
        for t, _ in enumerate(self.respond(frames, ring)):
            volume[t] = ring.slot[:, : frames.shape[2]]
        return volume


class Descriptor(Stage):
    """Describes the neighbourhood of points. Subclasses give `reach` and `_describe`."""

    def reach(self) -> int:
        """Check the parameters, and say how many frames each side of a point affect it."""
        raise NotImplementedError

    def _describe(self, frames: NDArray[np.uint8], points: Indices) -> Floats:
        """Describe checked points, which come in order of time."""
        raise NotImplementedError

    def mirror(self) -> Indices | None:
        """The order of a descriptor's values in the mirrored clip, if mirroring only reorders."""
        return None

    def describe(self, frames: ArrayLike, points: ArrayLike) -> Floats:
        """Return a float32 row for each (t, y, x) point, taken at the nearest voxel."""
        self.reach()
        frames, points = as_frames(frames), np.rint(np.asarray(points, float))
        points = points.reshape(0, 3) if points.size == 0 else points
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"points must have shape (n, 3), as (t, y, x); got {points.shape}")
        outside = ~((points >= 0) & (points < frames.shape)).all(axis=1)
        if outside.any():
            raise InputError(
                f"point {points[outside][0]} is outside frames of shape {frames.shape}"
            )
        points = np.ascontiguousarray(points, np.int64)
        if (np.diff(points[:, 0]) >= 0).all():
            return self._describe(frames, points)
        order = np.argsort(points[:, 0], kind="stable")
        return self._describe(frames, points[order])[np.argsort(order)]
