"""What ``detect`` does."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from actionboe.cli.inputs import annotations_of
from actionboe.cli.messages import say
from actionboe.cli.options import check_outputs, names_apart
from actionboe.core.errors import InputError, VideoError
from actionboe.data.file_search import find_clips
from actionboe.data.tables import write_table
from actionboe.detection.results import BOUT_COLUMNS, SCORE_COLUMNS, SUMMARY_COLUMNS, Detection
from actionboe.detection.scanner import Scanner, scanner_of
from actionboe.detection.scanning import scan
from actionboe.methods.persistence import load_model


def detect(options: Namespace) -> int:
    scanner = scanner_of(load_model(options.model), dict(options.set))
    scanner.n_jobs = options.jobs
    videos = [
        video
        for path in map(Path, options.recordings)
        for video in (find_clips(path) if path.is_dir() else []) or [path]
    ]
    names = names_apart(videos)
    timelines, overlays = (
        [folder and str(Path(folder, name + suffix)) for name in names]
        for folder, suffix in ((options.timeline, ".png"), (options.overlay, ".labelled.mp4"))
    )
    outputs = [options.scores, options.summary, *timelines, *overlays]
    check_outputs(outputs, [options.model, *videos])
    if options.scores and Path(options.scores).resolve() == Path(options.summary or "").resolve():
        raise InputError(f"{options.scores}: is given for both --scores and --summary")
    truths = _truths(options, videos, outputs)
    found: list[Detection] = []
    n_failed = 0
    try:
        for i, video in enumerate(videos):
            detection, stopped = _scan(scanner, video)
            if detection is not None:
                found.append(detection)
                header = BOUT_COLUMNS if len(found) == 1 else None
                write_table(sys.stdout, header, detection.bout_rows())
                if path := timelines[i]:
                    _save_timeline(detection, truths[i], path)
            if isinstance(stopped, KeyboardInterrupt):
                say("stopped", f"{video}: scanned to {detection.end if detection else 0:.2f} s")
                raise stopped
            if stopped:
                say("error", stopped)
                n_failed += 1
            if detection is not None and len(detection.times) and (path := overlays[i]):
                detection.write_overlay(path)
    finally:
        _save_tables(options, found)
    return 1 if n_failed else 0


def _scan(scanner: Scanner, video: Path) -> tuple[Detection | None, BaseException | None]:
    """Return what was found, and what stopped the scan early."""
    try:
        return scan(scanner, video), None
    except (VideoError, KeyboardInterrupt) as stopped:
        return getattr(stopped, "detection", None), stopped
    except InputError as error:
        return None, InputError(f"{video}: {error}")


def _truths(options: Namespace, videos: list[Path], outputs: list[str | None]) -> list[Any]:
    """Find the scored recording of each video, if there is a table."""
    if not options.truth:
        return [None] * len(videos)
    if not options.timeline:
        raise InputError("--truth is drawn on timelines; give --timeline DIR too")
    scored = annotations_of(options, options.truth, outputs)
    by_path = {recording.clip.path.resolve(): recording for recording in scored.recordings}
    truths = [by_path.get(video.resolve()) for video in videos]
    for video, truth in zip(videos, truths, strict=True):
        if truth is None:
            say("warning", f"{options.truth}: does not score {video}")
    return truths


def _save_timeline(detection: Detection, truth: Any, path: str) -> None:
    from actionboe.core.drawing import blank_figure, save_figure
    from actionboe.detection.timeline import timeline_size

    figure = blank_figure(timeline_size(len(detection.behaviours)))
    save_figure(detection.plot(truth, figure.add_subplot()), path)


def _save_tables(options: Namespace, found: list[Detection]) -> None:
    def rows(of: Any) -> Iterator[Any]:
        return (row for detection in found for row in of(detection))

    if found and options.summary:
        write_table(options.summary, SUMMARY_COLUMNS, rows(Detection.summary_rows))
    if found and options.scores:
        header = (*SCORE_COLUMNS, *found[0].behaviours)
        write_table(options.scores, header, rows(Detection.score_rows))
