"""Draws curves and scatters with plotext, but only when they are in view and have changed."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

from textual.geometry import Region, Size
from textual.strip import Strip

from labconsole import text
from labconsole.results.labels import short_names
from labconsole.tui.theme import tone_style
from labconsole.tui.widgets.lines import Painter, Span, Spans, plain, shorten

Point = tuple[float, float]
Ticks = tuple[tuple[float, str], ...]

# With its title and labels. In less, points that differ would share a cell.
LEAST_SIZE = Size(24, 7)
_TOO_SMALL = "Too small to draw truly. z enlarges the pane."

_MOST_FINE_LINES = 7  # more than this share cells anyway, and plotext's braille is slow
_COLOUR_CODE = re.compile(r"\x1b\[(?:38;2;([\d;]+)|[\d;]*)m")


@dataclass(frozen=True)
class PlotSeries:
    """It is drawn as a line through its points, or with a `marker` as the points alone."""

    points: tuple[Point, ...]
    tone: str
    marker: str = ""
    label: str = ""  # written beside the first point, if there is room
    stroke: str = ""  # the character that a line is drawn with, as for an error bar


@dataclass(frozen=True)
class Figure:
    title: str
    marks: tuple[PlotSeries, ...] = ()
    x_ticks: Ticks = ()  # the first and the last are the axis's ends
    y_ticks: Ticks = ()
    empty: str = ""
    short_title: str = ""  # for where the title does not fit


def round_ticks(low: float, high: float, *, whole: bool = False) -> Ticks:
    """Returns three to five round values that enclose the range."""
    if high - low < 1e-9:
        room = abs(low) / 50
        # A score of 1 is the best that there is.
        low, high = (low, low + 1) if whole or not low else (low - room, low + room * (low != 1))
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    steps = [unit * factor for factor in (1, 2, 5, 10, 20) if not whole or unit * factor >= 1]
    step = next(s for s in [*steps, 1] if math.ceil(high / s) - math.floor(low / s) <= 4)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    places = range(math.floor(low / step), math.ceil(high / step) + 1)
    return tuple((place * step, f"{place * step:,.{decimals}f}") for place in places)


def count_ticks(last: int) -> Ticks:
    """Returns whole ticks from 1 to `last`."""
    last = max(2, last)
    inner = [value for value, _ in round_ticks(0, last, whole=True) if 1 < value < last * 0.85]
    return tuple((value, f"{value:.0f}") for value in (1, *inner, last))


def log_ticks(low: float, high: float) -> Ticks:
    """Returns ticks for an axis that holds the base-10 logarithms of positive values."""
    first, last = math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1
    factors = (1, 2, 5) if high / low < 50 else (1,)
    values = [factor * 10.0**power for power in range(first, last + 1) for factor in factors]
    start = max(value for value in values if value < low)
    stop = min(value for value in values if value > high)
    return tuple((math.log10(v), text.number(v, 1)) for v in values if start <= v <= stop)


class Chart(Painter):
    figure = Figure("")
    _built: tuple[object, Sequence[Spans]] = (None, [])

    def show(self, figure: Figure) -> None:
        if figure != self.figure:
            self.figure, self._built = figure, (None, [])
            self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        look = (self.size, self.app.theme)
        if self._built[0] != look:
            self._built = (look, self._build())
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        lines = self._built[1]
        return self.line_of(lines[y] if y < len(lines) else ())

    def _build(self) -> Sequence[Spans]:
        figure, (width, height) = self.figure, self.size
        name = figure.title if len(figure.title) <= width else figure.short_title or figure.title
        title = [Span(shorten(name, width), "muted bold")]
        if not figure.marks or width < LEAST_SIZE.width or height < LEAST_SIZE.height:
            why = wrap(_TOO_SMALL if figure.marks else figure.empty, max(1, width))
            above = [title, *[()] * ((height - len(why)) // 2 - 1)] if height > len(why) else []
            return [*above, *([Span(line.center(width), "muted")] for line in why)]
        try:
            lines = self._plot(width, height - 1).splitlines()
        except (ArithmeticError, LookupError, ValueError) as error:
            # An error while painting would end the console, and with it the runs.
            return [title, [Span(f"Cannot draw this: {error}", "bad")]]
        return [title, *map(_spans, lines)]

    def _plot(self, width: int, height: int) -> str:
        from textual_plotext import Plot

        figure = self.figure
        plot: Any = Plot()
        # plotext shrinks a plot to its guess of the terminal's size. Only a private method stops
        # that, so without it the chart is drawn at the size that plotext grants.
        if lift_limit := getattr(plot, "_limit_size", None):
            lift_limit(False, False)
        width, height = plot.plot_size(width, height)
        plot.theme("clear")
        plot.ticks_color(self._colour("muted"))
        plot.xaxes(height > 7, False)
        plot.yaxes(True, False)
        fine = (
            sum(not (series.marker or series.stroke) for series in figure.marks) <= _MOST_FINE_LINES
        )
        for series in figure.marks:
            draw = plot.scatter if series.marker else plot.plot
            draw(
                *zip(*series.points, strict=True),
                marker=series.marker or series.stroke or ("braille" if fine else "·"),
                color=self._colour(series.tone),
            )
        rows = height - 1 - (height > 7)
        y_ticks = _on_their_rows(figure.y_ticks, rows)
        gutter = max(len(label) for _, label in y_ticks) + 1
        x_ticks = _with_room(figure.x_ticks, width - gutter)
        plot.xlim(figure.x_ticks[0][0], figure.x_ticks[-1][0])
        plot.ylim(y_ticks[0][0], y_ticks[-1][0])
        plot.xticks(*map(list, zip(*x_ticks, strict=True)))
        plot.yticks(*map(list, zip(*y_ticks, strict=True)))
        for x, y, label, tone in _labels(figure, width - gutter, rows):
            plot.text(label, x, y, color=self._colour(tone), alignment="left")
        return str(plot.build())

    def _colour(self, tone: str) -> tuple[int, ...]:
        colour = tone_style(self.app.theme, tone).color
        return tuple(colour.get_truecolor()) if colour else (128, 128, 128)


def _on_their_rows(ticks: Ticks, rows: int) -> Ticks:
    """Returns the most evenly spaced ticks that so few rows would not visibly misplace."""
    steps = len(ticks) - 1
    for stride in range(1, steps):
        gaps, rest = divmod(steps, stride)
        if not rest and ((rows - 1) % gaps == 0 or rows > 3 * gaps):
            return ticks[::stride]
    return ticks[0], ticks[-1]


def _with_room(ticks: Ticks, width: int) -> Ticks:
    """Keeps the ticks that have room for their labels, and always both ends."""
    stride = math.ceil(len(ticks) * (max(len(label) for _, label in ticks) + 3) / width)
    return (ticks[0], *ticks[stride:-stride:stride], ticks[-1])


def _spans(line: str) -> Spans:
    """Decodes a line of plotext's, with foreground colours only. Rich takes far longer."""
    first, *parts = _COLOUR_CODE.split(line)
    tones = (f"rgb({code.replace(';', ',')})" if code else "" for code in parts[::2])
    return [Span(first), *(Span(*pair) for pair in zip(parts[1::2], tones, strict=True) if pair[0])]


