"""Saved models: arrays plus JSON that names only this package's own classes."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

import actionboe
from actionboe.core.docstrings import borrows
from actionboe.core.errors import FunctionError, InputError
from actionboe.core.fingerprint import RUNTIME_PARAMETERS
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.stage import Stage
from actionboe.core.storage import read_archive, reporting_damage, write_archive
from actionboe.features.pretrained.checkpoint import is_folder
from actionboe.features.pretrained.folders import find_folder, note_folder

FORMAT_VERSION = 2


@borrows(check_output)
def save_model(model: Stage, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a fitted estimator to an ``.npz`` file, atomically.

    Parameters
    ----------
    path : path-like
        Where to write. An earlier model there is replaced.
    """
    stored, arrays = as_stored(model)
    content = {"actionboe": actionboe.__version__, "model": stored}
    write_archive(path, "model", FORMAT_VERSION, content, arrays, overwrite=overwrite)


def as_stored(value: Any) -> tuple[Any, dict[str, Any]]:
    """Give stages, arrays and plain values as the JSON content and arrays of a model file."""
    writer = _Writer()
    return writer.encode(value), writer.arrays


def from_stored(content: Any, arrays: dict[str, Any]) -> Any:
    """Rebuild what `as_stored` gave, if it held no function and no backbone."""
    return _Reader(arrays, FORMAT_VERSION, {}, "", None).decode(content)


def model_digest(model: Stage) -> str:
    """Name what a fitted model is: the same before it is saved and after it is loaded."""
    stored, arrays = as_stored(model)

    def checksum(mention: re.Match[str]) -> str:
        array = arrays[mention[1]]
        return f"{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"

    text = re.sub(r'\{"array": "(array\d+)"\}', checksum, json.dumps(stored))
    return hashlib.sha256(text.encode()).hexdigest()


def load_model(path: StrPath, *, function: Any = None, backbone: StrPath | None = None) -> Any:
    """Read a saved method or detector. No code in the file is run.

    Parameters
    ----------
    path : path-like
        The ``.npz`` file.
    function : callable or dict
        For a model trained with a function of yours: that function again, since code is not saved.
        Give several by their own names or their parameters', as in ``{"cornerness": f}``.
    backbone : path-like
        The folder of the model's backbone, which must hold the same weights. It is needed only
        if the folder has moved, and is not beside the model.

    Returns
    -------
    Method or BoutDetector

    Raises
    ------
    InputError
        If the file is damaged, from a newer version, or not a model.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=3, actions=("jump", "wave"))
    >>> ab.DenseFisher().fit(data).save("model.npz")
    >>> ab.load_model("model.npz").predict([ab.demo_clip("wave", person=7)]).tolist()
    ['wave']
    """
    content, arrays, version = read_archive(path, "model", FORMAT_VERSION)
    with reporting_damage(path, "model"):
        functions = _match_functions(path, _function_slots(content["model"]), function)
        model = _Reader(arrays, version, functions, path, backbone).decode(content["model"])
        if not isinstance(model, Stage):
            raise TypeError("it holds no estimator")
    return model


class MissingFunction:
    """Stands where a loaded model had a user's function, which may be needed only to train."""

    def __init__(self, name: str, parameter: str) -> None:
        self.__name__, self._parameter = name, parameter

    def __call__(self, *_: Any) -> NoReturn:
        raise FunctionError(
            f"this model needs your function {self.__name__} as its {self._parameter}, and code is "
            "not saved: use load_model(path, function=...)"
        )


def _function_key(entry: Mapping[str, Any]) -> tuple[str, int]:
    return entry["function"], entry.get("number", 0)


def _function_slots(value: Any, parameter: str = "") -> dict[tuple[str, int], set[str]]:
    """Find the user's functions that a stored model names, with the parameters that hold each."""
    if isinstance(value, dict) and isinstance(value.get("function"), str):
        return {_function_key(value): {parameter}}
    items = value.items() if isinstance(value, dict) else ()
    slots: dict[tuple[str, int], set[str]] = {}
    for name, item in [(parameter, each) for each in value] if isinstance(value, list) else items:
        for key, parameters in _function_slots(item, name).items():
            slots.setdefault(key, set()).update(parameters)
    return slots


