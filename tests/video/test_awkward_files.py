"""Damage, stray stamps, deep pixels and other things that real files hold."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

import actionboe as ab
from actionboe.video.clips import clip_name
from actionboe.video.reading import frame_times, open_video, read_blocks
from actionboe.video.timestamps import without_strays
from footage import counting_frames, write_frames, write_video


@pytest.mark.parametrize("at", [0, 1, 20, 38])
@pytest.mark.parametrize("jump", [0.3, 8, 5000, -0.5, -5000])
def test_a_stray_stamp_moves_no_other_frame(at, jump):
    times = np.arange(40) / 25
    stamps = times + jump * (np.arange(40) == at)
    mended = np.array([time for time, _ in without_strays(zip(stamps, times, strict=True), 0.04)])
    is_first_and_early = at == 0 and jump < 0  # which a held first picture looks like too
    assert mended[is_first_and_early:] == pytest.approx(times[is_first_and_early:])


def test_several_strays_in_a_row_and_real_pauses():
    pause = [0, 0.04, 30, 30.04, 30.08]
    assert [t for t, _ in without_strays(((t, 0) for t in pause), 0.04)] == pause
    burst = [0, 0.04, 99, 99.04, 99.08, 0.2, 0.24]
    mended = [t for t, _ in without_strays(((t, 0) for t in burst), 0.04)]
    assert mended == pytest.approx(np.arange(7) * 0.04)


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        ("stray_timestamp.mkv", 1000), ("stray_timestamp_short.ts", 600),
        ("preview_stream_first.mkv", 300), ("starts_at_3s.mkv", 300),
    ],
)  # fmt: skip
def test_real_files_have_their_true_length(shared, name, frames):
    path = shared / "cases/camera" / name
    assert frame_times(path) == pytest.approx(np.arange(frames + 1) / 25, abs=2e-3)
    assert ab.probe_video(path).duration == pytest.approx(frames / 25, abs=0.05)


@pytest.mark.parametrize("suffix", [".mkv", ".ts", ".mp4", ".avi"])
@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_a_hole_is_reported_and_shifts_nothing(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"a{suffix}", counting_frames(900), codec)
    whole, data = ab.read_video(path).frames, bytearray(path.read_bytes())
    first, last = int(0.31 * len(data)), int(0.7 * len(data))
    data[first:last] = bytes(last - first)
    path.write_bytes(data)
    with pytest.raises(ab.VideoError, match=r"is damaged; \d+\.\d+ to \d+\.\d+ s"):
        ab.read_video(path)
    with open_video(path) as source:
        (block,) = read_blocks(source, path, height=None, fps=25, length=1000, context=0)
        assert 6 < source.damaged[0][0] < 13 and 22 < source.damaged[-1][1] < 30
    assert len(block.frames) == 900 and 300 < block.damaged.sum() < 500
    wrong = (block.frames != whole).any(axis=(1, 2)) & ~block.damaged
    assert wrong.sum() <= 5 and not wrong[-150:].any()
    assert np.array_equal(ab.read_video(ab.Clip(path, 1, 2)).frames, whole[25:50])


def test_lost_packets_are_damage_and_joined_files_are_not(tmp_path):
    path = write_video(tmp_path / "a.ts", counting_frames(900), "libx264")
    data = path.read_bytes()
    path.write_bytes(data[: 188 * 500] + data[188 * 1204 :])
    with pytest.raises(ab.VideoError, match="is damaged"):
        ab.read_video(path)
    path.write_bytes(data + data)
    assert ab.read_video(path).times == pytest.approx(np.arange(1800) / 25)


def test_a_pause_in_a_sound_file_is_no_damage(tmp_path):
    path = write_frames(tmp_path / "a.mkv", counting_frames(4), [0, 100, 9000, 9100])
    assert ab.read_video(path).times == pytest.approx([0, 0.1, 9, 9.1])


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_frames_fill_the_grey_scale(tmp_path, bits):
    frames = counting_frames(6)
    frames[0] //= 16  # a dim start does not decide the depth
    deep = np.rint(frames * ((2**bits - 1) / 255)).astype(np.uint16)
    first, *rest = images = [Image.fromarray(frame) for frame in deep]
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    (tmp_path / "frames").mkdir()
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 25, {"g": "1"}, width=64, height=48, pix_fmt="gray16le")
        for t, image in enumerate(images):
            image.save(tmp_path / f"frames/{t}.png")
            file.mux(stream.encode(av.VideoFrame.from_ndarray(deep[t], "gray16le")))
        file.mux(stream.encode())
    for clip in (deep, *(tmp_path / name for name in ("stack.tif", "frames", "a.mkv"))):
        assert np.array_equal(ab.read_video(clip).frames, frames), clip


def test_deep_colour_fills_the_grey_scale(tmp_path):
    frames = counting_frames(3)
    (tmp_path / "frames").mkdir()
    for name, codec, layout in (("a.mkv", "ffv1", "gbrp16le"), ("frames/%d.png", "png", "rgb48be")):
        with av.open(str(tmp_path / name), "w") as file:
            stream = file.add_stream(codec, 25, width=64, height=48, pix_fmt=layout)
            for deep in np.rint(frames * (4095 / 255)).astype(np.uint16):
                file.mux(
                    stream.encode(av.VideoFrame.from_ndarray(np.dstack([deep] * 3), "rgb48le"))
                )
            file.mux(stream.encode())
    for name in ("a.mkv", "frames"):
        assert np.abs(ab.read_video(tmp_path / name).frames - frames.astype(int)).max() <= 1


@pytest.mark.parametrize("suffix", [".mkv", ".flv"])
@pytest.mark.parametrize("at", [1, 50, 98, 99])
def test_a_stray_stamp_does_not_lengthen_a_file(tmp_path, suffix, at):
    plain = write_frames(
        tmp_path / f"a{suffix}", counting_frames(100), fps=25, codec="libx264", bf="0"
    )
    with av.open(str(plain)) as source, av.open(str(tmp_path / f"b{suffix}"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for i, packet in enumerate(p for p in source.demux() if p.size):
            packet.stream, packet.pts = stream, packet.pts + 500_000 * (i == at)
            copy.mux(packet)
    assert ab.probe_video(tmp_path / f"b{suffix}").duration == pytest.approx(4, abs=0.05)
    assert frame_times(tmp_path / f"b{suffix}") == pytest.approx(np.arange(101) / 25, abs=2e-3)


@pytest.mark.parametrize("preview_first", [False, True])
def test_the_film_is_read_and_not_its_preview(tmp_path, preview_first):
    kinds = [(25, counting_frames(25)), (2, counting_frames(2)[:, :16, :16])]
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        streams = [
            (file.add_stream("mpeg4", fps, width=f.shape[2], height=f.shape[1]), fps, f)
            for fps, f in kinds[:: -1 if preview_first else 1]
        ]
        for stream, fps, frames in streams:
            for t, picture in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(picture.copy(), "gray")
                frame.pts, frame.time_base = t, Fraction(1, fps)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
    assert ab.read_video(tmp_path / "a.mp4").frames.shape == (25, 48, 64)


@pytest.mark.parametrize("mode", ["P", "L", "RGB", "LA"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_as_their_exif_says(tmp_path, mode, orientation):
    image, exif = Image.fromarray(counting_frames(1)[0]), Image.Exif()
    exif[0x0112] = orientation
    image.convert(mode).save(tmp_path / "0.png", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "0.png")).convert("L")
    assert np.array_equal(ab.read_video(tmp_path).frames[0], expected)


@pytest.mark.filterwarnings("ignore")
def test_a_broken_gif_is_read_or_refused_in_one_line(tmp_path):
    first, *rest = map(Image.fromarray, counting_frames(4)[:, :12, :12])
    first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=rest)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        data = np.frombuffer(file.getvalue(), np.uint8).copy()
        data[rng.integers(len(data), size=12)] = rng.integers(256, size=12)
        (tmp_path / "a.gif").write_bytes(data[: rng.integers(len(data) // 2, len(data) + 99)])
        try:
            ab.read_video(tmp_path / "a.gif", height=12)
        except ab.VideoError as error:
            refused += "a.gif" in str(error)
    assert refused > 50


def test_a_printed_stretch_is_a_path(tmp_path):
    path = write_video(tmp_path / "a.avi", counting_frames(50))
    for clip in (ab.Clip(path, 0.0, 1.48), ab.Clip(path, 1e-05), ab.Clip(path, 1.2)):
        assert ab.Clip(clip_name([clip], 0)) == clip
    assert len(ab.read_video(f"{path}#t=0.4,1").frames) == 15
    named_so = path.rename(tmp_path / "a.avi#t=1")
    assert len(ab.read_video(named_so).frames) == 50
