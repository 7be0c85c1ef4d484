"""Reading video: whole, or as a stream of blocks at a working size and rate."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import VideoError, check_number
from actionboe.core.parallel import check_cancelled
from actionboe.core.summaries import name_some
from actionboe.video.clips import MAX_FPS, Clip, Region, Video
from actionboe.video.live import Stream
from actionboe.video.sources import (
    ArraySource,
    Picture,
    Source,
    Ticks,
    VideoInfo,
)

MAX_VIDEO_BYTES = 4 * 2**30
MAX_WORKING_HEIGHT = 2160
MAX_ASPECT = 32
MAX_HOURS = 168
_WHOLE_BYTES = 2**29
_STACKS = (".gif", ".tif", ".tiff")
_SLACK = 1e-3  # seconds; containers round their timestamps by up to half of this


lent_source: ContextVar[Callable[[Any], Source | None] | None] = ContextVar("lent", default=None)
"""Set by `sharing`: it gives `open_video` a source whose decoding other clips share."""


def as_clip(clip: Any) -> Any:
    """Turn a path into a `Clip` and an iterator into a `Stream`, and leave anything else."""
    if isinstance(clip, Iterator):
        return Stream(clip)
    is_path = isinstance(clip, str | os.PathLike) and not isinstance(clip, Clip)
    return Clip(clip) if is_path else clip


def in_region(clip: Any, region: Region | None) -> Any:
    """Return a path, `Clip`, `Stream`, `Video` or array as the clip of one region of it."""
    clip = as_clip(clip)
    if region is None:
        return clip
    if isinstance(clip, Clip | Stream):
        return replace(clip, region=region) if isinstance(clip, Clip) else clip._within(region)
    with open_video(clip) as source:
        _crop(source, region)
    part = np.s_[:, region.y : region.y + region.height, region.x : region.x + region.width]
    return (
        replace(clip, frames=clip.frames[part])
        if isinstance(clip, Video)
        else np.asarray(clip)[part]
    )


def _crop(source: Source, region: Region | None) -> None:
    if region is not None:
        source.crop(region.x, region.y, region.width, region.height, f"region {region.name!r}")


@contextmanager
def open_video(clip: Any, fps: float | None = None) -> Iterator[Source]:
    """Open a path, `Clip`, `Stream`, `Video` or array. `fps` is the rate of one without its own."""
    clip, lend = as_clip(clip), lent_source.get()
    with ExitStack() as stack:
        source = lend(clip) if lend and fps is None else None
        source = source or stack.enter_context(open_whole(clip, fps))
        _crop(source, getattr(clip, "region", None))
        yield source


def open_whole(clip: Any, fps: float | None = None) -> AbstractContextManager[Source]:
    """Open all that a clip is part of, with a decoder of its own."""
    if isinstance(clip, Stream):
        return nullcontext(clip._source())
    if not isinstance(clip, Clip):
        return closing(ArraySource(clip, fps))
    try:
        if clip.path.is_dir() or (clip.path.is_file() and clip.path.suffix.lower() in _STACKS):
            from actionboe.video.images import FolderSource, StackSource

            kind = FolderSource if clip.path.is_dir() else StackSource
            return closing(kind(clip.path, clip.fps or fps))
        if not clip.path.is_file():
            raise VideoError(f"{clip}: no such file")
        from actionboe.video.files import FileSource

        return closing(FileSource(clip.path))
    except OSError as error:
        raise VideoError(f"{clip}: {error.strerror}") from error


def stretch_of(clip: Any) -> tuple[float, float]:
    """The first and last second that a clip asks for."""
    return getattr(clip, "start", None) or 0.0, getattr(clip, "end", None) or math.inf


def damaged_spans(source: Source, clip: Any) -> list[tuple[float, float]]:
    """The (start, end) seconds of the clip's stretch that could not be read so far."""
    start, end = stretch_of(clip)
    return [(max(a, start), min(b, end)) for a, b in source.damaged if a < end and start < b]


def refuse_damage(source: Source, clip: Any) -> None:
    """Refuse a clip that is wanted whole, if a part of it could not be read."""
    if spans := damaged_spans(source, clip):
        lost = name_some(f"{start:.2f} to {end:.2f} s" for start, end in spans)
        raise VideoError(f"{source.name}: is damaged; {lost} cannot be read")


def probe_video(clip: Any) -> VideoInfo:
    """Read the size, rate and length of a whole video, without decoding it all.

    Parameters
    ----------
    clip : path-like, Clip, Video or array
        The video. The size is that of a clip's region, if it has one.

    Returns
    -------
    VideoInfo
        Its ``height``, ``width``, ``fps``, and ``duration`` in seconds if the file states one.
    """
    with open_video(clip) as source:
        return source.info


