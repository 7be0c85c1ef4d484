import shutil
import struct
import threading
import zipfile
import zlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from actionboe import InputError, fetch_dataset, load_dataset
from actionboe.data.benchmark_sets import manifests
from actionboe.data.downloads import RAR_UNPACKERS


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder, and the loopback address that serves it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "site"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_zip(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, b"video")


def write_rar(path, name, content=b"video"):
    """Store one file, uncompressed, in the RAR 4 format."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    size, crc = len(content), zlib.crc32(content)
    entry = struct.pack("<IIBIIBBHI", size, size, 2, crc, 0x210000, 20, 0x30, len(name), 0x20)
    blocks = block(0x73, 0, bytes(6)) + block(0x74, 0x8000, entry + name.encode())
    path.write_bytes(b"Rar!\x1a\x07\x00" + blocks + content + block(0x7B, 0x4000, b""))


def test_an_interrupted_download_resumes(site, tmp_path):
    folder, address = site
    *early, last = manifests()["weizmann"]["classes"]
    for action in early:
        write_zip(folder / f"{action}.zip", f"ido_{action}.avi")
    with pytest.raises(InputError, match=f"cannot download {address}/{last}.zip"):
        fetch_dataset("Weizmann", tmp_path / "data", mirror=address)
    for action in early:
        (folder / f"{action}.zip").unlink()
    write_zip(folder / f"{last}.zip", f"ido_{last}.avi")
    with pytest.warns(UserWarning, match="found 10 of its 93"):
        data = load_dataset(fetch_dataset("Weizmann", tmp_path / "data", mirror=address))
    assert data.labels.tolist() == [*early, last]


def test_members_stay_inside_the_folder(site, tmp_path):
    write_zip(site[0] / "ucf_sports_actions.zip", "../../../a.avi")
    root = fetch_dataset("UCF Sports", tmp_path / "data", mirror=site[1])
    assert list(tmp_path.rglob("a.avi")) == [root / "ucf_sports_actions/a.avi"]


def test_a_damaged_archive_leaves_nothing_half_unpacked(site, tmp_path):
    (site[0] / "ucf_sports_actions.zip").write_bytes(b"PK cut short")
    with pytest.raises(InputError, match="cannot be unpacked"):
        fetch_dataset("ucf_sports", tmp_path / "data", mirror=site[1])
    assert [path.name for path in (tmp_path / "data").iterdir()] == [".downloads"]


@pytest.mark.parametrize(
    "page", ["<html>Moved</html>", "\ufeff\n<!DOCTYPE html>", "<?xml?><Error>"]
)
def test_a_web_page_is_not_kept_as_the_data(site, tmp_path, page):
    folder, address = site
    for file in manifests()["kth"]["files"]:
        name = file["url"].rpartition("/")[2]
        write_zip(folder / name, f"{name}.avi")
    (folder / "00sequences.txt").write_text(page, "utf-8")
    with pytest.raises(InputError, match=r"00sequences\.txt .*a web page"):
        fetch_dataset("kth", tmp_path / "data", mirror=address)
    assert not list((tmp_path / "data").rglob("00sequences.txt"))
    (tmp_path / "data/00sequences.txt").write_text(page, "utf-8")
    (folder / "00sequences.txt").write_text("ranges")
    root = fetch_dataset("kth", tmp_path / "data", mirror=address)
    assert (root / "00sequences.txt").read_text() == "ranges"


def test_a_missing_unpacker_is_named_before_downloading(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="apt install unar"):
        fetch_dataset("ucf50", tmp_path / "data", mirror=site[1])


@pytest.mark.parametrize("command", RAR_UNPACKERS, ids=lambda command: command[0])
def test_rar(site, tmp_path, monkeypatch, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    monkeypatch.setattr("actionboe.data.downloads.RAR_UNPACKERS", [command])
    write_rar(site[0] / "UCF50.rar", "UCF50\\YoYo\\v_YoYo_g01_c01.avi")
    root = fetch_dataset("ucf50", tmp_path / "data", mirror=site[1])
    assert (root / "UCF50/UCF50/YoYo/v_YoYo_g01_c01.avi").read_bytes() == b"video"
