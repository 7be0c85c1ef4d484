"""Reading a folder of results, with no need for its videos."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actionboe.core.authorship import marks_of
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath
from actionboe.core.storage import read_result, reporting_damage, restored
from actionboe.core.summaries import counted
from actionboe.detection.results import Detection
from actionboe.reports.batch_records import BOUTS, FORMAT_VERSION, RECORD, SCORES, Record
from actionboe.video.clips import natural_key

INDEX = "batch.json"


class Batch:
    """The results that `detect_batch` or ``actionboe detect -o DIR`` wrote, finished or not.

    `score`, `summarise` and `as_annotations` take it as it is.

    Parameters
    ----------
    folder : path-like
        Where the results are.

    Attributes
    ----------
    problems : list of str
        A line for each video that was damaged or could not be read, and one if the batch was cut
        short.
    """

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        if not is_batch(self.folder):
            raise InputError(f"{folder}: holds no results of a batch")
        index, records = read_index(self.folder), read_records(self.folder)
        key = index and index.key
        if any(run_key(vars(record)) == key for record in records.values()):
            records = {n: record for n, record in records.items() if run_key(vars(record)) == key}
        self._records = dict(sorted(records.items(), key=lambda r: natural_key(r[1].clip.path)))
        scans = (record.scan(record.clip) for record in self._records.values())
        self.problems = [line for scan in scans for line in scan.problems]
        self.problems += index.unreadable.values() if index else []
        if index and not index.is_finished:
            self.problems.append(f"{folder}: the last run did not finish; give its command again")

    def edited_tables(self) -> list[Path]:
        """List the videos' tables of bouts that someone has edited. `detections` are as found."""
        pairs = ((self.folder / (n + BOUTS), self.folder / (n + RECORD)) for n in self._records)
        return [
            table
            for table, record in pairs
            if table.is_file() and table.stat().st_mtime > record.stat().st_mtime
            if not marks_of(table)
        ]

    def detections(self, *, with_scores: bool = True) -> list[Detection]:
        """List what was found in each video, or in each of its regions.

        Parameters
        ----------
        with_scores : bool, default=True
            Also load each window's probabilities, which timelines draw.
        """
        return [
            found
            for name, record in self._records.items()
            for found in record.scan(
                record.clip, self.folder / (name + SCORES) if with_scores else None
            ).detections
        ]

    def __repr__(self) -> str:
        records = self._records.values()
        n_bouts = sum(len(found.bouts) for record in records for found in record.found)
        minutes = sum(record.seconds_scanned for record in records) / 60
        counts = [
            f"{counted(len(records), 'video')} ({minutes:,.1f} min)",
            counted(n_bouts, "bout"),
        ]
        counts += [counted(len(self.problems), "problem")] if self.problems else []
        return f"Batch({self.folder}: {', '.join(counts)})"


def is_batch(folder: Path) -> bool:
    """Say whether a folder holds the results of a batch."""
    return (folder / INDEX).is_file() or any(folder.glob(f"[!.]*{RECORD}"))


def run_key(run: dict[str, Any]) -> tuple[Any, Any]:
    """What two runs must share for their results to stand in one table."""
    return run["model"]["digest"], run["settings"]


@dataclass
class Index:
    """What ``batch.json`` says: the last run, and each video that was of no use, with the cause."""

    model: dict[str, Any]
    settings: dict[str, Any]
    settings_used: dict[str, Any]
    versions: dict[str, str]
    is_finished: bool
    unreadable: dict[str, str]

    @property
    def key(self) -> tuple[Any, Any]:
        return run_key(vars(self))


def read_index(folder: Path) -> Index | None:
    """Read a folder's index, if it has one."""
    if not (folder / INDEX).is_file():
        return None
    content = read_result(folder / INDEX, "batch", FORMAT_VERSION)
    with reporting_damage(folder / INDEX, "batch"):
        run_key(content)
        return restored(Index, content)


def read_records(folder: Path, *, skip_damaged: bool = False) -> dict[str, Record]:
    """Read each video's record, by the name that its files share."""
    records = {}
    for path in sorted(folder.glob(f"[!.]*{RECORD}")):
        try:
            records[path.name.removesuffix(RECORD)] = Record.load(path)
        except InputError as error:
            if not skip_damaged:
                raise InputError(f"{error}. Delete it, and scan its video again") from error
    return records
