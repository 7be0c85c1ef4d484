"""What ``detect`` prints, draws and saves of the videos that it scans."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from actionboe.cli.inputs import annotations_of
from actionboe.cli.messages import say
from actionboe.cli.targets import Target, check_targets, refuse_inputs
from actionboe.core.errors import InputError
from actionboe.core.outputs import output_path
from actionboe.data.recordings import Annotations
from actionboe.data.tables import write_table
from actionboe.detection.results import (
    BOUT_COLUMNS,
    SCORE_COLUMNS,
    SUMMARY_COLUMNS,
    Detection,
    with_region,
)
from actionboe.reports.batches import BatchRun
from actionboe.reports.naming import partial_path, region_file
from actionboe.reports.outcomes import Outcome
from actionboe.reports.scorings import place_of
from actionboe.video.clips import Clip, Region


class ScanReport:
    """Prints and draws each video's results, and on leaving writes the tables for all of them."""

    def __init__(
        self,
        options: Namespace,
        regions: dict[Any, list[Region]],
        names: dict[Any, str],
        run: BatchRun | None = None,
    ) -> None:
        self.options, self.has_failed, self._run = options, False, run
        self._has_regions, self._n_waiting = any(regions.values()), len(regions)
        self._found: list[Detection] = []
        stems = {
            (clip, region): region_file(names[clip], region)
            for clip, parts in regions.items()
            for region in [part.name for part in parts] or (None,)
        }
        self._timelines = _drawings(options.timeline, stems, ".png", "figure")
        self._overlays = _drawings(options.overlay, stems, ".labelled.mp4", "overlay")
        drawings = [*self._timelines.values(), *self._overlays.values()]
        check_targets(options, [*drawings, *map(Target, run.outputs if run else [])])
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

    def add(self, outcome: Outcome, *, is_printed: bool = False) -> None:
        """Take a video's results. If Ctrl-C ended its scan, it is raised once they are kept."""
        clip, detections, is_first = outcome.clip, outcome.detections, not self._found
        self._found += detections if self.options.scores else map(_without_scores, detections)
        self._n_waiting -= not outcome.interrupt
        for problem in outcome.problems:
            say("error", problem)
            self.has_failed = True
        if detections and not is_printed:
            header = self.header(BOUT_COLUMNS) if is_first else None
            write_table(sys.stdout, header, self._rows(detections, Detection.bout_rows))
        for found in detections:
            if target := self._timelines.get((clip, found.region)):
                path = partial_path(*target) if outcome.interrupt else target.path
                self._save_timeline(found, target._replace(path=path))
        if outcome.interrupt:
            end = min((found.end for found in detections), default=0)
            say("stopped", f"{clip}: scanned to {end:.2f} s")
            raise outcome.interrupt
        for found in detections:
            if (target := self._overlays.get((clip, found.region))) and found.end > found.start:
                self._save_overlay(found, target)

    def _save_timeline(self, found: Detection, target: Target) -> None:
        from actionboe.core.drawing import blank_figure, save_figure
        from actionboe.detection.timeline import timeline_size

        truth = self._truths.get(place_of(found))
        figure = blank_figure(timeline_size(len(found.behaviours)))
        with self._output(target) as partial:
            save_figure(found.plot(truth, figure.add_subplot()), partial, dpi=130)

    def _save_overlay(self, found: Detection, target: Target) -> None:
        if self._run and self._run.is_up_to_date(replace(found.clip, region=None), target.path):
            return
        try:
            with self._output(target) as partial:
                found.write_overlay(partial)
        except InputError as error:
            say("error", error)
            self.has_failed = True

    def _output(self, target: Target) -> Any:
        path, kind, source = target
        return output_path(path, overwrite=self.options.overwrite, kind=kind, source=source)

    def header(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        """Add ``region`` to a table's columns if any video has regions."""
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
            is_damaged = any(each.damaged for each in found)
            header = self.header((*SUMMARY_COLUMNS, *["seconds_damaged"] * is_damaged))
            rows = self._rows(found, _rows_with_damage if is_damaged else Detection.summary_rows)
            path = self._final_path(Target(options.summary))
            write_table(path, header, rows, overwrite=options.overwrite)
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
        path = partial_path(*target)
        say("partial", f"what was found until then is in {path}")
        return path


def _drawings(
    folder: str | None, stems: dict[Any, str], suffix: str, kind: str
) -> dict[Any, Target]:
    """The file for each video and region, if there is a folder to draw in."""
    if folder is None:
        return {}
    return {
        (clip, region): Target(Path(folder, stem + suffix), kind, getattr(clip, "path", None))
        for (clip, region), stem in stems.items()
    }


def _rows_with_damage(found: Detection) -> list[tuple[Any, ...]]:
    seconds = round(sum(end - start for start, end in found.damaged), 3)
    return [(*row, seconds) for row in found.summary_rows()]


def _without_scores(found: Detection) -> Detection:
    """A night's windows take megabytes, which would add up over a batch."""
    return replace(found, times=found.times[:0].copy(), scores=found.scores[:0].copy())
