"""Manifests: tables that list clips, with their labels and groups."""

from pathlib import Path

from actionboe.core.errors import InputError
from actionboe.data.class_folders import Entry, with_ucf_groups
from actionboe.data.file_search import VideoFinder, has_suffix
from actionboe.data.groups import check_spelling, read_division
from actionboe.data.regions import Layout
from actionboe.data.tables import VIDEO_HEADINGS, Columns, Row, Table, named_columns
from actionboe.video.clips import VIDEO_SUFFIXES, Clip

_UNITS = ("", " s", " sec", " seconds", " ms", " min", " minutes")


def in_any_unit(*names: str) -> tuple[str, ...]:
    """List the headings of a time: bare, or followed by the unit that `Table.unit` reads."""
    return tuple(name + unit for unit in _UNITS for name in names)


ALIASES = {
    "path": VIDEO_HEADINGS,
    "label": ("behaviour", "behavior", "class", "action"),
    "start": in_any_unit("start", "start time", "onset"),
    "end": in_any_unit("end", "end time", "stop", "stop time"),
    "fps": ("frame rate", "framerate", "frame rate hz", "frames per second", "video fps"),
    "group": (), "fold": (), "split": (), "boxes": (), "region": (),
}  # fmt: skip
COLUMNS_ADVICE = " (name other columns with --columns, as in --columns label=Species)"


def find_table(path: Path, stem: str) -> Path | None:
    """Give `path` if it is a file, else the table of this name in it, if there is one."""
    if not path.is_dir():
        if has_suffix(path.name, VIDEO_SUFFIXES):
            raise InputError(f"{path}: is a video; give the table or folder that labels it")
        return path
    names = (f"{stem}.csv", f"{stem}.tsv", f"{stem}.xlsx")
    return min((file for file in path.iterdir() if file.name.lower() in names), default=None)


def read_clips(path: Path, layout: Layout, columns: Columns | None) -> list[Clip]:
    """Read a clip, which need not have a label, from each row."""
    finder = VideoFinder(path.parent)
    return [_clip(row, finder, layout) for row in _open(path, columns, "path")]


def read_manifest(
    path: Path, finder: VideoFinder, layout: Layout, columns: Columns | None
) -> list[Entry]:
    """Read a labelled clip from each row."""
    rows = list(_open(path, columns, "path", "label"))
    check_spelling("label", ((row, row["label"]) for row in rows))
    clips = [_clip(row, finder, layout) for row in rows]
    if unlabelled := next((row for row in rows if not row["label"]), None):
        raise unlabelled.error("has no label (a table of scored recordings needs --task detect)")
    for row, clip in zip(rows, clips, strict=True):
        if row.table.has("region") and not clip.region and len(layout.divide(clip)) > 1:
            raise row.error(f"names none of the regions of {clip}")
    groups, folds, split = read_division(rows)
    labels = (row["label"] for row in rows)
    entries = [Entry(*values) for values in zip(clips, labels, groups, folds, split, strict=True)]
    return entries if any(groups + folds + split) else with_ucf_groups(with_video_groups(entries))


def with_video_groups(entries: list[Entry]) -> list[Entry]:
    """Group the stretches and regions of each video, which are too alike to test each other."""
    is_divided = any(entry.group or entry.fold or entry.split for entry in entries)
    if is_divided or not 1 < len({entry.clip.path for entry in entries}) < len(entries):
        return entries
    return [entry._replace(group=str(entry.clip.path)) for entry in entries]


def _open(path: Path, columns: Columns | None, *needed: str) -> Table:
    table = Table(path, needed, aliases=ALIASES, named=named_columns(columns, ALIASES))
    if table.has("observation id") and not table.has("path"):
        raise table.error("is a BORIS export; use --task detect or load_annotations")
    table.require(*needed, advice=COLUMNS_ADVICE)
    for name in ("start", "end"):
        other = next((column for column in table.columns if column.startswith(f"{name} ")), None)
        if other and not table.has(name) and name not in table.named:
            raise table.error(f"cannot use the column {other!r}; give {name} in seconds")
    return table


def _clip(row: Row, finder: VideoFinder, layout: Layout) -> Clip:
    if not row["path"]:
        raise row.error("names no video; repeat it in every row, where cells are merged too")
    start, end = (row.seconds(name) if row.given(name) else None for name in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise row.error(f"the end ({row['end']}) is not after the start ({row['start'] or 0})")
    if start is not None and end is not None:
        row.span("start", "end")
    fps = row.number("fps") if row.given("fps") else None
    boxes = finder.as_written(row["boxes"]) if row.given("boxes") else None
    try:
        written = Clip(Path(row["path"]), start, end)  # the path may end in #t=START,END
        video = finder.find(str(written.path)) or finder.as_written(str(written.path))
        region = layout.find(video, row["region"]) if row.given("region") else None
        return Clip(video, written.start, written.end, boxes, fps, region)
    except InputError as error:
        raise row.error(str(error)) from error
