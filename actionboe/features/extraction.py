"""What all extractors share: streaming a clip in blocks, the cache, and many clips at once."""

import copy
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from actionboe.camera.footage import measure_footage
from actionboe.camera.framing import ROOM, place_of_view, reframed
from actionboe.camera.steadying import steadied, steadying_reach
from actionboe.core.docstrings import borrows
from actionboe.core.errors import (
    FunctionError,
    InputError,
    UnreadableClipsError,
    VideoError,
    check_choice,
    check_number,
)
from actionboe.core.fingerprint import fingerprint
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
from actionboe.numerics.jit import forget_edited_kernels
from actionboe.video.clips import Clip, Video
from actionboe.video.live import Stream
from actionboe.video.reading import (
    MAX_WORKING_HEIGHT,
    Block,
    as_clip,
    expected_seconds,
    open_video,
    read_blocks,
    refuse_damage,
)
from actionboe.video.sharing import by_video, map_clips
from actionboe.video.sources import Source

MAX_CLIP_SECONDS = 2 * 3600
LIVE_BLOCK_SECONDS = 1.0
_HELD_AT_ONCE = 64  # clips of one file whose features are held until all are done


@dataclass(frozen=True)
class Needs:
    """What an extractor asks of the blocks it is given.

    Parameters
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
    core_period : int
        Cores, but not their context, start on multiples of this many frames too.
    """

    context: int = 0
    period: int = 1
    colour: tuple[int, int] | None = None
    boxes: bool = False
    motion: bool = False
    files: tuple[Any, ...] = ()
    core_period: int = 1


