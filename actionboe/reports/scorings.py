"""Whatever holds bouts, from a rater's table to a folder of detections, as `Annotations`."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from actionboe.annotations.loading import NothingScoredError, load_annotations
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.file_search import VideoFinder
from actionboe.data.recordings import Annotations, Recording
from actionboe.detection.results import Detection
from actionboe.reports.batch_results import Batch, is_batch
from actionboe.video.clips import Clip


@borrows(load_annotations)
def as_annotations(source: Any, **reading: Any) -> Annotations:
    """Turn detections, or any table of bouts, into `Annotations`, to save or to merge.

    Parameters
    ----------
    source : path-like, Batch, Detection, Recording, Annotations, or a list of them
        A path is the folder of a batch, or anything that `load_annotations` reads.

    Returns
    -------
    Annotations
        For detections, the time that was scanned counts as scored.

    Examples
    --------
    >>> ab.as_annotations(ab.Recording("cage.mp4", 60, [ab.Bout(2, 12, "groom")]))
    Annotations(annotations: 1 recording (1.0 min), 1 bout, 1 behaviour)
    """
    if isinstance(source, list | tuple) and len(source) == 1:
        (source,) = source
    if isinstance(source, str | os.PathLike) and is_batch(Path(source)):
        source = Batch(source)
    if isinstance(source, Annotations):
        return source
    if isinstance(source, Batch):
        if source.problems:
            warnings.warn(name_some(source.problems, 5, "; "), stacklevel=2)
        if edited := source.edited_tables():
            warnings.warn(
                f"{source.folder} stands for what the model found. To use your corrections, "
                f"merge it with {name_some(edited)}",
                stacklevel=2,
            )
        found = source.detections(with_scores=False)
        if reading.get("videos"):
            finder = VideoFinder(source.folder, reading["videos"])
            for each in found:
                each.clip = replace(
                    each.clip, path=finder.find(str(each.clip.path)) or each.clip.path
                )
        return _as_scanned(found, source.folder.resolve().name)
    items = list(source) if isinstance(source, list | tuple) else [source]
    if all(isinstance(item, Detection) for item in items):
        return _as_scanned(items, "detections")
    if all(isinstance(item, Recording) for item in items):
        return Annotations(items)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"need a table of bouts, annotations or detections; got {source!r:.60}")
    if any(is_batch(Path(item)) for item in items):
        first, *rest = (as_annotations(item, **reading) for item in items)
        return first.merge(*rest)
    try:
        return load_annotations(items, **{"need_videos": False, **reading})
    except NothingScoredError:  # as from a model that found nothing
        return Annotations([], Path(items[0]).stem)


def _as_scanned(detections: list[Detection], name: str) -> Annotations:
    """Detections state what they cover, even where that is a whole video."""
    annotations = Annotations.from_detections(detections, name)
    for recording in annotations.recordings:
        recording.scored = recording.scored_spans()
    return annotations


def _file_of(recording: Recording | Detection) -> Path | None:
    clip = recording.clip
    return Clip(Path(clip)).path if isinstance(clip, str | os.PathLike) else None


def video_of(recording: Recording) -> str:
    """What a table calls a recording's video."""
    return str(_file_of(recording) or "video")


def title_of(recording: Recording) -> str:
    """What a message calls a recording."""
    return video_of(recording) + (f" (region {recording.region})" if recording.region else "")


def place_of(recording: Recording | Detection) -> tuple[Any, str | None]:
    """A key that is equal for two scorings of one video and region."""
    file = _file_of(recording)
    return Path(os.path.realpath(file)) if file else id(recording.clip), recording.region


def is_open_ended(recording: Recording) -> bool:
    """Whether a recording's length is only its last bout's end, as its video was not found."""
    file, last = _file_of(recording), max((bout.end for bout in recording.bouts), default=0)
    is_missing = file is not None and not file.exists()
    return is_missing and recording.scored is None and recording.duration <= last
