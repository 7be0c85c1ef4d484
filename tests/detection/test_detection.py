"""Training, scanning and evaluating on rendered recordings, in Python and on the command line."""

import csv
import io
import json
from dataclasses import replace

import av
import numpy as np
import pytest

import actionboe as ab
from actionboe.cli.main import main
from actionboe.data.tables import write_table
from actionboe.detection import footage
from actionboe.detection.scoring import measure

ACTIONS = ("jump", "wave")
SMALL = {"n_gaussians": 6, "n_components": 12, "height": 60, "n_jobs": 1}
SETTINGS = [f"--set={name}={value}" for name, value in SMALL.items()]


def render(path=None, seed=0, seconds=24, actions=ACTIONS):
    """The same figure and backdrop in every recording, with bouts in another order."""
    whole = ab.demo_recording(seconds=seconds * (seed + 1), actions=actions)
    start = seconds * seed
    bouts = [
        ab.Bout(max(b.start - start, 0), b.end - start, b.label)
        for b in whole.bouts
        if b.end > start
    ]
    clip = ab.Video(whole.clip.frames[25 * start :])
    if path:
        ab.write_video(path, clip.frames, 25, crf=8)
    return ab.Recording(ab.Clip(path) if path else clip, seconds, bouts)


def fit(*recordings, method=None, **parameters):
    detector = ab.BoutDetector(method or ab.DenseFisher(**SMALL), **parameters)
    return detector.fit(ab.Annotations(recordings))


def f1(found, truth):
    return measure([found], [truth], 1)["event_f1"]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@pytest.fixture(scope="module")
def recordings(folder):
    made = [render(folder / f"{seed}.mp4", seed) for seed in range(2)]
    rows = [(r.clip.path.name, b.start, b.end, b.label) for r in made for b in r.bouts]
    write_table(folder / "intervals.csv", ("video", "start", "end", "label"), rows)
    return made


@pytest.fixture(scope="module")
def detector(recordings, folder):
    fitted = fit(recordings[0])
    fitted.save(folder / "model.npz")
    return fitted


@pytest.fixture(scope="module")
def found(detector, recordings):
    return detector.detect(recordings[1].clip)


def test_one_scored_recording_is_enough(found, recordings):
    assert [b.label for b in found.bouts] == [b.label for b in recordings[1].bouts]
    times = [[(b.start, b.end) for b in each.bouts] for each in (found, recordings[1])]
    np.testing.assert_allclose(*times, atol=0.35)
    assert found.end == 24


def test_results_do_not_depend_on_blocks_threads_or_saving(found, folder, monkeypatch):
    monkeypatch.setattr(ab.DenseFeatures, "block_frames", 36)
    again = ab.detect(ab.load_model(folder / "model.npz").set_params(n_jobs=2), found.clip)
    np.testing.assert_array_equal(again.scores, found.scores)
    assert again.bouts == found.bouts


@pytest.mark.parametrize("cache", [False, "evicted"])
def test_features_on_disk_train_the_same_model(cache, detector, recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "HELD_SECONDS", 0)
    monkeypatch.setattr(ab.DenseFeatures, "block_frames", 120)
    method = ab.DenseFisher(**SMALL, cache=cache and ab.FeatureCache(tmp_path, limit_gb=1e-3))
    again = fit(recordings[0], method=method)
    np.testing.assert_array_equal(again.model_["coefficients"], detector.model_["coefficients"])


