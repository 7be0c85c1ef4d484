"""Downloading and unpacking the public benchmarks."""

import re
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

import platformdirs

from actionboe.core.errors import InputError, check_choice
from actionboe.core.outputs import PARTIAL_PREFIX, StrPath
from actionboe.core.progress import is_watched
from actionboe.data.benchmark_sets import manifests
from actionboe.data.file_search import find_clips

MAX_UNPACKED_BYTES = 32 * 2**30
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]")
# Each is followed by the archive, and by default refuses to write outside the current folder.
RAR_UNPACKERS = (("unrar", "x", "-y", "-p-"), ("unar", "-q", "-D"), ("bsdtar", "-xf"))


def fetch_dataset(name: str, folder: StrPath | None = None, *, mirror: str | None = None) -> Path:
    """Download and unpack a benchmark. What an earlier call finished is not done again.

    Parameters
    ----------
    name : {"kth", "weizmann", "ucf_sports", "ucf11", "ucf50"}
        The benchmark.
    folder : path-like, optional
        Where to put it. By default, a folder of that name in the user's data folder.
    mirror : str, optional
        The address of a folder that holds the same files as the benchmark's own site.

    Returns
    -------
    folder : Path
        Ready for `load_dataset`. The archives stay in its ``.downloads`` folder, where one that
        was fetched by hand can be put too; they can be deleted once unpacked.
    """
    key = re.sub(r"[ -]", "_", name.lower())
    check_choice("name", key, manifests())
    default = platformdirs.user_data_path("actionboe") / key
    root = default if folder is None else Path(folder).expanduser()
    for file in manifests()[key]["files"]:
        filename = file["url"].rpartition("/")[2]
        url = f"{mirror.rstrip('/')}/{filename}" if mirror else file["url"]
        archive, target = root / ".downloads" / filename, root / Path(filename).stem
        if archive.suffix not in (".zip", ".rar"):
            _download(url, root / filename, file["sha256"])
        elif not (target.is_dir() and any(target.iterdir())):
            command = _rar_unpacker(filename) if archive.suffix == ".rar" else None
            _download(url, archive, file["sha256"])
            _unpack(archive, target, command)
    return root


def _rar_unpacker(filename: str) -> tuple[str, ...]:
    for command in RAR_UNPACKERS:
        if shutil.which(command[0]):
            return command
    raise InputError(
        f"{filename} needs unrar, unar or bsdtar to unpack. Install one: 'apt install unar' "
        "(Debian, Ubuntu), 'brew install unar' (macOS) or 'conda install -c conda-forge libarchive'"
    )


def _download(url: str, path: Path, sha256: str | None) -> None:
    import pooch

    # Without a checksum, pooch logs advice on recording one that is not meant for our users.
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        _discard_web_page(path)  # one that an earlier attempt left, or that was saved by hand
        pooch.retrieve(url, sha256, fname=path.name, path=path.parent, progressbar=is_watched())
        if _discard_web_page(path):
            raise ValueError("the site sent a web page in its place")
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot download {url} ({error}). Try again, use a mirror, or save the file as {path}"
        ) from error
    finally:
        logger.setLevel(level)


def _discard_web_page(path: Path) -> bool:
    """Sites answer for a file that has moved, or needs a login, with a page and no error."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        is_page = bool(_WEB_PAGE.match(file.read(1024)))
    if is_page:
        path.unlink()
    return is_page


def _unpack(archive: Path, target: Path, command: tuple[str, ...] | None) -> None:
    """Unpack into a hidden folder that becomes `target` only once it is complete."""
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=target.parent) as scratch:
        partial = Path(scratch, "content")
        partial.mkdir()
        try:
            if command is None:
                _unzip(archive, partial)
            else:
                subprocess.run(
                    [*command, archive.absolute()],
                    cwd=partial, stdin=subprocess.DEVNULL, capture_output=True, check=True,
                )  # fmt: skip
            if any(path.is_symlink() for path in partial.rglob("*")):
                raise ValueError("it holds links")
            if not find_clips(partial):
                raise ValueError("it holds no videos")
        except (zipfile.BadZipFile, zlib.error, ValueError, subprocess.CalledProcessError) as error:
            raise InputError(
                f"{archive}: cannot be unpacked ({error}). Delete it to download it again"
            ) from error
        if target.is_dir():
            target.rmdir()
        partial.rename(target)


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as content:
        if sum(member.file_size for member in content.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB, the limit")
        content.extractall(folder)  # drops drive letters, leading slashes and ".." from names
