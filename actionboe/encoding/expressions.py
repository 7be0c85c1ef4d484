"""Visual expressions: each word paired with its neighbours in space and time (D-STBoE, 3.4)."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import euclidean_distances
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices
from actionboe.core.equations import apply_equation, check_equation, check_result, is_replaced
from actionboe.core.errors import FunctionError, InputError, check_choice, check_number
from actionboe.core.stage import Transformer
from actionboe.encoding.codebook import Dictionary, has_mirror_classes
from actionboe.encoding.cubes import cube_densities, cube_members, in_cube
from actionboe.features.features import Features, check_length, map_features
from actionboe.numerics.nearest import NearestCentres

MAX_EXPRESSION_VALUES = 2**29
_COSTS_AT_ONCE = 2**23
_MIRROR_WEIGHT = 0.5


def soft_assignment(costs: Floats, softness: float = 0.05) -> Floats:
    """Share each feature among expressions, by how little their cost exceeds the least.

    Parameters
    ----------
    costs : ndarray of shape (n_features, n_expressions)
        ``|f - c|^2 + |f - q|^2``, as from `Expressions.costs`.
    softness : float, default=0.05
        The excess, as a share of the least cost, at which a weight falls to ``1 / e``.

    Returns
    -------
    weights : ndarray of the shape of `costs`
        Each row sums to 1.

    Examples
    --------
    >>> ab.soft_assignment(np.array([[1.0, 1.05, 2.0]])).round(2)
    array([[0.73, 0.27, 0.  ]])
    """
    least = costs.min(axis=1, keepdims=True)
    weights = np.exp((least - costs) / (softness * np.abs(least) + 1e-12))
    return weights / weights.sum(axis=1, keepdims=True)


class Expressions(Transformer):
    """Pairs each word of a `Codebook` with its neighbours, and encodes clips as histograms.

    An expression is a word c with one neighbour q (D-STBoE, equation 7); a word without
    neighbours stands alone, as (c, c). A feature f counts for the expression with the least cost
    ``|f - c|^2 + |f - q|^2`` (section 3.5).

    Parameters
    ----------
    neighbours : "cube", int or callable
        "cube" takes the class's training points in a cube around the word (D-STBoE). A number
        takes that many nearest in space and time (BoE); 0 is the plain bag of words. A function
        ``f(word_positions, point_positions)``, such as `in_cube`, gets one class's (t, y, x)
        positions in `unit`, and returns booleans of shape (n_words, n_points).
    cube_size : float, default=5
        The cube's side. A function of your own sets its own size.
    unit : {"percent", "voxels"}, default="percent"
        Per cent of each clip's extent on each axis, or frames and pixels.
    anchor : {"member", "mean"}, default="member"
        A word lies where its nearest member does, or at the mean position of its members.
    position_weight : float, default=0
        Positions, as shares of the clip, join the descriptors with this weight.
    assignment : {"hard", "soft"} or callable
        A feature counts for its best expression, or is shared among its `n_shared` best by
        `soft_assignment`. A function ``f(costs)`` gets the costs of some of a clip's features,
        (n_features, n_expressions), and returns weights of that shape, none below 0.
    n_shared : int
        How many expressions share a feature under soft assignment.
    softness : float
        Under soft assignment, the excess over the least cost, as a share of it, at which an
        expression's weight falls to ``1 / e``.
    mirror_weight : float or "auto"
        Each clip's mirror image counts too, with this weight, where ``Features.mirror`` says how
        to make it. "auto" is 0.5, or 0 if two classes mirror each other ("left" and "right").

    Attributes
    ----------
    vectors_ : ndarray of shape (n_vectors, d)
        The words, then the neighbours that are in use.
    pairs_ : ndarray of shape (n_expressions, 2)
        Each expression's word and neighbour, as rows of ``vectors_``.
    densities_ : ndarray of shape (n_words,)
        The number of neighbours of each word.
    anchors_ : ndarray of shape (n_words, 3)
        The position of each word, in `unit`.
    mirror_weight_ : float
        The weight in use.
    mirror_ : ndarray of shape (d,) or None
        The training clips' ``Features.mirror``, if one search can serve a clip and its image.
    """

    neighbours: Any = "cube"
    cube_size: float = 5
    unit: str = "percent"
    anchor: str = "member"
    position_weight: float = 0.0
    assignment: Any = "hard"
    n_shared: int = 8
    softness: float = 0.05
    mirror_weight: float | str = "auto"

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        parameters["mirror_weight"] = 0.0
        if learned:
            learned |= {"mirror_weight_": 0.0, "mirror_": None}

    def check(self) -> None:
        if self.neighbours != "cube" and not callable(self.neighbours):
            name = 'neighbours, if not "cube" or a function,'
            check_number(name, self.neighbours, 0, 1000, whole=True)
        check_equation("assignment", self.assignment, ("hard", "soft"))
        check_number("n_shared", self.n_shared, 1, 64, whole=True)
        check_number("softness", self.softness, 1e-6, 1e6)
        if self.mirror_weight != "auto":
            check_number('mirror_weight, unless "auto",', self.mirror_weight, 0, 1)
        check_number("cube_size", self.cube_size, 0, 10_000)
        check_choice("unit", self.unit, ("percent", "voxels"))
        check_choice("anchor", self.anchor, ("member", "mean"))
        check_number("position_weight", self.position_weight, 0, 1e6)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Form each class's expressions (section 3.4.2), and join them (3.4.3).

        Parameters
        ----------
        X : list of Features
            What a freshly fitted `Codebook` gives, which carries its dictionaries.
        y : None
            Not used.
        """
        self.check()
        dictionaries: list[Dictionary] | None = getattr(X, "dictionaries", None)
        if dictionaries is None:
            raise InputError(
                "Expressions must be fitted on the output of a freshly fitted Codebook"
            )
        n_words = sum(len(dictionary.words) for dictionary in dictionaries)
        words, neighbours, pairs, densities, anchors = [], [], [], [], []
        room = MAX_EXPRESSION_VALUES // dictionaries[0].words.shape[1]
        first_word, first_neighbour = 0, n_words
        for dictionary in dictionaries:
            places = dictionary.voxels if self.unit == "voxels" else 100 * dictionary.positions
            anchors.append(dictionary.anchors(places, self.anchor))
            counts, members = self._neighbourhoods(anchors[-1], places, room)
            used, members = np.unique(members, return_inverse=True)
            owners = first_word + np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
            partners = owners.copy()
            partners[counts[owners - first_word] > 0] = first_neighbour + members
            words.append(
                self._vectors(
                    dictionary.words, dictionary.anchors(dictionary.positions, self.anchor)
                )
            )
            neighbours.append(
                self._vectors(dictionary.descriptors[used], dictionary.positions[used])
            )
            pairs.append(np.column_stack([owners, partners]))
            densities.append(counts)
            room -= len(owners)
            first_word, first_neighbour = first_word + len(counts), first_neighbour + len(used)
        self.vectors_, self.pairs_ = np.concatenate(words + neighbours), np.concatenate(pairs)
        self.densities_, self.anchors_ = np.concatenate(densities), np.concatenate(anchors)
        mirror = next(clip for clip in X if len(clip)).mirror
        if self.mirror_weight == "auto":
            is_safe = mirror is not None and not has_mirror_classes(dictionaries, mirror)
            self.mirror_weight_ = _MIRROR_WEIGHT if is_safe else 0.0
        else:
            self.mirror_weight_ = float(self.mirror_weight)
        swaps = mirror is not None and np.array_equal(mirror[mirror], np.arange(len(mirror)))
        self.mirror_ = mirror if swaps and self.mirror_weight_ else None
        return self

    def _neighbourhoods(
        self, anchors: Floats, places: Floats, room: int
    ) -> tuple[Indices, Indices]:
        """Return how many neighbours each word has, and all of them, word by word."""
        if callable(self.neighbours):
            positions, shape = (anchors.copy(), places.copy()), (len(anchors), len(places))
            cube = partial(in_cube, cube_size=self.cube_size)
            rule = cube if self.neighbours is in_cube else self.neighbours
            inside = apply_equation("neighbours", rule, *positions, shape=shape)
            if ((inside != 0) & (inside != 1)).any():
                raise FunctionError(
                    "the neighbours function must return booleans; got other numbers"
                )
            counts = np.count_nonzero(inside, axis=1)
        elif self.neighbours == "cube":
            counts = cube_densities(anchors, places, self.cube_size)
        else:
            counts = np.full(len(anchors), min(int(self.neighbours), len(places)))
        if counts.sum() > room:
            raise InputError(
                f"the expressions would hold over {MAX_EXPRESSION_VALUES:,} values, the limit; "
                "use fewer neighbours, as by a smaller cube_size, or less n_words or n_components"
            )
        if callable(self.neighbours):
            return counts, np.nonzero(inside)[1]
        if self.neighbours == "cube":
            return counts, cube_members(anchors, places, self.cube_size, counts)
        if self.neighbours == 0:
            return counts, np.empty(0, np.int64)
        return counts, NearestCentres(places).search(anchors, counts[0])[0].ravel()

    def _vectors(self, descriptors: NDArray[Any], positions: Floats) -> Floats:
        if not self.position_weight:
            return descriptors
        return np.hstack(
            [descriptors, np.float32(self.position_weight) * positions], dtype=np.float32
        )

    def index(self, mirror: Indices | None = None) -> NearestCentres:
        """Build the search over expressions.

        Half of ``|f - c|^2 + |f - q|^2`` is ``|f - (c + q) / 2|^2 + |c - q|^2 / 4``, so it is a
        search over midpoints with a penalty.

        Parameters
        ----------
        mirror : ndarray of shape (d,), optional
            Search for each feature's mirror image too.
        """
        check_is_fitted(self)
        midpoints, halves = self.vectors_[self.pairs_[:, 0]], self.vectors_[self.pairs_[:, 1]]
        halves -= midpoints
        halves *= 0.5
        midpoints += halves
        return NearestCentres(midpoints, np.einsum("ij,ij->i", halves, halves), mirror)

    def costs(self, features: Features) -> Floats:
        """Measure ``|f - c|^2 + |f - q|^2`` from each feature to each expression.

        Parameters
        ----------
        features : Features
            One clip's, as the stages before this one leave them.

        Returns
        -------
        costs : ndarray of shape (n_features, n_expressions)
        """
        check_is_fitted(self)
        squares = euclidean_distances(self._queries(features.load()), self.vectors_, squared=True)
        return squares.take(self.pairs_[:, 0], axis=1) + squares.take(self.pairs_[:, 1], axis=1)

    def _queries(self, clip: Features) -> Floats:
        check_length(clip, self.vectors_.shape[1] - (3 if self.position_weight else 0))
        return self._vectors(np.asarray(clip.descriptors, np.float32), clip.relative_positions())

    def _n_found(self) -> int:
        return 1 if self.assignment == "hard" else min(self.n_shared, len(self.pairs_))

    def _is_searched(self) -> bool:
        """Whether the best few expressions are all that is needed, and `index` finds them."""
        return not callable(self.assignment) and not is_replaced(self.costs, _OWN_COSTS)

    def _histogram(self, clip: Features, index: NearestCentres) -> NDArray[np.float64]:
        """Sum each expression's share of a clip's features (section 3.5)."""
        size = len(self.pairs_)
        count = self._n_found()
        if self._is_searched():
            found, halves = index.search(self._queries(clip), count)
            return self._share(found, 2 * halves)
        step, histogram = _COSTS_AT_ONCE // size + 1, np.zeros(size)
        for start in range(0, len(clip), step):
            part = clip.take(slice(start, start + step))
            costs = check_result(
                f"{type(self).__name__}.costs", self.costs(part), (len(part), size)
            )
            if callable(self.assignment):
                weights = apply_equation("assignment", self.assignment, costs, shape=costs.shape)
                if weights.min() < 0:
                    raise FunctionError("the assignment function returned weights below 0")
                histogram += weights.sum(axis=0, dtype=np.float64)
            else:
                found = costs.argpartition(count - 1)[:, :count]
                histogram += self._share(found, np.take_along_axis(costs, found, axis=1))
        return histogram

    def _share(self, found: Indices, costs: Floats) -> NDArray[Any]:
        """Share each feature among the expressions `found` for it; a lone one takes it all."""
        weights = soft_assignment(costs, self.softness)
        return np.bincount(found.ravel(), weights.ravel(), len(self.pairs_))

    def transform(self, X: Iterable[Any]) -> sparse.csr_array:
        """Encode clips as histograms of expressions.

        Parameters
        ----------
        X : list of Features
            One for each clip.

        Returns
        -------
        histograms : sparse array of shape (n_clips, n_expressions)
        """
        check_is_fitted(self)
        is_paired = self.mirror_ is not None and self._is_searched() and not self.position_weight
        index = self.index(self.mirror_ if is_paired else None)

        def encode(clip: Features) -> tuple[Indices, NDArray[np.float64]]:
            is_mirrored = self.mirror_weight_ and clip.mirror is not None
            if is_paired:
                found, halves = index.search(self._queries(clip), self._n_found())
                histogram, image = (self._share(found[i::2], 2 * halves[i::2]) for i in (0, 1))
            else:
                histogram = self._histogram(clip, index)
                image = self._histogram(_flip(clip), index) if is_mirrored else histogram
            if is_mirrored:
                histogram = histogram + self.mirror_weight_ * image
            return np.flatnonzero(histogram), histogram[histogram != 0]

        rows = map_features(encode, X)
        columns = np.concatenate([[], *(found for found, _ in rows)]).astype(np.int32)
        counts = np.concatenate([[], *(counts for _, counts in rows)])
        starts = np.cumsum([0, *(len(found) for found, _ in rows)], dtype=np.int32)
        return sparse.csr_array((counts, columns, starts), shape=(len(rows), len(self.pairs_)))


_OWN_COSTS = Expressions.costs


def _flip(clip: Features) -> Features:
    """Give the features of a clip's mirror image."""
    clip = clip.in_view()
    positions = clip.positions.copy()
    positions[:, 2] = clip.shape[2] - 1 - positions[:, 2]
    descriptors = clip.descriptors.take(np.asarray(clip.mirror), axis=1)
    return replace(clip, positions=positions, descriptors=descriptors)


class RootFrequencies(Transformer):
    """Turns histograms into the square roots of their frequencies, which have unit length."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing: there is nothing to learn.

        Parameters
        ----------
        X, y : object
            Not used.
        """
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def transform(self, X: Any) -> sparse.csr_array:
        """Return the roots, as a sparse array.

        Parameters
        ----------
        X : array or sparse array of shape (n_clips, n_bins)
            Histograms.
        """
        roots = sparse.csr_array(X, dtype=np.float64, copy=True)
        totals = np.repeat(roots.sum(axis=1), np.diff(roots.indptr))
        roots.data = np.sqrt(roots.data / totals)
        return roots
