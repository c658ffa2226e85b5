"""Parquet files, and folders of Parquet parts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labconsole.data import limits
from labconsole.data.file_names import parquet_parts
from labconsole.data.readers.arrow_columns import check_single_values, column_places, to_column
from labconsole.data.readers.content import Content
from labconsole.data.table import (
    Column,
    Progress,
    Role,
    Table,
    categories,
    distinct_names,
    level_numbers,
    listed,
    natural_key,
    numbers,
    quoted,
)
from labconsole.errors import LabError
from labconsole.text import plural

_CELLS_AT_ONCE = 8_000_000
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class DamagedParquet(LabError):
    """The file was cut off or overwritten in part."""


class _Part:
    """One file."""

    def __init__(self, content: Content) -> None:
        self.content = content
        with _opened(content) as file:
            self.schema, self.rows = file.schema_arrow, file.metadata.num_rows
            self._places = column_places(self.schema)
            stored = self.schema.names
            groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
            self.unpacked = sum(group.total_byte_size for group in groups)
        self._stored = [stored[place] for place in self._places]
        self.names = distinct_names(self._stored)

    def read(self, places: Sequence[int]) -> list[pa.ChunkedArray]:
        """Text stays a dictionary, so that a long cell is not repeated for every row."""
        for at in places:
            check_single_values(self.names[at], self.schema.field(self._places[at]).type)
        wanted = list(dict.fromkeys(self._stored[at] for at in places))
        with _opened(self.content, as_dictionaries=wanted) as file:
            part = file.read(wanted, use_threads=False)
            part.validate(full=True)  # Arrow does not check a dictionary's indices as it reads
        columns = []
        for at in places:
            name = self._stored[at]
            repeat = self.schema.get_all_field_indices(name).index(self._places[at])
            columns.append(part.column(part.schema.get_all_field_indices(name)[repeat]))
        return columns


def open_parquet(content: Content, progress: Progress) -> Table:
    return _table([_Part(content)], content.path.name, progress)


def open_parquet_folder(folder: Path, progress: Progress) -> Table:
    """Parts follow each other by name. Folders named KEY=VALUE give columns, which come first."""
    paths = sorted(parquet_parts(folder), key=lambda path: natural_key(path.as_posix()))
    parts, keys = [], []
    for path in paths:
        relative = path.relative_to(folder)
        try:
            parts.append(_Part(Content(path)))
        except LabError as error:
            raise LabError(f"Part {quoted(str(relative))}: {error}") from error
        pairs = (unquote(name).split("=", 1) for name in relative.parent.parts)
        keys.append({key: value for key, value in pairs if key not in parts[-1].names})
        if odd := sorted({*parts[0].names, *keys[0]} ^ {*parts[-1].names, *keys[-1]}):
            raise LabError(
                f"Parts {quoted(paths[0].name)} and {quoted(str(relative))} differ in the columns "
                f"{listed(odd)}. Give one file, or a folder of parts of one table."
            )
    stored = _table(parts, folder.name, progress)
    key_names = list(keys[0])

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        shift = len(key_names)
        columns = stored.read({at - shift: role for at, role in roles.items() if at >= shift})
        of_row = np.repeat(np.arange(len(parts)), [part.rows for part in parts])
        return {
            at: columns[at - shift]
            if at >= shift
            else _key_column([each[key_names[at]] for each in keys], role).take(of_row)
            for at, role in roles.items()
        }

    names = distinct_names([*key_names, *stored.names])
    note = f"{plural(len(parts), 'Parquet part')}: {listed([path.name for path in paths], 2)}"
    return Table(names, read, notes=[note])


def file_metadata(path: Path) -> dict[bytes, bytes]:
    if not path.is_file():
        raise DamagedParquet(f"There is no file {path}. Check the name.")
    with _opened(Content(path)) as file:
        return file.schema_arrow.metadata or {}


def _table(parts: list[_Part], title: str, progress: Progress) -> Table:
    names, rows = parts[0].names, sum(part.rows for part in parts)
    packed = sum(part.content.packed_size for part in parts)
    places_in = [{name: at for at, name in enumerate(part.names)} for part in parts]

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        limits.check_stored_cells(rows, len(roles), packed)
        limits.check_unpacked(sum(part.unpacked for part in parts), packed)
        wanted = list(roles)
        step = max(1, _CELLS_AT_ONCE // max(1, rows))
        columns = {}
        for start in range(0, len(wanted), step):
            progress(f"Reading {title}", start / len(wanted))
            group = wanted[start : start + step]
            by_part = [
                part.read([places[names[at]] for at in group])
                for part, places in zip(parts, places_in, strict=True)
            ]
            for at, pieces in zip(group, zip(*by_part, strict=True), strict=True):
                columns[at] = to_column(names[at], _joined(names[at], pieces), roles[at], packed)
        return columns

    return Table(names, read)


def _joined(name: str, pieces: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len(pieces) == 1:
        return pieces[0]
    tables = [pa.table({"cells": piece}) for piece in pieces]
    try:
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        raise LabError(
            f"Column {quoted(name)} has different types in different parts. "
            "Save them with one type, or leave it out with --drop."
        ) from None


def _key_column(values: list[str], role: Role) -> Column:
    """One row for each part."""
    levels = [None if value == _NO_PARTITION else value or None for value in values]
    if role is Role.FEATURE and level_numbers(filter(None, levels)):
        return numbers(np.array([float(level or "nan") for level in levels]))
    return categories(np.arange(len(levels)), levels)


@contextmanager
def _opened(content: Content, as_dictionaries: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    with content.open_seekable() as raw:
        try:
            metadata = pq.read_metadata(raw)
            with pq.ParquetFile(
                raw,
                metadata=metadata,
                read_dictionary=_text_columns(metadata, set(as_dictionaries)),
                page_checksum_verification=True,
            ) as file:
                yield file
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise DamagedParquet(
                "It is not a whole Parquet file: it may be cut off or damaged. "
                "Copy or save it again."
            ) from error


def _text_columns(metadata: pq.FileMetaData, names: set[str]) -> list[str]:
    """Those of `names` that hold text which Arrow can read as a dictionary."""
    if not names or not metadata.num_row_groups:
        return []
    texts = [
        (at, column.path)
        for at, column in enumerate(map(metadata.schema.column, range(metadata.num_columns)))
        if column.physical_type == "BYTE_ARRAY" and column.path in names
    ]
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    return [
        name
        for at, name in texts
        if not any("DELTA" in kind for group in groups for kind in group.column(at).encodings)
    ]
