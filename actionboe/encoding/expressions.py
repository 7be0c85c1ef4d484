"""Visual expressions: each word paired with its neighbours in space and time."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from actionboe.core.arrays import Floats, Indices
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.stage import Transformer
from actionboe.encoding.codebook import Dictionary
from actionboe.features.features import Features, check_length, map_features
from actionboe.numerics.jit import kernel
from actionboe.numerics.nearest import NearestCentres

MAX_EXPRESSION_VALUES = 2**29


def cube_densities(centres: ArrayLike, points: ArrayLike, cube_size: float) -> Indices:
    """Count the points in the cube of side `cube_size` around each centre, faces included.

    Centres and points have shape (n, 3), in the same unit as `cube_size`.
    """
    check_number("cube_size", cube_size, 0, 1e9)
    centres, points = np.array(centres, np.float32, order="C"), np.asarray(points, np.float32)
    if centres.shape[1:] != (3,) or points.shape[1:] != (3,):
        raise InputError(
            f"need centres and points of shape (n, 3); got {centres.shape} and {points.shape}"
        )
    counts = np.zeros(len(centres), np.int64)
    _scan_cubes(centres, points.T.copy(), np.float32(cube_size / 2), counts, np.empty(0, np.int64))
    return counts


@kernel  # no fastmath: the comparison on a face must be exact
def _scan_cubes(
    centres: Floats, axes: Floats, radius: float, counts: Indices, inside: Indices
) -> None:
    """Count each cube's points and, if `inside` has room for them, list them cube by cube."""
    t, y, x, listed = axes[0], axes[1], axes[2], 0
    for i in range(len(centres)):
        ct, cy, cx = centres[i, 0], centres[i, 1], centres[i, 2]
        count = 0
        for j in range(t.size):
            is_in = (
                (abs(t[j] - ct) <= radius) & (abs(y[j] - cy) <= radius) & (abs(x[j] - cx) <= radius)
            )
            if inside.size and is_in:
                inside[listed + count] = j
            count += is_in
        counts[i], listed = count, listed + count


class Expressions(Transformer):
    """Pairs each word of a `Codebook` with its neighbours, and encodes clips as histograms.

    A feature f counts for the expression (word c, neighbour q) with the least
    ``|f - c|^2 + |f - q|^2``. A word without neighbours stands alone, as (c, c).

    Parameters
    ----------
    neighbours : "cube" or int, default="cube"
        "cube" takes the class's training points in a cube around the word (D-STBoE). A number
        takes that many nearest in space and time (BoE); 0 is the plain bag of words.
    cube_size : float, default=5
        The cube's side.
    unit : {"percent", "voxels"}, default="percent"
        Per cent of each clip's extent on each axis, or frames and pixels.
    anchor : {"member", "mean"}, default="member"
        A word lies where its nearest member does, or at the mean position of its members.
    position_weight : float, default=0
        Positions, as shares of the clip, join the descriptors with this weight.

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
    """

    neighbours: str | int = "cube"
    cube_size: float = 5
    unit: str = "percent"
    anchor: str = "member"
    position_weight: float = 0.0

    def check(self) -> None:
        if self.neighbours != "cube":
            check_number('neighbours, if not "cube",', self.neighbours, 0, 1000, whole=True)
        check_number("cube_size", self.cube_size, 0, 10_000)
        check_choice("unit", self.unit, ("percent", "voxels"))
        check_choice("anchor", self.anchor, ("member", "mean"))
        check_number("position_weight", self.position_weight, 0, 1e6)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Form the expressions from the output of a `Codebook`."""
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
        return self

    def _neighbourhoods(
        self, anchors: Floats, places: Floats, room: int
    ) -> tuple[Indices, Indices]:
        """Return how many neighbours each word has, and all of them, word by word."""
        if self.neighbours == "cube":
            counts = cube_densities(anchors, places, self.cube_size)
        else:
            counts = np.full(len(anchors), min(int(self.neighbours), len(places)))
        if counts.sum() > room:
            raise InputError(
                f"the expressions would hold over {MAX_EXPRESSION_VALUES:,} values, the limit; "
                "use a smaller cube_size, n_words or n_components"
            )
        members = np.empty(counts.sum(), np.int64)
        if self.neighbours == "cube":
            _scan_cubes(anchors, places.T.copy(), np.float32(self.cube_size / 2), counts, members)
        elif len(members):
            members = NearestCentres(places).search(anchors, counts[0])[0].ravel()
        return counts, members

    def _vectors(self, descriptors: NDArray[Any], positions: Floats) -> Floats:
        if not self.position_weight:
            return descriptors
        return np.hstack(
            [descriptors, np.float32(self.position_weight) * positions], dtype=np.float32
        )

    def index(self) -> NearestCentres:
        """Build the search over expressions.

        Half of ``|f - c|^2 + |f - q|^2`` is ``|f - (c + q) / 2|^2 + |c - q|^2 / 4``, so it is a
        search over midpoints with a penalty.
        """
        check_is_fitted(self)
        midpoints, halves = self.vectors_[self.pairs_[:, 0]], self.vectors_[self.pairs_[:, 1]]
        halves -= midpoints
        halves *= 0.5
        midpoints += halves
        return NearestCentres(midpoints, np.einsum("ij,ij->i", halves, halves))

    def transform(self, X: Iterable[Any]) -> sparse.csr_array:
        """Count each clip's features by expression: sparse, (n_clips, n_expressions)."""
        index = self.index()

        def histogram(clip: Features) -> tuple[Indices, Indices]:
            check_length(clip, self.vectors_.shape[1] - (3 if self.position_weight else 0))
            found, _ = index.search(self._vectors(clip.descriptors, clip.relative_positions()))
            return np.unique(found, return_counts=True)

        rows = map_features(histogram, X)
        columns = np.concatenate([[], *(found for found, _ in rows)]).astype(np.int32)
        counts = np.concatenate([[], *(counts for _, counts in rows)])
        starts = np.cumsum([0, *(len(found) for found, _ in rows)], dtype=np.int32)
        return sparse.csr_array((counts, columns, starts), shape=(len(rows), len(self.pairs_)))


class RootFrequencies(Transformer):
    """Turns histograms into the square roots of their frequencies, which have unit length."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing: there is nothing to learn."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def transform(self, X: Any) -> sparse.csr_array:
        """Return the roots, sparse."""
        roots = sparse.csr_array(X, dtype=np.float64, copy=True)
        totals = np.repeat(roots.sum(axis=1), np.diff(roots.indptr))
        roots.data = np.sqrt(roots.data / totals)
        return roots
