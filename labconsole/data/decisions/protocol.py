"""Decides whether the rows are a stream in time, a sorted table or a shuffled one."""

from labconsole.data.checks.columns import holds_dates
from labconsole.data.checks.target_signs import signs_of
from labconsole.data.checks.time_hints import TimeColumn, advised_segment_size, time_column
from labconsole.data.columns import targets
from labconsole.data.columns.targets import Target
from labconsole.data.decisions.draft import Draft, is_named, present_rows
from labconsole.data.options import DataOptions
from labconsole.data.table import Column, Numbers, Role
from labconsole.errors import Undecided
from labconsole.notices.data import DatesIgnored
from labconsole.text import quoted

_ROW_TIME = r"((event|record|log|created) )?(date|time|timestamp|date ?time|ts|when|day)|created at"
_COUNTS_TIME = r"(.* )?(date|time|timestamp|datetime|ts|epoch|year|month|week|day)( .*)?"
_HOLDOUT = "--protocol holdout tests on random rows instead."


def choose_time(draft: Draft) -> None:
    options, segment_by = draft.options, draft.roles.segment_by
    if options.time is None and options.protocol != "holdout":
        time = _likeliest_time(draft)
        if time and segment_by is None and (options.temporal or not _implies_holdout(options)):
            _use(draft, time)
        elif not options.temporal:
            dated = [time.name] if time and time.is_clear else []
            if segment_by is not None and holds_dates(draft.columns[segment_by]):
                dated.append(draft.names[segment_by])
            draft.warnings += map(DatesIgnored, dated[:1])
    cuts = (options.period, options.segment_size, options.segment_by)
    if draft.options.temporal and not any(cuts):
        rows = len(present_rows(draft.columns[draft.roles.target]))
        draft.decide("", segment_size=advised_segment_size(rows))


def _use(draft: Draft, time: TimeColumn) -> None:
    options, name = draft.options, quoted(time.name)
    if time.is_clear or (options.temporal and time.direction < 0):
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


def _likeliest_time(draft: Draft) -> TimeColumn | None:
    times = []
    for at, column in draft.features().items():
        name = draft.names[at]
        counts = isinstance(column, Numbers) and is_named(_COUNTS_TIME, name)
        if (counts or holds_dates(column)) and not is_named(r".*(birth|born|dob).*", name):
            named = is_named(_ROW_TIME, name)
            times.append(time_column(name, column, draft.options.date_order, named=named))
    return max(filter(None, times), key=lambda time: time.likelihood, default=None)


def choose_order(draft: Draft) -> None:
    options, roles = draft.options, draft.roles
    if options.temporal or options.order or options.segment_by is not None:
        return
    name, column = draft.names[roles.target], draft.columns[roles.target]
    signs = signs_of(_as_target(draft, name, column.take(present_rows(column))))
    if signs.is_sorted():
        line = f"The file is sorted by {quoted(name)}, so the rows are shuffled."
        draft.decide(line, order="shuffled")
    elif signs.drifts():
        if not (_implies_holdout(options) or options.protocol):
            cause = f"Neighbouring rows are alike in {quoted(name)}, but no column gives a time."
            raise _time_or_not(cause, {"protocol": "temporal"})
        draft.decide("Neighbouring rows are alike, so the rows are shuffled.", order="shuffled")


def _as_target(draft: Draft, name: str, column: Column) -> Target:
    roles = draft.roles
    insisted = roles.by_place[roles.target] is Role.CATEGORY
    choice = targets.choose(name, column, roles.task, insisted=insisted)
    return Target.of(name, targets.typed(column, choice), choice.reason)


def _implies_holdout(options: DataOptions) -> bool:
    return options.order is not None or options.test_size is not None


def _time_or_not(cause: str, by_time: dict[str, str]) -> Undecided:
    return Undecided(
        cause,
        ("if the rows are in time order, to predict later rows from earlier ones", by_time),
        ("if their order is not time, to test on random rows", {"order": "shuffled"}),
    )
