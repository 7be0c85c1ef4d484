import csv
import shutil

import av
import imageio.v3 as iio
import numpy as np
import pytest
from PIL import Image

from actionboe import Clip, InputError, Video, VideoError, read_video
from actionboe.video import reading as video
from actionboe.video.reading import frame_times, open_video, read_blocks
from actionboe.video.resize import Resizer
from footage import counting_frames, write_frames, write_video


def test_every_odd_clip_gets_its_stated_outcome(shared):
    folder = shared / "oddclips"
    reference = read_video(folder / "reference.mkv").frames.astype(float)
    rows = list(csv.DictReader((folder / "expected.csv").read_text("utf-8").splitlines()))
    assert len(rows) > 20
    for row in rows:
        path = folder / row["path"]
        if row["outcome"] == "error":
            with pytest.raises(VideoError, match=f"{path.name}.*(truncated|empty|no video)"):
                read_video(path)
            continue
        clip = read_video(path)
        assert clip.frames.shape == tuple(int(row[n]) for n in ("frames", "height", "width")), path
        assert clip.fps == pytest.approx(float(row["fps"] or 25), rel=0.02), path
        assert (np.diff(clip.times) > 0).all() and clip.times[0] == pytest.approx(0), path
        if row["outcome"] == "same":
            errors = np.abs(clip.frames[:, None] - reference).mean(axis=(2, 3))
            assert errors.diagonal().max() < 4, path
            assert (errors.argmin(axis=1) == np.arange(30)).all(), path


def test_variable_rate_is_resampled_by_timestamp(shared):
    path = shared / "oddclips/variable_rate.mp4"
    assert frame_times(path)[[15, 30]] == pytest.approx([0.3, 1.2])
    whole, even = read_video(path).frames, read_video(path, fps=10).frames
    assert len(even) == 12
    assert (even[4] == whole[17]).all() and (even[6] == whole[20]).all()


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
@pytest.mark.parametrize("kept", [0.5, 0.8])
def test_a_cut_file_is_refused(tmp_path, suffix, kept):
    path = write_video(tmp_path / f"clip{suffix}", counting_frames(100))
    assert len(read_video(path).frames) == 100
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(VideoError, match=r"clip.*truncated"):
        read_video(path)


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv", ".ts"])
@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_a_stretch_is_the_same_frames_as_in_the_whole(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"clip{suffix}", counting_frames(250), codec=codec)
    whole = read_video(path).frames
    for fps in (None, 25):
        assert np.array_equal(read_video(Clip(path, 7.2, 8), fps=fps).frames, whole[180:200])
    with pytest.raises(VideoError, match="no frame from 30 s"):
        read_video(Clip(path, 30, 31))


def test_grey_is_what_ffmpeg_gives(tmp_path):
    path = write_video(tmp_path / "clip.mp4", counting_frames(5))
    with av.open(str(path)) as container:
        rgb = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    assert np.abs(read_video(path).frames - rgb.mean(axis=3)).max() <= 2


def test_gifs_folders_and_arrays_agree(tmp_path):
    frames = counting_frames(12)
    iio.imwrite(tmp_path / "clip.GIF", frames, duration=50, extension=".gif", is_batch=True)
    (tmp_path / "frames").mkdir()
    for t, frame in enumerate(frames):
        iio.imwrite(tmp_path / f"frames/{t}.png", frame.astype(np.uint16) * 257)
    colour = np.repeat(frames[..., None], 3, axis=3)
    for clip in (tmp_path / "frames", frames, frames / 255, frames.astype(float), colour):
        read = read_video(clip, fps=20)
        assert np.array_equal(read.frames, frames) and read.fps == 20
    gif = read_video(tmp_path / "clip.GIF")
    assert np.array_equal(gif.frames, frames) and gif.fps == pytest.approx(20)


def test_bad_input_is_named(tmp_path):
    (tmp_path / "frames").mkdir()
    with pytest.raises(VideoError, match="frames: holds no frames"):
        read_video(tmp_path / "frames")
    for name in ("frames/1.png", "a.gif", "a.mp4"):
        (tmp_path / name).write_text("text")
    for name, message in {
        "frames": "1.png",
        "a.gif": "a.gif",
        "a.mp4": "a.mp4",
        "b": "no such",
    }.items():
        with pytest.raises(VideoError, match=message):
            read_video(tmp_path / name)
    for array in (np.zeros((4, 4)), np.full((2, 4, 4), np.nan), np.full((2, 4, 4), 4000)):
        with pytest.raises(InputError, match="frames must"):
            Video(array)


