"""Finding the clips under a folder, and the files that a table names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, is_drawing
from actionboe.video.clips import IMAGE_SUFFIXES, VIDEO_SUFFIXES, natural_key

MAX_FOLDERS = 500_000


def walk(root: Path, *, strict: bool = True) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder from `root` down with its files' names, leaving out hidden ones."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed ({error.strerror})") from error

    real: dict[Path, Path] = {}
    for name, subfolders, files in os.walk(
        root, True, refuse if strict else None, followlinks=True
    ):
        folder = Path(name)
        real[folder] = folder.resolve()
        if real[folder] in map(real.get, folder.parents):  # a link that leads back
            subfolders.clear()
            continue
        if len(real) > MAX_FOLDERS:
            raise InputError(f"{root}: holds over {MAX_FOLDERS:,} folders, the limit")
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        yield folder, list(filter(_is_visible, files))


def _is_visible(name: str) -> bool:
    bookkeeping = ("__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information")
    return not name.startswith(".") and name not in bookkeeping


def has_suffix(name: str, suffixes: frozenset[str]) -> bool:
    """Say whether a file name ends in one of `suffixes`, in any letter case."""
    return name[name.rfind(".") :].lower() in suffixes


def find_clips(root: Path, *, strict: bool = True) -> list[Path]:
    """List the videos and frame folders under `root`, in natural order.

    A frame folder holds two or more pictures, and no other clip at any depth. Unless `strict`,
    a folder that cannot be listed is passed over. Our own overlays and figures never count.
    """
    videos: list[Path] = []
    picture_folders = []
    for folder, files in walk(root, strict=strict):
        videos += _footage(folder, files, VIDEO_SUFFIXES)
        if folder != root and len(list(islice(_footage(folder, files, IMAGE_SUFFIXES), 2))) == 2:
            picture_folders.append(folder)
    holders = {parent for path in videos + picture_folders for parent in path.parents}
    # Frames unpacked beside their video are the same clip again.
    taken = holders | {video.with_suffix("") for video in videos}
    return sorted(videos + [path for path in picture_folders if path not in taken], key=natural_key)


def _footage(folder: Path, names: list[str], suffixes: frozenset[str]) -> Iterator[Path]:
    paths = (folder / name for name in names if has_suffix(name, suffixes))
    return (path for path in paths if not is_drawing(path))


def file_name(written: str) -> str:
    """Give the last part of a path from any computer, as Windows and macOS compare it."""
    return _fold((PureWindowsPath(written).name,))[0]


def agreement(written: str, video: Path) -> int:
    """Count the parts, from the name up, in which a path as `written` agrees with a video's."""
    parts, own = _fold(PureWindowsPath(written).parts), _fold(video.absolute().parts)
    is_named = bool(parts) and parts[-1] in _fold((video.name, video.stem))
    return 1 + _shared_tail(parts[:-1], own[:-1]) if is_named else 0


class VideoFinder:
    """Finds the videos that a table names, also when it was written on another computer.

    Parameters
    ----------
    base : Path
        The table's folder, where relative paths start.
    videos : path-like, optional
        The folder to search by name, in place of `base`.
    """

    def __init__(self, base: Path, videos: StrPath | None = None) -> None:
        self.base = base
        self.root = base if videos is None else Path(videos).expanduser()
        self._is_given = videos is not None
        if not self.root.is_dir():
            raise InputError(f"{self.root}: no such folder of videos")
        self._claims: dict[Path, tuple[str, ...]] = {}

    def as_written(self, written: str) -> Path:
        """Give the path that `written` stands for on this computer, existing or not."""
        return self.base / written.replace("\\", "/")

    def find(self, written: str) -> Path | None:
        """Give the one file that `written` can mean, or None. Raise if it can mean several."""
        foreign = PureWindowsPath(written)
        parts = _fold(foreign.parts)
        direct = self.root / written.replace("\\", "/")
        found: Path | None = direct
        if not _is_clip(direct):
            # A missing walk/1.avi must not become run/1.avi, unless the videos have moved.
            is_elsewhere = bool(foreign.anchor) or ".." in parts
            has_moved = self._is_given or (is_elsewhere and not _exists(direct.parent))
            found = self._search(written, parts or ("",), 0 if has_moved else len(parts) - 1)
        if found is None:
            return path if _exists(path := self.as_written(written)) else None
        other = self._claims.setdefault(found, parts)
        if _shared_tail(other[:-1], parts[:-1]) < min(len(other), len(parts)) - 1:
            raise InputError(f"{written} and {'/'.join(other)} could both be {found}")
        return found

    def _search(self, written: str, parts: tuple[str, ...], min_folders: int) -> Path | None:
        """Among the files of this name, pick the one whose folders agree the furthest."""
        shared = {path: agreement(written, path) - 1 for path in self._by_name.get(parts[-1], [])}
        furthest = max([min_folders, *shared.values()])
        best = sorted(path for path, folders in shared.items() if folders == furthest)
        if len(best) > 1:
            raise InputError(f"{written} is ambiguous: it could be {best[0]} or {best[1]}")
        return best[0] if best else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in find_clips(self.root, strict=False):
            for name in set(_fold((path.name, path.stem))):
                index[name].append(path)
        return index


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists raises on a name that is too long


def _is_clip(path: Path) -> bool:
    """A folder without frames is no clip, though the video of its name may lie inside."""
    if not (_exists(path) and path.is_dir() and os.access(path, os.R_OK)):
        return _exists(path)
    pictures = (file for file in path.iterdir() if has_suffix(file.name, IMAGE_SUFFIXES))
    return len(list(islice(pictures, 2))) == 2


def _fold(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Make names compare as on Windows and macOS."""
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in parts)


def _shared_tail(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((i for i, (one, other) in enumerate(pairs) if one != other), len(pairs))
