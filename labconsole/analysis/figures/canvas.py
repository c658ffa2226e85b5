"""The look that every figure shares, and its way out to SVG, PDF and PNG."""

import io
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from labconsole import text
from labconsole.analysis.labels import numbered
from labconsole.analysis.measures import FAR_BELOW

WIDTH = 7.0  # inches: both columns of a paper
FONT_SIZE = 8
INK, MUTED, FAINT = "#1a1a1a", "#5c5c5c", "#e4e4e4"
# Okabe and Ito's palette for colour-blind readers, without the yellow that white paper hides.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Seven colours and ten markers share no factor, so seventy models get a pair each.
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", "p", ">")
_LONGEST_LABEL = 44
_NOTE_SIZE = 7
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei")

_SETTINGS = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "axes.titlesize": FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": MUTED,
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
# Without dates, the same sessions give the same bytes.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
_DRAWING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Picture:
    name: str  # of its files
    section: str
    title: str
    caption: str
    draw: Callable[[], Figure]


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
    with _DRAWING, matplotlib.style.context(["default", {**_SETTINGS, "font.family": _fonts()}]):
        yield


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]


@cache
def _drawable(character: str) -> str:
    """The character, or its code if no font has it: boxes would make two names look alike."""
    plain = FontProperties(style="normal", variant="normal", weight="normal", stretch="normal")
    for name in _fonts():
        plain.set_family(name)
        if font_manager.get_font(font_manager.findfont(plain)).get_char_index(ord(character)):
            return character
    return f"[U+{ord(character):04X}]"


def new_figure(height: float, note: str = "", width: float = WIDTH) -> Figure:
    """A figure with `note` at its foot, where it cannot be parted from the picture."""
    lines = textwrap.wrap(note, int(width * 18))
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


def render(figure: Figure) -> dict[str, bytes]:
    fix_layout(figure)
    files = {}
    for suffix, options in _FORMATS.items():
        content = io.BytesIO()
        figure.savefig(content, format=suffix, **options)
        files[suffix] = content.getvalue()
    return files


def shorten(name: str, longest: int = _LONGEST_LABEL) -> str:
    name = "".join(c if c.isascii() else _drawable(c) for c in text.printable(name).expandtabs(1))
    head = longest // 3
    return name if len(name) <= longest else f"{name[:head]}…{name[head - longest + 1 :]}"


def text_width(label: str) -> float:
    """In points."""
    font = FontProperties(size=FONT_SIZE)
    return text_to_path.get_text_width_height_descent(label, font, ismath=False)[0]


def score_floor(lowest: float, best: float) -> float | None:
    """Where an axis of scores stops, if one model far below 0 would flatten all the others."""
    floor = min(FAR_BELOW, float(f"{2 * best:.1g}"))
    return floor if lowest < floor else None


def floor_note(floor: float | None) -> str:
    return "" if floor is None else f" Scores under {_tick(floor)} are drawn at {_tick(floor)}."


def plain_numbers(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Round numbers, spaced to suit the range, for an axis with a log scale."""
    steps = (1,) if high / low > 1000 else (1, 3) if high / low > 100 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps if high / low > 8 else (1, 1.5, 2, 3, 5, 7)))
    axis.set_minor_locator(NullLocator())
    plain_numbers(axis)


def _tick(value: float) -> str:
    tick = f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value:,.6g}"
    return tick.replace("-", "−")
