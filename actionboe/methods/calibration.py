"""Turning a classifier's scores into probabilities that held-out groups bear out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from actionboe.core.chains import Chain, Outcome, run_chains, take
from actionboe.core.folds import Split, inner_splits
from actionboe.core.parallel import map_threads

N_FOLDS = 4
MOST_HELD_OUT = 400  # one number is fitted, and more clips would hardly move it


def fit_sharpness(
    chain: Chain, X: Any, y: NDArray[Any], groups: Any, seed: int | None
) -> float | None:
    """Refit `chain` on inner folds, and find the factor that makes a softmax of its scores true.

    Returns None if there are too few clips to hold any out.
    """
    rng, splits, wanted = np.random.default_rng(seed), [], MOST_HELD_OUT
    for train, test in inner_splits(y, groups, N_FOLDS, seed):
        if wanted > 0:
            splits.append((train, np.sort(rng.permutation(test)[:wanted])))
            wanted -= len(test)
    if not splits:
        return None

    def held_out(split: Split) -> tuple[Outcome, Any]:
        train, test = split
        (outcome,) = run_chains(
            {0: chain}, take(X, train), y[train], take(groups, train), take(X, test)
        )
        return outcome, y[test]

    results = map_threads(held_out, splits, "calibrating")
    return best_sharpness([(o.scores, truth[:, None] == o.classes) for o, truth in results])


def best_sharpness(folds: list[tuple[NDArray[np.float64], NDArray[np.bool_]]]) -> float:
    """Minimise the log loss over pairs of scores and one-hot truths, each (clips, classes)."""
    count = sum(len(scores) for scores, _ in folds)
    spread = np.mean([scores.std(axis=1).mean() for scores, _ in folds]) + 1e-12
    # As in Platt's method, n right answers are evidence for (n + 1) / (n + 2), not for certainty.
    doubt = 1 / (count + 2)
    targets = [np.where(truth, 1 - doubt, doubt / (truth.shape[1] - 1)) for _, truth in folds]

    def loss(log_factor: float) -> float:
        factor = np.exp(log_factor) / spread
        pairs = zip(folds, targets, strict=True)
        return -sum(
            (target * log_softmax(factor * scores, axis=1)).sum() for (scores, _), target in pairs
        )

    return float(np.exp(minimize_scalar(loss, bounds=(-8, 6), method="bounded").x) / spread)
