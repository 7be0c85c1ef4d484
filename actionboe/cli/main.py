"""How a command starts and ends. Nothing heavy is imported until it runs."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from actionboe.cli.grammar import build_parser
from actionboe.cli.messages import say
from actionboe.core.errors import InputError


class _Terminated(KeyboardInterrupt):
    """A signal to end, which is handled as Ctrl-C is. Its argument is the signal's number."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = build_parser().parse_args(arguments)
    try:
        from actionboe.cli.commands import run

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            status = run(options) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except InputError as error:
        say("error", error)
    except MemoryError as error:
        say("error", f"out of memory. {error}")
    except KeyboardInterrupt as interrupt:
        say("interrupted", "finished work is kept")
        return 128 + (interrupt.args[0] if isinstance(interrupt, _Terminated) else signal.SIGINT)
    return 1


def _terminate(number: int, _: Any) -> NoReturn:
    signal.signal(
        number, signal.SIG_IGN
    )  # timeout and schedulers signal twice; let results be saved
    raise _Terminated(number)


def console() -> NoReturn:
    """Run as a program."""
    # We never give BLAS more than a thread, and its idle ones would spin while libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(2000, 10, 100)  # full collections while libraries load find nothing
    encoding = None if sys.stdout.isatty() else "utf-8"  # Windows would use its code page
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    status = main()
    if status > 128:  # do not wait for threads that are deep in a library call
        from actionboe.core.outputs import discard_unfinished

        with suppress(OSError):
            sys.stdout.flush()
        discard_unfinished()
        os._exit(status)
    gc.freeze()  # nor need the last collection look at them
    sys.exit(status)
