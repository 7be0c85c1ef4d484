"""What real cameras cost a model that was trained on clean clips.

python benchmarks/cameras.py DATA [NUISANCE ...] [--every N] [--off]

Each of the data's own folds trains DenseFisher on clean clips, with three seeds. Its test clips are
then given each nuisance in turn, at their own size and the working rate, and scored again.
"""

import argparse
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from sklearn.metrics import balanced_accuracy_score

import actionboe as ab
from actionboe.experiments.protocol import Protocol
from timing import Row, race

Frames = NDArray[Any]
Rng = np.random.Generator
SEEDS = (0, 1, 2)


def clock(
    frames: Frames,
    fps: float,
    rng: Rng,
    digits: int = 0,
    date: str = "2024-03-05 22:10:",
    y: float = 4,
) -> Frames:
    """The date and time in white across the top, a fourteenth of the picture high."""
    height, start, stamped = frames.shape[1], rng.uniform(0, 55), []
    font = ImageFont.load_default(height / 14)
    for t, frame in enumerate(frames):
        seconds = f"{start + t / fps:06.3f}"[: 2 + digits + bool(digits)]
        picture = Image.fromarray(frame.copy())
        ImageDraw.Draw(picture).text((4, y), date + seconds, 255, font)
        stamped.append(np.asarray(picture))
    return np.array(stamped)


def fast_clock(frames: Frames, fps: float, rng: Rng) -> Frames:
    """The same with milliseconds, which change in every frame."""
    return clock(frames, fps, rng, digits=3)


def stopwatch(frames: Frames, fps: float, rng: Rng) -> Frames:
    """Only seconds and hundredths, at any height."""
    return clock(frames, fps, rng, digits=2, date="", y=rng.uniform(0, 0.9) * frames.shape[1])


def flicker(frames: Frames, fps: float, rng: Rng, bands: float = 0) -> Frames:
    """The light swings by 8 % either way, two to five times a second."""
    t, y = np.ogrid[: len(frames), : frames.shape[1]]
    turns = rng.uniform(2, 5) * t / fps - bands * y / frames.shape[1] + rng.random()
    return frames * (1 + 0.08 * np.sin(2 * np.pi * turns, dtype=np.float32))[..., None]


def bands(frames: Frames, fps: float, rng: Rng) -> Frames:
    """The same under a rolling shutter: two to four bands travel down the picture."""
    return flicker(frames, fps, rng, bands=rng.uniform(2, 4))


def side_bands(frames: Frames, fps: float, rng: Rng) -> Frames:
    """The same from a camera on its side: they travel across it."""
    return bands(frames.swapaxes(1, 2), fps, rng).swapaxes(1, 2)


def noise(frames: Frames, fps: float, rng: Rng, deviation: float = 6) -> Frames:
    """Gaussian noise of 6 grey levels."""
    return frames + deviation * rng.standard_normal(frames.shape, np.float32)


def key_frames(frames: Frames, fps: float, rng: Rng, crf: int = 38) -> Frames:
    """A noisy sensor and a frugal H.264 encoder, with a key frame every second."""
    frames = as_bytes(noise(frames, fps, rng, 2))
    frames = frames[:, : frames.shape[1] // 2 * 2, : frames.shape[2] // 2 * 2]
    options = {"crf": str(crf), "preset": "superfast", "g": str(round(fps)), "sc_threshold": "0"}
    with av.open(file := io.BytesIO(), "w", "h264") as container:
        stream = container.add_stream("libx264", round(fps), options | {"threads": "1"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.copy(), "gray")))
        container.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as container:
        return np.array([frame.to_ndarray(format="gray") for frame in container.decode()])


def starved(frames: Frames, fps: float, rng: Rng) -> Frames:
    """The same with still fewer bits."""
    return key_frames(frames, fps, rng, crf=41)


