"""Measuring a detector fairly: everything it learns or tunes is refitted for each fold."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from actionboe.core.chains import take
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_number
from actionboe.core.folds import Split, leave_out
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.parallel import distribute, workers
from actionboe.core.storage import read_result, reporting_damage, restored, write_result
from actionboe.core.summaries import counted, html_table
from actionboe.data.recordings import Annotations, Bout
from actionboe.data.regions import Regions, with_regions
from actionboe.detection.bout_detector import BoutDetector, fixed_view, scored_recordings
from actionboe.detection.footage import Stretch, open_recordings
from actionboe.detection.results import name_of, region_of
from actionboe.detection.scoring import OVERLAP, measure, of_label
from actionboe.experiments.leaks import check_apart
from actionboe.experiments.metrics import f1_interval
from actionboe.experiments.protocol import choose_splits
from actionboe.experiments.provenance import library_versions, plain_parameters
from actionboe.video.reading import as_clip

FORMAT_VERSION = 2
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
        The bouts that were scored, reported, and both.
    average_precision : dict
        For each overlap, the mean over behaviours, from ranking the reported bouts by score.
    frame_f1 : float
        The F1 of the time that is given to each behaviour.
    true_seconds, found_seconds, shared_seconds : float
        The time that was scored as some behaviour, reported as some, and both as the same.
    event_f1_interval, frame_f1_interval : (low, high)
        95 % intervals from resampling the groups, or with only one group the stretches tested.
    false_alarms_per_hour : float
        Reported bouts that are not hits, for each hour tested.
    by_behaviour, by_group : dict
        The same figures for each.
    predictions : list of dict
        For each reported bout: ``video``, ``start``, ``end``, ``label``, ``score`` and ``fold``,
        and ``region`` if it has one.
    tested : list of dict
        For each stretch of a recording that was tested: ``video``, ``region``, ``start``, ``end``,
        ``group``, ``fold``, and its counts and seconds as above.
    tuned : list of dict
        The ``window`` and ``settings`` that each fold's training part chose.
    protocol : str
        How the recordings were divided.
    skipped : list of str
        The recordings that could not be read.
    method : str
        The name of the method's class.
    parameters, versions, stage_times : dict
        The detector's parameters, the libraries' versions, and the seconds that each stage took.
    seed : int or None
        The method's ``random_state``.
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
    tested: list[dict[str, Any]] = field(default_factory=list)
    true_seconds: float | None = None
    found_seconds: float | None = None
    shared_seconds: float | None = None
    event_f1_interval: tuple[float, float] | None = None
    frame_f1_interval: tuple[float, float] | None = None

    def to_frame(self) -> Any:
        """Return `predictions` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.predictions)

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the result as JSON.

        Parameters
        ----------
        path : path-like
            Where to write. An earlier result there is replaced.
        """
        write_result(path, _KIND, FORMAT_VERSION, asdict(self), overwrite=overwrite)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path-like
            The JSON file.
        """
        content = read_result(path, _KIND, FORMAT_VERSION)
        with reporting_damage(path, _KIND):
            return restored(cls, content)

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

    def _notes(self) -> list[str]:
        intervals = {"event F1": self.event_f1_interval, "frame F1": self.frame_f1_interval}
        known = [f"{name} {own[0]:.3f} to {own[1]:.3f}" for name, own in intervals.items() if own]
        return [f"95 % intervals: {', '.join(known)}"] * bool(known) + [self._precisions()]

    def __repr__(self) -> str:
        table = self._table()
        width = max(len(row[0]) for row in table)
        lines = (f"  {row[0]:<{width}}" + "".join(f"{c:>11}" for c in row[1:]) for row in table)
        return "\n".join([self.summary(), *lines, *self._notes()])

    def _repr_html_(self) -> str:
        return html_table(". ".join([self.summary(), *self._notes()]), self._table())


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


