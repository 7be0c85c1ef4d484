import json
import os
import threading

import joblib
import pytest

import actionboe as ab
from actionboe.cli.main import main
from actionboe.core.parallel import distribute, map_threads, n_workers, workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_a_worker_killed_mid_run_changes_nothing(cluster, demo, tmp_path):
    caller = os.getpid()

    class Fatal(ab.LinearClassifier):
        def fit(self, X, y, groups=None):
            if os.getpid() != caller and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), 9)
            return super().fit(X, y, groups)

    def scores(classifier, cache):
        steps = [("fisher", ab.FisherVectors(n_gaussians=2)), ("linear", classifier)]
        method = ab.Composed(steps, extractor="dense", cache=cache)
        return ab.sweep(method, demo, {"height": [16, 120]})[["mean_class_accuracy", "low", "high"]]

    expected = scores(ab.LinearClassifier(), False)
    with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        assert scores(Fatal(), tmp_path / "cache").equals(expected)
    assert (tmp_path / "killed").exists()


def test_the_scheduler_option(cluster, demo, tmp_path, monkeypatch):
    expected = ab.evaluate(ab.DSTBoE(), ab.load_dataset(demo.clips[0].path.parents[1]))
    monkeypatch.delattr(ab.Extractor, "_compute")  # so only the workers can extract
    arguments = [
        "evaluate",
        demo.clips[0].path.parents[1],
        "--method",
        "dstboe",
        "--json",
        tmp_path / "r.json",
    ]
    assert (
        main(
            [
                *map(str, arguments),
                "--cache",
                str(tmp_path),
                "--scheduler",
                cluster.scheduler_address,
            ]
        )
        == 0
    )
    assert json.loads((tmp_path / "r.json").read_text())["predictions"] == expected.predictions


def test_relative_paths_hold_on_workers_in_other_folders(cluster, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(demo.clips[0].path.parents[1])
    data = ab.load_dataset(".")
    assert not data.clips[0].path.is_absolute()
    expected = ab.evaluate(ab.DenseFisher(cache=False), data)
    with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        found = ab.evaluate(ab.DenseFisher(cache=os.path.relpath(tmp_path)), data)
    assert found.predictions == expected.predictions and any(tmp_path.iterdir())


def test_threads_share_the_cores_and_stop_with_their_caller():
    with workers(4):
        assert list(distribute(lambda _: n_workers(), [0, 1])) == [2, 2]
    started, stopped = threading.Event(), threading.Event()

    def task(fails):
        if fails and started.wait(10):
            raise KeyboardInterrupt
        try:
            map_threads(lambda _: started.set(), range(10**9))
        finally:
            stopped.set()

    with workers(2), pytest.raises(KeyboardInterrupt):
        map_threads(task, [True, False])
    assert stopped.wait(10)
