"""Reading the box around the actor in each frame."""

from collections.abc import Iterator
from pathlib import Path

from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath
from actionboe.data.sheets import read_text
from actionboe.data.tables import Table
from actionboe.video.clips import frame_files, natural_key

Box = tuple[float, float, float, float]

_ALIASES = {"width": ("w",), "height": ("h",), "x": ("left",), "y": ("top",)}
_COLUMNS = ("frame", "x", "y", "width", "height")


def read_boxes(path: StrPath, picture: tuple[float, float] | None = None) -> dict[int, Box]:
    """Read a table ``frame,x,y,width,height``, or a UCF Sports ``gt`` folder.

    Parameters
    ----------
    path : path-like
        The table or the folder.
    picture : (height, width), optional
        The size of the video as displayed. A box that lies wholly outside it is refused.

    Returns
    -------
    boxes : dict
        ``(x, y, width, height)`` in pixels from the top left corner, by frame number from 0, in
        order. Frames with no box, or with one of zero area, are left out.
    """
    path = Path(path)
    boxes: dict[int, Box] = {}
    for place, frame, box in _folder_boxes(path) if path.is_dir() else _table_boxes(path):
        x, y, width, height = box
        if min(frame, width, height) < 0:
            raise InputError(f"{place}: frame, width and height cannot be negative")
        if width == 0 or height == 0:
            continue
        if picture and not (-width < x < picture[1] and -height < y < picture[0]):
            raise InputError(
                f"{place}: the box {width:g}x{height:g} at ({x:g}, {y:g}) lies outside "
                f"the {picture[1]}x{picture[0]} picture"
            )
        if boxes.setdefault(frame, box) != box:
            raise InputError(f"{place}: a second box for frame {frame}; give one actor's only")
    if boxes and all(max(box[2:]) <= 1 for box in boxes.values()):
        raise InputError(f"{path}: no box is over 1 wide or high; give pixels, not shares")
    return dict(sorted(boxes.items()))


def _table_boxes(path: Path) -> Iterator[tuple[str, int, Box]]:
    table = Table(path, _COLUMNS, aliases=_ALIASES)
    table.require(*_COLUMNS)
    for row in table:
        frame = row.integer("frame")
        if any(map(row.given, _COLUMNS[1:])):
            x, y, width, height = map(row.number, _COLUMNS[1:])
            yield f"{path}, row {row.line}", frame, (x, y, width, height)


def _folder_boxes(folder: Path) -> Iterator[tuple[str, int, Box]]:
    files = sorted(folder.glob("[!.]*.txt"), key=natural_key)
    if not files:
        raise InputError(f"{folder}: holds no box files (*.txt)")
    # A file is named after its frame (a.tif.txt for a.jpg), which shows where some are missing.
    numbers = {picture.stem: i for i, picture in enumerate(frame_files(folder.parent))}
    names = [file.name.partition(".")[0] for file in files]
    if not numbers.keys() >= set(names):
        numbers = {name: i for i, name in enumerate(names)}
    for file, name in zip(files, names, strict=True):
        lines = enumerate(read_text(file).splitlines(), 1)
        line, text = next(((i, text) for i, text in lines if text.strip()), (0, ""))
        if text:
            place = f"{file}, line {line}"
            try:
                x, y, width, height = (round(float(cell)) for cell in text.split()[:4])
            except (ValueError, OverflowError) as error:
                raise InputError(f"{place}: need x y width height; got {text[:50]!r}") from error
            yield place, numbers[name], (x, y, width, height)
