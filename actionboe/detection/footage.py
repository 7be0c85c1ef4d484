"""Scored recordings as features that can be read again and again, and stretches of them."""

import uuid
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Indices
from actionboe.core.chains import take
from actionboe.core.errors import FunctionError, InputError, UnreadableClipsError
from actionboe.core.fingerprint import fingerprint
from actionboe.core.folds import deal_folds
from actionboe.core.parallel import distribute, on_cluster
from actionboe.core.progress import progress_bar
from actionboe.core.summaries import name_some
from actionboe.data.recordings import Bout, Recording, bouts_within
from actionboe.data.spans import Span, Spans, join_spans, lengths, union, without
from actionboe.detection.results import name_of
from actionboe.detection.scoring import spans_of
from actionboe.detection.watching import Watched, check_hours, origin_of
from actionboe.detection.windows import Grid, Section, sections
from actionboe.features.cache import FeatureCache, as_cache, clip_identity, digest
from actionboe.features.extraction import Extractor, portable
from actionboe.features.features import Features
from actionboe.video.clips import Clip
from actionboe.video.reading import as_clip
from actionboe.video.sharing import by_video, map_clips

HELD_SECONDS = 600  # the features of this much footage stay in memory; those of more, on disk
SURROUNDINGS = (15, 3)  # seconds read before and after a scored stretch, as its context
_CUT_MARGIN = 0.5  # seconds kept between a bout and a cut


class Footage:
    """One clip's features, block by block: in memory, in a cache, or failing both, afresh.

    `ends` has the frame at which each block ends, and `counts` each frame's number of features.
    `damaged`, `has_scene` and `kind` are what `Watched` noted.
    """

    def __init__(
        self,
        extractor: Extractor,
        clip: Any,
        cache: FeatureCache | None,
        key: str | None,
        holds: bool,
    ) -> None:
        self.extractor, self.clip, self.cache = extractor, clip, cache
        self.key, self.holds, self.is_lasting = key or uuid.uuid4().hex, holds, key is not None
        self.held: list[Features] = []

    def prepare(self, bar: Any = None) -> None:
        """Extract the features, unless the cache has them."""
        if self.cache and (index := self.cache.read(self.key)):
            self.ends, self.damaged, self.has_scene = index[0]
            self.counts, self.kind = index[1]["counts"], index[1].get("kind")
            self.held = list(self.blocks()) if self.holds else []
            return
        watched, frames = Watched(self.extractor, self.clip, pictures=True), []
        self.ends = []
        for number, block in enumerate(watched):
            if bar is not None:
                bar.update(round((block.shape[0] - (self.ends or [0])[-1]) / block.fps))
            self.ends.append(block.shape[0])
            frames.append(block.positions[:, 0].clip(0, block.shape[0] - 1).astype(np.int32))
            if self.holds:
                self.held.append(block)
            if self.cache:
                self.cache.put(digest(self.key, number), block)
        self.damaged, self.has_scene, self.kind = watched.damaged, watched.has_scene, watched.kind
        self.counts = np.bincount(np.concatenate(frames), minlength=self.ends[-1])
        if self.cache:
            arrays = {"counts": self.counts} | ({} if self.kind is None else {"kind": self.kind})
            self.cache.write(self.key, [self.ends, self.damaged, self.has_scene], arrays)

    def blocks(self, first_frame: int = 0) -> Iterator[Features]:
        """Yield the blocks as `Watched` does, from the one that holds `first_frame`."""
        for number in range(bisect_right(self.ends, first_frame), len(self.ends)):
            if self.held:
                yield self.held[number]
            elif self.cache and (block := self.cache.get(digest(self.key, number))) is not None:
                yield block
            else:
                yield from islice(Watched(self.extractor, self.clip, pictures=True), number, None)
                return


def seconds_bar(label: str, seconds: float) -> Any:
    """A progress bar that counts seconds of video."""
    return progress_bar(None, label, round(seconds) or None, " s of video")


