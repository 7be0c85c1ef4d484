"""The files that a batch keeps for each video, from which a later run goes on."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from actionboe.core.storage import (
    read_archive,
    read_result,
    reporting_damage,
    restored,
    write_archive,
    write_result,
)
from actionboe.data.recordings import Bout
from actionboe.detection.results import Detection
from actionboe.reports.outcomes import Outcome
from actionboe.video.clips import Clip, Region, frame_files

FORMAT_VERSION = 1
RECORD, BOUTS, SCORES = ".scan.json", ".bouts.csv", ".scores.npz"
_KIND = "scan"
_N_SAMPLES, _SAMPLE = 32, 1 << 15


def content_of(clip: Clip) -> str | None:
    """Tell one video from another by its size and samples of its bytes, whatever its date."""
    try:
        files = frame_files(clip.path) if clip.path.is_dir() else [clip.path]
        sizes = [file.stat().st_size for file in files]
        checksum = hashlib.sha256(repr((sizes, clip.fps)).encode())
        for sample in _samples(files, sizes):
            checksum.update(sample)
    except OSError:
        return None
    return checksum.hexdigest()[:32]


def _samples(files: list[Path], sizes: list[int]) -> Iterator[bytes]:
    step = len(files) // _N_SAMPLES + 1
    for path, size in zip(files[::step], sizes[::step], strict=True):
        with path.open("rb") as file:
            for place in np.unique(np.linspace(0, max(size - _SAMPLE, 0), _N_SAMPLES, dtype=int)):
                file.seek(place)
                yield file.read(_SAMPLE)


@dataclass
class Found:
    """A `Detection` without its windows' scores. Each bout is its start, end, label and score."""

    region: Region | None
    start: float
    end: float
    damaged: list[tuple[float, float]]
    window: float
    behaviours: list[Any]
    bouts: list[tuple[float, float, Any, float | None]]


@dataclass
class Record:
    """What ``NAME.scan.json`` says of a video: what scanned it, for how long, and what was found.

    `model` has the model's ``file``, ``class`` and ``digest``. `settings` are those that were given
    for the scan, and `settings_used` has each behaviour's, the model's own included.
    """

    video: str
    stretch: tuple[float | None, float | None]
    content: str | None
    model: dict[str, Any]
    settings: dict[str, Any]
    settings_used: dict[str, Any]
    versions: dict[str, str]
    seconds_scanned: float
    error: str | None
    found: list[Found]

    @classmethod
    def of(cls, scan: Outcome, content: str | None, run: dict[str, Any]) -> Self:
        """Describe a scan. `run` has the fields from `model` to `versions`."""
        found = [
            Found(
                each.clip.region, each.start, each.end, list(each.damaged), each.window,
                each.behaviours, [astuple(bout) for bout in each.bouts],
            )
            for each in scan.detections
        ]  # fmt: skip
        clip, seconds = scan.clip, max(map(seconds_scanned, found), default=0.0)
        return cls(
            str(clip.path), (clip.start, clip.end), content, **run,
            seconds_scanned=seconds, error=scan.error, found=found,
        )  # fmt: skip

    @property
    def clip(self) -> Clip:
        return Clip(Path(self.video), *self.stretch)

    @property
    def regions(self) -> list[Region]:
        return [found.region for found in self.found if found.region]

    def scan(self, clip: Clip, scores: Path | None = None) -> Outcome:
        """Make the scan of `clip` again. Without the file of `scores`, it has no windows."""
        arrays = read_archive(scores, _KIND, FORMAT_VERSION)[1] if scores else {}
        detections = [
            Detection(
                clip=replace(clip, region=found.region),
                start=found.start,
                end=found.end,
                bouts=[Bout(*bout) for bout in found.bouts],
                behaviours=found.behaviours,
                window=found.window,
                times=arrays.get(f"times{i}", np.zeros(0)),
                scores=arrays.get(f"scores{i}", np.zeros((0, len(found.behaviours)))),
                damaged=found.damaged,
            )
            for i, found in enumerate(self.found)
        ]
        return Outcome(clip, detections, self.error)

    def save(self, path: Path, *, overwrite: bool) -> None:
        write_result(path, _KIND, FORMAT_VERSION, asdict(self), overwrite=overwrite)

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_result(path, _KIND, FORMAT_VERSION)
        with reporting_damage(path, _KIND):
            record = restored(cls, content)
            record.scan(record.clip), record.model["digest"]
        return record


def seconds_scanned(found: Found | Detection) -> float:
    """The length of a scan, less the stretches that could not be read."""
    return round(found.end - found.start - sum(end - start for start, end in found.damaged), 3)


def save_scores(scan: Outcome, path: Path, *, overwrite: bool) -> None:
    """Keep the windows' probabilities, so that a later run can draw or list them."""
    arrays = {
        f"{name}{i}": getattr(found, name)
        for i, found in enumerate(scan.detections)
        for name in ("times", "scores")
    }
    write_archive(path, _KIND, FORMAT_VERSION, None, arrays, overwrite=overwrite)
