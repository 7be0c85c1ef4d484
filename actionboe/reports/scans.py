"""Scanning one video of many, so that whatever happens to it, what was found is kept."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from actionboe.core.errors import InputError
from actionboe.core.outputs import is_drawing
from actionboe.data.file_search import find_clips
from actionboe.detection.scanner import Scanner
from actionboe.detection.scanning import scan_regions
from actionboe.reports.naming import in_full
from actionboe.reports.outcomes import Outcome
from actionboe.video.clips import Clip, Region


def scan_video(scanner: Scanner, clip: Any, regions: Sequence[Region], **options: Any) -> Outcome:
    """Scan the regions of a `Clip` or `Stream`, or all of it. `options` go to `scan_regions`."""
    try:
        return Outcome(clip, scan_regions(scanner, clip, regions, **options))
    except KeyboardInterrupt as interrupt:
        return Outcome(clip, getattr(interrupt, "detections", []), interrupt=interrupt)
    except InputError as error:
        message = str(error) if str(clip) in str(error) else f"{clip}: {error}"
        return Outcome(clip, getattr(error, "detections", []), message)


def videos_in(sources: Iterable[Any]) -> list[Clip]:
    """List the videos among files and folders, once each, without our own overlays."""
    clips: dict[Clip, Clip] = {}
    for source in sources:
        given = source if isinstance(source, Clip) else Clip(source)
        inside = find_clips(given.path) if given.path.is_dir() else []
        for clip in [replace(given, path=path) for path in inside] or [given]:
            if inside or not is_drawing(clip.path):
                clips.setdefault(in_full(clip), clip)
    return list(clips.values())