@dataclass(frozen=True, eq=False)
class Stretch:
    """Seconds `start` to `end` of a recording. No window or context leaves it.

    Someone watched the `scored` spans of it, and saw the `bouts` there.
    """

    footage: Footage
    recording: int
    group: Any
    start: float
    end: float
    scored: Spans
    bouts: list[Bout]

    @property
    def seconds(self) -> float:
        """The time that was scored."""
        return float(lengths(self.scored).sum())

    def _frames(self) -> tuple[int, int]:
        origin, last = origin_of(self.footage.clip), self.footage.ends[-1]
        first, stop = (
            round((t - origin) * self.footage.extractor.fps) for t in (self.start, self.end)
        )
        first = min(first, last - 1)
        return first, min(max(stop, first + 1), last)

    def times(self, grid: Grid) -> NDArray[np.float64]:
        """The centres of its windows, in seconds as a player shows them."""
        first, stop = self._frames()
        return self.start + grid.centres(0, grid.count(stop - first))

    def counts(self, grid: Grid) -> Indices:
        """How many features each of its windows has."""
        first, stop = self._frames()
        sums = np.r_[0, np.cumsum(self.footage.counts[first:stop])]
        return np.diff(sums[grid.spans(0, grid.count(stop - first)).clip(0, stop - first)])[:, 0]

    def sections(self, grid: Grid) -> Iterator[Section]:
        """Yield its windows."""
        first, stop = self._frames()
        return sections(self.footage.blocks(first), grid, first, stop)

    def cuts(self, count: int) -> list[float]:
        """Choose the edges of at most `count` parts, from its start to its end.

        Time and bouts are shared out evenly, and a cut avoids a bout unless that is very long.
        """
        spans, (start, end) = spans_of(self.bouts), self.scored.ravel()[[0, -1]]
        times, length = np.r_[start, np.sort(spans.mean(axis=1)), end], end - start
        passed = np.linspace(0, 1, len(times)) + (times - start) / length
        cuts = np.interp(2 * np.arange(1, count) / count, passed, times)
        for busy in union(spans + np.array([-_CUT_MARGIN, _CUT_MARGIN])):
            nearest = np.where(cuts < busy.mean(), *busy)
            moves = (busy[0] < cuts) & (cuts < busy[1]) & (abs(nearest - cuts) < length / count / 2)
            cuts[moves] = nearest[moves]
        edges = [self.start]
        for cut in np.sort(cuts).tolist():
            if max(edges[-1], start) + 2 * _CUT_MARGIN < cut < end - 2 * _CUT_MARGIN:
                edges.append(cut)
        return [*edges, self.end]

    def cut(self, count: int) -> list["Stretch"]:
        """Divide it at its `cuts` into parts that are each a group of their own."""
        parts = (self.part(*span) for span in pairwise(self.cuts(count)))
        return [replace(p, group=f"{p.recording} {p.start}") for p in parts if p.seconds]

    def part(self, start: float, end: float) -> "Stretch":
        """Keep seconds `start` to `end`."""
        scored = without(self.scored, [(-np.inf, start), (end, np.inf)])
        bouts = [b for b in bouts_within(self.bouts, scored) if b.start < end or end == self.end]
        return replace(self, start=start, end=end, scored=scored, bouts=bouts)


def surroundings(scored: Sequence[Span], start: float, end: float) -> list[Span]:
    """The spans to read so that `scored` ones have their context, within `start` to `end`."""
    before, after = SURROUNDINGS
    return join_spans((max(a - before, start), min(b + after, end)) for a, b in scored)


def _pieces(recording: Recording) -> list[tuple[Any, float, list[Span]]]:
    """List the clips to read for a recording, each with its seconds and the scored spans."""
    clip = portable(as_clip(recording.clip))
    start, end = origin_of(clip), origin_of(clip) + recording.duration
    scored = [(start, end)] if recording.scored is None else recording.scored_spans()
    spans = surroundings([(a, b) for a, b in scored if a < end and b > start], start, end)
    if not isinstance(clip, Clip) or spans == [(start, end)]:
        return [(clip, recording.duration, scored)]
    return [(replace(clip, start=a, end=b), b - a, scored) for a, b in spans]


def _lasting_key(signature: Any, clip: Any) -> str | None:
    """Name a clip's features in the user's cache, if they could be known again."""
    try:
        return (
            digest(signature, clip_identity(clip)) if signature and isinstance(clip, Clip) else None
        )
    except OSError:  # reading the clip will say what is wrong
        return None


def _prepare(bar: Any, footages: list[Footage]) -> list[Footage | str]:
    """Prepare clips of one video, which share its decoding. An unreadable one gives its problem."""

    def prepare(clip: Any) -> Footage | str:
        footage = next(each for each in footages if each.clip is clip)
        try:
            footage.prepare(bar)
        except FunctionError:  # the user's code is at fault, not the recording
            raise
        except InputError as error:
            return str(error)
        return footage

    return map_clips(prepare, [footage.clip for footage in footages])


