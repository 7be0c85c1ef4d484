"""Regions, live streams, and one decoding for many clips."""

import io
import os
import threading

import av
import numpy as np
import pytest

import actionboe as ab
from actionboe.core.parallel import workers
from actionboe.video.decoding import DecodedSource
from actionboe.video.reading import in_region, open_video, read_blocks
from actionboe.video.sharing import map_clips
from footage import counting_frames, write_frames, write_video

LEFT, CORNER = ab.Region("left", 0, 0, 20, 48), ab.Region("corner", 17, 9, 31, 22)


@pytest.fixture
def decoded(monkeypatch):
    """Count the frames that decoders give."""
    frames, decode = [], DecodedSource._decode
    monkeypatch.setattr(
        DecodedSource, "_decode", lambda *a: (frames.append(1) or f for f in decode(*a))
    )
    return frames


@pytest.mark.parametrize("turn", [None, (90, False), (180, True), (270, True)])
def test_a_region_is_that_part_of_the_picture_as_displayed(tmp_path, turn):
    path = write_frames(tmp_path / "a.mp4", counting_frames(3), turn=turn)
    whole = ab.read_video(path).frames
    for clip in (path, whole, ab.Video(whole), iter(whole)):
        assert np.array_equal(ab.read_video(in_region(clip, CORNER)).frames, whole[:, 9:31, 17:48])
    with open_video(ab.Clip(path, region=CORNER)) as source:
        colour = source.colour(next(source.pictures()), 22, 31)
    assert np.abs(colour.mean(axis=2) - whole[0, 9:31, 17:48]).max() < 4


def test_a_region_outside_the_picture_is_named(tmp_path):
    path = write_video(tmp_path / "a.mp4", counting_frames(3))
    with pytest.raises(ab.VideoError, match=r"a\.mp4: region 'far'.*outside the 64x48"):
        ab.read_video(ab.Clip(path, region=ab.Region("far", 40, 0, 25, 10)))
    with pytest.raises(ab.InputError, match="the width of region 'flat'"):
        ab.Region("flat", 0, 0, 0, 5)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("suffix", [".ts", ".mpg", ".avi"])
def test_stretches_and_regions_share_one_decoding(tmp_path, decoded, suffix, n_jobs):
    codec = "mpeg2video" if suffix == ".mpg" else "libx264"
    path, rng = (
        write_video(tmp_path / f"a{suffix}", counting_frames(300), codec),
        np.random.default_rng(0),
    )
    clips = [ab.Clip(path, s, s + rng.uniform(0.01, 3)) for s in rng.uniform(0, 11, 12)]
    clips += [ab.Clip(path, s / 2, s / 2 + 0.5) for s in range(8)]
    clips += [ab.Clip(path, region=LEFT), ab.Clip(path, 3, region=CORNER)]
    expected = [ab.read_video(clip, fps=12.5).frames for clip in clips]
    decoded.clear()

    def read(clip):
        return np.concatenate([b.frames[b.core] for b in blocks(clip)])

    with workers(n_jobs):
        found = map_clips(read, clips)
    assert len(decoded) < 340
    assert all(np.array_equal(a, b) for a, b in zip(found, expected, strict=True))


def blocks(clip):
    ab.probe_video(clip)
    with open_video(clip) as source:
        yield from read_blocks(source, clip, height=None, fps=12.5, length=20, context=2)


def test_a_clip_that_fails_or_reads_twice_holds_up_no_other(tmp_path):
    path = write_video(tmp_path / "a.mp4", counting_frames(90))

    def count(clip):
        if clip.region == LEFT:
            raise KeyError("mine")
        return [len(ab.read_video(clip).frames) for _ in range(2)]

    clips = [ab.Clip(path, region=region) for region in (CORNER, None, LEFT)]
    assert map_clips(count, clips[:2]) == [[90, 90]] * 2
    with pytest.raises(KeyError, match="mine"):
        map_clips(count, clips)


def test_regions_of_one_stream_all_get_every_frame():
    frames = counting_frames(70)
    stream = ab.Stream(iter(frames), 10)
    left, corner = map_clips(ab.read_video, [in_region(stream, r) for r in (LEFT, CORNER)])
    assert np.array_equal(left.frames, frames[:, :, :20]) and len(corner.frames) == 70
    assert left.fps == 10


def test_a_pipe_gives_frames_before_it_ends(tmp_path):
    path = write_video(tmp_path / "a.ts", counting_frames(250), "libx264")
    data, (reading, writing), heard = path.read_bytes(), os.pipe(), threading.Event()

    def send():
        with os.fdopen(writing, "wb", 0) as pipe:
            pipe.write(data[: len(data) // 2])
            waited.append(heard.wait(20))
            pipe.write(data[len(data) // 2 :])

    waited, count = [], 0
    threading.Thread(target=send).start()
    with os.fdopen(reading, "rb") as pipe, open_video(ab.Stream(pipe)) as source:
        for count, _ in enumerate(source.pictures(), 1):
            if count == 80:
                heard.set()
    assert waited == [True] and count == 250


def test_a_playlist_on_a_pipe_opens_nothing(tmp_path):
    path = write_video(tmp_path / "a.ts", counting_frames(9), "libx264")
    playlist = f"ffconcat version 1.0\nfile {path.name}\n".encode()
    (tmp_path / "list").write_bytes(playlist)
    assert len(list(av.open(str(tmp_path / "list")).decode())) == 9
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ab.VideoError, match="stream: "):
        patch.chdir(tmp_path)
        ab.read_video(ab.Stream(io.BytesIO(playlist)))
