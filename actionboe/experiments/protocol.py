"""How clips are split for a test, and how the answers of the folds are pooled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from actionboe.core.chains import take
from actionboe.core.errors import InputError, check_number
from actionboe.core.folds import Split, deal_folds, leave_out
from actionboe.core.labels import check_classes, check_labels
from actionboe.data.datasets import Dataset, load_dataset
from actionboe.experiments.leaks import check_apart
from actionboe.experiments.metrics import accuracy_interval, mean_class_accuracy
from actionboe.experiments.runner import Experiment, FoldResult
from actionboe.experiments.scene_groups import find_scenes
from actionboe.features.extraction import as_clips
from actionboe.video.clips import clip_name

MOST_GROUP_FOLDS = 50


def choose_splits(
    labels: Any,
    groups: Any = None,
    folds: Any = None,
    split: Any = None,
    *,
    n_folds: int | None = None,
    seed: int | None = 0,
    noun: str = "group",
) -> tuple[list[Split], str]:
    """Split by `split`, else `folds`, else `groups`, else by class. Also says which in words.

    `n_folds` asks for that many folds in place of the data's own. `noun` says what a group is.
    """
    if n_folds is not None:
        check_number("n_folds", n_folds, 2, 10_000, whole=True)
    elif split is not None:
        train, test = (np.flatnonzero(np.asarray(split) == part) for part in ("train", "test"))
        if len(train) == 0 or len(test) == 0:
            raise InputError("the split needs both training and test clips")
        return [(train, test)], f"trained on {len(train)} and tested on {len(test)}"
    if folds is not None and n_folds is None:
        splits, kind = leave_out(np.asarray(folds)), "folds as given"
    elif groups is not None and n_folds is None and len(np.unique(groups)) <= MOST_GROUP_FOLDS:
        splits, kind = leave_out(np.asarray(groups)), f"folds, leaving one {noun} out"
    elif groups is not None:
        splits, kind = (
            leave_out(deal_folds(labels, groups, n_folds or 10, seed)),
            f"folds of whole {noun}s",
        )
    else:
        splits = leave_out(deal_folds(labels, None, n_folds or 5, seed))
        kind = "stratified folds of clips (no groups given)"
    if len(splits) < 2:
        raise InputError("cross-validation needs at least two groups or folds; there is only one")
    return splits, f"{len(splits)} {kind}"


@dataclass
class Protocol:
    """Clips with checked labels and groups, and the splits to test them by.

    Data that says nothing on how to divide it is split by the `scenes` found in its pictures.
    Training is not told of those, so that what is tested is what `fit` gives for the same clips.
    """

    clips: list[Any]
    labels: NDArray[Any]
    groups: NDArray[Any] | None
    splits: list[Split]
    description: str
    scenes: NDArray[np.str_] | None = None

    @property
    def units(self) -> NDArray[Any] | None:
        """The groups, or else the scenes: what intervals resample and results list."""
        return self.scenes if self.groups is None else self.groups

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
        is_undivided = n_folds is not None or (split is None and sets[0].folds is None)
        if groups is None and is_undivided and (found := find_scenes(clips, labels)):
            scenes = np.char.add("scene ", (found.numbers + 1).astype(str))
            splits, description = choose_splits(
                labels, scenes, n_folds=n_folds, seed=seed, noun="scene"
            )
            description += (
                " (no groups given, so clips that look alike count as one scene"
                f"{'; scenes too large to hold out are divided' * found.are_divided})"
            )
            check_apart(clips, scenes, splits)
            return cls(clips, labels, None, splits, description, scenes)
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
                experiment.y[tested], chosen, take(self.units, tested), seed
            ),
            "stage_times": dict(times),
            "classes": choices[:-1],
            "skipped": [clip_name(self.clips, i) for i in np.flatnonzero(~experiment.readable)],
            "predictions": [
                {
                    "path": clip_name(self.clips, i),
                    "label": choices[experiment.y[i]],
                    "predicted": choices[choice],
                    "group": None if self.units is None else self.units[i].item(),
                    "fold": int(number),
                }
                for i, choice, number in zip(tested, chosen, numbers, strict=True)
            ],
        }
