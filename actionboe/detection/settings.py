"""The settings that vet a model's bouts, and choosing the threshold on held-out footage."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from actionboe.core.errors import check_choice, check_number
from actionboe.data.recordings import Bout
from actionboe.detection.scoring import measure, of_label
from actionboe.detection.windows import Grid

SETTINGS = ("threshold", "smoothing", "shortest_bout")
LIMITS = {
    "window": (0.01, 60),
    "threshold": (0.001, 1),
    "smoothing": (0, 86_400),
    "shortest_bout": (0, 86_400),
}
USUAL_THRESHOLD = 0.25
_THRESHOLDS = (USUAL_THRESHOLD, 0.5, 0.7, 0.8, 0.9, 0.95)
_RELUCTANCE = 1.5  # the hits that a higher threshold must be worth

Settings = dict[str, float]
"""One behaviour's `SETTINGS`."""


class Found(NamedTuple):
    """A bout of a numbered behaviour, in seconds from the first frame, before it is vetted."""

    behaviour: int
    start: float
    end: float
    peak: float
    moment: float | None = None
    """When it happened if it is a point event; by default its middle."""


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


def setting_for(label: Any, values: Mapping[str, Any]) -> Settings:
    """Pick out of `values` the `SETTINGS` that are given for one behaviour."""
    given = ((name, values.get(name)) for name in SETTINGS)
    own = ((name, value.get(label) if isinstance(value, dict) else value) for name, value in given)
    return {name: value for name, value in own if value is not None}


def smoothing_reach(settings: Settings, grid: Grid) -> int:
    """The steps on either side over which a behaviour's probabilities are averaged."""
    return round(settings["smoothing"] / grid.step_seconds / 2 + 1e-6)


def agreement(found: Sequence[list[Bout]], truth: Sequence[list[Bout]], threshold: float) -> Any:
    """Measure the bouts that reach `threshold`."""
    return measure([[b for b in bouts if (b.score or 0) >= threshold] for bouts in found], truth, 0)


def best_threshold(found: Sequence[list[Bout]], truth: Sequence[list[Bout]], label: str) -> float:
    """Raise a behaviour's threshold if that clearly drops more false bouts than true ones."""
    found, truth = of_label(found, label), of_label(truth, label)
    cost = _RELUCTANCE / max(sum(map(len, truth)), 1)

    def merit(threshold: float) -> float:
        f1 = agreement(found, truth, threshold)["event_f1"] or 0
        return f1 - cost * (threshold > USUAL_THRESHOLD)

    return max(_THRESHOLDS, key=merit)
