from importlib.util import find_spec

import numpy as np
import pytest

import actionboe as ab
from actionboe.features.pretrained import checkpoint, networks

NAME = "facebook/dinov2-small"
needs_extra = pytest.mark.skipif(not find_spec("transformers"), reason="needs the backbone extra")


def test_without_the_extra_the_error_gives_the_install_command(demo, monkeypatch):
    monkeypatch.setattr(checkpoint, "find_spec", lambda _: None)
    with pytest.raises(ab.InputError, match=r'pip install "\.\[backbone\]"'):
        ab.DenseFisher(backbone=NAME).fit(demo)


@needs_extra
def test_the_scene_is_fused_with_motion_and_saved(demo, tmp_path):
    model = ab.DenseFisher(backbone=NAME, n_gaussians=4).fit(demo.subset(slice(9)))
    model.save(tmp_path / "model.npz")
    assert np.abs(model.stages_["linear"].coef_[:, -768:]).min(axis=1).all()
    assert ab.load_model(tmp_path / "model.npz").score(demo.clips[9:], demo.labels[9:]) == 1
    scene = model.extractor_.extract(demo.clips[0]).scene
    assert scene.positions[:, 0].tolist() == [0, 12] and scene.descriptors.shape == (2, 768)


@needs_extra
def test_patches_that_move_feed_expressions(demo):
    model = ab.DSTBoE(backbone=NAME, n_words=10, calibrate=False).fit(demo.subset(slice(6)))
    assert isinstance(model.extractor_, ab.BackboneFeatures)
    assert model.score(demo.clips[6:9], demo.labels[6:9]) == 1
    assert model.predict([np.zeros((8, 120, 160), np.uint8)]).tolist() == [""]


@needs_extra
def test_patches_come_in_reading_order():
    picture = np.full((224, 300, 3), 128, np.uint8)
    picture[28:56, 213:241] = np.random.default_rng(0).integers(0, 256, (28, 28, 3))
    network = networks.load_network(checkpoint.open_checkpoint(NAME))
    _, (patches,), centres = network.describe(picture[None])
    oddest = np.linalg.norm(patches - np.median(patches, axis=0), axis=1).argsort()[-2:]
    np.testing.assert_allclose(np.median(centres[oddest], axis=0) * (224, 300), (42, 227), atol=20)
