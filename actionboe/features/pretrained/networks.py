"""Running a frozen pretrained model. PyTorch is imported only once one is used."""

import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError, check_number
from actionboe.features.pretrained.arithmetic import quickest_precision, replace_linear_layers
from actionboe.features.pretrained.checkpoint import (
    Checkpoint,
    height_and_width,
    quiet,
    refusing,
)

SNIPPET = 4
"""The moments that a video model describes at once."""
PLAIN_HEIGHT = 224
_WIDEST = 2 * PLAIN_HEIGHT  # attention is quadratic, so plain panoramas are cropped
_UNUSED = ("pooler.", "mask_token")  # checkpoints may lack these
_loading = threading.Lock()


class Description(NamedTuple):
    """What a model makes of some moments.

    Attributes
    ----------
    whole : ndarray of shape (moments, d)
    patches : ndarray of shape (moments, n, d)
    centres : ndarray of shape (n, 2)
        The patches' (y, x), as shares of the picture.
    """

    whole: Floats
    patches: Floats
    centres: Floats


def load_network(checkpoint: Checkpoint, precision: str = "auto", plain: bool = False) -> "Network":
    """Load a model once, however many threads ask, or raise why it cannot be used."""
    with _loading:
        network = _load(checkpoint, precision, plain)
    if isinstance(network, str):
        raise InputError(network)
    return network


@lru_cache(maxsize=2)
def _load(checkpoint: Checkpoint, precision: str, plain: bool) -> "Network | str":
    try:
        with refusing(checkpoint.name):
            return Network(checkpoint, precision, plain)
    except InputError as error:  # remembered, or every clip would try again
        return str(error)


