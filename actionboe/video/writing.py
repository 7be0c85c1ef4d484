"""Writing H.264 video that browsers play."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.storage import output_path
from actionboe.video.clips import MAX_FPS

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")
_BT601 = 6  # the matrix of FFmpeg's conversion; untagged, large frames are played as BT.709


@borrows(check_output)
def write_video(
    path: StrPath, frames: Iterable[Any], fps: float, *, crf: int = 20, overwrite: bool = False
) -> None:
    """Write frames as they arrive. The file appears only once it is whole.

    Parameters
    ----------
    path : path-like
        Ending in ``.mp4``, ``.m4v``, ``.mov`` or ``.mkv``.
    frames : iterable of ndarray
        uint8 pictures of one shape, (y, x) or (y, x, 3). Players need even sides, so an odd one
        has its last row or column repeated.
    fps : float
        Frames a second.
    crf : int, default=20
        x264's quality, from 1 (best, largest) to 51.
    """
    import av

    suffix = Path(path).suffix.lower()
    check_choice(f"{path}: the suffix", suffix, SUFFIXES)
    check_number("fps", fps, 0.001, MAX_FPS)
    check_number("crf", crf, 1, 51, whole=True)
    pictures = map(np.asarray, frames)
    first = next(pictures, None)
    if first is None:
        raise InputError(f"{path}: there are no frames to write")
    if first.ndim < 2 or first.shape[2:] not in ((), (3,)) or first.size == 0:
        raise InputError(f"{path}: need frames of shape (y, x) or (y, x, 3); got {first.shape}")
    height, width = first.shape[:2]
    padding = [(0, height % 2), (0, width % 2), (0, 0)][: first.ndim]
    # With its index first, a file plays while it still loads.
    options = {} if suffix == ".mkv" else {"movflags": "+faststart"}
    with (
        output_path(path, overwrite=overwrite, kind="video") as partial,
        av.open(str(partial), "w", container_options=options) as container,
    ):
        rate = Fraction(float(fps)).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
        codec = stream.codec_context
        codec.height, codec.width = height + height % 2, width + width % 2
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT601
        for number, picture in enumerate(chain([first], pictures)):
            if picture.shape != first.shape or picture.dtype != np.uint8:
                raise InputError(
                    f"{path}: need uint8 frames of shape {first.shape}; "
                    f"frame {number} is {picture.dtype} of shape {picture.shape}"
                )
            kind = "gray" if picture.ndim == 2 else "rgb24"
            frame = av.VideoFrame.from_ndarray(np.pad(picture, padding, "edge"), kind)
            frame = frame.reformat(format="yuv420p", src_color_range="JPEG", dst_color_range="MPEG")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
