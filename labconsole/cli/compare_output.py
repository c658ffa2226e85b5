"""What `labconsole compare` prints."""

from collections.abc import Iterator, Sequence

from labconsole import text
from labconsole.cli.exits import say
from labconsole.cli.output import print_rows, print_table
from labconsole.experiment.measuring.rows import ComparisonRow
from labconsole.experiment.measuring.session import MeasuringSession
from labconsole.power.identity import format_joules, kind_of
from labconsole.session.reader import open_sessions
from labconsole.statistics.intervals import Verdict

_HEADINGS = ("#", "runs", "time", "energy", "95% interval", "ratio", "95% interval", "verdict")
# Failures and disturbed runs are summed up under the table.
_WARNINGS = """
SELECT message FROM warnings
WHERE kind <> 'failed' AND NOT (kind = 'busy' AND run_id IS NOT NULL)
GROUP BY message ORDER BY min(t)
"""


def print_comparison(
    rows: Sequence[ComparisonRow], recording: MeasuringSession, output_format: str
) -> None:
    """The rows on stdout. Notes follow a table there, and go to stderr beside CSV or JSON."""
    say(f"Recorded to {recording.path}")
    with open_sessions([recording.path], only_for=[_WARNINGS]) as sessions:
        warnings = sessions.query(_WARNINGS).rows
    for (message,) in warnings:
        say(f"Warning: {message}")
    notes = [*_findings(rows), *_caveats(rows, recording.meter.stated_error)]
    if output_format != "table":
        print_rows(ComparisonRow._fields, rows, output_format)
        for note in notes:
            say(note)
        return
    for number, row in enumerate(rows, start=1):
        named = row.command if row.name.startswith(row.command) else f"{row.name}: {row.command}"
        earlier = f" (from {row.session})" if row.session != str(recording.path) else ""
        print(text.printable(f"#{number}  {named}{earlier}"))
    print()
    print_table(_HEADINGS, map(_cells, range(1, len(rows) + 1), rows), right=range(1, 7))
    for note in ("", *notes):
        print(text.printable(note))


def dearer_rows(rows: Sequence[ComparisonRow], margin: float) -> list[ComparisonRow]:
    """Those whose whole interval is above the margin. It says which, and which are undecided."""
    dearer = []
    for row in rows[1:]:
        if row.ratio_low is None or row.ratio_high is None:
            continue
        if row.ratio_low > 1 + margin:
            dearer.append(row)
            say(f"{row.name} is surely dearer by more than {margin * 100:g}%.")
        elif row.ratio_high > 1 + margin:
            say(f"{row.name} may be dearer by more than {margin * 100:g}%. More rounds would tell.")
    return dearer


def _cells(number: int, row: ComparisonRow) -> tuple[str, ...]:
    is_reference = row.verdict is Verdict.REFERENCE
    return (
        f"#{number}",
        str(row.runs),
        text.duration(row.seconds),
        format_joules(row.joules, row.energy_source, row.energy_note),
        _span(row.joules_low, row.joules_high, 3),
        "" if is_reference else text.number(row.ratio, 4),
        "" if is_reference else _span(row.ratio_low, row.ratio_high, 4),
        "failed" if row.error else row.verdict,
    )


def _span(low: float | None, high: float | None, digits: int) -> str:
    if low is None or high is None:
        return text.UNKNOWN
    return f"{text.number(low, digits)} to {text.number(high, digits)}"


def _findings(rows: Sequence[ComparisonRow]) -> Iterator[str]:
    for number, row in enumerate(rows, start=1):
        if row.error:
            yield f"#{number} failed: {row.error}."
        elif number == 1 or row.ratio is None:
            continue
        elif row.ratio_low is None or row.ratio_high is None:
            yield f"#{number} has too few runs with joules to be told from #1."
        else:
            span = f"{row.ratio_low - 1:+.1%} to {row.ratio_high - 1:+.1%}"
            if row.verdict is Verdict.UNCLEAR:
                yield f"#{number} cannot be told from #1 ({span}). More rounds narrow that."
            else:
                way = "less" if row.verdict is Verdict.LOWER else "more"
                yield f"#{number} uses {abs(row.ratio - 1):.1%} {way} energy than #1 ({span})."


def _caveats(rows: Sequence[ComparisonRow], stated_error: str) -> Iterator[str]:
    source = rows[0].energy_source
    if label := kind_of(source).label:
        yield f"Energy is {label.word}, not measured: it is {label.meaning}."
    elif stated_error:
        yield f"Energy source: {source}. Its own error is not in the intervals: {stated_error}."
    else:
        yield f"Energy source: {source}."
    if disturbed := sum(row.disturbed_runs for row in rows):
        runs = sum(row.runs for row in rows)
        yield f"Other processes disturbed {disturbed} of {runs} runs, which are marked and counted."
    if marks := {mark for row in rows if row.energy_note for mark in row.energy_note.split(", ")}:
        yield f"* Some runs were marked ({', '.join(sorted(marks))}): see `phases`."
