"""Mean class accuracy, and how far to trust it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

N_RESAMPLES = 2000


def mean_class_accuracy(truth: ArrayLike, predictions: ArrayLike) -> float:
    """Average, over the classes in `truth`, the share of each class's clips labelled right."""
    classes = np.unique(truth, return_inverse=True)[1]
    right = np.asarray(truth) == np.asarray(predictions)
    return float((np.bincount(classes, right) / np.bincount(classes)).mean())


def accuracy_interval(
    truth: ArrayLike, predictions: ArrayLike, groups: Any = None, seed: int | None = 0
) -> tuple[float, float]:
    """Give a 95 % interval for `mean_class_accuracy` by resampling whole groups.

    Clips stand for groups where there are none, or only one. Resampling cannot see errors that
    the sample happens to lack, so the interval is never narrower than Wilson's for as many
    independent clips.
    """
    classes = np.unique(truth, return_inverse=True)[1]
    is_grouped = groups is not None and len(np.unique(groups)) > 1
    members = np.unique(groups, return_inverse=True)[1] if is_grouped else np.arange(len(classes))
    counts, right = np.zeros((2, members.max() + 1, classes.max() + 1))
    np.add.at(counts, (members, classes), 1)
    np.add.at(right, (members, classes), np.asarray(truth) == np.asarray(predictions))
    rng, size, scores = np.random.default_rng(seed), len(counts), []
    for _ in range(N_RESAMPLES // 100):
        draws = rng.multinomial(size, np.full(size, 1 / size), 100)
        seen = draws @ counts
        scores.append((draws @ right / np.maximum(seen, 1)).sum(axis=1) / (seen > 0).sum(axis=1))
    low, high = np.percentile(scores, [2.5, 97.5])
    score, share = mean_class_accuracy(truth, predictions), 1.96**2 / len(classes)
    half = np.sqrt(share * score * (1 - score) + share**2 / 4)
    wilson = (score + share / 2 + np.array([-half, half])) / (1 + share)
    return float(max(min(low, wilson[0], score), 0)), float(min(max(high, wilson[1], score), 1))
