"""Where pictures come from: what all sources share, and arrays, frame folders and GIFs."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import VideoError
from actionboe.video.clips import DEFAULT_FPS, Video, as_frames, frame_files
from actionboe.video.resize import Resizer

MAX_PIXELS = 8192 * 4608
_IMAGE_ERRORS = (OSError, EOFError, IndexError, SyntaxError, TypeError, struct.error)  # Pillow's


@dataclass(frozen=True)
class VideoInfo:
    """A video's size as displayed, its rate, and its length in seconds if the header has one."""

    height: int
    width: int
    fps: float
    duration: float | None


class Picture(NamedTuple):
    """One frame as its source holds it, its number from 0, and the time it appears."""

    number: int
    time: float
    content: Any


class Source:
    """An open video. `pictures` runs once, after which `end` is when the last one stops showing."""

    name: str
    info: VideoInfo
    end: float = 0.0
    _resizer: Resizer | None = None

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        """Yield the frames in order. Those over before `skip_to` seconds may be left out."""
        raise NotImplementedError

    def draw(self, picture: Picture, out: NDArray[np.uint8]) -> None:
        """Write a picture in grey into `out`, scaled to fit."""
        grey = as_frames(self._pixels(picture)[None])[0]
        self._resize(grey, grey.shape, out)

    def colour(self, picture: Picture, height: int, width: int) -> NDArray[np.uint8]:
        """Return a picture as RGB, of shape (height, width, 3)."""
        pixels = self._pixels(picture)
        has_rgb = pixels.ndim == 3 and pixels.shape[2] >= 3
        layers = as_frames(np.moveaxis(pixels[..., :3], 2, 0) if has_rgb else pixels[None])
        out = np.empty((3, height, width), np.uint8)
        for i in range(3):
            self._resize(layers[i % len(layers)], layers.shape[1:], out[i])
        return np.ascontiguousarray(np.moveaxis(out, 0, 2))

    def close(self) -> None:
        """Release the file."""

    def _pixels(self, picture: Picture) -> NDArray[Any]:
        return picture.content

    def _resize(self, grey: Any, size: Any, out: Any, studio_range: bool = False) -> None:
        if self._resizer is None or (self._resizer.size, self._resizer.new_size) != (
            size,
            out.shape,
        ):
            self._resizer = Resizer(size, out.shape)
        self._resizer(grey, out, studio_range)

    def _check_size(self, height: int, width: int) -> None:
        if height * width > MAX_PIXELS:
            raise VideoError(
                f"{self.name}: frames of {width}x{height} are over the limit of "
                f"{MAX_PIXELS:,} pixels"
            )


class _Indexed(Source):
    """A source that can reach any of its frames at once."""

    def __init__(self, contents: Any, fps: float, times: NDArray[np.float64] | None = None) -> None:
        self._contents = contents
        self._times = np.arange(len(contents)) / fps if times is None else np.asarray(times)
        if len(contents) == 0:
            raise VideoError(f"{self.name}: holds no frames")
        self.end = float(self._times[-1] + 1 / fps)
        height, width = self._pixels(Picture(0, 0.0, contents[0])).shape[:2]
        self._check_size(height, width)
        self.info = VideoInfo(height, width, fps, self.end)

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        first = max(int(np.searchsorted(self._times, skip_to)) - 1, 0)
        for i in range(first, len(self._contents)):
            yield Picture(i, float(self._times[i]), self._contents[i])


class ArraySource(_Indexed):
    """A `Video`, or an array of frames at 25 a second."""

    name = "the array of frames"

    def __init__(self, video: Any, fps: float | None = None) -> None:
        if isinstance(video, Video):
            super().__init__(video.frames, video.fps, video.times)
        else:
            keeps_colour = isinstance(video, np.ndarray) and video.dtype == np.uint8
            if keeps_colour:
                as_frames(video[:1] if video.ndim else video)
            super().__init__(video if keeps_colour else as_frames(video), fps or DEFAULT_FPS)


class FolderSource(_Indexed):
    """A folder with one image file to a frame."""

    def __init__(self, folder: Path, fps: float | None = None) -> None:
        self.name = str(folder)
        super().__init__(frame_files(folder), fps or DEFAULT_FPS)

    def _pixels(self, picture: Picture) -> NDArray[Any]:
        import imageio.v3 as iio

        try:
            with iio.imopen(picture.content.absolute(), "r", plugin="pillow") as image:
                self._check_size(*image.properties(index=0).shape[:2])
                return _read_image(image, 0)
        except _IMAGE_ERRORS as error:
            cause = error.__cause__ or error
            raise VideoError(f"{picture.content}: not a readable image ({cause})") from error


class StackSource(Source):
    """An image file with many frames: a GIF, or a TIFF, which has no rate of its own."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.name, self._path, self._fps = str(path), path, fps or DEFAULT_FPS
        pixels, delay = next(self._frames())
        self.info = VideoInfo(pixels.shape[0], pixels.shape[1], 1 / delay, None)

    def _frames(self) -> Iterator[tuple[NDArray[Any], float]]:
        import imageio.v3 as iio

        is_gif = self._path.suffix.lower() == ".gif"
        try:
            with iio.imopen(self._path.absolute(), "r", plugin="pillow") as stack:
                self._check_size(*stack.properties(index=0).shape[:2])
                for i in range(stack.properties(index=...).n_images or 1):  # type: ignore[arg-type]
                    pixels = _read_image(stack, i)
                    milliseconds = stack.metadata(index=i).get("duration", 0)
                    # Browsers show frames of 10 ms or less for 100 ms.
                    delay = milliseconds / 1000 if milliseconds > 10 else 0.1
                    yield pixels, delay if is_gif else 1 / self._fps
        except _IMAGE_ERRORS as error:
            cause = error.__cause__ or error
            raise VideoError(f"{self.name}: not a readable image ({cause})") from error

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        for i, (pixels, delay) in enumerate(self._frames()):
            time, self.end = self.end, self.end + delay
            yield Picture(i, time, pixels)


def _read_image(image: Any, index: int) -> NDArray[Any]:
    """Read a frame upright, as grey or RGB."""
    mode = image.metadata(index=index)["mode"]
    pixels = image.read(index=index, rotate=True, mode="RGB" if mode in ("CMYK", "P") else None)
    return pixels.astype(np.uint16) if mode == "I" else pixels  # Pillow widens 16-bit grey
