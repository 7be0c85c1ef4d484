"""The stages of D-STBoE beside OpenCV, NumPy, faiss and scikit-learn."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import actionboe as ab
from actionboe.numerics.filters import gaussian_taps
from timing import Row, race

CLIPS = {
    "160x120": "kth2/walking/person01_walking_d4_uncomp.avi",
    "320x240": "ucf9/BandMarching/v_BandMarching_g08_c01.mp4",
}


def opencv_harris(frames: Any) -> Any:
    """The response alone: OpenCV in space, and a BLAS product along time."""
    count = len(frames)

    def along_time(volume: Any, taps: Any) -> Any:
        matrix = ndimage.correlate1d(np.eye(count, dtype=np.float32), taps, 0, mode="nearest")
        return (matrix @ volume.reshape(count, -1)).reshape(volume.shape)

    def in_space(picture: Any, down: Any, across: Any, out: Any = None) -> Any:
        return cv2.sepFilter2D(
            picture, cv2.CV_32F, across, down, dst=out, borderType=cv2.BORDER_REPLICATE
        )

    space, time, wide_space, wide_time = (gaussian_taps(v**0.5) for v in (4, 2, 8, 4))
    smooth, moments = (
        np.empty(frames.shape, np.float32),
        np.empty((count, 6, *frames.shape[1:]), np.float32),
    )
    for frame, out in zip(frames, smooth, strict=True):
        in_space(frame, space * np.float32(16 / 255), space, out)  # as ours, clear of denormals
    smooth, one, slope = along_time(smooth, time), np.float32([1]), np.float32([-1, 0, 1])
    for t, picture in enumerate(smooth):
        x, y = in_space(picture, one, slope), in_space(picture, slope, one)
        z = (smooth[min(t + 1, count - 1)] - smooth[max(t - 1, 0)]) * np.float32(0.5**0.5)
        for (a, b), out in zip(
            ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z)), moments[t], strict=True
        ):
            in_space(a * b, wide_space, wide_space, out)
    for out, (xx, yy, tt, xy, xt, yt) in zip(smooth, along_time(moments, wide_time), strict=True):
        det = xx * (yy * tt - yt * yt) - xy * (xy * tt - yt * xt) + xt * (xy * yt - yy * xt)
        trace = xx + yy + tt
        out[:] = (det - 0.001 * trace * trace * trace) * 16.0**-6
    return smooth


def numpy_sift(frames: Any, points: Any) -> Any:
    """Every voxel binned once, then one bincount for each point."""
    v = np.pad(frames, 1, mode="edge").astype(np.float32)
    dt, dy, dx = (
        v[2:, 1:-1, 1:-1] - v[:-2, 1:-1, 1:-1],
        v[1:-1, 2:, 1:-1] - v[1:-1, :-2, 1:-1],
        v[1:-1, 1:-1, 2:] - v[1:-1, 1:-1, :-2],
    )
    flat, eighths = dy * dy + dx * dx, np.float32(4 / np.pi)
    azimuths = (np.arctan2(dy, dx) * eighths + np.float32(8 + 4e-6)).astype(np.uint8) & 7
    elevations = np.minimum(
        (np.arctan2(dt, np.sqrt(flat)) * eighths + np.float32(2 + 1e-6)).astype(np.uint8), 3
    )
    margins = ((6, 6), (24, 24), (24, 24))
    bins, magnitudes = (
        np.pad(8 * elevations + azimuths, margins),
        np.pad(np.sqrt(flat + dt * dt), margins),
    )
    cells = np.kron(32 * np.arange(64).reshape(4, 4, 4), np.ones((3, 12, 12), int))
    out = np.empty((len(points), 2048), np.float32)
    for row, (t, y, x) in zip(out, points, strict=True):
        patch = np.s_[t : t + 12, y : y + 48, x : x + 48]
        row[:] = np.bincount((cells + bins[patch]).ravel(), magnitudes[patch].ravel(), 2048)
    out /= np.tile(np.repeat(np.diff(np.sin(np.radians([-90, -45, 0, 45, 90]))), 8), 64)
    return normalize(np.minimum(normalize(out), 0.2))


def local_features(data: Path) -> Iterator[Row]:
    for size, name in CLIPS.items():
        frames = ab.read_video(data / name).frames[:100]
        (ours, points), (theirs, response) = race(
            lambda f=frames: ab.harris3d(f), lambda f=frames: opencv_harris(f)
        )
        is_peak = (response == ndimage.maximum_filter(response, 3)) & (
            response > ab.Harris3D.threshold
        )
        mine, peer = (
            set(map(tuple, points)),
            set(map(tuple, np.argwhere(is_peak[1:-1, 1:-1, 1:-1]) + 1)),
        )
        note = f"{len(mine & peer)} of {len(mine | peer)} points agree"
        yield Row(
            "`harris3d`", f"100 frames, {size}", ours, "OpenCV + BLAS, response only", theirs, note
        )
        points = ab.InterestPoints(height=None, cache=False).extract(frames).positions.astype(int)
        (ours, a), (theirs, b) = race(
            lambda f=frames, p=points: ab.sift3d(f, p), lambda f=frames, p=points: numpy_sift(f, p)
        )
        yield Row(
            "`sift3d`",
            f"{len(points)} points, {size}",
            ours,
            "NumPy",
            theirs,
            f"differ by at most {np.abs(a - b).max():.0e}",
        )


def dictionary(points: Any) -> Row:
    def with_faiss() -> Any:
        clustering = faiss.Kmeans(points.shape[1], 300)
        clustering.train(points)
        return clustering.centroids

    (ours, a), (theirs, b) = race(lambda: ab.k_means(points, 300)[0], with_faiss)
    inertia = [faiss.knn(points, centres, 1)[0].sum() for centres in (a, b)]
    note = f"inertia {100 * (inertia[0] / inertia[1] - 1):+.1f} %"
    return Row(
        "`k_means`, k=300", f"{len(points):,} x {points.shape[1]}", ours, "faiss", theirs, note
    )


def encoding(stage: Any, clips: list[Any]) -> Row:
    words, neighbours = stage.vectors_[stage.pairs_.T]
    penalties = np.linalg.norm(words - neighbours, axis=1, keepdims=True) / 2
    index = faiss.IndexFlatL2(
        words.shape[1] + 1
    )  # the extra axis carries each expression's penalty
    index.add(np.hstack([(words + neighbours) / 2, penalties]))
    queries = np.pad(np.concatenate([clip.descriptors for clip in clips]), ((0, 0), (0, 1)))
    (ours, a), (theirs, b) = race(
        lambda: stage.transform(clips), lambda: index.search(queries, 1)[1]
    )
    differing = np.abs(a.sum(axis=0) - np.bincount(b.ravel(), minlength=len(words))).sum() / 2
    size = f"{len(queries):,} features, {len(words):,} expressions"
    return Row(
        "`Expressions.transform`",
        size,
        ours,
        "faiss, exact",
        theirs,
        f"{differing:.0f} answers differ",
    )


def learned_stages(data: Path) -> Iterator[Row]:
    clips = ab.load_dataset(data / "ucf9")
    features = ab.InterestPoints().transform(clips)
    raw = np.concatenate([clip.descriptors for clip in features[::4]], dtype=np.float32)[:20_000]
    few = features[::12]
    roots = np.sqrt(np.concatenate([clip.descriptors for clip in few], dtype=np.float32))
    (ours, mine), (theirs, pca) = race(
        lambda: ab.RootPCA(max_samples=len(roots), whitening=0).fit(few),
        lambda: PCA(256, svd_solver="randomized", random_state=0).fit(roots),
    )
    kept = (roots @ mine.projection_).var(axis=0).sum() / pca.explained_variance_.sum()
    yield Row(
        "`RootPCA.fit`",
        f"{len(roots):,} x 2048",
        ours,
        "scikit-learn",
        theirs,
        f"keeps {100 * kept:.1f} % as much variance",
    )
    reduced = ab.RootPCA().fit_transform(features)
    yield dictionary(np.concatenate([clip.descriptors for clip in reduced[::4]])[:20_000])
    yield dictionary(raw)
    for step in (10, 1):
        stage = ab.Expressions(mirror_weight=0).fit(
            ab.Codebook().fit_transform(reduced[::step], clips.labels[::step])
        )
        yield encoding(stage, reduced[5::12])
    X, y = ab.RootFrequencies().transform(stage.transform(reduced)), clips.labels
    gamma = ab.ECOCSVM().fit(X[::2], y[::2]).gamma_
    (ours, a), (theirs, b) = race(
        lambda: ab.ECOCSVM().fit(X[::2], y[::2]).predict(X[1::2]),
        lambda: OneVsRestClassifier(SVC(C=10, gamma=gamma)).fit(X[::2], y[::2]).predict(X[1::2]),
    )
    yield Row(
        "`ECOCSVM`, fit and predict",
        "243 + 243 clips",
        ours,
        "scikit-learn",
        theirs,
        f"{(a != b).sum()} labels differ",
    )


def grid(data: Path) -> Iterator[Row]:
    clips = ab.load_dataset(data / "weizmann")
    features = ab.InterestPoints().transform(clips)
    splits = list(GroupKFold(3).split(features, groups=clips.groups))
    folds = np.zeros(len(clips), int)
    for number, (_, test) in enumerate(splits):
        folds[test] = number
    cached, method = (
        ab.Dataset(features, clips.labels, clips.groups, folds),
        ab.DSTBoE(calibrate=False),
    )
    values = {
        "n_words": [50, 100, 200, 300],
        "cube_size": [3, 5, 7, 9, 11],
        "kernel": ["gaussian", "linear", "polynomial"],
    }
    search = GridSearchCV(method, values, cv=splits, refit=False)
    (ours, a), (theirs, b) = race(
        lambda: ab.sweep(method, cached, values),
        lambda: search.fit(features, clips.labels).cv_results_,
    )
    scores = a.set_index(list(values))["mean_class_accuracy"]
    gaps = [
        abs(scores[tuple(cell[name] for name in values)] - score)
        for cell, score in zip(b["params"], b["mean_test_score"], strict=True)
    ]
    yield Row(
        "`sweep`",
        "60 settings, weizmann, 3 folds",
        ours,
        "GridSearchCV",
        theirs,
        f"{np.sum(np.less(gaps, 1e-9))} of 60 scores equal",
    )


def rows(data: Path) -> Iterator[Row]:
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    yield from local_features(data)
    yield from learned_stages(data)
    yield from grid(data)
