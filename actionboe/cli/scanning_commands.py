"""The commands that run a model over long video: ``detect`` and ``suggest``."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from actionboe.cli.inputs import annotations_of, expand_wildcards, without_drawings
from actionboe.cli.messages import say
from actionboe.cli.options import refuse_settings
from actionboe.cli.targets import Target, check_targets, partial_path, refuse_inputs
from actionboe.core.errors import InputError
from actionboe.core.outputs import output_path
from actionboe.data.recordings import Annotations, Bout
from actionboe.data.regions import regions_for
from actionboe.data.tables import write_table
from actionboe.detection.results import (
    BOUT_COLUMNS,
    SCORE_COLUMNS,
    SUMMARY_COLUMNS,
    Detection,
    with_region,
)
from actionboe.detection.scanner import Scanner, scanner_of
from actionboe.methods.persistence import load_model
from actionboe.reports.batches import BatchRun, describe_run
from actionboe.reports.naming import names_apart, region_file
from actionboe.reports.scans import Scan, scan_video, videos_in
from actionboe.reports.scorings import place_of
from actionboe.video.clips import Clip, Region
from actionboe.video.live import Stream


def detect(options: Namespace) -> int:
    model = load_model(options.model)
    scanner = scanner_of(model, dict(options.set))
    scanner.n_jobs = options.jobs
    if options.recordings == ["-"]:
        return _detect_live(options, scanner)
    regions = {clip: regions_for(options.regions, clip) for clip in _videos(options)}
    run = options.output and BatchRun(
        options.output, regions, describe_run(model, options.model, dict(options.set)),
        overwrite=options.overwrite,
    )  # fmt: skip
    names = run.names if run else dict(zip(regions, names_apart(list(regions)), strict=True))
    report = _Report(options, regions, names, run.outputs if run else [])
    with run or nullcontext(), report:
        for clip in regions:
            scan = run and run.earlier(clip, with_scores=bool(options.scores or options.timeline))
            if scan:
                say("skipped", f"{clip}: already done")
            else:
                scan = scan_video(scanner, clip, regions[clip])
                scan = run.keep(scan) if run else scan
            report.add(scan)
    return 1 if report.has_failed else 0


def _videos(options: Namespace) -> list[Clip]:
    if "-" in options.recordings:
        raise InputError("a stream (-) is for detect alone, and cannot stand beside files")
    return videos_in(without_drawings(expand_wildcards(options.recordings)))


def _detect_live(options: Namespace, scanner: Scanner) -> int:
    if sys.stdin.isatty():
        raise InputError(
            "- reads video from a pipe, as in: ffmpeg ... -f matroska - | actionboe ..."
        )
    stream = Stream(sys.stdin.buffer)
    regions = regions_for(options.regions, stream)
    report = _Report(options, {stream: regions}, {stream: stream.name})

    def show(region: str | None, bout: Bout) -> None:
        row = stream.name, *[region] * bool(regions), *astuple(bout)
        write_table(sys.stdout, None, [row])

    with report:
        write_table(sys.stdout, report.header(BOUT_COLUMNS), [])
        report.add(scan_video(scanner, stream, regions, show), is_printed=True)
    return 1 if report.has_failed else 0


def suggest(options: Namespace) -> None:
    from actionboe.detection.suggesting import suggest as choose

    refuse_settings(options)
    model, videos = load_model(options.model), _videos(options)
    model.set_params(n_jobs=options.jobs)
    scored = options.scored and annotations_of(options, options.scored, [options.output])
    refuse_inputs([options.output], videos)
    chosen = choose(
        model, videos, minutes=options.minutes, regions=options.regions, scored=scored,
        random_state=options.seed,
    )  # fmt: skip
    columns = ["video", *["region"] * any(each.region for each in chosen), "start", "end"]
    rows = [[getattr(each, column) for column in columns] for each in chosen]
    if options.output:
        write_table(options.output, columns, rows, overwrite=options.overwrite)
    write_table(sys.stdout, columns, rows)


class _Report:
    """Prints and draws each video's results, and on leaving writes the tables for all of them."""

    def __init__(
        self,
        options: Namespace,
        regions: dict[Any, list[Region]],
        names: dict[Any, str],
        others: Iterable[Path] = (),
    ) -> None:
        self.options, self.has_failed = options, False
        self._has_regions, self._n_waiting = any(regions.values()), len(regions)
        self._found: list[Detection] = []
        self._timelines, self._overlays = (
            {
                (clip, region): Target(
                    Path(folder, region_file(names[clip], region) + suffix),
                    kind,
                    clip if isinstance(clip, Clip) else None,
                )
                for clip, parts in regions.items()
                for region in [part.name for part in parts] or [None]
                if folder
            }
            for folder, suffix, kind in (
                (options.timeline, ".png", "figure"),
                (options.overlay, ".labelled.mp4", "overlay"),
            )
        )
        drawings = [*self._timelines.values(), *self._overlays.values()]
        check_targets(options, [*drawings, *map(Target, others)])
        outputs = [options.scores, options.summary, options.boris, *(t.path for t in drawings)]
        refuse_inputs(outputs, regions)
        self._truths = self._read_truths(regions, outputs) if options.truth else {}

    def _read_truths(self, videos: Iterable[Clip], outputs: list[Any]) -> dict[Any, Any]:
        scored = annotations_of(self.options, self.options.truth, outputs)
        truths = {place_of(recording): recording for recording in scored.recordings}
        files = {file for file, _ in truths}
        for clip in videos:
            if Path(os.path.realpath(clip)) not in files:
                say("warning", f"{self.options.truth}: does not score {clip}")
        return truths

    def add(self, scan: Scan, *, is_printed: bool = False) -> None:
        """Take a video's results. If Ctrl-C ended its scan, it is raised once they are kept."""
        is_first = not self._found
        self._found += (
            scan.detections if self.options.scores else map(_without_scores, scan.detections)
        )
        self._n_waiting -= not scan.interrupt
        for problem in scan.problems:
            say("error", problem)
            self.has_failed = True
        if scan.detections and not is_printed:
            header = self.header(BOUT_COLUMNS) if is_first else None
            write_table(sys.stdout, header, self._rows(scan.detections, Detection.bout_rows))
        for found in scan.detections:
            if target := self._timelines.get((scan.clip, found.region)):
                self._save_timeline(
                    found, target, partial_path(target) if scan.interrupt else target.path
                )
        if scan.interrupt:
            end = min((found.end for found in scan.detections), default=0)
            say("stopped", f"{scan.clip}: scanned to {end:.2f} s")
            raise scan.interrupt
        for found in scan.detections:
            if found.end > found.start and (
                target := self._overlays.get((scan.clip, found.region))
            ):
                self._save_overlay(found, target)

    def _save_timeline(self, found: Detection, target: Target, path: Any) -> None:
        from actionboe.core.drawing import blank_figure, save_figure
        from actionboe.detection.timeline import timeline_size

        truth = self._truths.get(place_of(found))
        figure = blank_figure(timeline_size(len(found.behaviours)))
        with self._output(target, path) as partial:
            save_figure(found.plot(truth, figure.add_subplot()), partial, dpi=130)

    def _save_overlay(self, found: Detection, target: Target) -> None:
        try:
            with self._output(target, target.path) as partial:
                found.write_overlay(partial)
        except InputError as error:
            say("error", error)
            self.has_failed = True

    def _output(self, target: Target, path: Any) -> Any:
        overwrite = self.options.overwrite
        return output_path(path, overwrite=overwrite, kind=target.kind, source=target.source)

    def header(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return with_region(columns, self._has_regions)

    def _rows(self, detections: Iterable[Detection], rows_of: Any) -> Iterator[Sequence[Any]]:
        for found in detections:
            gap = [None] * (self._has_regions and found.region is None)
            yield from ([row[0], *gap, *row[1:]] for row in rows_of(found))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: Any) -> None:
        options, found = self.options, self._found
        if not found:
            return
        if options.summary:
            rows = self._rows(found, Detection.summary_rows)
            path = self._final_path(Target(options.summary))
            write_table(path, self.header(SUMMARY_COLUMNS), rows, overwrite=options.overwrite)
        if options.scores:
            header = self.header((*SCORE_COLUMNS, *found[0].behaviours))
            path = self._final_path(Target(options.scores))
            write_table(
                path, header, self._rows(found, Detection.score_rows), overwrite=options.overwrite
            )
        if options.boris:
            path = self._final_path(Target(options.boris, "data"))
            Annotations.from_detections(found).save(path, overwrite=options.overwrite)

    def _final_path(self, target: Target) -> Any:
        if not self._n_waiting:
            return target.path
        path = partial_path(target)
        say("partial", f"what was found until then is in {path}")
        return path


def _without_scores(found: Detection) -> Detection:
    """A night's windows take megabytes, which would add up over a batch."""
    return replace(found, times=found.times[:0].copy(), scores=found.scores[:0].copy())
