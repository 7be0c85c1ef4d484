"""Reading video: scaling frames, and many stretches of a file that cannot be sought in."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from av.video.reformatter import VideoReformatter

import actionboe as ab
from actionboe.video.reading import open_video, working_size
from timing import Row, race

N_STRETCHES = 60


def scaling(path: Path) -> Row:
    """This row is why video/resize.py is kept beside FFmpeg's own scaler."""
    with open_video(path) as source:
        pictures, (height, width) = list(source.pictures())[:50], working_size(source, 120)
        out, scaler = np.empty((len(pictures), height, width), np.uint8), VideoReformatter()

        def by_ffmpeg() -> list[np.ndarray]:
            options = {"interpolation": "AREA", "dst_color_range": "JPEG", "threads": 1}
            frames = (
                scaler.reformat(p.content, width, height, "gray", **options) for p in pictures
            )
            return [frame.to_ndarray() for frame in frames]

        (ours, _), (theirs, scaled) = race(
            lambda: list(map(source.draw, pictures, out)), by_ffmpeg, budget=0.5
        )
        size = f"{len(pictures)} frames, {source.info.width}x{source.info.height}"
    note = f"differ by {np.abs(out - np.array(scaled, float)).mean():.2f} grey levels on average"
    return Row("Scaling to grey, 120 high", size, ours, "PyAV, area filter", theirs, note)


def stretches(folder: Path) -> Row:
    ab.demo_recording(mp4 := folder / "a.mp4", seconds=4 * N_STRETCHES)
    with av.open(str(mp4)) as source, av.open(str(folder / "a.ts"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)

    def extract(name: str) -> list[int]:
        clips = [ab.Clip(folder / name, 4 * i, 4 * i + 2) for i in range(N_STRETCHES)]
        return [len(each) for each in ab.DenseFeatures(cache=False).transform(clips)]

    (ours, a), (theirs, b) = race(lambda: extract("a.ts"), lambda: extract("a.mp4"), budget=1)
    note = f"{sum(map(int.__ne__, a, b))} differ in their number of features"
    size = f"{N_STRETCHES} stretches of one MPEG-TS"
    return Row("`DenseFeatures.transform`", size, ours, "the same, from MP4", theirs, note)


def rows(data: Path) -> Iterator[Row]:
    yield scaling(min(data.glob("ucf9/*/*.mp4")))
    yield scaling(max(data.glob("sports8/*/*.avi"), key=lambda path: path.stat().st_size))
    with TemporaryDirectory() as name:
        yield stretches(Path(name))
