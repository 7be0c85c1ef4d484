import inspect
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

import actionboe as ab
from actionboe.core.outputs import check_output, is_drawing, output_path

RELEASED_MODEL = Path(__file__).parents[1] / "fixtures/format1/dense.npz"


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ACTIONBOE_STATE", str(tmp_path_factory.mktemp("state")))


def write(path, text="ours", **options):
    with output_path(path, **options) as partial:
        partial.write_text(text)
    return path


def refused(path, cause, **options):
    before = path.read_bytes()
    with pytest.raises(ab.InputError, match=f"{path.name}: .*{cause}.*--overwrite"):
        write(path, "new", **options)
    return path.read_bytes() == before


def test_only_empty_files_and_our_unedited_ones_are_replaced(tmp_path):
    path = tmp_path / "bouts.csv"
    path.touch()
    for text in ("first", "second"):
        assert write(path, text).read_text() == text
    status = path.stat()
    path.write_text("sec0nd")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert refused(path, "was edited")
    assert write(path, "third", overwrite=True).read_text() == "third"
    assert list(tmp_path.iterdir()) == [path]


def test_our_file_is_known_after_a_move_or_a_copy(tmp_path):
    path = write(tmp_path / "a/bouts.csv")
    copy = Path(shutil.copyfile(path, tmp_path / "copy.csv"))
    assert write(copy, "new").read_text() == write(path.rename(tmp_path / "b"), "new").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes")
def test_our_file_is_known_from_another_account(tmp_path, monkeypatch):
    path = write(tmp_path / "bouts.csv")
    if not os.listxattr(path):
        pytest.skip("this file system has no extended attributes")
    monkeypatch.setenv("ACTIONBOE_STATE", str(path / "unwritable"))
    assert write(write(path, "second"), "third").read_text() == "third"


@pytest.mark.parametrize("kind", ["model", "video", "data", "figure"])
def test_a_forgotten_name_does_not_turn_our_other_files_into_a_table(kind, tmp_path):
    assert refused(write(tmp_path / "file", kind=kind), "not a result")


def test_a_released_model_is_ours_until_it_is_changed_or_locked(tmp_path):
    path = Path(shutil.copyfile(RELEASED_MODEL, tmp_path / "model.npz"))
    check_output(path, kind="model")
    assert refused(path, "not written")
    path.chmod(0o444)
    assert refused(path, "read-only", kind="model")
    path.chmod(0o644)
    path.write_bytes(path.read_bytes() + b"my notes")
    assert refused(path, "edited", kind="model")


def test_two_videos_of_one_name_do_not_share_a_timeline(tmp_path):
    path, project = tmp_path / "project/cam.png", tmp_path / "project"
    write(path, source=project / "a/cam.mp4")
    assert refused(path, r"belongs to .*a.cam\.mp4", source=project / "b/cam.mp4")
    moved = project.rename(tmp_path / "moved")
    assert write(moved / "cam.png", "again", source=moved / "a/cam.mp4").read_text() == "again"


def test_a_file_that_is_edited_during_the_work_is_kept(tmp_path):
    path = write(tmp_path / "bouts.csv")
    with pytest.raises(ab.InputError, match="edited"), output_path(path) as partial:
        partial.write_text("new")
        path.write_text("mine")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    write(tmp_path / "real.csv").chmod(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    assert write(tmp_path / "link.csv", "new").is_symlink()
    assert (tmp_path / "real.csv").read_text() == "new"
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_a_redirected_stream_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        write(Path(f"/dev/fd/{log.fileno()}"))
    assert (tmp_path / "log").read_text() == "before\nours"


def test_drawings_are_known_under_any_name(tmp_path):
    kinds = "figure", "overlay", "video", "data"
    paths = [write(tmp_path / f"{kind}.mp4", kind, kind=kind) for kind in kinds]
    assert list(map(is_drawing, paths)) == [True, True, False, False]
    assert is_drawing(tmp_path / "cam.labelled.mp4") and not is_drawing(tmp_path)


def test_every_public_writer_takes_overwrite():
    public = {name: getattr(ab, name) for name in ab.__all__}
    for kind in [each for each in public.values() if inspect.isclass(each)]:
        public |= {f"{kind.__name__}.{name}": each for name, each in inspect.getmembers(kind)}
    writers = {name for name in public if re.search(r"(^|\.)(save|write_)", name)}
    lacking = {n for n in writers if "overwrite" not in inspect.signature(public[n]).parameters}
    assert len(writers) > 10 and lacking == {"write_figures"}  # which moves files aside
