"""Telling the files that we wrote, and that nobody has edited since, from everyone else's.

A CSV has no room for a signature, so each output's checksum is kept outside it, twice. A list in
the user's state folder follows the file through moves and copies, and an extended attribute on the
file follows it to other accounts and containers. Neither puts anything in the output's folder.
"""

import hashlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

_ATTRIBUTE = "user.actionboe"
_N_LISTS = 251  # found by a file's size, so that other files, however large, need not be read


class Mark(NamedTuple):
    """What is remembered of an output. `source` has the names of the input that it is about."""

    size: int
    checksum: str
    kind: str
    source: list[str]


def leave_mark(path: Path, kind: str, source: list[str]) -> None:
    """Remember a file as it is now. If that fails, the file just counts as someone else's."""
    mark = Mark(path.stat().st_size, _checksum(path), kind, source)
    line = json.dumps(mark).encode()
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, line)
    if mark not in _listed(mark.size):
        with suppress(OSError):
            _list_for(mark.size).parent.mkdir(parents=True, exist_ok=True)
            with _list_for(mark.size).open("ab") as lines:
                lines.write(b"\n" + line)


def marks_of(path: Path) -> list[Mark]:
    """What we wrote a file as: nothing, if it is someone else's or was edited."""
    try:
        size, attached = path.stat().st_size, []
        if sys.platform == "linux":
            with suppress(OSError):
                attached = _parse(os.getxattr(path, _ATTRIBUTE), size)
        if not (marks := attached + _listed(size)):
            return []
        checksum = _checksum(path)
    except OSError:
        return []
    return [mark for mark in marks if mark.checksum == checksum]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def state_folder() -> Path:
    """Where we keep small notes that, unlike the cache, could not be made again."""
    return Path(os.environ.get("ACTIONBOE_STATE") or platformdirs.user_state_dir("actionboe"))


def _list_for(size: int) -> Path:
    return state_folder() / "outputs" / f"{size % _N_LISTS}.jsonl"


def _listed(size: int) -> list[Mark]:
    try:
        return _parse(_list_for(size).read_bytes(), size)
    except OSError:
        return []


def _parse(lines: bytes, size: int) -> list[Mark]:
    marks, start = [], b"[%d," % size
    for line in lines.splitlines() if start in lines else []:
        if line.startswith(start):
            with suppress(ValueError, TypeError):  # a line that a full disk cut short
                marks.append(Mark(*json.loads(line)))
    return marks
