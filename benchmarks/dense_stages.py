"""The stages of DenseFisher beside OpenCV and scikit-learn, and prediction beside decoding."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from sklearn.linear_model import RidgeClassifier
from sklearn.mixture import GaussianMixture

import actionboe as ab
from actionboe.encoding.mixture import Mixture, with_powers
from dstboe_stages import CLIPS
from timing import Row, race


def decode_to_grey(paths: list[Any]) -> int:
    """PyAV at its quickest on one thread: a single converter serves all of a file's frames."""
    count = 0
    for path in paths:
        with av.open(str(path)) as container:
            stream, converter = container.streams.video[0], VideoReformatter()
            stream.codec_context.thread_count = 1
            for frame in container.decode(stream):
                count += converter.reformat(frame, format="gray", threads=1).to_ndarray().size
    return count


def enlarged(clips: list[Any], height: int, folder: str) -> list[Path]:
    paths = [Path(folder, f"{height}-{i}.mp4") for i in range(len(clips))]
    for clip, path in zip(clips, paths, strict=True):
        with av.open(str(clip)) as container:
            frames = container.decode(video=0)
            ab.write_video(
                path,
                (
                    f.to_ndarray(width=height * 16 // 9, height=height, format="rgb24")
                    for f in frames
                ),
                25,
            )
    return paths


def unexplained(frames: Any, flows: Any) -> float:
    """The share of the change between frames that is left after following an (x, y) flow."""
    grid = np.indices(frames.shape[1:], np.float32)[::-1].transpose(1, 2, 0)
    warped = [
        cv2.remap(frame, grid + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for frame, flow in zip(frames[1:], flows, strict=True)
    ]
    earlier = frames[:-1].astype(float)
    return np.abs(warped - earlier).sum() / np.abs(frames[1:] - earlier).sum()


def flow(frames: Any, size: str) -> Row:
    tracker = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    tracker.setFinestScale(0)  # at full resolution, as ours is
    (ours, (a, camera)), (theirs, b) = race(
        lambda: ab.optical_flow(frames),
        lambda: [tracker.calc(p, q, None) for p, q in pairwise(frames)],
    )
    errors = [unexplained(frames, each) for each in ((a + camera[:, None, None])[..., ::-1], b)]
    return Row(
        "`optical_flow`",
        f"{len(frames)} frames, {size}",
        ours,
        "OpenCV DIS, ultrafast",
        theirs,
        f"ours leaves {errors[0]:.0%} of the change unexplained, DIS {errors[1]:.0%}",
    )


def fisher_statistics(points: Any) -> Row:
    peer = GaussianMixture(128, covariance_type="diag", max_iter=2, random_state=0).fit(
        points[:6000]
    )
    mixture = Mixture(peer.weights_, peer.means_, peer.covariances_)
    (ours, a), (theirs, b) = race(
        lambda: mixture.statistics(points)[0],
        lambda: peer.predict_proba(points).T @ with_powers(points),
    )
    note = f"differ by {np.abs(a - b).max() / np.abs(b).max():.0e} of the largest"
    return Row(
        "Fisher statistics",
        f"{len(points):,} x 48, 128 Gaussians",
        ours,
        "scikit-learn + BLAS",
        theirs,
        note,
    )


def rows(data: Path) -> Iterator[Row]:
    cv2.setNumThreads(1)
    for size, name in CLIPS.items():
        yield flow(ab.read_video(data / name).frames[:100:2], size)
    clips = ab.load_dataset(data / "ucf9")
    features = ab.DenseFeatures().transform(clips)
    ((seconds, model),) = race(lambda: ab.DenseFisher().fit(features, clips.labels, clips.groups))
    yield Row("`DenseFisher.fit`", "ucf9, from features", seconds, note="calibration included")
    channel = model.stages_["fisher"].channels_[0]
    for count in (1, 40):
        values = np.concatenate([clip.descriptors[:, :216] for clip in features[::12][:count]])
        yield fisher_statistics(values @ channel["projection"] - channel["offset"])
    X, y = np.asarray(model.stages_["fisher"].transform(features)), clips.labels
    alpha = 0.1 * float(X[::2].var(axis=0).sum())
    (ours, a), (theirs, b) = race(
        lambda: ab.LinearClassifier(balance=False).fit(X[::2], y[::2]).predict(X[1::2]),
        lambda: (
            RidgeClassifier(alpha, class_weight="balanced").fit(X[::2], y[::2]).predict(X[1::2])
        ),
    )
    yield Row(
        "`LinearClassifier`, fit and predict",
        "243 + 243 clips",
        ours,
        "scikit-learn",
        theirs,
        f"{(a != b).sum()} labels differ",
    )
    model.set_params(cache=False)
    with TemporaryDirectory() as folder:
        inputs = {"all of ucf9": clips.clips} | {
            f"3 clips, {h}p": enlarged(clips.clips[::200], h, folder) for h in (720, 1080)
        }
        for name, paths in inputs.items():
            (ours, _), (theirs, _) = race(
                lambda p=paths: model.predict(p), lambda p=paths: decode_to_grey(p)
            )
            yield Row(
                "`DenseFisher.predict`, no cache",
                name,
                ours,
                "PyAV, decoding to grey only",
                theirs,
                f"{ours / theirs:.2f} times the decoding time",
            )
