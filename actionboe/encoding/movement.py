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
    times: Floats, places: Floats, motion: Floats, n_frames: int, fps: float
) -> Floats:
    """Give `LENGTH` numbers from some rows of ``Features.motion``.

    A mirror negates the first `N_NEGATED` and leaves the rest alone. `times` are in frames, and
    `places` are (y, x) from the middle of the mover, in any unit.
    """
    step = 2 * max(round(_STEP_SECONDS * fps / 2), 1)  # blocks lie on every other frame
    count = max(n_frames // step, 1)
    velocities = np.zeros((count, _DIRECTIONS, _SPEEDS))
    strains = np.zeros((count, len(_KEEPS_SIGN)))
    steps = np.clip(times // step, 0, count - 1).astype(np.int64)
    places = np.clip(places / (np.sqrt(np.mean(places[:, 0] ** 2)) + 1e-6), -_REACH, _REACH)
    _add_blocks(steps, places, np.ascontiguousarray(motion, np.float32), velocities, strains)
    amount = velocities.sum() / count + 1e-12
    folded = (velocities + velocities[:, _MIRRORED])[:, _RIGHTWARD].reshape(count, -1)
    jerks = np.abs(np.diff(folded, axis=0)).sum(axis=0) / max(count - 1, 1)
    headings = np.sqrt(velocities.sum(axis=2) / amount)
    turns = _lagged_products(headings - headings.mean(axis=1, keepdims=True))
    drift = strains.mean(axis=0) / amount
    sections = (
        drift[~_KEEPS_SIGN],
        drift[_KEEPS_SIGN],
        np.concatenate([folded.mean(axis=0), folded.std(axis=0), jerks]) ** 0.25,
        _signed_root(turns + turns[:, _MIRRORED][:, :, _MIRRORED]),
        _signed_root(_lagged_products(strains / amount - drift)[:, _ALIKE]),
    )
    weighted = [gain * section for gain, section in zip(_GAINS, sections, strict=True)]
    return np.concatenate(weighted, axis=None, dtype=np.float32)


def _lagged_products(series: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each lag, the mean product of every column with every column that much later."""
    return np.array([series[: len(series[lag:])].T @ series[lag:] for lag in _LAGS]) / len(series)


def _signed_root(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.copysign(np.sqrt(np.abs(values)), values)


@kernel
def _add_blocks(
    steps: Indices,
    places: Floats,
    motion: Floats,
    velocities: NDArray[np.float64],
    strains: NDArray[np.float64],
) -> None:
    """Share each block's amount among its nearest directions and speeds, and add its strain."""
    for i in range(len(steps)):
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
                velocities[steps[i], direction % _DIRECTIONS, rank] += share * amount
        for axis in range(2):
            heading = amount * motion[i, axis] / speed
            strains[steps[i], 3 * axis] += heading
            strains[steps[i], 3 * axis + 1] += heading * places[i, 0]
            strains[steps[i], 3 * axis + 2] += heading * places[i, 1]
