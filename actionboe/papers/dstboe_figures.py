"""The figures and tables of the D-STBoE paper: for each, its numbers and then its drawing."""

import base64
from dataclasses import replace
from itertools import product
from typing import Any

import imageio.v3 as iio
import numpy as np
import pandas as pd

from actionboe.classifiers.ecoc import CODINGS, KERNELS, MAX_COMPLETE_CLASSES
from actionboe.core.chains import take
from actionboe.core.drawing import COLOURS, axes_or_new, panels, plain, tidy_axes
from actionboe.core.errors import InputError
from actionboe.core.folds import Split
from actionboe.core.parallel import stream_threads, workers
from actionboe.encoding.codebook import Dictionary
from actionboe.encoding.expressions import cube_densities
from actionboe.experiments.plots import ACCURACY, plot_lines
from actionboe.features.features import AnyFeatures, Features
from actionboe.features.plots import busiest_frame, plot_points, plot_points_3d
from actionboe.papers.published import DICTIONARY_SECONDS, KERNEL_BY_CODING
from actionboe.papers.study import Study
from actionboe.synthetic import change_view, occlude
from actionboe.video.clips import Video
from actionboe.video.reading import read_video

ENCODINGS = {"words": 0, "BoE": 4, "D-STBoE": "cube"}
"""The `neighbours` of the method and its two baselines."""
_CLASSES_SHOWN = 6
_CUBES_SHOWN = 12
_POINTS_SHOWN = 2000
_DISTURBED_CLIPS = 200


def _word_counts(study: Study) -> tuple[int, ...]:
    return study.pick((50, 100, 200, 300), (5, 20))


def _cube_sizes(study: Study) -> tuple[int, ...]:
    return study.pick((1, 3, 5, 7, 9), (3, 5, 15))


def _working_video(study: Study, i: int) -> Video:
    clip, extractor = study.protocol.clips[i], study.dstboe().make_extractor()
    if isinstance(clip, AnyFeatures):
        raise InputError("this figure needs the videos, not only their features")
    clip = Video(clip) if isinstance(clip, np.ndarray) else clip
    return read_video(clip, height=extractor.height, fps=extractor.fps)


def _dictionaries(study: Study, **settings: Any) -> list[Dictionary]:
    """The dictionaries of the first training fold."""
    train = study.protocol.splits[0][0]
    return study.fit_stages(study.dstboe(**settings), "words", train)[0].dictionaries


def _words_and_points(dictionary: Dictionary, study: Study) -> tuple[Any, Any]:
    """Where a dictionary's words and training points lie, in per cent of their clips."""
    points = 100 * dictionary.positions
    return dictionary.anchors(points, study.dstboe().anchor), points


def _densities(dictionaries: list[Dictionary], study: Study, size: float) -> Any:
    return np.concatenate(
        [cube_densities(*_words_and_points(d, study), size) for d in dictionaries]
    )


def points(study: Study) -> pd.DataFrame:
    """Fig. 4: the interest points of a typical clip of each of the first classes."""
    features, tables = study.features(study.dstboe()), []
    for i in study.examples(study.dstboe(), _CLASSES_SHOWN):
        clip = features[i].load()
        table = pd.DataFrame(clip.positions, columns=["frame", "y", "x"])
        extent = dict(zip(("frames", "height", "width"), clip.shape, strict=True))
        tables.append(table.assign(label=study.classes[study.y[i]], clip=i, fps=clip.fps, **extent))
    return pd.concat(tables, ignore_index=True)


