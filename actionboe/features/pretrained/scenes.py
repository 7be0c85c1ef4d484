"""Extractors with a pretrained backbone: its settings, the pictures it sees, and the scene."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from actionboe.core.arrays import Floats, unit_rows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.parallel import check_cancelled
from actionboe.features.extraction import Extractor, Needs
from actionboe.features.features import AnyFeatures, Features
from actionboe.features.pretrained.arithmetic import PRECISIONS
from actionboe.features.pretrained.checkpoint import Checkpoint, is_folder, open_checkpoint
from actionboe.features.pretrained.networks import (
    PLAIN_HEIGHT,
    SNIPPET,
    Network,
    load_network,
    spread,
)
from actionboe.video.reading import Block

_VIDEO_RATE, _IMAGE_RATE = 1, 0.7  # fewer pictures cost less accuracy than smaller ones
_CHOICES = 4  # pictures kept for each moment of a video model, so that short clips fill a snippet
_DARK = 128  # pictures whose highlights fall short of this grey level are brightened to it
_MOST_GAIN = 32
_PLAIN_ROWS = 16


class SceneExtractor(Extractor):
    """An extractor that can also show colour pictures to a frozen pretrained model.

    Parameters
    ----------
    backbone : str or path-like, optional
        An image or video model, such as "microsoft/xclip-base-patch32": its name on
        huggingface.co, or its folder. This needs the ``backbone`` extra.
    pictures_per_second : float or None
        How often the backbone describes the picture. Its time grows in proportion. None is 1 for
        a video model and 0.7 for an image model.
    precision : {"auto", "float32", "bfloat16", "int8"}
        The backbone's arithmetic. "auto" is bfloat16 where the processor has it, and otherwise
        int8 for the models that it is known to suit.
    brighten : bool
        Whether dark pictures are brightened for the backbone.
    own_preprocessing : bool
        Prepare pictures and read tokens as the backbone's configuration says. False shows an
        image model pictures 224 pixels high in their own shape, and reads its first token.
    backbone_fingerprint : str, optional
        Refuse a backbone whose weights or settings have another fingerprint. Training a method
        sets this.
    """

    backbone: str | Path | None = None
    pictures_per_second: float | None = None
    precision: str = "auto"
    brighten: bool = True
    own_preprocessing: bool = True
    backbone_fingerprint: str | None = None

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        super()._upgrade(version, parameters, learned)
        if version < 2 and parameters.get("backbone") is not None:
            parameters |= {"precision": "float32", "brighten": False, "own_preprocessing": False}
            parameters.setdefault("pictures_per_second", 1)

    def pin_backbone(self) -> Self:
        """Hold this extractor to the backbone's present files, from any working folder."""
        if self.backbone is not None:
            self.backbone_fingerprint = self._checkpoint().fingerprint
            if is_folder(self.backbone):
                self.backbone = str(Path(self.backbone).expanduser().absolute())
        return self

    def _checkpoint(self) -> Checkpoint:
        checkpoint = open_checkpoint(self.backbone)
        if self.backbone_fingerprint not in (None, checkpoint.fingerprint):
            raise InputError(
                f"{self.backbone}: the backbone's weights or settings are not those that the model "
                f"was trained with (fingerprint {checkpoint.fingerprint[:8]}, not "
                f"{str(self.backbone_fingerprint)[:8]}). Restore them, or train again"
            )
        return checkpoint

    def _network(self) -> Network:
        return load_network(self._checkpoint(), self.precision, not self.own_preprocessing)

    def _interval(self) -> int:
        """The frames from one described moment to the next."""
        rate = self.pictures_per_second
        if rate is None:
            rate = _VIDEO_RATE if self._checkpoint().family.time else _IMAGE_RATE
        check_number("pictures_per_second", rate, 0.05, 30)
        return max(round(self.fps / rate), 1)

    def with_backbone(self, needs: Needs) -> Needs:
        """Check the backbone and its settings, and add what it requires to `needs`.

        Parameters
        ----------
        needs : Needs
            What the extractor asks of its blocks without a backbone.
        """
        if self.backbone is None:
            return needs
        check_choice("precision", self.precision, PRECISIONS)
        for name in ("brighten", "own_preprocessing"):
            check_choice(name, getattr(self, name), (False, True))
        checkpoint, step, period = self._checkpoint(), self._interval(), 1
        height = PLAIN_HEIGHT
        if self.own_preprocessing:
            height = max(checkpoint.picture_size()[0], height)
        if checkpoint.family.time:
            if not self.own_preprocessing:
                raise InputError(f"{self.backbone}: a video model needs own_preprocessing")
            step, period = max(step // _CHOICES, 1), SNIPPET * step
        files = (*needs.files, checkpoint.fingerprint)
        return replace(needs, core_period=period, colour=(height, step), files=files)

    def try_all(self, X: Iterable[Any]) -> tuple[dict[int, AnyFeatures], dict[int, str]]:
        found, problems = super().try_all(X)
        if problems and self.backbone is not None:
            self._network()  # if that is what failed, it is no fault of the clips
        return found, problems

    def _moments(self, block: Block) -> Iterator[tuple[int, Floats, Floats, Floats]]:
        """Run the backbone on a block.

        For each moment, yields its frame, a vector for the whole picture, one for each patch, and
        the patches' centres as (y, x) shares of the picture.
        """
        network, is_video = self._network(), bool(self._checkpoint().family.time)
        for frames in self._snippets(block) if is_video else ([t] for t in block.colour):
            check_cancelled()
            shown = [frames[i] for i in spread(len(frames), network.n_frames)]
            pictures = np.array([block.colour[t] for t in shown])
            whole, patches, centres = network.describe(
                brightened(pictures) if self.brighten else pictures
            )
            for i, place in enumerate(spread(len(frames), len(whole))):
                yield frames[place], whole[i], patches[i], centres

    def _snippets(self, block: Block) -> Iterator[list[int]]:
        """Divide the colour frames among the stretches that a video model sees at once."""
        interval = self._interval()
        for start in block.core[:: SNIPPET * interval]:
            stop = min(start + SNIPPET * interval, block.core.stop)
            frames = [t for t in block.colour if start <= t < stop]
            # The last instants of a clip are not worth a snippet of their own.
            if frames and (stop - start > interval or block.first + start == 0):
                yield frames

    def _around(self, plane: Floats, centres: Floats) -> Floats:
        """Average a picture-shaped map over each patch, given the patches' centres."""
        rows = len(np.unique(centres[:, 0])) if self.own_preprocessing else _PLAIN_ROWS
        places = (centres * plane.shape).astype(int)
        return uniform_filter(plane, len(plane) // (2 * rows) * 2 + 1)[places[:, 0], places[:, 1]]

    def describe_scenes(self, block: Block, motion: Callable[[int], Floats]) -> Features | None:
        """Describe each moment of a block twice: as a whole, and where it moves.

        Parameters
        ----------
        block : Block
            A block with the colour pictures that `with_backbone` asked for.
        motion : callable
            Gives a map, of any resolution, of how much moves around a frame.
        """
        if self.backbone is None:
            return None
        (_, height, width), positions, vectors = block.frames.shape, [], []
        for t, whole, patches, centres in self._moments(block):
            positions.append((t, height / 2, width / 2))
            vectors.append([whole, (self._around(motion(t), centres) + 1e-6) @ patches])
        if not vectors:
            return None
        descriptors = unit_rows(np.array(vectors)).reshape(len(vectors), -1)
        return Features(np.array(positions), descriptors, block.frames.shape, block.fps)


def brightened(pictures: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Raise the exposure of dark pictures, all alike, and leave others as they are."""
    highlights = np.percentile(pictures[:, ::4, ::4].max(axis=3), 99)
    gain = np.float32(_DARK / np.clip(highlights, _DARK / _MOST_GAIN, _DARK))
    return pictures if gain == 1 else np.minimum(pictures * gain + 0.5, 255).astype(np.uint8)
