"""Writing example files again and again without ever replacing someone else's."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from actionboe.core.errors import InputError
from actionboe.core.storage import atomic_path

LEDGER = ".actionboe-checksums"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_own(folder: Path, *names: str) -> None:
    """Refuse names under `folder` that hold anything but what `own_file` wrote."""
    ledger = folder / LEDGER
    known = ledger.read_bytes() if ledger.is_file() else b""
    for path in (folder / name for name in names):
        if path.exists() and not (path.is_file() and _checksum(path).encode() in known):
            raise InputError(
                f"{path}: was not written by the demo, or was changed since; "
                "move it, or choose another folder"
            )


@contextmanager
def own_file(folder: Path, name: str) -> Iterator[Path]:
    """Like `atomic_path`, for a file that is new, or unchanged since this function wrote it."""
    check_own(folder, name)
    with atomic_path(folder / name, durable=False) as partial:
        yield partial
        with (folder / LEDGER).open("a") as ledger:
            print(_checksum(partial), file=ledger)
