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
from actionboe.core.outputs import StrPath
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
)
from actionboe.data.file_search import VideoFinder, find_clips
from actionboe.data.groups import (
    as_texts,
    check_division,
    describe_division,
    positions,
)
from actionboe.data.manifests import find_table, read_clips, read_manifest, with_video_groups
from actionboe.data.regions import Layout, Regions
from actionboe.data.tables import Columns
from actionboe.video.clips import Clip
from actionboe.video.reading import as_clip

PAPERS = ("dstboe", "mspc")
PROTOCOLS = (*PAPERS, "groups", "clips", "split1", "split2", "split3")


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
    name : str
        What to call the data.
    protocol : str, optional
        A few words on where the folds or the split come from.

    Examples
    --------
    >>> data = ab.Dataset(["a.mp4", "b.mp4", "c.mp4"], ["walk", "run", "run"], ["ann", "ann", "bo"])
    >>> data.subset(data.groups == "ann")
    Dataset(dataset: 2 clips, 2 classes, 1 group)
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
        """Take some of the clips.

        Parameters
        ----------
        indices : array-like of int or bool, or slice
            The positions of the clips to keep, or a mask over all.
        """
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
    path: StrPath,
    *,
    protocol: str | None = None,
    videos: StrPath | None = None,
    regions: Regions = None,
    columns: Columns | None = None,
) -> Dataset:
    """List labelled clips. No video is opened.

    Parameters
    ----------
    path : path-like
        A folder of class folders, a manifest (``path`` or ``video``, ``label``; optional
        ``group``, ``fold``, ``split``, ``start``, ``end``, ``region``, ``boxes``, ``fps``) as
        CSV, TSV or a workbook, a folder holding ``manifest.csv``, UCF-style split lists, or a
        benchmark as it unpacks.
    protocol : str, optional
        "dstboe" or "mspc" divides a benchmark as that paper does; "groups" and "clips" leave one
        of them out at a time; "split1" to "split3" choose among UCF-style lists. By default
        groups stay whole.
    videos : path-like, optional
        A folder in which to find a manifest's videos by name.
    regions : path-like or list of Region, optional
        Named parts of the picture: a table ``name,x,y,width,height``, perhaps with ``video``.
        A manifest's ``region`` column chooses one; without it, each region is a clip.
    columns : dict, optional
        The headings of a manifest that has other names for them, as in ``{"label": "Species"}``.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> _ = ab.demo_dataset("clips", n_people=2, actions=("bend", "jump"))
    >>> sorted(set(ab.load_dataset("clips").labels.tolist()))
    ['bend', 'jump']
    """
    if protocol is not None:
        check_choice("protocol", protocol, PROTOCOLS)
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    layout = Layout(regions)
    entries, name, text = _read(path, protocol, videos, layout, columns)
    if not entries:
        raise InputError(f"{path}: lists no clips")
    if layout:
        entries = with_video_groups(
            [entry._replace(clip=part) for entry in entries for part in layout.divide(entry.clip)]
        )
    if protocol == "groups" and entries[0].group is None:
        raise InputError(f"{path}: has no groups to leave out; add a group column")
    if protocol in ("groups", "clips"):
        entries, text = leave_one_out(entries, protocol), f"leave one {protocol[:-1]} out"
    clips, labels, *division = zip(*entries, strict=True)
    groups, folds, split = check_division(path, len(clips), *division)
    return Dataset(clips, labels, groups, folds, split, name, text)


def list_clips(
    manifest: Path, regions: Regions = None, columns: Columns | None = None
) -> list[Clip]:
    """List the clips of a manifest that need not have labels, each region as one."""
    layout = Layout(regions)
    return [part for clip in read_clips(manifest, layout, columns) for part in layout.divide(clip)]


def _read(
    path: Path,
    protocol: str | None,
    videos: StrPath | None,
    layout: Layout,
    columns: Columns | None,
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
        listed = read_manifest(table, VideoFinder(root, videos), layout, columns)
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
