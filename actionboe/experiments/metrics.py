"""Mean class accuracy, and how far to trust a score."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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

    Clips stand for groups where there are none, or only one.
    """
    classes = np.unique(truth, return_inverse=True)[1]
    is_grouped = groups is not None and len(np.unique(groups)) > 1
    members = np.unique(groups, return_inverse=True)[1] if is_grouped else np.arange(len(classes))
    counts, right = np.zeros((2, members.max() + 1, classes.max() + 1))
    np.add.at(counts, (members, classes), 1)
    np.add.at(right, (members, classes), np.asarray(truth) == np.asarray(predictions))

    def scores(draws: NDArray[np.int64]) -> NDArray[np.float64]:
        seen = draws @ counts
        return (draws @ right / np.maximum(seen, 1)).sum(axis=1) / (seen > 0).sum(axis=1)

    score = mean_class_accuracy(truth, predictions)
    return _interval(scores, len(counts), score, len(classes), seed)


def f1_interval(
    gained: NDArray[Any], possible: NDArray[Any], n_items: float | None = None
) -> tuple[float, float]:
    """Likewise for an F1, from twice each group's hits and its true and found bouts together.

    Where those are seconds, `n_items` gives the number of bouts.
    """
    gained, possible = gained[possible > 0], possible[possible > 0]
    return _interval(
        lambda draws: (draws @ gained) / (draws @ possible),
        len(gained),
        gained.sum() / possible.sum(),
        n_items or possible.sum() / 2,
        0,
    )


def _interval(
    scores: Callable[[Any], Any], n_groups: int, score: float, n_items: float, seed: int | None
) -> tuple[float, float]:
    """Resample groups; `scores` takes rows of how often each group was drawn.

    Resampling cannot see errors that the sample happens to lack, so the interval is never narrower
    than Wilson's for `n_items` independent trials.
    """
    rng, chances = np.random.default_rng(seed), np.full(n_groups, 1 / n_groups)
    resampled = [scores(rng.multinomial(n_groups, chances, 100)) for _ in range(N_RESAMPLES // 100)]
    low, high = np.percentile(resampled, [2.5, 97.5])
    share = 1.96**2 / n_items
    half = np.sqrt(share * score * (1 - score) + share**2 / 4)
    wilson = (score + share / 2 + np.array([-half, half])) / (1 + share)
    return float(max(min(low, wilson[0], score), 0)), float(min(max(high, wilson[1], score), 1))
