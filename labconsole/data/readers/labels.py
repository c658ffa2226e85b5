"""Labels in a file of their own, joined to a table row by row."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from labconsole.data.columns.roles import find_column
from labconsole.data.options import DECIMAL_MARKS, DataOptions
from labconsole.data.readers.arff import is_arff
from labconsole.data.readers.cells import CellSource, read_columns
from labconsole.data.readers.content import unwrap
from labconsole.data.readers.files import open_binary, open_text
from labconsole.data.readers.spelling import Decimals, marks_that_fit
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import (
    Column,
    Progress,
    Role,
    Table,
    as_categories,
    distinct_names,
    folded,
    listed,
    quoted,
    unnamed,
)
from labconsole.errors import LabError
from labconsole.text import plural

_UNNAMED = "label"
_NAME_OF_A_SERIES = "0"  # as pandas saves one that has no name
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
    places = {folded(name): at for at, name in enumerate(table.names)}
    shared = {
        at: places[folded(name)]
        for at, name in enumerate(offered)
        if at != place and folded(name) in places and name != unnamed(at)
    }
    unused = [at for at in range(len(offered)) if at != place and at not in shared]

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        own = dict.fromkeys(shared.values(), Role.FEATURE)
        own |= {at: role for at, role in roles.items() if at != last}
        columns = table.read(own or {0: Role.CATEGORY})
        rows, role = len(next(iter(columns.values()))), roles.get(last, Role.LABEL)
        with _naming_errors(path):
            if isinstance(labels, Table):
                wanted = {at: own[other] for at, other in shared.items()} | {place: role}
                found = labels.read(wanted | dict.fromkeys(unused[:1], Role.CATEGORY))
                table.warnings += labels.warnings
            else:
                found = {place: _listed_labels(labels, rows, role, options, table.warnings)}
            _check_count(len(found[place]), rows)
            for at, other in shared.items():
                _check_order(f"column {quoted(offered[at])}", columns[other], found[at])
            if isinstance(labels, Table):
                ids = found[0] if unused[:1] == [0] and _are_ids(found[0]) else None
                if not shared:
                    _check_ids(table, labels, ids)
                others = [offered[at] for at in unused[ids is not None :]]
                if others and options.target is None:
                    table.warnings.append(
                        f"The labels are the last column of {quoted(path.name)}, and "
                        f"{listed(others)} went unused. Name the right one with --target, or give "
                        "--decimal comma if each line is one number."
                    )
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
    several = bool(bare) and all(map(_SEVERAL_COLUMNS.search, bare))
    if DECIMAL_MARKS.get(options.decimal or "") == "," and all(map(marks_that_fit, sampled)):
        several = False
    if is_arff(text.start) or several:
        indexed = text.start.startswith(",")  # pandas and R give a row index no name
        return open_text(text, replace(plain, header=True, skip_rows=0) if indexed else plain)
    text.survey(1)
    with text.open() as file:
        whole = file.read()
    lines = whole.removesuffix("\n").split("\n")
    if "\n" not in (line := whole.strip()):
        lines = re.split(r"\s*[,;\t]\s*|\s+", re.sub(r"^\[\s*(.*?)\s*\]$", r"\1", line))
    return [re.sub(r"""^(["'])(.*)\1$""", r"\2", line.strip()) for line in lines]


def _listed_labels(
    lines: list[str], rows: int, role: Role, options: DataOptions, warnings: list[str]
) -> Column:
    """Blank lines at the ends are missing labels if the rows need them, and else nothing."""
    filled = [at for at, line in enumerate(lines) if line] or [0]
    cells = lines[filled[0] : filled[-1] + 1]
    cells = lines if len(cells) < rows else cells
    header = len(cells) == rows + 1 and cells.count(cells[0]) == 1
    if len(cells) == rows + 1 and not header and cells[0] == _NAME_OF_A_SERIES:
        header = True
        warnings.append(
            "The labels are one too many, so their first line, '0', was taken for the header that "
            "pandas writes. If it is a label, the table lacks a row."
        )
    batch = [pa.array(cells[header:], pa.string())]

    def locate(place: int, cell: str) -> str:
        return f"Line {lines.index(cell) + 1:,}"

    decimals = Decimals(DECIMAL_MARKS[options.decimal or "point"])
    source = CellSource([_UNNAMED], decimals, lambda: [batch], locate, warnings)
    return read_columns(source, {0: role})[0]


def _check_count(labels: int, rows: int) -> None:
    if labels != rows:
        raise LabError(
            f"It has {plural(labels, 'label')} for {plural(rows, 'row')}. Give one for each "
            "row, and --header or --no-header if the table's first row was misjudged."
        )


def _are_ids(column: Column) -> bool:
    return len(as_categories(column).levels) == len(column)


def _check_ids(table: Table, labels: Table, ids: Column | None) -> None:
    """For files that share no named column. `ids` is the labels' first, if each row's differs."""
    index = ids if labels.names[0] == unnamed(0) else None
    index = labels.read_index() if labels.read_index else index
    ids = ids if index is None else index
    if index is not None and table.read_index:
        _check_order("row index", table.read_index(), index)
    elif ids is not None and (np.diff(as_categories(ids).codes) < 0).any():
        table.warnings.append(
            "The labels' ids are not in order, and the table has none to check them against. "
            "Labels are matched to rows by position."
        )


def _check_order(what: str, in_table: Column, in_labels: Column) -> None:
    first, second = (as_categories(each) for each in (in_table, in_labels))
    if first.levels != second.levels or not np.array_equal(first.codes, second.codes):
        raise LabError(
            f"Its {what} differs from the table's, so its rows are others or in "
            "another order. Sort both files by it."
        )


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise LabError(f"--labels {quoted(path.name)}: {error}") from error
