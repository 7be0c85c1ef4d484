"""Measuring a method fairly: whole groups held out, and everything learned refitted per fold."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from actionboe.core.chains import take
from actionboe.core.docstrings import borrows, complete_docstring
from actionboe.core.errors import InputError, check_number
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.parallel import workers
from actionboe.core.storage import read_result, reporting_damage, restored, write_result
from actionboe.data.datasets import Dataset, load_dataset
from actionboe.data.recordings import Annotations
from actionboe.data.regions import Regions, with_regions
from actionboe.experiments.plots import evaluation_html, plot_confusion
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.provenance import library_versions, plain_parameters
from actionboe.experiments.runner import Experiment
from actionboe.features.features import AnyFeatures
from actionboe.methods.method import as_method
from actionboe.video.animation import MAX_TILES, Animation, play
from actionboe.video.clips import Clip

FORMAT_VERSION = 2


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
        The labels, in order.
    skipped : list of str
        Unreadable clips that were left out.
    method : str
        The name of the estimator's class.
    parameters : dict
        Its parameters. A function among them is given by its name.
    seed : int or None
        Its ``random_state``.
    versions : dict
        Of this library and those under it.
    stage_times : dict
        Seconds in each stage, summed over folds.
    margins : list of float or None
        For each prediction, the classifier's score for it less that of the next class. It says how
        sure the classifier was, and is no probability. None for a clip with no features.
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
    margins: list[float | None] | None = None

    def __post_init__(self) -> None:
        # The mistaken clips, by prediction. A name alone has neither a region nor frames in memory.
        self._clips: dict[int, Any] = {}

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

    @borrows(plot_confusion)
    def plot(self, ax: Any = None, *, title: bool = True) -> Any:
        """Draw the confusion matrix, and return its axes."""
        return plot_confusion(self, ax=ax, title=title)

    def mistakes(self, limit: int = 12) -> Animation | None:
        """Play the clips that were labelled wrongly, the surest first; None if there are none.

        Each caption has the true label, the one given, its margin and the clip's name.

        Parameters
        ----------
        limit : int, default=12
            The most clips to show, up to 60.
        """
        check_number("limit", limit, 1, MAX_TILES, whole=True)
        margins = self.margins or [None] * len(self.predictions)
        clips, captions = [], []
        for i in sorted(self._wrong(), key=lambda i: -(margins[i] or 0))[:limit]:
            row = self.predictions[i]
            clips.append(self._clips[i] if i in self._clips else Clip(row["path"]))
            if i not in self._clips and not clips[-1].path.exists():
                raise InputError(f"{row['path']}: cannot be played, since there is no such file")
            given = "no label" if row["predicted"] is None else row["predicted"]
            margin = "" if margins[i] is None else f"margin {margins[i]:.2f}"
            captions.append(f"{row['label']} → {given}\n{Path(row['path']).name}\n{margin}")
        return play(clips, captions=captions) if clips else None

    def _wrong(self) -> list[int]:
        return [i for i, row in enumerate(self.predictions) if row["label"] != row["predicted"]]

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the result as JSON.

        Parameters
        ----------
        path : path-like
            The file to write.
        """
        write_result(path, "evaluation", FORMAT_VERSION, asdict(self), overwrite=overwrite)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a saved result.

        Parameters
        ----------
        path : path-like
            A file that `save` or ``actionboe evaluate --json`` wrote.
        """
        content = read_result(path, "evaluation", FORMAT_VERSION)
        with reporting_damage(path, "evaluation"):
            return restored(cls, content)._checked()

    def _checked(self) -> Self:
        """Return this result, or raise ValueError if its predictions do not fit its classes."""
        for row in self.predictions:
            if missing := {"path", "label", "predicted", "group", "fold"} - row.keys():
                raise ValueError(f"a prediction has no {min(missing)}")
        if self.confusion.sum() != len(self.predictions):
            raise ValueError("a prediction names an unknown class")
        if self.margins is not None and len(self.margins) != len(self.predictions):
            raise ValueError("the margins are not those of the predictions")
        return self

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
        return evaluation_html(self)


def evaluate(
    estimator: Any,
    data: Any,
    *,
    test: Any = None,
    n_folds: int | None = None,
    regions: Regions = None,
    n_jobs: int | None = None,
) -> Any:
    """Cross-validate a method, or train it on one set and test it on another.

    The data's own split is used if it has one, else its folds, else one group is left out at a
    time (10 folds of groups past 50 groups). Without groups, clips that share a scene count as
    one; ready-made `Features` get 5 stratified folds. Features are extracted once. Everything
    learned is refitted on each training fold.

    Parameters
    ----------
    estimator : Method or Pipeline
        What to test, such as ``DSTBoE()``. It is left unchanged.
    data : Dataset or path-like
        Labelled clips. Given `Annotations`, this is `evaluate_detection`.
    test : Dataset or path-like, optional
        Clips to test on, after training on all of `data`.
    n_folds : int, optional
        Use this many folds of whole groups in place of the data's own.
    n_jobs : int, optional
        Threads to use; by default the estimator's setting, or all cores.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> result = ab.evaluate(ab.DSTBoE(n_words=10, n_components=8), data)
    >>> result.protocol, len(result.predictions)
    ('4 folds, leaving one group out', 8)
    """
    if isinstance(data, Annotations):
        from actionboe.experiments.detection_evaluation import evaluate_detection

        return evaluate_detection(
            estimator, data, test=test, n_folds=n_folds, regions=regions, n_jobs=n_jobs
        )
    method = as_method(estimator)
    data, test = (
        None if d is None else with_regions(d, Dataset, load_dataset, regions) for d in (data, test)
    )
    protocol = Protocol.of(data, test, n_folds, method.random_state)
    experiment = Experiment([method], protocol.clips, protocol.labels, protocol.groups)
    with workers(n_jobs or method.n_jobs):
        (folds,) = experiment.run(protocol.splits)
    tested, margins = np.zeros(len(protocol.clips), bool), np.zeros(len(protocol.clips))
    for (_, held_out), fold in zip(protocol.splits, folds, strict=True):
        tested[held_out], margins[held_out] = experiment.readable[held_out], fold.scores
    result = Evaluation(
        margins=[None if np.isnan(m) else float(f"{m:.4g}") for m in margins[tested]],
        protocol=protocol.description,
        method=type(estimator).__name__,
        parameters=plain_parameters(estimator),
        seed=method.random_state,
        versions=library_versions(),
        **protocol.score(experiment, folds, method.random_state),
    )
    clips = take(protocol.clips, np.flatnonzero(tested))
    result._clips = {i: clips[i] for i in result._wrong() if not isinstance(clips[i], AnyFeatures)}
    return result


complete_docstring(evaluate, with_regions)  # as a decorator, it would hide the type from mypy
