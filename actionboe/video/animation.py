"""Playing a clip in Jupyter, as an animated picture that needs no script."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.drawing import POINT_COLOUR, captioned, html_image
from actionboe.core.errors import InputError
from actionboe.core.storage import StrPath, atomic_path
from actionboe.video.reading import as_clip, open_video, sample_pictures

MAX_SIDE = 240
MAX_FRAMES = 100
MAX_BYTES = 2**20
_RATE = 12.5
_GREY_STEP = 8  # coarser greys hide noise, which would not compress


@dataclass(frozen=True, repr=False)
class Animation:
    """An animated PNG, which plays in Jupyter and in repository browsers with no script."""

    png: bytes
    width: int
    seconds: float

    def __repr__(self) -> str:
        return f"Animation({self.seconds:.1f} s)"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": self.width}

    def save(self, path: StrPath) -> None:
        """Write the animation as a PNG file, atomically."""
        with atomic_path(path) as partial:
            partial.write_bytes(self.png)


def play(video: Any, points: Any = None) -> Animation:
    """Play a clip in a notebook, with its interest points drawn on.

    To keep notebooks small, this shows the first 8 s at most, within 240 pixels and 1 MiB. For
    another stretch, pass ``Clip(path, start, end)``.

    Parameters
    ----------
    video : path-like, Clip, Video or array
    points : Features, or array of shape (n, 3), optional
        (t, y, x) in the video's own frames and pixels.
    """
    from PIL import Image, ImageColor, ImageDraw

    clip = as_clip(video)
    with open_video(clip) as source:
        info, pictures = source.info, []
        shrink, rate = min(MAX_SIDE / max(info.height, info.width), 1), min(info.fps, _RATE)
        frame = np.empty([max(round(n * shrink), 1) for n in (info.height, info.width)], np.uint8)
        for picture in islice(sample_pictures(source, clip, rate), MAX_FRAMES):
            source.draw(picture, frame)
            pictures.append(Image.fromarray(frame // _GREY_STEP))
    greys = np.arange(_GREY_STEP // 2, 256, _GREY_STEP)
    palette = [*np.repeat(greys, 3).tolist(), *ImageColor.getrgb(POINT_COLOUR)]
    places = point_positions(
        [] if points is None else points, (0, info.height, info.width), info.fps
    )
    for number, image in enumerate(pictures):
        image.putpalette(palette)
        pen = ImageDraw.Draw(image)
        for y, x in shrink * places[np.abs(places[:, 0] * rate / info.fps - number) <= 1, 1:]:
            pen.ellipse((x - 2, y - 2, x + 2, y + 2), outline=len(greys))
    while True:
        file = io.BytesIO()
        pictures[0].save(
            file, "PNG", save_all=True, append_images=pictures[1:], duration=round(1000 / rate)
        )
        if file.tell() <= MAX_BYTES:
            return Animation(file.getvalue(), 2 * frame.shape[1], len(pictures) / rate)
        del pictures[int(0.9 * len(pictures) * MAX_BYTES / file.tell()) :]


def video_html(video: Any) -> str:
    """Show a `Video` playing."""
    if len(video.frames) == 0:
        return captioned(repr(video), "")
    animation = play(video)
    is_cut = animation.seconds < len(video.frames) / video.fps - 2 / _RATE
    note = f", the first {animation.seconds:.1f} s" if is_cut else ""
    return captioned(f"{video!r}{note}", html_image(animation.png, "the clip playing"))


def point_positions(points: Any, shape: Sequence[int], fps: float) -> NDArray[np.float64]:
    """Return (t, y, x) in a video of `shape` and `fps`. `Features` are scaled from their own."""
    if hasattr(points, "positions"):
        scale = np.array([fps / points.fps, *np.divide(shape[1:], points.shape[1:])])
        centre = np.array([0, 0.5, 0.5])
        return (points.positions + centre) * scale - centre
    positions = np.asarray(points, float)
    if positions.size and (positions.shape[1:] != (3,) or not np.isfinite(positions).all()):
        raise InputError(
            f"points must be Features, or finite (t, y, x) rows; got {positions.shape}"
        )
    return positions.reshape(-1, 3)
