"""The one row type that every tool's format is read into, and what the readers share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

from actionboe.data.boris_writing import TICK
from actionboe.data.tables import Row

REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks")


class Interval(NamedTuple):
    """What a row says about a video: a bout or, without a label, that the video was scored."""

    row: Row
    video: str
    label: str = ""
    start: float = 0
    end: float = 0
    in_frames: bool = False  # start and end count frames from 0, and end is not included
    fps: float | None = None  # the rate at which those were counted, if the table says
    is_range: bool = False  # only from start to end was scored, and perhaps other ranges
    is_whole: bool = False  # end is meant to be the end of the video
    slack: float = 0  # by how much end may miss the end of the video, being that of a last step
    region: str = ""
    subject: str = ""  # names a region, if the video has any
    rater: tuple[str, ...] = ()  # the names of the observation, or of whoever made it
    tier: str = ""  # a column or channel, which may be a subject's or a rater's
    has_ethogram: bool = False  # the label was chosen from a list, not typed
    session: str | None = None  # shared by files that continue one another
    length: float | None = None  # that of the video, if the table says
    score: float | None = None

    @property
    def scoring(self) -> tuple[object, ...]:
        """What tells one pass over a video from another."""
        return self.row.table.sheet, self.rater


class Mark(NamedTuple):
    """A moment at which a state starts or stops, or a point event."""

    time: float
    status: str  # START, STOP or POINT
    row: Row


def rater_of(row: Row, *names: str) -> tuple[str, ...]:
    """Collect the names of a row's observation and rater."""
    return tuple(filter(None, (*(row[name] for name in names), row.given("rater"))))


def state_of(row: Row) -> tuple[str, ...]:
    """Give a row's subject, behaviour and modifiers, on which a start and its stop agree."""
    modifiers = (row.cells[i] for i, n in enumerate(row.table.names) if n.startswith("modifier"))
    return tuple(normalize("NFC", cell) for cell in (row["subject"], row["label"], *modifiers))


def paired(marks: Iterable[Mark]) -> Iterator[tuple[Row, float, float]]:
    """Pair each START with the next STOP of its state, and give its row, start and end."""
    states = defaultdict(list)
    for mark in marks:
        if mark.status == "POINT":
            yield mark.row, mark.time, mark.time
        else:
            states[state_of(mark.row)].append(mark)
    for state in states.values():
        state.sort(key=lambda mark: mark.time)
        starts, stops = ([m for m in state if m.status == status] for status in ("START", "STOP"))
        for i in range(max(len(starts), len(stops))):
            if i == len(starts) or (i < len(stops) and stops[i].time < starts[i].time):
                row = stops[i].row
                raise row.error(f"{row['label']} has a STOP but no START before it")
            if i == len(stops) or (i + 1 < len(starts) and starts[i + 1].time < stops[i].time):
                raise starts[i].row.error(f"{starts[i].row['label']} has a START but no STOP")
            # A point of a behaviour that is otherwise a state can only be stored as the briefest.
            is_point = stops[i].time - starts[i].time < 1.5 * TICK
            yield starts[i].row, starts[i].time, (starts if is_point else stops)[i].time
