"""The D-STBoE paper's figures about cubes: for each, its numbers and then its drawing."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from actionboe.core.arrays import Floats, Indices
from actionboe.core.drawing import COLOURS, axes_or_new, legend_within, panels, tidy_axes
from actionboe.core.errors import InputError
from actionboe.core.summaries import counted
from actionboe.encoding.codebook import Dictionary
from actionboe.encoding.cubes import cube_densities
from actionboe.experiments.plots import UNITS, plot_lines
from actionboe.features.plots import label_3d
from actionboe.papers.dstboe_figures import word_counts
from actionboe.papers.study import Study

Places = list[tuple[Floats, Floats]]
"""For each class, where its words lie and where its training points do."""

_PAPERS_SIDE = 5
_DENSITIES = (1, 2, 4, 8, 20, 50)  # the paper illustrates 8
_SIDES = np.unique(np.geomspace(1, 2000, 150).round()).astype(int)
_CUBES_SHOWN = 12
_POINTS_SHOWN = 2000


def _dictionaries(study: Study, **settings: Any) -> list[Dictionary]:
    """The dictionaries of the first training fold."""
    method = study.dstboe(**settings)
    if method.neighbours != "cube":
        raise InputError('this figure is about cubes, and neighbours is not "cube"')
    return study.fit_stages(method, "words", study.protocol.splits[0][0])[0].dictionaries


def _places(study: Study, dictionaries: list[Dictionary], unit: str) -> Places:
    points = [each.voxels if unit == "voxels" else 100 * each.positions for each in dictionaries]
    anchor = study.dstboe().anchor
    return [(each.anchors(p, anchor), p) for each, p in zip(dictionaries, points, strict=True)]


def _densities(places: Places, side: float) -> Indices:
    return np.concatenate([cube_densities(words, points, side) for words, points in places])


def _sides(study: Study, places: Places, densities: Sequence[float]) -> list[Any]:
    """Find the sides whose cubes come nearest to some mean densities, and add the paper's."""
    means: list[float] = []
    while len(means) < len(_SIDES) and max(means, default=0) < max(densities):
        means.append(_densities(places, _SIDES[len(means)]).mean())
    misses = np.abs(np.log(np.maximum(means, 0.01) / np.reshape(densities, (-1, 1))))
    return study.values("cube_size", sorted({_PAPERS_SIDE, *_SIDES[misses.argmin(1)].tolist()}))


def _unit(table: pd.DataFrame) -> str:
    return table["unit"].iloc[0] if "unit" in table else "percent"  # format 1 knew no other


def _side_label(table: pd.DataFrame) -> str:
    return f"cube side ({UNITS[_unit(table)]})"


