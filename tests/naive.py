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


def sift(frames, point, size=12, span=3, align=False):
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


def inner_gradient(picture):
    """Central differences as (dx, dy), zero on the border."""
    out = np.zeros((2, *picture.shape))
    dy, dx = np.gradient(picture.astype(float))
    out[:, 1:-1, 1:-1] = dx[1:-1, 1:-1], dy[1:-1, 1:-1]
    return out


def direction_histograms(dx, dy):
    """Write each vector as a sum of the two unit directions around it, by the law of sines."""
    angle = np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4
    gap = np.abs((angle + np.pi) % (2 * np.pi) - np.pi)
    return np.hypot(dx, dy)[..., None] * np.sin(np.maximum(np.pi / 4 - gap, 0)) / np.sin(np.pi / 4)


def dense_block(squares, slab, row, column, size, noise):
    """`squares` has shape (slabs, rows, columns, 5, 8)."""
    cells = np.zeros((5, 3, 3, 3, 8))
    for t, y, x in itertools.product(range(3), repeat=3):
        top = np.clip(row - 3 * size // 2 + y * size, 0, squares.shape[1] - size)
        left = np.clip(column - 3 * size // 2 + x * size, 0, squares.shape[2] - size)
        layer = squares[np.clip(slab + t - 1, 0, len(squares) - 1)]
        cells[:, t, y, x] = layer[top : top + size, left : left + size].mean(axis=(0, 1))
    channels = [cells[part].ravel() for part in ([0], [1], [2, 3], [4])]
    roots = [np.sqrt(c / (c.sum() + n * c.size)) for c, n in zip(channels, noise, strict=True)]
    return np.minimum(510 * np.concatenate(roots), 255)


def fisher_gradients(points, weights, means, variances):
    z = (points[:, None] - means) / np.sqrt(variances)
    densities = weights * np.exp(-0.5 * (z**2).sum(axis=2)) / np.sqrt(variances.prod(axis=1))
    posteriors = (densities / densities.sum(axis=1, keepdims=True))[..., None]
    first = (posteriors * z).sum(axis=0) / np.sqrt(weights[:, None])
    second = (posteriors * (z**2 - 1)).sum(axis=0) / np.sqrt(2 * weights[:, None])
    return np.hstack([first, second])
