"""`RowSample` keeps a bounded, uniform sample of the stream's rows, for `keep_rows`."""

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features, State


class RowSample:
    """It keeps a row's scaled columns to three digits, its target and its levels' sum."""

    def __init__(self, features: int, width: int, most: int) -> None:
        self.most, self._seen = most, np.zeros((), np.int64)
        self.x = np.zeros((most, features), np.float16)
        self.y, self.levels = np.zeros(most, np.float32), np.zeros((most, width), np.float32)

    def __len__(self) -> int:
        return min(max(int(self._seen), 0), self.most)

    def add(self, x: Features, y: NDArray, levels: Features, random: np.random.Generator) -> None:
        numbers = self._seen + np.arange(len(y))
        places = np.where(numbers < self.most, numbers, random.integers(numbers + 1))
        rows = np.flatnonzero(places < self.most)
        for kept, new in ((self.x, x), (self.y, y), (self.levels, levels)):
            kept[places[rows]] = new[rows]
        self._seen += len(y)

    def draw(self, count: int, random: np.random.Generator) -> tuple[Features, NDArray, Features]:
        """Draw rows. None comes twice unless there are too few."""
        rows = np.resize(random.choice(len(self), min(count, len(self)), replace=False), count)
        return self.x[rows].astype(np.float32), self.y[rows], self.levels[rows]

    def rescale(self, gain: float, shift: float) -> None:
        self.y[:] = gain * self.y + shift
        self.levels *= gain

    def arrays(self) -> State:
        arrays: State = {"seen": self._seen, "x": self.x, "y": self.y, "levels": self.levels}
        return {f"kept_rows.{name}": array for name, array in arrays.items() if self.most}
