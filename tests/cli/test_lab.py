"""A lab's jobs, from the command line: batches, arenas, corrections, agreement and live video."""

import csv
import io
import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import actionboe as ab
from actionboe.cli.main import main
from actionboe.reports import scans
from footage import write_blank, write_lines

ACTIONS = ("jump", "wave")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Two scored nights, one without bouts, and a model."""
    folder = tmp_path_factory.mktemp("lab")
    scored = [
        ab.demo_recording(folder / f"videos/night{i + 1}.mp4", seconds=11, actions=ACTIONS, seed=i)
        for i in range(2)
    ]
    empty = ab.demo_recording(folder / "videos/quiet.mp4", seconds=2, actions=[])
    ab.Annotations([*scored, empty]).save(folder / "truth.csv")
    detector = ab.BoutDetector(ab.DenseFisher(n_gaussians=4, height=60))
    detector.fit(ab.Annotations(scored)).save(folder / "model.npz")
    return folder


@pytest.fixture
def run(lab, tmp_path, monkeypatch, capsys):
    """Run a command in a copy of the lab's folder."""
    monkeypatch.chdir(shutil.copytree(lab, tmp_path, dirs_exist_ok=True))

    def run(command, status=0):
        actual, said = main(command.split()), capsys.readouterr()
        assert actual == status, said.err
        return said

    return run


@pytest.fixture
def scanned(monkeypatch):
    """The names of the videos that are scanned. Ctrl-C comes at the one named in `stop_at`."""
    seen, scan_regions = SimpleNamespace(names=[], stop_at=None), scans.scan_regions

    def watched(scanner, clip, *arguments, **options):
        if clip.path.name == seen.stop_at:
            raise KeyboardInterrupt
        seen.names.append(clip.path.name)
        return scan_regions(scanner, clip, *arguments, **options)

    monkeypatch.setattr(scans, "scan_regions", watched)
    return seen


