import numpy as np
import pytest

from actionboe.core.parallel import workers
from actionboe.numerics.gram import gram_matrix


@pytest.mark.parametrize(("count", "size"), [(1, 1), (7, 3), (65, 1283), (401, 50), (800, 9)])
def test_products_are_those_of_floats_on_any_number_of_threads(count, size):
    rng = np.random.default_rng(count)
    rows = np.float32(rng.normal(size=(count, size + 5)) * 10 ** rng.uniform(-3, 3, (count, 1)))
    rows[count // 2, :size] = 0
    parts = [(rows[:, :size], 0.7), (rows[:, size:], 2)]
    expected = sum(weight * np.float64(part) @ part.T for part, weight in parts)
    with workers(2):
        found = gram_matrix(parts)
    lengths = np.sqrt(expected.diagonal())
    assert (np.abs(found - expected) <= 2e-4 * np.outer(lengths, lengths)).all()
    with workers(1):
        np.testing.assert_array_equal(gram_matrix(parts), found)
