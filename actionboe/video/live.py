"""Video that is read once, as it arrives: from a pipe, or as any iterator of frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from actionboe.core.errors import VideoError, check_number
from actionboe.video.clips import DEFAULT_FPS, MAX_FPS, Region, as_frames, deep_white, is_deep
from actionboe.video.sources import Picture, Source


@dataclass(frozen=True, eq=False, repr=False)
class Stream:
    """Live video. It works wherever a video does, but can be read only once.

    Parameters
    ----------
    feed : iterable of ndarray, or binary file
        Frames of shape (y, x) or (y, x, 3), or encoded video such as ``sys.stdin.buffer``.
    fps : float, optional
        The rate of the frames, 25 if not given. Encoded video carries its own.
    region : Region, optional
        The part of the picture to use.
    name : str
        What messages and tables call it.
    """

    feed: Any
    fps: float | None = None
    region: Region | None = None
    name: str = "stream"
    _opened: list[Source] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.fps is not None:
            check_number("fps", self.fps, 0.001, MAX_FPS)

    def __repr__(self) -> str:
        return f"Stream({self.name!r})"

    def __str__(self) -> str:
        return self.name

    def _within(self, region: Region) -> "Stream":
        """The same feed, seen through a region."""
        part = Stream(self.feed, self.fps, region, self.name)
        object.__setattr__(part, "_opened", self._opened)
        return part

    def _source(self) -> Source:
        """Wait for the first frame, and give a source that goes on from wherever reading is."""
        if not self._opened:
            from actionboe.video.decoding import PipeSource

            self._opened.append(
                PipeSource(self.name, self.feed)
                if hasattr(self.feed, "read")
                else _FrameSource(self.name, self.feed, self.fps or DEFAULT_FPS)
            )
        return self._opened[0].twin()


class _FrameSource(Source):
    can_seek = False

    def __init__(self, name: str, frames: Iterable[Any], fps: float) -> None:
        self.name, frames = name, iter(frames)
        first = next(frames, None)
        if first is None:
            raise VideoError(f"{name}: holds no frames")
        _, height, width = as_frames(np.asarray(first)[None]).shape
        self._describe(height, width, fps, None)
        self._frames = chain([np.array(first)], frames)

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        white = 0
        for i, frame in enumerate(self._frames):
            pixels = np.array(frame)  # a camera's library may fill the same buffer again
            if pixels.ndim not in (2, 3):
                raise VideoError(f"{self.name}: frame {i} is not a picture; got {frame!r:.40}")
            if is_deep(pixels):
                white = max(white, deep_white([pixels]))
                pixels = as_frames(pixels[None], white)[0]
            self.end = (i + 1) / self.info.fps
            yield Picture(i, i / self.info.fps, pixels)
