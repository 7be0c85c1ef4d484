import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import actionboe as ab
from actionboe.classifiers import lgsr
from actionboe.encoding import position_coding as coding
from actionboe.encoding.position_coding import Codes
from actionboe.features.features import StoredFeatures

SMALL = {"n_atoms": 16, "n_projections": 40, "class_atoms": 20, "calibrate": False}


def acted(label, seed, n_frames=30, count=60, with_body=True):
    """Classes 0 and 1 differ only in where their two motions are; class 2 has other motions."""
    rng = np.random.default_rng(seed)
    is_low = rng.integers(2, size=count)
    motion = [is_low, 1 - is_low, 2 + is_low][label]
    descriptors = np.eye(8)[motion] + 0.1 * rng.random((count, 8))
    body = np.column_stack([0.2 + 0.6 * is_low, 0 * is_low]) + rng.normal(0, 0.03, (count, 2))
    positions = np.column_stack([rng.integers(n_frames, size=count), 60 * body + [20, 80]])
    return ab.Features(
        positions, descriptors, (n_frames, 120, 160), body=body if with_body else None
    )


def labelled(first_seed=0, each=4, n_classes=3, **options):
    labels = np.repeat(np.arange(n_classes), each)
    return [acted(label, first_seed + i, **options) for i, label in enumerate(labels)], labels


@pytest.mark.parametrize("name", ab.MSPCLGSR.baselines)
def test_each_baseline_learns_what_it_can_see_and_is_saved(name, tmp_path):
    model = ab.MSPCLGSR(**SMALL, **ab.MSPCLGSR.baselines[name]).fit(*labelled())
    clips, labels = labelled(100, each=8)
    predicted = model.predict(clips)
    np.testing.assert_array_equal(predicted == 2, labels == 2)
    assert (predicted == labels).all() == (name not in ("VQ", "SC", "LLC"))
    model.save(tmp_path / "model.npz")
    for copy in (ab.load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(
            copy.predict_proba(clips[::5]), model.predict_proba(clips[::5])
        )


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"criterion": "min_re"}, {}),
        ({"n_projections": None, "n_components": None, "normalisation": "sum"}, {}),
        ({}, {"with_body": False}),
        ({}, {"n_frames": 3, "count": 12}),
        ({}, {"n_frames": 20_000, "count": 9000, "each": 1}),
        ({"n_atoms": 500, "class_atoms": 600}, {"each": 1, "n_classes": 2}),
        ({"max_class_windows": 50}, {"each": 60, "n_classes": 2, "n_frames": 10, "count": 20}),
    ],
)
def test_unusual_settings_and_clips_work(settings, options):
    model = ab.MSPCLGSR(**SMALL | settings).fit(*labelled(**options))
    assert model.score(*labelled(500, **options | {"each": 2})) == 1


