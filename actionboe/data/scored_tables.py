"""Writing scored recordings as a plain table."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actionboe.data.regions import WHOLE_PICTURE
from actionboe.data.spans import parts_within
from actionboe.data.tables import write_table

if TYPE_CHECKING:
    from actionboe.data.recordings import Annotations, Recording

_COLUMNS = (
    "video", "region", "start", "end", "label", "score", "group", "fold", "split",
    "scored_start", "scored_end", "fps",
)  # fmt: skip
_ALWAYS = ("video", "start", "end", "label")


def write_scored_table(annotations: "Annotations", path: Path, overwrite: bool) -> None:
    """Write a row for each bout, and one for each scored stretch that has none."""
    folder = path.resolve().parent
    rows = [row for r in annotations.recordings for row in _rows(r, folder)]
    if any(recording.region for recording in annotations.recordings):
        rows = [row | {"region": row["region"] or WHOLE_PICTURE} for row in rows]
    header = [n for n in _COLUMNS if n in _ALWAYS or any(row.get(n) is not None for row in rows)]
    cells = ([row.get(name) for name in header] for row in rows)
    write_table(path, header, cells, overwrite=overwrite, kind="data")


def _rows(recording: "Recording", folder: Path) -> Iterator[dict[str, Any]]:
    video = recording.clip.path.parent.resolve() / recording.clip.path.name
    if not video.exists():
        video = recording.clip.path
    elif video.is_relative_to(folder):  # so that the two can move together
        video = video.relative_to(folder)
    about = {name: getattr(recording, name) for name in ("region", "group", "fold", "split")}
    about |= {"video": video.as_posix(), "fps": recording.clip.fps}
    for span in recording.scored_spans():
        scored = {} if recording.is_whole else {"scored_start": span[0], "scored_end": span[1]}
        bouts = [
            {"start": start, "end": end, "label": bout.label, "score": bout.score}
            for bout in recording.bouts
            for start, end in parts_within(bout.start, bout.end, [span])
        ]
        yield from (about | scored | bout for bout in bouts or [{}])
