"""Draws each column's range of values as braille dots. plotext is too slow for a live trace."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from labconsole.tui.widgets.lines import Span

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_BLANK = 0x2800

Band = tuple[NDArray[np.float64], NDArray[np.float64], str]  # lows, highs, tone


def ceiling(peak: float) -> float:
    """Returns a round number above the peak, so that the scale seldom moves."""
    if peak <= 0:
        return 1.0
    unit = 10.0 ** math.floor(math.log10(peak))
    return unit * next(step for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if step * unit >= peak)


def level(watts: float, columns: int, tone: str) -> Band:
    """Returns a dotted line across the plot."""
    dots = np.where(np.arange(columns) % 4 == 0, watts, np.nan)
    return dots, dots, tone


def draw(bands: Sequence[Band], top: float, width: int, height: int) -> list[list[Span]]:
    """Draws two columns of a band in each cell. A later band's tone wins a shared cell."""
    codes = np.zeros((height, width), np.int64)
    owners = np.zeros((height, width), np.int64)
    dot_rows = np.arange(height * 4 - 1, -1, -1)[:, None]
    for index, (lows, highs, _) in enumerate(bands):
        low, high = (np.rint(np.clip(v / top, 0, 1) * (height * 4 - 1)) for v in (lows, highs))
        # Reach to the column before, so that a step reads as a line. NaN keeps a gap blank.
        reach_down, reach_up = np.append(np.nan, high[:-1] + 1), np.append(np.nan, low[:-1] - 1)
        low = np.where(reach_down < low, reach_down, low)
        high = np.where(reach_up > high, reach_up, high)
        lit = ((dot_rows >= low) & (dot_rows <= high)).reshape(height, 4, width, 2)
        cells = (lit * _DOTS[None, :, None, :]).sum(axis=(1, 3))
        codes |= cells
        owners[cells > 0] = index
    characters = np.where(codes > 0, codes + _BLANK, ord(" ")).astype("<u4")
    lines = []
    for row, row_owners in zip(characters, owners.tolist(), strict=True):
        text, spans, at = row.tobytes().decode("utf-32-le"), [], 0
        for owner, cells_of_owner in groupby(row_owners):
            length = len(list(cells_of_owner))
            spans.append(Span(text[at : at + length], bands[owner][2] if bands else ""))
            at += length
        lines.append(spans)
    return lines
