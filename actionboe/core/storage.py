"""The formats of results, models and cached features, and reading them when they are damaged."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, atomic_path, output_path

MAX_ARCHIVE_BYTES = 16 * 2**30
Result = TypeVar("Result")


def write_json(path: StrPath, content: Any, *, overwrite: bool = False) -> None:
    """Write a result as JSON. NumPy values become plain ones, and anything else its text."""
    text = json.dumps(content, indent=1, ensure_ascii=False, default=plain_value)
    with output_path(path, overwrite=overwrite) as partial:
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
    overwrite: bool = False,
    durable: bool = True,
) -> None:
    """Store arrays plus JSON as an ``.npz`` file.

    One that is not `durable` can be made again: it replaces any file, and waits for no disk.
    """
    header = json.dumps(
        {"kind": kind, "format_version": version, "content": content, "n_arrays": len(arrays)}
    )
    place = (
        output_path(path, overwrite=overwrite, kind="model" if kind == "model" else "result")
        if durable
        else atomic_path(path, durable=False)
    )
    with place as partial, partial.open("wb") as file:
        np.savez(
            file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **arrays
        )


def read_archive(
    path: StrPath, kind: str, version: int
) -> tuple[Any, dict[str, NDArray[Any]], int]:
    """Read the content, arrays and format version that `write_archive` stored.

    Nothing is unpickled, and every checksum is verified.
    """
    with (
        Path(path).open("rb") as file,
        reporting_damage(path, kind),
        np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
    ):
        members = cast(zipfile.ZipFile, archive.zip)
        if sum(member.file_size for member in members.infolist()) > MAX_ARCHIVE_BYTES:
            raise ValueError(f"it unpacks to over {MAX_ARCHIVE_BYTES >> 30} GiB, the limit")
        arrays = {name.removesuffix(".npy"): _array(members, name) for name in members.namelist()}
        header = json.loads(arrays.pop("header").tobytes())
        found = header["kind"], int(header["format_version"])
        content = header["content"]
        if len(arrays) != header.get("n_arrays", len(arrays)):  # no checksum covers a zip's index
            raise ValueError("arrays are missing")
    _check_format(path, kind, version, *found)
    return content, arrays, found[1]


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is verified only at the end
            raise ValueError(f"{name} is longer than it says")
    return array


def write_result(
    path: StrPath, kind: str, version: int, content: Mapping[str, Any], *, overwrite: bool = False
) -> None:
    """Write a result as JSON, under the kind and format version that `read_result` checks."""
    write_json(path, {"kind": kind, "format_version": version, **content}, overwrite=overwrite)


def read_result(path: StrPath, kind: str, newest: int) -> dict[str, Any]:
    """Read a saved result's JSON, checking its kind and format version."""
    data = Path(path).read_bytes()
    with reporting_damage(path, kind):
        content = json.loads(data)
        found = content.pop("kind"), int(content.pop("format_version"))
    _check_format(path, kind, newest, *found)
    return content


@contextmanager
def reporting_damage(path: StrPath, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong while a stored file is taken apart into one line about that file.

    One flipped bit can make a parser raise nearly anything, from SyntaxError to MemoryError.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) and str(error).startswith(f"{path}:"):
            raise
        cause = f"no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path}: damaged, or not a saved {kind} ({cause[:200]})") from error


def restored(result: type[Result], content: Mapping[str, Any]) -> Result:
    """Make a dataclass from its fields as JSON holds them. Call it inside `reporting_damage`.

    Each value must fit its annotation, and the result must print.
    """
    hints = get_type_hints(result)
    made = result(**{name: _typed(name, value, hints[name]) for name, value in content.items()})
    repr(made)
    return made


def _typed(name: str, value: Any, hint: Any) -> Any:
    shape, parts = get_origin(hint) or hint, get_args(hint)
    if shape in (Union, UnionType):
        for part in parts:
            with suppress(TypeError):
                return _typed(name, value, part)
    elif shape is tuple and isinstance(value, list | tuple):
        parts = parts[:1] * len(value) if ... in parts else parts
        return tuple(_typed(name, *pair) for pair in zip(value, parts, strict=True))
    elif shape is list and isinstance(value, list):
        return [_typed(name, item, parts[0]) for item in value]
    elif shape is dict and isinstance(value, dict):
        return {key: _typed(name, item, parts[1]) for key, item in value.items()}
    elif isinstance(hint, type) and is_dataclass(hint) and isinstance(value, dict):
        return restored(hint, value)
    elif shape is Any or isinstance(value, int | float if shape is float else shape):
        return value
    raise TypeError(f"{name} cannot hold {value!r:.40}")


def _check_format(path: StrPath, kind: str, newest: int, found_kind: Any, version: int) -> None:
    if found_kind != kind:
        raise InputError(f"{path}: not a saved {kind}; it holds {found_kind}")
    if version > newest:
        raise InputError(
            f"{path}: written by a newer actionboe (format {version}; "
            f"this one reads up to {newest}). Upgrade actionboe"
        )