def cubes(study: Study) -> pd.DataFrame:
    """Fig. 5: one class's words and training points, with the density of the cube about each."""
    size, unit = study.dstboe().cube_size, study.dstboe().unit
    words, everything = _places(study, _dictionaries(study), unit)[0]
    shown = everything[:: -(-len(everything) // _POINTS_SHOWN)]
    places = np.vstack([words, shown])
    return pd.DataFrame(places, columns=["t", "y", "x"]).assign(
        kind=np.repeat(["word", "point"], [len(words), len(shown)]),
        cube_size=size,
        unit=unit,
        density=cube_densities(places, everything, size),
    )


def draw_cubes(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw some cubes, from the sparsest to the densest, and the densities of all."""
    left, right = panels(axes_or_new(ax), 2)
    left = axes_or_new(left, is_3d=True)
    words, size = table[table["kind"] == "word"].sort_values("density"), table["cube_size"].iloc[0]
    left.scatter(*table[["x", "t", "y"]].to_numpy().T, s=4, color=COLOURS[0], alpha=0.5, lw=0)
    corners = np.array(list(product((-0.5, 0.5), repeat=3))) * size
    edges = corners[[(a, b) for a in range(8) for b in range(a) if (a ^ b).bit_count() == 1]]
    for i in np.unique(np.linspace(0, len(words) - 1, _CUBES_SHOWN).astype(int)):
        centre = words[["x", "t", "y"]].to_numpy()[i]
        for edge in centre + edges:
            left.plot(*edge.T, color=COLOURS[1], lw=0.8)
        left.text(*(centre + 0.7 * size * np.array([1, 1, -1])), words["density"].iloc[i], size=8)
    space, time = ("%", "%") if _unit(table) == "percent" else ("pixels", "frames")
    label_3d(left, f"x ({space})", f"time ({time})", f"y ({space})")
    left.invert_zaxis()
    left.set_box_aspect(np.ptp(table[["x", "t", "y"]].to_numpy(), axis=0) + 2 * size, zoom=0.72)
    most = words["density"].max()
    right.hist(
        words["density"],
        np.arange(0.5, most + 1 + most // 40, 1 + most // 40),
        rwidth=0.9,
        color=COLOURS[0],
    )
    right.set_xlim(0, max(right.get_xlim()[1], 6))
    right.locator_params(integer=True, nbins=5)
    tidy_axes(right, f"points in a word's cube of side {size:g}", "words")
    return [left, right]


def _by_side(study: Study, units: Sequence[str]) -> pd.DataFrame:
    """Evaluate each dictionary with cubes from nearly empty to crowded, and with words alone."""
    counts, rows = word_counts(study), []
    dictionaries = {k: _dictionaries(study, n_words=k) for k in counts}
    for unit in units:
        places = {k: _places(study, dictionaries[k], unit) for k in counts}
        sides = _sides(study, places[max(counts)], study.pick(_DENSITIES, (1, 8, 50)))
        for k, side in product(counts, sides):
            densities, sizes = _densities(places[k], side), [len(words) for words, _ in places[k]]
            rows.append(
                {"n_words": k, "cube_size": side, "unit": unit, "density": densities.mean()}
                | {"expressions": np.maximum(densities, 1).sum(), "fewest_words": min(sizes)}
                | {"capped_classes": sum(size < k for size in sizes)}
            )
    methods = [study.dstboe(n_words=k, neighbours=0) for k in counts]
    methods += [study.dstboe(**{n: r[n] for n in ("n_words", "cube_size", "unit")}) for r in rows]
    answers = study.answer(methods)
    return pd.DataFrame(
        row | study.measure(*each) | study.gain(each, answers[counts.index(row["n_words"])])
        for row, each in zip(rows, answers[len(counts) :], strict=True)
    )


def cube_size(study: Study) -> pd.DataFrame:
    """Fig. 9: accuracy by the words for each class and the side of the cubes, in both units.

    The sides are chosen so that the mean ``density`` runs from 1 to about 50. ``gain`` is the lead
    over the same words without cubes. A class with few points gets fewer words than were asked for:
    ``capped_classes`` counts those, in the first fold.
    """
    return _by_side(study, study.values("unit", UNITS))


def _named_dictionaries(table: pd.DataFrame) -> pd.DataFrame:
    """Name each size of dictionary for a legend, saying where it was not reached."""
    if "capped_classes" not in table:
        return table
    rows = table[["n_words", "capped_classes", "fewest_words"]].to_numpy()
    names = [
        f"{k}, capped in {counted(n, 'class', 'classes')}\n(down to {fewest})" if n else str(k)
        for k, n, fewest in rows
    ]
    return table.assign(n_words=names)


def cube_size_size(table: pd.DataFrame) -> tuple[float, float]:
    """The size in inches that gives each panel room."""
    return 6.3, 6.2 if "gain" in table else 3.9


def draw_cube_size(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against cube side for each unit, and under it the gain over words alone."""
    ax = axes_or_new(ax, cube_size_size(table))
    if "gain" not in table:  # format 1
        ax = plot_lines(table, "cube_size", ["n_words"], ax)
        ax.set_xlabel(_side_label(table))
        return ax
    units = table.groupby("unit", sort=False)
    axes = np.reshape(panels(ax, 2 * len(units), len(units)), (2, -1))
    for (above, below), (_, rows) in zip(axes.T, units, strict=True):
        named, largest = _named_dictionaries(rows), rows[rows["n_words"] == rows["n_words"].max()]
        gains = named.assign(
            mean_class_accuracy=rows["gain"], low=rows["gain_low"], high=rows["gain_high"]
        )
        for ax, values in ((above, named), (below, gains)):
            # Even steps keep the labels of close sides apart.
            plot_lines(values, "cube_size", ["n_words"], ax, in_steps=True)
            legend = ax.get_legend()
            legend.remove()
        above.set_xlabel("")
        below.axhline(0, color="black", lw=0.8)
        below.set(xlabel=_side_label(rows), ylabel="gain over words alone (points)")
        top = above.secondary_xaxis("top")
        densities = largest.sort_values("cube_size")["density"]
        top.set_xticks(
            range(len(densities)), [f"{d:.1f}" if d < 10 else f"{d:.0f}" for d in densities]
        )
        top.set_xlabel("mean density")
    names = _named_dictionaries(table)["n_words"].unique()
    for row, room in zip(
        axes, (0.2 + 0.14 * len("\n".join(names).splitlines()), 0), strict=True
    ):  # for the legend
        limits = np.array([each.get_ylim() for each in row])
        for each in row:
            each.set_ylim(limits.min() - room * np.ptp(limits), limits.max())
        for each in row[1:]:
            each.set_ylabel("")
            each.tick_params(labelleft=False)
    legend_within(axes[0, 0], legend, "words for each class", names)
    return axes.ravel().tolist()


def expression_count(study: Study) -> pd.DataFrame:
    """Fig. 12: the accuracies of Fig. 9, with the expressions that the first fold has."""
    return _by_side(study, [study.dstboe().unit])


def draw_expression_count(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against the number of expressions, which grows with the cubes."""
    ax = plot_lines(table, "expressions", ["n_words"], ax)
    ax.set_xlabel("expressions of all classes")
    return ax


def density(study: Study) -> pd.DataFrame:
    """Fig. 11: the density of the words' cubes by their side, with its spread and two fits.

    ``fitted`` is a power law, and ``quadratic`` the best one with the paper's exponent of 2. A cube
    holds the point that places its word whatever its side, so both are fitted to the other points.
    """
    method = study.dstboe()
    places, own = _places(study, _dictionaries(study), method.unit), int(method.anchor == "member")
    sides = np.array(_sides(study, places, (1.1, 1.3, 1.7, 2.5, 4, 8, 14, 26, 50)))
    densities = np.array([_densities(places, side) for side in sides])
    means = densities.mean(axis=1)
    is_fitted = (means > own) & (sides > 0)
    if is_fitted.sum() < 2:
        raise InputError("there are too few points or sides to fit density against cube size")
    x, y = np.log(sides[is_fitted]), np.log(means[is_fitted] - own)
    exponent, offset = np.polyfit(x, y, 1)
    spread = np.percentile(densities, [10, 25, 75, 90], axis=1)
    return pd.DataFrame(
        {"cube_size": sides, "unit": method.unit, "density": means, "own_point": own}
        | dict(zip(("p10", "p25", "p75", "p90"), spread, strict=True))
        | {"fitted": own + np.exp(offset) * sides**exponent, "exponent": exponent}
        | {"quadratic": own + np.exp(np.mean(y - 2 * x)) * sides**2}
    )


def draw_density(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw density against cube side with its spread among the words, our fit and the paper's."""
    ax, last = axes_or_new(ax), table.loc[table["cube_size"].idxmax()]
    sides, own = np.linspace(0, last["cube_size"], 100), last.get("own_point", 1)
    marks = {"mean": ax.plot(table["cube_size"], table["density"], "o", color=COLOURS[0], ms=4)[0]}
    spreads = {"middle half of the words": ("p25", "p75", 5), "middle 80 %": ("p10", "p90", 1)}
    for name, (low, high, width) in spreads.items():
        if low in table:
            look = {"color": COLOURS[0], "alpha": 0.35, "lw": width}
            marks[name] = ax.vlines(table["cube_size"], table[low], table[high], **look)
    fits = {
        f"our fit: exponent {last['exponent']:.2f}": ("fitted", last["exponent"], COLOURS[1], "-"),
        "the paper's: exponent 2": ("quadratic", 2, "black", "--"),
    }
    for name, (column, exponent, colour, dashes) in fits.items():
        if column in table:
            curve = own + (last[column] - own) * (sides / last["cube_size"]) ** exponent
            (marks[name],) = ax.plot(sides, curve, color=colour, ls=dashes, lw=1.2)
    ax.legend(marks.values(), marks, frameon=False, fontsize="small", loc="upper left")
    ax.set(xlim=0, ylim=0)
    tidy_axes(ax, _side_label(table), "density (points in a word's cube)")
    return ax
