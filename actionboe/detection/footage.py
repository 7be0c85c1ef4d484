"""Scored recordings as features that can be read again and again, and stretches of them."""

import uuid
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from actionboe.core.errors import InputError, UnreadableClipsError
from actionboe.core.folds import deal_folds
from actionboe.core.parallel import map_threads
from actionboe.core.progress import progress_bar
from actionboe.data.recordings import Bout, Recording
from actionboe.detection.scoring import spans_of, union
from actionboe.detection.windows import Grid, Section, sections
from actionboe.features.cache import FeatureCache, as_cache, clip_identity, digest
from actionboe.features.extraction import Extractor
from actionboe.features.features import Features
from actionboe.video.clips import Clip
from actionboe.video.reading import as_clip

HELD_SECONDS = 600  # the features of this much footage stay in memory; those of more, on disk
_CUT_MARGIN = 0.5  # seconds kept between a bout and a cut


class Footage:
    """One recording's features, block by block: in memory, in a cache, or failing both, afresh."""

    def __init__(
        self, extractor: Extractor, clip: Any, cache: FeatureCache | None, holds: bool, bar: Any
    ) -> None:
        self.extractor, self.clip, self.cache = extractor, clip, cache
        self.key = _lasting_key(extractor, clip) or uuid.uuid4().hex
        index = cache.read(self.key) if cache else None
        self.ends: list[int] = index[0] if index else []
        self.held: list[Features] = []
        if index:
            self.held = list(self.blocks()) if holds else []
            bar.update(round(self.ends[-1] / extractor.fps))
            return
        for number, block in enumerate(extractor.stream(clip)):
            bar.update(round((block.shape[0] - (self.ends or [0])[-1]) / extractor.fps))
            self.ends.append(block.shape[0])
            if holds:
                self.held.append(block)
            if cache:
                cache.put(digest(self.key, number), block)
        if cache:
            cache.write(self.key, self.ends, {})

    def blocks(self, first_frame: int = 0) -> Iterator[Features]:
        """Yield the blocks as `Extractor.stream` does, from the one that holds `first_frame`."""
        for number in range(bisect_right(self.ends, first_frame), len(self.ends)):
            if self.held:
                yield self.held[number]
            elif self.cache and (block := self.cache.get(digest(self.key, number))) is not None:
                yield block
            else:
                yield from islice(self.extractor.stream(self.clip), number, None)
                return


def _lasting_key(extractor: Extractor, clip: Any) -> str | None:
    """Name a recording's features in the user's cache, if they could be known again."""
    signature = extractor.signature() if isinstance(clip, Clip) else None
    try:
        return signature and digest(
            "blocks", signature, extractor.block_frames, clip_identity(clip)
        )
    except OSError:  # reading the clip will say what is wrong
        return None


def seconds_bar(label: str, seconds: float) -> Any:
    """A progress bar that counts seconds of video."""
    return progress_bar(None, label, round(seconds) or None, " s of video")


def origin_of(clip: Any) -> float:
    """The time that a player shows at a clip's first frame."""
    return getattr(clip, "start", None) or 0.0


