"""Named parts of the picture, such as arenas: which video has which, and a picture of them."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from actionboe.core.drawing import COLOURS, LONGEST_LABEL, axes_or_new, plain
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath
from actionboe.core.summaries import name_some
from actionboe.data.file_search import agreement, file_name
from actionboe.data.tables import VIDEO_HEADINGS, Row, Table
from actionboe.video.clips import Clip, Region
from actionboe.video.reading import as_clip, open_video, working_size

Regions = StrPath | Iterable[Region] | None

WHOLE_PICTURE = "whole picture"  # in place of a region's name, for a video that is not divided
MAX_REGIONS = 1536  # in one video; the wells of the largest plate
_SIDES = ("x", "y", "width", "height")
_ALIASES = {
    "name": ("region", "arena", "subject"), "path": VIDEO_HEADINGS,
    "x": ("left",), "y": ("top",), "width": ("w",), "height": ("h",),
}  # fmt: skip
_PREVIEW_HEIGHT = 720


def regions_for(regions: Regions, video: Any) -> list[Region]:
    """List the regions of one video.

    Parameters
    ----------
    regions : path-like, list of Region or None
        A table ``name,x,y,width,height`` in pixels as displayed, or the regions themselves. A row
        holds for the video in its optional ``video`` column, or else for all.
    video : path-like, Clip, Video or array
        The video. One in memory has only the regions that hold for all.

    Returns
    -------
    list of Region
        Empty if the whole picture is meant.

    Examples
    --------
    >>> _ = open("arenas.csv", "w").write("name,x,y,width,height\\nleft,0,0,160,240\\n")
    >>> regions_for("arenas.csv", "cage.mp4")
    [Region(name='left', x=0, y=0, width=160, height=240)]
    """
    return Layout(regions).expected_in(as_clip(video))


def with_regions(data: Any, kind: type, load: Callable[..., Any], regions: Regions) -> Any:
    """Return `data` if it is of `kind` already, or else `load` it.

    Parameters
    ----------
    regions : path-like or list of Region
        The parts of the picture to judge apart, where the data is given as a path.
    """
    if not isinstance(data, kind):
        return load(data, regions=regions)
    if regions is not None:
        raise InputError(f"this data is loaded already; give the regions to {load.__name__}")
    return data


class Layout:
    """The regions of every video. It is false if there are none."""

    def __init__(self, regions: Regions) -> None:
        self._by_video: dict[str, dict[str, Region]] = defaultdict(dict)
        self._written: dict[str, list[str]] = defaultdict(list)  # the paths, by their file's name
        self._source = "regions"
        if isinstance(regions, str | os.PathLike):
            self._source = str(regions)
            self._read(Path(regions).expanduser())
        else:
            for region in [regions] if isinstance(regions, Region) else regions or ():
                if not isinstance(region, Region):
                    raise InputError(f"regions must be a file or Region objects; got {region!r}")
                self._add("", region)

    def __bool__(self) -> bool:
        return bool(self._by_video)

    def of(self, video: Any) -> list[Region]:
        """List a video's regions: those for all videos, and its own, which win by name."""
        own: dict[str, Region] = {}
        if isinstance(video, Clip | Path):
            path = Path(video)
            names = {file_name(path.name), file_name(path.stem)}
            paths = {w: agreement(w, path) for name in names for w in self._written.get(name, ())}
            best = [written for written in paths if paths[written] == max(paths.values())]
            if len({written.replace("\\", "/").rpartition("/")[0] for written in best}) > 1:
                raise InputError(f"{self._source}: {path} could be {best[0]} or {best[1]}")
            own = {key: r for written in best for key, r in self._by_video[written].items()}
        return list((self._by_video.get("", {}) | own).values())

    def expected_in(self, video: Any) -> list[Region]:
        """List a video's regions, and say so if only other videos have any."""
        if not (regions := self.of(video)) and self:
            warnings.warn(
                f"{self._source}: has no region for {video}; using it whole", stacklevel=3
            )
        return regions

    def divide(self, clip: Clip) -> list[Clip]:
        """Make a clip of each region, unless the clip is of one already or its video has none."""
        regions = [] if clip.region else self.expected_in(clip)
        return [replace(clip, region=region) for region in regions] or [clip]

    def find(self, video: Path, name: str, what: str = "region") -> Region:
        """Give the video's region of this name, in any letter case. `what` gave the name."""
        regions = self.of(video)
        if found := named_region(regions, name):
            return found
        if not self:
            raise InputError(f"names the region {name!r}; say where it lies with --regions FILE")
        known = name_some((region.name for region in regions), 12) or "none"
        raise InputError(
            f"unknown {what} {name!r}; the regions of {video.name} in {self._source} are: {known}"
        )

    def _read(self, path: Path) -> None:
        table = Table(path, ("name", *_SIDES), _SIDES, aliases=_ALIASES)
        table.require("name", *_SIDES)
        for row in table:
            sides = _sides(row)
            try:
                self._add(row.given("path"), Region(row["name"], *sides))
            except InputError as error:
                raise row.error(str(error)) from error
        if not self:
            raise table.error("lists no regions")

    def _add(self, video: str, region: Region) -> None:
        if video and video not in self._by_video:
            self._written[file_name(video)].append(video)
        regions = self._by_video[video]
        if not region.name:
            raise InputError("a region has no name")
        if regions.setdefault(_key(region.name), region) != region:
            raise InputError(f"two regions are named {region.name!r}")
        if len(regions) > MAX_REGIONS:
            raise InputError(f"over {MAX_REGIONS:,} regions in a video, the limit")


def named_region(regions: Sequence[Region], name: str) -> Region | None:
    """Pick the region of this name, in any letter case."""
    return next((region for region in regions if _key(region.name) == _key(name)), None)


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold()


def _sides(row: Row) -> list[Any]:
    sides = [row.number(side) for side in _SIDES]
    if 0 < min(sides[2:]) <= max(sides[2:]) <= 1:
        raise row.error("the region is not over 1 wide or high; give pixels, not shares")
    return sides


def draw_regions(video: Any, regions: Regions, ax: Any = None) -> Any:
    """Draw the regions, with their names, on the first frame of a video.

    Parameters
    ----------
    video : path-like, Clip, Video or array
        The video; all of its picture is shown.
    regions : path-like or list of Region
        A regions file, or the regions themselves.
    ax : matplotlib Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    ax : matplotlib Axes
        In pixels of the video as displayed.
    """
    from matplotlib.patches import Rectangle

    clip = as_clip(video)
    whole = replace(clip, region=None) if isinstance(clip, Clip) else clip
    with open_video(whole) as source:
        info = source.info
        size = working_size(source, max(min(info.height, _PREVIEW_HEIGHT), 8))
        frame = source.colour(next(iter(source.pictures())), *size)
    ax = axes_or_new(ax)
    ax.imshow(frame, extent=(0, info.width, info.height, 0))
    for i, region in enumerate(regions_for(regions, clip)):
        colour, corner = COLOURS[i % 4], (region.x, region.y)
        ax.add_patch(Rectangle(corner, region.width, region.height, fill=False, ec=colour, lw=2))
        ax.annotate(
            plain(region.name, LONGEST_LABEL), corner, (4, -4), textcoords="offset points",
            va="top", color="white", bbox={"fc": colour, "lw": 0, "pad": 2}, annotation_clip=False,
        )  # fmt: skip
    ax.autoscale(tight=True)  # to show a region that sticks out
    ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
    if isinstance(clip, Clip):
        ax.set_title(plain(clip.path.name, LONGEST_LABEL))
    return ax
