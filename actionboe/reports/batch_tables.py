"""The tables that a batch writes for people to read."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from actionboe.data.recordings import Annotations
from actionboe.data.tables import write_table
from actionboe.reports.batch_records import (
    seconds_scanned,
)
from actionboe.reports.outcomes import Outcome
from actionboe.reports.scorings import as_annotations
from actionboe.reports.summary import summarise
from actionboe.video.clips import clip_name

TABLES = ("all_bouts.csv", "all_summary.csv", "all_videos.csv")


def write_tables(paths: list[Path], scans: list[Outcome], overwrite: bool) -> None:
    """Write the whole batch's `TABLES` to `paths`."""
    bouts, summary, videos = paths
    write_bouts(bouts, scans, overwrite=overwrite)
    summarise(_annotations(scans)).save(summary, overwrite=overwrite)
    header = "video", "region", "status", "seconds_scanned", "bouts", "problem"
    _write_rows(videos, header, [row for scan in scans for row in _video_rows(scan)], overwrite)


def _annotations(scans: list[Outcome]) -> Annotations:
    return as_annotations([found for scan in scans for found in scan.detections])


def _video_rows(scan: Outcome) -> Iterator[tuple[Any, ...]]:
    name, problem = clip_name([scan.clip], 0), "; ".join(scan.problems)
    status = "stopped" if scan.interrupt else "damaged" if problem else "done"
    for found in scan.detections:
        yield name, found.region, status, seconds_scanned(found), len(found.bouts), problem
    if not scan.detections:
        yield name, None, "stopped" if scan.interrupt else "unreadable", 0, None, problem


def write_bouts(path: Path, scans: list[Outcome], *, overwrite: bool) -> None:
    """Write bouts with the stretches that were scanned, so that no bouts differs from no scan."""
    rows: list[tuple[Any, ...]] = []
    for recording in _annotations(scans).recordings:
        names, coming = (recording.clip.path, recording.region), recording.bouts[::-1]
        for start, end in recording.scored_spans():
            inside = []
            while coming and coming[-1].start <= end:
                inside.append(astuple(coming.pop()))
            scanned = round(start, 3), round(end, 3)
            rows += [(*names, *bout, *scanned) for bout in inside or [(None,) * 4]]
    header = "video", "region", "start", "end", "label", "score", "scored_start", "scored_end"
    _write_rows(path, header, rows, overwrite)


def _write_rows(path: Path, header: Sequence[str], rows: list[Any], overwrite: bool) -> None:
    """Write rows whose second column, the region, is left out if it is empty."""
    table = [header, *rows]
    if not any(row[1] for row in rows):
        table = [(row[0], *row[2:]) for row in table]
    write_table(path, table[0], table[1:], overwrite=overwrite)
