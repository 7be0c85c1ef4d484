"""Giving each interval its video and, where the picture is divided, its region."""

from collections import defaultdict
from dataclasses import replace

from actionboe.annotations.intervals import Interval
from actionboe.annotations.library import Library
from actionboe.annotations.plain import stated_rate
from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.regions import WHOLE_PICTURE, Layout, named_region
from actionboe.video.clips import Clip, Region
from actionboe.video.reading import probe_video

Place = tuple[Clip, str | None]
"""A clip, and the name of its region, which may be all that is known of it."""


def by_video(intervals: list[Interval], library: Library) -> dict[Clip, list[Interval]]:
    """Sort intervals by video. Those that are missing are named together."""
    videos, missing = defaultdict(list), dict[str, str]()
    clips: dict[tuple[object, ...], Clip] = {}
    for interval in intervals:
        row = interval.row
        try:
            if (key := (row.table.path, interval.video, row["fps"])) not in clips:
                clips[key] = library.clip(row, interval.video, stated_rate(row))
            videos[clips[key]].append(interval)
        except InputError as error:
            missing.setdefault(interval.video, str(error))
    if missing:
        raise InputError(name_some(missing.values(), 20, "; "))
    return videos


def by_region(
    clip: Clip, intervals: list[Interval], layout: Layout, names_suffice: bool
) -> dict[Place, list[Interval]]:
    """Sort a video's intervals by the region that each names, in a column or by its subject."""
    regions = layout.of(clip)
    if not named_region(regions, WHOLE_PICTURE) and any(
        i.region == WHOLE_PICTURE for i in intervals
    ):
        rest = [interval for interval in intervals if interval.region != WHOLE_PICTURE]
        places = by_region(clip, rest, layout, names_suffice) if rest else {}
        whole = [interval for interval in intervals if interval.region == WHOLE_PICTURE]
        return places | {(clip, None): places.get((clip, None), []) + whole}
    if not named_region(regions, "NA"):  # as R writes an empty cell
        intervals = [i._replace(region="") if i.region == "NA" else i for i in intervals]
    if not layout:
        return _by_name(clip, intervals, names_suffice)
    if not (regions or any(i.region for i in intervals) or len({i.subject for i in intervals}) > 1):
        return {(clip, None): intervals}
    is_left_blank = all(i.row.table.has("region") and not i.region for i in intervals)
    if is_left_blank and _is_too_small(clip, regions):  # a single arena, among divided videos
        return {(clip, None): intervals}
    subjects = {i.subject or i.tier for i in intervals if i.label}
    is_alone = len(regions) == 1 and len(subjects) < 2
    found: dict[tuple[str, ...], Region] = {}
    unplaced, parts = [], defaultdict(list)
    for interval in intervals:
        key = interval.region, interval.subject, interval.tier
        if is_alone and not key[0]:
            parts[regions[0]].append(interval)
        elif any(key) or interval.label:
            found[key] = found.get(key) or _find(interval, clip, layout)
            parts[found[key]].append(interval)
        else:
            unplaced.append(interval)
    named = {region: {interval.scoring for interval in own} for region, own in parts.items()}
    for interval in unplaced:
        # A row of a plain table speaks of the whole video; a tool's range, of what it scored.
        own = [region for region in named if interval.scoring in named[region]]
        for region in regions if interval.row.table.has("region") else own or regions:
            parts[region].append(interval)
    return {(replace(clip, region=r), r.name): parts[r] for r in regions if r in parts}


def _is_too_small(clip: Clip, regions: list[Region]) -> bool:
    try:
        info = probe_video(clip)
    except InputError:  # which is reported with its row when its times are checked
        return False
    return any(r.x + r.width > info.width or r.y + r.height > info.height for r in regions)


def _by_name(
    clip: Clip, intervals: list[Interval], names_suffice: bool
) -> dict[Place, list[Interval]]:
    """Where names suffice, several subjects are kept apart too, as regions are."""
    places, subjects = defaultdict(list), sorted({i.subject for i in intervals if i.label} - {""})
    by_subject = names_suffice and len(subjects) > 1 and not any(i.region for i in intervals)
    named = sorted({i.region for i in intervals} - {""})
    for interval in intervals:
        if names_suffice and named and interval.label and not interval.region:
            raise interval.row.error(
                f"has no region or subject, and other rows of {clip} have: {name_some(named, 12)}"
            )
        if interval.region and not names_suffice:
            _find(interval, clip, Layout(None))  # which asks for the regions
        name = interval.subject if by_subject else interval.region
        for each in subjects if by_subject and not (name or interval.label) else [name]:
            places[clip, each or None].append(interval)
    return places


def _find(interval: Interval, clip: Clip, layout: Layout) -> Region:
    regions = layout.of(clip)
    name = interval.region or interval.subject or interval.tier
    if not interval.region and (found := named_region(regions, interval.tier)):
        return found
    if not name:
        known = name_some((region.name for region in regions), 12)
        raise interval.row.error(
            f"has no region or subject, and {clip} has these: {known or 'none'}; "
            f"for all of it, write {WHOLE_PICTURE!r} as the region"
        )
    try:
        return layout.find(clip.path, name, "region" if interval.region else "subject")
    except InputError as error:
        raise interval.row.error(str(error)) from error
