"""The extractor that pairs any detector with any descriptor."""

import math
from typing import Any

import numpy as np

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import check_choice, check_number
from actionboe.features.extraction import Extractor, Needs
from actionboe.features.features import Features
from actionboe.features.points import body as bodies
from actionboe.features.points.dollar import Dollar
from actionboe.features.points.harris import Harris3D
from actionboe.features.points.peaks import strongest
from actionboe.features.points.sift import SIFT3D
from actionboe.features.points.stages import Descriptor, Detector
from actionboe.features.points.stoe import STOE
from actionboe.video.reading import Block

DETECTORS: dict[str, type[Detector]] = {"harris3d": Harris3D, "dollar": Dollar}
DESCRIPTORS: dict[str, type[Descriptor]] = {"sift3d": SIFT3D, "stoe": STOE}


class InterestPoints(Extractor):
    """Detects interest points and describes them.

    Parameters
    ----------
    detector : {"harris3d", "dollar"} or Detector, default="harris3d"
    descriptor : {"sift3d", "stoe"} or Descriptor, default="sift3d"
    points_per_second : int, default=100
        Only this many of the strongest points are kept from each second.
    relative_threshold : float, default=0
        Nor are those kept whose response is under this share of their second's strongest.
    body : {"auto", "boxes", "background", "centre"}, optional
        How to fill ``Features.body``: from the clip's boxes, which also drops the points far from
        them; by background subtraction; or by centring the points. "auto" takes the first of
        these that finds the actor, and the others fall back on centring.
    height, fps, cache, n_jobs
        As in `Extractor`.
    """

    detector: Any = "harris3d"
    descriptor: Any = "sift3d"
    points_per_second: int = 100
    relative_threshold: float = 0.0
    body: str | None = None

    named_parts = {"detector": DETECTORS, "descriptor": DESCRIPTORS}

    def needs(self) -> Needs:
        check_number("points_per_second", self.points_per_second, 1, 100_000, whole=True)
        check_number("relative_threshold", self.relative_threshold, 0, 1)
        check_choice("body", self.body, (None, *bodies.SOURCES))
        detector, descriptor = self.part("detector"), self.part("descriptor")
        context, period = max(detector.reach() + 1, descriptor.reach()), round(self.fps)
        if self.body is not None:  # centring looks at the points of whole seconds either side
            context += math.ceil(bodies.CENTRING_SECONDS) * period
        return Needs(context, period=period, boxes=self.body in ("auto", "boxes"), motion=True)

    def describe(self, block: Block) -> Features:
        points, responses = self.part("detector").detect(block.frames)
        if bodies.has_boxes(block.boxes):
            near = bodies.near_boxes(points, block.boxes)
            points, responses = points[near], responses[near]
        points = self._select(points, responses)
        core = (points[:, 0] >= block.core.start) & (points[:, 0] < block.core.stop)
        descriptor = self.part("descriptor")
        return Features(
            points[core].astype(np.float32),
            descriptor.describe(block.frames, points[core]).astype(np.float16),
            block.frames.shape,
            block.fps,
            body=None if self.body is None else self._place(points, block)[core],
            mirror=descriptor.mirror(),
        )

    def _select(self, points: Indices, responses: Floats) -> Indices:
        period = round(self.fps)
        seconds = points[:, 0] // period
        peaks = np.zeros(seconds.max(initial=0) + 1, np.float32)
        np.maximum.at(peaks, seconds, responses)
        kept = strongest(points, responses, self.points_per_second, period)
        return points[kept[responses[kept] >= self.relative_threshold * peaks[seconds[kept]]]]

    def _place(self, points: Indices, block: Block) -> Floats:
        if bodies.has_boxes(block.boxes):
            return bodies.place_in_boxes(points, block.boxes)
        places = bodies.place_by_centring(points, block.frames.shape[1], block.fps)
        if self.body in ("auto", "background") and len(points):
            track = bodies.subtract_background(block.frames, block.fps)
            if (tracked := np.isfinite(track[points[:, 0], 0])).any():
                places[tracked] = bodies.place_in_boxes(points[tracked], track)
        return places
