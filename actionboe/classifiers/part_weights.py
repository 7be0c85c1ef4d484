"""Choosing, on held-out groups, how much each part of a clip's vector counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from actionboe.classifiers.balance import clip_shares, level_scores
from actionboe.classifiers.ridge import Ridge
from actionboe.core.arrays import Indices

_NAMES = ("scene", "gradient", "change", "flow gradient", "flow", "movement")
MIXES = [
    dict(zip(_NAMES, weights, strict=True))
    for weights in (
        (2.00, 0.7, 0.7, 1.3, 1.3, 0.02),  # a backbone already says what things look like
        (0.25, 1.3, 0.7, 1.3, 0.7, 0.02),
        (0.00, 1.3, 0.7, 1.3, 0.7, 0.02),
        (0.00, 0.0, 0.0, 2.0, 2.0, 1.00),
    )
]
"""Weights on the kernel of each part or channel, from trusting looks to trusting only motion."""
DIRECTIONS = (0.0, 0.2, 1.0)
"""The weights that a class may give to the part that mirroring negates."""

_DOUBT = 0.5  # standard errors by which another mix must beat the first,
_LOYALTY = 0.1  # and the share of the first's lead over chance by which it must as well
_SHARPNESS = np.geomspace(0.05, 8, 24)[:, None, None]  # factors on scores of unit deviation
_UNTESTED = 0.5  # the weight on direction for a class of one clip
_ENOUGH = 10  # clips of a class, which would show it if direction mattered
_LEAST_EXPLAINED = 0.05  # of the variance of a class's indicator; luck can explain less
_MARGIN, _LEAST_MARGIN = 0.3, 0.03  # by which a class's error must fall; the first over its clips


def mixes_for(names: list[str]) -> list[tuple[float, ...]]:
    """List the distinct weightings of the parts and channels with these names, the usual first."""
    mixes = (mix for mix in MIXES if "scene" in names or not mix["scene"])
    weightings = dict.fromkeys(tuple(mix.get(name, 1.0) for name in names) for mix in mixes)
    return [weights for weights in weightings if any(weights)]


def has_several_groups(y: Indices, groups: Indices) -> NDArray[np.bool_]:
    """Say for each clip whether its class is also found outside its group."""
    return np.bincount(np.unique(np.column_stack([y, groups]), axis=0)[:, 0])[y] > 1


def choose_mix(held_out: list[NDArray[np.float64]], y: Indices, groups: Indices) -> int:
    """Pick the mix whose held-out scores are likeliest; the first, unless another clearly is."""
    shares = clip_shares(y) * has_several_groups(y, groups)
    if not shares.any():
        return 0
    shares /= shares.sum()
    losses = np.array([_log_losses(scores, y, shares) for scores in held_out])
    excess = losses - losses[0]
    means = excess @ shares
    # Clips of one class and group stand or fall together, so each such set is one observation.
    sets = np.unique(np.column_stack([y, groups]), axis=0, return_inverse=True)[1]
    errors = [np.linalg.norm(np.bincount(sets, shares * e)) for e in excess - means[:, None]]
    learned = max(np.log(y.max() + 1) - losses[0] @ shares, 0)  # the first mix's lead over chance
    margins = _DOUBT * np.array(errors) + _LOYALTY * learned + 1 / len(y)
    margins[0] = 0
    return int(np.argmin(means + margins))


def _log_losses(scores: NDArray[np.float64], y: Indices, shares: Any) -> NDArray[np.float64]:
    """Each clip's log loss under the best calibration, since mixes differ in their scale."""
    offsets, scales = level_scores(scores, y)
    scores = (scores - offsets) / scales
    logs = log_softmax(_SHARPNESS * scores / (scores.std() + 1e-12), axis=2)
    losses = -logs[:, np.arange(len(y)), y]
    return losses[np.argmin(losses @ shares)]


def choose_directions(
    solve: Callable[[float], Ridge], y: Indices, groups: Indices
) -> NDArray[np.float64]:
    """Pick one of `DIRECTIONS` for each class. `solve` fits the classes with one of them."""
    # Of a class that has only one group, single clips are held out.
    sets = np.where(has_several_groups(y, groups), len(y) + groups, np.arange(len(y)))
    counts, ridges = np.bincount(y), map(solve, DIRECTIONS)
    losses = np.array([clip_shares(y) @ (r.targets - r.held_out(sets)) ** 2 for r in ridges])
    usual = np.where(counts < _ENOUGH, 1, 0)
    # Where no weight beats a constant score, the least error would only go to the faintest scores.
    constant = len(y) * (len(counts) - 1) / len(counts) ** 2
    losses[0, (counts >= _ENOUGH) & (losses.min(axis=0) > (1 - _LEAST_EXPLAINED) * constant)] = 0
    losses[usual, np.arange(len(counts))] *= 1 - np.maximum(_MARGIN / counts, _LEAST_MARGIN)
    return np.where(counts > 1, np.take(DIRECTIONS, losses.argmin(axis=0)), _UNTESTED)
