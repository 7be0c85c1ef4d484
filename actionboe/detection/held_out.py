"""What training learns from the bouts that it finds in held-out footage."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actionboe.data.recordings import Bout
from actionboe.detection.footage import Stretch
from actionboe.detection.scoring import (
    Spans,
    covers,
    lengths,
    measure,
    of_label,
    spans_of,
    without,
)
from actionboe.detection.sequence_model import USUAL_THRESHOLD

_THRESHOLDS = (USUAL_THRESHOLD, 0.5, 0.7, 0.8, 0.9, 0.95)
_RELUCTANCE = 1.5  # the hits that a higher threshold must be worth
_LONG_GAP = 15  # seconds
_CONFIDENT = 0.5
_SEVERAL = 3


def agreement(found: Sequence[list[Bout]], truth: Sequence[list[Bout]], threshold: float) -> Any:
    """Measure the bouts that reach `threshold`."""
    return measure([[b for b in bouts if (b.score or 0) >= threshold] for bouts in found], truth, 0)


def best_threshold(found: Sequence[list[Bout]], truth: Sequence[list[Bout]], label: str) -> float:
    """Raise a behaviour's threshold if that clearly drops more false bouts than true ones."""
    found, truth = of_label(found, label), of_label(truth, label)
    cost = _RELUCTANCE / max(sum(map(len, truth)), 1)

    def merit(threshold: float) -> float:
        f1 = agreement(found, truth, threshold)["event_f1"] or 0
        return f1 - cost * (threshold > USUAL_THRESHOLD)

    return max(_THRESHOLDS, key=merit)


def seemingly_unscored(stretches: Sequence[Stretch], found: Sequence[list[Bout]]) -> list[Spans]:
    """Find each stretch's long gaps between scored bouts that are full of confident ones.

    A gap counts if both its halves hold some, at a rate like that of the scored bouts elsewhere.
    """
    gaps = [without(stretch.scored, spans_of(stretch.bouts)) for stretch in stretches]
    gaps = [own[lengths(own) >= _LONG_GAP] for own in gaps]
    middles = [
        spans_of(b for b in bouts if (b.score or 0) >= _CONFIDENT).mean(1) for bouts in found
    ]
    n_scored = sum(len(stretch.bouts) for stretch in stretches)
    scored_seconds = sum(stretch.seconds for stretch in stretches)

    def is_full(gap: Any, times: Any) -> bool:
        inside, seconds = times[covers(gap, times)], gap[1] - gap[0]
        least = max(_SEVERAL, 0.5 * n_scored / scored_seconds * seconds)
        return len(inside) >= least and inside.min() < gap.mean() < inside.max()

    return [
        own[np.array([is_full(gap, times) for gap in own], bool)]
        for own, times in zip(gaps, middles, strict=True)
    ]
