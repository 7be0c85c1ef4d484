"""Clip vectors that know which of their columns measure what."""

from typing import Any, Self

import numpy as np


class PartedVectors(np.ndarray):
    """Rows of float32 whose ``parts`` give the names and lengths of consecutive columns."""

    parts: dict[str, int]

    def __new__(cls, count: int, parts: dict[str, int]) -> Self:
        vectors = np.zeros((count, sum(parts.values())), np.float32).view(cls)
        vectors.parts = {name: length for name, length in parts.items() if length}
        return vectors

    def __array_finalize__(self, source: Any) -> None:
        self.parts = getattr(source, "parts", {})

    def __reduce__(self) -> Any:
        rebuild, arguments, state = super().__reduce__()  # type: ignore[misc, str-unpack]
        return rebuild, arguments, (state, self.parts)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[0])
        self.parts = state[1]
