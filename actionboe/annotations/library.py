"""Turning the names that tables give their videos into clips."""

import re
from collections.abc import Iterable
from pathlib import Path

from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath
from actionboe.data.file_search import VideoFinder
from actionboe.data.sheets import Sheet
from actionboe.data.tables import Row
from actionboe.video.clips import Clip
from actionboe.video.reading import frame_times, probe_video


class Library:
    """Finds videos under a folder, or beside each table. Unless `needed`, they may be absent."""

    def __init__(self, videos: StrPath | None, needed: bool = True) -> None:
        self._videos, self.may_lack = videos, not needed and videos is None
        self._finders: dict[Path, VideoFinder] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}
        self._spellings: dict[Path, Path] = {}

    def finder(self, table: Path) -> VideoFinder:
        """Give the finder for the videos of a table."""
        if table.parent not in self._finders:
            self._finders[table.parent] = VideoFinder(table.parent, self._videos)
        return self._finders[table.parent]

    def first_found(self, sheet: Sheet, names: Iterable[str]) -> str | None:
        """Give the first of some names that a video has."""
        try:
            found = ((name, self._find(sheet.path, name)) for name in names if name)
            return next((name for name, path in found if path and path != sheet.path), None)
        except InputError as error:
            raise sheet.error(str(error)) from error

    def namesake(self, sheet: Sheet) -> str:
        """Name the video of a table that names none: it is called like the sheet or the file."""
        stem = sheet.path.stem
        bare = re.sub(r"[_. -](labels|annotations?|intervals)$", "", stem, flags=re.IGNORECASE)
        return self.first_found(sheet, (sheet.name, bare, stem)) or sheet.name or bare

    def clip(self, row: Row, written: str, fps: float | None = None) -> Clip:
        """Give the video that a row names. `fps` is the rate of a folder of frames."""
        if not written:
            raise row.error("names no video; repeat it in every row, where cells are merged too")
        try:
            if path := self._find(row.table.path, written):
                return Clip(path, fps=fps if path.is_dir() else None)
        except InputError as error:
            raise row.error(str(error)) from error
        if self.may_lack:
            return Clip(self.finder(row.table.path).as_written(written))
        advice = "" if self._videos else " (give the folder of videos with --videos)"
        root = self.finder(row.table.path).root
        raise row.error(f"cannot find the video {written} under {root}{advice}")

    def duration(self, row: Row, written: str) -> float | None:
        """Measure the video that a row names, if it is there."""
        clip = self.clip(row, written)
        return duration_of(clip) if self.has(clip) else None

    def has(self, clip: Clip) -> bool:
        """Say whether a clip that this library gave was found."""
        return not self.may_lack or clip.path.resolve() in self._spellings

    def _find(self, table: Path, written: str) -> Path | None:
        if (table, written) not in self._found:
            path = self.finder(table).find(written)
            self._found[table, written] = path and self._spellings.setdefault(path.resolve(), path)
        return self._found[table, written]


def duration_of(clip: Clip) -> float:
    """Give a video's length from its header or, if that has none, by decoding it."""
    return probe_video(clip).duration or float(frame_times(clip)[-1])
