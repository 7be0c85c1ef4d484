import logging
import socket

import numpy as np
import pytest
from tiny_models import MODELS, edit_config, save_tiny

import actionboe as ab
from actionboe.features.pretrained import arithmetic
from actionboe.features.pretrained.checkpoint import open_checkpoint
from actionboe.features.pretrained.families import FAMILIES
from actionboe.features.pretrained.networks import load_network

torch = pytest.importorskip("torch", reason="needs the backbone extra")
transformers = pytest.importorskip("transformers", reason="needs the backbone extra")


@pytest.fixture(autouse=True)
def attempts(monkeypatch):
    """No model in a folder has any reason to reach for the network."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert attempts == []


def network_in(folder, precision="float32"):
    return load_network(open_checkpoint(folder), precision)


def noise(count, side=64):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def as_input(pictures):
    return (torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25


def test_every_family_has_a_tiny_model():
    assert FAMILIES.keys() <= MODELS.keys()


@pytest.mark.parametrize("kind", MODELS)
def test_a_change_shows_in_the_patch_and_moment_where_it_is(kind, tmp_path):
    save_tiny(kind, tmp_path)
    network = network_in(tmp_path)
    plain = np.full((network.n_frames, 90, 120, 3), 128, np.uint8)
    marked, last_quarter = plain.copy(), slice(network.n_frames * 3 // 4, None)
    marked[last_quarter, 68:82, 31:49] = noise(1)[0, :14, :18] // 128 * 255
    before, after = network.describe(plain), network.describe(marked)
    change = np.abs(after.patches - before.patches).sum(axis=2)
    moment, patch = np.unravel_index(change.argmax(), change.shape)
    assert len(change) == (4 if network.n_frames > 1 else 1) and moment == len(change) - 1
    # In a coarser grid every patch sees everything, and the patches of SegFormer overlap.
    if change.shape[1] >= 16 and kind != "segformer":
        np.testing.assert_allclose(after.centres[patch], (0.875, 0.375), atol=0.13)
    assert (after.whole != before.whole).any()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("vit", lambda model, x: model.vit(x).last_hidden_state[:, 0]),
        ("clip", lambda model, x: model.vision_model(x).pooler_output),
        ("siglip", lambda model, x: model.vision_model(x).pooler_output),
        ("ijepa", lambda model, x: model(x).last_hidden_state.mean(dim=1)),
        ("swin", lambda model, x: model.swin(x).pooler_output),
        ("resnet", lambda model, x: model.resnet(x).pooler_output.flatten(1)),
    ],
)
def test_the_whole_picture_is_what_the_model_itself_makes_of_it(kind, expected, tmp_path):
    model = save_tiny(kind, tmp_path)
    whole = network_in(tmp_path).describe(noise(1)).whole
    np.testing.assert_allclose(whole, expected(model, as_input(noise(1))).detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"image_mean": 0.25, "image_std": [1, 2, 4]}, [0.75, 0.375, 0.1875]),
        ({"do_normalize": False}, [1] * 3),
        ({"do_normalize": False, "do_rescale": False}, [255] * 3),
        ({"rescale_factor": 1 / 127.5, "offset": True}, [2] * 3),
        ({"include_top": True}, [8] * 3),
    ],
)
def test_white_is_scaled_as_the_processor_says(settings, expected, tmp_path):
    save_tiny("vit", tmp_path, **settings)
    factor, offset = open_checkpoint(tmp_path).normalisation()
    np.testing.assert_allclose(255 * factor + offset, expected, rtol=1e-5)


def test_the_size_is_the_processors_unless_the_model_fixes_it(tmp_path):
    for kind, patches in (("dinov2", 6 * 8), ("convnext", 6 * 8), ("vit", 16)):
        save_tiny(kind, tmp_path / kind, crop_size={"height": 96, "width": 128})
        assert len(network_in(tmp_path / kind).describe(noise(1)).centres) == patches


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
@pytest.mark.parametrize("kind", ["xclip", "dinov2", "swin", "convnext"])
def test_the_precisions_agree(kind, precision, tmp_path):
    if precision == "int8" and not arithmetic._has("avx2"):
        pytest.skip("needs AVX2")
    save_tiny(kind, tmp_path)
    networks = (network_in(tmp_path, p) for p in ("float32", precision))
    exact, quick = (each.describe(noise(each.n_frames)).whole for each in networks)
    assert np.abs(exact - quick).max() < 0.05 * np.abs(exact).max()
    assert kind != "xclip" or not np.array_equal(exact, quick)


@pytest.mark.parametrize(
    ("kind", "instructions", "expected"),
    [("xclip", ["avx2"], "int8"), ("vit", ["avx2"], "float32"), ("xclip", [], "float32")],
)
def test_bytes_are_chosen_only_where_they_suit(kind, instructions, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(arithmetic, "_has", instructions.__contains__)
    save_tiny(kind, tmp_path)
    assert arithmetic.quickest_precision(open_checkpoint(tmp_path)) == expected
    if not instructions:
        with pytest.raises(ab.InputError, match="needs an x86 processor"):
            network_in(tmp_path, "int8")


def test_weights_in_shards_are_the_same_model(tmp_path):
    model = save_tiny("vit", tmp_path)
    expected = network_in(tmp_path).describe(noise(1)).whole
    (tmp_path / "model.safetensors").unlink()
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    assert len(open_checkpoint(tmp_path).weights) > 1
    np.testing.assert_array_equal(network_in(tmp_path).describe(noise(1)).whole, expected)


@pytest.mark.parametrize("kind", ["vit", "clip"])
def test_settings_that_name_code_or_other_files_have_no_effect(kind, tmp_path):
    model = save_tiny(kind, tmp_path)
    expected = network_in(tmp_path).describe(noise(1)).whole
    names = ["attn_implementation", "_attn_implementation", "_attn_implementation_internal"]
    settings = dict.fromkeys([*names, "experts_implementation", "backbone"], "someone/kernel")
    settings |= {"transformers_weights": "other.safetensors", "use_pretrained_backbone": True}
    if kind == "clip":
        settings["vision_config"] = model.config.vision_config.to_dict() | settings
    edit_config(tmp_path, **settings)
    (tmp_path / "adapter_config.json").write_text('{"base_model_name_or_path": "someone/model"}')
    np.testing.assert_array_equal(network_in(tmp_path).describe(noise(1)).whole, expected)


def rename_weights(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ({"model_type": "bert"}, "its type, bert, is not one of beit, bit"),
        ({"model_type": "timm_wrapper"}, "its type, timm_wrapper"),
        ({"auto_map": {"AutoModel": "someone/model--code.Model"}}, "code of its own"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised"),
        ({"num_hidden_layers": 2}, "weights do not fit"),
        ({"intermediate_size": 32}, "weights do not fit"),
        ({"num_channels": 1}, "RGB"),
        ({"hidden_act": "nonesuch"}, "nonesuch"),
        (rename_weights, "no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_text("<html>"), "header"),
        (lambda folder: (folder / "config.json").write_text("{"), "Expecting"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "preprocessor_config.json").write_text("{}"), "image_mean"),
        (lambda folder: folder.rename(folder.with_name("moved")), "no such folder"),
    ],
)
def test_what_cannot_be_used_is_refused_in_one_line(spoil, cause, demo, tmp_path):
    folder = tmp_path / "model"
    save_tiny("vit", folder)
    edit_config(folder, **spoil) if isinstance(spoil, dict) else spoil(folder)
    with pytest.raises(ab.InputError, match=cause) as caught:
        ab.BackboneFeatures(backbone=folder).transform(demo.clips[:2])
    assert str(caught.value).startswith(f"{folder}: cannot be used as a backbone")
    assert "\n" not in str(caught.value)


def test_loading_prints_nothing_and_leaves_the_librarys_settings(tmp_path, capfd):
    save_tiny("xclip", tmp_path)
    capfd.readouterr()
    records, handler = [], logging.Handler()
    handler.emit = records.append
    transformers.logging.add_handler(handler)
    network_in(tmp_path)
    transformers.logging.remove_handler(handler)
    assert records == [] and capfd.readouterr() == ("", "")
    assert transformers.logging.get_verbosity() == logging.WARNING
    assert transformers.logging.is_progress_bar_enabled()
