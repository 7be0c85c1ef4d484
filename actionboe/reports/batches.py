"""Scanning many videos into a folder of results, in a way that survives being killed."""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError
from actionboe.core.outputs import PARTIAL_PREFIX, StrPath, check_output
from actionboe.core.storage import plain_value, write_result
from actionboe.data.regions import regions_for
from actionboe.detection.scanner import Scanner, scanner_of
from actionboe.experiments.provenance import library_versions
from actionboe.methods.persistence import load_model, model_digest
from actionboe.reports.batch_records import (
    BOUTS,
    FORMAT_VERSION,
    RECORD,
    SCORES,
    Record,
    content_of,
    save_scores,
)
from actionboe.reports.batch_results import INDEX, Batch, Index, read_index, read_records, run_key
from actionboe.reports.batch_tables import TABLES, write_bouts, write_tables
from actionboe.reports.naming import in_full, names_apart, partial_path
from actionboe.reports.outcomes import Outcome
from actionboe.reports.scans import scan_video, videos_in
from actionboe.video.clips import Clip, Region, clip_name, natural_key


@borrows(check_output)
def detect_batch(
    model: Any,
    videos: Any,
    folder: StrPath,
    *,
    regions: Any = None,
    overwrite: bool = False,
    **settings: Any,
) -> Batch:
    """Find the bouts in many videos, and write each one's results as it finishes.

    The same call goes on where an earlier one stopped, and further videos can be added to the
    folder later. A video that cannot be read gets a warning, and the others are still scanned.

    Parameters
    ----------
    model : BoutDetector, Method or path-like
        Fitted, or the file in which it is saved.
    videos : path-like, or a list of them
        Video files, or folders to search for them.
    folder : path-like
        Gets ``NAME.bouts.csv``, ``NAME.scan.json`` and ``NAME.scores.npz`` for each video, and
        ``all_bouts.csv``, ``all_summary.csv`` and ``all_videos.csv``.
    regions : path-like or list of Region, optional
        Parts of the picture, each of which is judged as a recording of its own.
    **settings
        Those that `detect` takes, such as ``threshold``.

    Returns
    -------
    Batch

    Examples
    --------
    >>> scored = ab.demo_recording("night1.mp4", seconds=12, actions=["wave"])
    >>> detector = ab.BoutDetector(ab.DenseFisher(n_gaussians=4)).fit(ab.Annotations([scored]))
    >>> batch = ab.detect_batch(detector, ["night1.mp4"], "results")
    >>> ab.summarise(batch).to_frame()[["label", "count"]]
      label  count
    0  wave      2
    """
    file = model if isinstance(model, str | os.PathLike) else None
    model = load_model(file) if file else model
    scanner = scanner_of(model, settings)
    clips = videos_in([videos] if isinstance(videos, str | os.PathLike) else videos)
    layouts = {clip: regions_for(regions, clip) for clip in clips}
    run = BatchRun(
        folder, layouts, describe_run(model, file, settings, scanner), overwrite=overwrite
    )
    with run:
        for clip in clips:
            scan = run.earlier(clip) or run.keep(scan_video(scanner, clip, layouts[clip]))
            if scan.interrupt:
                raise scan.interrupt
            for problem in scan.problems:
                warnings.warn(problem, stacklevel=2)
    return Batch(folder)


def describe_run(
    model: Any, file: StrPath | None, settings: Mapping[str, Any], scanner: Scanner
) -> dict[str, Any]:
    """What a batch's records say about how their videos were scanned."""
    given = {name: value for name, value in settings.items() if value is not None}
    return {
        "model": {
            "file": file and str(Path(file).resolve()),
            "class": type(model).__name__,
            "digest": model_digest(model),
        },
        "settings": json.loads(json.dumps(given, default=plain_value)),
        "settings_used": {str(label): dict(own) for label, own in scanner.settings.items()},
        "versions": library_versions(),
    }


