"""A copy of a video with the labels of its bouts drawn on."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.drawing import COLOURS
from actionboe.core.errors import InputError, VideoError
from actionboe.core.fonts import picture_font
from actionboe.core.outputs import StrPath, output_path
from actionboe.video.clips import Clip
from actionboe.video.reading import open_video, sample_pictures
from actionboe.video.sources import Source
from actionboe.video.writing import write_video

_POINT_SHOWN = 0.5  # seconds
_MOST_FPS = 120


def write_overlay(detection: Any, path: StrPath, overwrite: bool) -> None:
    """Write the scanned part of a `Detection`'s video, at a constant rate and without sound."""
    clip = detection.clip
    if isinstance(clip, Clip) and Path(path).exists() and clip.path.samefile(path):
        raise InputError(f"{path}: is the video itself, and would be overwritten")
    with (
        output_path(path, overwrite=overwrite, kind="overlay") as partial,
        open_video(clip) as source,
    ):
        fps = min(source.info.fps, _MOST_FPS)
        write_video(partial, _labelled_frames(source, detection, fps), fps)


def _labelled_frames(source: Source, detection: Any, fps: float) -> Iterator[NDArray[np.uint8]]:
    height, width = source.info.height, source.info.width
    coming, showing = detection.bouts[::-1], []

    @cache
    def tag(label: Any) -> NDArray[np.uint8]:
        colour = COLOURS[detection.behaviours.index(label) % len(COLOURS)]
        return _draw_tag(str(label)[:60], colour, max(height // 16, 9))

    try:
        for number, picture in enumerate(sample_pictures(source, detection.clip, fps)):
            time = detection.start + (number + 0.5) / fps
            if number and time > detection.end + 1 / fps:
                return
            while coming and coming[-1].start <= time:
                showing.append(coming.pop())
            showing = [b for b in showing if time < b.end + _POINT_SHOWN * (b.start == b.end)]
            frame, top = np.array(source.colour(picture, height, width)), 0
            for bout in showing:
                pixels = tag(bout.label)[: height - top, :width]
                frame[top : top + len(pixels), : pixels.shape[1]] = pixels
                top += len(pixels)
            yield frame
    except VideoError:
        if source.end < detection.end - 1:  # else this is the break at which the scan ended too
            raise


def _draw_tag(text: str, colour: str, size: int) -> NDArray[np.uint8]:
    from PIL import Image, ImageDraw

    font, text = picture_font(text, size), " ".join(text.split())
    image = Image.new("RGB", (int(font.getlength(text)) + size, size * 3 // 2), colour)
    ImageDraw.Draw(image).text((size // 2, image.height // 2), text, "white", font, anchor="lm")
    return np.asarray(image)
