"""Video kept as image files: folders of frames, GIFs and TIFF stacks."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence

from actionboe.core.errors import VideoError
from actionboe.video.clips import DEFAULT_FPS, deep_white, frame_files, is_deep
from actionboe.video.sources import IndexedSource, Picture, Source, spread_over

_PILLOW_ERRORS = (
    OSError, EOFError, LookupError, SyntaxError, TypeError, ValueError, struct.error,
    Image.DecompressionBombError,
)  # fmt: skip
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "F", "I", "I;16", "I;16L", "I;16B")


@contextmanager
def _open_image(path: Path) -> Iterator[Any]:
    try:
        with Image.open(path) as image:
            yield image
    except VideoError:
        raise
    except _PILLOW_ERRORS as error:
        raise VideoError(f"{path}: not a readable image ({error})") from error


def _upright_pixels(source: Source, image: Any) -> NDArray[Any]:
    """Read an image's current frame as it is displayed, in grey or RGB."""
    source._check_size(image.height, image.width)
    if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile):
        return _deep_colour(image)
    image = ImageOps.exif_transpose(image)
    pixels = np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGBA"))
    return pixels.astype(np.uint16) if image.mode == "I" else pixels  # Pillow widens 16-bit grey


def _deep_colour(image: Any) -> NDArray[Any]:
    """Pillow keeps only the top byte of 16-bit colour, which is black at 12 bits."""
    import av

    if (
        getattr(image, "n_frames", 1) == 1
        and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    ):
        with av.open(str(Path(image.filename).absolute())) as file:
            return next(file.decode(video=0)).to_ndarray(format="rgb48le")
    pixels = np.asarray(ImageOps.exif_transpose(image))
    if 0 < pixels[..., :3].max() < 16:
        raise VideoError(
            f"{image.filename}: its 16-bit colour fills only the low bits, and would be black; "
            "save it in grey, or as a folder of upright frames"
        )
    return pixels


class FolderSource(IndexedSource):
    """A folder with one image file to a frame."""

    def __init__(self, folder: Path, fps: float | None = None) -> None:
        self.name = str(folder)
        super().__init__(frame_files(folder), fps or DEFAULT_FPS)

    def _pixels(self, picture: Picture) -> NDArray[Any]:
        with _open_image(picture.content) as image:
            return _upright_pixels(self, image)


class StackSource(Source):
    """An image file with many frames: a GIF, or a TIFF, which has no rate of its own."""

    can_seek = False

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.name, self._path, self._fps = str(path), path, fps or DEFAULT_FPS
        with _open_image(path) as stack:
            first = _upright_pixels(self, stack)
            self._describe(first.shape[0], first.shape[1], 1 / self._delay(stack), None)
            if is_deep(first):
                frames = ImageSequence.Iterator(stack)
                samples = (frames[i] for i in spread_over(getattr(stack, "n_frames", 1)))
                self._white = deep_white(_upright_pixels(self, frame) for frame in samples)

    def _delay(self, frame: Any) -> float:
        if frame.format != "GIF":
            return 1 / self._fps
        milliseconds = frame.info.get("duration", 0)
        return milliseconds / 1000 if milliseconds > 10 else 0.1  # as browsers show it

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        with _open_image(self._path) as stack:
            for i, frame in enumerate(ImageSequence.Iterator(stack)):
                pixels = _upright_pixels(self, frame)
                time, self.end = self.end, self.end + self._delay(frame)
                yield Picture(i, time, pixels)
