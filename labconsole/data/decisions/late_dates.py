"""Stops at a date that was written after the outcome, such as when a ticket was closed."""

from contextlib import suppress
from typing import Any

import numpy as np

from labconsole.data.columns.column_signs import holds_dates
from labconsole.data.columns.times import DAY, TimeKind, read_times
from labconsole.data.decisions import date_names
from labconsole.data.decisions.draft import Draft, as_floats, is_named, present_rows
from labconsole.data.encoding.scales import Values
from labconsole.data.options import TimeRules
from labconsole.data.table import Column, Numbers
from labconsole.errors import LabError, Undecided
from labconsole.text import quoted, quoted_list

_FEWEST_ROWS, _SAMPLED_ROWS, _MOST_DATES = 80, 4_000, 12
_LAST_YEAR = 9_999  # Years alone may be those in which houses were built.
_LATE_SHARE = 0.05  # Fewer rows than this may be late by a slip.
# A distance between dates is suspect if it leaves no more than this of the target unexplained.
_UNEXPLAINED, _UNEXPLAINED_WITHOUT_TIME = 0.65, 0.1
_DEVIATIONS = 3  # The newest rows must lack more dates than chance explains.


def ask_about_late_dates(draft: Draft) -> None:
    """A late date is suspect by its name, its gaps, or how well its delay predicts the target."""
    roles, names = draft.roles, draft.names
    rows = present_rows(draft.columns[roles.target])
    rows = rows[:: max(1, len(rows) // _SAMPLED_ROWS)]
    features = draft.features()
    places = [at for at in (roles.time, *draft.kept, *features) if at in draft.columns]
    columns = draft.columns | ({} if roles.time is None else {roles.time: draft.times()})
    days = {
        at: values
        for at in places
        if not is_named(date_names.BIRTH, names[at])
        if (values := days_in(draft, names[at], columns[at].take(rows), at == roles.time))
        is not None
    }
    others = list(days)[:_MOST_DATES]
    starts = [roles.time] if roles.time in days else others
    late = [
        at
        for at in days
        if at in features and not date_names.is_planned(names[at])
        if any(_follows(days[at], days[start]) for start in starts)
        or (
            roles.time not in days
            and date_names.is_outcome(names[at])
            and not date_names.is_edit(names[at])
        )
    ]
    late.sort(key=lambda at: -np.nanmedian(days[at]))
    suspects = [names[at] for at in late if date_names.is_outcome(names[at])]
    if late and not suspects and len(rows) >= _FEWEST_ROWS:
        signs = draft.signs(rows)
        unexplained = _UNEXPLAINED if roles.time in days else _UNEXPLAINED_WITHOUT_TIME
        for at in late:
            spans = {names[o]: Numbers(days[at] - days[o]) for o in others if o != at}
            unwritten = roles.time in days and draft.options.time_rules >= TimeRules.CURRENT
            unwritten = unwritten and _is_yet_unwritten(days[at], days[starts[0]])
            if unwritten or signs.leaking_columns(spans, unexplained):
                suspects.append(names[at])
        if not suspects and roles.time in days:
            kept = quoted_list(names[at] for at in late)
            draft.decide(f"Took {kept} as known in advance. If written later, give --drop.")
    if suspects:
        raise _question(draft, suspects[0])


def days_in(draft: Draft, name: str, column: Column, is_time: bool = False) -> Values | None:
    """Return the days since 1970, with NaN for a gap, or None if the column holds no dates."""
    counted = isinstance(column, Numbers) and is_named(date_names.COUNTS_TIME, name)
    counted = counted and np.fmax.reduce(as_floats(column)) > _LAST_YEAR
    if (is_time or counted or holds_dates(column)) and len(rows := present_rows(column)):
        with suppress(LabError):
            times = read_times(name, column.take(rows), draft.options.date_order, calendar=True)
            if times.kind is TimeKind.DATES:
                days = np.full(len(column), np.nan)
                days[rows] = times.local / DAY
                return days
    return None


def _follows(days: Values, start: Values) -> bool:
    return bool(np.count_nonzero(days > start) > _LATE_SHARE * np.count_nonzero(~np.isnan(days)))


def _is_yet_unwritten(days: Values, start: Values) -> bool:
    """Returns whether the dates stop when the file was saved, and the newest rows lack theirs.

    A planned date is there from the start, so those of the newest rows lie beyond that moment.
    """
    filled, wait = ~np.isnan(days), np.nanmedian(days - start)
    recent = np.nanmax(days) - wait
    waiting = start > recent
    if not 0 < np.count_nonzero(waiting) <= len(days) / 2:
        return False
    usual = np.count_nonzero(waiting) * filled[~waiting].mean()
    # Planned dates thin out towards the last one, also in a column that was given up.
    stops_short = np.count_nonzero(days > recent) > usual / 2
    dated = np.count_nonzero(filled[waiting])
    return bool(stops_short and 0 < dated < usual - _DEVIATIONS * np.sqrt(usual))


def _question(draft: Draft, name: str) -> Undecided:
    options, timed = draft.options, draft.roles.time is not None
    target = quoted(draft.names[draft.roles.target])
    answers: list[tuple[str, dict[str, Any]]] = [
        ("to leave it out", {"drop": (*options.drop, name)}),
        ("if it is known in advance, as a due date is", {"keep": (*options.keep, name)}),
    ]
    if timed and options.labelled_at is None:
        answers.insert(1, ("to leave it out and learn each label then", {"labelled_at": name}))
    if not (timed or options.protocol or options.order or options.test_size):
        answers.append(("if it says when each row came", {"time": name}))
    return Undecided(
        f"The dates in {quoted(name)} seem to have been written once {target} was known, and "
        "would then give it away.",
        *answers,
    )
