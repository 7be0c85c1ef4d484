"""Every figure and table of both papers, by name."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from actionboe.core.docstrings import borrows
from actionboe.core.drawing import axes_or_new, blank_figure, plain, resize_figure
from actionboe.core.errors import InputError
from actionboe.core.fonts import choose_fonts
from actionboe.papers import audit_figures as audit
from actionboe.papers import cube_figures as cubes
from actionboe.papers import dstboe_figures as dstboe
from actionboe.papers import mspc_figures as mspc
from actionboe.papers.study import Study


@dataclass(frozen=True)
class Figure:
    """One figure: `compute` gives its numbers, and ``draw(table, ax=None)`` draws them.

    Attributes
    ----------
    title : str
        What it shows, and after which figure of a paper.
    numbers : callable
        Gives the numbers from a `Study`.
    draw : callable
        A figure of several panels divides the place of `ax` among them.
    size : tuple of float, or callable
        In inches, or a function that finds them from the numbers.
    grids : tuple of str
        What the figure varies. A grid may give other values for these.
    """

    title: str
    numbers: Callable[[Study], pd.DataFrame]
    draw: Callable[..., Any]
    size: Any = (6.3, 3.9)
    grids: tuple[str, ...] = ()

    @borrows(Study)
    def compute(
        self,
        study: Study,
        settings: Mapping[str, Any] | None = None,
        grid: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Work out the figure's numbers. `settings` and `grid` add to those of the study.

        Parameters
        ----------
        study : Study
            The data, and the results found so far.

        Returns
        -------
        DataFrame
            ``attrs["caption"]`` says where the numbers come from.

        Examples
        --------
        >>> study = ab.Study(ab.demo_dataset(n_people=4, actions=["bend", "jump"]), quick=True)
        >>> table = ab.FIGURES["density"].compute(study, {"n_words": 8}, {"cube_size": [20, 40]})
        >>> table["cube_size"].tolist()
        [20, 40]
        """
        check_varied(grid, [self])
        study = study.using(settings, grid)
        with study.remembering():
            table = self.numbers(study)
        table.attrs["caption"] = study.caption()
        return table

    def render(
        self,
        table: pd.DataFrame,
        caption: str | None = None,
        *,
        title: bool = True,
        footer: bool = True,
        width: str | float | None = None,
    ) -> Any:
        """Draw the numbers on a figure of their own, which opens no window, and return that.

        Parameters
        ----------
        table : DataFrame
            What `compute` gave.
        caption : str, optional
            The footer's text, in place of the table's own.
        title : bool, default=True
            Put the title above. In a thesis the caption does its job.
        footer : bool, default=True
            Say underneath where the numbers come from.
        width : {"column", "page"} or float, optional
            3.4, 6.3 or this many inches; by default what suits the figure.
        """
        ax = blank_figure(self._size(table)).add_subplot()
        caption = table.attrs.get("caption", "") if caption is None else caption
        return self._fill(ax, table, caption if footer else "", title, width)

    @borrows(render, compute)
    def plot(
        self,
        study: Study,
        ax: Any = None,
        *,
        settings: Mapping[str, Any] | None = None,
        grid: Mapping[str, Any] | None = None,
        title: bool = True,
        footer: bool = True,
        width: str | float | None = None,
    ) -> pd.DataFrame:
        """Compute the numbers, draw them, and return them.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, with no title or footer; by default a new figure.
        """
        table = self.compute(study, settings, grid)
        if ax is None:
            caption = table.attrs["caption"] if footer else ""
            self._fill(axes_or_new(None, self._size(table)), table, caption, title, width)
        else:
            figure = ax.figure
            self.draw(table, ax)
            choose_fonts(figure)
        return table

    def _size(self, table: pd.DataFrame) -> tuple[float, float]:
        return self.size(table) if callable(self.size) else self.size

    def _fill(self, ax: Any, table: pd.DataFrame, caption: str, title: bool, width: Any) -> Any:
        figure = ax.figure
        self.draw(table, ax)
        if width is not None:
            resize_figure(figure, width)
        inches = figure.get_figwidth()
        if title:
            figure.suptitle(textwrap.fill(self.title, int(12 * inches)), size=10)
        if caption:
            figure.supxlabel(plain(textwrap.fill(caption, int(18 * inches))), size=7, color="0.35")
        choose_fonts(figure)
        return figure


