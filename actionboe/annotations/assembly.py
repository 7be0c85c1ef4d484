"""Putting intervals together as recordings, with their scored time, groups and folds."""

import unicodedata
import warnings
from collections import defaultdict

from actionboe.annotations.intervals import Interval
from actionboe.annotations.placing import Place
from actionboe.annotations.raters import refuse_doubles
from actionboe.annotations.timing import Timeline
from actionboe.core.summaries import counted
from actionboe.data.groups import check_spelling, read_division
from actionboe.data.recordings import Bout, Recording, bouts_within, complete_division
from actionboe.data.spans import Span, join_spans, parts_within
from actionboe.video.reading import probe_video


def check_labels(intervals: list[Interval]) -> None:
    """Refuse Wave beside wave, unless one BORIS observation has both, from its ethogram."""
    spellings = defaultdict(set)
    for interval in (interval for interval in intervals if interval.has_ethogram):
        spellings[interval.scoring, interval.label.casefold()].add(interval.label)
    meant = {folded for (_, folded), labels in spellings.items() if len(labels) > 1}
    check_spelling(
        "label", ((i.row, i.label) for i in intervals if i.label.casefold() not in meant)
    )


def recording_of(place: Place, intervals: list[Interval], timeline: Timeline) -> Recording:
    """Gather the bouts of one video or region, within the time that was scored."""
    clip, region = place
    if clip.region and timeline.is_there:
        probe_video(clip)  # which refuses a region outside the picture
    scorings = defaultdict(list)
    for interval in sorted(intervals, key=lambda interval: not interval.is_whole):
        scorings[interval.scoring].append(timeline.in_seconds(interval))
    bouts: dict[tuple[float, float, str], Bout] = {}
    ranges: dict[tuple[object, ...], list[Span]] = {}
    is_whole = False
    for scoring, own in scorings.items():
        stated = join_spans((i.start, i.end) for i in own if i.is_range)
        ranges[scoring] = [s for s in stated if s[0] < s[1]] if stated else [(0, timeline.duration)]
        is_whole |= not stated
        if found := [interval for interval in own if interval.label]:
            timeline.refuse_spreadsheet_times(found)
            _check_outside(found, ranges[scoring])
        for i in found:
            whole = Bout(i.start, i.end, unicodedata.normalize("NFC", i.label), i.score)
            bouts |= {(b.start, b.end, b.label): b for b in bouts_within([whole], ranges[scoring])}
    labelled = (interval for own in scorings.values() for interval in own if interval.label)
    refuse_doubles(clip.path.name, labelled, ranges)
    scored = None if is_whole else join_spans(span for own in ranges.values() for span in own)
    in_order = [bouts[key] for key in sorted(bouts)]
    return Recording(clip, timeline.duration, in_order, scored=scored, region=region)


def _check_outside(bouts: list[Interval], scored: list[Span]) -> None:
    outside = [bout for bout in bouts if not parts_within(bout.start, bout.end, scored)]
    for row in (bout.row for bout in outside):
        is_ranged = row.table.has("scored start") or row.table.has("scored end")
        if is_ranged and not (row.given("scored start") or row.given("scored end")):
            raise row.error(
                "has no scored_start and scored_end, and lies outside those of its video"
            )
    if outside:
        message = f"left out {counted(len(outside), 'bout')} outside the scored time, from here on"
        warnings.warn(str(outside[0].row.error(message)), stacklevel=2)


def divide(recordings: list[Recording], intervals: list[list[Interval]]) -> None:
    """Give each recording the group, fold and split on which its rows agree."""
    rows = [interval.row for scored in intervals for interval in scored]
    owners = [r for r, scored in zip(recordings, intervals, strict=True) for _ in scored]
    for name, values in zip(("group", "fold", "split"), read_division(rows), strict=True):
        for recording, row, value in zip(owners, rows, values, strict=True):
            if value is not None and getattr(recording, name) not in (None, value):
                both = f"{getattr(recording, name)} and {value}"
                advice = "; to tell subjects apart, give each a region with --regions"
                is_pooled = name == "group" and not recording.region
                raise row.error(
                    f"{recording.clip} has more than one {name} ({both}){advice * is_pooled}"
                )
            setattr(recording, name, value or getattr(recording, name))
    for recording, scored in zip(recordings, intervals, strict=True):
        recording.group = recording.group or scored[0].session
    complete_division(recordings)
