import pytest

import actionboe as ab
from actionboe.cli.demo import OUTPUTS, run_demo


def test_the_demo_leaves_a_model_that_labels_a_new_person(tmp_path):
    result = run_demo(tmp_path, ab.DSTBoE(n_words=20, n_components=32))
    assert result.mean_class_accuracy > 0.8
    assert all((tmp_path / name).stat().st_size > 1000 for name in OUTPUTS)
    stranger = [ab.demo_clip(action, person=9) for action in ("jump", "walk left")]
    assert ab.load_model(tmp_path / "model.npz").predict(stranger).tolist() == ["jump", "walk left"]


def test_the_demo_stops_before_touching_someone_elses_file(tmp_path):
    (tmp_path / "model.npz").write_text("mine")
    with pytest.raises(ab.InputError, match=r"model\.npz: was not written by actionboe"):
        run_demo(tmp_path, ab.DSTBoE())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
