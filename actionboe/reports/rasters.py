"""Bouts along time across many recordings: one scoring's raster, and where two scorings differ."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from actionboe.core.drawing import COLOURS, add_legend, axes_or_new, plain, tidy_axes
from actionboe.data.recordings import Annotations
from actionboe.data.spans import Spans, as_spans, intersection, without
from actionboe.detection.scoring import by_label
from actionboe.reports.scorings import video_of

_WATCHED, _BOTH = "0.93", "0.55"
_TALLEST = 60  # inches
_MOST_NAMES = 300


def raster_size(annotations: Annotations) -> tuple[float, float]:
    """The size in inches at which `plot_raster` is readable."""
    n_labels = len(annotations.behaviours)
    return _size(max(len(annotations) * max(0.08 * n_labels, 0.25), 0.2 * n_labels))


def agreement_size(agreement: Any) -> tuple[float, float]:
    """The size in inches at which `plot_agreement` is readable."""
    return _size(0.25 * len(_lanes(agreement)))


def _size(inches: float) -> tuple[float, float]:
    return 9, min(1.3 + inches, _TALLEST)


def plot_raster(annotations: Annotations, ax: Any = None) -> Any:
    """Draw a row for each recording, in which each behaviour has a lane and a colour."""
    ax, labels = axes_or_new(ax, raster_size(annotations)), annotations.behaviours
    lanes, height = {label: i for i, label in enumerate(labels)}, 0.8 / max(len(labels), 1)
    boxes: dict[Any, list[Any]] = defaultdict(list)
    for row, recording in enumerate(annotations.recordings):
        boxes[None].append(_boxes(as_spans(recording.scored_spans()), row - 0.42, 0.84))
        for label, spans in by_label(recording.bouts).items():
            boxes[label].append(_boxes(spans, row - 0.4 + height * lanes[label], height))
    layers = [(label, _colour(i), boxes[label]) for label, i in lanes.items()]
    names = _short_names([(video_of(r), r.region) for r in annotations.recordings])
    return _draw(ax, [("observed", _WATCHED, boxes[None]), *layers], names)


def plot_agreement(agreement: Any, ax: Any = None) -> Any:
    """Draw a row for each recording and behaviour: grey where the tables agree, else in colour."""
    ax, lanes = axes_or_new(ax, agreement_size(agreement)), _lanes(agreement)
    titles = _short_names([(each["video"], each["region"]) for each in agreement.recordings])
    boxes = defaultdict(list)
    for row, (i, label) in enumerate(lanes):
        recording = agreement.recordings[i]
        compared = as_spans(recording["compared"])
        found, truth = (as_spans(recording[side].get(label, [])) for side in ("found", "truth"))
        boxes["compared"].append(_boxes(compared, row - 0.42, 0.84))
        boxes["both"].append(_boxes(intersection(found, truth), row - 0.35, 0.7))
        # Each side keeps to its half, so that neither hides the other's point events.
        for name, mine, other, top in (("found", found, truth, -0.35), ("truth", truth, found, 0)):
            alone = without(mine, other)
            points = mine[mine[:, 0] == mine[:, 1]]
            boxes[f"only in {name}"].append(_boxes(np.r_[alone, points], row + top, 0.35))
    colours = {
        "compared": _WATCHED,
        "both": _BOTH,
        "only in found": COLOURS[1],
        "only in truth": COLOURS[0],
    }
    layers = [(name, colour, boxes[name]) for name, colour in colours.items()]
    return _draw(ax, layers, [f"{titles[i]}: {label}" for i, label in lanes])


def _lanes(agreement: Any) -> list[tuple[int, str]]:
    return [
        (i, label)
        for i, recording in enumerate(agreement.recordings)
        for label in sorted(recording["found"] | recording["truth"]) or ["no bouts"]
    ]


def _colour(i: int) -> Any:
    from matplotlib import colormaps

    return COLOURS[i] if i < len(COLOURS) else colormaps["tab20b"]((i - len(COLOURS)) * 7 % 20)


def _short_names(places: Sequence[tuple[str, str | None]]) -> list[str]:
    """Name recordings by their files, with as many folders as it takes to tell them apart."""
    parts = {video: Path(video).parts for video, _ in places}
    depths = range(1, max(map(len, parts.values()), default=0) + 1)
    depth = next((n for n in depths if len({p[-n:] for p in parts.values()}) == len(parts)), 1)
    return [
        "/".join(parts[video][-depth:]) + (f", {region}" if region else "")
        for video, region in places
    ]


def _boxes(spans: Spans, top: float, height: float) -> Any:
    """The corners of a rectangle for each span."""
    x = spans[:, [0, 1, 1, 0]]
    return np.stack([x, np.broadcast_to(top + height * np.array([0, 0, 1, 1]), x.shape)], axis=2)


def _draw(ax: Any, layers: Sequence[tuple[str, Any, list[Any]]], names: Sequence[str]) -> Any:
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import Patch

    corners = [np.concatenate([np.zeros((0, 4, 2)), *boxes]) for *_, boxes in layers]
    end = max(each[..., 0].max(initial=0.1) for each in corners)
    unit, scale = ("h", 3600) if end > 4 * 3600 else ("min", 60) if end > 600 else ("s", 1)
    for (_, colour, _), each in zip(layers, corners, strict=True):
        # The outline keeps point events, and bouts under a pixel long, in sight.
        ax.add_collection(PolyCollection(list(each / (scale, 1)), color=colour, lw=0.6), False)
    rows = range(0, len(names), len(names) // _MOST_NAMES + 1)
    ax.set_yticks(rows, [plain(names[row], 50) for row in rows], fontsize="small")
    ax.set(xlim=(0, end / scale), ylim=(max(len(names), 1) - 0.5, -0.5))
    tidy_axes(ax, f"time ({unit})", "", grid="x")
    add_legend(ax, [Patch(color=colour) for _, colour, _ in layers], [name for name, *_ in layers])
    return ax
