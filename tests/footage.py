"""Small clips for tests."""

import av
import numpy as np
from scipy.ndimage import gaussian_filter


def texture(shape, seed=0, sigma=1.5):
    """Smooth noise that fills 0 to 255."""
    noise = gaussian_filter(np.random.default_rng(seed).random(shape), sigma)
    return ((noise - noise.min()) / np.ptp(noise) * 255).astype(np.uint8)


def counting_frames(count):
    """Frames of 64x48 that all differ."""
    strip = texture((48, 64 + count))
    return np.array([strip[:, t : t + 64] for t in range(count)])


def write_video(path, frames, fps=25, codec="mpeg4"):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=fps, options={"g": "30"})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames.shape[1:3]
        encoder.bit_rate = 1_000_000
        for frame in frames:
            rgb = frame if frame.ndim == 3 else np.dstack([frame] * 3)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())
    return path
