"""Arrow's typed columns as ours. Their types are trusted: a string is a category."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labconsole.data import limits
from labconsole.data.table import Column, Role, categories, numbers, quoted
from labconsole.errors import LabError

_LONG_CELL_BYTES = 10_000


def column_places(schema: pa.Schema) -> list[int]:
    """pandas stores its index last, where it would pass for the target."""
    try:
        index = list(json.loads(schema.metadata[b"pandas"])["index_columns"])
    except (TypeError, KeyError, ValueError, RecursionError):
        index = []
    kept = [each for each in enumerate(schema.names) if not each[1].startswith("__index_level_")]
    if not kept:
        raise LabError("It has no columns. Save the table again.")
    return [place for place, name in sorted(kept, key=lambda each: each[1] not in index)]


def check_single_values(name: str, kind: pa.DataType) -> None:
    if pa.types.is_nested(kind):
        raise _not_single(name, kind)


def to_column(name: str, cells: pa.ChunkedArray, role: Role, packed_size: int) -> Column:
    kind, types = cells.type, pa.types
    if types.is_null(kind) or not len(cells):
        return numbers(np.full(len(cells), np.nan))
    if types.is_duration(kind):
        cells, kind = cells.cast(pa.int64()), pa.int64()
    if types.is_decimal(kind):
        return numbers(cells.cast(pa.string()).cast(pa.float64()).to_numpy())
    if types.is_floating(kind) or (types.is_integer(kind) and role in (Role.FEATURE, Role.NUMBER)):
        return numbers(cells.to_numpy())
    try:
        if types.is_dictionary(kind):
            cells = cells.cast(pa.dictionary(pa.int32(), kind.value_type))
        else:
            cells = cells.cast(pa.large_string()).dictionary_encode()
        encoded = cells.unify_dictionaries().combine_chunks()
        texts = encoded.dictionary.cast(pa.large_string())
        levels = [(level or "").strip() or None for level in texts.to_pylist()]
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, UnicodeDecodeError):
        raise _not_single(name, kind) from None
    codes = encoded.indices.fill_null(-1).to_numpy()
    lengths = pc.binary_length(texts).fill_null(0).to_numpy()
    if (long := lengths > _LONG_CELL_BYTES).any():
        repeats = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
        limits.check_unpacked(int(lengths[long] @ repeats[long]), packed_size)
    return categories(codes, levels)


def _not_single(name: str, kind: pa.DataType) -> LabError:
    return LabError(
        f"Column {quoted(name)} holds {str(kind)[:80]}, not single values. "
        "Leave it out with --drop."
    )