def check_varied(grid: Mapping[str, Any] | None, figures: list[Figure]) -> None:
    """Refuse a grid that would change none of some figures."""
    varied = dict.fromkeys(name for figure in figures for name in figure.grids)
    for name in grid or ():
        if name not in varied:
            raise InputError(
                f"the grid has {name}, which no chosen figure varies; "
                f"they vary {', '.join(varied) or 'nothing'}"
            )


FIGURES = {
    "points_3d": Figure(
        "Interest points in space and time (after D-STBoE Fig. 4a)",
        dstboe.points,
        dstboe.draw_points,
        (6.8, 5),
    ),
    "points_on_frames": Figure(
        "Interest points on frames (after D-STBoE Fig. 4b)",
        dstboe.points_on_frames,
        dstboe.draw_points_on_frames,
        (6.3, 4.6),
    ),
    "cubes": Figure(
        "One class's cubes and their densities (after D-STBoE Fig. 5)",
        cubes.cubes,
        cubes.draw_cubes,
        (6.3, 3.6),
    ),
    "cube_size": Figure(
        "Dictionary size and cube size (after D-STBoE Fig. 9)",
        cubes.cube_size,
        cubes.draw_cube_size,
        cubes.cube_size_size,
        ("n_words", "cube_size", "unit"),
    ),
    "class_specific": Figure(
        "Class dictionaries against one (after D-STBoE Fig. 10)",
        dstboe.class_specific,
        dstboe.draw_class_specific,
        grids=("n_words",),
    ),
    "density": Figure(
        "Density against cube size (after D-STBoE Fig. 11)",
        cubes.density,
        cubes.draw_density,
        grids=("cube_size",),
    ),
    "expression_count": Figure(
        "The number of expressions (after D-STBoE Fig. 12)",
        cubes.expression_count,
        cubes.draw_expression_count,
        grids=("n_words", "cube_size"),
    ),
    "robustness": Figure(
        "Occlusion and view change (the claim of D-STBoE Figs. 13 and 14)",
        dstboe.robustness,
        dstboe.draw_robustness,
        (6.3, 3.4),
        ("occlusion", "view"),
    ),
    "dictionary_time": Figure(
        "Time to learn the dictionaries (after D-STBoE Table 1)",
        dstboe.dictionary_time,
        dstboe.draw_dictionary_time,
        (6.3, 3.4),
        ("n_words",),
    ),
    "kernel_by_coding": Figure(
        "Kernel and coding design (after D-STBoE Table 2)",
        dstboe.kernel_by_coding,
        dstboe.draw_kernel_by_coding,
        (6.3, 3.8),
        ("kernel", "coding"),
    ),
    "published": Figure(
        "Ours beside the published figures (D-STBoE Tables 3 to 6)",
        audit.published,
        audit.draw_published,
        (6.3, 4),
    ),
    "confusion_dstboe": Figure(
        "Confusion matrix of D-STBoE",
        partial(audit.confusion, method="D-STBoE"),
        audit.draw_confusion,
        audit.confusion_size,
    ),
    "position_maps": Figure(
        "Where points fall on the body (after MSPC-LC Fig. 3)",
        mspc.position_maps,
        mspc.draw_position_maps,
        mspc.position_maps_size,
    ),
    "alpha_clusters": Figure(
        "How the position scale shapes clusters (after MSPC-LC Fig. 4)",
        mspc.alpha_clusters,
        mspc.draw_alpha_clusters,
        (6.3, 5.4),
        ("position_scales",),
    ),
    "codings": Figure(
        "Codings, under the k-NN vote (after MSPC-LC Table 1)",
        mspc.codings,
        mspc.draw_systems,
        (6.3, 3.2),
    ),
    "pyramid": Figure(
        "Position in the codes against a pyramid (after MSPC-LC Table 2)",
        mspc.pyramid,
        mspc.draw_systems,
        (6.3, 2.4),
    ),
    "classifiers": Figure(
        "LGSR against SRC (after MSPC-LC Table 3)", mspc.classifiers, mspc.draw_systems, (6.3, 2.4)
    ),
    "confusion_mspc": Figure(
        "Confusion matrix of MSPC-LC with LGSR",
        partial(audit.confusion, method="MSPC-LC+LGSR"),
        audit.draw_confusion,
        audit.confusion_size,
    ),
    "leak_audit": Figure(
        "What leaks add to the score", audit.leak_audit, audit.draw_leak_audit, (6.3, 3.6)
    ),
    "clips_per_class": Figure(
        "How many clips are needed",
        audit.clips_per_class,
        audit.draw_clips_per_class,
        grids=("clips_per_class",),
    ),
}
