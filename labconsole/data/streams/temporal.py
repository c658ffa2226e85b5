"""Orders the rows and cuts their segments under the temporal protocol."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from labconsole.data.columns.dates import respelled
from labconsole.data.columns.roles import Roles
from labconsole.data.columns.times import (
    DAY,
    TimeKind,
    Times,
    oldest_first,
    read_clock,
    read_times,
    with_repeated_hours,
)
from labconsole.data.options import DataOptions, TimeRules
from labconsole.data.streams.periods import period_ranks, stray_rows
from labconsole.data.streams.segments import temporal_sizes
from labconsole.data.streams.timetable import Timetable, label_times
from labconsole.data.table import Categories, Column, Table, as_categories
from labconsole.errors import LabError
from labconsole.tasks import Indices
from labconsole.text import plural, quoted


@dataclass(frozen=True, eq=False)
class TimeOrder:
    sizes: tuple[int, ...]
    groups: Indices | None  # each row's segment, unless the segments go by size
    column: str | None = None
    span: tuple[str, ...] = ()
    segment_names: tuple[str, ...] = ()
    timetable: Timetable | None = None
    labelled_at: str | None = None


def put_in_time_order(
    table: Table,
    columns: dict[int, Column],
    roles: Roles,
    groups: Indices | None,
    options: DataOptions,
) -> TimeOrder:
    """Sorts `columns` in place: by --time, or else by the `groups` of --segment-by."""
    rows = len(columns[roles.target])
    if roles.time is None:
        if groups is not None:
            groups = groups[_sort(columns, np.argsort(groups, kind="stable"))]
        return TimeOrder(temporal_sizes(rows, groups, options), groups)

    name = ",".join(table.names[at] for at in roles.date_parts or (roles.time,))
    former = options.time_rules == TimeRules.FIRST
    times = dated = _row_times(table, columns, roles, options, calendar=bool(options.period))
    undated = ""
    if not options.period:  # Sorting needs less of a column than counting days does.
        try:
            dated = _row_times(table, columns, roles, options, calendar=True)
        except LabError as error:
            numeric = times.kind is TimeKind.NUMBERS
            undated = f"Column {quoted(name)} holds plain numbers." if numeric else str(error)
            if roles.labelled_at is not None and not numeric:
                raise
    if roles.clock is not None:
        name += f",{table.names[roles.clock]}"
    if not former:
        _check_order(table, name, times)
    if options.time_rules < TimeRules.CURRENT:
        order = _sort(columns, np.argsort(times.instants, kind="stable"))
    else:
        order = _sort(columns, oldest_first(times.instants))
    times, dated = times.take(order), dated.take(order)
    segment_names: tuple[str, ...] = ()
    if options.period is not None:
        stray = stray_rows(times) if options.preprocess == "running" else 0
        if stray:
            table.notes.append(f"{plural(stray, 'row')} from long before put in the first segment")
        dated = times.take(np.maximum(np.arange(rows), stray))
        groups, segment_names = period_ranks(name, dated, options.period)
    elif roles.segment_by == roles.time:
        groups = np.unique(times.instants, return_inverse=True)[1]
    elif roles.segment_by is not None:
        by = as_categories(columns[roles.segment_by])
        groups = _successive_groups(
            table.names[roles.segment_by], by, name, None if former else times
        )
    span = (times.text(0), times.text(rows - 1))
    sizes = temporal_sizes(rows, groups, options, None if former else times.instants)
    labelled = labelled_at = None
    if roles.labelled_at is not None:
        labelled_at, column = table.names[roles.labelled_at], columns[roles.labelled_at]
        if options.date_format:
            with suppress(LabError):  # It may be spelled otherwise than the time is.
                column = respelled(labelled_at, column, options.date_format)
        labelled = label_times(labelled_at, column, dated, options.date_order)
    timetable = replace(
        Timetable.of(dated, sizes, options.period, labelled), undated=undated, times=times
    )
    return TimeOrder(sizes, groups, name, span, segment_names, timetable, labelled_at)


def _row_times(
    table: Table, columns: dict[int, Column], roles: Roles, options: DataOptions, *, calendar: bool
) -> Times:
    assert roles.time is not None
    name, calendar = table.names[roles.time], calendar or roles.clock is not None
    times = read_times(name, columns[roles.time], options.date_order, calendar=calendar)
    if roles.clock is not None:
        if times.kind is not TimeKind.DATES or (times.local % DAY).any():
            raise LabError(
                f"Column {quoted(name)} has times of day itself. "
                "Give --time one column, or DATE,TIME with the date's column first."
            )
        clock = read_clock(table.names[roles.clock], columns[roles.clock])
        times = replace(times, instants=times.instants + clock.astype(np.int64))
    return times if options.time_rules == TimeRules.FIRST else with_repeated_hours(times)


def _sort(columns: dict[int, Column], order: Indices) -> Indices:
    if (np.diff(order) != 1).any():
        for place in columns:
            columns[place] = columns[place].take(order)
    return order


def _successive_groups(name: str, column: Categories, time: str, times: Times | None) -> Indices:
    groups = np.cumsum(np.diff(column.codes, prepend=column.codes[0]) != 0)
    splits_a_time = times is not None and not np.diff(times.instants)[np.diff(groups) > 0].all()
    if groups[-1] >= len(column.levels) or splits_a_time:
        raise LabError(
            f"The values of {quoted(name)} overlap in {quoted(time)}, so they cannot be segments "
            "that follow each other. Give --period or --segment-size instead of --segment-by."
        )
    return groups


def _check_order(table: Table, name: str, times: Times) -> None:
    """Notes how the column was read, and refuses one that cannot give time's order."""
    steps = np.diff(times.instants)
    forward, back = (steps > 0).any(), (steps < 0).any()
    if times.how:
        table.notes.append(f"{quoted(name)} {times.how}")
    if back:
        table.notes.append("rows sorted by time" if forward else "the file runs newest first")
    if not forward and not back:
        fault = "has one value, so no row comes after another"
    elif forward and back and times.kind is TimeKind.TIMES_OF_DAY:
        fault = "has times without dates, so sorting by it would mix the days"
    else:
        return
    raise LabError(
        f"Column {quoted(name)} {fault}. Give --time another column or DATE,TIME, or "
        "--protocol temporal in its place if the file is in time order."
    )
