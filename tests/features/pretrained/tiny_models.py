"""Tiny, randomly initialised models of each family, saved as their makers would save them."""

import json

LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = LAYERS | {"intermediate_size": 16, "image_size": 64, "patch_size": 16}
DINO = LAYERS | {"image_size": 128, "patch_size": 16}
SWIN = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2, "image_size": 64}
STAGES = {"hidden_sizes": [8, 8, 16], "depths": [1, 1, 1]}
TEXT = {"text_config": LAYERS | {"intermediate_size": 16, "vocab_size": 9}}
MIT = {"mit_hidden_size": 16, "mit_intermediate_size": 16, "mit_num_attention_heads": 2}
MODELS = {
    "xclip": ("XCLIPModel", TEXT | {"vision_config": VIT | MIT, "projection_dim": 16}),
    "videomae": ("VideoMAEForVideoClassification", VIT | {"num_frames": 8}),
    "vivit": ("VivitModel", LAYERS | {"image_size": 64, "num_frames": 8, "intermediate_size": 16}),
    "timesformer": ("TimesformerForVideoClassification", VIT | {"num_frames": 4}),
    "dinov2": ("Dinov2Model", DINO),
    "dinov2_with_registers": ("Dinov2WithRegistersModel", DINO),
    "dinov3_vit": ("DINOv3ViTModel", VIT | {"num_register_tokens": 3}),
    "vit": ("ViTForImageClassification", VIT),
    "vit_msn": ("ViTMSNModel", VIT),
    "deit": ("DeiTModel", VIT),
    "beit": ("BeitModel", VIT),
    "data2vec-vision": ("Data2VecVisionModel", VIT),
    "ijepa": ("IJepaModel", VIT),
    "clip": ("CLIPModel", TEXT | {"vision_config": VIT}),
    "clip_vision_model": ("CLIPVisionModel", VIT),
    "siglip": ("SiglipModel", TEXT | {"vision_config": VIT}),
    "swin": ("SwinForImageClassification", SWIN),
    "swinv2": ("Swinv2Model", SWIN),
    "resnet": ("ResNetForImageClassification", STAGES | {"embedding_size": 8}),
    "regnet": ("RegNetModel", STAGES | {"embedding_size": 8, "groups_width": 4}),
    "bit": ("BitModel", STAGES | {"embedding_size": 8, "num_groups": 1}),
    "convnext": ("ConvNextModel", STAGES | {"num_stages": 3}),
    "convnextv2": ("ConvNextV2Model", STAGES | {"num_stages": 3}),
    "efficientnet": (
        "EfficientNetModel",
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128},
    ),
    "mobilenet_v1": ("MobileNetV1Model", {"depth_multiplier": 0.1}),
    "mobilenet_v2": ("MobileNetV2Model", {"depth_multiplier": 0.1}),
    "poolformer": ("PoolFormerModel", STAGES | {"num_encoder_blocks": 3}),
    "segformer": (
        "SegformerModel",
        STAGES | {"num_encoder_blocks": 3, "num_attention_heads": [1, 1, 1]},
    ),
}
PREPROCESSING = {"size": {"shortest_edge": 64}, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}


def save_tiny(kind, folder, seed=0, **preprocessing):
    """Save a model of a kind in `MODELS`, and return it."""
    import torch
    import transformers

    name, settings = MODELS[kind]
    torch.manual_seed(seed)
    model_class = getattr(transformers, name)
    model = model_class(model_class.config_class(**settings)).eval()
    for layer in model.modules() if kind == "efficientnet" else ():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d):
            layer.reset_parameters()  # with the library's own, the picture fades to nothing
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(PREPROCESSING | preprocessing))
    return model


def edit_config(folder, **settings):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))
