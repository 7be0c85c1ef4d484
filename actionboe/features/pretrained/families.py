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
    any_size : bool
        Whether its image processor chooses the pictures' size. Otherwise the model fixes it.
    """

    model: str
    whole: Literal["class", "mean", "pooled"]
    time: Literal["batch", "first", "last"] | None = None
    any_size: bool = False


FAMILIES = {
    "xclip": Family("XCLIPVisionModel", "pooled", "batch"),
    "videomae": Family("VideoMAEModel", "mean", "first"),
    "vivit": Family("VivitModel", "class", "first"),
    "timesformer": Family("TimesformerModel", "class", "last"),
    "dinov2": Family("Dinov2Model", "class", any_size=True),
    "dinov2_with_registers": Family("Dinov2WithRegistersModel", "class", any_size=True),
    "dinov3_vit": Family("DINOv3ViTModel", "class", any_size=True),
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
    "resnet": Family("ResNetModel", "mean", any_size=True),
    "regnet": Family("RegNetModel", "mean", any_size=True),
    "bit": Family("BitModel", "mean", any_size=True),
    "convnext": Family("ConvNextModel", "mean", any_size=True),
    "convnextv2": Family("ConvNextV2Model", "mean", any_size=True),
    "efficientnet": Family("EfficientNetModel", "mean", any_size=True),
    "mobilenet_v1": Family("MobileNetV1Model", "mean", any_size=True),
    "mobilenet_v2": Family("MobileNetV2Model", "mean", any_size=True),
    "poolformer": Family("PoolFormerModel", "mean", any_size=True),
    "segformer": Family("SegformerModel", "mean", any_size=True),
}
"""By the ``model_type`` in a model's configuration."""
