"""Reads Parquet files, and folders of Parquet parts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labconsole.data import limits
from labconsole.data.file_names import parquet_parts
from labconsole.data.readers import arrow
from labconsole.data.readers.content import Content
from labconsole.data.table import (
    Column,
    Role,
    Table,
    categories,
    distinct_names,
    level_numbers,
    numbers,
)
from labconsole.errors import LabError
from labconsole.progress import Progress
from labconsole.text import natural, plural, quoted, quoted_list

_CELLS_AT_ONCE = 8_000_000


class ParquetPart:
    """One file. `keys` are the columns that its KEY=VALUE folders give."""

    def __init__(self, content: Content, folders: Sequence[str] = ()) -> None:
        self.content = content
        with content.open(seekable=True) as file, arrow.naming_damage("Parquet"):
            self.metadata = pq.read_metadata(file)
            self.schema = self.metadata.schema.to_arrow_schema()
            places, stored = arrow.column_places(self.schema), self.schema.names
            self.groups = [*map(self.metadata.row_group, range(self.metadata.num_row_groups))]
            # Text is read as a dictionary, so that a long cell is not repeated for every row.
            self._texts = [
                at
                for at, column in enumerate(self.metadata.schema)
                if column.physical_type == "BYTE_ARRAY"
                and not any("DELTA" in str(group.column(at).encodings) for group in self.groups)
            ]
        self.places = dict(zip(distinct_names(stored[at] for at in places), places, strict=True))
        pairs = (unquote(folder).split("=", 1) for folder in folders)
        self.keys = {key: value for key, value in pairs if key not in self.places}

    def read(self, names: Sequence[str]) -> list[pa.ChunkedArray]:
        places = [self.places[name] for name in names]
        fields = [self.schema.field(at) for at in places]
        for name, field in zip(names, fields, strict=True):
            if pa.types.is_nested(field.type):
                raise arrow.not_single_values(name, field.type)
        with self.content.open(seekable=True) as file, arrow.naming_damage("Parquet"):
            table = pq.ParquetFile(
                file,
                metadata=self.metadata,
                read_dictionary=self._texts,
                page_checksum_verification=True,
            ).read(list(dict.fromkeys(field.name for field in fields)), use_threads=False)
            table.validate(full=True)  # Arrow does not check a dictionary's indices as it reads.
        stored, read = self.schema.get_all_field_indices, table.schema.get_all_field_indices
        return [  # Two columns may have one name.
            table[read(field.name)[stored(field.name).index(at)]]
            for at, field in zip(places, fields, strict=True)
        ]


class ParquetTable(Table):
    def __init__(self, parts: list[ParquetPart], title: str, progress: Progress) -> None:
        self._parts, self._title, self._progress = parts, title, progress
        self._keys = [*parts[0].keys, *parts[0].places]
        super().__init__(distinct_names(self._keys))

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        parts, keys = self._parts, self._keys
        rows = [part.metadata.num_rows for part in parts]
        size = sum(part.content.size for part in parts)
        limits.check_stored_cells(sum(rows), len(roles), size)
        limits.check_unpacked(sum(g.total_byte_size for part in parts for g in part.groups), size)
        columns = {
            at: _key_column([part.keys[keys[at]] for part in parts], role, rows)
            for at, role in roles.items()
            if keys[at] in parts[0].keys
        }
        wanted = [at for at in roles if at not in columns]
        step = max(1, _CELLS_AT_ONCE // max(1, sum(rows)))
        for start in range(0, len(wanted), step):
            self._progress(f"Reading {self._title}", start / len(wanted))
            group = wanted[start : start + step]
            by_part = [part.read([keys[at] for at in group]) for part in parts]
            for at, pieces in zip(group, zip(*by_part, strict=True), strict=True):
                if (cells := arrow.joined(pieces) if len(pieces) > 1 else pieces[0]) is None:
                    raise LabError(
                        f"Column {quoted(keys[at])} has different types in different parts. "
                        "Save them with one type, or leave it out with --drop."
                    )
                columns[at] = arrow.to_column(keys[at], cells, roles[at], size)
        return {at: columns[at] for at in roles}


def open_folder(folder: Path, progress: Progress) -> Table:
    """Joins the parts in the order of their names."""
    paths = sorted(parquet_parts(folder), key=lambda path: natural(path.as_posix()))
    parts: list[ParquetPart] = []
    for path in paths:
        relative = path.relative_to(folder)
        try:
            parts.append(ParquetPart(Content(path), relative.parent.parts))
        except LabError as error:
            raise LabError(f"Part {quoted(str(relative))}: {error}") from error
        first, last = parts[0], parts[-1]
        if odd := ({*first.places} ^ {*last.places}) | ({*first.keys} ^ {*last.keys}):
            raise LabError(
                f"Parts {quoted(paths[0].name)} and {quoted(str(relative))} differ in the columns "
                f"{quoted_list(sorted(odd))}. Give one file, or a folder of parts of one table."
            )
    table = ParquetTable(parts, folder.name, progress)
    table.notes = [f"{plural(len(parts), 'Parquet part')}: {quoted_list([p.name for p in paths])}"]
    return table


def _key_column(values: list[str], role: Role, rows: list[int]) -> Column:
    levels = [None if value == "__HIVE_DEFAULT_PARTITION__" else value or None for value in values]
    if role is Role.FEATURE and level_numbers(filter(None, levels)):
        return numbers(np.repeat([float(level or "nan") for level in levels], rows))
    return categories(np.repeat(np.arange(len(levels)), rows), levels)