class Network:
    """An image or video model, ready to describe RGB pictures.

    Parameters
    ----------
    checkpoint : Checkpoint
    precision : {"auto", "float32", "bfloat16", "int8"}
    plain : bool
        Keep the pictures' size and shape, and take the first token for the whole.

    Attributes
    ----------
    n_frames : int
        The pictures that `describe` takes: one for an image model.
    length : int
        The length of its vectors.
    """

    def __init__(self, checkpoint: Checkpoint, precision: str, plain: bool) -> None:
        import torch

        if precision == "auto":
            precision = quickest_precision(checkpoint)
        self._dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        self._family, self._plain = checkpoint.family, plain
        self._model = _build(checkpoint, self._dtype)
        replace_linear_layers(self._model, precision)
        config = self._model.config
        self.n_frames = config.num_frames if self._family.time else 1
        self._factor, self._offset = checkpoint.normalisation(plain=plain)
        self._patch = np.broadcast_to(_patch_size(config), 2)
        self._size = checkpoint.picture_size()
        if not self._family.any_size:
            self._size = height_and_width(config.image_size)
        option = "interpolate_pos_encoding"
        has_option = option in inspect.signature(self._model.forward).parameters
        self._options = {option: True} if plain and has_option else {}
        # A trial run refuses at once what would fail on every clip.
        blank = np.zeros((self.n_frames, PLAIN_HEIGHT, PLAIN_HEIGHT, 3), np.uint8)
        patches = self.describe(blank).patches
        if not np.isfinite(patches).all():
            raise ValueError("it gives NaN or infinity")
        self.length = patches.shape[2]

    def describe(self, pictures: NDArray[np.uint8]) -> Description:
        """Describe pictures of shape (`n_frames`, y, x, 3): one moment, or `SNIPPET` of a video.

        Nothing is batched with them, so the result is the same whatever else is being described.
        """
        import torch

        full = np.array(pictures.shape[1:3])
        kept = full
        if self._plain:
            kept = np.maximum(np.minimum(full, _WIDEST) // self._patch, 1) * self._patch
        top, left = corner = np.maximum(full - kept, 0) // 2
        with _one_thread(), torch.inference_mode():
            cut = np.ascontiguousarray(pictures[:, top : top + kept[0], left : left + kept[1]])
            batch = torch.from_numpy(cut).permute(0, 3, 1, 2).float()
            if not self._plain:  # squeezed and not cropped, since actors are often off centre
                batch = torch.nn.functional.interpolate(
                    batch, self._size, mode="bilinear", antialias=True
                )
            factor, offset = (
                torch.from_numpy(v)[:, None, None] for v in (self._factor, self._offset)
            )
            batch = (batch * factor + offset).to(self._dtype)
            is_clip = self._family.time in ("first", "last")
            output = self._model(pixel_values=batch[None] if is_clip else batch, **self._options)
            states = output.last_hidden_state.float().numpy()
            pooled = getattr(output, "pooler_output", None)
            pooled = None if pooled is None else pooled.float().numpy()
        patches, grid = self._patches(states, np.array(batch.shape[-2:]))
        if states.ndim == 3 and (self._plain or self._family.whole == "class"):
            whole = np.repeat(states[:, 0], len(patches) // len(states), axis=0)
        elif self._family.whole == "pooled" and pooled is not None:
            whole = pooled
        else:
            whole = patches.mean(axis=1)
        moments = spread(len(patches), SNIPPET if self._family.time else 1)
        centres = (corner + (np.indices(tuple(grid)).reshape(2, -1).T + 0.5) * kept / grid) / full
        return Description(whole[moments], patches[moments], centres.astype(np.float32))

    def _patches(self, states: Floats, size: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
        """Arrange the output as (time, patches in reading order, d), and give the patches' grid."""
        if states.ndim == 4:  # a convolutional network's (time, d, y, x)
            return states.reshape(*states.shape[:2], -1).swapaxes(1, 2), np.array(states.shape[2:])
        config, grid = self._model.config, size // self._patch
        if hasattr(config, "depths"):  # Swin pads, and halves its grid between stages
            grid = -(-size // (self._patch << len(config.depths) - 1))
        steps = 1
        if self._family.time in ("first", "last"):
            steps = self.n_frames // np.ravel(getattr(config, "tubelet_size", 1))[0]
        # Class, distillation and register tokens come before the patches.
        patches, length = states[:, -steps * grid.prod() :], states.shape[2]
        if self._family.time == "last":
            return patches.reshape(grid.prod(), steps, length).swapaxes(0, 1), grid
        return patches.reshape(-1, grid.prod(), length), grid


def spread(available: int, count: int) -> NDArray[np.int64]:
    """Choose `count` of `available` indices evenly, repeating some if there are too few."""
    return (2 * np.arange(count) + 1) * available // (2 * count)


def _patch_size(config: Any) -> Any:
    return (
        config.tubelet_size[1:]
        if config.model_type == "vivit"
        else getattr(config, "patch_size", 1)
    )


def _build(checkpoint: Checkpoint, dtype: Any) -> Any:
    """Build a model from its settings and tensors, so that the library sees none of its files."""
    import transformers
    from safetensors.torch import load_file

    with quiet(transformers.logging), _without_bars(transformers.logging):
        kind = getattr(transformers, checkpoint.family.model)
        # Attention kernels, adapters and other ways to name code are settings that all models
        # have, or that none has. Only those that describe this architecture are passed on.
        own = (
            kind.config_class().to_dict().keys() - transformers.PreTrainedConfig().to_dict().keys()
        )
        config = kind.config_class(**{k: v for k, v in checkpoint.config.items() if k in own})
        if getattr(config, "num_channels", 3) != 3:
            raise ValueError("it does not take RGB pictures")
        if checkpoint.family.time == "batch":  # its weights suit any number of frames
            config.num_frames = SNIPPET
        check_number("its num_frames", getattr(config, "num_frames", 1), 1, 128, whole=True)
        tensors = {
            name.removeprefix("vision_model."): tensor
            for file in checkpoint.weights
            for name, tensor in load_file(file).items()
        }
        model, report = kind.from_pretrained(
            None, config=config, state_dict=tensors, dtype=dtype, use_kernels=False,
            attn_implementation="sdpa" if kind._supports_sdpa else "eager",
            ignore_mismatched_sizes=True, output_loading_info=True,
        )  # fmt: skip
    # The library fills these with random numbers.
    unfit = [name for name, *_ in report["mismatched_keys"]]
    unfit += [name for name in report["missing_keys"] if not any(w in name for w in _UNUSED)]
    if unfit:
        raise ValueError(f"its weights do not fit its configuration, as for {min(unfit)}")
    return model


@contextmanager
def _one_thread() -> Iterator[None]:
    """Clips and blocks already run side by side, and sums round differently on more threads."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _without_bars(logging: Any) -> Iterator[None]:
    were_shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if were_shown:
            logging.enable_progress_bar()
