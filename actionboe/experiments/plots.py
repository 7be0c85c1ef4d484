"""Pictures of evaluations and sweeps. Each draws on `ax`, or a new figure's, and returns it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.drawing import (
    COLOURS,
    LONGEST_LABEL,
    add_legend,
    axes_or_new,
    blank_figure,
    html_image,
    plain,
    png_bytes,
    tidy_axes,
)
from actionboe.core.errors import check_choice
from actionboe.core.fonts import choose_fonts
from actionboe.core.summaries import counted, html_table

ACCURACY = "mean class accuracy (%)"
_MARKERS = "osD^v"
_DASHES = ("-", "--", "-.", ":")  # so that lines differ in grey print too
_WORDS = {
    "n_words": "words in each dictionary",
    "cube_size": "cube side",
    "n_components": "descriptor length after PCA",
    "n_atoms": "atoms in each dictionary",
    "n_gaussians": "Gaussians in each mixture",
    "n_neighbours": "atoms in each code",
    "n_projections": "length after random projection",
    "position_scales": "position scale α",
    "window_frames": "window length (frames)",
    "height": "working height (pixels)",
    "fps": "working rate (frames a second)",
    "C": "SVM penalty C",
}
UNITS = {"percent": "% of the clip", "voxels": "pixels and frames"}
_MOST_LINES = 24  # in a legend


def in_words(parameter: str) -> str:
    """Name a parameter, perhaps a nested one, as an axis or a legend should."""
    name = parameter.rpartition("__")[2]
    return _WORDS.get(name) or name.replace("_", " ")


def confusion_size(n_classes: int) -> tuple[float, float]:
    """The size in inches at which a confusion matrix is readable."""
    side = float(np.clip(2.6 + 0.2 * n_classes, 4, 16))
    return side + 0.4, side


def plot_confusion(evaluation: Any, ax: Any = None, *, title: bool = True) -> Any:
    """Draw a confusion matrix: counts of clips, shaded by their share of the true class.

    Parameters
    ----------
    evaluation : Evaluation
        What `evaluate` returned.
    ax : Axes, optional
        Where to draw; by default a new figure.
    title : bool, default=True
        Put the method and its score above the matrix.

    Returns
    -------
    Axes
    """
    ax = plot_counts(evaluation.confusion, evaluation.classes, ax)
    low, high = 100 * np.array(evaluation.interval)
    score = f"{100 * evaluation.mean_class_accuracy:.1f} % ({low:.0f} to {high:.0f})"
    ax.set_title(plain(f"{evaluation.method}: {score}") if title else "", fontsize="medium")
    return ax


def plot_counts(counts: NDArray[Any], classes: Sequence[Any], ax: Any = None) -> Any:
    """Draw counts by true class (rows) and predicted class, whose last column is for no label."""
    ax = axes_or_new(ax, confusion_size(len(classes)))
    names = [plain(name, LONGEST_LABEL) for name in classes]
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
    ax.set(xlabel="predicted class", ylabel="true class")
    choose_fonts(ax)
    return ax


def plot_lines(
    table: Any, x: str, by: Sequence[str] = (), ax: Any = None, *, in_steps: bool = False
) -> Any:
    """Draw a table's ``mean_class_accuracy`` against column `x`, a line for each value of `by`.

    Rows of one setting (its seeds) are averaged. Each interval, from ``low`` to ``high``, is a bar
    in its line's colour, and the lines are moved a little apart so that no bar hides another.
    Named settings lie on no scale, so their marks are not joined. `in_steps` spaces numbers
    evenly.
    """
    from matplotlib.transforms import ScaledTranslation

    ax = axes_or_new(ax)
    values = list(dict.fromkeys(table[x].tolist()))
    are_numbers = all(type(value) in (int, float) for value in values)
    values, is_scale = sorted(values) if are_numbers else values, are_numbers and not in_steps
    place = {value: value if is_scale else i for i, value in enumerate(values)}
    table = table.assign(
        _line=[", ".join(map(str, row)) for row in table[list(by)].astype(object).to_numpy()],
        _place=[place[value] for value in table[x].tolist()],
    )
    if is_scale and min(values) > 0 and max(values) >= 30 * min(values):
        ax.set_xscale("log")
    lines, handles = table.groupby("_line", sort=False), []
    for i, (_, rows) in enumerate(lines):
        means = 100 * rows.groupby("_place")[["mean_class_accuracy", "low", "high"]].mean()
        shift = min(4, 20 / len(lines)) * (i - (len(lines) - 1) / 2)
        look = {
            "color": COLOURS[i % len(COLOURS)],
            "transform": ax.transData + ScaledTranslation(shift / 72, 0, ax.figure.dpi_scale_trans),
        }
        marker, dashes = (
            _MARKERS[i % len(_MARKERS)],
            _DASHES[i % len(_DASHES)] if are_numbers else "",
        )
        handles += ax.plot(means.index, means.iloc[:, 0], marker=marker, ls=dashes, ms=4, **look)
        ax.vlines(means.index, means["low"], means["high"], lw=0.8, alpha=0.6, **look)
        ax.update_datalim([(at, y) for at, row in means.iterrows() for y in row])
    ax.margins(x=0.08 if is_scale else 0.5 / max(len(values) - 1, 1))
    ticks = ax.xaxis.get_transform().transform(np.sort(list(place.values())))
    if not is_scale or np.all(np.diff(ticks) >= 0.07 * np.ptp(ticks)):
        names = [f"{value:g}" if are_numbers else plain(value, 24) for value in values]
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 45 else {}
        ax.set_xticks(list(place.values()), names, **slant)
        ax.minorticks_off()
    floor = -1 if table["low"].min() >= 0 else -101  # differences may be drawn too
    ax.set_ylim(max(ax.get_ylim()[0], floor), min(ax.get_ylim()[1], 101))
    tidy_axes(ax, in_words(x), ACCURACY)
    if by and len(lines) <= _MOST_LINES:
        add_legend(ax, handles, [name for name, _ in lines], ", ".join(map(in_words, by)))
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
        add_legend(
            ax, [bars[i] for i in np.unique(kinds, return_index=True)[1]], kind_names, in_words(by)
        )
    return ax


def plot_sweep(result: Any, x: str | None = None, ax: Any = None) -> Any:
    """Draw a sweep's accuracy, with 95 % intervals, against one parameter. The rest make lines.

    Parameters
    ----------
    result : SweepResult
        What `sweep` returned, or some of its rows.
    x : str, optional
        The parameter along the axis; by default the grid's first.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
    """
    names = result.attrs["grid"]
    x = names[0] if x is None else x
    check_choice("x", x, names)
    ax = plot_lines(result, x, [name for name in names if name != x], ax)
    unit = x.replace("cube_size", "unit")
    if unit != x and unit not in names and unit in result.attrs.get("parameters", ()):
        ax.set_xlabel(f"{in_words(x)} ({UNITS[result.attrs['parameters'][unit]]})")
    return ax


def evaluation_html(evaluation: Any) -> str:
    """Show an `Evaluation`'s score, a row for each class, and its confusion matrix."""
    confusion, names = evaluation.confusion, [*evaluation.classes, "(no label)"]
    rows: list[tuple[Any, ...]] = [("class", "clips", "right", "most often mistaken for")]
    for i, counts in enumerate(confusion):
        if total := counts.sum():
            wrong = np.where(np.arange(len(names)) == i, 0, counts)
            mistake = f"{names[wrong.argmax()]} ({wrong.max()})" if wrong.any() else ""
            rows.append((names[i], total, f"{100 * counts[i] / total:.1f} %", mistake))
    caption = evaluation.summary()
    if evaluation.skipped:
        caption += f"; {counted(len(evaluation.skipped), 'unreadable clip')} skipped"
    figure = blank_figure(confusion_size(len(confusion)))
    plot_confusion(evaluation, figure.add_subplot())
    return html_table(caption, rows) + html_image(png_bytes(figure), "confusion matrix")
