"""The methods by their short names. Reading this table imports none of them."""

from typing import Any

import actionboe

METHODS = {"dense": "DenseFisher", "dstboe": "DSTBoE", "mspc": "MSPCLGSR"}


def method_class(name: str) -> Any:
    """Import the method that has this short name."""
    return getattr(actionboe, METHODS[name])
