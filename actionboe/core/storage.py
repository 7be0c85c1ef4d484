"""Writing files whole or not at all, and the archive format of models and cached features."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import InputError

StrPath = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-actionboe-"
MAX_ARCHIVE_BYTES = 16 * 2**30


@contextmanager
def atomic_path(path: StrPath, *, durable: bool = True) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that replaces `path` once it is written.

    Missing folders are made. `durable` also waits for the disk, so that a power cut cannot leave
    an empty file in place of the earlier one.
    """
    target = Path(path)
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a pipe or a device, such as /dev/stdout, must not be replaced
        return
    target = target.resolve()
    partial = target.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"cannot write: {error.strerror or error}", str(path)) from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def write_json(path: StrPath, content: Any) -> None:
    """Write JSON atomically. NumPy values become plain ones, and anything else its text."""
    text = json.dumps(content, indent=1, ensure_ascii=False, default=plain_value)
    with atomic_path(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def plain_value(value: Any) -> Any:
    """Stand in for a value that JSON cannot hold."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def write_archive(
    path: StrPath,
    kind: str,
    version: int,
    content: Any,
    arrays: Mapping[str, NDArray[Any]],
    *,
    durable: bool = True,
) -> None:
    """Store arrays plus JSON as an ``.npz`` file."""
    header = json.dumps({"kind": kind, "format_version": version, "content": content})
    with atomic_path(path, durable=durable) as partial, partial.open("wb") as file:
        np.savez(
            file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **arrays
        )


def read_archive(
    path: StrPath, kind: str, version: int
) -> tuple[Any, dict[str, NDArray[Any]], int]:
    """Read the content, arrays and format version that `write_archive` stored.

    Nothing is unpickled, and every checksum is verified.
    """
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                members = cast(zipfile.ZipFile, archive.zip).infolist()
                if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_ARCHIVE_BYTES >> 30} GiB, the limit")
                header = json.loads(archive["header"].tobytes())
                found = header["kind"], int(header["format_version"])
                arrays = {name: archive[name] for name in archive.files if name != "header"}
                content = header["content"]
        except (
            zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, AttributeError,
            EOFError, OSError, RuntimeError, MemoryError,
        ) as error:  # fmt: skip
            raise InputError(f"{path}: damaged, or not a saved {kind} ({error})") from error
    _check_format(path, kind, version, *found)
    return content, arrays, found[1]


def read_result(path: StrPath, kind: str, newest: int) -> dict[str, Any]:
    """Read a saved result's JSON, checking its kind and format version."""
    try:
        content = json.loads(Path(path).read_text(encoding="utf-8"))
        found = content.pop("kind"), int(content.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: damaged, or not a saved {kind} ({error})") from error
    _check_format(path, kind, newest, *found)
    return content


def _check_format(path: StrPath, kind: str, newest: int, found_kind: Any, version: int) -> None:
    if found_kind != kind:
        raise InputError(f"{path}: not a saved {kind}; it holds {found_kind}")
    if version > newest:
        raise InputError(
            f"{path}: written by a newer actionboe (format {version}; "
            f"this one reads up to {newest}). Upgrade actionboe"
        )
