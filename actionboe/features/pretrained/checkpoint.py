"""A pretrained model's files: finding, reading and fingerprinting them, without PyTorch."""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError, check_number
from actionboe.core.progress import is_watched
from actionboe.features.pretrained.families import FAMILIES, Family

RECOMMENDED = "microsoft/xclip-base-patch32"
MAX_SIDE = 1024
_CONFIG = "config.json"
_PREPROCESSING = (
    "preprocessor_config.json",
    "video_preprocessor_config.json",
    "processor_config.json",
)
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_BOOKKEEPING = ("transformers_version", "_name_or_path")
_reading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Everything that is read of a model. No other file in its folder has any effect.

    Attributes
    ----------
    name : str
    family : Family
    config, preprocessing : dict
        The architecture's settings, and those of its image processor.
    weights : list of Path
    fingerprint : str
        A hash of the weights and both sets of settings, wherever the files lie.
    """

    name: str
    family: Family
    config: dict[str, Any]
    preprocessing: dict[str, Any]
    weights: list[Path]
    fingerprint: str

    def picture_size(self) -> tuple[int, int]:
        """The height and width of the pictures that the model's own processor hands it."""
        is_cropped = self.preprocessing.get("do_center_crop", True)
        size = is_cropped and self.preprocessing.get("crop_size")
        return height_and_width(size or self.preprocessing.get("size") or 224)

    def normalisation(self, *, plain: bool = False) -> tuple[Floats, Floats]:
        """The factor and the offset that turn each colour's bytes into the model's input.

        `plain` heeds only the mean and the deviation, whatever else the processor does.
        """
        settings = {} if plain else self.preprocessing
        factor, offset = 1.0, 0.0
        if settings.get("do_rescale", True):
            factor = settings.get("rescale_factor", 1 / 255)
            offset = -1.0 if settings.get("offset") or settings.get("rescale_offset") else 0.0
        mean, deviation = np.zeros(3), np.ones(3)
        if settings.get("do_normalize", True):
            mean += self.preprocessing["image_mean"]
            deviation *= self.preprocessing["image_std"]
        if settings.get("include_top"):  # EfficientNet divides twice
            deviation *= self.preprocessing["image_std"]
        if not (np.isfinite(mean).all() and (deviation > 0).all() and 0 < factor < np.inf):
            raise ValueError("its image_mean, image_std or rescale_factor is out of range")
        scaled = np.array([factor / deviation, (offset - mean) / deviation], np.float32)
        return scaled[0], scaled[1]


def height_and_width(size: Any) -> tuple[int, int]:
    """Read a picture's size in any of the forms that configurations give it in."""
    if isinstance(size, dict):
        size = size.get("shortest_edge") or (size["height"], size["width"])
    height, width = size if isinstance(size, list | tuple) else (size, size)
    for side in (height, width):
        check_number("its pictures' size", side, 1, MAX_SIDE, whole=True)
    return height, width


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn whatever a model's files make the libraries raise into one line."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        if isinstance(error, KeyError):
            cause = f"its configuration lacks {cause}"
        raise InputError(f"{name}: cannot be used as a backbone ({cause})") from error


def open_checkpoint(name: Any) -> Checkpoint:
    """Read a model from its folder, or by its name on huggingface.co.

    The same object comes back for as long as the files stay as they are.
    """
    if not isinstance(name, str | PathLike) or not name:
        raise InputError(f"backbone must be a model's name, such as {RECOMMENDED}; got {name!r}")
    name = str(name)
    if not all(map(find_spec, ("torch", "transformers"))):
        raise InputError(
            f"the backbone {name} needs PyTorch and Transformers: in the actionboe checkout, run "
            'pip install ".[backbone]"'
        )
    with _reading, refusing(name):
        folder = Path(name).expanduser() if is_folder(name) else _from_hub(name)
        if not folder.is_dir():
            raise ValueError("there is no such folder")
        files = [folder / _CONFIG, *_matching(folder, (*_PREPROCESSING, *_WEIGHTS))]
        # Copying can preserve a file's size and modification time, but not its change time.
        stats = [file.stat() for file in files if file.exists()]
        return _read(name, folder, tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats))


