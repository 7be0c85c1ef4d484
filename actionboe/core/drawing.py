"""What all pictures share: colours, figures without pyplot, safe text and saving."""

import base64
import html
import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.fonts import choose_fonts
from actionboe.core.outputs import StrPath, check_output, output_path

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
POINT_COLOUR = "#ff3b1f"
LONGEST_LABEL = 40
WIDTHS = {"column": 3.4, "page": 6.3}
"""Inches: one of a paper's two columns, and the text of a thesis."""

_NARROW = 5  # inches, below which a legend has no room beside the axes
_LEAST_TEXT_SCALE = 0.8  # which keeps labels at 8 points
_TRUE_TYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # publishers refuse Type 3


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


def inches(width: str | float) -> float:
    """Check a figure's width, which is a name in `WIDTHS` or a number."""
    if isinstance(width, str):
        check_choice("width, if not in inches,", width, WIDTHS)
        return WIDTHS[width]
    check_number("width, in inches,", width, 1.5, 30)
    return width


def resize_figure(figure: Any, width: str | float) -> None:
    """Lay a figure out for another width. Its text shrinks less than it does, to stay legible."""
    from matplotlib.text import Text

    width = inches(width)
    shrink = width / figure.get_figwidth()
    lettering = min(max(shrink, _LEAST_TEXT_SCALE), 1)
    figure.set_size_inches(width, figure.get_figheight() * (shrink * max(shrink, lettering)) ** 0.5)
    for ax in figure.axes if width < _NARROW else ():
        place = ax.get_subplotspec()
        letters = max(int(13 * width) // (place.get_gridspec().ncols if place else 1), 14)
        for text in (ax.title, ax.xaxis.label):
            lines = text.get_text().split("\n")
            wrapped = (textwrap.fill(line, letters, break_long_words=False) for line in lines)
            text.set_text("\n".join(wrapped))
        if (old := ax.get_legend()) and old.get_gid() == "beside":
            labels = [text.get_text() for text in old.get_texts()]
            _legend(ax, old.legend_handles, labels, old.get_title().get_text())
            figure.set_figheight(figure.get_figheight() + 0.4)
    for text in set(figure.findobj(Text)):
        text.set_fontsize(lettering * text.get_fontsize())


@borrows(check_output)
def save_figure(
    figure: Any,
    path: StrPath,
    dpi: float = 300,
    *,
    width: str | float | None = None,
    overwrite: bool = False,
) -> None:
    """Write a figure fit for print: PDF and EPS get TrueType fonts, never Type 3.

    Parameters
    ----------
    figure : Figure, Axes or list of Axes
        Such as what any plot here returns.
    path : path-like
        Its suffix chooses the format: ``.pdf``, ``.png``, ``.svg`` or any other of matplotlib's.
    dpi : float, default=300
        Dots for each inch.
    width : {"column", "page"} or float, optional
        First lay the figure out anew, 3.4, 6.3 or this many inches wide, for use without scaling.

    Examples
    --------
    >>> clip = ab.demo_clip("jump")
    >>> ax = ab.plot_points(clip, ab.InterestPoints().extract(clip))
    >>> ab.save_figure(ax, "points.pdf", width="column")
    """
    from matplotlib import rc_context

    figure, kind = np.ravel(figure)[0].figure, Path(path).suffix[1:].lower()
    check_choice(f"{path}: the suffix", kind, figure.canvas.get_supported_filetypes())
    check_number("dpi", dpi, 10, 2400)
    with output_path(path, overwrite=overwrite, kind="figure") as partial, rc_context(_TRUE_TYPE):
        if width is not None:
            resize_figure(figure, width)
        choose_fonts(figure)
        figure.savefig(partial, format=kind, dpi=dpi)


def png_bytes(figure: Any, dpi: float = 80) -> bytes:
    """Return a figure as PNG."""
    buffer = io.BytesIO()
    choose_fonts(figure)
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def tidy_axes(ax: Any, x: str, y: str, grid: str = "y") -> None:
    """Label the axes, and leave only a light grid and two spines."""
    ax.set(xlabel=plain(x), ylabel=plain(y), axisbelow=True)
    ax.grid(axis=grid, alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)
    choose_fonts(ax)


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[Any], title: str = "") -> None:
    """Put a legend where it covers nothing: beside the axes, or above them in a narrow figure."""
    _legend(ax, handles, [plain(label, LONGEST_LABEL) for label in labels], plain(title))


def legend_within(ax: Any, legend: Any, title: str, labels: Sequence[Any]) -> None:
    """Show a legend in the lower left of one panel, where the caller has left room for it."""
    ax.legend(
        legend.legend_handles, map(plain, labels), title=title, loc="lower left", frameon=False,
        fontsize="small", title_fontsize="small", labelspacing=0.3, alignment="left",
    ).set_in_layout(False)  # fmt: skip
    ax.set_zorder(1)  # a long label may run on over the next panel


def _legend(ax: Any, handles: Sequence[Any], labels: Sequence[str], title: str) -> None:
    width = ax.figure.figure.get_figwidth()
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if width < _NARROW:
        columns = max(int(15 * width) // (max(map(len, labels), default=0) + 7), 1)
        place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": columns}
        place |= {"borderaxespad": 0, "columnspacing": 1}
    legend = ax.legend(
        handles, ["-"] * len(labels), title=title, title_fontsize="small", frameon=False,
        fontsize="small", alignment="left", **place,
    )  # fmt: skip
    legend.set_gid("above" if width < _NARROW else "beside")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # legend() would drop a label that starts with an underscore
    choose_fonts(ax)


def html_image(png: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img alt="{html.escape(description)}" src="{source}">'


def captioned(caption: str, content: str) -> str:
    return f"<div><p><code>{html.escape(caption)}</code></p>{content}</div>"
