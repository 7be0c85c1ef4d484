"""Measuring a method fairly: whole groups held out, and everything learned refitted per fold."""

import json
import platform
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import __version__
from .annotations import Annotations
from .chains import take
from .clips import Clip, clip_name
from .datasets import Dataset, load_dataset
from .errors import InputError
from .experiment import Experiment, FoldResult
from .extraction import RUNTIME_PARAMETERS, as_clips
from .folds import Split, choose_splits
from .labels import check_classes, check_labels
from .method import as_method
from .metrics import accuracy_interval, mean_class_accuracy
from .parallel import workers
from .storage import StrPath, plain_value, write_json

FORMAT_VERSION = 1


@dataclass(repr=False)
class Evaluation:
    """The outcome of `evaluate`. It shows as a table and a confusion matrix in Jupyter.

    Attributes
    ----------
    mean_class_accuracy : float
        From 0 to 1, over the pooled predictions of all folds.
    interval : tuple of float
        Its 95 % interval, from resampling groups.
    protocol : str
        How the clips were split, in words.
    predictions : list of dict
        For each tested clip: ``path``, ``label``, ``predicted``, ``group`` and ``fold``.
        ``predicted`` is None for a clip that got no label, which counts as an error.
    classes : list
    skipped : list of str
        Unreadable clips that were left out.
    method, parameters, seed, versions
        What it takes to repeat the run.
    stage_times : dict
        Seconds in each stage, summed over folds.
    """

    mean_class_accuracy: float
    interval: tuple[float, float]
    protocol: str
    method: str
    parameters: dict[str, Any]
    seed: int | None
    versions: dict[str, str]
    stage_times: dict[str, float]
    classes: list[Any]
    skipped: list[str]
    predictions: list[dict[str, Any]]

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by true class (rows) and predicted class, with a last column for no label."""
        counts = Counter((row["label"], row["predicted"]) for row in self.predictions)
        return np.array([[counts[a, b] for b in [*self.classes, None]] for a in self.classes])

    @property
    def class_accuracy(self) -> dict[Any, float]:
        """The share of each tested class's clips that was labelled right."""
        rows = enumerate(zip(self.classes, self.confusion, strict=True))
        return {label: float(row[i] / row.sum()) for i, (label, row) in rows if row.any()}

    def to_frame(self) -> Any:
        """Return `predictions` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.predictions)

    def plot(self, ax: Any = None) -> Any:
        """Draw the confusion matrix."""
        from .plots import plot_confusion

        return plot_confusion(self, ax=ax)

    def save(self, path: StrPath) -> None:
        """Write the result as JSON."""
        write_json(path, {"kind": "evaluation", "format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read what `save` wrote."""
        content = read_result(path, "evaluation", FORMAT_VERSION)
        content["interval"] = tuple(content["interval"])
        return cls(**content)

    def summary(self) -> str:
        """Give the score, its interval and the protocol in one line."""
        low, high = self.interval
        return (
            f"{self.method}: mean class accuracy {100 * self.mean_class_accuracy:.1f} % "
            f"(95 % interval {100 * low:.1f} to {100 * high:.1f}) "
            f"on {len(self.predictions)} clips; {self.protocol}"
        )

    def __repr__(self) -> str:
        accuracy, confusion = self.class_accuracy, self.confusion
        width = max(len(str(label)) for label in accuracy)
        lines = [self.summary()]
        for label, row in zip(self.classes, confusion, strict=True):
            if label in accuracy:
                lines.append(
                    f"  {label!s:<{width}}  {100 * accuracy[label]:5.1f} %  of {row.sum()}"
                )
        if unlabelled := confusion[:, -1].sum():
            lines.append(
                f"{unlabelled} still or very short clips got no label, and count as errors"
            )
        if self.skipped:
            lines.append(f"{len(self.skipped)} unreadable clips were skipped")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from .display import evaluation_html

        return evaluation_html(self)


def read_result(path: StrPath, kind: str, newest: int) -> dict[str, Any]:
    """Read a saved result's JSON, checking its kind and format version."""
    try:
        content = json.loads(Path(path).read_text(encoding="utf-8"))
        found, is_newer = content.pop("kind"), content.pop("format_version") > newest
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: damaged, or not a saved {kind} ({error})") from error
    if found != kind or is_newer:
        cause = (
            "written by a newer actionboe; upgrade it" if found == kind else f"not a saved {kind}"
        )
        raise InputError(f"{path}: {cause}")
    return content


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


