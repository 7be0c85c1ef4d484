"""Looking inside fitted models, on clips in which each class is one blinking shape."""

import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

import actionboe as ab
from actionboe.core.drawing import blank_figure

SHADES = {"dark": 0, "light": 255}


def blink(shade, t, y, x):
    frames = np.full((30, 120, 160), 100, np.uint8)
    frames[t - 1 : t + 2, y - 5 : y + 6, x - 5 : x + 6] = shade
    return ab.Video(frames)


def describe(frames):
    """One feature in the middle of the blink, which tells its shade."""
    frames = getattr(frames, "frames", frames)
    place = np.argwhere(frames != 100).mean(axis=0)
    shade = frames[tuple(place.astype(int))] / 255
    return place[None], np.array([[shade, 1 - shade, place[2] / 1000]])


def colours(animation):
    pictures = ImageSequence.Iterator(Image.open(io.BytesIO(animation.png)))
    return np.array([np.asarray(picture.convert("RGB"), int) for picture in pictures])


@pytest.fixture(scope="module")
def inside():
    clips = [blink(shade, 14, 60, x) for shade in SHADES.values() for x in (10, 80, 86)]
    data = ab.Dataset(clips, np.repeat(list(SHADES), 3))
    settings = {"n_words": 1, "n_components": None, "cube_size": 20, "unit": "percent"}
    model = ab.DSTBoE(extractor=describe, calibrate=False, **settings)
    return ab.Vocabulary(model.fit(data), data)


def test_each_class_is_told_by_its_own_word(inside):
    assert inside.telling_words().to_numpy().tolist() == [["dark", 0, 1, 0], ["light", 1, 1, 0]]
    captions = inside.play_telling_words().captions
    assert captions == ("dark\nword 0\n100%, others 0%", "light\nword 1\n100%, others 0%")


def test_a_words_patches_are_centred_on_its_points_even_at_the_border(inside):
    animation = inside.word(1)
    assert [caption.split("\n")[0] for caption in animation.captions] == ["light"] * 3
    centres = colours(animation)[:, 48, 48::102, 0]
    assert centres.shape[1] == 3 and (centres.max(axis=0) == 255).all()
    assert (centres[0] < 110).all(), "and they move"


def test_an_expression_is_its_word_and_a_neighbour_from_its_cube(inside):
    pairs = [inside.expression(i).captions for i in inside.expressions_of(0)]
    assert [[c.split("\n")[2][:6] for c in pair] for pair in pairs] == [
        ["clip 1", "clip 1"],
        ["clip 1", "clip 2"],
    ]


def test_a_cube_is_drawn_where_and_when_its_word_lies(inside):
    pictures = colours(inside.cubes(blink(0, 4, 20, 30)))
    _, y, x = np.argwhere((pictures[..., 1] > 200) & (pictures[..., 2] < 60)).T
    assert [y.min(), y.max(), x.min(), x.max()] == pytest.approx([48, 72, 64, 96], abs=1)
    assert not (pictures[0, ..., 1] - pictures[0, ..., 2] > 100).any()


def test_patches_of_files_are_those_of_their_frames(demo):
    model = ab.DSTBoE(n_words=4, n_components=8, calibrate=False).fit(demo)
    videos = [ab.read_video(clip) for clip in demo.clips]
    first, second = (
        ab.Vocabulary(model, ab.Dataset(clips, demo.labels)).word(2, 3)
        for clips in (demo.clips, videos)
    )
    assert first.captions == second.captions
    assert np.abs(colours(first) - colours(second)).mean() < 1


def test_what_cannot_be_shown_is_refused(inside):
    with pytest.raises(ab.InputError, match="word must be a whole number from 0 to 1"):
        inside.word(2)
    with pytest.raises(ab.InputError, match="no PositionCoder"):
        ab.plot_atoms(inside.model)
    with pytest.raises(ValueError, match="not fitted"):
        ab.Vocabulary(ab.DSTBoE(), [])


def test_atoms_lie_where_their_points_do_and_grow_with_a_classs_use():
    rng, spots = np.random.default_rng(0), {"head": (0.1, 0.0), "foot": (0.9, -0.2)}
    clips = [
        ab.Features(rng.random((30, 3)) * 9, rng.random((30, 4)), (10, 10, 10), body=body)
        for spot in spots.values()
        for body in spot + rng.normal(0, 0.01, (2, 30, 2))
    ]
    data = ab.Dataset(clips, np.repeat(list(spots), 2))
    model = ab.MSPCLGSR(n_atoms=12, n_neighbours=2, classifier="knn", calibrate=False).fit(data)
    for ax in ab.plot_atoms(model, data, blank_figure((4, 3)).add_subplot()):
        (atoms,) = ax.collections
        centre = np.average(atoms.get_offsets(), axis=0, weights=atoms.get_sizes())
        assert centre[::-1].tolist() == pytest.approx(spots[ax.get_title()], abs=0.05)
    assert len(ab.plot_atoms(model, ax=blank_figure((4, 3)).add_subplot())) == 4
