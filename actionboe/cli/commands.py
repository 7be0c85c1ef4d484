"""Finding the function for a command, and the commands that work on labelled clips."""

import json
import sys
from argparse import Namespace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import actionboe as ab
from actionboe.cli.inputs import annotations_of, dataset_of, expand_wildcards, without_drawings
from actionboe.cli.messages import say
from actionboe.cli.options import (
    cache_of,
    cluster,
    idle_options,
    method_of,
    refuse_misplaced,
    refuse_settings,
)
from actionboe.cli.targets import Target, check_targets
from actionboe.core.errors import InputError
from actionboe.core.outputs import output_path
from actionboe.core.storage import reporting_damage
from actionboe.data.datasets import list_clips
from actionboe.data.file_search import find_clips, has_suffix
from actionboe.data.manifests import find_table
from actionboe.data.regions import Layout
from actionboe.data.tables import write_table
from actionboe.reports.naming import names_apart
from actionboe.video.clips import VIDEO_SUFFIXES, Clip, clip_name

_MODULES = {
    **dict.fromkeys(("detect", "suggest"), "scanning_commands"),
    **dict.fromkeys(("score", "summarise", "merge"), "report_commands"),
}
_MANIFESTS = frozenset({".csv", ".tsv", ".xlsx"})


def run(options: Namespace) -> int | None:
    """Run the command that `options` names. It returns an exit status, or None for success."""
    module = _MODULES.get(options.command, "commands")
    if options.command in ("train", "evaluate") and options.task == "detect":
        module = "recording_commands"
    refuse_misplaced(options)
    check_targets(options)
    with cluster(getattr(options, "scheduler", None)):
        status = getattr(import_module(f"actionboe.cli.{module}"), options.command)(options)
    if not status and (idle := idle_options(options)):
        say("note", f"{' and '.join(idle)} had no effect on this command")
    return status


def _method(options: Namespace) -> Any:
    return method_of(options).set_params(**dict(options.set))


def _dataset(options: Namespace) -> Any:
    data = dataset_of(options, options.data, options.protocol)
    print(data.summary(), file=sys.stderr)
    return data


def _protocol(options: Namespace) -> dict[str, Any]:
    return {"test": options.test and dataset_of(options, options.test), "n_folds": options.folds}


def _grid(options: Namespace) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for name, values in options.grid:
        grid.setdefault(name, []).extend(values)
    return grid


def demo(options: Namespace) -> None:
    from actionboe.cli.demo import run_demo

    print(run_demo(options.output, _method(options), options.jobs, overwrite=options.overwrite))
    print(f"The clips, the model and the figures are in {options.output}", file=sys.stderr)


def evaluate(options: Namespace) -> None:
    result = ab.evaluate(_method(options), _dataset(options), **_protocol(options))
    if options.json:
        result.save(options.json, overwrite=options.overwrite)
    print(result)


def train(options: Namespace) -> None:
    method, data = _method(options), _dataset(options)
    if data.split is not None and (data.split == "test").any():
        data = data.subset(data.split == "train")
        print(f"Training on the {len(data)} clips of the training split", file=sys.stderr)
    method.fit(data).save(options.output, overwrite=options.overwrite)
    print(f"Saved {options.output}", file=sys.stderr)


def _clips_named(options: Namespace, argument: str) -> list[tuple[str, Clip]]:
    """Expand a manifest, or a folder of clips, into pairs of a name to print and a clip."""
    if has_suffix(argument, _MANIFESTS):
        columns = dict(options.columns) or None
        clips = list_clips(Path(argument), regions=options.regions, columns=columns)
        return [(clip_name(clips, i), clip) for i, clip in enumerate(clips)]
    layout = Layout(options.regions)
    inside = find_clips(Path(argument)) if Path(argument).is_dir() else []
    return [
        (name, clip)
        for name in list(map(str, inside)) or [argument]
        for clip in layout.divide(Clip(Path(name)))
    ]


def predict(options: Namespace) -> int:
    refuse_settings(options)
    model = ab.load_model(options.model)
    if not isinstance(model, ab.Method):
        raise InputError(
            f"{options.model}: does not label whole clips; use it with actionboe detect"
        )
    model.set_params(cache=cache_of(options), n_jobs=options.jobs)
    named, errors = [], []
    for argument in without_drawings(expand_wildcards(options.clips)):
        try:
            named += _clips_named(options, argument)
        except InputError as error:
            errors.append(str(error))
    if not named:
        raise InputError("; ".join(dict.fromkeys(errors)) or f"{options.clips[0]}: lists no clips")
    clips = [clip for _, clip in named]
    maps = _heat_maps(options, clips)
    found, problems = model.fitted_extractor().try_all(clips)
    labels, scores = model.predict_with_scores(
        list(found.values()), names=[named[i][0] for i in found]
    )
    has_regions, rows = any(clip.region for clip in clips), []
    for i, label, score in zip(found, labels.tolist(), scores.tolist(), strict=True):
        name, clip = named[i]
        region = [clip.region and clip.region.name] * has_regions
        rows.append(
            (name, *region, *((label, round(score, 4)) if score == score else (None, None)))
        )
    if rows:
        write_table(sys.stdout, ("path", *["region"] * has_regions, "label", "score"), rows)
    for i, row in zip(found, rows, strict=True):
        if row[-2] is None:
            say(
                "no label",
                f"{', '.join(str(cell) for cell in row[:-2] if cell)}: it is still or too short",
            )
        elif options.explain:
            path, kind, source = maps[clips[i]]
            with output_path(
                path, overwrite=options.overwrite, kind=kind, source=source
            ) as partial:
                model.explain(clips[i]).save(partial)
    for problem in dict.fromkeys([*errors, *problems.values()]):
        say("error", problem)
    return 1 if errors or problems else 0


