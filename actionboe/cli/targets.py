"""The files that a command will write, checked together before its work starts."""

import os
import stat
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from actionboe.core.errors import InputError, check_choice
from actionboe.core.outputs import StrPath, check_output, is_stream
from actionboe.data.tables import check_table_name

_KINDS = {"plot": "figure", "boris": "data"} | dict.fromkeys(
    ("json", "scores", "summary", "differences"), "result"
)
_OUTPUT_KINDS = {"train": "model", "merge": "data"} | dict.fromkeys(
    ("sweep", "summarise", "suggest"), "result"
)
_TABLE = "a table (.csv, .tsv or .xlsx)", (".png", ".pdf", ".svg", ".json", ".npz", ".gz", ".zip")
_MISNAMED = {"json": ("JSON", (".xlsx", ".png", ".pdf", ".npz"))} | dict.fromkeys(
    ("scores", "summary", "differences", "output"), _TABLE
)
_INPUTS = (
    "model",
    "data",
    "test",
    "truth",
    "found",
    "regions",
    "scored",
    "clips",
    "recordings",
    "tables",
)


class Target(NamedTuple):
    """A file to write. `kind` and `source` are those of `check_output`."""

    path: StrPath
    kind: str = "result"
    source: Any = None


def check_targets(options: Namespace, more: Iterable[Target] = ()) -> None:
    """Refuse any of the options' outputs, or of `more`, that would clash or destroy a file."""
    kinds = _KINDS | {"output": _OUTPUT_KINDS.get(options.command, "")}
    named = [(getattr(options, name, None), kind) for name, kind in kinds.items()]
    targets = [Target(path, kind) for path, kind in named if path and kind] + list(more)
    seen = set()
    for path in (target.path for target in targets if not is_stream(Path(target.path))):
        if (real := os.path.realpath(path).casefold()) in seen:
            raise InputError(f"{path}: is given for two outputs; one would replace the other")
        seen.add(real)
    inputs = [getattr(options, name, None) for name in _INPUTS]
    refuse_inputs(
        [target.path for target in targets],
        [path for given in inputs for path in (given if isinstance(given, list) else [given])],
    )
    for path, kind, source in targets:
        check_output(path, overwrite=options.overwrite, kind=kind, source=source)
        if kind in ("result", "data"):
            check_table_name(path)
    for name, (content, others) in _MISNAMED.items():
        given = getattr(options, name, None)
        is_table = name != "output" or options.command in ("summarise", "suggest", "merge")
        if given and is_table and Path(given).suffix.lower() in others and not options.overwrite:
            raise InputError(f"{given}: would hold {content}, which its suffix does not say")
    if plot := getattr(options, "plot", None):
        from matplotlib.backend_bases import FigureCanvasBase

        suffixes = FigureCanvasBase.get_supported_filetypes()
        check_choice(f"{plot}: the suffix", Path(plot).suffix[1:].lower(), suffixes)


def refuse_inputs(outputs: Iterable[StrPath | None], inputs: Iterable[Any]) -> None:
    """Even ``--overwrite`` does not let a command replace what it reads."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for path in inputs if existing else ():
        if (identity := _identity(path)) and identity in existing:
            raise InputError(
                f"{existing[identity]}: is an input of this command, and would be overwritten"
            )


def _identity(path: Any) -> tuple[int, int] | None:
    """What the names and links of one file have in common."""
    with suppress(OSError, TypeError):
        if stat.S_ISREG((status := Path(path).stat()).st_mode):
            return status.st_dev, status.st_ino
    return None