@contextmanager
def open_recordings(
    recordings: Sequence[Recording], extractor: Extractor, skip_unreadable: bool = False
) -> Iterator[list[Stretch]]:
    """Extract the features of the scored time once, and give what can be read as stretches."""
    for recording in recordings:
        check_hours(name_of(as_clip(recording.clip)), recording.duration)
    pieces = [(i, *piece) for i, r in enumerate(recordings) for piece in _pieces(r)]
    seconds = sum(piece[2] for piece in pieces)
    holds, cache = seconds <= HELD_SECONDS, as_cache(extractor.cache)
    signature: Any = cache and extractor.signature()
    signature = signature and [signature, extractor.block_frames, fingerprint(Watched)]
    with ExitStack() as stack:
        scratch = None
        if not holds:
            scratch = FeatureCache(stack.enter_context(TemporaryDirectory(prefix="actionboe-")))
        footages = []
        for _, clip, _, _ in pieces:
            key = _lasting_key(signature, clip)
            store = cache if key else scratch
            footages.append(Footage(extractor, clip, store, key, holds))
        videos = by_video([footage.clip for footage in footages])
        with seconds_bar("features", seconds) as bar:
            task = partial(_prepare, None if on_cluster() else bar)
            prepared = distribute(task, [take(footages, video) for video in videos])
            results = dict(zip(chain(*videos), chain(*prepared), strict=True))
        problems = {pieces[i][0]: r for i, r in results.items() if isinstance(r, str)}
        if problems and not (skip_unreadable and len(problems) < len(recordings)):
            raise UnreadableClipsError(problems)
        if problems:
            warnings.warn(f"skipping {UnreadableClipsError(problems)}", stacklevel=4)
        stretches = (
            _stretch(results[i], number, recordings[number], length, scored)
            for i, (number, _, length, scored) in enumerate(pieces)
            if number not in problems
        )
        yield [stretch for stretch in stretches if stretch.seconds]


def _stretch(
    footage: Any, number: int, recording: Recording, seconds: float, scored: list[Span]
) -> Stretch:
    start = origin_of(footage.clip)
    end = start + min(seconds, (footage.ends[-1] + 1) / footage.extractor.fps)
    if footage.damaged:
        lost = name_some(f"{a:.2f} to {b:.2f} s" for a, b in footage.damaged)
        warnings.warn(f"{footage.clip}: is damaged; {lost} is left out", stacklevel=1)
    readable = without(scored, footage.damaged)
    whole = Stretch(footage, number, recording.group, start, end, readable, recording.bouts)
    return whole.part(start, end)


def inner_folds(
    stretches: list[Stretch], grid: Grid, n_folds: int, seed: int | None
) -> list[Indices]:
    """Give each window of each stretch a fold, in which it is held out of training.

    Groups stay whole if most behaviours occur in more than one; else recordings do, on the same
    terms; else the recordings are divided into stretches of time.
    """
    edges = [[stretch.start, stretch.end] for stretch in stretches]
    for keys in ([s.group for s in stretches], [s.recording for s in stretches]):
        pairs = {(b.label, key) for s, key in zip(stretches, keys, strict=True) for b in s.bouts}
        spread = np.unique([label for label, _ in pairs], return_counts=True)[1]
        if None not in keys and (spread > 1).mean() >= 0.5:
            break
    else:
        count = max(-(-2 * n_folds // sum(bool(s.bouts) for s in stretches)), 2)
        edges = [stretch.cuts(count if stretch.bouts else 1) for stretch in stretches]
        keys = list(range(sum(len(own) - 1 for own in edges)))
    parts = [
        s.part(*span) for s, own in zip(stretches, edges, strict=True) for span in pairwise(own)
    ]
    # One entry for each bout, and one for each part's background.
    owners = np.repeat(np.arange(len(parts)), [len(part.bouts) + 1 for part in parts])
    labels = [label for part in parts for label in ["", *(bout.label for bout in part.bouts)]]
    folds = np.zeros(len(parts), int)
    folds[owners] = deal_folds(labels, np.take(keys, owners), n_folds, seed)
    firsts = np.cumsum([0, *(len(own) - 1 for own in edges[:-1])])
    return [
        folds[first + np.searchsorted(own[1:-1], stretch.times(grid), "right")]
        for stretch, own, first in zip(stretches, edges, firsts, strict=True)
    ]
