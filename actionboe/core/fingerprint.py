"""Telling whether code is the same as when it made a result, so that the result may be reused.

The code that is loaded is what counts, and not the files: those may have been edited since, and
a function may have been replaced in a notebook. From an object, everything that it can reach is
followed: its class's methods, their constants, and the functions and globals that they name.
"""

import hashlib
import sys
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

RUNTIME_PARAMETERS = ("cache", "n_jobs")
"""Parameters that say how to run and change no result. Keys and saved models leave them out."""

_OURS = __name__.partition(".")[0]
_LIBRARIES = sys.stdlib_module_names | {
    "PIL", "av", "imageio", "joblib", "llvmlite", "matplotlib", "numba", "numpy", "pandas",
    "platformdirs", "scipy", "sklearn", "threadpoolctl", "torch", "tqdm", "transformers",
}  # fmt: skip
# These run and store work without changing it, and their globals change as they do.
_BYSTANDERS = {
    f"{_OURS}.{module}"
    for module in (
        "core.authorship", "core.drawing", "core.fingerprint", "core.outputs", "core.parallel",
        "core.progress", "core.storage", "features.cache", "numerics.jit",
    )
}  # fmt: skip
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, PurePath, np.generic)


class _UnknownError(Exception):
    """A user's code was reached. It may read anything, so nothing shows that it is the same."""


def fingerprint(value: Any) -> str | None:
    """Name the code and settings that `value` reaches, or return None if any is a user's."""
    walk = _Walk()
    try:
        walk.add(value)
    except (_UnknownError, RecursionError):
        return None
    return hashlib.sha256("\0".join(walk.words).encode(errors="replace")).hexdigest()[:40]


@lru_cache(maxsize=4096)
def _read_code(code: CodeType) -> tuple[str, list[str], list[str]]:
    """Return a digest of a function's instructions, the names in them, and our modules imported."""
    words, names = [code.co_code.hex(), repr(code.co_varnames)], list(code.co_names)
    imports = [name for name in names if name.startswith(f"{_OURS}.")]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            digest, inner_names, inner_imports = _read_code(constant)
            words, names, imports = [*words, digest], names + inner_names, imports + inner_imports
        else:  # a set's order differs between runs
            is_set = isinstance(constant, frozenset)
            words.append(repr(sorted(map(repr, constant)) if is_set else constant))
    return hashlib.sha256(repr([words, names]).encode()).hexdigest(), names, imports


class _Walk:
    def __init__(self) -> None:
        self.words: list[str] = []
        self._seen: dict[int, tuple[int, Any]] = {}
        self._pending: list[Any] = []

    def add(self, value: Any) -> None:
        self._value(value)
        while self._pending:
            definition = self._pending.pop()
            (self._class if isinstance(definition, type) else self._function)(definition)

    def _values(self, values: Any) -> None:
        self.words.append("(")
        for value in values:
            self._value(value)
        self.words.append(")")

    def _value(self, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self.words.append(repr(value))
        elif isinstance(value, type | FunctionType):
            if id(value) not in self._seen:
                self._seen[id(value)] = len(self._seen), value
                self._pending.append(value)
            self.words.append(f"#{self._seen[id(value)][0]}")
        elif isinstance(value, list | tuple):
            self._values(value)
        elif isinstance(value, dict):
            self._values(value.items())
        elif isinstance(value, set | frozenset):
            self._values(sorted(value, key=repr))
        elif isinstance(value, np.ndarray):
            content = (
                value.tolist()
                if value.dtype == object
                else hashlib.sha256(value.tobytes()).digest()
            )
            self._values([str(value.dtype), value.shape, content])
        elif isinstance(value, ModuleType):
            self._is_ours(value.__name__)
        else:
            self._values([type(value), *_contents(value)])

    def _is_ours(self, module: str) -> bool:
        """Say whether to follow a module. Note a library's version, and refuse a user's module."""
        package = module.partition(".")[0]
        if package != _OURS and package not in _LIBRARIES:
            raise _UnknownError
        if package != _OURS:
            self.words += [module, str(getattr(sys.modules.get(package), "__version__", ""))]
        return package == _OURS and module not in _BYSTANDERS

    def _class(self, kind: type) -> None:
        self.words.append(kind.__qualname__)
        if self._is_ours(kind.__module__):
            self._values(kind.__bases__)
            self._values(
                (name, member)
                for name, member in sorted(vars(kind).items())
                # Python and libraries keep notes of their own on a class; displays change nothing.
                if not name.startswith(("_repr_", "_abc_", "_sklearn_"))
                and (not name.startswith("__") or isinstance(member, FunctionType))
            )

    def _function(self, function: FunctionType) -> None:
        self.words.append(function.__qualname__)
        scope = function.__globals__
        if not self._is_ours(scope.get("__name__") or function.__module__ or ""):
            self._value(getattr(function, "__wrapped__", None))
            return
        digest, names, imports = _read_code(function.__code__)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        self._values([digest, function.__defaults__, function.__kwdefaults__, cells])
        modules = [*map(import_module, imports), *(scope.get(name) for name in names)]
        scopes = [scope] + [
            vars(module)
            for module in modules
            if isinstance(module, ModuleType) and module.__name__.startswith(f"{_OURS}.")
        ]
        # A module whose functions only stand for compiler code names its source in SOURCE_DIGEST.
        self._values(s[name] for s in scopes for name in (*names, "SOURCE_DIGEST") if name in s)


def settings_of(estimator: Any) -> dict[str, Any]:
    """An estimator's parameters, and whatever else its user has set on it, such as a method."""
    own = {k: v for k, v in vars(estimator).items() if not (k.startswith("_") or k.endswith("_"))}
    return own | estimator.get_params(deep=False)


def _contents(value: Any) -> list[Any]:
    """What, beside its class, decides how an object behaves."""
    if hasattr(value, "get_params"):
        return [
            item for item in sorted(settings_of(value).items()) if item[0] not in RUNTIME_PARAMETERS
        ]
    if hasattr(value, "py_func"):  # compiled by Numba
        return [value.py_func, sorted(value.targetoptions.items())]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if is_dataclass(value):
        return [getattr(value, each.name) for each in fields(value)]
    if isinstance(value, np.random.Generator | np.random.RandomState):
        raise _UnknownError
    # Decorated functions, patterns, ufuncs and dtypes; locks and the like have none of these.
    return [
        getattr(value, name, None) for name in ("__wrapped__", "func", "pattern", "__name__", "str")
    ]
