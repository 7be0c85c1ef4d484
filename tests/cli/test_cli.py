import csv
import json
import shutil

import numpy as np
import pytest

import actionboe as ab
from actionboe.cli.grammar import build_parser
from actionboe.cli.main import main
from actionboe.methods.catalogue import METHODS
from footage import write_lines, write_video


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def folder(demo):
    return demo.clips[0].path.parents[1]


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    assert main(["train", str(folder), "-o", str(path)]) == 0
    return path


def table(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.parametrize("method", METHODS)
def test_evaluate_says_how_it_split_and_writes_json(run, folder, tmp_path, method):
    out, _ = run(
        "evaluate",
        folder,
        "--method",
        method,
        "--folds",
        2,
        "--seed",
        3,
        "--json",
        tmp_path / "r.json",
    )
    result = json.loads((tmp_path / "r.json").read_text())
    assert "2 folds of whole groups" in out and result["method"] == METHODS[method]
    assert result["mean_class_accuracy"] > 0.6 and len(result["predictions"]) == 12
    assert result["seed"] == 3 and "numba" in result["versions"] and result["stage_times"]


def test_predict_keeps_the_good_rows_and_names_the_rest(run, model, demo, tmp_path):
    still = write_video(tmp_path / "still.mp4", np.zeros((20, 48, 64), np.uint8))
    clips = demo.clips[0], tmp_path / "gone.mp4", f"{still}#t=5,3", still
    out, err = run("predict", model, *clips, status=1)
    assert "need 0 <= start < end" in err
    good, blank = table(out)
    assert (good["path"], good["label"]) == (str(demo.clips[0]), demo.labels[0]) and 0.5 < float(
        good["score"]
    ) < 1
    assert blank == {"path": str(still), "label": "", "score": ""}
    assert "gone.mp4: no such file" in err.splitlines()[-1]


def test_predict_takes_a_folder_and_explains(run, model, demo, tmp_path):
    out, _ = run("predict", model, demo.clips[0].path.parent, "--explain", tmp_path)
    assert [row["label"] for row in table(out)] == [demo.labels[0]] * 4
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_labels_stay_text(run, demo, tmp_path):
    names = dict(zip(np.unique(demo.labels), ["007", "=jump", "NA"], strict=True))
    for clip, label in zip(demo.clips, demo.labels, strict=True):
        (tmp_path / "data" / names[label]).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, tmp_path / "data" / names[label])
    run("train", tmp_path / "data", "-o", tmp_path / "m.npz")
    out, _ = run("predict", tmp_path / "m.npz", *demo.clips[:3])
    assert {row["label"] for row in table(out)} == {"007", "'=jump", "NA"}


def test_sweep_prints_saves_and_plots(run, folder, tmp_path):
    grid = "--grid", "n_words=5,10", "--grid", "kernel=linear,gaussian"
    out, err = run(
        "sweep",
        folder,
        "--method",
        "dstboe",
        *grid,
        "--folds",
        2,
        "-o",
        tmp_path / "s.csv",
        "--plot",
        tmp_path / "s.png",
    )
    assert [(row["n_words"], row["kernel"]) for row in table(out)][1:3] == [
        ("5", "gaussian"),
        ("10", "linear"),
    ]
    assert table((tmp_path / "s.csv").read_text()) == table(out) and "optimistic" in err
    assert (tmp_path / "s.png").stat().st_size > 0


def test_values_are_read_as_people_type_them():
    options = build_parser().parse_args(
        [
            "sweep",
            "x",
            "--grid",
            "a=None,1,(5,10),[1],0.5,dollar+stoe",
            "--set",
            "b=false",
            "--set",
            "c=org/model-1",
        ]
    )
    assert options.grid == [("a", [None, 1, (5, 10), [1], 0.5, "dollar+stoe"])]
    assert options.set == [("b", False), ("c", "org/model-1")]


def test_check_and_cache(run, folder, model, demo, tmp_path):
    assert "12 clips" in run("check", folder).out
    run("predict", model, *demo.clips[:2], "--cache", tmp_path)
    assert ": 2 entries" in run("cache", "--cache", tmp_path).out
    assert ": 0 entries" in run("cache", "clear", "--cache", tmp_path).out
    run("predict", model, demo.clips[0], "--cache", tmp_path, "--no-cache")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate nowhere", "nowhere: no such file"),
        ("evaluate {data} --set words=3", "no parameter 'words'"),
        ("evaluate {data} --set extractor__words=3", "no parameter 'words'"),
        ("evaluate {data} --set alpha__x=3", "alpha"),
        ("evaluate {data} --set n_gaussians=1000000000", "from 1 to 1,024"),
        ("evaluate {data} --set height=100000", "from 8 to 2,160"),
        ("evaluate {data} --set fps=nan", "fps must be"),
        ("evaluate {data} --jobs 0", "n_jobs"),
        ("evaluate {data} --protocol clips --folds 2", "give one of them"),
        ("evaluate {data} --seed -1", "random_state"),
        ("train {data} -o {data}/manifest.csv", "would be overwritten"),
        ("train {data} -o {data}/manifest.csv/m.npz", "cannot write"),
        ("predict {data}/manifest.csv x.mp4", "not a saved model"),
        ("predict nowhere.npz x.mp4", "nowhere.npz: No such file"),
    ],
)
def test_bad_input_ends_in_one_clear_line(run, folder, arguments, message):
    out, err = run(*(word.format(data=folder) for word in arguments.split()), status=1)
    assert out == "" and err.count("error") == 1 and message in err.splitlines()[-1]


def test_predict_takes_stretches_without_labels(run, model, demo, tmp_path):
    (tmp_path / "new.csv").write_text(f"path,start,end\n{demo.clips[0]},0,1.5\n{demo.clips[1]},,\n")
    rows = table(run("predict", model, tmp_path / "new.csv").out)
    assert [row["path"] for row in rows] == [f"{demo.clips[0]}#t=0,1.5", str(demo.clips[1])]
    assert [row["label"] for row in rows] == demo.labels[:2].tolist()


def test_predict_judges_regions_and_stretches_and_passes_over_its_heat_maps(
    run, model, demo, tmp_path
):
    frames = [ab.read_video(clip).frames for clip in demo.clips[:2]]
    pair = write_video(tmp_path / "clips/pair.mp4", np.concatenate(frames, axis=2))
    regions = write_lines(
        tmp_path / "r.csv", "name,x,y,width,height", "a,0,0,160,120", "b,160,0,160,120"
    )
    for clips in (pair.parent, pair.parent, f"{pair}#t=0,3.5"):
        out, _ = run(
            "predict", model, clips, "--regions", regions, "--explain", pair.parent / "why"
        )
        assert [row["region"] for row in table(out)] == ["a", "b"]
    assert len(list((pair.parent / "why").iterdir())) == 4


def test_compare_reads_two_results_and_an_idle_option_is_named(run, folder, tmp_path):
    run("evaluate", folder, "--json", tmp_path / "r.json")
    assert "0.0" in run("compare", tmp_path / "r.json", tmp_path / "r.json").out
    assert "--seed had no effect" in run("check", folder, "--seed", 1).err
