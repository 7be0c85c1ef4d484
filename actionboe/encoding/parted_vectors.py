"""Clip vectors that know which of their columns measure what."""

from typing import Any, Self

import numpy as np


class PartedVectors(np.ndarray):
    """Rows of float32 whose ``parts`` give the names and lengths of consecutive columns.

    ``channels`` divide some of the parts further, in the same way.
    """

    parts: dict[str, int]
    channels: dict[str, dict[str, int]]

    def __new__(cls, count: int, parts: dict[str, int], channels: Any = None) -> Self:
        vectors = np.zeros((count, sum(parts.values())), np.float32).view(cls)
        vectors.parts = {name: length for name, length in parts.items() if length}
        vectors.channels = channels or {}
        return vectors

    def __array_finalize__(self, source: Any) -> None:
        self.parts, self.channels = getattr(source, "parts", {}), getattr(source, "channels", {})

    def __reduce__(self) -> Any:
        rebuild, arguments, state = super().__reduce__()  # type: ignore[str-unpack]
        return rebuild, arguments, (state, self.parts, self.channels)

    def __setstate__(self, state: Any) -> None:
        values, self.parts, self.channels = state
        super().__setstate__(values)
