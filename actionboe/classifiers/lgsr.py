"""Classifiers of a clip's group of window vectors: LGSR, SRC and the nearest-neighbour vote."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from actionboe.classifiers.balance import RARE
from actionboe.classifiers.group_lasso import Blocks, GroupLasso
from actionboe.core.arrays import Floats
from actionboe.core.chains import take
from actionboe.core.docstrings import borrows
from actionboe.core.equations import apply_equation, check_equation
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.folds import inner_splits
from actionboe.core.labels import check_classes, check_labels
from actionboe.core.parallel import map_threads
from actionboe.core.stage import Classifier
from actionboe.encoding.lasso import lasso_codes
from actionboe.encoding.lsdl import MAX_ATOMS, learn_dictionary
from actionboe.encoding.pooling import check_windows
from actionboe.numerics.nearest import NearestCentres

SPARSITIES = (0.3, 0.15, 0.1, 0.05, 0.02, 0.01)
"""What ``sparsity="cv"`` tries, each solve starting from the one before."""
_INNER_FOLDS = 5
_MOST_VALIDATED = 200
# A group lasso usually weighs each group by the root of its size. Few clips are also less varied.
_SIZE_POWER = 0.7


def min_re(errors: Floats, norms: Floats) -> Floats:
    """Score classes by the minimum reconstruction error (MSPC-LC, section 3.4).

    Parameters
    ----------
    errors : ndarray of shape (n_classes,)
        ``|S - A_k D_k| / |S|``: the share of a clip's windows that class k leaves unexplained.
    norms : ndarray of shape (n_classes,)
        ``|A_k|`` over the root of the number of windows.

    Returns
    -------
    scores : ndarray of shape (n_classes,)
        The highest wins.
    """
    return 1 - errors


@borrows(min_re)
def max_wire(errors: Floats, norms: Floats) -> Floats:
    """Score classes by the maximum weighted inverse reconstruction error (MSPC-LC, section 3.4).

    Returns
    -------
    scores : ndarray of shape (n_classes,)
        The highest wins.
    """
    wire = norms / errors
    # A plain share would be 1 whenever one class is in use, however poor its fit.
    return wire / (wire.sum() + 1)


CRITERIA = {"max_wire": max_wire, "min_re": min_re}


class WindowClassifier(Classifier):
    """A classifier whose ``X`` has an array of shape (windows, d) for each clip.

    Parameters
    ----------
    max_class_windows : int, default=3000
        The most training windows for one class, drawn evenly from its clips.
    random_state : int or None
        Seeds that draw, and any dictionaries and folds.
    """

    max_class_windows: int = 3000
    random_state: int | None = 0

    def check(self) -> None:
        check_number("max_class_windows", self.max_class_windows, 1, 100_000, whole=True)

    def _start_fit(self, X: Iterable[Any], y: Any) -> tuple[list[Any], NDArray[np.intp]]:
        """Set ``classes_``; return the clips and their indices into it."""
        self.check()
        clips = list(X)
        y = check_labels(y, len(clips))
        self.classes_ = check_classes(y)
        self.n_features_ = check_windows(clips[0]).shape[1]
        return clips, np.searchsorted(self.classes_, y)

    def _windows(self, clip: Any) -> Floats:
        windows = check_windows(clip, self.n_features_)
        return windows[windows.any(axis=1)]

    def _class_sample(self, clips: list[Any], owners: NDArray[np.intp], k: int) -> Floats:
        """Draw the training windows of class `k`."""
        rng, members = np.random.default_rng(self.random_state), np.flatnonzero(owners == k)
        parts, left = [np.zeros((0, self.n_features_), np.float32)], self.max_class_windows
        for rank, i in enumerate(rng.permutation(members)):
            windows, share = self._windows(clips[i]), -(-left // (len(members) - rank))
            parts.append(windows[np.sort(rng.permutation(len(windows))[:share])])
            left -= len(parts[-1])
        return np.concatenate(parts)


class WindowVote(WindowClassifier):
    """Each window takes the commonest class of its nearest training windows, and then votes.

    A class's score is its share of the votes; its share of the neighbours breaks ties. MSPC-LC
    compares its codings with this classifier (section 4.3).

    Parameters
    ----------
    n_voters : int, default=5
        The neighbours of each window.
    """

    n_voters: int = 5

    def check(self) -> None:
        super().check()
        check_number("n_voters", self.n_voters, 1, 1000, whole=True)

    def fit(self, X: Iterable[Any], y: Any) -> Self:
        """Keep the training windows.

        Parameters
        ----------
        X : list of ndarray of shape (n_windows, d)
            One for each clip.
        y : array-like of shape (n_clips,)
            Their labels.
        """
        clips, owners = self._start_fit(X, y)
        parts = [self._class_sample(clips, owners, k) for k in range(len(self.classes_))]
        self.windows_ = np.concatenate(parts)
        self.owners_ = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        if len(self.windows_) == 0:
            raise InputError("no training clip has any window with points")
        return self

    def class_scores(self, X: Iterable[Any]) -> NDArray[np.float64]:
        check_is_fitted(self)
        index, n_classes = NearestCentres(self.windows_), len(self.classes_)
        k = min(self.n_voters, len(self.windows_))
        worth = 1 - np.arange(k) / k**3  # of two classes with as many neighbours, the nearer wins

        def score(clip: Any) -> NDArray[np.float64]:
            owners = self.owners_[index.search(self._windows(clip), k)[0]]
            support = worth @ (owners[:, :, None] == np.arange(n_classes))
            votes = np.bincount(support.argmax(axis=1), minlength=n_classes)
            return (votes + support.sum(axis=0) / (support.sum() + 1)) / (len(owners) + 1)

        return np.reshape(map_threads(score, list(X)), (-1, n_classes))


class LGSR(WindowClassifier):
    """Locality-constrained group sparse representation: few classes rebuild all a clip's windows.

    It minimises ``|S - sum_k A_k D_k|^2 / 2 + lambda sum_k |P_k . A_k|`` for the windows S, where
    D_k holds the LSDL atoms of class k and P_k their distances to the windows (MSPC-LC,
    equation 24).

    Parameters
    ----------
    sparsity : float or "cv", default=0.15
        Lambda, as a share of the value that makes every coefficient zero. "cv" chooses it by
        5-fold cross-validation on at most 200 training clips, keeping groups whole.
    criterion : {"max_wire", "min_re"} or callable
        Choose the class with the largest ``|A_k| / |S - A_k D_k|``, or the least
        ``|S - A_k D_k|``. A function ``f(errors, norms)``, such as `max_wire`, gets those two
        measures of each class for one clip, and returns the classes' scores; the highest wins.
    block_weights : callable or None
        ``f(distances)`` gives P_k in place of the distances, of the same shape: (n_windows,
        n_atoms) for one class.
    class_atoms : int, default=600
        Atoms for each class. One with no more windows than that keeps the windows.
    balance : bool
        Lower P_k for a class that has fewer atoms because it has few clips, and so would hardly
        ever be used. `SRC` has no P_k, and ignores this.

    Attributes
    ----------
    atoms_ : list of ndarray
        The dictionary of each class.
    scales_ : ndarray of shape (n_classes,)
        The factor on each class's P_k.
    sparsity_ : float
        The value in use.
    cv_accuracies_ : dict
        With "cv", the mean class accuracy of each value tried.
    """

    sparsity: float | str = 0.15
    criterion: Any = "max_wire"
    block_weights: Any = None
    class_atoms: int = 600
    balance: bool = True

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        parameters["balance"] = False
        if learned:
            learned["scales_"] = np.ones(len(learned["atoms_"]))

    def check(self) -> None:
        super().check()
        if self.sparsity != "cv":
            check_number('sparsity, unless "cv",', self.sparsity, 0.005, 0.99)
        check_equation("criterion", self.criterion, CRITERIA)
        check_equation("block_weights", self.block_weights, [None])
        check_number("class_atoms", self.class_atoms, 1, MAX_ATOMS, whole=True)
        check_choice("balance", self.balance, (False, True))

    def fit(self, X: Iterable[Any], y: Any, groups: Any = None) -> Self:
        """Learn each class's dictionary.

        Parameters
        ----------
        X : list of ndarray of shape (n_windows, d)
            One for each clip.
        y : array-like of shape (n_clips,)
            Their labels.
        groups : array-like of shape (n_clips,), optional
            These keep related clips together under "cv".
        """
        clips, owners = self._start_fit(X, y)
        self.atoms_ = self._dictionaries(clips, owners)
        if not any(map(len, self.atoms_)):
            raise InputError("no training clip has any window with points")
        self.scales_ = self._scales(self.atoms_, owners)
        if self.sparsity == "cv":
            self.cv_accuracies_ = self._validate(clips, owners, groups)
            # Of equally good values, the nearest to the default wins.
            usual = float(LGSR.sparsity)
            ranked = sorted(self.cv_accuracies_, key=lambda v: max(v / usual, usual / v))
            self.sparsity_ = max(ranked, key=self.cv_accuracies_.__getitem__, default=usual)
        else:
            self.sparsity_ = float(self.sparsity)
        return self

    def _dictionaries(self, clips: list[Any], owners: NDArray[np.intp]) -> list[Floats]:
        def learn(k: int) -> Floats:
            windows = self._class_sample(clips, owners, k)
            if len(windows) == 0:
                return windows
            return learn_dictionary(
                windows, self.class_atoms, max_iter=2, random_state=self.random_state
            )

        return map_threads(learn, range(len(self.classes_)))

    def _scales(self, atoms: list[Floats], owners: NDArray[np.intp]) -> NDArray[np.float64]:
        if not self.balance:
            return np.ones(len(atoms))
        sizes, clips = (
            np.array([len(each) for each in atoms]),
            np.bincount(owners, None, len(atoms)),
        )
        shares = np.maximum(sizes / max(sizes.max(), 1), RARE * clips / clips.max())
        return np.minimum(shares, 1) ** _SIZE_POWER

    def _validate(self, clips: list[Any], owners: Any, groups: Any) -> dict[float, float]:
        rng, truths, guesses = np.random.default_rng(self.random_state), [], []
        for train, test in inner_splits(owners, groups, _INNER_FOLDS, self.random_state):
            test = rng.permutation(test)[: _MOST_VALIDATED // _INNER_FOLDS]
            atoms = self._dictionaries(take(clips, train), owners[train])
            scales = self._scales(atoms, owners[train])
            scores = self._score_clips(take(clips, test), atoms, scales, SPARSITIES)
            guesses.append(scores.argmax(axis=2))
            truths.append(owners[test])
        if not truths:
            return {}
        truth, guessed = np.concatenate(truths), np.concatenate(guesses)
        recalls = [(guessed[truth == k] == k).mean(axis=0) for k in np.unique(truth)]
        return dict(zip(SPARSITIES, np.mean(recalls, axis=0).round(9).tolist(), strict=True))

    def class_scores(self, X: Iterable[Any]) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self._score_clips(list(X), self.atoms_, self.scales_, [self.sparsity_])[:, 0]

    def _score_clips(
        self, clips: list[Any], atoms: list[Floats], scales: Any, sparsities: Sequence[float]
    ) -> NDArray[np.float64]:
        """Return scores of shape (clips, sparsities, classes)."""
        known = [k for k, block in enumerate(atoms) if len(block)]
        blocks = Blocks([atoms[k] for k in known], scales[known])
        rule = self.criterion if callable(self.criterion) else CRITERIA[self.criterion]

        def score(clip: Any) -> NDArray[np.float64]:
            windows, scores = self._windows(clip), np.zeros((len(sparsities), len(atoms)))
            solutions = self._solve(windows, blocks, sparsities) if len(windows) and known else ()
            for row, codes in zip(scores, solutions, strict=False):
                errors, norms = np.ones(len(atoms)), np.zeros(len(atoms))
                for k, code in codes.items():
                    residual = windows - code @ blocks.atoms[k]
                    errors[known[k]] = np.linalg.norm(residual) / np.linalg.norm(windows)
                    norms[known[k]] = np.linalg.norm(code) / np.sqrt(len(windows))
                errors = np.maximum(errors, 1e-6)
                row[:] = apply_equation("criterion", rule, errors, norms, shape=errors.shape)
            return scores

        return np.reshape(map_threads(score, clips), (len(clips), len(sparsities), len(atoms)))

    def _solve(
        self, windows: Floats, blocks: Blocks, sparsities: Sequence[float]
    ) -> Iterator[dict[int, Floats]]:
        """Yield the coefficients of the classes in use, for each sparsity in turn."""
        problem = GroupLasso(windows, blocks, self.block_weights)
        for sparsity in sparsities:
            yield problem.solve(sparsity * problem.largest_penalty)


class SRC(LGSR):
    """Sparse representation classification: `LGSR` with a plain lasso for each window on its own.

    The dictionaries and the criteria are the same, and there are no weights (section 4.5).
    """

    def check(self) -> None:
        super().check()
        if self.block_weights is not None:
            raise InputError("block_weights needs LGSR: SRC has no weights")

    def _solve(
        self, windows: Floats, blocks: Blocks, sparsities: Sequence[float]
    ) -> Iterator[dict[int, Floats]]:
        largest, codes = np.abs(windows @ blocks.joined.T).max(axis=1), None
        ends = np.cumsum([len(atoms) for atoms in blocks.atoms])
        for sparsity in sparsities:
            codes = lasso_codes(
                windows, blocks.joined, sparsity * largest, start=codes, gram=blocks.gram
            )
            parts = np.split(codes.toarray(), ends[:-1], axis=1)
            yield {k: part for k, part in enumerate(parts) if part.any()}
