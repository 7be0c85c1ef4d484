"""Pictures between ticks are not decoded, and that changes no sampled picture."""

import av
import numpy as np
import pytest

import actionboe as ab
from actionboe.core.parallel import workers
from actionboe.video.reading import open_video, sample_pictures
from actionboe.video.sharing import map_clips
from actionboe.video.skipping import Skipper
from actionboe.video.sources import Ticks
from footage import counting_frames, write_frames

FRAMES = counting_frames(200)
UNEVEN = np.random.default_rng(0).choice([20, 33, 40, 90], len(FRAMES)).cumsum().tolist()


def write(path, milliseconds=None):
    b_frames = {"x264-params": "bframes=3:b-adapt=0:open-gop=1"}
    return write_frames(path, FRAMES, milliseconds, 30, "libx264", **b_frames)


@pytest.fixture
def skipped(monkeypatch):
    packets, up_to = [], Skipper._up_to

    def counting(self, frame):
        found = list(up_to(self, frame))
        packets.extend(each for each in found if isinstance(each, av.Packet))
        return found

    monkeypatch.setattr(Skipper, "_up_to", counting)
    return packets


def sampled(clip, fps=12.5):
    with open_video(clip) as source:
        pictures = list(sample_pictures(source, clip, fps))
        return [(p.number, p.time, source.colour(p, 12, 16).tobytes()) for p in pictures]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("milliseconds", [None, UNEVEN])
@pytest.mark.parametrize(("start", "fps", "n_jobs"), [(0, 12.5, 1), (0.31, 7, 4), (5.52, 10, 2)])
def test_the_same_pictures_are_sampled(
    tmp_path, monkeypatch, skipped, name, milliseconds, start, fps, n_jobs
):
    clip = ab.Clip(write(tmp_path / name, milliseconds), start=start)
    with workers(n_jobs):
        quick = sampled(clip, fps)
        assert len(skipped) > 5
        monkeypatch.setattr(Ticks, "miss", lambda *_: False)
        assert quick == sampled(clip, fps)


@pytest.mark.parametrize("suffix", [".ts", ".mp4"])
def test_clips_that_share_a_decoder_get_their_own_pictures(tmp_path, skipped, suffix):
    path = write(tmp_path / f"a{suffix}")
    regions = [ab.Clip(path, region=ab.Region(str(x), x, 0, 32, 48)) for x in (0, 32)]
    together = map_clips(sampled, regions)
    assert bool(skipped) == (suffix == ".mp4") and together == list(map(sampled, regions))

    def at_own_rate(clip):
        return sampled(clip, 7 + clip.region.x / 8)

    assert map_clips(at_own_rate, regions) == list(map(at_own_rate, regions))
