"""The extractor that pairs any detector with any descriptor."""

import math
from typing import Any

import numpy as np

from actionboe.core.arrays import Floats, Indices
from actionboe.core.equations import check_result, is_replaced
from actionboe.core.errors import FunctionError, InputError, check_choice, check_number
from actionboe.features.extraction import Extractor, Needs
from actionboe.features.features import Features
from actionboe.features.points import body as bodies
from actionboe.features.points.dollar import Dollar
from actionboe.features.points.harris import Harris3D
from actionboe.features.points.peaks import strongest
from actionboe.features.points.sift import SIFT3D, sift3d
from actionboe.features.points.stages import (
    CustomDescriptor,
    CustomDetector,
    Descriptor,
    Detector,
    check_points,
    stated,
)
from actionboe.features.points.stoe import STOE, stoe
from actionboe.video.reading import Block

DETECTORS: dict[str, type[Detector]] = {"harris3d": Harris3D, "dollar": Dollar}
DESCRIPTORS: dict[str, type[Descriptor]] = {"sift3d": SIFT3D, "stoe": STOE}
_OWN_FUNCTIONS: dict[Any, type[Descriptor]] = {sift3d: SIFT3D, stoe: STOE}
_KINDS = {"detector": (Detector, CustomDetector), "descriptor": (Descriptor, CustomDescriptor)}


