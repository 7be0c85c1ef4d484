import json
from pathlib import Path

import numpy as np
import pytest

import actionboe as ab
from actionboe.core.storage import read_archive, write_archive

RELEASED = Path(__file__).parents[1] / "fixtures/format1"


def test_any_flipped_bit_gives_one_line_or_the_same_content(tmp_path):
    path, arrays = tmp_path / "entry.npz", {"a": np.arange(1200.0), "b": np.ones((2, 3), np.uint8)}
    write_archive(path, "entry", 1, {"fps": 12.5}, arrays)
    whole, n_refused = path.read_bytes(), 0
    start = whole.index(arrays["a"].tobytes())
    for place in [*range(start + 2), *range(start + arrays["a"].nbytes - 2, len(whole))]:
        for bit in (place % 8,):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
            try:
                content, read, _ = read_archive(path, "entry", 1)
            except ab.InputError as error:
                assert str(error).startswith(f"{path}: damaged") and "\n" not in str(error)
                n_refused += 1
            else:
                assert content == {"fps": 12.5} and read.keys() == arrays.keys()
                assert all(np.array_equal(read[name], arrays[name]) for name in arrays)
    assert n_refused > 500


def spoiled(value, depth):
    """Copies of some JSON, each with one entry dropped or of another type."""
    keys = value if isinstance(value, dict) else range(min(len(value), 1))
    for key in keys:
        others = [None, "text", 7, [], {}]
        if depth and isinstance(value[key], dict | list):
            others += spoiled(value[key], depth - 1)
        for other in [..., *others]:
            copy = value.copy()
            if other is ...:
                del copy[key]
            else:
                copy[key] = other
            yield copy


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("evaluation", ab.Evaluation),
        ("sweep", ab.SweepResult),
        ("detection_evaluation", ab.DetectionEvaluation),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_result_gives_one_line_or_still_shows(name, kind, tmp_path):
    content, damaged = json.loads((RELEASED / f"{name}.json").read_text()), tmp_path / "result.json"
    for each in spoiled(content, 2):
        damaged.write_text(json.dumps(each))
        try:
            result = kind.load(damaged)
        except ab.InputError as error:
            assert str(error).startswith(f"{damaged}: ") and "\n" not in str(error)
        else:
            assert repr(result) and result.summary()
