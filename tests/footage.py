"""Small clips, files and features for tests."""

import sys
import threading
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
from scipy.ndimage import gaussian_filter

from actionboe import MSPCLGSR, Dataset, DenseFisher, DSTBoE, Features


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def write_lines(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_frames(path, frames, milliseconds=None, fps=10, codec="mpeg4", turn=None, **coarse):
    """Save grey frames in the container that the suffix names, evenly spaced by default."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        height, width = frames[0].shape
        tick = Fraction(1, 1000 if milliseconds else fps)
        quality = {"qmax": "3" if codec == "mpeg4" else "20", "g": "30"} | coarse
        stream = container.add_stream(
            codec, fps, quality, width=width, height=height, time_base=tick
        )
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for i, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.dstack([picture] * 3), "rgb24")
            frame.pts, frame.time_base = milliseconds[i] if milliseconds else i, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_video(path, frames, codec="mpeg4"):
    return write_frames(path, frames, fps=25, codec=codec)


def write_blank(path, seconds):
    return write_frames(path, np.zeros((round(10 * seconds), 16, 16), np.uint8))


def texture(shape, seed=0, sigma=1.5):
    """Smooth noise that fills 0 to 255."""
    noise = gaussian_filter(np.random.default_rng(seed).random(shape), sigma)
    return ((noise - noise.min()) / np.ptp(noise) * 255).astype(np.uint8)


def counting_frames(count):
    """Frames of 64x48 that all differ."""
    strip = texture((48, 64 + count))
    return np.array([strip[:, t : t + 64] for t in range(count)])


def bouncing_square(n_frames=30, shape=(40, 52), corner=(12, 8)):
    """A textured square that goes right and left over a textured ground."""
    frames = np.repeat(texture(shape, 1, 3)[None] // 4, n_frames, axis=0)
    for t, frame in enumerate(frames):
        y, x = corner[0], corner[1] + 2 * abs(t % 16 - 8)
        frame[y : y + 12, x : x + 12] = 128 + texture((12, 12), 2) // 2
    return frames


def toy_features(n_groups=6, n_classes=3, count=40, size=12, seed=0, signal=1.0):
    """A dataset of ready-made features, one clip for each class and group."""
    rng = np.random.default_rng(seed)
    parts = signal * rng.random((n_classes, 4, size))
    clips, labels, groups = [], [], []
    for group in range(n_groups):
        for label in range(n_classes):
            descriptors = parts[label, rng.integers(4, size=count)] + 0.3 * rng.random(
                (count, size)
            )
            clips.append(Features(rng.random((count, 3)) * (49, 59, 79), descriptors, (50, 60, 80)))
            labels.append(f"class {label}")
            groups.append(f"person {group}")
    return Dataset(clips, labels, groups)


SMALL_METHODS = {
    "dense": DenseFisher(n_gaussians=4, n_components=8),
    "dstboe": DSTBoE(n_words=10, n_components=8),
    "mspc": MSPCLGSR(n_atoms=16, class_atoms=20, n_projections=32),
}


@contextmanager
def watching(functions, report):
    """Call `report` with the arguments of each call. A patch would switch caches off."""
    codes = {function.__code__ for function in functions}

    def watch(frame, event, _):
        if event == "call" and frame.f_code in codes:
            report(frame.f_locals)

    threading.setprofile(watch)
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
