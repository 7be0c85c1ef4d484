"""Each method on a set shaped like UCF50, and on a tenth of it: 6,681 clips, 50 classes, 25 groups.

python benchmarks/scale.py CLIPS [METHOD ...] [--clips N]

The clips are stretches of lengthened copies of ucf9's, so they measure cost and say nothing of
accuracy. Each copy is extracted once, and the cache is filled with its stretches' features, so
extraction at full size is projected and the rest is measured. This takes 21 GB of disk.
"""

import argparse
import json
import time
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

import actionboe as ab
from actionboe.core.parallel import map_threads
from actionboe.data.tables import write_table
from actionboe.features.cache import clip_identity, digest
from actionboe.methods.catalogue import METHODS, method_class
from timing import Row, command

N_CLIPS, N_CLASSES, N_GROUPS, N_FRAMES, FPS = 6681, 50, 25, 175, 25


def lengthen(source: ab.Clip, path: Path, n_frames: int) -> None:
    """Play a clip forwards and back."""
    frames, planes = ab.read_video(source).frames[..., :320], np.full((360, 320), 128, np.uint8)
    frames = np.concatenate([frames, frames[::-1]])
    with av.open(str(path), "w") as container:
        options = {"qmax": "6", "threads": "1"}
        stream = container.add_stream(
            "mpeg4", FPS, options, width=320, height=240, time_base=Fraction(1, FPS)
        )
        for t in range(n_frames):
            planes[:240] = frames[t % len(frames)]
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts = t
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def build(ucf9: Path, folder: Path, n_clips: int) -> dict[int, Path]:
    """Write the videos, and a manifest for each size that tests on one group of the 25."""
    sources = ab.load_dataset(ucf9).clips[:n_clips]
    length = N_FRAMES + n_clips // len(sources)
    map_threads(lambda i: lengthen(sources[i], folder / f"{i}.avi", length), range(len(sources)))
    rows = []
    for first, video in (divmod(i, len(sources)) for i in range(n_clips)):
        group = (video + video // N_CLASSES) % N_GROUPS
        stretch = f"{video}.avi#t={first / FPS},{(first + N_FRAMES) / FPS}"
        rows.append((stretch, video % N_CLASSES, group, "train" if group else "test"))
    manifests = {size: folder / f"{size}.csv" for size in (n_clips // 10, n_clips)}
    for size, manifest in manifests.items():
        write_table(manifest, ("path", "label", "group", "split"), rows[:size])
    return manifests


def fill_cache(method: str, manifest: Path, cache: ab.FeatureCache) -> float:
    """Store each clip's features, cut from its video's. Returns the seconds to extract one clip."""
    extractor = method_class(method)(cache=False).make_extractor().fit()
    signature, by_video = extractor.signature(), {}
    for clip in ab.load_dataset(manifest).clips:
        by_video.setdefault(clip.path, []).append(clip)
    extractor.extract(next(iter(by_video)))  # compiles
    started, videos = time.perf_counter(), extractor.transform(list(by_video))
    seconds = (time.perf_counter() - started) / sum(video.duration for video in videos)

    def store(video: ab.Features, clips: list[ab.Clip]) -> None:
        for clip in clips:
            span = (round(edge * video.fps) for edge in (clip.start or 0, clip.end))
            cache.put(digest(signature, clip_identity(clip)), video.window(*span))

    map_threads(lambda job: store(*job), list(zip(videos, by_video.values(), strict=True)))
    return seconds * N_FRAMES / FPS


def measure(method: str, size: int, manifest: Path, cache: ab.FeatureCache, each: float) -> Row:
    report = cache.folder / f"{size}.json"
    seconds, peak, _ = command(
        "evaluate", manifest, "--method", method, "--cache", cache.folder, "--json", report
    )
    times = json.loads(report.read_text())["stage_times"]
    del times["features"]
    fold, stages = sum(times.values()), ", ".join(f"{k} {v:.1f}" for k, v in times.items())
    note = (
        f"the fold {fold:.1f} s ({stages}); peak {peak / 1e9:.1f} GB; projected: extraction "
        f"{size * each:.0f} s, and {(size * each + N_GROUPS * fold) / 60:.0f} min with 25 folds"
    )
    stage = f"`evaluate --method {method}`, one fold, from the cache"
    return Row(stage, f"{size:,} clips of 7 s", seconds, note=note)


def rows(data: Path, methods: Iterable[str] = METHODS, n_clips: int = N_CLIPS) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        manifests = build(data / "ucf9", Path(folder), n_clips)
        for method in methods:
            with TemporaryDirectory() as name:
                cache = ab.FeatureCache(name)
                each = fill_cache(method, manifests[n_clips], cache)
                for size, manifest in manifests.items():
                    yield measure(method, size, manifest, cache, each)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--clips", type=int, default=N_CLIPS)
    given = parser.parse_args()
    for row in rows(given.data, given.methods, given.clips):
        print(f"{row.stage}, {row.input}: {row.seconds:.0f} s; {row.note}", flush=True)