def test_times_are_a_players_for_a_stretch_and_at_a_variable_rate(detector, found, tmp_path):
    stretch = detector.detect(ab.Clip(found.clip.path, start=found.bouts[1].start - 1))
    assert f1(stretch.bouts, found.bouts[1:]) == 1
    frames = ab.read_video(found.clip).frames
    with av.open(str(tmp_path / "vfr.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=160, height=120, pix_fmt="gray")
        for number in [*range(0, 300, 2), *range(300, 600)]:
            frame = av.VideoFrame.from_ndarray(frames[number], "gray")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert f1(detector.detect(tmp_path / "vfr.mkv").bouts, found.bouts) == 1


def test_behaviours_may_overlap():
    left, right = render(seconds=50, actions=["wave"]), render(None, 1, 50, ["jump"])
    frames = np.concatenate([left.clip.frames, right.clip.frames], axis=2)
    both = ab.Recording(ab.Video(frames), 50, left.bouts + right.bouts)
    result = ab.evaluate(
        ab.BoutDetector(ab.DenseFisher(**SMALL)), ab.Annotations([both]), n_folds=2
    )
    assert result.event_f1 > 0.85 and "stretches of time" in result.protocol


def test_motionless_behaviours_and_point_events():
    waving, jump = ab.demo_clip("wave", seconds=20).frames, ab.demo_clip("jump").frames[:10]

    def scene(jumps, rest):
        frames = np.concatenate([waving, waving[-1:].repeat(25 * rest, axis=0)])
        for second in jumps:
            frames[25 * second - 5 : 25 * second + 5] = jump
        bouts = [*(ab.Bout(t, t, "jump") for t in jumps), ab.Bout(20, 20 + rest, "rest")]
        return ab.Recording(ab.Video(frames), 20 + rest, bouts)

    test = scene([3, 5, 16], rest=6)
    bouts = fit(scene([2, 6, 9, 13, 17], rest=30)).detect(test.clip).bouts
    assert f1(bouts, test.bouts) == 1
    assert all((b.start == b.end) == (b.label == "jump") for b in bouts)


@pytest.mark.parametrize(
    "method",
    [
        ab.DSTBoE(n_words=10, n_components=16, height=60, n_jobs=1),
        ab.MSPCLGSR(n_atoms=20, position_scales=0.05, class_atoms=40, n_projections=None, n_jobs=1),
    ],
    ids=["dstboe", "mspc"],
)
def test_the_other_methods_detect(method, recordings):
    bouts = fit(recordings[0], method=method, window=1).detect(recordings[1].clip).bouts
    assert f1(bouts, recordings[1].bouts) >= 0.75


def test_a_model_of_trimmed_clips_scans_and_is_silent_where_nothing_moves():
    model = ab.DenseFisher(**SMALL).fit(ab.demo_dataset(n_people=3, actions=ACTIONS))
    jump, wave = (ab.demo_clip(action, take=1, seconds=3).frames for action in ACTIONS)
    frames = np.concatenate([jump, jump[-1:].repeat(75, 0), wave[:1].repeat(75, 0), wave])
    bouts = ab.detect(model, frames).bouts
    assert [b.label for b in bouts] == list(ACTIONS)
    np.testing.assert_allclose([(b.start, b.end) for b in bouts], [(0, 3), (9, 12)], atol=0.45)
    noisy = jump[0] + np.random.default_rng(0).normal(0, 8, (100, 120, 160))
    assert any(map(len, model.fitted_extractor().set_params(steady=False).stream(noisy)))
    assert ab.detect(model, noisy).bouts == ab.detect(model, jump[:1]).bouts == []


def test_settings_change_after_training(detector, found):
    waves = [bout for bout in found.bouts if bout.label == "wave"]
    assert detector.detect(found.clip, shortest_bout={"jump": 9}).bouts == waves
    for settings, message in [
        ({"window": 2}, "after training"),
        ({"threshold": 70}, "threshold must be"),
        ({"threshold": {"hop": 0.5}}, "hop"),
        ({"n_words": 5}, "n_words"),
    ]:
        with pytest.raises(ab.InputError, match=message):
            detector.detect(found.clip, **settings)


def test_bad_training_data_is_refused(recordings):
    still = ab.Recording(np.zeros((100, 60, 80), np.uint8), 4, [ab.Bout(1, 2, "a")])
    for recording, message in [
        (replace(recordings[0], bouts=[]), "need scored bouts"),
        (still, "nothing moves"),
        (replace(recordings[0], clip="absent.mp4"), "absent.mp4"),
    ]:
        with pytest.raises(ab.InputError, match=message):
            fit(recording)
    scored = ab.Annotations(recordings)
    with pytest.raises(ab.InputError, match="both the training and the test"):
        ab.evaluate_detection(ab.DenseFisher(), scored, test=scored.subset([0]))


def test_no_test_footage_reaches_training(recordings, monkeypatch):
    trained, original = [], ab.BoutDetector._fit_stretches

    def spy(self, stretches):
        trained.append([(stretch.start, stretch.end) for stretch in stretches])
        return original(self, stretches)

    monkeypatch.setattr(ab.BoutDetector, "_fit_stretches", spy)
    detector = ab.BoutDetector(ab.DenseFisher(**SMALL), window=1)
    result = ab.evaluate_detection(detector, ab.Annotations(recordings[:1]), n_folds=3)
    assert len(trained) == 3 and result.n_found > 0
    for bout in result.predictions:
        for start, end in trained[bout["fold"]]:
            assert bout["end"] <= start + 1e-3 or bout["start"] >= end - 1e-3


def test_the_commands_from_table_to_every_output(recordings, folder, tmp_path, capsys):
    task = [str(folder), "--task", "detect"]
    model, report = str(tmp_path / "m.npz"), tmp_path / "result.json"
    assert main(["check", *task]) == 0
    assert (
        main(["train", *task, *SETTINGS, "--set=window=1", "--set=threshold=0.6", "-o", model]) == 0
    )
    assert "'jump': event F1 " in capsys.readouterr().err
    trained = ab.load_model(model)
    assert (trained.window_, trained.method.n_gaussians) == (0.96, 6)
    assert trained.settings_["jump"]["threshold"] == 0.6
    assert main(["evaluate", *task, *SETTINGS, "--set=window=1", f"--json={report}"]) == 0
    assert json.loads(report.read_text())["event_f1"] == 1
    assert "1.000" in ab.DetectionEvaluation.load(report)._repr_html_()
    capsys.readouterr()

    outputs = [
        f"--{name}={tmp_path / name}" for name in ("scores", "summary", "timeline", "overlay")
    ]
    video, truth = str(recordings[1].clip), recordings[1].bouts
    assert main(["detect", model, video, *outputs, f"--truth={folder}"]) == 0
    bouts = table(capsys.readouterr().out)
    assert list(bouts[0]) == ["video", "start", "end", "label", "score"]
    assert [row["label"] for row in bouts] == [bout.label for bout in truth]
    for row in table((tmp_path / "summary").read_text()):
        own = [b for b in bouts if b["label"] == row["label"]]
        assert (int(row["count"]), row["latency"]) == (len(own), own[0]["start"])
        total = sum(float(b["end"]) - float(b["start"]) for b in own)
        assert float(row["total_seconds"]) == pytest.approx(total)
    scores = table((tmp_path / "scores").read_text())
    assert list(scores[0]) == ["video", "start", "end", *ACTIONS] and len(scores) == 51
    assert (tmp_path / "timeline" / "1.png").read_bytes().startswith(b"\x89PNG")
    copy, source = (ab.read_video(p).frames for p in (tmp_path / "overlay/1.labelled.mp4", video))
    drawn = np.abs(copy[:, :12, :20] - source[:, :12, :20].astype(int)).mean(axis=(1, 2)) > 10
    inside = [
        any(float(b["start"]) <= t < float(b["end"]) for b in bouts)
        for t in np.arange(0.5, 600) / 25
    ]
    assert drawn.tolist() == inside


def test_commands_refuse_in_one_line(detector, folder, capsys):
    model, video = str(folder / "model.npz"), str(folder / "1.mp4")
    for arguments, message in [
        (["detect", model, video, f"--scores={video}"], "would be overwritten"),
        (["detect", model, video, "--set=window=1"], "after training"),
        (["detect", model, "absent.mp4"], "absent.mp4: no such file"),
        (["train", str(folder), "--task=detect", "-o", "m.npz", "--set=windows=1"], "'windows'"),
        (["evaluate", str(folder), "--task=detect", "--set=method=mspc"], "with --method"),
    ]:
        assert main(arguments) == 1
        out, err = capsys.readouterr()
        assert out == "" and message in err and err.count("\n") == 1


def test_a_file_that_breaks_gives_what_was_found(found, folder, tmp_path, capsys):
    content, cut = found.clip.path.read_bytes(), tmp_path / "cut.mp4"
    cut.write_bytes(content[: len(content) * 2 // 3])
    outputs = [f"--{name}={tmp_path / name}" for name in ("summary", "overlay")]
    assert main(["detect", str(folder / "model.npz"), str(cut), str(found.clip), *outputs]) == 1
    out, err = capsys.readouterr()
    early = [row for row in table(out) if row["video"] == str(cut)]
    assert "breaks at" in err and len(table(out)) == len(early) + len(found.bouts)
    assert [float(row["start"]) for row in early[:2]] == [b.start for b in found.bouts[:2]]
    assert len(table((tmp_path / "summary").read_text())) == 4
    assert 10 < ab.probe_video(tmp_path / "overlay" / "cut.labelled.mp4").duration < 20


def test_an_interrupt_keeps_what_was_found(found, folder, tmp_path, capsys, monkeypatch):
    stream = ab.DenseFeatures.stream

    def interrupted(self, clip, watch):
        yield from stream(self, replace(clip, end=23), watch=watch)
        raise KeyboardInterrupt

    monkeypatch.setattr(ab.DenseFeatures, "stream", interrupted)
    arguments = [str(folder / "model.npz"), str(found.clip), f"--scores={tmp_path / 'scores'}"]
    assert main(["detect", *arguments, "--jobs=1"]) == 130
    out, err = capsys.readouterr()
    assert float(table(out)[0]["end"]) == found.bouts[0].end and "scanned to" in err
    assert 0 < len(table((tmp_path / "scores.partial").read_text())) < len(found.times)


def test_labels_stay_text(found, tmp_path):
    odd = replace(found, behaviours=["=jump", r"$\oops$"], bouts=[ab.Bout(1, 2, "=jump", 0.9)])
    odd.save(tmp_path / "bouts.csv")
    assert "'=jump" in (tmp_path / "bouts.csv").read_text()
    assert ab.load_annotations(tmp_path / "bouts.csv").behaviours == ["=jump"]
    ab.save_figure(odd.plot([ab.Bout(3, 3, "$^$")]), tmp_path / "timeline.svg")
    assert r"$\oops$" in (tmp_path / "timeline.svg").read_text().replace(r"\$", "$")
    assert "<b>" not in replace(found, behaviours=["<b>"])._repr_html_()
