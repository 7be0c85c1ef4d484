"""Labelled clips with their groups and folds, from class folders, manifests or benchmarks."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import InputError, check_choice
from actionboe.core.storage import StrPath
from actionboe.core.summaries import counted, html_table
from actionboe.data.benchmark_sets import (
    is_rearranged,
    leave_one_out,
    named_group,
    read_benchmark,
    recognise,
)
from actionboe.data.class_folders import (
    SPLIT_LIST,
    Entry,
    find_split_lists,
    read_class_folders,
    read_split_lists,
    with_ucf_groups,
)
from actionboe.data.file_search import VideoFinder, find_clips, has_suffix
from actionboe.data.groups import (
    as_texts,
    check_division,
    check_spelling,
    describe_division,
    positions,
    read_division,
)
from actionboe.data.tables import Row, Table
from actionboe.video.clips import VIDEO_SUFFIXES, Clip
from actionboe.video.reading import as_clip

PAPERS = ("dstboe", "mspc")
PROTOCOLS = (*PAPERS, "groups", "clips", "split1", "split2", "split3")
ALIASES = {
    "path": ("video", "video path", "file path", "filepath", "file", "file name", "filename",
             "video file", "video name", "clip", "recording"),
    "label": ("behaviour", "behavior", "class", "action"),
    "start": ("start s", "start time", "start time s", "start sec", "start seconds", "onset"),
    "end": ("end s", "end time", "end time s", "end sec", "end seconds", "stop", "stop s",
            "stop time"),
    "group": (), "fold": (), "split": (), "boxes": (), "fps": (),
}  # fmt: skip


@dataclass(init=False, eq=False, repr=False)
class Dataset:
    """Labelled clips, and how to divide them for a fair test.

    Parameters
    ----------
    clips : iterable of Clip, path, array, Video or Features
        Paths become `Clip` objects.
    labels : array-like of shape (n_clips,)
        Kept as text.
    groups : array-like of shape (n_clips,), optional
        Clips of one group (a person, an animal, a source video) are never divided between
        training and test.
    folds : array-like of shape (n_clips,), optional
        The fold in which each clip is tested.
    split : array-like of "train" and "test", optional
        A fixed split. Evaluation prefers it to `folds`, and those to `groups`.
    name, protocol : str, optional
        What to call the data, and a few words on where the folds or the split come from.
    """

    clips: list[Any]
    labels: NDArray[np.str_]
    groups: NDArray[np.str_] | None
    folds: NDArray[Any] | None
    split: NDArray[np.str_] | None
    name: str
    protocol: str | None

    def __init__(
        self,
        clips: Iterable[Any],
        labels: Any,
        groups: Any = None,
        folds: Any = None,
        split: Any = None,
        name: str = "dataset",
        protocol: str | None = None,
    ) -> None:
        if isinstance(clips, str | os.PathLike):
            raise InputError(f"{clips}: need a list of clips; load_dataset reads a folder or table")
        self.clips = [as_clip(clip) for clip in clips]
        self.labels = as_texts("labels", labels, len(self))
        self.groups, self.folds, self.split = check_division(name, len(self), groups, folds, split)
        self.name, self.protocol = name, protocol

    def __len__(self) -> int:
        return len(self.clips)

    def subset(self, indices: Any) -> "Dataset":
        """Take the clips at some indices, or under a mask or slice."""
        chosen = positions(indices, len(self))
        columns = (self.labels, self.groups, self.folds, self.split)
        labels, groups, folds, split = (None if c is None else c[chosen] for c in columns)
        clips = [self.clips[i] for i in chosen]
        return Dataset(clips, labels, groups, folds, split, self.name, self.protocol)

    def summary(self) -> str:
        """Describe the data in a line."""
        counts = [counted(len(self), "clip"), counted(len(set(self.labels)), "class", "classes")]
        division = describe_division(self.groups, self.folds, self.split)
        return f"{self.name}: {', '.join(counts + division)}" + (
            f"; {self.protocol}" if self.protocol else ""
        )

    def class_table(self) -> list[Sequence[Any]]:
        """Count the clips and groups of each class. The first row is the header."""
        clips = sorted(Counter(self.labels.tolist()).items())
        if self.groups is None:
            return [("class", "clips"), *clips]
        groups = Counter(label for label, _ in set(zip(self.labels, self.groups, strict=True)))
        return [("class", "clips", "groups"), *((label, n, groups[label]) for label, n in clips)]

    def __repr__(self) -> str:
        return f"Dataset({self.summary()})"

    def _repr_html_(self) -> str:
        return html_table(self.summary(), self.class_table())


def load_dataset(
    path: StrPath, *, protocol: str | None = None, videos: StrPath | None = None
) -> Dataset:
    """List labelled clips. No video is opened.

    Parameters
    ----------
    path : path-like
        A folder of class folders, a manifest (``path`` or ``video``, ``label``; optional
        ``group``, ``fold``, ``split``, ``start``, ``end``, ``boxes``, ``fps``), a folder holding
        ``manifest.csv``, UCF-style split lists, or a benchmark as it unpacks.
    protocol : str, optional
        "dstboe" or "mspc" divides a benchmark as that paper does; "groups" and "clips" leave one
        of them out at a time; "split1" to "split3" choose among UCF-style lists. By default
        groups stay whole.
    videos : path-like, optional
        A folder in which to find a manifest's videos by name.

    Returns
    -------
    Dataset
    """
    if protocol is not None:
        check_choice("protocol", protocol, PROTOCOLS)
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    entries, name, text = _read(path, protocol, videos)
    if not entries:
        raise InputError(f"{path}: lists no clips")
    if protocol == "groups" and entries[0].group is None:
        raise InputError(f"{path}: has no groups to leave out; add a group column")
    if protocol in ("groups", "clips"):
        entries, text = leave_one_out(entries, protocol), f"leave one {protocol[:-1]} out"
    clips, labels, *division = zip(*entries, strict=True)
    groups, folds, split = check_division(path, len(clips), *division)
    return Dataset(clips, labels, groups, folds, split, name, text)


def _read(
    path: Path, protocol: str | None, videos: StrPath | None
) -> tuple[list[Entry], str, str | None]:
    root = path if path.is_dir() else path.parent
    table = find_table(path, "manifest")
    name = table.stem if table and table.stem.lower() != "manifest" else root.resolve().name
    lists = {} if table else find_split_lists(root)
    if protocol and protocol.startswith("split") and protocol not in lists:
        raise InputError(f"{path}: has no trainlist and testlist for {protocol}")
    if lists and protocol not in PAPERS:
        chosen = protocol if protocol and protocol in lists else min(lists)
        entries = read_split_lists(lists[chosen], _beside_lists(lists[chosen][0], videos))
        return entries, name, " and ".join(file.name for file in reversed(lists[chosen]))
    listed = None
    if table and SPLIT_LIST.fullmatch(table.name):
        listed = read_split_lists([table], _beside_lists(table, videos))
    elif table:
        listed = _read_manifest(table, VideoFinder(root, videos))
    paths = find_clips(root) if listed is None else [entry.clip.path for entry in listed]
    benchmark = recognise(paths)
    if benchmark and (protocol in PAPERS or not (table or is_rearranged(benchmark, root, paths))):
        paper = protocol if protocol in PAPERS else None
        entries, text = read_benchmark(benchmark, root, paths, paper)
        return entries, benchmark["name"], text
    if protocol in PAPERS:
        raise InputError(
            f"{path}: not a benchmark that the {protocol} paper uses; "
            "the protocols groups and clips suit any data"
        )
    if listed is not None:
        return listed, benchmark["name"] if benchmark else name, None
    if find_table(root, "intervals") and all(clip.parent == root for clip in paths):
        raise InputError(f"{root}: holds scored recordings; use --task detect or load_annotations")
    return read_class_folders(root, paths, partial(named_group, benchmark)), name, None


def _beside_lists(file: Path, videos: StrPath | None) -> VideoFinder:
    """UCF's lists unpack into a folder of their own, next to that of the videos."""
    is_apart = "list" in file.absolute().parent.name.lower() and not find_clips(file.parent)
    return VideoFinder(file.absolute().parents[1] if is_apart else file.parent, videos)


