"""Finds a font that has the letters of a text. Pillow's own has little more than ASCII."""

import contextlib
import functools
import logging
import unicodedata
from pathlib import Path
from typing import TypeAlias

from PIL import ImageFont

Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

_default = functools.lru_cache(8)(ImageFont.load_default)
_warn_once = functools.cache(logging.getLogger(__name__).warning)


def lettered(text: str, size: float) -> tuple[str, Font]:
    """Returns the text and its font. A letter that no font has is spelled as its code, and not as an empty box."""
    if text.isascii():
        return text, _default(size)
    text = unicodedata.normalize("NFC", text)
    file, missing = _best_font(frozenset(text))
    if missing:
        _warn_once("No font here has every letter of a drawing's text. Install one, such as Noto Sans CJK.")
    return "".join(f"<U+{ord(c):04X}>" if c in missing else c for c in text), ImageFont.truetype(file, size)


@functools.lru_cache(256)
def _best_font(letters: frozenset[str]) -> tuple[str, frozenset[str]]:
    """Returns the file that lacks the fewest of the letters, and those that it lacks."""
    import matplotlib  # It brings DejaVu Sans, which has most alphabets.
    from matplotlib import font_manager, ft2font

    def lacking(file: str) -> frozenset[str]:
        with contextlib.suppress(OSError, RuntimeError):
            ImageFont.truetype(file, 12)  # Emoji fonts come in one size only.
            font = ft2font.FT2Font(file)
            return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))
        return letters

    best = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
    if lacking(best):  # "Last Resort" draws a box for every letter.
        installed = sorted(file for file in font_manager.findSystemFonts() if "lastresort" not in file.lower())
        best = min([best, *installed], key=lambda file: (len(lacking(file)), "regular" not in file.lower()))
    return best, lacking(best)
