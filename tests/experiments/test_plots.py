"""Plots, and the displays built from them."""

import io
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

import actionboe as ab
from actionboe.core.drawing import blank_figure, save_figure
from actionboe.core.fonts import picture_font
from actionboe.experiments.plots import confusion_size, plot_confusion, plot_sweep
from actionboe.features.plots import plot_points
from actionboe.video import animation as display
from footage import SMALL_METHODS

AWKWARD = ["$\\notacommand$", "<script>x</script>", "_hidden"]


@pytest.fixture
def ax():
    return blank_figure((6, 4)).add_subplot()


def evaluation_of(classes, pairs):
    rows = [{"label": label, "predicted": predicted} for label, predicted in pairs]
    return ab.Evaluation(0.5, (0.4, 0.6), "folds", "M", {}, 0, {}, {}, classes, [], rows)


def sweep_of(**columns):
    table = pd.DataFrame(columns)
    table = table.assign(low=0.1, high=0.9)
    table.attrs["grid"] = [name for name in columns if name != "mean_class_accuracy"]
    return table


def test_confusion_has_true_classes_in_rows_and_shows_unlabelled_clips(ax):
    plot_confusion(evaluation_of(["a", "b"], ["aa", "ab", "ab", ("a", None), "bb"]), ax)
    assert ax.images[0].get_array().tolist() == [[0.25, 0.5, 0.25], [0, 1, 0]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "(no label)"]
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == "2"


def test_fifty_class_names_do_not_overlap():
    classes = [f"PommelHorse{i}" for i in range(50)]
    figure = blank_figure(confusion_size(50))
    ax = plot_confusion(
        evaluation_of(classes, zip(classes, classes, strict=True)), figure.add_subplot()
    )
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 50
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_users_text_is_neither_mathtext_nor_html(ax):
    html = evaluation_of(AWKWARD, zip(AWKWARD, AWKWARD[::-1], strict=True))._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    plot_sweep(sweep_of(a=AWKWARD, b=AWKWARD, mean_class_accuracy=0.5), ax=ax)
    ax.figure.draw_without_rendering()  # mathtext would fail here
    assert [text.get_text() for text in ax.get_legend().get_texts()][1:] == AWKWARD[1:]


def test_sweep_lines_average_seeds_and_keep_none_as_a_setting(ax):
    result = sweep_of(
        k=[9, 3, 9, 3, 9, 3],
        size=pd.Series([8, 8, 8, 8, None, None], dtype=object),
        mean_class_accuracy=[0.2, 0.4, 0.4, 0.6, 0.7, 0.8],
    )
    lines = plot_sweep(result, ax=ax).lines
    assert np.allclose(
        [line.get_xydata() for line in lines], [[[3, 50], [9, 30]], [[3, 80], [9, 70]]]
    )
    ax.clear()
    plot_sweep(result, "size", ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["8", "None"]
    with pytest.raises(ab.InputError, match="x must be one of k, size"):
        plot_sweep(result, "kernel", ax)


def test_features_are_scaled_to_the_video_that_they_are_drawn_on(ax):
    video = ab.Video(np.zeros((40, 240, 320), np.uint8), fps=50)
    features = ab.Features([[10, 30, 100], [10, 0, 0], [2, 5, 5]], np.ones((3, 1)), (20, 120, 160))
    plot_points(video, features, 20, ax)
    assert ax.collections[0].get_offsets().tolist() == [[200.5, 60.5], [0.5, 0.5]]
    with pytest.raises(ab.InputError, match="points must be"):
        plot_points(video, [[1, 2]], ax=ax)


def test_play_draws_a_point_at_its_time_and_place():
    frames = np.arange(50, dtype=np.uint8)[:, None, None] * np.full((480, 960), 5, np.uint8)
    animation = ab.play(frames, [[30, 120, 800]])
    pictures = ImageSequence.Iterator(Image.open(io.BytesIO(animation.png)))
    colours = np.array([np.asarray(picture.convert("RGB"), int) for picture in pictures])
    assert colours.shape == (25, 120, 240, 3)
    marked = np.argwhere(colours[..., 0] - colours[..., 2] > 100)
    assert marked.mean(axis=0) == pytest.approx([15, 30, 200], abs=0.6)


def test_displays_are_bounded_and_say_when_they_are_cut():
    noise = np.random.default_rng(0).integers(0, 256, (300, 240, 240), np.uint8)
    assert len(ab.play(noise).png) <= display.MAX_BYTES
    assert "the first 8.0 s" in ab.Video(noise[:, :8, :8])._repr_html_()
    assert "the first" not in ab.Video(noise[:1])._repr_html_()
    for count in (0, 200_000):
        features = ab.Features(np.ones((count, 3)), np.ones((count, 1)), (9, 9, 9))
        assert 1000 < len(features._repr_html_()) < 200_000


def test_saving_checks_the_suffix_and_never_loads_pyplot(tmp_path, ax):
    with pytest.raises(ab.InputError, match="the suffix"):
        save_figure(ax, tmp_path / "a.docx")
    script = f"""
import sys
from actionboe.core.drawing import blank_figure, save_figure
from actionboe.experiments import plots
from actionboe.video import animation
assert "matplotlib" not in sys.modules
save_figure(blank_figure((1, 1)), {str(tmp_path / "a.PDF")!r})
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [file.read_bytes()[:4] for file in tmp_path.iterdir()] == [b"%PDF"]


def test_each_interval_is_a_bar_of_its_own_inside_the_axes(ax):
    plot_sweep(sweep_of(k=[1, 2] * 3, kind=list("aabbcc"), mean_class_accuracy=0.5), ax=ax)
    places = [
        bars.get_transform().transform(bar)[0, 0]
        for bars in ax.collections
        for bar in bars.get_segments()
    ]
    assert len(places) == 6 and np.diff(np.sort(places)).min() > 3
    assert ax.get_ylim()[0] < 10 and ax.get_ylim()[1] > 90
    assert ax.get_xlim()[0] < 1 and 2 < ax.get_xlim()[1] < 3


def test_saved_figures_are_fit_for_print(tmp_path, ax):
    plot_sweep(sweep_of(n_words=[1, 2] * 2, kind=list("aabb"), mean_class_accuracy=0.5), ax=ax)
    save_figure(ax, tmp_path / "a.png", width="column")
    save_figure([ax], tmp_path / "a.pdf")
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width == 1020 and picture.info["dpi"] == pytest.approx((300, 300), 0.01)
    assert b"Type3" not in (tmp_path / "a.pdf").read_bytes()
    assert ax.get_xlabel() == "words in each dictionary" and ax.xaxis.label.get_fontsize() == 8
    assert ax.get_position().width > 0.75, "the legend has made way"


def test_a_figure_replaces_ours_and_never_the_users(tmp_path, ax):
    for _ in range(2):
        save_figure(ax, tmp_path / "a.png", 20)
    (tmp_path / "a.png").write_bytes(b"mine")
    with pytest.raises(ab.InputError, match="would be overwritten"):
        save_figure(ax, tmp_path / "a.png", 20)
    save_figure(ax, tmp_path / "a.png", 20, overwrite=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_labels_get_a_font_that_has_them(tmp_path, ax):
    if picture_font("跑步", 12).getname()[0] == "DejaVu Sans":
        pytest.skip("needs a font with Chinese characters")
    plot_confusion(evaluation_of(["跑步", "wave"], [("跑步", "wave"), ("wave", "wave")]), ax)
    ax.figure.draw_without_rendering()
    save_figure(ax, tmp_path / "a.pdf")
    shapes = {bytes(picture_font("跑步 wave", 12).getmask(character)) for character in "跑步"}
    assert len(shapes) == 2 and picture_font("wave é", 12).getname()[0] == "DejaVu Sans"


def test_play_sets_a_list_side_by_side_and_keeps_a_list_of_frames_as_one_clip():
    clips = [np.full((10, 40, 50), shade, np.uint8) for shade in (0, 128, 200)]
    animation = ab.play(clips, captions="abc", columns=2)
    picture = np.asarray(Image.open(io.BytesIO(animation.png)).convert("L"), int)
    assert picture[[20, 20, 80], [20, 80, 20]] == pytest.approx([0, 128, 200], abs=8)
    assert animation.captions == ("a", "b", "c") and picture[41:54, :12].min() < 100
    assert ab.play(list(clips[0])).png == ab.play(clips[0]).png
    with pytest.raises(ab.InputError, match="as long as the 3 clips"):
        ab.play(clips, captions=["a"])


def test_mistakes_play_with_their_margins_the_surest_first(demo, tmp_path):
    labels = demo.labels.copy()
    labels[[0, 1]] = labels[[1, 0]]
    result = ab.evaluate(SMALL_METHODS["dense"], ab.Dataset(demo.clips, labels, demo.groups))
    rows = zip(result.predictions, result.margins, strict=True)
    wrong = sorted(((m, r) for r, m in rows if r["label"] != r["predicted"]), key=lambda p: -p[0])
    captions = result.mistakes().captions
    assert len(captions) == len(wrong) >= 2
    for caption, (margin, row) in zip(captions, wrong, strict=True):
        assert caption.startswith(f"{row['label']} → {row['predicted']}\n")
        assert caption.endswith(f"margin {margin:.2f}") and margin > 0
    result.save(tmp_path / "result.json")
    assert ab.Evaluation.load(tmp_path / "result.json").mistakes() == result.mistakes()
    assert evaluation_of("ab", ["aa", "bb"]).mistakes() is None
