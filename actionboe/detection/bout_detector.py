"""`BoutDetector`: a sequence model on any method's vectors, trained on scored recordings."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from actionboe.annotations.loading import load_annotations
from actionboe.camera.footage import footage_range, learned_room
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.parallel import workers
from actionboe.core.stage import Stage
from actionboe.core.summaries import name_some
from actionboe.data.recordings import Annotations, bouts_within
from actionboe.data.regions import Regions, with_regions
from actionboe.data.spans import lengths, without
from actionboe.detection.decoder import Table
from actionboe.detection.footage import Stretch, open_recordings
from actionboe.detection.lone_windows import LoneWindows, layered_chances
from actionboe.detection.results import name_of
from actionboe.detection.scanner import Scanner
from actionboe.detection.scanning import detect
from actionboe.detection.scoring import of_label, seemingly_unscored, spans_of
from actionboe.detection.sequence_model import SequenceModel, fit_sequence
from actionboe.detection.settings import (
    SETTINGS,
    USUAL_THRESHOLD,
    agreement,
    best_threshold,
    check_settings,
    setting_for,
)
from actionboe.detection.step_training import encode_steps
from actionboe.detection.windows import Grid
from actionboe.features.extraction import Extractor
from actionboe.methods.catalogue import METHODS, method_class
from actionboe.methods.method import Method, as_method
from actionboe.methods.persistence import save_model
from actionboe.video.clips import Clip, Video
from actionboe.video.reading import probe_video
from actionboe.video.sources import MAX_PIXELS

MAX_BEHAVIOURS = 200
WINDOW = 0.64  # seconds; half of that if some behaviour's typical bout is briefer
_STEPS_PER_WINDOW = 2
_GIVE_RANGES = (
    "If nobody watched that time, it is wrongly learned as background: give the table "
    "scored_start and scored_end columns for the time that was watched"
)


class BoutDetector(Stage):
    """Finds when each behaviour starts and ends in long recordings.

    `method` turns each step of time into a vector. A regression on those, with what comes before
    and after, gives each behaviour's probability, and a decoder that has learned what follows what
    and for how long makes bouts of them. What is left as None is chosen on groups, or stretches of
    time, that are held out of the training recordings.

    Parameters
    ----------
    method : Method, Pipeline or {"dense", "dstboe", "mspc"}
        Its stages are used up to the classifier, and its seed, cache and `skip_unreadable` apply.
        Its parameters are nested: ``method__n_gaussians``.
    window : float, optional
        The seconds of video that make one vector; a step is half of that. By default 0.64, or
        0.32 if some behaviour's bouts are briefer than that.
    threshold : float or dict, optional
        The probability that a bout must reach. A dict gives it for some behaviours by name. This
        and the next two can be changed after training.
    smoothing : float or dict, optional
        The seconds over which probabilities are averaged, which bridges pauses of up to half as
        long and keeps brief, clear bouts; by default 0.
    shortest_bout : float or dict, optional
        The seconds that a bout must last; by default 0.
    n_jobs : int, optional
        Threads to use; by default the method's setting, or all cores. It changes no result.

    Attributes
    ----------
    behaviours_ : list of str
        The labels that it finds, sorted.
    window_ : float
        The length of a window, as a whole number of frames at the working rate.
    settings_ : dict
        For each behaviour, its ``threshold``, ``smoothing`` and ``shortest_bout``.
    held_out_ : dict
        For each behaviour, the ``event_f1`` and ``frame_f1`` on held-out training footage, and
        ``n_true``, its number of bouts. Choices were made on that footage, so it flatters a
        little: use `evaluate_detection` to measure.
    merits_ : dict
        For each behaviour, the mean of those two.
    footage_range_ : dict
        The kind of footage that it was trained on. Scanning another kind gives a warning.
    rows_ : int
        The height in pixels of the tallest training video. Only a taller one, which must be from
        another camera, is zoomed on small action.
    choices_ : dict
        The penalty, and the weights on parts of the vector, that held-out footage chose.

    Examples
    --------
    >>> recording = ab.demo_recording(seconds=30, actions=("jump", "wave"))
    >>> detector = ab.BoutDetector(ab.DenseFisher(height=60)).fit(ab.Annotations([recording]))
    >>> detector.detect(recording.clip).bouts[0].label == recording.bouts[0].label
    True
    """

    method: Any = field(default="dense", kw_only=False)
    window: float | None = None
    threshold: float | dict[str, float] | None = None
    smoothing: float | dict[str, float] | None = None
    shortest_bout: float | dict[str, float] | None = None
    n_jobs: int | None = None

    named_parts: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "method": {name: method_class(name) for name in METHODS}
    }

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """Format 1 judged each window alone."""
        del parameters["max_windows"]
        names = ("shared", "layers", "sigmoids", "still_shares", "grid")
        learned["model_"] = {name: learned.pop(f"{name}_") for name in names}
        learned["footage_range_"], learned["rows_"] = {}, MAX_PIXELS

    def make_method(self) -> Method:
        """Return the method that `method` is or names."""
        return as_method(self.part("method"))

    def check(self, behaviours: Sequence[str] | None = None) -> None:
        """Refuse bad parameters.

        Parameters
        ----------
        behaviours : list of str, optional
            The labels to be learned, which a setting for some behaviours must be among.
        """
        check_settings(self.get_params(deep=False), behaviours)
        method = self.make_method()
        classifier, defaults = method.chain()[-1][1], type(method)().get_params()
        unused = [
            name
            for name, value in method.get_params(deep=False).items()
            if name != "random_state" and hasattr(classifier, name) and value != defaults[name]
        ]
        if unused and behaviours is not None:
            warnings.warn(
                f"{name_some(unused)}: no effect, as a detector's sequence model takes the place "
                "of its method's classifier",
                stacklevel=3,
            )
        if behaviours is not None and not 0 < len(behaviours) <= MAX_BEHAVIOURS:
            raise InputError(
                f"need scored bouts of 1 to {MAX_BEHAVIOURS} behaviours; got {len(behaviours)}"
            )

    @borrows(with_regions)
    def fit(self, X: Annotations | StrPath, y: None = None, *, regions: Regions = None) -> Self:
        """Learn from scored recordings. Scored time without a bout is background.

        Parameters
        ----------
        X : Annotations or path-like
            The recordings, or the table that names them.
        y : None
            Not used; the labels are in `X`.
        """
        scored, method = scored_recordings(X, regions), self.make_method()
        self.check(scored.behaviours)
        with (
            workers(self.n_jobs or method.n_jobs),
            open_recordings(
                scored.recordings, fixed_view(method), method.skip_unreadable
            ) as stretches,
        ):
            whole = [i for i, recording in enumerate(scored.recordings) if recording.scored is None]
            doubts = self._fit_stretches(stretches, whole)
        unfound = [label for label, merit in self.merits_.items() if merit == 0]
        if doubts:
            warnings.warn(
                f"no bout is scored in {name_some(doubts)}, yet confident ones are found all "
                f"through. {_GIVE_RANGES}",
                stacklevel=2,
            )
        if unfound:
            # So much may be unscored that nothing is found with confidence anywhere.
            bare = [] if doubts else [gap for s in stretches for gap in _bare_half(s, whole)]
            note = f". No bout is scored in {name_some(bare)}. {_GIVE_RANGES}" if bare else ""
            warnings.warn(
                f"no held-out bout of {name_some(unfound)} was found; score more of them{note}",
                stacklevel=2,
            )
        return self

    def _fit_stretches(self, stretches: list[Stretch], unranged: Sequence[int] = ()) -> list[str]:
        """Learn from footage whose features are extracted already, as folds share them.

        Returns the spans of the `unranged` recordings that seem not to have been scored.
        """
        method, bouts = self.make_method(), [bout for s in stretches for bout in s.bouts]
        self.behaviours_ = sorted({bout.label for bout in bouts})
        if not bouts:
            raise InputError("no recording that can be read has a scored bout")
        seconds = {label: lengths(spans_of(bouts, label)) for label in self.behaviours_}
        is_brief = any(np.median(own) < WINDOW for own in seconds.values())
        self.extractor_, self.rows_ = fixed_view(method), _tallest(stretches)
        grid = Grid.of(
            self.window or WINDOW / (1 + is_brief), self.extractor_.fps, _STEPS_PER_WINDOW
        )
        steps, members, encoder = encode_steps(stretches, self.behaviours_, method, grid)
        model, chances, self.choices_ = fit_sequence(steps, members, encoder, grid)
        self.model_, self.window_ = model.stored(), grid.seconds
        self.footage_range_ = footage_range([stretch.footage.kind for stretch in stretches])
        kinds = [stretch.footage.kind for stretch in stretches if stretch.bouts]
        self.extractor_.room = self.extractor_.room or learned_room(kinds)
        self.points_ = [label for label, own in seconds.items() if not own.any()]
        return self._review(stretches, chances, unranged)

    def _review(
        self, stretches: list[Stretch], chances: list[Table], unranged: Sequence[int]
    ) -> list[str]:
        """Decode the held-out `chances`, set the thresholds by them, and measure."""
        usual = {"threshold": USUAL_THRESHOLD, "smoothing": 0.0, "shortest_bout": 0.0}
        given = {label: setting_for(label, vars(self)) for label in self.behaviours_}
        self.settings_ = {label: usual | own for label, own in given.items()}
        scanner = self.scanner()
        found = [scanner.in_stretch(s, [own]) for s, own in zip(stretches, chances, strict=True)]
        truth, doubts = [stretch.bouts for stretch in stretches], []
        for i, gaps in enumerate(seemingly_unscored(found, truth, [s.scored for s in stretches])):
            if stretches[i].recording in unranged:
                doubts += _named(stretches[i], gaps)
                found[i] = bouts_within(found[i], without(stretches[i].scored, gaps))
        self.held_out_, self.merits_ = {}, {}
        for label, settings in self.settings_.items():
            if "threshold" not in given[label]:
                settings["threshold"] = best_threshold(found, truth, label)
            result = agreement(
                of_label(found, label), of_label(truth, label), settings["threshold"]
            )
            scores = {name: result[name] for name in ("event_f1", "frame_f1")}
            self.held_out_[label] = scores | {"n_true": result["n_true"]}
            self.merits_[label] = float(np.mean([f1 for f1 in scores.values() if f1 is not None]))
        return doubts

    def scanner(self, **settings: Any) -> Scanner:
        """Return what `detect` runs.

        Parameters
        ----------
        **settings : float or dict
            These take the place of the parameters of the same names.
        """
        check_is_fitted(self)
        if "window" in settings:
            raise InputError("window cannot change after training; set it when you train")
        own = {name: getattr(self, name) for name in SETTINGS}
        for each in (own, settings):
            check_settings(each, self.behaviours_)
        chosen = {
            b: self.settings_[b] | setting_for(b, own) | setting_for(b, settings)
            for b in self.behaviours_
        }
        model: SequenceModel | LoneWindows
        if "layers" in self.model_:
            length, step = self.model_["grid"]
            grid = Grid(length, step, self.extractor_.fps)
            members = np.eye(len(chosen), dtype=bool)
            model = LoneWindows(grid, partial(layered_chances, self.model_), members)
        else:
            model = SequenceModel.restored(self.model_)
        n_jobs = self.n_jobs or getattr(self.method, "n_jobs", None)
        known = self.points_, self.footage_range_
        return Scanner(self.extractor_, model, chosen, *known, n_jobs, zooms_above=self.rows_)

    def detect(self, video: Any, *, regions: Any = None, **settings: Any) -> Any:
        """Find the bouts in a video, as `actionboe.detect` does.

        Parameters
        ----------
        video : path-like, Clip, Video, array, Features, Stream or iterator of frames
            What to scan.
        regions : path-like or list of Region, optional
            Parts of the picture to judge each as a recording of its own.
        **settings : float or dict
            ``threshold``, ``smoothing`` and ``shortest_bout``, for this scan only.

        Returns
        -------
        Detection, or with `regions` a list of one for each
        """
        return detect(self, video, regions=regions, **settings)

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the fitted detector to an ``.npz`` file, atomically. `load_model` reads it.

        Parameters
        ----------
        path : path-like
            Where to write. An earlier model there is replaced.
        """
        check_is_fitted(self)
        save_model(self, path, overwrite=overwrite)


