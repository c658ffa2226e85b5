"""How many steps and trees a segment gets: fewer as the stream ages, more with many classes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from labconsole.learners.lean.compiled import Indices

_FEWEST_BATCHES = 4  # in an epoch over a short first segment
_MOST_SYNTHETIC = 2048  # rows drawn for a segment; beyond that they recur


class Budget(NamedTuple):
    settings: Mapping[str, Any]
    outputs: int
    age: int  # segments since the budget began
    effort: float = 1  # multiplies the epochs

    def trees(self) -> int:
        share = 0.35 / self.age**0.6 if self.age else 1
        return max(1, round(self.settings["first_trees"] * share * self._pairs() ** 0.3))

    def batches(self, rows: int, rehearsed: int, random: np.random.Generator) -> Indices:
        """Number each step's rows: real ones, and then `rehearsed` batches of synthetic ones."""
        size = self.settings["batch_size"]
        real, rehearsed_rows = min(rows, size), rehearsed * size
        share = max(0.15, 0.6 / self.age**0.5) if self.age else 1
        an_epoch = max(rows / real, 1 if self.age else _FEWEST_BATCHES)
        epochs = self.settings["epochs"] * self.effort
        steps = math.ceil(epochs * share * an_epoch * self._pairs() ** 0.25)
        passes = [random.permutation(rows) for _ in range(math.ceil(steps * real / rows))]
        synthetic = np.arange(steps * rehearsed_rows).reshape(steps, rehearsed_rows) % max(
            _MOST_SYNTHETIC, rows, rehearsed_rows
        )
        order = np.resize(np.concatenate(passes), (steps, real))
        return np.hstack([order, rows + synthetic]).astype(np.uint32)

    def _pairs(self) -> float:
        return max(self.outputs / 2, 1)
