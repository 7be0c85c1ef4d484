"""What the papers' figures share: one dataset, its folds, and results worked out once."""

import copy
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar

import joblib
import numpy as np
import pandas as pd

from actionboe.core.arrays import Indices
from actionboe.core.chains import fit_stage, fit_transformers, stage_key, take
from actionboe.core.docstrings import borrows
from actionboe.core.fingerprint import fingerprint
from actionboe.core.folds import Split
from actionboe.core.parallel import workers
from actionboe.core.summaries import counted
from actionboe.data.datasets import Dataset, load_dataset
from actionboe.experiments.comparison import paired_test
from actionboe.experiments.grids import copied
from actionboe.experiments.metrics import accuracy_interval, mean_class_accuracy
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.provenance import plain_parameters, plain_setting
from actionboe.experiments.runner import Experiment
from actionboe.experiments.tallies import clip_tally
from actionboe.features.cache import as_cache, clip_identity, digest
from actionboe.methods.catalogue import method_class
from actionboe.methods.method import Method
from actionboe.papers.settings import QUICK, checked_grid, settings_by_method
from actionboe.video.clips import Clip

Value = TypeVar("Value")
Row = dict[str, Any]
Answers = tuple[Indices, Indices]
"""Which clips were tested, and the class chosen for each, or -1."""


