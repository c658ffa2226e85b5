"""Joins labels from a separate file to a table, row by row."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from labconsole.data.columns.roles import find_column
from labconsole.data.options import DECIMAL_MARKS, DataOptions
from labconsole.data.readers.arff import is_arff
from labconsole.data.readers.cells import Batch, TextCellTable
from labconsole.data.readers.content import Content
from labconsole.data.readers.files import open_binary, open_text
from labconsole.data.readers.spelling import Decimals, marks_that_fit
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import (
    Column,
    Role,
    Table,
    as_categories,
    distinct_names,
    folded,
    unnamed,
)
from labconsole.errors import LabError
from labconsole.notices.reading import LabelHeaderAssumed
from labconsole.progress import Progress
from labconsole.text import plural, quoted, quoted_list

_SEVERAL_COLUMNS = re.compile(r"[,;\t]|^\{")


class LabelledTable(Table):
    """A table with one more column, its target: --target in the labels' file, or else the last."""

    def __init__(self, table: Table, path: Path, options: DataOptions, progress: Progress) -> None:
        with _naming_errors(path):
            labels, target = _open(path, options, progress), options.target
            self._place = len(labels.names) - 1
            if target is not None:
                self._place = find_column(labels.names, target, "--target")
        if target in table.names:
            raise LabError(
                f"--labels gives the target, but --target names the table's column "
                f"{quoted(target)}. Leave one of them out."
            )
        self._table, self._labels, self._path, self._chosen = table, labels, path, bool(target)
        names = distinct_names([*table.names, target or labels.names[self._place]])
        vars(self).update({field.name: getattr(table, field.name) for field in fields(Table)})
        self.names, self.target, self.task = names, names[-1], None
        self.notes.append(f"labels from {quoted(path.name)}")

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        table, labels, place, last = self._table, self._labels, self._place, len(self.names) - 1
        # A column that both files have, such as an id, shows whether their rows are in one order.
        places = {folded(name): at for at, name in enumerate(table.names)}
        shared = {
            at: places[folded(name)]
            for at, name in enumerate(labels.names)
            if at != place and folded(name) in places and name != unnamed(at)
        }
        unused = [at for at in range(len(labels.names)) if at != place and at not in shared]
        wanted = dict.fromkeys(shared.values(), Role.FEATURE) | dict(roles)
        role = wanted.pop(last, Role.LABEL)
        columns = table.read(wanted or {0: Role.CATEGORY})
        rows = len(next(iter(columns.values())))
        with _naming_errors(self._path):
            if isinstance(labels, _LabelList):
                labels.rows = rows
            wanted = {at: wanted[other] for at, other in shared.items()} | {place: role}
            read = labels.read(wanted | dict.fromkeys(unused[:1], Role.CATEGORY))
            self.warnings += labels.warnings
            if len(read[place]) != rows:
                raise LabError(
                    f"It has {plural(len(read[place]), 'label')} for {plural(rows, 'row')}. Give "
                    "one for each row, and --header or --no-header if the table's first row was "
                    "misjudged."
                )
            for at, other in shared.items():
                _check_order(f"column {quoted(labels.names[at])}", columns[other], read[at])
            has_ids = unused[:1] == [0] and len(as_categories(read[0]).levels) == rows
            if not shared:
                _check_ids(table, labels, read[0] if has_ids else None)
            if (others := [labels.names[at] for at in unused[has_ids:]]) and not self._chosen:
                raise LabError(
                    f"Any of {quoted_list([*others, labels.names[place]])} could be the labels. "
                    "Name one with --target, or give --decimal comma if each line is one number."
                )
        return {at: read[place] if at == last else columns[at] for at in roles}


def _open(path: Path, options: DataOptions, progress: Progress) -> Table:
    content, plain = Content(path), DataOptions(encoding=options.encoding)
    if table := open_binary(content, plain, progress):
        return table
    text = TextFile(content, options.encoding, progress)
    sample = [line for line in text.start.split("\n")[:1_000] if line.strip()]
    bare = [re.sub(r'"[^"]*"', "", line) for line in sample]
    several = len(bare) > 1 and all(map(_SEVERAL_COLUMNS.search, bare))
    if DECIMAL_MARKS.get(options.decimal or "") == "," and all(map(marks_that_fit, sample)):
        several = False
    if not (is_arff(text.start) or several):
        return _LabelList(text, options)
    indexed = text.start.startswith(",")  # pandas and R give a row index no name.
    return open_text(text, replace(plain, header=True, skip_rows=0) if indexed else plain)


class _LabelList(TextCellTable):
    """One label a line, which may hold spaces or be blank, or all labels on one line."""

    rows = 0  # of the table that they belong to

    def __init__(self, text: TextFile, options: DataOptions) -> None:
        super().__init__([options.target or "label"])
        self.decimals = Decimals(DECIMAL_MARKS[options.decimal or "point"])
        lines = list(text.lines())
        if "\n" not in (line := "".join(lines).strip()):
            lines = re.split(r"\s*[,;\t]\s*|\s+", re.sub(r"^\[\s*(.*?)\s*\]$", r"\1", line))
        self._cells = [re.sub(r"""^(["'])(.*)\1$""", r"\2", line.strip()) for line in lines]

    def batches(self) -> Iterator[Batch]:
        """Blank lines at the ends are missing labels only if the rows need them."""
        filled = [at for at, cell in enumerate(self._cells) if cell] or [0]
        start, end = filled[0], filled[-1] + 1
        if end - start < self.rows:
            start, end = 0, len(self._cells)
        if end - start == self.rows + 1 and self._cells[start:end].count(self._cells[start]) == 1:
            start += 1
        elif end - start == self.rows + 1 and self._cells[start] == "0":
            start += 1
            self.warnings.append(LabelHeaderAssumed())
        yield Batch([pa.array(self._cells[start:end], pa.string())], np.arange(start, end) + 1)


def _check_ids(table: Table, labels: Table, ids: Column | None) -> None:
    """Checks files that share no name. `ids` is the labels' first column, if it is unique."""
    index = ids if labels.names[0] == unnamed(0) else None
    index = index if labels.row_index is None else labels.row_index
    ids = ids if index is None else index
    if index is not None and table.row_index is not None:
        _check_order("row index", table.row_index, index)
    elif ids is not None and (np.diff(as_categories(ids).codes) < 0).any():
        raise LabError(
            "Its ids are not in order, and the table has no column of that name to check them by. "
            "Give the ids one name in both files, or remove them if the rows are in one order."
        )


def _check_order(what: str, in_table: Column, in_labels: Column) -> None:
    first, second = as_categories(in_table), as_categories(in_labels)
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
