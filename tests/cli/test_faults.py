"""Real processes that are killed, starved or locked out."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

import actionboe as ab
from actionboe.data.tables import write_table
from footage import write_frames, write_lines

RELEASED = Path(__file__).parents[1] / "fixtures/format1"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


def start(*arguments, before="", **options):
    """Run the command line in a new process, after the Python in `before`."""
    code = f"import os, resource, signal\n{before}\n"
    code += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # as at a terminal
    code += "from actionboe.cli.main import console\nconsole()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def run(*arguments, status=0, **options):
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=300)
    assert process.returncode == status and "Traceback" not in err, err
    return out, err


def on_call(module, name, count, action="os.kill(os.getpid(), signal.SIGKILL)"):
    """Python that prints a line at each call of a function, and does `action` at one of them."""
    return f"""
import inspect, itertools, sys, threading, {module}
code, calls = inspect.unwrap({module}.{name}).__code__, itertools.count(1)
def watch(frame, event, _):  # a patch would change the code's fingerprint, and so the cache's keys
    if event == "call" and frame.f_code is code:
        print("called", file=sys.stderr, flush=True)
        if next(calls) == {count}:
            {action}
threading.setprofile(watch), sys.setprofile(watch)
"""


@pytest.fixture(scope="module")
def folder(demo):
    return demo.clips[0].path.parents[1]


@pytest.fixture
def earlier(tmp_path):
    shutil.copy(RELEASED / "dense.npz", tmp_path / "model.npz")
    return (tmp_path / "model.npz").read_bytes()


def test_killed_during_extraction_then_during_a_save(folder, tmp_path, earlier):
    command = (
        "train",
        folder,
        "-o",
        tmp_path / "model.npz",
        "--cache",
        tmp_path / "cache",
        "--jobs",
        1,
    )
    run(*command, before=on_call("actionboe", "Extractor._compute", 6), status=-signal.SIGKILL)
    counting = (
        on_call("actionboe", "Extractor._compute", 0)
        + "\nos.fsync = lambda _: os.kill(os.getpid(), 9)"
    )
    _, err = run(*command, before=counting, status=-signal.SIGKILL)
    assert err.count("called") == 12 - 5 and (tmp_path / "model.npz").read_bytes() == earlier


def test_killed_during_a_sweep(folder, tmp_path):
    command = "sweep", folder, "--grid", "alpha=0.1,1", "--cache", tmp_path, "--jobs", 1
    run(*command, before=on_call("actionboe", "LinearClassifier.fit", 6), status=-signal.SIGKILL)
    out, err = run(*command, before=on_call("actionboe", "LinearClassifier.fit", 0))
    assert err.count("called") == 8 - 5 and len(out.splitlines()) == 3


def test_ctrl_c_does_not_wait_for_a_busy_thread(folder):
    stuck = "os.kill(os.getpid(), signal.SIGINT); signal.pause()"
    _, err = run(
        "evaluate",
        folder,
        "--jobs",
        2,
        before=on_call("actionboe", "LinearClassifier.fit", 1, stuck),
        status=130,
    )
    assert "interrupted" in err


@pytest.mark.parametrize(("how", "status"), [("SIGTERM", 143), ("closed pipe", 141)])
def test_a_scan_that_is_ended_keeps_what_it_found_and_the_earlier_summary(how, status, tmp_path):
    videos = [shutil.copy(RELEASED / "recording.mp4", tmp_path / f"{name}.mp4") for name in "ab"]
    summary = tmp_path / "summary.csv"
    write_table(summary, ["complete"], [])
    # The first SIGTERM comes while an overlay is being written, and more while results are saved.
    ending = {
        "SIGTERM": "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)",
        "closed pipe": "read, write = os.pipe(); os.dup2(write, 1); os.close(read)",
    }
    options = "--summary", summary, "--overlay", tmp_path
    run(
        "detect",
        RELEASED / "detector_dense.npz",
        *videos,
        *options,
        before=ending[how],
        status=status,
    )
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"a.mp4", "b.mp4", "summary.csv", "summary.partial.csv"}
    assert summary.read_text() == "complete\n"
    assert "a.mp4" in (tmp_path / "summary.partial.csv").read_text()


def test_ctrl_c_ends_a_wait_for_live_video(tmp_path):
    video = write_frames(tmp_path / "a.mkv", np.zeros((60, 32, 32), np.uint8))
    process = start("detect", RELEASED / "detector_dense.npz", "-", stdin=subprocess.PIPE)
    process.stdin.buffer.write(video.read_bytes()[:200])
    process.stdin.flush()
    assert process.stdout.readline().startswith("video,")
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and "Traceback" not in process.communicate()[1]


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    table = write_lines(tmp_path / "t.csv", "video,start,end,label", "a.mp4,1,2,理毛")
    out, _ = run(
        "summarise", table, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="utf-8"
    )
    assert ",理毛,1," in out


def test_two_runs_share_one_cache(folder, tmp_path):
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    processes = [
        start("train", folder, "-o", path, "--cache", tmp_path / "cache") for path in paths
    ]
    assert ["warning" in process.communicate()[1] for process in processes] == [False, False]
    a, b = (ab.load_model(path).stages_["linear"].coef_ for path in paths)
    assert np.array_equal(a, b) and len(list((tmp_path / "cache").iterdir())) == 12


def test_a_full_disk_costs_neither_the_result_nor_the_earlier_model(folder, tmp_path, earlier):
    ab.DenseFisher().fit(ab.load_dataset(folder))  # leaves the kernels compiled
    full = "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    _, err = run(
        "train",
        folder,
        "-o",
        tmp_path / "model.npz",
        "--cache",
        tmp_path / "cache",
        before=full,
        status=1,
    )
    assert err.count("cannot cache here") == 1 and "model.npz: cannot write" in err.splitlines()[-1]
    assert [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()] == [earlier]


def test_a_full_disk_does_not_stop_a_first_compilation(tmp_path):
    code = "import resource, actionboe as ab; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    code += "print(ab.cube_densities([[0, 0, 0]], [[1, 1, 1]], 2))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "[1]\n"
    )


def test_read_only_install_and_home(demo, tmp_path, earlier):
    # A file where each cache folder should be stops root as well, which permissions would not.
    package = shutil.copytree(
        Path(ab.__file__).parent,
        tmp_path / "actionboe",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    hidden = ("ACTIONBOE_CACHE", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {k: v for k, v in os.environ.items() if k not in hidden} | {
        "HOME": str(tmp_path / "home")
    }
    check = f"import actionboe; assert actionboe.__file__.startswith({str(package)!r})"
    out, err = run(
        "predict", "model.npz", demo.clips[0], before=check, env=environment, cwd=tmp_path
    )
    assert f",{demo.labels[0]}," in out and "cannot cache here" in err


def test_huge_input_is_refused_under_a_memory_cap(tmp_path, earlier):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0)
    (tmp_path / "frames").mkdir()
    png = (
        b"\x89PNG\r\n\x1a\n\0\0\0\r"
        + header
        + struct.pack(">I", zlib.crc32(header))
        + b"\0\0\0\0IDAT"
    )
    (tmp_path / "frames/1.png").write_bytes(png)
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(999))
    write_frames(tmp_path / "long.mkv", np.zeros((3, 16, 16), np.uint8), [0, 40, 9_000_000])
    cap = "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))"
    clips = (tmp_path / name for name in ("frames", "huge.y4m", "long.mkv"))
    _, err = run("predict", tmp_path / "model.npz", *clips, "--jobs", 1, before=cap, status=1)
    assert err.count("limit of") == 3


def test_import_and_help_load_and_compile_nothing():
    report = "import atexit, sys; atexit.register(lambda: print({'numpy'} & set(sys.modules)))"
    assert run("--help", before=report)[0].endswith("set()\n")
    code = """
import actionboe, json, sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    for name in actionboe.__all__:
        getattr(actionboe, name)
print(json.dumps([len(compiled.buffer), list({"torch", "matplotlib", "cv2"} & set(sys.modules))]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == [0, []]
