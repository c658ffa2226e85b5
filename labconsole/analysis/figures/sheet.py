"""Figures of many panels or labels, handed straight to Matplotlib's renderers.

Matplotlib's axes, ticks and legends make and measure thousands of objects for each format, which
would be most of a large report's time. Every length here is in points, from the top left corner.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Transform
from numpy.typing import ArrayLike, NDArray

from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.scales import Scale

Points = NDArray[np.float64]  # a row for each, of x and y

LINE = 10.5  # from one line of text to the next
DOTTED, DASHED = (1.0, 1.7), (3.0, 1.5)
LEFT, CENTRE, RIGHT = 0.0, 0.5, 1.0
_BASELINE = 2.7  # under the middle of a line of text
_TICK = 3
_DECIMALS = 2  # more would only make the files larger


@dataclass(frozen=True)
class Pen:
    color: str = canvas.MUTED
    width: float = 0.6  # 0 for markers alone
    dashes: tuple[float, float] | None = None
    marker: str = ""
    marker_size: float = 4


class Stroke(NamedTuple):
    points: Points  # an unknown one breaks the line
    pen: Pen
    marked: Points


class Label(NamedTuple):
    """One line of text, by the start of its baseline."""

    x: float
    y: float
    words: str
    angle: float


class Sheet(Artist):
    def __init__(self, width: float, height: float, note: str) -> None:
        super().__init__()
        self.page = canvas.new_figure(height / 72, note, width / 72)
        self.page.set_layout_engine(None)
        self.page.add_artist(self)
        self.shades: list[tuple[list[Points], str, float]] = []
        self.strokes: list[Stroke] = []
        self.labels: list[Label] = []

    def shade(self, outlines: list[Points], colour: str, opacity: float = 1.0) -> None:
        self.shades.append(([own.round(_DECIMALS) for own in outlines], colour, opacity))

    def line(self, points: ArrayLike, pen: Pen, marked: Any = slice(None)) -> None:
        """`marked` indexes the points that get the pen's marker."""
        spots = np.asarray(points, np.float64).reshape(-1, 2).round(_DECIMALS)
        self.strokes.append(Stroke(spots, pen, spots[marked]))

    def dashes(self, ends: Iterable[ArrayLike], pen: Pen) -> None:
        """Separate straight lines, each as the x and y of its start and of its end."""
        rows = np.array(list(ends), np.float64).reshape(-1, 4)
        self.line(np.pad(rows, ((0, 0), (0, 2)), constant_values=np.nan), pen)

    def text(self, x: float, y: float, words: str, align: float = LEFT) -> None:
        """`y` is the middle of its lines."""
        lines = words.split("\n")
        for number, line in enumerate(lines):
            below = LINE * (number - (len(lines) - 1) / 2) + _BASELINE
            self.labels.append(Label(x - align * canvas.text_width(line), y + below, line, 0))

    def upright_text(self, x: float, y: float, words: str) -> None:
        """Read upwards, from the left edge `x`, and centred on `y`."""
        for number, line in enumerate(words.split("\n")):
            across = x + LINE * (number + 0.5) + _BASELINE
            self.labels.append(Label(across, y + canvas.text_width(line) / 2, line, 90))

    def key(self, x: float, y: float, label: str, pen: Pen) -> None:
        """One entry of a legend."""
        self.line([(x + step, y) for step in (0, 7, 14)], pen, [1])
        self.text(x + 19, y, label)

    def draw(self, renderer: RendererBase) -> None:
        scale = self.page.dpi / 72
        height = self.page.get_figheight() * self.page.dpi
        to_pixels = Affine2D().scale(scale, -scale).translate(0, height)
        for outlines, colour, opacity in self.shades:
            context = renderer.new_gc()
            context.set_linewidth(0)
            context.set_alpha(opacity)
            path = Path.make_compound_path(*map(Path, outlines))
            renderer.draw_path(context, path, to_pixels, to_rgba(colour, opacity))
            context.restore()
        for stroke in self.strokes:
            _draw_stroke(renderer, stroke, to_pixels, scale)
        context, font = renderer.new_gc(), FontProperties()
        context.set_foreground(canvas.INK)
        context.set_linewidth(0)
        context.set_snap(False)
        for x, y, words, angle in self.labels:
            if isinstance(renderer, RendererAgg):  # which would lay out each label afresh
                place = (
                    Affine2D()
                    .rotate_deg(angle)
                    .scale(scale)
                    .translate(scale * x, height - scale * y)
                )
                renderer.draw_path(context, _outline(words), place, to_rgba(canvas.INK))
            else:
                down = scale * y if renderer.flipy() else height - scale * y
                renderer.draw_text(context, scale * x, down, words, font, angle)
        context.restore()


