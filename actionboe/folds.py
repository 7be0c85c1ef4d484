"""Splitting clips into folds that keep groups whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, check_number
from .filters import Indices

Split = tuple[Indices, Indices]
MOST_GROUP_FOLDS = 50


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


def choose_splits(
    labels: Any,
    groups: Any = None,
    folds: Any = None,
    split: Any = None,
    *,
    n_folds: int | None = None,
    seed: int | None = 0,
) -> tuple[list[Split], str]:
    """Split by `split`, else `folds`, else `groups`, else by class. Also says which in words.

    `n_folds` asks for that many folds in place of the data's own.
    """
    if n_folds is not None:
        check_number("n_folds", n_folds, 2, 10_000, whole=True)
    elif split is not None:
        train, test = (np.flatnonzero(np.asarray(split) == part) for part in ("train", "test"))
        if len(train) == 0 or len(test) == 0:
            raise InputError("the split needs both training and test clips")
        return [(train, test)], f"trained on {len(train)} and tested on {len(test)}"
    if folds is not None and n_folds is None:
        splits, kind = leave_out(np.asarray(folds)), "folds as given"
    elif groups is not None and n_folds is None and len(np.unique(groups)) <= MOST_GROUP_FOLDS:
        splits, kind = leave_out(np.asarray(groups)), "folds, leaving one group out"
    elif groups is not None:
        splits, kind = (
            leave_out(deal_folds(labels, groups, n_folds or 10, seed)),
            "folds of whole groups",
        )
    else:
        splits = leave_out(deal_folds(labels, None, n_folds or 5, seed))
        kind = "stratified folds of clips (no groups given)"
    if len(splits) < 2:
        raise InputError("cross-validation needs at least two groups or folds; there is only one")
    return splits, f"{len(splits)} {kind}"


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
