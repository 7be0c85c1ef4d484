"""The paired test, and tables of results."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import actionboe as ab
from equal_pairs import CASES, evaluation, outcomes, rejected
from footage import toy_features

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"
DATA = toy_features(n_groups=5, signal=0.05)
AWKWARD = ["50% of a_b & c", "[1] {x} #2 $y$", "*\\input{z} ~^", "σ ≤ λΩ <b>|é\nnext"]


def pair(seed=0, n_groups=8, lead=1.0):
    right, groups = outcomes(np.random.default_rng(seed), [12] * n_groups, 0.7, lead)
    return [evaluation(each, np.arange(len(groups)) % 3, groups) for each in right], right


@pytest.fixture(scope="module")
def swept():
    return ab.sweep(ab.DSTBoE(), DATA, {"n_words": [1, 8], "n_components": [None]}, seeds=[0, 1])


def test_equal_groups_give_the_paired_t_test_of_their_accuracies():
    (a, b), right = pair()
    found, expected = ab.compare(a, b), stats.ttest_rel(*right.reshape(2, 8, 12).mean(axis=2))
    assert found.difference == pytest.approx(a.mean_class_accuracy - b.mean_class_accuracy)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert ab.compare(b, a).interval == pytest.approx((-found.interval[1], -found.interval[0]))
    assert "over 8 groups" in repr(found)


@pytest.mark.parametrize("n_groups", [5, 9, 44])
@pytest.mark.parametrize("case", list(CASES)[:-1])
def test_about_one_equal_pair_in_twenty_is_rejected(case, n_groups):
    assert 0.01 < rejected(case, n_groups, 1000) < 0.07


def test_ignoring_groups_would_reject_far_more():
    assert rejected("a test that ignores the groups", 9, 500) > 0.1


def test_a_real_lead_is_found():
    assert all(ab.compare(*pair(seed, 30, lead=1.5)[0]).p_value < 0.05 for seed in range(5))


def test_copies_of_clips_add_no_evidence():
    (a, b), _ = pair()
    copied = [
        replace(
            each,
            predictions=[r | {"path": f"{r['path']}{n}"} for r in each.predictions for n in "xyz"],
        )
        for each in (a, b)
    ]
    assert ab.compare(*copied).p_value == pytest.approx(ab.compare(a, b).p_value)


def test_rare_classes_weigh_as_they_do_in_the_score():
    labels, groups = np.array([0, 1, 1, 1] * 4), np.repeat(range(4), 4)
    a, b = evaluation(labels < 2, labels, groups), evaluation(labels == 1, labels, groups)
    assert ab.compare(a, b).difference == pytest.approx(0.5)


def test_agreement_is_never_certainty():
    labels, groups = np.arange(30) % 2, np.repeat(range(3), 10)
    a, b = (evaluation(np.arange(30) % 10 >= wrong, labels, groups) for wrong in (0, 1))
    same = ab.compare(a, a)
    assert (same.difference, same.p_value) == (0, 1) and same.interval[0] < 0 < same.interval[1]
    assert ab.compare(a, b).p_value > 0.1, "three clips, though one in every group, prove nothing"


def test_clips_are_paired_by_name_and_stand_in_for_missing_groups():
    (a, b), right = pair()
    assert ab.compare(a, replace(b, predictions=b.predictions[::-1])) == ab.compare(a, b)
    alone = ab.compare(*(evaluation(each, np.arange(96) % 3) for each in right))
    assert (alone.n_units, alone.unit) == (96, "clips")


def test_results_of_other_tests_are_refused():
    (a, b), _ = pair()
    for key, value, part in [
        ("path", "other", "clips"), ("label", 2, "labels"), ("fold", 3, "folds"),
        ("group", 3, "groups"),
    ]:  # fmt: skip
        other = replace(b, predictions=[b.predictions[0] | {key: value}, *b.predictions[1:]])
        with pytest.raises(ab.InputError, match=f"same folds.* their {part}"):
            ab.compare(a, other)
    detection = ab.DetectionEvaluation.load(FORMAT_1 / "detection_evaluation.json")
    with pytest.raises(ab.InputError, match="cannot compare"):
        ab.compare(a, detection)
    with pytest.raises(ab.InputError, match="got float"):
        ab.compare(a, 0.5)


def test_detection_is_compared_by_event_f1():
    a = ab.DetectionEvaluation.load(FORMAT_1 / "detection_evaluation.json")
    b = replace(a, by_group={name: row | {"n_hits": 0} for name, row in a.by_group.items()})
    assert ab.compare(a, b).difference == pytest.approx(a.event_f1) and a.event_f1 > 0
    with pytest.raises(ab.InputError, match="their recordings"):
        ab.compare(a, replace(b, by_group=dict(list(b.by_group.items())[1:])))
    assert f"{100 * a.event_f1:.1f} (" in ab.results_table({"a": a}).to_markdown()


def test_stretches_stand_in_for_the_groups_of_one_recording_and_folds_must_agree():
    def result(hits, folds=range(4)):
        same = {"video": "a.mp4", "region": None, "group": "a", "n_true": 5, "n_found": 5}
        tested = [same | {"n_hits": n, "fold": fold} for n, fold in zip(hits, folds, strict=True)]
        old = ab.DetectionEvaluation.load(FORMAT_1 / "detection_evaluation.json")
        return replace(old, tested=tested)

    first, second = [5, 4, 5, 3], [1, 3, 2, 3]
    test = ab.compare(result(first), result(second))
    assert (test.n_units, test.unit) == (4, "stretches")
    assert test.difference == pytest.approx(0.4)
    assert test.p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)
    with pytest.raises(ab.InputError, match="their folds"):
        ab.compare(result(first), result(second, [0, 0, 1, 1]))


def test_a_row_of_a_sweep_compares_as_its_evaluation_however_it_is_selected(swept, tmp_path):
    one, eight = (ab.evaluate(ab.DSTBoE(n_words=k, n_components=None), DATA) for k in (1, 8))
    expected = ab.compare(eight, one)
    assert expected.difference != 0
    swept.save(tmp_path / "sweep.json")
    for table in (swept, ab.SweepResult.load(tmp_path / "sweep.json")):
        first = table[table["seed"] == 0]
        assert table.evaluation(1).predictions == eight.predictions
        for row in (
            table.iloc[1],
            table.iloc[[1]],
            first.set_index("n_words").loc[8],
            first.sort_values("n_words", ascending=False, ignore_index=True).loc[0],
            list(table.iterrows())[1][1],
        ):
            assert ab.compare(row, table.loc[0]) == ab.compare(row, one) == expected


def test_seeds_are_averaged_and_settings_never_are(swept):
    few, many = (swept[swept["n_words"] == k] for k in (1, 8))
    means = [rows["mean_class_accuracy"].mean() for rows in (many, few)]
    assert ab.compare(many, few).scores == pytest.approx(means)
    assert [row[0] for row in ab.results_table(swept).rows] == ["1, None", "8, None"]
    with pytest.raises(ab.InputError, match="one setting"):
        ab.compare(swept, few)
    with pytest.raises(ab.InputError, match="whole, unchanged rows"):
        ab.compare(swept["mean_class_accuracy"], few)
    old = ab.SweepResult.load(FORMAT_1 / "sweep.json")
    with pytest.raises(ab.InputError, match="no predictions"):
        ab.compare(old.iloc[0], old.iloc[1])


def test_a_table_has_intervals_and_each_columns_best_in_bold():
    good, poor = (evaluation(np.arange(8) < n, np.arange(8) % 2) for n in (6, 4))
    table = ab.results_table({"A": {"x": good, "y": poor}, "B": {"x": poor}, "C": {"x": good}})
    assert table.to_markdown().splitlines() == [
        "| Method | x | y |",
        "| --- | --- | --- |",
        "| A | **75.0 (65.0 to 85.0)** | **50.0 (40.0 to 60.0)** |",
        "| B | 50.0 (40.0 to 60.0) | - |",
        "| C | **75.0 (65.0 to 85.0)** | - |",
    ]
    assert table.to_latex().count(r"\textbf{") == table.to_html().count("<b>") == 3


def test_names_stay_text_in_every_format():
    table = ab.results_table(dict.fromkeys(AWKWARD, pair()[0][0]))
    assert "σ ≤ λΩ &lt;b&gt;|é next" in table.to_html()
    assert "| σ ≤ λΩ &lt;b&gt;\\|é next |" in table.to_markdown()
    assert r"50\% of a\_b \& c &" in table.to_latex() and r"\input" not in table.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_without_packages(tmp_path):
    table = ab.results_table(
        dict.fromkeys(
            [*AWKWARD, "αβγδεζηθικλμνξπρστυφχψω ΓΔΘΛΞΠΣΦΨΩ", "ℓ₁ x⁻² ≠∞√ϵϕϑ∈∑∇∂‖∝"], pair()[0][0]
        )
    )
    table.save(tmp_path / "table.tex")
    body = r"\input{table}" + table.to_latex(caption="$x$", label="tab:x")
    document = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "thesis.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "thesis.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "thesis.pdf").exists()
