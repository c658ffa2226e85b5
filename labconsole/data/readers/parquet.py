"""Reads Parquet files."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from labconsole.data import limits
from labconsole.data.readers import arrow
from labconsole.data.readers.content import Content
from labconsole.data.table import Column, Role, Table, distinct_names
from labconsole.errors import LabError
from labconsole.progress import Progress
from labconsole.text import quoted

_CELLS_AT_ONCE = 8_000_000


class ParquetTable(Table):
    def __init__(self, content: Content, progress: Progress) -> None:
        import pyarrow.parquet as pq  # It loads every remote file system too.

        self.content, self._progress = content, progress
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
        super().__init__(distinct_names(stored[at] for at in places))
        self._places, self.rows = places, self.metadata.num_rows

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        places = {at: [at] for at in roles}
        return self.read_joined([self], places, roles, self.names, self._progress)

    @staticmethod
    def read_joined(
        parts: Sequence["ParquetTable"],
        places: Mapping[int, Sequence[int | None]],
        roles: Mapping[int, Role],
        names: Sequence[str],
        progress: Progress,
    ) -> dict[int, Column]:
        """Reads files as one table. `places` says where each file has a column, if it does."""
        rows, size = sum(part.rows for part in parts), sum(part.content.size for part in parts)
        limits.check_stored_cells(rows, len(roles), size)
        limits.check_unpacked(sum(g.total_byte_size for part in parts for g in part.groups), size)
        columns, wanted, step = {}, list(places), max(1, _CELLS_AT_ONCE // max(1, rows))
        for start in range(0, len(wanted), step):
            progress(f"Reading {parts[0].content.path.name}", start / len(wanted))
            group = wanted[start : start + step]
            by_part = [
                part._cells([place for at in group if (place := places[at][n]) is not None])
                for n, part in enumerate(parts)
            ]
            for at in group:
                pieces = [
                    pa.nulls(part.rows) if place is None else cells[place]
                    for part, cells, place in zip(parts, by_part, places[at], strict=True)
                ]
                if (joined := arrow.joined(pieces) if len(pieces) > 1 else pieces[0]) is None:
                    raise LabError(
                        f"Column {quoted(names[at])} has different types in different parts. "
                        "Save them with one type, or leave it out with --drop."
                    )
                columns[at] = arrow.to_column(names[at], joined, roles[at], size)
        return columns

    def _cells(self, wanted: Sequence[int]) -> dict[int, pa.ChunkedArray]:
        import pyarrow.parquet as pq

        names, places = [self.names[at] for at in wanted], [self._places[at] for at in wanted]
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
        return {  # Two columns may have one name.
            at: table[read(field.name)[stored(field.name).index(place)]]
            for at, place, field in zip(wanted, places, fields, strict=True)
        }
