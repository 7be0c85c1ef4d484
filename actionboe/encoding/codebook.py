"""Class-specific dictionaries of visual words (D-STBoE, section 3.3)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import check_choice, check_number
from actionboe.core.labels import check_labels
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Transformer
from actionboe.features.features import AnyFeatures, Features, check_features, sample_features
from actionboe.numerics.kmeans import MAX_CENTRES, cluster_means, k_means
from actionboe.numerics.nearest import NearestCentres

_POINTS_PER_WORD = 2  # with fewer, words are mere copies of training points
_LEAST_CLIPS, _POINTS_PER_CLIP = 60, 100  # fewer points from each of more clips gain nothing
_PROBES = 300  # points of each class that are tried in the mirror
_TURNED = 1.5  # times as many of them go to another class's words as to their own


@dataclass(eq=False)
class Dictionary:
    """One class's words, and the training points that they were made from.

    Positions are shares of each point's clip, and `voxels` the same in frames and pixels.
    `members` gives the word of each point.
    """

    words: Floats
    descriptors: Floats
    positions: Floats
    voxels: Floats
    members: Indices

    def anchors(self, positions: Floats, anchor: str) -> Floats:
        """Place each word: at its nearest member, or at the mean of its members."""
        if anchor == "mean":
            return cluster_means(positions, self.members)[0]
        offsets = self.descriptors - self.words[self.members]
        order = np.lexsort((np.einsum("ij,ij->i", offsets, offsets), self.members))
        return positions[order[np.searchsorted(self.members[order], np.arange(len(self.words)))]]


def has_mirror_classes(dictionaries: list[Dictionary], mirror: Indices) -> bool:
    """Whether mirroring makes each of two classes more like the other than like itself."""
    index = NearestCentres(np.concatenate([each.words for each in dictionaries]))
    classes = np.arange(len(dictionaries))
    owners = np.repeat(classes, [len(each.words) for each in dictionaries])
    samples = (each.descriptors[:: len(each.descriptors) // _PROBES + 1] for each in dictionaries)
    found = (owners[index.search(sample[:, mirror])[0][:, 0]] for sample in samples)
    votes = np.array([np.bincount(each, minlength=len(classes)) for each in found])
    twins = votes.argmax(axis=1)
    is_turned = votes[classes, twins] > _TURNED * votes.diagonal()
    return bool((is_turned & is_turned[twins] & (twins[twins] == classes)).any())


def _enough_clips(
    clips: list[AnyFeatures], limit: int, rng: np.random.Generator
) -> list[AnyFeatures]:
    """Draw some of very many clips, since each must be read whole for the points that it gives."""
    if len(clips) <= _LEAST_CLIPS:
        return clips
    shuffled = rng.permutation(len(clips))
    offered = np.cumsum([min(len(clips[i]), _POINTS_PER_CLIP) for i in shuffled])
    count = max(int(np.searchsorted(offered, limit)) + 1, _LEAST_CLIPS)
    return [clips[i] for i in np.sort(shuffled[:count])]


class WithWords(list[AnyFeatures]):
    """Clips' features on their way from a `Codebook` to an encoder, with the dictionaries."""

    def __init__(self, clips: Iterable[AnyFeatures], dictionaries: list[Dictionary] | None) -> None:
        super().__init__(clips)
        self.dictionaries = dictionaries


class Codebook(Transformer):
    """Learns visual words by k-means, for an `Expressions` stage that follows it.

    Parameters
    ----------
    n_words : int, default=300
        Words for each class; fewer where a class has under two points a word.
    class_specific : bool, default=True
        False learns one dictionary of `n_words` without looking at labels.
    max_points : int, default=5000
        The most training points for one dictionary, drawn evenly from the clips. They are
        also its words' neighbours, so this bounds the expressions and the cost of encoding.
        Where a quarter of the classes have fewer, the others take fewer too, down to half of it.
    random_state : int or None
        Seeds that draw and k-means.

    Attributes
    ----------
    words_ : list of ndarray
        The words of each class, or of the one dictionary.
    """

    n_words: int = 300
    class_specific: bool = True
    max_points: int = 5000
    random_state: int | None = 0

    @property
    def uses_labels(self) -> bool:
        return self.class_specific

    def check(self) -> None:
        check_number("n_words", self.n_words, 1, MAX_CENTRES, whole=True)
        check_number("max_points", self.max_points, 1, 2_000_000, whole=True)
        check_choice("class_specific", self.class_specific, (False, True))

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Learn the words.

        Parameters
        ----------
        X : list of Features
            One for each training clip.
        y : array-like of shape (n_clips,)
            Their labels, which only class-specific dictionaries need.
        """
        self.check()
        clips = check_features(X)
        owners: NDArray[Any] = (
            check_labels(y, len(clips)) if self.class_specific else np.zeros(len(clips))
        )
        by_class: dict[Any, list[AnyFeatures]] = {}
        for i in np.argsort(owners, kind="stable"):
            if len(clips[i]):
                by_class.setdefault(owners[i], []).append(clips[i])
        pools = list(by_class.values()) or [clips]  # sampling explains an empty training set
        # Words that average more points lie nearer to everything, and draw other classes' points.
        usual = np.quantile([sum(map(len, pool)) for pool in pools], 0.25)
        limit = int(np.clip(usual, -(-self.max_points // 2), self.max_points))
        seeds = np.random.default_rng(self.random_state).spawn(len(pools))
        # The points are for the next stage to learn from; a saved model does without them.
        self._dictionaries = map_threads(
            lambda job: self._learn(*job, limit), list(zip(pools, seeds, strict=True))
        )
        self.words_ = [dictionary.words for dictionary in self._dictionaries]
        return self

    def _learn(self, clips: list[AnyFeatures], rng: np.random.Generator, limit: int) -> Dictionary:
        if self.class_specific:
            clips = _enough_clips(clips, limit, rng)
        parts: list[Features] = sample_features(clips, limit, rng)
        descriptors = np.concatenate([part.descriptors for part in parts], dtype=np.float32)
        count = max(min(self.n_words, len(descriptors) // _POINTS_PER_WORD), 1)
        words, members = k_means(descriptors, count, random_state=rng)
        positions = np.concatenate([part.relative_positions() for part in parts])
        voxels = np.concatenate([part.in_view().positions for part in parts])
        return Dictionary(words, descriptors, positions, voxels, members)

    def transform(self, X: Iterable[Any]) -> WithWords:
        """Pass the features on, with the dictionaries attached.

        Parameters
        ----------
        X : list of Features
            One for each clip.
        """
        check_is_fitted(self)
        return WithWords(check_features(X), getattr(self, "_dictionaries", None))
