"""The arithmetic of a backbone's linear layers, where nearly all its time goes."""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import get_host_cpu_features

from actionboe.features.pretrained.checkpoint import Checkpoint

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
# The widths that were measured. A model's few huge activations can leave the rest too few levels.
_WIDEST_IN_INT8 = {"XCLIPVisionModel": 768, "Dinov2Model": 384}
_WEIGHT_LEVELS = 63  # AVX2 adds pairs of products in 16 bits, which larger weights would overflow


def quickest_precision(checkpoint: Checkpoint) -> str:
    """Choose what this processor multiplies fastest, of what is known to suit the model."""
    import torch

    # Emulating bfloat16 is slower than float32.
    if _has("avx512bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return "bfloat16"
    widest = _WIDEST_IN_INT8.get(checkpoint.family.model)
    suits = widest and checkpoint.config.get("hidden_size", 768) <= widest
    return "int8" if suits and _has("avx2") else "float32"


def _has(instructions: str) -> bool:
    """Whether PyTorch has oneDNN, and the processor has these instructions for it."""
    import torch

    return bool(torch.backends.mkldnn.is_available() and get_host_cpu_features().get(instructions))


def replace_linear_layers(model: Any, precision: str) -> None:
    """Run the linear layers by oneDNN: PyTorch's default, MKL, is slow on AMD's processors."""
    import torch

    if precision == "int8" and not _has("avx2"):
        raise ValueError('precision="int8" needs an x86 processor with AVX2')
    if precision != "bfloat16" and torch.backends.mkldnn.is_available():
        make = _in_bytes if precision == "int8" else _in_floats
        for layer in model.modules():
            if type(layer) is torch.nn.Linear:
                bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
                layer.forward = make(layer.weight.detach(), bias.detach())


def _in_floats(weight: Any, bias: Any) -> Callable[[Any], Any]:
    from torch.nn.functional import linear

    weight, bias = weight.to_mkldnn(), bias.to_mkldnn()
    return lambda rows: linear(rows.contiguous().to_mkldnn(), weight, bias).to_dense()


def _in_bytes(weight: Any, bias: Any) -> Callable[[Any], Any]:
    """Round each output's weights, and each token as it comes, on a scale of its own."""
    import torch

    steps = weight.abs().amax(1).clamp_min(1e-12) / _WEIGHT_LEVELS
    whole = (weight / steps[:, None]).round()
    packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
    zeros, sums = torch.zeros(len(steps), dtype=torch.int64), steps * whole.sum(1)

    def forward(rows: Any) -> Any:
        low, high = rows.amin(-1, keepdim=True), rows.amax(-1, keepdim=True)
        step = (high - low).clamp_min(1e-6) / 255
        levels = (rows - (low - step / 2)).div_(step).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.mul_(step).addcmul_(low, sums).add_(bias)

    return forward
