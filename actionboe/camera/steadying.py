"""What is done to a block between decoding and describing."""

from dataclasses import replace

from actionboe.camera.light import without_flicker
from actionboe.camera.motion import find_motion, motion_reach
from actionboe.camera.noise import NOISE_REACH, measure_noise, without_noise
from actionboe.camera.patches import nearby_reach
from actionboe.video.reading import Block


def steadying_reach(context: int, fps: float, is_live: bool) -> int:
    """The context that `steadied` needs, to give a core's motion and `context` clean frames.

    Live video cannot wait for all of that, so its flicker, noise and clocks are judged on less.
    """
    needed, wanted = (max(context, reach) for reach in motion_reach(fps))
    return needed if is_live else wanted + nearby_reach(fps) + NOISE_REACH


def steadied(block: Block, context: int, cleans: bool) -> Block:
    """Find a block's motion, and cut its context down to `context` frames.

    Motion is sought in frames without flicker and noise, which replace the block's if `cleans`.
    """
    noise = measure_noise(block.frames, block.times, block.fps)
    even = without_noise(without_flicker(block.frames, block.times, block.fps), *noise)
    motion = find_motion(even, block.times, block.fps, first=block.first)
    start = max(block.core.start - context, 0)
    kept = slice(start, block.core.stop + context)
    return replace(
        block,
        frames=(even if cleans else block.frames)[kept],
        first=block.first + start,
        core=range(block.core.start - start, block.core.stop - start),
        times=block.times[kept],
        boxes=None if block.boxes is None else block.boxes[kept],
        colour={t - start: picture for t, picture in block.colour.items()},
        damaged=block.damaged[kept],
        motion=motion.during(kept),
    )
