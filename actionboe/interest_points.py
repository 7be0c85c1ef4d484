"""The extractor that pairs any detector with any descriptor."""

from typing import Any

import numpy as np

from .errors import check_number
from .extraction import Extractor, Needs
from .features import Features
from .harris import Harris3D
from .local import Descriptor, Detector
from .peaks import strongest
from .sift import SIFT3D
from .video import Block

DETECTORS: dict[str, type[Detector]] = {"harris3d": Harris3D}
DESCRIPTORS: dict[str, type[Descriptor]] = {"sift3d": SIFT3D}


class InterestPoints(Extractor):
    """Detects interest points and describes them.

    Parameters
    ----------
    detector : {"harris3d", "dollar"} or Detector, default="harris3d"
    descriptor : {"sift3d", "stoe"} or Descriptor, default="sift3d"
    points_per_second : int, default=100
        Only this many of the strongest points are kept from each second.
    height, fps, cache, n_jobs
        As in `Extractor`.
    """

    detector: Any = "harris3d"
    descriptor: Any = "sift3d"
    points_per_second: int = 100

    named_parts = {"detector": DETECTORS, "descriptor": DESCRIPTORS}

    def needs(self) -> Needs:
        check_number("points_per_second", self.points_per_second, 1, 100_000, whole=True)
        detector, descriptor = self.part("detector"), self.part("descriptor")
        return Needs(max(detector.reach() + 1, descriptor.reach()), period=round(self.fps))

    def describe(self, block: Block) -> Features:
        points, responses = self.part("detector").detect(block.frames)
        points = points[strongest(points, responses, self.points_per_second, round(self.fps))]
        points = points[(points[:, 0] >= block.core.start) & (points[:, 0] < block.core.stop)]
        descriptors = self.part("descriptor").describe(block.frames, points)
        return Features(
            points.astype(np.float32), descriptors.astype(np.float16), block.frames.shape, block.fps
        )
