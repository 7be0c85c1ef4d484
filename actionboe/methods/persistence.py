"""Saved models: arrays plus JSON that names only this package's own classes."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from actionboe.core.errors import InputError
from actionboe.core.fingerprint import RUNTIME_PARAMETERS
from actionboe.core.stage import Stage
from actionboe.core.storage import StrPath, read_archive, write_archive

FORMAT_VERSION = 2


def save_model(model: Stage, path: StrPath) -> None:
    """Write a fitted estimator to an ``.npz`` file, atomically."""
    arrays: dict[str, Any] = {}
    content = {"actionboe": _package().__version__, "model": _encode(model, arrays)}
    write_archive(path, "model", FORMAT_VERSION, content, arrays)


def load_model(path: StrPath, *, function: Any = None) -> Any:
    """Read a saved model. No code in the file is run.

    Parameters
    ----------
    path : path-like
    function : callable, optional
        For a model trained with `CustomFeatures`: the function again, since code is not saved.

    Raises
    ------
    InputError
        If the file is damaged, from a newer version, or not a model.
    """
    content, arrays, version = read_archive(path, "model", FORMAT_VERSION)
    try:
        model = _decode(content["model"], arrays, version, function)
        if not isinstance(model, Stage):
            raise TypeError("it holds no estimator")
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not a saved model ({error!r})") from error
    return model


def _package() -> Any:
    return import_module(__name__.partition(".")[0])


def _public_class(name: str) -> Any:
    """Classes are stored by public name, which outlasts any move between files."""
    kind = getattr(_package(), name) if name in _package().__all__ else None
    return kind if isinstance(kind, type) and issubclass(kind, Stage) else None


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        name = next((n for n, array in arrays.items() if array is value), f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if sparse.issparse(value):
        rows = value.tocsr()
        return {"sparse": _encode([(rows.data, rows.indices, rows.indptr), rows.shape], arrays)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
    if _public_class(type(value).__name__) is type(value) and is_dataclass(value):
        parameters = [f.name for f in fields(value) if f.name not in RUNTIME_PARAMETERS]
        learned = [name for name in vars(value) if _is_learned(name)]
        return {
            "class": type(value).__name__,
            "parameters": {name: _encode(getattr(value, name), arrays) for name in parameters},
            "learned": {name: _encode(getattr(value, name), arrays) for name in learned},
        }
    if callable(value) and not hasattr(value, "get_params"):
        return {"function": getattr(value, "__name__", "")}
    raise InputError(
        f"cannot save a {type(value).__name__}: a model file holds only actionboe's own stages, "
        "so that loading it runs no code"
    )


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _decode(value: Any, arrays: dict[str, Any], version: int, function: Any) -> Any:
    def decode(item: Any) -> Any:
        return _decode(item, arrays, version, function)

    match value:
        case list():
            return [decode(item) for item in value]
        case {"array": name}:
            return arrays[name]
        case {"sparse": parts}:
            matrix = sparse.csr_array(*decode(parts))
            matrix.check_format(full_check=True)
            return matrix
        case {"tuple": items}:
            return tuple(decode(items))
        case {"dict": pairs}:
            return dict(decode(pairs))
        case {"function": _}:
            return function
        case {"class": name, "parameters": parameters, "learned": learned}:
            kind = _public_class(name)
            if (
                kind is None
                or set(parameters) & set(RUNTIME_PARAMETERS)
                or not all(map(_is_learned, learned))
            ):
                raise ValueError(f"it holds a {name!r} that this version did not write")
            parameters, learned = (
                {key: decode(item) for key, item in each.items()} for each in (parameters, learned)
            )
            if version < FORMAT_VERSION:
                kind._upgrade(version, parameters, learned)
            stage = kind(**parameters)
            vars(stage).update(learned)
            return stage
        case dict():
            raise ValueError(f"it holds an unknown entry {list(value)}")
    return value
