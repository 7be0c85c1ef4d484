"""Checking labels, and the rule for clips in which nothing moves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import InputError


def check_labels(values: Any, count: int, name: str = "labels") -> NDArray[Any]:
    """Return one label or group for each of `count` clips, as an array of text or numbers."""
    array = np.asarray(values, object)
    if array.shape != (count,):
        raise InputError(f"need {count} {name}, one for each clip; got shape {array.shape}")
    for i, value in enumerate(array):
        is_itself = value == value  # false for NaN, and neither true nor false for pandas' NA
        if (
            value is None
            or not isinstance(is_itself, bool | np.bool_)
            or not is_itself
            or value == ""
        ):
            raise InputError(f"{name}: the value at index {i} is missing")
    return np.asarray(array.tolist())


def check_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the sorted classes, of which there must be two or more."""
    classes = np.unique(labels)
    if len(classes) < 2:
        raise InputError(f"need clips of at least two classes; got {classes.tolist()}")
    return classes


def no_label(classes: NDArray[Any]) -> Any:
    """What a clip gets that cannot be labelled: "" among text, and -1 or lower among numbers."""
    return "" if classes.dtype.kind in "US" else min(int(classes.min()), 0) - 1


def label_choices(classes: NDArray[Any]) -> NDArray[Any]:
    """The classes followed by `no_label`, which index -1 therefore picks."""
    return np.array([*classes.tolist(), no_label(classes)])


def has_features(clips: list[Any]) -> NDArray[np.bool_]:
    """Tell the clips with features from the still or very short ones."""
    return np.array([len(clip) > 0 for clip in clips], bool)


def still_counts(
    classes: NDArray[Any], y: NDArray[Any], moving: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Check that there is something to learn, and count the still clips of mostly still classes.

    Clips without features never reach a classifier, where their empty vectors would do harm. A new
    one gets the class with the highest count here, or no label if all are 0: a still clip in a
    class that moves is an accident, and says nothing about the next.
    """
    if not moving.any():
        raise InputError("no training clip has any features: they are all still or too short")
    owners = np.searchsorted(classes, y)
    still, total = (np.bincount(each, minlength=len(classes)) for each in (owners[~moving], owners))
    return np.where(2 * still > total, still, 0)


def still_class(counts: NDArray[np.int64]) -> int:
    """The index into `label_choices` for a clip without features."""
    return int(counts.argmax()) if counts.any() else -1
