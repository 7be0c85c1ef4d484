"""Finding installed fonts for characters that the usual one lacks, such as Chinese."""

from contextlib import suppress
from functools import cache
from typing import Any

_USUAL = "DejaVu Sans"


def _lacking(file: Any, characters: frozenset[str]) -> frozenset[str]:
    from matplotlib.font_manager import get_font

    font = get_font(file)
    return frozenset(c for c in characters if c.isprintable() and not font.get_char_index(ord(c)))


@cache
def _fonts_for(characters: frozenset[str]) -> list[tuple[str, str]]:
    """Choose few fonts that have all they can of `characters`. Returns their names and files."""
    from matplotlib import font_manager
    from matplotlib.ft2font import FT2Font

    offers = []
    for file in sorted(font_manager.findSystemFonts()) if characters else ():
        with suppress(OSError, RuntimeError):  # unreadable, or made of bitmaps
            font = FT2Font(file)
            if has := {c for c in characters if font.get_char_index(ord(c))}:
                entry = font_manager.ttfFontProperty(font)
                oddness = entry.style != "normal", entry.weight != 400, "Serif" in entry.name
                # Apple's LastResort answers every character with a box.
                if "lastresort" not in entry.name.lower().replace(" ", ""):
                    offers.append((has, oddness, entry))
    chosen, left = [], set(characters)
    while offers := [offer for offer in offers if offer[0] & left]:
        has, _, entry = min(offers, key=lambda offer: (-len(offer[0] & left), offer[1]))
        font_manager.fontManager.addfont(entry.fname)  # matplotlib's list may be older than it
        chosen.append((entry.name, entry.fname))
        left -= has
    return chosen


def choose_fonts(figure: Any) -> None:
    """Let the texts of a figure, or of some axes' figure, fall back on fonts that can draw them."""
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    texts = figure.figure.findobj(Text)
    unusual = [text for text in texts if not text.get_text().isascii()]
    lacking = (_lacking(findfont(t.get_fontproperties()), frozenset(t.get_text())) for t in unusual)
    if names := [name for name, _ in _fonts_for(frozenset().union(*lacking))]:
        for text in texts:  # all of them, since tick labels are made anew from the first
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *names])))


def picture_font(text: str, size: int) -> Any:
    """Return a Pillow font, `size` pixels high, that has as much of `text` as any one font has."""
    from matplotlib.font_manager import findfont
    from PIL import ImageFont

    file: Any = findfont(_USUAL)
    if lacking := _lacking(file, frozenset(text)):
        others = _fonts_for(frozenset(filter(str.isprintable, text)))
        others = others[:1] + _fonts_for(lacking)[:1]
        file = next((f for _, f in others if _lacking(f, lacking) < lacking), file)
    return ImageFont.truetype(str(file), size)
