"""How far two scorings of the same videos agree: two raters, or a model and a rater."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from actionboe.annotations.loading import load_annotations
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, check_output
from actionboe.core.storage import read_result, reporting_damage, restored, write_result
from actionboe.core.summaries import counted, html_table
from actionboe.data.recordings import Bout
from actionboe.data.spans import (
    Spans,
    as_spans,
    covers,
    intersection,
    lengths,
    union,
    widen,
    without,
)
from actionboe.detection.scoring import POINT_SECONDS, by_label, measure, of_label, spans_of
from actionboe.reports.pairing import Pair, paired
from actionboe.reports.scorings import as_annotations, video_of

FORMAT_VERSION = 1
DIFFERENCE_COLUMNS = ("video", "region", "start", "end", "label", "only_in")
_KIND = "agreement"
_HEADINGS = {
    "n_true": "truth",
    "n_found": "found",
    "n_hits": "matched",
    "event_f1": "event F1",
    "frame_f1": "frame F1",
    "kappa": "kappa",
}
_COUNTED = (
    "event_f1",
    "event_precision",
    "event_recall",
    "frame_f1",
    "n_true",
    "n_found",
    "n_hits",
)


@dataclass(repr=False)
class Agreement:
    """The outcome of `score`. A ratio with nothing to count is None.

    Attributes
    ----------
    event_f1, event_precision, event_recall : float
        Over all behaviours. Two bouts of a behaviour match, one to one, if their intersection over
        union is 0.5 or more. Two point events match within half a second.
    frame_f1 : float
        The F1 of the time that is given to each behaviour.
    kappa : float
        The mean over behaviours of Cohen's kappa on whether the behaviour is under way at each
        moment. A behaviour with only point events counts as under way for 1.5 s around each.
    n_true, n_found, n_hits : int
        Bouts in each table, and matched pairs.
    seconds : float
        The time that both tables cover, which is all that is compared.
    by_behaviour : dict
        The figures above for each behaviour.
    recordings : list of dict
        Each one's ``video`` and ``region``, the stretches ``compared``, and for each behaviour the
        (start, end) of its bouts in ``found`` and in ``truth``.
    """

    event_f1: float | None
    event_precision: float | None
    event_recall: float | None
    frame_f1: float | None
    kappa: float | None
    n_true: int
    n_found: int
    n_hits: int
    seconds: float
    by_behaviour: dict[str, dict[str, float | None]]
    recordings: list[dict[str, Any]]

    def to_frame(self) -> Any:
        """Return `by_behaviour` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.by_behaviour, orient="index").rename_axis("label")

    def difference_rows(self) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of `differences` as tuples."""
        for recording in self.recordings:
            rows = [
                (round(start, 3), round(end, 3), label, side)
                for label in self.by_behaviour
                for side, other in (("found", "truth"), ("truth", "found"))
                for start, end in _only_in(recording, label, side, other).tolist()
            ]
            yield from ((recording["video"], recording["region"], *row) for row in sorted(rows))

    def differences(self) -> Any:
        """List, as a DataFrame, the stretches that only one of the tables gives to a behaviour."""
        import pandas as pd

        return pd.DataFrame(self.difference_rows(), columns=DIFFERENCE_COLUMNS)

    def plot(self, ax: Any = None) -> Any:
        """Draw where the tables agree and differ, with a row for each recording and behaviour.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        """
        from actionboe.reports.rasters import plot_agreement

        return plot_agreement(self, ax)

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the result as JSON.

        Parameters
        ----------
        path : path-like
            The file to write.
        """
        write_result(path, _KIND, FORMAT_VERSION, asdict(self), overwrite=overwrite)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a saved result.

        Parameters
        ----------
        path : path-like
            A file that `save` or ``actionboe score --json`` wrote.
        """
        content = read_result(path, _KIND, FORMAT_VERSION)
        with reporting_damage(path, _KIND):
            result = restored(cls, content)
            list(result.difference_rows())
        return result

    def _caption(self) -> str:
        minutes = f"{self.seconds / 60:,.1f} min of {counted(len(self.recordings), 'recording')}"
        figures = (
            f"{_HEADINGS[k]} {_cell(vars(self)[k])}" for k in ("event_f1", "frame_f1", "kappa")
        )
        return f"Agreement over {minutes}: {', '.join(figures)}"

    def _table(self) -> list[list[str]]:
        rows = [*self.by_behaviour.items(), ("(all)", vars(self))]
        cells = [[name, *(_cell(row[key]) for key in _HEADINGS)] for name, row in rows]
        return [["behaviour", *_HEADINGS.values()], *cells]

    def __repr__(self) -> str:
        table = self._table()
        width = max(len(row[0]) for row in table)
        lines = (f"  {row[0]:<{width}}" + "".join(f"{c:>10}" for c in row[1:]) for row in table)
        return "\n".join([self._caption(), *lines])

    def _repr_html_(self) -> str:
        return html_table(self._caption(), self._table())


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _only_in(recording: dict[str, Any], label: str, side: str, other: str) -> Spans:
    """The time of a behaviour on one side alone, and its point events that nothing is near."""
    mine, theirs = (as_spans(recording[name].get(label, [])) for name in (side, other))
    near = union(widen(theirs, 2 * POINT_SECONDS / 3 * (lengths(theirs) == 0)))
    points = mine[lengths(mine) == 0]
    lone = points[~covers(near, points[:, 0])]
    time = without(mine, theirs)
    return np.r_[time[lengths(time) >= 1e-3], lone]


@borrows(load_annotations)
def score(found: Any, truth: Any, **reading: Any) -> Agreement:
    """Compare two scorings of the same videos, over the time that both of them cover.

    A video that `found` leaves out counts as having no bouts, as in a table of detections, unless
    `found` states what it covers. A video that `truth` leaves out is not compared.

    Parameters
    ----------
    found, truth : path-like, Annotations, Batch, Detection or list of Detection
        Tables in any format that `load_annotations` reads, or the folder of a batch. Of two
        raters, give the one who scored fewer videos as `truth`.

    Returns
    -------
    Agreement

    Examples
    --------
    >>> mine = ab.Recording("cage.mp4", 60, [ab.Bout(0, 10, "groom"), ab.Bout(30, 40, "groom")])
    >>> yours = ab.Recording("cage.mp4", 60, [ab.Bout(2, 12, "groom")])
    >>> agreement = ab.score(mine, yours)
    >>> round(agreement.event_f1, 2), round(agreement.frame_f1, 2), round(agreement.kappa, 2)
    (0.67, 0.53, 0.4)
    """
    pairs = list(paired(as_annotations(found, **reading), as_annotations(truth, **reading)))
    if not pairs:
        raise InputError("the two tables cover no time of any video in common")
    sides = [pair.found for pair in pairs], [pair.truth for pair in pairs]
    seconds = float(sum(lengths(pair.compared).sum() for pair in pairs))
    by_behaviour = {
        label: _figures(of_label(sides[0], label), of_label(sides[1], label), seconds)
        | {"kappa": _kappa(pairs, label, seconds)}
        for label in sorted({bout.label for pair in pairs for bout in pair.found + pair.truth})
    }
    kappas = [each["kappa"] for each in by_behaviour.values() if each["kappa"] is not None]
    recordings = [
        {
            "video": video_of(pair.recording),
            "region": pair.recording.region,
            "compared": pair.compared.tolist(),
            "found": {label: spans.tolist() for label, spans in by_label(pair.found).items()},
            "truth": {label: spans.tolist() for label, spans in by_label(pair.truth).items()},
        }
        for pair in pairs
    ]
    return Agreement(
        **_figures(*sides, seconds),
        kappa=float(np.mean(kappas)) if kappas else None,
        seconds=seconds,
        by_behaviour=by_behaviour,
        recordings=recordings,
    )


def _figures(found: list[list[Bout]], truth: list[list[Bout]], seconds: float) -> dict[str, Any]:
    figures = measure(found, truth, seconds)
    return {name: figures[name] for name in _COUNTED}


def _kappa(pairs: Sequence[Pair], label: str, seconds: float) -> float | None:
    """Cohen's kappa: one minus the disagreement over that expected of two independent raters."""
    spans = [[spans_of(side, label) for side in (pair.found, pair.truth)] for pair in pairs]
    least = 0 if any(lengths(side).any() for sides in spans for side in sides) else POINT_SECONDS
    times = np.zeros(3)
    for pair, sides in zip(pairs, spans, strict=True):
        both = [intersection(union(widen(side, least)), pair.compared) for side in sides]
        times += [lengths(each).sum() for each in (*both, intersection(*both))]
    mine, true, shared = times / seconds
    by_chance = mine * (1 - true) + true * (1 - mine)
    return float(1 - (mine + true - 2 * shared) / by_chance) if by_chance > 1e-12 else None
