"""Every figure and table of both papers, by name, and writing them to a folder."""

import hashlib
import sys
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from actionboe.core.drawing import axes_or_new, blank_figure, plain, save_figure
from actionboe.core.errors import InputError, UnreadableClipsError, check_choice
from actionboe.core.storage import StrPath, read_result, write_json
from actionboe.data.tables import Table, column_name, write_table
from actionboe.papers import audit_figures as audit
from actionboe.papers import dstboe_figures as dstboe
from actionboe.papers import mspc_figures as mspc
from actionboe.papers.study import Study

FORMAT_VERSION = 1
_SUFFIXES = (".csv", ".json", ".png", ".pdf")


@dataclass(frozen=True)
class Figure:
    """One figure: ``compute(study)`` gives its numbers, and ``draw(table, ax=None)`` draws them.

    A figure of several panels divides the place of `ax` among them. `size` is in inches, or a
    function that finds it from the numbers.
    """

    title: str
    compute: Callable[[Study], pd.DataFrame]
    draw: Callable[..., Any]
    size: Any = (6.6, 4.2)

    def plot(self, study: Study, ax: Any = None) -> pd.DataFrame:
        """Compute the numbers, draw them on `ax` or a new titled figure, and return them."""
        table = self.compute(study)
        if ax is None:
            ax = axes_or_new(None, self._size(table))
            self._label(ax.figure, study.caption())
        self.draw(table, ax)
        return table

    def render(self, table: pd.DataFrame, caption: str) -> Any:
        """Draw the numbers on a titled figure that opens no window."""
        figure = blank_figure(self._size(table))
        self._label(figure, caption)
        self.draw(table, figure.add_subplot())
        return figure

    def _size(self, table: pd.DataFrame) -> tuple[float, float]:
        return self.size(table) if callable(self.size) else self.size

    def _label(self, figure: Any, caption: str) -> None:
        width = figure.get_figwidth()
        figure.suptitle(textwrap.fill(self.title, int(11 * width)))
        figure.supxlabel(plain(textwrap.fill(caption, int(16 * width))), size=8, color="0.35")


FIGURES = {
    "points_3d": Figure(
        "Interest points in space and time (after D-STBoE Fig. 4a)",
        dstboe.points,
        dstboe.draw_points,
        (10, 7),
    ),
    "points_on_frames": Figure(
        "Interest points on frames (after D-STBoE Fig. 4b)",
        dstboe.points_on_frames,
        dstboe.draw_points_on_frames,
        (8, 5.4),
    ),
    "cubes": Figure(
        "One class's cubes and their densities (after D-STBoE Fig. 5)",
        dstboe.cubes,
        dstboe.draw_cubes,
        (9, 4.4),
    ),
    "cube_size": Figure(
        "Dictionary size and cube size (after D-STBoE Fig. 9)",
        dstboe.cube_size,
        dstboe.draw_cube_size,
    ),
    "class_specific": Figure(
        "Class dictionaries against one (after D-STBoE Fig. 10)",
        dstboe.class_specific,
        dstboe.draw_class_specific,
    ),
    "density": Figure(
        "Density against cube size (after D-STBoE Fig. 11)", dstboe.density, dstboe.draw_density
    ),
    "expression_count": Figure(
        "The number of expressions (after D-STBoE Fig. 12)",
        dstboe.expression_count,
        dstboe.draw_expression_count,
    ),
    "robustness": Figure(
        "Occlusion and view change (the claim of D-STBoE Figs. 13 and 14)",
        dstboe.robustness,
        dstboe.draw_robustness,
        (8.6, 4),
    ),
    "dictionary_time": Figure(
        "Time to learn the dictionaries (after D-STBoE Table 1)",
        dstboe.dictionary_time,
        dstboe.draw_dictionary_time,
        (7.6, 3.8),
    ),
    "kernel_by_coding": Figure(
        "Kernel and coding design (after D-STBoE Table 2)",
        dstboe.kernel_by_coding,
        dstboe.draw_kernel_by_coding,
        (7, 4),
    ),
    "published": Figure(
        "Ours beside the published figures (D-STBoE Tables 3 to 6)",
        audit.published,
        audit.draw_published,
        (8.6, 4.2),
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
        (7.4, 5.8),
    ),
    "codings": Figure(
        "Codings, under the k-NN vote (after MSPC-LC Table 1)",
        mspc.codings,
        mspc.draw_systems,
        (6.6, 3.4),
    ),
    "pyramid": Figure(
        "Position in the codes against a pyramid (after MSPC-LC Table 2)",
        mspc.pyramid,
        mspc.draw_systems,
        (6.6, 2.6),
    ),
    "classifiers": Figure(
        "LGSR against SRC (after MSPC-LC Table 3)", mspc.classifiers, mspc.draw_systems, (6.6, 2.6)
    ),
    "confusion_mspc": Figure(
        "Confusion matrix of MSPC-LC with LGSR",
        partial(audit.confusion, method="MSPC-LC+LGSR"),
        audit.draw_confusion,
        audit.confusion_size,
    ),
    "leak_audit": Figure(
        "What leaks add to the score", audit.leak_audit, audit.draw_leak_audit, (7.6, 4)
    ),
    "clips_per_class": Figure(
        "How many clips are needed", audit.clips_per_class, audit.draw_clips_per_class
    ),
}


