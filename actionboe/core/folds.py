"""Dealing clips into folds that keep groups whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Indices

Split = tuple[Indices, Indices]


def deal_folds(labels: Any, groups: Any, n_folds: int, seed: int | None = 0) -> Indices:
    """Give each clip one of at most `n_folds` folds: groups whole, classes spread evenly.

    Without `groups`, each clip is a group of its own.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    members = (
        np.arange(len(classes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    )
    shares = np.zeros((members.max() + 1, classes.max() + 1))
    np.add.at(shares, (members, classes), 1 / np.bincount(classes)[classes])
    held = np.zeros((min(n_folds, len(shares)), shares.shape[1]))
    fold_of = np.zeros(len(shares), np.int64)
    order = np.random.default_rng(seed).permutation(len(shares))
    # The largest groups go first, each to the fold that holds least of its classes.
    for group in order[np.argsort(-shares[order].sum(axis=1).round(9), kind="stable")]:
        fold_of[group] = np.lexsort((held.sum(axis=1), (held @ shares[group]).round(9)))[0]
        held[fold_of[group]] += shares[group]
    return fold_of[members]


def leave_out(folds: NDArray[Any]) -> list[Split]:
    """Return the (train, test) indices that leave out each fold in turn."""
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def inner_splits(labels: Any, groups: Any, n_folds: int, seed: int | None = 0) -> list[Split]:
    """Split training clips to tune or calibrate on, testing only on classes that were trained.

    Groups stay whole, unless that leaves nothing to test on. The result may be empty.
    """
    labels = np.asarray(labels)
    splits = []
    for train, test in leave_out(deal_folds(labels, groups, n_folds, seed)):
        test = test[np.isin(labels[test], labels[train])]
        if len(test) and len(np.unique(labels[train])) > 1:
            splits.append((train, test))
    return splits if splits or groups is None else inner_splits(labels, None, n_folds, seed)
