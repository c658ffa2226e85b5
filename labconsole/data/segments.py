"""Which rows are held out, in what order the others arrive, and where segments end."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.data import dates, limits
from labconsole.data.splitting import holdout_split, segment_sizes
from labconsole.data.table import Categories, Indices, level_numbers, quoted
from labconsole.errors import LabError

FEWEST_MEAN_ROWS = 3  # a segment, for a column to count as grouping the rows


@dataclass(frozen=True, eq=False)
class Arrangement:
    stream_rows: Indices
    test_rows: Indices
    sizes: tuple[int, ...]
    test_segments: NDArray[np.int64]


def arrange(
    labels: NDArray[np.int64], order: str, size: int | None, groups: Indices | None, split: int = 0
) -> Arrangement:
    """`groups` ranks each row's value of --segment-by, if that is given."""
    stream, test = holdout_split(labels, split)
    if order == "original":
        stream = np.sort(stream)
    if groups is not None:
        stream = stream[np.argsort(groups[stream], kind="stable")]
        present, counts = np.unique(groups[stream], return_counts=True)
        sizes = tuple(counts.tolist())
        test_segments = np.searchsorted(present, groups[test])
    else:
        sizes = segment_sizes(len(stream), size)
        if order == "original":
            places = np.searchsorted(stream, test)
        else:  # the test rows are shuffled too, so even spacing gives each a random place
            places = np.arange(len(test)) * len(stream) // len(test)
        test_segments = np.searchsorted(np.cumsum(sizes), places, side="right")
    if len(sizes) > limits.MAX_SEGMENTS:
        raise LabError(
            f"{len(sizes):,} segments are over the limit of {limits.MAX_SEGMENTS:,}. "
            f"Give --segment-size {len(stream) // limits.MAX_SEGMENTS + 1} or more"
            f"{' instead of --segment-by' if groups is not None else ''}."
        )
    last = len(sizes) - 1
    return Arrangement(stream, test, sizes, np.minimum(test_segments, last).astype(np.int64))


def group_ranks(name: str, column: Categories, date_order: str | None) -> tuple[Indices, str]:
    """Each row's rank by its value of --segment-by, and the order that was used, in words."""
    if len(column.levels) * FEWEST_MEAN_ROWS > len(column):
        raise LabError(
            f"Column {quoted(name)} has {len(column.levels):,} values in {len(column):,} rows, "
            "too many to be segments. Give --segment-by a coarser column, such as a month, "
            "or use --segment-size."
        )
    keys, how = _sort_keys(name, column, date_order)
    rank = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys], dtype=np.intp)[column.codes], how


def _sort_keys(name: str, column: Categories, date_order: str | None) -> tuple[list, str]:
    levels = column.levels
    if moments := dates.read_dates(name, levels, date_order):
        return moments, "by date"
    if level_numbers(levels):
        return list(range(len(levels))), "by value"
    if np.count_nonzero(np.diff(column.codes)) == len(levels) - 1:
        return np.unique(column.codes, return_index=True)[1].tolist(), "as in the file"
    if months := dates.month_numbers(levels):
        return months, "by month"
    return [(_natural(level), level) for level in levels], "by name"


def _natural(text: str) -> tuple[str | int, ...]:
    """Puts batch2 before batch10."""
    parts = re.split(r"(\d{1,18})", text.casefold())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))
