"""Saves a figure as SVG, PDF and PNG, and makes the SVG elements that the page holds."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import ON_DARK, Picture

# Without dates, the same sessions give the same bytes.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
# Angle brackets are escaped in users' text, so these patterns match only Matplotlib's markup.
_UNWANTED = re.compile(r'<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"', re.DOTALL)
_ROOT = re.compile(r'<svg [^>]*(viewBox="[^"]*")[^>]*>')
_THEMED_COLOUR = re.compile(rf": #({'|'.join(colour[1:] for colour in ON_DARK)})(?=[^<>]*>)")


@dataclass(frozen=True)
class Rendered:
    files: dict[str, bytes]  # by suffix
    wide: str  # the page shows one of these two elements, to suit the screen
    narrow: str


def render(picture: Picture, formats: Sequence[str] = ()) -> Rendered:
    """Saves the picture as SVG and in each of `formats`."""
    with canvas.house_style():
        files = _save(picture.draw(), {"svg", *formats}, picture.name)
        narrow = _save(picture.draw(width=canvas.NARROW), {"svg"}, f"narrow {picture.name}")
    return Rendered(files, _element(files["svg"]), _element(narrow["svg"]))


def dark_colours() -> str:
    """Gives the CSS declarations that turn the page's figures dark."""
    return " ".join(f"--x{light[1:]}: {dark};" for light, dark in ON_DARK.items())


def _save(figure: Figure, formats: set[str], salt: str) -> dict[str, bytes]:
    """`salt` sets the SVG's ids apart from those of the page's other figures."""
    # Left to `savefig`, the layout would cost a second drawing for every format.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    files = {suffix: io.BytesIO() for suffix in sorted(formats)}
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        for suffix, file in files.items():
            figure.savefig(file, format=suffix, **_FORMATS[suffix])
    return {suffix: file.getvalue() for suffix, file in files.items()}


def _element(svg: bytes) -> str:
    """Turns an SVG file into an element whose colours the page's style sheet can change."""
    _, view_box, content = _ROOT.split(_UNWANTED.sub("", svg.decode()))
    content = _THEMED_COLOUR.sub(r":var(--x\1,#\1)", " ".join(content.split()))
    return f'<svg {view_box} aria-hidden="true">{content}'
