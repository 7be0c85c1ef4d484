"""What every method must do."""

import pickle

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import actionboe as ab
from actionboe.features.features import concatenate
from actionboe.methods.calibration import best_sharpness
from footage import SMALL_METHODS, texture, toy_features, write_frames

STILL = np.full((30, 120, 160), 90, np.uint8)


@pytest.fixture(scope="module", params=SMALL_METHODS)
def fitted(request, demo):
    return clone(SMALL_METHODS[request.param]).fit(demo.subset(slice(9)))


def test_a_new_person_is_labelled_from_files_arrays_or_features(fitted, demo):
    clips = demo.clips[9:]
    labels, scores = fitted.predict_with_scores(clips)
    assert labels.tolist() == demo.labels[9:].tolist() and (scores > 0.5).all()
    for same in (
        [ab.read_video(clip).frames for clip in clips],
        fitted.extractor_.transform(clips),
    ):
        np.testing.assert_allclose(fitted.predict_proba(same).max(axis=1), scores, rtol=1e-6)
    assert fitted.predict([]).shape == (0,)


def test_the_number_of_threads_changes_nothing(fitted, demo):
    for n_jobs in (1, 3):
        again = clone(fitted).set_params(n_jobs=n_jobs, cache=False).fit(demo.subset(slice(9)))
        assert np.array_equal(again.predict_proba(demo.clips), fitted.predict_proba(demo.clips))


def test_saving_and_pickling_change_nothing(fitted, demo, tmp_path):
    fitted.save(tmp_path / "model.npz")
    for copy in (ab.load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))):
        assert copy.get_params() == fitted.get_params()
        assert np.array_equal(copy.predict_proba(demo.clips), fitted.predict_proba(demo.clips))


def test_still_and_very_short_clips_get_no_label(fitted, demo):
    labels, scores = fitted.predict_with_scores([STILL, ab.read_video(demo.clips[0]).frames[:2]])
    assert labels.tolist() == ["", ""] and np.isnan(scores).all()


def test_the_heat_lies_on_the_actor(fitted, demo, tmp_path):
    explanation = fitted.explain(demo.clips[-1])
    heat = explanation.heat()
    assert explanation.label == demo.labels[-1] and heat.shape == explanation.video.frames.shape
    moving = np.argwhere(np.ptp(explanation.video.frames, axis=0) > 40)
    peak = np.unravel_index(heat.argmax(), heat.shape)[1:]
    assert heat.max() > 0 and np.abs(moving - peak).max(axis=1).min() < 8
    explanation.save(tmp_path / "why.png")
    assert (tmp_path / "why.png").read_bytes()[1:4] == b"PNG"


def test_heat_goes_to_the_half_that_shows_the_label():
    data = toy_features(count=200)
    left, right = (
        data.clips[i].take((data.clips[i].positions[:, 2] < 40) == (i == 0)) for i in (0, 1)
    )
    both = concatenate([left, right])
    votes = ab.DenseFisher(n_gaussians=8).fit(data).explain(both, "class 1").votes
    assert votes[: len(left)].sum() < 0 < votes[len(left) :].sum()


def test_stillness_can_be_a_class(demo):
    clips, labels = [*demo.clips[:6], STILL, STILL], [*demo.labels[:6], "rest", "rest"]
    assert ab.DenseFisher().fit(clips, labels).predict([STILL, clips[0]]).tolist() == [
        "rest",
        labels[0],
    ]
    model = ab.DenseFisher().fit(clips[-3:], [7, 3, 3])
    assert model.predict([STILL, clips[0]]).tolist() == [3, 7]


def test_numbers_as_labels_keep_their_kind():
    data = toy_features()
    model = ab.DSTBoE(n_words=5).fit(data.clips, np.tile([0, 1, 5], 6))
    assert model.predict([data.clips[2], data.clips[0].take(slice(0))]).tolist() == [5, -1]


@pytest.mark.parametrize("method", [ab.DSTBoE(n_words=20), ab.DenseFisher(n_gaussians=4)])
def test_scores_match_accuracy_on_new_groups(method):
    data = toy_features(n_groups=100, signal=0.04, count=20)
    labels, scores = method.fit(data.subset(slice(120))).predict_with_scores(data.clips[120:])
    accuracy = np.mean(labels == data.labels[120:])
    assert 0.4 < accuracy < 0.95 and scores.mean() == pytest.approx(accuracy, abs=0.1)


