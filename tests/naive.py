"""Slow, obvious twins of the kernels. They share no code with the package."""

import itertools

import numpy as np
from scipy import ndimage


def smooth(volume, variance_t, variance_space):
    sigmas = np.sqrt([variance_t, variance_space, variance_space])
    return ndimage.gaussian_filter(volume, sigmas, mode="nearest", truncate=3)


def differences(volume):
    return [ndimage.correlate1d(volume, [-1.0, 0, 1], axis, mode="nearest") for axis in range(3)]


def harris_response(frames, sigma=4, tau=2, m=0.001):
    gradient = differences(smooth(frames / 255, tau, sigma))
    gradient = [g * np.sqrt(v) / 2 for g, v in zip(gradient, (tau, sigma, sigma), strict=True)]
    moments = np.array([[smooth(a * b, 2 * tau, 2 * sigma) for a in gradient] for b in gradient])
    moments = np.moveaxis(moments, (0, 1), (3, 4))
    return np.linalg.det(moments) - m * np.trace(moments, axis1=3, axis2=4) ** 3


def peaks(response, threshold):
    is_peak = (response == ndimage.maximum_filter(response, 3)) & (response > threshold)
    return np.argwhere(is_peak[1:-1, 1:-1, 1:-1]) + 1


def direction_bin(dt, dy, dx):
    """The nudge puts a direction that lies exactly on a border into the upper bin."""
    azimuth = int((np.arctan2(dy, dx) + 1e-9) % (2 * np.pi) // (np.pi / 4))
    elevation = int((np.arctan2(dt, np.hypot(dy, dx)) + np.pi / 2 + 1e-9) // (np.pi / 4))
    return 8 * min(elevation, 3) + azimuth


def sift(frames, point, size=9, span=3, align=False):
    gradient = np.stack(differences(frames.astype(float)), axis=3)
    solid_angles = np.repeat(np.diff(np.sin(np.radians([-90, -45, 0, 45, 90]))), 8)

    def histograms(turn):
        cells = np.zeros((4, 4, 4, 32))
        for u, v, w in itertools.product(range(4 * span), range(4 * size), range(4 * size)):
            offset = turn.T @ [u - 2 * span, v - 2 * size, w - 2 * size]
            at = point + np.rint(offset).astype(int)
            if (at >= 0).all() and (at < frames.shape).all():
                g = turn @ gradient[tuple(at)]
                cells[u // span, v // size, w // size, direction_bin(*g)] += np.linalg.norm(g)
        return cells / solid_angles

    cells = histograms(np.eye(3))
    if align:
        elevation, azimuth = divmod(cells.sum(axis=(0, 1, 2)).argmax(), 8)
        a, e = np.radians(45 * azimuth + 22.5), np.radians(45 * elevation - 67.5)
        about_t = [[1, 0, 0], [0, np.cos(a), -np.sin(a)], [0, np.sin(a), np.cos(a)]]
        about_y = [[np.cos(e), 0, -np.sin(e)], [0, 1, 0], [np.sin(e), 0, np.cos(e)]]
        cells = histograms(np.array(about_y) @ about_t)
    clipped = np.minimum(cells.ravel() / np.linalg.norm(cells), 0.2)
    return clipped / np.linalg.norm(clipped)


def squared_distances(a, b):
    return ((a[:, None].astype(float) - b[None]) ** 2).sum(axis=2)


def in_cubes(centres, points, side):
    return (np.abs(centres[:, None] - points[None]) <= side / 2).all(axis=2)


def expression_histogram(descriptors, words, neighbours):
    costs = squared_distances(descriptors, words) + squared_distances(descriptors, neighbours)
    return np.bincount(costs.argmin(axis=1), minlength=len(words))
