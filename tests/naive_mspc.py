"""Slow, obvious twins of the MSPC-LC kernels. They share no code with the package."""

import numpy as np
from scipy.ndimage import correlate1d, gaussian_filter
from scipy.optimize import minimize
from scipy.stats import entropy


def dollar_response(frames, sigmas, rates):
    responses = []
    for sigma, rate in zip(sigmas, rates, strict=True):
        blurred = gaussian_filter(frames / 255, (0, sigma, sigma), mode="nearest", truncate=3)
        tau = 1 / rate
        t = np.arange(-np.ceil(2 * tau), np.ceil(2 * tau) + 1)
        energy = 0
        for wave in (np.cos, np.sin):
            taps = -wave(2 * np.pi * t * 0.5 / tau) * np.exp(-(t**2) / tau**2)
            taps -= taps.mean()
            energy += correlate1d(blurred, taps / abs(taps).sum(), axis=0, mode="nearest") ** 2
        responses.append(energy)
    return np.max(responses, axis=0)


def oriented_energies(frames, noise_floor):
    s = 0.67 * np.arange(-4, 5)
    bell = np.exp(-(s**2))
    energies = np.zeros((3, *frames.shape))
    for along in range(3):
        for taps in (0.822961 * (2 * s**2 - 1) * bell, 0.877776 * (s**3 - 2.254 * s) * bell):
            volume = frames.astype(float)
            for axis in range(3):
                volume = correlate1d(volume, taps if axis == along else bell, axis, mode="nearest")
            energies[along] += volume**2
    return (energies / (energies.sum(axis=0) + noise_floor)).swapaxes(0, 1)


def cell_statistics(energies, point, cells, size, span, bins):
    """The means and the entropies of one point's cells."""
    side, length = cells * size, cells * span
    volume = np.pad(energies, [(length, length), (0, 0), (0, 0), (0, 0)], "edge")
    volume = np.pad(volume, [(0, 0), (0, 0), (side, side), (side, side)])
    t, y, x = point + np.array([length - length // 2, side - side // 2, side - side // 2])
    means, entropies = [], []
    for i, j, k, axis in np.ndindex(cells, cells, cells, 3):
        cell = volume[t + i * span :, axis, y + j * size :, x + k * size :][:span, :size, :size]
        means.append(cell.mean())
        entropies += [entropy(np.histogram(cell, n, (0, 1))[0]) / np.log(n) for n in bins]
    return means, entropies


def locality_code(point, atoms, k, locality, ridge=0.0):
    """Solve the constrained least squares through its Lagrange system."""
    squares = ((atoms - point.astype(float)) ** 2).sum(axis=1)
    near = np.argsort(squares)[:k]
    chosen = atoms[near].astype(float)
    system = np.ones((k + 1, k + 1))
    system[k, k] = 0
    system[:k, :k] = chosen @ chosen.T
    system[:k, :k] += np.diag(locality * squares[near] + ridge * squares[near].sum())
    code = np.zeros(len(atoms))
    code[near] = np.linalg.solve(system, np.append(chosen @ point, 1))[:k]
    return code


def locality_objective(points, codes, atoms, locality):
    squares = ((points[:, None].astype(float) - atoms) ** 2).sum(axis=2)
    return (((points - codes @ atoms) ** 2).sum() + locality * (squares * codes**2).sum()) / len(
        points
    )


def atom_distances(signals, blocks):
    floor = 0.1 * np.sqrt((signals**2).sum(axis=1).mean())
    return [np.linalg.norm(signals[:, None] - atoms, axis=2).clip(floor) for atoms in blocks]


def group_objective(signals, blocks, codes, penalty):
    distances = atom_distances(signals, blocks)
    residual = signals - sum(code.astype(float) @ blocks[k] for k, code in codes.items())
    norms = (np.linalg.norm(distances[k] * code) for k, code in codes.items())
    return (residual**2).sum() / 2 + penalty * sum(norms)


def group_lasso(signals, blocks, penalty):
    """Minimise a barely smoothed objective with a general-purpose optimiser."""
    distances, atoms = np.hstack(atom_distances(signals, blocks)), np.vstack(blocks).astype(float)
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])

    def objective(flat):
        scaled = flat.reshape(distances.shape)
        residual = signals - (scaled / distances) @ atoms
        norms = np.sqrt(np.bincount(owners, (scaled**2).sum(axis=0)) + 1e-12)
        gradient = penalty * scaled / norms[owners] - residual @ atoms.T / distances
        return (residual**2).sum() / 2 + penalty * norms.sum(), gradient.ravel()

    options = {"maxiter": 3000, "ftol": 1e-13, "gtol": 1e-9}
    best = minimize(
        objective, np.zeros(distances.size), jac=True, method="L-BFGS-B", options=options
    )
    codes = best.x.reshape(distances.shape) / distances
    return {k: codes[:, owners == k] for k in range(len(blocks))}
