"""Reaching one stage of a fitted model, and the clips as that stage sees them."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from actionboe.core.chains import run_transformers
from actionboe.core.errors import InputError
from actionboe.core.parallel import workers

Part = TypeVar("Part")


def stage_of(model: Any, kind: type[Part]) -> Part:
    """Find a fitted method's stage of some class."""
    if not hasattr(model, "fitted_extractor"):
        raise InputError(f"need a fitted method, such as DSTBoE().fit(data); got {model!r:.60}")
    if not hasattr(model, "stages_"):
        raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
    for stage in model.stages_.values():
        if isinstance(stage, kind):
            return stage
    raise InputError(f"this {type(model).__name__} has no {kind.__name__} stage to show")


def inputs_of(model: Any, stage: Any, clips: Iterable[Any]) -> list[Any]:
    """Extract clips' features, and pass them through the stages before `stage`."""
    stages = list(model.stages_.values())
    with workers(model.n_jobs):
        features = model.fitted_extractor().transform(clips)
        return run_transformers(stages[: stages.index(stage)], features)


def labels_of(model: Any, data: Any) -> NDArray[Any]:
    """A dataset's labels, or for bare clips those that the model gives."""
    return np.asarray(data.labels if hasattr(data, "labels") else model.predict(data))
