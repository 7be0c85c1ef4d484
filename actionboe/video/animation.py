"""Playing clips in Jupyter, as an animated picture that needs no script."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.docstrings import borrows
from actionboe.core.drawing import POINT_COLOUR, captioned, html_image
from actionboe.core.errors import InputError, check_number
from actionboe.core.fonts import picture_font
from actionboe.core.outputs import StrPath, check_output, output_path
from actionboe.video.clips import Clip
from actionboe.video.reading import as_clip, open_video, sample_pictures

MAX_SIDE = 240
MAX_FRAMES = 100
MAX_BYTES = 2**20
MAX_TILES = 60
_RATE = 12.5
_GREY_STEP = 8  # coarser greys hide noise, which would not compress
_GREYS = np.linspace(0, 255, 256 // _GREY_STEP).round().astype(int)
_POINT, _CUBE = len(_GREYS), len(_GREYS) + 1
_CUBE_COLOUR = "#ffd21f"
_TILE_SIDE, _GALLERY_WIDTH, _GAP = 180, 760, 6
_LETTER, _LINE = 11, 14  # pixels


@dataclass(frozen=True, repr=False)
class Animation:
    """An animated PNG, which plays in Jupyter and in repository browsers with no script.

    Attributes
    ----------
    png : bytes
        The file's content.
    width : int
        How wide it is shown, in pixels.
    seconds : float
        How long it plays before it repeats.
    captions : tuple of str
        What is written under each clip of a gallery.
    """

    png: bytes
    width: int
    seconds: float
    captions: tuple[str, ...] = ()

    def __repr__(self) -> str:
        clips = f"{len(self.captions)} clips, " if self.captions else ""
        return f"Animation({clips}{self.seconds:.1f} s)"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": self.width}

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the animation as a PNG file.

        Parameters
        ----------
        path : path-like
            The file to write. Its name ends in ``.png``.
        """
        if not str(path).lower().endswith((".png", ".apng")):
            raise InputError(f"{path}: an animation is a PNG file, so its name must end in .png")
        with output_path(path, overwrite=overwrite, kind="figure") as partial:
            partial.write_bytes(self.png)


@dataclass
class Reel:
    """A clip's first pictures, as indices into the palette, and how many to show in a second."""

    pictures: list[Any]
    rate: float

    def at(self, seconds: float) -> Any:
        """The picture to show at some time. A clip that has ended starts again."""
        return self.pictures[round(seconds * self.rate) % len(self.pictures)]


def play(
    video: Any,
    points: Any = None,
    *,
    captions: Sequence[Any] | None = None,
    columns: int | None = None,
) -> Animation:
    """Play a clip in a notebook with its interest points drawn on, or several side by side.

    To keep notebooks small, this shows the first 8 s at most, within 240 pixels and 1 MiB (for a
    gallery, a quarter of that for each clip). For another stretch, pass ``Clip(path, start, end)``.

    Parameters
    ----------
    video : path-like, Clip, Video or array, or several
        Up to 60 make a gallery: a list, a `Dataset`, or a dict of clips by caption.
    points : Features, or array of shape (n, 3), optional
        (t, y, x) in the video's own frames and pixels. For a gallery, a list with one a clip.
    captions : sequence of str, optional
        Written under the clips of a gallery; by default a dataset's labels, or the files' names.
    columns : int, optional
        The clips in each row of a gallery; by default as many as fit.

    Returns
    -------
    Animation
        It shows itself in Jupyter, and has ``save(path)``.

    Examples
    --------
    >>> ab.play({"a jump": ab.demo_clip("jump"), "a wave": ab.demo_clip("wave")})
    Animation(2 clips, 1.6 s)
    """
    clips, names = _several(video)
    if clips is None:
        return animate(read_reel(video, points))
    if not 0 < len(clips) <= MAX_TILES:
        raise InputError(f"a gallery takes 1 to {MAX_TILES} clips; got {len(clips)}")
    points = [None] * len(clips) if points is None else points
    names = names if captions is None else list(captions)
    if not isinstance(points, list | tuple) or not len(points) == len(names) == len(clips):
        raise InputError(f"points and captions must be lists as long as the {len(clips)} clips")
    reels = [read_reel(*each, side=_TILE_SIDE) for each in zip(clips, points, strict=True)]
    return gallery(reels, names, columns)


def _several(video: Any) -> tuple[list[Any] | None, list[Any]]:
    """Return the clips and their captions, or None for one clip, such as a list of frames."""
    if isinstance(video, Mapping):
        return list(video.values()), list(video)
    if hasattr(video, "clips"):
        return list(video.clips), list(video.labels)
    if not isinstance(video, list | tuple) or (video and _is_frame(video[0])):
        return None, []
    clips = [as_clip(clip) for clip in video]
    return clips, [clip.path.name if isinstance(clip, Clip) else "" for clip in clips]


def _is_frame(item: Any) -> bool:
    shape = np.shape(item)
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)


