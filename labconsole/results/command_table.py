"""A comparison of commands in words, as `labconsole compare` and the console both give it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from labconsole import text
from labconsole.metrics import ENERGY, TIME
from labconsole.notices.runs import Busy, CommandFailed
from labconsole.power.identity import kind_of
from labconsole.results.command_rows import ComparisonRow
from labconsole.results.table import Column, TextTable, metric_column, tabulate
from labconsole.results.table import legend as flag_legend
from labconsole.session.reading.reader import open_sessions
from labconsole.statistics.intervals import Interval, Verdict

_LARGE_RATIO = 2  # from here a factor is easier to read than a percentage


def warnings_in(path: Path) -> list[str]:
    """Leave out failures and disturbed runs, which are summed up under the table."""
    sql = "FROM warnings WHERE kind <> $1 AND NOT (kind = $2 AND run_id IS NOT NULL)"
    with open_sessions([path], only_for=[sql]) as sessions:
        stored = sessions.query(sql, [CommandFailed.KIND, Busy.KIND]).records()
    return list(dict.fromkeys(warning["message"] for warning in stored))


def legend(rows: Sequence[ComparisonRow], path: Path) -> Iterator[str]:
    """Says which command each number stands for."""
    for number, row in enumerate(rows, start=1):
        named = row.command if row.name.startswith(row.command) else f"{row.name}: {row.command}"
        earlier = f" (from {row.session})" if row.session != str(path) else ""
        yield f"#{number}  {named}{earlier}"


def table(rows: Sequence[ComparisonRow]) -> TextTable:
    """The number of runs is in the subtitle if all commands have the same, to fit 80 columns."""
    numbers = {id(row): f"#{number}" for number, row in enumerate(rows, start=1)}
    same_runs = len({row.runs for row in rows}) == 1
    columns: list[Column[ComparisonRow]] = [
        Column("#", lambda row: numbers[id(row)]),
        Column("runs", lambda row: None if same_runs else row.runs, str),
        metric_column(TIME, lambda row: Interval(row.seconds), _meter),
        metric_column(
            ENERGY,
            lambda row: Interval(row.joules, row.joules_low, row.joules_high),
            _meter,
            lambda row: row.place,
            rows,
        ),
        Column("ratio", _ratio, partial(text.number, digits=4)),
        Column("verdict", lambda row: "failed" if row.error else row.verdict),
    ]
    of_runs = f" of {text.plural(rows[0].runs, 'run')}" if same_runs else ""
    laid_out = tabulate(rows, columns, f"Means{of_runs}, with 95% intervals")
    return replace(laid_out, remarks=list(filter(None, [flag_legend([laid_out])])))


def _meter(row: ComparisonRow) -> tuple[str, str | None]:
    return row.energy_source, row.energy_note


def _ratio(row: ComparisonRow) -> Interval | None:
    is_reference = row.verdict is Verdict.REFERENCE
    return None if is_reference else Interval(row.ratio, row.ratio_low, row.ratio_high)


def findings(rows: Sequence[ComparisonRow]) -> Iterator[str]:
    for number, row in enumerate(rows, start=1):
        if row.error:
            yield f"#{number} failed: {row.error}."
        elif row.doubt:
            yield f"#{number} gets no verdict: {row.doubt.reason}."
        elif number == 1 or row.ratio is None:
            continue
        elif row.ratio_low is None or row.ratio_high is None:
            yield f"#{number} has too few runs with joules to be told from #1."
        elif row.verdict is Verdict.UNCLEAR:
            span = " to ".join(map(_against_first, (row.ratio_low, row.ratio_high)))
            yield f"#{number} cannot be told from #1 ({span}). More rounds narrow that."
        elif row.ratio >= _LARGE_RATIO:
            span = f"{text.number(row.ratio_low)} to {text.number(row.ratio_high)}"
            yield f"#{number} uses {text.number(row.ratio)} times the energy of #1 ({span})."
        else:
            least, most = sorted(abs(end - 1) for end in (row.ratio_low, row.ratio_high))
            span = f"{least:.1%} to {most:.1%}"
            yield f"#{number} uses {_against_first(row.ratio)} energy than #1 ({span})."


def _against_first(ratio: float) -> str:
    if ratio >= _LARGE_RATIO:
        return f"{text.number(ratio)} times as much"
    return f"{abs(ratio - 1):.1%} {'less' if ratio < 1 else 'more'}"


def caveats(rows: Sequence[ComparisonRow], stated_error: str) -> Iterator[str]:
    source = rows[0].energy_source
    if label := kind_of(source).label:
        yield f"Energy is {label.word}, not measured: it is {label.meaning}."
        if rows[0].plausible_joules_low is not None:
            span = map(text.number, (rows[0].plausible_joules_low, rows[0].plausible_joules_high))
            yield (
                f"On a real machine #1 may take {' to '.join(span)} J. "
                "A ratio's interval holds for any such machine."
            )
    elif stated_error:
        yield f"Energy source: {source}. Its own error is not in the intervals: {stated_error}."
    else:
        yield f"Energy source: {source}."
    if disturbed := sum(row.disturbed_runs for row in rows):
        runs = sum(row.runs for row in rows)
        yield f"Other processes disturbed {disturbed} of {runs} runs, which are flagged."
    if notes := dict.fromkeys(row.energy_note for row in rows if row.energy_note):
        yield f"* Some runs were flagged ({'; '.join(notes)}): see `phases`."
