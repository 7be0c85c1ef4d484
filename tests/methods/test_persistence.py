import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import actionboe as ab
from actionboe.core.storage import write_archive
from footage import toy_features


@pytest.fixture(scope="module")
def model():
    return ab.DSTBoE(n_words=4, cache="private/folder").fit(toy_features())


def test_a_model_holds_no_paths_and_no_pickles(model, tmp_path):
    model.save(tmp_path / "model")
    assert b"private" not in (tmp_path / "model").read_bytes()
    with np.load(tmp_path / "model", allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)


@pytest.mark.parametrize("seed", range(20))
def test_damage_anywhere_is_refused_or_harmless(model, tmp_path, seed):
    path, rng, clips = tmp_path / "model.npz", np.random.default_rng(seed), toy_features().clips
    model.save(path)
    data = bytearray(path.read_bytes())
    place = rng.integers(len(data))
    data[place] ^= 0xFF
    path.write_bytes(data[:place] if seed % 4 == 0 else data)
    try:
        loaded = ab.load_model(path)
    except ab.InputError as error:
        assert "model.npz: damaged" in str(error)
    else:
        assert np.array_equal(loaded.predict_proba(clips), model.predict_proba(clips))


def test_other_files_are_not_models(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path = tmp_path / "other.npz"
    stranger = {"model": {"class": "fetch_dataset", "parameters": {}, "learned": {}}}
    for write in (
        lambda: path.write_text("path,label"),
        lambda: path.write_bytes(pickle.dumps(Trap())),
        lambda: np.savez(path, header=np.array([Trap()])),
        lambda: np.savez(path, weights=np.ones(3)),
        lambda: write_archive(path, "cache entry", 1, {}, {}, overwrite=True),
        lambda: write_archive(path, "model", 1, stranger, {}, overwrite=True),
    ):
        write()
        with pytest.raises(ab.InputError, match=r"other\.npz.*not a saved model"):
            ab.load_model(path)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    write_archive(tmp_path / "new.npz", "model", 99, {}, {})
    with pytest.raises(ab.InputError, match="newer actionboe"):
        ab.load_model(tmp_path / "new.npz")


def test_own_compositions_save_but_foreign_stages_do_not(tmp_path):
    data, steps = toy_features(), [("words", ab.Codebook(n_words=4)), ("pairs", ab.Expressions())]
    ab.Composed([*steps, ("svm", ab.ECOCSVM())]).fit(data).save(tmp_path / "model.npz")
    with pytest.raises(ab.InputError, match="cannot save a LogisticRegression"):
        ab.Composed([*steps, ("last", LogisticRegression())]).fit(data).save(tmp_path / "model.npz")
    assert ab.load_model(tmp_path / "model.npz").score(data.clips, data.labels) == 1
