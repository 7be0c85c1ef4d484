"""Writing a file whole or not at all, and the one rule on which files may be replaced."""

import errno
import json
import os
import shutil
import stat
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from actionboe.core.authorship import leave_mark, marks_of
from actionboe.core.errors import InputError

StrPath = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-actionboe-"
KINDS = {
    "result": "a result",
    "model": "a model",
    "figure": "a figure",
    "overlay": "a labelled copy of a video",
    "video": "a video",
    "data": "a set of labels or example data",
}
"""What an output can be. Each replaces only its like, in case a file's name was left out."""

_STREAMS = ("/dev/std", "/dev/fd/", "/proc/self/fd/")  # links, perhaps to a redirection's file
_unfinished: set[Path] = set()


def check_output(
    path: StrPath, *, overwrite: bool = False, kind: str = "result", source: StrPath | None = None
) -> None:
    """Refuse a path that `output_path` would refuse. Call it before any slow work.

    A file is replaced only if it is empty, or if we wrote it, as the same kind of thing, and nobody
    has edited it or made it read-only since.

    Parameters
    ----------
    path : path-like
    overwrite : bool
        Replace the file even if actionboe did not write it, or it was edited since.
    kind : str
        What is to be written: one of `KINDS`.
    source : path-like, optional
        The input that `path` was named after. The output of another input is then not replaced.
    """
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path}: is a folder; give a file's name")
    if is_stream(target):
        return
    folder = next(parent for parent in _real(target).parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(errno.EACCES, f"cannot write in {folder}", str(path))
    if target.exists() and not overwrite and (reason := _reason_to_keep(target, kind, source)):
        raise InputError(
            f"{path}: {reason}, and would be overwritten. "
            "Choose another name, or give --overwrite (overwrite=True in Python)"
        )


@contextmanager
def output_path(
    path: StrPath, *, overwrite: bool = False, kind: str = "result", source: StrPath | None = None
) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once it is written, if `check_output` allows.

    Writers may nest: the outermost decides.
    """
    target = Path(path)
    if target in _unfinished:
        yield target
        return
    check_output(path, overwrite=overwrite, kind=kind, source=source)
    with atomic_path(path) as partial:
        yield partial
        check_output(path, overwrite=overwrite, kind=kind, source=source)  # it may have taken hours
        if not is_stream(target):
            leave_mark(partial, kind, _names_of(source, target))


@contextmanager
def atomic_path(path: StrPath, *, durable: bool = True) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that replaces `path` once it is written.

    It replaces any file, so it is for our own stores; outputs go through `output_path`. Missing
    folders are made. `durable` also waits for the disk, so that a power cut cannot leave an empty
    file in place of the earlier one. A pipe or a device, such as /dev/stdout, is written to.
    """
    to_stream, target = is_stream(Path(path)), _real(Path(path))
    folder = Path(tempfile.gettempdir()) if to_stream else target.parent
    partial = folder / f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{Path(path).suffix}"
    try:
        _unfinished.add(partial)
        folder.mkdir(parents=True, exist_ok=True)
        yield partial
        if to_stream:
            with partial.open("rb") as written, Path(path).open("ab") as stream:
                shutil.copyfileobj(written, stream)
            return
        if durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        with suppress(OSError):  # a private file stays private
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.filename is not None and str(error.filename) not in (str(partial), str(folder)):
            raise
        raise OSError(error.errno, f"cannot write: {error.strerror or error}", str(path)) from error
    finally:
        if os.path.lexists(partial):
            partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def discard_unfinished() -> None:
    """Remove the temporary files of every thread, for a process that ends without waiting."""
    for partial in list(_unfinished):
        with suppress(OSError):
            partial.unlink()


def is_drawing(path: Path) -> bool:
    """Say whether a file is one of our figures or overlays, which are never footage."""
    if path.name.lower().endswith(".labelled.mp4"):
        return True
    return any(mark.kind in ("figure", "overlay") for mark in marks_of(path))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def is_stream(path: Path) -> bool:
    """Say whether a path is a pipe or a device, which is written to and never replaced."""
    is_device = path.exists() and not (path.is_file() or path.is_dir())
    return is_device or path.as_posix().startswith(_STREAMS)


def _reason_to_keep(path: Path, kind: str, source: StrPath | None) -> str | None:
    status = path.stat()
    if not status.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        return "is read-only"
    if status.st_size == 0 or (kind == "model" and _is_intact_model(path)):
        return None
    if not (marks := marks_of(path)):
        return "was not written by actionboe, or was edited since"
    if not (alike := [mark for mark in marks if mark.kind == kind]):
        return f"holds {KINDS.get(marks[0].kind, 'something else')}, not {KINDS[kind]}"
    names = set(_names_of(source, path))
    if names and not any(not mark.source or names & set(mark.source) for mark in alike):
        return f"belongs to {alike[0].source[0]}, not to {source}"
    return None


def _names_of(source: StrPath | None, output: Path) -> list[str]:
    """Name an input in full, and from its output, which holds when the two move together."""
    if source is None:
        return []
    full = _real(Path(source))
    try:
        return [str(full), os.path.relpath(full, _real(output).parent)]
    except ValueError:  # on another drive
        return [str(full)]


def _is_intact_model(path: Path) -> bool:
    """A model carries its own checksums, so it is known whichever version or computer wrote it."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            header = archive.read("header.npy").partition(b"\n")[2]
            only_arrays = all(name.startswith(("header.", "array")) for name in archive.namelist())
            file.seek(-22, os.SEEK_END)
            nothing_added = file.read(4) == b"PK\5\6"
            is_model = json.loads(header)["kind"] == "model"
            return is_model and only_arrays and nothing_added and archive.testzip() is None
    except Exception:  # zipfile answers damage with errors of many kinds
        return False
