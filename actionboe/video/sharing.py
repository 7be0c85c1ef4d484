"""Decoding a video once for all the regions and stretches that are read from it.

Clips that overlap in time are put in different lanes. Each lane is a thread that works through
its clips in order, and all lanes take their pictures from one decoder, a few frames apart.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from actionboe.core.errors import InputError
from actionboe.core.parallel import all_at_once, check_cancelled, map_threads, n_workers
from actionboe.video.clips import Clip
from actionboe.video.live import Stream
from actionboe.video.reading import as_clip, lent_source, open_whole, stretch_of
from actionboe.video.sources import Picture, Source, Ticks

Result = TypeVar("Result")

_LANES = 96  # more overlapping clips than this take further passes over the file
_LEAD = 16  # pictures by which one lane may run ahead of another


def _footage(clip: Any) -> Any:
    """What clips that could share a decoder have in common."""
    if isinstance(clip, Clip):
        return clip.path, clip.fps
    return id(clip.feed if isinstance(clip, Stream) else clip)


def by_video(clips: Sequence[Any]) -> list[list[int]]:
    """Group the numbers of the clips that are parts of one file or stream."""
    groups = defaultdict(list)
    for i, clip in enumerate(clips):
        groups[_footage(clip) if isinstance(clip, Clip | Stream) else -i - 1].append(i)
    return list(groups.values())


def map_clips(
    function: Callable[[Any], Result], clips: Sequence[Any], progress: str | None = None
) -> list[Result]:
    """Apply `function`, which reads the clip that it is given, to each clip on all cores.

    The first pass that it makes over a clip's pictures is shared; any other is decoded afresh.
    """
    clips = [as_clip(clip) for clip in clips]
    return _in_parts(partial(_map_video, function), clips, by_video(clips), progress)


def _in_parts(
    function: Callable[[list[Any]], list[Result]],
    clips: Sequence[Any],
    parts: Sequence[Sequence[int]],
    progress: str | None = None,
) -> list[Result]:
    results = map_threads(function, [[clips[i] for i in part] for part in parts], progress)
    by_number = dict(zip(chain(*parts), chain(*results), strict=True))
    return [by_number[i] for i in range(len(clips))]


def _map_video(function: Callable[[Any], Result], clips: list[Any]) -> list[Result]:
    if len(clips) == 1:
        return [function(clips[0])]
    try:
        with open_whole(clips[0]) as source:
            can_seek = source.can_seek
    except InputError:  # each clip will meet it again, where it is expected
        return [function(clip) for clip in clips]
    passes = defaultdict(list)
    for number, lane in enumerate(_lanes(clips)):
        for i in lane:
            passes[number // _LANES, can_seek and stretch_of(clips[i])].append(i)
    return _in_parts(partial(_map_pass, function), clips, list(passes.values()))


def _lanes(clips: Sequence[Any]) -> list[list[int]]:
    lanes: list[list[int]] = []
    for i in sorted(range(len(clips)), key=lambda i: stretch_of(clips[i])):
        start = stretch_of(clips[i])[0]
        if free := next((lane for lane in lanes if stretch_of(clips[lane[-1]])[1] <= start), None):
            free.append(i)
        else:
            lanes.append([i])
    return lanes


def _map_pass(function: Callable[[Any], Result], clips: list[Any]) -> list[Result]:
    if len(clips) == 1:
        return [function(clips[0])]
    lanes, results = _lanes(clips), dict[int, Result]()
    # Boxes are listed by frame number, which a seek would lose.
    start = min(0 if getattr(clip, "boxes", None) else stretch_of(clip)[0] for clip in clips)

    def drive(lane: int) -> None:
        try:
            with shared.cores:
                for i in lanes[lane]:
                    lent_source.set(_Loan(shared, lane, clips[i]))
                    results[i] = function(clips[i])
        finally:
            shared.leave(lane)

    stack = ExitStack()
    shared = _SharedDecoder(stack.enter_context(open_whole(clips[0])), start, len(lanes))
    shared.may_skip = len(lanes) == len(clips)  # a lane's next clip has ticks of its own
    all_at_once([partial(drive, lane) for lane in range(len(lanes))])
    stack.close()  # not after a failure, when other lanes may still be decoding
    return [results[i] for i in range(len(clips))]


class _SharedDecoder:
    """A source's pictures, each kept until every lane has passed it."""

    def __init__(self, source: Source, start: float, n_lanes: int) -> None:
        self.source, self._pictures = source, source.pictures(start)
        self.cores = threading.Semaphore(n_workers())  # a lane holds one except while it waits
        self.places = dict.fromkeys(range(n_lanes), 0)
        self._kept: deque[tuple[Picture, float]] = deque()
        self._first, self._changed = 0, threading.Condition()
        self._is_decoding, self._is_over = False, False
        self._failure: BaseException | None = None
        self.may_skip, self._ticks = False, dict[int, Ticks | None]()

    def enter(self, lane: int, ticks: Ticks | None) -> None:
        """Note what a lane samples. Once all agree, the decoder may skip the other pictures."""
        with self._changed:
            self._ticks[lane] = ticks
            if self.may_skip and all(self._ticks.get(each) == ticks for each in self.places):
                self.source.ticks = ticks

    def leave(self, lane: int) -> None:
        with self._changed:
            del self.places[lane]
            self._changed.notify_all()

    def picture(self, lane: int, number: int) -> tuple[Picture | None, float]:
        """Return a picture, or None past the last, with the source's `end` at that moment."""
        with self._changed:
            # A lane's next stretch may start on the picture before the last that it saw.
            self.places[lane] = max(number - 1, 0)
            while self._kept and self._first < min(self.places.values()):
                self._kept.popleft()
                self._first += 1
                self._changed.notify_all()
        while True:
            with self._changed:
                if number < self._first + len(self._kept):
                    return self._kept[number - self._first]
                if self._failure is not None:
                    raise self._failure
                if self._is_over:
                    return None, self.source.end
                must_wait = self._is_decoding or len(self._kept) >= _LEAD
                if must_wait:
                    self.cores.release()
                    self._changed.wait(0.2)
                else:
                    self._is_decoding = True
            if must_wait:
                self.cores.acquire()
                check_cancelled()
            else:
                self._decode()

    def _decode(self) -> None:
        try:
            picture = next(self._pictures, None)
        except BaseException as error:
            picture, self._failure = None, error
        with self._changed:
            if picture is not None:
                self._kept.append((picture, self.source.end))
            self._is_decoding, self._is_over = False, picture is None
            self._changed.notify_all()


class _Loan:
    """Gives `open_video` sources for one clip, until one of them has been read from."""

    def __init__(self, shared: _SharedDecoder, lane: int, clip: Any) -> None:
        self._shared, self._lane, self._clip, self._is_spent = shared, lane, clip, False

    def __call__(self, clip: Any) -> Source | None:
        if self._is_spent or not (
            clip is self._clip or (isinstance(clip, Clip) and clip == self._clip)
        ):
            return None
        source = self._shared.source.twin()
        source.pictures = partial(self._pictures, source)  # type: ignore[method-assign]
        return source

    def _pictures(self, source: Source, skip_to: float = 0.0) -> Iterator[Picture]:
        if self._is_spent:  # by another source that was open at the same time
            with open_whole(self._clip) as own:
                source.damaged = own.damaged
                for each in own.pictures(skip_to):
                    source.end = own.end
                    yield each
            return
        self._shared.enter(self._lane, source.ticks)
        self._is_spent, number = True, self._shared.places[self._lane]
        while True:
            picture, source.end = self._shared.picture(self._lane, number)
            if picture is None:
                return
            yield picture
            number += 1
