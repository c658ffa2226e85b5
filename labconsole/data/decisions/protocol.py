"""Decides whether the rows are a stream in time, a sorted table or a shuffled one."""

from collections.abc import Iterator

import numpy as np

from labconsole.data.columns.column_signs import holds_dates
from labconsole.data.columns.date_parts import dates_in_parts
from labconsole.data.decisions import date_names
from labconsole.data.decisions.draft import Draft, is_named, present_rows
from labconsole.data.decisions.late_dates import days_in
from labconsole.data.decisions.time_hints import TimeColumn, advised_segment_size, time_column
from labconsole.data.options import DataOptions, TimeRules
from labconsole.data.streams.splitting import SEED
from labconsole.data.table import Column, Numbers
from labconsole.errors import Undecided
from labconsole.notices.data import DatesIgnored
from labconsole.text import quoted

_HOLDOUT = "--protocol holdout tests on random rows instead."
_SAMPLED_ROWS, _STRAYS = 20_000, 0.05


def choose_time(draft: Draft) -> None:
    options, segment_by = draft.options, draft.roles.segment_by
    if options.time is None and options.protocol != "holdout":
        time = _likeliest_time(draft)
        if time and segment_by is None and (options.temporal or not _implies_holdout(options)):
            _use(draft, time)
        elif segment_by is not None and not (options.temporal or _implies_holdout(options)):
            _follow_segments(draft, segment_by, time)
        elif time and time.is_clear and not options.temporal:
            draft.warnings.append(DatesIgnored(time.name))
    cuts = (options.period, options.segment_size, options.segment_by)
    if draft.options.temporal and not any(cuts) and options.time_rules >= TimeRules.CURRENT:
        draft.decide("", segment_size=default_size(draft))


def default_size(draft: Draft) -> int | None:
    """Advises a stream's segment size from its labelled rows and the days that they span."""
    rows, span = present_rows(draft.columns[draft.roles.target]), 0.0
    if draft.roles.time is not None:
        some = draft.times().take(rows[:: max(1, len(rows) // _SAMPLED_ROWS)])
        if (days := days_in(draft, "", some, is_time=True)) is not None:
            # A clock that was never set writes a few dates that lie far from the others.
            span = float(np.ptp(np.nanquantile(days, [_STRAYS, 1 - _STRAYS]))) / (1 - 2 * _STRAYS)
    return advised_segment_size(len(rows), span)


def _follow_segments(draft: Draft, segment_by: int, time: TimeColumn | None) -> None:
    name = quoted(draft.names[segment_by])
    if holds_dates(draft.columns[segment_by]):
        line = f"{name} holds dates, so each segment is predicted before it is learnt. {_HOLDOUT}"
        draft.decide(line, protocol="temporal")
    elif time and time.is_clear:
        raise Undecided(
            f"The rows have a time in {quoted(time.name)}, and the segments go by {name}.",
            ("to predict each segment from the earlier ones", {"protocol": "temporal"}),
            ("to test on random rows, from the past too", {"protocol": "holdout"}),
        )


def _use(draft: Draft, time: TimeColumn) -> None:
    options, name = draft.options, quoted(time.name)
    if time.parts == 2 and time.named and not (time.direction or options.temporal):
        # A year and a month alone may as well be those in which a car was built.
        raise _time_or_not(f"The months in {name} may be the rows' time.", {"time": time.name})
    if time.is_clear or (time.direction < 0 if options.temporal else _drifts_with(draft, time)):
        line = f"The time is {name}, so each segment is predicted before it is learnt."
        draft.decide(
            line if options.temporal else f"{line} {_HOLDOUT}",
            time=time.name,
            date_order=options.date_order or time.date_order,
        )
    elif time.direction and not options.temporal:
        by_time = {"protocol": "temporal"} if time.direction > 0 else {"time": time.name}
        raise _time_or_not(f"The rows are ordered by {name}, which may count time.", by_time)
    elif not time.direction:
        draft.warnings.append(DatesIgnored(time.name))


def _drifts_with(draft: Draft, time: TimeColumn) -> bool:
    """Returns whether rows of close dates have like targets, which a holdout would flatter."""
    column = time.column
    if time.direction or (days := days_in(draft, time.name, column)) is None:
        return False
    rows = np.intersect1d(present_rows(draft.columns[draft.roles.target]), present_rows(column))
    rows = np.random.default_rng(SEED).permutation(rows)  # The file may be sorted by its target.
    return draft.signs(rows[np.argsort(days[rows], kind="stable")]).drifts()


def _likeliest_time(draft: Draft) -> TimeColumn | None:
    times = []
    for name, meaning, column in _candidates(draft):
        counts = isinstance(column, Numbers) and is_named(date_names.COUNTS_TIME, meaning)
        if (counts or holds_dates(column)) and not is_named(date_names.BIRTH, meaning):
            named = is_named(date_names.ROW_TIME, meaning)
            time = time_column(name, column, draft.options.date_order, named=named)
            if time and (time.agreement == 1 or not date_names.is_outcome(name)):
                times.append(time._replace(parts=0 if name == meaning else name.count(",") + 1))
    # An export may be sorted by when each case was closed, though it began earlier.
    return max(
        times,
        key=lambda t: (
            t.is_clear,
            not date_names.is_outcome(t.name),
            bool(t.direction),
            not t.parts,
            t.agreement,
            t.named,
        ),
        default=None,
    )


def _candidates(draft: Draft) -> Iterator[tuple[str, str, Column]]:
    """Yields each feature and each joined date, with its name and the name that it is judged by."""
    features = draft.features()
    for at, column in features.items():
        yield draft.names[at], draft.names[at], column
    if draft.options.time_rules >= TimeRules.CURRENT:
        for meaning, places, dates in dates_in_parts(draft.names, features):
            yield ",".join(draft.names[at] for at in places), meaning, dates


def choose_order(draft: Draft) -> None:
    options, roles = draft.options, draft.roles
    if options.temporal or options.order or options.segment_by is not None:
        return
    name, column = draft.names[roles.target], draft.columns[roles.target]
    signs = draft.signs(present_rows(column))
    if signs.is_sorted():
        line = f"The file is sorted by {quoted(name)}, so the rows are shuffled."
        draft.decide(line, order="shuffled")
    elif signs.drifts():
        if not (_implies_holdout(options) or options.protocol):
            cause = f"Neighbouring rows are alike in {quoted(name)}, but no column gives a time."
            raise _time_or_not(cause, {"protocol": "temporal"})
        draft.decide("Neighbouring rows are alike, so the rows are shuffled.", order="shuffled")


def _implies_holdout(options: DataOptions) -> bool:
    return options.order is not None or options.test_size is not None


def _time_or_not(cause: str, by_time: dict[str, str]) -> Undecided:
    return Undecided(
        cause,
        ("if the rows are in time order, to predict later rows from earlier ones", by_time),
        ("if their order is not time, to test on random rows", {"order": "shuffled"}),
    )
