"""What a result records so that it can be repeated."""

import json
import platform
from importlib.metadata import version
from typing import Any

from actionboe import __version__
from actionboe.core.fingerprint import RUNTIME_PARAMETERS
from actionboe.core.storage import plain_value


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
    return json.loads(json.dumps(parameters, default=plain_value))
