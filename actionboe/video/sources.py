"""Where pictures come from: what all sources share, and arrays."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import VideoError
from actionboe.video.clips import DEFAULT_FPS, Video, as_frames, deep_white, is_deep
from actionboe.video.resize import Resizer

MAX_PIXELS = 8192 * 4608
_DEPTH_SAMPLES = 32
_ROUNDING = 1e-6  # seconds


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


class Ticks(NamedTuple):
    """The moments at which a video is sampled: `fps` a second, from `start`."""

    start: float
    fps: float

    def before(self, time: float) -> int:
        """Count those before `time`."""
        # Looking a little past each tick keeps rounded timestamps from changing the choice.
        return math.ceil((time - self.start) * self.fps - 0.21)

    def miss(self, time: float, until: float) -> bool:
        """Say whether a picture that shows from `time` to `until` is surely never sampled."""
        return self.before(time - _ROUNDING) == self.before(until + _ROUNDING) > 0


class Source:
    """An open video. `pictures` runs once, after which `end` is when the last one stops showing.

    Attributes
    ----------
    whole, info : VideoInfo
        Of the whole picture, and of the part that is drawn.
    window : tuple of int, optional
        That part as x, y, width and height in the whole; None for all of it.
    damaged : list of tuple
        The (start, end) seconds that could not be read so far. The picture before each is held.
    can_seek : bool
        Whether a late stretch is reached without decoding all before it.
    ticks : Ticks, optional
        Set by a reader that will draw only the pictures at these. Others may repeat an earlier one.
    """

    name: str
    whole: VideoInfo
    info: VideoInfo
    damaged: list[tuple[float, float]]
    window: tuple[int, int, int, int] | None = None
    end: float = 0.0
    can_seek: bool = True
    ticks: Ticks | None = None
    _white: int | None = None
    _resizer: Resizer | None = None

    def _describe(self, height: int, width: int, fps: float, duration: float | None) -> None:
        self._check_size(height, width)
        self.whole = self.info = VideoInfo(height, width, fps, duration)
        self.damaged = []

    def crop(self, x: int, y: int, width: int, height: int, name: str = "the crop") -> None:
        """From now on, draw only this rectangle of what was drawn before."""
        if min(x, y) < 0 or x + width > self.info.width or y + height > self.info.height:
            raise VideoError(
                f"{self.name}: {name} ({width}x{height} at {x}, {y}) reaches outside "
                f"the {self.info.width}x{self.info.height} picture"
            )
        left, top, *_ = self.window or (0, 0)
        self.window = (left + x, top + y, width, height)
        self.info = replace(self.info, height=height, width=width)

    def _inside(self, height: int, width: int) -> tuple[slice, slice]:
        """The rows and columns of `window` in a whole picture of this size."""
        if self.window is None:
            return slice(0, height), slice(0, width)

        def span(start: int, length: int, size: int, whole: int) -> slice:
            first = min(round(start * size / whole), size - 1)
            return slice(first, max(round((start + length) * size / whole), first + 1))

        x, y, across, down = self.window
        return span(y, down, height, self.whole.height), span(x, across, width, self.whole.width)

    def twin(self) -> Self:
        """Make a source that draws the same pictures on another thread."""
        twin = copy.copy(self)
        twin._resizer = None
        return twin

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        """Yield the frames in order. Those over before `skip_to` seconds may be left out."""
        raise NotImplementedError

    def draw(self, picture: Picture, out: NDArray[np.uint8]) -> None:
        """Write a picture in grey into `out`, scaled to fit."""
        grey = as_frames(self._shown(picture)[None], self._white)[0]
        self._resize(grey, grey.shape, out)

    def colour(self, picture: Picture, height: int, width: int) -> NDArray[np.uint8]:
        """Return a picture as RGB, of shape (height, width, 3)."""
        pixels = self._shown(picture)
        has_rgb = pixels.ndim == 3 and pixels.shape[2] >= 3
        layers = as_frames(
            np.moveaxis(pixels[..., :3], 2, 0) if has_rgb else pixels[None], self._white
        )
        out = np.empty((3, height, width), np.uint8)
        for i in range(3):
            self._resize(layers[i % len(layers)], layers.shape[1:], out[i])
        return np.ascontiguousarray(np.moveaxis(out, 0, 2))

    def close(self) -> None:
        """Release the file."""

    def _pixels(self, picture: Picture) -> NDArray[Any]:
        return picture.content

    def _shown(self, picture: Picture) -> NDArray[Any]:
        pixels = self._pixels(picture)
        return pixels[self._inside(*pixels.shape[:2])]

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


class IndexedSource(Source):
    """A source that can reach any of its frames at once."""

    def __init__(self, contents: Any, fps: float, times: NDArray[np.float64] | None = None) -> None:
        self._contents = contents
        self._times = np.arange(len(contents)) / fps if times is None else np.asarray(times)
        if len(contents) == 0:
            raise VideoError(f"{self.name}: holds no frames")
        self.end = float(self._times[-1] + 1 / fps)
        first = self._pixels(Picture(0, 0.0, contents[0]))
        self._describe(first.shape[0], first.shape[1], fps, self.end)
        if is_deep(first):
            samples = (Picture(i, 0.0, contents[i]) for i in spread_over(len(contents)))
            self._white = deep_white(map(self._pixels, samples))

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        first = max(int(np.searchsorted(self._times, skip_to)) - 1, 0)
        for i in range(first, len(self._contents)):
            yield Picture(i, float(self._times[i]), self._contents[i])


def spread_over(count: int) -> list[int]:
    """Choose the frames that stand for a whole clip when its depth in bits is judged."""
    return sorted(set(np.linspace(0, count - 1, _DEPTH_SAMPLES).astype(int).tolist()))


class ArraySource(IndexedSource):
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
