"""`labconsole advise` names the accurate enough variant that takes the least energy a year."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labconsole import garbage
from labconsole.cli import options
from labconsole.cli.output import print_paragraphs, print_rows, print_text_table
from labconsole.cli.report import advice_flags, filter_flags, given_advice
from labconsole.exits import say
from labconsole.results.options import AdviceOptions, ReportOptions

if TYPE_CHECKING:
    from labconsole.results.advice.advising import Advice

_DETAILS = ("CPU hours", "Training", "Start-up", "Serving")


@click.command("advise")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@advice_flags
@filter_flags
@options.verbose
@options.output_format
@garbage.lasting()
def command(
    files: tuple[Path, ...],
    datasets: tuple[str, ...],
    models: tuple[str, ...],
    verbose: bool,
    output_format: str,
    **asked: Any,
) -> None:
    """Say which variant to deploy, by its energy in a year.

    It ranks the variants by the kWh of the coming year's fits, jobs and predictions, and recommends
    the cheapest that is accurate enough: by default, the cheapest that ties with the best. The runs
    must have been made with --serve.

    \b
    labconsole advise sessions/first.duckdb --at-least 0.85 --predictions-per-day 100000
    labconsole advise sessions/load.duckdb --metric mae --at-most 20 --predictions-per-day 5000
    labconsole advise s.duckdb --current lightgbm --tolerance 0.005 --predictions-per-day 5000
    """
    from labconsole.results.advice.advising import advice_rows, advise
    from labconsole.session.reading.reader import open_sessions

    question = given_advice(asked) or AdviceOptions()
    with open_sessions(list(files)) as sessions:
        answers = advise(sessions, question, ReportOptions(datasets=datasets, models=models))
    if output_format == "table":
        for number, answer in enumerate(answers):
            if number:
                print()
            _print_answer(answer, verbose)
        return
    records = advice_rows(answers)
    print_rows(list(records[0]), [list(record.values()) for record in records], output_format)
    for answer in answers:
        say(f"{answer.title}: {' '.join(answer.sentences)}")
        for assumption in answer.assumptions:
            say(f"Assumed: {assumption}")


def _print_answer(answer: "Advice", verbose: bool) -> None:
    """The recommendation comes last, where a terminal leaves it in view."""
    table, assumptions = answer.table, answer.assumptions
    if not verbose:
        assumptions = [assumption.brief for assumption in answer.assumed if assumption.brief]
        table = table.select([i for i, name in enumerate(table.headings) if name not in _DETAILS])
        table = replace(table, rows=[[c._replace(interval="") for c in row] for row in table.rows])
    print_paragraphs("Assumptions", *(f"- {assumption}" for assumption in assumptions), "")
    print_text_table(table)
    print_paragraphs("", " ".join(answer.sentences))
