"""What whole methods share: a chain of stages from clips to calibrated labels."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, fields
from functools import partial
from inspect import isfunction
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from actionboe.core.chains import (
    Chain,
    chain_scores,
    first_supervised,
    fit_chain,
    fit_transformers,
    take,
)
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.labels import (
    check_classes,
    check_labels,
    has_features,
    label_choices,
    still_class,
    still_counts,
)
from actionboe.core.parallel import workers
from actionboe.core.stage import Classifier, Stage
from actionboe.core.storage import StrPath
from actionboe.features.custom import CustomFeatures
from actionboe.features.dense.histograms import DenseFeatures
from actionboe.features.extraction import Extractor, as_clips
from actionboe.features.points.interest_points import DESCRIPTORS, DETECTORS, InterestPoints
from actionboe.features.pretrained.backbone import BackboneFeatures
from actionboe.methods.calibration import fit_sharpness

Part = TypeVar("Part", bound=Stage)
_BATCH = 256  # clips whose vectors are in memory at once while predicting

EXTRACTORS: dict[str, Callable[..., Extractor]] = {
    f"{detector}+{descriptor}": partial(InterestPoints, detector=detector, descriptor=descriptor)
    for detector in DETECTORS
    for descriptor in DESCRIPTORS
} | {"dense": DenseFeatures}


class Method(Classifier):
    """A whole method. Subclasses give their parameters and `learned_stages`.

    ``X`` is a list of paths, `Clip`, `Video`, arrays of frames or `Features`.

    Parameters
    ----------
    extractor : str, Extractor or function
        "dense", or a detector and a descriptor such as "harris3d+sift3d" or "dollar+stoe". Its
        own parameters are nested: ``extractor__detector__sigma``.
    backbone : str, optional
        A frozen pretrained image model, such as "facebook/dinov2-small". It joins the dense
        extractor as a description of the scene; any other gives way to its patch descriptors.
    height, fps : optional
        The working height and rate, in place of the extractor's own.
    calibrate : bool, default=True
        Calibrate scores in `fit`, on held-out groups. This changes no label.
    skip_unreadable : bool, default=False
        Train without clips that cannot be read, with a warning, and do not stop.
    random_state : int or None, default=0
    cache : bool, path-like or FeatureCache, default=True
        Where to keep the features of files; True is the user's cache folder.
    n_jobs : int, optional
        Threads to use; all cores by default. It changes no result.

    Attributes
    ----------
    classes_ : ndarray
    extractor_ : Extractor
    stages_ : dict
        The fitted stages by name, in order.
    sharpness_ : float or None
        The calibrated factor on scores ahead of the softmax.
    still_counts_ : ndarray
        How many training clips of each class had no features.
    clip_seconds_ : float
        The typical length of the training clips.
    """

    extractor: Any = "harris3d+sift3d"
    backbone: str | None = None
    height: int | None = None
    fps: float | None = None
    calibrate: bool = True
    skip_unreadable: bool = False
    random_state: int | None = 0
    cache: Any = True
    n_jobs: int | None = None

    named_parts: ClassVar[Mapping[str, Mapping[str, Any]]] = {"extractor": EXTRACTORS}

    def learned_stages(self) -> Chain:
        """Build the unfitted stages from `Features` to the classifier."""
        raise NotImplementedError

    def make_extractor(self) -> Extractor:
        """Build the extractor that the parameters describe."""
        if isfunction(self.extractor):
            return clone(self).set_params(extractor=CustomFeatures(self.extractor)).make_extractor()
        given = {
            name: getattr(self, name)
            for name in ("height", "fps")
            if getattr(self, name) is not None
        }
        extractor = clone(self.part("extractor"))
        if self.backbone is not None:
            extractor = extractor if hasattr(extractor, "backbone") else BackboneFeatures()
            given["backbone"] = self.backbone
        for name, value in given.items():
            if getattr(extractor, name) not in (value, getattr(type(extractor), name)):
                raise InputError(f"{name} is set both on the method and on its extractor")
        # Spelling out the named parts keeps a saved model the same if their defaults change.
        given |= {name: extractor.part(name) for name in extractor.named_parts}
        return self._running(extractor.set_params(**given))

    def _running(self, extractor: Extractor) -> Extractor:
        """Pass on how to run. An extractor that was given a cache setting of its own keeps it."""
        cache = extractor.cache if self.cache is True else self.cache
        return clone(extractor).set_params(cache=cache, n_jobs=self.n_jobs or extractor.n_jobs)

    def build(self, kind: type[Part], **others: Any) -> Part:
        """Build a stage from this method's parameters of the same names, and `others`."""
        mine: dict[str, Any] = self.get_params(deep=False)
        names = (parameter.name for parameter in fields(kind))
        return kind(**{**{name: mine[name] for name in names if name in mine}, **others})

    def chain(self) -> Chain:
        """Return `learned_stages`, refusing bad parameters before any slow work starts."""
        if self.random_state is not None:
            check_number("random_state", self.random_state, 0, 2**32 - 1, whole=True)
        for name in ("calibrate", "skip_unreadable"):
            check_choice(name, getattr(self, name), (False, True))
        chain = self.learned_stages()
        for _, stage in chain:
            if isinstance(stage, Stage):
                stage.check()
        return chain

    def fit(self, X: Iterable[Any], y: Any = None, groups: Any = None) -> Self:
        """Learn from labelled clips, or from a `Dataset` alone.

        `groups` (person, source video) keep related clips together wherever some are held out.
        """
        if y is None and hasattr(X, "labels"):
            y, groups = X.labels, getattr(X, "groups", None)
        clips, chain = as_clips(X), self.chain()
        y = check_labels(y, len(clips))
        check_classes(y)
        groups = None if groups is None else check_labels(groups, len(clips), "groups")
        extractor, sharpness = self.make_extractor(), None
        stages: dict[str, Any] = {}
        with workers(self.n_jobs):
            found = extractor.extract_all(clips, skip_unreadable=self.skip_unreadable)
            y, groups, features = y[list(found)], take(groups, list(found)), list(found.values())
            classes, moving = check_classes(y), has_features(features)
            still = still_counts(classes, y, moving)
            data, y, groups = (take(each, np.flatnonzero(moving)) for each in (features, y, groups))
            seconds = float(np.median([clip.duration for clip in data[:: len(data) // 100 + 1]]))
            del found, features
            moving_classes = np.unique(y)
            if len(moving_classes) > 1:
                first = first_supervised(chain)
                stages, data = fit_transformers(chain[:first], data, y, groups)
                if self.calibrate:
                    sharpness = fit_sharpness(chain[first:], data, y, groups, self.random_state)
                    if sharpness is None:
                        warnings.warn(
                            "too few clips to hold any out: scores are not calibrated", stacklevel=2
                        )
                stages |= fit_chain(chain[first:], data, y, groups)
        self.extractor_, self.stages_, self.sharpness_ = extractor, stages, sharpness
        self.classes_, self.moving_classes_, self.still_counts_ = classes, moving_classes, still
        self.clip_seconds_ = seconds
        return self

    def fitted_extractor(self) -> Extractor:
        """Return the extractor of the fitted model, with today's `cache` and `n_jobs`."""
        check_is_fitted(self)
        return self._running(self.extractor_)

    def raw_scores(self, features: list[Any]) -> NDArray[np.float64]:
        """Run the fitted stages on clips that have features; a column for each moving class."""
        scores = np.zeros((len(features), len(self.moving_classes_)))
        with workers(self.n_jobs):
            for start in range(0, len(features) if self.stages_ else 0, _BATCH):
                batch = slice(start, start + _BATCH)
                scores[batch] = chain_scores(self.stages_.values(), features[batch])
        return scores

    def _judge(self, X: Iterable[Any]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return each clip's index into `label_choices`, and its probabilities."""
        features = self.fitted_extractor().transform(X)
        moving = np.flatnonzero(has_features(features))
        chosen = np.full(len(features), still_class(self.still_counts_))
        prior = self.still_counts_ + 1 / len(self.classes_)
        probabilities = np.tile(prior / prior.sum(), (len(features), 1))
        scores = self.raw_scores(take(features, moving))
        columns = np.searchsorted(self.classes_, self.moving_classes_)
        chosen[moving], probabilities[moving] = columns[scores.argmax(axis=1)], 0
        if len(moving):
            probabilities[np.ix_(moving, columns)] = softmax(
                (self.sharpness_ or 1) * scores, axis=1
            )
        return chosen, probabilities

    def predict(self, X: Iterable[Any]) -> NDArray[Any]:
        """Label each clip.

        A still or very short clip gets no label ("", or -1 where labels are numbers), unless
        training had such clips.
        """
        return self.predict_with_scores(X)[0]

    def predict_with_scores(self, X: Iterable[Any]) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """Return each clip's label and the probability that it is right; NaN with no label."""
        chosen, probabilities = self._judge(X)
        scores = np.where(chosen < 0, np.nan, probabilities[np.arange(len(chosen)), chosen])
        choices = label_choices(self.classes_) if (chosen < 0).any() else self.classes_
        return choices[chosen], scores

    def predict_proba(self, X: Iterable[Any]) -> NDArray[np.float64]:
        """Return each clip's probability for each of ``classes_``; even ones with no label."""
        return self._judge(X)[1]

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        return np.log(np.maximum(self.predict_proba(X), 1e-300))

    def explain(self, clip: Any, label: Any = None) -> Any:
        """Find the places in a clip that voted for its label, or for `label`.

        Returns
        -------
        Explanation
        """
        from actionboe.methods.explanation import explain

        return explain(self, clip, label)

    def save(self, path: StrPath) -> None:
        """Write the fitted model to an ``.npz`` file, atomically."""
        from actionboe.methods.persistence import save_model

        check_is_fitted(self)
        save_model(self, path)


class Composed(Method):
    """A method made of any stages, with everything that the built-in methods offer.

    Parameters
    ----------
    steps : list of (name, estimator)
        From `Features` to a classifier, as in a Pipeline. Parameters nest: ``words__n_words``.
    """

    steps: Any = field(default=(), kw_only=False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep)
        for name, stage in self.learned_stages() if deep and self.steps else ():
            parameters |= {f"{name}__{key}": value for key, value in stage.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        steps = dict(parameters.get("steps", self.steps))
        for name in list(parameters):
            step, _, key = name.partition("__")
            if key and step in steps:
                steps[step].set_params(**{key: parameters.pop(name)})
        return super().set_params(**parameters)

    def learned_stages(self) -> Chain:
        if not all(isinstance(step, tuple | list) and len(step) == 2 for step in self.steps):
            raise InputError('steps must be pairs of a name and a stage, as ("svm", ECOCSVM())')
        stages = [(name, stage) for name, stage in self.steps if stage not in (None, "passthrough")]
        if not stages or not hasattr(stages[-1][1], "predict"):
            raise InputError("steps must end with a classifier")
        return stages


def as_method(estimator: Any) -> Method:
    """Accept a method, or a scikit-learn Pipeline of stages with or without an extractor first."""
    if isinstance(estimator, Method):
        return estimator
    if not hasattr(estimator, "steps"):
        raise InputError(f"need a method such as DSTBoE(), or a Pipeline; got {estimator!r}")
    first = estimator.steps[0][1]
    if isinstance(first, Extractor):
        return Composed(estimator.steps[1:], extractor=first, n_jobs=first.n_jobs)
    return Composed(estimator.steps)
