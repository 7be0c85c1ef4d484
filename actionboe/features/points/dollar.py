"""Dollár's detector of periodic motion (MSPC-LC, section 4.1)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actionboe.core.arrays import Floats, Indices
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_numbers
from actionboe.features.points.stages import Detector, FrameDetector
from actionboe.numerics.filters import Ring, SpatialFilter, gaussian_taps, grey_planes
from actionboe.numerics.jit import kernel
from actionboe.numerics.simd import LANES, load, maximum, splat, store


class Dollar(FrameDetector):
    """Finds changing patches: peaks of ``(I*g*h_even)^2 + (I*g*h_odd)^2``.

    ``g`` is a Gaussian in space and ``h`` a pair of Gabor filters in time, with grey in 0 to 1.
    With several scales the response is the largest of theirs, so a place is found only once.

    Parameters
    ----------
    sigma : float or sequence of float, default=(1.2, 1.3, 1.4, 1.5)
        The standard deviation of ``g`` at each scale, in pixels.
    rate : float or sequence of float, default=(0.4, 0.45, 0.5, 0.55)
        ``1 / tau`` at each scale, for the envelope ``exp(-t^2 / tau^2)`` and a period of ``2 tau``
        frames. A single `sigma` or `rate` serves every scale.
    threshold : float
        An absolute floor on the response, so that sensor noise gives no points.

    References
    ----------
    P. Dollár, V. Rabaud, G. Cottrell and S. Belongie, "Behavior recognition via sparse
    spatio-temporal features", VS-PETS, 2005.
    """

    sigma: float | Sequence[float] = (1.2, 1.3, 1.4, 1.5)
    rate: float | Sequence[float] = (0.4, 0.45, 0.5, 0.55)
    threshold: float = 1e-4

    def _scales(self) -> list[tuple[Floats, Floats]]:
        sigmas = check_numbers("sigma", self.sigma, 0.3, 32)
        rates = check_numbers("rate", self.rate, 0.05, 0.9)
        if 1 != len(sigmas) != len(rates) != 1:
            raise InputError(f"need a rate for each sigma; got {len(rates)} for {len(sigmas)}")
        return [(gaussian_taps(s), gabor_taps(r)) for s, r in np.broadcast(sigmas, rates)]

    def reach(self) -> int:
        return max(gabor.shape[1] // 2 for _, gabor in self._scales())

    def respond(self, frames: NDArray[np.uint8], out: Ring) -> Iterator[None]:
        scales, reach, size = self._scales(), self.reach(), frames.shape[1:]
        blurs = [SpatialFilter(size[0], size[1], gaussian) for gaussian, _ in scales]
        radii = np.array([gabor.shape[1] // 2 for _, gabor in scales])
        halves = np.zeros((len(scales), 2, reach + 1), np.float32)
        for half, radius, (_, gabor) in zip(halves, radii, scales, strict=True):
            half[:, : radius + 1] = gabor[:, radius:]
        blurred = Ring(reach, len(scales), *size)
        steps = (
            [blur(grey, plane) for blur, plane in zip(blurs, blurred.slot, strict=True)]
            for grey in grey_planes(frames, 1 / 255)
        )
        for window in blurred.windows(steps):
            yield _quadrature_energy(blurred.data, window, halves, radii, out.slot)


@borrows(Dollar, Detector.detect)
def dollar(frames: ArrayLike, **parameters: Any) -> Indices:
    """Find the places in a clip where the picture changes most.

    Returns
    -------
    points : ndarray of shape (n, 3)
        (t, y, x) of every peak above the threshold, in that order.
    """
    return Dollar(**parameters).detect(frames)[0]


def gabor_taps(rate: float) -> Floats:
    """Sample the even and odd filters out to ``2 tau``, each with mean 0 and absolute sum 1."""
    radius = int(np.ceil(2 / rate))
    t = np.arange(-radius, radius + 1) * rate
    taps = -np.array([np.cos(np.pi * t), np.sin(np.pi * t)]) * np.exp(-(t**2))
    taps -= taps.mean(axis=1, keepdims=True)
    return (taps / np.abs(taps).sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _quadrature_energy(
    data: Floats, window: Indices, halves: Floats, radii: Indices, out: Floats
) -> None:
    """Filter along time. One filter is symmetric and one antisymmetric, so they share loads."""
    now = window.size // 2
    for scale in range(radii.size):
        for i in range(0, out.size, LANES):
            at = scale * out.size + i
            even = halves[scale, 0, 0] * load(data, window[now] + at, LANES)
            odd = splat(0, LANES)
            for k in range(1, radii[scale] + 1):
                later = load(data, window[now + k] + at, LANES)
                earlier = load(data, window[now - k] + at, LANES)
                even += halves[scale, 0, k] * (later + earlier)
                odd += halves[scale, 1, k] * (later - earlier)
            energy = even * even + odd * odd
            store(out, i, maximum(energy, load(out, i, LANES)) if scale else energy)
