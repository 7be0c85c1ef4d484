"""Measuring a detector fairly: everything it learns or tunes is refitted for each fold."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from actionboe.core.chains import take
from actionboe.core.errors import InputError, check_number
from actionboe.core.folds import Split, leave_out
from actionboe.core.parallel import workers
from actionboe.core.storage import StrPath, read_result, write_json
from actionboe.core.summaries import counted, html_table
from actionboe.data.recordings import Annotations, Bout
from actionboe.detection.bout_detector import BoutDetector, as_annotations
from actionboe.detection.footage import Stretch, open_recordings
from actionboe.detection.scanning import name_of
from actionboe.detection.scoring import OVERLAP, measure
from actionboe.experiments.protocol import check_apart, choose_splits
from actionboe.experiments.provenance import library_versions, plain_parameters
from actionboe.video.reading import as_clip

FORMAT_VERSION = 1
N_FOLDS = 5
_KIND = "detection evaluation"
_COLUMNS = {
    "n_true": "bouts",
    "n_found": "reported",
    "event_precision": "precision",
    "event_recall": "recall",
    "event_f1": "event F1",
    "frame_f1": "frame F1",
    "false_alarms_per_hour": "false/hour",
}


@dataclass(repr=False)
class DetectionEvaluation:
    """The outcome of `evaluate_detection`. A ratio with nothing to count is None.

    Attributes
    ----------
    event_f1, event_precision, event_recall : float
        Over all behaviours and folds. A hit overlaps a true bout of its behaviour by 0.5 or more
        (intersection over union), and each true bout can be hit once.
    n_true, n_found, n_hits : int
    average_precision : dict
        For each overlap, the mean over behaviours, from ranking the reported bouts by score.
    frame_f1 : float
        The F1 of the time that is given to each behaviour.
    false_alarms_per_hour : float
        Reported bouts that are not hits, for each hour tested.
    by_behaviour, by_group : dict
        The same figures for each.
    predictions : list of dict
        For each reported bout: ``video``, ``start``, ``end``, ``label``, ``score`` and ``fold``.
    tuned : list of dict
        The ``window`` and ``settings`` that each fold's training part chose.
    protocol, skipped, method, parameters, seed, versions, stage_times
        As in `Evaluation`.
    """

    event_f1: float | None
    event_precision: float | None
    event_recall: float | None
    average_precision: dict[str, float | None]
    frame_f1: float | None
    false_alarms_per_hour: float
    n_true: int
    n_found: int
    n_hits: int
    protocol: str
    method: str
    parameters: dict[str, Any]
    seed: int | None
    versions: dict[str, str]
    stage_times: dict[str, float]
    by_behaviour: dict[str, dict[str, Any]]
    by_group: dict[str, dict[str, Any]]
    tuned: list[dict[str, Any]]
    skipped: list[str]
    predictions: list[dict[str, Any]]

    def to_frame(self) -> Any:
        """Return `predictions` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.predictions)

    def save(self, path: StrPath) -> None:
        """Write the result as JSON."""
        write_json(path, {"kind": _KIND, "format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read what `save` wrote."""
        return cls(**read_result(path, _KIND, FORMAT_VERSION))

    def summary(self) -> str:
        """Give the main score and the protocol in one line."""
        skipped = f"; {counted(len(self.skipped), 'recording')} skipped" if self.skipped else ""
        return (
            f"{self.method}: event F1 {_cell(self.event_f1)} at overlap {OVERLAP} "
            f"({self.n_hits} of {counted(self.n_true, 'bout')} found, "
            f"{self.n_found - self.n_hits} false); {self.protocol}{skipped}"
        )

    def _table(self) -> list[list[str]]:
        rows = [*self.by_behaviour.items(), ("(all)", vars(self))]
        cells = [[name, *(_cell(row[key]) for key in _COLUMNS)] for name, row in rows]
        return [["behaviour", *_COLUMNS.values()], *cells]

    def _precisions(self) -> str:
        values = (f"{_cell(value)} at {key}" for key, value in self.average_precision.items())
        return f"Average precision by overlap: {', '.join(values)}"

    def __repr__(self) -> str:
        table = self._table()
        width = max(len(row[0]) for row in table)
        lines = (f"  {row[0]:<{width}}" + "".join(f"{c:>11}" for c in row[1:]) for row in table)
        return "\n".join([self.summary(), *lines, self._precisions()])

    def _repr_html_(self) -> str:
        return html_table(f"{self.summary()}. {self._precisions()}", self._table())


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _recording_splits(
    sets: Sequence[Annotations], n_folds: int | None, seed: int | None
) -> tuple[list[Split], str]:
    """Split the recordings, or return no splits if there is only one."""
    data, recordings = sets[0], [r for each in sets for r in each.recordings]
    counts = Counter(bout.label for r in recordings for bout in r.bouts)
    rarest = [
        min((b.label for b in r.bouts), key=counts.__getitem__, default="") for r in recordings
    ]
    groups, split, folds, note = data.groups, data.split, data.folds, ""
    if len(sets) > 1:
        split, n_folds = np.repeat(["train", "test"], [len(each) for each in sets]), None
        has_groups = all(each.groups is not None for each in sets)
        groups = np.array([r.group for r in recordings]) if has_groups else None
    elif len(data) == 1:
        return [], ""
    elif (groups is None or len(set(groups)) == 1) and (n_folds or split is folds is None):
        note = "no groups given" if groups is None else "all of one group"
        groups, n_folds = np.arange(len(data)), n_folds or N_FOLDS
    splits, description = choose_splits(rarest, groups, folds, split, n_folds=n_folds, seed=seed)
    check_apart([as_clip(r.clip) for r in recordings], groups, splits)
    return splits, f"{len(splits)} folds of whole recordings ({note})" if note else description


def _among(values: Any, wanted: Any) -> Any:
    return np.flatnonzero(np.isin(values, wanted))


def evaluate_detection(
    estimator: Any,
    data: Annotations | StrPath,
    *,
    test: Annotations | StrPath | None = None,
    n_folds: int | None = None,
    n_jobs: int | None = None,
) -> DetectionEvaluation:
    """Cross-validate detection, or train on one set of recordings and test on another.

    The data's own split is used if it has one, else its folds, else one group is left out at a
    time, else there are 5 folds of recordings. A single recording is cut into 5 stretches of time.
    Features are extracted once.

    Parameters
    ----------
    estimator : BoutDetector, Method or Pipeline
    data, test : Annotations or path-like
    n_folds : int, optional
        Use this many folds in place of the data's own.
    n_jobs : int, optional
        Threads to use; by default the estimator's setting, or all cores.

    Returns
    -------
    DetectionEvaluation
    """
    detector = estimator if isinstance(estimator, BoutDetector) else BoutDetector(estimator)
    method = detector.make_method()
    sets = [as_annotations(each) for each in (data, test) if each is not None]
    recordings = [recording for each in sets for recording in each.recordings]
    detector.check(sets[0].behaviours)
    if n_folds is not None:
        check_number("n_folds", n_folds, 2, 10_000, whole=True)
    splits, protocol = _recording_splits(sets, n_folds, method.random_state)
    started, extractor = time.perf_counter(), method.make_extractor()
    with (
        workers(n_jobs or detector.n_jobs or method.n_jobs),
        open_recordings(recordings, extractor, method.skip_unreadable) as stretches,
    ):
        times = {"features": time.perf_counter() - started, "training": 0.0, "detection": 0.0}
        readable = np.array([stretch.recording for stretch in stretches])
        if splits:
            splits = [(_among(readable, a), _among(readable, b)) for a, b in splits]
        else:
            stretches = stretches[0].cut(n_folds or N_FOLDS)
            splits = leave_out(np.arange(len(stretches)))
            protocol = f"{counted(len(splits), 'stretch', 'stretches')} of time from one recording"
        runs = [
            _run_fold(detector, take(stretches, train), take(stretches, held_out), times)
            for train, held_out in splits
        ]
    tested = [(fold, *pair) for fold, (_, pairs) in enumerate(runs) for pair in pairs]
    if not (tested and any(tuned for tuned, _ in runs)):
        raise InputError(f"{sets[0].name}: too little to both train and test on ({protocol})")
    pairs = [(stretch, bouts) for _, stretch, bouts in tested]
    labels = sorted({b.label for stretch, bouts in pairs for b in (*stretch.bouts, *bouts)})
    groups = [recordings[s.recording].group or name_of(s.footage.clip) for s, _ in pairs]
    return DetectionEvaluation(
        **_measure(pairs),
        protocol=protocol,
        method=type(method).__name__,
        parameters=plain_parameters(detector),
        seed=method.random_state,
        versions=library_versions(),
        stage_times=times,
        by_behaviour={label: _measure(pairs, label) for label in labels},
        by_group={
            group: _measure([p for p, own in zip(pairs, groups, strict=True) if own == group])
            for group in sorted(set(groups))
        },
        tuned=[tuned for tuned, _ in runs],
        skipped=[name_of(as_clip(r.clip)) for i, r in enumerate(recordings) if i not in readable],
        predictions=[
            {"video": name_of(stretch.footage.clip), **asdict(bout), "fold": fold}
            for fold, stretch, bouts in tested
            for bout in bouts
        ],
    )


def _run_fold(
    detector: BoutDetector, train: list[Stretch], test: list[Stretch], times: dict[str, float]
) -> tuple[dict[str, Any], list[tuple[Stretch, list[Bout]]]]:
    """Return what training chose, and the bouts found in each test stretch. Adds to `times`."""
    seen = {bout.label for stretch in train for bout in stretch.bouts}
    if not (seen and test):
        return {}, [(stretch, []) for stretch in test]
    started, fitted = time.perf_counter(), clone(detector)
    for name, value in fitted.get_params(deep=False).items():
        if isinstance(value, dict):  # it may name a behaviour that this fold lacks
            setattr(fitted, name, {label: value[label] for label in seen & set(value)})
    scanner = fitted.fit_stretches(train).scanner()
    trained, found = time.perf_counter(), []
    for stretch in test:
        scored = list(scanner.scored(stretch.sections(scanner.grid)))
        found.append((stretch, scanner.decode(None, stretch.start, stretch.end, scored).bouts))
    times["training"] += trained - started
    times["detection"] += time.perf_counter() - trained
    return {"window": fitted.window_, "settings": fitted.settings_}, found


def _measure(pairs: list[tuple[Stretch, list[Bout]]], label: str | None = None) -> dict[str, Any]:
    def own(bouts: list[Bout]) -> list[Bout]:
        return [bout for bout in bouts if label in (None, bout.label)]

    seconds = sum(stretch.end - stretch.start for stretch, _ in pairs)
    return measure([own(bouts) for _, bouts in pairs], [own(s.bouts) for s, _ in pairs], seconds)
