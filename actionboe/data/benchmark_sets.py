"""Recognising the public benchmarks that data_manifests/ describes, and their protocols."""

import json
import os
import re
import warnings
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.class_folders import Entry
from actionboe.data.groups import SIDES
from actionboe.data.sheets import read_text
from actionboe.video.clips import Clip, frame_files

Manifest = dict[str, Any]

KTH_SEQUENCES = "00sequences.txt"
KTH_FPS = 25
MIN_MATCHING = 0.9  # the share of a folder's clips that must be named as a benchmark's are


@cache
def manifests() -> dict[str, Manifest]:
    """Load the description of each benchmark, by the name of its file."""
    package = Path(__file__).parents[1]
    folder = package / "data_manifests"
    if not folder.is_dir():  # a checkout keeps them at the top level
        folder = package.parent / "data_manifests"
    return {path.stem: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}


def recognise(paths: list[Path]) -> Manifest | None:
    """Say which benchmark these clips are, or are part of."""
    for manifest in manifests().values():
        folders = [match["folder"] for path in paths if (match := _match(manifest, path))]
        if folders and len(folders) >= MIN_MATCHING * len(paths):
            is_named = manifest["name"].lower() in paths[0].absolute().as_posix().lower()
            if is_named or len(set(folders)) >= manifest.get("min_classes_to_recognise", 1):
                return manifest
    return None


def _match(manifest: Manifest, path: Path) -> re.Match[str] | None:
    match = re.search(manifest["clip_pattern"], path.absolute().as_posix())
    known = manifest.get("folders") or manifest["classes"]
    return match if match and match["folder"] in known else None


def is_rearranged(manifest: Manifest, root: Path, paths: list[Path]) -> bool:
    """Say whether the folders hold a choice of the user's: other classes, a split or more clips."""
    matches = {path: match for path in paths if (match := _match(manifest, path))}
    if len({path.parent for path in matches}) == 1:
        return False
    top = Path(os.path.commonpath(list(matches)))
    for path, match in matches.items():
        folders = path.relative_to(root).parts[:-1]
        if match["folder"] not in (root.resolve().name, *folders):
            return True
        if any(name.lower() in SIDES for name in path.relative_to(top).parts[:-1]):
            return True
    # Only a benchmark's own reader makes sense of the files that are mixed in with UCF Sports.
    added = (path for path in paths if path not in matches and not top.is_relative_to(path.parent))
    return "source_pattern" not in manifest and any(added)


def named_group(manifest: Manifest | None, path: Path) -> str | None:
    """Give the person or numbered group in the name of a benchmark's clip."""
    match = manifest and _match(manifest, path)
    return match.groupdict().get("group") if match else None


def read_benchmark(
    manifest: Manifest, root: Path, paths: list[Path], protocol: str | None
) -> tuple[list[Entry], str]:
    """List a benchmark's clips under a paper's protocol, or under its own default."""
    rules = manifest["protocols"].get(protocol or "default")
    if rules is None:
        papers = ", ".join(name for name in manifest["protocols"] if name != "default")
        raise InputError(
            f"{root}: the {protocol} paper does not use {manifest['name']}; "
            f"its protocols are {papers}, groups and clips"
        )
    if strays := [path for path in paths if not _match(manifest, path)]:
        _warn(manifest, f"left out, as no part of it: {name_some(strays)}")
    entries = _entries(manifest, paths)
    _report_missing(manifest, entries)
    text = rules["text"]
    if rules.get("unit") == "sequence":
        if table := min(root.rglob(KTH_SEQUENCES), default=None):
            entries = _cut_into_sequences(entries, table)
        else:
            _warn(manifest, f"{KTH_SEQUENCES} is missing, so whole videos are used")
            text += " (whole videos)"
    if test := rules.get("test_groups"):
        entries = [e._replace(split="test" if e.group in test else "train") for e in entries]
        if protocol is None and len({entry.split for entry in entries}) == 1:
            return [entry._replace(split=None) for entry in entries], "folds of whole groups"
    if n_folds := rules.get("numbered_folds"):
        entries = [e._replace(fold=str((int(str(e.group)[1:]) - 1) % n_folds)) for e in entries]
    return leave_one_out(entries, rules.get("leave_out")), text


