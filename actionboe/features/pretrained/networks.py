"""A frozen, pretrained image model. Only this file knows of PyTorch, and only once it is used."""

import inspect
import threading
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError

PICTURE_HEIGHT = 224
_WIDEST = 2 * PICTURE_HEIGHT  # attention is quadratic, so panoramas are cropped
_loading = threading.Lock()


def check_backbone(name: Any) -> None:
    """Refuse what is not a model's name, or any name where the extra is not installed."""
    if not isinstance(name, str) or not name:
        raise InputError(
            f"backbone must be a model's name, such as facebook/dinov2-small; got {name!r}"
        )
    if not all(map(find_spec, ("torch", "transformers"))):
        raise InputError(
            f"the backbone {name} needs PyTorch and Transformers: in the actionboe checkout, run "
            'pip install ".[backbone]"'
        )


def model_files(name: str | None) -> tuple[Any, ...]:
    """Identify the files of a model that is given as a folder, since those may be replaced."""
    folder = Path(name or "").resolve()
    files = sorted(folder.glob("*.*")) if name and folder.is_dir() else []
    return tuple((str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files)


def image_model(name: str) -> "ImageModel":
    """Load a model by its name on huggingface.co or its folder, once."""
    check_backbone(name)
    with _loading:
        return _load(name, model_files(name))


@lru_cache(maxsize=2)
def _load(name: str, files: Any) -> "ImageModel":
    return ImageModel(name)


class ImageModel:
    """A vision transformer or convolutional network that Transformers can load."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModel, ImageProcessingMixin

        try:
            settings, _ = ImageProcessingMixin.get_image_processor_dict(name)
            # Neither the model's own code nor pickled weights are ever run.
            self._model = AutoModel.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True
            )
            self._mean, self._std = (
                np.array(settings[k], np.float32) for k in ("image_mean", "image_std")
            )
        except (OSError, ValueError, KeyError, ImportError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{name}: cannot be loaded as an image model ({cause})") from error
        self._model.float().eval()
        self._patch = getattr(self._model.config, "patch_size", 1)
        option = "interpolate_pos_encoding"
        self._options = (
            {option: True} if option in inspect.signature(self._model.forward).parameters else {}
        )

    def describe(self, picture: NDArray[np.uint8]) -> tuple[Floats, Floats, Floats]:
        """Describe an RGB picture.

        Returns a vector for the whole, one for each patch, and the patches' centres as (y, x)
        shares of the picture.
        """
        import torch

        size = np.array(picture.shape[:2])
        kept = np.maximum(np.minimum(size, _WIDEST) // self._patch, 1) * self._patch
        top, left = corner = np.maximum(size - kept, 0) // 2
        pixels = (
            picture[top : top + kept[0], left : left + kept[1]] / np.float32(255) - self._mean
        ) / self._std
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # clips already run side by side, and sums must not vary
        try:
            with torch.inference_mode():
                batch = torch.from_numpy(pixels).permute(2, 0, 1)[None]
                states = (
                    self._model(pixel_values=batch, **self._options).last_hidden_state[0].numpy()
                )
        finally:
            torch.set_num_threads(threads)
        if states.ndim == 3:  # a convolutional network's (channels, y, x)
            grid, patches = np.array(states.shape[1:]), states.reshape(len(states), -1).T
            whole = patches.mean(axis=0)
        else:
            grid = kept // self._patch
            whole, patches = states[0], states[-grid.prod() :]
        centres = (corner + (np.indices(tuple(grid)).reshape(2, -1).T + 0.5) * kept / grid) / size
        return whole, patches, centres.astype(np.float32)
