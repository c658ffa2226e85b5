"""Guesses the options that stream a file in time order, for the user to confirm."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from labconsole.data.checks import time_hints
from labconsole.data.checks.columns import EMPTY, holds_dates, reason_to_leave_out
from labconsole.data.checks.likely_target import likelier_number, likelier_target
from labconsole.data.columns.roles import assign_roles
from labconsole.data.options import DataOptions
from labconsole.data.sources.names import naming_errors, open_table, resolve
from labconsole.data.table import Column, Numbers
from labconsole.errors import LabError


class _TimeColumn(NamedTuple):
    name: str
    in_order: bool
    period: str | None = None
    date_order: str | None = None


def in_time_order(source: str, options: DataOptions) -> DataOptions:
    """Guesses a time column, segments and a target. Without a time, the file's order is used."""
    resolved = resolve(source)
    options = replace(options, protocol="temporal")
    with naming_errors(resolved):
        table = open_table(resolved, options, lambda message, fraction: None)
        columns = table.read(assign_roles(table, options).by_place)
        times = [_as_time(table.names[at], columns[at], options) for at in sorted(columns)]
        # Of several, one that the rows follow, and then one with a calendar.
        time = max(filter(None, times), key=lambda t: (t.in_order, bool(t.period)), default=None)
        if time:
            order = time.date_order or options.date_order
            options = replace(options, time=time.name, period=time.period, date_order=order)
        roles = assign_roles(table, options)
        target = table.names[roles.target]
        if not (rows := len(columns[roles.target])):
            return options  # loading it says what is wrong
        if roles.target_guessed:
            named = likelier_target(table, columns, roles) or likelier_number(table, columns, roles)
            target = named or target
    size = None if options.period else time_hints.advised_segment_size(rows, None)
    return replace(options, target=target, segment_size=size)


def _as_time(name: str, column: Column, options: DataOptions) -> _TimeColumn | None:
    if not len(column) or reason_to_leave_out(column) == EMPTY:
        return None
    counted = isinstance(column, Numbers) and time_hints.counts_time(name, column)
    if counted or holds_dates(column):
        with suppress(LabError):  # numbers need be no dates
            times, orders = time_hints.sampled_times(name, column, options.date_order)
            period = time_hints.advised_period(name, times, len(column))
            in_order = bool(time_hints.direction_of(times.instants))
            return _TimeColumn(name, in_order, period, next(iter(orders), None))
    return _TimeColumn(name, in_order=True) if counted else None
