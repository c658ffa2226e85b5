"""What `labconsole compare` prints."""

from collections.abc import Sequence

from labconsole import text
from labconsole.cli.output import print_paragraphs, print_rows, print_text_table, say_paragraphs
from labconsole.exits import say
from labconsole.experiment.recording.recording import Recording
from labconsole.results import command_table
from labconsole.results.command_rows import ComparisonRow


def print_comparison(
    rows: Sequence[ComparisonRow], recording: Recording, output_format: str
) -> None:
    """Prints the rows on stdout. The notes follow a table, or go to stderr beside CSV or JSON."""
    say(f"Recorded to {recording.path}")
    say_paragraphs(*(f"Warning: {each}" for each in command_table.warnings_in(recording.path)))
    caveats = list(command_table.caveats(rows, recording.meter.stated_error))
    findings = list(command_table.findings(rows))
    if output_format != "table":
        print_rows(ComparisonRow._fields, rows, output_format)
        say_paragraphs(*caveats, *findings)
        return
    for line in command_table.legend(rows, recording.path):
        print(text.printable(line))
    print()
    table = command_table.table(rows)
    print_text_table(table)
    print_paragraphs("", *table.remarks, *caveats, *(["", *findings] if findings else []))


def costlier_rows(rows: Sequence[ComparisonRow], margin: float) -> list[ComparisonRow]:
    """Returns and names the rows that are surely above the margin, and names the undecided ones."""
    costlier = []
    for row in rows[1:]:
        if row.ratio_low is None or row.ratio_high is None:
            continue
        if row.ratio_low > 1 + margin:
            costlier.append(row)
            say(f"{row.name} is surely costlier by more than {margin * 100:g}%.")
        elif row.ratio_high > 1 + margin and not row.doubt:
            say(
                f"{row.name} may be costlier by more than {margin * 100:g}%. "
                "More rounds would tell."
            )
    return costlier
