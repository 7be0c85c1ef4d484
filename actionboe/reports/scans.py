"""Scanning one video of many, so that whatever happens to it, what was found is kept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from actionboe.core.errors import InputError
from actionboe.core.outputs import is_drawing
from actionboe.core.summaries import name_some
from actionboe.data.file_search import find_clips
from actionboe.detection.results import Detection
from actionboe.detection.scanner import Scanner
from actionboe.detection.scanning import scan_regions
from actionboe.reports.naming import in_full
from actionboe.video.clips import Clip, Region


@dataclass
class Scan:
    """What came of one video: a `Detection` for each region, or one for the whole picture.

    `error` says why the scan ended early or never began, and `interrupt` is the Ctrl-C that ended
    it, which the caller raises once the results are safe.
    """

    clip: Any
    detections: list[Detection] = field(default_factory=list)
    error: str | None = None
    interrupt: KeyboardInterrupt | None = None

    @property
    def problems(self) -> list[str]:
        """A line for the stretches that could not be read, and one for the `error`."""
        lines = [self.error] if self.error else []
        if spans := sorted({tuple(span) for found in self.detections for span in found.damaged}):
            times = name_some((f"{start:.2f} to {end:.2f} s" for start, end in spans), 10)
            lines.insert(0, f"{self.clip}: is damaged from {times}; that time is left out")
        return lines


def scan_video(scanner: Scanner, clip: Any, regions: Sequence[Region], on_bout: Any = None) -> Scan:
    """Scan the regions of a `Clip` or `Stream`, or all of it if there are none."""
    try:
        return Scan(clip, scan_regions(scanner, clip, regions, on_bout=on_bout))
    except KeyboardInterrupt as interrupt:
        return Scan(clip, getattr(interrupt, "detections", []), interrupt=interrupt)
    except InputError as error:
        message = str(error) if str(clip) in str(error) else f"{clip}: {error}"
        return Scan(clip, getattr(error, "detections", []), message)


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