def frame_times(clip: Any) -> NDArray[np.float64]:
    """Decode a whole video, and return when each frame appears, then when the last one ends."""
    with open_video(clip) as source:
        times = [picture.time for picture in source.pictures()]
        return np.array([*times, source.end])


def working_size(source: Source, height: int | None) -> tuple[int, int]:
    """Return the size that has `height` and the source's shape."""
    info = source.info
    if height is None:
        return info.height, info.width
    check_number("height", height, 8, MAX_WORKING_HEIGHT, whole=True)
    if info.width > MAX_ASPECT * info.height:
        raise VideoError(f"{source.name}: is over {MAX_ASPECT} times as wide as high, the limit")
    return height, max(round(info.width * height / info.height), 1)


def sample_pictures(source: Source, clip: Any, fps: float | None) -> Iterator[Picture]:
    """Yield the clip's stretch of pictures: each once, or the one showing at each tick of `fps`."""
    start, end = stretch_of(clip)
    ticks = source.ticks = None if fps is None else Ticks(start, fps)
    # Boxes are listed by frame number, which a seek would lose.
    pictures = source.pictures(0.0 if getattr(clip, "boxes", None) else start)
    count = 0
    for picture, until in _showing(source, pictures, end, isinstance(clip, Stream)):
        if ticks is None:
            repeats = int(
                picture.time >= start - _SLACK
                or (count == 0 and until > start + _SLACK and until >= end)
            )
        else:
            repeats = max(ticks.before(min(until, end)) - count, 0)
            repeats = max(repeats, int(count == 0 and until > start + _SLACK))
        for _ in range(repeats):
            yield picture
        count += repeats
    if count == 0:
        raise VideoError(
            f"{source.name}: has no frame from {start:g} s; it ends at {source.end:.2f} s"
        )


def _showing(
    source: Source, pictures: Iterator[Picture], end: float, is_live: bool
) -> Iterator[tuple[Picture, float]]:
    """Pair each picture before `end` with the time at which it gives way."""
    shown = None
    for picture in pictures:
        check_cancelled()
        if picture.time > MAX_HOURS * 3600 and not is_live:
            raise VideoError(f"{source.name}: is longer than the limit of {MAX_HOURS} hours")
        if shown is not None:
            yield shown, picture.time
            if picture.time >= end - _SLACK:
                return
        shown = picture
    if shown is not None:
        yield shown, source.end


def read_video(clip: Any, *, height: int | None = None, fps: float | None = None) -> Video:
    """Read every frame of a video in grey, as a player displays it.

    Parameters
    ----------
    clip : path-like, Clip, Stream or array
        A video file, a GIF, a folder of frames or an array of them.
    height : int, optional
        Scale the frames to this height.
    fps : float, optional
        The rate of the result. Arrays and frame folders are taken to have this rate (25 if not
        given); a file is resampled to it by timestamp.

    Raises
    ------
    VideoError
        If the file is unreadable, damaged or cut short, or the frames would take over 4 GiB.

    Examples
    --------
    >>> ab.write_video("wave.mp4", ab.demo_clip("wave", seconds=2).frames, 25)
    >>> ab.read_video("wave.mp4#t=0,1", height=60)
    Video(25 frames of 80x60 at 25 fps)
    """
    clip = as_clip(clip)
    if fps is not None:
        check_number("fps", fps, 0.001, MAX_FPS)
    with open_video(clip, fps) as source:
        frame = np.empty(working_size(source, height), np.uint8)
        expected = expected_seconds(source, clip) * (fps or source.info.fps)
        pixels = bytearray()
        times: list[float] = []
        for picture in sample_pictures(source, clip, fps):
            if max(expected, len(times)) * frame.size > MAX_VIDEO_BYTES:
                raise VideoError(
                    f"{source.name}: too long to hold in memory (the limit is "
                    f"{MAX_VIDEO_BYTES >> 30} GiB of frames). Give a smaller height or fps, or a "
                    "Clip with start and end"
                )
            source.draw(picture, frame)
            pixels += frame.data
            times.append(picture.time)
        refuse_damage(source, clip)
        frames = np.frombuffer(pixels, np.uint8).reshape(-1, *frame.shape)
        if fps is not None:
            return Video(frames, fps)
        rate = source.info.fps
        span = times[-1] - times[0]
        if span > 0 and abs(span * rate - (len(times) - 1)) > 1.5:  # the header's rate is nominal
            rate = min(
                len(times) / (min(source.end, times[-1] + span / (len(times) - 1)) - times[0]),
                MAX_FPS,
            )
        return Video(frames, rate, np.maximum(np.array(times) - stretch_of(clip)[0], 0))


