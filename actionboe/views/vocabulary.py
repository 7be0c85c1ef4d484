"""A fitted model's words and expressions, shown as the bits of video that they stand for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from actionboe.core.arrays import Floats
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_number
from actionboe.encoding.codebook import Codebook
from actionboe.encoding.expressions import Expressions
from actionboe.features.extraction import as_clips
from actionboe.features.features import AnyFeatures, Features, map_features
from actionboe.numerics.nearest import NearestCentres
from actionboe.video.animation import MAX_TILES, Animation, Reel, animate, gallery, read_reel
from actionboe.video.clips import DEFAULT_FPS, Clip, Video
from actionboe.video.reading import read_video
from actionboe.views.fitted import inputs_of, labels_of, stage_of

_PATCH_SIDE = 0.4  # of the picture's height: what 3D SIFT describes by default
_PATCH_FRAMES = 13
_PATCH_PIXELS = 96
_SLOW_RATE = 8


class Vocabulary:
    """The words and expressions of a fitted D-STBoE, with clips to find examples of them in.

    A model holds no pictures, so they come from `data`. Patches play slowly, with their interest
    point at the centre.

    Parameters
    ----------
    model : Method
        Fitted or loaded, and with a `Codebook` among its stages.
    data : Dataset or sequence of clips
        Usually the training set. Clips without labels take those that the model gives them.

    Attributes
    ----------
    words : ndarray of shape (n_words, d)
        Every class's words in one array. A word's number is its row.
    counts : sparse array of shape (n_clips, n_words)
        How many points of each clip are nearest to each word.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> inside = ab.Vocabulary(ab.DSTBoE(n_words=10, n_components=8).fit(data), data)
    >>> best = inside.telling_words(1)
    >>> best["label"].tolist()
    ['bend', 'jump']
    >>> inside.word(best["word"][0], 3)
    Animation(3 clips, 1.6 s)
    """

    def __init__(self, model: Any, data: Any) -> None:
        self.model, self._codebook = model, stage_of(model, Codebook)
        self._clips = as_clips(data)
        self._labels = labels_of(model, data if hasattr(data, "labels") else self._clips)
        self._features = list(inputs_of(model, self._codebook, self._clips))
        self.words: Floats = np.concatenate(self._codebook.words_)
        self._index = NearestCentres(self.words)
        self._members = map_features(self._nearest_words, self._features)
        words = np.concatenate([np.empty(0, int), *self._members])
        if len(words) == 0:
            raise InputError("there is nothing to show: no clip has any interest point")
        owners = np.repeat(np.arange(len(self._clips)), [len(each) for each in self._members])
        shape = len(self._clips), len(self.words)
        self.counts = sparse.csr_array((np.ones(len(words), int), (owners, words)), shape)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self.words)} words, with examples from {len(self._clips)} clips)"

    def _nearest_words(self, clip: Features) -> Any:
        return self._index.search(clip.descriptors)[0].ravel()

    def word(self, word: int, n_patches: int = 7) -> Animation:
        """Play the patches that a word stands for: the nearest, from as many clips as can be.

        Parameters
        ----------
        word : int
            Its number, as in `telling_words`.
        n_patches : int, default=7
            The most to show.
        """
        check_number("word", word, 0, len(self.words) - 1, whole=True)
        check_number("n_patches", n_patches, 1, MAX_TILES, whole=True)
        found = self._nearest(self.words[word], word)[:n_patches]
        if not found:
            raise InputError(f"word {word} is the nearest word of no point of these clips")
        return self._patches(found, [self._place(*each) for each in found])

    def expression(self, expression: int) -> Animation:
        """Play an expression as its pair: the patch nearest to its word, and its neighbour's.

        Parameters
        ----------
        expression : int
            Its number, which is its column in the histograms. `expressions_of` lists a word's.
        """
        stage = stage_of(self.model, Expressions)
        check_number("expression", expression, 0, len(stage.pairs_) - 1, whole=True)
        word, partner = stage.pairs_[expression]
        vectors = stage.vectors_[[word, partner], : self.words.shape[1]]  # without positions
        found = [self._nearest(vector)[0] for vector in vectors]
        names = f"word {word}", "no neighbour" if partner == word else "its neighbour"
        captions = [f"{n}\n{self._place(*each)}" for n, each in zip(names, found, strict=True)]
        return self._patches(found, captions)

    @borrows(word)
    def expressions_of(self, word: int) -> list[int]:
        """List the numbers of the expressions that a word forms with its neighbours."""
        check_number("word", word, 0, len(self.words) - 1, whole=True)
        return np.flatnonzero(stage_of(self.model, Expressions).pairs_[:, 0] == word).tolist()

    def telling_words(self, n_words: int = 5) -> pd.DataFrame:
        """Find for each class the words that most of its clips have, and fewest others.

        Words fit the clips that they were learned from, so unseen clips are the harder test.

        Parameters
        ----------
        n_words : int, default=5
            How many to give for each class.

        Returns
        -------
        DataFrame
            ``label``, ``word``, and the share of clips that have the word ``in_class`` and
            ``elsewhere``. Words are ranked by the difference, then by their count in the class.
        """
        check_number("n_words", n_words, 1, 10**9, whole=True)
        has, rows = (self.counts > 0).astype(int), []
        for label in np.unique(self._labels).tolist():
            own = self._labels == label
            inside, outside = (clips @ has / max(clips.sum(), 1) for clips in (own, ~own))
            order = np.lexsort((-(own @ self.counts), outside - inside))
            best = order[inside[order] > 0][:n_words]
            rows += [(label, word, inside[word], outside[word]) for word in best]
        return pd.DataFrame(rows, columns=["label", "word", "in_class", "elsewhere"])

    @borrows(telling_words)
    def play_telling_words(self, n_words: int = 5) -> Animation:
        """Play each class's most telling words, by one patch each."""
        table = self.telling_words(n_words)
        found, captions = [], []
        for label, word, inside, outside in table.itertuples(index=False):
            nearest = self._nearest(self.words[word], word)
            found.append(next(each for each in nearest if self._labels[each[0]] == label))
            captions.append(f"{label}\nword {word}\n{inside:.0%}, others {outside:.0%}")
        return self._patches(found, captions, n_words if n_words > 2 else None)

    def cubes(self, clip: Any, n_cubes: int = 30) -> Animation:
        """Play a clip with its points, and the cubes of the words that they are nearest to.

        A cube lies where its word does in the training clips, and shows while it lasts.

        Parameters
        ----------
        clip : path-like, Clip, Video or array
            Any clip, seen in training or not.
        n_cubes : int, default=30
            Draw those of this many of the clip's commonest words.
        """
        check_number("n_cubes", n_cubes, 1, 10**9, whole=True)
        stage, (clip,) = stage_of(self.model, Expressions), as_clips([clip])
        if stage.neighbours != "cube":
            raise InputError('this model has no cubes: its neighbours are not "cube"')
        features = inputs_of(self.model, self._codebook, [clip])[0].load()
        words, counts = np.unique(self._nearest_words(features), return_counts=True)
        anchors = stage.anchors_[words[np.argsort(-counts, kind="stable")[:n_cubes]]]
        corners = anchors[:, None] + stage.cube_size * np.array([[-0.5], [0.5]])
        if stage.unit == "percent":
            top, left, height, width = features.view or (0, 0, *features.shape[1:])
            corners = corners / 100 * (features.shape[0], height, width) + (0, top, left) - 0.5
        video = _working_frames(clip, features, 0, round(10 * features.fps))
        return animate(read_reel(Video(video, features.fps), features, corners))

    def _nearest(self, vector: Floats, word: int | None = None) -> list[tuple[int, int]]:
        """Rank a word's points, or all, as (clip, point): each clip's nearest, then its second."""
        ranked = []
        for i, members in enumerate(self._members):
            points = np.arange(len(members)) if word is None else np.flatnonzero(members == word)
            if len(points):
                distances = np.square(self._features[i].descriptors[points] - vector).sum(axis=1)
                order = np.argsort(distances)[:MAX_TILES]
                ranked += [(turn, distances[j], i, points[j]) for turn, j in enumerate(order)]
        return [(clip, point) for _, _, clip, point in sorted(ranked)]

    def _place(self, clip: int, point: int) -> str:
        features = self._features[clip].load()
        seconds = features.positions[point, 0] / features.fps
        return f"{self._labels[clip]}\nclip {clip}, {seconds:.1f} s"

    def _patches(
        self, found: Sequence[tuple[int, int]], captions: list[str], columns: int | None = None
    ) -> Animation:
        reels = [_patch(self._clips[i], self._features[i].load(), point) for i, point in found]
        return gallery(reels, captions, columns)


