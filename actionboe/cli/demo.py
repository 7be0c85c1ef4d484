"""The offline demo: render labelled clips, evaluate a method, and keep a model and figures."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sklearn.base import clone

from actionboe.core.drawing import blank_figure, save_figure
from actionboe.core.outputs import StrPath, check_output, output_path
from actionboe.experiments.evaluation import Evaluation, evaluate
from actionboe.experiments.plots import confusion_size, plot_confusion
from actionboe.features.plots import plot_points, plot_points_3d
from actionboe.methods.method import as_method
from actionboe.synthetic import ACTIONS, demo_clip, demo_dataset
from actionboe.video.reading import read_video

OUTPUTS = {
    "model.npz": "model",
    "evaluation.json": "result",
    **dict.fromkeys(("confusion.png", "why.png", "points.png", "points_3d.png"), "figure"),
}


def run_demo(
    folder: StrPath, estimator: Any, n_jobs: int | None = None, *, overwrite: bool = False
) -> Evaluation:
    """Write the demo set to ``folder/clips``, evaluate `estimator` on it, and write `OUTPUTS`.

    A second run replaces the files of the first. Any other file of the same name stops the demo
    before it writes anything.
    """
    root, model = Path(folder), clone(as_method(estimator))
    model.set_params(n_jobs=n_jobs or model.n_jobs).chain()
    for name, kind in OUTPUTS.items():
        check_output(root / name, overwrite=overwrite, kind=kind)

    def output(name: str) -> AbstractContextManager[Path]:
        return output_path(root / name, overwrite=overwrite, kind=OUTPUTS[name])

    data = demo_dataset(root / "clips", overwrite=overwrite)
    evaluation = evaluate(model, data)
    with output("evaluation.json") as partial:
        evaluation.save(partial)
    model.fit(data)
    with output("model.npz") as partial:
        model.save(partial)
    with output("why.png") as partial:
        model.explain(demo_clip("punch", person=10)).save(partial)  # someone not trained on

    confusion = blank_figure(confusion_size(len(ACTIONS)))
    plot_confusion(evaluation, confusion.add_subplot())
    on_frames, in_space = blank_figure((9, 5.4)), blank_figure((11, 7))
    for i, action in enumerate(ACTIONS):
        clip = data.subset(data.labels == action).clips[i]  # a different person for each
        features = model.fitted_extractor().extract(clip)
        ax = plot_points(read_video(clip), features, ax=on_frames.add_subplot(2, 3, i + 1))
        ax.set_title(action)
        ax = plot_points_3d(features, in_space.add_subplot(2, 3, i + 1, projection="3d"))
        ax.set_title(action)
    for name, figure in (("confusion", confusion), ("points", on_frames), ("points_3d", in_space)):
        with output(f"{name}.png") as partial:
            save_figure(figure, partial, dpi=100)
    return evaluation
