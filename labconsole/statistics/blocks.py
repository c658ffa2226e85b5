"""Sums a classifier's results over fixed blocks of rows, and computes scores from the sums.

A row's block depends only on its position, so all models on one dataset share their blocks and
can be compared block by block (see `bootstrap.py`). No row is kept.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from labconsole.statistics.block_arrays import (
    CALIBRATION_BINS,
    OTHER,
    BlockArrays,
    Floats,
    Integers,
    read_arrays,
)

MOST_BLOCKS = 40
# Calibration error is left out: it sums absolute values, so resampling inflates it.
BOOTSTRAPPED = ("balanced_accuracy", "f1_macro", "log_loss", "accuracy", "brier_score")
SCORES = (*BOOTSTRAPPED, "calibration_error")

_FEWEST_ROWS_A_BLOCK = 5
# With many classes, a block keeps only its commonest confusions as pairs of classes.
_MOST_CONFUSIONS = 200
_MOST_CLASSES = 100_000
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(eq=False)
class _Sums:
    log_loss: float = 0.0
    squared_error: float = 0.0
    # Rows by true and chosen class.
    cells: Counter[tuple[int, int]] = field(default_factory=Counter)
    # For each bin of the top probability: its rows, their probabilities, and those that were right.
    bins: Floats = field(default_factory=lambda: np.zeros((3, CALIBRATION_BINS)))

    def add(self, other: "_Sums") -> None:
        self.log_loss += other.log_loss
        self.squared_error += other.squared_error
        self.cells.update(other.cells)
        self.bins += other.bins

    def trim(self) -> None:
        """Keeps rare confusions only as counts by class, which leaves every score exact."""
        if len(self.cells) <= _MOST_CONFUSIONS:
            return
        mistakes = [cell for cell in self.cells if cell[0] != cell[1] and OTHER not in cell]
        mistakes.sort(key=lambda cell: (-self.cells[cell], cell))
        for true, chosen in mistakes[_MOST_CONFUSIONS:]:
            count = self.cells.pop((true, chosen))
            self.cells[true, OTHER] += count
            self.cells[OTHER, chosen] += count


class _LazyBlocks(Mapping[int, _Sums]):
    """Holds blocks that were read. Scores need only arrays, so a block is built on demand."""

    def __init__(self, arrays: BlockArrays) -> None:
        self.arrays = arrays
        self._places = {number: place for place, number in enumerate(arrays.numbers)}

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[int]:
        return iter(self._places)

    def __getitem__(self, number: int) -> _Sums:
        place, (_, cells, log_loss, squared_error, bins) = self._places[number], self.arrays
        block_cells = cells[cells[:, 0] == place].tolist()
        counts = Counter({(true, chosen): count for _, true, chosen, count in block_cells})
        return _Sums(float(log_loss[place]), float(squared_error[place]), counts, bins[place])


@dataclass(frozen=True, eq=False)
class Totals:
    """Holds the sums as arrays, with one row for each block or segment."""

    true: Floats  # rows by class
    chosen: Floats
    hits: Floats
    log_loss: Floats
    squared_error: Floats
    overconfidence: Floats  # by bin: the top probabilities, less the rows that were right

    def weighted(self, weights: Floats) -> "Totals":
        """Returns a row for each row of `weights`, which says how often each block counts."""
        return Totals(*(weights @ sums for sums in vars(self).values()))

    def score(self, key: str, weights: Floats | None = None) -> Floats:
        """Returns one of SCORES for each row of `weights`, or else once over all the blocks."""
        if weights is None:
            weights = np.ones((1, len(self.true)))
        return self._score(key, weights.__matmul__)

    def score_rows(self, key: str) -> Floats:
        """Returns one of SCORES for each row alone."""
        return self._score(key, np.asarray)

    def followed_by(self, later: "Totals") -> "Totals":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Totals(*map(np.concatenate, pairs))

    def accumulated(self, before: "Totals | None") -> "Totals":
        """Returns the running sums of the rows, which go on from the one row of `before`."""
        rows = before.followed_by(self) if before else self
        return Totals(*(sums.cumsum(axis=0)[-len(self.true) :] for sums in vars(rows).values()))

    @property
    def last(self) -> "Totals":
        return Totals(*(sums[-1:] for sums in vars(self).values()))

    def _score(self, key: str, weigh: Callable[[Floats], Floats]) -> Floats:
        rows = weigh(self.true.sum(axis=1))
        match key:
            case "balanced_accuracy":
                return _mean_share(weigh(self.hits), weigh(self.true))
            case "f1_macro":
                return _mean_share(weigh(2 * self.hits), weigh(self.true + self.chosen))
            case "accuracy":
                return weigh(self.hits.sum(axis=1)) / rows
            case "log_loss":
                return weigh(self.log_loss) / rows
            case "brier_score":  # halved for two classes, as in scikit-learn
                return weigh(self.squared_error) / rows / (2 if self.true.shape[1] == 2 else 1)
            case "calibration_error":
                return np.abs(weigh(self.overconfidence)).sum(axis=1) / rows
        raise ValueError(f"{key} does not follow from block sums")


@dataclass(frozen=True, eq=False)
class BlockSums:
    """Holds confusion counts, losses and calibration bins for each block with scored rows."""

    classes: int
    blocks: Mapping[int, _Sums]

    @classmethod
    def of(
        cls,
        labels: ArrayLike,
        chosen: ArrayLike,
        probabilities: ArrayLike,
        *,
        first_row: int = 0,
        total_rows: int | None = None,
    ) -> "BlockSums":
        """Sums a test set, or the rows from `first_row` on among `total_rows`."""
        true, picked = np.asarray(labels, np.int64), np.asarray(chosen, np.int64)
        answers = np.asarray(probabilities, np.float64)
        numbers = block_numbers(len(true), first_row, total_rows)
        return cls(answers.shape[1], _sum_by_block(numbers, true, picked, answers))

    @classmethod
    def total(cls, parts: Iterable["BlockSums"]) -> "BlockSums":
        """Adds up the sums of several segments."""
        classes, blocks = 0, dict[int, _Sums]()
        for part in parts:
            classes = max(classes, part.classes)
            for number, block in part.blocks.items():
                if number not in blocks:
                    blocks[number] = _Sums()
                blocks[number].add(block)
        for block in blocks.values():
            block.trim()
        return cls(classes, dict(sorted(blocks.items())))

    def to_json(self) -> str:
        blocks = [
            {
                "block": number,
                "log_loss": block.log_loss,
                "squared_error": block.squared_error,
                "confusion": [[*cell, count] for cell, count in sorted(block.cells.items())],
                "calibration": [
                    [place, int(rows), confidence, int(right)]
                    for place, (rows, confidence, right) in enumerate(block.bins.T.tolist())
                    if rows
                ],
            }
            for number, block in self.blocks.items()
        ]
        return json.dumps({"classes": self.classes, "blocks": blocks}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "BlockSums":
        """Raises ValueError for text that `to_json` could not have written."""
        try:
            stored = json.loads(text)
            classes = int(stored["classes"])
            blocks = _LazyBlocks(read_arrays(stored["blocks"], classes))
        except (KeyError, TypeError, IndexError, OverflowError, RecursionError) as error:
            raise ValueError(f"these are not block sums: {error!r}") from error
        if not 0 < classes <= _MOST_CLASSES or not set(blocks) <= set(range(MOST_BLOCKS)):
            raise ValueError("block sums with an impossible number of classes or blocks")
        return cls(classes, blocks)

    @property
    def rows(self) -> int:
        return int(self._arrays.bins[:, 0].sum())

    @property
    def rows_key(self) -> bytes:
        """The key is equal for two models that were scored on the same rows."""
        return self.totals.true.tobytes()

    @cached_property
    def _arrays(self) -> BlockArrays:
        if isinstance(self.blocks, _LazyBlocks):
            return self.blocks.arrays
        numbers = sorted(self.blocks)
        blocks = [self.blocks[number] for number in numbers]
        cells = [
            (row, *cell, n) for row, counts in enumerate(blocks) for cell, n in counts.cells.items()
        ]
        return BlockArrays(
            numbers,
            np.array(cells, np.int64).reshape(-1, 4),
            np.array([block.log_loss for block in blocks]),
            np.array([block.squared_error for block in blocks]),
            np.array([block.bins for block in blocks]).reshape(-1, 3, CALIBRATION_BINS),
        )

    @cached_property
    def totals(self) -> Totals:
        """Arrays with one row for each block, in order."""
        numbers, cells, log_loss, squared_error, bins = self._arrays
        row, actual, picked, count = cells.T
        # OTHER indexes the extra column, which is then cut off.
        true, chosen, hits = np.zeros((3, len(numbers), self.classes + 1))
        np.add.at(true, (row, actual), count)
        np.add.at(chosen, (row, picked), count)
        np.add.at(hits, (row, actual), count * (actual == picked))
        return Totals(
            true[:, :-1],
            chosen[:, :-1],
            hits[:, :-1],
            log_loss,
            squared_error,
            bins[:, 1] - bins[:, 2],
        )

    @cached_property
    def whole(self) -> Totals:
        """Arrays with one row, for all the blocks together."""
        return self.totals.weighted(np.ones((1, len(self.blocks))))

    def score(self, key: str, weights: Floats) -> Floats:
        return self.totals.score(key, weights)

    def scores(self) -> dict[str, float]:
        """Returns each of SCORES over all the rows."""
        return {key: float(self.totals.score(key)[0]) for key in SCORES}

    def confusion(self) -> Counter[tuple[int, int]]:
        """Counts rows by true and chosen class. The chosen class OTHER stands for rare errors."""
        _, true, chosen, rows = self._arrays.cells[self._arrays.cells[:, 1] != OTHER].T
        codes, places = np.unique(true * (self.classes + 1) + chosen - OTHER, return_inverse=True)
        true, shifted = np.divmod(codes, self.classes + 1)
        cells = zip(true.tolist(), (shifted + OTHER).tolist(), strict=True)
        return Counter(
            dict(zip(cells, np.bincount(places, rows).astype(int).tolist(), strict=True))
        )


def block_numbers(rows: int, first_row: int, total_rows: int | None) -> Integers:
    """Returns the block of each of `rows` rows, which start at `first_row` of `total_rows`."""
    total = rows if total_rows is None else total_rows
    if first_row + rows > total:
        raise ValueError(f"{rows} rows from row {first_row} pass the end, {total}")
    count = min(MOST_BLOCKS, max(1, total // _FEWEST_ROWS_A_BLOCK))
    return (first_row + np.arange(rows)) * count // max(total, 1)


def totals_by_segment(
    true: Integers,
    chosen: Integers,
    answers: Floats,
    sizes: Sequence[int],
    first_row: int,
    total_rows: int,
) -> Totals:
    """Returns a row for each of some consecutive segments: the `whole` of its block sums."""
    count, classes, starts = len(sizes), answers.shape[1], np.cumsum([0, *sizes])
    segments = np.arange(count).repeat(sizes)
    log_losses, squares, bins = _losses_and_bins(segments, count, true, answers)

    def by_class(labels: Integers, counted: ArrayLike) -> Floats:
        counts = np.zeros((count, classes))
        np.add.at(counts, (segments, labels), counted)
        return counts

    counts = by_class(true, 1.0), by_class(chosen, 1.0), by_class(true, 1.0 * (true == chosen))
    totals = Totals(*counts, log_losses, squares, bins[1] - bins[2])
    numbers = block_numbers(len(true), first_row, total_rows)
    # A segment that crosses a block's edge is added up block by block, which rounds differently.
    for segment in np.flatnonzero(numbers[starts[:-1]] != numbers[starts[1:] - 1]):
        rows = slice(starts[segment], starts[segment + 1])
        blocks = _sum_by_block(numbers[rows], true[rows], chosen[rows], answers[rows])
        for name, sums in vars(BlockSums(classes, blocks).whole).items():
            vars(totals)[name][segment] = sums[0]
    return totals


def _losses_and_bins(
    groups: Integers, count: int, true: Integers, answers: Floats
) -> tuple[Floats, Floats, Floats]:
    """Sums the log losses, the squared errors and the calibration bins of each group of rows."""
    of_truth = answers[np.arange(len(true)), true]
    log_losses = np.bincount(groups, -np.log(np.clip(of_truth, _EPSILON, 1 - _EPSILON)))
    squares = np.bincount(groups, np.einsum("ij,ij->i", answers, answers) - 2 * of_truth + 1)
    confidence, right = answers.max(axis=1), answers.argmax(axis=1) == true
    places = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    places += groups * CALIBRATION_BINS
    size = count * CALIBRATION_BINS
    bins = np.array([np.bincount(places, w, size) for w in (None, confidence, right)], np.float64)
    return np.asarray(log_losses), np.asarray(squares), bins.reshape(3, count, CALIBRATION_BINS)


def _sum_by_block(
    numbers: Integers, true: Integers, chosen: Integers, answers: Floats
) -> dict[int, _Sums]:
    """`numbers` is each row's block, in rising order."""
    log_losses, squares, bins = _losses_and_bins(numbers, MOST_BLOCKS, true, answers)
    blocks = {
        number: _Sums(float(log_losses[number]), float(squares[number]), bins=bins[:, number])
        for number in bins[0].any(axis=1).nonzero()[0].tolist()
    }
    classes = answers.shape[1]
    codes, counts = np.unique((numbers * classes + true) * classes + chosen, return_counts=True)
    for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
        number, cell = divmod(code, classes * classes)
        blocks[number].cells[divmod(cell, classes)] = count
    for block in blocks.values():
        block.trim()
    return blocks


def _mean_share(parts: Floats, wholes: Floats) -> Floats:
    """Returns the mean over the classes that are present."""
    present = wholes > 0
    # A product with ones sums a short axis several times faster than `sum`.
    ones = np.ones(wholes.shape[1])
    return (parts / (wholes + ~present)) @ ones / (present @ ones)
