"""The check that no footage and no group lies on both sides of a split."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.errors import InputError
from actionboe.core.folds import Split
from actionboe.video.clips import Clip, Region, clip_name, frame_files

_SAMPLE = 2**16  # bytes


def check_apart(clips: list[Any], groups: Any, splits: list[Split]) -> None:
    """Refuse splits that would test on a clip or a group that was trained on.

    Between a training set and a test set, copies of a file count as that file. Cross-validation
    lets them be, since published sets hold a few; `check_dataset` reports them.
    """
    # Within one list an object may well repeat, such as one blank array for many still clips.
    objects = map(id, clips) if len(splits) == 1 else range(len(clips))
    sources = [
        c.path.resolve() if isinstance(c, Clip) else o for c, o in zip(clips, objects, strict=True)
    ]
    originals = (
        _originals(*({sources[i] for i in side} for side in splits[0])) if len(splits) == 1 else {}
    )
    for train, test in splits:
        trained = defaultdict(list)
        for i in train:
            trained[originals.get(sources[i], sources[i])].append(i)
        for i in test:
            for other in trained[originals.get(sources[i], sources[i])]:
                if _overlap(clips[i], clips[other]):
                    fault = "is in both the training and the test clips"
                    if sources[i] != sources[other]:
                        fault += f", as a copy of {clip_name(clips, other)}"
                    raise InputError(f"{clip_name(clips, i)}: {fault}")
        if groups is not None and len(both := np.intersect1d(groups[train], groups[test])):
            raise InputError(
                f"group {both[0].item()!r} is in both the training and the test clips. "
                "If these are different people or sources, give them different names"
            )


def _overlap(a: Any, b: Any) -> bool:
    """Whether two clips of one video show some of the same footage."""
    if not isinstance(a, Clip):
        return True
    are_at_once = max(a.start or 0, b.start or 0) < min(a.end or np.inf, b.end or np.inf)
    return are_at_once and (a.region is None or b.region is None or _coincide(a.region, b.region))


def _coincide(a: Region, b: Region) -> bool:
    """Whether most of one region lies in the other. Neighbours may well share an edge."""
    width = max(min(a.x + a.width, b.x + b.width) - max(a.x, b.x), 0)
    height = max(min(a.y + a.height, b.y + b.height) - max(a.y, b.y), 0)
    return 2 * width * height > min(a.width * a.height, b.width * b.height)


def _originals(train: set[Any], test: set[Any]) -> dict[Any, Path]:
    """Map the videos whose bytes occur on both sides to one of their copies.

    Each test is dearer than the last, and is put only to the videos that still look alike.
    """
    alike = [[source for source in train | test if isinstance(source, Path)]]
    for key in (_sizes, _middle, _whole):
        parts = (part for paths in alike for part in _divided(paths, key))
        alike = [p for p in parts if len(p) > 1 and train.intersection(p) and test.intersection(p)]
    return {path: paths[0] for paths in alike for path in paths}


def _divided(paths: list[Path], key: Callable[[list[Path]], Hashable]) -> list[list[Path]]:
    parts = defaultdict(list)
    for path in paths:
        with suppress(OSError):  # reading the clip will say what is wrong
            files = frame_files(path) if path.is_dir() else [path]
            if files and files[0].stat().st_size:
                parts[key(files)].append(path)
    return list(parts.values())


def _sizes(files: list[Path]) -> Hashable:
    return tuple(file.stat().st_size for file in files)


def _middle(files: list[Path]) -> Hashable:
    file = files[len(files) // 2]
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - _SAMPLE, 0) // 2)
        return hashlib.sha256(stream.read(_SAMPLE)).digest()


def _whole(files: list[Path]) -> Hashable:
    digests = []
    for file in files:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").digest())
    return tuple(digests)