def _labels(figure: Figure, width: int, height: int) -> list[tuple[float, float, str, str]]:
    """Puts each label to the right of its point, or else to the left, where there is room.

    The last mark is drawn on top, and has the first choice. A label that has no room is cut
    down to its settings, if no other label has the same ones.
    """
    (left, _), (right, _) = figure.x_ticks[0], figure.x_ticks[-1]
    (bottom, _), (top, _) = figure.y_ticks[0], figure.y_ticks[-1]
    x_step, y_step = (right - left) / max(1, width - 1), (top - bottom) / max(1, height - 1)
    labelled = [series for series in reversed(figure.marks) if series.label]
    cells = [
        (round((m.points[0][0] - left) / x_step), round((m.points[0][1] - bottom) / y_step))
        for m in labelled
    ]
    taken, placed = set(cells), []
    whole = short_names((series.label for series in labelled), min(30, width * 2 // 3))
    settings = {name: "".join(short.partition("(")[1:]) for name, short in whole.items()}
    telling = {s for s, uses in Counter(settings.values()).items() if uses == 1} - {"", "(…)"}
    brief = {name: s if s in telling else whole[name] for name, s in settings.items()}
    waiting = dict(enumerate(zip(labelled, cells, strict=True)))
    for names in (whole, brief):
        for index, (series, (column, row)) in [*waiting.items()]:
            label = plain(names[series.label])
            beside = [(column + 2, row), (column - 1 - len(label), row)]
            centred = max(0, min(column - len(label) // 2, width - len(label)))
            near = [(x, row + up) for up in (-1, 1) for x in (centred, *dict(beside))]
            for start, line in [*beside, *near]:
                needed = {(x, line) for x in range(start - 1, start + len(label) + 1)}
                if 0 <= start <= width - len(label) and 0 <= line < height and not needed & taken:
                    taken |= needed
                    x, y = left + start * x_step, bottom + line * y_step
                    placed.append((x, y, label, series.tone))
                    del waiting[index]
                    break
    return placed
