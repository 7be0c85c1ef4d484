"""Training a detector on fir: beside format 1 and a temporal network, and at five hours.

python benchmarks/detection_training.py CLIPS [CHECKOUT]

CHECKOUT, or $ACTIONBOE_FORMAT_1, is a checkout of commit cd21520, whose training is then timed too.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import actionboe as ab
from actionboe.core.chains import take
from actionboe.core.folds import leave_out
from actionboe.core.parallel import workers
from actionboe.detection.bout_detector import fixed_view
from actionboe.detection.footage import open_recordings
from actionboe.detection.scoring import measure
from actionboe.detection.states import UNSCORED, runs_of
from actionboe.detection.step_training import encode_steps
from actionboe.detection.windows import Grid
from timing import Row, python

EPOCHS, STAGES, LAYERS, CHANNELS = 40, 4, 8, 32
# A first training fills the cache. Another seed finds the features there, but not the vectors.
_TRAIN = """
import sys, time, warnings
from dataclasses import replace
import actionboe as ab
warnings.simplefilter("ignore")
scored, copies, seed = ab.load_annotations(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
recordings = scored.recordings * copies
for recording in scored.recordings[: 3 * (len(sys.argv) > 4)]:
    recording.bouts[0] = replace(recording.bouts[0], start=recording.bouts[0].start + 1)
started = time.perf_counter()
ab.BoutDetector(n_jobs=1).set_params(method__random_state=seed).fit(ab.Annotations(recordings))
print(time.perf_counter() - started)
"""


def train(*arguments: Any, **environment: Any) -> tuple[float, int]:
    """Time `fit` in a new process. Returns its seconds, and the peak bytes of memory."""
    _, peak, output = python("-c", _TRAIN, *arguments, **environment)
    return float(output), peak


def train_network(steps: list[Any], n_states: int) -> Any:
    """Fit a multi-stage temporal convolutional network (Abu Farha and Gall, 2019)."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_num_threads(1)

    def layer(dilation: int) -> Any:
        spread = nn.Conv1d(CHANNELS, CHANNELS, 3, padding=dilation, dilation=dilation)
        return nn.Sequential(spread, nn.ReLU(), nn.Conv1d(CHANNELS, CHANNELS, 1), nn.Dropout())

    def stage(width: int) -> Any:
        layers = (layer(2**i) for i in range(LAYERS))
        return nn.ModuleList(
            [nn.Conv1d(width, CHANNELS, 1), *layers, nn.Conv1d(CHANNELS, n_states, 1)]
        )

    network = nn.ModuleList(map(stage, [steps[0].vectors.shape[1], *[n_states] * (STAGES - 1)]))

    def outputs(vectors: Any) -> Iterator[Any]:
        x = torch.from_numpy(vectors.T[None].copy())
        for first, *layers, last in network:
            x = first(x)
            for each in layers:
                x = x + each(x)
            yield (x := last(x).log_softmax(1))
            x = x.exp()

    optimiser, rng = torch.optim.Adam(network.parameters(), 2e-3), np.random.default_rng(0)
    for i in np.concatenate([rng.permutation(len(steps)) for _ in range(EPOCHS)]):
        truth = torch.from_numpy(steps[i].states[None])
        loss = sum(
            nn.functional.nll_loss(logs, truth, ignore_index=UNSCORED)
            + 0.15 * (logs[..., 1:] - logs.detach()[..., :-1]).square().clamp(max=16).mean()
            for logs in outputs(steps[i].vectors)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    network.eval()
    return lambda vectors: list(outputs(vectors))[-1][0].argmax(0).numpy()


def beside_the_network(fir: Path) -> Row:
    """Cross-validate both on the same step vectors, which neither is charged for."""
    scored, method = ab.load_annotations(fir), ab.BoutDetector().make_method()
    seconds, ours, theirs, truth = np.zeros(2), [], [], []
    with workers(1), open_recordings(scored.recordings, fixed_view(method)) as stretches:
        grid = Grid.of(0.64, stretches[0].footage.extractor.fps, 2)
        for training, testing in leave_out(scored.folds):
            steps, members, encoder = encode_steps(
                take(stretches, training), scored.behaviours, method, grid
            )
            detector, started = ab.BoutDetector(), time.perf_counter()
            detector._fit_stretches(take(stretches, training))  # the vectors are in the cache
            fitted = time.perf_counter()
            label = train_network(steps, len(members))
            seconds += (fitted - started, time.perf_counter() - fitted)
            scanner = detector.scanner()
            for stretch in take(stretches, testing):
                vectors = np.vstack([encoder.encode(part) for part in stretch.sections(grid)])
                states, sizes = runs_of(label(vectors))
                ends = (np.cumsum(sizes) - 0.5) * grid.step_seconds
                runs = zip(np.r_[0, ends], ends, states, strict=False)
                theirs.append([ab.Bout(a, b, scored.behaviours[k - 1]) for a, b, k in runs if k])
                ours.append(scanner.in_stretch(stretch, scanner.model.chances([vectors])))
                truth.append(stretch.bouts)
    mine, other = (measure(found, truth, 0) for found in (ours, theirs))
    return Row(
        "Sequence model, training on step vectors",
        "fir, 4 folds",
        seconds[0],
        f"MS-TCN in PyTorch, {STAGES} stages, {EPOCHS} epochs",
        seconds[1],
        "; ".join(
            f"{kind} F1 {mine[f'{kind}_f1']:.2f} against {other[f'{kind}_f1']:.2f}"
            for kind in ("event", "frame")
        ),
    )


def rows(data: Path, checkout: str | None = None) -> Iterator[Row]:
    """Train on one thread, with the features in the cache."""
    fir, old = data.absolute() / "fir", None
    if checkout := checkout or os.environ.get("ACTIONBOE_FORMAT_1"):
        path = Path(checkout).absolute()
        with TemporaryDirectory() as folder, chdir(folder):
            runs = [train(fir, 1, s, PYTHONPATH=path, ACTIONBOE_CACHE=folder) for s in range(4)]
            old = min(runs[1:])[0]
    peer = "Format 1" if old else ""
    train(fir, 1, 0)
    for case, arguments in [
        ("features cached", ()),
        ("again after correcting 3 bouts", ("correct",)),
    ]:
        seconds, peak = min(train(fir, 1, seed, *arguments) for seed in (1, 2, 3))
        note = f"peak {peak / 1e6:.0f} MB"
        yield Row("`BoutDetector.fit`", f"fir (32 min), {case}", seconds, peer, old, note)
    for copies in (2, 10):
        seconds, peak = train(fir, copies, 0)
        hours = copies * sum(r.duration for r in ab.load_annotations(fir).recordings) / 3600
        note = f"{seconds / hours:.1f} s an hour; peak {peak / 1e6:.0f} MB"
        case = f"fir {copies} times over ({hours:.1f} h), features cached"
        yield Row("`BoutDetector.fit`", case, seconds, note=note)
    yield beside_the_network(fir)


if __name__ == "__main__":
    with TemporaryDirectory() as os.environ["ACTIONBOE_CACHE"]:
        for row in rows(Path(sys.argv[1]), *sys.argv[2:]):
            print(row, flush=True)