def find_table(path: Path, stem: str) -> Path | None:
    """Give `path` if it is a file, else the CSV or TSV of this name in it, if there is one."""
    if not path.is_dir():
        if has_suffix(path.name, VIDEO_SUFFIXES):
            raise InputError(f"{path}: is a video; give the table or folder that labels it")
        return path
    names = (f"{stem}.csv", f"{stem}.tsv")
    return min((file for file in path.iterdir() if file.name.lower() in names), default=None)


def list_clips(manifest: Path) -> list[Clip]:
    """List the clips of a manifest that need not have labels."""
    table, finder = _open_manifest(manifest, "path"), VideoFinder(manifest.parent, None)
    return [_manifest_clip(row, finder) for row in table]


def _open_manifest(path: Path, *columns: str) -> Table:
    table = Table(path, columns, aliases=ALIASES)
    if table.has("observation id") and not table.has("path"):
        raise table.error("is a BORIS export; use --task detect or load_annotations")
    table.require(*columns)
    for name in ("start", "end"):
        other = next((column for column in table.columns if column.startswith(f"{name} ")), None)
        if other and not table.has(name):
            raise table.error(f"cannot use the column {other!r}; give {name} in seconds")
    return table


def _read_manifest(path: Path, finder: VideoFinder) -> list[Entry]:
    rows = list(_open_manifest(path, "path", "label"))
    check_spelling("label", ((row, row["label"]) for row in rows))
    clips = [_manifest_clip(row, finder) for row in rows]
    if unlabelled := next((row for row in rows if not row["label"]), None):
        raise unlabelled.error("has no label (a table of scored recordings needs --task detect)")
    groups, folds, split = read_division(rows)
    labels = (row["label"] for row in rows)
    entries = [Entry(*values) for values in zip(clips, labels, groups, folds, split, strict=True)]
    if any(groups + folds + split):
        return entries
    # Stretches of one video are too alike to be tested against each other.
    if 1 < len({entry.clip.path for entry in entries}) < len(entries):
        entries = [entry._replace(group=str(entry.clip.path)) for entry in entries]
    return with_ucf_groups(entries)


def _manifest_clip(row: Row, finder: VideoFinder) -> Clip:
    if not row["path"]:
        raise row.error("names no video")
    start, end = (row.seconds(name) if row[name] else None for name in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise row.error(f"the end ({row['end']}) is not after the start ({row['start'] or 0})")
    fps = row.number("fps") if row["fps"] else None
    boxes = finder.as_written(row["boxes"]) if row["boxes"] else None
    try:
        video = finder.find(row["path"]) or finder.as_written(row["path"])
        return Clip(video, start, end, boxes, fps)
    except InputError as error:
        raise row.error(str(error)) from error