def infrared(frames: Frames, fps: float, rng: Rng) -> Frames:
    """Half-way, a lamp beside the lens takes over: a flash, then a dimmer, vignetted picture."""
    count, height, width = frames.shape
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    lamp = (1 - 0.3 * (x**2 + y**2)).astype(np.float32)
    settling = np.interp(np.arange(count - count // 2) / fps, [0, 0.3], [1.45, 0.75])
    lit = frames.astype(np.float32)
    lit[count // 2 :] = (0.85 * lit[count // 2 :] + 25) * lamp * settling[:, None, None]
    return lit


def lead_in(frames: Frames, fps: float, rng: Rng) -> Frames:
    """Half a second of black comes first."""
    return np.pad(frames, ((round(fps / 2), 0), (0, 0), (0, 0)))


def bars(frames: Frames, fps: float, rng: Rng) -> Frames:
    """Black bars make the frame twice as high and a third wider."""
    _, height, width = frames.shape
    return np.pad(frames, ((0, 0), (height // 2,) * 2, (width // 6,) * 2))


def portrait(frames: Frames, fps: float, rng: Rng) -> Frames:
    """The top and bottom rows are drawn out to fill a frame of 9:16."""
    _, height, width = frames.shape
    return np.pad(frames, ((0, 0), ((width * 16 // 9 - height) // 2,) * 2, (0, 0)), "edge")


def blurred_fill(frames: Frames, fps: float, rng: Rng) -> Frames:
    """A blurred enlargement fills a frame of 9:16 behind the picture, as phones do it."""
    _, height, width = frames.shape
    size, top = (width, width * 16 // 9), (width * 16 // 9 - height) // 2
    blur = ImageFilter.GaussianBlur(width / rng.uniform(20, 60))
    filled = np.array([ImageOps.fit(Image.fromarray(f), size).filter(blur) for f in frames])
    filled[:, top : top + height] = frames
    return filled


def _margins(frames: Frames, rng: Rng) -> list[tuple[int, int]]:
    before = [round(3 * size * rng.uniform(0.2, 0.8)) for size in frames.shape[1:]]
    return [(n, 3 * size - n) for n, size in zip(before, frames.shape[1:], strict=True)]


def small_actor(frames: Frames, fps: float, rng: Rng) -> Frames:
    """The edges are drawn out to fill a frame four times as high and as wide."""
    return np.pad(frames, [(0, 0), *_margins(frames, rng)], "edge")


def wide_scene(frames: Frames, fps: float, rng: Rng) -> Frames:
    """Still scenery fills a frame four times as high and as wide."""
    (top, _), (left, _) = margins = _margins(frames, rng)
    scenery = np.pad(np.median(frames[::8], axis=0).astype(np.uint8), margins, "symmetric")
    scene = np.repeat(scenery[None], len(frames), axis=0)
    scene[:, top : top + frames.shape[1], left : left + frames.shape[2]] = frames
    return scene


def darkness(frames: Frames, fps: float, rng: Rng) -> Frames:
    """An eighth of the light, with noise of one grey level."""
    return noise(frames / np.float32(8), fps, rng, 1)


NUISANCES: dict[str, Callable[[Frames, float, Rng], Frames]] = {
    nuisance.__name__: nuisance
    for nuisance in (
        clock, fast_clock, stopwatch, flicker, bands, side_bands, noise, key_frames, starved,
        infrared, lead_in, bars, portrait, blurred_fill, small_actor, wide_scene, darkness,
    )
}  # fmt: skip


def as_bytes(frames: Frames) -> Frames:
    return frames if frames.dtype == np.uint8 else (frames + 0.5).clip(0, 255).astype(np.uint8)


def spoil(video: ab.Video, name: str, seed: int) -> ab.Video:
    frames = NUISANCES[name](video.frames, video.fps, np.random.default_rng(seed))
    return ab.Video(as_bytes(frames), video.fps)


def measure(path: str, names: list[str], every: int, extractor: Any) -> dict[str, float]:
    """Give the mean class accuracy in per cent on clean clips, and under each nuisance."""
    data = ab.load_dataset(path)
    protocol = Protocol.of(data, None, None, 0)
    features, labels = extractor.transform(protocol.clips), protocol.labels
    truth, found = [], []
    for train, test in protocol.splits:
        models = [
            ab.DenseFisher(extractor=extractor, calibrate=False, random_state=seed).fit(
                [features[i] for i in train], labels[train], protocol.groups[train]
            )
            for seed in SEEDS
        ]
        fitted = models[0].fitted_extractor()  # which no seed affects
        for i in test[::every]:
            video = ab.read_video(protocol.clips[i], fps=extractor.fps)
            spoilt = [fitted.extract(spoil(video, name, i)) for name in names]
            truth += [labels[i]] * len(models)
            found += [model.predict([features[i], *spoilt]) for model in models]
    scores = (100 * balanced_accuracy_score(truth, column) for column in np.transpose(found))
    return dict(zip(["clean", *names], scores, strict=True))


def rows(clips: Path) -> Iterator[Row]:
    """Time extraction with and without all of this."""
    some = ab.load_dataset(clips / "ucf9" / "manifest.csv").clips[::10]
    on = ab.DenseFeatures(cache=False, n_jobs=1)
    off = ab.DenseFeatures(cache=False, n_jobs=1, reframe=False, steady=False, stillness="change")
    (seconds, found), (without, _) = race(partial(on.transform, some), partial(off.transform, some))
    note = f"{sum(each.view is not None for each in found)} have their bars cut, and so grow wider"
    peer = "the same without `reframe` and `steady`"
    yield Row("`DenseFeatures`", f"{len(some)} clips of ucf9", seconds, peer, without, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("nuisances", nargs="*", help=f"by default all: {', '.join(NUISANCES)}")
    parser.add_argument("--every", type=int, default=1, help="test only every Nth clip")
    parser.add_argument("--off", action="store_true", help="switch reframe and steady off")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    extractor = ab.DenseFeatures(reframe=not options.off, steady=not options.off)
    scores = measure(options.data, options.nuisances or list(NUISANCES), options.every, extractor)
    for name, score in scores.items():
        print(f"{name:12} {score:5.1f} {score - scores['clean']:+5.1f}")


if __name__ == "__main__":
    main()
