"""`labconsole predict` prints or writes a deployed model's answers."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from labconsole import garbage
from labconsole.cli import options
from labconsole.cli.output import print_rows
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.files import drafted, made_from


@click.command("predict", short_help="Predict a file's rows with a deployed model.")
@click.argument("folder", metavar="DIR")
@click.argument("file")
@click.option("--out", type=Path, metavar="FILE", help="Write a .csv, .json or .parquet file.")
@click.option("--copy", multiple=True, metavar="COLUMN", help="Copy it, as for an id. Repeatable.")
@options.output_format
@options.trust
@garbage.lasting()
def command(
    folder: str,
    file: str,
    out: Path | None,
    copy: tuple[str, ...],
    output_format: str,
    **trust: Any,
) -> None:
    """Give a deployed model's answers and probabilities for a file's rows.

    The file needs no labels. A column that has gone missing, changed scale or filled with unknown
    values is named.

    \b
    labconsole predict churn today.csv --copy customer --out answers.parquet
    """
    import numpy as np

    from labconsole.data.table import as_categories
    from labconsole.deployment.api import Deployment
    from labconsole.deployment.columns import sentences
    from labconsole.deployment.folder import INDEX

    if out and (output_format := out.suffix.lower()[1:]) not in ("csv", "json", "parquet"):
        raise LabError(f"--out {out} must end in .csv, .json or .parquet.")
    if out and out.exists() and Path(file).exists() and out.samefile(file):
        raise LabError(f"--out would replace {file}, which holds the rows. Give another name.")
    result = Deployment(folder, **trust).predict(file, copy=copy)
    for sentence in sentences(result.problems):
        say(f"Warning: {sentence}")
    columns = {"row": np.arange(1, len(result.answers) + 1), "answer": result.answers}
    if result.probabilities is not None:
        names = (f"probability_{name}" for name in result.classes)
        columns |= dict(zip(names, result.probabilities.T, strict=True))
    for name, column in result.copied.items():
        cells = as_categories(column)
        name = f"{name}_1" if name in columns else name
        columns[name] = np.array([*cells.levels, None], object)[cells.codes]
    if not out:
        return _print(columns, output_format)
    with made_from(file, Path(folder) / INDEX), drafted(out) as written:
        if output_format == "parquet":
            import pyarrow as pa
            import pyarrow.parquet as pq

            return pq.write_table(pa.table(columns), written)
        with redirect_stdout(io.TextIOWrapper(written, "utf-8", newline="")) as stream:
            _print(columns, output_format)
            stream.detach()
    return None


def _print(columns: dict[str, Any], output_format: str) -> None:
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    print_rows(list(columns), rows, output_format)
