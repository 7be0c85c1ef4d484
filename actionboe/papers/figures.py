"""Writing the papers' figures to a folder with their numbers, and reusing those numbers."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from actionboe.core.docstrings import borrows
from actionboe.core.drawing import inches, save_figure
from actionboe.core.errors import InputError, UnreadableClipsError, check_choice, check_number
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.storage import read_result, reporting_damage, write_result
from actionboe.data.tables import Table, column_name, write_table
from actionboe.papers.catalogue import FIGURES, Figure, check_varied
from actionboe.papers.study import Study

FORMAT_VERSION = 2
_PICTURES = (".png", ".pdf")
_SUFFIXES = (".csv", ".json", *_PICTURES)


@borrows(Study, Figure.render, save_figure)
def write_figures(
    data: Any,
    folder: StrPath,
    *,
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Any] | None = None,
    quick: bool = False,
    only: Iterable[str] | None = None,
    redraw: bool = False,
    title: bool = True,
    footer: bool = True,
    width: str | float | None = None,
    dpi: float = 300,
    seed: int = 0,
    cache: Any = True,
    n_jobs: int | None = None,
) -> list[Path]:
    """Write each of `FIGURES` as PNG and PDF, its numbers as CSV, and their origin as JSON.

    Numbers that the folder holds from the same clips, settings and code are not computed again, so
    an interrupted call resumes. Other numbers, and any file in the way that is not an unedited
    picture of ours, are moved to a subfolder ``earlier-N``.

    Parameters
    ----------
    data : Dataset or path-like, or None with `redraw`
        Labelled clips, divided as `evaluate` divides them.
    folder : path-like
        Where to write. It is made if need be.
    only : iterable of str, optional
        The names of the figures wanted.
    redraw : bool, default=False
        Compute nothing: draw the saved numbers, under the caption that they were saved with.

    Returns
    -------
    list of Path
        The PNG files.

    Raises
    ------
    InputError
        Once the others are written, if the data do not allow some figure.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> files = ab.write_figures(data, "figures", only="density", width="column", title=False)
    >>> files[0].name
    'density.png'
    """
    names = list(FIGURES if only is None else [only] if isinstance(only, str) else only)
    for name in names:
        check_choice("a figure's name", name, FIGURES)
    check_number("dpi", dpi, 10, 2400)
    look = {"title": title, "footer": footer, "width": None if width is None else inches(width)}
    place = _Folder(Path(folder), look, dpi)
    if redraw:
        if settings or grid:
            raise InputError("redrawing computes nothing, so it takes no settings and no grid")
        saved = [name for name in names if (place.root / f"{name}.csv").exists()]
        if missing := [n for n in names if n not in saved and (only is not None or not saved)]:
            raise InputError(
                f"{folder}: holds no saved numbers to redraw, such as {missing[0]}.csv"
            )
        return [place.draw(name) for name in saved]
    if data is None:
        raise InputError("figures need a dataset, unless they are only to be redrawn")
    check_varied(grid, [FIGURES[name] for name in names])
    study = Study(
        data, settings=settings, grid=grid, quick=quick, seed=seed, cache=cache, n_jobs=n_jobs
    )
    place.root.mkdir(parents=True, exist_ok=True)
    with study.remembering():
        return _write(study, names, place)


def _write(study: Study, names: list[str], place: "_Folder") -> list[Path]:
    source, written, problems = {"fingerprint": study.fingerprint()}, [], []
    foreign = [name for name in FIGURES if not _is_from(place.root / name, source)]
    for number, name in enumerate(names, 1):
        print(f"figure {number} of {len(names)}: {name}", file=sys.stderr)
        figure, stem = FIGURES[name], place.root / name
        origin = source | {"code": study.code(figure.numbers, figure.grids)}
        if origin["code"] is None or not _is_from(stem, origin):
            try:
                table = figure.compute(study)
            except UnreadableClipsError:
                raise
            except InputError as error:
                problems.append(f"{name}: {error}")
                continue
            place.set_aside(each + suffix for each in (*foreign, name) for suffix in _SUFFIXES)
            foreign = []
            _save_numbers(stem, table, origin)
        written.append(place.draw(name))
    if problems:
        raise InputError(f"wrote {len(written)} of {len(names)} figures. " + "; ".join(problems))
    return written


class _Folder:
    """Where one call writes, and how its pictures look."""

    def __init__(self, root: Path, look: dict[str, Any], dpi: float) -> None:
        self.root, self.look, self.dpi = root, look, dpi
        folders = (root / f"earlier-{i}" for i in count(1))
        self.aside = next(path for path in folders if not os.path.lexists(path))

    def set_aside(self, files: Iterable[str]) -> None:
        """Move those of `files` that exist to this call's ``earlier-N``."""
        for file in files:
            if os.path.lexists(self.root / file):
                if not self.aside.exists():
                    print(f"files that are in the way go to {self.aside}", file=sys.stderr)
                    self.aside.mkdir()
                (self.root / file).rename(self.aside / file)

    def draw(self, name: str) -> Path:
        """Draw a figure from its saved numbers."""
        table = read_numbers(self.root / f"{name}.csv")
        with reporting_damage(self.root / f"{name}.csv", "figure's numbers"):
            figure = FIGURES[name].render(table, **self.look)
        for file in (name + suffix for suffix in _PICTURES):
            try:
                check_output(self.root / file, kind="figure")
            except InputError:
                self.set_aside([file])
            save_figure(figure, self.root / file, self.dpi)
            figure.set_layout_engine("none")  # finding the layout again would double the time
        return self.root / f"{name}.png"


def _checksum(stem: Path) -> str:
    return hashlib.sha256(stem.with_suffix(".csv").read_bytes()).hexdigest()


def _origin(stem: Path) -> dict[str, Any]:
    origin = read_result(stem.with_suffix(".json"), "figure", FORMAT_VERSION)
    kinds = {"caption": str, "fingerprint": str, "checksum": str, "columns": dict, "attrs": dict}
    for name, kind in kinds.items():
        if not isinstance(origin.get(name), kind):
            raise InputError(f"{stem}.json: damaged, or not a saved figure (no {name})")
    return origin


def _is_from(stem: Path, origin: Mapping[str, Any]) -> bool:
    """Say whether there are saved numbers, unedited, whose record agrees with `origin`."""
    try:
        saved = _origin(stem)
        return saved["checksum"] == _checksum(stem) and all(
            saved.get(key) == value for key, value in origin.items()
        )
    except (InputError, OSError):
        return False


def _save_numbers(stem: Path, table: pd.DataFrame, origin: Mapping[str, Any]) -> None:
    def cell(value: Any) -> Any:
        return None if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else value

    rows = (map(cell, row) for row in table.astype(object).to_numpy())
    write_table(stem.with_suffix(".csv"), table.columns, rows)
    attrs = dict(table.attrs)
    record = {
        "caption": attrs.pop("caption"),
        **origin,
        "checksum": _checksum(stem),
        "columns": {name: dtype.kind for name, dtype in table.dtypes.items()},
        "attrs": attrs,
    }
    write_result(stem.with_suffix(".json"), "figure", FORMAT_VERSION, record)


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