def draw_points(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw each clip's points in space and time."""
    clips = table.groupby("label", sort=False)
    axes = panels(axes_or_new(ax), len(clips), projection="3d")
    for ax, (label, rows) in zip(axes, clips, strict=True):
        positions, first = rows[["frame", "y", "x"]].to_numpy(), rows.iloc[0]
        shape = (first["frames"], first["height"], first["width"])
        plot_points_3d(Features(positions, positions[:, :0], shape, first["fps"]), ax)
        ax.set_title(plain(label, 30))
    return axes


def points_on_frames(study: Study) -> pd.DataFrame:
    """Fig. 4: the points about each clip's busiest frame, which ``attrs["pictures"]`` holds."""
    tables, pictures = [], {}
    for clip, rows in points(study).groupby("clip", sort=False):
        frames = _working_video(study, clip).frames
        shown = busiest_frame(rows["frame"].to_numpy(), len(frames))
        png = iio.imwrite("<bytes>", frames[shown], extension=".png")
        pictures[str(clip)] = base64.b64encode(png).decode()
        tables.append(rows[(rows["frame"] - shown).abs() <= 2].assign(shown_frame=shown))
    table = pd.concat(tables)[["label", "clip", "fps", "shown_frame", "frame", "y", "x"]]
    table.attrs["pictures"] = pictures
    return table


def draw_points_on_frames(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw each frame with its points."""
    clips = table.groupby("clip", sort=False)
    axes = panels(axes_or_new(ax), len(clips))
    for ax, (clip, rows) in zip(axes, clips, strict=True):
        png, first = base64.b64decode(table.attrs["pictures"][str(clip)]), rows.iloc[0]
        picture = Video(iio.imread(png, extension=".png")[None])
        plot_points(picture, rows.assign(t=0)[["t", "y", "x"]].to_numpy(), ax=ax)
        ax.set_title(plain(first["label"], 30))
        ax.set_xlabel(f"{first['shown_frame'] / first['fps']:.2f} s")
    return axes


def cubes(study: Study) -> pd.DataFrame:
    """Fig. 5: one class's words and training points, with the density of the cube about each."""
    size = study.dstboe().cube_size
    words, everything = _words_and_points(_dictionaries(study)[0], study)
    shown = everything[:: -(-len(everything) // _POINTS_SHOWN)]
    places = np.vstack([words, shown])
    return pd.DataFrame(places, columns=["t", "y", "x"]).assign(
        kind=np.repeat(["word", "point"], [len(words), len(shown)]),
        cube_size=size,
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
    left.set(xlabel="x (%)", ylabel="time (%)", zlabel="y (%)")
    left.invert_zaxis()
    left.set_box_aspect(np.ptp(table[["x", "t", "y"]].to_numpy(), axis=0) + 2 * size, zoom=0.85)
    left.locator_params(nbins=4)
    most = words["density"].max()
    right.hist(words["density"], np.arange(0.5, most + 1 + most // 40, 1 + most // 40), rwidth=0.9)
    right.set_xlim(0, max(right.get_xlim()[1], 6))
    right.locator_params(integer=True)
    tidy_axes(right, f"points in the word's cube of side {size:g} %", "words")
    return [left, right]


def cube_size(study: Study) -> pd.DataFrame:
    """Fig. 9: accuracy by the words for each class and the size of the cubes."""
    grid = product(_word_counts(study), _cube_sizes(study))
    cells = [{"n_words": count, "cube_size": size} for count, size in grid]
    return study.compare((cell, study.dstboe(**cell)) for cell in cells)


def draw_cube_size(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against cube size, with a line for each dictionary size."""
    return plot_lines(table, "cube_size", ["n_words"], ax)


def class_specific(study: Study) -> pd.DataFrame:
    """Fig. 10: a dictionary for each class against one, of k words and of as many as in all."""
    kinds = {"k for each class": (True, 1), "one of k": (False, 1)}
    kinds["one of k × classes"] = (False, len(study.classes))
    return study.compare(
        ({"dictionary": name, "k": k}, study.dstboe(class_specific=is_specific, n_words=k * times))
        for name, (is_specific, times) in kinds.items()
        for k in _word_counts(study)
    )


def draw_class_specific(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against k for each kind of dictionary."""
    return plot_lines(table, "k", ["dictionary"], ax)


def density(study: Study) -> pd.DataFrame:
    """Fig. 11: the mean density of the words' cubes by their size, with a power law fitted.

    Every cube holds the point that places its word, so the law is fitted to the other points.
    """
    dictionaries, sizes = _dictionaries(study), np.array([3, 5, 7, 9, 12, 15, 20])
    means = np.array([_densities(dictionaries, study, size).mean() for size in sizes])
    if (means > 1).sum() < 2:
        raise InputError("there are too few points to fit density against cube size")
    exponent, offset = np.polyfit(np.log(sizes[means > 1]), np.log(means[means > 1] - 1), 1)
    fitted = 1 + np.exp(offset) * sizes**exponent
    return pd.DataFrame(
        {"cube_size": sizes, "density": means, "fitted": fitted, "exponent": exponent}
    )


def draw_density(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw density against cube size, and the fitted curve."""
    ax, exponent = axes_or_new(ax), table["exponent"].iloc[0]
    sizes, last = np.linspace(0, table["cube_size"].max()), table.iloc[-1]
    curve = 1 + (last["fitted"] - 1) * (sizes / last["cube_size"]) ** exponent
    ax.plot(table["cube_size"], table["density"], "o", color=COLOURS[0], label="measured")
    ax.plot(sizes, curve, color=COLOURS[1], label=f"1 + a · size$^{{{exponent:.2f}}}$")
    ax.legend(frameon=False, title="the paper: about quadratic", alignment="left")
    tidy_axes(ax, "cube size (% of the clip)", "mean points in a word's cube")
    return ax


def expression_count(study: Study) -> pd.DataFrame:
    """Fig. 12: the accuracies of Fig. 9, with the expressions that the first fold has."""
    table = cube_size(study)
    by_count = {k: _dictionaries(study, n_words=k) for k in _word_counts(study)}
    counts = [
        int(np.maximum(_densities(by_count[k], study, size), 1).sum())
        for k, size in zip(table["n_words"], table["cube_size"], strict=True)
    ]
    return table.assign(expressions=counts)


def draw_expression_count(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against the number of expressions, which grows with the cubes."""
    return plot_lines(table, "expressions", ["n_words"], ax)


def _first_tests(study: Study, limit: int) -> list[Split]:
    """The first folds, testing on no more than each class's share of `limit` clips."""
    room = np.full(len(study.classes), -(-limit // len(study.classes)))
    rng, splits = np.random.default_rng(study.seed), []
    for train, test in study.protocol.splits:
        kept = []
        for i in rng.permutation(test):
            room[study.y[i]] -= 1
            kept += [i] if room[study.y[i]] >= 0 else []
        splits += [(train, np.sort(kept))] if kept else []
    return splits


def robustness(study: Study) -> pd.DataFrame:
    """Figs. 13 and 14 as a test: train on the clips as they are, and test on disturbed ones.

    Up to about 200 clips are tested. `occlude` and `change_view` say what is done to them.
    """
    shares, angles = study.pick(((20, 40, 60), (15, 30, 45)), ((40,), (40,)))
    splits = _first_tests(study, _DISTURBED_CLIPS)
    tested = np.concatenate([test for _, test in splits])
    extractor, clean = study.dstboe().make_extractor(), study.features(study.dstboe())

    def disturb(i: int) -> list[Features]:
        video = _working_video(study, i)
        hidden = [extractor.extract(occlude(video, s / 100, seed=study.seed + i)) for s in shares]
        return hidden + [extractor.extract(change_view(video, a * (-1) ** i)) for a in angles]

    with workers(study.n_jobs):
        disturbed = list(stream_threads(disturb, tested.tolist(), "disturbing"))
    # The disturbed copies follow the clips, and each fold is tested on all copies at once.
    n_copies = len(shares) + len(angles)
    copies = len(clean) + np.arange(len(tested) * n_copies).reshape(-1, n_copies)
    versions = dict(zip(tested, np.column_stack([tested, copies]), strict=True))
    originals = np.concatenate([np.arange(len(clean)), np.repeat(tested, n_copies)])
    protocol = replace(
        study.protocol,
        clips=clean + [each for features in disturbed for each in features],
        labels=study.protocol.labels[originals],
        groups=take(study.protocol.groups, originals),
        splits=[(train, np.concatenate(take(versions, test))) for train, test in splits],
    )
    answers = study.answer([study.dstboe(neighbours=n) for n in ENCODINGS.values()], protocol)
    conditions = [("occlusion", 0, 0), ("view", 0, 0)]
    amounts = [*product(["occlusion"], shares), *product(["view"], angles)]
    conditions += [(kind, amount, 1 + i) for i, (kind, amount) in enumerate(amounts)]
    return pd.DataFrame(
        {"change": kind, "amount": amount, "encoding": name, "clips": len(tested)}
        | study.measure(tested, chosen.reshape(len(tested), -1)[:, column])
        for name, (_, chosen) in zip(ENCODINGS, answers, strict=True)
        for kind, amount, column in sorted(conditions)
    )


def draw_robustness(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against occlusion, and against the change of view."""
    axes = panels(axes_or_new(ax), 2)
    units = {"occlusion": "motion hidden (%)", "view": "view turned (degrees)"}
    for ax, (change, unit) in zip(axes, units.items(), strict=True):
        plot_lines(table[table["change"] == change], "amount", ["encoding"], ax)
        ax.set(xlabel=unit, ylim=(max(100 * table["low"].min() - 2, 0), 101))
    axes[0].get_legend().remove()
    axes[1].set_ylabel("")
    return axes


def dictionary_time(study: Study) -> pd.DataFrame:
    """Table 1: CPU seconds to learn the first fold's dictionaries, the least of three runs."""
    train = study.protocol.splits[0][0]

    def seconds(k: int) -> float:
        return min(study.fit_stages(study.dstboe(n_words=k), "words", train)[1] for _ in range(3))

    ours = [("ours, on these clips", k, seconds(k)) for k in _word_counts(study)]
    papers = [("the paper's: other data and machine", *row) for row in DICTIONARY_SECONDS.items()]
    return pd.DataFrame(ours + papers, columns=["source", "k", "seconds"])


def draw_dictionary_time(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw time against k, ours and the paper's each on its own scale."""
    sources = table.groupby("source", sort=False)
    axes = panels(axes_or_new(ax), len(sources))
    for ax, colour, (source, rows) in zip(axes, (COLOURS[0], "0.6"), sources, strict=False):
        ax.bar_label(ax.bar(rows["k"].astype(str), rows["seconds"], color=colour), fmt="%.3g")
        ax.set_title(plain(source), size="medium")
        tidy_axes(ax, "words for each class", "seconds")
    return axes


def kernel_by_coding(study: Study) -> pd.DataFrame:
    """Table 2: every kernel with every coding design that the number of classes allows."""
    too_many = ["binary_complete"] if len(study.classes) > MAX_COMPLETE_CLASSES else []
    cells = [{"coding": c, "kernel": k} for c in CODINGS if c not in too_many for k in KERNELS]
    table = study.compare((cell, study.dstboe(**cell)) for cell in cells)
    papers = [KERNEL_BY_CODING[cell["coding"]][cell["kernel"]] / 100 for cell in cells]
    return table.assign(paper_on_ucf_sports=papers)


def draw_kernel_by_coding(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw our accuracies as a shaded table, with the paper's in brackets."""
    ax = axes_or_new(ax)
    (rows, codings), (columns, kernels) = table["coding"].factorize(), table["kernel"].factorize()
    ours = np.full((len(codings), len(kernels)), np.nan)
    ours[rows, columns] = 100 * table["mean_class_accuracy"]
    best = np.nanmax(ours)
    ax.imshow(ours, cmap="Blues", vmin=best - 20, vmax=best + 20, aspect="auto")
    for row, column, paper in zip(rows, columns, table["paper_on_ucf_sports"], strict=True):
        ax.text(
            column, row, f"{ours[row, column]:.1f}  ({100 * paper:.1f})", ha="center", va="center"
        )
    ax.set_xticks(range(len(kernels)), map(plain, kernels))
    ax.set_yticks(range(len(codings)), map(plain, codings))
    ax.set_xlabel(f"{ACCURACY}: ours (the paper's, on the whole of UCF Sports)")
    return ax