def expected_seconds(source: Source, clip: Any) -> float:
    """The length of the clip's stretch according to the header, or 0 if that does not say."""
    start, end = stretch_of(clip)
    return max(min(source.info.duration or 0.0, end) - start, 0.0)


@dataclass(eq=False)
class Block:
    """A stretch of a clip at working size and rate, with some frames of context on both sides.

    Attributes
    ----------
    frames : ndarray of shape (t, y, x), uint8
        In grey.
    fps : float
        The working rate.
    first : int
        The number of ``frames[0]`` in the whole clip.
    core : range
        The frames, counted from ``frames[0]``, that this block answers for.
    times : ndarray of shape (t,)
        When each picture appeared in the source. A repeated picture repeats its time.
    boxes : ndarray of shape (t, 4), optional
        The actor's x, y, width and height in working pixels; NaN in frames without a box.
    colour : dict
        RGB pictures of the core frames that the extractor asked for, by frame from ``frames[0]``.
    damaged : ndarray of shape (t,), bool
        The frames that only hold the last picture before a stretch that could not be read.
    motion : Motion, optional
        Where something really moves, if the extractor's parameters ask for that.
    """

    frames: NDArray[np.uint8]
    fps: float
    first: int
    core: range
    times: NDArray[np.float64]
    boxes: NDArray[np.float64] | None = None
    colour: dict[int, NDArray[np.uint8]] = field(default_factory=dict)
    damaged: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    motion: Any = None

    def __post_init__(self) -> None:
        if len(self.damaged) == 0:
            self.damaged = np.zeros(len(self.frames), bool)


def read_blocks(
    source: Source,
    clip: Any,
    *,
    height: int | None,
    fps: float,
    length: int,
    context: int,
    colour: tuple[int, int] | None = None,
    boxes: Mapping[int, Sequence[float]] | None = None,
    sampled: Iterator[Picture] | None = None,
) -> Iterator[Block]:
    """Stream a clip as blocks of `length` core frames, with up to `context` more on each side.

    A `length` of 0 asks for the whole clip, or as much as is sensible to hold.
    `colour` is the height of RGB pictures to keep, and the number of frames between them. `boxes`
    are the actor's, by frame number. `sampled` is what `sample_pictures` gives, if that has been
    started. If the file breaks part-way, the frames read so far come out before the error does.
    """
    size = working_size(source, height)
    length = length or _WHOLE_BYTES // (size[0] * size[1])
    if (length + 2 * context) * size[0] * size[1] > MAX_VIDEO_BYTES:
        raise VideoError(
            f"{source.name}: a block of {size[1]}x{size[0]} frames is over the limit of "
            f"{MAX_VIDEO_BYTES >> 30} GiB. Give a smaller height or fps"
        )
    frames = np.empty((length + 2 * context, *size), np.uint8)
    shown: list[tuple[int, float]] = []
    pictures: dict[int, NDArray[np.uint8]] = {}
    first = done = 0
    corner = (*(source.window or (0, 0))[:2], 0, 0)

    def block(stop: int) -> Block:
        mine = {t - first: pictures.pop(t) for t in list(pictures) if t < stop}
        times = np.array([time for _, time in shown])
        result = Block(
            frames[: len(shown)], fps, first, range(done - first, stop - first), times, colour=mine
        )
        ticks = stretch_of(clip)[0] + (first + np.arange(len(shown))) / fps
        for start, end in source.damaged:
            result.damaged |= (ticks >= start - _SLACK) & (ticks < end - _SLACK)
        if boxes is not None:
            found = [boxes.get(number, (np.nan,) * 4) for number, _ in shown]
            result.boxes = (np.array(found, float) - corner) * size[0] / source.info.height
        return result

    failure = None
    try:
        for t, picture in enumerate(sampled or sample_pictures(source, clip, fps)):
            if t == done + length + context:
                yield block(done + length)
                done += length
                dropped = max(done - context, 0) - first
                earlier, frames = frames, np.empty_like(frames)
                frames[: len(shown) - dropped] = earlier[dropped : len(shown)]
                shown, first = shown[dropped:], first + dropped
            source.draw(picture, frames[t - first])
            shown.append((picture.number, picture.time))
            if colour is not None and t % colour[1] == 0:
                pictures[t] = source.colour(picture, *working_size(source, colour[0]))
    except VideoError as error:
        failure = error
    while done < first + len(shown):
        yield block(min(done + length, first + len(shown)))
        done += length
    if failure is not None:
        raise failure
    if boxes and shown and clip.end is None and min(boxes) > shown[-1][0]:
        raise VideoError(
            f"{clip.boxes}: every box lies past frame {shown[-1][0]}, the video's last"
        )
