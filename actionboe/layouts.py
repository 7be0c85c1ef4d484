"""Labels, groups and splits that follow from how clips lie on disk."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from .clips import Clip
from .division import SIDES
from .errors import InputError
from .folders import VideoFinder
from .summaries import name_some
from .tables import read_text

SPLIT_LIST = re.compile(r"(train|test)list(\d*)\.txt", re.IGNORECASE)


class Entry(NamedTuple):
    """One clip of a dataset with what is known about it."""

    clip: Clip
    label: str
    group: str | None = None
    fold: str | None = None
    split: str | None = None


def read_class_folders(root: Path, paths: list[Path]) -> list[Entry]:
    """Label the clips under `root` by their folders: ``[train|test/]class/[group/]clip``."""
    filed = [path for path in paths if path.parent != root]
    if not filed:
        raise InputError(
            f"{root}: no class folders with videos in them, and no manifest.csv. "
            "Put each class's clips in a folder of its name"
        )
    # An archive often unpacks into one more folder around the classes.
    top = Path(os.path.commonpath([path.parent.parent for path in filed]))
    places = {path: path.relative_to(top).parts[:-1] for path in filed}
    if loose := [path for path in paths if path not in places]:
        warnings.warn(f"Left out, as they are in no class folder: {name_some(loose)}", stacklevel=3)
    is_split = all(len(place) > 1 and place[0].lower() in SIDES for place in places.values())
    entries = [
        Entry(Clip(path), place[is_split], split=SIDES[place[0].lower()] if is_split else None)
        for path, place in places.items()
    ]
    if is_split:
        return with_ucf_groups(entries)
    subfolders = [place[1] if len(place) > 1 else None for place in places.values()]
    for groups in (map(_ucf_group, entries), map(_person, entries), subfolders):
        grouped = _regroup(entries, groups)
        if _divides_every_class(grouped):
            return grouped
    return with_ucf_groups(entries)


def find_split_lists(root: Path) -> dict[str, list[Path]]:
    """Find pairs such as trainlist01.txt and testlist01.txt, by protocol name (``split1``)."""
    lists = defaultdict(list)
    for path in sorted([*root.glob("*.txt"), *root.glob("*[Ll]ist*/*.txt")]):
        if match := SPLIT_LIST.fullmatch(path.name):
            lists[f"split{int(match[2] or 1)}"].append(path)
    return {name: paths for name, paths in sorted(lists.items()) if len(paths) == 2}


def read_split_lists(lists: Sequence[Path], finder: VideoFinder) -> list[Entry]:
    """Read UCF-style lists, whose lines are ``Class/clip.avi`` and perhaps a class number."""
    entries = []
    for path in lists:
        side = "train" if path.name.lower().startswith("train") else "test"
        for line, text in enumerate(read_text(path).splitlines(), 1):
            if written := re.sub(r"\s+\d+$", "", text.strip()):
                label = Path(written.replace("\\", "/")).parent.name
                if not label:
                    raise InputError(f"{path}, line {line}: need Class/clip; got {text[:80]!r}")
                clip = Clip(finder.find(written) or finder.as_written(written))
                entries.append(Entry(clip, label, split=side if len(lists) > 1 else None))
    return with_ucf_groups(entries)


def with_ucf_groups(entries: list[Entry]) -> list[Entry]:
    """Take groups from names such as v_Class_g01_c02, if every clip has one."""
    groups = [_ucf_group(entry) for entry in entries]
    if None in groups:
        return entries
    sides = {(group, entry.fold, entry.split) for group, entry in zip(groups, entries, strict=True)}
    if len(sides) > len(set(groups)):  # the numbers of different classes are unrelated
        groups = [f"{entry.label}/{_ucf_group(entry)}" for entry in entries]
    return _regroup(entries, groups)


def _regroup(entries: list[Entry], groups: Iterable[str | None]) -> list[Entry]:
    return [entry._replace(group=group) for entry, group in zip(entries, groups, strict=True)]


def _ucf_group(entry: Entry) -> str | None:
    match = re.fullmatch(r"v_.+_(g\d+)_c\d+", entry.clip.path.stem)
    return match[1] if match else None


def _person(entry: Entry) -> str | None:
    pattern = rf"(.+?)[_ -]{re.escape(entry.label)}\d*([_ -].*)?"
    match = re.fullmatch(pattern, entry.clip.path.stem, re.IGNORECASE)
    return match[1].casefold() if match else None


def _divides_every_class(entries: list[Entry]) -> bool:
    """Say whether the groups are real: each clip has one, some share one, each class has two."""
    groups = defaultdict(set)
    for entry in entries:
        groups[entry.label].add(entry.group)
    every = set().union(*groups.values())
    return None not in every and len(every) < len(entries) and min(map(len, groups.values())) > 1
