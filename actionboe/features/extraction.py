"""What all extractors share: streaming a clip in blocks, the cache, and many clips at once."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from actionboe.core.errors import InputError, UnreadableClipsError, VideoError, check_number
from actionboe.core.parallel import distribute, on_cluster, stream_threads, workers
from actionboe.core.stage import Transformer
from actionboe.data.boxes import read_boxes
from actionboe.features.cache import FeatureCache, as_cache, clip_identity, digest
from actionboe.features.features import (
    MEMORY_BUDGET,
    AnyFeatures,
    Features,
    StoredFeatures,
    concatenate,
)
from actionboe.features.stillness import anything_moves
from actionboe.video.clips import Clip, Video
from actionboe.video.reading import (
    MAX_WORKING_HEIGHT,
    Block,
    as_clip,
    expected_seconds,
    open_video,
    read_blocks,
)

MAX_CLIP_SECONDS = 2 * 3600
RUNTIME_PARAMETERS = ("cache", "n_jobs")
"""Parameters that say how to run and change no result. Keys and saved models leave them out."""


@dataclass(frozen=True)
class Needs:
    """What an extractor asks of the blocks it is given.

    Attributes
    ----------
    context : int
        Frames on each side of the core that can affect the core's features.
    period : int
        Blocks and their context start on multiples of this many frames.
    colour : tuple of int, optional
        The height of RGB pictures to supply, and the number of frames between them.
    boxes : bool
        Whether to read the clip's boxes.
    motion : bool
        Whether a clip in which nothing moves has no features, whatever its noise gives rise to.
    files : tuple
        What identifies any other files that the features depend on, for the cache.
    """

    context: int = 0
    period: int = 1
    colour: tuple[int, int] | None = None
    boxes: bool = False
    motion: bool = False
    files: tuple[Any, ...] = ()


class Extractor(Transformer):
    """Turns clips into `Features`. It learns nothing, so its results are cached for each clip.

    Subclasses give `needs` and `describe`, and raise `version` when their results change.

    Parameters
    ----------
    height : int or None, default=120
        Frames are scaled to this height. None keeps each clip's own.
    fps : float, default=25
        Clips are resampled to this rate by timestamp.
    cache : bool, path-like or FeatureCache, default=True
        Where to keep the features of files; True is the user's cache folder.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """

    height: int | None = 120
    fps: float = 25.0
    cache: Any = True
    n_jobs: int | None = None

    version: ClassVar[int] = 1
    block_frames: ClassVar[int] = 400

    def needs(self) -> Needs:
        """Check the parameters, and say what `describe` requires."""
        return Needs()

    def describe(self, block: Block) -> Features:
        """Find the features in a block's core, with times counted from ``block.frames[0]``."""
        raise NotImplementedError

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        if self.height is not None:
            check_number("height", self.height, 8, MAX_WORKING_HEIGHT, whole=True)
        check_number("fps", self.fps, 1, 1000)
        self.needs()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def stream(
        self,
        clip: Any,
        *,
        max_seconds: float = np.inf,
        watch: Callable[[Block], None] | None = None,
    ) -> Iterator[Features]:
        """Yield a clip's features block by block, in memory that does not grow with its length.

        Times count from the clip's start, and each part's shape is that of the clip so far. If
        the file breaks, what was found comes out before the `VideoError`. `watch` is shown each
        block in turn.
        """
        clip, needs = as_clip(clip), self.fit().needs()
        length, context = (
            -(-n // needs.period) * needs.period for n in (self.block_frames, needs.context)
        )
        failures: list[VideoError] = []
        with open_video(clip) as source:

            def blocks() -> Iterator[Block]:
                try:
                    check_duration(expected_seconds(source, clip))
                    boxes = None
                    if needs.boxes and getattr(clip, "boxes", None):
                        boxes = read_boxes(clip.boxes, (source.info.height, source.info.width))
                    for block in read_blocks(
                        source, clip, height=self.height, fps=self.fps, length=length,
                        context=context, colour=needs.colour, boxes=boxes,
                    ):  # fmt: skip
                        check_duration(block.first / self.fps)
                        if watch is not None:
                            watch(block)
                        yield block
                except VideoError as error:
                    failures.append(error)

            def check_duration(seconds: float) -> None:
                if seconds > max_seconds:
                    raise VideoError(
                        f"{source.name}: is longer than the limit of {max_seconds:,.0f} s for one "
                        "clip. Give start and end, or use detection for long recordings"
                    )

            yield from stream_threads(self._describe_in_clip, blocks())
        if failures:
            raise failures[0]

    def _describe_in_clip(self, block: Block) -> Features:
        return self.describe(block).shifted(block.first, block.first + block.core.stop)

    def extract(self, clip: Any) -> Features:
        """Return the features of one path, `Clip`, `Video` or array."""
        with workers(self.n_jobs):
            return self._fetch(as_clip(clip), as_cache(self.cache))[0]

    def _compute(self, clip: Any) -> Features:
        is_kept = not self.needs().motion

        def watch(block: Block) -> None:
            nonlocal is_kept
            is_kept = is_kept or anything_moves(block.frames)

        features = concatenate(list(self.stream(clip, max_seconds=MAX_CLIP_SECONDS, watch=watch)))
        return features if is_kept else features.take([])

    def signature(self) -> Any:
        """Everything that the features depend on apart from the clip; None if that is unknown."""
        parts = {"": self} | {name: self.part(name) for name in self.named_parts}
        # Outside code can change between runs without our knowing.
        if not all(type(part).__module__.startswith("actionboe.") for part in parts.values()):
            return None
        ignored = {*RUNTIME_PARAMETERS, *parts}
        return (
            self.version,
            self.needs().files,
            [
                (
                    type(part).__name__,
                    {k: v for k, v in part.get_params(False).items() if k not in ignored},
                )
                for part in parts.values()
            ],
        )

    def _fetch(self, clip: Any, cache: FeatureCache | None) -> tuple[Features, bool]:
        """Return a clip's features, and whether the cache now holds them."""
        signature = self.signature() if cache and isinstance(clip, Clip) else None
        try:
            key = signature and digest(signature, clip_identity(clip))
        except OSError:  # reading the clip will say what is wrong
            key = None
        if cache is None or key is None:
            return self._compute(clip), False
        features = cache.get(key)
        if features is not None:
            return features, True
        features = self._compute(clip)
        return features, cache.put(key, features)

    def transform(self, X: Iterable[Any]) -> list[AnyFeatures]:
        """Return the features of each clip. `Features` among them pass through.

        Raises
        ------
        UnreadableClipsError
            Listing every clip that failed, once the others are done and cached.
        """
        return list(self.extract_all(X).values())

    def extract_all(
        self, X: Iterable[Any], *, skip_unreadable: bool = False
    ) -> dict[int, AnyFeatures]:
        """Like `transform`, but by index, so that unreadable clips can be skipped."""
        found, problems = self.try_all(X)
        if problems and not (skip_unreadable and found):
            raise UnreadableClipsError(problems)
        if problems:
            warnings.warn(f"skipping {UnreadableClipsError(problems)}", stacklevel=2)
        return found

    def try_all(self, X: Iterable[Any]) -> tuple[dict[int, AnyFeatures], dict[int, str]]:
        """Return the features of the readable clips and the problems of the rest, by index."""
        clips = as_clips(X)
        self.fit()
        found = {i: clip for i, clip in enumerate(clips) if isinstance(clip, AnyFeatures)}
        todo = [i for i in range(len(clips)) if i not in found]
        cache, problems, held = as_cache(self.cache), {}, 0
        task = partial(_attempt, self, cache, on_cluster())
        with workers(self.n_jobs):
            outcomes = distribute(task, [clips[i] for i in todo], "features")
            for i, (features, stored) in zip(todo, outcomes, strict=True):
                if isinstance(features, InputError):
                    problems[i] = (
                        str(features) if isinstance(clips[i], Clip) else f"clip {i}: {features}"
                    )
                elif stored is not None and (features is None or held > MEMORY_BUDGET):
                    found[i] = stored
                else:
                    found[i], held = features, held + features.nbytes
        return dict(sorted(found.items())), problems


def _attempt(extractor: Extractor, cache: Any, is_remote: bool, clip: Any) -> tuple[Any, Any]:
    """Return a clip's features or its error, and a stand-in if they are cached."""
    try:
        features, is_cached = extractor._fetch(clip, cache)
    except InputError as error:
        is_named = isinstance(error, VideoError) or not isinstance(clip, Clip)
        return InputError(str(error) if is_named else f"{clip}: {error}"), None
    if not is_cached:
        return features, None
    stored = StoredFeatures(partial(_reload, extractor, clip, cache), len(features))
    return (None if is_remote else features), stored


def _reload(extractor: Extractor, clip: Clip, cache: FeatureCache) -> Features:
    return extractor._fetch(clip, cache)[0]  # this extracts again if the entry has gone


def as_clips(X: Any) -> list[Any]:
    """Return the clips of a dataset or any sequence as a list, refusing a single clip."""
    X = getattr(X, "clips", X)
    is_one_array = isinstance(X, np.ndarray) and X.dtype.kind in "buif" and X.ndim < 4
    if isinstance(X, str | os.PathLike | Video | AnyFeatures) or is_one_array:
        raise InputError("need a list of clips; put a single clip in a list")
    return [as_clip(clip) for clip in X]
