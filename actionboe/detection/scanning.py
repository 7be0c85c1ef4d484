"""Scanning a recording of any length, its regions, or live video, for bouts."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import clone

from actionboe.camera.footage import warn_if_unlike
from actionboe.core.errors import InputError, VideoError
from actionboe.core.parallel import stream_threads, workers
from actionboe.core.summaries import name_some
from actionboe.data.recordings import Bout, bouts_within
from actionboe.data.regions import regions_for
from actionboe.data.spans import Span, covers, without
from actionboe.detection.decoder import Table
from actionboe.detection.footage import seconds_bar
from actionboe.detection.results import Detection, name_of
from actionboe.detection.scanner import Scanner, scanner_of
from actionboe.detection.watching import Watched, check_hours, origin_of
from actionboe.detection.windows import Section, sections
from actionboe.features.features import Features
from actionboe.features.stillness import MotionWatch
from actionboe.video.clips import Region, Video
from actionboe.video.live import Stream
from actionboe.video.reading import as_clip, expected_seconds, in_region, open_video
from actionboe.video.sharing import map_clips

_LIVE_VERDICT = 60  # seconds after which live video is compared with the training footage


class Scan:
    """One pass over a video. If the video breaks or the user interrupts, it ends there.

    `stopped` is then the exception. `tap`, if given, is shown each section's centres and vectors.
    """

    def __init__(
        self, scanner: Scanner, video: Any, tap: Callable[[Any, Any], None] | None = None
    ) -> None:
        self.scanner, self.clip, self._tap = scanner, as_clip(video), tap
        self.start = origin_of(self.clip)
        self.stopped: BaseException | None = None
        self._motion, extractor = None, scanner.extractor
        if isinstance(self.clip, Features):
            self.expected = self.clip.duration
        else:
            with open_video(self.clip) as source:
                self.expected = expected_seconds(source, self.clip)
                if source.info.height > scanner.zooms_above:
                    extractor = clone(extractor).set_params(zoom=True)
            self._motion = None if scanner.knows_background else MotionWatch(scanner.extractor.fps)
        check_hours(name_of(self.clip), self.expected)
        sees_picture = scanner.model.sees_picture
        self._watched = Watched(extractor, self.clip, sees_picture, self._motion)
        self._reached, self._bouts, self._scores = 0.0, list[Bout](), list[Table]()

    def end(self) -> float:
        """The time up to which the video has been judged."""
        seconds = (
            self._reached if isinstance(self.stopped, KeyboardInterrupt) else self._watched.seconds
        )
        is_whole = abs(seconds - self.expected) <= 1 / self.scanner.grid.fps  # the rate rounds it
        return self.start + (self.expected if is_whole else seconds)

    @property
    def damaged(self) -> list[Span]:
        """The stretches that could not be read so far."""
        return self._watched.damaged

    def _blocks(self) -> Iterator[Features]:
        wait = _LIVE_VERDICT if isinstance(self.clip, Stream) else np.inf
        try:
            blocks = iter(self._watched)
            for block in blocks:
                yield block
                if block.duration >= wait:
                    break
            warn_if_unlike(self.scanner.footage_range, [(name_of(self.clip), self._watched.kind)])
            yield from blocks
        except Exception as error:  # a camera's library may raise anything
            if not isinstance(error, VideoError) and not isinstance(self.clip, Stream):
                raise
            self.stopped = error

    def _described(self) -> Iterator[Any]:
        grid, is_live = self.scanner.grid, isinstance(self.clip, Stream)

        def describe(section: Section) -> tuple[Any, Any]:
            return section.centres, self.scanner.model.describe(section)

        parts = sections(self._blocks(), grid, is_live=is_live)
        try:
            # Threads would hold a live section back until the next had come.
            for centres, described in (map if is_live else stream_threads)(describe, parts):
                if self._motion is not None:
                    described *= self._motion.moves_near(centres, grid.step_seconds / 2)[:, None]
                if self._tap is not None:
                    self._tap(centres, described)
                self._reached = float(centres[-1])
                yield described
        except KeyboardInterrupt as interrupt:
            self.stopped = interrupt

    def bouts(self, chances: Iterable[Table] | None = None) -> Iterator[Bout]:
        """Yield each bout as it is settled, and keep nothing."""
        chances = self.scanner.model.chances(self._described()) if chances is None else chances
        for bout in self.scanner.bouts(chances, self.start, self.end):
            yield from bouts_within([bout], without([(-np.inf, np.inf)], self._watched.damaged))

    def run(
        self,
        on_bout: Callable[[Bout], None] | None = None,
        keep_scores: bool = True,
        bar: Any = None,
    ) -> None:
        """Scan it all, and keep the bouts and probabilities for `detection`."""

        def chances() -> Iterator[Table]:
            for table in self.scanner.model.chances(self._described()):
                if keep_scores:
                    self._scores.append(table @ self.scanner.model.members)
                if bar is not None:
                    bar.update(int(self._reached) - bar.n)
                yield table

        for bout in self.bouts(chances()):
            self._bouts.append(bout)
            if on_bout is not None:
                on_bout(bout)

    def detection(self) -> Detection:
        """Give what has been found."""
        labels, grid, damaged = (
            list(self.scanner.settings),
            self.scanner.grid,
            self._watched.damaged,
        )
        scores = np.vstack([np.zeros((0, len(labels))), *self._scores])
        times = self.start + grid.centres(0, len(scores))
        kept = ~covers(np.reshape(damaged, (-1, 2)), times)
        bouts = sorted(self._bouts, key=lambda bout: (bout.start, bout.end))
        return Detection(
            self.clip, self.start, self.end(), bouts, labels, grid.seconds, times[kept],
            scores[kept], damaged,
        )  # fmt: skip


def scan_regions(
    scanner: Scanner,
    video: Any,
    regions: Sequence[Region],
    on_bout: Callable[[str | None, Bout], None] | None = None,
    keep_scores: bool = True,
) -> list[Detection]:
    """Scan each region, or without any the whole picture, decoding the video once.

    `on_bout` is told each bout and its region's name as soon as the bout is settled. If the file
    breaks or the user interrupts, the exception's ``detections`` hold what was found until then.
    """
    video, lock = as_clip(video), threading.Lock()
    names: list[Any] = [region.name for region in regions] if regions else [None]
    scans = [Scan(scanner, in_region(video, region)) for region in regions] or [
        Scan(scanner, video)
    ]

    def run(clip: Any) -> None:
        i = next(i for i, each in enumerate(scans) if each.clip is clip)

        def report(bout: Bout) -> None:
            if on_bout is not None:
                with lock:
                    on_bout(names[i], bout)

        scans[i].run(report, keep_scores, None if i else bar)  # regions keep pace

    try:
        with workers(scanner.n_jobs), seconds_bar("detecting", scans[0].expected) as bar:
            map_clips(run, [each.clip for each in scans])
    except KeyboardInterrupt as interrupt:
        for each in scans:
            each.stopped = interrupt
    found = [replace(s.detection(), region=name) for s, name in zip(scans, names, strict=True)]
    if stopped := next((each.stopped for each in scans if each.stopped), None):
        vars(stopped).update(detections=found, detection=found[0])
        stopped.add_note(
            f"This exception's .{'detections' if regions else 'detection'} has what was found"
        )
        raise stopped
    return found


def scan(scanner: Scanner, video: Any) -> Detection:
    """Stream a video through `scanner`. See `detect`."""
    return scan_regions(scanner, video, [])[0]


def _warn_of_damage(name: str, spans: Sequence[Span]) -> None:
    if spans:
        lost = name_some(f"{start:.2f} to {end:.2f} s" for start, end in spans)
        warnings.warn(f"{name}: is damaged; {lost} cannot be read", stacklevel=3)


def detect(
    model: Any, video: Any, *, regions: Any = None, on_bout: Any = None, **settings: Any
) -> Any:
    """Find the bouts in a recording, in memory that hardly grows with its length.

    Parameters
    ----------
    model : BoutDetector or Method
        Fitted. A method that was trained on trimmed clips knows no background: it reports the
        likeliest of its classes wherever something moves, and nothing elsewhere.
    video : path-like, Clip, Video, array, Features, Stream or iterator of frames
        What to scan. A stretch that cannot be read is named in a warning and in ``damaged``.
    regions : path-like or list of Region, optional
        Parts of the picture, such as arenas, to judge each as a recording of its own.
    on_bout : callable, optional
        Called with a region's name, or None, and each bout as soon as it is settled. With a
        `Stream`, this follows several regions live.
    **settings : float or dict
        ``threshold``, ``smoothing`` and ``shortest_bout``, which `BoutDetector` explains. For a
        method, also ``window``, by default half as long as its training clips, within 1 to 4 s.

    Returns
    -------
    Detection, or with `regions` a list of one for each

    Raises
    ------
    VideoError, KeyboardInterrupt
        If the scan had begun, the exception's ``detection`` holds what was found until then, and
        its ``detections`` the same for each region.

    Examples
    --------
    >>> clips = ab.demo_dataset(n_people=2, actions=("jump", "wave"))
    >>> model = ab.DenseFisher(height=60).fit(clips)
    >>> [bout.label for bout in ab.detect(model, ab.demo_clip("wave", seconds=4)).bouts]
    ['wave']
    """
    video = as_clip(video)
    found = scan_regions(scanner_of(model, settings), video, regions_for(regions, video), on_bout)
    _warn_of_damage(found[0].name, found[0].damaged)
    return found[0] if regions is None else found


def follow(model: Any, frames: Any, *, fps: float | None = None, **settings: Any) -> Iterator[Bout]:
    """Yield the bouts in live video, each within 10 s of video after it ends, in flat memory.

    Parameters
    ----------
    model : BoutDetector or Method
        Fitted.
    frames : iterable of ndarray, binary file, Stream, path-like or Video
        Frames of shape (y, x) or (y, x, 3), or encoded video such as ``sys.stdin.buffer``. If it
        raises, the bouts up to there come first. For several regions, see `detect`.
    fps : float, optional
        The rate of bare frames, 25 if not given.
    **settings : float or dict
        Those of `detect`. Half of any ``smoothing`` adds to the delay.

    Examples
    --------
    >>> clips = ab.demo_dataset(n_people=2, actions=("jump", "wave"))
    >>> model = ab.DenseFisher(height=60).fit(clips)
    >>> camera = iter(ab.demo_clip("wave", seconds=4).frames)
    >>> for bout in ab.follow(model, camera, fps=25):
    ...     print(bout.label)
    wave
    """
    video = frames
    if not isinstance(frames, Stream | Video | str | os.PathLike):
        video = Stream(frames, fps)
    elif fps is not None:
        raise InputError("fps is for bare frames; a Stream, Video or file has a rate of its own")
    live, n_told = Scan(scanner_of(model, settings), video), 0
    for bout in chain(live.bouts(), [None]):
        _warn_of_damage(name_of(live.clip), live.damaged[n_told:])
        n_told = len(live.damaged)
        if bout is not None:
            yield bout
    if live.stopped:
        raise live.stopped
