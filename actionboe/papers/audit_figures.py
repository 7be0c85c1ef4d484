"""Figures that put scores in context: errors, published results, leaks and training size."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from actionboe.core.arrays import Indices
from actionboe.core.chains import fit_stage, take
from actionboe.core.drawing import COLOURS, add_legend, axes_or_new, plain, tidy_axes
from actionboe.core.folds import Split, deal_folds, leave_out
from actionboe.core.labels import has_features
from actionboe.core.parallel import workers
from actionboe.data.benchmark_sets import manifests
from actionboe.experiments.plots import ACCURACY, plot_bars, plot_counts, plot_lines
from actionboe.experiments.plots import confusion_size as matrix_size
from actionboe.papers.dstboe_figures import ENCODINGS, encodings
from actionboe.papers.published import ACCURACIES
from actionboe.papers.study import Study


def confusion(study: Study, method: str) -> pd.DataFrame:
    """Clips by true and predicted class for one of ``study.methods()``. Empty is no label."""
    ((tested, chosen),) = study.answer([study.methods()[method]])
    names = [*study.classes, ""]
    counts = np.zeros((len(names) - 1, len(names)), int)
    np.add.at(counts, (study.y[tested], chosen), 1)
    cells = pd.MultiIndex.from_product([names[:-1], names], names=["true", "predicted"])
    return pd.DataFrame({"clips": counts.ravel()}, cells).reset_index()


def confusion_size(table: pd.DataFrame) -> tuple[float, float]:
    """The size in inches that gives each class room, and the title and caption too."""
    width, height = matrix_size(table["true"].nunique())
    return width + 0.8, height + 0.8


def draw_confusion(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw the confusion matrix."""
    rows, classes = table["true"].factorize()
    counts = np.zeros((len(classes), len(classes) + 1), int)
    counts[rows, classes.get_indexer(table["predicted"])] = table["clips"]
    return plot_counts(counts, list(classes), ax)


def _is_as_published(study: Study) -> bool:
    """Whether the data are a whole benchmark, divided as the D-STBoE paper divides it."""
    n_videos = len({getattr(clip, "path", None) for clip in study.data.clips})
    return not study.quick and any(
        (study.data.name, n_videos, study.data.protocol)
        == (manifest["name"], manifest["clips"], manifest["protocols"]["dstboe"]["text"])
        for manifest in manifests().values()
        if manifest["name"] in ACCURACIES
    )


def published(study: Study) -> pd.DataFrame:
    """Tables 3 to 6, with our D-STBoE and its baselines. Only the paper's data are comparable."""
    ours = study.compare(({"method": name}, method) for name, method in encodings(study).items())
    source = "ours" if _is_as_published(study) else "ours, not the paper's data or protocol"
    papers = pd.DataFrame(
        ("the paper's", data, m if isinstance(m, str) else f"its reference {m}", score / 100)
        for data, scores in ACCURACIES.items()
        for m, score in scores.items()
    ).set_axis(["source", "data", "method", "mean_class_accuracy"], axis=1)
    return pd.concat([papers, ours.assign(source=source, data=study.data.name)], ignore_index=True)


