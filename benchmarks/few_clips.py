"""DenseFisher from three clips a class: ``python benchmarks/few_clips.py DATA [BACKBONE]``.

In each of the data's own folds, three training clips of each class are drawn at random, and the
whole test fold is scored. The figure is the mean of three draws.
"""

import sys

import numpy as np

import actionboe as ab

CLIPS, DRAWS = 3, 3


def main(path: str, backbone: str | None = None) -> None:
    study, scores = ab.Study(path), []
    for seed in range(DRAWS):
        rng, splits = np.random.default_rng(seed), []
        for train, test in study.protocol.splits:
            by_class = (rng.permutation(train[study.y[train] == c]) for c in np.unique(study.y))
            splits.append((np.concatenate([clips[:CLIPS] for clips in by_class]), test))
        table = study.compare([({}, ab.DenseFisher(backbone=backbone))], splits)
        scores.append(100 * table["mean_class_accuracy"].item())
    print(f"{np.mean(scores):.1f} % ({min(scores):.1f} to {max(scores):.1f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
