"""The look that every figure shares."""

import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from labconsole import text
from labconsole.analysis.figures import fonts
from labconsole.analysis.labels import numbered
from labconsole.analysis.measures import FAR_BELOW

WIDTH = 7.0  # inches: both columns of a paper
NARROW = 3.5  # a phone shows this at about its true size
FONT_SIZE = 8
INK, MUTED, GREY, FAINT, PAPER = "#1a1a1a", "#5c5c5c", "#c8c8c8", "#e4e4e4", "#ffffff"
BLUE_SHADE, ORANGE_SHADE, GREEN_SHADE = "#d3e5f3", "#f3b98a", "#b9e2cf"
# Okabe and Ito's palette for colour-blind readers, without the yellow that white paper hides.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# What the page puts in their place under a dark theme. The other colours suit both.
ON_DARK = {
    PAPER: "#16181c",
    INK: "#e6e6e6",
    MUTED: "#a8adb5",
    GREY: "#555b64",
    FAINT: "#30343b",
    BLUE_SHADE: "#1f3547",
    ORANGE_SHADE: "#7a4a22",
    GREEN_SHADE: "#22503d",
    "#0072b2": "#3391e0",
    "#d55e00": "#ee7621",
    "#009e73": "#14b586",
    "#e69f00": "#f2c14e",
    "#56b4e9": "#9fdcf7",
    "#000000": "#f4f4f4",
}
# Seven colours and ten markers share no factor, so seventy models get a pair each.
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", "p", ">")
_LONGEST_LABEL = 44
_NOTE_SIZE = 7

_SETTINGS = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",  # so that a label is as wide in every format
    "axes.titlesize": FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "labconsole",
}
_DRAWING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Picture:
    """It holds only its own data, so that it can be pickled for another process to draw."""

    name: str  # of its files
    section: str
    title: str
    caption: str
    draw: Callable[..., Figure]  # takes a `width` in inches, and lays itself out to suit it
    frame: pd.DataFrame  # what it shows, for CSV
    page_width: float = WIDTH  # on a desktop screen
    folded: bool = False  # the page shows only its title until asked


class Looks:
    """Each model's colour, marker and label, the same in every figure."""

    def __init__(self, models: Sequence[str]) -> None:
        self._places = {model: place for place, model in enumerate(models)}
        self._labels = dict(zip(models, numbered([shorten(m) for m in models]), strict=True))

    def label(self, model: str) -> str:
        return self._labels[model]

    def colour(self, model: str) -> str:
        return COLOURS[self._places[model] % len(COLOURS)]

    def style(self, model: str) -> dict[str, Any]:
        marker = _MARKERS[self._places[model] % len(_MARKERS)]
        return {"color": self.colour(model), "marker": marker, "markeredgewidth": 0}


@contextmanager
def house_style() -> Iterator[None]:
    """Matplotlib's settings are global, so they are changed for one report at a time."""
    with (
        _DRAWING,
        matplotlib.style.context(["default", {**_SETTINGS, "font.family": fonts.families()}]),
    ):
        yield


def new_figure(height: float, note: str = "", width: float = WIDTH) -> Figure:
    """A figure with `note` at its foot, where it cannot be parted from the picture."""
    lines = textwrap.wrap(note, int(width * 17))
    foot = 0.14 * len(lines)
    figure = Figure(figsize=(width, height + foot))
    FigureCanvasAgg(figure)
    share = foot / (height + foot)
    figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share), h_pad=0.05, w_pad=0.06)
    if lines:
        corner = (0.06 / width, 0.03 / (height + foot))
        figure.text(*corner, "\n".join(lines), size=_NOTE_SIZE, color=MUTED, va="bottom")
    return figure


def fix_layout(figure: Figure) -> None:
    """Lays the figure out now, rather than again for each format."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def shorten(name: str, longest: int = _LONGEST_LABEL) -> str:
    name = "".join(
        c if c.isascii() else fonts.drawable(c) for c in text.printable(name).expandtabs(1)
    )
    head = longest // 3
    return name if len(name) <= longest else f"{name[:head]}…{name[head - longest + 1 :]}"


def wrapped(label: str, width: float, share: float) -> str:
    """On as many lines as keep it within about that share of a figure's width."""
    return textwrap.fill(label, int(width * share * 15), break_on_hyphens=False)


@lru_cache(maxsize=1024)
def text_width(label: str) -> float:
    """In points."""
    font, measure = FontProperties(size=FONT_SIZE), text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in label.split("\n"))


def score_floor(lowest: float, best: float) -> float | None:
    """Where an axis of scores stops, if one model far below 0 would flatten all the others."""
    floor = min(FAR_BELOW, float(f"{2 * best:.1g}"))
    return floor if lowest < floor else None


def floor_note(floor: float | None) -> str:
    return (
        ""
        if floor is None
        else f" Scores under {tick_text(floor)} are drawn at {tick_text(floor)}."
    )


def plain_numbers(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick_text(value)))


def log_ticks(axis: Axis, low: float, high: float, most: int = 10) -> None:
    """Round numbers, spaced to suit the range, for an axis with a log scale."""
    axis.set_major_locator(FixedLocator(log_steps(low, high, most)))
    axis.set_minor_locator(NullLocator())
    plain_numbers(axis)


def log_steps(low: float, high: float, most: int) -> list[float]:
    """The finest round numbers from `low` to `high` of which there are no more than `most`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    found: list[float] = []
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        every = (step * 10.0**power for power in powers for step in steps)
        coarser = [value for value in every if low <= value <= high]
        if len(coarser) > 1 or not found:  # one tick shows no scale
            found = coarser
        if len(found) <= most:
            break
    return found[:: math.ceil(len(found) / most) or 1]


def tick_text(value: float) -> str:
    tick = f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value:z,.6g}"
    return tick.replace("-", "−")