def draw_published(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw a row of accuracies for each dataset and source."""
    ax, handles = axes_or_new(ax), {}
    rows = table.groupby(["data", "source"], sort=False)
    for y, (_, scores) in enumerate(rows):
        for row in scores.itertuples():
            x = 100 * row.mean_class_accuracy
            if row.method not in ENCODINGS:
                (handles["other work it quotes"],) = ax.plot(x, y, "|", color="0.5", ms=9)
                continue
            i = list(ENCODINGS).index(row.method)
            place, colour = y + 0.2 * (i - 2 if np.isnan(row.low) else i - 1), COLOURS[i]
            ax.plot([100 * row.low, 100 * row.high], [place, place], color=colour, lw=1)
            (handles[row.method],) = ax.plot(x, place, "osD"[i], color=colour, zorder=3)
    names = [f"{plain(data, 30)}\n{plain(fill(source, 22))}" for (data, source), _ in rows]
    ax.set_yticks(range(len(rows)), names, size="small")
    ax.set_ylim(len(rows) - 0.5, -0.6)
    ax.axhline(len(rows) - 1.5, color="0.3", lw=0.8, ls=":")
    tidy_axes(ax, ACCURACY, "", grid="x")
    add_legend(ax, list(handles.values()), list(handles))
    return ax


def _leaky_answers(study: Study, method: Any, divisions: list[list[Split]]) -> list[Indices]:
    """Fit all but the SVM on every clip, test clips and their labels included. This is cheating."""
    *encoding, (_, svm) = method.chain()
    moving = has_features(study.features(method))
    vectors, _ = study.fit_stages(method, encoding[-1][0], np.arange(len(study.y)))

    def choose(train: Indices, test: Indices) -> Indices:
        train = train[moving[train]]
        fitted, _ = fit_stage(svm, take(vectors, train), study.y[train], None, is_last=True)
        return np.where(moving[test], fitted.predict(take(vectors, test)), -1)

    with workers(study.n_jobs):
        return [np.concatenate([choose(*split) for split in splits]) for splits in divisions]


def leak_audit(study: Study) -> pd.DataFrame:
    """What two common shortcuts add: a dictionary fitted on all clips, and groups divided.

    Where the data have groups, the folds of clips are as many as those of groups.
    """
    splits, divisions = study.protocol.splits, {}
    if study.protocol.units is None:
        divisions["folds of clips"] = splits
    else:
        divisions["folds of groups"] = splits
        n_folds = (
            len(splits) if len(splits) > 1 else max(round(len(study.y) / len(splits[0][1])), 2)
        )
        divisions["folds of clips"] = leave_out(deal_folds(study.y, None, n_folds, study.seed))
    methods = {name: encodings(study)[name] for name in ("words", "D-STBoE")}
    tables = [
        study.compare([({"encoding": name}, method) for name, method in methods.items()], splits)
        .assign(folds=folds, dictionary="per fold")
        for folds, splits in divisions.items()
    ]  # fmt: skip
    leaks = [
        {"encoding": name, "folds": folds, "dictionary": "on all clips (leak)"}
        | study.measure(np.concatenate([test for _, test in divisions[folds]]), chosen)
        for name, method in methods.items()
        for folds, chosen in zip(
            divisions, _leaky_answers(study, method, list(divisions.values())), strict=True
        )
    ]
    return pd.concat([*tables, pd.DataFrame(leaks)], ignore_index=True)[list(leaks[0])]


def draw_leak_audit(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw the fair score first, and then those with each shortcut."""
    setting = table["folds"] + ",\ndictionary " + table["dictionary"]
    return plot_bars(table.assign(setting=setting), "setting", "encoding", ax)


def clips_per_class(study: Study) -> pd.DataFrame:
    """Each method's accuracy when trained on a few random clips of each class, and on all."""
    rng, splits = np.random.default_rng(study.seed), study.protocol.splits
    by_class = [
        [rng.permutation(train[study.y[train] == c]) for c in range(len(study.classes))]
        for train, _ in splits
    ]
    whole = np.mean([len(train) for train, _ in splits]) / len(study.classes)
    trials, tables = [({"method": name}, m) for name, m in study.methods().items()], []
    usual = [n for n in study.pick((1, 2, 4, 8, 16, 32, 64), (1,)) if n < 0.8 * whole]
    for count in study.values("clips_per_class", usual):
        fewer = [
            (np.sort(np.concatenate([clips[:count] for clips in classes])), test)
            for classes, (_, test) in zip(by_class, splits, strict=True)
        ]
        tables.append(study.compare(trials, fewer).assign(clips_per_class=count))
    return pd.concat([*tables, study.compare(trials).assign(clips_per_class=round(whole, 1))])


def draw_clips_per_class(table: pd.DataFrame, ax: Any = None) -> Any:
    """Draw accuracy against the number of training clips of each class."""
    ax = plot_lines(table, "clips_per_class", ["method"], ax)
    ax.set_xlabel("training clips of each class")
    return ax
