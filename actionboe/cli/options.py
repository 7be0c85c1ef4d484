"""Turning the options that commands share into methods, and noticing those that do nothing."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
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


def _given(options: Namespace, names: str) -> list[str]:
    return [f"--{n}" for n in names.split() if getattr(options, n.replace("-", "_"), None)]


def refuse_misplaced(options: Namespace) -> None:
    """Stop if an option would be passed over, and the result then be other than was asked for."""
    command, task = options.command, getattr(options, "task", None)
    rules = [
        (task == "classify", "group-by first-frame rater table-fps",
         "is for scored recordings, with --task detect"),
        (task == "detect", "protocol",
         "is for labelled clips; give the table a fold or split column"),
        (command == "detect" and not options.timeline, "truth",
         "is drawn on timelines; give --timeline DIR too"),
        (command == "detect" and options.recordings == ["-"], "output boris overlay truth",
         "needs a video file, and the stream is not kept"),
        (command == "figures" and not options.data, "protocol videos regions columns",
         "is for DATA, which is not given"),
        (command == "check" and not options.regions, "plot",
         "draws the regions; give --regions too"),
        (bool(_given(options, "protocol")), "folds",
         "and --protocol each say how to split the clips; give one of them"),
        (bool(_given(options, "raters")), "rater",
         "and --raters each choose raters; give one of them"),
    ]  # fmt: skip
    for applies, names, reason in rules:
        if applies and (given := _given(options, names)):
            raise InputError(f"{given[0]} {reason}")


def idle_options(options: Namespace) -> list[str]:
    """List the options that can change nothing here, which scripts may give to every command."""
    command = options.command
    rules = [
        (command in ("predict", "detect", "check"), "seed"),
        (command in ("detect", "check", "suggest"), "cache"),
        (
            command in ("detect", "check", "suggest"),
            "scheduler",
        ),
        (command == "detect" and not options.truth, "videos first-frame columns rater table-fps"),
        (command == "suggest" and not options.scored, "videos first-frame columns rater table-fps"),
        (command == "figures", "overwrite"),
        (command == "figures" and options.redraw, "seed cache scheduler quick"),
        (bool(_given(options, "no-cache")), "cache"),
    ]
    return sorted({name for applies, names in rules if applies for name in _given(options, names)})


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
