"""What the papers' figures share: one dataset, its folds, and results worked out once."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd

from actionboe.core.arrays import Indices
from actionboe.core.chains import fit_stage, stage_key, take
from actionboe.core.folds import Split
from actionboe.core.parallel import workers
from actionboe.core.summaries import counted
from actionboe.data.datasets import Dataset, load_dataset
from actionboe.experiments.metrics import accuracy_interval, mean_class_accuracy
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.provenance import library_versions, plain_parameters
from actionboe.experiments.runner import Experiment
from actionboe.features.cache import as_cache, clip_identity, digest
from actionboe.methods.dense_fisher import DenseFisher
from actionboe.methods.dstboe import DSTBoE
from actionboe.methods.method import Method
from actionboe.methods.mspc import MSPCLGSR
from actionboe.video.clips import Clip

Value = TypeVar("Value")
Row = dict[str, Any]
Answers = tuple[Indices, Indices]
"""Which clips were tested, and the class chosen for each, or -1."""


class Study:
    """A dataset with the settings under which figures are computed from it.

    Figures computed from one study share their results: no setting is evaluated twice.

    Parameters
    ----------
    data : Dataset or path-like
        It is divided as `evaluate` would divide it.
    quick : bool, default=False
        Use small grids, small dictionaries and two folds of whole groups. This shows what a figure
        looks like; it is no test of a paper.
    seed : int, default=0
    cache, n_jobs
        As in `Method`.
    """

    def __init__(
        self,
        data: Any,
        *,
        quick: bool = False,
        seed: int = 0,
        cache: Any = True,
        n_jobs: int | None = None,
    ) -> None:
        self.data = data if isinstance(data, Dataset) else load_dataset(data)
        self.quick, self.seed, self.cache, self.n_jobs = quick, seed, cache, n_jobs
        self.dstboe().chain()
        has_few_folds = quick and self.data.split is None
        self.protocol = Protocol.of(self.data, None, 2 if has_few_folds else None, seed)
        self.classes, self.y = np.unique(self.protocol.labels, return_inverse=True)
        self._features: dict[str, list[Any]] = {}
        self._answers: dict[str, Answers] = {}

    def __repr__(self) -> str:
        return f"Study({self.caption()})"

    def caption(self) -> str:
        """Say in a line where the numbers come from."""
        counts = f"{counted(len(self.y), 'clip')}, {len(self.classes)} classes"
        mode = "; quick mode" if self.quick else ""
        return f"{self.data.name} ({counts}); {self.protocol.description}; seed {self.seed}{mode}"

    def fingerprint(self) -> str:
        """A name that changes with the clips, their division, the settings and the methods."""
        clips = [
            clip_identity(clip) if isinstance(clip, Clip) and clip.path.exists()
            else joblib.hash(clip.load() if hasattr(clip, "load") else clip)
            for clip in self.protocol.clips
        ]  # fmt: skip
        division = joblib.hash((self.protocol.labels, self.protocol.groups, self.protocol.splits))
        methods = [
            (plain_parameters(method), method.make_extractor().signature())
            for method in self.methods().values()
        ]
        return digest(self.caption(), clips, division, methods, library_versions()["actionboe"])

    def pick(self, full: Value, quick: Value) -> Value:
        """Choose by the mode."""
        return quick if self.quick else full

    def _method(self, kind: type[Method], settings: Row) -> Method:
        method = kind(random_state=self.seed, cache=self.cache, n_jobs=self.n_jobs)
        return method.set_params(**settings)

    def dstboe(self, **settings: Any) -> Any:
        """D-STBoE with its defaults, or in quick mode small ones, and then `settings`."""
        return self._method(DSTBoE, self.pick({}, {"n_words": 20, "n_components": 32}) | settings)

    def mspc(self, **settings: Any) -> Any:
        """MSPC-LC with LGSR, likewise."""
        small = {"n_atoms": 30, "n_projections": 60, "max_windows": 4, "dictionary_steps": 1}
        return self._method(MSPCLGSR, self.pick({}, small) | settings)

    def methods(self) -> dict[str, Method]:
        """The whole methods, by name."""
        dense = self._method(DenseFisher, self.pick({}, {"n_gaussians": 8}))
        return {"D-STBoE": self.dstboe(), "MSPC-LC+LGSR": self.mspc(), "DenseFisher": dense}

    def features(self, method: Method) -> list[Any]:
        """Every clip's features under a method's extractor. They are kept for later."""
        extractor = method.make_extractor()
        key = stage_key(extractor)
        if key not in self._features:
            self._features[key] = extractor.transform(self.protocol.clips)
        return self._features[key]

    def examples(self, method: Method, limit: int) -> list[int]:
        """For each of the first `limit` classes, the clip with the median number of features."""
        counts = np.array([len(each) for each in self.features(method)])
        members = (np.flatnonzero(self.y == c) for c in range(min(limit, len(self.classes))))
        return [int(each[np.argsort(counts[each])[len(each) // 2]]) for each in members]

    def fit_stages(self, method: Method, last: str, clips: Indices) -> tuple[Any, float]:
        """Fit a method up to stage `last` on some clips. Returns its output and its CPU seconds."""
        data, groups = take(self.features(method), clips), take(self.protocol.groups, clips)
        with workers(self.n_jobs):
            for name, stage in method.chain():
                started = time.process_time()
                _, data = fit_stage(stage, data, self.y[clips], groups)
                if name == last:
                    return data, time.process_time() - started
        raise KeyError(last)

    def answer(self, methods: Sequence[Method], protocol: Protocol | None = None) -> list[Answers]:
        """Run methods over the folds. As in `sweep`, stages are shared and an interrupt resumes.

        The clips of another `protocol` must be this study's, or features that suit the methods.
        """
        protocol = protocol or self.protocol
        is_ours = protocol.clips is self.protocol.clips
        division = joblib.hash(protocol.splits)
        keys = [stage_key([m.make_extractor(), m.chain(), division]) for m in methods]
        known = self._answers if is_ours else {}
        by_extractor: dict[str, dict[str, Method]] = {}
        for key, method in zip(keys, methods, strict=True):
            if key not in known:
                by_extractor.setdefault(stage_key(method.make_extractor()), {})[key] = method
        tested = np.concatenate([test for _, test in protocol.splits])
        for todo in by_extractor.values():
            batch = list(todo.values())
            clips = self.features(batch[0]) if is_ours else protocol.clips
            experiment = Experiment(
                batch, clips, protocol.labels, protocol.groups, as_cache(self.cache)
            )
            with workers(self.n_jobs):
                for key, folds in zip(todo, experiment.run(protocol.splits), strict=True):
                    known[key] = tested, np.concatenate([fold.predictions for fold in folds])
            experiment.forget()
        return [known[key] for key in keys]

    def measure(self, tested: Indices, chosen: Indices) -> Row:
        """Score answers, with the interval from resampling groups."""
        truth = self.y[tested]
        low, high = accuracy_interval(truth, chosen, take(self.protocol.groups, tested), self.seed)
        return {"mean_class_accuracy": mean_class_accuracy(truth, chosen), "low": low, "high": high}

    def compare(
        self, trials: Iterable[tuple[Row, Method]], splits: list[Split] | None = None
    ) -> pd.DataFrame:
        """Evaluate methods, each with the columns that describe it, into a row each."""
        rows, methods = zip(*trials, strict=True)
        answers = self.answer(
            methods, replace(self.protocol, splits=splits or self.protocol.splits)
        )
        return pd.DataFrame(
            [row | self.measure(*each) for row, each in zip(rows, answers, strict=True)]
        )
