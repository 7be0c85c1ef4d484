"""Turning the options that commands share into methods, models and checked output paths."""

import errno
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from actionboe.core.errors import InputError
from actionboe.methods.catalogue import method_class


def cache_of(options: Namespace) -> Any:
    """The ``cache`` parameter that the options ask for."""
    return False if options.no_cache else options.cache or True


def method_of(options: Namespace) -> Any:
    """The unfitted method that ``--method`` and the options of a run ask for, without ``--set``."""
    return method_class(options.method)(
        skip_unreadable=options.skip_unreadable,
        random_state=options.seed,
        cache=cache_of(options),
        n_jobs=options.jobs,
    )


def refuse_settings(options: Namespace) -> None:
    """Stop a command that has no use for ``--set``, which it would otherwise ignore."""
    if options.set:
        raise InputError(f"{options.command} has no parameter {options.set[0][0]!r} to set")


def check_outputs(outputs: list[str | None], inputs: list[Any]) -> None:
    """Refuse, before any slow work, files that could not be written or would replace an input."""
    for output in filter(None, outputs):
        path = Path(output)
        if path.is_dir():
            raise InputError(f"{output}: is a folder; give a file's name")
        if path.is_file() and any(
            each and Path(each).exists() and path.samefile(each) for each in inputs
        ):
            raise InputError(f"{output}: is an input of this command, and would be overwritten")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        is_device = path.exists() and not path.is_file()
        if not (is_device or (folder.is_dir() and os.access(folder, os.W_OK))):
            raise OSError(errno.EACCES, f"cannot write in {folder}", output)


def names_apart(paths: list[Any]) -> list[str]:
    """Name an output file after each input, numbering those whose names would clash."""
    stems = [Path(path).stem for path in paths]
    is_unique = len({stem.casefold() for stem in stems}) == len(stems)
    return stems if is_unique else [f"{i + 1}-{stem}" for i, stem in enumerate(stems)]


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send distributable work to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask: in the checkout, run pip install ".[dask]"'
        ) from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
    with client, joblib.parallel_config(backend="dask"):
        yield
