"""What all pictures share: colours, figures without pyplot, safe text and saving."""

import base64
import html
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from actionboe.core.errors import InputError, check_choice
from actionboe.core.storage import StrPath, atomic_path

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
POINT_COLOUR = "#ff3b1f"
LONGEST_LABEL = 40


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
    labels = [plain(label, LONGEST_LABEL) for label in labels]
    legend = ax.legend(
        handles, ["-"] * len(labels), title=plain(title), title_fontsize="small", frameon=False,
        fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), alignment="left",
    )  # fmt: skip
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # legend() would drop a label that starts with an underscore


def html_image(png: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img alt="{description}" src="{source}">'


def captioned(caption: str, content: str) -> str:
    return f"<div><p><code>{html.escape(caption)}</code></p>{content}</div>"
