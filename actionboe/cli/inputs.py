"""Reading what a command's arguments name: videos, labelled clips and scored recordings."""

from argparse import Namespace
from pathlib import Path

from actionboe.annotations.loading import load_annotations
from actionboe.cli.options import check_outputs
from actionboe.core.errors import InputError
from actionboe.data.recordings import Annotations


def annotations_of(options: Namespace, table: str, outputs: list[str | None]) -> Annotations:
    """Read the scored recordings of `table`, none of which may be among `outputs`."""
    if getattr(options, "protocol", None):
        raise InputError("--protocol is for labelled clips; give the table a fold or split column")
    group_by = getattr(options, "group_by", None)
    scored = load_annotations(
        table, videos=options.videos, group_by=group_by, first_frame=options.first_frame
    )
    tables = [table, Path(table, "intervals.csv")]
    check_outputs(outputs, [*tables, *(recording.clip for recording in scored.recordings)])
    return scored
