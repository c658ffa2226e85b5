"""A picture's way out: to PDF, SVG and PNG, and into the page."""

import io
import zlib
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.inline import inline

# Without dates, the same sessions give the same bytes.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


@dataclass(frozen=True)
class Rendered:
    files: dict[str, bytes]  # by suffix
    wide: str  # these two are elements of the page
    narrow: str


def render(picture: Picture) -> Rendered:
    with canvas.house_style():
        figure = picture.draw()
        files = {suffix: _save(figure, suffix) for suffix in _FORMATS}
        wide = files["svg"]
        if picture.page_width != canvas.WIDTH:
            wide = _save(picture.draw(width=picture.page_width), "svg")
        narrow = _save(picture.draw(width=canvas.NARROW), "svg")
    name = f"{zlib.crc32(picture.name.encode()):x}"
    return Rendered(files, inline(wide, f"w{name}"), inline(narrow, f"n{name}"))


def _save(figure: Figure, suffix: str) -> bytes:
    canvas.fix_layout(figure)
    content = io.BytesIO()
    figure.savefig(content, format=suffix, **_FORMATS[suffix])
    return content.getvalue()