def table(source):
    text = source.read_text() if isinstance(source, Path) else source
    return list(csv.DictReader(text.splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_stopped_batch_goes_on_and_ends_as_an_unbroken_one(run, scanned):
    unbroken = run("detect model.npz videos -o unbroken --summary 1.csv --scores 2.csv").out
    whole, command = Path("1.csv").read_bytes(), "detect model.npz videos -o broken --summary 1.csv"
    scanned.names, scanned.stop_at = [], "night2.mp4"
    assert "1.partial.csv" in run(command, 130).err and Path("1.csv").read_bytes() == whole
    assert {row["video"] for row in table(Path("1.partial.csv"))} == {"videos/night1.mp4"}
    assert [
        name for name in contents("broken") if name.startswith("all_") and "partial" not in name
    ] == []
    assert "did not finish" in ab.Batch("broken").problems[0]
    scanned.stop_at = None
    Path("broken/.partial-actionboe-0.csv").touch()  # as a kill leaves it
    assert run(command + " --scores 3.csv").out == unbroken
    assert scanned.names == ["night1.mp4", "night2.mp4", "quiet.mp4"]
    assert contents("broken") == contents("unbroken") and Path("1.csv").read_bytes() == whole
    assert Path("2.csv").read_bytes() == Path("3.csv").read_bytes()
    quiet = table(Path("broken/all_videos.csv"))[-1]
    assert (quiet["status"], quiet["seconds_scanned"], quiet["bouts"]) == ("done", "2.0", "0")
    assert json.loads(Path("broken/quiet.scan.json").read_text())["model"]["file"].endswith(
        "model.npz"
    )


def test_damaged_scores_are_made_again(run):
    run("detect model.npz videos/quiet.mp4 -o out")
    whole = contents("out")
    Path("out/quiet.scores.npz").write_bytes(whole["quiet.scores.npz"][:-30])
    run("detect model.npz videos/quiet.mp4 -o out --scores s.csv")
    assert contents("out") == whole and table(Path("s.csv"))


def test_a_damaged_stretch_is_named_and_in_no_total(run, shared):
    shutil.copy(shared / "cases/camera/hole.mkv", "hole.mkv")
    assert "damaged from 14.72 to" in run("detect model.npz hole.mkv -o out --summary s.csv", 1).err
    lost = float(table(Path("s.csv"))[0]["seconds_damaged"])
    assert float(table(Path("out/all_summary.csv"))[0]["seconds_observed"]) == pytest.approx(
        40 - lost
    )
    assert lost > 10 and "damaged" in run("detect model.npz hole.mkv -o out", 1).err


def test_a_batch_is_one_models_and_keeps_corrections(run, scanned):
    run("detect model.npz videos/quiet.mp4 -o out")
    write_lines(Path("out/quiet.bouts.csv"), "corrected")
    before = contents("out")
    shutil.copy(Path(__file__).parents[1] / "fixtures/format1/detector_dense.npz", "other.npz")
    write_lines(Path("regions.csv"), "name,x,y,width,height", "all,0,0,160,120")
    for arguments, cause in [
        ("other.npz videos", "another model"),
        ("model.npz videos --set threshold=0.9", "other settings"),
        ("model.npz videos --regions regions.csv", "other regions"),
    ]:
        out, err = run(f"detect {arguments} -o out", 1)
        assert (out, err.count("\n")) == ("", 1) and cause in err and contents("out") == before
    os.utime("out/quiet.scan.json", (0, 0))
    assert "merge it with" in run("summarise out").err
    Path("videos").rename("moved")
    batch = ab.detect_batch(ab.load_model("model.npz"), "moved/quiet.mp4", "out")
    assert (
        scanned.names == ["quiet.mp4"] and Path("out/quiet.bouts.csv").read_text() == "corrected\n"
    )
    assert [found.clip.path.parent.name for found in batch.detections()] == ["moved"]
    run("detect other.npz moved/quiet.mp4 -o out --overwrite")
    assert "already done" in run("detect other.npz moved/quiet.mp4 -o out").err


def test_a_batch_grows_and_notices_changed_videos_and_namesakes(run, scanned):
    for folder, seconds in (("a", 1), ("b", 2), ("a", 3)):
        write_blank(Path(folder, "cam.mp4"), seconds)
        run(f"detect model.npz {folder}/cam.mp4 -o out")
    shutil.rmtree("b")
    run("detect model.npz videos/quiet.mp4 -o other")
    assert len(table(run("summarise out other").out)) == 3 * len(ACTIONS)
    Path("broken.gif").write_bytes(b"GIF89a broken")
    assert run("detect model.npz broken.gif a/*.mp4 -o out", 1).err.count("error") == 1
    assert scanned.names == ["cam.mp4"] * 3 + ["quiet.mp4", "broken.gif"]
    run("detect model.npz a -o out")  # which does not forget the broken one
    assert "broken.gif" in run("summarise out").err
    assert [table(path)[0]["scored_end"] for path in Path("out/replaced").iterdir()] == ["1.0"]
    rows = table(Path("out/all_videos.csv"))
    assert [(row["status"], float(row["seconds_scanned"])) for row in rows] == [
        ("done", 3), ("done", 2), ("unreadable", 0),
    ]  # fmt: skip
    assert [float(row["seconds_observed"]) for row in table(run("summarise out").out)] == [
        3,
        3,
        2,
        2,
    ]


def test_from_detections_to_corrections_to_numbers(run):
    Path("found.csv").write_text(run("detect model.npz videos -o out --boris found.boris").out)
    for found in ("out", "out/all_bouts.csv", "found.csv", "found.boris"):
        run(f"score {found} truth.csv --json s.json --plot s.png --differences d.csv")
        result = json.loads(Path("s.json").read_text())
        assert result["event_f1"] == 1 and 0.7 < result["kappa"] < 1 and result["seconds"] == 24
        assert sorted(result["by_behaviour"]) == list(ACTIONS) and table(Path("d.csv"))
    rows = table(run("summarise out --bin 5 -o bins.xlsx --plot raster.png").out)
    assert sum(int(row["count"]) for row in rows) == len(table(Path("found.csv")))
    assert len(pd.read_excel("bins.xlsx")) == len(rows) == (3 + 3 + 1) * 2
    assert "replaces 2 bouts of 'jump'" in run("merge out truth.csv -o merged.boris").err
    assert "kappa 1.000" in run("score merged.boris truth.csv").out


def test_suggest_passes_over_what_is_scored(run):
    write_lines(Path("done.csv"), "video,start,end,label", "videos/night1.mp4,,,")
    Path("videos/broken.mp4").write_text("not a video")
    chosen = table(
        run("suggest model.npz videos --minutes 0.1 --scored done.csv -o next.csv", 1).out
    )
    assert list(chosen[0]) == ["video", "start", "end"] and chosen == table(Path("next.csv"))
    assert "videos/night1.mp4" not in {row["video"] for row in chosen}


def test_each_arena_is_its_own_recording(run):
    nights = [ab.read_video(f"videos/night{i}.mp4").frames for i in (1, 2)]
    ab.write_video("pair.mp4", np.concatenate(nights, axis=2), 25)
    write_lines(Path("arenas.csv"), "name,x,y,width,height", "L,0,0,160,120", "R/2,160,0,160,120")
    out = run("detect model.npz pair.mp4 --regions arenas.csv -o out --timeline out").out
    truth = ab.load_annotations("truth.csv").recordings
    assert [(row["region"], row["label"]) for row in table(out)] == [
        (region, bout.label)
        for region, r in zip(("L", "R/2"), truth, strict=False)
        for bout in r.bouts
    ]
    assert {"pair.L.png", "pair.R%2F2.png"} < set(contents("out"))
    for source in ("out", "out/all_bouts.csv"):
        assert [row["region"] for row in table(run(f"summarise {source}").out)] == [
            "L",
            "L",
            "R/2",
            "R/2",
        ]
    Path("night").mkdir(), shutil.copy("pair.mp4", "night")
    assert (
        run("check pair.mp4 --regions arenas.csv").out
        and run("check night --regions arenas.csv").out
    )
    assert Path("regions.png").stat().st_size > 0
    write_lines(Path("arenas.csv"), "name,x,y,width,height", "L,300,0,160,120")
    out, err = run("detect model.npz pair.mp4 --regions arenas.csv", 1)
    assert (out, err.count("\n")) == ("", 1) and "'L'" in err


def test_a_stream_gives_the_bouts_of_its_file(run, monkeypatch):
    ab.write_video("night.mkv", ab.read_video("videos/night1.mp4").frames, 25)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("night.mkv").read_bytes())))
    live, stored = (
        table(run(f"detect model.npz {v} --summary s.csv").out) for v in ("-", "night.mkv")
    )
    assert [row["label"] for row in live] == [row["label"] for row in stored] != []
    assert "needs a video file" in run("detect model.npz - -o out", 1).err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect model.npz --summary videos/night1.mp4 videos/night2.mp4", "holds a video"),
        ("detect model.npz videos --scores truth.csv", "holds a set of labels"),
        ("detect model.npz videos --summary model.npz --overwrite", "is an input"),
        ("detect model.npz videos --summary s.csv --scores ./s.csv", "two outputs"),
        ("detect model.npz videos -o truth.csv", "is a file"),
        ("train truth.csv --task detect -o videos/quiet.mp4", "holds a video"),
        ("score truth.csv truth.csv --json model.npz", "holds a model"),
        ("summarise truth.csv --plot raster.docx", "the suffix"),
        ("summarise truth.csv -o raster.png", "would hold a table"),
        ("detect model.npz videos -o bouts.csv", "takes a folder"),
        ("sweep truth.csv --grid alpha=1 -o s.png --plot s.png", "two outputs"),
        ("evaluate truth.csv --group-by mouse", "with --task detect"),
    ],
)
def test_a_slip_is_refused_before_the_work_and_changes_nothing(run, scanned, command, cause):
    def everything():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, (out, err) = everything(), run(command, 1)
    assert (out, err.count("\n"), scanned.names) == ("", 1, []) and cause in err
    assert everything() == before


def test_our_drawings_are_not_scanned_and_not_shared(run, scanned):
    (
        write_blank(Path("a/cam.mp4"), 1),
        write_blank(Path("b/cam.mp4"), 2),
        write_blank(Path("a/2.mp4"), 1),
    )
    for videos in ("a", "a", "a/*.mp4"):
        run(f"detect model.npz {videos} --overlay a --timeline a/plots")
    assert scanned.names == ["2.mp4", "cam.mp4"] * 3
    assert "belongs to" in run("detect model.npz b/cam.mp4 --timeline a/plots", 1).err
    run("detect model.npz a/cam.mp4 b/cam.mp4#t=1,2 b/cam.mp4 --timeline plots")
    assert set(contents("plots")) == {"a-cam.png", "b-cam.png", "cam_1-2.png"}
