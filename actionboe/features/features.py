"""`Features`, the one type between extractors and everything that is learned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError, check_number
from actionboe.core.parallel import map_threads
from actionboe.video.clips import DEFAULT_FPS, MAX_FPS

MEMORY_BUDGET = 2**30
"""Bytes of features that a stage keeps. Past that, it gives `StoredFeatures`."""
_FEW_CLIPS, _LEAST_SHARE = 1000, 8
_EXTRA_COLUMNS = {"body": 2, "motion": 3}
_ROWS = ("positions", "descriptors", *_EXTRA_COLUMNS)  # the fields with a row for each descriptor


@dataclass(eq=False, repr=False)
class Features:
    """The local descriptors of one clip.

    Parameters
    ----------
    positions : ndarray of shape (n, 3), float32
        (t, y, x), in frames and pixels of `shape`.
    descriptors : ndarray of shape (n, d)
        float32; float16 and uint8 are kept as they are, to save room.
    shape : tuple of int
        The clip's (frames, height, width) at the working size and rate.
    fps : float
        The working rate.
    body : ndarray of shape (n, 2), optional
        (y, x) from the top centre of the actor's body, in body heights.
    channels : tuple of int, optional
        The lengths of a descriptor's parts, where they measure different things.
    mirror : ndarray of shape (d,), optional
        ``descriptors[:, mirror]`` describes the same places in the clip flipped left to right.
    scene : Features, optional
        Descriptors of whole frames, such as those of a pretrained image model.
    motion : ndarray of shape (n, 3), optional
        How each place moves along (y, x), in picture heights a second with the camera's motion
        taken out, and how much of the picture's motion it stands for.
    view : tuple of int, optional
        The top, left, height and width of the part of `shape` that was worked on, if not all.
    footage : ndarray, optional
        Sums over the frames in which something moves, which say what kind of footage this is.
    channel_names : tuple of str, optional
        What each of the `channels` measures.
    """

    positions: Floats
    descriptors: NDArray[Any]
    shape: tuple[int, int, int]
    fps: float = DEFAULT_FPS
    body: Floats | None = None
    channels: tuple[int, ...] | None = None
    mirror: NDArray[np.int64] | None = None
    scene: "Features | None" = None
    motion: Floats | None = None
    view: tuple[int, ...] | None = None
    footage: NDArray[np.float64] | None = None
    channel_names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        self.positions = np.asarray(self.positions, np.float32)
        self.descriptors = np.asarray(self.descriptors)
        if self.descriptors.dtype not in (np.uint8, np.float16):
            self.descriptors = self.descriptors.astype(np.float32, copy=False)
            if not np.isfinite(self.descriptors).all():
                raise InputError("descriptors hold NaN or infinity")
        count, size = self.descriptors.shape if self.descriptors.ndim == 2 else (-1, -1)
        if self.positions.shape != (count, 3) or not np.isfinite(self.positions).all():
            raise InputError(
                "Features need finite positions of shape (n, 3) and descriptors of shape (n, d); "
                f"got {self.positions.shape} and {self.descriptors.shape}"
            )
        if len(self.shape) != 3 or min(self.shape) < 1:
            raise InputError(f"shape must be the clip's (frames, height, width); got {self.shape}")
        self.shape = (int(self.shape[0]), int(self.shape[1]), int(self.shape[2]))
        check_number("fps", self.fps, 0.001, MAX_FPS)
        self.view = None if self.view is None else tuple(map(int, self.view))
        if self.channels is not None:
            self.channels = tuple(map(int, self.channels))
            if sum(self.channels) != size or min(self.channels) < 1:
                raise InputError(f"channels {self.channels} do not add up to the length {size}")
        if self.channel_names is not None:
            self.channel_names = names = tuple(self.channel_names)
            if not len(names) == len(set(names)) == len(self.channels or ()):
                raise InputError(f"channel_names must name each channel once; got {names}")
        for name, width in _EXTRA_COLUMNS.items():
            if (values := getattr(self, name)) is not None and np.shape(values) != (count, width):
                raise InputError(f"{name} must have shape {count, width}; got {np.shape(values)}")

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        n_frames, height, width = self.shape
        return (
            f"Features({len(self)} descriptors of length {self.descriptors.shape[1]}, "
            f"in {n_frames} frames of {width}x{height} at {self.fps:.4g} fps)"
        )

    def _repr_html_(self) -> str:
        from actionboe.features.plots import features_html

        return features_html(self)

    @property
    def duration(self) -> float:
        """The clip's length in seconds."""
        return self.shape[0] / self.fps

    @property
    def nbytes(self) -> int:
        """Roughly the memory taken."""
        scene = 0 if self.scene is None else self.scene.nbytes
        return self.positions.nbytes + self.descriptors.nbytes + scene

    def in_view(self) -> Self:
        """Return these features as if their `view` were the whole picture.

        Use this wherever a position or the picture's size is to mean the same in every clip.
        """
        if self.view is None:
            return self
        top, left, height, width = self.view
        positions = self.positions - np.array([0, top, left], np.float32)
        return replace(self, positions=positions, shape=(self.shape[0], height, width), view=None)

    def relative_positions(self) -> Floats:
        """Positions as shares of the view's extent on each axis, from 0 to 1."""
        seen = self.in_view()
        return (seen.positions + np.float32(0.5)) / np.array(seen.shape, np.float32)

    def load(self) -> Self:
        """Return these features. Those left in the cache are read by a call of the same name."""
        return self

    def take(self, which: Any) -> Self:
        """Keep some of the descriptors.

        Parameters
        ----------
        which : slice, mask or array of int
            Those to keep.
        """
        return replace(self, **{name: rows[which] for name, rows in self._rows().items()})

    def _rows(self) -> dict[str, Any]:
        return {name: rows for name in _ROWS if (rows := getattr(self, name)) is not None}

    def window(self, start: int, stop: int) -> Self:
        """Cut out some frames as a clip of their own, which keeps at least the nearest scene.

        Parameters
        ----------
        start, stop : int
            The first frame, and the one after the last.
        """
        times = self.positions[:, 0]
        rows: Any = np.flatnonzero((times >= start) & (times < stop))
        if len(rows) and rows[-1] - rows[0] < len(rows):  # a slice copies no descriptors
            rows = slice(rows[0], rows[-1] + 1)
        part = self.take(rows)._moved(-start, stop - start)
        if self.scene is not None and len(self.scene):
            distances = np.abs(self.scene.positions[:, 0] - (start + stop - 1) / 2)
            near = distances <= max(distances.min(), (stop - start) / 2)
            part.scene = self.scene.take(near)._moved(-start, stop - start)
        return part

    def shifted(self, frames: int, length: int) -> Self:
        """Move everything later, into a longer clip.

        Parameters
        ----------
        frames : int
            How much later.
        length : int
            The frames in the new clip.
        """
        moved = self._moved(frames, length)
        moved.scene = None if self.scene is None else self.scene._moved(frames, length)
        return moved

    def _moved(self, frames: int, length: int) -> Self:
        positions = self.positions + np.array([frames, 0, 0], np.float32)
        return replace(self, positions=positions, shape=(length, *self.shape[1:]))


