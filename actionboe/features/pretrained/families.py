"""The architectures that can serve as backbones, and what each one's output holds.

Only these are ever built, so a configuration cannot name a model that fetches code or another
model, and no output is read by a guess at its layout.
"""

from typing import Literal, NamedTuple


class Family(NamedTuple):
    """How to build and read one architecture.

    Attributes
    ----------
    model : str
        Its class in Transformers. Of a model that also reads text, this is the vision half.
    whole : {"class", "mean", "pooled"}
        What describes a whole picture: the class token, the mean of the patches, or the model's
        own trained pooling.
    time : {None, "batch", "first", "last"}
        For a video model, where time runs: along the batch, or among the tokens, as their
        slowest or their fastest axis.
    most_patches : int, optional
        For a model trained on pictures of several sizes, the patches to a side that suffice.
    """

    model: str
    whole: Literal["class", "mean", "pooled"]
    time: Literal["batch", "first", "last"] | None = None
    most_patches: int | None = None


FAMILIES = {
    "xclip": Family("XCLIPVisionModel", "pooled", "batch"),
    "videomae": Family("VideoMAEModel", "mean", "first"),
    "vivit": Family("VivitModel", "class", "first"),
    "timesformer": Family("TimesformerModel", "class", "last"),
    "dinov2": Family("Dinov2Model", "class", most_patches=12),
    "dinov2_with_registers": Family("Dinov2WithRegistersModel", "class", most_patches=12),
    "dinov3_vit": Family("DINOv3ViTModel", "class", most_patches=12),
    "vit": Family("ViTModel", "class"),
    "vit_msn": Family("ViTMSNModel", "class"),
    "deit": Family("DeiTModel", "class"),
    "beit": Family("BeitModel", "pooled"),
    "data2vec-vision": Family("Data2VecVisionModel", "class"),
    "ijepa": Family("IJepaModel", "mean"),
    "clip": Family("CLIPVisionModel", "pooled"),
    "siglip": Family("SiglipVisionModel", "pooled"),
    "swin": Family("SwinModel", "mean"),
    "swinv2": Family("Swinv2Model", "mean"),
    "resnet": Family("ResNetModel", "mean"),
    "regnet": Family("RegNetModel", "mean"),
    "bit": Family("BitModel", "mean"),
    "convnext": Family("ConvNextModel", "mean"),
    "convnextv2": Family("ConvNextV2Model", "mean"),
    "efficientnet": Family("EfficientNetModel", "mean"),
    "mobilenet_v1": Family("MobileNetV1Model", "mean"),
    "mobilenet_v2": Family("MobileNetV2Model", "mean"),
    "poolformer": Family("PoolFormerModel", "mean"),
    "segformer": Family("SegformerModel", "mean"),
}
"""By the ``model_type`` in a model's configuration."""
