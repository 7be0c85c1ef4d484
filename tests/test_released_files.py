"""What released versions wrote must open whole. These fixtures are never regenerated."""

import json
import shutil
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import actionboe as ab

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"


def stored(name):
    return json.loads((FORMAT_1 / name).read_text())


def check_answers(name, expected):
    model = ab.load_model(FORMAT_1 / f"{name}.npz")
    found = model.predict_proba([FORMAT_1 / clip for clip in expected])
    np.testing.assert_allclose(found, list(expected.values()), atol=0.03)


@pytest.mark.parametrize("name", ["dense", "dstboe", "mspc"])
def test_classifiers_give_their_answers(name):
    check_answers(name, stored("answers.json")[name])


@pytest.mark.skipif(not find_spec("transformers"), reason="needs the backbone extra")
@pytest.mark.parametrize("name", ["dense_backbone", "dstboe_backbone"])
def test_models_with_a_backbone_give_their_answers(name):
    check_answers(name, stored("backbone_answers.json")[name])


@pytest.mark.parametrize("name", ["detector_dense", "detector_dstboe", "detector_mspc"])
def test_detectors_find_their_bouts(name, tmp_path):
    detector, expected = ab.load_model(FORMAT_1 / f"{name}.npz"), stored("bouts.json")[name]
    detector.save(tmp_path / "again.npz")
    for model in (detector, ab.load_model(tmp_path / "again.npz")):
        found = ab.detect(model, FORMAT_1 / "recording.mp4").bouts
        found, expected = (
            sorted(bouts, key=lambda bout: (bout["label"], bout["start"]))
            for bouts in (map(asdict, found), expected)
        )
        assert [bout["label"] for bout in found] == [bout["label"] for bout in expected]
        for key in ("start", "end", "score"):
            np.testing.assert_allclose(
                [bout[key] for bout in found], [bout[key] for bout in expected], atol=0.05
            )


@pytest.mark.parametrize(
    ("kind", "name"),
    [("Evaluation", "evaluation.json"), ("DetectionEvaluation", "detection_evaluation.json")],
)
def test_evaluations_keep_every_field(kind, name):
    result, expected = getattr(ab, kind).load(FORMAT_1 / name), stored(name)
    for field in expected.keys() - {"kind", "format_version"}:
        assert json.loads(json.dumps(getattr(result, field))) == expected[field]
    assert result.protocol in repr(result)


def test_a_sweep_keeps_its_rows_and_nested_scores():
    result, expected = ab.SweepResult.load(FORMAT_1 / "sweep.json"), stored("sweep.json")
    assert (list(result.columns), result.rows()) == (expected["columns"], expected["rows"])
    assert result.attrs.items() >= expected["attrs"].items()


def test_detections_read_back_as_annotations():
    (recording,) = ab.load_annotations(FORMAT_1 / "detections.csv").recordings
    expected = stored("bouts.json")["detector_dense"]
    assert {(b.start, b.end, b.label) for b in recording.bouts} == {
        (b["start"], b["end"], b["label"]) for b in expected
    }


def test_every_figure_redraws_from_its_numbers(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "figures", tmp_path / "figures")
    names = sorted(path.stem for path in folder.glob("*.csv"))
    drawn = ab.write_figures(None, folder, redraw=True)
    assert sorted(path.stem for path in drawn) == names and len(names) == 20
