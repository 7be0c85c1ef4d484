"""Each method on a set shaped like UCF50, and on a tenth of it: 6,681 clips, 50 classes, 25 groups.

python benchmarks/scale.py CLIPS [METHOD [N_CLIPS]]

The clips are stretches of lengthened copies of ucf9's, so they measure cost and say nothing of
accuracy. DenseFisher takes a few minutes and 21 GB of disk, and the other methods far longer.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

import actionboe as ab
from actionboe.core.parallel import map_threads
from actionboe.data.tables import write_table
from actionboe.methods.catalogue import METHODS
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


def measure(method: str, size: int, manifest: Path) -> Row:
    with TemporaryDirectory() as name:
        report = Path(name, "result.json")
        seconds, peak, _ = command(
            "evaluate", manifest, "--method", method, "--cache", name, "--json", report
        )
        times, cached = (
            json.loads(report.read_text())["stage_times"],
            ab.FeatureCache(name).usage().size,
        )
    extraction = times.pop("features")
    fold = sum(times.values())
    note = (
        f"extraction {extraction:.0f} s, the fold {fold:.1f} s, "
        f"so {(extraction + N_GROUPS * fold) / 60:.0f} min "
        f"projected for 25; peak {peak / 1e9:.1f} GB; cache {cached / 1e9:.1f} GB"
    )
    return Row(
        f"`evaluate --method {method}`, one fold",
        f"{size:,} clips of 7 s",
        seconds,
        note=note,
    )


def rows(data: Path, methods: Iterable[str] = METHODS, n_clips: int = N_CLIPS) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        manifests = build(data / "ucf9", Path(folder), n_clips)
        for method in methods:
            for size, manifest in manifests.items():
                yield measure(method, size, manifest)


if __name__ == "__main__":
    for row in rows(Path(sys.argv[1]), sys.argv[2:3] or METHODS, *map(int, sys.argv[3:])):
        print(f"{row.stage}, {row.input}: {row.note}")
