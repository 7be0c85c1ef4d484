"""The command line's grammar, and how it ends. Nothing heavy is imported until a command runs."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from actionboe.cli.grammar import build_parser
from actionboe.cli.messages import say
from actionboe.core.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = build_parser().parse_args(arguments)
    try:
        from actionboe.cli.commands import run

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            return run(options) or 0
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except InputError as error:
        say("error", error)
    except MemoryError as error:
        say("error", f"out of memory. {error}")
    except KeyboardInterrupt:
        say("interrupted", "finished work is kept")
        return 130
    return 1


def console() -> NoReturn:
    """Run as a program."""
    # We never give BLAS more than a thread, and its idle ones would spin while libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(2000, 10, 100)  # full collections while libraries load find nothing
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = main()
    if status == 130:  # do not wait for threads that are deep in a library call
        sys.stdout.flush()
        os._exit(status)
    gc.freeze()  # nor need the last one look at them
    sys.exit(status)