class InterestPoints(Extractor):
    """Detects interest points and describes them.

    Parameters
    ----------
    detector : {"harris3d", "dollar"}, Detector or callable
        A function ``f(frames)`` returns a response of the shape of `frames`, whose peaks are
        chosen as any other detector's are. It gets the whole clip, as grey uint8 (t, y, x) at the
        working height and rate; `CustomDetector` lets it stream.
    descriptor : {"sift3d", "stoe"}, Descriptor or callable
        A function ``f(frames, points)`` returns an array (n, d) for n integer (t, y, x) indices
        into `frames`. It too gets the whole clip; see `CustomDescriptor`.
    points_per_second : int
        Only this many of the strongest points are kept from each second.
    relative_threshold : float, default=0
        Nor are those kept whose response is under this share of their second's strongest.
    body : {"auto", "boxes", "background", "centre"}, optional
        How to fill ``Features.body``: from the clip's boxes, which also drops the points far from
        them; by background subtraction; or by centring the points. "auto" takes the first of
        these that finds the actor, and the others fall back on centring.

    Examples
    --------
    >>> def change(frames):
    ...     return np.gradient(frames.astype(float), axis=0) ** 2
    >>> frames = np.random.default_rng(0).integers(0, 256, (20, 32, 32))
    >>> ab.InterestPoints(detector=change, height=None).extract(frames).descriptors.shape
    (150, 2048)
    """

    height: int | None = 160
    detector: Any = "harris3d"
    descriptor: Any = "sift3d"
    points_per_second: int = 150
    relative_threshold: float = 0.0
    body: str | None = None

    named_parts = {"detector": DETECTORS, "descriptor": DESCRIPTORS}

    def part(self, parameter: str) -> Any:
        value, (kind, custom) = getattr(self, parameter), _KINDS[parameter]
        if callable(value) and not hasattr(value, "get_params"):
            return _OWN_FUNCTIONS[value]() if value in list(_OWN_FUNCTIONS) else custom(value)
        part = super().part(parameter)
        if not isinstance(part, kind):
            raise InputError(
                f"{parameter} must be a name, a function or an instance of {kind.__name__}; "
                f"got {part!r}"
            )
        return part

    def _reach(self) -> int | None:
        """How many frames on each side of a point decide it and its descriptor; None for all."""
        found, described = (stated(self.part(name), "reach") for name in _KINDS)
        return None if found is None or described is None else max(found + 1, described)

    @property
    def block_frames(self) -> int:  # type: ignore[override]
        """The length of a block; 0 where the clip must come whole."""
        return 0 if self._reach() is None else Extractor.block_frames

    def needs(self) -> Needs:
        check_number("points_per_second", self.points_per_second, 1, 100_000, whole=True)
        check_number("relative_threshold", self.relative_threshold, 0, 1)
        check_choice("body", self.body, (None, *bodies.SOURCES))
        context, period = self._reach() or 1, round(self.fps)
        if self.body is not None:  # centring looks at the points of whole seconds either side
            context += math.ceil(bodies.CENTRING_SECONDS) * period
        return Needs(context, period=period, boxes=self.body in ("auto", "boxes"), motion=True)

    def describe(self, block: Block) -> Features:
        if self.block_frames == 0 and len(block.core) < len(block.frames):
            raise InputError(
                "the video is live or too long, so your detector or descriptor cannot see it all. "
                "Say how many frames it looks at on each side: CustomDetector(f, context=8), "
                "CustomDescriptor(f, context=8), or reach() in a class"
            )
        points, responses = self._detect(block.frames)
        if bodies.has_boxes(block.boxes):
            near = bodies.near_boxes(points, block.boxes)
            points, responses = points[near], responses[near]
        points = self._select(points, responses)
        core = (points[:, 0] >= block.core.start) & (points[:, 0] < block.core.stop)
        descriptors, mirror = self._describe(block.frames, points[core])
        return Features(
            points[core].astype(np.float32),
            descriptors,
            block.frames.shape,
            block.fps,
            body=None if self.body is None else self._place(points, block)[core],
            mirror=mirror,
        )

    def _detect(self, frames: Any) -> tuple[Indices, Floats]:
        detector = self.part("detector")
        if not is_replaced(detector.detect, Detector.detect):
            return detector.detect(frames)
        found, source = detector.detect(frames.copy()), f"{type(detector).__name__}.detect"
        if not (isinstance(found, tuple) and len(found) == 2):
            raise FunctionError(f"{source} must return (points, responses)")
        points = check_points(found[0], frames.shape)
        return points, check_result(source, found[1], (len(points),))

    def _describe(self, frames: Any, points: Indices) -> tuple[Any, Indices | None]:
        descriptor = self.part("descriptor")
        mirror, name = stated(descriptor, "mirror"), type(descriptor).__name__
        is_own = isinstance(descriptor, tuple(DESCRIPTORS.values()))
        if is_own and not is_replaced(descriptor.describe, Descriptor.describe):
            # Their values lie from 0 to 1, where half the bits are plenty.
            return descriptor.describe(frames, points).astype(np.float16), mirror
        count = len(points)
        if count == 0:  # few functions cope with no points, so ask about one to learn the length
            frames = np.random.default_rng(0).integers(0, 256, frames.shape, np.uint8)
            points = np.array([frames.shape]) // 2
        found = descriptor.describe(frames.copy(), points.copy())
        descriptors = check_result(f"{name}.describe", found, (len(points), None))[:count]
        if mirror is not None and sorted(mirror) != list(range(descriptors.shape[1])):
            raise FunctionError(f"{name}'s mirror order must list each of its values once")
        return descriptors, mirror

    def _select(self, points: Indices, responses: Floats) -> Indices:
        period = round(self.fps)
        seconds = points[:, 0] // period
        peaks = np.zeros(seconds.max(initial=0) + 1, np.float32)
        np.maximum.at(peaks, seconds, responses)
        kept = strongest(points, responses, self.points_per_second, period)
        if self.relative_threshold:
            kept = kept[responses[kept] >= self.relative_threshold * peaks[seconds[kept]]]
        return points[kept]

    def _place(self, points: Indices, block: Block) -> Floats:
        if bodies.has_boxes(block.boxes):
            return bodies.place_in_boxes(points, block.boxes)
        places = bodies.place_by_centring(points, block.frames.shape[1], block.fps)
        if self.body in ("auto", "background") and len(points):
            track = bodies.subtract_background(block.frames, block.fps)
            if (tracked := np.isfinite(track[points[:, 0], 0])).any():
                places[tracked] = bodies.place_in_boxes(points[tracked], track)
        return places
