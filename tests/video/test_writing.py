import av
import numpy as np
import pytest

import actionboe as ab


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
def test_greys_and_rate_survive_and_odd_sides_are_padded(tmp_path, suffix):
    levels = [0, 40, 128, 255]
    path = tmp_path / f"new/a{suffix}"
    ab.write_video(path, (np.full((33, 47), level, np.uint8) for level in levels), 30000 / 1001)
    video = ab.read_video(path)
    assert video.frames.shape == (4, 34, 48)
    assert video.fps == pytest.approx(29.97, abs=0.01)
    assert video.frames.mean(axis=(1, 2)) == pytest.approx(levels, abs=2)


def test_colour_is_kept_in_the_form_that_browsers_play(tmp_path):
    path = tmp_path / "a.mp4"
    ab.write_video(path, np.full((3, 32, 32, 3), (220, 60, 10), np.uint8), 25)
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frame = next(container.decode(video=0))
    assert frame.format.name == "yuv420p"
    assert frame.to_ndarray(format="rgb24")[16, 16] == pytest.approx((220, 60, 10), abs=4)
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([], "no frames"),
        ([np.zeros((8, 8, 2), np.uint8)], "need frames of shape"),
        ([np.zeros((8, 8))], "frame 0 is float64"),
        ([np.zeros((8, 8), np.uint8), np.zeros((8, 6), np.uint8)], "frame 1 is"),
    ],
)
def test_bad_frames_leave_the_earlier_file(tmp_path, frames, cause):
    path = tmp_path / "a.mp4"
    path.write_text("earlier")
    with pytest.raises(ab.InputError, match=cause):
        ab.write_video(path, frames, 25, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(ab.InputError, match=r"a\.gif: the suffix"):
        ab.write_video(tmp_path / "a.gif", np.zeros((1, 8, 8), np.uint8), 25)
