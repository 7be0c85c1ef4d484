"""Scanning a recording of any length for bouts, and what comes of it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from actionboe.core.chains import class_scores
from actionboe.core.errors import InputError, VideoError, check_choice, check_number
from actionboe.core.parallel import stream_threads, workers
from actionboe.core.storage import StrPath
from actionboe.core.summaries import counted, html_table
from actionboe.data.recordings import Bout
from actionboe.data.tables import write_table
from actionboe.detection.bouts import SETTINGS, Curve, find_spans, usual_settings
from actionboe.detection.footage import origin_of, seconds_bar
from actionboe.detection.windows import Grid, Section, sections
from actionboe.features.extraction import Extractor
from actionboe.features.features import Features
from actionboe.features.stillness import MotionWatch
from actionboe.methods.method import Method
from actionboe.video.clips import Clip
from actionboe.video.reading import as_clip, expected_seconds, open_video

BOUT_COLUMNS = ("video", "start", "end", "label", "score")
SCORE_COLUMNS = ("video", "start", "end")
SUMMARY_COLUMNS = ("video", "label", "count", "total_seconds", "latency")
LIMITS = {
    "window": (0.01, 60),
    "threshold": (0.001, 1),
    "smoothing": (0, 86_400),
    "shortest_bout": (0, 86_400),
}
_CLIP_WINDOWS = (1, 4)  # seconds; a window of half a trimmed clip places its ends better


@dataclass(repr=False, eq=False)
class Detection:
    """The bouts found in one video. Times are in seconds as a player shows them.

    Attributes
    ----------
    clip : Clip, Video or array
        What was scanned, from `start` to `end`.
    bouts : list of Bout
        In order of time. A bout's score is the peak of its smoothed probability.
    behaviours : list of str
    times : ndarray of shape (n_windows,)
        The centres of the windows, each `window` seconds long.
    scores : ndarray of shape (n_windows, n_behaviours)
        The probabilities, before smoothing.
    """

    clip: Any
    start: float
    end: float
    bouts: list[Bout]
    behaviours: list[Any]
    window: float
    times: NDArray[np.float64]
    scores: NDArray[np.float64]

    @property
    def name(self) -> str:
        """The video's path, or "video" for one in memory."""
        return name_of(self.clip)

    def bout_rows(self) -> list[tuple[Any, ...]]:
        """A row of `BOUT_COLUMNS` for each bout."""
        return [(self.name, b.start, b.end, b.label, b.score) for b in self.bouts]

    def score_rows(self) -> Iterator[tuple[Any, ...]]:
        """A row for each window: the video, its start and end, and each behaviour's probability."""
        spans = np.add.outer(self.times, (-self.window / 2, self.window / 2))
        for span, scores in zip(spans.clip(self.start, self.end), self.scores, strict=True):
            yield self.name, *span.round(3).tolist(), *scores.round(4).tolist()

    def summary_rows(self) -> list[tuple[Any, ...]]:
        """A row of `SUMMARY_COLUMNS` for each behaviour. Latency is its first bout's start."""
        rows = []
        for label in self.behaviours:
            own = [bout for bout in self.bouts if bout.label == label]
            total = round(sum((bout.end - bout.start for bout in own), 0.0), 3)
            rows.append((self.name, label, len(own), total, own[0].start if own else None))
        return rows

    def to_frame(self) -> Any:
        """Return the bouts as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.bout_rows(), columns=BOUT_COLUMNS)

    def summary(self) -> Any:
        """Return each behaviour's count, total time and latency as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.summary_rows(), columns=SUMMARY_COLUMNS)

    def save(self, path: StrPath) -> None:
        """Write the bouts as CSV, which `load_annotations` reads."""
        write_table(path, BOUT_COLUMNS, self.bout_rows())

    def plot(self, truth: Any = None, ax: Any = None) -> Any:
        """Draw a timeline, beside the `truth` if given: a `Recording`, or a list of `Bout`."""
        from actionboe.detection.timeline import plot_timeline

        return plot_timeline(self, truth, ax)

    def write_overlay(self, path: StrPath) -> None:
        """Write a copy of the video, without sound, with the bouts' labels drawn on."""
        from actionboe.detection.overlay import write_overlay

        write_overlay(self, path)

    def _caption(self) -> str:
        return f"{self.name}: {counted(len(self.bouts), 'bout')} in {self.end - self.start:,.1f} s"

    def __repr__(self) -> str:
        return f"Detection({self._caption()})"

    def _repr_html_(self) -> str:
        rows = [SUMMARY_COLUMNS, *self.summary_rows()]
        return html_table(self._caption(), [["" if c is None else c for c in r[1:]] for r in rows])


def name_of(clip: Any) -> str:
    """What tables call a video."""
    return str(clip) if isinstance(clip, Clip) else "video"


@dataclass
class Scanner:
    """A model made ready to scan. `score` gives each window a probability for each behaviour.

    `settings` has the behaviours' `SETTINGS`, in the order of those columns, and `points` names
    the behaviours that are point events. A model that knows no background would label noise, so
    it is heard only where the pictures move.
    """

    extractor: Extractor
    grid: Grid
    score: Callable[[Section], NDArray[np.float64]]
    settings: dict[Any, dict[str, float]]
    points: Collection[str]
    n_jobs: int | None
    knows_background: bool = True

    def scored(self, parts: Iterator[Section]) -> Iterator[tuple[Any, Any]]:
        """Yield the centres and probabilities of each section's windows, using all cores."""
        return stream_threads(lambda section: (section.centres, self.score(section)), parts)

    def decode(self, clip: Any, start: float, end: float, scored: Sequence[Any]) -> Detection:
        """Cut what `scored` gave for seconds `start` to `end` of a clip into bouts."""
        times = np.concatenate([np.zeros(0), *(part[0] for part in scored)])
        scores = np.concatenate([np.zeros((0, len(self.settings))), *(part[1] for part in scored)])
        bouts = []
        for values, (label, own) in zip(scores.T, self.settings.items(), strict=True):
            if len(values):
                curve = Curve(times, values, start, end).smoothed(own["smoothing"])
                found = find_spans(
                    curve, own["threshold"], own["shortest_bout"], label in self.points
                )
                for (begins, ends), peak in zip(*(each.tolist() for each in found), strict=True):
                    bouts.append(Bout(round(begins, 3), round(ends, 3), label, round(peak, 4)))
        bouts.sort(key=lambda bout: (bout.start, bout.end))
        labels = list(self.settings)
        return Detection(clip, start, end, bouts, labels, self.grid.seconds, times, scores)


