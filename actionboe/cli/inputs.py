"""Reading what a command's arguments name: videos, labelled clips and scored recordings."""

import glob
import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from actionboe.annotations.loading import load_annotations
from actionboe.cli.messages import say
from actionboe.cli.targets import refuse_inputs
from actionboe.core.errors import InputError
from actionboe.core.outputs import is_drawing
from actionboe.core.summaries import name_some
from actionboe.data.datasets import Dataset, load_dataset
from actionboe.data.recordings import Annotations
from actionboe.video.clips import natural_key


def expand_wildcards(arguments: Iterable[str]) -> list[str]:
    """Do what Windows' shells leave to the program. A file's own name is never a pattern."""
    expanded = []
    for argument in arguments:
        is_pattern = not os.path.lexists(argument) and ("*" in argument or "?" in argument)
        pattern = argument.replace("[", "[[]")  # as on Windows, brackets stand for themselves
        matches = glob.glob(pattern) if is_pattern else []  # noqa: PTH207 (it may be absolute)
        expanded += sorted(matches, key=lambda path: natural_key(Path(path))) or [argument]
    return expanded


def without_drawings(arguments: list[str]) -> list[str]:
    """Leave out our own overlays and figures, which a wildcard takes along with the videos."""
    ours = [argument for argument in arguments if is_drawing(Path(argument))]
    if len(ours) == len(arguments):
        raise InputError(f"{name_some(ours)}: was drawn by actionboe; give the original video")
    if ours:
        say("note", f"left out, as actionboe drew on them: {name_some(ours)}")
    return [argument for argument in arguments if argument not in ours]


def table_options(options: Namespace) -> dict[str, Any]:
    """The keywords of `load_annotations` that the options ask for."""
    return {
        "videos": options.videos,
        "group_by": getattr(options, "group_by", None),
        "first_frame": options.first_frame,
        "regions": options.regions,
        "columns": dict(options.columns) or None,
        "rater": options.rater or None,
        "fps": options.table_fps,
    }


def annotations_of(options: Namespace, table: str, outputs: list[str | None]) -> Annotations:
    """Read the scored recordings of `table`, none of which may be among `outputs`."""
    tables = expand_wildcards([table])
    scored = load_annotations(tables, **table_options(options))
    videos = (recording.clip for recording in scored.recordings)
    refuse_inputs(outputs, [*tables, Path(table, "intervals.csv"), *videos])
    return scored


def dataset_of(options: Namespace, path: str, protocol: str | None = None) -> Dataset:
    """Read labelled clips, none of which may be among the command's outputs."""
    data = load_dataset(
        path, protocol=protocol, videos=options.videos, regions=options.regions,
        columns=dict(options.columns) or None,
    )  # fmt: skip
    outputs = [getattr(options, name, None) for name in ("output", "json", "plot")]
    refuse_inputs(outputs, [Path(path, "manifest.csv"), *data.clips])
    return data
