"""The fonts of the figures."""

import tempfile
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties

_WHOLE, _COMMON = "DejaVu Sans", "labconsole"
_COMMON_LETTERS = [*range(0x20, 0x7F), *map(ord, "−×±²µ…")]
_FALLBACKS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei")


@cache
def families() -> list[str]:
    """A letter comes from the first that has it."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    _add_common_letters()
    return [_COMMON, _WHOLE, *(name for name in _FALLBACKS if name in installed)]


@cache
def drawable(character: str) -> str:
    """The character, or its code if no font has it: boxes would make two names look alike."""
    plain = FontProperties(style="normal", variant="normal", weight="normal", stretch="normal")
    for name in families():
        plain.set_family(name)
        if font_manager.get_font(font_manager.findfont(plain)).get_char_index(ord(character)):
            return character
    return f"[U+{ord(character):04X}]"


@cache
def _add_common_letters() -> tempfile.TemporaryDirectory[str]:
    """Cuts the font down once. From the whole one, each PDF takes longer to cut than to draw.

    The cache holds the folder until the process ends.
    """
    options = subset.Options(layout_features=[], hinting=False, legacy_kern=True, glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    cutter = subset.Subsetter(options)
    cutter.populate(unicodes=_COMMON_LETTERS)
    folder = tempfile.TemporaryDirectory(prefix="labconsole-font-")
    path = Path(folder.name, "common.ttf")
    whole = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    with TTFont(whole, recalcTimestamp=False) as font:
        cutter.subset(font)
        # SVG tells letters apart by this name and their number, which the cut has changed.
        font["name"].removeNames(nameID=6)
        font["name"].setName("DejaVuSansCut", 6, 3, 1, 0x409)
        font.save(path)
    font_manager.fontManager.ttflist.append(
        FontEntry(fname=str(path), name=_COMMON, size="scalable")
    )
    return folder
