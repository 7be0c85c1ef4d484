"""Learning from three clips a class: ``python benchmarks/few_clips.py DATA [BACKBONE]``.

In each of the data's own folds, three training clips of each class are drawn at random, and the
whole test fold is scored. The figure is the mean of three seeds, each with its own draw.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np

import actionboe as ab
from actionboe.core.folds import Split
from actionboe.core.parallel import workers
from actionboe.experiments.protocol import Protocol
from actionboe.experiments.runner import Experiment
from actionboe.methods.catalogue import METHODS, method_class

CLIPS, SEEDS = 3, 3


def arguments(description: str | None) -> tuple[Protocol, Any]:
    """Read the data and the method from the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data")
    parser.add_argument("backbone", nargs="?")
    parser.add_argument("--method", choices=METHODS, default="dense")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    method = method_class(given.method)(backbone=given.backbone, n_jobs=given.jobs)
    return Protocol.of(ab.load_dataset(given.data), None, None, 0), method


def draw(train: Any, y: Any, counts: Sequence[int], rng: np.random.Generator) -> Any:
    """Draw so many of each class from the training clips."""
    return np.concatenate([rng.permutation(train[y[train] == c])[:n] for c, n in enumerate(counts)])


def outcomes(method: Any, protocol: Protocol, splits: list[Split]) -> list[tuple[Any, Any]]:
    """For each split, the classes of its test clips and whether each was predicted."""
    experiment = Experiment([method], protocol.clips, protocol.labels, protocol.groups)
    with workers(method.n_jobs):
        (folds,) = experiment.run(splits)
    truths = [experiment.y[test] for _, test in splits]
    return [(y, y == fold.predictions) for y, fold in zip(truths, folds, strict=True)]


def main(protocol: Protocol, method: Any) -> None:
    classes, y = np.unique(protocol.labels, return_inverse=True)
    scores = []
    for seed in range(SEEDS):
        rng, counts = np.random.default_rng(seed), [CLIPS] * len(classes)
        splits = [(draw(train, y, counts, rng), test) for train, test in protocol.splits]
        truth, right = np.hstack(outcomes(method.set_params(random_state=seed), protocol, splits))
        scores.append(100 * np.mean(np.bincount(truth, right) / np.bincount(truth)))
    print(f"{np.mean(scores):.1f} % ({min(scores):.1f} to {max(scores):.1f})")


if __name__ == "__main__":
    main(*arguments(__doc__))
