"""What a result records so that it can be repeated."""

import json
import platform
import re
from importlib.metadata import version
from typing import Any

from actionboe import __version__
from actionboe.core.fingerprint import RUNTIME_PARAMETERS
from actionboe.core.storage import plain_value

_FUNCTION = re.compile(r"(CPUDispatcher\()?<function (?:\S*<locals>\.)?(\S+) at 0x\w+>(?(1)\))")
_PARTIAL = re.compile(r"functools\.partial\(([\w<>]+)(?:, )?")
_ADDRESS = re.compile(r" at 0x\w+")


def library_versions() -> dict[str, str]:
    """The versions that a result depends on."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn", "av")}
    return {"actionboe": __version__, "python": platform.python_version(), **libraries}


def plain_parameters(estimator: Any) -> dict[str, Any]:
    """An estimator's parameters as JSON would hold them."""
    parameters = {
        name: value
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] not in RUNTIME_PARAMETERS
    }
    return plain_setting(parameters)


def plain_setting(value: Any) -> Any:
    """A value as JSON would hold it. Functions go by their names, which outlast their addresses."""
    return json.loads(json.dumps(value, default=_described))


def _described(value: Any) -> Any:
    value = plain_value(value)
    if not isinstance(value, str):
        return value
    named = _ADDRESS.sub("", _FUNCTION.sub(r"\2", value))
    return re.sub(r"\n\s*", " ", _PARTIAL.sub(r"\1(", named))
