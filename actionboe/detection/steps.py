"""One short vector for each step of time: what moves, how much, where, and in what picture."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.chains import Chain, fit_transformers
from actionboe.core.errors import InputError
from actionboe.core.parallel import map_threads
from actionboe.detection.windows import Section
from actionboe.encoding.pca import principal_axes
from actionboe.features.features import Features

ACTIVITY = 0
"""The column that runs from 0, where nothing moves, to 1."""
STILL = 0.1  # of `ACTIVITY`
SIGHTS = ("scene", "picture")
NEEDS_FIXED_CAMERA = ("place", "picture")
_LENGTHS = {
    "direction": 32,
    "gradient": 48,
    "movement": 32,
    "place": 24,
    "picture": 32,
    "scene": 48,
}
_MAIN_LENGTH = 128
_PLACES = (6, 8)
_BLURS = [gaussian_filter1d(np.eye(2 * n, dtype=np.float32), 1, axis=0)[1::2] for n in _PLACES]


@dataclass(frozen=True)
class StepEncoder:
    """A method's stages up to its classifier, and the principal axes of each part of their vector.

    Attributes
    ----------
    stages : list
        Fitted, from `Features` to a vector.
    lengths : dict
        The names and lengths of the parts of a step's vector. Beside the method's own, there are
        the "amount" of features, their "place" in the picture, and either a backbone's "scene" or
        the "picture" while it is still. The "rest" is the length of what those two lose to PCA.
    axes : dict
        For each part that is in use, its projection and offset. The other parts are zero.
    full : float
        The number of features in a busy window.
    aspect : float
        The training picture's width over its height.
    familiar : (centre, radius) or None
        The scenes or pictures that training says anything about.
    """

    stages: list[Any]
    lengths: dict[str, int]
    axes: dict[str, tuple[Floats, Floats]]
    full: float
    aspect: float
    familiar: tuple[Floats, float] | None

    @classmethod
    def fit(
        cls, chain: Chain, windows: list[Features], states: Indices, sight: str | None, seed: Any
    ) -> Self:
        """Learn from a sample of windows, with a `chain` that has no classifier.

        `sight` is "scene", "picture" or None.
        """
        moving = [i for i, window in enumerate(windows) if len(window)]
        clips = [replace(windows[i], scene=None) for i in moving]
        stages, encoded = fit_transformers(chain, clips, states[moving], None)
        parts = _method_parts(encoded)
        parts["place"] = np.vstack([_places(clip, [(0, clip.shape[0])]) for clip in clips])
        if sight:
            parts[sight] = np.vstack([_sights(each, [(0, each.shape[0])]) for each in windows])
        n_main = len(parts.keys() - _LENGTHS.keys())

        def learn(job: Any) -> tuple[Floats, Floats]:
            name, rng = job
            count = min(_LENGTHS.get(name, _MAIN_LENGTH // n_main), max(len(parts[name]) // 2, 1))
            mean, projection = principal_axes(parts[name], count, 0.5, rng)
            spread = np.sqrt((parts[name] @ projection).var(axis=0).sum())
            projection = projection / spread if spread > 1e-6 else 0 * projection
            return projection, mean @ projection

        jobs = list(zip(parts, np.random.default_rng(seed).spawn(len(parts)), strict=True))
        axes = dict(zip(parts, map_threads(learn, jobs), strict=True))
        lengths = {"amount": 4} | {name: len(offset) for name, (_, offset) in axes.items()}
        full = float(np.percentile([len(clip) for clip in clips], 90))
        familiar = None
        if sight:
            centre, lengths["rest"] = parts[sight].mean(axis=0), 1
            familiar = centre, 1.5 * float(np.linalg.norm(parts[sight] - centre, axis=1).max())
        return cls(list(stages.values()), lengths, axes, full, _aspect(windows[0]), familiar)

    def keeping(self, parts: Collection[str]) -> Self:
        """Drop the work and the room that the other parts take."""
        return replace(self, axes={name: own for name, own in self.axes.items() if name in parts})

    def encode(self, section: Section) -> Floats:
        """Give a row for each window. The parts that describe motion are zero in a still one."""
        features, spans, counts = section.features, section.spans, section.counts()
        edges = pairwise(np.cumsum([0, *self.lengths.values()]))
        columns = {name: slice(*own) for name, own in zip(self.lengths, edges, strict=True)}
        vectors = np.zeros((len(spans), sum(self.lengths.values())), np.float32)
        activity = np.minimum(counts / self.full, 1)
        # The middle half of a window places the edges of bouts more sharply than the whole.
        halves: Any = spans + np.diff(spans) * (0.25, -0.25)
        middles = section._replace(spans=halves).counts()
        amounts = np.column_stack([counts, 2 * middles])
        vectors[:, columns["amount"]] = np.hstack(
            [np.minimum(amounts / self.full, 1), np.log1p(amounts) / np.log1p(self.full)]
        )
        # A picture of another shape is surely from another camera.
        is_same_view = abs(np.log(_aspect(features) / self.aspect)) < 0.1

        def add(name: str, rows: Any, values: Floats) -> None:
            if name in self.axes and (is_same_view or name not in NEEDS_FIXED_CAMERA):
                projection, offset = self.axes[name]
                vectors[rows, columns[name]] = values @ projection - offset

        if (moving := counts > 0).any():
            encoded = section._replace(features=replace(features, scene=None)).encode(self.stages)
            for name, values in _method_parts(encoded).items():
                add(name, moving, values)
            if "place" in self.axes:
                add("place", moving, _places(features, spans[moving]))
        if self.familiar and self.sight:
            sights, (centre, radius) = _sights(features, spans), self.familiar
            squares = np.square(sights - centre).sum(axis=1)
            known = (squares <= radius**2) | (self.sight == "scene")
            add(self.sight, known, sights[known])
            kept = vectors[:, columns[self.sight]] / self._gains()
            vectors[:, -1] = np.sqrt(np.maximum(squares - np.square(kept).sum(axis=1), 0))
        if "picture" in columns:
            vectors[:, columns["picture"]] *= 1 - activity[:, None]
        return vectors

    @property
    def sight(self) -> str | None:
        """The part that describes the whole picture, if one is in use."""
        return next((name for name in SIGHTS if name in self.axes), None)

    def looks(self, vectors: Floats) -> Floats:
        """Place still steps so that they lie about as far apart as their `sight` descriptors."""
        count = len(self._gains())  # the sight is the last part before the rest
        kept = vectors[:, -1 - count : -1] / self._gains()
        if self.sight == "picture":
            kept /= np.maximum(1 - vectors[:, ACTIVITY, None], STILL)
        return np.hstack([kept, vectors[:, -1:]])

    def _gains(self) -> Floats:
        return np.linalg.norm(self.axes[str(self.sight)][0], axis=0) + np.float32(1e-12)


def _aspect(features: Features) -> float:
    _, height, width = features.in_view().shape
    return width / height


def _method_parts(encoded: Any) -> dict[str, Floats]:
    """Name the columns of what a method gives its classifier. Several rows to a clip are pooled."""
    parts = getattr(encoded, "parts", {})
    if sparse.issparse(encoded):
        encoded = encoded.toarray()
    elif isinstance(encoded, list):
        encoded = [
            np.atleast_2d(each.load() if hasattr(each, "load") else each) for each in encoded
        ]
        encoded = [rows.mean(axis=0) for rows in encoded]
    values = np.asarray(encoded, np.float32)
    channels = getattr(encoded, "channels", {}).get("motion", {})
    if sum(parts.values()) != values.shape[1]:
        parts = {"motion": values.shape[1]}
    elif [*channels][:1] == ["gradient"] and len(channels) > 1:
        # It describes looks more than motion, and so carries over less well to other actors.
        size = channels["gradient"]
        parts = {"gradient": size} | parts | {"motion": parts["motion"] - size}
    edges = pairwise(np.cumsum([0, *parts.values()]))
    return {name: values[:, start:stop] for name, (start, stop) in zip(parts, edges, strict=True)}


def _places(features: Features, spans: Any) -> Floats:
    """For each span of frames, the root of the share of its features near each point of a grid."""
    fine = 2 * np.array(_PLACES)
    y, x = (features.relative_positions()[:, 1:] * fine).astype(int).clip(0, fine - 1).T
    cells, times = y * fine[1] + x, features.positions[:, 0]
    order = np.argsort(times, kind="stable")
    runs, cells = np.searchsorted(times[order], spans), cells[order]
    counts = np.array([np.bincount(cells[a:b], minlength=fine.prod()) for a, b in runs], "f4")
    maps = (_BLURS[0] @ counts.reshape(-1, *fine) @ _BLURS[1].T).reshape(len(spans), -1)
    return np.sqrt(maps / (maps.sum(axis=1, keepdims=True) + 2))


def _sights(features: Features, spans: Any) -> Floats:
    """For each span of frames, the descriptor of the whole picture that is nearest in time."""
    if features.scene is None or not len(features.scene):
        raise InputError("this detector also looks at the picture; give it video, not Features")
    distances = np.abs(np.mean(spans, axis=1)[:, None] - features.scene.positions[:, 0])
    return unit_rows(features.scene.descriptors[distances.argmin(axis=1)].astype(np.float32))
