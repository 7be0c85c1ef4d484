"""Simulate scoring what `suggest` lists, against scoring stretches at random.

Usage: python benchmarks/suggestions.py FIR [SEEDS]

For each seed, one of the table's folds is kept to test on, two other recordings are scored whole,
and the rest are scored a few minutes at a time, by looking up their true bouts.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

import actionboe as ab
from actionboe.detection.footage import open_recordings, surroundings
from actionboe.detection.scoring import measure, union
from actionboe.detection.suggesting import STRETCH_SECONDS, choose_stretches
from actionboe.features.features import concatenate

MINUTES = {"suggest": (0, 2, 4, 6, 8), "random": (0, 2, 4, 8, 12, 16)}


def curve(stretches: list[Any], folds: Any, way: str, seed: int) -> Iterator[tuple[float, float]]:
    """Yield the event and frame F1 after each amount of further scoring."""
    rng, tested = np.random.default_rng(seed), folds == np.unique(folds)[seed % len(set(folds))]
    order = rng.permutation(np.flatnonzero(~tested))
    first, pool = [stretches[i] for i in order[:2]], [stretches[i] for i in order[2:]]
    test, length = [stretches[i] for i in np.flatnonzero(tested)], STRETCH_SECONDS[1]
    tiles = [
        (i, t, min(t + length, s.end))
        for i, s in enumerate(pool)
        for t in np.arange(0, s.end, length)
    ]
    lots = iter([tiles[i] for i in rng.permutation(len(tiles))])
    features = [concatenate(list(s.footage.blocks())) for s in pool if way == "suggest"]
    done: list[list[Any]] = [[] for _ in pool]
    detector = ab.BoutDetector()
    for before, minutes in pairwise((0, *MINUTES[way])):
        if way == "suggest" and minutes:
            for each in choose_stretches(detector, features, 60 * (minutes - before), done, seed):
                done[each.clip].append((each.start, each.end))
        while (
            way == "random"
            and np.diff(sum(done, [(0, 0)])).sum() < 60 * minutes
            and (lot := next(lots, None))
        ):
            done[lot[0]].append(lot[1:])
        parts = [
            replace(stretch, scored=union(np.array(spans))).part(*around)
            for stretch, spans in zip(pool, done, strict=True)
            for around in surroundings(spans, stretch.start, stretch.end)
        ]
        detector._fit_stretches(first + parts)
        found = list(map(detector.scanner().in_stretch, test))
        result = measure(found, [stretch.bouts for stretch in test], 0)
        yield result["event_f1"], result["frame_f1"]


def main(table: str, n_seeds: str = "8") -> None:
    warnings.simplefilter("ignore")
    scored, results = ab.load_annotations(table), defaultdict(list)
    extractor = ab.BoutDetector().make_method().make_extractor()
    with open_recordings(scored.recordings, extractor) as stretches:
        for seed in range(int(n_seeds)):
            for way, own in MINUTES.items():
                results[way].append(list(curve(stretches, scored.folds, way, seed)))
                print(seed, way, own, np.round(results[way][-1], 3).T.tolist(), flush=True)
    for way, own in MINUTES.items():
        for minutes, (event, frame) in zip(own, np.mean(results[way], axis=0), strict=True):
            print(f"{way}, {minutes} more minutes: event F1 {event:.2f}, frame F1 {frame:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
