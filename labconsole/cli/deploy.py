"""`labconsole deploy` makes a folder that predicts and goes on learning."""

from pathlib import Path

import click

from labconsole import text
from labconsole.cli import options
from labconsole.cli.output import print_paragraphs
from labconsole.cli.progress import bar


@click.command("deploy")
@click.argument("session", type=click.Path(path_type=Path, readable=False))
@click.option("--out", required=True, metavar="DIR", help="The new folder.")
@click.option(
    "--model", metavar="VARIANT", help="Which one (the cheapest that ties with the best)."
)
@click.option("--dataset", metavar="NAME", help="Which one, if the session has several.")
@options.trust
def command(
    session: Path,
    out: str,
    model: str | None,
    dataset: str | None,
    allow_import: tuple[str, ...],
    settings: dict[str, str],
) -> None:
    """Make a deployment of a model, as its backtest left it.

    The folder has the model, its policy, and the score and cost that the backtest promised. The
    model is fitted again, so the session's data must be unchanged.

    \b
    labconsole deploy sessions/first.duckdb --out churn
    labconsole deploy sessions/first.duckdb --out churn --model imlp-lean
    """
    from labconsole.deployment.making import deploy

    with bar("Deploying") as progress:
        deployment = deploy(
            session,
            out,
            model=model,
            dataset=dataset,
            allow_import=allow_import,
            settings=settings,
            progress=progress,
        )
    status = deployment.status()
    print_paragraphs(*status.description)
    for line in status.next_steps(out):  # These stay on one line each, to be copied.
        print(text.printable(line))
