"""What each command does."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import actionboe as ab
from actionboe.cli.messages import say
from actionboe.cli.options import (
    cache_of,
    check_outputs,
    cluster,
    method_of,
    names_apart,
    refuse_settings,
)
from actionboe.core.errors import InputError, UnreadableClipsError
from actionboe.data.datasets import list_clips
from actionboe.data.file_search import find_clips
from actionboe.data.tables import write_table
from actionboe.video.clips import clip_name


def run(options: Namespace) -> int | None:
    """Run the command that `options` names. It returns an exit status, or None for success."""
    commands = globals()
    if options.command == "detect":
        from actionboe.cli import detection_commands

        commands = vars(detection_commands)
    elif getattr(options, "task", "") == "detect":
        from actionboe.cli import recording_commands

        commands = vars(recording_commands)
    with cluster(getattr(options, "scheduler", None)):
        return commands[options.command](options)


def _method(options: Namespace) -> Any:
    return method_of(options).set_params(**dict(options.set))


def _dataset(options: Namespace, outputs: list[str | None] | None = None) -> Any:
    data = ab.load_dataset(options.data, protocol=options.protocol, videos=options.videos)
    tables = [options.data, Path(options.data, "manifest.csv"), getattr(options, "test", None)]
    check_outputs(outputs or [], [*tables, *data.clips])
    print(data.summary(), file=sys.stderr)
    return data


def _protocol(options: Namespace) -> dict[str, Any]:
    if options.protocol and options.folds:
        raise InputError("--protocol and --folds each say how to split the clips; give one of them")
    test = options.test and ab.load_dataset(options.test, videos=options.videos)
    return {"test": test, "n_folds": options.folds}


def demo(options: Namespace) -> None:
    from actionboe.cli.demo import run_demo

    print(run_demo(options.output, _method(options), options.jobs, overwrite=options.overwrite))
    print(f"The clips, the model and the figures are in {options.output}", file=sys.stderr)


def evaluate(options: Namespace) -> None:
    result = ab.evaluate(_method(options), _dataset(options, [options.json]), **_protocol(options))
    if options.json:
        result.save(options.json)
    print(result)


def train(options: Namespace) -> None:
    method, data = _method(options), _dataset(options, [options.output])
    if data.split is not None and (data.split == "test").any():
        data = data.subset(data.split == "train")
        print(f"Training on the {len(data)} clips of the training split", file=sys.stderr)
    method.fit(data).save(options.output)
    print(f"Saved {options.output}", file=sys.stderr)


def _clips_named(argument: str) -> list[tuple[str, Any]]:
    """Expand a manifest, or a folder of clips, into pairs of a name to print and a clip."""
    path = Path(argument)
    if path.suffix.lower() in (".csv", ".tsv"):
        clips = list_clips(path)
        return [(clip_name(clips, i), clip) for i, clip in enumerate(clips)]
    inside = find_clips(path) if path.is_dir() else []
    return [(str(clip), clip) for clip in inside] or [(argument, path)]


def predict(options: Namespace) -> None:
    refuse_settings(options)
    model = ab.load_model(options.model)
    if not isinstance(model, ab.Method):
        raise InputError(
            f"{options.model}: does not label whole clips; use it with actionboe detect"
        )
    model.set_params(cache=cache_of(options), n_jobs=options.jobs)
    named = [pair for argument in options.clips for pair in _clips_named(argument)]
    found, problems = model.fitted_extractor().try_all([clip for _, clip in named])
    labels, scores = model.predict_with_scores(list(found.values()))
    rows = [
        (named[i][0], label, round(score, 4)) if score == score else (named[i][0], None, None)
        for i, label, score in zip(found, labels.tolist(), scores.tolist(), strict=True)
    ]
    if rows:
        write_table(sys.stdout, ("path", "label", "score"), rows)
    stems = names_apart([clip for _, clip in named])
    for i, (name, label, _) in zip(found, rows, strict=True):
        if label is None:
            say("no label", f"{name}: it is still or too short")
        elif options.explain:
            model.explain(named[i][1]).save(Path(options.explain, f"{stems[i]}.png"))
    if problems:
        raise UnreadableClipsError(problems)


def sweep(options: Namespace) -> None:
    method, data = _method(options), _dataset(options, [options.output, options.plot])
    grid: dict[str, list[Any]] = {}
    for name, values in options.grid:
        grid.setdefault(name, []).extend(values)
    result = ab.sweep(
        method, data, grid, seeds=options.seeds, nested=options.nested, **_protocol(options)
    )
    if options.output:
        result.save(options.output)
    write_table(sys.stdout, list(result.columns), result.rows())
    print(result.summary(), file=sys.stderr)
    if options.plot:
        from actionboe.core.drawing import blank_figure, save_figure

        save_figure(result.plot(ax=blank_figure((7, 4)).add_subplot()), options.plot)


def figures(options: Namespace) -> None:
    from actionboe.papers.figures import write_figures

    refuse_settings(options)
    data = None if options.redraw else _dataset(options) if options.data else ab.demo_dataset()
    write_figures(
        data, options.output, quick=options.quick, only=options.only, redraw=options.redraw,
        seed=options.seed, cache=cache_of(options), n_jobs=options.jobs,
    )  # fmt: skip
    print(f"The figures are in {options.output}", file=sys.stderr)


def check(options: Namespace) -> int:
    refuse_settings(options)
    data = ab.load_dataset(options.data, protocol=options.protocol, videos=options.videos)
    report = ab.check_dataset(data, n_jobs=options.jobs)
    print(report)
    return 0 if report.ok else 1


def fetch(options: Namespace) -> None:
    print(ab.fetch_dataset(options.name, options.output, mirror=options.mirror))


def cache(options: Namespace) -> None:
    store = ab.FeatureCache(options.cache)
    if options.clear or options.action == "clear":
        store.clear()
    usage = store.usage()
    size = f"{usage.size / 1e6:,.1f} MB of at most {store.limit / 1e9:g} GB"
    print(f"{store.folder}: {usage.entries:,} entries, {size}")
