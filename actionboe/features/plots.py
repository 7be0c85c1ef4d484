"""Pictures of a clip's features. Each draws on `ax`, or a new figure's, and returns it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.drawing import (
    POINT_COLOUR,
    axes_or_new,
    blank_figure,
    captioned,
    html_image,
    png_bytes,
)
from actionboe.core.errors import check_number
from actionboe.video.animation import point_positions
from actionboe.video.clips import Video
from actionboe.video.reading import read_video

_MOST_POINTS = 5000


def plot_points(video: Any, points: Any, frame: int | None = None, ax: Any = None) -> Any:
    """Draw one frame with the interest points within two frames of it.

    Parameters
    ----------
    video : Video, array or path-like
        The clip that the points were found in.
    points : Features, or array of shape (n, 3)
        (t, y, x) in the video's frames and pixels.
    frame : int, optional
        By default, the frame with most points.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> clip = ab.demo_clip("jump")
    >>> ab.plot_points(clip, ab.InterestPoints().extract(clip), frame=10).get_xlabel()
    '0.40 s'
    """
    video = video if isinstance(video, Video) else read_video(video)
    t, y, x = point_positions(points, video.frames.shape, video.fps).T
    frame = busiest_frame(t, len(video.frames)) if frame is None else frame
    check_number("frame", frame, 0, len(video.frames) - 1, whole=True)
    near = np.abs(np.rint(t) - frame) <= 2
    ax = axes_or_new(ax, (4.4, 3.6))
    ax.imshow(video.frames[frame], cmap="gray", vmin=0, vmax=255)
    ax.scatter(x[near], y[near], s=40, facecolors="none", edgecolors=POINT_COLOUR)
    ax.set(xticks=[], yticks=[], xlabel=f"{frame / video.fps:.2f} s")
    return ax


def busiest_frame(times: NDArray[Any], n_frames: int) -> int:
    """Find the frame with most points within two frames of it."""
    counts = np.bincount(np.clip(np.rint(times), 0, n_frames - 1).astype(int), minlength=n_frames)
    return int(np.convolve(counts, np.ones(5))[2:-2].argmax())


def plot_points_3d(features: Any, ax: Any = None) -> Any:
    """Draw where a clip's points lie in space and time, coloured by time.

    Parameters
    ----------
    features : Features
        One clip's, from an extractor.
    ax : Axes, optional
        Where to draw; by default a new figure. Flat axes are replaced by 3D ones.

    Returns
    -------
    Axes
    """
    ax = axes_or_new(ax, (5, 4), is_3d=True)
    t, y, x = features.positions[:: max(-(-len(features) // _MOST_POINTS), 1)].T
    ax.scatter(x, t / features.fps, y, c=t, s=9, depthshade=False)
    _, height, width = features.shape
    ax.set(xlim=(0, width), ylim=(0, features.duration), zlim=(height, 0))
    ax.set_box_aspect(None, zoom=0.8)
    label_3d(ax, "x (pixels)", "time (s)", "y (pixels)")
    return ax


def label_3d(ax: Any, *labels: str) -> None:
    """Label 3D axes closely, since the layout leaves no room for their labels."""
    for axis, label in zip((ax.xaxis, ax.yaxis, ax.zaxis), labels, strict=True):
        axis.set_label_text(label, size="small")
        axis.labelpad = -5
    ax.tick_params(labelsize="x-small", pad=-2)
    ax.locator_params(nbins=3)
    ax.locator_params("y", prune="lower")  # it would touch the last label of x
    ax.patch.set_visible(False)


def features_html(features: Any) -> str:
    """Show where and when a clip's `Features` lie."""
    figure = blank_figure((4.2, 3.6))
    plot_points_3d(features, figure.add_subplot(projection="3d"))
    return captioned(repr(features), html_image(png_bytes(figure), "points in space and time"))
