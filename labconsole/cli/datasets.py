"""`labconsole datasets` shows the catalogue, the OpenML cache, and how a dataset is read."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from labconsole.cli import options
from labconsole.cli.output import print_paragraphs, print_rows, print_table, say_paragraphs
from labconsole.cli.progress import bar
from labconsole.data.describe import describe
from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue
from labconsole.data.sources.names import expand, resolve
from labconsole.errors import LabError
from labconsole.text import plural, printable

if TYPE_CHECKING:
    from labconsole.data.streams.stream import Summary

_CATALOGUE_COLUMNS = (
    "name",
    "task_id",
    "rows",
    "features",
    "classes",
    "segments",
    "cached",
    "note",
)


@click.command("datasets", short_help="List the datasets, fetch them, or look at one.")
@click.argument("names", nargs=-1, metavar="[DATASET]...")
@click.option(
    "--fetch", is_flag=True, help="Cache these OpenML tasks, or all 36, for use with no network."
)
@options.verbose
@options.output_format
@options.data_options
def command(
    names: tuple[str, ...], fetch: bool, verbose: bool, output_format: str, data: DataOptions
) -> None:
    """List the datasets that have a name, or show what is understood of each DATASET.

    DATASET is a path, openml:TASK_ID, a name from the list, or tabzilla for all 36 tasks.
    The list needs no network.
    """
    if fetch:
        _fetch(expand(names or [catalogue.SUITE_NAME]), data, output_format)
    elif names:
        _show([_summary(name, data) for name in expand(names)], output_format)
    elif data != DataOptions():
        raise LabError("The data options say how to read a dataset. Name one, or leave them out.")
    else:
        _list(output_format, verbose)


def _list(output_format: str, verbose: bool) -> None:
    entries = catalogue.entries()
    if verbose or output_format != "table":
        rows = [[getattr(entry, name) for name in _CATALOGUE_COLUMNS] for entry in entries]
        _print(_CATALOGUE_COLUMNS, rows, output_format)
    else:
        rows = [[e.name, e.rows, e.classes or None, _note(e)] for e in entries]
        print_table(("name", "rows", "classes", "note"), rows, fold=3)
    if output_format == "table":
        say_paragraphs(
            "tabzilla names all 36 OpenML tasks, and --fetch caches them. "
            "`labconsole datasets DATASET` shows one, or a file."
        )


def _note(entry: catalogue.Entry) -> str:
    return "; ".join(filter(None, ("cached" if entry.task_id and entry.cached else "", entry.note)))


def _print(columns: Sequence[str], rows: Sequence[Sequence[object]], output_format: str) -> None:
    if output_format == "table":
        rows = [
            [("yes" if cell else "no") if isinstance(cell, bool) else cell for cell in row]
            for row in rows
        ]
    print_rows(columns, rows, output_format)


def _fetch(names: Sequence[str], data: DataOptions, output_format: str) -> None:
    """Go on after a task that fails, but stop at a server that cannot be reached."""
    from labconsole.data.sources.openml_client import Unreachable

    for name in names:
        if resolve(name).task_id is None:
            raise LabError(f"{name!r} is not an OpenML task, so needs no fetching. Leave it out.")
    fetched, failures = [], []
    for name in names:
        try:
            fetched.append(_summary(name, data))
        except LabError as error:
            failures.append(str(error))
            if isinstance(error.__cause__, Unreachable):
                break
    if fetched:
        rows = [
            [
                each.name,
                each.task_id,
                each.rows,
                each.features,
                len(each.class_names),
                len(each.segment_sizes),
                True,
            ]
            for each in fetched
        ]
        _print(_CATALOGUE_COLUMNS[:-1], rows, output_format)
    for failure in failures[:-1]:
        click.echo(failure, err=True)
    if failures:
        tally = f" ({len(fetched)} of {plural(len(names), 'task')} done.)" if len(names) > 1 else ""
        raise LabError(failures[-1] + tally)


def _summary(name: str, data: DataOptions) -> "Summary":
    from labconsole.data.loading import load_stream

    with bar(f"Loading {printable(name)}") as progress:
        return load_stream(name, data, progress).summary


def _show(summaries: Sequence["Summary"], output_format: str) -> None:
    if output_format != "table":
        records = [summary.as_json() for summary in summaries]
        if output_format == "json":
            click.echo(json.dumps(records, indent=2))
            return
        rows = [
            [json.dumps(value) if isinstance(value, tuple) else value for value in record.values()]
            for record in records
        ]
        print_rows(list(records[0]), rows, output_format)
        return
    for place, summary in enumerate(summaries):
        lines = [*describe(summary), f"  Fingerprint  {summary.fingerprint}"]
        print_paragraphs(*(["", *lines] if place else lines))
        say_paragraphs(*(f"Warning: {warning}" for warning in summary.warnings))
