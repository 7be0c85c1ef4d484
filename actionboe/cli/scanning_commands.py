"""The commands that run a model over long video: ``detect`` and ``suggest``."""

import sys
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import astuple
from pathlib import Path

from actionboe.cli.inputs import annotations_of, expand_wildcards, without_drawings
from actionboe.cli.messages import say
from actionboe.cli.options import refuse_settings
from actionboe.cli.scan_report import ScanReport
from actionboe.cli.targets import refuse_inputs
from actionboe.core.errors import InputError
from actionboe.data.file_search import has_suffix
from actionboe.data.recordings import Bout
from actionboe.data.regions import regions_for
from actionboe.data.tables import write_table
from actionboe.detection import suggesting
from actionboe.detection.results import (
    BOUT_COLUMNS,
)
from actionboe.detection.scanner import Scanner, scanner_of
from actionboe.methods.persistence import load_model
from actionboe.reports.batches import BatchRun, describe_run
from actionboe.reports.naming import names_apart
from actionboe.reports.scans import scan_video, videos_in
from actionboe.video.clips import Clip
from actionboe.video.live import Stream
from actionboe.video.reading import probe_video

_TABLES = frozenset({".csv", ".tsv", ".xlsx", ".boris"})


def detect(options: Namespace) -> int:
    if options.boris and Path(options.boris).suffix.lower() != ".boris":
        raise InputError(f"{options.boris}: the name of a BORIS project must end in .boris")
    if has_suffix(options.output or "", _TABLES) and not Path(options.output).exists():
        raise InputError(f"{options.output}: -o takes a folder; for one table, redirect with >")
    model, settings = load_model(options.model), dict(options.set)
    scanner = scanner_of(model, settings)
    scanner.n_jobs = options.jobs
    if options.recordings == ["-"]:
        return _detect_live(options, scanner)
    regions = {clip: regions_for(options.regions, clip) for clip in _videos(options)}
    run, names = None, dict(zip(regions, names_apart(list(regions)), strict=True))
    if options.output:
        description = describe_run(model, options.model, settings, scanner)
        run = BatchRun(options.output, regions, description, overwrite=options.overwrite)
    report = ScanReport(options, regions, run.names if run else names, run)
    with_scores = bool(options.scores or options.timeline)
    with run or nullcontext(), report:
        for clip in regions:
            if outcome := run and run.earlier(clip, with_scores=with_scores):
                say("skipped", f"{clip}: already done")
            else:
                outcome = scan_video(scanner, clip, regions[clip])
                if run:
                    run.keep(outcome)
            report.add(outcome)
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
    report = ScanReport(options, {stream: regions}, {stream: stream.name})

    def show(region: str | None, bout: Bout) -> None:
        row = stream.name, *[region] * bool(regions), *astuple(bout)
        write_table(sys.stdout, None, [row])

    with report:
        write_table(sys.stdout, report.header(BOUT_COLUMNS), [])
        keep_scores = bool(options.scores or options.timeline)
        outcome = scan_video(scanner, stream, regions, on_bout=show, keep_scores=keep_scores)
        report.add(outcome, is_printed=True)
    return 1 if report.has_failed else 0


def suggest(options: Namespace) -> int:
    refuse_settings(options)
    model, videos = load_model(options.model), _videos(options)
    model.set_params(n_jobs=options.jobs)
    scored = options.scored and annotations_of(options, options.scored, [options.output])
    refuse_inputs([options.output], videos)
    readable = list(filter(_can_be_opened, videos))
    chosen = suggesting.suggest(
        model, readable, minutes=options.minutes, regions=options.regions, scored=scored,
        random_state=options.seed,
    )  # fmt: skip
    columns = ["video", *["region"] * any(each.region for each in chosen), "start", "end"]
    rows = [[getattr(each, column) for column in columns] for each in chosen]
    if options.output and readable:
        write_table(options.output, columns, rows, overwrite=options.overwrite)
    write_table(sys.stdout, columns, rows)
    return 0 if readable == videos else 1


def _can_be_opened(clip: Clip) -> bool:
    try:
        probe_video(clip)
    except InputError as error:
        say("error", error)
        return False
    return True
