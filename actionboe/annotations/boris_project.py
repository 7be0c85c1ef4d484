"""BORIS's project files, which alone hold every observation's offset, files and time interval."""

import gzip
import io
import json
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from math import inf, isfinite
from pathlib import Path
from typing import Any

from actionboe.annotations.boris import Playlist, measured_lengths, on_each_file, use_boris_columns
from actionboe.annotations.intervals import Interval, Mark, paired, state_of
from actionboe.annotations.library import Library
from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.sheets import MAX_TABLE_BYTES, Sheet, as_text, read_bytes
from actionboe.data.tables import Aliases, Row, Table

PROJECT_SUFFIXES = (".boris", ".boris.gz")


def read_project(
    path: Path, library: Library, aliases: Aliases, named: Mapping[str, str]
) -> tuple[list[Interval], list[str]]:
    """Read each observation of a video that someone has scored, and the ethogram's behaviours."""
    intervals: list[Interval] = []
    left_out = {}
    try:
        project = json.loads(_text(path))
        is_state = {
            b["code"]: "STATE" in b["type"].upper() for b in project["behaviors_conf"].values()
        }
        for name, observation in project["observations"].items():
            if observation["type"] != "MEDIA":
                left_out[name] = "no video"
            elif not (observation["events"] or any(_interval(observation))):
                left_out[name] = "no events; set its time interval if it is all background"
            else:
                variables = observation.get("independent_variables", {})
                header = [*variables, "Subject", "Behavior", "Modifier"]
                sheet = Sheet(path, [(0, header)], name, "observation")
                table = Table(sheet, aliases=aliases, named=named)
                use_boris_columns(table)
                table.require()
                about = Row(table, 0, [*(str(v).strip() for v in variables.values()), "", "", ""])
                intervals += _read_observation(name, observation, about, is_state, library)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not a BORIS project ({error!r})") from error
    if left_out:
        names = name_some(f"{name} ({reason})" for name, reason in left_out.items())
        warnings.warn(f"{path}: left out {names}", stacklevel=2)
    return intervals, list(is_state)


def _text(path: Path) -> str:
    content = read_bytes(path)
    if path.suffix.lower() == ".gz":
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_TABLE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(str(error)) from error
        if len(content) > MAX_TABLE_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_TABLE_BYTES >> 20} MiB, the limit")
    return as_text(path, content)


def _interval(observation: dict[str, Any]) -> list[float]:
    """Give the stretch to which the observation is limited, without the offset; 0 is no limit."""
    return [float(edge or 0) for edge in observation.get("observation time interval") or (0, 0)]


def _read_observation(
    name: str, observation: dict[str, Any], about: Row, is_state: dict[str, bool], library: Library
) -> Iterator[Interval]:
    files, info = list(observation["file"]["1"]), observation.get("media_info", {})
    if not files:
        raise about.error("has no video in its first player")
    lengths = [info.get("length", {}).get(file) for file in files]
    if not all(lengths[:-1]):
        lengths = measured_lengths(about, files, library)
    lengths = [float(length) if length else None for length in lengths]
    starts = list(accumulate((length or 0.0 for length in lengths[:-1]), initial=0.0))
    origin = float(observation.get("time offset") or 0)
    if observation.get("media_creation_date_as_offset"):  # each file starts when it was filmed
        filmed = [float(info["media_creation_time"][file]) for file in files]
        origin, starts = origin + filmed[0], [time - filmed[0] for time in filmed]
    events = list(paired(_marks(observation["events"], about, is_state, origin)))
    start, end = _interval(observation)
    scored = (start, end or inf) if start or end else None
    return on_each_file(name, about, events, Playlist(files, starts, lengths), scored)


def _marks(
    events: list[list[Any]], about: Row, is_state: dict[str, bool], origin: float
) -> Iterator[Mark]:
    """A project keeps only the moments of a state, which start and stop it by turns."""
    seen = Counter[tuple[str, ...]]()
    in_order = sorted(events, key=lambda event: float(event[0]))
    for line, (time, subject, code, modifier, *_) in enumerate(in_order, 1):
        row = Row(about.table, line, [*about.cells[:-3], subject.strip(), code.strip(), modifier])
        if code not in is_state or not isfinite(float(time)):
            raise row.error(
                f"{code!r} " + ("has no time" if code in is_state else "is not in the ethogram")
            )
        seen[state_of(row)] += 1
        status = ("STOP", "START")[seen[state_of(row)] % 2] if is_state[code] else "POINT"
        yield Mark(float(time) - origin, status, row)