def leave_one_out(entries: list[Entry], unit: str | None) -> list[Entry]:
    """Give each of the ``groups``, or each of the ``clips``, a fold of its own."""
    if unit == "clips":
        return [Entry(entry.clip, entry.label, fold=str(i)) for i, entry in enumerate(entries)]
    if unit == "groups":
        folds = {group: str(i) for i, group in enumerate(dict.fromkeys(e.group for e in entries))}
        return [entry._replace(fold=folds[entry.group], split=None) for entry in entries]
    return entries


def _entries(manifest: Manifest, paths: list[Path]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for path in paths:
        if match := _match(manifest, path):
            label = manifest.get("folders", {}).get(match["folder"], match["folder"])
            if "source_pattern" in manifest:
                clip, group = _sports_clip(manifest, path, match["inner"])
            else:
                clip, group = Clip(path), manifest.get("group_prefix", "") + match["group"]
            # The same clip may be there twice, as frames and as a video; the video is kept.
            if match["clip"] not in entries or entries[match["clip"]].clip.path.is_dir():
                entries[match["clip"]] = Entry(clip, label, group)
    return list(entries.values())


def _sports_clip(manifest: Manifest, path: Path, inner: str) -> tuple[Clip, str]:
    """Describe a UCF Sports clip that lies at `inner` in its numbered folder."""
    folder = path.parents[inner.count("/") - 1] if inner else path
    frames = frame_files(folder)
    if path.is_dir():
        path = folder if len(frames) > 1 else path
        frames = frame_files(path)
    boxes = folder / "gt" if any(folder.glob("gt/[!.]*.txt")) else None
    source = re.findall(manifest["source_pattern"], (frames[0] if frames else path).stem)[0]
    return Clip(path, boxes=boxes, fps=manifest["fps"] if path.is_dir() else None), source


def _report_missing(manifest: Manifest, entries: list[Entry]) -> None:
    found = Counter(entry.label for entry in entries)
    short = [
        f"{label} has {found[label]} of {expected}"
        for label, expected in manifest["classes"].items()
        if found[label] < expected
    ]
    if short:
        total = f"found {len(entries):,} of its {manifest['clips']:,} clips"
        _warn(manifest, f"{total}, so scores are not comparable: {name_some(short, 12)}")
    if "source_pattern" in manifest and (bare := [e.clip for e in entries if not e.clip.boxes]):
        _warn(manifest, f"no gt folder of boxes for {name_some(bare, 3)}")


def _warn(manifest: Manifest, message: str) -> None:
    warnings.warn(f"{manifest['name']}: {message}", stacklevel=5)


def read_kth_sequences(path: Path) -> dict[str, list[tuple[float, float]]]:
    """Read KTH's ranges, which count from 1 and include their ends, as seconds by video name."""
    sequences = {}
    for line, text in enumerate(read_text(path).splitlines(), 1):
        name, *words = text.split(maxsplit=2) or [""]
        if not re.fullmatch(r"person\d+_\w+_d\d", name) or words == ["*missing*"]:
            continue
        parts = words[-1].rstrip(", ").split(",") if words else [""]
        ranges = [re.fullmatch(r"\s*(\d{1,9})\s*-\s*(\d{1,9})\s*", part) for part in parts]
        frames = sorted((int(match[1]), int(match[2])) for match in ranges if match)
        if len(frames) < len(ranges) or not all(1 <= first <= last for first, last in frames):
            raise InputError(f"{path}, line {line}: need ranges such as 1-95; got {text[:80]!r}")
        sequences[name] = [((first - 1) / KTH_FPS, last / KTH_FPS) for first, last in frames]
    if not sequences:
        raise InputError(f"{path}: no line such as 'person01_boxing_d1 frames 1-95, 96-185'")
    return sequences


def kth_name(path: Path) -> str:
    """Give the name under which `read_kth_sequences` lists a video."""
    return path.stem.removesuffix("_uncomp")


def _cut_into_sequences(entries: list[Entry], table: Path) -> list[Entry]:
    sequences = read_kth_sequences(table)
    if unlisted := [e.clip for e in entries if kth_name(e.clip.path) not in sequences]:
        raise InputError(f"{table}: gives no ranges for {name_some(unlisted)}")
    return [
        entry._replace(clip=Clip(entry.clip.path, start, end))
        for entry in entries
        for start, end in sequences[kth_name(entry.clip.path)]
    ]