def test_results_do_not_depend_on_threads_or_on_what_is_held_in_memory(monkeypatch):
    clips, labels = labelled()
    model = ab.MSPCLGSR(**SMALL | {"calibrate": True}, n_jobs=1)
    expected = model.fit(clips, labels).predict_proba(clips)
    assert expected[np.arange(len(labels)), labels].min() > 0.5
    monkeypatch.setattr(coding, "MEMORY_BUDGET", 0)
    stored = [StoredFeatures(clip.load, len(clip)) for clip in clips]
    lazy = clone(model).set_params(n_jobs=3).fit(stored, labels)
    assert isinstance(lazy.stages_["codes"].transform(stored)[0], StoredFeatures)
    np.testing.assert_array_equal(lazy.predict_proba(stored), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_codes_sum_to_one_at_each_scale(dtype):
    clips = [replace(c, descriptors=(200 * c.descriptors).astype(dtype)) for c in labelled()[0]]
    coder = ab.PositionCoder(n_atoms=10, n_neighbours=3).fit(clips)
    codes, empty = coder.transform([clips[0], clips[0].take([])])
    weights = codes.weights.toarray().reshape(60, 4, 10)
    np.testing.assert_allclose(weights.sum(axis=2), 1, atol=1e-5)
    assert (np.count_nonzero(weights, axis=2) == 3).all() and (np.diff(codes.times) >= 0).all()
    assert ab.SubVolumes().fit([codes]).transform([empty])[0].shape == (0, 40)
    with pytest.raises(ab.InputError, match="length 8"):
        coder.transform([replace(clips[0], descriptors=clips[0].descriptors[:, :5])])


def travelling(label, way, seed):
    clip = acted(label, seed)
    clip.positions[:, 2] += 2 * way * (clip.positions[:, 0] - 15)
    mirror = np.arange(8)[::-1].copy()
    descriptors = clip.descriptors[:, mirror] if way < 0 else clip.descriptors
    return replace(clip, descriptors=descriptors, body=clip.body * [1, way], mirror=mirror)


def test_both_ways_share_atoms_unless_the_way_is_the_class():
    plan = [(label, 1) for label in (0, 0, 2, 2)]
    clips = [travelling(label, way, i) for i, (label, way) in enumerate(plan)]
    model = ab.MSPCLGSR(**SMALL).fit(clips, [0, 0, 2, 2])
    left, right = model.stages_["codes"].transform([travelling(0, way, 9) for way in (-1, 1)])
    np.testing.assert_allclose(left.weights.toarray(), right.weights.toarray())
    ways = np.tile([-1, 1], 6)
    clips = [travelling(0, way, i) for i, way in enumerate(ways)]
    for count in (2, 4):
        model.fit(clips[:count], ways[:count])
        assert not model.stages_["codes"].faces_right_ and model.score(clips[4:], ways[4:]) == 1


@pytest.mark.parametrize(("pooling", "normalisation"), [("max", "l2"), ("sum", "sum")])
def test_pooling_matches_the_definition(pooling, normalisation):
    rng = np.random.default_rng(0)
    weights = (rng.normal(size=(9, 6)) * (rng.random((9, 6)) < 0.6)).astype(np.float32)
    times, body = np.float32([0, 1, 1, 3, 4, 16, 17, 19, 19]), rng.uniform(-0.5, 1, (9, 2))
    codes = Codes(sparse.csr_array(weights), times, body, 20)
    stage = ab.SubVolumes(window_frames=(5, 50), pooling=pooling, normalisation=normalisation)
    (found,) = stage.set_params(pyramid_levels=2).fit_transform([codes])
    members = {tuple((times >= t) & (times < t + 5)) for t in range(16)} - {(False,) * 9}
    quarter = 2 * (body[:, 0] >= 0.5) + (body[:, 1] >= 0)
    spread = np.hstack([abs(weights), *(abs(weights) * (quarter == q)[:, None] for q in range(4))])
    expected = np.array([getattr(np, pooling)(spread[list(m)], 0) for m in [*members, (True,) * 9]])
    expected /= np.linalg.norm(expected, {"l2": 2, "sum": 1}[normalisation], 1, keepdims=True)
    assert found.shape == expected.shape
    assert np.abs(found[:, None] - expected).max(axis=2).min(axis=0).max() < 1e-6


def test_windows_are_bounded_and_spread_over_a_long_clip():
    windows = ab.SubVolumes(window_frames=10, max_windows=4).windows(np.arange(8000.0), 8000)
    np.testing.assert_allclose(windows[:, 0], [1000, 3000, 5000, 7000], atol=10)
    np.testing.assert_array_equal(np.diff(windows), 10)


def test_projection_keeps_lengths():
    windows = np.random.default_rng(0).random((20, 1000))
    (short,) = ab.RandomProjection().fit_transform([windows])
    assert short.shape == (20, 400)
    np.testing.assert_allclose(np.linalg.norm(short, axis=1), np.linalg.norm(windows, axis=1), 0.2)


def window_groups(count=12):
    rng, labels = np.random.default_rng(0), np.arange(count) % 3
    return [np.eye(12)[label] + rng.normal(0, 0.15, (4, 12)) for label in labels], labels


@pytest.mark.parametrize("kind", [ab.LGSR, ab.SRC, ab.WindowVote])
def test_classifiers_take_empty_clips_and_classes_and_ignore_scale(kind):
    clips, labels = window_groups()
    model = kind().fit([*clips[3:], np.zeros((0, 12))], [*labels[3:], 3])
    scores = model.class_scores([*clips[:3], np.zeros((0, 12)), np.zeros((2, 12))])
    assert scores[:3].argmax(axis=1).tolist() == [0, 1, 2] and not scores[3:].any()
    small = kind().fit([clip / 1024 for clip in clips[3:]], labels[3:])
    np.testing.assert_allclose(small.class_scores([clips[0] / 1024]), scores[:1, :3], atol=1e-3)
    for bad, message in [(np.ones((2, 5)), "length 12"), (np.full((2, 12), np.nan), "NaN")]:
        with pytest.raises(ab.InputError, match=message):
            model.predict([bad])


@pytest.mark.parametrize("sizes", [(3, 30), (3, 30, 30, 30)])
def test_lgsr_finds_a_rare_class_and_the_others_keep_theirs(sizes):
    rng = np.random.default_rng(0)
    means = 0.5 + 0.5 * rng.normal(size=(len(sizes), 100))
    y, truth = (np.repeat(np.arange(len(sizes)), n) for n in (sizes, 30))
    train, test = (
        [means[k] + 0.7 * rng.normal(size=100) + rng.normal(size=(8, 100)) for k in each]
        for each in (y, truth)
    )
    plain, balanced = (
        ab.LGSR(class_atoms=90, criterion="min_re", balance=b).fit(train, y).predict(test) == truth
        for b in (False, True)
    )
    assert plain[truth == 0].mean() < 0.2 and balanced[truth == 0].mean() > 0.6
    assert balanced[truth > 0].mean() > 0.9


def test_the_criteria_match_their_definitions():
    atoms = [np.float32([[2, 0]]), np.float32([[0, 1]])]
    model = ab.SRC(sparsity=0.125).fit(atoms, [0, 1])
    window = np.float32([[4, 3]])  # the penalty is 1, so the codes are 7/4 and 2
    errors = np.hypot([0.5, 4], [3, 1])
    wires = [1.75, 2] / errors
    np.testing.assert_allclose(
        model.class_scores([window])[0], 5 * wires / (5 * wires.sum() + 1), 1e-5
    )
    model.set_params(criterion="min_re")
    np.testing.assert_allclose(model.class_scores([window])[0], 1 - errors / 5, 1e-5)


@pytest.mark.parametrize("kind", [ab.LGSR, ab.SRC])
def test_cross_validation_picks_the_best_sparsity_on_whole_groups(kind):
    clips, labels = window_groups(15)
    assert kind(sparsity="cv").fit(clips, labels).sparsity_ == kind.sparsity
    assert kind(sparsity="cv").fit(clips[:2], labels[:2]).sparsity_ == kind.sparsity
    # Labels that only a clip's own group reveals: nothing can be learned about a held-out group.
    groups, labels = np.arange(24) // 2, np.arange(24) // 2 % 2
    twins = list(np.random.default_rng(0).normal(size=(12, 3, 30))[groups])
    model = kind(sparsity="cv").fit(twins, labels, groups)
    assert tuple(model.cv_accuracies_) == lgsr.SPARSITIES
    assert model.cv_accuracies_[model.sparsity_] == max(model.cv_accuracies_.values()) < 0.9


@pytest.mark.parametrize(
    "bad",
    [
        {"coding": "pca"},
        {"position_scales": []},
        {"n_atoms": 10**7},
        {"window_frames": (5, 0)},
        {"pooling": "mean"},
        {"classifier": "svm"},
        {"sparsity": "auto"},
        {"sparsity": 1},
        {"n_projections": 0},
    ],
)
def test_bad_parameters_are_refused_before_any_clip_is_read(bad):
    with pytest.raises(ab.InputError, match=next(iter(bad))):
        ab.MSPCLGSR(**bad).fit(["missing.mp4"] * 2, [0, 1])


@pytest.mark.parametrize(
    "model",
    [
        ab.MSPCLGSR(**SMALL),
        ab.MSPCLGSR(**SMALL, extractor="harris3d+sift3d"),
        ab.DSTBoE(n_words=20, calibrate=False, extractor="dollar+stoe"),
    ],
    ids=["own parts", "harris3d+sift3d into MSPC-LC", "dollar+stoe into D-STBoE"],
)
def test_the_parts_mix_on_video(model):
    data = ab.demo_dataset(n_people=4, actions=["wave", "walk left", "walk right"])
    assert ab.evaluate(model, data).mean_class_accuracy > 0.8
    has_body = model.make_extractor().extract(data.clips[0]).body is not None
    assert has_body == isinstance(model, ab.MSPCLGSR)
