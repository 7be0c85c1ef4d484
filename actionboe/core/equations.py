"""Calling the functions that users put in place of an equation, and checking what comes back."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from actionboe.core.arrays import Floats
from actionboe.core.errors import FunctionError, InputError


def check_equation(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a parameter that is neither a function nor one of `choices`."""
    if not callable(value) and not any(value is c or str(value) == c for c in choices):
        listed = ", ".join(map(str, choices))
        raise InputError(f"{name} must be a function or one of {listed}; got {value!r}")


def is_replaced(method: Any, original: Any) -> bool:
    """Whether a bound method is anything but the function `original`."""
    return getattr(method, "__func__", None) is not original


def apply_equation(
    name: str, function: Callable[..., Any], *arguments: Any, shape: tuple[int | None, ...]
) -> Floats:
    """Call the function given as `name`, and check its result as `check_result` does.

    It may write to its arguments, so callers pass arrays that they can spare.
    """
    source = f"the {name} function {getattr(function, '__name__', '')}".rstrip()
    return check_result(source, function(*arguments), shape)


def check_result(source: str, result: Any, shape: tuple[int | None, ...]) -> Floats:
    """Return finite numbers of `shape`, in which None is any length, as float32."""
    try:
        values = np.asarray(result)
    except ValueError:  # rows of unequal length
        values = np.asarray(None)
    is_numeric = values.dtype.kind in "buif"
    if not (is_numeric and values.ndim == len(shape)) or any(
        found == 0 if wanted is None else found != wanted
        for found, wanted in zip(values.shape, shape, strict=True)
    ):
        got = type(result).__name__
        if isinstance(result, np.ndarray) or (is_numeric and values.ndim):
            got = f"{values.dtype} of shape {values.shape}"
        needed = str(shape).replace("None", "d")
        raise FunctionError(f"{source} must return real numbers of shape {needed}; got {got}")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.float32)
    if not np.isfinite(values).all():
        raise FunctionError(
            f"{source} returned NaN or infinity, in {np.count_nonzero(~np.isfinite(values)):,} of "
            f"{values.size:,} values; where it divides by what may be 0, add a small number"
        )
    return values
