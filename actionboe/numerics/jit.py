"""The one decorator that compiles kernels."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

import numba
from numba.core.caching import FunctionCache

from actionboe.core.fingerprint import fingerprint

_kernels: WeakSet[Any] = WeakSet()
_last_checked: str | None = None


class _Cache(FunctionCache):
    """Numba's cache of compiled code, kept true to everything that a kernel calls or reads.

    Numba's own notices edits only to the kernel's file. Nor is a full disk a reason to fail.
    """

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self._compiled, self.code = compiled, compiled.__code__
        self.compiled_from: str | None = None

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), self.compiled_from

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self.compiled_from = fingerprint(self._compiled)
        return self.compiled_from and super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            if self.compiled_from:
                super().save_overload(sig, data)


def forget_edited_kernels() -> None:
    """Have kernels compile again if what they call or read was replaced while Python runs."""
    global _last_checked
    for each in list(_kernels):
        if each.__code__ is not each._cache.code:  # where IPython's autoreload puts an edit
            each.py_func.__code__ = each._cache.code = each.__code__
    loaded = [each for each in list(_kernels) if each.overloads]
    together = fingerprint(loaded)  # one walk is quicker than many, and mostly settles it
    if together is None or together != _last_checked:
        for each in loaded:
            if fingerprint(each) != each._cache.compiled_from:
                each._reset_overloads()
        _last_checked = together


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
        compiled._cache = _Cache(compiled)  # what cache=True does, with our kind of cache
        _kernels.add(compiled)
    return compiled
