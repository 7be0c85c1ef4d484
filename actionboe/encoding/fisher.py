"""Fisher vectors: how a clip's descriptors differ from those of the training clips."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.parallel import check_cancelled, map_threads
from actionboe.core.stage import Transformer
from actionboe.encoding.mixture import Mixture, with_powers
from actionboe.encoding.movement import LENGTH, N_NEGATED, summarise_movement
from actionboe.encoding.parted_vectors import PartedVectors
from actionboe.encoding.pca import principal_axes
from actionboe.features.features import Features, check_features, check_length, sample_features
from actionboe.numerics.jit import kernel

MAX_VALUES = 2**30
_CENTRING_SECONDS = 0.16
_POSITION_UNIT = 0.2  # of the picture's height
_ROWS = 512  # descriptors that stay in cache as floats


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
    n_gaussians : int
        Gaussians, or pairs of them, for each channel; always fewer than the training clips.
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

    n_gaussians: int = 64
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
        count = max(min(self.n_gaussians, most, len(descriptors) // 8), 1)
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
        mixtures, vectors = self._prepare(len(clips))

        def encode(i: int) -> None:
            clip = clips[i].load()
            check_length(clip, self.edges_[-1])
            if len(clip):
                spans, runs = np.array([[[0, clip.shape[0]]], [[0, len(clip)]]])
                self._encode(clip, spans, runs, mixtures, vectors[i : i + 1])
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
        mixtures, vectors = self._prepare(len(spans))
        check_length(features, self.edges_[-1])
        clip = features.take(np.argsort(features.positions[:, 0], kind="stable"))
        self._encode(clip, spans, np.searchsorted(clip.positions[:, 0], spans), mixtures, vectors)
        for span, out in zip(spans if self.scene_length_ else (), vectors, strict=False):
            self._encode_scene(clip.window(*span).scene, out)
        return vectors

    def _prepare(self, count: int) -> tuple[list[Mixture], PartedVectors]:
        """Build the mixtures, and `count` empty vectors."""
        check_is_fitted(self)
        mixtures = [Mixture(**channel["mixture"]) for channel in self.channels_]
        sizes = [2 * mixture.means.size for mixture in mixtures]
        is_mirrored = mixtures[0].signs is not None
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
        return mixtures, PartedVectors(count, lengths, channels if named else None)

    def _encode(
        self, clip: Features, spans: Indices, runs: Indices, mixtures: list[Mixture], out: Any
    ) -> None:
        """Write all but the scene for each span of frames, whose descriptors are a run of rows."""
        places, out = (
            centred_positions(clip),
            np.asarray(out)[:, : out.shape[1] - self.scene_length_],
        )
        edge = out.shape[1] - self.movement_length_
        self._encode_channels(clip, self.position_weight * places, runs, mixtures, out[:, :edge])
        if self.movement_length_:
            if clip.motion is None:
                raise InputError("this model needs Features.motion, and these features have none")
            for (first, stop), rows, row in zip(spans, starmap(slice, runs), out, strict=True):
                times = clip.positions[rows, 0] - first
                row[edge:] = summarise_movement(
                    times, places[rows], clip.motion[rows], stop - first, clip.fps
                )

    def _encode_channels(
        self, clip: Features, places: Floats, runs: Indices, mixtures: list[Mixture], out: Floats
    ) -> None:
        cuts = np.union1d(runs, np.arange(0, len(clip), _ROWS))
        # Runs that overlap are made of the same pieces, whose statistics add up.
        pieces_of = np.searchsorted(cuts, runs).tolist()
        motion, column = out.reshape(len(out), 1 if mixtures[0].signs is None else 2, -1), 0
        for (start, stop), channel, mixture in zip(
            pairwise(self.edges_), self.channels_, mixtures, strict=True
        ):
            pieces = []
            for rows in starmap(slice, pairwise(cuts.tolist())):
                check_cancelled()
                values = clip.descriptors[rows, start:stop].astype(np.float32)
                points = np.hstack(
                    [values @ channel["projection"] - channel["offset"], places[rows]]
                )
                pieces.append(mixture.statistics(with_powers(points)))
            for (first, last), row in zip(pieces_of, motion, strict=True):
                gradients = mixture.gradients(reduce(np.add, pieces[first:last]))
                sizes = np.abs(gradients)
                _normalise(gradients, np.power(sizes, self.power, out=sizes), len(mixtures) ** -0.5)
                row[:, column : column + gradients[0].size] = gradients.reshape(len(row), -1)
            column += 2 * mixture.means.size

    def _encode_scene(self, scene: Features | None, out: NDArray[Any]) -> None:
        if self.scene_length_:
            if scene is None:
                raise InputError("this model needs scene descriptors, and these features have none")
            check_length(scene, self.scene_length_)
            out[-self.scene_length_ :] = unit_rows(scene.descriptors.sum(axis=0, dtype=np.float32))


def _with_places(clip: Features) -> Features:
    """Carry the centred positions, which need the whole clip, through sampling."""
    return replace(clip, body=centred_positions(clip))


@kernel(fastmath={"reassoc", "contract"})
def _normalise(gradients: Floats, sizes: Floats, length: float) -> None:
    """Give gradients of shape (twins, k, 2 d) new `sizes`, keeping their signs, and scale them.

    Twins become their sum, of the given `length`, and their difference on the same scale.
    """
    for twin in range(len(gradients)):
        for k in range(gradients.shape[1]):
            row, size = gradients[twin, k], sizes[twin, k]
            # Halfway to giving every Gaussian the same say.
            gain = np.float32(1 / np.sqrt(np.sqrt(_squared_length(size) + 1e-12)))
            for j in range(row.size):
                row[j] = np.copysign(gain * size[j], row[j])
    values, first, last = gradients.reshape(-1), gradients[0].reshape(-1), gradients[-1].reshape(-1)
    if len(gradients) == 2:
        for j in range(first.size):
            first[j], last[j] = first[j] + last[j], first[j] - last[j]
    gain = np.float32(length / (np.sqrt(_squared_length(first)) + 1e-12))
    for j in range(values.size):
        values[j] *= gain


@kernel(fastmath={"reassoc", "contract"})
def _squared_length(values: Floats) -> float:
    total = np.float32(0)
    for j in range(values.size):
        total += values[j] * values[j]
    return float(total)
