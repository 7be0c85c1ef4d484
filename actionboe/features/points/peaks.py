"""Turning a stream of response frames into interest points."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.numerics.filters import Ring
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, bits, load, lowest_bit, padded


def find_peaks(
    ring: Ring, steps: Iterable[object], width: int, threshold: float
) -> tuple[Indices, Floats]:
    """Find the voxels above `threshold` that are the highest of their 3x3x3 neighbourhood.

    `ring` has radius 1, and each of `steps` has just written a response frame into its slot.
    Voxels on the clip's faces never count, and of two equal neighbours the later one does.
    Returns the points as (t, y, x) in that order, and their responses.
    """
    height = ring.slot.shape[0]
    found = np.empty((height // 2 + 1) * (width // 2 + 1), np.int64)
    places, responses = [found[:0]], [np.empty(0, np.float32)]
    for window in ring.windows(steps):
        count = _frame_peaks(ring.data, window, height, width, np.float32(threshold), found)
        places.append(found[:count].copy())
        responses.append(ring.data[window[1] :][places[-1]])
    times = np.repeat(np.arange(-1, len(places) - 1), [len(part) for part in places])
    y, x = np.divmod(np.concatenate(places), padded(width))
    return np.column_stack([times, y, x]), np.concatenate(responses)


@kernel
def _frame_peaks(
    data: Floats, window: Indices, height: int, width: int, threshold: float, found: Indices
) -> int:
    count, stride = 0, -(-width // LANES) * LANES
    if window[0] == window[1] or window[1] == window[2]:
        return count
    for y in range(1, height - 1):
        for x in range(0, width, LANES):
            place = y * stride + x
            value = load(data, window[1] + place, LANES)
            alive = bits(value > threshold)
            for dt in (1, 0, 2):
                if not alive:
                    break
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        at = window[dt] + place + dy * stride + dx
                        other = load(data, at, LANES)
                        is_later = 9 * (dt - 1) + 3 * dy + dx > 0
                        alive &= bits(value > other) if is_later else bits(value >= other)
            while alive:
                lane = lowest_bit(alive)
                alive &= alive - 1
                if 0 < x + lane < width - 1:
                    found[count] = place + lane
                    count += 1
    return count


def strongest(points: Indices, responses: Floats, limit: int, period: int) -> NDArray[np.intp]:
    """Return, sorted, the indices of the `limit` strongest points in each `period` frames."""
    runs = points[:, 0] // period
    order = np.lexsort((-responses, runs))
    ranks = np.arange(len(order)) - np.searchsorted(runs[order], runs[order])
    return np.sort(order[ranks < limit])
