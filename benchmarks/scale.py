"""Each method on a set shaped like UCF50, and on a tenth of it: 6,681 clips, 50 classes, 25 groups.

The clips are altered copies of ucf9's, so they measure cost and say nothing of accuracy. This
takes most of an hour, and 25 GB of disk.
"""

import json
from collections.abc import Iterator
from fractions import Fraction
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

import actionboe as ab
from actionboe.core.parallel import map_threads
from actionboe.data.tables import write_table
from actionboe.methods.catalogue import METHODS
from timing import Row, command

N_CLIPS, N_CLASSES, N_GROUPS, N_FRAMES = 6681, 50, 25, 175


def write_copies(source: ab.Clip, paths: list[Path], seed: int) -> None:
    """Play a clip forwards and back from another frame each time, shifted and perhaps mirrored."""
    rng, frames = np.random.default_rng(seed), ab.read_video(source).frames[..., :320]
    frames = np.concatenate([frames, frames[::-1]])
    for path in paths:
        planes, (y, x) = np.full((360, 320), 128, np.uint8), rng.integers(12, size=2)
        altered = np.pad(frames[:, y:, x:], ((0, 0), (0, y), (0, x)), "edge")[
            ..., :: rng.choice([1, -1])
        ]
        with av.open(str(path), "w") as container:
            stream = container.add_stream(
                "mpeg4",
                25,
                {"qmax": "6", "threads": "1"},
                width=320,
                height=240,
                time_base=Fraction(1, 25),
            )
            for pts, t in zip(range(N_FRAMES), count(rng.integers(len(frames))), strict=False):
                planes[:240] = altered[t % len(altered)]
                frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
                frame.pts = pts
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def build(ucf9: Path, folder: Path) -> dict[int, Path]:
    """Write the clips, and a manifest for each size that tests on one group of the 25."""
    sources = ab.load_dataset(ucf9).clips
    paths = [folder / f"{i}.avi" for i in range(N_CLIPS)]
    map_threads(
        lambda i: write_copies(sources[i], paths[i :: len(sources)], i), range(len(sources))
    )
    manifests = {size: folder / f"{size}.csv" for size in (N_CLIPS // 10, N_CLIPS)}
    for size, manifest in manifests.items():
        groups = (np.arange(size) + np.arange(size) // N_CLASSES) % N_GROUPS
        rows = [
            (paths[i].name, i % N_CLASSES, g, "train" if g else "test")
            for i, g in enumerate(groups)
        ]
        write_table(manifest, ("path", "label", "group", "split"), rows)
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
        f"extraction {extraction:.0f} s, the fold {fold:.0f} s, "
        f"so {(extraction + N_GROUPS * fold) / 60:.0f} min "
        f"projected for 25; peak {peak / 1e9:.1f} GB; cache {cached / 1e9:.1f} GB"
    )
    return Row(
        f"`evaluate --method {method}`, one fold",
        f"{size:,} clips of 7 s",
        seconds,
        note=note,
    )


def rows(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        manifests = build(data / "ucf9", Path(folder))
        for method in METHODS:
            for size, manifest in manifests.items():
                yield measure(method, size, manifest)
