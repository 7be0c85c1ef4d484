"""The array types that stages pass to each other, and unit length."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to unit length, in place. Rows of zeros stay."""
    rows /= np.maximum(np.sqrt(np.einsum("...i,...i->...", rows, rows)), 1e-12)[..., None]
    return rows
