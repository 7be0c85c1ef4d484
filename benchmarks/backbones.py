"""Backbones beside DINOv2-small as Transformers runs it by default: float32, at full size."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import actionboe as ab
from timing import Row, python, race

MODELS = {"X-CLIP": "microsoft/xclip-base-patch32", "DINOv2-small": "facebook/dinov2-small"}
PEER = "DINOv2-small in Transformers: float32, 224x294, a picture a second"
# The libraries read these when they start, and then use no instruction past AVX2.
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def plain_dinov2(clip: Path) -> partial[None]:
    """The peer, given its pictures ready: its time holds no decoding and no motion features."""
    import torch
    import transformers

    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(MODELS["DINOv2-small"], use_kernels=False)
    extractor = ab.DenseFeatures(backbone=MODELS["DINOv2-small"], pictures_per_second=1)
    count = len(extractor.extract(clip).scene)

    @torch.inference_mode()
    def run(pictures: torch.Tensor) -> None:
        for picture in pictures:
            model(picture[None])

    return partial(run, torch.randn(count, 3, 224, 294))


def timings(clip: Path, precisions: list[str]) -> list[float]:
    """Time the peer, and then the whole extraction with each precision and model."""
    times = [race(plain_dinov2(clip))[0][0]]
    for precision in precisions:
        for name in MODELS.values():
            extractor = ab.DenseFeatures(backbone=name, precision=precision, cache=False)
            times.append(race(partial(extractor.extract, clip), budget=1)[0][0])
    return times


def rows(data: Path) -> Iterator[Row]:
    if not find_spec("transformers"):
        return
    clip = min(data.glob("ucf9/*/*.mp4"))
    for environment, precisions in (
        ({}, {"auto": "bfloat16, if the CPU has it", "int8": "int8", "float32": "float32"}),
        (AVX2, {"auto": "held to AVX2, and so int8; the peer is held too"}),
    ):
        peer, *ours = map(float, python(__file__, clip, *precisions, **environment)[2].split())
        cases = ((model, note) for note in precisions.values() for model in MODELS)
        for (model, note), seconds in zip(cases, ours, strict=True):
            stage = f"`DenseFeatures.extract`, {model}"
            yield Row(stage, "a 4 s clip of ucf9", seconds, PEER, peer, note)


if __name__ == "__main__":
    import sys

    print(*timings(Path(sys.argv[1]), sys.argv[2:]))
