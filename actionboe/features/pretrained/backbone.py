"""Local descriptors from a frozen pretrained model: the patches that change most."""

from pathlib import Path

import numpy as np

from actionboe.core.arrays import unit_rows
from actionboe.core.errors import check_number
from actionboe.features.extraction import Needs
from actionboe.features.features import Features
from actionboe.features.pretrained.checkpoint import open_checkpoint
from actionboe.features.pretrained.scenes import SceneExtractor
from actionboe.video.reading import Block

_LEAST_CHANGE = 1.0  # grey levels above the noise, averaged over a patch
_NOISE = 8


class BackboneFeatures(SceneExtractor):
    """Patch descriptors from a frozen pretrained model, where the picture changes most.

    Parameters
    ----------
    patches_per_picture : int
        The most patches to keep of each picture.

    Examples
    --------
    >>> extractor = ab.BackboneFeatures(backbone="facebook/dinov2-small", patches_per_picture=32)
    >>> ab.DSTBoE(extractor=extractor).get_params()["extractor__pictures_per_second"]
    2
    """

    fps: float = 12.5
    reframe: bool = True
    steady: bool = True
    backbone: str | Path = "facebook/dinov2-small"
    pictures_per_second: float | None = 2
    patches_per_picture: int = 64

    def needs(self) -> Needs:
        open_checkpoint(self.backbone)  # unlike its base, this extractor cannot do without one
        check_number("patches_per_picture", self.patches_per_picture, 1, 10_000, whole=True)
        return self.with_backbone(Needs(context=2, period=self._interval(), motion=True))

    def describe(self, block: Block) -> Features:
        size = np.array(block.frames.shape[1:])
        positions = [np.zeros((0, 3))]
        descriptors = [np.zeros((0, self._network().length), np.float16)]
        for t, _, patches, centres in self._moments(block):
            nearby = block.frames[max(t - 2, 0) : t + 3]
            change = np.maximum(np.ptp(nearby, axis=0) - np.float32(_NOISE), 0)
            strengths = self._around(change, centres)
            best = np.argsort(-strengths, kind="stable")[: self.patches_per_picture]
            best = np.sort(best[strengths[best] > _LEAST_CHANGE])
            positions.append(np.column_stack([np.full(len(best), t), centres[best] * size - 0.5]))
            descriptors.append(unit_rows(patches[best]).astype(np.float16))
        return Features(
            np.concatenate(positions), np.concatenate(descriptors), block.frames.shape, block.fps
        )