def _named(stretch: Stretch, spans: Any) -> list[str]:
    name = name_of(stretch.footage.clip)
    return [f"{name} from {start:.0f} to {end:.0f} s" for start, end in spans]


def _bare_half(stretch: Stretch, unranged: Sequence[int]) -> list[str]:
    """Name any gap between bouts that takes most of a recording with bouts and no scored range."""
    gaps = without(stretch.scored, spans_of(stretch.bouts))
    is_doubtful = stretch.recording in unranged and stretch.bouts
    return _named(stretch, gaps[lengths(gaps) > stretch.seconds / 2]) if is_doubtful else []


def fixed_view(method: Method) -> Extractor:
    """Build the method's extractor so that it sees every recording of one camera alike."""
    return method.make_extractor().set_params(zoom=False)


def _tallest(stretches: list[Stretch]) -> int:
    clips = [
        s.footage.clip for s in stretches if isinstance(s.footage.clip, Clip | Video | np.ndarray)
    ]
    return max((probe_video(clip).height for clip in clips), default=MAX_PIXELS)


def scored_recordings(data: Any, regions: Regions = None) -> Annotations:
    """Accept scored recordings, or the table or tables that name them."""
    if hasattr(data, "labels"):
        raise InputError("need scored recordings, from load_annotations; got labelled clips")
    return with_regions(data, Annotations, load_annotations, regions)
