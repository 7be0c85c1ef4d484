"""Fisher vectors: how a clip's descriptors differ from those of the training clips."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.parallel import check_cancelled, map_threads
from actionboe.core.stage import Transformer
from actionboe.encoding.mixture import Mixture
from actionboe.encoding.movement import LENGTH, N_NEGATED, summarise_movement
from actionboe.encoding.parted_vectors import PartedVectors
from actionboe.encoding.pca import principal_axes
from actionboe.features.features import Features, check_features, check_length, sample_features
from actionboe.numerics.products import Projection

MAX_VALUES = 2**30
_GAUSSIANS, _BRIEF_GAUSSIANS = 64, 32  # a brief clip has too few descriptors to fill many
_CENTRING_SECONDS = 0.16
_POSITION_UNIT = 0.2  # of the picture's height


def centred_positions(clip: Features) -> Floats:
    """Give (y, x) from the middle of all the features at about the same time."""
    frames = np.clip(clip.positions[:, 0], 0, clip.shape[0] - 1).astype(np.intp)
    places = clip.positions[:, 1:]
    sums = np.array([np.bincount(frames, weights, 1) for weights in (None, *places.T)], float)
    sums = gaussian_filter1d(sums, _CENTRING_SECONDS * clip.fps, mode="constant")[:, frames]
    unit = _POSITION_UNIT * clip.in_view().shape[1]
    return ((places - (sums[1:] / sums[0]).T) / unit).astype(np.float32)


class FisherVectors(Transformer):
    """Encodes each channel of a clip's descriptors against a Gaussian mixture.

    Each channel is reduced by PCA and joined by its position. Where the features say how they
    mirror, the Gaussians come in mirror-image pairs, and the vector has a part that mirroring
    leaves alone ("motion") and a part that it negates ("direction"). A summary of any
    ``Features.motion`` ("movement") and the mean of any scene descriptors ("scene") follow.

    Parameters
    ----------
    n_gaussians : int, optional
        Gaussians, or pairs of them, for each channel; always fewer than the training clips. By
        default 64, or 32 if the typical clip lasts under a second, as a detector's windows do.
    n_components : int
        The length of a channel after PCA.
    position_weight : float
        For positions in fifths of the picture's height, against descriptors of unit variance.
    power : float
        Each value of the vector is raised to this, keeping its sign.
    mirror : bool
        False ignores what the features say about mirroring.
    movement : bool
        Add a summary of how much moves, how fast and in what order, where the features say.
    max_samples : int
        Descriptors to fit on, drawn evenly from the clips.
    random_state : int or None
        Seeds that draw and the mixtures.

    Examples
    --------
    >>> features = ab.DenseFeatures(height=60).transform(ab.demo_dataset(n_people=1).clips)
    >>> list(ab.FisherVectors().fit_transform(features).parts)
    ['motion', 'direction', 'movement']
    """

    n_gaussians: int | None = None
    n_components: int = 48
    position_weight: float = 1.0
    power: float = 0.4
    mirror: bool = True
    movement: bool = True
    max_samples: int = 12_000
    random_state: int | None = 0

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        if version < 2:
            parameters["movement"] = False
            if learned:
                learned |= {"movement_length_": 0, "channel_names_": ()}

    def check(self) -> None:
        if self.n_gaussians is not None:
            check_number("n_gaussians", self.n_gaussians, 1, 1024, whole=True)
        check_number("n_components", self.n_components, 1, 512, whole=True)
        check_number("position_weight", self.position_weight, 0, 100)
        check_number("power", self.power, 0.05, 1)
        check_choice("mirror", self.mirror, (False, True))
        check_choice("movement", self.movement, (False, True))
        check_number("max_samples", self.max_samples, 2, 200_000, whole=True)

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Learn each channel's projection and mixture.

        Parameters
        ----------
        X : list of Features
            The training clips.
        y : None
            Ignored.
        """
        self.check()
        rng = np.random.default_rng(self.random_state)
        parts = sample_features(X, self.max_samples, rng, _with_places)
        descriptors = np.concatenate([part.descriptors for part in parts])
        places = self.position_weight * np.concatenate([part.body for part in parts])
        first = parts[0]
        # With a Gaussian for every clip, each would model its own and hide what clips share.
        most = max(len(parts) // 2, len(parts) - 4)
        is_brief = np.median([part.duration for part in parts]) < 1
        wanted = self.n_gaussians or (_BRIEF_GAUSSIANS if is_brief else _GAUSSIANS)
        count = max(min(wanted, most, len(descriptors) // 8), 1)
        self.edges_ = np.cumsum([0, *(first.channels or descriptors.shape[1:])]).tolist()
        self.channel_names_ = first.channel_names or ()
        self.movement_length_ = LENGTH if self.movement and first.motion is not None else 0
        self.scene_length_ = 0 if first.scene is None else first.scene.descriptors.shape[1]

        def learn(job: Any) -> dict[str, Any]:
            (start, stop), rng = job
            mirror = (
                first.mirror[start:stop] - start
                if self.mirror and first.mirror is not None
                else None
            )
            return self._learn(
                descriptors[:, start:stop].astype(np.float32), places, mirror, count, rng
            )

        self.channels_ = map_threads(
            learn, list(zip(pairwise(self.edges_), rng.spawn(len(self.edges_) - 1), strict=True))
        )
        return self

    def _learn(
        self, values: Floats, places: Floats, mirror: Any, count: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        if mirror is not None and not np.array_equal(np.sort(mirror), np.arange(values.shape[1])):
            raise InputError("Features.mirror must reorder the values within each channel")
        mean, projection = principal_axes(values, self.n_components, 0.5, rng, mirror)
        signs = None
        if mirror is not None:
            parities = np.where((projection * projection[mirror]).sum(axis=0) < 0, -1, 1)
            signs = np.concatenate([parities, [1, -1]]).astype(np.float32)
            projection = (projection + signs[:-2] * projection[mirror]) / 2
        points = values @ projection - mean @ projection
        scale = np.float32(1 / max(np.sqrt(np.mean(points**2)), 1e-12))
        mixture = Mixture.fit(
            np.hstack([points * scale, places], dtype=np.float32), count, signs, rng
        )
        gaussians = {
            name: getattr(mixture, name) for name in ("weights", "means", "variances", "signs")
        }
        return {
            "projection": projection * scale,
            "offset": mean @ projection * scale,
            "mixture": gaussians,
        }

    def transform(self, X: Iterable[Any]) -> PartedVectors:
        """Return a row for each clip. Its ``parts`` say which columns are which.

        Parameters
        ----------
        X : list of Features
            The clips. One without descriptors gets zeros.
        """
        clips = check_features(X)
        models, vectors = self._prepare(len(clips))

        def encode(i: int) -> None:
            clip = clips[i].load()
            check_length(clip, self.edges_[-1])
            if len(clip):
                spans, runs = np.array([[[0, clip.shape[0]]], [[0, len(clip)]]])
                self._encode(clip, spans, runs, models, vectors[i : i + 1])
                self._encode_scene(clip.scene, vectors[i])

        map_threads(encode, range(len(clips)))
        return vectors

    def transform_windows(self, features: Features, spans: Indices) -> PartedVectors:
        """Return a row for each window of one clip, visiting each descriptor once.

        This is `transform` of those windows, except that positions near a window's ends are
        centred with the help of the frames beyond.

        Parameters
        ----------
        features : Features
            The whole clip's.
        spans : ndarray of shape (n_windows, 2)
            Each window's first frame and the one after its last. Every window must have features.
        """
        models, vectors = self._prepare(len(spans))
        check_length(features, self.edges_[-1])
        if (np.diff(features.positions[:, 0]) < 0).any():
            features = features.take(np.argsort(features.positions[:, 0], kind="stable"))
        runs = np.searchsorted(features.positions[:, 0], spans)
        self._encode(features, spans, runs, models, vectors)
        for span, out in zip(spans if self.scene_length_ else (), vectors, strict=False):
            self._encode_scene(features.window(*span).scene, out)
        return vectors

    def _prepare(self, count: int) -> tuple[list[tuple[Projection, Mixture]], PartedVectors]:
        """Build each channel's projection and mixture, and `count` empty vectors."""
        check_is_fitted(self)
        models = [
            (Projection(channel["projection"], channel["offset"]), Mixture(**channel["mixture"]))
            for channel in self.channels_
        ]
        sizes = [2 * mixture.means.size for _, mixture in models]
        is_mirrored = models[0][1].signs is not None
        negated = N_NEGATED if is_mirrored and self.movement_length_ else 0
        lengths = {
            "motion": sum(sizes),
            "direction": is_mirrored * sum(sizes) + negated,
            "movement": self.movement_length_ - negated,
            "scene": self.scene_length_,
        }
        named = dict(zip(self.channel_names_, sizes, strict=False))
        channels = {"motion": named, "direction": named | {"movement": negated}}
        if count * sum(lengths.values()) > MAX_VALUES:
            raise InputError(
                f"the Fisher vectors would hold over {MAX_VALUES:,} values, the limit; "
                "use fewer n_gaussians or n_components"
            )
        return models, PartedVectors(count, lengths, channels if named else None)

    def _encode(self, clip: Features, spans: Indices, runs: Indices, models: Any, out: Any) -> None:
        """Write all but the scene for each span of frames, whose descriptors are a run of rows."""
        places, out = centred_positions(clip), np.asarray(out)
        edge = out.shape[1] - self.scene_length_ - self.movement_length_
        twins, column = 1 if models[0][1].signs is None else 2, 0
        for start, (projection, mixture) in zip(self.edges_, models, strict=False):
            check_cancelled()
            k, size = mixture.means.shape
            points = np.empty((len(clip), size), np.float32)
            projection.apply(clip.descriptors, start, points)
            points[:, -2:] = self.position_weight * places
            own = out[:, :edge].reshape(len(out), twins, -1)[..., column : column + 2 * k * size]
            own, column = own.reshape(len(out), twins, k, 2 * size), column + 2 * k * size
            mixture.fisher_vectors(points, runs, self.power, len(models) ** -0.5, own)
        if self.movement_length_:
            if clip.motion is None:
                raise InputError("this model needs Features.motion, and these features have none")
            out[:, edge : edge + self.movement_length_] = summarise_movement(
                clip.positions[:, 0], places, clip.motion, spans, runs, clip.fps
            )

    def _encode_scene(self, scene: Features | None, out: NDArray[Any]) -> None:
        if self.scene_length_:
            if scene is None:
                raise InputError("this model needs scene descriptors, and these features have none")
            check_length(scene, self.scene_length_)
            out[-self.scene_length_ :] = unit_rows(scene.descriptors.sum(axis=0, dtype=np.float32))


def _with_places(clip: Features) -> Features:
    """Carry the centred positions, which need the whole clip, through sampling."""
    return replace(clip, body=centred_positions(clip))
