"""An edit always takes effect: in a file, in a notebook, or in a subclass."""

import os
import shutil
import subprocess
import sys
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.svm import SVC

import actionboe as ab
from actionboe.core.chains import stage_key
from actionboe.core.fingerprint import fingerprint
from actionboe.numerics import filters
from actionboe.numerics.jit import forget_edited_kernels
from actionboe.video import resize
from footage import bouncing_square, write_video

SCRIPT = """
import actionboe as ab
print(ab.InterestPoints(height=40).signature(), ab.read_video("a.mp4", height=20).frames.sum())
"""


def test_edits_to_files_reach_the_cache_and_the_kernels_that_call_them(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(ab.__file__).parent, tmp_path / "actionboe", ignore=ignored)
    write_video(tmp_path / "a.mp4", bouncing_square())

    def run_after(file, old, new):
        text = (package / file).read_text("utf-8")
        assert old in text
        (package / file).write_text(text.replace(old, new), "utf-8")
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment).split()

    first = run_after("numerics/simd.py", "", "")
    assert (
        run_after("classifiers/ecoc.py", "MAX_COMPLETE_CLASSES = ", "MAX_COMPLETE_CLASSES = 1 + ")
        == first
    )
    edited = run_after("numerics/simd.py", 'llvm("floor"', 'llvm("ceil"')
    assert edited[0] != first[0] and edited[1] != first[1]


def test_constants_and_functions_replaced_while_running_count(monkeypatch):
    extractor = ab.InterestPoints()
    before = extractor.signature()
    assert before and before == clone(extractor).set_params(cache=False, n_jobs=1).signature()
    assert before != clone(extractor).set_params(detector__sigma=3).signature()
    with monkeypatch.context() as patch:
        patch.setattr(filters, "_RUN", 2 * filters.LANES)
        assert extractor.signature() not in (before, None)
    with monkeypatch.context() as patch:
        patch.setattr(ab.Harris3D, "detect", wraps(ab.Harris3D.detect)(lambda *_: None))
        assert extractor.signature() is None
    assert extractor.signature() == before


def test_a_users_code_has_no_fingerprint():
    class Mine(ab.ECOCSVM):
        pass

    for value in (
        Mine(),
        [("a", lambda: 0)],
        {"b": partial(bouncing_square)},
        SVC(kernel=bouncing_square),
    ):
        assert fingerprint(value) is None
    assert len({fingerprint(each) for each in (SVC(), SVC(C=2), ab.ECOCSVM(), np.max, np.min)}) == 5


def test_a_plain_attribute_in_a_subclass_sets_the_default():
    class Wide:
        tau = 3

    class Mine(Wide, ab.Harris3D):
        sigma = 9

    class Again(Mine):
        pass

    frames = bouncing_square()
    assert (clone(Again()).sigma, Again().tau, Again(sigma=2).sigma) == (9, 3, 2)
    assert np.array_equal(Mine().response(frames), ab.Harris3D(sigma=9, tau=3).response(frames))
    Mine.sigma = 12
    assert (Mine().sigma, ab.Harris3D().sigma) == (12, 4)


def test_a_method_in_a_subclass_takes_a_parameters_place():
    class Mine(ab.CustomFeatures):
        def function(self, frames):
            return [[1, 2, 3]], [[self.context]]

    assert clone(Mine(context=7)).extract(bouncing_square()).descriptors.tolist() == [[7]]
    with pytest.raises(TypeError):
        Mine(function=len)


def test_a_loaded_kernel_follows_what_it_calls(monkeypatch):
    out, picture = np.empty((2, 2), np.uint8), np.full((4, 4), 200, np.uint8)
    resizer = resize.Resizer((4, 4), (2, 2))
    resizer(picture, out, True)
    usual = out.copy()
    with monkeypatch.context() as patch:
        patch.setattr(resize, "minimum", resize.maximum)
        forget_edited_kernels()
        resizer(picture, out, True)
        assert (out == 255).all()
    forget_edited_kernels()
    resizer(picture, out, True)
    assert np.array_equal(out, usual) and usual.max() < 255


def test_what_is_set_on_an_instance_counts_and_survives_cloning():
    class Mine(ab.Harris3D):
        def __init__(self, power=2, **others):
            super().__init__(**others)
            self.power = power

    detector = ab.Harris3D()
    detector.response = lambda frames: frames / 255
    assert ab.InterestPoints(detector=detector).signature() is None
    assert clone(detector).response is detector.response
    assert stage_key(detector) != stage_key(ab.Harris3D())
    assert (clone(Mine(3, sigma=9)).power, clone(Mine(3, sigma=9)).sigma) == (3, 9)