def is_folder(name: str | PathLike[str]) -> bool:
    """Whether a backbone is given as a folder, which may have gone, and not by a hub's name."""
    path = Path(name).expanduser()
    return path.is_dir() or path.is_absolute() or len(path.parts) > 2 or str(name).startswith(".")


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [file for pattern in patterns for file in sorted(folder.glob(pattern))]


@lru_cache(maxsize=16)
def _read(name: str, folder: Path, stamps: Any) -> Checkpoint:
    family, config, preprocessing = _settings(folder)
    weights = _matching(folder, _WEIGHTS[:1]) or _matching(folder, _WEIGHTS[1:])
    if not weights:
        raise ValueError("it has no model.safetensors; pickled weights could run code")
    whole = hashlib.sha256(json.dumps([config, preprocessing], sort_keys=True).encode())
    for file in weights:
        with file.open("rb") as stream:
            whole.update(hashlib.file_digest(stream, "sha256").digest())
    checkpoint = Checkpoint(name, family, config, preprocessing, weights, whole.hexdigest()[:32])
    checkpoint.picture_size(), checkpoint.normalisation()  # refuse bad settings before any work
    return checkpoint


def _settings(folder: Path) -> tuple[Family, dict[str, Any], dict[str, Any]]:
    """Read a model's family, configuration and preprocessing, or refuse it."""
    if not (folder / _CONFIG).is_file():
        raise ValueError(f"it has no {_CONFIG}")
    config = _read_settings(folder / _CONFIG)
    kind = str(config.get("model_type", "not given"))
    family = FAMILIES.get(kind.removesuffix("_vision_model"))
    if family is None:
        raise ValueError(f"its type, {kind}, is not one of {', '.join(sorted(FAMILIES))}")
    if config.get("quantization_config"):
        raise ValueError("its weights are quantised")
    if config.get("auto_map"):
        raise ValueError("it asks for code of its own, which is never run")
    files = _matching(folder, _PREPROCESSING)
    if not files:
        raise ValueError(f"it has no {_PREPROCESSING[0]}")
    preprocessing = _read_settings(files[0])
    return (
        family,
        config.get("vision_config_dict") or config.get("vision_config", config),
        preprocessing.get("image_processor") or preprocessing.get("video_processor", preprocessing),
    )


def _read_settings(file: Path) -> dict[str, Any]:
    def tidy(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in _BOOKKEEPING}

    return dict(json.loads(file.read_bytes(), object_hook=tidy))


def _from_hub(name: str) -> Path:
    """Prefer the copy at hand, which needs no network and does not change under saved models."""
    from huggingface_hub import try_to_load_from_cache

    files = [try_to_load_from_cache(name, f) for f in (_CONFIG, _PREPROCESSING[0], _WEIGHTS[0])]
    is_at_hand = all(isinstance(file, str) for file in files)
    return Path(str(files[0])).parent if is_at_hand else _download(name)


@cache
def _download(name: str) -> Path:
    from huggingface_hub import logging, snapshot_download, utils

    bars = nullcontext() if is_watched() else utils.disable_progress_bars()
    with quiet(logging), bars:
        try:
            folder = Path(snapshot_download(name, allow_patterns=[_CONFIG, *_PREPROCESSING]))
        except OSError as error:
            reply = str(error).strip().partition("\n")[0]
            raise OSError(
                f"it is no folder, and huggingface.co did not give it: {reply}"
            ) from error
        _settings(folder)  # the weights of a model that will be refused are not fetched
        return Path(snapshot_download(name, allow_patterns=[_CONFIG, *_PREPROCESSING, *_WEIGHTS]))


@contextmanager
def quiet(logging: Any) -> Iterator[None]:
    """Hold back the notices of a Hugging Face library, given its logging module."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