def _match_functions(path: StrPath, slots: dict[Any, set[str]], given: Any) -> dict[Any, Any]:
    if given is None or not slots:
        given = {}
    elif not isinstance(given, Mapping):
        name = next(iter(slots))[0] if len(slots) == 1 else getattr(given, "__name__", "")
        given = {name: given}
    matched = {key: MissingFunction(key[0], min(names)) for key, names in slots.items()}
    for name, function in given.items():
        keys = [key for key, parameters in slots.items() if name in (key[0], *parameters)]
        if len(keys) != 1 or not callable(function):
            wanted = ", ".join(f"{min(names)!r}: {key[0]}" for key, names in slots.items())
            raise InputError(f"{path}: give its functions by name, as function={{{wanted}}}")
        matched[keys[0]] = function
    return matched


def _public_class(name: str) -> Any:
    """Classes are stored by public name, which outlasts any move between files."""
    kind = getattr(actionboe, name) if name in actionboe.__all__ else None  # type: ignore[attr-defined]
    return kind if isinstance(kind, type) and issubclass(kind, Stage) else None


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@dataclass
class _Writer:
    arrays: dict[str, Any] = field(default_factory=dict)
    functions: list[Any] = field(default_factory=list)

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            known = (name for name, array in self.arrays.items() if array is value)
            self.arrays[name := next(known, f"array{len(self.arrays)}")] = value
            return {"array": name}
        if sparse.issparse(value):
            rows = value.tocsr()
            return {"sparse": self.encode([(rows.data, rows.indices, rows.indptr), rows.shape])}
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple | range):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if _public_class(type(value).__name__) is type(value) and is_dataclass(value):
            names = [f.name for f in fields(value) if f.name not in RUNTIME_PARAMETERS]
            parameters = {name: getattr(value, name) for name in names}
            if parameters.get("backbone") and is_folder(parameters["backbone"]):
                parameters["backbone"] = note_folder(parameters["backbone"])  # and not its path
            learned = [name for name in vars(value) if _is_learned(name)]
            return {
                "class": type(value).__name__,
                "parameters": {name: self.encode(item) for name, item in parameters.items()},
                "learned": {name: self.encode(getattr(value, name)) for name in learned},
            }
        if callable(value) and not hasattr(value, "get_params"):
            # Cloning copies a partial or a callable object, so those are told apart by kind alone.
            identity = value if hasattr(value, "__name__") else getattr(value, "func", type(value))
            if identity not in self.functions:
                self.functions.append(identity)
            return {"function": identity.__name__, "number": self.functions.index(identity)}
        raise InputError(
            f"cannot save a {type(value).__name__}: a model file holds only actionboe's own "
            "stages, so that loading it runs no code"
        )


@dataclass
class _Reader:
    arrays: dict[str, Any]
    version: int
    functions: dict[Any, Any]
    path: StrPath
    backbone: StrPath | None

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"array": name}:
                return self.arrays[name]
            case {"sparse": parts}:
                matrix = sparse.csr_array(*self.decode(parts))
                matrix.check_format(full_check=True)
                return matrix
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"function": _}:
                return self.functions[_function_key(value)]
            case {"class": name, "parameters": parameters, "learned": learned}:
                return self._stage(name, parameters, learned)
            case dict():
                raise ValueError(f"it holds an unknown entry {list(value)}")
        return value

    def _stage(self, name: str, parameters: dict[str, Any], learned: dict[str, Any]) -> Stage:
        kind = _public_class(name)
        is_ours = set(parameters).isdisjoint(RUNTIME_PARAMETERS) and all(map(_is_learned, learned))
        if kind is None or not is_ours:
            raise ValueError(f"it holds a {name!r} that this version did not write")
        parameters, learned = (
            {key: self.decode(item) for key, item in each.items()} for each in (parameters, learned)
        )
        if parameters.get("backbone") and self.backbone is not None:
            parameters["backbone"] = str(self.backbone)
        elif isinstance(parameters.get("backbone"), list):
            name, fingerprint = parameters["backbone"]
            parameters["backbone"] = find_folder(name, fingerprint, self.path)
        if self.version < FORMAT_VERSION:
            kind._upgrade(self.version, parameters, learned)
        stage = kind(**parameters)
        vars(stage).update(learned)
        return stage
