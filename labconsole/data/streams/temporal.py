"""Orders the rows and cuts their segments under the temporal protocol."""

from dataclasses import dataclass

import numpy as np

from labconsole.data.columns.roles import Roles
from labconsole.data.columns.times import TimeKind, Times, clock_set_back, read_times
from labconsole.data.options import DataOptions
from labconsole.data.streams.periods import period_ranks, stray_rows
from labconsole.data.streams.segments import temporal_sizes
from labconsole.data.table import Categories, Column, Table, as_categories
from labconsole.errors import LabError
from labconsole.notices.data import TimesMislead
from labconsole.tasks import Indices
from labconsole.text import plural, quoted


@dataclass(frozen=True, eq=False)
class TimeOrder:
    sizes: tuple[int, ...]
    groups: Indices | None  # each row's segment, unless the segments go by size
    column: str | None = None
    span: tuple[str, ...] = ()
    segment_names: tuple[str, ...] = ()


def put_in_time_order(
    table: Table,
    columns: dict[int, Column],
    roles: Roles,
    groups: Indices | None,
    options: DataOptions,
) -> TimeOrder:
    """Sorts `columns` in place, stably: by --time, or else by the `groups` of --segment-by."""
    rows = len(columns[roles.target])
    if roles.time is None:
        if groups is not None:
            groups = groups[_sort(columns, groups)]
        return TimeOrder(temporal_sizes(rows, groups, options), groups)

    name = table.names[roles.time]
    calendar = options.period is not None
    times = read_times(name, columns[roles.time], options.date_order, calendar=calendar)
    _describe(table, name, times, options)
    times = times.take(_sort(columns, times.instants))
    segment_names: tuple[str, ...] = ()
    if options.period is not None:
        stray = stray_rows(times) if options.preprocess == "running" else 0
        if stray:
            table.notes.append(f"{plural(stray, 'row')} from long before put in the first segment")
        joined = times.take(np.maximum(np.arange(rows), stray))
        groups, segment_names = period_ranks(name, joined, options.period)
    elif roles.segment_by == roles.time:
        groups = np.unique(times.instants, return_inverse=True)[1]
    elif roles.segment_by is not None:
        by = as_categories(columns[roles.segment_by])
        groups = _successive_groups(table.names[roles.segment_by], by, name)
    span = (times.text(0), times.text(rows - 1))
    return TimeOrder(temporal_sizes(rows, groups, options), groups, name, span, segment_names)


def _sort(columns: dict[int, Column], keys: np.ndarray) -> Indices:
    order = np.argsort(keys, kind="stable")
    if (np.diff(order) != 1).any():
        for place in columns:
            columns[place] = columns[place].take(order)
    return order


def _successive_groups(name: str, column: Categories, time: str) -> Indices:
    groups = np.cumsum(np.diff(column.codes, prepend=column.codes[0]) != 0)
    if groups[-1] >= len(column.levels):
        raise LabError(
            f"The values of {quoted(name)} overlap in {quoted(time)}, so they cannot be segments "
            "that follow each other. Give --period or --segment-size instead of --segment-by."
        )
    return groups


def _describe(table: Table, name: str, times: Times, options: DataOptions) -> None:
    """Notes how the column was read, and warns where sorting by it may not give time's order."""
    steps = np.diff(times.instants)
    forward, back, tied = (steps > 0).any(), (steps < 0).any(), (steps == 0).any()
    if times.how:
        table.notes.append(f"{quoted(name)} {times.how}")
    if back:
        table.notes.append("rows sorted by time" if forward else "the file runs newest first")
    if not forward and not back:
        table.warnings.append(TimesMislead(name, "constant"))
    elif not forward and tied and options.period is None and options.segment_by is None:
        table.warnings.append(TimesMislead(name, "ties"))
    elif forward and back and times.kind is TimeKind.TIMES_OF_DAY:
        table.warnings.append(TimesMislead(name, "no dates"))
    elif forward and clock_set_back(times) is not None:
        table.warnings.append(TimesMislead(name, "summer time"))
