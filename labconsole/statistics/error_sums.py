"""Sums a regressor's errors over the same blocks of rows as `blocks.py` uses.

A block's targets are measured from an origin among them. Sums of the targets themselves would lose
a small spread around a large mean, and would give a constant target a spread of rounding error.
"""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from labconsole.statistics.blocks import MOST_BLOCKS, Floats, block_numbers

SCORES = ("r2", "rmse", "mae")

# A spread below this share of the terms that it is the difference of is rounding error.
_ROUNDING = 1e-12


class Block(NamedTuple):
    rows: int
    origin: float  # the mean of its earliest targets, so that no row's own value is kept
    mean_offset: float  # the mean target, less the origin
    spread: float  # the sum of the targets' squared distances from their mean
    squared_error: float
    absolute_error: float

    def joined(self, later: "Block") -> "Block":
        rows = self.rows + later.rows
        step = (later.origin - self.origin) + (later.mean_offset - self.mean_offset)
        return Block(
            rows,
            self.origin,
            self.mean_offset + step * later.rows / rows,
            self.spread + later.spread + step * step * self.rows * later.rows / rows,
            self.squared_error + later.squared_error,
            self.absolute_error + later.absolute_error,
        )

    def scores(self) -> dict[str, float]:
        """Returns each of SCORES, without the cost of arrays."""
        return {
            "r2": 1 - self.squared_error / self.spread if 0 < self.spread < math.inf else math.nan,
            "rmse": math.sqrt(self.squared_error / self.rows),
            "mae": self.absolute_error / self.rows,
        }


@dataclass(frozen=True, eq=False)
class ErrorSums:
    """Holds the errors and the targets' spread for each block that has scored rows."""

    blocks: dict[int, Block]

    @classmethod
    def of(
        cls,
        targets: ArrayLike,
        predicted: ArrayLike,
        *,
        first_row: int = 0,
        total_rows: int | None = None,
    ) -> "ErrorSums":
        """Sums a test set, or the rows from `first_row` on among `total_rows`."""
        return cls.by_segment(targets, predicted, [np.size(targets)], first_row, total_rows)[0]

    @classmethod
    def by_segment(
        cls,
        targets: ArrayLike,
        predicted: ArrayLike,
        sizes: Sequence[int],
        first_row: int,
        total_rows: int | None,
    ) -> list["ErrorSums"]:
        """Sums each of some consecutive segments."""
        true = np.asarray(targets, np.float64)
        numbers = block_numbers(len(true), first_row, total_rows)
        numbers += MOST_BLOCKS * np.arange(len(sizes)).repeat(sizes)
        numbers, starts, rows = np.unique(numbers, return_index=True, return_counts=True)
        with np.errstate(over="ignore", invalid="ignore"):  # such a score is stored as unknown
            errors = np.abs(np.asarray(predicted, np.float64) - true)
            origins = true[starts]
            origins += np.add.reduceat(true - np.repeat(origins, rows), starts) / rows
            offsets = true - np.repeat(origins, rows)
            means = np.add.reduceat(offsets, starts) / rows
            terms = (np.square(offsets - np.repeat(means, rows)), np.square(errors), errors)
            columns = (rows, origins, means, *(np.add.reduceat(t, starts) for t in terms))
        blocks = map(Block._make, zip(*(column.tolist() for column in columns), strict=True))
        parts = [cls({}) for _ in sizes]
        for number, block in zip(numbers.tolist(), blocks, strict=True):
            parts[number // MOST_BLOCKS].blocks[number % MOST_BLOCKS] = block
        return parts

    @classmethod
    def total(cls, parts: Iterable["ErrorSums"]) -> "ErrorSums":
        """Adds up the sums of several segments."""
        blocks: dict[int, Block] = {}
        for part in parts:
            for number, block in part.blocks.items():
                blocks[number] = blocks[number].joined(block) if number in blocks else block
        return cls(dict(sorted(blocks.items())))

    def to_json(self) -> str:
        blocks = [{"block": number, **block._asdict()} for number, block in self.blocks.items()]
        return json.dumps({"classes": 0, "blocks": blocks}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "ErrorSums":
        """Raises ValueError for text that `to_json` could not have written."""
        try:
            blocks = {
                int(block["block"]): Block(
                    int(block["rows"]), *(float(block[name]) for name in Block._fields[1:])
                )
                for block in json.loads(text)["blocks"]
            }
        except (KeyError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"these are not block sums: {error!r}") from error
        for number, block in blocks.items():
            sums = (block.spread, block.squared_error, block.absolute_error)
            if not (0 <= number < MOST_BLOCKS and 0 < block.rows < 2**53) or min(sums) < 0:
                raise ValueError("block sums with an impossible block")
        return cls(dict(sorted(blocks.items())))

    @property
    def rows(self) -> int:
        return sum(block.rows for block in self.blocks.values())

    @property
    def rows_key(self) -> bytes:
        """The key is equal for two models that were scored on the same rows."""
        return self._columns[:2].tobytes()

    def score(self, key: str, weights: Floats) -> Floats:
        """Returns one of SCORES for each row of `weights`, the counts of the blocks.

        R squared is NaN where the targets do not vary.
        """
        rows, _, _, _, squared_error, absolute_error = self._columns
        with np.errstate(all="ignore"):
            match key:
                case "rmse":
                    return np.sqrt(weights @ squared_error / (weights @ rows))
                case "mae":
                    return weights @ absolute_error / (weights @ rows)
                case "r2":
                    return 1 - weights @ squared_error / self._spread(weights)
        raise ValueError(f"{key} does not follow from a regressor's block sums")

    def scores(self) -> dict[str, float]:
        """Returns each of SCORES over all the rows."""
        if len(self.blocks) == 1:
            return next(iter(self.blocks.values())).scores()
        once = np.ones((1, len(self.blocks)))
        return {key: float(self.score(key, once)[0]) for key in SCORES}

    @cached_property
    def _columns(self) -> Floats:
        return np.array(list(self.blocks.values()), np.float64).reshape(-1, len(Block._fields)).T

    def _spread(self, weights: Floats) -> Floats:
        rows, origins, mean_offsets, spreads = self._columns[:4]
        whole = reduce(Block.joined, self.blocks.values())
        means = (origins - whole.origin) + (mean_offsets - whole.mean_offset)
        squares = weights @ (spreads + rows * means**2)
        spread = squares - (weights @ (rows * means)) ** 2 / (weights @ rows)
        return np.where(spread > _ROUNDING * squares, spread, np.nan)
