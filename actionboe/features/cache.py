"""The disk cache of features: one file for each clip and setting, within a size limit."""

import hashlib
import json
import os
import re
import time
import warnings
from contextlib import suppress
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

import platformdirs

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_number
from actionboe.core.outputs import PARTIAL_PREFIX, StrPath
from actionboe.core.storage import read_archive, write_archive
from actionboe.features.features import Features
from actionboe.video.clips import Clip, frame_files

DEFAULT_LIMIT_GB = 32.0
_FORMAT = 1
_OWN_NAME = re.compile(
    rf"actionboe-[0-9a-f]{{40}}\.npz|{re.escape(PARTIAL_PREFIX)}[0-9a-f]{{32}}\.npz"
)
_ABANDONED_AFTER = 3600  # seconds until a half-written entry is no longer another run's


def digest(*parts: Any) -> str:
    """Name an entry after everything that it depends on."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:40]


def clip_identity(clip: Clip) -> list[Any]:
    """Describe a clip by values that change whenever its files do."""
    files = [clip.path, *(frame_files(clip.path) if clip.path.is_dir() else [])]
    if clip.boxes is not None:
        files += [clip.boxes, *(sorted(clip.boxes.iterdir()) if clip.boxes.is_dir() else [])]
    # Copying can preserve a file's size and modification time, but not its change time.
    stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
    paths = [path and str(path.resolve()) for path in (clip.path, clip.boxes)]
    return [paths, stamps, clip.start, clip.end, clip.fps, clip.region and astuple(clip.region)[1:]]


@dataclass(frozen=True)
class CacheUsage:
    """What a cache holds."""

    entries: int
    size: int


class FeatureCache:
    """A folder of extracted features that several runs may share.

    A damaged entry counts as missing, and a cache that cannot be written is done without.

    Parameters
    ----------
    folder : path-like, optional
        By default ``$ACTIONBOE_CACHE``, or else the user's cache folder.
    limit_gb : float, optional
        Past this size the least recently used entries go. By default ``$ACTIONBOE_CACHE_GB``,
        or else 32.
    """

    def __init__(self, folder: StrPath | None = None, limit_gb: float | None = None) -> None:
        default = os.environ.get("ACTIONBOE_CACHE") or platformdirs.user_cache_dir("actionboe")
        self.folder = Path(folder or default).expanduser().absolute()
        limit: Any = limit_gb
        if limit is None:
            limit = os.environ.get("ACTIONBOE_CACHE_GB") or DEFAULT_LIMIT_GB
            with suppress(ValueError):
                limit = float(limit)
        check_number("the cache's limit in GB", limit, 0, 1_000_000)
        self.limit = int(limit * 1e9)

    def __repr__(self) -> str:
        return f"FeatureCache({str(self.folder)!r}, limit_gb={self.limit / 1e9:g})"

    def _path(self, key: str) -> Path:
        return self.folder / f"actionboe-{key}.npz"

    def read(self, key: str) -> tuple[Any, dict[str, Any]] | None:
        """Return an entry's JSON content and arrays, or None if it is missing or damaged.

        Parameters
        ----------
        key : str
            The entry's name: 40 hexadecimal digits, as `digest` gives.
        """
        try:
            entry = read_archive(self._path(key), "cache entry", _FORMAT)[:2]
        except (OSError, InputError):
            return None
        with suppress(OSError):
            os.utime(self._path(key))
        return entry

    @borrows(read)
    def write(self, key: str, content: Any, arrays: dict[str, Any]) -> bool:
        """Store an entry, and say whether that worked.

        Parameters
        ----------
        content : any
            Values that JSON can hold.
        arrays : dict
            NumPy arrays by name.
        """
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_archive(self._path(key), "cache entry", _FORMAT, content, arrays, durable=False)
            size = sum(array.nbytes for array in arrays.values()) + 4096
            # Listing the folder after every write would be quadratic. The key is a fair die, so
            # this lists it about once for each half per cent of the limit that is written.
            if int(key[:8], 16) / 16**8 * self.limit < 200 * size:
                self._trim()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            warnings.warn(
                f"{self.folder}: cannot cache here ({cause}); going on without", stacklevel=1
            )
            return False
        return True

    @borrows(read)
    def discard(self, key: str) -> None:
        """Remove an entry if it is there."""
        with suppress(OSError):
            self._path(key).unlink()

    @borrows(read)
    def get(self, key: str) -> Features | None:
        """Read cached features."""
        entry = self.read(key)
        return None if entry is None else _unpack(*entry)

    @borrows(read)
    def put(self, key: str, features: Features) -> bool:
        """Cache features, and say whether that worked.

        Parameters
        ----------
        features : Features
            Those of one clip.
        """
        arrays: dict[str, Any] = {}
        return self.write(key, _pack(features, arrays), arrays)

    def _files(self) -> list[tuple[float, int, Path]]:
        """List our own files, least recently used first, as (time, size, path)."""
        files = []
        for path in self.folder.iterdir() if self.folder.is_dir() else []:
            if _OWN_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):  # another run removed it
                    status = path.lstat()
                    files.append((status.st_mtime, status.st_size, path))
        return sorted(files)

    def _trim(self) -> None:
        files = self._files()
        excess = sum(size for _, size, _ in files) - 0.95 * self.limit
        for used, size, path in files:
            is_partial = path.name.startswith(PARTIAL_PREFIX)
            if time.time() - used > _ABANDONED_AFTER if is_partial else excess > 0:
                path.unlink(missing_ok=True)
                excess -= size

    def usage(self) -> CacheUsage:
        """Count the entries and their bytes."""
        files = self._files()
        return CacheUsage(len(files), sum(size for _, size, _ in files))

    def clear(self) -> None:
        """Delete every entry, and no other file."""
        for _, _, path in self._files():
            path.unlink(missing_ok=True)


def as_cache(cache: Any) -> FeatureCache | None:
    """Interpret a ``cache`` parameter: True, False or None, a folder, or a `FeatureCache`."""
    if cache is None or isinstance(cache, bool):
        return FeatureCache() if cache else None
    return cache if isinstance(cache, FeatureCache) else FeatureCache(cache)


def _pack(features: Features, arrays: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    content: dict[str, Any] = {}
    for name in (field.name for field in fields(Features)):
        value = getattr(features, name)
        if isinstance(value, Features):
            content[name] = _pack(value, arrays, f"{name}.")
        elif hasattr(value, "shape") and value.shape:
            arrays[prefix + name] = value
        else:
            content[name] = float(value) if name == "fps" else value
    return content


def _unpack(content: dict[str, Any], arrays: dict[str, Any], prefix: str = "") -> Features:
    values: dict[str, Any] = {
        name: _unpack(value, arrays, f"{name}.") if isinstance(value, dict) else value
        for name, value in content.items()
    }
    names = (field.name for field in fields(Features) if field.name not in content)
    return Features(**values, **{name: arrays[prefix + name] for name in names})
