"""Choosing the stretches of video that would teach a model most if they were scored."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from actionboe.core.arrays import unit_rows
from actionboe.core.errors import check_number
from actionboe.core.parallel import workers
from actionboe.data.recordings import Annotations
from actionboe.data.regions import regions_for
from actionboe.data.spans import Span, without
from actionboe.detection.bout_detector import scored_recordings
from actionboe.detection.results import Detection, name_of, region_of
from actionboe.detection.scanner import Scanner, scanner_of
from actionboe.detection.scanning import Scan
from actionboe.detection.scoring import spans_of
from actionboe.features.features import Features
from actionboe.video.clips import Clip, Video
from actionboe.video.reading import as_clip, in_region
from actionboe.video.sharing import map_clips

STRETCH_SECONDS = (5, 20)  # a quarter of what is asked for, within these
_SCRAP = 3  # seconds; less is not worth finding in a player
_LIKENESS = 0.7  # the share of its worth that a stretch loses by being just like a chosen one


class Suggestion(NamedTuple):
    """A stretch to score, in seconds as a player shows them."""

    video: str
    region: str | None
    start: float
    end: float


class Candidate(NamedTuple):
    """A stretch of a numbered clip, with what speaks for it, and the sum of its vectors."""

    clip: int
    start: float
    end: float
    doubt: float
    rarity: float
    changes: int
    vector: Any


def suggest(
    model: Any,
    videos: Any,
    *,
    minutes: float = 5,
    regions: Any = None,
    scored: Any = None,
    random_state: int | None = 0,
) -> list[Suggestion]:
    """List the stretches of video that are most worth scoring next, best first.

    A stretch ranks high if the model is unsure in it, if bouts start and end in it, and if it is
    likely to hold behaviours of which training had few. It then loses by being like those already
    chosen. Score the stretches whole, and give them as scored ranges.

    Parameters
    ----------
    model : BoutDetector or Method
        Fitted.
    videos : path-like, Clip, Video, or a list of them
        The footage to choose from.
    minutes : float
        How much to list in all, in stretches of about 5 to 20 s.
    regions : path-like or list of Region, optional
        Parts of the picture, to choose from each as from a recording of its own.
    scored : Annotations or path-like, optional
        What has been scored already. That time is not suggested.
    random_state : int or None
        Seeds the choice between stretches of equal worth.

    Returns
    -------
    list of Suggestion
        Named tuples of ``video``, ``region``, ``start`` and ``end``.

    Examples
    --------
    >>> clips = ab.demo_dataset(n_people=2, actions=("jump", "wave"))
    >>> model = ab.DenseFisher(height=60).fit(clips)
    >>> stretches = ab.suggest(model, ab.demo_recording(seconds=30).clip, minutes=0.25)
    >>> sum(each.end - each.start for each in stretches)
    15.0
    """
    check_number("minutes", minutes, 0.01, 100_000)
    is_one = isinstance(videos, str | os.PathLike | Video | Features | np.ndarray)
    whole: list[Any] = [None]
    places = [
        (video, region)
        for video in map(as_clip, [videos] if is_one else videos)
        for region in regions_for(regions, video) or whole
    ]
    clips = [in_region(*place) for place in places]
    done = _scored_time(Annotations([]) if scored is None else scored_recordings(scored))
    scanner, seconds, known = scanner_of(model, {}), 60 * minutes, getattr(model, "held_out_", {})
    with workers(scanner.n_jobs):
        survey = partial(_survey, scanner, length=stretch_seconds(seconds))
        surveys = map_clips(survey, clips, "scanning")
    n_trained = [known[label]["n_true"] if known else 1 for label in scanner.settings]
    suggestions = []
    for each in choose_stretches(surveys, list(map(done, clips)), n_trained, seconds, random_state):
        region = getattr(places[each.clip][1], "name", region_of(clips[each.clip]))
        suggestions.append(Suggestion(name_of(clips[each.clip]), region, each.start, each.end))
    return suggestions


def _scored_time(scored: Annotations) -> Callable[[Any], list[Span]]:
    """Make a function that gives the scored spans of a clip."""

    def place(clip: Any) -> Any:
        return (clip.path.resolve(), region_of(clip)) if isinstance(clip, Clip) else id(clip)

    spans: dict[Any, list[Span]] = defaultdict(list)
    for recording in scored.recordings:
        spans[place(as_clip(recording.clip))] += recording.scored_spans()
    return lambda clip: spans[place(clip)]


def stretch_seconds(seconds: float) -> float:
    """The length of the stretches that are to make up `seconds`."""
    return seconds / max(round(seconds / np.clip(seconds / 4, *STRETCH_SECONDS)), 1)


def _survey(scanner: Scanner, clip: Any, length: float) -> tuple[Detection, dict[int, Any]]:
    """Scan a clip. Also returns the sum of the vectors in each numbered stretch of `length`."""
    sums: dict[int, Any] = defaultdict(float)

    def tap(centres: Any, vectors: Any) -> None:
        for tile in np.unique(tiles := centres // length):
            sums[int(tile)] += vectors[tiles == tile].sum(axis=0)

    scan = Scan(scanner, clip, tap)
    scan.run()
    if isinstance(scan.stopped, KeyboardInterrupt):
        raise scan.stopped
    if scan.stopped:  # what could be read may still be worth scoring
        warnings.warn(str(scan.stopped), stacklevel=1)
    return scan.detection(), sums


def _candidates(
    number: int, found: Detection, sums: dict[int, Any], done: Any, length: float, scarcity: Any
) -> Iterator[Candidate]:
    """Describe what is still unscored of each stretch of a surveyed clip."""
    edges = np.sort(spans_of(found.bouts).ravel())
    doubts = (found.scores * (1 - found.scores)).sum(axis=1)
    for tile, total in sums.items():
        whole = np.minimum(found.start + length * np.array([tile, tile + 1]), found.end)
        for start, end in without([whole], [*done, *found.damaged]).round(3).tolist():
            steps = slice(*np.searchsorted(found.times, (start, end)))
            if end - start >= min(length / 2, _SCRAP) and len(doubts[steps]):
                rarity = found.scores[steps].max(axis=0) @ scarcity
                changes = int(np.diff(np.searchsorted(edges, (start, end)))[0])
                yield Candidate(number, start, end, doubts[steps].sum(), rarity, changes, total)


def choose_stretches(
    surveys: Sequence[tuple[Detection, dict[int, Any]]],
    done: Sequence[Any],
    n_trained: Sequence[int],
    seconds: float,
    seed: int | None,
) -> list[Candidate]:
    """Choose `seconds` outside each surveyed clip's `done` spans, one best stretch at a time.

    `n_trained` has the number of training bouts of each behaviour.
    """
    length, scarcity = stretch_seconds(seconds), 1 / np.maximum(n_trained, 1)
    found = [
        each
        for number, survey in enumerate(surveys)
        for each in _candidates(number, *survey, done[number], length, scarcity)
    ]
    if not found:
        warnings.warn("no stretch is left to suggest", stacklevel=3)
        return []
    found = [found[i] for i in np.random.default_rng(seed).permutation(len(found))]
    merits = np.array([(each.doubt, each.rarity, each.changes) for each in found])
    worth = (merits / (merits.mean(axis=0) + 1e-12)).sum(axis=1) + 1e-6
    vectors = np.array([each.vector for each in found])
    vectors, likeness = unit_rows(vectors - vectors.mean(axis=0)), np.zeros(len(found))
    chosen: list[Candidate] = []
    while seconds > min(length / 2, _SCRAP) and len(chosen) < len(found):
        best = int(np.argmax(worth * (1 - _LIKENESS * likeness)))
        end = round(min(found[best].end, found[best].start + seconds), 3)
        chosen.append(found[best]._replace(end=end))
        seconds, worth[best] = seconds - (end - found[best].start), 0
        likeness = np.maximum(likeness, vectors @ vectors[best])
    return chosen
