"""Decides which rows are held out, in what order the others arrive, and where segments end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.columns import dates
from labconsole.data.options import DataOptions
from labconsole.data.streams.splitting import HELD_OUT_SHARE, holdout_split, segment_sizes
from labconsole.data.table import Categories, level_numbers
from labconsole.errors import LabError
from labconsole.tasks import Classification, Indices, Targets, Task, held_out_rows
from labconsole.text import natural, quoted

_FEWEST_MEAN_ROWS = 3  # a segment, for a column to count as grouping the rows
_FEWEST_STREAM_ROWS = 2  # one to train on and one to validate on
_ADVISED_SEGMENTS = 10


@dataclass(frozen=True, eq=False)
class Arrangement:
    stream_rows: Indices
    test_rows: Indices
    sizes: tuple[int, ...]
    test_segments: NDArray[np.int64]


def arrange(
    labels: Targets,
    order: str,
    size: int | None,
    groups: Indices | None,
    split: int = 0,
    test_size: float = HELD_OUT_SHARE,
    task: Task | type[Task] = Classification,
    twins: Indices | None = None,
) -> Arrangement:
    """Arranges the rows for holdout. `groups` ranks each row's value of --segment-by."""
    if len(labels) - held_out_rows(len(labels), test_size) < _FEWEST_STREAM_ROWS:
        raise LabError(
            f"--test-size {test_size:g} leaves too few of its {len(labels):,} rows to train on. "
            "Give a smaller share."
        )
    stream, test = holdout_split(labels, split, test_size, task, twins)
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
    _check_count(sizes, limits.MAX_SEGMENTS, None if groups is None else "--segment-by")
    last = len(sizes) - 1
    return Arrangement(stream, test, sizes, np.minimum(test_segments, last).astype(np.int64))


def temporal_sizes(
    rows: int, groups: Indices | None, options: DataOptions, times: np.ndarray | None = None
) -> tuple[int, ...]:
    """Returns the segments' sizes for rows in time order, and so in the order of `groups`.

    A cut by size moves to the nearest place at which the `times` change.
    """
    if groups is None:
        sizes, cut_by = segment_sizes(rows, options.segment_size), None
        if times is not None and len(changes := np.flatnonzero(np.diff(times)) + 1):
            nearest = np.searchsorted((changes[:-1] + changes[1:]) / 2, np.cumsum(sizes[:-1]))
            sizes = tuple(np.diff([0, *np.unique(changes[nearest]), rows]).tolist())
    else:
        sizes = tuple(np.bincount(groups).tolist())
        cut_by = "--period" if options.period else "--segment-by"
    if len(sizes) < 2:
        raise LabError(
            f"Its {rows:,} rows make one segment, so no later one is left to predict. Give "
            + ("a shorter --period, or " if options.period else "")
            + f"--segment-size {max(1, rows // _ADVISED_SEGMENTS)}"
            + (f" instead of {cut_by}." if cut_by else ".")
        )
    _check_count(sizes, limits.MAX_TEMPORAL_SEGMENTS, cut_by)
    return sizes


def _check_count(sizes: tuple[int, ...], limit: int, cut_by: str | None) -> None:
    if len(sizes) > limit:
        raise LabError(
            f"{len(sizes):,} segments are over the limit of {limit:,}. Give "
            + ("a longer --period, or " if cut_by == "--period" else "")
            + f"--segment-size {sum(sizes) // limit + 1} or more"
            + (f" instead of {cut_by}." if cut_by else ".")
        )


def group_ranks(name: str, column: Categories, options: DataOptions) -> tuple[Indices, str]:
    """Ranks each row by its value of --segment-by, and describes the order that was used."""
    if not options.temporal and len(column.levels) * _FEWEST_MEAN_ROWS > len(column):
        is_time = dates.is_date(column.levels[0])
        raise LabError(
            f"Column {quoted(name)} has {len(column.levels):,} values in {len(column):,} rows, "
            f"too many to be segments. Give {options.segment_flag} a coarser column, such as a "
            "month, or use " + ("--time with --period instead." if is_time else "--segment-size.")
        )
    keys, how = _sort_keys(name, column, options.date_order)
    rank = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys], dtype=np.intp)[column.codes], how


def _sort_keys(name: str, column: Categories, date_order: str | None) -> tuple[list, str]:
    levels = column.levels
    if moments := dates.read_dates(name, levels, date_order):
        return moments.instants.tolist(), "by date"
    if level_numbers(levels):
        return list(range(len(levels))), "by value"
    if np.count_nonzero(np.diff(column.codes)) == len(levels) - 1:
        return np.unique(column.codes, return_index=True)[1].tolist(), "as in the file"
    if months := dates.month_numbers(levels):
        return months, "by month"
    return [natural(level) for level in levels], "by name"
