"""Reads a folder of files as one table, in the order of their names."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labconsole.data.file_names import table_files, table_name
from labconsole.data.options import DataOptions
from labconsole.data.readers.cells import Batch, TextCellTable
from labconsole.data.readers.layout import LaidOutTable
from labconsole.data.readers.layout_search import NoRows
from labconsole.data.readers.parquet import ParquetTable
from labconsole.data.table import Column, Role, Table, as_categories, folded
from labconsole.errors import LabError
from labconsole.progress import Progress
from labconsole.text import natural, plural, quoted, quoted_list

_FILE_COLUMN = "file"
_DATE_IN_PATH = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?([01]\d)[-_./]?([0-3]\d)(?!\d)")


class _File(NamedTuple):
    name: str
    table: Table
    places: dict[str, int]  # These are its columns, by their folded names.
    constants: dict[str, str]  # Its path gives these columns.


def open_folder(
    folder: Path,
    options: DataOptions,
    progress: Progress,
    open_file: Callable[[Path, Table | None], Table],
) -> Table:
    files: list[_File] = []
    names: dict[str, str] = {}
    dropped = {folded(name) for entry in options.drop for name in (entry, *entry.split(","))}
    for path in sorted(table_files(folder), key=lambda path: natural(path.as_posix())):
        relative = path.relative_to(folder)
        with _naming_errors(str(relative)):
            try:
                table = open_file(path, files[-1].table if files else None)
            except NoRows:  # Nothing happened on that day.
                continue
        places = {folded(name): at for at, name in enumerate(table.names)}
        if len(places) < len(table.names):
            places = {name: at for at, name in enumerate(table.names)}
        constants = {k: v for k, v in _constants(relative, options) if folded(k) not in places}
        present = {folded(key): key for key in constants} | {
            key: table.names[at] for key, at in places.items()
        }
        if lacking := [names[key] for key in names if key not in present and key not in dropped]:
            raise LabError(
                f"{quoted(str(relative))} lacks {quoted_list(lacking)}, which "
                f"{quoted(files[-1].name)} has. Give a folder whose files are parts of one table, "
                "or leave out with --drop a column that has ended."
            )
        last = dict([names.popitem()] if names else [])  # A late column must not become the target.
        names |= {key: names.get(key, name) for key, name in present.items() if key not in last}
        names |= last
        constants = {folded(key): value for key, value in constants.items()}
        files.append(_File(str(relative), table, places, constants))
    if not files:
        raise LabError("It is a folder whose files have no rows. Give the path of a table.")
    return FolderTable(files, names, progress)


def _constants(path: Path, options: DataOptions) -> Iterator[tuple[str, str]]:
    for key, equals, value in (unquote(folder).partition("=") for folder in path.parent.parts):
        if equals:
            yield key, "" if value == "__HIVE_DEFAULT_PARTITION__" else value
    if _FILE_COLUMN in (options.segment_column, (options.time or "").partition(",")[0]):
        date = _DATE_IN_PATH.search(path.as_posix())
        yield _FILE_COLUMN, "-".join(date.groups()) if date else table_name(path.as_posix())


class FolderTable(TextCellTable):
    """A column gets one type from the cells of all the files, as it would in one file."""

    def __init__(self, files: list[_File], names: dict[str, str], progress: Progress) -> None:
        first = files[0].table
        note = f"{plural(len(files), 'file')}: {quoted_list([file.name for file in files])}"
        super().__init__([*names.values()], first.target, first.task, notes=[note])
        self.ignored, self.categorical = first.ignored, first.categorical
        self._files, self._keys, self._progress = files, [*names], progress
        self._wanted: Mapping[int, Role] = {}
        self._ends: list[int] = []
        texts = {f.name: f.table.decimals for f in files if isinstance(f.table, LaidOutTable)}
        marks = {decimals.mark: name for name, decimals in texts.items() if decimals.mark}
        if len(marks) > 1:
            raise LabError(
                f"{quoted(marks['.'])} has decimal points and {quoted(marks[','])} has decimal "
                "commas. Save them alike."
            )
        if texts:
            self.decimals = texts[next(iter(marks.values() or texts))]

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        files, keys = self._files, self._keys
        parts = [file.table for file in files if isinstance(file.table, ParquetTable)]
        columns: dict[int, Column] = {}
        if len(parts) == len(files):  # Their stored types are kept.
            stored = [at for at in roles if not any(keys[at] in f.constants for f in files)]
            wanted = {at: [file.places.get(keys[at]) for file in files] for at in stored}
            columns = ParquetTable.read_joined(parts, wanted, roles, self.names, self._progress)
        self._wanted = {at: role for at, role in roles.items() if at not in columns}
        columns |= super().read(self._wanted) if self._wanted else {}
        self.warnings += dict.fromkeys(w for file in files for w in file.table.warnings)
        return {at: columns[at] for at in roles}

    def batches(self) -> Iterator[Batch]:
        self._ends, rows = [], 0
        for done, file in enumerate(self._files):
            self._progress(f"Reading {file.name}", done / len(self._files))
            with _naming_errors(file.name):
                for cells, lines in self._cells_of(file):
                    columns = [
                        cells[file.places[key]]
                        if file.places.get(key) in cells
                        else pa.repeat(file.constants.get(key, ""), len(lines))
                        for key in self._keys
                    ]
                    rows += len(lines)
                    yield Batch(columns, lines, (done + 1) / len(self._files))
            self._ends.append(rows)

    def locate(self, at: int, codes: NDArray[np.int32], texts: pa.Array, bad: np.ndarray) -> str:
        file = self._files[np.searchsorted(self._ends, (codes == bad.argmax()).argmax(), "right")]
        return f"{quoted(file.name)}: {super().locate(at, codes, texts, bad)}"

    def _cells_of(self, file: _File) -> Iterator[tuple[dict[int, pa.Array], NDArray[np.int64]]]:
        table = file.table
        if isinstance(table, LaidOutTable):
            yield from ((dict(enumerate(b.columns)), b.lines) for b in table.batches())
            return
        places = [file.places[key] for at in self._wanted if (key := self._keys[at]) in file.places]
        if isinstance(table, ParquetTable) and not places:
            yield {}, np.arange(table.rows) + 1
            return
        cells = {}
        for at, column in table.read(dict.fromkeys(places or [0], Role.SEGMENT)).items():
            named = as_categories(column)
            if named is not column and self.decimals.mark == ",":
                named = replace(named, levels=[text.replace(".", ",") for text in named.levels])
            cells[at] = pa.array(["", *named.levels]).take(named.codes + 1)
        yield cells, np.arange(len(named)) + 1


@contextmanager
def _naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise LabError(f"{quoted(name)}: {error}") from error
