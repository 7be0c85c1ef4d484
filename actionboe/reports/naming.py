"""Naming output files after the videos that they are about."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, check_output, is_stream
from actionboe.video.clips import Clip

_LONGEST = 180  # bytes, which leaves room for a region and a suffix


def in_full(clip: Clip) -> Clip:
    """The same clip under one spelling of its path, from the root. Links keep their own names."""
    return replace(clip, path=Path(os.path.normpath(clip.path.absolute())))


def names_apart(clips: Sequence[Clip], taken: Collection[str] = ()) -> list[str]:
    """Name a file after each clip: ``cam``, or ``a-cam`` and ``b-cam`` where those would clash."""
    clips = [in_full(clip) for clip in clips]
    choices = {clip: list(_choices(clip)) for clip in clips}
    uses = Counter(name for own in choices.values() for name in {n.casefold() for n in own})
    uses.update(name.casefold() for name in taken)
    return [
        next((name for name in choices[clip] if uses[name.casefold()] == 1), choices[clip][-1])
        for clip in clips
    ]


def _choices(clip: Clip) -> Iterator[str]:
    stem, folders = clip.path.stem, clip.path.parts[1:-1]
    if clip.start or clip.end:
        stem += f"_{clip.start or 0:.10g}-{'end' if clip.end is None else format(clip.end, '.10g')}"
    if clip.region:
        stem = region_file(stem, clip.region.name)
    checksum = hashlib.sha256(repr(clip).encode(errors="replace")).hexdigest()[:8]
    for parts in (
        [stem], [*folders[-1:], stem], [*folders[-2:], stem], [stem, clip.path.suffix[1:]],
        [stem[:40], checksum],
    ):  # fmt: skip
        if len(os.fsencode(name := "-".join(parts))) <= _LONGEST:
            yield name


def region_file(name: str, region: str | None) -> str:
    """Add a region's name to a file's, spelling out what a file's name cannot hold."""
    spelled = re.sub(r'[\x00-\x1f"%*/:<>?\\|]', lambda bad: f"%{ord(bad[0]):02X}", region or "")
    return f"{name}.{spelled}" if region else name


def partial_path(path: StrPath, kind: str = "result", source: StrPath | None = None) -> Path:
    """Name an output that was cut short: ``summary.partial.csv``, numbered if that is taken.

    `kind` and `source` are those of `check_output`.
    """
    path = Path(path)
    if is_stream(path):
        return path
    for number in count(1):
        partial = path.with_stem(f"{path.stem}.partial" + (f"-{number}" if number > 1 else ""))
        with suppress(InputError):
            check_output(partial, kind=kind, source=source)
            break
    return partial
