"""Parquet files. Their types are trusted: a string is a category, whatever it spells."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labconsole.data import limits
from labconsole.data.table import (
    Column,
    Progress,
    Role,
    Table,
    categories,
    distinct_names,
    numbers,
    quoted,
)
from labconsole.errors import LabError

_CELLS_AT_ONCE = 8_000_000


class DamagedParquet(LabError):
    """The file was cut off or overwritten in part."""


def open_parquet(path: Path, progress: Progress) -> Table:
    with _opened(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
    places = _column_places(schema)
    if not places:
        raise LabError("It has no columns. Save the table again.")
    stored = schema.names
    names = distinct_names(stored[place] for place in places)

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        limits.check_cells(rows, len(roles))
        wanted = list(roles)
        step = max(1, _CELLS_AT_ONCE // max(1, rows))
        columns = {}
        with _opened(path) as file:
            for start in range(0, len(wanted), step):
                progress(f"Reading {path.name}", start / len(wanted))
                group = {at: stored[places[at]] for at in wanted[start : start + step]}
                part = file.read(list(dict.fromkeys(group.values())), use_threads=False)
                for at, name in group.items():
                    repeat = schema.get_all_field_indices(name).index(places[at])
                    cells = part.column(part.schema.get_all_field_indices(name)[repeat])
                    columns[at] = _column(names[at], cells, roles[at])
        return columns

    return Table(names, read)


def file_metadata(path: Path) -> dict[bytes, bytes]:
    with _opened(path) as file:
        return file.schema_arrow.metadata or {}


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as raw, pq.ParquetFile(raw, page_checksum_verification=True) as file:
            yield file
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedParquet(
            "It is not a whole Parquet file: it may be cut off or damaged. Copy or save it again."
        ) from error


def _column_places(schema: pa.Schema) -> list[int]:
    """pandas stores its index last, where it would pass for the target."""
    try:
        index = json.loads(schema.metadata[b"pandas"])["index_columns"]
    except (TypeError, KeyError, ValueError):
        index = []
    kept = [each for each in enumerate(schema.names) if not each[1].startswith("__index_level_")]
    return [place for place, name in sorted(kept, key=lambda each: each[1] not in index)]


def _column(name: str, cells: pa.ChunkedArray, role: Role) -> Column:
    kind, types = cells.type, pa.types
    if types.is_null(kind):
        return numbers(np.full(len(cells), np.nan))
    if types.is_duration(kind):
        cells, kind = cells.cast(pa.int64()), pa.int64()
    if types.is_decimal(kind):
        return numbers(cells.cast(pa.string()).cast(pa.float64()).to_numpy())
    if types.is_floating(kind) or (types.is_integer(kind) and role is Role.FEATURE):
        return numbers(cells.to_numpy())
    if types.is_dictionary(kind):
        cells = cells.cast(kind.value_type)
    try:
        encoded = cells.cast(pa.large_string()).combine_chunks().dictionary_encode()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise LabError(
            f"Column {quoted(name)} holds {kind}, not single values. Leave it out with --drop."
        ) from None
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    levels = [level.strip() or None for level in encoded.dictionary.to_pylist()]
    return categories(codes.to_numpy(), levels)
