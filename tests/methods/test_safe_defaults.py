"""Things that a model must not get wrong in silence."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone

import actionboe as ab
from actionboe.methods.persistence import model_digest, save_model
from footage import bouncing_square, toy_features, watching

DATA = toy_features()
STILL = DATA.clips[0].take([])
SMALL = ab.DSTBoE(n_words=4, n_components=6)


def test_only_a_mostly_still_class_gets_still_clips():
    clips, labels = [*DATA.clips, STILL], [*DATA.labels, "class 1"]
    assert clone(SMALL).fit(clips, labels).predict([STILL]).tolist() == [""]
    more = [*clips, STILL, STILL, DATA.clips[0]], [*labels, "rest", "rest", "rest"]
    assert clone(SMALL).fit(*more).predict([STILL]).tolist() == ["rest"]
    data = ab.Dataset([*clips, STILL], [*labels, "class 1"], [*DATA.groups, "x", "y"])
    assert [row["predicted"] for row in ab.evaluate(SMALL, data).predictions[-2:]] == [None, None]


def test_given_groups_replace_a_datasets_own():
    mine, seen = np.arange(len(DATA)) // 6, []
    with watching([ab.LinearClassifier.fit], lambda arguments: seen.append(arguments["groups"])):
        ab.DenseFisher(n_components=4, calibrate=False).fit(DATA, groups=mine)
    assert np.array_equal(seen, [mine])


def test_two_stages_of_one_name_are_refused():
    steps = [("a", ab.RootPCA()), ("a", ab.FisherVectors()), ("b", ab.ECOCSVM())]
    for run in (ab.Composed(steps).fit, lambda data: ab.evaluate(ab.Composed(steps), data)):
        with pytest.raises(ab.InputError, match="two stages are named 'a'"):
            run(DATA)


def test_too_many_clips_are_refused_before_any_is_read():
    data = ab.Dataset([f"{i}.mp4" for i in range(30_000)], np.arange(30_000) % 2)
    with pytest.raises(ab.InputError, match="at most 15,000 training clips"):
        ab.DenseFisher().fit(data)


def test_a_whole_stage_is_swapped_by_its_name(tmp_path):
    model = clone(SMALL).set_params(svm=ab.ECOCSVM(kernel="linear"), reduction="passthrough")
    model = clone(model.set_params(svm__C=3)).fit(DATA)
    assert "reduction" not in model.stages_
    assert (model.stages_["svm"].kernel, model.stages_["svm"].C) == ("linear", 3)
    model.save(tmp_path / "a.npz")
    assert model_digest(ab.load_model(tmp_path / "a.npz")) == model_digest(model)
    assert model_digest(model) != model_digest(clone(model).set_params(svm__C=4).fit(DATA))
    with pytest.raises(ab.InputError, match="the stage to replace must be one of"):
        model.set_params(svn=ab.ECOCSVM())
    with pytest.raises(ab.InputError, match="C has no effect once svm is replaced"):
        model.set_params(C=0.1).fit(DATA)
    assert "frequencies" not in dict(clone(SMALL).set_params(frequencies=None).chain())


def test_each_of_a_users_functions_is_given_back_by_name(tmp_path):
    def first(frames):
        return [[1, 2, 3]], [[frames.mean()]]

    model = ab.CustomFeatures(first)
    model.other_ = {"a": lambda: 0}
    save_model(model, path := tmp_path / "a.npz")
    with pytest.raises(ab.InputError, match="needs your function first"):
        ab.load_model(path).extract(bouncing_square())
    for given in (first, {"first": first}, {"function": first}):
        assert ab.load_model(path, function=given).function is first
    with pytest.raises(ab.InputError, match="give its functions by name"):
        ab.load_model(path, function=len)


def test_explaining_a_long_clip_holds_few_copies_of_it():
    long = toy_features(n_groups=1, count=200_000).clips[0]
    model = clone(SMALL).fit(DATA)
    model.explain(DATA.clips[0])
    tracemalloc.start()
    explanation = model.explain(long)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(explanation.votes) == len(long) and peak < 4 * long.nbytes


def test_each_region_of_a_clip_gets_its_own_label(demo):
    both = np.dstack([ab.demo_clip(action, person=5).frames for action in ("jump", "bend")])
    halves = [ab.Region("left", 0, 0, 160, 120), ab.Region("right", 160, 0, 160, 120)]
    assert ab.DenseFisher().fit(demo).predict([both], regions=halves).tolist() == ["jump", "bend"]


def test_evaluating_a_path_takes_regions(demo):
    folder, part = demo.clips[0].path.parents[1], [ab.Region("far", 500, 0, 9, 9)]
    with pytest.raises(ab.InputError, match="region 'far'"):
        ab.evaluate(ab.DenseFisher(), folder, regions=part)
    with pytest.raises(ab.InputError, match="give the regions to load_dataset"):
        ab.evaluate(ab.DenseFisher(), demo, regions=part)