def test_a_name_like_an_address_is_a_file(tmp_path, monkeypatch):
    shutil.move(write_video(tmp_path / "a.mp4", counting_frames(3)), tmp_path / "take:1.mp4")
    monkeypatch.chdir(tmp_path)
    assert len(read_video("take:1.mp4").frames) == 3


def test_too_long_a_video_is_refused_before_it_is_read(tmp_path, monkeypatch):
    path = write_video(tmp_path / "clip.mp4", counting_frames(50))
    monkeypatch.setattr(video, "MAX_VIDEO_BYTES", 20 * 48 * 64)
    with pytest.raises(VideoError, match="the limit is"):
        read_video(path)
    assert len(read_video(path, height=24).frames) == 50


@pytest.mark.parametrize("new_size", [(6, 10), (12, 20), (5, 7), (1, 1), (9, 19)])
def test_shrinking_averages_by_area(new_size):
    picture = np.random.default_rng(0).integers(0, 256, (12, 20), np.uint8)
    out = np.empty(new_size, np.uint8)
    Resizer(picture.shape, new_size)(picture, out)
    fine = np.kron(picture, np.ones(new_size))
    expected = fine.reshape(new_size[0], 12, new_size[1], 20).mean(axis=(1, 3))
    assert np.abs(out - expected).max() < 0.501


@pytest.mark.parametrize(("length", "context"), [(7, 3), (3, 7), (10, 0), (30, 5), (50, 5)])
def test_blocks_cover_a_clip_once_with_their_context(length, context):
    frames = counting_frames(30)
    with open_video(frames) as source:
        blocks = list(
            read_blocks(source, frames, height=None, fps=25, length=length, context=context)
        )
    assert [block.first + t for block in blocks for t in block.core] == list(range(30))
    for block in blocks:
        assert np.array_equal(block.frames, frames[block.first :][: len(block.frames)])
        assert block.core.start >= min(context, block.first + block.core.start)
        assert len(block.frames) >= min(block.core.stop + context, 30 - block.first)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_every_orientation_is_shown_as_flagged(tmp_path, turns, mirrored):
    stored = read_video(write_frames(tmp_path / "a.mp4", counting_frames(2))).frames
    path = write_frames(tmp_path / "b.mp4", counting_frames(2), turn=(90 * turns, mirrored))
    expected = np.rot90(stored, turns, axes=(1, 2))  # FFmpeg turns anticlockwise, then mirrors
    assert np.array_equal(read_video(path).frames, expected[..., :: -1 if mirrored else 1])


def test_a_bare_stream_keeps_its_rate(tmp_path):
    clip = read_video(
        write_frames(tmp_path / "a.h264", counting_frames(12), fps=60, codec="libx264")
    )
    assert clip.fps == 60 and clip.times[6] == pytest.approx(0.1)


def test_an_avi_with_a_hole_is_refused(tmp_path):
    data = bytearray(write_video(tmp_path / "a.avi", counting_frames(100)).read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    (tmp_path / "a.avi").write_bytes(data)
    with pytest.raises(VideoError, match="is damaged"):
        read_video(tmp_path / "a.avi")


def test_other_kinds_of_image(tmp_path):
    frames = counting_frames(3)
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    (tmp_path / "frames").mkdir()
    first.convert("CMYK").save(tmp_path / "frames/0.tif")
    Image.fromarray(frames[1].astype(np.uint16) * 257).save(tmp_path / "frames/1.pgm")
    rest[1].convert("P").save(tmp_path / "frames/2.png")
    for name in ("stack.tif", "frames"):
        assert np.array_equal(read_video(tmp_path / name).frames, frames)
    (tmp_path / "notes.txt").write_text("a line of notes\n" * 500)
    with pytest.raises(VideoError, match=r"notes\.txt"):
        read_video(tmp_path / "notes.txt")
