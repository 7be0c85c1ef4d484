"""The two ways to hand over footage: where it is stored (`Clip`) or its pictures (`Video`)."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import InputError, check_number
from actionboe.core.outputs import is_drawing

DEFAULT_FPS = 25.0
MAX_FPS = 10_000
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"}
)
VIDEO_SUFFIXES = frozenset(
    {".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts"}
    | {".wmv", ".asf", ".flv", ".ogv", ".3gp", ".gif", ".vob", ".mxf", ".dv", ".h264", ".y4m"}
)

STRETCH = re.compile(r"(.+)#t=(\d+\.?\d*(?:e-\d+)?)(?:,(\d+\.?\d*(?:e-\d+)?))?", re.DOTALL)
_DEPTHS = (8, 10, 12, 14, 16)


@dataclass(frozen=True)
class Region:
    """A named rectangle of the picture, such as one arena of four.

    Parameters
    ----------
    name : str
        What tables and outputs call it.
    x, y : int
        Its left and top edges, in pixels of the picture as a player shows it.
    width, height : int
        Its size in those pixels.
    """

    name: str
    x: int
    y: int
    width: int
    height: int

    def __post_init__(self) -> None:
        for side, least in (("x", 0), ("y", 0), ("width", 1), ("height", 1)):
            check_number(f"the {side} of region {self.name!r}", getattr(self, side), least, 10**6)
            object.__setattr__(self, side, round(getattr(self, side)))


@dataclass(frozen=True)
class Clip:
    """A video file or a folder of frames, or a stretch of one. It works wherever a path does.

    Parameters
    ----------
    path : path-like
        It may end in ``#t=START,END``, as the stretches that we print do.
    start, end : float, optional
        The stretch to use, in seconds as a player shows them; `end` is not included.
    boxes : path-like, optional
        A table ``frame,x,y,width,height`` of the actor's box, or a UCF Sports ``gt`` folder.
    fps : float, optional
        The rate of a folder of frames, 25 if not given. Video files carry their own.
    region : Region, optional
        The part of the picture to use. It is then scaled and judged as a video of its own.
    """

    path: Path
    start: float | None = None
    end: float | None = None
    boxes: Path | None = None
    fps: float | None = None
    region: Region | None = None

    def __post_init__(self) -> None:
        stretch = STRETCH.fullmatch(os.fspath(self.path))
        if stretch and not os.path.lexists(self.path):
            if self.start is not None or self.end is not None:
                raise InputError(f"{self.path}: names a stretch, so it takes no other start or end")
            object.__setattr__(self, "path", stretch[1])
            object.__setattr__(self, "start", float(stretch[2]))
            object.__setattr__(self, "end", stretch[3] and float(stretch[3]))
        object.__setattr__(self, "path", Path(self.path))
        if self.boxes is not None:
            object.__setattr__(self, "boxes", Path(self.boxes))
        if self.fps is not None:
            check_number("fps", self.fps, 0.001, MAX_FPS)
        if not 0 <= (self.start or 0) < (np.inf if self.end is None else self.end):
            raise InputError(f"{self.path}: need 0 <= start < end; got {self.start} and {self.end}")

    def absolute(self) -> "Clip":
        """Return the same clip under paths that hold in any working folder."""
        return replace(self, path=self.path.absolute(), boxes=self.boxes and self.boxes.absolute())

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)


@dataclass(eq=False, repr=False)
class Video:
    """Grey pictures in memory.

    Parameters
    ----------
    frames : ndarray of shape (t, y, x), uint8
        Colour is turned grey, and floats are read as 0 to 1 (0 to 255 if any is well above 1).
        uint16 is read as 8, 10, 12, 14 or 16 bits: the fewest that hold its largest value.
    fps : float
        Frames a second; the average where the rate varies.
    times : ndarray of shape (t,), optional
        When each frame appears, in seconds. Evenly spaced if not given.
    """

    frames: NDArray[np.uint8]
    fps: float = DEFAULT_FPS
    times: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        self.frames = as_frames(self.frames)
        check_number("fps", self.fps, 0.001, MAX_FPS)
        if self.times is not None and len(self.times) != len(self.frames):
            raise InputError(f"got {len(self.times)} times for {len(self.frames)} frames")

    def __repr__(self) -> str:
        n_frames, height, width = self.frames.shape
        return f"Video({n_frames} frames of {width}x{height} at {self.fps:.4g} fps)"

    def _repr_html_(self) -> str:
        from actionboe.video.animation import video_html

        return video_html(self)


def as_frames(frames: Any, white: int | None = None) -> NDArray[np.uint8]:
    """Check an array of pictures, (t, y, x) or (t, y, x, colour), and return it as grey bytes.

    `white` is the value of white in uint16 pictures, where more of the clip is known than these.
    """
    if isinstance(frames, Video):
        return frames.frames
    array = np.asarray(frames)
    is_colour = array.ndim == 4 and array.shape[3] <= 4
    if not (array.ndim == 3 or is_colour) or 0 in array.shape[1:] or array.dtype.kind not in "buif":
        raise InputError(
            "frames must be numbers of shape (t, y, x) or (t, y, x, 3); "
            f"got {array.dtype} of shape {array.shape}"
        )
    if array.dtype == np.uint8 and not is_colour:
        return np.ascontiguousarray(array)
    gain = np.float32(255 / (white if white and is_deep(array) else _white_level(array)))
    grey = np.empty(array.shape[:3], np.uint8)
    for picture, out in zip(array, grey, strict=True):
        if is_colour:
            has_rgb = picture.shape[2] >= 3
            picture = picture[..., :3] @ _LUMA if has_rgb else picture[..., 0]
        out[:] = np.clip(np.rint(picture * gain), 0, 255)
    return grey


def is_deep(pixels: NDArray[Any]) -> bool:
    """Whether pixels take 16 bits, of which a camera may fill only the lowest 10 or 12."""
    return pixels.dtype.kind == "u" and pixels.itemsize == 2


def deep_white(pictures: Iterable[NDArray[Any]]) -> int:
    """Find the value of white from some uint16 pictures of one clip."""
    colours = (
        each[..., :3] if each.ndim == 3 and each.shape[2] == 4 else each for each in pictures
    )
    brightest = max((int(each.max(initial=0)) for each in colours), default=0)
    return next(2**bits - 1 for bits in _DEPTHS if brightest < 2**bits)


def _white_level(array: NDArray[Any]) -> int:
    if array.dtype == np.uint8 or is_deep(array):
        return deep_white(array) if is_deep(array) else 255
    low, high = float(array.min(initial=0)), float(array.max(initial=0))
    white = 1 if array.dtype.kind in "bf" and high <= 2 else 255
    # Added noise may overshoot a little; values far outside are on some other scale.
    if not -0.5 * white <= low <= high <= 2 * white:
        raise InputError(f"frames must hold values in 0 to 1 or 0 to 255; got {low:g} to {high:g}")
    return white


def clip_name(clips: Sequence[Any], i: Any) -> str:
    """Name one of some clips: by its path, with any stretch as ``#t=START,END``, or its number."""
    clip = clips[i]
    if not isinstance(clip, Clip):
        return f"clip {i}"
    end = "" if clip.end is None else f",{clip.end:.10g}"
    return f"{clip}#t={clip.start or 0:.10g}{end}" if clip.start or end else str(clip)


def natural_key(path: Path) -> list[Any]:
    """Sort key under which frame2 comes before frame10."""
    parts = re.split(r"(\d+)", path.as_posix().casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def frame_files(folder: Path) -> list[Path]:
    """List the pictures of a frame folder in playing order."""
    pictures = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
        if not is_drawing(path)
    )
    return sorted(pictures, key=natural_key)
