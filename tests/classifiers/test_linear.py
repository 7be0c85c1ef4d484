import numpy as np
import pytest
from sklearn.linear_model import Ridge as PeerRidge
from sklearn.utils.estimator_checks import check_estimator

import actionboe as ab
from actionboe.classifiers import weighted_ridge
from actionboe.classifiers.balance import clip_shares
from actionboe.classifiers.ridge import Ridge
from actionboe.encoding.parted_vectors import PartedVectors


def test_held_out_scores_are_those_of_refitting():
    rng = np.random.default_rng(0)
    points, y, groups = np.float32(rng.normal(size=(300, 8))), *rng.integers(4, size=(2, 300))
    gram = points @ points.T
    ridge, peer = Ridge(gram, y, 2.0), PeerRidge(2.0 * points.var(axis=0).sum())
    expected = peer.fit(points, np.eye(4)[y], clip_shares(y)).predict(points)
    np.testing.assert_allclose(gram @ ridge.duals + ridge.intercepts, expected, atol=1e-3)
    for out in np.arange(4)[:, None] == groups:
        peer.fit(points[~out], np.eye(4)[y[~out]], clip_shares(y)[~out])
        np.testing.assert_allclose(
            ridge.held_out(groups)[out], peer.predict(points[out]), atol=1e-3
        )


@pytest.mark.parametrize("alpha", [1e-4, 3e-3, 0.1])
def test_copies_of_clips_do_not_upset_the_equations(alpha):
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    X = np.tile(rng.normal(size=(30, 50)), (20, 1))
    scores = ab.LinearClassifier(alpha=alpha, balance=False).fit(X, y).class_scores(X)
    expected = PeerRidge(alpha * X.var(axis=0).sum()).fit(X, np.eye(3)[y]).predict(X)
    np.testing.assert_allclose(scores, expected, atol=0.01)


@pytest.mark.parametrize("counts", [(3, 96), (3, 40, 40, 40), (200, 40, 8, 2)])
def test_a_rare_class_is_found_as_readily_as_the_others(counts):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 0.3, (len(counts), 2000))
    y, truth = (np.repeat(np.arange(len(counts)), n) for n in (counts, 50))
    X, test = (means[each] + rng.normal(size=(len(each), 2000)) for each in (y, truth))

    def worst_recall(**parameters):
        found = ab.LinearClassifier(**parameters).fit(X, y).predict(test)
        return (found == truth).reshape(-1, 50).mean(axis=1).min()

    assert worst_recall() >= 0.9 and worst_recall(balance=False) < 0.5


def rooms_and_actions(rooms_mislead):
    """Each group is one action in one room. Only the movement tells actions apart, and roughly."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(24), 5)
    y, rooms = groups % 3, groups // 3 if rooms_mislead else groups % 3
    parts = {"motion": 60, "movement": 3, "scene": 8}
    vectors = PartedVectors(len(y), parts, {"motion": {"gradient": 30, "flow": 30}})
    vectors[:, :60] = rng.normal(0, 0.1, (24, 60))[groups] + rng.normal(0, 0.05, (len(y), 60))
    vectors[:, 60:63] = np.eye(3)[y] + rng.normal(0, 0.3, (len(y), 3))
    vectors[:, 63:] = np.eye(8)[rooms]
    return vectors, y, groups


@pytest.mark.parametrize("trial_clips", [800, 60])
@pytest.mark.parametrize("rooms_mislead", [False, True])
def test_scenery_counts_only_where_it_holds_on_other_groups(
    rooms_mislead, trial_clips, monkeypatch
):
    monkeypatch.setattr(weighted_ridge, "_TRIAL_CLIPS", trial_clips)
    vectors, y, groups = rooms_and_actions(rooms_mislead)
    model = ab.LinearClassifier().fit(vectors[:90], y[:90], groups[:90])
    for name in ("scene", "gradient"):
        assert model.part_weights_[name].any() != rooms_mislead
    assert model.score(vectors[90:], y[90:]) >= 0.9


def test_only_classes_that_differ_by_direction_use_it():
    rng, y = np.random.default_rng(0), np.tile([0, 1, 2], 10)
    vectors = PartedVectors(30, {"motion": 40, "direction": 40})
    vectors += rng.normal(0, 0.05, vectors.shape)
    vectors[:, 0], vectors[:, 1], vectors[:, 40] = y < 2, y == 2, np.array([1, -1, 0])[y]
    model = ab.LinearClassifier().fit(vectors, y, groups=np.arange(30) // 3)
    assert model.part_weights_["direction"].tolist() == [1, 1, 0] and model.score(vectors, y) == 1


def test_classes_that_nothing_tells_apart_do_not_use_direction():
    vectors = PartedVectors(120, {"motion": 200, "direction": 2000})
    vectors += np.random.default_rng(0).normal(0, 0.05, vectors.shape)
    model = ab.LinearClassifier().fit(vectors, np.arange(120) % 6)
    assert not model.part_weights_["direction"].any()


@pytest.mark.parametrize("clips_per_class", [1, 2, 4])
@pytest.mark.filterwarnings("ignore:too few clips")
def test_left_and_right_are_told_apart_by_default(clips_per_class):
    data = ab.demo_dataset(
        n_people=clips_per_class + 3, actions=("walk left", "walk right", "wave")
    )
    is_training = np.isin(data.groups, np.unique(data.groups)[:clips_per_class])
    model, test = ab.DenseFisher().fit(data.subset(is_training)), data.subset(~is_training)
    assert model.score(test.clips, test.labels) == 1


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(ab.LinearClassifier(), on_fail=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []
