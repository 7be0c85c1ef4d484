import json
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import actionboe as ab
from actionboe.core.drawing import blank_figure
from actionboe.encoding import codebook
from actionboe.papers import audit_figures as figures_audit
from actionboe.papers import figures
from actionboe.papers.figures import FIGURES, read_numbers
from footage import toy_features

LABELS = ["=1+1", "$\\oops$", "007", "NA"]


@pytest.fixture(scope="module")
def data():
    demo = ab.demo_dataset(n_people=4, actions=["bend", "jump", "punch", "walk left"], seconds=1.2)
    return ab.Dataset(demo.clips, np.repeat(LABELS, 4), demo.groups, name="$\\mine$")


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    ab.write_figures(data, folder, quick=True, dpi=40)
    return folder


def forbid_computing(monkeypatch, name, error=AssertionError):
    def compute(study):
        raise error("not computed")

    monkeypatch.setitem(FIGURES, name, replace(FIGURES[name], numbers=compute))


def noise_study(**options):
    """Each group has descriptors of its own, and a label that says nothing about them."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(24), 3)
    clips = [
        ab.Features(rng.uniform(0, 99, (30, 3)), centre + rng.random((30, 32)), (100, 100, 100))
        for centre in rng.uniform(0, 3, (24, 32))[groups]
    ]
    return ab.Study(ab.Dataset(clips, groups % 3, groups, folds=groups // 6), **options)


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_is_written_with_its_numbers(folder, name):
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    table = read_numbers(folder / f"{name}.csv")
    assert table.shape == pd.read_csv(folder / f"{name}.csv").shape
    assert "quick mode" in table.attrs["caption"]


def test_labels_come_back_as_written_and_are_no_formulas_in_the_file(folder):
    assert set(read_numbers(folder / "points_3d.csv")["label"]) == set(LABELS)
    assert ",=1+1" not in (folder / "points_3d.csv").read_text()


def test_the_numbers_are_those_of_sweep_and_compare():
    data, grid = toy_features(3, signal=0.05), {"n_words": [3], "cube_size": [5, 40]}
    table = FIGURES["cube_size"].compute(ab.Study(data), {"C": 1}, grid | {"unit": ["voxels"]})
    method = ab.DSTBoE(C=1, unit="voxels")
    swept, scores = ab.sweep(method, data, grid), ["mean_class_accuracy", "low", "high"]
    assert np.allclose(swept[scores], table[scores])
    words = ab.evaluate(method.set_params(n_words=3, neighbours=0), data)
    test = ab.compare(swept.iloc[1], words)
    gain = table[["gain", "gain_low", "gain_high"]].iloc[1].tolist()
    assert gain == pytest.approx([test.difference, *test.interval])


def test_cubes_run_from_empty_to_crowded_and_capped_words_are_said():
    study = ab.Study(toy_features(2, n_classes=2, count=100), grid={"n_words": [10, 300]})
    table = FIGURES["cube_size"].compute(study)
    for _, rows in table.query("n_words == 300").groupby("unit"):
        assert rows["density"].min() < 1.1 and 45 < rows["density"].max() < 55
    figure = FIGURES["cube_size"].render(table)
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert "300, capped in 2 classes\n(down to 50)" in texts and "10" in texts


def test_the_density_has_its_spread_and_the_papers_quadratic():
    table = FIGURES["density"].compute(noise_study(), grid={"cube_size": [10, 20, 40]})
    excess = table["quadratic"] - 1
    assert (excess / excess[0]).tolist() == pytest.approx([1, 4, 16])
    assert table.eval("p10 <= p25 <= density <= p90").all() and table["p10"][2] < table["p90"][2]


def test_undisturbed_clips_score_as_they_do_elsewhere(folder):
    disturbed, ours = (read_numbers(folder / f"{n}.csv") for n in ("robustness", "published"))
    clean = disturbed.query("amount == 0 and change == 'view'")["mean_class_accuracy"]
    assert clean.tolist() == ours["mean_class_accuracy"].tolist()[-3:]
    assert set(ours["source"]) == {"the paper's", "ours, not the paper's data or protocol"}


def test_expression_counts_are_those_of_a_fitted_model(data, folder):
    row = read_numbers(folder / "expression_count.csv").iloc[-1]
    study = ab.Study(data, quick=True)
    model = study.dstboe(n_words=int(row["n_words"]), cube_size=row["cube_size"], calibrate=False)
    model.fit(data.subset(study.protocol.splits[0][0]))
    assert len(model.stages_["expressions"].pairs_) == row["expressions"]


def test_confusion_counts_are_those_of_evaluate_with_a_still_clip_unlabelled(data):
    still = ab.Video(np.zeros((30, 120, 160), np.uint8))
    study = ab.Study(ab.Dataset([still, *data.clips[1:]], data.labels, data.groups), quick=True)
    table = FIGURES["confusion_dstboe"].compute(study)
    expected = ab.evaluate(study.dstboe(), study.data, n_folds=2).confusion
    assert expected[:, -1].sum() == 1
    assert np.array_equal(table["clips"], expected.ravel())
    ax = FIGURES["confusion_dstboe"].draw(table, blank_figure((4, 4)).add_subplot())
    assert np.allclose(ax.images[0].get_array(), expected / 4)


def test_position_rules_the_clusters_only_when_it_weighs_much(folder):
    explained = read_numbers(folder / "alpha_clusters.csv").groupby("alpha")["explained"].first()
    assert explained[0.5] > 0.7 > 0.5 > explained[0]


def test_position_maps_put_a_point_in_its_cell():
    def clip(y, x):
        return ab.Features(np.zeros((1, 3)), np.ones((1, 2)), (1, 1, 1), body=np.array([[y, x]]))

    data = ab.Dataset([clip(0.91, -0.21), clip(0.11, 0.31)] * 2, list("abab"))
    table = FIGURES["position_maps"].compute(ab.Study(data))
    assert np.allclose(table[["y", "x", "share"]], [[0.925, -0.225, 1], [0.125, 0.325, 1]])


def test_density_grows_with_the_cube_of_the_size_where_points_are_uniform():
    assert FIGURES["density"].compute(noise_study())["exponent"][0] == pytest.approx(3, abs=0.4)


def test_the_leak_audit_finds_both_leaks_in_noise():
    study = noise_study()
    study.dstboe = lambda **settings: ab.DSTBoE(n_words=3, n_components=None, **settings)
    scores = FIGURES["leak_audit"].compute(study).query("encoding == 'words'")
    scores = scores.set_index(["folds", "dictionary"])["mean_class_accuracy"]
    assert scores["folds of groups", "per fold"] < 0.55
    assert scores["folds of groups", "on all clips (leak)"] > 0.7
    assert scores["folds of clips", "per fold"] > 0.7


def test_only_a_whole_benchmark_under_the_papers_protocol_counts_as_the_same_data():
    def is_same(n_clips, protocol):
        clips = [f"{i}.avi" for i in range(n_clips)]
        data = ab.Dataset(clips, np.arange(n_clips) % 10, name="UCF Sports", protocol=protocol)
        return figures_audit._is_as_published(ab.Study(data))

    assert is_same(150, "leave one clip out")
    assert not is_same(83, "leave one clip out")
    assert not is_same(150, "folds of whole source videos")


def test_a_figure_draws_in_the_place_of_the_axes_it_is_given(folder):
    figure = blank_figure((9, 3))
    left, right = figure.subplots(1, 2)
    drawn = FIGURES["robustness"].draw(read_numbers(folder / "robustness.csv"), right)
    assert figure.axes == [left, *drawn]
    assert all(ax.get_position().x0 > 0.5 for ax in drawn)


def test_redrawing_computes_nothing_and_gives_the_same_picture(folder, monkeypatch):
    forbid_computing(monkeypatch, "points_on_frames")
    picture = folder / "points_on_frames.png"
    before = picture.read_bytes()
    picture.unlink()
    assert ab.write_figures(None, folder, only=["points_on_frames"], redraw=True, dpi=40) == [
        picture
    ]
    assert picture.read_bytes() == before


def computed(data, folder, **options):
    """Write figures, and say whether the density's numbers were worked out anew."""
    record = folder / "density.json"
    before = record.exists() and record.stat().st_ino
    ab.write_figures(data, folder, dpi=20, **options)
    return record.stat().st_ino != before


def test_an_interrupt_keeps_finished_figures_for_the_next_call(tmp_path, monkeypatch):
    data, names = noise_study().data, ["density", "cubes"]
    with monkeypatch.context() as patch:
        forbid_computing(patch, "cubes", KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            ab.write_figures(data, tmp_path, only=names, dpi=20)
    assert (tmp_path / "density.pdf").exists()
    assert computed(data, tmp_path, only=names) == 0 and (tmp_path / "cubes.pdf").exists()


def test_numbers_are_reused_only_with_the_same_code_and_grid(tmp_path, monkeypatch):
    data, options = toy_features(2), {"only": "density", "quick": True}
    assert [computed(data, tmp_path, **options) for _ in range(2)] == [1, 0]
    monkeypatch.setattr(codebook, "_POINTS_PER_WORD", 9)
    assert computed(data, tmp_path, **options) == 1
    assert computed(data, tmp_path, **options, grid={"cube_size": [30, 60]}) == 1
    assert read_numbers(tmp_path / "density.csv")["cube_size"].tolist() == [30, 60]
    mine = {"settings": {"assignment": lambda costs: costs}}
    assert [computed(data, tmp_path, **options, **mine) for _ in range(2)] == [1, 1]


def test_a_study_keeps_no_answer_of_a_users_function():
    sign = [1]

    def assign(costs):
        return costs == costs.min(axis=1, keepdims=True) if sign[0] > 0 else np.ones_like(costs)

    study, grid = ab.Study(toy_features(3), settings={"assignment": assign}), {"n_words": [3]}
    before = FIGURES["class_specific"].compute(study, grid=grid)["mean_class_accuracy"][0]
    sign[0] = -1
    after = FIGURES["class_specific"].compute(study, grid=grid)["mean_class_accuracy"][0]
    assert before == 1 and after < 0.5


def test_a_setting_goes_to_the_methods_that_accept_it_and_none_is_ignored(tmp_path):
    settings = {"coding": "llc", "n_components": 9, "dense__n_components": 7, "n_words": 11}
    study = noise_study(settings=settings)
    dstboe, mspc, dense = study.methods().values()
    assert (dstboe.coding, mspc.coding) == ("one_vs_all", "llc")
    assert [method.n_components for method in (dstboe, mspc, dense)] == [9, 9, 7]
    assert study.values("n_words", [5, 20]) == [5, 11, 20] and "n_words=11" in study.caption()
    for options, message in [
        ({"settings": {"n_word": 5}}, "no parameter"),
        ({"settings": {"n_atoms": 0}}, "n_atoms must be"),
        ({"grid": {"cube_size": [-1]}}, "cube_size must be"),
        ({"grid": {"kernel": ["linear"]}, "only": "density"}, "no chosen figure varies"),
        ({"settings": {"C": 1}, "redraw": True}, "takes no settings"),
        ({"width": "wide"}, "width"),
    ]:
        with pytest.raises(ab.InputError, match=message):
            ab.write_figures(study.data, tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_redrawing_for_a_column_keeps_a_picture_that_the_user_has_edited(tmp_path):
    ab.write_figures(toy_features(2), tmp_path, only="density", quick=True, dpi=20)
    (tmp_path / "density.pdf").write_bytes(b"touched up")
    ab.write_figures(None, tmp_path, redraw=True, width="column", title=False, footer=False)
    assert [path.read_bytes() for path in tmp_path.glob("earlier-*/*")] == [b"touched up"]
    assert iio.imread(tmp_path / "density.png").shape[1] == 1020
    bare = FIGURES["density"].render(
        read_numbers(tmp_path / "density.csv"), title=False, footer=False
    )
    assert bare.texts == []


def test_anything_that_changes_the_numbers_changes_the_fingerprint():
    data = noise_study().data
    other_clips = ab.Dataset(data.clips[::-1], data.labels, data.groups, data.folds)
    other_labels = ab.Dataset(data.clips, data.labels[::-1], data.groups, data.folds)
    studies = [noise_study(), noise_study(n_jobs=1, cache=False), noise_study(quick=True)]
    studies += [noise_study(seed=1), ab.Study(other_clips), ab.Study(other_labels)]
    first, same, *others = (study.fingerprint() for study in studies)
    assert first == same
    assert len({first, *others}) == 5


def test_other_runs_and_other_files_are_set_aside_and_never_reused(tmp_path):
    data = noise_study().data
    (tmp_path / "cubes.csv").write_text("mine")
    ab.write_figures(data, tmp_path, only="density")
    full = (tmp_path / "density.csv").read_text()
    ab.write_figures(data, tmp_path, only="density", quick=True)
    assert (tmp_path / "earlier-1/cubes.csv").read_text() == "mine"
    assert (tmp_path / "earlier-2/density.csv").read_text() == full
    assert (tmp_path / "density.csv").read_text() != full


def test_a_figure_that_the_data_do_not_allow_stops_no_other(tmp_path):
    with pytest.raises(ab.InputError, match=r"wrote 1 of 2 .* robustness: .* needs the videos"):
        ab.write_figures(noise_study().data, tmp_path, only=["robustness", "density"])
    assert (tmp_path / "density.png").exists()


def test_saved_numbers_that_were_edited_or_damaged_say_so(folder, tmp_path):
    for suffix in (".csv", ".json"):
        (tmp_path / f"density{suffix}").write_bytes((folder / f"density{suffix}").read_bytes())
    path = tmp_path / "density.csv"
    original = read_numbers(path)
    path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    assert read_numbers(path).equals(original)
    assert "edited" in read_numbers(path).attrs["caption"]
    path.write_text("cube_size\n3\n")
    with pytest.raises(ab.InputError, match=r"density\.csv: no column named .*density"):
        ab.write_figures(None, tmp_path, redraw=True)
    newer = {"kind": "figure", "format_version": figures.FORMAT_VERSION + 1}
    path.with_suffix(".json").write_text(json.dumps(newer))
    with pytest.raises(ab.InputError, match="newer"):
        read_numbers(path)


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(ab.InputError, match="no saved numbers"):
        ab.write_figures(None, tmp_path, redraw=True)
    with pytest.raises(ab.InputError, match="need a dataset"):
        ab.write_figures(None, tmp_path)
    with pytest.raises(ab.InputError, match="must be one of points_3d"):
        ab.write_figures(None, tmp_path, only=["fig9"])
