"""The commands that read tables, and no pictures: score, summarise and merge."""

import sys
from argparse import Namespace
from collections import Counter
from typing import Any

import actionboe as ab
from actionboe.cli.inputs import expand_wildcards, table_options
from actionboe.cli.messages import say
from actionboe.cli.targets import refuse_inputs
from actionboe.core.drawing import blank_figure, save_figure
from actionboe.core.errors import InputError
from actionboe.core.summaries import counted, name_some
from actionboe.data.recordings import Annotations, bouts_within
from actionboe.data.tables import write_table
from actionboe.reports.agreement import DIFFERENCE_COLUMNS
from actionboe.reports.rasters import agreement_size, raster_size
from actionboe.reports.scorings import as_annotations, place_of


def _read(options: Namespace, arguments: list[str], **reading: Any) -> Annotations:
    tables = expand_wildcards(arguments)
    scored = as_annotations(tables, **table_options(options) | reading)
    outputs = [getattr(options, name, None) for name in ("output", "json", "differences", "plot")]
    refuse_inputs(outputs, [*tables, *(recording.clip for recording in scored.recordings)])
    return scored


def _draw(options: Namespace, result: Any, size: tuple[float, float]) -> None:
    ax = result.plot(blank_figure(size).add_subplot())
    save_figure(ax, options.plot, dpi=150, overwrite=options.overwrite)


def score(options: Namespace) -> None:
    raters = [{"rater": [name]} for name in options.raters] if options.raters else [{}, {}]
    tables = zip((options.found, options.truth), raters, strict=True)
    agreement = ab.score(*(_read(options, [table], **rater) for table, rater in tables))
    if options.json:
        agreement.save(options.json, overwrite=options.overwrite)
    if options.differences:
        table = [DIFFERENCE_COLUMNS, *agreement.difference_rows()]
        if not any(recording["region"] for recording in agreement.recordings):
            table = [(row[0], *row[2:]) for row in table]
        write_table(options.differences, table[0], table[1:], overwrite=options.overwrite)
    if options.plot:
        _draw(options, agreement, agreement_size(agreement))
    print(agreement)


def summarise(options: Namespace) -> None:
    summary = ab.summarise(_read(options, options.tables), options.bin)
    if options.output:
        summary.save(options.output, overwrite=options.overwrite)
    if options.plot:
        _draw(options, summary, raster_size(summary.annotations))
    write_table(sys.stdout, summary.columns, summary.rows)


def merge(options: Namespace) -> None:
    merged = _read(options, options.tables[:1])
    for table in options.tables[1:]:
        later = _read(options, [table])
        lost, merged = _replaced(merged, later), merged.merge(later)
        if lost:
            counts = (f"{counted(n, 'bout')} of {label!r}" for label, n in sorted(lost.items()))
            say("note", f"{table} scores the same time again, and replaces {name_some(counts)}")
    if not len(merged):
        raise InputError(f"{options.tables[0]}: no row scores a video")
    merged.save(options.output, overwrite=options.overwrite)
    print(f"{merged.summary()}\nSaved {options.output}", file=sys.stderr)


def _replaced(earlier: Annotations, later: Annotations) -> Counter[str]:
    """Count, by behaviour, the earlier bouts that lie in time which is scored again."""
    again = {place_of(recording): recording.scored_spans() for recording in later.recordings}
    return Counter(
        bout.label
        for recording in earlier.recordings
        for bout in bouts_within(recording.bouts, again.get(place_of(recording), []))
    )