def read_reel(video: Any, points: Any = None, cubes: Any = (), side: int = MAX_SIDE) -> Reel:
    """Read a clip's first pictures, within `side` pixels, and draw on them.

    `cubes` has shape (n, 2, 3): two opposite corners of each, in frames and pixels as `points` are.
    """
    from PIL import Image, ImageDraw

    clip, pictures = as_clip(video), []
    with open_video(clip) as source:
        info = source.info
        shrink, rate = min(side / max(info.height, info.width), 1), min(info.fps, _RATE)
        frame = np.empty([max(round(n * shrink), 1) for n in (info.height, info.width)], np.uint8)
        for picture in islice(sample_pictures(source, clip, rate), MAX_FRAMES):
            source.draw(picture, frame)
            pictures.append(Image.fromarray(frame // _GREY_STEP))
    scale = np.array([rate / info.fps, shrink, shrink])
    shape = (0, info.height, info.width)
    places = scale * point_positions([] if points is None else points, shape, info.fps)
    first, last = (scale * np.reshape(cubes, (-1, 2, 3))).swapaxes(0, 1)
    for number, image in enumerate(pictures):
        pen, is_showing = ImageDraw.Draw(image), (first[:, 0] - 0.5 <= number)
        is_showing &= number <= last[:, 0] + 0.5
        for top, left, bottom, right in np.hstack([first[:, 1:], last[:, 1:]])[is_showing]:
            pen.rectangle((left, top, right, bottom), outline=_CUBE)
        for y, x in places[np.abs(places[:, 0] - number) <= 1, 1:]:
            pen.ellipse((x - 2, y - 2, x + 2, y + 2), outline=_POINT)
    return Reel(pictures, rate)


def animate(reel: Reel, captions: Sequence[str] = ()) -> Animation:
    """Encode pictures, dropping the last ones until they fit the limit on size."""
    from PIL import ImageColor

    colours = [ImageColor.getrgb(colour) for colour in (POINT_COLOUR, _CUBE_COLOUR)]
    pictures, room = list(reel.pictures), MAX_BYTES * max(len(captions) / 4, 1)
    for image in pictures:
        image.putpalette([*np.repeat(_GREYS, 3).tolist(), *np.ravel(colours).tolist()])
    while True:
        file, duration = io.BytesIO(), round(1000 / reel.rate)
        pictures[0].save(file, "PNG", save_all=True, append_images=pictures[1:], duration=duration)
        if file.tell() <= room or len(pictures) == 1:
            width = pictures[0].width * (1 if captions else 2)
            return Animation(file.getvalue(), width, len(pictures) / reel.rate, tuple(captions))
        del pictures[max(int(0.9 * len(pictures) * room / file.tell()), 1) :]


def gallery(reels: Sequence[Reel], captions: Sequence[Any], columns: int | None) -> Animation:
    """Play reels in rows, each above up to three lines of its caption."""
    from PIL import Image, ImageDraw

    texts = [str(text).encode(errors="backslashreplace").decode() for text in captions]
    lines, font = [text.splitlines()[:3] for text in texts], picture_font("".join(texts), _LETTER)
    longest = max((font.getlength(line) for each in lines for line in each), default=0)
    widest, tallest = np.max([reel.pictures[0].size for reel in reels], axis=0).tolist()
    width = max(widest, min(int(longest) + 1, _TILE_SIDE)) + _GAP
    height = tallest + _LINE * max(map(len, lines)) + _GAP
    columns = _GALLERY_WIDTH // width if columns is None else columns
    check_number("columns", columns, 1, _GALLERY_WIDTH, whole=True)
    corners = [(i % columns * width, i // columns * height) for i in range(len(reels))]
    page = Image.new("L", (min(columns, len(reels)) * width, corners[-1][1] + height), 255)
    for (x, y), each in zip(corners, lines, strict=True):
        for i, line in enumerate(each):
            text = _fitted(line, font, width - _GAP)
            ImageDraw.Draw(page).text((x, y + tallest + 1 + i * _LINE), text, 0, font)
    page = Image.fromarray(np.asarray(page) // _GREY_STEP)
    rate = max(reel.rate for reel in reels)
    count = max(round(len(reel.pictures) * rate / reel.rate) for reel in reels)
    pictures = [page.copy() for _ in range(min(count, MAX_FRAMES))]
    for number, image in enumerate(pictures):
        for reel, corner in zip(reels, corners, strict=True):
            image.paste(reel.at(number / rate), corner)
    return animate(Reel(pictures, rate), texts)


def _fitted(line: str, font: Any, width: int) -> str:
    """Shorten a line in the middle until it fits."""
    shown, kept = line, min(len(line) // 2, width)
    while font.getlength(shown) > width and kept > 1:
        kept -= 1
        shown = f"{line[:kept]}…{line[-kept:]}"
    return shown


def video_html(video: Any) -> str:
    """Show a `Video` playing."""
    if len(video.frames) == 0:
        return captioned(repr(video), "")
    animation = play(video)
    is_cut = animation.seconds < len(video.frames) / video.fps - 2 / _RATE
    note = f", the first {animation.seconds:.1f} s" if is_cut else ""
    return captioned(f"{video!r}{note}", html_image(animation.png, "the clip playing"))


def point_positions(points: Any, shape: Sequence[int], fps: float) -> NDArray[np.float64]:
    """Return (t, y, x) in a video of `shape` and `fps`. `Features` are scaled from their own."""
    if hasattr(points, "positions"):
        scale = np.array([fps / points.fps, *np.divide(shape[1:], points.shape[1:])])
        centre = np.array([0, 0.5, 0.5])
        return (points.positions + centre) * scale - centre
    positions = np.asarray(points, float)
    if positions.size and (positions.shape[1:] != (3,) or not np.isfinite(positions).all()):
        raise InputError(
            f"points must be Features, or finite (t, y, x) rows; got {positions.shape}"
        )
    return positions.reshape(-1, 3)
