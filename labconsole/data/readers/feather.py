"""Feather files, and Arrow's other files of tables."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.feather

from labconsole.data import limits
from labconsole.data.readers.arrow_columns import check_single_values, column_places, to_column
from labconsole.data.readers.content import Content
from labconsole.data.table import Column, Role, Table, distinct_names
from labconsole.errors import LabError

_FRAME_MARKS = 0xFD2FB528, 0x184D2204  # of zstd and lz4
_LARGEST_BUFFER = 1 << 40  # a larger length is other data that happens to come before a mark


def open_feather(content: Content) -> Table:
    packed = content.packed_size
    limits.check_cells(packed // 8, 1, bytes_a_cell=8)
    with content.open() as (stream, _):
        data = stream.read()
    limits.check_unpacked(_stated_size(data), packed)
    try:
        if data.startswith(b"\xff"):
            stored = pa.ipc.open_stream(data).read_all()
        else:
            stored = pyarrow.feather.read_table(pa.BufferReader(data), use_threads=False)
        stored.validate(full=True)  # Arrow trusts the offsets in a file
        places, stored_names = column_places(stored.schema), stored.schema.names
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise LabError(
            "It is not a whole Feather file: it may be cut off or damaged. Copy or save it again."
        ) from error
    names = distinct_names(stored_names[place] for place in places)

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        limits.check_stored_cells(stored.num_rows, len(roles), packed)
        columns = {}
        for at, role in roles.items():
            cells = stored.column(places[at])
            check_single_values(names[at], cells.type)
            columns[at] = to_column(names[at], cells, role, packed)
        return columns

    return Table(names, read, notes=["Feather, with its stored types"])


def _stated_size(data: bytes) -> int:
    """The size of the compressed buffers once unpacked, which Arrow does not tell beforehand.

    Each is aligned to 8 bytes, and starts with that size and then its codec's mark.
    """
    words = np.frombuffer(data, "<u8", len(data) // 8)
    marks = words.view("<u4")[2::2]
    sizes = words[:-1][(marks == _FRAME_MARKS[0]) | (marks == _FRAME_MARKS[1])]
    return int(sizes[sizes < _LARGEST_BUFFER].sum())
