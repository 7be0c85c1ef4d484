import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import actionboe as ab
from actionboe.core.folds import deal_folds, inner_splits
from actionboe.experiments.metrics import accuracy_interval, mean_class_accuracy
from actionboe.experiments.protocol import choose_splits
from footage import toy_features

DATA = toy_features()
SMALL = ab.DSTBoE(n_words=8)


def test_the_result_is_complete_and_survives_saving(tmp_path):
    result = ab.evaluate(SMALL, DATA)
    assert result.mean_class_accuracy == 1 and result.interval[0] < 0.9
    assert result.protocol == "6 folds, leaving one group out"
    assert result.confusion.tolist() == [[6, 0, 0, 0], [0, 6, 0, 0], [0, 0, 6, 0]]
    assert {"features", "words", "svm"} < set(result.stage_times)
    result.save(tmp_path / "result.json")
    assert json.loads((tmp_path / "result.json").read_text())["parameters"]["n_words"] == 8
    assert ab.Evaluation.load(tmp_path / "result.json") == result


@pytest.mark.parametrize("method", [ab.DSTBoE(n_words=40), ab.DenseFisher(n_gaussians=4)])
def test_shuffled_labels_score_at_chance(method):
    data, scores = toy_features(n_groups=12), []
    for seed in range(4):
        labels = np.random.default_rng(seed).permutation(data.labels)
        shuffled = ab.Dataset(data.clips, labels, data.groups)
        scores.append(ab.evaluate(method, shuffled, n_folds=4).mean_class_accuracy)
    assert 0.2 < np.mean(scores) < 0.45


def test_no_stage_is_fitted_on_the_group_it_is_tested_on(monkeypatch):
    seen, fit = [], ab.RootPCA.fit
    monkeypatch.setattr(ab.RootPCA, "fit", lambda self, X, y=None: seen.append(X) or fit(self, X))
    result = ab.evaluate(SMALL, DATA, n_folds=3, n_jobs=1)
    assert len(seen) == 3
    for fold, clips in enumerate(seen):
        trained = {DATA.groups[DATA.clips.index(clip)] for clip in clips}
        tested = {row["group"] for row in result.predictions if row["fold"] == fold}
        assert len(trained) == 4 and len(tested) == 2 and not trained & tested


def test_a_still_clip_counts_as_an_error():
    clips = [DATA.clips[0].take(slice(0)), *DATA.clips[1:]]
    result = ab.evaluate(SMALL, ab.Dataset(clips, DATA.labels, DATA.groups))
    assert result.predictions[0]["predicted"] is None
    assert result.mean_class_accuracy == pytest.approx(17 / 18)


def test_a_second_set_may_not_share_a_group_or_a_file():
    train, test = DATA.subset(slice(12)), DATA.subset(slice(12, None))
    assert len(ab.evaluate(SMALL, train, test=test).predictions) == 6
    with pytest.raises(ab.InputError, match="'person 3' is in both"):
        ab.evaluate(SMALL, train, test=toy_features().subset(slice(10, None)))
    files = ab.Dataset(["a.mp4", "b.mp4"], ["a", "b"])
    with pytest.raises(ab.InputError, match=r"a\.mp4: is in both"):
        ab.evaluate(SMALL, files, test=files)


def test_a_pipeline_with_another_classifier_can_be_evaluated():
    pipeline = make_pipeline(ab.Codebook(n_words=5), ab.Expressions(), LogisticRegression())
    assert ab.evaluate(pipeline, DATA, n_folds=2).mean_class_accuracy == 1


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_test_each_clip_once(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(4, size=200), rng.integers(rng.integers(2, 90), size=200)
    splits, _ = choose_splits(labels, groups, seed=seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(200))
    for train, test in splits + inner_splits(labels, groups, 3, seed):
        assert not set(groups[train]) & set(groups[test])


def test_folds_of_clips_are_stratified():
    labels = np.repeat([0, 1, 2], [5, 10, 20])
    folds = deal_folds(labels, None, 5)
    assert all(np.bincount(labels[folds == f]).tolist() == [1, 2, 4] for f in range(5))


def test_each_class_weighs_the_same():
    assert mean_class_accuracy(list("aaab"), list("aaaa")) == 0.5


def test_errors_that_come_in_groups_widen_the_interval():
    truth, groups = np.tile([0, 1], 100), np.repeat(np.arange(10), 20)
    predictions = np.where(groups < 3, -1, truth)
    by_group, by_clip = (accuracy_interval(truth, predictions, g) for g in (groups, None))
    assert by_group[0] < 0.5 < 0.6 < by_clip[0] < 0.7 < by_clip[1] < by_group[1]


def test_the_same_footage_under_another_guise_is_refused():
    train = ab.Dataset([ab.Clip("a.mp4", 0, 2), ab.Clip("a.mp4", 4, 6)], ["a", "b"])
    with pytest.raises(ab.InputError, match=r"a\.mp4#t=1\.5,3: is in both"):
        ab.evaluate(SMALL, train, test=ab.Dataset([ab.Clip("a.mp4", 1.5, 3)], ["a"]))
    in_memory = ab.Dataset(DATA.clips, DATA.labels)
    with pytest.raises(ab.InputError, match="is in both"):
        ab.evaluate(SMALL, in_memory, test=in_memory)
