"""What a sequence model must get right: still states, lengths, partial scoring, live video."""

import warnings
from dataclasses import replace
from itertools import pairwise

import joblib
import numpy as np
import pytest

import actionboe as ab
from actionboe.detection.scoring import measure
from actionboe.detection.step_training import draw_sample
from actionboe.detection.steps import StepEncoder
from footage import watching

SIZE = (40, 64)


def square(x, y, height=10, width=10):
    frame = np.full(SIZE, 60, np.uint8)
    frame[round(y) : round(y) + height, round(x) : round(x) + width] = 220
    return frame


ACTS = {
    "shake": lambda t: square(26 + 5 * np.sin(9 * t), 15),
    "bounce": lambda t: square(26, 15 + 5 * np.sin(9 * t)),
    "feed": lambda t: square(8, 15 + 5 * np.sin(9 * t)),
    "drink": lambda t: square(46, 15 + 5 * np.sin(9 * t)),
    "idle": lambda t: square(26, 15),
    "sit": lambda t: square(26, 20, 14, 8),
    "sleep": lambda t: square(20, 30, 5, 22),
    "empty": lambda t: square(0, 0, 0, 0),
}


def stage(script):
    """Render "shake 3, idle 2, ...". Idling and the empty scene are background."""
    frames, bouts = [], []
    for name, seconds in map(str.split, script.split(",")):
        start = len(frames) / 12.5
        frames += map(ACTS[name], np.arange(0, float(seconds), 0.08))
        if name not in ("idle", "empty"):
            bouts.append(ab.Bout(start, len(frames) / 12.5, name))
    return ab.Recording(ab.Video(np.array(frames), 12.5), len(frames) / 12.5, bouts)


def fit(*recordings, **others):
    method = ab.DenseFisher(n_gaussians=4, n_components=8, height=40, n_jobs=1, **others)
    return ab.BoutDetector(method).fit(ab.Annotations(recordings))


def f1(found, truth):
    return measure([found], [truth], 1)["event_f1"]


def on_disk(recording, path):
    ab.write_video(path, recording.clip.frames, 12.5, crf=4)
    return replace(recording, clip=ab.Clip(path))


TURNS = "idle 2, shake 2, idle 2, bounce 2, idle 3, bounce 2.4, shake 1.6, idle 1"


@pytest.fixture(scope="module")
def turns():
    return stage(", ".join([TURNS] * 3))


@pytest.fixture(scope="module")
def detector(turns):
    return fit(turns)


def test_exclusive_behaviours_never_overlap_even_where_the_model_is_unsure(detector):
    blend = stage("shake 12").clip.frames // 2 + stage("bounce 12").clip.frames // 2
    bouts = detector.detect(ab.Video(blend, 12.5), threshold=0.01).bouts
    assert bouts and all(a.end <= b.start for a, b in pairwise(bouts))


def test_bouts_unlike_trainings_are_found_and_a_pause_splits_two(detector):
    long = fit(*[stage("idle 8, shake 70, idle 8, bounce 2, idle 8")] * 2)
    test = stage("idle 3, shake 2, idle 3, shake 40, idle 1.6, shake 9, idle 5, bounce 20, idle 3")
    assert f1(long.detect(test.clip).bouts, test.bouts) == 1
    assert f1(detector.detect(test.clip).bouts, test.bouts) == 1
    assert len(detector.detect(test.clip, smoothing=5).bouts) < len(test.bouts)


def test_still_states_are_told_apart_and_from_an_empty_scene():
    detector = fit(
        stage("empty 6, shake 2, sit 8, shake 2, sleep 8, shake 2, empty 6"),
        stage("sleep 6, shake 2, empty 8, shake 2, sit 8, shake 2, sleep 6"),
        stage("sit 6, shake 2, sleep 8, shake 2, empty 8, shake 2, sit 6"),
    )
    test = stage("sleep 9, shake 2, sit 60, shake 2, empty 60, shake 2, sleep 60")
    assert f1(detector.detect(test.clip).bouts, test.bouts) == 1
    for unfamiliar in (square(26, 15), square(3, 3, 30, 9), 0 * square(0, 0)):
        bouts = detector.detect(ab.Video(np.array([unfamiliar] * 99), 12.5)).bouts
        assert not bouts


