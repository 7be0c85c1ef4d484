"""Each learned stage's equation as a user's function: the paper's gives the built-in answer."""

from functools import partial

import numba
import numpy as np
import pytest

import actionboe as ab
import naive
from actionboe.classifiers.lgsr import max_wire, min_re
from actionboe.encoding.cubes import in_cube
from actionboe.encoding.expressions import soft_assignment
from footage import toy_features

DATA, UNSEEN = toy_features(), toy_features(n_groups=7).clips[-3:]
dstboe = partial(ab.DSTBoE, n_words=10, cube_size=20, calibrate=False)
mspc = partial(ab.MSPCLGSR, n_atoms=12, class_atoms=10, n_projections=20, calibrate=False)


def answers(model):
    return model.fit(DATA).predict_proba(UNSEEN)


def nearest(costs):
    return np.arange(costs.shape[1]) == costs.argmin(axis=1)[:, None]


@pytest.mark.parametrize(
    ("method", "name", "built_in", "same", "other"),
    [
        (dstboe, "neighbours", "cube", in_cube, partial(in_cube, cube_size=5)),
        (dstboe, "assignment", "hard", nearest, soft_assignment),
        (mspc, "locality_weights", None, numba.njit(lambda d: d), np.square),
        (mspc, "block_weights", None, lambda d: d, np.square),
        (mspc, "pooling", "max", lambda codes: codes.max(axis=0), lambda codes: codes.min(axis=0)),
        (partial(mspc, pyramid_levels=2), "pooling", "sum", lambda c: c.sum(0), lambda c: c.max(0)),
        (mspc, "criterion", "max_wire", max_wire, min_re),
    ],
)
def test_a_function_takes_the_equations_place(method, name, built_in, same, other):
    expected = answers(method(**{name: built_in}))
    np.testing.assert_allclose(answers(method(**{name: same})), expected, atol=1e-4)
    assert np.abs(answers(method(**{name: other})) - expected).max() > 1e-3


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (dstboe(neighbours=lambda w, p: in_cube(w, p).T), r"neighbours function .* \(10, 240\)"),
        (dstboe(neighbours=lambda w, p: w @ p.T), "must return booleans"),
        (dstboe(assignment=lambda costs: -costs), "below 0"),
        (dstboe(assignment=lambda costs: costs.argmin(axis=1)), "assignment function"),
        (dstboe(assignment="fuzzy"), "a function or one of hard, soft"),
        (mspc(locality_weights=lambda d: d * np.nan), "NaN"),
        (mspc(locality_weights=np.square, coding="vq"), "needs coding"),
        (mspc(block_weights=np.square, classifier="src"), "needs LGSR"),
        (mspc(criterion=min_re, classifier="knn"), "no use for"),
        (mspc(pooling=np.max), "pooling function max"),
        (mspc(criterion=lambda errors, norms: errors.argmin()), r"shape \(3,\)"),
    ],
)
def test_wrong_or_unused_functions_get_clear_errors(model, message):
    with pytest.raises(ab.InputError, match=message):
        answers(model)


@pytest.mark.parametrize("assignment", ["hard", "soft"])
def test_a_subclasss_costs_are_used(assignment):
    class Reversed(ab.Expressions):
        def costs(self, features):
            return super().costs(features)[:, ::-1]

    worded = ab.Codebook(n_words=4).fit_transform(DATA.clips, DATA.labels)
    ours, theirs = (
        kind(assignment=assignment, neighbours=0).fit(worded).transform(UNSEEN).toarray()
        for kind in (ab.Expressions, Reversed)
    )
    np.testing.assert_allclose(theirs, ours[:, ::-1], atol=1e-2)


def test_soft_assignment_follows_the_costs():
    worded = ab.Codebook(n_words=4).fit_transform(DATA.clips, DATA.labels)
    stage, clip = ab.Expressions(assignment="soft", n_shared=64, softness=0.5), UNSEEN[0]
    words, neighbours = stage.fit(worded).vectors_[stage.pairs_.T]
    costs = sum(naive.squared_distances(clip.descriptors, each) for each in (words, neighbours))
    np.testing.assert_allclose(stage.costs(clip), costs, rtol=1e-3)
    weights = np.exp(-2 * costs / costs.min(axis=1, keepdims=True))
    expected = (weights / weights.sum(axis=1, keepdims=True)).sum(axis=0)
    np.testing.assert_allclose(stage.transform([clip]).toarray()[0], expected, atol=1e-3)


@pytest.mark.parametrize(("ways", "weight"), [(("left", "right"), 0), (("sway", "sway"), 0.5)])
def test_mirror_images_count_unless_they_would_confuse_two_classes(ways, weight):
    def moving(seed, axes):
        frames = np.full((24, 40, 64), 60, np.uint8)
        for t, frame in enumerate(frames):
            top, left = 6 + seed + abs(t % 8 - 4) * 3, 4 + seed + 2 * t
            frame[top : top + 8, left : left + 8] = 220
        return np.flip(frames, axes)

    clips = [moving(seed, axes) for seed in range(3) for axes in (2, (), (1, 2), 1)]
    labels = [ways[0], ways[1], f"{ways[0]} up", f"{ways[1]} up"] * 3
    model = ab.DSTBoE(height=40, calibrate=False).fit(clips[:8], labels[:8])
    assert model.stages_["expressions"].mirror_weight_ == weight
    assert model.score(clips[8:], labels[8:]) == 1
