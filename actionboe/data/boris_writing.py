"""Writing scored recordings as a BORIS project, in the format that BORIS 7 and later open.

A video is an observation, or one for each scored stretch, which is then its time interval. Regions
are subjects, and groups, folds and splits are independent variables.
"""

import datetime as dt
import json
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actionboe.core.errors import InputError
from actionboe.core.outputs import output_path
from actionboe.data.regions import WHOLE_PICTURE
from actionboe.data.spans import Span, parts_within
from actionboe.video.reading import probe_video

if TYPE_CHECKING:
    from actionboe.data.recordings import Annotations, Recording

REGIONS_VARIABLE = "scored regions"  # their names, between bars, which no BORIS subject has
_DIVISION = ("group", "fold", "split")
TICK = 0.001  # BORIS keeps times to the millisecond


def write_boris_project(annotations: "Annotations", path: Path, overwrite: bool) -> None:
    """Write a project that opens with its videos, ethogram, subjects and events."""
    recordings = annotations.recordings
    lasting = {b.label for recording in recordings for b in recording.bouts if b.end > b.start}
    points = set(annotations.behaviours) - lasting
    now = dt.datetime.now().isoformat(timespec="seconds")
    subjects = dict.fromkeys(recording.region for recording in recordings if recording.region)
    observations: dict[str, dict[str, Any]] = {}
    for name, span, parts in _sittings(recordings):
        observations[name] = _observation(parts, span, points) | {"date": now}
        if subjects:
            regions = "|".join(part.region or WHOLE_PICTURE for part in parts)
            observations[name]["independent_variables"][REGIONS_VARIABLE] = regions
    variables = dict.fromkeys(v for o in observations.values() for v in o["independent_variables"])
    labels = [str(label) for label in annotations.ethogram]
    project = {
        "project_format_version": "7.0",
        "project_name": annotations.name,
        "project_date": now,
        "project_description": "",
        "time_format": "hh:mm:ss",
        "behaviors_conf": _numbered(
            {
                "type": "Point event" if label in points else "State event",
                "key": key, "code": str(label), "description": "", "color": "", "category": "",
                "modifiers": "", "excluded": "", "coding map": "",
            }
            for label, key in zip(annotations.ethogram, _keys(labels), strict=True)
        ),
        "subjects_conf": _numbered(
            {"key": str(i) if i < 10 else "", "name": name, "description": ""}
            for i, name in enumerate(subjects, 1)
        ),
        "independent_variables": _numbered(
            {"label": v, "description": "", "type": "text", "default value": "",
             "possible values": ""}
            for v in variables
        ),
        "observations": observations,
        "behavioral_categories": [],
        "behavioral_categories_config": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }  # fmt: skip
    with output_path(path, overwrite=overwrite, kind="data") as partial:
        # BORIS reads in the computer's own encoding, so all else but ASCII is escaped.
        partial.write_text(json.dumps(project, indent=1), encoding="ascii")


def _sittings(recordings: Sequence["Recording"]) -> Iterator[tuple[str, Span, list["Recording"]]]:
    """Name each scored stretch of each video, with the regions that can share its observation."""
    together = defaultdict(list)
    for recording in recordings:
        for span in recording.scored_spans():
            division = (getattr(recording, name) for name in _DIVISION)
            together[span, recording.clip.path.resolve(), *division].append(recording)
    taken: set[str] = set()
    for (span, *_), parts in together.items():
        name = stem = parts[0].clip.path.stem + (f" from {span[0]:g} s" if span[0] else "")
        count = 1
        while name in taken:
            name = f"{stem} ({(count := count + 1)})"
        taken.add(name)
        yield name, span, parts


def _observation(parts: list["Recording"], span: Span, points: set[str]) -> dict[str, Any]:
    first = parts[0]
    if first.clip.path.is_dir():
        raise InputError(f"{first.clip}: BORIS cannot play a folder of frames; save a table")
    fps = probe_video(replace(first.clip, region=None)).fps
    video = first.clip.path.resolve().as_posix()
    variables = {n: str(getattr(first, n)) for n in _DIVISION if getattr(first, n) is not None}
    events = [
        [time, part.region or "", str(label), "", "", round(time * fps)]
        for part in parts
        for time, label in _marks(part, span, points)
    ]
    return {
        "type": "MEDIA",
        "description": "",
        "file": {str(player): [video] if player == 1 else [] for player in range(1, 9)},
        "media_info": {
            "length": {video: round(float(first.duration), 3)},
            "fps": {video: float(fps)},
            "hasVideo": {video: True},
            "hasAudio": {video: False},
            "offset": {"1": 0.0},
        },
        "time offset": 0.0,
        "observation time interval": [round(float(edge), 3) for edge in span],
        "independent_variables": variables,
        "events": sorted(events),
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
    }


def _marks(recording: "Recording", span: Span, points: set[str]) -> Iterator[tuple[float, str]]:
    """Give the moments at which a key is pressed. States alternate, so overlaps are joined."""
    states: dict[str, list[float]] = defaultdict(list)
    for bout in sorted(recording.bouts, key=lambda bout: bout.start):
        for start, end in parts_within(bout.start, bout.end, [span]):
            times = states[bout.label]
            if bout.label in points:
                times.append(start)
            elif times and start < times[-1] - TICK:
                times[-1] = max(times[-1], end)
            else:
                # BORIS's own checks take two marks of a behaviour at one moment for a mistake.
                start = max(start, times[-1] + TICK) if times else start
                times += [start, max(end, start + TICK)]
    return ((round(float(time), 3), label) for label, times in states.items() for time in times)


def _keys(labels: list[str]) -> list[str]:
    """Choose a key for each behaviour, from its own letters if one is free."""
    free, keys = list(string.ascii_lowercase), []
    for label in labels:
        keys.append(next((letter for letter in [*label.lower(), *free] if letter in free), ""))
        free = [letter for letter in free if letter != keys[-1]]
    return keys


def _numbered(entries: Iterable[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {str(i): entry for i, entry in enumerate(entries)}
