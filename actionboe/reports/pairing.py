"""Lining up two tables: which of their recordings, labels and stretches of time are the same."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.file_search import agreement
from actionboe.data.recordings import Annotations, Bout, Recording, bouts_within
from actionboe.data.spans import Spans, as_spans, intersection, lengths
from actionboe.reports.scorings import is_open_ended, place_of, title_of, video_of

Couple = tuple[Recording | None, Recording | None]
"""A recording as it is found and as it truly is. A table may lack it."""


class Pair(NamedTuple):
    """One recording's bouts in both tables, within the time that both cover."""

    recording: Recording
    compared: Spans
    found: list[Bout]
    truth: list[Bout]


def paired(found: Annotations, truth: Annotations) -> Iterator[Pair]:
    """Yield what can be compared, and warn of the rest."""
    if not len(truth):
        raise InputError(f"{truth.name}: no row scores a video")
    couples = list(_couples(found, truth))
    if len(found) and not any(mine and true for mine, true in couples):
        examples = " and ".join(title_of(side.recordings[0]) for side in (found, truth))
        raise InputError(f"{found.name} and {truth.name} share no recording; they have {examples}")
    states_coverage = bool(len(found)) and all(r.scored is not None for r in found.recordings)
    if unscored := [title_of(mine) for mine, true in couples if mine and not true]:
        _warn(f"{truth.name} does not score {name_some(unscored)}: not compared")
    if absent := [title_of(true) for mine, true in couples if true and not mine]:
        counted = "counted as having no bouts there. If a rater left that out, swap the tables"
        outcome = "not compared" if states_coverage else counted
        _warn(f"{found.name} has no row for {name_some(absent)}: {outcome}")
    both = [(mine, true) for mine, true in couples if true and (mine or not states_coverage)]
    if unknown := [title_of(t) for m, t in both if is_open_ended(t) and is_open_ended(m or t)]:
        _warn(
            f"cannot find {name_some(unknown)}, so kappa leaves out the time after the last bout "
            "and may be too low (give the folder of videos with --videos)"
        )
    spelling = _spelling(found.behaviours, truth.behaviours)
    for mine, true in both:
        sides = mine or true, true
        end = max(side.duration for side in sides)
        compared = intersection(
            *(as_spans([(0, end)] if is_open_ended(r) else r.scored_spans()) for r in sides)
        )
        if lengths(compared).any():
            bouts = [
                replace(bout, label=spelling[bout.label]) if bout.label in spelling else bout
                for bout in (mine.bouts if mine else [])
            ]
            yield Pair(
                true, compared, bouts_within(bouts, compared), bouts_within(true.bouts, compared)
            )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def _couples(found: Annotations, truth: Annotations) -> Iterator[Couple]:
    mine, true = _by_video(found), _by_video(truth)
    partners = _namesakes(set(mine) - set(true), set(true) - set(mine))
    for video, own in true.items():
        yield from _by_region(mine.pop(partners.get(video, video), []), own)
    yield from ((recording, None) for own in mine.values() for recording in own)


def _by_video(annotations: Annotations) -> dict[Any, list[Recording]]:
    videos = defaultdict(list)
    for recording in annotations.recordings:
        videos[place_of(recording)[0]].append(recording)
    return videos


def _namesakes(found: set[Any], truth: set[Any]) -> dict[Path, Path]:
    """Pair files that lie in different places, where name, size and folders leave no doubt."""
    by_name: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, videos in enumerate((found, truth)):
        for video in (video for video in videos if isinstance(video, Path)):
            by_name[PureWindowsPath(video).stem.casefold()][side].append(video)
    partners = {}
    for mine, true in by_name.values():
        fits = {(a, b): agreement(str(a), b) for a in mine for b in true if _may_be_copies(a, b)}
        for (a, b), fit in fits.items():
            rivals = [fits.get(pair, -1) for pair in {*product([a], true), *product(mine, [b])}]
            if sum(rival >= fit for rival in rivals) == 1:
                partners[b] = a
    return partners


def _may_be_copies(*files: Path) -> bool:
    return len({file.stat().st_size for file in files if file.is_file()}) < 2


def _by_region(found: list[Recording], truth: list[Recording]) -> Iterator[Couple]:
    sides = [{(r.region or "").casefold(): r for r in side} for side in (found, truth)]
    for whole, divided in (sides, sides[::-1]):
        if list(whole) == [""] and divided and "" not in divided:
            parts = list(divided.values())
            _warn(
                f"{video_of(parts[0])}: one table has {name_some(r.region for r in parts)}, "
                "and the other the whole picture, so their bouts are pooled"
            )
            divided.clear()
            divided[""] = _pooled(parts)
    yield from ((sides[0].get(name), sides[1].get(name)) for name in sides[1] | sides[0])


def _pooled(parts: list[Recording]) -> Recording:
    ranges = [as_spans(part.scored) for part in parts if part.scored is not None]
    return Recording(
        Path(video_of(parts[0])),
        max(part.duration for part in parts),
        sorted((bout for part in parts for bout in part.bouts), key=lambda bout: bout.start),
        scored=list(map(tuple, reduce(intersection, ranges).tolist())) if ranges else None,
    )


def _spelling(found: Sequence[str], truth: Sequence[str]) -> dict[str, str]:
    """Give a label the spelling of `truth`, where the tables differ only in letter case."""
    folded = Counter(label.casefold() for label in {*found, *truth})
    theirs = {label.casefold(): label for label in truth if label not in found}
    return {
        label: theirs.get(label.casefold(), label)
        for label in found
        if label not in truth and folded[label.casefold()] == 2
    }
