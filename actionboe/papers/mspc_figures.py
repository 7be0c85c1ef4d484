"""The figures and tables of the MSPC-LC paper: for each, its numbers and then its drawing.

Our copy of the paper lacks its tables, so none of its figures stands beside ours.
"""

from typing import Any

import numpy as np
import pandas as pd

from actionboe.core.drawing import COLOURS, axes_or_new, panels, plain
from actionboe.core.errors import InputError
from actionboe.core.parallel import workers
from actionboe.encoding.deferred import loaded
from actionboe.encoding.position_coding import PositionCoder
from actionboe.experiments.plots import plot_bars
from actionboe.features.points.body import body_positions
from actionboe.methods.mspc import MSPCLGSR
from actionboe.papers.study import Study

_CELL = 0.05  # body heights
_EDGES = (np.linspace(-0.25, 1.25, 31), np.linspace(-0.75, 0.75, 31))
_N_CLUSTERS = 4
_ALPHAS = (0.5, 0.1, 0.05, 0.01, 0.005, 0.0)  # the paper's four, and one beyond each end
_POINTS_SHOWN = 1500
_STARTS = 7


def _body_axes(axes: list[Any]) -> list[Any]:
    rows, columns = _EDGES
    for ax in axes:
        ax.set(xlim=columns[[0, -1]], ylim=rows[[-1, 0]], aspect=1)
        ax.set(xticks=[0, 0.5], xticklabels=["0", "0.5"], yticks=[0, 0.5, 1])
        ax.tick_params(labelsize="small")
        place = ax.get_subplotspec()
        is_middle = (
            place.is_last_row() and place.colspan[0] == axes[-1].get_subplotspec().colspan[0] // 2
        )
        ax.tick_params(labelleft=place.is_first_col())
        ax.set_ylabel("down (body heights)" if place.is_first_col() else "", size="small")
        ax.set_xlabel("across (body heights)" if is_middle else "", size="small")
    return axes


def position_maps(study: Study) -> pd.DataFrame:
    """Fig. 3: the share of each class's points in each small cell of a grid on the body."""
    counts, totals = np.zeros((len(study.classes), 30, 30)), np.zeros(len(study.classes))
    for clip, c in zip(study.features(study.mspc()), study.y, strict=True):
        counts[c] += np.histogramdd(body_positions(clip.load()), _EDGES)[0]
        totals[c] += len(clip)
    c, row, column = np.nonzero(counts)
    y, x = (edges[i] + _CELL / 2 for edges, i in zip(_EDGES, (row, column), strict=True))
    shares = counts[c, row, column] / totals[c]
    return pd.DataFrame({"label": study.classes[c], "y": y, "x": x, "share": shares})


def _map_columns(n_classes: int) -> int:
    return int(np.ceil(np.sqrt(2 * n_classes)))


