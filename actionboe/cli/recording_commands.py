"""What ``train`` and ``evaluate`` do with ``--task detect``."""

import sys
from argparse import Namespace

from actionboe.cli.inputs import annotations_of
from actionboe.cli.options import method_of
from actionboe.core.errors import InputError
from actionboe.core.summaries import counted
from actionboe.detection.bout_detector import BoutDetector


def _detector(options: Namespace) -> BoutDetector:
    """``--set`` reaches the detector's own parameters, or else the method's."""
    detector = BoutDetector(method_of(options))
    own = detector.get_params(deep=False)
    for name, value in options.set:
        if name == "method":
            raise InputError("choose the method with --method, not --set")
        is_own = name.partition("__")[0] in own
        if not is_own and name.partition("__")[0] not in detector.method.get_params():
            known = ", ".join(sorted({*own, *detector.method.get_params(deep=False)}))
            raise InputError(f"there is no parameter {name!r}; there are {known}")
        (detector if is_own else detector.method).set_params(**{name: value})
    detector.check()
    return detector


def train(options: Namespace) -> None:
    detector, scored = _detector(options), annotations_of(options, options.data, [options.output])
    print(scored.summary(), file=sys.stderr)
    if scored.split is not None and (scored.split == "test").any():
        scored = scored.subset(scored.split == "train")
        print(f"Training on the {len(scored)} recordings of the training split", file=sys.stderr)
    detector.fit(scored).save(options.output, overwrite=options.overwrite)
    print(f"Windows of {detector.window_:.3g} s. On held-out footage:", file=sys.stderr)
    for label, scores in detector.held_out_.items():
        frames = "" if scores["frame_f1"] is None else f", frame F1 {scores['frame_f1']:.2f}"
        chosen = (
            f"{name} {value:.3g}" for name, value in detector.settings_[label].items() if value
        )
        print(
            f"  {label!r}: event F1 {scores['event_f1'] or 0:.2f}{frames}, of "
            f"{counted(scores['n_true'], 'bout')}; {', '.join(chosen)}",
            file=sys.stderr,
        )
    print(f"Saved {options.output}", file=sys.stderr)


def evaluate(options: Namespace) -> None:
    from actionboe.experiments.detection_evaluation import evaluate_detection

    detector, scored = _detector(options), annotations_of(options, options.data, [options.json])
    test = annotations_of(options, options.test, [options.json]) if options.test else None
    print(scored.summary(), file=sys.stderr)
    result = evaluate_detection(detector, scored, test=test, n_folds=options.folds)
    if options.json:
        result.save(options.json, overwrite=options.overwrite)
    print(result)
