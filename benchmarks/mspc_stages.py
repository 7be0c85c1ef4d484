"""The stages of MSPC-LC and LGSR beside their peers."""

import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import entr
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso

import actionboe as ab
from actionboe.classifiers.group_lasso import NEAREST, Blocks, GroupLasso
from actionboe.core.arrays import unit_rows
from actionboe.core.parallel import workers
from actionboe.encoding.lasso import lasso_codes
from actionboe.encoding.lsdl import locality_codes
from actionboe.features.points.dollar import gabor_taps
from actionboe.features.points.peaks import strongest
from actionboe.numerics.cholesky import factorise, solve
from actionboe.numerics.filters import gaussian_taps
from actionboe.numerics.nearest import NearestCentres
from timing import Row, race

BUDGET = 0.7
EQUAL = 1.0005  # a peer may stop at this multiple of our objective
_STRETCH = 16  # frames in one product along time, which keeps its band matrix narrow


def along_time(volume: Any, filters: Any) -> Iterator[tuple[slice, Any]]:
    """Correlate stretches of frames with each filter, by one matrix product for each stretch."""
    count, reach = len(volume), filters.shape[1] // 2
    band = np.zeros((len(filters), count, count), np.float32)
    for k in range(filters.shape[1]):
        t = np.arange(count)
        band[:, t, np.clip(t + k - reach, 0, count - 1)] += filters[:, k, None]
    for start in range(0, count, _STRETCH):
        out, source = (
            slice(start, start + _STRETCH),
            slice(max(start - reach, 0), start + _STRETCH + reach),
        )
        matrix = band[:, out, source]
        product = matrix.reshape(-1, matrix.shape[2]) @ volume[source].reshape(matrix.shape[2], -1)
        yield out, product.reshape(len(filters), -1, *volume.shape[1:])


def in_space(picture: Any, down: Any, across: Any, out: Any = None) -> Any:
    return cv2.sepFilter2D(picture, cv2.CV_32F, across, down, out, borderType=cv2.BORDER_REPLICATE)


def opencv_dollar(frames: Any, detector: ab.Dollar) -> Any:
    grey = frames * np.float32(1 / 255)
    blurred, response = np.empty_like(grey), np.zeros_like(grey)
    for sigma, rate in zip(detector.sigma, detector.rate, strict=True):
        taps = gaussian_taps(sigma)
        for picture, out in zip(grey, blurred, strict=True):
            in_space(picture, taps, taps, out)
        for stretch, (evens, odds) in along_time(blurred, gabor_taps(rate)):
            for even, odd, best in zip(evens, odds, response[stretch], strict=True):
                cv2.max(best, cv2.accumulateSquare(odd, cv2.multiply(even, even, even)), best)
    for picture, out in zip(response, blurred, strict=True):
        cv2.dilate(picture, None, out)
    is_peak = np.zeros(grey.shape, bool)
    for t in range(1, len(grey) - 1):
        bar = cv2.max(
            cv2.max(cv2.max(blurred[t - 1], blurred[t + 1]), blurred[t]), detector.threshold
        )
        is_peak[t, 1:-1, 1:-1] = (response[t] >= bar)[1:-1, 1:-1]
    return np.column_stack(np.unravel_index(np.flatnonzero(is_peak), grey.shape))


