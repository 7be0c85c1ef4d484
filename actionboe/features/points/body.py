"""Placing points on the actor's body: by given boxes, by background subtraction or by centring.

These are the three ways of MSPC-LC's section 4.1, which give the positions of its section 2.1.
A *box* is x, y, width and height in pixels, and a *track* has one for each frame, NaN where the
actor was not found. Nothing here sees a label.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d

from actionboe.core.arrays import Floats
from actionboe.features.features import Features
from actionboe.video.clips import DEFAULT_FPS, as_frames

Track = NDArray[np.float64]
SOURCES = ("auto", "boxes", "background", "centre")
CENTRING_SECONDS = 1.5
"""How far in time the points that place a body by centring reach, each way."""

_BACKGROUND_FRAMES = 15
_BATCH_PIXELS = 2**19
_CONTRAST = 16  # grey levels from the background that make a pixel foreground
_BOX_MARGIN = 0.2  # body heights around a given box in which points are still the actor's
_LEAST_SPEED = 0.15  # picture heights a second
_HEIGHT_IN_SPREADS = 3.5  # points spread evenly along a line have a length of sqrt(12) deviations


def subtract_background(frames: ArrayLike, fps: float = DEFAULT_FPS) -> Track:
    """Track an actor who crosses the view of a fixed camera.

    The background is each pixel's median over time. An actor who stays in place is part of that,
    and under a moving camera it means nothing; both give a track of NaN.

    Parameters
    ----------
    frames : array-like of shape (t, y, x)
        Grey pictures.
    fps : float, default=25
        Their rate, in frames a second.

    Returns
    -------
    track : ndarray of shape (t, 4)
        x, y, width and height in pixels; NaN in frames without the actor.
    """
    frames = as_frames(frames)
    count, height, width = frames.shape
    if count < 3 or min(height, width) < 8:
        return np.full((count, 4), np.nan)
    sample = frames[np.unique(np.linspace(0, count - 1, _BACKGROUND_FRAMES).astype(int))]
    background = _median_picture(sample).astype(np.int16)
    batches = np.array_split(frames, min(frames.size // _BATCH_PIXELS + 1, count))
    figures = [_largest_figures(batch - background) for batch in batches]
    track, areas, clutter = map(np.concatenate, zip(*figures, strict=True))
    seen = areas > max(0.3 * np.quantile(areas, 0.9), 1e-3 * height * width)
    if seen.sum() < 3 or clutter[seen].sum() > 0.5 * areas[seen].sum():
        return track * np.nan
    track[~seen] = np.nan
    track[seen, 1] = median_filter(track[seen, 1], 3, mode="nearest")
    track[seen, 3] = median_filter(track[seen, 3], int(fps) | 1, mode="reflect")
    # Two waving arms take turns as the largest blob; those leaps are not travel.
    size, steps = np.median(track[seen, 3]), np.diff(track[seen, 0])
    travel = np.ptp(np.cumsum(np.where(np.abs(steps) < size / 3, steps, 0)))
    track[:, 0] -= track[:, 2] / 2
    return track if travel > max(size, height / 2) * 0.8 else track * np.nan


def _largest_figures(changes: NDArray[np.int16]) -> tuple[Track, NDArray[Any], NDArray[Any]]:
    """Give each frame's figure as (centre, top, width, height), its area, and the area outside."""
    height = changes.shape[1]
    # The median change is one of exposure.
    changes -= np.median(changes[:, ::8, ::8], axis=(1, 2), keepdims=True).astype(np.int16)
    mask = np.abs(changes, out=changes) > _CONTRAST
    mask = mask[:, 1:] & mask[:, :-1]
    mask = (mask[:, :, 1:] & mask[:, :, :-1]).view(np.uint8)
    columns = mask.sum(axis=1, dtype=np.int32)
    peaks = uniform_filter1d(columns, max(height // 8, 1), output=float).argmax(axis=1)
    near = np.abs(np.arange(columns.shape[1]) - peaks[:, None]) <= height // 4
    inside = columns * near
    first, middle, last = _quantiles(inside, 0.01, 0.5, 0.99)
    top, bottom = _quantiles((mask & near[:, None]).sum(axis=2, dtype=np.int32), 0.005, 0.995)
    boxes = np.column_stack([middle + 1, top, last - first + 2, bottom - top + 2]).astype(float)
    return boxes, inside.sum(axis=1), (columns - inside).sum(axis=1)


def _median_picture(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Find each pixel's median bit by bit, which is far quicker than sorting short columns."""
    median = np.zeros_like(frames[0])
    for bit in 1 << np.arange(7, -1, -1, dtype=np.uint8):
        below = (frames < median + bit).view(np.uint8).sum(axis=0, dtype=np.uint8)
        median += bit * (below <= len(frames) // 2)
    return median


def _quantiles(profiles: NDArray[Any], *shares: float) -> list[NDArray[np.intp]]:
    mass = profiles.cumsum(axis=1)
    return [(mass < share * mass[:, -1:]).sum(axis=1) for share in shares]


def _boxes_at(times: NDArray[Any], track: Track) -> list[NDArray[np.float64]]:
    """Read x, y, width and height at `times`, bridging the frames that have no box."""
    known = np.flatnonzero(np.isfinite(track).all(axis=1))
    return [np.interp(times, known, column) for column in track[known].T]


def has_boxes(track: Track | None) -> bool:
    """Whether the actor was found in any frame."""
    return track is not None and bool(np.isfinite(track).any())


def near_boxes(points: NDArray[Any], track: Any) -> NDArray[np.bool_]:
    """Say which (t, y, x) points lie in their frame's box, or just outside it."""
    x, y, width, height = _boxes_at(points[:, 0], track)
    offsets = np.abs([points[:, 1] - y - height / 2, points[:, 2] - x - width / 2])
    return (offsets - np.array([height, width]) / 2).max(axis=0) <= _BOX_MARGIN * height


def place_in_boxes(points: NDArray[Any], track: Any) -> Floats:
    """Give (t, y, x) points as (y, x) from the top centre of their box, in box heights (2.1)."""
    x, y, width, height = _boxes_at(points[:, 0], track)
    offsets = np.column_stack([points[:, 1] - y, points[:, 2] - x - width / 2])
    return (offsets / np.maximum(height, 1)[:, None]).astype(np.float32)


class _Trend:
    """A straight line through the x of (t, y, x) points near in time, fitted around each point."""

    def __init__(self, points: NDArray[Any], fps: float) -> None:
        self._sigma = max(CENTRING_SECONDS * fps / 3, 1)
        # Long silences are shortened, so that the work follows the points, not the clip's length.
        times, frame = np.unique(np.floor(points[:, 0]), return_inverse=True)
        steps = np.minimum(np.diff(times, prepend=times[:1]), 3 * self._sigma + 2)
        self._t = t = np.cumsum(steps.astype(int))[frame]
        self._weights, x = self._sum(None), points[:, 2].astype(float)
        mean_t, mean_x = self.mean(t), self.mean(x)
        self.time_spread = np.sqrt(np.abs(self.mean(t * t) - mean_t**2) + 1)
        self.speed = (self.mean(t * x) - mean_t * mean_x) / self.time_spread**2
        self.offsets = x - mean_x - self.speed * (t - mean_t)

    def _sum(self, values: Any) -> NDArray[np.float64]:
        sums = np.bincount(self._t, values, 1).astype(float)
        return gaussian_filter1d(sums, self._sigma, mode="constant", truncate=3)[self._t]

    def mean(self, values: Any) -> NDArray[np.float64]:
        """Average a value of the points over those near each in time."""
        return self._sum(values) / self._weights


def place_by_centring(points: NDArray[Any], picture_height: int, fps: float) -> Floats:
    """Like `place_in_boxes`, for a body as central and as large as the points near in time.

    The centre follows their trend, so it keeps up with an actor who crosses the picture.
    """
    trend = _Trend(points, fps)
    offsets = np.column_stack([points[:, 1] - trend.mean(points[:, 1]), trend.offsets])
    heights = _HEIGHT_IN_SPREADS * np.sqrt(trend.mean((offsets**2).sum(axis=1)))
    heights = np.maximum(heights, picture_height / 4)
    return (offsets / heights[:, None] + [0.5, 0]).astype(np.float32)


def headings(features: Features) -> NDArray[np.int8]:
    """Say for each point whether the actor is travelling left (-1), right (1) or neither (0)."""
    trend = _Trend(features.positions, features.fps)
    is_steady = (trend.speed * trend.time_spread) ** 2 > trend.mean(trend.offsets**2)
    is_quick = np.abs(trend.speed) * features.fps > _LEAST_SPEED * features.in_view().shape[1]
    return (np.sign(trend.speed) * (is_steady & is_quick)).astype(np.int8)


def body_positions(features: Features) -> Floats:
    """Return ``features.body``, or the result of centring where the extractor gave none."""
    if features.body is None:
        return place_by_centring(features.positions, features.in_view().shape[1], features.fps)
    return np.asarray(features.body, np.float32)