@dataclass(frozen=True, eq=False)
class Stretch:
    """Seconds `start` to `end` of a recording, with the bouts in them. No window leaves it."""

    footage: Footage
    recording: int
    group: Any
    start: float
    end: float
    bouts: list[Bout]

    def sections(self, grid: Grid) -> Iterator[Section]:
        """Yield its windows, with centres in seconds as a player shows them."""
        origin = origin_of(self.footage.clip)
        first, stop = (round((time - origin) * grid.fps) for time in (self.start, self.end))
        first = min(first, self.footage.ends[-1] - 1)
        for section in sections(self.footage.blocks(first), grid, first, max(stop, first + 1)):
            yield section._replace(centres=section.centres + origin + first / grid.fps)

    def cut(self, count: int) -> list["Stretch"]:
        """Divide it into at most `count` parts, each a group of its own.

        Time and bouts are shared out evenly, and a cut avoids a bout unless that is very long.
        """
        spans, length = spans_of(self.bouts), self.end - self.start
        times = np.r_[self.start, np.sort(spans.mean(axis=1)), self.end]
        passed = np.linspace(0, 1, len(times)) + (times - self.start) / length
        cuts = np.interp(2 * np.arange(1, count) / count, passed, times)
        for busy in union(spans + np.array([-_CUT_MARGIN, _CUT_MARGIN])):
            nearest = np.where(cuts < busy.mean(), *busy)
            moves = (busy[0] < cuts) & (cuts < busy[1]) & (abs(nearest - cuts) < length / count / 2)
            cuts[moves] = nearest[moves]
        edges = [self.start]
        for cut in np.sort(cuts).tolist():
            if edges[-1] + 2 * _CUT_MARGIN < cut < self.end - 2 * _CUT_MARGIN:
                edges.append(cut)
        return [self._part(*span) for span in pairwise([*edges, self.end])]

    def _part(self, start: float, end: float) -> "Stretch":
        bouts = [
            replace(bout, start=max(bout.start, start), end=min(bout.end, end))
            for bout in self.bouts
            if max(bout.start, start) < min(bout.end, end)
            or start <= bout.end == bout.start < (np.inf if end == self.end else end)
        ]
        return replace(self, group=f"{self.recording} {start}", start=start, end=end, bouts=bouts)


@contextmanager
def open_recordings(
    recordings: Sequence[Recording], extractor: Extractor, skip_unreadable: bool = False
) -> Iterator[list[Stretch]]:
    """Extract each recording's features once, and give the readable ones as whole stretches."""
    seconds = sum(recording.duration for recording in recordings)
    holds, cache = seconds <= HELD_SECONDS, as_cache(extractor.cache)
    with ExitStack() as stack:
        scratch = None
        if not holds:
            folder = stack.enter_context(TemporaryDirectory(prefix="actionboe-"))
            scratch = FeatureCache(folder)

        def read(number: int) -> Stretch | str:
            recording, clip = recordings[number], as_clip(recordings[number].clip)
            store = cache if cache and _lasting_key(extractor, clip) else scratch
            try:
                footage = Footage(extractor, clip, store, holds, bar)
            except InputError as error:
                return str(error)
            start = origin_of(clip)
            end = start + min(recording.duration, (footage.ends[-1] + 1) / extractor.fps)
            return Stretch(footage, number, recording.group, start, end, recording.bouts)

        with seconds_bar("features", seconds) as bar:
            results = map_threads(read, range(len(recordings)))
        stretches = [result for result in results if isinstance(result, Stretch)]
        problems = {i: result for i, result in enumerate(results) if isinstance(result, str)}
        if problems and not (skip_unreadable and stretches):
            raise UnreadableClipsError(problems)
        if problems:
            warnings.warn(f"skipping {UnreadableClipsError(problems)}", stacklevel=4)
        yield stretches


def inner_folds(
    stretches: list[Stretch], n_folds: int, seed: int | None
) -> tuple[list[Stretch], list[int], list[int]]:
    """Divide training footage to tune on. Returns stretches, and the group and fold of each.

    Groups stay whole if most behaviours occur in more than one; else recordings do, on the same
    terms; else the recordings are cut into stretches of time.
    """
    for keys in ([s.group for s in stretches], [s.recording for s in stretches]):
        pairs = {(b.label, key) for s, key in zip(stretches, keys, strict=True) for b in s.bouts}
        spread = np.unique([label for label, _ in pairs], return_counts=True)[1]
        if None not in keys and (spread > 1).mean() >= 0.5:
            break
    else:
        count = -(-2 * n_folds // sum(bool(s.bouts) for s in stretches))
        stretches = [part for s in stretches for part in (s.cut(max(count, 2)) if s.bouts else [s])]
        keys = list(range(len(stretches)))
    groups = np.unique(keys, return_inverse=True)[1]
    # One entry for each bout, and one for each stretch's background.
    owners = np.repeat(np.arange(len(stretches)), [len(s.bouts) + 1 for s in stretches])
    labels = [label for s in stretches for label in ["", *(bout.label for bout in s.bouts)]]
    folds = np.zeros(len(stretches), int)
    folds[owners] = deal_folds(labels, groups[owners], n_folds, seed)
    return stretches, groups.tolist(), folds.tolist()