def check_settings(values: Mapping[str, Any], behaviours: Collection[Any] | None) -> None:
    """Refuse a window, threshold, smoothing or shortest bout that makes no sense."""
    for name, limits in LIMITS.items():
        value = values.get(name)
        if isinstance(value, dict) and name in SETTINGS:
            for label, each in value.items():
                check_choice(f"a behaviour in {name}", label, behaviours or [label])
                check_number(name, each, *limits)
        elif value is not None:
            check_number(name, value, *limits)


def setting_for(label: Any, values: Mapping[str, Any]) -> dict[str, float]:
    """Pick out of `values` the `SETTINGS` that are given for one behaviour."""
    given = ((name, values.get(name)) for name in SETTINGS)
    own = ((name, value.get(label) if isinstance(value, dict) else value) for name, value in given)
    return {name: value for name, value in own if value is not None}


def scanner_of(model: Any, settings: Mapping[str, Any]) -> Scanner:
    """Make a fitted `BoutDetector` or `Method` ready to scan."""
    for name in settings:
        check_choice("a setting for detection", name, LIMITS)
    if hasattr(model, "scanner"):
        return model.scanner(**settings)
    if not isinstance(model, Method):
        raise InputError(f"need a fitted BoutDetector or method; got {type(model).__name__}")
    check_is_fitted(model)
    labels, extractor = model.moving_classes_.tolist(), model.fitted_extractor()
    check_settings(settings, labels)
    halved = np.clip(model.clip_seconds_ / 2, *_CLIP_WINDOWS)
    seconds = settings.get("window") or min(model.clip_seconds_, float(halved))
    grid, stages = Grid.of(seconds, extractor.fps), list(model.stages_.values())

    def score(section: Section) -> NDArray[np.float64]:
        chances = np.zeros((len(section.spans), len(labels)))
        chances[moving := section.moving()] = 1
        if moving.any() and stages:
            scores = class_scores(stages[-1], section.encode(stages[:-1]))
            chances[moving] = softmax((model.sharpness_ or 1) * scores, axis=1)
        return chances

    usual = usual_settings(grid.seconds)
    chosen = {label: usual | setting_for(label, settings) for label in labels}
    return Scanner(extractor, grid, score, chosen, (), model.n_jobs, knows_background=False)


def scan(scanner: Scanner, video: Any) -> Detection:
    """Stream a video through `scanner`. See `detect`."""
    clip, grid, watch = as_clip(video), scanner.grid, None
    if isinstance(clip, Features):
        expected, blocks = clip.duration, iter([clip])
    else:
        with open_video(clip) as source:
            expected = expected_seconds(source, clip)
        watch = None if scanner.knows_background else MotionWatch(scanner.extractor.fps)
        blocks = scanner.extractor.stream(clip, watch=watch)
    origin, seconds, failure, scored = origin_of(clip), 0.0, None, []

    def until_broken() -> Iterator[Features]:
        nonlocal seconds, failure
        try:
            for block in blocks:
                seconds = block.duration
                yield block
        except VideoError as error:
            failure = error

    stopped: BaseException | None = None
    try:
        with workers(scanner.n_jobs), seconds_bar("detecting", expected) as bar:
            for centres, scores in scanner.scored(sections(until_broken(), grid)):
                scored.append((origin + centres, scores))
                bar.update(int(centres[-1]) - bar.n)
    except KeyboardInterrupt as interrupt:
        stopped, seconds = interrupt, float(scored[-1][0][-1]) - origin if scored else 0.0
    if abs(seconds - expected) <= 1 / grid.fps:  # the working rate rounds the length
        seconds = expected
    if watch and scored:
        times, scores = map(np.concatenate, zip(*scored, strict=True))
        moves = watch.moves_near(times - origin, grid.step / grid.fps / 2)
        scored = [(times, scores * moves[:, None])]
    detection = scanner.decode(clip, origin, origin + seconds, scored)
    if stopped := stopped or failure:
        vars(stopped)["detection"] = detection
        stopped.add_note(f"This exception's .detection holds what was found: {detection!r}")
        raise stopped
    return detection


def detect(model: Any, video: Any, **settings: Any) -> Detection:
    """Find the bouts in a recording, in memory that hardly grows with its length.

    Parameters
    ----------
    model : BoutDetector or Method
        Fitted. A method that was trained on trimmed clips knows no background: it reports the
        likeliest of its classes wherever something moves, and nothing elsewhere.
    video : path-like, Clip, Video, array or Features
    **settings
        ``threshold``, ``smoothing`` and ``shortest_bout``, as in `BoutDetector`. For a method,
        also ``window``, by default half as long as its training clips, within 1 to 4 s.

    Returns
    -------
    Detection

    Raises
    ------
    VideoError, KeyboardInterrupt
        If the scan had begun, the exception's ``detection`` holds what was found until then.
    """
    return scan(scanner_of(model, settings), video)
