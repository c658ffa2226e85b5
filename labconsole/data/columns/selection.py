"""Selects the target, features and groups from a table, as the user's options say."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.columns import targets
from labconsole.data.columns.clock import clock_beside
from labconsole.data.columns.column_signs import (
    EMPTY,
    HOLDS_DATES,
    lone_class_at_an_end,
    reason_to_leave_out,
)
from labconsole.data.columns.dates import respelled
from labconsole.data.columns.roles import Roles, assign_roles
from labconsole.data.columns.targets import Choice, Target
from labconsole.data.columns.times import gaps_in, read_clock
from labconsole.data.encoding.raw_rows import RawColumn
from labconsole.data.encoding.schema import typed_columns
from labconsole.data.options import DataOptions, TimeRules
from labconsole.data.streams.segments import group_ranks
from labconsole.data.streams.temporal import TimeOrder, put_in_time_order
from labconsole.data.table import Categories, Column, Numbers, Role, Table, as_categories
from labconsole.errors import LabError
from labconsole.notices.data import (
    ColumnsLeftOut,
    LoneClass,
    RowsDropped,
)
from labconsole.tasks import Indices, Regression
from labconsole.text import plural, quoted, quoted_list

# A first segment may be short enough for most values of a real category to differ.
_ID_SHARE_OF_FIRST_SEGMENT = 0.9
_ROW_NUMBERS = -1  # This extra column follows the rows as they are dropped and sorted.


@dataclass(frozen=True, eq=False)
class Selection:
    """Its rows are in time order under the temporal protocol, and else in the file's."""

    target: Target
    features: dict[str, Column]
    groups: Indices | None
    left_out: list[str]
    dropped_rows: int
    time_order: TimeOrder | None  # under the temporal protocol
    # Under --preprocess running, these are all the columns that a model may get.
    typed: dict[str, tuple[RawColumn, Column]]
    dropped_parts: frozenset[str]
    file_rows: Indices  # each row's number in the file, from 1

    def fingerprint(self) -> str:
        """Ignores names and spellings, and digits beyond float32, which formats keep unequally."""
        target = self.target
        features = [c for about, c in self.typed.values() if about.used] or self.features.values()
        parts = "".join(sorted(self.dropped_parts))
        digest = hashlib.sha256(f"{len(target.values)} {len(features)}{parts}".encode())
        if target.class_names:
            digest.update(target.values.astype("<i4").data)
        else:
            digest.update(b"regression")
            digest.update(_hashable(target.values))
        for column in features:
            if isinstance(column, Numbers):
                digest.update(b"n")
                digest.update(_hashable(column.values))
            else:
                digest.update(b"c")
                digest.update(column.codes.astype("<i4").data)
        if self.groups is not None:
            digest.update(self.groups.astype("<i4").data)
        if (order := self.time_order) and order.labelled_at and order.timetable:
            digest.update(order.timetable.labelled.astype("<f8").data)
        return digest.hexdigest()[:16]


def _hashable(numbers: NDArray[np.float64]) -> memoryview:
    values = numbers.astype("<f4")
    values += 0  # -0 becomes 0
    values[np.isnan(values)] = np.nan  # and every NaN the same one
    return values.data


def select(table: Table, options: DataOptions) -> Selection:
    """Reads the table, and adds to its `warnings` and `notes` on the way."""
    names = table.names
    roles = assign_roles(table, options)
    columns = table.read(roles.by_place)
    if roles.date_parts:
        columns[roles.date_parts[0]] = roles.times(names, columns)
    dated = roles.segment_by if roles.time is None else roles.time
    if options.date_format and dated is not None:
        columns[dated] = respelled(names[dated], columns[dated], options.date_format)
    if roles.time is None and roles.labelled_at is not None:
        raise LabError("--labelled-at is set against each row's own time. Name that with --time.")
    if roles.time is not None and roles.clock is None and options.time_rules > TimeRules.FIRST:
        roles = replace(roles, clock=clock_beside(names, columns, roles, options))
    columns[_ROW_NUMBERS] = Numbers(np.arange(1.0, len(columns[roles.target]) + 1))
    dropped = _drop_incomplete_rows(table, columns, roles)
    choice = _choose_task(table, columns, roles, dropped)
    columns[roles.target] = targets.typed(columns[roles.target], choice)
    _warn_of_lone_class(table, columns[roles.target], names[roles.target], options)

    groups = time_order = None
    if roles.segment_by is not None and roles.time is None:
        name = names[roles.segment_by]
        groups, how = group_ranks(name, as_categories(columns[roles.segment_by]), options)
        table.notes.append(f"segments follow {quoted(name)}, ordered {how}")
    if options.temporal:
        time_order = put_in_time_order(table, columns, roles, groups, options)
        groups = time_order.groups

    numbers = columns.pop(_ROW_NUMBERS)
    assert isinstance(numbers, Numbers)
    labels = columns[roles.target]
    used = {roles.target, roles.segment_by, roles.time, roles.clock, roles.labelled_at}
    used.update(roles.date_parts)
    candidates = [place for place in sorted(columns) if place not in used]
    features, typed = _features(table, columns, candidates, roles, time_order, options)
    kept = {name for name, (described, _) in typed.items() if described.used} or features
    target = names[roles.target]
    left_out = [name for at, name in enumerate(names) if name not in kept and at not in used]
    if not kept:
        raise LabError(
            f"No column is left as a feature beside the target {quoted(target)}. "
            + (
                f"Keep one of {quoted_list(left_out)} with --keep, or a shorter --drop."
                if left_out
                else "If the columns ran together, give --delimiter."
            )
        )
    return Selection(
        Target.of(target, labels, choice.reason),
        features,
        groups,
        left_out,
        sum(dropped.values()),
        time_order,
        typed,
        roles.dropped_parts,
        numbers.values.astype(np.intp),
    )


