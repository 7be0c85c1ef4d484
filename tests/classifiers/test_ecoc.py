import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import actionboe as ab
from actionboe.classifiers.ecoc import CODINGS, KERNELS, coding_matrix, decoding_losses

X, Y = make_blobs(120, centers=4 * np.eye(5), cluster_std=0.6, random_state=0)


def test_code_sizes_are_the_papers():
    sizes = {coding: coding_matrix(coding, 10).shape[1] for coding in CODINGS}
    assert list(sizes.values()) == [45, 10, 9, 511, 34, 50]


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("n_classes", [2, 3, 4, 9])
def test_every_machine_has_two_sides_and_tells_something_new(coding, n_classes):
    codes = coding_matrix(coding, n_classes)
    assert (codes.max(axis=0) == 1).all() and (codes.min(axis=0) == -1).all()
    assert np.unique(np.hstack([codes, -codes]), axis=1).shape[1] == 2 * codes.shape[1]
    opposed = (codes[:, None] * codes[None] < 0).any(axis=2)
    assert (opposed | np.eye(n_classes, dtype=bool)).all()


def test_an_infeasible_complete_code_is_refused():
    with pytest.raises(ab.InputError, match="limit is 13 classes"):
        coding_matrix("binary_complete", 50)


def test_decoding_follows_the_formula():
    codes, margins = coding_matrix("sparse_random", 6), np.random.default_rng(0).normal(size=39)
    hinge = np.maximum(0, 1 - codes * margins) / 2
    expected = (np.abs(codes) * hinge).sum(axis=1) / np.abs(codes).sum(axis=1)
    np.testing.assert_allclose(decoding_losses(codes, margins[None])[0], expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("coding", CODINGS)
def test_every_kernel_and_coding_learns(kernel, coding):
    model = ab.ECOCSVM(kernel=kernel, coding=coding).fit(X[:80], Y[:80])
    assert model.score(X[80:], Y[80:]) > 0.9


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        ("gaussian", {"gamma": 1 / ((X[:, None] - X) ** 2).sum(axis=2).mean()}),
        ("linear", {"kernel": "linear"}),
        ("polynomial", {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1}),
    ],
)
def test_kernels_match_scikit_learns(kernel, theirs):
    margins = SVC(C=10, **theirs).fit(X, Y < 2).decision_function(X)
    expected = (np.maximum(1 + margins, 0) - np.maximum(1 - margins, 0)) / 2
    np.testing.assert_allclose(
        ab.ECOCSVM(kernel=kernel).fit(X, Y < 2).decision_function(X), expected, atol=0.01
    )


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(ab.ECOCSVM(), on_fail=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


def noisy_classes(sizes, seed):
    """Classes whose few training vectors are mostly noise, as clips' histograms are."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    means = np.random.default_rng(0).normal(size=(len(sizes), 400))
    return 0.3 * means[y] + np.random.default_rng(seed).normal(size=(len(y), 400)), y


@pytest.mark.parametrize("sizes", [(3, 36, 36, 36, 36, 36), (3, 96), (96, 3), (40, 40, 3)])
def test_a_rare_class_is_found_and_the_others_keep_theirs(sizes):
    train, (unseen, truth) = noisy_classes(sizes, 1), noisy_classes([60] * len(sizes), 2)
    plain, balanced = (
        ab.ECOCSVM(balance=balance).fit(*train).predict(unseen) == truth
        for balance in (False, True)
    )
    is_rare = truth == np.argmin(sizes)
    assert plain[is_rare].mean() < 0.1 and balanced[is_rare].mean() > 0.6
    assert balanced[~is_rare].mean() > plain[~is_rare].mean() - 0.05


def test_a_rare_class_from_one_group_is_made_up_for_more():
    def in_threes(sizes, seed):
        X, y = noisy_classes(sizes, seed)
        groups = np.arange(len(y)) // 3
        return X + 0.6 * np.random.default_rng(seed + 9).normal(size=X.shape)[groups], y, groups

    (X, y, groups), (unseen, truth, _) = in_threes((3, *[36] * 5), 1), in_threes([150] * 6, 2)
    strangers, mates = (
        ab.ECOCSVM().fit(X, y, given).predict(unseen) == truth
        for given in (np.arange(len(y)), groups)
    )
    assert mates[truth == 0].mean() > strangers[truth == 0].mean() + 0.05
    assert mates[truth > 0].mean() > strangers[truth > 0].mean() - 0.05


def test_balancing_leaves_even_classes_and_well_separated_ones_alone():
    train = noisy_classes((10, 14, 12), 1)
    scores = [ab.ECOCSVM(balance=b).fit(*train).class_scores(train[0]) for b in (False, True)]
    np.testing.assert_array_equal(*scores)
    few = np.r_[np.flatnonzero(Y[:80] == 0)[:2], np.flatnonzero(Y[:80] > 0)]
    assert ab.ECOCSVM().fit(X[few], Y[few]).score(X[80:], Y[80:]) == 1
