"""Choosing the part of the picture to work on. It is chosen once, and holds for the whole clip."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.camera.borders import WHOLE, Box, find_picture, is_blank
from actionboe.camera.light import without_flicker
from actionboe.camera.motion import find_motion
from actionboe.core.errors import VideoError
from actionboe.video.live import Stream
from actionboe.video.reading import MAX_ASPECT, open_whole, sample_pictures, working_size
from actionboe.video.sources import Picture, Source

_HELD_PIXELS = 2**26  # of decoded pictures; looking further ahead takes a second decoder
_QUIET_SECONDS = 60  # a clip that opens with this much black or stillness is taken as it is
_LIVE_SECONDS = 5
_BORDER_ROWS, _ACTION_ROWS = 240, 120
ROOM = 1.5
"""The view's height over the action's, where no training footage says what it should be."""
_INSET = 5  # patches; the least height of a picture within the picture
_MOST_ZOOM = 8
_WORTH = (2.1, 1.5)  # the least zoom in a landscape picture, and in a portrait one
_WIDEST = 3  # a view's width over its height, since work grows with that


def reframed(
    source: Source, clip: Any, height: int | None, fps: float, room: float = ROOM
) -> Iterator[Picture]:
    """Crop `source` to the part that matters, and return what `sample_pictures` would.

    `height` is the working height, to which small action is enlarged. None only cuts borders.
    The view is `room` times as high as such action.
    """
    pictures, held, failures = sample_pictures(source, clip, fps), list[Picture](), []
    is_live, second = isinstance(clip, Stream), max(math.ceil(fps), 4)
    limit = _HELD_PIXELS // (source.whole.height * source.whole.width)

    def ahead() -> Generator[Picture, None, None]:
        try:
            for picture in islice(pictures, _LIVE_SECONDS * second if is_live else limit):
                held.append(picture)
                yield picture
        except VideoError as error:
            failures.append(error)
        if len(held) == limit and not is_live:
            with suppress(VideoError), open_whole(clip) as other:
                yield from islice(sample_pictures(other, clip, fps), limit, None)

    with closing(ahead()) as coming:
        seconds = iter(lambda: list(islice(coming, second)), [])
        for opening in islice(seconds, _QUIET_SECONDS):
            if _cut_borders(source, opening):
                if height is not None and not is_live:
                    _zoom(source, chain([opening], seconds), height, fps, room)
                break

    def replay() -> Iterator[Picture]:
        held.reverse()
        while held:
            yield held.pop()
        if failures:
            raise failures[0]
        yield from pictures

    return replay()


def place_of_view(
    source: Source, uncropped: Source, size: tuple[int, ...]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """With `source` drawn at `size`, give the size of `uncropped`, and the view's top and left."""
    inner, outer = (each.window or (0, 0) for each in (source, uncropped))
    x, y = inner[0] - outer[0], inner[1] - outer[1]
    scale = size[0] / source.info.height
    height = round(uncropped.info.height * scale)
    width = max(round(uncropped.info.width * height / uncropped.info.height), 1)
    top, left = min(round(y * scale), height - size[0]), min(round(x * scale), width - size[1])
    return (height, width), (top, max(left, 0))


def _draw(source: Source, pictures: list[Picture], rows: int) -> NDArray[np.uint8]:
    size = working_size(source, max(min(rows, source.info.height), 8))
    frames = np.empty((len(pictures), *size), np.uint8)
    for picture, frame in zip(pictures, frames, strict=True):
        source.draw(picture, frame)
    return frames


def _crop(source: Source, box: Box) -> None:
    info = source.info
    top, bottom, left, right = (
        np.rint(np.multiply(box, np.repeat([info.height, info.width], 2))).astype(int).tolist()
    )
    if box != WHOLE and 0 < right - left <= MAX_ASPECT * (bottom - top):
        source.crop(left, top, right - left, bottom - top)


def _cut_borders(source: Source, pictures: list[Picture]) -> bool:
    """Crop `source` to the picture inside any borders, and say False if there is no picture yet."""
    ends = _draw(source, [pictures[0], pictures[-1]], _BORDER_ROWS)
    if shown := [frame for frame in ends if not is_blank(frame)]:
        _crop(source, find_picture(shown[0], shown[-1]))
    return bool(shown)


def _zoom(
    source: Source, seconds: Iterator[list[Picture]], height: int, fps: float, room: float
) -> None:
    """Crop `source` to the action, if all of it lies in a small part. Pixels are never enlarged."""
    shape = source.info.width / source.info.height  # all lengths are in picture heights
    least, most = max(height / source.info.height, 1 / _MOST_ZOOM), 1 / _WORTH[shape < 1]
    if least > most:
        return
    moved, widest, side = np.zeros((1, 1), bool), 0.0, 0.0
    for number, pictures in enumerate(seconds):
        frames = _draw(source, pictures, _ACTION_ROWS)
        times = np.array([picture.time for picture in pictures])
        motion = find_motion(without_flicker(frames, times, fps), times, fps, _ACTION_ROWS)
        moved = moved | motion.clear.any(axis=0)
        widest = max(widest, np.median(motion.clear.any(axis=1).sum(axis=1)))
        side = motion.side / frames.shape[1]
        if moved.any():
            # The usual room decides whether to zoom, so that all models zoom on the same clips.
            view = _around(moved, widest, side, least, ROOM)
            if view.bottom - view.top > most:
                return
        elif number >= _QUIET_SECONDS:
            return
    if moved.any():
        view = _around(moved, widest, side, least, room)
        _crop(source, Box(*_slid(view.top, view.bottom, 1), *_slid(view.left, view.right, shape)))


def _around(moved: NDArray[np.bool_], widest: float, side: float, least: float, room: float) -> Box:
    """Frame the patches that moved, of which a row of `widest` did so at one time."""
    rows, columns = (np.flatnonzero(moved.any(axis=axis)) for axis in (1, 0))
    high, wide = np.ptp(rows) + 1, np.ptp(columns) + 1
    # An actor needs room. What fills a rectangle, all across it at once, is a picture itself.
    is_inset = _INSET <= high < wide and moved.sum() > 0.75 * high * wide and widest > 0.7 * wide
    down = max(high - 1 if is_inset else room * (high - 0.5), wide / _WIDEST, least / side)
    down = min(down, len(moved) - 1)  # any room crops, as the cache relies on
    across = max(down * 4 / 3, wide - 1 if is_inset else wide + down / 3)
    y, x = rows[0] + high / 2, columns[0] + wide / 2
    return Box(*(side * np.array([y - down / 2, y + down / 2, x - across / 2, x + across / 2])))


def _slid(start: float, stop: float, size: float) -> tuple[float, float]:
    """Slide a span into a picture of `size`, and give it as shares of that."""
    length = min(stop - start, size)
    start = min(max(start, 0), size - length)
    return start / size, (start + length) / size