class Extractor(Transformer):
    """Turns clips into `Features`. It learns nothing, so its results are cached for each clip.

    Subclasses give `needs` and `describe`.

    Parameters
    ----------
    height : int or None
        Frames are scaled to this height. None keeps each clip's own.
    fps : float
        Clips are resampled to this rate by timestamp.
    reframe : bool
        Work on the part of the picture that matters, inside any bars. That part, and not the
        whole, is scaled to `height`.
    zoom : bool
        With `reframe`, also close in on action that is small in a large frame.
    room : float, optional
        The height of a zoomed view over that of the action. By default, a fitted model gives the
        action as much room as it had in training.
    steady : bool
        Take flicker and noise out of the frames, and keep only features near something that moves.
    stillness : {"motion", "change"}
        What a clip needs in order not to be still: motion, which noise, clocks and changes of
        light are not, or any change of 10 to 20 grey levels.
    cache : bool, path-like or FeatureCache
        Where to keep the features of files; True is the user's cache folder.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """

    height: int | None = 120
    fps: float = 25.0
    reframe: bool = False
    zoom: bool = True
    room: float | None = None
    steady: bool = False
    stillness: str = "motion"
    cache: Any = True
    n_jobs: int | None = None

    block_frames: ClassVar[int] = 400

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        if version < 2:
            parameters |= {"reframe": False, "steady": False, "stillness": "change"}

    def needs(self) -> Needs:
        """Check the parameters, and say what `describe` requires."""
        return Needs()

    def describe(self, block: Block) -> Features:
        """Find the features in a block's core, with times counted from ``block.frames[0]``.

        Parameters
        ----------
        block : Block
            Frames at the working size and rate, with the context that `needs` asked for.
        """
        raise NotImplementedError

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn.

        Parameters
        ----------
        X, y : object, optional
            Ignored.
        """
        if self.height is not None:
            check_number("height", self.height, 8, MAX_WORKING_HEIGHT, whole=True)
        check_number("fps", self.fps, 1, 1000)
        if self.room is not None:
            check_number("room", self.room, 1, 10)
        for name in ("reframe", "zoom", "steady"):
            check_choice(name, getattr(self, name), (False, True))
        check_choice("stillness", self.stillness, ("motion", "change"))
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
        allow_damage: bool = True,
    ) -> Iterator[Features]:
        """Yield a clip's features block by block, in memory that does not grow with its length.

        Times count from the clip's start, and each part's shape is that of the clip so far. If
        the file breaks, what was found comes out before the `VideoError`.

        Parameters
        ----------
        clip : path-like, Clip, Stream, Video or array
            The video.
        max_seconds : float
            Refuse a clip that is longer.
        watch : callable, optional
            Is shown each `Block`, just before its features come out.
        allow_damage : bool
            Mark a stretch that cannot be read in the blocks and go on. False refuses the clip.
        """
        clip, needs = as_clip(clip), self.fit().needs()
        failures: list[VideoError] = []
        with open_video(clip) as source:
            uncropped = source.twin()

            def blocks() -> Iterator[Block]:
                try:
                    _check_duration(source, expected_seconds(source, clip), max_seconds)
                    for block in self._read(source, clip, needs):
                        _check_duration(source, block.first / self.fps, max_seconds)
                        if not allow_damage:
                            refuse_damage(source, clip)
                        yield block
                except VideoError as error:
                    failures.append(error)

            describe = partial(self._describe_in_clip, needs, source, uncropped)
            # Threads would hold a live block back until the next had come.
            run: Any = map if isinstance(clip, Stream) else stream_threads
            for block, features in run(describe, blocks()):
                if watch is not None:
                    watch(block)
                yield features
        if failures:
            raise failures[0]

    def _finds_motion(self, needs: Needs) -> bool:
        return self.steady or (needs.motion and self.stillness == "motion")

    def _read(self, source: Source, clip: Any, needs: Needs) -> Iterator[Block]:
        """Choose the view, and give blocks with all the context that is needed."""
        length, context, is_live = self.block_frames, needs.context, isinstance(clip, Stream)
        if is_live:
            length = min(length, math.ceil(LIVE_BLOCK_SECONDS * self.fps))
        if self._finds_motion(needs):
            context = max(context, steadying_reach(context * self.steady, self.fps, is_live))
        boxes = None
        if needs.boxes and getattr(clip, "boxes", None):
            boxes = read_boxes(clip.boxes, (source.info.height, source.info.width))
        zoom_to = self.height if self.zoom else None
        sampled = (
            reframed(source, clip, zoom_to, self.fps, self.room or ROOM) if self.reframe else None
        )
        return read_blocks(
            source,
            clip,
            height=self.height,
            fps=self.fps,
            length=_rounded_up(length, math.lcm(needs.period, needs.core_period)),
            context=_rounded_up(context, needs.period),
            colour=needs.colour,
            boxes=boxes,
            sampled=sampled,
        )

    def _describe_in_clip(
        self, needs: Needs, source: Source, uncropped: Source, block: Block
    ) -> tuple[Block, Features]:
        """Return a block as it was described, and its features placed in the whole clip."""
        if self._finds_motion(needs):
            block = steadied(block, _rounded_up(needs.context, needs.period), self.steady)
        features = self.describe(block)
        if self.steady:
            features = features.take(block.motion.is_near(features.positions))
        if block.motion is not None:
            features = replace(features, footage=measure_footage(block, source.info.height))
        if source.window != uncropped.window:
            features = _placed(features, *place_of_view(source, uncropped, block.frames.shape[1:]))
        return block, features.shifted(block.first, block.first + block.core.stop)

    @borrows(stream)
    def extract(self, clip: Any) -> Features:
        """Return the features of one clip."""
        with workers(self.n_jobs):
            return self._fetch(as_clip(clip), as_cache(self.cache), self.signature())[0]

    def _compute(self, clip: Any) -> Features:
        is_kept = not self.needs().motion

        def watch(block: Block) -> None:
            nonlocal is_kept
            is_kept = is_kept or anything_moves(block)

        parts = self.stream(clip, max_seconds=MAX_CLIP_SECONDS, watch=watch, allow_damage=False)
        features = concatenate(list(parts))
        return features if is_kept else features.take([])

    def signature(self) -> str | None:
        """Name the code and settings that the features depend on; None if any code is a user's."""
        forget_edited_kernels()
        roomless = copy.copy(self)
        roomless.room = None
        code = fingerprint([roomless, self.needs().files])
        return code and f"{code}+{self.room}"

    def _fetch(
        self, clip: Any, cache: FeatureCache | None, signature: str | None
    ) -> tuple[Features, bool]:
        """Return a clip's features, and whether the cache now holds them."""
        try:
            identity = clip_identity(clip) if signature and isinstance(clip, Clip) else None
        except OSError:  # reading the clip will say what is wrong
            identity = None
        if cache is None or signature is None or identity is None:
            return self._compute(clip), False
        # The room matters only to a clip that is cropped, so the others' features serve any room.
        whole, cropped = (digest(each, identity) for each in (signature.split("+")[0], signature))
        for key in (whole, cropped):
            if (features := cache.get(key)) is not None:
                return features, True
        features = self._compute(clip)
        return features, cache.put(whole if features.view is None else cropped, features)

    def transform(self, X: Iterable[Any]) -> list[AnyFeatures]:
        """Return the features of each clip. `Features` among them pass through.

        Parameters
        ----------
        X : Dataset, or list of path-like, Clip, Video, array or Features
            The clips.

        Raises
        ------
        UnreadableClipsError
            Listing every clip that failed, once the others are done and cached.
        """
        return list(self.extract_all(X).values())

    def extract_all(
        self, X: Iterable[Any], *, skip_unreadable: bool = False
    ) -> dict[int, AnyFeatures]:
        """Like `transform`, but by index, so that unreadable clips can be skipped.

        Parameters
        ----------
        X : Dataset, or list of path-like, Clip, Video, array or Features
            The clips.
        skip_unreadable : bool
            Leave out the clips that cannot be read, with a warning, and do not stop.
        """
        found, problems = self.try_all(X)
        if problems and not (skip_unreadable and found):
            raise UnreadableClipsError(problems)
        if problems:
            warnings.warn(f"skipping {UnreadableClipsError(problems)}", stacklevel=2)
        return found

    @borrows(transform)
    def try_all(self, X: Iterable[Any]) -> tuple[dict[int, AnyFeatures], dict[int, str]]:
        """Return the features of the readable clips and the problems of the rest, by index."""
        clips = as_clips(X)
        self.fit()
        found = {i: clip for i, clip in enumerate(clips) if isinstance(clip, AnyFeatures)}
        todo = [i for i in range(len(clips)) if i not in found]
        cache, problems, held = as_cache(self.cache), {}, 0
        videos = [[todo[i] for i in part] for part in by_video([clips[i] for i in todo])]
        task = partial(
            _attempt_video, self, cache, self.signature() if todo else None, on_cluster()
        )
        with workers(self.n_jobs):
            outcomes = distribute(
                task, [[portable(clips[i]) for i in part] for part in videos], "features"
            )
            for i, (features, stored) in zip(
                chain(*videos), chain.from_iterable(outcomes), strict=True
            ):
                if isinstance(features, InputError):
                    problems[i] = (
                        str(features) if isinstance(clips[i], Clip) else f"clip {i}: {features}"
                    )
                elif stored is not None and (features is None or held > MEMORY_BUDGET):
                    found[i] = stored
                else:
                    found[i], held = features, held + features.nbytes
        return dict(sorted(found.items())), dict(sorted(problems.items()))


