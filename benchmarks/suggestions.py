"""Simulate scoring what `suggest` lists, against scoring stretches at random.

Usage: python benchmarks/suggestions.py FIR [SEEDS]

For each seed, one of the table's folds is kept to test on, two other recordings are scored whole,
and the rest are scored two minutes at a time, by looking up their true bouts. To save time, the
steps are encoded once for each test fold, by an encoder that is fitted on the other folds.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import actionboe as ab
from actionboe.core.chains import take
from actionboe.core.folds import leave_out
from actionboe.data.recordings import bouts_within
from actionboe.data.spans import union
from actionboe.detection.bout_detector import fixed_view
from actionboe.detection.footage import inner_folds, open_recordings
from actionboe.detection.scanner import Scanner
from actionboe.detection.scoring import measure
from actionboe.detection.sequence_model import Steps, fit_sequence
from actionboe.detection.settings import USUAL_THRESHOLD
from actionboe.detection.states import find_states, step_weights
from actionboe.detection.step_training import N_INNER_FOLDS, encode_steps
from actionboe.detection.suggesting import choose_stretches, stretch_seconds
from actionboe.detection.windows import Grid

ROUND, ROUNDS = 120, {"suggest": 4, "random": 8}
LENGTH, GRID = stretch_seconds(ROUND), Grid(8, 4, 12.5)


def train(pool: list[Any], done: list[Any], encoder: Any) -> tuple[Scanner, list[int]]:
    """Fit on the `done` spans of (stretch, vectors) pairs. Also counts each behaviour's bouts."""
    used = [i for i, spans in enumerate(done) if spans]
    stretches = [
        replace(s, scored=(spans := union(np.array(done[i]))), bouts=bouts_within(s.bouts, spans))
        for i, (s, _) in zip(used, take(pool, used), strict=True)
    ]
    labels, counts = np.unique([b.label for s in stretches for b in s.bouts], return_counts=True)
    members, paths = find_states(stretches, labels.tolist(), GRID)
    vectors, folds = [pool[i][1] for i in used], inner_folds(stretches, GRID, N_INNER_FOLDS, 0)
    steps = list(map(Steps, vectors, paths, step_weights(paths, GRID), folds))
    usual = {"threshold": USUAL_THRESHOLD, "smoothing": 0, "shortest_bout": 0}
    model = fit_sequence(steps, members, encoder, GRID)[0]
    return Scanner(None, model, dict.fromkeys(labels.tolist(), usual), (), {}, 1), counts.tolist()


def survey(scanner: Scanner, stretch: Any, vectors: Any) -> tuple[ab.Detection, dict[int, Any]]:
    chances, times = np.vstack(list(scanner.model.chances([vectors]))), stretch.times(GRID)
    bouts, scores = scanner.in_stretch(stretch, [chances]), chances @ scanner.model.members
    found = ab.Detection(None, 0, stretch.end, bouts, list(scanner.settings), 0, times, scores)
    tiles = (times // LENGTH).astype(int)
    return found, {tile: vectors[tiles == tile].sum(axis=0) for tile in np.unique(tiles)}


def curve(pool: list[Any], test: list[Any], encoder: Any, way: str, seed: int) -> Iterator[Any]:
    """Yield the event and frame F1 at the start, and after each round of scoring."""
    rng = np.random.default_rng(seed)
    first = rng.permutation(len(pool))[:2]
    done = [[(0, s.end)] if i in first else [] for i, (s, _) in enumerate(pool)]
    tiles = [
        (i, start, min(start + LENGTH, s.end))
        for i, (s, _) in enumerate(pool)
        for start in np.arange(0, s.end - LENGTH / 2, LENGTH)
        if i not in first
    ]
    lots = np.array_split(rng.permutation(len(tiles)), range(0, len(tiles), round(ROUND / LENGTH)))
    for turn in range(ROUNDS[way] + 1):
        scanner, counts = train(pool, done, encoder)
        found = [scanner.in_stretch(s, scanner.model.chances([vectors])) for s, vectors in test]
        result = measure(found, [s.bouts for s, _ in test], 0)
        yield result["event_f1"], result["frame_f1"]
        if way == "suggest":
            surveys = [survey(scanner, *each) for each in pool]
            chosen: Any = choose_stretches(surveys, done, counts, ROUND, seed)
        else:
            chosen = take(tiles, lots[turn + 1]) if turn + 1 < len(lots) else []
        for i, start, end, *_ in chosen:
            done[i].append((start, end))


def main(table: str, n_seeds: str = "12") -> None:
    warnings.simplefilter("ignore")
    scored, method = ab.load_annotations(table), ab.BoutDetector().make_method()
    folds, results = [], defaultdict(list)
    with open_recordings(scored.recordings, fixed_view(method)) as stretches:
        for training, testing in leave_out(scored.folds):
            pool, test = take(stretches, training), take(stretches, testing)
            steps, _, encoder = encode_steps(pool, scored.behaviours, method, GRID)
            pool = [(s, own.vectors) for s, own in zip(pool, steps, strict=True)]
            test = [(s, np.vstack(list(map(encoder.encode, s.sections(GRID))))) for s in test]
            folds.append((pool, test, encoder))
    for seed in range(int(n_seeds)):
        for way in ROUNDS:
            results[way].append(list(curve(*folds[seed % len(folds)], way, seed)))
            event, frame = np.mean(results[way], axis=0).T.round(3).tolist()
            print(f"Mean of {seed + 1}, {way}: event F1 {event}, frame F1 {frame}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