@dataclass
class Protocol:
    """Clips with checked labels and groups, and the splits to test them by."""

    clips: list[Any]
    labels: NDArray[Any]
    groups: NDArray[Any] | None
    splits: list[Split]
    description: str

    @classmethod
    def of(cls, data: Any, test: Any, n_folds: int | None, seed: int | None) -> Self:
        """Work out the protocol for the arguments of `evaluate`."""
        sets = [
            d if isinstance(d, Dataset) else load_dataset(d) for d in (data, test) if d is not None
        ]
        clips = [clip for each in sets for clip in as_clips(each)]
        labels = check_labels(np.concatenate([each.labels for each in sets]), len(clips))
        check_classes(labels)
        groups, split = sets[0].groups, sets[0].split
        if test is not None:
            split, n_folds = np.repeat(["train", "test"], [len(each) for each in sets]), None
            # A set without groups counts each clip as one.
            names = [
                np.char.add(f"{part} clip ", np.arange(len(each)).astype(str))
                if each.groups is None
                else each.groups.astype(str)
                for part, each in zip(("train", "test"), sets, strict=True)
            ]
            groups = (
                np.concatenate(names) if any(each.groups is not None for each in sets) else None
            )
        splits, description = choose_splits(
            labels, groups, sets[0].folds, split, n_folds=n_folds, seed=seed
        )
        if sets[0].protocol and test is None and n_folds is None:
            description += f" ({sets[0].protocol})"
        check_apart(clips, groups, splits)
        return cls(clips, labels, groups, splits, description)

    def score(
        self, experiment: Experiment, folds: Sequence[FoldResult], seed: int | None
    ) -> dict[str, Any]:
        """Pool one method's folds into the measured fields of an `Evaluation`."""
        tested = np.concatenate([test for _, test in self.splits])
        numbers = np.repeat(np.arange(len(folds)), [len(test) for _, test in self.splits])
        chosen = np.concatenate([fold.predictions for fold in folds])
        kept = np.argsort(tested)
        kept = kept[experiment.readable[tested[kept]]]
        if len(kept) == 0:
            raise InputError("no test clip can be read")
        tested, numbers, chosen = tested[kept], numbers[kept], chosen[kept]
        choices = [*experiment.classes.tolist(), None]
        times: Counter[str] = Counter()
        for fold in folds:
            times.update(fold.seconds)
        return {
            "mean_class_accuracy": mean_class_accuracy(experiment.y[tested], chosen),
            "interval": accuracy_interval(
                experiment.y[tested], chosen, take(self.groups, tested), seed
            ),
            "stage_times": dict(times),
            "classes": choices[:-1],
            "skipped": [clip_name(self.clips, i) for i in np.flatnonzero(~experiment.readable)],
            "predictions": [
                {
                    "path": clip_name(self.clips, i),
                    "label": choices[experiment.y[i]],
                    "predicted": choices[choice],
                    "group": None if self.groups is None else self.groups[i].item(),
                    "fold": int(number),
                }
                for i, choice, number in zip(tested, chosen, numbers, strict=True)
            ],
        }


def check_apart(clips: list[Any], groups: Any, splits: list[Split]) -> None:
    """Refuse splits that would test on a clip or a group that was trained on."""
    # Within one list an object may well repeat, such as one blank array for many still clips.
    objects = map(id, clips) if len(splits) == 1 else range(len(clips))
    sources = [
        c.path.resolve() if isinstance(c, Clip) else o for c, o in zip(clips, objects, strict=True)
    ]
    spans = [(getattr(c, "start", None) or 0, getattr(c, "end", None) or np.inf) for c in clips]
    for train, test in splits:
        trained = defaultdict(list)
        for i in train:
            trained[sources[i]].append(spans[i])
        for i in test:
            if any(start < spans[i][1] and spans[i][0] < end for start, end in trained[sources[i]]):
                raise InputError(
                    f"{clip_name(clips, i)}: is in both the training and the test clips"
                )
        if groups is not None and len(both := np.intersect1d(groups[train], groups[test])):
            raise InputError(
                f"group {both[0].item()!r} is in both the training and the test clips. "
                "If these are different people or sources, give them different names"
            )


def evaluate(
    estimator: Any,
    data: Any,
    *,
    test: Any = None,
    n_folds: int | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Cross-validate a method, or train it on one set and test it on another.

    The data's own split is used if it has one, else its folds, else one group is left out at a
    time (10 folds of groups past 50 groups), else there are 5 stratified folds of clips. Features
    are extracted once. Everything learned is refitted on each training fold.

    Parameters
    ----------
    estimator : Method or Pipeline
    data : Dataset or path-like
        Given `Annotations`, this is `evaluate_detection`.
    test : Dataset or path-like, optional
    n_folds : int, optional
        Use this many folds of whole groups in place of the data's own.
    n_jobs : int, optional
        Threads to use; by default the estimator's setting, or all cores.

    Returns
    -------
    Evaluation
    """
    if isinstance(data, Annotations):
        from . import evaluate_detection

        return evaluate_detection(estimator, data, test=test, n_folds=n_folds, n_jobs=n_jobs)
    method = as_method(estimator)
    protocol = Protocol.of(data, test, n_folds, method.random_state)
    experiment = Experiment([method], protocol.clips, protocol.labels, protocol.groups)
    with workers(n_jobs or method.n_jobs):
        (folds,) = experiment.run(protocol.splits)
    return Evaluation(
        protocol=protocol.description,
        method=type(estimator).__name__,
        parameters=plain_parameters(estimator),
        seed=method.random_state,
        versions=library_versions(),
        **protocol.score(experiment, folds, method.random_state),
    )
