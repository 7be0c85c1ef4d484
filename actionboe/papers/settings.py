"""Users' own settings and grids for the figures: which method each is for, and whether it fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from actionboe.core.errors import InputError, check_choice, check_numbers
from actionboe.experiments.grids import copied
from actionboe.methods.catalogue import METHODS, method_class
from actionboe.methods.dstboe import DSTBoE
from actionboe.methods.method import Method

QUICK: dict[str, dict[str, Any]] = {
    "dstboe": {"n_words": 20, "n_components": 32},
    "mspc": {"n_atoms": 30, "n_projections": 60, "max_windows": 4, "dictionary_steps": 1},
    "dense": {"n_gaussians": 8},
}
_PARAMETERS = ("n_words", "cube_size", "unit", "kernel", "coding")  # of D-STBoE
_RANGES = {
    "occlusion": (1, 100),
    "view": (1, 80),
    "position_scales": (0, 1000),
    "clips_per_class": (1, 10**6),
}


def _check(kind: type[Method], parameters: Mapping[str, Any]) -> None:
    method = kind().set_params(**copied(parameters))
    method.chain(), method.make_extractor().fit()


def settings_by_method(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give each setting to the method that it names, or else to all that accept it."""
    given: dict[str, dict[str, Any]] = {name: {} for name in METHODS}
    # A part comes before its own parameters, and a setting for all before one for a single method.
    for name in sorted(settings, key=lambda name: name.count("__")):
        prefix, _, rest = name.partition("__")
        takers, parameter = ([prefix], rest) if prefix in METHODS else (list(METHODS), name)
        if parameter in ("random_state", "skip_unreadable"):
            raise InputError(f"{name} cannot be set: all figures share one seed and all the clips")
        errors = []
        for method in takers:
            try:
                _check(method_class(method), given[method] | {parameter: settings[name]})
                given[method][parameter] = settings[name]
            except ValueError as error:
                errors.append(str(error))
        if len(errors) == len(takers):
            raise InputError(min(errors, key=lambda e: ("no parameter" in e, "DSTBoE" not in e)))
    return given


def checked_grid(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return a grid as lists without repeats, refusing a value that its figure could not use."""
    lists = {}
    for name, values in grid.items():
        check_choice("a figure's grid", name, (*_PARAMETERS, *_RANGES))
        if np.ndim(values) != 1 or len(values) == 0:
            raise InputError(f"the grid's {name} must be a list of values; got {values!r}")
        lists[name] = list(dict.fromkeys(np.asarray(values, object).tolist()))
        if name in _RANGES:
            check_numbers(name, lists[name], *_RANGES[name], whole=name == "clips_per_class")
        for value in lists[name] if name in _PARAMETERS else ():
            DSTBoE(**{name: value}).chain()
    return lists
