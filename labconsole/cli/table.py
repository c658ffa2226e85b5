"""`labconsole table`: one LaTeX table for a paper."""

from pathlib import Path
from typing import Any

import click

from labconsole.cli.report import energy_flags, filter_flags


@click.command("table")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--columns",
    metavar="A,B",
    multiple=True,
    help="The metrics, such as log_loss,joules.  [default: the score, energy and time]",
)
@click.option("--by-dataset", is_flag=True, help="Give each dataset a row and each model a column.")
@energy_flags
@filter_flags
def command(files: tuple[Path, ...], columns: tuple[str, ...], **options: Any) -> None:
    """Print a LaTeX table of the results, for a paper.

    It is one bare tabular, which needs the package booktabs. A cell is a mean with its standard
    deviation over the runs. The best figures, and those that tie with them, are bold.

    \b
    labconsole table sessions/*.duckdb --columns log_loss,joules > results.tex
    """
    from labconsole.analysis.api import paper_table

    click.echo(paper_table(files, columns, **options), nl=False)