def opencv_stoe(frames: Any, points: Any, descriptor: ab.STOE) -> Any:
    s = 0.67 * np.arange(-4, 5)
    filters = np.float32(
        [s**0, 0.822961 * (2 * s**2 - 1), 0.877776 * (s**3 - 2.254 * s)] * np.exp(-(s**2))
    )
    bell, g2, h2 = filters
    count, height, width = frames.shape
    cells, size, span = descriptor.cells, descriptor.cell_size, descriptor.cell_frames
    side, length = cells * size, cells * span
    canvas = np.zeros((count, 3, height + side, width + side), np.float32)
    inside = canvas[:, :, side // 2 : side // 2 + height, side // 2 : side // 2 + width]
    for stretch, planes in along_time(frames.astype(np.float32), filters):
        for smooth, even_t, odd_t, out in zip(*planes, inside[stretch], strict=True):
            pairs = [
                (in_space(even_t, bell, bell), in_space(odd_t, bell, bell)),
                (in_space(smooth, g2, bell), in_space(smooth, h2, bell)),
                (in_space(smooth, bell, g2), in_space(smooth, bell, h2)),
            ]
            energies = [
                cv2.accumulateSquare(odd, cv2.multiply(even, even, even)) for even, odd in pairs
            ]
            gain = 1 / (
                energies[0] + energies[1] + energies[2] + np.float32(descriptor.noise_floor)
            )
            for energy, plane in zip(energies, out, strict=True):
                np.multiply(energy, gain, out=plane)
    times = np.clip(points[:, :1] + np.arange(length) - length // 2, 0, count - 1)
    patches = np.lib.stride_tricks.sliding_window_view(canvas, (side, side), (2, 3))
    cuboids = patches[times, :, points[:, 1:2], points[:, 2:]]
    slabs = cuboids.reshape(-1, span, 3 * side * side).sum(axis=1)
    in_cell = np.repeat(np.eye(cells, dtype=np.float32), size, axis=0)
    sums = slabs.reshape(-1, side * side) @ np.kron(in_cell, in_cell)
    means = sums.reshape(len(points), cells, 3, -1).swapaxes(2, 3) / (size * size * span)
    if descriptor.statistic == "mean":
        return means.reshape(len(points), -1)
    bins, voxels = descriptor.bins, size * size * span
    cell = np.arange(3 * cells**3).reshape(cells, cells, cells, 3).transpose(0, 3, 1, 2)
    offsets = cell.repeat(span, 0).repeat(size, 2).repeat(size, 3).astype(np.int16) * bins[-1]
    levels = (cuboids * np.float32(bins[-1])).astype(np.int16) + offsets
    counts = np.float32(
        [np.bincount(each.ravel(), minlength=cell.size * bins[-1]) for each in levels]
    )
    terms, entropies = np.float32(entr(np.arange(voxels + 1) / voxels)), []
    for k in bins:
        merged = counts.reshape(-1, bins[-1]) @ np.eye(k, dtype=np.float32).repeat(bins[-1] // k, 0)
        entropies.append(terms[merged.astype(np.intp)] @ np.full(k, 1 / np.log(k), np.float32))
    return np.hstack(
        [means.reshape(len(points), -1), np.stack(entropies, 1).reshape(len(points), -1)]
    )


def extraction_rows(frames: Any) -> Iterator[Row]:
    size, peer = "{0} frames of {2}x{1}".format(*frames.shape), "OpenCV filters + BLAS"
    detector = ab.Dollar()
    (seconds, (points, responses)), (peer_seconds, theirs) = race(
        partial(detector.detect, frames), partial(opencv_dollar, frames, detector), budget=BUDGET
    )
    ours, theirs = ({*map(tuple, each.tolist())} for each in (points, theirs))
    note = f"{len(ours & theirs)} of {len(ours | theirs)} points the same"
    yield Row("Dollár detector", size, seconds, peer, peer_seconds, note)
    points = points[strongest(points, responses, 200, 25)]
    for statistic, stage in (("mean", "STOE means"), ("both", "STOE means and entropies")):
        descriptor = ab.STOE(statistic=statistic)
        (seconds, ours), (peer_seconds, theirs) = race(
            partial(descriptor.describe, frames, points),
            partial(opencv_stoe, frames, points, descriptor),
            budget=BUDGET,
        )
        note = f"{np.mean(np.abs(ours - theirs) < 1e-4):.2%} of values within 1e-4"
        yield Row(stage, f"{len(points)} points, {size}", seconds, peer, peer_seconds, note)


def faiss_locality(points: Any, atoms: Any, k: int, locality: float) -> tuple[Any, Any]:
    squares, found = faiss.knn(points, atoms, k)
    weights = np.empty_like(squares)
    for start in range(0, len(points), 1024):
        part = slice(start, start + 1024)
        offsets = atoms[found[part]] - points[part, None]
        systems = offsets @ offsets.swapaxes(1, 2)
        systems[:, range(k), range(k)] += locality * squares[part]
        weights[part] = np.linalg.solve(systems, np.ones(k, np.float32))
    return found, weights / weights.sum(axis=1, keepdims=True)


def locality_row(points: Any, atoms: Any) -> Row:
    k, locality = ab.PositionCoder.n_neighbours, ab.PositionCoder.locality
    (seconds, (codes, _)), (peer_seconds, (found, weights)) = race(
        lambda: locality_codes(points, NearestCentres(atoms), k, locality),
        partial(faiss_locality, points, atoms, k, locality),
        budget=BUDGET,
    )
    errors = np.abs(np.take_along_axis(codes.toarray(), found, 1) - weights).max(axis=1)
    note = f"{np.mean(errors < 1e-3):.2%} of codes within 1e-3"
    size = f"{len(points):,} points, {len(atoms)} atoms"
    return Row("Locality coding", size, seconds, "faiss + batched NumPy solve", peer_seconds, note)


def lasso_row(stage: str, signals: Any, atoms: Any, penalty: float) -> Row:
    """Race the quickest of scikit-learn's solvers, each at the loosest tolerance that is equal."""

    def objective(codes: Any) -> float:
        return float(((signals - codes @ atoms) ** 2).sum() / 2 + penalty * abs(codes).sum())

    def descent(gram: Any, tol: float) -> Any:
        model = Lasso(penalty / atoms.shape[1], fit_intercept=False, precompute=gram, tol=tol)
        return model.fit(atoms.T, signals.T).coef_

    gram = atoms @ atoms.T  # made once for a dictionary, so timed for neither side
    tolerances = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4)
    solvers = {
        "Lasso": [partial(descent, False, tol) for tol in tolerances],
        "Lasso with a Gram matrix": [partial(descent, gram, tol) for tol in tolerances],
        "LARS": [partial(sparse_encode, signals, atoms, gram=gram, alpha=penalty)],
    }
    ours = partial(lasso_codes, signals, atoms, penalty, gram=gram if stage == "SRC" else None)
    goal, equal = objective(ours()), []
    for name, attempts in solvers.items():
        for attempt in attempts:
            started = time.perf_counter()
            if objective(attempt()) <= EQUAL * goal:
                equal.append((time.perf_counter() - started, name, attempt))
                break
    _, name, peer = min(equal, key=lambda entry: entry[0])
    (seconds, _), (peer_seconds, codes) = race(ours, peer, budget=BUDGET)
    note = f"objective {goal / objective(codes):.4f} of the peer's"
    size = f"{len(signals):,} vectors of {signals.shape[1]}, {len(atoms):,} atoms"
    return Row(stage, size, seconds, f"scikit-learn {name}", peer_seconds, note)


class Fista:
    """Plain FISTA on ``B = P . A``. Its step size is found beforehand, and is not timed."""

    def __init__(self, signals: Any, blocks: list[Any], penalty: float) -> None:
        self.signals, self.atoms, self.penalty = signals, np.vstack(blocks), penalty
        self.sizes = [len(block) for block in blocks]
        self.starts = np.cumsum([0, *self.sizes[:-1]])
        nearness = self.nearness()
        vector = np.ones_like(nearness)
        for _ in range(12):
            vector = (
                (vector / np.linalg.norm(vector) * nearness) @ self.atoms @ self.atoms.T * nearness
            )
        self.step = 1 / np.linalg.norm(vector)

    def nearness(self) -> Any:
        lengths = np.einsum("ij,ij->i", self.signals, self.signals)[:, None]
        squares = (
            lengths
            + np.einsum("ij,ij->i", self.atoms, self.atoms)
            - 2 * self.signals @ self.atoms.T
        )
        return 1 / np.sqrt(np.maximum(squares, NEAREST**2 * lengths.mean()))

    def norms(self, scaled: Any) -> Any:
        return np.sqrt(np.add.reduceat(np.einsum("ij,ij->j", scaled, scaled), self.starts))

    def steps(self) -> Iterator[Any]:
        nearness = self.nearness()
        ahead = scaled = np.zeros_like(nearness)
        momentum = 1.0
        while True:
            residual = self.step * (self.signals - (ahead * nearness) @ self.atoms)
            new = ahead + residual @ self.atoms.T * nearness
            new *= np.repeat(
                np.maximum(1 - self.step * self.penalty / self.norms(new), 0), self.sizes
            )
            before, momentum = momentum, (1 + (1 + 4 * momentum**2) ** 0.5) / 2
            ahead, scaled = new + (before - 1) / momentum * (new - scaled), new
            yield scaled

    def objective(self) -> Callable[[Any], float]:
        nearness = self.nearness()
        return lambda scaled: float(
            ((self.signals - (scaled * nearness) @ self.atoms) ** 2).sum() / 2
            + self.penalty * self.norms(scaled).sum()
        )


def group_row(signals: Any, blocks: list[Any]) -> Row:
    dictionary = Blocks(blocks)  # serves every clip, so the warm-up turn pays for its products
    penalty = ab.LGSR.sparsity * GroupLasso(signals, dictionary).largest_penalty

    def ours() -> Any:
        return GroupLasso(signals, dictionary).solve(penalty)

    fista, codes = Fista(signals, blocks, penalty), ours()
    whole = np.hstack([codes.get(k, 0 * signals @ block.T) for k, block in enumerate(blocks)])
    objective = fista.objective()
    goal = objective(whole / fista.nearness())
    count = next(i for i, scaled in enumerate(fista.steps()) if objective(scaled) <= EQUAL * goal)
    (seconds, _), (peer_seconds, scaled) = race(
        ours, lambda: next(islice(fista.steps(), count, None)), budget=BUDGET
    )
    note = f"objective {goal / objective(scaled):.4f} of the peer's after {count + 1} steps"
    size = f"{len(signals)} windows, {len(blocks)} classes, {len(fista.atoms):,} atoms"
    return Row("LGSR", size, seconds, "NumPy FISTA", peer_seconds, note)


def cholesky_row() -> Row:
    """LGSR's preconditioner for 64 clips on two threads, which SciPy's wrappers run in turns."""
    rng = np.random.default_rng(0)
    atoms, windows = (rng.standard_normal((count, 400), np.float32) for count in (600, 64))
    system = atoms.T @ atoms + np.eye(400, dtype=np.float32)

    def with_scipy(_: int) -> Any:
        return cho_solve(cho_factor(system, check_finite=False), windows.T, check_finite=False).T

    with ThreadPoolExecutor(2) as pool:
        (ours, a), (theirs, b) = race(
            lambda: list(pool.map(lambda _: solve(windows, factorise(system.copy())), range(64))),
            lambda: list(pool.map(with_scipy, range(64))),
            budget=BUDGET,
        )
    note = f"differ by at most {np.abs(a[0] - b[0]).max():.0e}"
    return Row("Cholesky solves, two threads", "64 systems of 400", ours, "SciPy", theirs, note)


def learning_rows(folder: Path) -> Iterator[Row]:
    data = ab.load_dataset(folder / "weizmann")
    model = ab.MSPCLGSR(calibrate=False, cache=False, n_jobs=1)
    features, labels = model.make_extractor().transform(data.clips), np.asarray(data.labels)
    groups = np.asarray(data.groups)
    train = np.flatnonzero(groups != groups[0])
    stages = model.fit([features[i] for i in train], labels[train]).stages_
    reduced = stages["codes"].reduction_.transform(features)
    points = np.vstack(
        [np.hstack([clip.descriptors, clip.body - np.float32([0.5, 0])]) for clip in reduced]
    )
    atoms = ab.learn_dictionary(points, 500)
    yield locality_row(points[:200], atoms)
    yield locality_row(points, atoms)
    for count in (200, 2000):
        yield lasso_row(
            "Sparse coding", points[:count], unit_rows(atoms), ab.PositionCoder.l1_penalty
        )
    windows = features[:1]
    for name in ("codes", "windows", "projection"):
        windows = stages[name].transform(windows)
    signals, blocks = windows[0], stages["classifier"].atoms_
    for some, classes in ((signals[::4], blocks[:2]), (signals, blocks)):
        joined = np.vstack(classes)
        yield lasso_row(
            "SRC", some, joined, ab.SRC.sparsity * np.abs(some @ joined.T).max(axis=1).mean()
        )
        yield group_row(some, classes)


def rows(folder: Path) -> Iterator[Row]:
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    with workers(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peers' loose tolerances are tried on purpose
        for name in ("kth2", "ucf9"):
            clip = min(
                path for path in (folder / name).rglob("*") if path.suffix in (".avi", ".mp4")
            )
            yield from extraction_rows(ab.read_video(clip).frames[:100])
        yield from learning_rows(folder)
        yield cholesky_row()