def test_calibration_recovers_a_known_factor():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 3))
    truth = np.eye(3, dtype=bool)[(2.5 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    assert best_sharpness([(scores, truth)]) == pytest.approx(2.5, rel=0.07)


def test_the_stages_in_a_pipeline_are_the_method(demo):
    stages = ab.InterestPoints(), ab.RootPCA(), ab.Codebook(n_words=10), ab.Expressions()
    pipeline = make_pipeline(*stages, ab.RootFrequencies(), ab.ECOCSVM())
    search = GridSearchCV(pipeline, {"expressions__cube_size": [5]}, cv=GroupKFold(2))
    search.fit(demo.clips, demo.labels, groups=demo.groups)
    method = ab.DSTBoE(n_words=10).fit(demo)
    expected = method.raw_scores(method.extractor_.transform(demo.clips))
    np.testing.assert_allclose(search.decision_function(demo.clips), expected, atol=1e-3)


@pytest.mark.parametrize(
    "method",
    [
        ab.DSTBoE(n_words=20, extractor="dense"),
        ab.DSTBoE(n_words=20, n_components=None),
        ab.DenseFisher(n_gaussians=4, extractor="harris3d+sift3d"),
        clone(SMALL_METHODS["mspc"]).set_params(extractor="dense"),
    ],
)
def test_any_extractor_feeds_any_encoder(method, demo):
    assert ab.evaluate(method, demo).mean_class_accuracy > 0.55  # chance is a third


def changes(frames):
    change = np.abs(np.diff(frames.astype(float), axis=0))
    t, y, x = np.nonzero(change[:, 8:-8:4, 8:-8:4] > 20)
    patches = np.lib.stride_tricks.sliding_window_view(change, (16, 16), axis=(1, 2))
    return np.c_[t, 4 * y + 8, 4 * x + 8], patches[t, 4 * y, 4 * x].reshape(-1, 256)


def test_a_users_function_plugs_in_and_is_never_saved(demo, tmp_path):
    model = ab.DSTBoE(extractor=changes).fit(demo.subset(slice(9)))
    model.save(tmp_path / "model.npz")
    loaded = ab.load_model(tmp_path / "model.npz", function=changes)
    assert loaded.score(demo.clips[9:], demo.labels[9:]) == 1
    with pytest.raises(ab.InputError, match="function="):
        ab.load_model(tmp_path / "model.npz").predict(demo.clips)


def test_nested_parameters_reach_named_parts():
    extractor = ab.DSTBoE(height=60).set_params(extractor__detector__sigma=2).make_extractor()
    assert (extractor.detector.sigma, extractor.height, extractor.descriptor.cell_size) == (
        2,
        60,
        12,
    )
    with pytest.raises(ab.InputError, match="both"):
        ab.DSTBoE(height=60).set_params(extractor__height=80).make_extractor()


def test_bad_calls_are_explained(demo):
    method = ab.DenseFisher()
    with pytest.raises(NotFittedError):
        method.predict(demo.clips)
    for X, y, message in [
        (demo.clips, ["a"], "need 12 labels"),
        (demo.clips[:2], ["a", "a"], "two classes"),
        (demo.clips[:2], ["a", None], "missing"),
        (demo.clips[:3], pd.Series(["a", "b", np.nan]), "index 2 is missing"),
        (demo.clips[0], ["a"], "list of clips"),
        ([STILL, STILL], ["a", "b"], "all still"),
    ]:
        with pytest.raises(ab.InputError, match=message):
            method.fit(X, y)


def test_a_coarsely_compressed_still_gets_no_label(fitted, tmp_path):
    noise = np.random.default_rng(0).normal(0, 2, (70, 240, 320))
    frames = np.uint8(np.clip(texture((240, 320)) + noise, 0, 255))
    path = write_frames(tmp_path / "still.avi", frames, fps=25, qmin="12", qmax="12")
    assert fitted.predict([path]).tolist() == [""]


def test_heat_is_drawn_over_the_right_frames_of_a_folder(demo, tmp_path):
    for t, frame in enumerate(ab.read_video(demo.clips[0]).frames):
        iio.imwrite(tmp_path / f"{t}.png", frame)
    model = clone(SMALL_METHODS["dense"]).fit(demo)
    assert np.array_equal(
        model.explain(tmp_path).video.frames, model.explain(demo.clips[0]).video.frames
    )


def test_bare_stages_are_refused(demo):
    with pytest.raises(ab.InputError, match="pairs of a name and a stage"):
        ab.Composed([ab.FisherVectors(), ab.LinearClassifier()]).fit(demo)
