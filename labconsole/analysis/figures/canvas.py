"""The size, colours, fonts and axes that every figure shares."""

import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib import font_manager
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from labconsole import text
from labconsole.results.labels import numbered, short_names
from labconsole.results.measures import FAR_BELOW

WIDTH = 7.0  # inches: both columns of a paper
NARROW = 3.5  # a phone shows this at about its true size
_FONT_SIZE = 8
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
_LONGEST_LABEL, _LONGEST_WORD = 44, 22
# A letter comes from the first installed font that has it.
_FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
)

_SETTINGS = {
    "font.size": _FONT_SIZE,
    "font.sans-serif": _FONTS[:1],
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",  # so that a label is as wide in every format
    "axes.titlesize": _FONT_SIZE,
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
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.labelspacing": 0.35,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",  # labels stay text, which a browser can search and an editor change
}
_DRAWING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Picture:
    """A figure that is ready to be drawn, with its caption and its data."""

    name: str  # of its files
    section: str
    title: str
    caption: str
    draw: Callable[..., Figure]  # takes an optional `width` in inches
    frame: pd.DataFrame  # the points that it shows, for CSV
    on_request: bool = False  # a report draws it only if `--figures` names it
    folded: bool = False  # the page shows only its title until that is clicked


class Looks:
    """Each model's colour, marker and label, the same in every figure."""

    def __init__(self, models: Sequence[str]) -> None:
        self._places = {model: place for place, model in enumerate(models)}
        short = short_names(models, _LONGEST_LABEL)
        labels = numbered([shorten(short[model], 2 * _LONGEST_LABEL) for model in models])
        self._labels = dict(zip(models, labels, strict=True))

    def label(self, model: str) -> str:
        return self._labels[model]

    def colour(self, model: str) -> str:
        return COLOURS[self._places[model] % len(COLOURS)]

    def style(self, model: str) -> dict[str, Any]:
        marker = _MARKERS[self._places[model] % len(_MARKERS)]
        return {"color": self.colour(model), "marker": marker}


@contextmanager
def house_style() -> Iterator[None]:
    """Applies our settings. Matplotlib's are global, so one thread draws at a time."""
    settings = {**_SETTINGS, "font.family": [*_installed_fonts(), "sans-serif"]}
    with _DRAWING, matplotlib.style.context(["default", settings]):
        yield


def new_figure(width: float, height: float, note: str = "") -> Figure:
    """Makes a figure with `note` at its foot, so that the note goes wherever the figure does."""
    lines = textwrap.wrap(note, int(width * 17))
    figure = Figure(figsize=(width, height + 0.12 * len(lines)), dpi=72, layout="constrained")
    FigureCanvasAgg(figure)
    if lines:
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=7, color=MUTED)
    return figure


def shorten(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Makes a user's name drawable, and cuts out its middle if it is too long."""
    name = "".join(c if c.isascii() else _drawable(c) for c in text.printable(name).expandtabs(1))
    head = longest // 3
    return name if len(name) <= longest else f"{name[:head]}…{name[head - longest + 1 :]}"


@cache
def _installed_fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _FONTS if name in installed]


@cache
def _drawable(character: str) -> str:
    """Gives the character's code if no font has it, since boxes would make names look alike."""
    fonts = (font_manager.FontProperties(family=[name]) for name in _installed_fonts())
    paths = map(font_manager.findfont, fonts)
    known = any(font_manager.get_font(path).get_char_index(ord(character)) for path in paths)
    return character if known else f"[U+{ord(character):04X}]"


def wrapped(label: str, inches: float) -> str:
    """Breaks a label into lines of about that width. Only a very long word is broken."""
    letters = len(label) * inches / max(inches, 1.05 * _inches(label))
    whole = [len(word) for word in label.split() if len(word) <= _LONGEST_WORD]
    return textwrap.fill(label, max(1, round(letters), *whole), break_on_hyphens=False)


@lru_cache(maxsize=1024)
def _inches(line: str) -> float:
    font = font_manager.FontProperties(size=_FONT_SIZE)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72


def line_count(labels: Sequence[str]) -> int:
    return sum(label.count("\n") + 1 for label in labels)


def legend_columns(labels: Sequence[str], inches: float) -> int:
    """Says how many columns of these labels fit side by side in that width."""
    widest = max(_inches(line) for label in labels for line in label.split("\n"))
    return max(1, int(inches // (0.4 + widest)))


def score_floor(lowest: float, best: float) -> float | None:
    """Says where an axis of scores stops, if one model far below 0 would flatten all the others."""
    floor = min(FAR_BELOW, float(f"{2 * best:.1g}"))
    return floor if lowest < floor else None


def floor_note(floor: float | None) -> str:
    if floor is None:
        return ""
    return f" Scores under {tick_text(floor)} are drawn at {tick_text(floor)}."


def linear_ticks(axis: Axis, most: int, *, whole: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    if axis.get_data_interval()[1] >= 10_000:  # Matplotlib would put a power of ten aside
        axis.set_major_formatter(FuncFormatter(lambda value, _: tick_text(value)))


def keep_within(axis: Axis, bounds: tuple[float, float]) -> None:
    """Ends an axis too soon after the values that can occur for a tick to stand beyond them."""
    (start, stop), (least, most) = axis.get_view_interval(), axis.get_data_interval()
    low, high = max(start, min(bounds[0], least)), min(stop, max(bounds[1], most))
    margin = 0.04 * (high - low)
    limits = max(start, low - margin), min(stop, high + margin)
    axis.axes.set(**{"xlim" if isinstance(axis, XAxis) else "ylim": limits})


def log_ticks(axis: Axis, most: int) -> None:
    """Numbers a logarithmic axis, whose limits are set, with at most so many round numbers."""
    low, high = axis.get_view_interval()
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks: list[float] = []
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        candidates = (step * 10.0**power for power in powers for step in steps)
        coarser = [value for value in candidates if low <= value <= high]
        if len(coarser) > 1 or not ticks:  # one tick shows no scale
            ticks = coarser
        if len(ticks) <= most:
            break
    axis.set_major_locator(FixedLocator(ticks[:: math.ceil(len(ticks) / most) or 1]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick_text(value)))


def tick_text(value: float) -> str:
    tick = f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value:z,.6g}"
    return tick.replace("-", "−")