def concatenate(parts: Sequence[Features]) -> Features:
    """Join parts of one clip whose times count from the same start. The last gives the shape."""
    if len(parts) == 1:
        return parts[0]
    scenes, rows = [p.scene for p in parts if p.scene is not None], [p._rows() for p in parts]
    joined: dict[str, Any] = {
        name: np.concatenate(found)
        for name in _ROWS
        if (found := [each[name] for each in rows if name in each])
    }
    if sums := [part.footage for part in parts if part.footage is not None]:
        joined["footage"] = np.sum(sums, axis=0)
    return replace(parts[-1], scene=concatenate(scenes) if scenes else None, **joined)


class StoredFeatures:
    """Stands in for `Features` that stay on disk, or are not yet made, until `load` is called."""

    def __init__(self, load: Callable[[], Features], count: int) -> None:
        self.load, self._count = load, count

    def __len__(self) -> int:
        return self._count

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "load":
            raise AttributeError(name)
        return getattr(self.load(), name)


AnyFeatures = Features | StoredFeatures


def check_features(clips: Iterable[Any]) -> list[AnyFeatures]:
    """Return the clips as a list, refusing any that has not been through an extractor."""
    if isinstance(clips, AnyFeatures):
        raise InputError("need a list of Features, one for each clip; got a single Features")
    clips = list(clips)
    for clip in clips:
        if not isinstance(clip, AnyFeatures):
            raise InputError(f"need Features, from an extractor; got {type(clip).__name__}")
    return clips


def map_features(function: Callable[[Features], Any], clips: Iterable[Any]) -> list[Any]:
    """Apply `function` to each clip's features, on all cores, reading one clip at a time."""
    return map_threads(lambda clip: function(clip.load()), check_features(clips))


def check_length(features: Features, length: int) -> None:
    """Refuse descriptors of another length than a stage was fitted on."""
    if features.descriptors.shape[1] != length:
        raise InputError(
            f"need descriptors of length {length}; got {features.descriptors.shape[1]}"
        )


def sample_features(
    clips: Iterable[Any],
    limit: int,
    rng: np.random.Generator,
    prepare: Callable[[Features], Features] = Features.load,
) -> list[Features]:
    """Draw at most `limit` descriptors in all, shared as evenly as can be among the clips.

    Returns the part drawn from each clip that gave any, in order. `prepare` first sees each whole.
    """
    clips = check_features(clips)
    counts = np.array([len(clip) for clip in clips], int)
    if counts.sum() == 0:
        raise InputError("no training clip has any features: they are all still or too short")
    shares, left, lots = np.zeros_like(counts), limit, rng.random(len(clips))
    # Reading a clip for a descriptor or two is not worth it, so of very many only some are read.
    drawn = np.lexsort((lots, counts == 0))[: max(limit // _LEAST_SHARE, _FEW_CLIPS)]
    for rank, i in enumerate(drawn[np.lexsort((lots[drawn], counts[drawn]))]):
        shares[i] = min(counts[i], left // (len(drawn) - rank))
        left -= shares[i]
    chosen = [
        (clip, slice(None) if share == count else np.sort(rng.choice(count, share, replace=False)))
        for clip, count, share in zip(clips, counts, shares, strict=True)
        if share
    ]
    parts = map_threads(lambda pair: prepare(pair[0].load()).take(pair[1]), chosen)
    for part in parts:
        check_length(part, parts[0].descriptors.shape[1])
    return parts
