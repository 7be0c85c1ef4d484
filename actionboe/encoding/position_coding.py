"""Coding each point's descriptor and place together, at several scales (MSPC-LC, section 2)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, unit_rows
from actionboe.core.equations import check_equation
from actionboe.core.errors import InputError, check_choice, check_number, check_numbers
from actionboe.core.labels import check_labels
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Transformer
from actionboe.encoding.deferred import map_or_defer
from actionboe.encoding.lasso import lasso_codes
from actionboe.encoding.lsdl import (
    LLC_RIDGE,
    MAX_ATOMS,
    best_atoms,
    learn_dictionary,
    locality_codes,
)
from actionboe.encoding.pca import RootPCA
from actionboe.features.features import (
    Features,
    StoredFeatures,
    check_features,
    check_length,
    map_features,
    sample_features,
)
from actionboe.features.points.body import body_positions, headings
from actionboe.features.points.sift import LENGTH as SIFT_LENGTH
from actionboe.numerics.nearest import NearestCentres

CODINGS = ("locality", "llc", "sparse", "vq")
MEMORY_BUDGET = 2**28
"""Bytes of results that one stage keeps. Past that, a clip's are computed when they are used."""
_CHUNK = 2**13  # points that are coded at once
_FARTHEST = 2.0  # body heights; beyond that a point is just "elsewhere"


@dataclass(eq=False)
class Codes:
    """One clip's coded points.

    Attributes
    ----------
    weights : sparse array of shape (n, n_atoms)
        The codes of all position scales, side by side.
    times : ndarray of shape (n,)
        In frames, in order.
    body : ndarray of shape (n, 2)
        As in `Features`.
    n_frames : int
    """

    weights: sparse.csr_array
    times: Floats
    body: Floats
    n_frames: int

    def __len__(self) -> int:
        return len(self.times)


