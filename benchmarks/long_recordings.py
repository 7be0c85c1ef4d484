"""Detection in 640x480 H.264: an hour against bare decoding, and four regions against four runs."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

import actionboe as ab
from actionboe.core.parallel import n_workers
from actionboe.core.summaries import counted
from timing import Row, command

FPS = 30
SHORT, LONG = 6, 60  # minutes


def write_minute(urfall: Path, path: Path) -> None:
    """Join falls and daily activities into one minute at 640x480."""

    def frames() -> Iterator[np.ndarray]:
        for pair in zip(
            *(sorted(urfall.glob(f"{kind}-*")) for kind in ("fall", "adl")), strict=False
        ):
            for clip in pair:
                with av.open(str(clip)) as container:
                    for frame in container.decode(video=0):
                        yield frame.to_ndarray(width=640, height=480, format="rgb24")

    ab.write_video(path, islice(frames(), 60 * FPS), FPS)


def repeat(minute: Path, path: Path, minutes: int) -> None:
    """Write a minute of video over and over, without encoding it again."""
    with av.open(str(minute)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        ticks = round(60 / source.streams.video[0].time_base)
        for turn in range(minutes):
            source.seek(0)
            for packet in source.demux(video=0):
                if packet.dts is not None:
                    packet.pts, packet.dts = packet.pts + turn * ticks, packet.dts + turn * ticks
                    packet.stream = stream
                    target.mux(packet)


def decoding_seconds(path: Path, threads: int) -> float:
    """Time PyAV decoding every frame and doing nothing with it."""
    started = time.perf_counter()
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        for _ in container.decode(stream):
            pass
    return time.perf_counter() - started


def four_regions(model: Path, path: Path) -> Row:
    """Scan the picture's quarters at once, and then one after another."""
    header = "name,x,y,width,height\n"
    lines = [f"{x} {y},{x},{y},320,240\n" for x in (0, 320) for y in (0, 240)]
    runs = []
    for chosen in (lines, *([line] for line in lines)):
        table = path.with_name("regions.csv")
        table.write_text(header + "".join(chosen))
        seconds, _, output = command("detect", model, path, "--regions", table, "--jobs", 1)
        runs.append((seconds, set(output.splitlines()[1:])))
    (together, bouts), *apart = runs
    return Row(
        "`actionboe detect --regions`, 4 regions",
        f"{SHORT} min of 640x480 H.264, 1 thread",
        together,
        "A run for each region",
        sum(seconds for seconds, _ in apart),
        f"{len(bouts & set().union(*(own for _, own in apart)))} of {len(bouts)} bouts the same",
    )


def rows(data: Path) -> Iterator[Row]:
    """Scan six minutes and an hour on one thread, and the hour on all cores."""
    with TemporaryDirectory() as name:
        model, minute = Path(name, "falls.npz"), Path(name, "minute.mp4")
        detector = ab.BoutDetector().fit(data / "urfall")
        detector.save(model)
        write_minute(data / "urfall", minute)
        command("detect", model, minute)  # compiles whatever training did not
        for minutes, threads in dict.fromkeys([(SHORT, 1), (LONG, 1), (LONG, n_workers())]):
            path = Path(name, f"{minutes}.mp4")
            if not path.exists():
                repeat(minute, path, minutes)
            bare = decoding_seconds(path, threads)
            seconds, peak, output = command("detect", model, path, "--jobs", threads)
            yield Row(
                "`actionboe detect`, whole command",
                f"{minutes} min of 640x480 H.264, {counted(threads, 'thread')}",
                seconds,
                "PyAV, decoding only",
                bare,
                f"{seconds / bare:.2f} times the decoding time; peak {peak / 1e6:.0f} MB; "
                f"{len(output.splitlines()) - 1} bouts with windows of {detector.window_:g} s",
            )
        yield four_regions(model, Path(name, f"{SHORT}.mp4"))
