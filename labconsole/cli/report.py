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


def energy_flags(command: Command) -> Command:
    net = click.option("--net", is_flag=True, help="Subtract idle power from the energy.")
    alpha = click.option(
        "--alpha",
        type=float,
        default=1.0,
        show_default=True,
        help="Energy is training joules + alpha x inference joules; 10 suits heavy deployment.",
    )
    return alpha(net(command))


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
@energy_flags
@click.option(
    "--tables",
    metavar="A,B",
    multiple=True,
    help="Show and save these tables, such as savings,runs; or all.",
)
@click.option(
    "--figures",
    metavar="A,B",
    multiple=True,
    help="Show and save these figures, such as ranks,scaling; or all.",
)
@click.option(
    "--formats",
    metavar="A,B",
    multiple=True,
    help="Also save tables as tex or md, and figures as pdf or png; or all.",
)
@filter_flags
@advice_flags
def command(
    files: tuple[Path, ...],
    out: Path,
    reference: str | None,
    alpha: float,
    net: bool,
    tables: tuple[str, ...],
    figures: tuple[str, ...],
    formats: tuple[str, ...],
    datasets: tuple[str, ...],
    models: tuple[str, ...],
    **asked: Any,
) -> None:
    """Turn sessions into one HTML page, and print its path.

    The page has the answer, and the sections that the sessions give a reason for. Its first table
    and figure are also saved as CSV and SVG. With --predictions-per-day it holds the answer of
    `labconsole advise` too.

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
            tables=tables,
            figures=figures,
            formats=formats,
            progress=progress,
        )
    click.echo(page)
