"""Turning a grid of values, named variants and whole stages into the methods to try."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from sklearn.base import clone

from actionboe.core.errors import InputError
from actionboe.experiments.provenance import plain_setting
from actionboe.methods.method import Method, as_method

MAX_CELLS = 10_000


@dataclass
class Cell:
    """One setting of a grid: each parameter's value, and what a table calls that value."""

    values: dict[str, Any]
    names: dict[str, Any]


def grid_cells(grid: Mapping[str, Any]) -> list[Cell]:
    """List every combination. The last parameter changes fastest."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(f'a grid needs a parameter, as in {{"n_words": [50, 300]}}; got {grid!r}')
    axes = [variants(parameter, values) for parameter, values in grid.items()]
    if math.prod(map(len, axes)) > MAX_CELLS:
        raise InputError(f"a grid may have at most {MAX_CELLS:,} settings")
    return [
        Cell(
            {parameter: value for parameter, (_, value) in zip(grid, chosen, strict=True)},
            {parameter: name for parameter, (name, _) in zip(grid, chosen, strict=True)},
        )
        for chosen in product(*axes)
    ]


def variants(parameter: str, values: Any) -> list[tuple[Any, Any]]:
    """Pair each of a parameter's values with a name that fits in one cell of a table."""
    is_listed = hasattr(values, "__len__") and not hasattr(values, "get_params")
    if isinstance(values, str) or not is_listed or not 0 < len(values) <= MAX_CELLS:
        raise InputError(
            f"the grid's {parameter} must be a list of at most {MAX_CELLS:,} values, "
            f"or a dict of them by name; got {values!r:.80}"
        )
    named, seen = [], Counter[str]()
    pairs = values.items() if isinstance(values, Mapping) else ((v, v) for v in values)
    for name, value in pairs:
        name = plain_setting(name)
        name = str(name) if isinstance(name, list | dict) else name
        if isinstance(name, str):  # two functions, such as lambdas, may share a name
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
        named.append((name, value))
    return named


def copied(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the stages among settings. Functions stay themselves, which lets cells share work."""
    return {
        name: value if callable(value) else clone(value, safe=False)
        for name, value in settings.items()
    }


def configured(estimator: Any, settings: Mapping[str, Any], seed: int | None = None) -> Method:
    """Copy an estimator with other parameters or stages. `seed` goes to every part of it."""
    copy = clone(estimator).set_params(**copied(settings))
    if seed is not None:
        seeded = (name for name in copy.get_params() if name.rpartition("__")[2] == "random_state")
        copy.set_params(**dict.fromkeys(seeded, seed))
    return as_method(copy)