def _check_duration(source: Source, seconds: float, limit: float) -> None:
    if seconds > limit:
        raise VideoError(
            f"{source.name}: is longer than the limit of {limit:,.0f} s for one clip. Give start "
            "and end, or use detection for long recordings"
        )


def _rounded_up(frames: int, period: int) -> int:
    return -(-frames // period) * period


def _placed(features: Features, size: tuple[int, int], corner: tuple[int, int]) -> Features:
    """Move features of a view to where that lies in a picture of `size`."""
    return replace(
        features,
        positions=features.positions + np.array([0, *corner], np.float32),
        shape=(features.shape[0], *size),
        view=(*corner, *features.shape[1:]),
        scene=None if features.scene is None else _placed(features.scene, size, corner),
    )


def portable(clip: Any) -> Any:
    """Make a clip ready for `distribute`: a cluster's workers each have a folder of their own."""
    return clip.absolute() if isinstance(clip, Clip) and on_cluster() else clip


def _attempt_video(
    extractor: Extractor, cache: Any, signature: str | None, is_remote: bool, clips: list[Any]
) -> list[tuple[Any, Any]]:
    """Return, for each clip of one video, its features or its error, and a stand-in if cached."""
    if is_remote and signature:  # a worker's code may differ from the sender's
        signature = extractor.signature()

    def attempt(clip: Any) -> tuple[Any, Any]:
        try:
            features, is_cached = extractor._fetch(clip, cache, signature)
        except FunctionError:
            raise
        except InputError as error:
            is_named = isinstance(error, VideoError) or not isinstance(clip, Clip)
            return InputError(str(error) if is_named else f"{clip}: {error}"), None
        if not is_cached:
            return features, None
        stored = StoredFeatures(partial(_reload, extractor, clip, cache, signature), len(features))
        return (None if is_remote or len(clips) > _HELD_AT_ONCE else features), stored

    return map_clips(attempt, clips)


def _reload(extractor: Extractor, clip: Clip, cache: FeatureCache, signature: Any) -> Features:
    return extractor._fetch(clip, cache, signature)[0]  # this extracts again if the entry has gone


def as_clips(X: Any) -> list[Any]:
    """Return the clips of a dataset or any sequence as a list, refusing a single clip."""
    X = getattr(X, "clips", X)
    is_one_array = isinstance(X, np.ndarray) and X.dtype.kind in "buif" and X.ndim < 4
    if isinstance(X, str | os.PathLike | Video | AnyFeatures) or is_one_array:
        raise InputError("need a list of clips; put a single clip in a list")
    return [as_clip(clip) for clip in X]