def _drop_incomplete_rows(table: Table, columns: dict[int, Column], roles: Roles) -> dict[int, int]:
    """Returns how many were dropped for the gaps in each column."""
    rows = len(columns[roles.target])
    keep, dropped = np.ones(rows, dtype=bool), {}
    for place, flag in (
        (roles.target, "--target"),
        (roles.time, "--time"),
        (roles.clock, "--time"),
        (roles.segment_by, "--segment-by"),
    ):
        if place is None:
            continue
        column, name = columns[place], quoted(table.names[place])
        missing = gaps_in(column)
        if rows and missing.all():
            raise LabError(f"Column {name} is empty. Name another with {flag}.")
        if count := int(np.count_nonzero(missing & keep)):
            dropped[place] = count
        keep &= ~missing
    kept = np.flatnonzero(keep)
    if len(kept) < limits.MIN_ROWS:
        raise LabError(
            f"It has {plural(len(kept), 'usable row')} for the target "
            f"{quoted(table.names[roles.target])}, too few to split. "
            f"Give at least {limits.MIN_ROWS}."
        )
    if len(kept) < rows:
        for place in columns:
            columns[place] = columns[place].take(kept)
    return dropped


def _choose_task(
    table: Table, columns: dict[int, Column], roles: Roles, dropped: dict[int, int]
) -> Choice:
    name, column = table.names[roles.target], columns[roles.target]
    insisted = roles.by_place[roles.target] is Role.CATEGORY
    choice = targets.choose(name, column, roles.task, insisted=insisted)
    regression = choice.task == Regression.name
    lacked = {roles.segment_by: "segment", roles.time: "time", roles.clock: "time"}
    lacked[roles.target] = "usable number" if regression else "label"
    table.warnings += [
        RowsDropped(count, table.names[place], lacked[place]) for place, count in dropped.items()
    ]
    if choice.warning:
        table.warnings.append(choice.warning)
    return choice


def _warn_of_lone_class(table: Table, labels: Column, name: str, options: DataOptions) -> None:
    if isinstance(labels, Categories) and (lone := lone_class_at_an_end(labels)):
        end, level = lone
        if end == "first" and options.header is False and options.labels is None:
            return
        table.warnings.append(LoneClass(name, end, level))


def _features(
    table: Table,
    columns: dict[int, Column],
    candidates: list[int],
    roles: Roles,
    time_order: TimeOrder | None,
    options: DataOptions,
) -> tuple[dict[str, Column], dict[str, tuple[RawColumn, Column]]]:
    """Returns the numbers and categories, and every column with its type."""
    features: dict[str, Column] = {}
    by_reason: dict[str, list[str]] = {}
    running, typed = options.preprocess == "running", {}
    for place in candidates:
        name, column = table.names[place], columns[place]
        if roles.by_place[place] is Role.CATEGORY:
            features[name] = as_categories(column)
        elif reason := _reason_to_leave_out(column, time_order, running=running):
            by_reason.setdefault(reason, []).append(name)
        else:
            features[name] = column
    if running:
        time = None if roles.time is None else table.names[roles.time]
        places = sorted(candidates if roles.time is None else [*candidates, roles.time])
        raw = {table.names[at]: columns[at] for at in places} | features
        dates = by_reason.pop(HOLDS_DATES, [])
        unused = {name for names in by_reason.values() for name in names}
        typed = typed_columns(raw, dates, unused, time, options, joined=roles.clock is not None)
        if time is not None and roles.clock is not None:
            clock, (described, days) = table.names[roles.clock], typed[time]
            assert isinstance(days, Numbers)
            described = replace(described, derived=("hour", *described.derived), clock=clock)
            typed[time] = described, Numbers(days.values + read_clock(clock, columns[roles.clock]))
        if time is not None and roles.date_parts:
            parts = ",".join(table.names[at] for at in roles.date_parts)
            typed[time] = replace(typed[time][0], date_parts=parts), typed[time][1]
        if unread := [name for name in dates if not typed[name][0].used]:
            by_reason["unread dates"] = unread
    for reason, names in by_reason.items():
        why = "empty at first" if reason == EMPTY and time_order and not running else reason
        table.warnings.append(ColumnsLeftOut(tuple(names), why))
    return features, typed


def _reason_to_leave_out(
    column: Column, time_order: TimeOrder | None, *, running: bool
) -> str | None:
    if running:  # Any column can be learnt later, unless no word of it ever comes twice.
        reason = reason_to_leave_out(column)
        if reason == "id" and isinstance(column, Categories):
            repeats = len(column.levels) < np.count_nonzero(column.codes >= 0)
            return None if repeats or any(" " in text for text in column.levels) else reason
        return reason
    if time_order is None:
        return reason_to_leave_out(column)
    first_segment = column.take(np.arange(time_order.sizes[0]))  # later rows must not decide
    return reason_to_leave_out(first_segment, _ID_SHARE_OF_FIRST_SEGMENT)
