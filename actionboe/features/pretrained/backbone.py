"""Features from a frozen pretrained image model: whole scenes, and patches that move."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import uniform_filter

from actionboe.core.arrays import Floats, unit_rows
from actionboe.core.errors import check_number
from actionboe.features.extraction import Extractor, Needs
from actionboe.features.features import Features
from actionboe.features.pretrained.networks import (
    PICTURE_HEIGHT,
    check_backbone,
    image_model,
    model_files,
)
from actionboe.video.reading import Block

_LEAST_CHANGE = 1.0  # grey levels above the noise, averaged over a patch
_NOISE = 8


def picture_needs(backbone: str, fps: float, per_second: float = 1) -> tuple[int, int]:
    """Check a backbone's name, and say which colour pictures it needs, for `Needs`."""
    check_backbone(backbone)
    return PICTURE_HEIGHT, max(round(fps / per_second), 1)


def around(plane: Floats, centres: Floats) -> Floats:
    """Average a picture-shaped map over each patch, given the centres as shares of the picture."""
    places = (centres * plane.shape).astype(int)
    return uniform_filter(plane, len(plane) // 32 * 2 + 1)[places[:, 0], places[:, 1]]


def describe_scenes(
    backbone: str, block: Block, motion: Callable[[int], Floats]
) -> Features | None:
    """Describe each of a block's colour pictures twice: as a whole, and where it moves.

    `motion` gives a map, of any resolution, of how much moves around a frame.
    """
    if not block.colour:
        return None
    model, (_, height, width), vectors = image_model(backbone), block.frames.shape, []
    for t, picture in block.colour.items():
        whole, patches, centres = model.describe(picture)
        vectors.append([whole, (around(motion(t), centres) + 1e-6) @ patches])
    descriptors = unit_rows(np.array(vectors)).reshape(len(vectors), -1)
    positions = np.array([(t, height / 2, width / 2) for t in block.colour])
    return Features(positions, descriptors, block.frames.shape, block.fps)


class BackboneFeatures(Extractor):
    """Patch descriptors from a frozen pretrained image model, where the picture changes most.

    This needs the ``backbone`` extra.

    Parameters
    ----------
    backbone : str, default="facebook/dinov2-small"
        The model's name on huggingface.co, or its folder. Its weights must be safetensors.
    pictures_per_second : float, default=2
    patches_per_picture : int, default=64
    height, fps, cache, n_jobs
        As in `Extractor`. The model itself always sees pictures 224 pixels high.
    """

    fps: float = 12.5
    backbone: str = "facebook/dinov2-small"
    pictures_per_second: float = 2
    patches_per_picture: int = 64

    def needs(self) -> Needs:
        check_number("pictures_per_second", self.pictures_per_second, 0.05, 30)
        check_number("patches_per_picture", self.patches_per_picture, 1, 10_000, whole=True)
        colour = picture_needs(self.backbone, self.fps, self.pictures_per_second)
        return Needs(
            context=2,
            period=colour[1],
            colour=colour,
            motion=True,
            files=model_files(self.backbone),
        )

    def describe(self, block: Block) -> Features:
        model, size = image_model(self.backbone), np.array(block.frames.shape[1:])
        positions, descriptors = [], []
        for t, picture in block.colour.items():
            _, patches, centres = model.describe(picture)
            nearby = block.frames[max(t - 2, 0) : t + 3]
            change = np.maximum(np.ptp(nearby, axis=0) - np.float32(_NOISE), 0)
            strengths = around(change, centres)
            best = np.argsort(-strengths, kind="stable")[: self.patches_per_picture]
            best = np.sort(best[strengths[best] > _LEAST_CHANGE])
            positions.append(np.column_stack([np.full(len(best), t), centres[best] * size - 0.5]))
            descriptors.append(unit_rows(patches[best]).astype(np.float16))
        return Features(
            np.concatenate(positions), np.concatenate(descriptors), block.frames.shape, block.fps
        )