class PositionCoder(Transformer):
    """Codes ``[descriptor, alpha y, alpha x]`` over a codebook for each position scale ``alpha``.

    Descriptors have unit length, and (y, x) is the place on the body. `Features` that have none
    are centred. The result is a list of `Codes`.

    Parameters
    ----------
    coding : {"locality", "llc", "sparse", "vq"}, default="locality"
        Locality-constrained coding on an LSDL codebook; LLC or the nearest atom on a k-means
        codebook; or the lasso on a codebook learned for it.
    position_scales : float or sequence of float, default=(0.1, 0.05, 0.01, 0.005)
        0 leaves position out.
    position_unit : float, default=30
        The length of a body, before ``alpha``.
    face_right : bool or "auto", default="auto"
        Mirror the points of an actor who travels left, so that both ways share atoms. This needs
        ``Features.mirror``. "auto" does so unless a training class travels one way only.
    n_atoms : int, default=500
        Atoms in each codebook; fewer where there are under two training points an atom.
    n_neighbours : int, default=5
        The nearest atoms that may take part in a locality or LLC code.
    locality : float, default=0.3
        The weight of ``|p . c|^2`` in locality coding, ``p`` the distances to the atoms.
    locality_weights : callable or None
        ``f(distances)`` gives ``p`` in their place, of the same shape: (n_points, n_neighbours),
        nearest atom first. Codes use it; the codebooks are learned as the paper's are.
    l1_penalty : float, default=0.15
        The weight of ``|c|_1`` in sparse coding.
    dictionary_steps : int, default=4
        Steps that improve a locality or sparse codebook after k-means.
    n_components : int or None, default=48
        The length of descriptors after `RootPCA`. None only scales them to unit length.
    max_points : int, default=20000
        The most training points for the codebooks, drawn evenly from the clips.
    random_state : int or None
        Seeds that draw, the PCA and k-means.

    Attributes
    ----------
    codebooks_ : list of ndarray
        The atoms of each position scale.
    faces_right_ : bool
        Whether actors who travel left are mirrored.
    """

    coding: str = "locality"
    position_scales: float | Sequence[float] = (0.1, 0.05, 0.01, 0.005)
    position_unit: float = 30.0
    face_right: bool | str = "auto"
    n_atoms: int = 500
    n_neighbours: int = 5
    locality: float = 0.3
    locality_weights: Any = None
    l1_penalty: float = 0.15
    dictionary_steps: int = 4
    n_components: int | None = 48
    max_points: int = 8000
    random_state: int | None = 0

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        if learned.get("n_features_") == SIFT_LENGTH:  # format 1 could not mirror 3D SIFT
            parameters["face_right"] = learned["faces_right_"] = False

    @property
    def uses_labels(self) -> bool:
        return self.face_right == "auto"

    def check(self) -> None:
        check_choice("coding", self.coding, CODINGS)
        check_numbers("position_scales", self.position_scales, 0, 1000, most=8)
        check_number("position_unit", self.position_unit, 0, 1000)
        check_choice("face_right", self.face_right, ("auto", False, True))
        check_number("n_atoms", self.n_atoms, 1, MAX_ATOMS, whole=True)
        check_number("n_neighbours", self.n_neighbours, 1, 512, whole=True)
        check_number("locality", self.locality, 1e-4, 1e4)
        check_equation("locality_weights", self.locality_weights, [None])
        if self.locality_weights is not None and self.coding != "locality":
            raise InputError(f'locality_weights needs coding="locality"; got {self.coding!r}')
        check_number("l1_penalty", self.l1_penalty, 1e-3, 0.9)
        check_number("dictionary_steps", self.dictionary_steps, 0, 1000, whole=True)
        check_number("max_points", self.max_points, 2, 500_000, whole=True)
        if self.n_components is not None:
            RootPCA(n_components=self.n_components).check()

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Learn a codebook for each position scale (section 2.3).

        Parameters
        ----------
        X : list of Features
            One for each clip.
        y : array-like of shape (n_clips,)
            Their labels, which only ``face_right="auto"`` looks at.
        """
        self.check()
        rng, clips = np.random.default_rng(self.random_state), check_features(X)
        is_vetoed = self.uses_labels and y is not None and _way_matters(clips, y)
        self.faces_right_ = bool(self.face_right) and not is_vetoed
        # A clip is placed before it is thinned, since centring needs all its points.
        clips = [StoredFeatures(partial(self._place, clip), len(clip)) for clip in clips]
        parts = sample_features(clips, self.max_points, rng)
        self.n_features_, self.reduction_ = parts[0].descriptors.shape[1], None
        if self.n_components is not None:
            reduction = RootPCA(
                n_components=self.n_components, keep_mirror=False, random_state=self.random_state
            )
            self.reduction_ = reduction.fit(parts)
        sample = np.concatenate(map_threads(self._unweighted, parts))
        weights = self._position_weights()
        jobs = list(zip(weights, rng.spawn(len(weights)), strict=True))
        self.codebooks_ = map_threads(lambda job: self._learn(_mix(sample, job[0]), job[1]), jobs)
        return self

    def _place(self, clip: Any) -> Features:
        """Give a clip body positions, and turn it to the right."""
        clip = clip.load()
        body, descriptors = body_positions(clip).clip(-_FARTHEST, _FARTHEST), clip.descriptors
        if np.isnan(body).any():
            raise InputError("the body positions of Features hold NaN")
        if self.faces_right_ and clip.mirror is not None:
            leftward, descriptors = headings(clip) < 0, descriptors.copy()
            descriptors[leftward] = descriptors[leftward][:, clip.mirror]
            body[leftward, 1] *= -1
        return replace(clip, descriptors=descriptors, body=body)

    def _position_weights(self) -> list[float]:
        return [self.position_unit * scale for scale in np.atleast_1d(self.position_scales)]

    def _unweighted(self, clip: Features) -> Floats:
        """Join the descriptors, at unit length, to the places in body heights."""
        if self.reduction_ is None:
            descriptors = unit_rows(clip.descriptors.astype(np.float32))
        else:
            descriptors = self.reduction_.transform([clip])[0].descriptors
        return np.hstack([descriptors, body_positions(clip) - np.array([0.5, 0], np.float32)])

    def _learn(self, points: Floats, rng: np.random.Generator) -> Floats:
        atoms = learn_dictionary(
            points,
            max(min(self.n_atoms, len(points) // 2), 1),
            n_neighbours=self.n_neighbours,
            locality=self.locality,
            max_iter=self.dictionary_steps if self.coding == "locality" else 0,
            random_state=rng,
        )
        if self.coding == "sparse":
            atoms = unit_rows(atoms)
            for _ in range(self.dictionary_steps):
                codes = lasso_codes(points, atoms, self.l1_penalty)
                atoms = unit_rows(best_atoms(points, codes, atoms, 0))
        return atoms

    def _encode(self, points: Floats, atoms: NearestCentres) -> sparse.csr_array:
        if self.coding == "sparse":
            return lasso_codes(points, atoms.centres, self.l1_penalty)
        if self.coding == "llc":
            return locality_codes(points, atoms, self.n_neighbours, 0, LLC_RIDGE)[0]
        n_neighbours = 1 if self.coding == "vq" else self.n_neighbours
        return locality_codes(points, atoms, n_neighbours, self.locality, 0, self.locality_weights)[
            0
        ]

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Code each clip's points at every scale, as `Codes`; of very many clips, stand-ins.

        Parameters
        ----------
        X : list of Features
            One for each clip.
        """
        check_is_fitted(self)
        clips = check_features(X)
        scales = [*zip(self._position_weights(), map(NearestCentres, self.codebooks_), strict=True)]

        def encode(chunk: Features) -> sparse.csr_array:
            points = self._unweighted(chunk)
            codes = [self._encode(_mix(points, weight), atoms) for weight, atoms in scales]
            return sparse.hstack(codes, "csr")

        def code_clip(clip: Features) -> Codes:
            check_length(clip, self.n_features_)
            clip = self._place(clip)
            order = np.argsort(clip.positions[:, 0], kind="stable")
            chunks = np.array_split(order, len(order) // _CHUNK + 1)
            weights = sparse.vstack([encode(clip.take(chunk)) for chunk in chunks], "csr")
            body = body_positions(clip)[order]
            return Codes(weights, clip.positions[order, 0], body, clip.shape[0])

        entries = {"vq": 1, "sparse": 16}.get(self.coding, self.n_neighbours) * len(scales)
        fits = sum(map(len, clips)) * (8 * entries + 16) <= MEMORY_BUDGET
        return map_or_defer(code_clip, clips, fits=fits)


def _way_matters(clips: list[Any], y: Any) -> bool:
    """Whether some class travels one way only, while clips of another travel the other way."""
    ways = np.array(map_features(lambda clip: headings(clip).sum() / max(len(clip), 1), clips))
    owners = np.unique(check_labels(y, len(clips)), return_inverse=True)[1]
    counts = np.array([np.bincount(owners, side * ways > 0.5) for side in (-1, 1)])
    is_one_way = (counts >= np.minimum(np.bincount(owners), 2)) & (counts >= 9 * counts[::-1])
    others_oppose = (counts.sum(axis=1, keepdims=True) > counts)[::-1]
    return bool((is_one_way & others_oppose).any())


def _mix(points: Floats, position_weight: float) -> Floats:
    """Make the mixed feature of equation 1, from descriptors with (y, x) appended."""
    mixed = points.copy()
    mixed[:, -2:] *= position_weight
    return mixed
