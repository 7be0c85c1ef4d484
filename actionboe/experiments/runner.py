"""Running methods over folds: the engine under `evaluate` and `sweep`."""

import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Indices
from actionboe.core.chains import Chain, Outcome, check_clip_count, run_chains, stage_key, take
from actionboe.core.fingerprint import fingerprint
from actionboe.core.folds import Split
from actionboe.core.labels import has_features, still_class, still_counts
from actionboe.core.parallel import distribute
from actionboe.features.cache import FeatureCache, clip_identity, digest
from actionboe.features.extraction import as_clips
from actionboe.features.features import AnyFeatures
from actionboe.methods.method import Method
from actionboe.video.clips import Clip

_CLIPS_AT_ONCE = 4000  # summed over the folds that run together, so that cores do not cost memory


@dataclass
class FoldResult:
    """A fold's predictions, as indices into the sorted labels or -1, and each stage's seconds.

    `scores` are the classifier's lead of each chosen class over the next; NaN for a still clip.
    """

    predictions: Indices
    seconds: dict[str, float]
    scores: NDArray[np.float64]


class Experiment:
    """Methods to be tried on the same clips. Those with equal extractors share their features.

    Parameters
    ----------
    methods : sequence of Method
    clips : sequence
    labels, groups : ndarray
        Checked already; `groups` may be None.
    journal : FeatureCache, optional
        Where each finished fold of each method is noted until `forget`, for a rerun to find.
    """

    def __init__(
        self,
        methods: Sequence[Method],
        clips: Any,
        labels: NDArray[Any],
        groups: Any,
        journal: FeatureCache | None = None,
    ) -> None:
        self.methods, self.clips, self.groups, self.journal = (
            methods,
            as_clips(clips),
            groups,
            journal,
        )
        self.classes, self.y = np.unique(labels, return_inverse=True)
        self.chains = [method.chain() for method in methods]
        self.readable = np.ones(len(self.clips), bool)
        self._notes: list[str] = []
        # A chain with a user's code in it has no name that lasts, and so leaves no notes.
        self._codes = [journal and fingerprint([chain, _Fold]) for chain in self.chains]

    def run(self, splits: Sequence[Split]) -> list[list[FoldResult]]:
        """Return every method's result on every split. Skipped clips clear ``readable``."""
        for chain in self.chains:
            check_clip_count(chain, max(len(train) for train, _ in splits))
        by_extractor: dict[str, list[int]] = {}
        for number, method in enumerate(self.methods):
            by_extractor.setdefault(stage_key(method.make_extractor().fit()), []).append(number)
        results: list[list[FoldResult]] = [[] for _ in self.methods]
        for numbers in by_extractor.values():
            method, started = self.methods[numbers[0]], time.perf_counter()
            extractor = method.make_extractor()
            found = extractor.extract_all(self.clips, skip_unreadable=method.skip_unreadable)
            share = {"features": (time.perf_counter() - started) / len(splits)}
            self.readable &= np.isin(np.arange(len(self.clips)), list(found))
            chains = {number: self.chains[number] for number in numbers}
            data_key = self._data_key(extractor.signature(), found) if self.journal else ""
            folds = [self._fold(chains, found, split, data_key) for split in splits]
            at_once = max(_CLIPS_AT_ONCE // len(self.clips), 1)
            for outcome in distribute(_Fold.run, folds, "folds", at_once):
                for number, result in outcome.items():
                    results[number].append(replace(result, seconds=share | result.seconds))
        return results

    def _data_key(self, signature: Any, found: dict[int, AnyFeatures]) -> str:
        def identity(i: int) -> Any:
            if signature is not None and isinstance(self.clips[i], Clip):
                return clip_identity(self.clips[i])
            return _checksum(found[i].load())

        groups = None if self.groups is None else self.groups.tolist()
        return digest(signature, [(i, identity(i)) for i in found], self.y.tolist(), groups)

    def _fold(
        self, chains: dict[int, Chain], found: dict[int, Any], split: Split, data_key: str
    ) -> "_Fold":
        train = split[0][self.readable[split[0]]]
        keys = {}
        if self.journal:
            fold_key = digest(data_key, train.tolist(), split[1].tolist())
            keys = {n: digest(fold_key, code) for n in chains if (code := self._codes[n])}
            self._notes += keys.values()
        features, tested = take(found, train), [found.get(i, ()) for i in split[1]]
        return _Fold(
            chains, features, self.y[train], take(self.groups, train), tested, self.journal, keys
        )

    def forget(self) -> None:
        """Drop the notes of a finished run, so that the next one measures afresh."""
        for key in self._notes:
            if self.journal:
                self.journal.discard(key)


def _checksum(features: Any) -> Any:
    values = vars(features).values()
    return [
        zlib.crc32(value.tobytes())
        if isinstance(value, np.ndarray)
        else _checksum(value)
        if isinstance(value, AnyFeatures)
        else value
        for value in values
    ]


@dataclass
class _Fold:
    """One fold's work, whole in itself so that it can travel to another machine."""

    chains: dict[int, Chain]
    features: list[AnyFeatures]
    y: Indices
    groups: Any
    tested: list[Any]
    journal: FeatureCache | None
    keys: dict[int, str]

    def run(self) -> dict[int, FoldResult]:
        results = {}
        for number, key in self.keys.items():
            if self.journal and (note := self.journal.read(key)):
                results[number] = FoldResult(seconds=note[0], **note[1])
        classes, moving = np.unique(self.y), has_features(self.features)
        still = still_class(still_counts(np.arange(max(classes, default=0) + 1), self.y, moving))
        judged = np.flatnonzero(has_features(self.tested))
        todo = {number: chain for number, chain in self.chains.items() if number not in results}
        for outcome in self._outcomes(todo, np.flatnonzero(moving), judged):
            predictions = np.full(len(self.tested), still)
            predictions[judged] = outcome.classes[outcome.scores.argmax(axis=1)]
            scores = np.full(len(self.tested), np.nan)
            if outcome.scores.shape[1] > 1:
                scores[judged] = np.diff(np.sort(outcome.scores, axis=1)[:, -2:])[:, 0]
            results[outcome.chain] = FoldResult(predictions, outcome.seconds, scores)
            if self.journal and outcome.chain in self.keys:
                arrays = {"predictions": predictions, "scores": scores}
                self.journal.write(self.keys[outcome.chain], outcome.seconds, arrays)
        return results

    def _outcomes(
        self, chains: dict[int, Chain], train: Indices, test: Indices
    ) -> Iterator[Outcome]:
        classes = np.unique(self.y[train])
        if len(classes) == 1 or len(test) == 0:
            return (Outcome(number, classes, np.zeros((len(test), 1)), {}) for number in chains)
        pick = partial(take, indices=train)
        return run_chains(
            chains, pick(self.features), pick(self.y), pick(self.groups), take(self.tested, test)
        )
