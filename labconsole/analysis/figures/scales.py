"""Axes whose ticks are known before they are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from labconsole.analysis.figures import canvas

_MARGIN = 0.05  # of an axis, beyond its figures


@dataclass(frozen=True)
class Scale:
    limits: tuple[float, float]
    ticks: Sequence[float] = ()
    logarithmic: bool = False
    suffix: str = ""

    @classmethod
    def linear(cls, low: float, high: float, bins: int, *, whole: bool = False) -> "Scale":
        span = high - low if high - low > 1e-6 * abs(high) else abs(high) or 1
        low, high = low - _MARGIN * span, high + _MARGIN * span
        ticks = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
        return cls((low, high), [tick for tick in map(float, ticks) if low <= tick <= high])

    @classmethod
    def log(cls, low: float, high: float, most: int) -> "Scale":
        margin = (high / low) ** _MARGIN
        low, high = low / margin, high * margin
        return cls((low, high), canvas.log_steps(low, high, most), logarithmic=True)

    @cached_property
    def labels(self) -> list[str]:
        """With as many decimals each as the finest needs, unless the scale is logarithmic."""
        labels = [canvas.tick_text(round(tick, 15)) for tick in self.ticks]
        places = max((len(label.partition(".")[2]) for label in labels), default=0)
        if places and not self.logarithmic and "e" not in "".join(labels):
            labels = [f"{tick:z,.{places}f}".replace("-", "−") for tick in self.ticks]
        return [label + self.suffix for label in labels]

    @property
    def room(self) -> float:
        """The points that its ticks and labels take beside a panel."""
        return 9 + max(map(canvas.text_width, self.labels), default=0)

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        """How far along the axis the values lie, from 0 to 1."""
        places, ends = np.asarray(values, np.float64), np.array(self.limits)
        if self.logarithmic:
            places, ends = np.log(places), np.log(ends)
        return (places - ends[0]) / (ends[1] - ends[0])
