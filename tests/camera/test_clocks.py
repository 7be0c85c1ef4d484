"""Print that changes in every frame is no motion, wherever it stands; small movers are."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import actionboe as ab
from actionboe.camera.motion import find_motion
from footage import texture

FPS = 12.5
TEXTS = {
    "date": lambda seconds: f"2024-03-05 22:10:{seconds:06.3f}",
    "stopwatch": lambda seconds: f"{seconds:.2f}",
    "tenths": lambda seconds: f"03:{seconds:04.1f}",
    "counter": lambda seconds: f"{round(4000 + 30 * seconds)}",
}


def stamped(frames, text, corner, size, times):
    font, out = ImageFont.load_default(size), []
    for frame, seconds in zip(frames, times, strict=True):
        picture = Image.fromarray(frame.copy())
        ImageDraw.Draw(picture).text(corner, TEXTS[text](17.3 + seconds), 255, font)
        out.append(np.asarray(picture))
    return np.array(out)


def moves(frames, times):
    return find_motion(frames, times, FPS).clear


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("height", [120, 240])
def test_a_clock_is_still_anywhere(text, height):
    rng, times = np.random.default_rng(height + len(text)), np.arange(32) / FPS
    for seed in range(4):
        scene = (0.6 * texture((height, height * 4 // 3), seed, height / 60)).astype(np.uint8)
        corner, size = rng.uniform(0, (0.3, 0.88)) * height, height / rng.uniform(11, 18)
        assert not moves(stamped([scene] * 32, text, tuple(corner), size, times), times).any()


def test_a_clock_is_still_in_seldom_pictures():
    times = np.arange(48) // 6 * 6 / FPS
    scene = ab.demo_clip("wave", seconds=0.2).frames[0] // 2
    assert not moves(stamped([scene] * 48, "date", (4, 100), 10, times), times).any()


def test_action_beside_a_clock_keeps_all_its_motion():
    frames = ab.demo_clip("wave", seconds=2.4).frames[::2] // 2
    times = np.arange(len(frames)) / FPS
    with_clock = moves(stamped(frames, "stopwatch", (2, 50), 10, times), times)
    assert not with_clock[:, :, :4].any()
    assert with_clock.sum() > 0.9 * moves(frames, times).sum() > 0


@pytest.mark.parametrize("action", ["wave", "jump", "bend"])
def test_an_actor_as_small_as_print_still_moves(action):
    frames = ab.demo_clip(action, seconds=4).frames[::2]
    small = ab.read_video(ab.Video(frames, FPS), height=18).frames
    scene = np.pad(small, ((0, 0), (50, 52), (60, 76)), "edge")
    found = find_motion(scene, np.arange(len(scene)) / FPS, FPS, rows=120)  # as the zoom looks
    by_second = found.clear[:39].reshape(3, -1)
    assert by_second.any(axis=1).all()
