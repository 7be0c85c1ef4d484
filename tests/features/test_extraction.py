import os
import pickle
import shutil
import tracemalloc

import numpy as np
import pytest

import actionboe as ab
from actionboe.core.parallel import n_workers, workers
from actionboe.encoding import pca as reduction
from actionboe.experiments import runner as experiment
from actionboe.features import extraction
from actionboe.features.features import StoredFeatures, sample_features
from footage import bouncing_square, toy_features, watching, write_video


@pytest.fixture
def computed():
    """The clips that were extracted, not read from the cache."""
    clips = []
    with watching([ab.Extractor._compute], lambda arguments: clips.append(arguments["clip"])):
        yield clips


def same(a, b):
    return (
        a.shape == b.shape
        and np.array_equal(a.positions, b.positions)
        and np.array_equal(a.descriptors, b.descriptors)
    )


@pytest.mark.parametrize("fps", [25, 7])
@pytest.mark.parametrize(
    "extractor", [ab.InterestPoints(height=48, points_per_second=3), ab.DenseFeatures(height=48)]
)
def test_features_do_not_depend_on_the_block_length(extractor, fps, monkeypatch):
    video = ab.Video(bouncing_square(4 * fps + 3), fps)
    whole = extractor.extract(video)
    monkeypatch.setattr(ab.Extractor, "block_frames", 1)
    assert len(whole) > 5 and same(extractor.extract(video), whole)


@pytest.mark.parametrize("extractor", [ab.InterestPoints(height=48), ab.DenseFeatures(height=48)])
def test_memory_does_not_grow_with_length(extractor, tmp_path, monkeypatch):
    monkeypatch.setattr(ab.Extractor, "block_frames", 48)
    peaks = []
    for n_frames in (300, 300, 3000):  # the first run compiles
        path = write_video(tmp_path / "clip.mp4", bouncing_square(n_frames))
        tracemalloc.start()
        with workers(1):
            assert sum(map(len, extractor.stream(path))) > 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_the_cache_serves_only_the_same_file_and_parameters(demo, tmp_path, computed):
    path, extractor = tmp_path / "clip.mp4", ab.DenseFeatures(cache=tmp_path / "cache")
    path.write_bytes(demo.clips[0].path.read_bytes().ljust(200_000, b"\0"))
    first = extractor.extract(path)
    cached = extractor.extract(path)
    assert len(computed) == 1 and same(first, cached) and cached.channels == first.channels
    extractor.extract(ab.Clip(path, 0.2))
    extractor.set_params(blocks_per_second=50).extract(path)
    assert len(computed) == 3
    before = path.stat()  # another video of the same name, size and modification time
    path.write_bytes(demo.clips[1].path.read_bytes().ljust(200_000, b"\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert same(extractor.extract(path), extractor.extract(demo.clips[1]))


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:5000] + b"xx" + b[5002:]]
)
def test_a_damaged_entry_is_made_again(demo, tmp_path, damage):
    extractor = ab.DenseFeatures(cache=tmp_path)
    first = extractor.extract(demo.clips[0])
    (entry,) = tmp_path.iterdir()
    size = entry.stat().st_size
    entry.write_bytes(damage(entry.read_bytes()))
    assert same(extractor.extract(demo.clips[0]), first) and entry.stat().st_size == size


def test_the_cache_keeps_to_its_limit_and_deletes_only_its_own(demo, tmp_path):
    others = [tmp_path / name for name in ("model.npz", "actionboe-notes.npz", "0" * 40 + ".npz")]
    for path in others:
        path.write_bytes(bytes(3_000_000))
    cache = ab.FeatureCache(tmp_path, limit_gb=0.002)
    ab.DenseFeatures(cache=cache).transform(demo.clips)
    assert cache.usage().entries > 1 and cache.usage().size <= 2e6
    cache.clear()
    assert sorted(tmp_path.iterdir()) == sorted(others)


