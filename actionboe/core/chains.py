"""Fitting chains of stages, each distinct stage once however many chains share it."""

import copy
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from actionboe.core.errors import InputError
from actionboe.core.fingerprint import settings_of
from actionboe.core.parallel import check_cancelled

Chain = Sequence[tuple[str, Any]]
"""Named, unfitted stages from `Features` to a classifier, like a Pipeline's steps."""


def take(clips: Any, indices: Any) -> Any:
    """Select from what a stage takes or gives: a list, array or sparse matrix by clip, or None."""
    if clips is None:
        return None
    if isinstance(clips, dict):
        return [clips[i] for i in indices]
    if not isinstance(clips, list):
        return clips[indices]
    chosen = copy.copy(clips)  # a subclass of list may carry more than its items
    chosen[:] = [clips[i] for i in indices]
    return chosen


def stage_key(stage: Any) -> str:
    """Identify an unfitted stage by its class and parameters, within this run of Python."""
    return joblib.hash(_settings(stage))


def _settings(value: Any) -> Any:
    if hasattr(value, "get_params") and not isinstance(value, type):
        parameters = sorted(settings_of(value).items())
        return id(type(value)), _settings(parameters)
    if isinstance(value, list | tuple):
        return [_settings(item) for item in value]
    if isinstance(value, dict):
        return _settings(list(value.items()))
    return id(value) if callable(value) else value  # lambdas do not pickle


def fit_stage(stage: Any, X: Any, y: Any, groups: Any, *, is_last: bool = False) -> tuple[Any, Any]:
    """Fit a copy of a stage. Returns it and, unless it is the classifier, the transformed `X`."""
    check_cancelled()
    stage = clone(stage)
    extra = {"groups": groups} if groups is not None and has_fit_parameter(stage, "groups") else {}
    if is_last:
        return stage.fit(X, y, **extra), None
    return stage, stage.fit_transform(X, y, **extra)


def fit_transformers(chain: Chain, X: Any, y: Any, groups: Any) -> tuple[dict[str, Any], Any]:
    """Fit stages that each feed the next. Returns them by name, and what the last gives."""
    stages = {}
    for name, stage in chain:
        stages[name], X = fit_stage(stage, X, y, groups)
    return stages, X


def fit_chain(chain: Chain, X: Any, y: Any, groups: Any) -> dict[str, Any]:
    """Fit a chain that ends with its classifier. Returns the stages by name."""
    stages, X = fit_transformers(chain[:-1], X, y, groups)
    name, classifier = chain[-1]
    return stages | {name: fit_stage(classifier, X, y, groups, is_last=True)[0]}


def run_transformers(stages: Iterable[Any], X: Any) -> Any:
    """Pass clips through fitted stages."""
    for stage in stages:
        X = stage.transform(X)
    return X


def chain_scores(stages: Iterable[Any], X: Any) -> NDArray[np.float64]:
    """Pass clips through a fitted chain, and return its classifier's `class_scores`."""
    *transformers, classifier = stages
    return class_scores(classifier, run_transformers(transformers, X))


def first_supervised(chain: Chain) -> int:
    """Find the first stage that looks at labels. Those before it serve any labelling."""
    supervised = (i for i, (_, stage) in enumerate(chain) if get_tags(stage).target_tags.required)
    return next(supervised, len(chain) - 1)


def check_clip_count(chain: Chain, count: int) -> None:
    """Refuse more training clips than a stage's ``max_clips``, before any is read."""
    for _, stage in chain:
        if count > getattr(stage, "max_clips", count):
            raise InputError(
                f"{type(stage).__name__} takes at most {stage.max_clips:,} training clips, "
                f"the limit; got {count:,}"
            )


def class_scores(classifier: Any, X: Any) -> NDArray[np.float64]:
    """Score each clip for each class with one of our classifiers, or one of scikit-learn's."""
    if hasattr(classifier, "class_scores"):
        return classifier.class_scores(X)
    if not hasattr(classifier, "decision_function"):
        return np.log(classifier.predict_proba(X) + 1e-3)
    scores = classifier.decision_function(X)
    return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores


@dataclass
class Outcome:
    """One chain's scores for the test clips, by ``classes``, and the seconds each stage took."""

    chain: int
    classes: NDArray[Any]
    scores: NDArray[np.float64]
    seconds: dict[str, float]


def run_chains(
    chains: dict[int, Chain], X: Any, y: Any, groups: Any, X_test: Any, seconds: Any = ()
) -> Iterator[Outcome]:
    """Fit every chain on `X` and score `X_test`.

    The chains form a tree, which is walked depth first: a stage's output serves all the chains
    that agree up to it, and is then let go.
    """
    branches: dict[tuple[str, bool], dict[int, Chain]] = {}
    for number, chain in chains.items():
        branches.setdefault((stage_key(chain[0][1]), len(chain) == 1), {})[number] = chain
    for (_, is_last), branch in branches.items():
        name, stage = next(iter(branch.values()))[0]
        started = time.perf_counter()
        stage, output = fit_stage(stage, X, y, groups, is_last=is_last)
        tested = class_scores(stage, X_test) if is_last else stage.transform(X_test)
        spent = {**dict(seconds), name: time.perf_counter() - started}
        if is_last:
            yield from (Outcome(number, stage.classes_, tested, spent) for number in branch)
        else:
            rests = {number: chain[1:] for number, chain in branch.items()}
            yield from run_chains(rests, output, y, groups, tested, spent)
        del stage, output, tested