@borrows(Method)
class Study:
    """A dataset with the settings under which figures are computed from it.

    Figures computed from one study share their results, so no setting is evaluated twice. What
    depends on a function of your own is worked out afresh for each figure, in case it has changed.

    Parameters
    ----------
    data : Dataset or path-like
        It is divided as `evaluate` would divide it.
    settings : dict, optional
        Parameters in place of the defaults, functions too. Each goes to every method that accepts
        it, or with the prefix ``dstboe__``, ``mspc__`` or ``dense__`` to that one. Where a figure
        varies the parameter, the value joins those that it tries.
    grid : dict, optional
        Lists of values in place of a figure's own, by the names in ``FIGURES[name].grids``.
    quick : bool, default=False
        Use small grids, small dictionaries and two folds of whole groups. This shows what a figure
        looks like; it is no test of a paper.
    seed : int, default=0
        The ``random_state`` of every method, and of the folds where the data have none.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> study = ab.Study(data, settings={"n_words": 10}, grid={"kernel": ["linear"]}, quick=True)
    >>> study.dstboe().n_words
    10
    """

    def __init__(
        self,
        data: Any,
        *,
        settings: Mapping[str, Any] | None = None,
        grid: Mapping[str, Any] | None = None,
        quick: bool = False,
        seed: int = 0,
        cache: Any = True,
        n_jobs: int | None = None,
    ) -> None:
        self.quick, self.seed, self.cache, self.n_jobs = quick, seed, cache, n_jobs
        self.settings, self.grid = dict(settings or {}), checked_grid(grid or {})
        self.own_settings = settings_by_method(self.settings)
        self.dstboe().chain()
        self.data = data if isinstance(data, Dataset) else load_dataset(data)
        has_few_folds = quick and self.data.split is None
        self.protocol = Protocol.of(self.data, None, 2 if has_few_folds else None, seed)
        self.classes, self.y = np.unique(self.protocol.labels, return_inverse=True)
        self._lasting: dict[str, Any] = {}
        self._passing: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return f"Study({self.caption()})"

    def using(
        self, settings: Mapping[str, Any] | None = None, grid: Mapping[str, Any] | None = None
    ) -> Self:
        """Return a study that shares this one's results.

        Parameters
        ----------
        settings, grid : dict, optional
            These add to this study's own.
        """
        other = copy.copy(self)
        if settings:
            other.settings = {**self.settings, **settings}
            other.own_settings = settings_by_method(other.settings)
        other.grid = self.grid | checked_grid(grid or {})
        return other

    def caption(self) -> str:
        """Say in a line where the numbers come from."""
        counts = f"{counted(len(self.y), 'clip')}, {len(self.classes)} classes"
        parts = [f"{self.data.name} ({counts})", self.protocol.description, f"seed {self.seed}"]
        parts += ["quick mode"] if self.quick else []
        return "; ".join(parts + [f"{n}={v}" for n, v in plain_setting(self.settings).items()])

    def fingerprint(self) -> str:
        """Give a name that changes with the clips, their division and the methods' parameters."""
        clips = [
            clip_identity(clip) if isinstance(clip, Clip) and clip.path.exists()
            else joblib.hash(clip.load() if hasattr(clip, "load") else clip)
            for clip in self.protocol.clips
        ]  # fmt: skip
        division = joblib.hash((self.protocol.labels, self.protocol.groups, self.protocol.splits))
        methods = [plain_parameters(method) for method in self.methods().values()]
        return digest(self.caption(), clips, division, methods)

    def code(self, numbers: Any, grids: Iterable[str]) -> str | None:
        """Name the code and grid behind a figure, or give None if any of that code is a user's.

        Parameters
        ----------
        numbers : callable
            The function that computes the figure.
        grids : iterable of str
            What the figure varies.
        """
        methods, grid = list(self.methods().values()), [self.grid.get(name) for name in grids]
        extractors = [method.make_extractor().signature() for method in methods]
        return fingerprint([numbers, type(self), methods, extractors, grid])

    def pick(self, full: Value, quick: Value) -> Value:
        """Choose by the mode.

        Parameters
        ----------
        full, quick : object
            What to return normally, and in quick mode.
        """
        return quick if self.quick else full

    def values(self, name: str, usual: Iterable[Any]) -> list[Any]:
        """List the values that a figure is to try.

        Parameters
        ----------
        name : str
            What it varies.
        usual : iterable
            Its own values. D-STBoE's setting of that name joins them, and a grid replaces them.
        """
        if name in self.grid:
            return self.grid[name]
        values, mine = list(usual), self.own_settings["dstboe"]
        return (
            sorted([*values, mine[name]]) if name in mine and mine[name] not in values else values
        )

    def _method(self, name: str, parameters: Row) -> Any:
        method = method_class(name)(random_state=self.seed, cache=self.cache, n_jobs=self.n_jobs)
        mine = copied(self.own_settings[name])
        return method.set_params(**self.pick({}, QUICK[name]) | mine | parameters)

    def dstboe(self, **parameters: Any) -> Any:
        """Build D-STBoE with the study's settings, or in quick mode small ones.

        Parameters
        ----------
        **parameters : dict
            These come before the settings.
        """
        return self._method("dstboe", parameters)

    @borrows(dstboe)
    def mspc(self, **parameters: Any) -> Any:
        """Build MSPC-LC with LGSR, likewise."""
        return self._method("mspc", parameters)

    def methods(self) -> dict[str, Method]:
        """Build the whole methods, by name."""
        dense = self._method("dense", {})
        return {"D-STBoE": self.dstboe(), "MSPC-LC+LGSR": self.mspc(), "DenseFisher": dense}

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Within this block, share what users' code gives too: nobody can edit it meanwhile."""
        outer, self._passing = self._passing, {} if self._passing is None else self._passing
        try:
            yield
        finally:
            self._passing = outer

    def _slot(self, *causes: Any) -> list[Any]:
        """Return the list, empty at first, that holds the result of some stages and settings."""
        if (code := fingerprint(causes)) is not None:
            return self._lasting.setdefault(code, [])
        # Keeping the causes keeps the addresses in their key from being used again.
        passing = {} if self._passing is None else self._passing
        return passing.setdefault(stage_key(causes), ([], causes))[0]

    def features(self, method: Method) -> list[Any]:
        """Extract every clip's features, and keep them for later.

        Parameters
        ----------
        method : Method
            Whose extractor to use.
        """
        extractor = method.make_extractor()
        if not (slot := self._slot(extractor)):
            slot.append(extractor.transform(self.protocol.clips))
        return slot[0]

    @borrows(features)
    def examples(self, method: Method, limit: int) -> list[int]:
        """Find, for each of the first classes, the clip with the median number of features.

        Parameters
        ----------
        limit : int
            The most classes.
        """
        counts = np.array([len(each) for each in self.features(method)])
        members = (np.flatnonzero(self.y == c) for c in range(min(limit, len(self.classes))))
        return [int(each[np.argsort(counts[each])[len(each) // 2]]) for each in members]

    def fit_stages(self, method: Method, last: str, clips: Indices) -> tuple[Any, float]:
        """Fit the first stages of a method. Returns the last one's output and its CPU seconds.

        Parameters
        ----------
        method : Method
            Whose stages to fit.
        last : str
            The name of the last of them.
        clips : array of int
            The clips to fit on.
        """
        chain, y, groups = method.chain(), self.y[clips], take(self.protocol.groups, clips)
        place = [name for name, _ in chain].index(last)
        with workers(self.n_jobs):
            _, data = fit_transformers(chain[:place], take(self.features(method), clips), y, groups)
            started = time.process_time()
            return fit_stage(chain[place][1], data, y, groups)[1], time.process_time() - started

    def answer(self, methods: Sequence[Method], protocol: Protocol | None = None) -> list[Answers]:
        """Run methods over the folds. Stages are shared, and an interrupted call resumes.

        Parameters
        ----------
        methods : sequence of Method
            Each gives the clips tested, and the number of the class chosen for each.
        protocol : Protocol, optional
            In place of the study's. Its clips are the study's, or features that suit the methods.
        """
        protocol = protocol or self.protocol
        is_ours, division = protocol.clips is self.protocol.clips, joblib.hash(protocol.splits)
        slots = [
            self._slot(method.make_extractor(), method.chain(), division) if is_ours else []
            for method in methods
        ]
        by_extractor: dict[str, list[int]] = {}
        for i in (i for i, slot in enumerate(slots) if not slot):
            by_extractor.setdefault(stage_key(methods[i].make_extractor()), []).append(i)
        tested = np.concatenate([test for _, test in protocol.splits])
        for todo in by_extractor.values():
            batch = [methods[i] for i in todo]
            clips = self.features(batch[0]) if is_ours else protocol.clips
            experiment = Experiment(
                batch, clips, protocol.labels, protocol.groups, as_cache(self.cache)
            )
            with workers(self.n_jobs):
                for i, folds in zip(todo, experiment.run(protocol.splits), strict=True):
                    slots[i].append((tested, np.concatenate([fold.predictions for fold in folds])))
            experiment.forget()
        return [slot[0] for slot in slots]

    def measure(self, tested: Indices, chosen: Indices) -> Row:
        """Score answers, with the interval from resampling groups.

        Parameters
        ----------
        tested, chosen : array of int
            One of the pairs that `answer` gives.
        """
        truth = self.y[tested]
        low, high = accuracy_interval(truth, chosen, take(self.protocol.units, tested), self.seed)
        return {"mean_class_accuracy": mean_class_accuracy(truth, chosen), "low": low, "high": high}

    def gain(self, answers: Answers, baseline: Answers) -> Row:
        """Measure a lead in accuracy, with the interval of the paired test.

        Parameters
        ----------
        answers, baseline : pair of arrays
            Two of the pairs that one call of `answer` gives.
        """
        truth, groups = self.y[answers[0]], take(self.protocol.units, answers[0])
        test = paired_test(
            *(clip_tally(each[1] == truth, truth, groups) for each in (answers, baseline))
        )
        return {
            "gain": test.difference,
            "gain_low": test.interval[0],
            "gain_high": test.interval[1],
        }

    def compare(
        self, trials: Iterable[tuple[Row, Method]], splits: list[Split] | None = None
    ) -> pd.DataFrame:
        """Evaluate methods into a table with a row for each.

        Parameters
        ----------
        trials : iterable of (dict, Method)
            Each method, after the cells that describe it.
        splits : list of (train, test), optional
            Arrays of clips' numbers, in place of the study's folds.
        """
        rows, methods = zip(*trials, strict=True)
        answers = self.answer(
            methods, replace(self.protocol, splits=splits or self.protocol.splits)
        )
        return pd.DataFrame(
            [row | self.measure(*each) for row, each in zip(rows, answers, strict=True)]
        )
