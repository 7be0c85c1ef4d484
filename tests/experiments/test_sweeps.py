import functools
import re
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from numba import njit
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import actionboe as ab
from actionboe.experiments.grids import variants
from footage import toy_features, watching

DATA = toy_features(n_groups=4, signal=0.05)
STAGES = (ab.RootPCA, ab.Codebook, ab.Expressions, ab.ECOCSVM)
GRID = {"n_words": [4, 8], "cube_size": [5, 20, 40], "kernel": ["gaussian", "linear"]}


@contextmanager
def counting(allowed=None):
    """Count the fits of each stage; `allowed` SVMs, if given, pass before an interrupt."""
    counts = Counter()

    def count(arguments):
        if counts["ECOCSVM"] == allowed:
            raise KeyboardInterrupt
        counts[next(kind.__name__ for kind in STAGES if isinstance(arguments["self"], kind))] += 1

    with watching([kind.fit for kind in STAGES], count):
        yield counts


@pytest.fixture
def fits():
    with counting() as counts:
        yield counts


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


def test_an_interrupted_sweep_resumes():
    grid = {"C": [0.1, 1, 10]}
    whole = ab.sweep(ab.DSTBoE(), DATA, grid, n_jobs=1)
    with counting(allowed=5), pytest.raises(KeyboardInterrupt):
        ab.sweep(ab.DSTBoE(), DATA, grid, n_jobs=1)
    with counting() as fits:
        ab.sweep(ab.DSTBoE(), toy_features(n_groups=4, seed=1), grid, n_jobs=1)
        assert fits.pop("ECOCSVM") == 12, "other data must not take over the notes"
        resumed = ab.sweep(ab.DSTBoE(), DATA, grid, n_jobs=1)
    assert fits["ECOCSVM"] == 7
    assert resumed["mean_class_accuracy"].equals(whole["mean_class_accuracy"])


def test_a_class_that_is_fixed_after_an_interrupt_inherits_none_of_its_scores():
    def swept(sign, allowed=None):
        class Mine(ab.ECOCSVM):
            def class_scores(self, X):
                return sign * super().class_scores(X)

        with counting(allowed):
            return ab.sweep(ab.DSTBoE(n_words=4), toy_features(4), {"svm": [Mine()]}, n_jobs=1)

    with pytest.raises(KeyboardInterrupt):
        swept(-1, allowed=3)
    assert swept(1)["mean_class_accuracy"].tolist() == [1]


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


def test_a_dict_names_the_variants_and_stages_can_be_replaced_whole(fits):
    grid = {"neighbours": {"alone": 0, "cubes": "cube"}, "svm": [ab.ECOCSVM(), LinearSVC()]}
    result = ab.sweep(ab.DSTBoE(n_words=4), DATA, grid, n_jobs=1)
    assert fits == {"RootPCA": 4, "Codebook": 4, "Expressions": 8, "ECOCSVM": 8}
    assert result["neighbours"].tolist() == ["alone", "alone", "cubes", "cubes"]
    assert result["svm"].tolist() == ["ECOCSVM()", "LinearSVC()"] * 2
    assert result.evaluation(2).predictions == ab.evaluate(ab.DSTBoE(n_words=4), DATA).predictions
    steps = [*ab.DSTBoE(n_words=4, neighbours=0).chain()[:-1], ("svm", LinearSVC())]
    assert result.evaluation(1).predictions == ab.evaluate(ab.Composed(steps), DATA).predictions


def test_functions_are_recorded_by_name_and_namesakes_stay_apart():
    def halved(X):
        return X / 2

    functions = [halved, njit(halved), lambda X: X, lambda X: -X, functools.partial(halved, X=1)]
    assert [name for name, _ in variants("f", functions)] == [
        "halved", "halved (2)", "<lambda>", "<lambda> (2)", "halved(X=1)",
    ]  # fmt: skip
    steps = [*ab.DSTBoE(n_words=4).chain()]
    steps.insert(-1, ("mine", FunctionTransformer(halved, accept_sparse=True)))
    parameters = ab.evaluate(ab.Composed(steps), DATA).parameters
    assert parameters["mine__func"] == "halved" and "0x" not in str(parameters)


@pytest.mark.parametrize("kind", [ab.Evaluation, ab.SweepResult])
def test_a_damaged_result_gives_one_line_or_works(kind, tmp_path):
    result = ab.sweep(ab.DSTBoE(n_words=4), DATA, {"C": [1, 2]})
    (result if kind is ab.SweepResult else result.evaluation(0)).save(tmp_path / "whole.json")
    whole, path, refused = (tmp_path / "whole.json").read_text(), tmp_path / "damaged.json", 0
    for key in {match.group(1): match for match in re.finditer(r'"(\w+)":', whole)}.values():
        path.write_text(whole[: key.start(1)] + "X" + whole[key.start(1) + 1 :])
        try:
            loaded = kind.load(path)
        except ab.InputError as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
            refused += 1
        else:
            if key.group(1) == "predictions":
                continue  # a sweep without them is one of format 1
            assert (
                ab.compare(*[loaded.iloc[1] if kind is ab.SweepResult else loaded] * 2).p_value == 1
            )
    assert refused > 10