def position_maps_size(table: pd.DataFrame) -> tuple[float, float]:
    """The size in inches that gives each class room."""
    count = table["label"].nunique()
    return max(0.5 + 1.5 * _map_columns(count), 6.3), 1.1 + 1.7 * -(-count // _map_columns(count))


def draw_position_maps(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw a map for each class; darker cells hold more of its points."""
    classes = table.groupby("label", sort=False)
    ax = axes_or_new(ax, position_maps_size(table))
    axes = panels(ax, len(classes), _map_columns(len(classes)))
    for ax, (label, rows) in zip(axes, classes, strict=True):
        shares = np.histogram2d(rows["y"], rows["x"], _EDGES, weights=rows["share"])[0]
        extent = (*_EDGES[1][[0, -1]], *_EDGES[0][[-1, 0]])
        ax.imshow(np.sqrt(shares), cmap="Blues", extent=extent, interpolation="nearest")
        ax.set_title(plain(label, 20), size="medium")
    return _body_axes(axes)


def alpha_clusters(study: Study) -> pd.DataFrame:
    """Fig. 4: one class's points in four clusters, as position weighs less and less.

    ``explained`` is the share of the variance in position that the clusters account for. It
    varies with the start of k-means, so of seven starts the median one is kept.
    """
    method = study.mspc()
    features = study.features(method)
    richest = np.bincount(study.y, [len(clip) for clip in features]).argmax()
    clips = [features[i] for i in np.flatnonzero(study.y == richest) if len(features[i])][:20]
    if sum(map(len, clips)) < 2 * _N_CLUSTERS:
        raise InputError("there are too few points to cluster")
    alphas = study.values("position_scales", _ALPHAS)
    coder = method.build(PositionCoder, coding="vq", n_atoms=_N_CLUSTERS, position_scales=alphas)
    runs: dict[float, list[pd.DataFrame]] = {alpha: [] for alpha in alphas}
    for seed in np.random.default_rng(study.seed).integers(2**32, size=_STARTS).tolist():
        with workers(study.n_jobs):
            codes = [loaded(c) for c in coder.set_params(random_state=seed).fit_transform(clips)]
        places = pd.DataFrame(np.vstack([each.body for each in codes]), columns=["y", "x"])
        weights = np.vstack([each.weights.toarray() for each in codes])
        for alpha, part in zip(alphas, np.split(weights, len(alphas), axis=1), strict=True):
            cluster = part.argmax(axis=1)
            explained = places.groupby(cluster).transform("mean").var().sum() / places.var().sum()
            table = places.assign(cluster=cluster, alpha=alpha, explained=explained)
            runs[alpha].append(table.iloc[:: -(-len(table) // _POINTS_SHOWN)])
    typical = (
        sorted(each, key=lambda run: run["explained"][0])[_STARTS // 2] for each in runs.values()
    )
    return pd.concat(typical, ignore_index=True).assign(label=study.classes[richest])


def draw_alpha_clusters(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw the points on the body, coloured by cluster, for each alpha."""
    alphas = table.groupby("alpha", sort=False)
    axes, name = panels(axes_or_new(ax, (6.3, 5.4)), len(alphas)), plain(table["label"].iloc[0], 16)
    for ax, (alpha, rows) in zip(axes, alphas, strict=True):
        ax.scatter(rows["x"], rows["y"], s=4, lw=0, c=np.take(COLOURS, rows["cluster"]))
        ax.set_title(
            f"{name}, α = {alpha:g}\nR² of place {rows['explained'].iloc[0]:.2f}", size="small"
        )
    return _body_axes(axes)


def _system(study: Study, name: str, **changes: Any) -> Any:
    """Build one of the paper's systems. Its own method follows the user's settings throughout."""
    definition = MSPCLGSR.baselines[name]
    mine = study.own_settings["mspc"].keys() - {"classifier"} if "MSPC" in name else ()
    parameters = {key: value for key, value in definition.items() if key not in mine}
    if definition.get("classifier") == "knn":  # a vote has no use for these
        parameters |= {"criterion": MSPCLGSR.criterion, "block_weights": MSPCLGSR.block_weights}
    return study.mspc(**parameters | changes)


def _systems(study: Study, *names: str) -> pd.DataFrame:
    return study.compare(({"system": name}, _system(study, name)) for name in names)


def codings(study: Study) -> pd.DataFrame:
    """Table 1: three codings without position, StC, and MSPC-LC at one scale and at all; k-NN."""
    systems = {name: _system(study, name) for name in ("VQ", "SC", "LLC", "StC")}
    systems["MSPC-LC, one scale"] = _system(study, "MSPC-LC", position_scales=0.05)
    systems["MSPC-LC"] = _system(study, "MSPC-LC")
    return study.compare(({"system": name}, method) for name, method in systems.items())


def pyramid(study: Study) -> pd.DataFrame:
    """Table 2: no position, position by a spatial pyramid, and position in the codes."""
    return _systems(study, "LLC", "SPM", "MSPC-LC")


def classifiers(study: Study) -> pd.DataFrame:
    """Table 3: the k-NN vote, SRC and LGSR on the same codes."""
    table = _systems(study, "MSPC-LC", "MSPC-LC+SRC", "MSPC-LC+LGSR")
    return table.replace({"system": {"MSPC-LC": "MSPC-LC+k-NN"}})


def draw_systems(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw a bar for each system."""
    return plot_bars(table, "system", ax=ax)