def test_past_the_memory_budget_features_stay_on_disk(demo, tmp_path, monkeypatch):
    expected = ab.DenseFisher(cache=False).fit(demo).predict_proba(demo.clips)
    monkeypatch.setattr(extraction, "MEMORY_BUDGET", -1)
    features = ab.DenseFeatures(cache=tmp_path / "cache").transform(demo.clips)
    assert all(isinstance(clip, StoredFeatures) for clip in features)
    shutil.rmtree(tmp_path / "cache")  # even that only costs time
    model = ab.DenseFisher().fit(pickle.loads(pickle.dumps(features)), demo.labels, demo.groups)
    assert np.array_equal(model.predict_proba(features), expected)


def test_past_the_memory_budget_descriptors_are_shortened_when_used(demo, monkeypatch):
    features, method = ab.InterestPoints().transform(demo.clips), ab.DSTBoE(n_words=10)
    expected = method.fit(features, demo.labels).predict_proba(features)
    monkeypatch.setattr(reduction, "MEMORY_BUDGET", 0)
    assert isinstance(method.stages_["reduction"].transform(features)[0], StoredFeatures)
    assert np.array_equal(method.fit(features, demo.labels).predict_proba(features), expected)


@pytest.mark.parametrize(("clips_at_once", "threads"), [(4000, 2), (12, 4)])
def test_the_folds_of_a_large_set_take_turns_on_all_threads(
    demo, monkeypatch, clips_at_once, threads
):
    seen, fit = [], ab.LinearClassifier.fit
    monkeypatch.setattr(experiment, "_CLIPS_AT_ONCE", clips_at_once)
    monkeypatch.setattr(
        ab.LinearClassifier, "fit", lambda *given: seen.append(n_workers()) or fit(*given)
    )
    ab.evaluate(ab.DenseFisher(n_jobs=4), demo, n_folds=2)
    assert seen == [threads, threads]


def test_every_bad_file_is_listed_and_the_rest_stay_cached(demo, tmp_path, computed):
    (tmp_path / "empty.avi").touch()
    clips = [tmp_path / "empty.avi", *demo.clips, tmp_path / "gone.mp4"]
    labels, method = ["jump", *demo.labels, "wave"], ab.DenseFisher(cache=tmp_path / "cache")
    with pytest.raises(
        ab.UnreadableClipsError, match=r"empty\.avi: the file is empty.*gone\.mp4: no such"
    ):
        method.fit(clips, labels)
    computed.clear()
    with pytest.warns(UserWarning, match="skipping 2 clips"):
        result = ab.evaluate(
            method.set_params(skip_unreadable=True), ab.Dataset(clips, labels), n_folds=2
        )
    assert len(computed) == len(result.skipped) == 2 and len(result.predictions) == 12


def test_a_recording_is_too_long_for_a_clip(demo, monkeypatch):
    monkeypatch.setattr(extraction, "MAX_CLIP_SECONDS", 1)
    with pytest.raises(ab.VideoError, match="limit of 1 s"):
        ab.DenseFeatures(cache=False).extract(demo.clips[0])


def test_sampling_is_even_and_uses_its_whole_allowance():
    clip = toy_features(count=100).clips[0]
    parts = sample_features(
        [clip.take(slice(n)) for n in (100, 0, 4, 50)], 64, np.random.default_rng(0)
    )
    assert [len(part) for part in parts] == [30, 4, 30]


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros((2, 2)), np.zeros((2, 5)), (9, 9, 9)),
        (np.zeros((2, 3)), np.zeros((3, 5)), (9, 9, 9)),
        (np.zeros((2, 3)), np.full((2, 5), np.nan), (9, 9, 9)),
        (np.zeros((2, 3)), np.zeros((2, 5)), (9, 9)),
    ],
)
def test_malformed_features_are_refused(arguments):
    with pytest.raises(ab.InputError):
        ab.Features(*arguments)


def test_boxes_that_miss_the_whole_video_are_refused(demo, tmp_path):
    (tmp_path / "boxes.csv").write_text("frame,x,y,width,height\n7000,10,10,30,60\n")
    with pytest.raises(ab.InputError, match=r"boxes\.csv: every box lies past"):
        ab.InterestPoints(body="auto").extract(ab.Clip(demo.clips[0], boxes=tmp_path / "boxes.csv"))
