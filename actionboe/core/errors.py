"""The errors that bad input raises, and the checks of parameters that raise them."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A file or a parameter cannot be used. The message names it and gives the cause."""


class VideoError(InputError):
    """A video cannot be read, or breaks part-way."""


class FunctionError(InputError):
    """A user's function is missing or gave a wrong result. It is no fault of the clip at hand."""


class UnreadableClipsError(InputError):
    """Some clips cannot be read.

    Parameters
    ----------
    problems : dict
        The message of each, by its index among the clips.
    """

    def __init__(self, problems: dict[int, str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        messages = list(dict.fromkeys(self.problems.values()))
        if len(messages) == 1:
            return messages[0]
        return f"{len(messages)} clips cannot be read: " + "; ".join(messages)


def check_number(name: str, value: Any, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse a parameter that is not a number from `low` to `high`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {low:,} to {high:,}; got {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a parameter that is not one of `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def check_numbers(
    name: str, values: Any, low: float, high: float, *, whole: bool = False, most: int = 16
) -> list[Any]:
    """Return one number or a few as a list, refusing any that is not from `low` to `high`."""
    values = values.tolist() if hasattr(values, "tolist") else values
    values = values if isinstance(values, list | tuple | range) else [values]
    if not 1 <= len(values) <= most:
        raise InputError(f"{name} must hold 1 to {most} numbers; got {len(values)}")
    for value in values:
        check_number(name, value, low, high, whole=whole)
    return list(values)
