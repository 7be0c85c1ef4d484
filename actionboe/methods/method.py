"""What whole methods share: a chain of stages from clips to calibrated labels."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, fields
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from actionboe.camera.footage import survey, warn_if_unlike
from actionboe.core.chains import (
    Chain,
    chain_scores,
    check_clip_count,
    first_supervised,
    fit_chain,
    fit_transformers,
    stage_key,
    take,
)
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.labels import (
    check_classes,
    check_labels,
    has_features,
    label_choices,
    still_class,
    still_counts,
)
from actionboe.core.outputs import StrPath
from actionboe.core.parallel import workers
from actionboe.core.stage import Classifier, Stage
from actionboe.data.regions import Layout, Regions
from actionboe.features.custom import CustomFeatures
from actionboe.features.dense.histograms import DenseFeatures
from actionboe.features.extraction import Extractor, as_clips
from actionboe.features.points.interest_points import DESCRIPTORS, DETECTORS, InterestPoints
from actionboe.features.pretrained.backbone import BackboneFeatures
from actionboe.features.pretrained.scenes import SceneExtractor
from actionboe.methods.calibration import fit_sharpness
from actionboe.methods.persistence import save_model
from actionboe.video.clips import clip_name
from actionboe.video.reading import in_region

Part = TypeVar("Part", bound=Stage)
_BATCH = 256  # clips whose vectors are in memory at once while predicting

EXTRACTORS: dict[str, Callable[..., Extractor]] = {
    f"{detector}+{descriptor}": partial(InterestPoints, detector=detector, descriptor=descriptor)
    for detector in DETECTORS
    for descriptor in DESCRIPTORS
} | {"dense": DenseFeatures}


def _leaves_out(stage: Any) -> bool:
    return stage is None or (isinstance(stage, str) and stage == "passthrough")


class Method(Classifier):
    """A whole method. Subclasses give their parameters and `learned_stages`.

    Parameters
    ----------
    extractor : str, Extractor or function
        "dense", or a detector and a descriptor such as "harris3d+sift3d" or "dollar+stoe". Its
        own parameters are nested: ``extractor__detector__sigma``.
    backbone : str or None
        A frozen pretrained image or video model, by its name on huggingface.co or its folder. It
        joins the dense extractor as a description of the scene; any other gives way to its patch
        descriptors.
    height : int or None
        The working height in pixels, in place of the extractor's own.
    fps : float or None
        The working rate in frames a second, in place of the extractor's own.
    stages : dict or None
        Whole stages to use in place of the method's own, by name: ``{"svm": LinearClassifier()}``.
        "passthrough" leaves one out.
    calibrate : bool
        Calibrate scores in `fit`, on held-out groups. This changes no label.
    skip_unreadable : bool
        Train without clips that cannot be read, with a warning, and do not stop.
    random_state : int or None
        Seeds everything random in training; None draws a new seed each time.
    cache : bool, path-like or FeatureCache
        Where to keep the features of files; True is the user's cache folder.
    n_jobs : int or None
        Threads to use; None is all cores. It changes no result.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    extractor_ : Extractor
        What made the training features.
    stages_ : dict
        The fitted stages by name, in order.
    sharpness_ : float or None
        The calibrated factor on scores ahead of the softmax.
    still_counts_ : ndarray
        For each class that is mostly still, its training clips without features; else 0.
    clip_seconds_ : float
        The typical length of the training clips.
    footage_range_ : dict
        The least and most light, noise, size of action and so on among the training clips. A clip
        far outside gets a warning.
    """

    extractor: Any = "harris3d+sift3d"
    backbone: str | None = None
    height: int | None = None
    fps: float | None = None
    stages: dict[str, Any] | None = None
    calibrate: bool = True
    skip_unreadable: bool = False
    random_state: int | None = 0
    cache: Any = True
    n_jobs: int | None = None

    named_parts: ClassVar[Mapping[str, Mapping[str, Any]]] = {"extractor": EXTRACTORS}

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        if "stages_" in learned:  # the method inside a detector is not fitted
            learned["footage_range_"] = {}

    def learned_stages(self) -> Chain:
        """Build the unfitted stages from `Features` to the classifier."""
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name.

        Parameters
        ----------
        deep : bool
            Also give those of the extractor and of stages that were given, as ``svm__C``.
        """
        parameters = super().get_params(deep)
        for name, stage in self._given_stages().items() if deep else ():
            parameters |= {f"{name}__{key}": value for key, value in stage.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, and return the method.

        Parameters
        ----------
        **parameters : any
            By name. They nest, as in ``extractor__detector__sigma=2``, and a stage's name takes a
            whole stage, as in ``svm=LinearClassifier()``.
        """
        own = {each.name for each in fields(self)}
        swaps = {
            name: value
            for name, value in parameters.items()
            if "__" not in name
            and name not in self.named_parts
            and (hasattr(value, "fit") or (name not in own and _leaves_out(value)))
        }
        plain = {k: v for k, v in parameters.items() if k in own and k not in swaps}
        super().set_params(**plain)
        for name in swaps:
            check_choice("the stage to replace", name, [each for each, _ in self.learned_stages()])
        if swaps:
            self.stages = (self.stages or {}) | swaps
        nested = {k: v for k, v in parameters.items() if k not in plain and k not in swaps}
        for name in list(nested):
            stage, _, key = name.partition("__")
            if key and stage in self._given_stages():
                self._given_stages()[stage].set_params(**{key: nested.pop(name)})
        return super().set_params(**nested)

    def _given_stages(self) -> dict[str, Any]:
        given = [*getattr(self, "steps", ()), *(self.stages or {}).items()]
        pairs = (pair for pair in given if isinstance(pair, tuple | list) and len(pair) == 2)
        return {name: stage for name, stage in pairs if hasattr(stage, "get_params")}

    def make_extractor(self) -> Extractor:
        """Build the extractor that the parameters describe."""
        if callable(self.extractor) and not hasattr(self.extractor, "get_params"):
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
            usual = (getattr(kind, name, None) for kind in (type(extractor), Extractor))
            if getattr(extractor, name) not in (value, *usual):
                raise InputError(f"{name} is set both on the method and on its extractor")
        # Spelling out the named parts keeps a saved model the same if their defaults change.
        given |= {name: extractor.part(name) for name in extractor.named_parts}
        extractor.set_params(**given)
        if isinstance(extractor, SceneExtractor):
            extractor.pin_backbone()
        return self._running(extractor)

    def _running(self, extractor: Extractor) -> Extractor:
        """Pass on how to run. An extractor that was given a cache setting of its own keeps it."""
        cache = extractor.cache if self.cache is True else self.cache
        return clone(extractor).set_params(cache=cache, n_jobs=self.n_jobs or extractor.n_jobs)

    def build(self, kind: type[Part], **others: Any) -> Part:
        """Build a stage from this method's parameters of the same names.

        Parameters
        ----------
        kind : type
            The stage's class.
        **others : any
            Its parameters that the method lacks, or that are to differ.
        """
        mine = {parameter.name: getattr(self, parameter.name) for parameter in fields(self)}
        names = (parameter.name for parameter in fields(kind))
        return kind(**{**{name: mine[name] for name in names if name in mine}, **others})

    def chain(self) -> Chain:
        """Return `learned_stages` with `stages` put in, and refuse bad parameters at once."""
        if self.random_state is not None:
            check_number("random_state", self.random_state, 0, 2**32 - 1, whole=True)
        for name in ("calibrate", "skip_unreadable"):
            check_choice(name, getattr(self, name), (False, True))
        chain, replacements = self.learned_stages(), self.stages or {}
        names = [name for name, _ in chain]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two stages are named {repeated[0]!r}; give each its own name")
        for name in replacements:
            check_choice("a name in stages", name, names)
        self._check_replaced(dict(chain), replacements)
        chain = [(name, replacements.get(name, stage)) for name, stage in chain]
        chain = [(name, stage) for name, stage in chain if not _leaves_out(stage)]
        if not chain or not hasattr(chain[-1][1], "predict"):
            raise InputError("the stages must end with a classifier")
        for _, stage in chain:
            if isinstance(stage, Stage):
                stage.check()
        return chain

    def _check_replaced(self, built: dict[str, Any], replacements: dict[str, Any]) -> None:
        """Refuse a parameter that was set for a stage which another has replaced."""
        kept = [stage for name, stage in built.items() if name not in replacements]
        for each in fields(self):
            value = getattr(self, each.name)
            if each.name in ("random_state", "stages", "cache") or not replacements:
                continue
            if stage_key(value) == stage_key(each.default):
                continue
            for name, new in replacements.items():
                held = [stage_key(getattr(stage, each.name, ())) for stage in (*kept, new)]
                was_used = hasattr(built[name], each.name) and hasattr(new, "fit")
                if was_used and stage_key(value) not in held:
                    raise InputError(
                        f"{each.name} has no effect once {name} is replaced; set it on the new "
                        f"stage, or as {name}__{each.name}"
                    )

    def fit(self, X: Iterable[Any], y: Any = None, groups: Any = None) -> Self:
        """Learn from labelled clips, or from a `Dataset` alone.

        Parameters
        ----------
        X : Dataset, or list of path-like, Clip, Video, array or Features
            The clips.
        y : array-like of shape (n_clips,)
            Their labels, unless a `Dataset`'s own are to be used.
        groups : array-like of shape (n_clips,)
            The person or source video of each, in place of a `Dataset`'s own. Clips of one group
            stay together wherever some are held out.
        """
        if hasattr(X, "labels"):
            y = X.labels if y is None else y
            groups = getattr(X, "groups", None) if groups is None else groups
        clips, chain = as_clips(X), self.chain()
        check_clip_count(chain, len(clips))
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
            footage, room = survey(data)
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
        extractor.room = extractor.room or room
        self.extractor_, self.stages_, self.sharpness_ = extractor, stages, sharpness
        self.classes_, self.moving_classes_, self.still_counts_ = classes, moving_classes, still
        self.clip_seconds_, self.footage_range_ = seconds, footage
        return self

    def fitted_extractor(self) -> Extractor:
        """Return the extractor of the fitted model, with today's `cache` and `n_jobs`."""
        check_is_fitted(self)
        return self._running(self.extractor_)

    def raw_scores(self, features: list[Any]) -> NDArray[np.float64]:
        """Return the classifier's uncalibrated scores, with a column for each moving class.

        Parameters
        ----------
        features : list of Features
            Those of each clip, none of them empty.
        """
        scores = np.zeros((len(features), len(self.moving_classes_)))
        with workers(self.n_jobs):
            for start in range(0, len(features) if self.stages_ else 0, _BATCH):
                batch = slice(start, start + _BATCH)
                scores[batch] = chain_scores(self.stages_.values(), features[batch])
        return scores

    def _judge(
        self, X: Iterable[Any], regions: Regions, names: Sequence[str] | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return each clip's index into `label_choices`, and its probabilities."""
        layout = Layout(regions)
        clips = [
            part
            for clip in as_clips(X)
            for part in [in_region(clip, region) for region in layout.expected_in(clip)] or [clip]
        ]
        features = self.fitted_extractor().transform(clips)
        moving = np.flatnonzero(has_features(features))
        if self.footage_range_:
            names = names or [clip_name(clips, i) for i in range(len(clips))]
            footage = ((names[i], features[i].footage) for i in moving.tolist())
            warn_if_unlike(self.footage_range_, footage)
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

    @borrows(fit)
    def predict(self, X: Iterable[Any], *, regions: Regions = None) -> NDArray[Any]:
        """Label each clip.

        A still or very short clip gets no label ("", or -1 where labels are numbers), unless
        most training clips of some class were still.

        Parameters
        ----------
        regions : path-like or list of Region
            Judge these parts of each picture apart. The answers then come clip by clip, with one
            for each of its regions in their order.
        """
        return self.predict_with_scores(X, regions=regions)[0]

    @borrows(predict)
    def predict_with_scores(
        self, X: Iterable[Any], *, regions: Regions = None, names: Sequence[str] | None = None
    ) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """Return each clip's label and the probability that it is right; NaN with no label.

        Parameters
        ----------
        names : list of str
            What messages call the clips, in place of their paths or numbers.
        """
        chosen, probabilities = self._judge(X, regions, names)
        scores = np.where(chosen < 0, np.nan, probabilities[np.arange(len(chosen)), chosen])
        choices = label_choices(self.classes_) if (chosen < 0).any() else self.classes_
        return choices[chosen], scores

    @borrows(predict)
    def predict_proba(self, X: Iterable[Any], *, regions: Regions = None) -> NDArray[np.float64]:
        """Return each clip's probability for each of ``classes_``; even ones with no label."""
        return self._judge(X, regions)[1]

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        return np.log(np.maximum(self.predict_proba(X), 1e-300))

    def explain(self, clip: Any, label: Any = None) -> Any:
        """Find the places in a clip that voted for its label.

        Parameters
        ----------
        clip : path-like, Clip, Video, array or Features
            The clip to explain.
        label : str or number
            The class to explain, in place of the one that the clip gets.

        Returns
        -------
        Explanation
        """
        from actionboe.methods.explanation import explain

        return explain(self, clip, label)

    @borrows(save_model)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the fitted model to an ``.npz`` file, atomically. `load_model` reads it."""
        check_is_fitted(self)
        save_model(self, path, overwrite=overwrite)


class Composed(Method):
    """A method made of any stages, with everything that the built-in methods offer.

    Parameters
    ----------
    steps : list of (name, estimator)
        From `Features` to a classifier, as in a Pipeline. Parameters nest: ``words__n_words``.

    Examples
    --------
    >>> steps = [("fisher", ab.FisherVectors(n_gaussians=4)), ("svm", ab.ECOCSVM())]
    >>> data = ab.demo_dataset(n_people=3, actions=("jump", "wave"))
    >>> ab.Composed(steps, extractor="dense").fit(data).predict([ab.demo_clip("jump")]).tolist()
    ['jump']
    """

    steps: Any = field(default=(), kw_only=False)

    def learned_stages(self) -> Chain:
        if not all(isinstance(step, tuple | list) and len(step) == 2 for step in self.steps):
            raise InputError('steps must be pairs of a name and a stage, as ("svm", ECOCSVM())')
        return [(name, stage) for name, stage in self.steps]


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
