"""Keeps ids, the labels' times and copies of the target from becoming features."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.clock import clock_beside
from labconsole.data.columns.column_signs import MANY_LEVELS, holds_dates, reason_to_leave_out
from labconsole.data.columns.times import gaps_in
from labconsole.data.decisions.draft import ID_NAME, Draft, as_floats, is_named, present_rows
from labconsole.data.decisions.late_dates import days_in
from labconsole.data.table import Categories, Column, Numbers, Role
from labconsole.errors import Undecided
from labconsole.text import quoted, quoted_list

_LABEL_TIME = (
    r"(labell?ed|labels?|outcome|target)( (known|arrived|arrival|available|received))?"
    r" ?(at|on|ts|time|date|datetime|timestamp)|label arrival|(date|time) labell?ed"
)
_DISTINCT_SHARE, _MOST_ROWS_AN_ID = 0.9, 5
_REPEATS_BY_CHANCE = 12  # Numbers that should repeat this often, and never do, were handed out.
_SCREENED_ROWS, _FEWEST_RISING_ROWS = 2_000, 100
_FEWEST_ROWS_OF_A_COPY = 30
_SLIPS_IN_A_COPY = 0.002
_FEWEST_MARKED_ROWS, _SLIPS_IN_MARKS = 10, 0.05


def leave_out_label_times(draft: Draft) -> list[str]:
    """Returns the names of the columns that say when each label became known."""
    roles = draft.roles
    named = [
        draft.names[at]
        for at, role in roles.by_place.items()
        if role is Role.FEATURE or (at == roles.target and roles.target_guessed)
        if at not in draft.kept and is_named(_LABEL_TIME, draft.names[at])
    ]
    draft.drop("", named)  # `wait_for_labels` says what becomes of them.
    return named


def wait_for_labels(draft: Draft, named: list[str]) -> None:
    """A stream in time gets its labels when that column says, if both hold dates."""
    time = draft.roles.time
    if len(named) == 1 and time is not None and draft.options.labelled_at is None:
        name = named[0]
        at = draft.names.index(name)
        both = draft.read({time: Role.TIME, at: Role.TIME})[at], draft.times()
        if all(holds_dates(c) or days_in(draft, name, c, True) is not None for c in both):
            line = (
                f"Each label is learnt when {quoted(name)} says, and that column is no feature. "
                "--drop it to learn them at once."
            )
            draft.decide(line, labelled_at=name)
            return
    if named:
        draft.decide(f"Left out {quoted_list(named)}, the time when a label became known.")


def leave_out_ids(draft: Draft) -> None:
    if ids := [
        draft.names[at]
        for at, column in draft.features().items()
        if isinstance(column, Numbers) and _is_id(draft.names[at], column.values)
    ]:
        draft.drop(f"Left out {quoted_list(ids)}: a row counter or an id. --keep keeps one.", ids)
    # A column of text that looks like an id can be kept only as categories.
    roles = draft.roles.by_place
    if texts := [
        draft.names[at]
        for at in sorted(draft.kept)
        if roles.get(at) is Role.FEATURE and reason_to_leave_out(draft.columns[at]) == "id"
    ]:
        draft.decide("", categorical=(*draft.options.categorical, *texts))


def _is_id(name: str, values: NDArray[np.float64]) -> bool:
    if is_named(ID_NAME, name) and (np.diff(values) >= 0).all():  # It may number a few rows each.
        return len(np.unique(values)) > max(2, len(values) / _MOST_ROWS_AN_ID)
    start = values[:_SCREENED_ROWS]
    if start[0] % 1 > 0 or len(np.unique(start)) < _DISTINCT_SHARE * len(start):
        return False
    values = values[~np.isnan(values)]
    distinct, rows = np.unique(values), len(values)
    if (distinct % 1).any() or len(distinct) < _DISTINCT_SHARE * rows:
        return False
    if is_named(ID_NAME, name):
        return True
    repeats_by_chance = rows**2 / 2 / (np.ptp(distinct) + 1)
    evenly_spaced = np.ptp(np.diff(distinct)) == 0
    rising = rows >= _FEWEST_RISING_ROWS and (np.diff(values) > 0).all()
    return len(distinct) == rows and bool(
        evenly_spaced or rising or repeats_by_chance > _REPEATS_BY_CHANCE
    )


def ask_about_copies(draft: Draft) -> None:
    """Stops at a column from which the target can be read off, rather than merely predicted."""
    options, at = draft.options, draft.roles.target
    rows = present_rows(draft.columns[at])
    target = as_floats(draft.columns[at])
    some = rows[:: max(1, len(rows) // _SCREENED_ROWS)]
    parts = [_Rows(some, target), _Rows(rows, target)]
    parts = parts if len(parts[0].counts) > 1 else parts[1:]
    for place, column in draft.features().items():
        for gives_away, how in (
            (_is_copy, "as a copy of it would"),
            (_marks_one_value, "by which of its cells are empty"),
        ):
            if all(gives_away(column, part) for part in parts):
                if draft.roles.time is not None and place == clock_beside(
                    draft.names, draft.columns, draft.roles, options
                ):
                    continue  # The time of day joins the row's date, so it is known in advance.
                name = draft.names[place]
                raise Undecided(
                    f"Column {quoted(name)} gives the target {quoted(draft.names[at])} away, "
                    f"{how}, so every model would look better than it is.",
                    ("to leave it out", {"drop": (*options.drop, name)}),
                    ("if it is known before the target is", {"keep": (*options.keep, name)}),
                )


class _Rows:
    """Holds the targets of some rows, and their ranks once a check asks for them."""

    def __init__(self, places: NDArray[np.intp], targets: NDArray[np.float64]) -> None:
        self.places, self.targets = places, targets[places]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.ranks)

    @cached_property
    def ranks(self) -> NDArray[np.intp]:
        return np.unique(self.targets, return_inverse=True)[1]


def _marks_one_value(column: Column, rows: _Rows) -> bool:
    """Returns whether the column is filled, or empty, in just the rows that have one target."""
    gaps, target = gaps_in(column)[rows.places], rows.targets
    fewer = min(empty := int(np.count_nonzero(gaps)), len(gaps) - empty)
    return fewer >= _FEWEST_MARKED_ROWS and any(
        np.count_nonzero(side != (target == np.median(target[side]))) <= _SLIPS_IN_MARKS * fewer
        for side in (gaps, ~gaps)
    )


def _rises(values: NDArray[Any], y: NDArray[np.intp]) -> bool:
    """Rounding may have made ties, in which the targets may lie in either direction."""
    ordered = y[np.lexsort((y, values))][: np.count_nonzero(values == values)]
    return bool((ordered[1:] >= ordered[:-1]).all())


def _is_copy(column: Column, part: _Rows) -> bool:
    """A gap counts as one more value."""
    rows, y, counts = part.places, part.ranks, part.counts
    values = column.values[rows] if isinstance(column, Numbers) else column.codes[rows]
    if len(rows) < _FEWEST_ROWS_OF_A_COPY:
        return False
    if isinstance(column, Numbers) and len(counts) <= MANY_LEVELS:
        start = {value for value in values[: 2 * len(counts) + 2].tolist() if value == value}
        if len(start) > len(counts) + 1:  # It has too many values, which its first rows show.
            return False
    levels = np.unique(values)
    if isinstance(column, Numbers) and 2 * len(levels) > len(counts) > MANY_LEVELS:
        ends = _FEWEST_ROWS_OF_A_COPY, None  # The first rows rule most columns out.
        if any(all(_rises(values[:end], sign * y[:end]) for end in ends) for sign in (1, -1)):
            return True
    # Categories that each have one target are its subdivisions, such as a patient's name.
    finer = isinstance(column, Categories)
    if len(levels) > len(rows) / 5 or not (finer or 0 <= len(levels) - len(counts) <= 1):
        return False
    if (unusual := len(rows) - counts.max()) < _FEWEST_ROWS_OF_A_COPY / 6:
        return False
    x = np.searchsorted(levels, values)
    pairs, together = np.unique(x * len(counts) + y, return_counts=True)
    commonest = np.zeros(len(levels), dtype=np.intp)
    np.maximum.at(commonest, pairs // len(counts), together)
    return bool(len(rows) - commonest.sum() <= _SLIPS_IN_A_COPY * unusual)
