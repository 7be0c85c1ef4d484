"""The extractor that pairs any detector with any descriptor."""

import math
from typing import Any

import numpy as np

from . import body as bodies
from .energy import STOE
from .errors import check_choice, check_number
from .extraction import Extractor, Needs
from .features import Features
from .filters import Floats, Indices
from .harris import Harris3D
from .local import Descriptor, Detector
from .peaks import strongest
from .periodic import Dollar
from .sift import SIFT3D
from .video import Block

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
    body: str | None = None

    named_parts = {"detector": DETECTORS, "descriptor": DESCRIPTORS}

    def needs(self) -> Needs:
        check_number("points_per_second", self.points_per_second, 1, 100_000, whole=True)
        check_choice("body", self.body, (None, *bodies.SOURCES))
        detector, descriptor = self.part("detector"), self.part("descriptor")
        context, period = max(detector.reach() + 1, descriptor.reach()), round(self.fps)
        if self.body is not None:  # centring looks at the points of whole seconds either side
            context += math.ceil(bodies.CENTRING_SECONDS) * period
        return Needs(context, period=period, boxes=self.body in ("auto", "boxes"))

    def describe(self, block: Block) -> Features:
        points, responses = self.part("detector").detect(block.frames)
        if bodies.has_boxes(block.boxes):
            near = bodies.near_boxes(points, block.boxes)
            points, responses = points[near], responses[near]
        points = points[strongest(points, responses, self.points_per_second, round(self.fps))]
        core = (points[:, 0] >= block.core.start) & (points[:, 0] < block.core.stop)
        descriptors = self.part("descriptor").describe(block.frames, points[core])
        return Features(
            points[core].astype(np.float32),
            descriptors.astype(np.float16),
            block.frames.shape,
            block.fps,
            body=None if self.body is None else self._place(points, block)[core],
        )

    def _place(self, points: Indices, block: Block) -> Floats:
        track = block.boxes
        if not bodies.has_boxes(track) and self.body in ("auto", "background"):
            track = bodies.subtract_background(block.frames, block.fps)
        if bodies.has_boxes(track):
            return bodies.place_in_boxes(points, track)
        return bodies.place_by_centring(points, block.frames.shape[1], block.fps)