def _heat_maps(options: Namespace, clips: list[Clip]) -> dict[Clip, Target]:
    if not options.explain:
        return {}
    maps = {
        clip: Target(Path(options.explain, f"{name}.png"), "figure", clip)
        for clip, name in zip(clips, names_apart(clips), strict=True)
    }
    check_targets(options, {target.path: target for target in maps.values()}.values())
    return maps


def sweep(options: Namespace) -> None:
    method, data = _method(options), _dataset(options)
    result = ab.sweep(
        method,
        data,
        _grid(options),
        seeds=options.seeds,
        nested=options.nested,
        **_protocol(options),
    )
    if options.output:
        result.save(options.output, overwrite=options.overwrite)
    if options.plot:
        from actionboe.core.drawing import blank_figure, save_figure

        ax = result.plot(ax=blank_figure((7, 4)).add_subplot())
        save_figure(ax, options.plot, overwrite=options.overwrite)
    write_table(sys.stdout, list(result.columns), result.rows())
    print(result.summary(), file=sys.stderr)


def compare(options: Namespace) -> None:
    print(ab.compare(*map(_evaluation, options.results)))


def _evaluation(path: str) -> Any:
    content = Path(path).read_bytes()
    with reporting_damage(path, "evaluation"):
        is_detection = json.loads(content)["kind"] == "detection evaluation"
    return (ab.DetectionEvaluation if is_detection else ab.Evaluation).load(path)


def figures(options: Namespace) -> None:
    data = None if options.redraw else _dataset(options) if options.data else ab.demo_dataset()
    ab.write_figures(
        data, options.output, settings=dict(options.set) or None, grid=_grid(options) or None,
        quick=options.quick, only=options.only, redraw=options.redraw, title=not options.no_title,
        footer=not options.no_footer, width=options.width, dpi=options.dpi, seed=options.seed,
        cache=cache_of(options), n_jobs=options.jobs,
    )  # fmt: skip
    print(f"The figures are in {options.output}", file=sys.stderr)


def check(options: Namespace) -> int:
    refuse_settings(options)
    if options.regions:
        options.plot = options.plot or "regions.png"
        check_targets(options)
    if videos := _bare_videos(options):
        clips = chain.from_iterable(map(Layout(options.regions).divide, videos))
        data: Any = ab.Annotations(map(_unscored, clips), options.data)
    elif options.task == "detect":
        data = annotations_of(options, options.data, [options.plot])
    else:
        data = dataset_of(options, options.data, options.protocol)
    report = ab.check_dataset(data, regions=options.regions, n_jobs=options.jobs)
    print(report)
    if report.regions:
        ab.save_figure(report.plot_regions(), options.plot, dpi=130, overwrite=options.overwrite)
        print(f"The regions are drawn in {options.plot}", file=sys.stderr)
    return 0 if report.ok else 1


def _bare_videos(options: Namespace) -> list[Clip]:
    """The videos that `DATA` names without any labels, on which regions can be checked."""
    given = Clip(options.data)
    if not given.path.is_dir():
        return [given] if has_suffix(given.path.name, VIDEO_SUFFIXES) else []
    if not options.regions or options.task == "detect" or find_table(given.path, "manifest"):
        return []
    inside = find_clips(given.path)
    return list(map(Clip, inside)) if len({path.parent for path in inside}) == 1 else []


def _unscored(clip: Clip) -> Any:
    try:
        return ab.Recording(clip, ab.probe_video(clip).duration or 0)
    except InputError:  # which the check reports
        return ab.Recording(clip, 0)


def fetch(options: Namespace) -> None:
    print(ab.fetch_dataset(options.name, options.output, mirror=options.mirror))


def cache(options: Namespace) -> None:
    store = ab.FeatureCache(options.cache)
    if options.clear or options.action == "clear":
        store.clear()
    usage = store.usage()
    size = f"{usage.size / 1e6:,.1f} MB of at most {store.limit / 1e9:g} GB"
    print(f"{store.folder}: {usage.entries:,} entries, {size}")
