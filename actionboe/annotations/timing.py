"""Checking the times of a table against its video, and turning frames into seconds."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import inf

from actionboe.annotations.intervals import Interval
from actionboe.core.errors import InputError
from actionboe.data.recordings import END_SLACK
from actionboe.data.tables import CLOCK
from actionboe.video.clips import Clip
from actionboe.video.reading import frame_times, probe_video

FRAME_SLACK = 2  # decoders disagree by a frame or two on a video's length
_SAME_RATE = 0.005  # a table's 30 is a video's 29.97
_ROUNDING = 0.001  # seconds
_DAY, _HOUR = 86_400, 3600
_WITHOUT_HOURS = re.compile(r"[0-5]?\d:[0-5]\d([.,]\d+)?")
_EXCELS_OWN = re.compile(r"\d\d:\d\d[.,]\d")  # mm:ss.0, which it chooses for a time with decimals


class Timeline:
    """The length and frames of a video. If it is absent, what its `intervals` say stands in."""

    def __init__(self, clip: Clip, intervals: list[Interval], is_there: bool) -> None:
        self.clip, self.is_there = replace(clip, region=None), is_there
        if not is_there:
            ends = (i.end / (self._rate(i) or 1) if i.in_frames else i.end for i in intervals)
            stated = (interval.length or 0.0 for interval in intervals)
            self.duration = max([*stated, *(end for end in ends if end < inf)], default=0.0)
            return
        try:
            self._info = probe_video(self.clip)
            self.duration = self._info.duration or 0.0
            # A header's length may be off, so decode before refusing a time as too late.
            if not self.duration or any(map(self._needs_frames, intervals)):
                self.duration = self._edges[-1]
        except InputError as error:
            raise intervals[0].row.error(str(error)) from error

    def in_seconds(self, interval: Interval) -> Interval:
        """Put an interval on the video's clock, and refuse one that does not fit."""
        row, start, end = interval.row, interval.start, interval.end
        if start < 0:
            raise row.error(f"starts before the beginning of {self.clip}{_offset_advice(interval)}")
        slack = END_SLACK + interval.slack
        if interval.in_frames:
            rate = self._rate(interval)
            n_frames = round(self.duration * rate) if rate else len(self._edges) - 1
            count = f"{n_frames:,} frames" + (f" at {rate:g} a second" if rate else "")
            advice = (
                "" if interval.fps else "; if they were counted at another rate, give --table-fps"
            )
            if interval.is_whole and abs(end - n_frames) > FRAME_SLACK:
                raise row.table.error(f"has {end:,} rows, but {self.clip} has {count}{advice}")
            if end > n_frames + FRAME_SLACK:
                raise row.error(f"runs past the end of {self.clip}, which has {count}{advice}")
            if interval.is_range and interval.slack and end >= n_frames - FRAME_SLACK:
                end = n_frames
            frames = (min(int(frame), n_frames) for frame in (start, end))
            start, end = (round(i / rate if rate else self._edges[i], 9) for i in frames)
        elif self.duration + slack < end < inf:
            late = f"ends at {end:g} s, past the end of {self.clip} ({self.duration:g} s)"
            raise row.error(late + (self._minutes_as_hours(interval) or _offset_advice(interval)))
        if interval.is_range and end >= self.duration - _ROUNDING:
            end = self.duration
        start, end = min(start, self.duration), min(end, self.duration)
        is_trimmed_off = start == end and interval.start < interval.end
        label = "" if is_trimmed_off else interval.label
        return interval._replace(label=label, start=start, end=end, in_frames=False)

    def refuse_spreadsheet_times(self, bouts: list[Interval]) -> None:
        """Refuse one scoring's bouts, in the table's order, if a spreadsheet has harmed them."""
        last = max(bouts, key=lambda bout: bout.end)
        if 0 < last.end * _DAY <= self.duration + 1:
            raise last.row.day_fractions(f"{last.end:.9f}".rstrip("0"))
        if self.duration > _HOUR and all(_WITHOUT_HOURS.fullmatch(_cell(b)) for b in bouts):
            for before, bout in pairwise(bouts):
                # Otherwise, the table may be in order of behaviour.
                is_telling = bout.label == before.label or _EXCELS_OWN.fullmatch(_cell(bout))
                if bout.start < before.start and is_telling:
                    raise bout.row.error(
                        f"the times run backwards, from {_cell(before)} to {_cell(bout)}, in a "
                        "video of over an hour, so a spreadsheet may have dropped the hours; "
                        "format the cells as [h]:mm:ss.000 and save again"
                    )

    @cached_property
    def _edges(self) -> list[float]:
        return frame_times(self.clip).tolist()

    def _needs_frames(self, interval: Interval) -> bool:
        if interval.in_frames:
            return not self._rate(interval) or interval.end / self._rate(interval) > self.duration
        return self.duration + END_SLACK + interval.slack < interval.end < inf

    def _rate(self, interval: Interval) -> float:
        """Give the rate at which frames were counted, or 0 if they are the video's own."""
        if self.is_there:
            rate = interval.fps or self._info.fps
            return 0 if abs(rate / self._info.fps - 1) < _SAME_RATE else rate
        if not interval.fps:
            raise interval.row.error(
                f"counts frames, but {self.clip.path.name} is not at hand to time them; "
                "give --videos or --table-fps"
            )
        return interval.fps

    def _minutes_as_hours(self, interval: Interval) -> str:
        cells = (interval.row[name] for name in ("end", "start", "time"))
        cell = next((c for c in cells if CLOCK.fullmatch(c) and c.count(":") == 2), "")
        if not (re.search(r":00([.,]0+)?$", cell) and interval.end / 60 <= self.duration + 1):
            return ""
        return (
            f"; a spreadsheet may have taken minutes and seconds (m:ss) for hours and minutes "
            f"(h:mm) in {cell!r}. Write the times in seconds"
        )


def _offset_advice(interval: Interval) -> str:
    table = interval.row.table
    if not table.has("observation id") or table.has("time offset s"):
        return ""
    return "; if the observation has a time offset, which this export lacks, give the project file"


def _cell(bout: Interval) -> str:
    return bout.row["start"] or bout.row["time"]
