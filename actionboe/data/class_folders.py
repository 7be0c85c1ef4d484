"""Labels, groups and splits that follow from how clips lie on disk."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.file_search import VideoFinder
from actionboe.data.groups import SIDES
from actionboe.data.sheets import read_text
from actionboe.video.clips import Clip

SPLIT_LIST = re.compile(r"(train|test)list(\d*)\.txt", re.IGNORECASE)
_MOST_UNGROUPED = 0.1  # the share of clips that may lack the group that the others' names give


class Entry(NamedTuple):
    """One clip of a dataset with what is known about it."""

    clip: Clip
    label: str
    group: str | None = None
    fold: str | None = None
    split: str | None = None


def read_class_folders(
    root: Path, paths: list[Path], known_group: Callable[[Path], str | None] = lambda path: None
) -> list[Entry]:
    """Label the clips under `root` by their folders: ``[train|test/]class/[group/]clip``.

    `known_group` is asked for a clip's group if its name and folders give none.
    """
    filed = [path for path in paths if path.parent != root]
    if not filed:
        raise InputError(
            f"{root}: no class folders with videos in them, and no manifest.csv. "
            "Put each class's clips in a folder of its name"
        )
    places = _settle_sides(_places(filed))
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
    known = map(known_group, places)
    for groups in (map(_ucf_group, entries), map(_person, entries), subfolders, known):
        grouped = _regroup(entries, groups)
        if _has_real_groups(grouped):
            return [entry._replace(group=entry.group or str(entry.clip)) for entry in grouped]
    return with_ucf_groups(entries)


def _places(paths: list[Path]) -> dict[Path, tuple[str, ...]]:
    """Give each clip's folders, less any around them all, as an archive often adds."""
    top = Path(os.path.commonpath([path.parent.parent for path in paths]))
    return {path: path.relative_to(top).parts[:-1] for path in paths}


def _settle_sides(places: dict[Path, tuple[str, ...]]) -> dict[Path, tuple[str, ...]]:
    """Keep train/ and test/ from passing for classes where other folders or clips lie by them."""
    nested = [path for path, place in places.items() if len(place) > 1]
    sided = {path: places[path] for path in nested if places[path][0].lower() in SIDES}
    tops = {place[0] for place in places.values()}
    sides = [SIDES[name.lower()] for name in tops if name.lower() in SIDES]
    if not sided:
        return places
    if "train" not in sides and {place[1] for place in sided.values()} <= tops:
        return {path: sided.get(path, ("train", *place)) for path, place in places.items()}
    if len(sides) > 1 or (sides == ["train"] and len(sided) == len(nested)):
        return _places(list(sided))
    return places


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


def _has_real_groups(entries: list[Entry]) -> bool:
    """Say whether nearly every clip has a group, some share one, and half the classes have two."""
    grouped = [entry for entry in entries if entry.group is not None]
    groups = defaultdict(set)
    for entry in grouped:
        groups[entry.label].add(entry.group)
    return (
        len(entries) - len(grouped) <= _MOST_UNGROUPED * len(entries)
        and len({entry.group for entry in grouped}) < len(grouped)
        and 2 * sum(len(own) > 1 for own in groups.values()) >= len(groups)
    )
