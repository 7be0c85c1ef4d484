"""The public functions that no other suite times, each on a tiny and a large input."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from scipy.spatial import KDTree

import actionboe as ab
from actionboe.core.drawing import blank_figure
from actionboe.data.tables import write_table
from dense_stages import decode_to_grey
from timing import Row, race


def alone(name: str, size: str, function: Any) -> Row:
    return Row(name, size, race(function, budget=0.3)[0][0])


def one_size(path: Path, data: ab.Dataset, n_rows: int, folder: Path) -> Iterator[Row]:
    video, extractor = ab.read_video(path), ab.InterestPoints(height=None, cache=False)
    size = f"{len(video.frames)} frames, {video.frames.shape[2]}x{video.frames.shape[1]}"
    (ours, _), (theirs, _) = race(
        lambda: ab.read_video(path), lambda: decode_to_grey([path]), budget=0.5
    )
    yield Row(
        "`read_video`", size, ours, "PyAV, frames not kept", theirs, "both wait on the same decoder"
    )
    features = extractor.extract(video)
    for name, function in {
        "`probe_video`": partial(ab.probe_video, path),
        "`InterestPoints.extract`": partial(extractor.extract, video),
        "`DenseFeatures.extract`": partial(ab.DenseFeatures().extract, video),
        "`subtract_background`": partial(ab.subtract_background, video.frames),
        "`write_video`": partial(ab.write_video, folder / "copy.mp4", video.frames, 25),
        "`play`": partial(ab.play, video, features),
    }.items():
        yield alone(name, size, function)
    places = (
        100 * ab.DenseFeatures(blocks_per_second=n_rows // 20).extract(video).relative_positions()
    )
    (ours, a), (theirs, b) = race(
        lambda: ab.cube_densities(places[:300], places, 5),
        lambda: KDTree(places).query_ball_point(
            places[:300], 2.5, p=float("inf"), return_length=True
        ),
    )
    yield Row(
        "`cube_densities`",
        f"{len(places[:300])} cubes, {len(places):,} points",
        ours,
        "SciPy k-d tree",
        theirs,
        f"{(a != b).sum()} counts differ",
    )
    table, intervals, boxes = (folder / f"{name}.csv" for name in ("clips", "intervals", "boxes"))
    write_table(table, ("path", "label"), [(path.resolve(), i % 9) for i in range(n_rows)])
    write_table(
        intervals,
        ("video", "start", "end", "label"),
        [(path.resolve(), i / n_rows, 1, "a") for i in range(n_rows)],
    )
    write_table(
        boxes, ("frame", "x", "y", "width", "height"), [(i, 1, 1, 9, 9) for i in range(n_rows)]
    )
    (ours, _), (theirs, _) = race(
        lambda: ab.load_dataset(table), lambda: pd.read_csv(table), budget=0.3
    )
    yield Row(
        "`load_dataset`",
        f"{n_rows:,} rows",
        ours,
        "pandas, parsing only",
        theirs,
        "ours also finds each file",
    )
    yield alone("`load_annotations`", f"{n_rows:,} rows", partial(ab.load_annotations, intervals))
    yield alone("`read_boxes`", f"{n_rows:,} rows", partial(ab.read_boxes, boxes, (120, 160)))
    model, size = ab.DenseFisher().fit(data), f"{len(data)} clips"
    result = ab.evaluate(model, data, n_folds=2)
    for name, function in {
        "`Method.save`": partial(model.save, folder / "model.npz"),
        "`load_model`": partial(ab.load_model, folder / "model.npz"),
        "`Method.explain`, one clip": partial(model.explain, data.clips[0]),
        "`plot_confusion`, `save_figure`": lambda: ab.save_figure(
            result.plot(blank_figure((5, 5)).add_subplot()), folder / "a.png"
        ),
    }.items():
        yield alone(name, f"model of {size}", function)


def rows(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        demo = ab.demo_dataset(folder / "demo", n_people=2)
        yield from one_size(demo.clips[0].path, demo, 100, folder)
        large = max(data.glob("sports8/*/*.avi"), key=lambda path: path.stat().st_size)
        yield from one_size(large, ab.load_dataset(data / "ucf9"), 20_000, folder)
        yield alone("`demo_dataset`", "its default size", ab.demo_dataset)
