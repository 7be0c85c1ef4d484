"""`DenseFeatures`: histograms of gradient and motion, drawn where things move."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats
from actionboe.core.errors import check_choice, check_number
from actionboe.features.dense.blocks import (
    CHANNEL_NAMES,
    CHANNELS,
    MIRROR,
    SLABS,
    describe_blocks,
    draw_blocks,
)
from actionboe.features.dense.cells import GRAIN, cell_histograms
from actionboe.features.dense.exposure import exposures
from actionboe.features.dense.flow import WINDOWS
from actionboe.features.extraction import Needs
from actionboe.features.features import Features
from actionboe.features.pretrained.scenes import SceneExtractor
from actionboe.video.reading import Block

_HOLD = 3  # ticks for which a slow source's repeated picture keeps its motion


class DenseFeatures(SceneExtractor):
    """Histograms of gradient, flow, flow gradient and change, in blocks drawn by motion.

    Each block is 3x3x3 cells of two frames by 8 or 16 pixels, with 8 directions to a cell. The
    camera's motion is removed first. Each of the four channels is scaled to sum 1, and its
    square root kept as bytes: 1080 in all. The block's velocity is kept as ``Features.motion``.

    Parameters
    ----------
    blocks_per_second : int
        The most blocks to draw. The time to encode a clip grows in proportion.
    flow : {"matched", "plain"}
        "matched" is `optical_flow`. "plain" takes only Lucas-Kanade steps: it is a little faster,
        and smears a mover's flow over what lies around it.
    level_exposure : bool
        Bring frames to one brightness, so that dark footage is described as daylight is.

    Examples
    --------
    >>> features = ab.DenseFeatures().extract(ab.demo_dataset(n_people=1).clips[0])
    >>> features.channels
    (216, 216, 432, 216)
    """

    fps: float = 12.5
    reframe: bool = True
    steady: bool = True
    blocks_per_second: int = 400
    flow: str = "matched"
    level_exposure: bool = True

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        super()._upgrade(version, parameters, learned)
        if version < 2:
            parameters |= {"flow": "plain", "level_exposure": False}

    def needs(self) -> Needs:
        check_number("blocks_per_second", self.blocks_per_second, 1, 10_000, whole=True)
        check_choice("flow", self.flow, WINDOWS)
        check_choice("level_exposure", self.level_exposure, (False, True))
        return self.with_backbone(Needs(context=6 + _HOLD, period=2 * SLABS, motion=True))

    def describe(self, block: Block) -> Features:
        frames = block.frames
        levels = exposures(frames) if self.level_exposure else np.ones((len(frames), 2), np.float32)
        counted = np.ones(((len(frames) - 1) // 2, 1, 1), bool)
        if self.steady and block.motion is not None:  # or a switch of light would take the quota
            near = block.motion.squares(GRAIN, *(size // GRAIN for size in frames.shape[1:]))
            counted = near[1:-1:2] & near[2::2]
        wanted = _within_reach(counted.any(axis=(1, 2)))
        sums, motion = cell_histograms(frames, _paces(block), levels, self.flow, wanted)
        motion *= counted[:, None]
        quota = max(round(self.blocks_per_second * 2 * SLABS / self.fps), 1)
        slabs = range(block.core.start // 2, min(block.core.stop // 2, len(motion)))
        places, flows = draw_blocks(motion, slabs if len(motion) > 1 else range(0), quota)
        flows[:, :2] *= block.fps / frames.shape[1]

        def motion_near(t: int) -> Floats:
            return motion[max(t // 2 - 2, 0) : t // 2 + 2, 0].sum(axis=0)

        return Features(
            places[:, :3] * (2, GRAIN, GRAIN) + (1, -0.5, -0.5),
            describe_blocks(sums, places),
            frames.shape,
            block.fps,
            channels=CHANNELS,
            mirror=MIRROR,
            scene=self.describe_scenes(block, motion_near),
            motion=flows,
            channel_names=CHANNEL_NAMES,
        )


def _within_reach(has_blocks: Any) -> NDArray[np.bool_]:
    """Add the slabs that blocks reach into, and earlier ones whose flow those may still hold."""
    earlier = 1 + math.ceil(_HOLD / 2)
    around = np.pad(has_blocks, (1, earlier))
    return np.any([around[i : i + len(has_blocks)] for i in range(earlier + 2)], axis=0)


def _paces(block: Block) -> Floats:
    """For each frame, what turns its flow into pixels a tick; 0 where it repeats the one before."""
    gaps = np.diff(block.times, prepend=-np.inf) * block.fps
    paces = np.where(gaps > 0, 1 / np.clip(gaps, 0.5, _HOLD + 1), 0)
    frames = np.arange(len(gaps))
    paces[frames - np.maximum.accumulate(np.where(gaps > 0, frames, 0)) > _HOLD] = 1
    return paces.astype(np.float32)