@dataclass(frozen=True)
class Panel:
    sheet: Sheet
    left: float
    top: float
    width: float
    height: float
    x: Scale
    y: Scale

    def place(self, x: ArrayLike, y: ArrayLike) -> Points:
        """Where on the sheet these figures lie."""
        across = self.left + self.width * self.x.share(x)
        down = self.top + self.height * (1 - self.y.share(y))
        return np.column_stack(np.broadcast_arrays(across, down))

    def draw_axes(self, *, numbered: bool = True, grid: bool = False) -> None:
        """Unless `numbered`, the ticks along the foot are bare."""
        sheet, left, right, foot = (
            self.sheet,
            self.left,
            self.left + self.width,
            self.top + self.height,
        )
        across = self.place(self.x.ticks, self.y.limits[0])[:, 0]
        down = self.place(self.x.limits[0], self.y.ticks)[:, 1]
        if grid:
            sheet.dashes(((left, y, right, y) for y in down), Pen(canvas.FAINT, 0.5))
        edges = [(left, self.top, left, foot), (left, foot, right, foot)]
        ticks = [(x, foot, x, foot + _TICK) for x in across]
        sheet.dashes([*edges, *ticks, *((left - _TICK, y, left, y) for y in down)], Pen())
        for y, label in zip(down, self.y.labels, strict=True):
            sheet.text(left - 2 * _TICK, y, label, RIGHT)
        for x, label in zip(across, self.x.labels, strict=True) if numbered else ():
            sheet.text(x, foot + LINE, label, CENTRE)


def _draw_stroke(
    renderer: RendererBase, stroke: Stroke, to_pixels: Transform, scale: float
) -> None:
    pen, context = stroke.pen, renderer.new_gc()
    context.set_foreground(pen.color)
    context.set_joinstyle("round")
    if pen.width and len(stroke.points):
        context.set_linewidth(pen.width)
        if pen.dashes:
            context.set_dashes(0, list(pen.dashes))
        renderer.draw_path(context, Path(stroke.points), to_pixels)
    if pen.marker and len(stroke.marked):
        context.set_linewidth(0)
        size = Affine2D().scale(scale * pen.marker_size)
        spots = Path(stroke.marked)
        renderer.draw_markers(
            context, _marker(pen.marker), size, spots, to_pixels, to_rgba(pen.color)
        )
    context.restore()


@lru_cache(maxsize=1024)
def _outline(words: str) -> Path:
    vertices, codes = text_to_path.get_text_path(FontProperties(), words, ismath=False)
    size = canvas.FONT_SIZE / text_to_path.FONT_SCALE
    return Path(size * np.reshape(vertices, (-1, 2)), codes or None)


@cache
def _marker(name: str) -> Path:
    style = MarkerStyle(name)
    return style.get_path().transformed(style.get_transform())


def pen_of(looks: canvas.Looks, model: str, width: float = 1.2, marker_size: float = 4) -> Pen:
    style = looks.style(model)
    return Pen(style["color"], width, marker=style["marker"], marker_size=marker_size)
