"""A short summary of how much moves, how fast and in what order, whatever it looks like.

A Fisher vector is blind to the amount of motion, and fine enough to tell one room or person from
another. This is coarse enough to carry over from a few of them to the next.
"""

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.numerics.jit import kernel

_STEP_SECONDS = 0.16
_DIRECTIONS, _SPEEDS = 8, 5
_SLOWEST = 0.05  # picture heights a second; each further speed is twice the last
_REACH = 1.5  # of the mover, in standard deviations of its places along y
_LAGS = (0, 1, 2, 4)  # in steps
_MIRRORED = (4 - np.arange(_DIRECTIONS)) % _DIRECTIONS
_RIGHTWARD = [6, 7, 0, 1, 2]  # the directions from straight up to straight down
# The heading along (y, x), times (1, y, x): the mover's drift, and how it stretches and shears.
_KEEPS_SIGN = np.array([True, True, False, False, False, True])  # in a mirror
_ALIKE = _KEEPS_SIGN[:, None] == _KEEPS_SIGN
_GAINS = (0.84, 0.84, 0.7, 0.27, 0.42)  # give the sections like variances, about 1 in all
LENGTH = 3 * len(_RIGHTWARD) * _SPEEDS + len(_LAGS) * (_DIRECTIONS**2 + int(_ALIKE.sum())) + 6
N_NEGATED = 3


def summarise_movement(
    times: Floats, places: Floats, motion: Floats, spans: Indices, runs: Indices, fps: float
) -> Floats:
    """Give `LENGTH` numbers for each span of frames, from its run of rows of ``Features.motion``.

    A mirror negates the first `N_NEGATED` and leaves the rest alone. `times` are in frames, and
    `places` are (y, x) from the middle of the mover, in any unit.
    """
    step = 2 * max(round(_STEP_SECONDS * fps / 2), 1)  # blocks lie on every other frame
    counts = np.maximum((spans[:, 1] - spans[:, 0]) // step, 1)
    out, motion = np.empty((len(spans), LENGTH), np.float32), np.ascontiguousarray(motion, "f4")
    for count in np.unique(counts):
        (alike,) = np.nonzero(counts == count)
        velocities = np.zeros((len(alike), count, _DIRECTIONS, _SPEEDS))
        strains = np.zeros((len(alike), count, len(_KEEPS_SIGN)))
        for i, span in enumerate(alike):
            rows = slice(*runs[span])
            steps = (times[rows] - np.float32(spans[span, 0])) / step
            _add_blocks(steps, places[rows], motion[rows], velocities[i], strains[i])
        out[alike] = _summarise(velocities, strains)
    return out


def _summarise(velocities: NDArray[np.float64], strains: NDArray[np.float64]) -> Floats:
    """Reduce series of one length, by span and step, to a row for each span."""
    n_spans, count = strains.shape[:2]
    amount = velocities.sum(axis=(1, 2, 3))[:, None, None] / count + 1e-12
    folded = (velocities + velocities[:, :, _MIRRORED])[:, :, _RIGHTWARD]
    jerks = np.abs(np.diff(folded, axis=1)).sum(axis=1) / max(count - 1, 1)
    headings = np.sqrt(velocities.sum(axis=3) / amount)
    turns = _lagged_products(headings - headings.mean(axis=2, keepdims=True))
    drift = strains.mean(axis=1, keepdims=True) / amount
    sections = (
        drift[..., ~_KEEPS_SIGN],
        drift[..., _KEEPS_SIGN],
        np.sqrt(np.sqrt(np.hstack([folded.mean(axis=1), folded.std(axis=1), jerks]))),
        _signed_root(turns + turns[:, :, _MIRRORED][..., _MIRRORED]),
        _signed_root(_lagged_products(strains / amount - drift)[..., _ALIKE]),
    )
    weighted = [gain * own.reshape(n_spans, -1) for gain, own in zip(_GAINS, sections, strict=True)]
    return np.hstack(weighted, dtype=np.float32)


def _lagged_products(series: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each span and lag, the mean product of every column with every one that much later."""
    count, columns = series.shape[1], series.swapaxes(1, 2)
    products = [columns[..., : max(count - lag, 0)] @ series[:, lag:] for lag in _LAGS]
    return np.stack(products, axis=1) / count


def _signed_root(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.copysign(np.sqrt(np.abs(values)), values)


@kernel
def _add_blocks(
    steps: Floats,
    places: Floats,
    motion: Floats,
    velocities: NDArray[np.float64],
    strains: NDArray[np.float64],
) -> None:
    """Share each block's amount among its nearest directions and speeds, and add its strain."""
    squares = 0.0
    for i in range(len(places)):
        squares += places[i, 0] ** 2
    unit = np.sqrt(squares / len(places)) + 1e-6
    for i in range(len(steps)):
        step = int(min(max(steps[i], 0), len(strains) - 1))
        y, x = (
            min(max(places[i, 0] / unit, -_REACH), _REACH),
            min(max(places[i, 1] / unit, -_REACH), _REACH),
        )
        down, across, amount = motion[i, 0], motion[i, 1], motion[i, 2]
        speed = max(_SLOWEST, np.sqrt(down**2 + across**2))
        octave = min(_SPEEDS - 1, np.log2(speed / _SLOWEST))
        turn = (np.arctan2(down, across) / (2 * np.pi) + 1) * _DIRECTIONS
        if not 0 < turn < 2 * _DIRECTIONS:  # NaN must not become an index
            continue
        slower, before = min(int(octave), _SPEEDS - 2), int(turn)
        for direction in (before, before + 1):
            for rank in (slower, slower + 1):
                share = (1 - abs(turn - direction)) * (1 - abs(octave - rank))
                velocities[step, direction % _DIRECTIONS, rank] += share * amount
        for axis in range(2):
            heading = amount * motion[i, axis] / speed
            strains[step, 3 * axis] += heading
            strains[step, 3 * axis + 1] += heading * y
            strains[step, 3 * axis + 2] += heading * x