@borrows(with_regions)
def evaluate_detection(
    estimator: Any,
    data: Annotations | StrPath,
    *,
    test: Annotations | StrPath | None = None,
    n_folds: int | None = None,
    regions: Regions = None,
    n_jobs: int | None = None,
) -> DetectionEvaluation:
    """Cross-validate detection, or train on one set of recordings and test on another.

    The data's own split is used if it has one, else its folds, else one group is left out at a
    time, else there are 5 folds of recordings. A single recording is cut into 5 stretches of time.
    Features are extracted once.

    Parameters
    ----------
    estimator : BoutDetector, Method or Pipeline
        What to train. Anything but a detector is given to one as its method.
    data : Annotations or path-like
        The scored recordings, or their table. Only scored time that can be read counts.
    test : Annotations or path-like, optional
        Recordings to test on, after training on all of `data`.
    n_folds : int, optional
        Use this many folds in place of the data's own.
    n_jobs : int, optional
        Threads to use; by default the estimator's setting, or all cores.

    Returns
    -------
    DetectionEvaluation

    Examples
    --------
    >>> scored = ab.Annotations([ab.demo_recording(seconds=40, actions=("jump", "wave"))])
    >>> result = ab.evaluate_detection(ab.DenseFisher(height=60), scored, n_folds=2)
    >>> result.protocol
    '2 stretches of time from one recording'
    """
    detector = estimator if isinstance(estimator, BoutDetector) else BoutDetector(estimator)
    method = detector.make_method()
    sets = [scored_recordings(each, regions) for each in (data, test) if each is not None]
    recordings = [recording for each in sets for recording in each.recordings]
    detector.check(sets[0].behaviours)
    if n_folds is not None:
        check_number("n_folds", n_folds, 2, 10_000, whole=True)
    splits, protocol = _recording_splits(sets, n_folds, method.random_state)
    started, extractor = time.perf_counter(), fixed_view(method)
    with (
        workers(n_jobs or detector.n_jobs or method.n_jobs),
        open_recordings(recordings, extractor, method.skip_unreadable) as stretches,
    ):
        times = {"features": time.perf_counter() - started}
        readable = np.array([stretch.recording for stretch in stretches])
        if splits:
            splits = [(_among(readable, a), _among(readable, b)) for a, b in splits]
        else:
            stretches, splits = _time_splits(stretches, n_folds or N_FOLDS)
            protocol = f"{counted(len(splits), 'stretch', 'stretches')} of time from one recording"
        folds = [(take(stretches, train), take(stretches, held_out)) for train, held_out in splits]
        runs = list(distribute(partial(_run_fold, detector), folds, "folds", at_once=1))
    tests = [
        _Test(fold, recordings[s.recording].group or name_of(s.footage.clip), s, bouts)
        for fold, ((_, held_out), run) in enumerate(zip(folds, runs, strict=True))
        for s, bouts in zip(held_out, run.found, strict=True)
    ]
    if not (tests and any(run.tuned for run in runs)):
        raise InputError(f"{sets[0].name}: too little to both train and test on ({protocol})")
    labels = sorted({b.label for test in tests for b in (*test.stretch.bouts, *test.found)})
    by_group = {
        group: _measure([test for test in tests if test.group == group])
        for group in sorted({test.group for test in tests})
    }
    tested = [test.row() for test in tests]
    return DetectionEvaluation(
        **_measure(tests),
        **_intervals(list(by_group.values()) if len(by_group) > 1 else tested),
        protocol=protocol,
        method=type(method).__name__,
        parameters=plain_parameters(detector),
        seed=method.random_state,
        versions=library_versions(),
        stage_times=times
        | {name: sum(getattr(run, name) for run in runs) for name in ("training", "detection")},
        by_behaviour={label: _measure(tests, label) for label in labels},
        by_group=by_group,
        tuned=[run.tuned for run in runs],
        skipped=[name_of(as_clip(r.clip)) for i, r in enumerate(recordings) if i not in readable],
        predictions=[row for test in tests for row in test.predictions()],
        tested=tested,
    )


def _time_splits(stretches: list[Stretch], n_folds: int) -> tuple[list[Stretch], list[Split]]:
    """Cut one recording's scored time into parts, and hold out a run of them at a time."""
    parts = [part for s in stretches for part in s.cut(-(-n_folds // len(stretches)))]
    return parts, leave_out(np.arange(len(parts)) * min(n_folds, len(parts)) // max(len(parts), 1))


class _Run(NamedTuple):
    """What a fold's training chose, the bouts found in each test stretch, and the seconds taken."""

    tuned: dict[str, Any]
    found: list[list[Bout]]
    training: float = 0.0
    detection: float = 0.0


def _run_fold(detector: BoutDetector, fold: tuple[list[Stretch], list[Stretch]]) -> _Run:
    train, test = fold
    seen = {bout.label for stretch in train for bout in stretch.bouts}
    if not (seen and test):
        return _Run({}, [[] for _ in test])
    started, fitted = time.perf_counter(), clone(detector)
    for name, value in fitted.get_params(deep=False).items():
        if isinstance(value, dict):  # it may name a behaviour that this fold lacks
            setattr(fitted, name, {label: value[label] for label in seen & set(value)})
    fitted._fit_stretches(train)
    trained, scanner = time.perf_counter(), fitted.scanner()
    found = [scanner.in_stretch(stretch) for stretch in test]
    tuned = {"window": fitted.window_, "settings": fitted.settings_, "choices": fitted.choices_}
    return _Run(tuned, found, trained - started, time.perf_counter() - trained)


class _Test(NamedTuple):
    """One stretch that was held out, and the bouts found in it."""

    fold: int
    group: str
    stretch: Stretch
    found: list[Bout]

    def row(self) -> dict[str, Any]:
        clip, measured = self.stretch.footage.clip, _measure([self])
        start, end = self.stretch.scored.ravel()[[0, -1]].round(3).tolist()
        place = {"video": name_of(clip), "region": region_of(clip), "start": start, "end": end}
        counts = {k: v for k, v in measured.items() if k.startswith("n_") or k.endswith("_seconds")}
        return place | {"group": self.group, "fold": self.fold} | counts

    def predictions(self) -> list[dict[str, Any]]:
        clip = self.stretch.footage.clip
        place = {"video": name_of(clip)} | ({"region": region_of(clip)} if region_of(clip) else {})
        return [place | asdict(bout) | {"fold": self.fold} for bout in self.found]


def _measure(tests: list[_Test], label: str | None = None) -> dict[str, Any]:
    found, truth = [test.found for test in tests], [test.stretch.bouts for test in tests]
    if label is not None:
        found, truth = of_label(found, label), of_label(truth, label)
    return measure(found, truth, sum(test.stretch.seconds for test in tests))


def _intervals(units: list[dict[str, Any]]) -> dict[str, Any]:
    """Resample the `units`, which are what `measure` gave for each group or stretch."""

    def total(*names: str) -> Any:
        return np.array([sum(unit[name] for name in names) for unit in units])

    bouts, seconds = total("n_true", "n_found"), total("true_seconds", "found_seconds")
    intervals = {}
    if bouts.any():
        intervals["event_f1_interval"] = f1_interval(2 * total("n_hits"), bouts)
    if seconds.any():
        shared = 2 * total("shared_seconds")
        intervals["frame_f1_interval"] = f1_interval(
            np.minimum(shared, seconds), seconds, bouts.sum() / 2
        )
    return intervals