def test_a_still_picture_that_was_never_scored_gets_no_label():
    detector = fit(stage(", ".join(["idle 4, shake 2, sit 6, shake 2, sleep 6, shake 2"] * 3)))
    for picture in (
        square(0, 0, 0, 0),
        square(38, 15),
        square(12, 20, 14, 8),
        square(30, 4, 5, 22),
    ):
        assert not detector.detect(ab.Video(np.array([picture] * 99), 12.5)).bouts
    for script in ("idle 2, shake 2, empty 12", "sleep 9", "sit 9"):
        test = stage(script)
        assert f1(detector.detect(test.clip).bouts, test.bouts) == 1


def test_a_recording_may_open_with_a_sleeper_a_little_off_its_usual_spot():
    detector = fit(stage(", ".join(["empty 6, shake 2, sleep 8, shake 2"] * 3)))
    bouts = detector.detect(ab.Video(np.array([square(25, 30, 5, 22)] * 99), 12.5)).bouts
    assert [bout.label for bout in bouts] == ["sleep"]


@pytest.mark.parametrize("smoothing", [6, 12])
def test_smoothing_bridges_a_pause_and_keeps_brief_bouts(detector, smoothing):
    test = stage("idle 9, bounce 1.6, idle 12, shake 9, idle 1.6, shake 9, bounce 1.6, shake 9")
    assert len(detector.detect(test.clip).bouts) == len(test.bouts)
    first, a, b, *rest = test.bouts
    bouts = detector.detect(test.clip, smoothing=smoothing).bouts
    assert f1(bouts, [first, replace(a, end=b.end), *rest]) == 1
    assert min(bout.score for bout in bouts) > 0.8


def test_where_a_movement_happens_can_name_it():
    def visits(*names):
        return stage(", ".join(f"empty 2, {name} 2.4" for name in names))

    detector = fit(
        visits("feed", "drink", "drink", "feed"), visits("drink", "feed", "feed", "drink")
    )
    test = visits("drink", "drink", "feed", "drink", "feed")
    assert f1(detector.detect(test.clip).bouts, test.bouts) == 1


def test_unscored_time_is_left_out_or_else_pointed_out(turns, tmp_path):
    partly = replace(turns, bouts=turns.bouts[:4])
    with pytest.warns(UserWarning, match=r"from 15 to 48 s.*scored_start and scored_end"):
        fit(partly)
    with pytest.warns(UserWarning, match=r"from 8 to 48 s.*scored_start and scored_end"):
        fit(replace(turns, bouts=turns.bouts[:2]))
    ranged = replace(on_disk(partly, tmp_path / "partly.mp4"), scored=[(0, 16)])
    with warnings.catch_warnings(action="error"):
        assert f1(fit(ranged, ranged).detect(turns.clip).bouts, turns.bouts) == 1
        fit(turns, stage("idle 30"))
    result = ab.evaluate_detection(
        fit(turns), ab.Annotations([turns]), test=ab.Annotations([ranged])
    )
    assert (result.n_true, result.n_found, result.event_f1) == (4, 4, 1)
    assert result.tested[0]["end"] == 16 and result.event_f1_interval[0] < 1


def test_correcting_a_bout_does_not_encode_again(turns, tmp_path):
    recording, calls = on_disk(turns, tmp_path / "turns.mp4"), []
    corrected = replace(recording, bouts=recording.bouts[1:])
    first = fit(recording, cache=tmp_path / "cache")
    with watching([StepEncoder.encode], calls.append):
        again = fit(corrected, cache=tmp_path / "cache")
    assert not calls
    coefficients = [each.model_["coefficients"] for each in (again, fit(corrected, cache=False))]
    np.testing.assert_array_equal(*coefficients)
    assert again.held_out_["shake"]["n_true"] == first.held_out_["shake"]["n_true"] - 1


def test_a_scarce_state_is_sampled_whole_and_unscored_time_not_at_all():
    states = np.repeat([0, 1, -1], [100_000, 9, 5000])
    sample = draw_sample(states, np.ones(len(states), bool), 0)
    assert sample[states == 1].all() and not sample[states < 0].any() and sample.sum() < 700


def test_live_bouts_are_the_files_and_come_within_ten_seconds(detector, turns):
    read = []
    camera = (read.append(frame) or frame for frame in turns.clip.frames)
    live = [(bout, len(read) / 12.5) for bout in ab.follow(detector, camera, fps=12.5)]
    assert f1([bout for bout, _ in live], detector.detect(turns.clip).bouts) == 1
    assert len(live) == 12 and max(time - bout.end for bout, time in live) < 9


