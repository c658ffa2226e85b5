"""Converts Arrow's typed columns, and reads Feather files. A stored string is a category."""

import json
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.arrow_values import from_numpy, nulled, text_scalar, to_numpy
from labconsole.data.columns.dates import ZERO_DATE
from labconsole.data.readers.content import Content
from labconsole.data.table import (
    Categories,
    Column,
    Role,
    Table,
    categories,
    distinct_names,
    level_numbers,
    numbers,
)
from labconsole.errors import LabError
from labconsole.text import quoted

MANY_CELLS = 1_000  # With fewer, a short cut costs more than it saves.
_LONG_CELL_BYTES = 10_000


class DamagedFile(LabError):
    """A Parquet or Feather file was cut off or partly overwritten."""


@contextmanager
def naming_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedFile(
            f"It is not a whole {kind} file: it may be cut off or damaged. Copy or save it again."
        ) from error


class FeatherTable(Table):
    def __init__(self, content: Content) -> None:
        from pyarrow import feather

        limits.check_cells(content.size // 8, 1, bytes_a_cell=8)
        with content.open() as stream:
            data = stream.read()
        # A compressed buffer is aligned, and starts with its unpacked size and its codec's mark.
        words = np.frombuffer(data, "<u8", len(data) // 8)
        sizes = words[:-1][np.isin(words.view("<u4")[2::2], (0xFD2FB528, 0x184D2204))]
        limits.check_unpacked(int(sizes[sizes < 1 << 40].sum()), content.size)
        with naming_damage("Feather"):
            if data.startswith(b"\xff"):
                stored = pa.ipc.open_stream(data).read_all()
            else:
                stored = feather.read_table(pa.BufferReader(data), use_threads=False)
            stored.validate(full=True)  # Arrow trusts the offsets in a file.
            self._stored, self._size = stored.select(column_places(stored.schema)), content.size
            names = distinct_names(self._stored.column_names)
        super().__init__(names, notes=["Feather, with its stored types"])

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        limits.check_stored_cells(self._stored.num_rows, len(roles), self._size)
        return {
            at: to_column(self.names[at], self._stored[at], role, self._size)
            for at, role in roles.items()
        }


def column_places(schema: pa.Schema) -> list[int]:
    """Puts a named pandas index first, where it cannot pass for the target, and drops others."""
    try:
        index = list(json.loads(schema.metadata[b"pandas"])["index_columns"])
    except (TypeError, KeyError, ValueError, RecursionError):
        index = []
    names = schema.names
    if kept := [at for at, name in enumerate(names) if not name.startswith("__index_level_")]:
        return sorted(kept, key=lambda at: names[at] not in index)
    raise LabError("It has no columns. Save the table again.")


def joined(pieces: Sequence[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray | None:
    """Joins the pieces of a column. It returns None if no one type holds them all."""
    tables = [pa.table({"cells": piece}) for piece in pieces]
    try:
        return pa.concat_tables(tables, promote_options="permissive")[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        return None


def to_column(name: str, cells: pa.ChunkedArray, role: Role, file_size: int) -> Column:
    kind, types = cells.type, pa.types
    if types.is_null(kind) or not len(cells):
        return numbers(np.full(len(cells), np.nan))
    if types.is_duration(kind):
        cells, kind = cells.cast(pa.int64()), pa.int64()
    if types.is_decimal(kind):
        return numbers(cells.cast(pa.string()).cast(pa.float64()).to_numpy())
    if types.is_floating(kind) or (types.is_integer(kind) and role in (Role.FEATURE, Role.NUMBER)):
        return numbers(to_numpy(cells))
    try:
        if types.is_dictionary(kind):
            codes, texts = distinct_texts(cells.chunks)
        else:  # Writing a time out costs more than finding the equal ones.
            plain = types.is_temporal(kind) or types.is_integer(kind)
            codes, texts = _distinct(cells if plain else cells.cast(pa.large_string()))
            texts = pc.utf8_trim_whitespace(texts.cast(pa.large_string()))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise not_single_values(name, kind) from None
    lengths = to_numpy(pc.binary_length(texts), 0)
    if (long := lengths > _LONG_CELL_BYTES).any():
        repeats = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        limits.check_unpacked(int(lengths[long] @ repeats[long]), file_size)
    return text_categories(codes, texts, role)


def distinct_texts(pieces: Sequence[pa.DictionaryArray]) -> tuple[NDArray[np.int32], pa.Array]:
    """Returns each cell's place, or -1, among the trimmed texts of all the pieces."""
    if not pieces:
        return np.empty(0, np.int32), pa.array([], pa.string())
    stored = pa.chunked_array([piece.dictionary for piece in pieces]).cast(pa.large_string())
    indices = pa.chunked_array([piece.indices for piece in pieces]).cast(pa.int32())
    codes, texts = to_numpy(indices, -1), pc.utf8_trim_whitespace(stored)
    if len(pieces) == 1 and texts == stored:
        return codes, texts.combine_chunks()
    places, texts = _distinct(texts)
    starts = np.cumsum([0, *(len(piece.dictionary) for piece in pieces[:-1])], dtype=np.int32)
    codes = np.where(codes < 0, -1, codes + np.repeat(starts, list(map(len, pieces))))
    return np.append(places, np.int32(-1))[codes], texts


def _distinct(cells: pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """Returns each cell's place, or -1, among the values in the order in which they first come."""
    if _all_steps(pc.less_equal, cells):
        new = np.append(True, to_numpy(pc.not_equal(cells[1:], cells[:-1])))
        return np.cumsum(new, dtype=np.int32) - 1, cells.filter(from_numpy(new)).combine_chunks()
    encoded = cells.dictionary_encode().combine_chunks()
    return to_numpy(encoded.indices, -1), encoded.dictionary


def _all_steps(compare: Any, cells: pa.Array | pa.ChunkedArray) -> bool:
    """Tells whether many cells are in order, as times often are. They then need no sorting."""
    parts = (cells[:99], cells)
    worthwhile = len(cells) > MANY_CELLS and not cells.null_count
    return worthwhile and all(pc.all(compare(part[:-1], part[1:])).as_py() for part in parts)


def not_single_values(name: str, kind: pa.DataType) -> LabError:
    return LabError(
        f"Column {quoted(name)} holds {str(kind)[:80]}, not single values. "
        "Leave it out with --drop."
    )


def text_categories(codes: NDArray[np.integer], texts: pa.Array, role: Role) -> Categories:
    """Does what `categories` does, for many texts at once. An empty text is missing."""
    gaps = "^$" if role is Role.CATEGORY else f"^({ZERO_DATE})?$"
    if pc.any(pc.less(texts, text_scalar("01", texts))).as_py():  # Only these can match.
        texts = nulled(texts, pc.match_substring_regex(texts, gaps))
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:
        texts = pa.array([text and unicodedata.normalize("NFC", text) for text in texts.tolist()])
    if texts.null_count == len(texts):
        return Categories(np.full(len(codes), -1, np.int32), [])
    if not _all_steps(pc.less, texts):
        ranks = to_numpy(pc.rank(texts, tiebreaker="dense")).astype(np.int32) - 1
        first = np.zeros(ranks.max() + 1 - bool(texts.null_count), np.intp)  # Nulls come last.
        known = ranks < len(first)
        first[ranks[known]] = np.flatnonzero(known)
        codes = np.append(np.where(known, ranks, -1), np.int32(-1))[codes]
        texts = texts.take(from_numpy(first))
    column = Categories(codes.astype(np.int32, copy=False), texts.tolist())
    if level_numbers(column.levels):
        return categories(column.codes, column.levels)
    return column.take(slice(None))  # This drops the levels that no row has.
