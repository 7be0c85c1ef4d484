"""Tiny files for the tests of tables and datasets."""

from fractions import Fraction

import av
import numpy as np


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def write_lines(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_frames(path, frames, milliseconds=None):
    """Save grey frames in the container that the suffix names, 100 ms apart by default."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        height, width = frames[0].shape
        tick = Fraction(1, 1000)
        stream = container.add_stream(
            "mpeg4", 10, {"qmax": "3"}, width=width, height=height, time_base=tick
        )
        for i, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "gray")
            frame.pts, frame.time_base = milliseconds[i] if milliseconds else 100 * i, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_blank(path, seconds):
    return write_frames(path, np.zeros((round(10 * seconds), 16, 16), np.uint8))
