"""Plots of results and interest points. Each draws on `ax`, or a new figure's, and returns it."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, check_choice, check_number
from .features import AnyFeatures
from .storage import StrPath, atomic_path

ACCURACY = "mean class accuracy (%)"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
POINT_COLOUR = "#ff3b1f"
_MARKERS = "osD^v"
_LONGEST_LABEL = 40
_MOST_LINES = 24  # in a legend
_MOST_POINTS = 5000


def plain(text: Any, longest: int = 10_000) -> str:
    """Keep text from being read as mathtext, and shorten it in the middle to `longest`."""
    text = str(text).encode(errors="backslashreplace").decode()  # file names may hold raw bytes
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def blank_figure(size: tuple[float, float]) -> Any:
    """Make a figure, in inches, that pyplot knows nothing of, so that it opens no window."""
    from matplotlib.figure import Figure

    return Figure(size, layout="constrained")


def axes_or_new(ax: Any, size: tuple[float, float] = (6.4, 4), is_3d: bool = False) -> Any:
    """Return `ax`, or if that is None the axes of a new pyplot figure. Flat axes can turn 3D."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    return panels(ax, 1, projection="3d")[0] if is_3d and ax.name != "3d" else ax


def panels(ax: Any, count: int, columns: int = 3, **options: Any) -> list[Any]:
    """Replace `ax` by a grid of `count` axes in the same place."""
    columns, figure = min(columns, count), ax.figure
    place = ax.get_subplotspec()
    if place is None:
        raise InputError("this plot divides its axes, so they must come from subplots")
    grid = place.subgridspec(-(-count // columns), columns)
    ax.remove()
    return [figure.add_subplot(grid[i], **options) for i in range(count)]


def save_figure(figure: Any, path: StrPath, dpi: float = 130) -> None:
    """Write a figure, or that of some axes, atomically. The suffix chooses the format."""
    figure, kind = figure.figure, Path(path).suffix[1:].lower()
    check_choice(f"{path}: the suffix", kind, figure.canvas.get_supported_filetypes())
    with atomic_path(path) as partial:
        figure.savefig(partial, format=kind, dpi=dpi)


def png_bytes(figure: Any, dpi: float = 80) -> bytes:
    """Return a figure as PNG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def tidy_axes(ax: Any, x: str, y: str, grid: str = "y") -> None:
    """Label the axes, and leave only a light grid and two spines."""
    ax.set(xlabel=plain(x), ylabel=plain(y), axisbelow=True)
    ax.grid(axis=grid, alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[Any], title: str = "") -> None:
    """Put a legend to the right of the axes, where it covers nothing."""
    labels = [plain(label, _LONGEST_LABEL) for label in labels]
    legend = ax.legend(
        handles, ["-"] * len(labels), title=plain(title), title_fontsize="small", frameon=False,
        fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), alignment="left",
    )  # fmt: skip
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # legend() would drop a label that starts with an underscore


def confusion_size(n_classes: int) -> tuple[float, float]:
    """The size in inches at which a confusion matrix is readable."""
    side = float(np.clip(2.6 + 0.2 * n_classes, 4, 16))
    return side + 0.4, side


def plot_confusion(evaluation: Any, ax: Any = None) -> Any:
    """Draw an `Evaluation`'s confusion matrix: counts, shaded by share of the true class."""
    ax = plot_counts(evaluation.confusion, evaluation.classes, ax)
    low, high = 100 * np.array(evaluation.interval)
    score = f"{100 * evaluation.mean_class_accuracy:.1f} % ({low:.0f} to {high:.0f})"
    ax.set_title(plain(f"{evaluation.method}: {score}"), fontsize="medium")
    return ax


def plot_counts(counts: NDArray[Any], classes: Sequence[Any], ax: Any = None) -> Any:
    """Draw counts by true class (rows) and predicted class, whose last column is for no label."""
    ax = axes_or_new(ax, confusion_size(len(classes)))
    names = [plain(name, _LONGEST_LABEL) for name in classes]
    columns = [*names, "(no label)"] if counts[:, -1].any() else names
    counts = counts[:, : len(columns)]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    size = float(np.clip(800 / len(names), 3, 9))
    for row, column in np.argwhere(counts) if len(names) <= 60 else ():
        ax.text(
            column, row, counts[row, column], ha="center", va="center", in_layout=False,
            color="white" if shares[row, column] > 0.55 else "black",
            fontsize=size if len(names) <= 15 else 6,
        )  # fmt: skip
    ax.set_xticks(
        range(len(columns)), columns, rotation=50, ha="right", rotation_mode="anchor", size=size
    )
    ax.set_yticks(range(len(names)), names, size=size)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def plot_lines(table: Any, x: str, by: Sequence[str] = (), ax: Any = None) -> Any:
    """Draw a table's ``mean_class_accuracy`` against column `x`, a line for each value of `by`.

    Rows of one setting (its seeds) are averaged. Intervals from ``low`` to ``high`` are shaded
    where there are few enough lines to tell them apart.
    """
    ax = axes_or_new(ax)
    values = list(dict.fromkeys(table[x].tolist()))
    is_scale = all(type(value) in (int, float) for value in values)
    place = {value: value if is_scale else i for i, value in enumerate(values)}
    table = table.assign(
        _line=[", ".join(map(str, row)) for row in table[list(by)].astype(object).to_numpy()],
        _place=[place[value] for value in table[x].tolist()],
    )
    lines, handles = table.groupby("_line", sort=False), []
    for i, (_, rows) in enumerate(lines):
        means = 100 * rows.groupby("_place")[["mean_class_accuracy", "low", "high"]].mean()
        colour, marker = COLOURS[i % len(COLOURS)], _MARKERS[i % len(_MARKERS)]
        handles += ax.plot(means.index, means.iloc[:, 0], color=colour, marker=marker, ms=4)
        if len(means) == 1:
            ax.vlines(means.index, means["low"], means["high"], color=colour, alpha=0.4)
        elif len(lines) <= 4:
            ax.fill_between(
                means.index, means["low"], means["high"], color=colour, alpha=0.08, lw=0
            )
    if is_scale and min(values) > 0 and max(values) >= 30 * min(values):
        ax.set_xscale("log")
    ticks = ax.xaxis.get_transform().transform(np.sort(list(place.values())))
    if not is_scale or np.all(np.diff(ticks) >= 0.07 * np.ptp(ticks)):
        names = [f"{value:g}" if is_scale else plain(value, 24) for value in values]
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 45 else {}
        ax.set_xticks(list(place.values()), names, **slant)
        ax.minorticks_off()
    ax.set_ylim(max(ax.get_ylim()[0], -1), min(ax.get_ylim()[1], 101))
    tidy_axes(ax, x, ACCURACY)
    if by and len(lines) <= _MOST_LINES:
        add_legend(ax, handles, [name for name, _ in lines], ", ".join(by))
    return ax


def plot_bars(table: Any, y: str, by: str | None = None, ax: Any = None) -> Any:
    """Draw a bar with its interval for each row's accuracy, named by `y` and coloured by `by`."""
    ax, (places, names) = axes_or_new(ax), table[y].factorize()
    kinds, kind_names = table[by].factorize() if by else (np.zeros(len(table), int), [""])
    thickness = 0.75 / len(kind_names)
    places = places + thickness * (kinds - (len(kind_names) - 1) / 2)
    score, low, high = 100 * table[["mean_class_accuracy", "low", "high"]].to_numpy().T
    bars = ax.barh(places, score, 0.92 * thickness, color=np.take(COLOURS, kinds, mode="wrap"))
    ax.hlines(places, low, high, color="black", lw=1)
    for place, value in zip(places, score, strict=True):
        ax.text(102, place, f"{value:.1f}", va="center", size="small")
    ax.set_yticks(range(len(names)), map(plain, names))
    ax.set(xlim=(0, 112), xticks=range(0, 101, 20), ylim=(len(names) - 0.5, -0.5))
    tidy_axes(ax, ACCURACY, "", grid="x")
    if by:
        add_legend(ax, [bars[i] for i in np.unique(kinds, return_index=True)[1]], kind_names, by)
    return ax


def plot_sweep(result: Any, x: str | None = None, ax: Any = None) -> Any:
    """Draw a sweep's accuracy against `x`, by default its first parameter; the rest make lines."""
    names = result.attrs["grid"]
    x = names[0] if x is None else x
    check_choice("x", x, names)
    return plot_lines(result, x, [name for name in names if name != x], ax)


def point_positions(points: Any, shape: Sequence[int], fps: float) -> NDArray[np.float64]:
    """Return (t, y, x) in a video of `shape` and `fps`. `Features` are scaled from their own."""
    if isinstance(points, AnyFeatures):
        scale = np.array([fps / points.fps, *np.divide(shape[1:], points.shape[1:])])
        centre = np.array([0, 0.5, 0.5])
        return (points.positions + centre) * scale - centre
    positions = np.asarray(points, float)
    if positions.size and (positions.shape[1:] != (3,) or not np.isfinite(positions).all()):
        raise InputError(
            f"points must be Features, or finite (t, y, x) rows; got {positions.shape}"
        )
    return positions.reshape(-1, 3)


def plot_points(video: Any, points: Any, frame: int | None = None, ax: Any = None) -> Any:
    """Draw one frame with the interest points within two frames of it.

    Parameters
    ----------
    video : Video, array or path-like
    points : Features, or array of shape (n, 3)
        (t, y, x) in the video's frames and pixels.
    frame : int, optional
        By default, the frame with most points.
    """
    from .clips import Video
    from .video import read_video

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
    """Draw a clip's `Features` in space and time, coloured by time."""
    ax = axes_or_new(ax, (5, 4), is_3d=True)
    t, y, x = features.positions[:: max(-(-len(features) // _MOST_POINTS), 1)].T
    ax.scatter(x, t / features.fps, y, c=t, s=9, depthshade=False)
    _, height, width = features.shape
    ax.set(xlim=(0, width), ylim=(0, features.duration), zlim=(height, 0))
    ax.set(xlabel="x (pixels)", ylabel="time (s)", zlabel="y (pixels)")
    ax.set_box_aspect(None, zoom=0.85)
    ax.locator_params(nbins=4)
    return ax
