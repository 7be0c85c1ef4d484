"""The one decorator that compiles kernels."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    """Numba's cache of compiled code, except that a full disk is no reason to fail."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    fastmath: set[str] | None = None,
    allocates: bool = False,
    inline: bool = False,
) -> Any:
    """Compile `function` on first call: serial, free of the GIL and cached on disk.

    Kernels get their buffers from the caller, which spares them Numba's reference counts: those
    cost more than a row of pixels does. One that creates arrays must say `allocates`.
    """
    if function is None:
        return partial(kernel, fastmath=fastmath, allocates=allocates, inline=inline)
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": fastmath or False,
        "forceinline": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = _Cache(function)  # what cache=True does, with our kind of cache
    return compiled
