import functools
from collections import Counter

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline

import actionboe as ab
from footage import toy_features

DATA = toy_features(n_groups=4, signal=0.05)
GRID = {"n_words": [4, 8], "cube_size": [5, 20, 40], "kernel": ["gaussian", "linear"]}


@pytest.fixture
def fits(monkeypatch):
    """Count the fits of each stage; `fits["allowed"]` SVMs, if set, pass before an interrupt."""
    counts = Counter()
    for kind in (ab.RootPCA, ab.Codebook, ab.Expressions, ab.ECOCSVM):

        @functools.wraps(kind.fit)
        def counted(self, X, y=None, fit=kind.fit):
            if counts["ECOCSVM"] == counts.get("allowed"):
                raise KeyboardInterrupt
            counts[type(self).__name__] += 1
            return fit(self, X, y)

        monkeypatch.setattr(kind, "fit", counted)
    return counts


def test_each_stage_is_fitted_once_for_each_fold_and_distinct_setting(fits):
    assert len(ab.sweep(ab.DSTBoE(), DATA, GRID, n_jobs=1)) == 12
    assert fits == {"RootPCA": 4, "Codebook": 8, "Expressions": 24, "ECOCSVM": 48}


def test_any_pipeline_shares_its_stages(fits):
    steps = [("words", ab.Codebook(n_words=4)), ("pairs", ab.Expressions()), ("svm", ab.ECOCSVM())]
    ab.sweep(Pipeline(steps), DATA, {"svm__C": [1, 10], "pairs__neighbours": [0, 2]}, n_jobs=1)
    assert fits == {"Codebook": 4, "Expressions": 8, "ECOCSVM": 16}


def test_scores_are_those_of_grid_search():
    method = ab.DSTBoE(calibrate=False)
    search = GridSearchCV(method, GRID, cv=LeaveOneGroupOut(), refit=False)
    results = search.fit(DATA.clips, DATA.labels, groups=DATA.groups).cv_results_
    ours = ab.sweep(method, DATA, GRID).set_index(list(GRID))["mean_class_accuracy"]
    assert ours.nunique() > 1
    for setting, score in zip(results["params"], results["mean_test_score"], strict=True):
        assert ours[tuple(setting[name] for name in GRID)] == pytest.approx(score)


def test_an_interrupted_sweep_resumes(fits):
    whole = ab.sweep(ab.DSTBoE(), DATA, GRID, n_jobs=1)
    fits.clear()
    fits["allowed"] = 20
    with pytest.raises(KeyboardInterrupt):
        ab.sweep(ab.DSTBoE(), DATA, GRID, n_jobs=1)
    fits.clear()
    ab.sweep(ab.DSTBoE(), toy_features(n_groups=4, seed=1), GRID, n_jobs=1)
    assert fits.pop("ECOCSVM") == 48, "other data must not take over the notes"
    resumed = ab.sweep(ab.DSTBoE(), DATA, GRID, n_jobs=1)
    assert fits["ECOCSVM"] == 28
    assert resumed["mean_class_accuracy"].equals(whole["mean_class_accuracy"])


def test_the_nested_estimate_is_that_of_a_nested_grid_search():
    method, grid = ab.DSTBoE(calibrate=False), {"n_words": [1, 8, 30]}
    (nested,) = ab.sweep(method, DATA, grid, nested=True).nested
    search = GridSearchCV(method, grid, cv=LeaveOneGroupOut())
    predictions = cross_val_predict(
        search,
        DATA.clips,
        DATA.labels,
        cv=list(LeaveOneGroupOut().split(DATA.labels, groups=DATA.groups)),
        params={"groups": DATA.groups},
    )
    assert nested["mean_class_accuracy"] == pytest.approx(np.mean(predictions == DATA.labels))
    assert len(nested["chosen"]) == 4


def test_seeds_and_saving(tmp_path):
    result = ab.sweep(ab.DSTBoE(n_words=4), DATA, {"n_components": [None, 4]}, seeds=[1, 2])
    assert result["seed"].tolist() == [1, 1, 2, 2] and result.best["n_components"] in (None, 4)
    result.save(tmp_path / "sweep.json")
    loaded = ab.SweepResult.load(tmp_path / "sweep.json")
    assert loaded.equals(result) and loaded.attrs == result.attrs
    with pytest.raises(ab.InputError, match="not a saved evaluation"):
        ab.Evaluation.load(tmp_path / "sweep.json")


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"words": [1]}, "no parameter"),
        ({"n_words": [5, 0]}, "n_words"),
        ({"kernel": "linear"}, "list"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(grid, message, fits):
    with pytest.raises(ab.InputError, match=message):
        ab.sweep(ab.DSTBoE(), DATA, grid)
    assert not fits


def test_seeds_and_parameters_reach_the_steps_of_a_composition(fits):
    steps = [("words", ab.Codebook(n_words=4)), ("pairs", ab.Expressions()), ("svm", ab.ECOCSVM())]
    ab.sweep(ab.Composed(steps), DATA, {"svm__C": [1, 10]}, seeds=[1, 2], n_jobs=1)
    assert fits == {"Codebook": 8, "Expressions": 8, "ECOCSVM": 16}
