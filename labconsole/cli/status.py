"""`labconsole status` checks a deployment against its backtest's promise."""

import click

from labconsole.cli import options
from labconsole.cli.output import print_paragraphs, print_rows, print_text_table
from labconsole.exits import Exit, say


@click.command("status", short_help="Check a deployment against its backtest.")
@click.argument("folder", metavar="DIR")
@options.output_format
def command(folder: str, output_format: str) -> int:
    """Set a deployment's promised score and energy beside the realised ones.

    It exits with 3 if the score is surely worse, or if in the last update a column had gone
    missing, changed scale or filled with unknown values.
    """
    from labconsole.deployment.api import Deployment

    status = Deployment(folder).status()
    if output_format == "table":
        print_paragraphs(*status.description, "")
        if status.periods:
            print_text_table(status.table)
            print()
        print_paragraphs(*status.verdict)
    else:
        names = list(status.periods[0]) if status.periods else ["period"]
        print_rows(names, [list(period.values()) for period in status.periods], output_format)
        for line in (*status.description, *status.verdict):
            say(line)
    return Exit.OK if status.ok else Exit.WORSE
