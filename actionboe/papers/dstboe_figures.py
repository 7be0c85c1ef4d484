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
from actionboe.core.drawing import COLOURS, axes_or_new, legend_within, panels, plain, tidy_axes
from actionboe.core.errors import InputError
from actionboe.core.folds import Split
from actionboe.core.parallel import stream_threads, workers
from actionboe.experiments.plots import ACCURACY, in_words, plot_lines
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
_DISTURBED_CLIPS = 200


def word_counts(study: Study) -> list[int]:
    """The sizes of dictionary to try: the paper's, unless the user gives others."""
    return study.values("n_words", study.pick((50, 100, 200, 300), (5, 20)))


def encodings(study: Study) -> dict[str, Any]:
    """Build the two baselines, and the method with whatever neighbours the user has set."""
    methods = {name: study.dstboe(neighbours=n) for name, n in ENCODINGS.items()}
    return methods | {"D-STBoE": study.dstboe()}


def _working_video(study: Study, i: int) -> Video:
    clip, extractor = study.protocol.clips[i], study.dstboe().make_extractor()
    if isinstance(clip, AnyFeatures):
        raise InputError("this figure needs the videos, not only their features")
    clip = Video(clip) if isinstance(clip, np.ndarray) else clip
    return read_video(clip, height=extractor.height, fps=extractor.fps)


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
        ax.set_title(plain(label, 30), size="medium", y=0.92)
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
        ax.set_title(plain(first["label"], 30), size="medium")
        ax.set_xlabel(f"{first['shown_frame'] / first['fps']:.2f} s")
    return axes


def class_specific(study: Study) -> pd.DataFrame:
    """Fig. 10: a dictionary for each class against one, of k words and of as many as in all."""
    kinds = {"k for each class": (True, 1), "one of k": (False, 1)}
    kinds["one of k × classes"] = (False, len(study.classes))
    return study.compare(
        ({"dictionary": name, "k": k}, study.dstboe(class_specific=is_specific, n_words=k * times))
        for name, (is_specific, times) in kinds.items()
        for k in word_counts(study)
    )


def draw_class_specific(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against k for each kind of dictionary."""
    ax = plot_lines(table, "k", ["dictionary"], ax)
    ax.set_xlabel("words asked for, k")
    return ax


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
    shares = study.values("occlusion", study.pick((20, 40, 60), (40,)))
    angles = study.values("view", study.pick((15, 30, 45), (40,)))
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
    answers = study.answer(list(encodings(study).values()), protocol)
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
    lowest = 100 * table["low"].min()  # the legend goes under this
    units = {"occlusion": "motion hidden (%)", "view": "view turned (degrees)"}
    for ax, (change, unit) in zip(axes, units.items(), strict=True):
        plot_lines(table[table["change"] == change], "amount", ["encoding"], ax)
        ax.set(xlabel=unit, ylim=(lowest - 0.4 * (101 - lowest), 101))
        ax.set_yticks([tick for tick in ax.get_yticks() if max(ax.get_ylim()[0], 0) <= tick <= 100])
        legend = ax.get_legend()
        legend.remove()
    legend_within(axes[0], legend, "", table["encoding"].unique())
    axes[1].set_ylabel("")
    return axes


def dictionary_time(study: Study) -> pd.DataFrame:
    """Table 1: CPU seconds to learn the first fold's dictionaries, the least of three runs."""
    train = study.protocol.splits[0][0]

    def seconds(k: int) -> float:
        return min(study.fit_stages(study.dstboe(n_words=k), "words", train)[1] for _ in range(3))

    ours = [("ours, on these clips", k, seconds(k)) for k in word_counts(study)]
    papers = [("the paper's: other data and machine", *row) for row in DICTIONARY_SECONDS.items()]
    return pd.DataFrame(ours + papers, columns=["source", "k", "seconds"])


def draw_dictionary_time(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw time against k, ours and the paper's each on its own scale."""
    sources = table.groupby("source", sort=False)
    axes = panels(axes_or_new(ax), len(sources))
    for ax, colour, (source, rows) in zip(axes, (COLOURS[0], "0.6"), sources, strict=False):
        ax.bar_label(ax.bar(rows["k"].astype(str), rows["seconds"], color=colour), fmt="%.3g")
        ax.set_title(plain(source), size="small")
        ax.margins(y=0.1)
        tidy_axes(ax, "words for each class", "time (s)")
    return axes


def kernel_by_coding(study: Study) -> pd.DataFrame:
    """Table 2: every kernel with every coding design that the number of classes allows."""
    too_many = ["binary_complete"] if len(study.classes) > MAX_COMPLETE_CLASSES else []
    codings = study.values("coding", [coding for coding in CODINGS if coding not in too_many])
    cells = [{"coding": c, "kernel": k} for c in codings for k in study.values("kernel", KERNELS)]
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
            column,
            row,
            f"{ours[row, column]:.1f} ({100 * paper:.1f})",
            ha="center",
            va="center",
            size="small",
        )
    ax.set_xticks(range(len(kernels)), [plain(kernel.capitalize()) for kernel in kernels])
    ax.set_yticks(range(len(codings)), [plain(in_words(coding)) for coding in codings])
    ax.set(xlabel="kernel", ylabel="coding design")
    ax.set_title(f"{ACCURACY}:\nours (the paper's, on UCF Sports)", size="small")
    return ax
