"""`labconsole report`: statistics, figures and one HTML page."""

from pathlib import Path

import click

from labconsole.cli.progress import bar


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
    "--datasets",
    "--dataset",
    metavar="A,B",
    multiple=True,
    help="Use only these datasets.",
)
@click.option(
    "--models",
    "--model",
    metavar="A,B",
    multiple=True,
    help="Use only these models, with their variants, or one variant such as 'imlp (window=5)'.",
)
def command(
    files: tuple[Path, ...],
    out: Path,
    reference: str | None,
    alpha: float,
    net: bool,
    datasets: tuple[str, ...],
    models: tuple[str, ...],
) -> None:
    """Turn sessions into tables, figures and one HTML page.

    Tables are written as CSV, Markdown and LaTeX, and figures as SVG, PDF and PNG. The page's
    path is printed.

    \b
    labconsole report sessions/*.duckdb --out report --reference mlp
    """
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
            progress=progress,
        )
    click.echo(page)
