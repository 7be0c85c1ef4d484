import shutil
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest
from tiny_models import save_tiny

import actionboe as ab
from actionboe.features.features import concatenate
from actionboe.features.pretrained import checkpoint
from actionboe.features.pretrained.scenes import brightened

needs_extra = pytest.mark.skipif(not find_spec("transformers"), reason="needs the backbone extra")


@pytest.fixture
def folder(tmp_path):
    pytest.importorskip("transformers", reason="needs the backbone extra")
    save_tiny("xclip", tmp_path / "private" / "tiny")
    return tmp_path / "private" / "tiny"


def trained(demo, backbone):
    model = ab.DenseFisher(backbone=backbone, n_gaussians=2, calibrate=False)
    return model.fit(demo.subset(slice(6)))


def moving_square(n_frames):
    frames = np.full((n_frames, 60, 80, 3), 140, np.uint8)
    for t, frame in enumerate(frames):
        frame[20:40, t % 60 : t % 60 + 20] = (250, t % 256, 20)
    return frames


def test_without_the_extra_the_error_gives_the_install_command(demo, monkeypatch):
    monkeypatch.setattr(checkpoint, "find_spec", lambda _: None)
    with pytest.raises(ab.InputError, match=r'pip install "\.\[backbone\]"'):
        ab.DenseFisher(backbone=checkpoint.RECOMMENDED).fit(demo)


@needs_extra
def test_patches_of_a_real_model_feed_expressions(demo):
    model = ab.DSTBoE(backbone="facebook/dinov2-small", n_words=10, calibrate=False)
    assert isinstance(model.fit(demo.subset(slice(6))).extractor_, ab.BackboneFeatures)
    assert model.score(demo.clips[6:9], demo.labels[6:9]) == 1
    assert model.predict([np.zeros((8, 120, 160), np.uint8)]).tolist() == [""]


@pytest.mark.parametrize(
    ("n_frames", "moments"),
    [(48, [3, 9, 15, 21]), (100, [6, 18, 30, 42]), (144, [6, 18, 30, 42, 51, 57, 63, 69])],
)
def test_a_video_model_spreads_its_moments_over_each_snippet(n_frames, moments, folder):
    scene = ab.DenseFeatures(backbone=folder).extract(moving_square(n_frames)).scene
    assert scene.positions[:, 0].tolist() == moments
    np.testing.assert_allclose(np.linalg.norm(scene.descriptors.reshape(-1, 16), axis=1), 1, 1e-5)


@pytest.mark.parametrize("kind", ["videomae", "swin"])
def test_blocks_threads_and_other_clips_change_nothing(kind, folder, monkeypatch):
    save_tiny(kind, folder)
    clip, extractor = moving_square(300), ab.BackboneFeatures(backbone=folder, n_jobs=1)
    alone = extractor.extract(clip)
    monkeypatch.setattr(ab.BackboneFeatures, "block_frames", 48)
    parts = list(extractor.stream(clip))
    together = extractor.set_params(n_jobs=3).transform([clip[::-1], clip, clip[:9]])[1]
    assert len(parts) == 4 and len(alone) > 50
    for other in (concatenate(parts), together):
        np.testing.assert_array_equal(other.positions, alone.positions)
        np.testing.assert_array_equal(other.descriptors, alone.descriptors)


def test_a_live_stream_gives_each_snippet_soon_after_its_end(folder):
    frames = iter(moving_square(300))
    parts = ab.DenseFeatures(backbone=folder).stream(frames)
    assert next(parts).scene.positions[:, 0].tolist() == [6, 18, 30, 42]
    assert 300 - len(list(frames)) < 6 * 25  # the snippet ends at 3.84 s


def test_only_dark_pictures_are_brightened():
    pictures = moving_square(4)
    assert brightened(pictures) is pictures
    dim, dark = (brightened(pictures // divisor).astype(int) for divisor in (5, 10))
    assert dark.max() == 128 and np.abs(dim - dark).max() <= 3
    assert not brightened(0 * pictures).any()


@pytest.mark.parametrize("change", [{"seed": 1}, {"image_mean": 0.1}])
def test_another_backbone_under_the_same_name_is_refused(change, demo, folder, tmp_path):
    model = trained(demo, str(folder))
    model.save(tmp_path / "model.npz")
    before = model.extractor_.extract(demo.clips[0]).scene.descriptors
    save_tiny("xclip", folder, **change)
    for each in (model, ab.load_model(tmp_path / "model.npz")):
        with pytest.raises(ab.InputError, match="not those that the model was trained with"):
            each.predict(demo.clips[:1])
    after = model.fit(demo.subset(slice(6))).extractor_.extract(demo.clips[0]).scene.descriptors
    assert np.abs(after - before).max() > 0.01  # so nothing came from the cache


def test_a_saved_model_holds_no_path_and_finds_its_folder(demo, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder.parent)
    model, file = trained(demo, "tiny"), tmp_path / "model.npz"
    model.save(file)
    monkeypatch.chdir(demo.clips[0].path.parent)
    with zipfile.ZipFile(file) as archive:
        held = b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")
    assert b"tiny" in held and b"private" not in held

    def answers(**where):
        return ab.load_model(file, **where).predict_proba(demo.clips[6:8]).tolist()

    expected = model.predict_proba(demo.clips[6:8]).tolist()
    assert answers() == expected
    moved = shutil.move(folder, tmp_path / "elsewhere")
    with pytest.raises(ab.InputError, match="needs the backbone that was in a folder named 'tiny'"):
        answers()
    assert answers(backbone=moved) == expected
    shutil.move(moved, tmp_path / "tiny")
    assert answers() == expected
