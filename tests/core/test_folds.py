import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from actionboe.core.folds import deal_folds


def test_dealing_serves_the_tiny_sets_that_scikit_learn_refuses():
    """This is why `deal_folds` is kept: from few clips, inner folds must still exist."""
    labels, groups = ["a", "a", "b", "b", "c"], [0, 1, 2, 3, 4]
    with np.testing.assert_raises(ValueError):
        list(StratifiedGroupKFold(4).split(labels, labels, groups))
    folds = deal_folds(labels, groups, 4)
    assert set(folds) == {0, 1, 2, 3} and folds[0] != folds[1] and folds[2] != folds[3]


def test_groups_stay_whole_and_no_fold_is_empty():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        labels, groups = rng.integers(4, size=40), rng.integers(2 + seed, size=40)
        folds = deal_folds(labels, groups, 5, seed)
        assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
        assert len(set(folds)) == min(5, len(set(groups)))
