from dataclasses import replace

import numpy as np
import pytest

import actionboe as ab
import naive
from actionboe.encoding import expressions
from actionboe.encoding.pca import principal_axes
from actionboe.features.features import StoredFeatures
from footage import toy_features

DATA = toy_features()


@pytest.fixture(scope="module")
def worded():
    return ab.Codebook(n_words=10).fit_transform(DATA.clips, DATA.labels)


@pytest.mark.parametrize("count", [0, 1, 300])
def test_densities_match_their_twin_with_points_on_faces(count):
    rng = np.random.default_rng(0)
    centres, points = rng.integers(0, 9, (20, 3)), rng.integers(0, 9, (2 * count, 3))[::2]
    expected = naive.in_cubes(centres, points, 4).sum(axis=1)
    assert np.array_equal(ab.cube_densities(centres, points, 4), expected)


@pytest.mark.parametrize("unit", ["percent", "voxels"])
@pytest.mark.parametrize("anchor", ["member", "mean"])
def test_each_word_is_paired_with_its_own_class_inside_its_cube(worded, unit, anchor):
    stage = ab.Expressions(cube_size=12, unit=unit, anchor=anchor).fit(worded)
    for word in range(30):
        dictionary = worded.dictionaries[word // 10]
        places = dictionary.voxels if unit == "voxels" else 100 * dictionary.positions
        mine = np.flatnonzero(dictionary.members == word % 10)
        distances = naive.squared_distances(
            dictionary.descriptors[mine], dictionary.words[[word % 10]]
        )
        centre = places[mine].mean(axis=0) if anchor == "mean" else places[mine[distances.argmin()]]
        expected = dictionary.descriptors[naive.in_cubes(centre[None], places, 12)[0]]
        partners = stage.vectors_[stage.pairs_[stage.pairs_[:, 0] == word, 1]]
        assert stage.densities_[word] == len(expected)
        assert np.array_equal(
            partners, expected if len(expected) else dictionary.words[[word % 10]]
        )


@pytest.mark.parametrize(
    "parameters",
    [{"cube_size": 25}, {"neighbours": 0}, {"neighbours": 4}, {"position_weight": 2.0}],
)
def test_histograms_match_their_twin(worded, parameters):
    stage, clip = ab.Expressions(**parameters).fit(worded), toy_features(n_groups=7).clips[-1]
    descriptors = clip.descriptors
    if stage.position_weight:
        descriptors = np.hstack([descriptors, 2 * (clip.positions + 0.5) / clip.shape])
    expected = naive.expression_histogram(descriptors, *stage.vectors_[stage.pairs_.T])
    found = stage.transform([clip, clip.take(slice(0))]).toarray()
    assert np.array_equal(found, [expected, 0 * expected])


def test_the_baselines_have_fixed_sizes(worded):
    assert len(ab.Expressions(neighbours=0).fit(worded).pairs_) == 30
    assert len(ab.Expressions(neighbours=4).fit(worded).pairs_) == 120


def test_one_dictionary_ignores_labels_and_small_classes_get_fewer_words():
    (shared,) = ab.Codebook(n_words=10, class_specific=False).fit(DATA.clips).words_
    assert len(shared) == 10
    words = ab.Codebook().fit([DATA.clips[0].take(slice(1)), DATA.clips[1]], ["a", "b"]).words_
    assert [len(each) for each in words] == [1, 20]


@pytest.mark.parametrize(
    ("sizes", "taken"), [((5, 5, 40), [5, 5, 15]), ((20, 20, 40), [20] * 3), ((40,) * 3, [30] * 3)]
)
def test_large_classes_take_fewer_points_beside_small_ones(sizes, taken):
    clips = [DATA.clips[0].take(slice(size)) for size in sizes]
    worded = ab.Codebook(max_points=30).fit_transform(clips, [0, 1, 2])
    assert [len(dictionary.members) for dictionary in worded.dictionaries] == taken


def test_too_many_expressions_are_refused(worded, monkeypatch):
    monkeypatch.setattr(expressions, "MAX_EXPRESSION_VALUES", 10_000)
    with pytest.raises(ab.InputError, match="the limit"):
        ab.Expressions(cube_size=200).fit(worded)


def test_root_frequencies():
    roots = ab.RootFrequencies().transform(np.array([[9, 16, 0], [0, 0, 0]])).toarray()
    np.testing.assert_allclose(roots, [[0.6, 0.8, 0], [0, 0, 0]])


@pytest.mark.parametrize(("size", "count"), [(20, 6), (700, 6), (600, 30)])
def test_principal_axes_match_the_singular_vectors(size, count):
    rng = np.random.default_rng(0)
    points = np.float32(rng.normal(size=(800, size)) * 0.8 ** np.arange(size) + 5)
    mean, projection = principal_axes(points, count, 1.0, rng)
    projection = projection[:, :6]
    expected = np.linalg.svd(points - mean, full_matrices=False)[0][:, :6] * np.sqrt(800)
    np.testing.assert_allclose(np.abs((points - mean) @ projection), np.abs(expected), atol=0.01)


@pytest.mark.parametrize("count", [1, 6, 7, 20])
def test_shortened_descriptors_mirror_as_the_long_ones_do(count):
    mirror = np.r_[4:8, :4, 8:11]
    long = np.random.default_rng(0).random((200, 11)) * np.arange(1, 12)
    ahead, flipped = (
        ab.Features(np.zeros((200, 3)), each, (9, 9, 9), mirror=mirror)
        for each in (long, long[:, mirror])
    )
    ahead, flipped = ab.RootPCA(n_components=count).fit([ahead]).transform([ahead, flipped])
    assert np.linalg.matrix_rank(ahead.descriptors) == min(count, 11)
    np.testing.assert_allclose(ahead.descriptors[:, ahead.mirror], flipped.descriptors, atol=1e-4)


@pytest.mark.parametrize("position_weight", [0, 2])
@pytest.mark.parametrize("assignment", ["hard", "soft"])
def test_the_mirror_image_counts_with_its_weight(position_weight, assignment):
    clip = DATA.clips[0]
    mirror = np.arange(clip.descriptors.shape[1])[::-1]
    positions = np.c_[clip.positions[:, :2], clip.shape[2] - 1 - clip.positions[:, 2]]
    flipped = ab.Features(positions, clip.descriptors[:, mirror], clip.shape)
    clips = [replace(each, mirror=mirror) for each in DATA.clips]
    stage = ab.Expressions(
        mirror_weight=0.25, position_weight=position_weight, assignment=assignment
    ).fit(ab.Codebook(n_words=10).fit_transform(clips, DATA.labels))
    both, ahead, back = stage.transform([replace(clip, mirror=mirror), clip, flipped]).toarray()
    np.testing.assert_allclose(both, ahead + 0.25 * back, atol=1e-3)
    assert not np.allclose(ahead, back)


@pytest.mark.parametrize(("points", "read"), [(300, 60), (20, 100), (5, 200)])
def test_a_large_class_gives_its_points_from_no_more_clips_than_it_takes(points, read):
    rng, loads = np.random.default_rng(0), []
    clip = ab.Features(rng.random((points, 3)), rng.random((points, 4)), (9, 9, 9))
    clips = [StoredFeatures(lambda: loads.append(1) or clip, points) for _ in range(400)]
    worded = ab.Codebook(n_words=2, max_points=2000).fit_transform(clips, np.arange(400) % 2)
    assert len(loads) == 2 * read
    assert [len(each.members) for each in worded.dictionaries] == [min(2000, 200 * points)] * 2
