"""Checking the labels that a classifier of vectors is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from actionboe.core.arrays import Indices
from actionboe.core.errors import InputError
from actionboe.core.labels import check_labels


def number_classes(y: NDArray[Any], max_clips: int) -> tuple[NDArray[Any], Indices]:
    """Return the sorted classes, and each clip's index into them."""
    check_classification_targets(y)
    classes, numbers = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError("training needs at least two classes; got 1 class")
    if len(y) > max_clips:
        raise InputError(
            f"the classifier takes at most {max_clips:,} training clips; got {len(y):,}"
        )
    return classes, numbers


def number_groups(groups: Any, count: int) -> Indices:
    """Give each clip's index into the sorted groups. With none, each clip is its own."""
    if groups is None:
        return np.arange(count)
    return np.unique(check_labels(groups, count, "groups"), return_inverse=True)[1]