def _working_frames(clip: Any, features: Features, first: int, stop: int) -> Any:
    """Read some frames of a clip at the size and rate at which its features were found."""
    if isinstance(clip, AnyFeatures):
        raise InputError("showing patches needs the videos, not only their features")
    fps, stop = features.fps, min(stop, features.shape[0])
    if isinstance(clip, Clip):
        start = clip.start or 0
        clip = replace(clip, start=start + first / fps, end=start + stop / fps)
        clip, first, stop = replace(clip, fps=clip.fps or DEFAULT_FPS), 0, stop - first
    elif not isinstance(clip, Video):
        clip = Video(clip)
    return read_video(clip, height=features.shape[1], fps=fps).frames[first:stop]


def _patch(clip: Any, features: Features, point: int) -> Reel:
    """Cut out the video around a point. Beyond the picture it is grey."""
    t, y, x = np.clip(np.rint(features.positions[point]), 0, np.subtract(features.shape, 1))
    t, y, x, half = (
        int(t),
        int(y),
        int(x),
        max(round(_PATCH_SIDE * features.in_view().shape[1] / 2), 4),
    )
    wanted = t + np.arange(_PATCH_FRAMES) - _PATCH_FRAMES // 2
    first = max(int(wanted[0]), 0)
    frames = _working_frames(clip, features, first, int(wanted[-1]) + 1)
    frames = frames[np.clip(wanted - first, 0, len(frames) - 1)]
    frames = np.pad(frames, [(0, 0), (half, half), (half, half)], constant_values=128)
    pixels = np.arange(_PATCH_PIXELS) * 2 * half // _PATCH_PIXELS
    return read_reel(Video(frames[:, y + pixels][:, :, x + pixels], _SLOW_RATE))
