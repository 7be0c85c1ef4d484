"""Training on windows: which to use, what they are labelled, and one classifier for each layer.

A layer is a set of behaviours that exclude each other. They compete, with the background, in one
classifier; behaviours that happen together go to different layers.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from actionboe.core.chains import Chain, class_scores, fit_stage
from actionboe.detection.footage import Stretch
from actionboe.detection.scoring import Spans, lengths, shared_seconds, spans_of, union, widen
from actionboe.detection.windows import Grid, Section
from actionboe.features.features import Features

SAMPLE_BYTES = 2**29
BACKGROUND = -1
_UNCALIBRATED = (4.0, 0.0)
_BACKGROUND_SHARE = 4  # background is the most varied class, so it gets this many classes' room
_TOGETHER = 0.1  # of the rarer behaviour's time; less is taken for loosely placed boundaries
_SHORTEST_TARGET = 0.6  # windows; a shorter bout could fall between two centres

Layer = dict[str, Any]
"""The ``classes`` of a fitted layer, as numbers of behaviours, and its ``stages``."""


def target_spans(stretch: Stretch, behaviours: Sequence[str], grid: Grid) -> list[Spans]:
    """For each behaviour, the times at which a window's centre makes it an example."""
    least = max(_SHORTEST_TARGET * grid.length, grid.step) / grid.fps
    return [union(widen(spans_of(stretch.bouts, label), least)) for label in behaviours]


def targets_at(centres: NDArray[np.float64], spans: Sequence[Spans]) -> NDArray[np.bool_]:
    """Say which behaviours each window shows, from their `target_spans`."""
    return np.column_stack([np.searchsorted(s.ravel(), centres, "right") % 2 == 1 for s in spans])


def plan_layers(stretches: Sequence[Stretch], behaviours: Sequence[str], grid: Grid) -> list[Any]:
    """Sort the behaviours' numbers into layers, the rarest first in each."""
    offsets = np.cumsum([0, *(stretch.end + grid.seconds for stretch in stretches[:-1])])
    each = [target_spans(stretch, behaviours, grid) for stretch in stretches]
    spans = [
        np.concatenate([own[b] + t for own, t in zip(each, offsets, strict=True)])
        for b in range(len(behaviours))
    ]
    totals = [lengths(own).sum() for own in spans]
    layers: list[list[int]] = []
    for b in np.argsort(totals, kind="stable").tolist():
        for layer in layers:
            if all(shared_seconds(spans[a], spans[b]) <= _TOGETHER * totals[a] for a in layer):
                layer.append(b)
                break
        else:
            layers.append([b])
    return layers


class Sample(NamedTuple):
    """Moving windows with their targets and stretches, and the still ones' share by behaviour."""

    windows: list[Features]
    targets: NDArray[np.bool_]
    stretches: NDArray[np.int64]
    still_shares: NDArray[np.float64]


def sample_windows(
    stretches: Sequence[Stretch], behaviours: Sequence[str], grid: Grid, most: int, seed: int | None
) -> Sample:
    """Draw at most `most` windows and `SAMPLE_BYTES` in one pass, keeping all of the rare kinds."""
    rng, still = np.random.default_rng(seed), [np.zeros((1, len(behaviours)), bool)]
    kinds: dict[tuple[bool, ...], list[Any]] = defaultdict(list)
    count = size = 0
    for number, stretch in enumerate(stretches):
        spans = target_spans(stretch, behaviours, grid)
        for section in stretch.sections(grid):
            targets, moving = targets_at(section.centres, spans), section.moving()
            still.append(targets[~moving])
            for i in np.flatnonzero(moving):
                window = section.features.window(*section.spans[i])
                entry = rng.random(), number, section.centres[i], targets[i], window
                heapq.heappush(kinds[tuple(targets[i].tolist())], entry)
                count, size = count + 1, size + window.nbytes
                while count > most or (size > SAMPLE_BYTES and count > 1):
                    fullest = max(
                        kinds, key=lambda k: len(kinds[k]) / (1 if any(k) else _BACKGROUND_SHARE)
                    )
                    count, size = count - 1, size - heapq.heappop(kinds[fullest])[-1].nbytes
    kept = sorted((entry for kind in kinds.values() for entry in kind), key=lambda e: e[1:3])
    numbers, targets = (np.array([entry[i] for entry in kept]) for i in (1, 3))
    return Sample([e[-1] for e in kept], targets, numbers, np.concatenate(still).mean(axis=0))


def fit_layers(
    chain: Chain, X: Any, targets: NDArray[np.bool_], groups: Any, plan: Sequence[list[int]]
) -> list[Layer]:
    """Fit the supervised end of a method's chain once for each layer of `plan`."""
    layers = []
    for members in plan:
        own = targets[:, members]
        y = np.where(own.any(axis=1), np.take(members, own.argmax(axis=1)), BACKGROUND)
        classes, stages, data = np.unique(y), [], X
        for i, (_, stage) in enumerate(chain if len(classes) > 1 else ()):
            stage, data = fit_stage(stage, data, y, groups, is_last=i == len(chain) - 1)
            stages.append(stage)
        layers.append({"classes": classes, "stages": stages})
    return layers


def window_margins(
    section: Section, shared: Sequence[Any], layers: Sequence[Layer], n_behaviours: int
) -> NDArray[np.float64]:
    """Each behaviour's lead over its best rival in each window.

    It is NaN in a still window, and minus infinity for a behaviour that was never seen moving.
    """
    moving = np.flatnonzero(section.moving())
    margins = np.full((len(section.spans), n_behaviours + 1), np.nan)  # the last is background
    margins[moving] = -np.inf
    encoded = section.encode(shared) if len(moving) else None
    for layer in layers if len(moving) else ():
        leads: Any = 1.0
        if layer["stages"]:
            data = encoded
            for stage in layer["stages"][:-1]:
                data = stage.transform(data)
            scores = class_scores(layer["stages"][-1], data)
            second, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
            leads = scores - np.where(scores == best, second, best)
        margins[np.ix_(moving, layer["classes"])] = leads
    return margins[:, :-1]


def fit_sigmoid(margins: NDArray[np.float64], truth: NDArray[np.bool_]) -> tuple[float, float]:
    """Find the slope and offset that turn held-out margins into log odds, by Platt's method."""
    margins, truth = margins[np.isfinite(margins)], truth[np.isfinite(margins)]
    n_true, n_false = truth.sum(), (~truth).sum()
    if n_true == 0 or n_false == 0 or margins.std() == 0:
        return _UNCALIBRATED
    targets = np.where(truth, (n_true + 1) / (n_true + 2), 1 / (n_false + 2))
    inputs = np.array([margins / margins.std(), np.ones(len(margins))])

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = weights @ inputs
        return (np.logaddexp(0, odds) - targets * odds).sum(), inputs @ (expit(odds) - targets)

    slope, offset = minimize(loss, (1, 0), jac=True, bounds=[(0.1, None), (None, None)]).x
    return float(slope / margins.std()), float(offset)


def probabilities(margins: NDArray[np.float64], sigmoids: Any, still_shares: Any) -> Any:
    """Turn `window_margins` into probabilities; still windows get `still_shares`."""
    slopes, offsets = np.transpose(sigmoids)
    return np.where(np.isnan(margins), still_shares, expit(slopes * margins + offsets))
