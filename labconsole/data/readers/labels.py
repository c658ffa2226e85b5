"""Labels in a file of their own, joined to a table row by row."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from labconsole.data.options import DataOptions
from labconsole.data.readers.arff import is_arff
from labconsole.data.readers.cells import CellSource, read_columns
from labconsole.data.readers.content import unwrap
from labconsole.data.readers.files import open_binary, open_text
from labconsole.data.readers.spelling import Decimals
from labconsole.data.readers.text_file import TextFile
from labconsole.data.roles import find_column
from labconsole.data.table import (
    Column,
    Progress,
    Role,
    Table,
    as_categories,
    distinct_names,
    quoted,
    unnamed,
)
from labconsole.errors import LabError
from labconsole.text import plural

_UNNAMED = "label"
_SEVERAL_COLUMNS = re.compile(r"[,;\t]|^\{")


def with_labels(table: Table, path: Path, options: DataOptions, progress: Progress) -> Table:
    """`table` with one more column, its target: --target in the labels' file, or else the last."""
    with _naming_errors(path):
        labels = _open(path, options, progress)
        offered = labels.names if isinstance(labels, Table) else [options.target or _UNNAMED]
        place = len(offered) - 1
        if options.target is not None:
            place = find_column(offered, options.target, "--target")
    if options.target in table.names:
        raise LabError(
            f"--labels gives the target, but --target names the table's own column "
            f"{quoted(offered[place])}. Leave one of them out."
        )
    names = distinct_names([*table.names, options.target or offered[place]])
    last = len(table.names)
    # A column that both files have, such as an id, shows whether their rows are in one order.
    shared = {
        at: table.names.index(name)
        for at, name in enumerate(offered)
        if at != place and name in table.names and name != unnamed(at)
    }

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        own = dict.fromkeys(shared.values(), Role.FEATURE)
        own |= {at: role for at, role in roles.items() if at != last}
        columns = table.read(own or {0: Role.CATEGORY})
        rows, role = len(next(iter(columns.values()))), roles.get(last, Role.LABEL)
        with _naming_errors(path):
            if isinstance(labels, Table):
                found = labels.read(
                    {at: own[other] for at, other in shared.items()} | {place: role}
                )
                table.warnings += labels.warnings
            else:
                found = {place: _listed_labels(labels, rows, role, table.warnings)}
            _check_count(len(found[place]), rows)
            for at, other in shared.items():
                _check_order(offered[at], columns[other], found[at])
        return {at: found[place] if at == last else columns[at] for at in roles}

    table.notes.append(f"labels from {quoted(path.name)}")
    return replace(table, names=names, read=read, target=names[-1], task=None)


def _open(path: Path, options: DataOptions, progress: Progress) -> Table | list[str]:
    """A table, or else one label a line, which may then hold spaces or be blank."""
    content, plain = unwrap(path), DataOptions(encoding=options.encoding)
    if table := open_binary(content, plain, progress):
        return table
    text = TextFile(content, options.encoding, progress)
    sampled = [line for line in text.start.splitlines()[:-1] if line.strip()]
    bare = [re.sub(r'"[^"]*"', "", line) for line in sampled]
    if is_arff(text.start) or (bare and all(map(_SEVERAL_COLUMNS.search, bare))):
        return open_text(text, plain)
    text.survey(1)
    with text.open() as file:
        lines = file.read().strip("\n").split("\n")
    if len(lines) == 1:
        lines = re.split(r"\s*[,;\t]\s*|\s+", lines[0].strip())
    return [re.sub(r"""^(["'])(.*)\1$""", r"\2", line.strip()) for line in lines]


def _listed_labels(cells: list[str], rows: int, role: Role, warnings: list[str]) -> Column:
    """A first cell that is one too many, and occurs only there, is a header."""
    header = len(cells) == rows + 1 and cells.count(cells[0]) == 1
    batch = [pa.array(cells[header:], pa.string())]

    def locate(place: int, cell: str) -> str:
        return f"Line {cells.index(cell) + 1:,}"

    source = CellSource([_UNNAMED], Decimals("."), lambda: [batch], locate, warnings)
    return read_columns(source, {0: role})[0]


def _check_count(labels: int, rows: int) -> None:
    if labels != rows:
        raise LabError(
            f"It has {plural(labels, 'label')} for {plural(rows, 'row')}. Give one for each "
            "row, and --header or --no-header if the table's first row was misjudged."
        )


def _check_order(name: str, in_table: Column, in_labels: Column) -> None:
    first, second = (as_categories(each) for each in (in_table, in_labels))
    if first.levels != second.levels or not np.array_equal(first.codes, second.codes):
        raise LabError(
            f"Its column {quoted(name)} differs from the table's, so its rows are others or in "
            "another order. Sort both files by that column."
        )


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise LabError(f"--labels {quoted(path.name)}: {error}") from error