def write_figures(
    data: Any,
    folder: StrPath,
    *,
    quick: bool = False,
    only: Iterable[str] | None = None,
    redraw: bool = False,
    seed: int = 0,
    cache: Any = True,
    n_jobs: int | None = None,
) -> list[Path]:
    """Write each of `FIGURES` as PNG and PDF, its numbers as CSV, and their origin as JSON.

    Numbers that the folder already holds for the same clips and settings are not computed again,
    so an interrupted call resumes. Those from other clips or settings, and any other file in the
    way, are moved to a subfolder ``earlier-N``.

    Parameters
    ----------
    data : Dataset or path-like, or None with `redraw`
    folder : path-like
    only : iterable of str, optional
        The names of the figures wanted.
    redraw : bool, default=False
        Compute nothing: draw the saved numbers, under the caption that they were saved with.
    quick, seed, cache, n_jobs
        As in `Study`.

    Returns
    -------
    list of Path
        The PNG files.

    Raises
    ------
    InputError
        Once the others are written, if the data do not allow some figure.
    """
    root = Path(folder)
    names = list(FIGURES if only is None else [only] if isinstance(only, str) else only)
    for name in names:
        check_choice("a figure's name", name, FIGURES)
    if redraw:
        saved = [name for name in names if (root / f"{name}.csv").exists()]
        if missing := [n for n in names if n not in saved and (only is not None or not saved)]:
            raise InputError(f"{root}: holds no saved numbers to redraw, such as {missing[0]}.csv")
        return [_draw_saved(root / name) for name in saved]
    if data is None:
        raise InputError("figures need a dataset, unless they are only to be redrawn")
    study = Study(data, quick=quick, seed=seed, cache=cache, n_jobs=n_jobs)
    fingerprint, written, problems = study.fingerprint(), [], []
    root.mkdir(parents=True, exist_ok=True)
    stale = [name for name in FIGURES if not _is_current(root / name, fingerprint)]
    for number, name in enumerate(names, 1):
        print(f"figure {number} of {len(names)}: {name}", file=sys.stderr)
        if not _is_current(root / name, fingerprint):
            try:
                table = FIGURES[name].compute(study)
            except UnreadableClipsError:
                raise
            except InputError as error:
                problems.append(f"{name}: {error}")
                continue
            _set_aside(root, stale)
            stale = []
            _save_numbers(root / name, table, study.caption(), fingerprint)
        written.append(_draw_saved(root / name))
    if problems:
        raise InputError(f"wrote {len(written)} of {len(names)} figures. " + "; ".join(problems))
    return written


def _checksum(stem: Path) -> str:
    return hashlib.sha256(stem.with_suffix(".csv").read_bytes()).hexdigest()


def _origin(stem: Path) -> dict[str, Any]:
    origin = read_result(stem.with_suffix(".json"), "figure", FORMAT_VERSION)
    if not origin.keys() >= {"caption", "fingerprint", "checksum", "columns", "attrs"}:
        raise InputError(f"{stem}.json: damaged, or not a saved figure")
    return origin


def _is_current(stem: Path, fingerprint: str) -> bool:
    try:
        origin = _origin(stem)
        return (origin["fingerprint"], origin["checksum"]) == (fingerprint, _checksum(stem))
    except (InputError, OSError):
        return False


def _set_aside(root: Path, names: list[str]) -> None:
    files = [path for name in names for s in _SUFFIXES if (path := root / (name + s)).exists()]
    if files:
        aside = next(path for i in count(1) if not (path := root / f"earlier-{i}").exists())
        aside.mkdir()
        for path in files:
            path.rename(aside / path.name)
        print(f"moved files from other clips or settings to {aside}", file=sys.stderr)


def _save_numbers(stem: Path, table: pd.DataFrame, caption: str, fingerprint: str) -> None:
    def cell(value: Any) -> Any:
        return None if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else value

    rows = (map(cell, row) for row in table.astype(object).to_numpy())
    write_table(stem.with_suffix(".csv"), table.columns, rows)
    origin = {
        "kind": "figure",
        "format_version": FORMAT_VERSION,
        "caption": caption,
        "fingerprint": fingerprint,
        "checksum": _checksum(stem),
        "columns": {name: dtype.kind for name, dtype in table.dtypes.items()},
        "attrs": table.attrs,
    }
    write_json(stem.with_suffix(".json"), origin)


def read_numbers(path: StrPath) -> pd.DataFrame:
    """Read a CSV that `write_figures` wrote. ``attrs["caption"]`` says where it came from."""
    stem = Path(path).with_suffix("")
    origin = _origin(stem)
    keys = {name: column_name(name) for name in origin["columns"]}
    file = Table(path, list(keys.values()))
    file.require(*keys.values())
    rows, table = list(file), pd.DataFrame()
    if not rows:
        raise file.error("holds no numbers")
    for name, key in keys.items():
        kind = origin["columns"][name]
        table[name] = [
            row.integer(key) if kind in "iu"
            else row[key] if kind != "f"
            else row.number(key) if row[key] else np.nan
            for row in rows
        ]  # fmt: skip
    edited = "" if origin["checksum"] == _checksum(stem) else "Numbers edited since; originally "
    table.attrs = origin["attrs"] | {"caption": edited + origin["caption"]}
    return table


def _draw_saved(stem: Path) -> Path:
    table = read_numbers(stem.with_suffix(".csv"))
    caption = table.attrs["caption"]
    figure = FIGURES[stem.name].render(table, caption)
    save_figure(figure, stem.with_suffix(".png"))
    figure.set_layout_engine("none")  # the layout is found; finding it again would double the time
    save_figure(figure, stem.with_suffix(".pdf"))
    return stem.with_suffix(".png")