def test_a_camera_that_fails_gives_its_bouts_first(detector, turns):
    def camera():
        yield from turns.clip.frames[:110]
        raise OSError("unplugged")

    bouts = []
    with pytest.raises(OSError, match="unplugged"):
        bouts.extend(ab.follow(detector, camera(), fps=12.5))
    assert bouts[0].label == "shake"
    with pytest.raises(ab.InputError, match="rate of its own"):
        next(ab.follow(detector, turns.clip, fps=30))


def test_a_model_of_one_arena_judges_each_region_alone(detector, turns, tmp_path):
    other = stage("idle 20, bounce 4, idle 24")
    frames = np.concatenate([turns.clip.frames[:600], other.clip.frames[:600]], axis=2)
    ab.write_video(tmp_path / "both.mp4", frames, 12.5, crf=4)
    regions = [ab.Region("left", 0, 0, 64, 40), ab.Region("right", 64, 0, 64, 40)]
    for video in (tmp_path / "both.mp4", ab.Stream(frames, 12.5)):
        left, right = detector.detect(video, regions=regions)
        assert f1(left.bouts, turns.bouts) == f1(right.bouts, other.bouts) == 1
    assert right.to_frame()[["region", "label"]].to_numpy().tolist() == [["right", "bounce"]]


def test_features_at_another_rate_keep_their_times(detector, turns):
    features = detector.extractor_.extract(turns.clip)
    doubled = replace(
        features, positions=features.positions * (2, 1, 1), fps=25,
        shape=(2 * features.shape[0], *features.shape[1:]),
    )  # fmt: skip
    assert detector.detect(doubled).bouts == detector.detect(turns.clip).bouts


def test_a_recording_past_the_limit_is_refused_before_it_is_read(turns):
    with pytest.raises(ab.InputError, match="limit of 168 hours"):
        fit(replace(turns, clip="absent.mp4", duration=169 * 3600))


def test_damage_is_reported_and_left_out(shared):
    cases = shared / "cases"
    hole, method = cases / "camera" / "hole.mkv", ab.DenseFisher(n_gaussians=4, height=60)
    truth = ab.load_annotations(cases / "unseen.csv", videos=cases / "videos").recordings[0]
    with pytest.warns(UserWarning, match="is damaged"):
        detector = ab.BoutDetector(method).fit(ab.Annotations([replace(truth, clip=hole)]))
    with pytest.warns(UserWarning, match="is damaged"):
        found = detector.detect(hole)
    ((start, end),) = found.damaged
    assert sum(each["n_true"] for each in detector.held_out_.values()) < len(truth.bouts)
    assert found.bouts and all(b.end <= start or b.start >= end for b in found.bouts)
    assert not ((found.times > start) & (found.times < end)).any()


def test_suggestions_go_where_things_happen_and_not_where_it_is_scored(detector):
    night = stage(f"idle 40, {TURNS}, idle 44, {TURNS}, idle 24")
    chosen = ab.suggest(detector, night.clip, minutes=0.5)
    assert sum(each.end - each.start for each in chosen) == 30
    assert all(any(c.start < b.end and b.start < c.end for b in night.bouts) for c in chosen)
    scored = ab.Annotations([replace(night, scored=[(0, 70)])])
    assert min(c.start for c in ab.suggest(detector, night.clip, minutes=9, scored=scored)) == 70


def test_a_cluster_gives_the_same_result(turns, tmp_path):
    distributed = pytest.importorskip("distributed")
    scored = ab.Annotations(on_disk(turns, tmp_path / f"{i}.mp4") for i in range(2))
    method = ab.DenseFisher(n_gaussians=4, n_components=8, height=40, cache=False)
    expected = ab.evaluate_detection(method, scored)
    options = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with (
        distributed.Client(**options),
        joblib.parallel_config(backend="dask"),
        distributed.get_task_stream() as tasks,
    ):
        assert ab.evaluate_detection(method, scored).predictions == expected.predictions
    assert len(tasks.data) >= 4  # two recordings and two folds


def test_a_parameter_of_the_unused_classifier_is_named():
    with pytest.warns(UserWarning, match="alpha: no effect"):
        ab.BoutDetector(ab.DenseFisher(alpha=3)).check(["wave"])
