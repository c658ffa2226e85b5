"""These functions decide which columns `--preprocess running` keeps, and what it derives."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from labconsole.data import limits
from labconsole.data.columns.dates import read_dates, respelled, without_words
from labconsole.data.columns.times import DAY, TimeKind, read_times
from labconsole.data.encoding.raw_rows import RawColumn, Schema
from labconsole.data.options import DATE_ORDERS, DataOptions
from labconsole.data.table import Categories, Column, Numbers, as_categories, level_numbers
from labconsole.errors import LabError
from labconsole.tasks import Indices
from labconsole.text import quoted

PARTS = ("hour", "weekday", "month", "days", "age", "words")
_FEWEST_ONE_HOT, _MOST_ONE_HOT = 8, 64
_MANY_TEXTS = 32  # Fewer texts are learnt as levels, without their words.
_SAMPLE = 200


def date_values(described: RawColumn, column: Column) -> Numbers:
    """Return the microseconds since 1970 on each cell's own clock, with NaN for a gap."""
    name, order = described.name, described.date_order
    column = as_categories(column)
    if not described.is_time:
        column = without_words(column)
    if described.date_format:
        column = respelled(name, column, described.date_format)
    if not (levels := column.levels):
        return Numbers(np.full(len(column), np.nan))
    if not level_numbers(levels) and (moments := read_dates(name, levels, order, exact=True)):
        local = moments.instants + np.nan_to_num(moments.offsets)
    elif described.is_time:  # It may also hold Unix times, or times of day.
        distinct = Categories(np.arange(len(levels), dtype=np.int32), levels)
        local = read_times(name, distinct, order, calendar=True).local
    else:
        raise LabError(f"Column {quoted(name)} should hold dates, and has {quoted(levels[0])}.")
    return Numbers(np.append(local, np.nan)[column.codes])


def typed_columns(
    columns: Mapping[str, Column],
    dated: Collection[str],
    unused: Collection[str],
    time: str | None,
    options: DataOptions,
    *,
    joined: bool = False,
) -> dict[str, tuple[RawColumn, Column]]:
    """Describe each column and read its dates. Dates that cannot be read are not used."""
    typed = {name: (_plain(name, c, name not in unused), c) for name, c in columns.items()}
    clock_only = False
    if time is not None:
        typed[time] = replace(typed[time][0], used=False), columns[time]
        with suppress(LabError):  # The dates may sort alike whichever of day and month is first.
            calendar = options.period is not None or joined
            kind = read_times(time, columns[time], options.date_order, calendar=calendar).kind
            if kind is not TimeKind.NUMBERS:
                typed[time] = _date(time, columns[time], options.date_order, is_time=True)
                clock_only = kind is TimeKind.TIMES_OF_DAY
        if typed[time][0].kind == "date":
            parts = ("hour",) if clock_only else typed[time][0].derived[:-1]
            described = replace(typed[time][0], derived=parts, date_format=options.date_format)
            typed[time] = described, typed[time][1]
    has_time = time is not None and typed[time][0].kind == "date" and not clock_only
    for name in dated:
        try:
            described, values = _date(name, columns[name], options.date_order, is_time=False)
            typed[name] = replace(described, derived=("age",)) if has_time else described, values
        except LabError:
            typed[name] = _plain(name, columns[name], used=False), columns[name]
    return typed


def sized(
    typed: Mapping[str, tuple[RawColumn, Column]], first_rows: Indices, dropped: Collection[str]
) -> Schema:
    """Fix the matrix's width from the first segment, so that no later row can change it."""
    share = limits.MAX_ONE_HOT_WIDTH // max(1, sum(c.kind == "category" for c, _ in typed.values()))
    schema = []
    for described, column in typed.values():
        if isinstance(column, Numbers):
            if np.isnan(column.values[first_rows]).any():
                described = replace(described, flags_gaps=True)
        elif described.used:
            codes = column.codes[first_rows]
            firsts = codes[np.sort(np.unique(codes, return_index=True)[1])]
            texts = [column.levels[code] for code in firsts[:_SAMPLE].tolist() if code >= 0]
            spaces = sum(len(text.split()) - 1 for text in texts)
            worded = spaces >= len(texts) > min(_MANY_TEXTS, len(codes) / 2)
            room = len(firsts) + min(max(len(firsts), _FEWEST_ONE_HOT - len(firsts)), 8)
            one_hot = min(room, share) if len(firsts) <= _MOST_ONE_HOT else 0
            described = replace(described, one_hot=one_hot, derived=("words",) if worded else ())
        kept = tuple(p for p in described.derived if described.derived_name(p) not in dropped)
        schema.append(described if kept == described.derived else replace(described, derived=kept))
    return tuple(schema)


def _plain(name: str, column: Column, used: bool) -> RawColumn:
    if isinstance(column, Categories):
        return RawColumn(name, "category", used)
    return RawColumn(name, "number", used, decimal=column.decimal, unit=column.unit)


def _date(
    name: str, column: Column, order: str | None, *, is_time: bool
) -> tuple[RawColumn, Numbers]:
    described = RawColumn(name, "date", is_time=is_time, date_order=order)
    dates = date_values(described, column)
    hour = ("hour",) if np.nan_to_num(dates.values % DAY).any() else ()
    # A few new rows may not show whether the day or the month comes first, so that is kept.
    rows, fitting = np.linspace(0, len(column) - 1, _SAMPLE).astype(np.intp), []
    for candidate in () if order else DATE_ORDERS:
        with suppress(LabError):
            read = date_values(replace(described, date_order=candidate), column.take(rows))
            if np.array_equal(read.values, dates.values[rows], equal_nan=True):
                fitting.append(candidate)
    order = fitting[0] if 0 < len(fitting) < len(DATE_ORDERS) else order
    return replace(described, derived=(*hour, "weekday", "month", "days"), date_order=order), dates