class BatchRun:
    """One run over a folder of results. Making it refuses whatever would stop it later.

    Leaving it as a context writes the tables for the whole folder, under their partial names if
    some video has not had its turn.
    """

    def __init__(
        self,
        folder: StrPath,
        regions: Mapping[Clip, Sequence[Region]],
        run: dict[str, Any],
        *,
        overwrite: bool = False,
    ) -> None:
        self.folder, self._run, self._overwrite = Path(folder), run, overwrite
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{folder}: is a file; a batch's results go in a folder")
        records = read_records(self.folder, skip_damaged=overwrite)
        self._records = {n: r for n, r in records.items() if run_key(vars(r)) == run_key(run)}
        try:
            index = read_index(self.folder)
        except InputError:  # which check_output refuses below, unless told to overwrite
            index = None
        # The index settles whose folder it is once overwriting has left two runs' files in it.
        if not (overwrite or (index and index.key == run_key(run))):
            self._refuse_other_runs(records)
        self._contents = {clip: content_of(clip) for clip in regions}
        self.names = self._name(list(regions), records)
        self._done = {clip for clip in regions if self._is_done(clip, regions[clip])}
        self._waiting, places = set(regions), set(map(_place, regions))
        self._unkept = [
            Outcome(clip, error=error)
            for name, error in (index.unreadable if index else {}).items()
            if (clip := Clip(Path(name))) not in places and clip.path.exists()
        ]
        todo = [name for clip, name in self.names.items() if clip not in self._done]
        own = [name + suffix for name in todo for suffix in (RECORD, BOUTS, SCORES)]
        self.outputs = [self.folder / name for name in (INDEX, *TABLES, *own)]
        for path in self.outputs:
            check_output(path, overwrite=overwrite)

    def _refuse_other_runs(self, records: dict[str, Record]) -> None:
        others = [record for name, record in records.items() if name not in self._records]
        if others:
            model, settings = others[0].model, others[0].settings
            cause = f"other settings ({json.dumps(settings) if settings else 'none were set'})"
            if model["digest"] != self._run["model"]["digest"]:
                cause = f"another model ({model.get('file') or model.get('class')}, as it then was)"
            raise self._mismatch(cause)

    def _mismatch(self, cause: str) -> InputError:
        return InputError(
            f"{self.folder}: holds results from {cause}. "
            "Choose another folder, or give --overwrite (overwrite=True in Python)"
        )

    def _name(self, clips: list[Clip], records: dict[str, Record]) -> dict[Clip, str]:
        """A video keeps the name of its earlier results, also after it has moved."""
        places = {clip: _place(clip) for clip in clips}
        names = {record.clip: name for name, record in records.items()}
        known = {clip: names.pop(place) for clip, place in places.items() if place in names}
        strays = defaultdict(list)
        for old, name in names.items():
            strays[old.path.name, old.start, old.end, records[name].content].append(old)
        for clip in (clip for clip in clips if clip not in known and self._contents[clip]):
            alike = strays[places[clip].path.name, clip.start, clip.end, self._contents[clip]]
            if moved := [old for old in alike if not old.path.exists() or old.path.samefile(clip)]:
                alike.remove(moved[0])
                known[clip] = names[moved[0]]
        return dict(zip(clips, names_apart(clips, records), strict=True)) | known

    def _is_done(self, clip: Clip, regions: Sequence[Region]) -> bool:
        record = self._records.get(self.names[clip])
        if record is None:
            return False
        if record.regions != list(regions) and not self._overwrite:
            raise self._mismatch(f"other settings (other regions of {clip})")
        is_same = record.regions == list(regions) and record.content == self._contents[clip]
        return is_same and record.error is None

    def _path(self, clip: Clip, suffix: str) -> Path:
        return self.folder / (self.names[clip] + suffix)

    def __enter__(self) -> "BatchRun":
        self._leftovers = {p: p.stat().st_mtime for p in self.folder.glob(f"{PARTIAL_PREFIX}*")}
        self._write_index(is_finished=False)
        return self

    def earlier(self, clip: Clip, *, with_scores: bool = False) -> Outcome | None:
        """What an earlier run found in a video, if that still holds."""
        if clip not in self._done:
            return None
        record, place = self._records[self.names[clip]], _place(clip)
        if record.clip != place or not self._path(clip, BOUTS).exists():
            record.video = str(place.path)
            with suppress(InputError):  # a corrected table stays as it is
                write_bouts(self._path(clip, BOUTS), [record.scan(place)], overwrite=False)
            record.save(self._path(clip, RECORD), overwrite=self._overwrite)
        try:
            scan = record.scan(clip, self._path(clip, SCORES) if with_scores else None)
        except (InputError, OSError):  # the scores are damaged or gone, and a new scan mends them
            return None
        self._waiting.remove(clip)
        return scan

    def is_up_to_date(self, clip: Clip, drawing: StrPath) -> bool:
        """Whether a video is done, and something of it was drawn after that."""
        times = [p.stat().st_mtime for p in (self._path(clip, RECORD), Path(drawing)) if p.exists()]
        return clip in self._done and len(times) == 2 and times[0] <= times[1]

    def keep(self, scan: Outcome) -> Outcome:
        """Write a video's results. The record comes last, and marks the video as done."""
        clip, name, overwrite = scan.clip, self.names[scan.clip], self._overwrite
        record = Record.of(replace(scan, clip=_place(clip)), self._contents[clip], self._run)
        if clip in self._done and not (scan.error or scan.interrupt):
            save_scores(scan, self._path(clip, SCORES), overwrite=True)
        elif scan.detections and not scan.interrupt:
            self._keep_replaced(name, record)
            save_scores(scan, self._path(clip, SCORES), overwrite=overwrite)
            write_bouts(self._path(clip, BOUTS), [record.scan(record.clip)], overwrite=overwrite)
            record.save(self._path(clip, RECORD), overwrite=overwrite)
            self._records[name] = record
        elif name not in self._records:
            self._unkept.append(replace(record.scan(record.clip), interrupt=scan.interrupt))
        if not scan.interrupt:
            self._waiting.remove(clip)
        return scan

    def _keep_replaced(self, name: str, record: Record) -> None:
        """On a camera's card a new video takes an old name, and the old one may be gone."""
        old = self._records.get(name)
        if old and old.content != record.content and not old.error:
            path = self.folder / "replaced" / f"{name}.{old.content!s:.8}{BOUTS}"
            write_bouts(path, [old.scan(old.clip)], overwrite=self._overwrite)

    def __exit__(self, *_: Any) -> None:
        scans = [record.scan(record.clip) for record in self._records.values()] + self._unkept
        scans.sort(
            key=lambda scan: (natural_key(scan.clip.path), scan.clip.start or 0, repr(scan.clip))
        )
        if self._waiting:
            if any(scan.detections for scan in scans):
                paths = [partial_path(self.folder / name) for name in TABLES]
                write_tables(paths, scans, self._overwrite)
            return
        write_tables([self.folder / name for name in TABLES], scans, self._overwrite)
        self._write_index(is_finished=True)
        for name in TABLES:
            partial_path(self.folder / name).unlink(missing_ok=True)
        for path, time in self._leftovers.items():
            with suppress(OSError):
                if path.stat().st_mtime == time:  # else another run is still writing it
                    path.unlink()

    def _write_index(self, *, is_finished: bool) -> None:
        unreadable = {clip_name([o.clip], 0): o.error for o in self._unkept if o.error}
        index = Index(**self._run, is_finished=is_finished, unreadable=unreadable)
        write_result(
            self.folder / INDEX, "batch", FORMAT_VERSION, vars(index), overwrite=self._overwrite
        )


def _place(clip: Clip) -> Clip:
    return Clip(in_full(clip).path, clip.start, clip.end)
