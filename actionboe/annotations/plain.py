"""Plain tables, with a bout in each row. SimBA's table of bouts is one."""

from collections.abc import Iterator
from math import inf
from pathlib import Path

from actionboe.annotations.intervals import Interval, rater_of
from actionboe.core.errors import InputError
from actionboe.data.manifests import COLUMNS_ADVICE
from actionboe.data.sheets import NUMBER
from actionboe.data.tables import Row, Table
from actionboe.video.clips import Clip

_BEHAVIOUR = ("behaviour", "behavior")


def read_plain(table: Table, video: str, first_frame: int) -> Iterator[Interval]:
    """Read one interval a row. `video` is for a table that names none."""
    start, end = _time_columns(table)
    rival = "" if "label" in table.named else next(filter(table.has, _BEHAVIOUR), "")
    for row in table:
        if rival and row[rival] and row[rival].casefold() != row["label"].casefold():
            raise row.error(
                f"both the columns label and {rival} could hold the behaviour; "
                f"say which, as with --columns label={rival}"
            )
        named, scored = _video_and_range(row, video)
        about = Interval(
            row,
            named,
            region=row["region"],
            subject=row["subject"],
            rater=rater_of(row, "observation id"),
        )
        if scored:
            yield about._replace(start=scored[0], end=scored[1], is_range=True)
        if row.given(start) or row.given(end):
            yield _bout(about, start, end, first_frame)
        elif row.given("label"):  # beside times, NA is a label
            raise row.error(f"{row['label']} has no start")
        elif not scored:
            yield about


def _time_columns(table: Table) -> tuple[str, str]:
    for name, given in (("start", "start frame"), ("end", "duration")):
        if given in table.named and name not in table.named:
            table.columns.pop(name, None)
    in_frames = table.has("start frame") and not table.has("start")
    start, end = ("start frame", "end frame") if in_frames else ("start", "end")
    if not in_frames and not table.has(end) and table.has("duration"):
        end = "duration"
    table.require(start, end, "label", advice=COLUMNS_ADVICE)
    for name in () if in_frames else (start, end):
        if {"frame", "frames"} & set(table.names[table.columns[name]].split()):
            heading = table.header[table.columns[name]]
            raise table.error(f"{heading!r} counts frames; name it as start_frame or end_frame")
    return start, end


def _video_and_range(row: Row, video: str) -> tuple[str, tuple[float, float] | None]:
    """Read the video and the stretch that was watched, which ``#t=START,END`` also gives."""
    written = row["path"] if row.table.has("path") else video
    start, end = (row.seconds(n) if row.given(n) else None for n in ("scored start", "scored end"))
    if end is not None and end <= (start or 0):
        raise row.error(f"scored_end ({row['scored end']}) is not after scored_start")
    if "#t=" in written:
        try:
            stretch = Clip(Path(written), start, end)
        except InputError as error:
            raise row.error(str(error)) from error
        written, start, end = str(stretch.path), stretch.start, stretch.end
    return written, None if start is None and end is None else (start or 0.0, end or inf)


def _bout(about: Interval, start: str, end: str, first_frame: int) -> Interval:
    row = about.row
    if not row["label"]:
        raise row.error(
            "has times but no label; name the behaviour, or empty the times to say that the video "
            "is all background (a stretch that was watched goes in scored_start and scored_end)"
        )
    score = float(row["score"]) if NUMBER.fullmatch(row["score"]) else None
    bout = about._replace(label=row["label"], score=score)
    if not row.given(end) and row.given("duration") and start == "start":
        end = "duration"
    if start == "start frame":
        first = row.integer(start) - first_frame
        stop = row.integer(end) - first_frame + 1 if row.given(end) else first
        if row.given(end) and stop <= first:
            raise row.error(f"the end ({row[end]}) is before the start ({row[start]})")
        return bout._replace(start=first, end=stop, in_frames=True, fps=stated_rate(row))
    if end == "duration" and row.given(end):
        begin, length = row.seconds(start), row.seconds(end)
        if length < 0:
            raise row.error(f"the duration ({row[end]}) is negative")
        return bout._replace(start=begin, end=round(begin + length, 9))
    begin, finish = row.span(start, end if row.given(end) else start)
    return bout._replace(start=begin, end=finish)


def stated_rate(row: Row) -> float | None:
    """Read the frame rate that a row gives, if any."""
    if row.given("fps") and row.number("fps") <= 0:
        raise row.error(f"fps must be above 0; got {row['fps']}")
    return row.number("fps") if row.given("fps") else None
