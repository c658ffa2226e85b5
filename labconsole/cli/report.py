"""`labconsole report`: statistics, figures and one HTML page."""

import gc
from pathlib import Path
from typing import Any

import click

from labconsole.cli.options import Command, flag_of
from labconsole.cli.progress import bar
from labconsole.options import declared_by
from labconsole.results.options import AdviceOptions


def filter_flags(command: Command) -> Command:
    models = "Use only these models, with their variants, or one variant such as 'imlp (window=5)'."
    for name, described in (("--models", models), ("--datasets", "Use only these datasets.")):
        command = click.option(name, metavar="A,B", multiple=True, help=described)(command)
    return command


def advice_flags(command: Command) -> Command:
    for option in reversed(declared_by(AdviceOptions)):
        command = flag_of(option)(command)
    return command


def given_advice(values: dict[str, Any]) -> AdviceOptions | None:
    """None if no flag of `advice_flags` was typed."""
    given = {name: value for name, value in values.items() if value is not None}
    return AdviceOptions(**given) if given else None


@click.command("report")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(path_type=Path, readable=False),
    help="The folder to write in. An earlier report there is replaced; other files stay.",
)
@click.option(
    "--reference",
    metavar="MODEL",
    help="The model that wins, savings and break-even are against.  [default: imlp, if it ran]",
)
@click.option(
    "--alpha",
    type=float,
    default=1.0,
    show_default=True,
    help="Energy is training joules + alpha x inference joules; 10 suits heavy deployment.",
)
@click.option("--net", is_flag=True, help="Subtract idle power from the energy.")
@click.option(
    "--figures",
    metavar="A,B",
    multiple=True,
    help="Draw these figures besides the main ones, such as ranks,scaling; or all.",
)
@click.option("--formats", metavar="pdf,png", multiple=True, help="Save the figures in these too.")
@filter_flags
@advice_flags
def command(
    files: tuple[Path, ...],
    out: Path,
    reference: str | None,
    alpha: float,
    net: bool,
    figures: tuple[str, ...],
    formats: tuple[str, ...],
    datasets: tuple[str, ...],
    models: tuple[str, ...],
    **asked: Any,
) -> None:
    """Turn sessions into tables, figures and one HTML page.

    Tables are written as CSV, Markdown and LaTeX, and figures as SVG. The page's path is
    printed. With --predictions-per-day it also holds the answer of `labconsole advise`.

    \b
    labconsole report sessions/*.duckdb --out report --reference mlp
    """
    # A report makes millions of lasting objects, which frequent collections would walk again.
    gc.set_threshold(50_000)
    with bar("Report") as progress:
        from labconsole.analysis.api import write_report

        page = write_report(
            files,
            out,
            reference=reference,
            alpha=alpha,
            net=net,
            datasets=datasets,
            models=models,
            metric=asked["metric"],
            intensity=asked["intensity"],
            advice=given_advice(asked | {"metric": None, "intensity": None})
            and given_advice(asked),
            figures=figures,
            formats=formats,
            progress=progress,
        )
    click.echo(page)
