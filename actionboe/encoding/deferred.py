"""Putting off a stage's work on each clip, where the results would not all fit in memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from actionboe.core.parallel import map_threads
from actionboe.features.features import StoredFeatures


def loaded(item: Any) -> Any:
    """Return a clip's item itself, if it is a stand-in."""
    return item.load() if isinstance(item, StoredFeatures) else item


def map_or_defer(function: Callable[[Any], Any], items: Sequence[Any], *, fits: bool) -> list[Any]:
    """Apply `function` to each clip's item if the result `fits`, and otherwise give stand-ins."""
    if fits:
        return map_threads(partial(_apply, function), items)
    return [StoredFeatures(partial(_apply, function, item), len(item)) for item in items]


def _apply(function: Callable[[Any], Any], item: Any) -> Any:
    return function(loaded(item))
