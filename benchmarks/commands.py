"""Whole commands in new processes, start-up included."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import actionboe as ab
from actionboe.data.tables import write_table
from actionboe.methods.catalogue import METHODS
from timing import Row, command, python


def best(run: Any, *arguments: Any, turns: int = 3) -> float:
    return min(run(*arguments)[0] for _ in range(turns))


def start_up() -> Iterator[Row]:
    peer = best(python, "-c", "import numba, sklearn.svm")
    for name, code in {
        "`import actionboe`": "import actionboe",
        "`from actionboe import DenseFisher`": "from actionboe import DenseFisher",
    }.items():
        yield Row(name, "", best(python, "-c", code), "`import numba, sklearn.svm`", peer)
    yield Row("`actionboe --help`", "", best(command, "--help"))
    yield Row("`actionboe cache`", "", best(command, "cache"))


def each_method(data: Path, folder: Path) -> Iterator[Row]:
    clip = min(data.glob("weizmann/*/*.avi"))
    for method in METHODS:
        model, options = folder / f"{method}.npz", ("--method", method, "--no-cache")
        seconds = best(command, "train", data / "weizmann", "-o", model, *options, turns=2)
        yield Row(f"`train --method {method}`", "weizmann, no cache", seconds)
        predict = "predict", model, clip, "--no-cache"
        first, later = (command(*predict, NUMBA_CACHE_DIR=folder / method)[0] for _ in range(2))
        yield Row(
            f"`predict`, {method}",
            "one clip",
            later,
            note=f"{first:.1f} s the first time after install",
        )
        for name in ("weizmann", "ucf9"):
            seconds, peak, _ = command(
                "evaluate", data / name, *options, "--json", folder / "r.json"
            )
            count = len(json.loads((folder / "r.json").read_text())["predictions"])
            yield Row(
                f"`evaluate --method {method}`",
                f"{name}, {count} clips, no cache",
                seconds,
                note=f"peak {peak / 1e6:.0f} MB",
            )


def two_jobs(data: Path, folder: Path) -> Iterator[Row]:
    paths = {jobs: folder / f"{jobs}.npz" for jobs in (2, 1)}
    train = "train", data / "ucf9", "--no-cache"
    turns = [
        [command(*train, "-o", path, "--jobs", jobs)[0] for jobs, path in paths.items()]
        for _ in range(2)
    ]
    two, one = np.min(turns, axis=0)
    with np.load(paths[1]) as a, np.load(paths[2]) as b:
        note = (
            "identical models"
            if all(np.array_equal(a[k], b[k]) for k in a)
            else "the models DIFFER"
        )
    yield Row("`train --jobs 2`", "ucf9, no cache", two, "`--jobs 1`", one, note)


def made_up_table(path: Path, n_videos: int, n_bouts: int, seed: int) -> Path:
    """Day-long videos with random bouts of five behaviours. The videos need not exist."""
    rng = np.random.default_rng(seed)
    spans = (
        np.sort(rng.uniform(0, 86_400, (n_videos, 2 * n_bouts))).round(2).reshape(n_videos, -1, 2)
    )
    bouts = [
        (f"{video}.mp4", *span, "abcde"[i % 5], 0, 86_400)
        for video in range(n_videos)
        for i, span in enumerate(spans[video].tolist())
    ]
    write_table(path, ("video", "start", "end", "label", "scored_start", "scored_end"), bouts)
    return path


def lab_jobs(folder: Path) -> Iterator[Row]:
    for n_videos, n_bouts in ((2, 50), (100, 1000)):
        size = f"{n_videos} day-long videos, {n_videos * n_bouts:,} bouts a table"
        tables = [made_up_table(folder / f"{seed}.csv", n_videos, n_bouts, seed) for seed in (0, 1)]
        yield Row("`score`", size, command("score", *tables)[0])
        hourly = "summarise", tables[0], "--bin", 3600
        yield Row("`summarise --bin 3600`", size, command(*hourly)[0])
        both = command(*hourly, "-o", folder / "s.xlsx", "--plot", folder / "s.png")[0]
        yield Row("`summarise --bin 3600`, with a workbook and a raster", size, both)
    scored = [ab.demo_recording(folder / f"nights/{i}.mp4", seed=i) for i in range(20)]
    ab.BoutDetector().fit(ab.Annotations(scored[:2])).save(folder / "lab.npz")
    detect = "detect", folder / "lab.npz", folder / "nights"
    plain = best(command, *detect, turns=2)
    first, again = (command(*detect, "-o", folder / "results")[0] for _ in range(2))
    note = f"{again:.1f} s once all are done"
    yield Row("`detect -o`", "20 demo recordings of 30 s", first, "without `-o`", plain, note)


def rows(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield from start_up()
        yield from each_method(data, folder)
        yield from two_jobs(data, folder)
        yield from lab_jobs(folder)
        first, later = (
            command("demo", "-o", folder / "demo", NUMBA_CACHE_DIR=folder / "new")[0]
            for _ in range(2)
        )
        yield Row("`demo`", "", later, note=f"{first:.1f} s the first time after install")
        yield Row(
            "`figures --quick`",
            "demo clips",
            command("figures", "--quick", "-o", folder / "figures")[0],
        )
        ab.demo_dataset(folder / "tiny", n_people=2)
        for size, path in {"12 demo clips": folder / "tiny", "weizmann": data / "weizmann"}.items():
            yield Row("`check`", size, command("check", path)[0])
            yield Row(
                "`sweep`, 3 values of alpha",
                size,
                command("sweep", path, "--grid", "alpha=0.03,0.1,1")[0],
            )
        for task, options in {"train": ("-o", folder / "falls.npz"), "evaluate": ()}.items():
            seconds, peak, _ = command(
                task, data / "urfall", "--task", "detect", "--no-cache", *options
            )
            yield Row(
                f"`{task} --task detect`",
                "urfall, no cache",
                seconds,
                note=f"peak {peak / 1e6:.0f} MB",
            )
