"""These functions pass values to and from Arrow without importing pandas.

pyarrow imports it at its first `pa.array` or `to_numpy`, and when it is given a Python value. That
takes longer than reading most files, so the code that reads a clean file uses these instead.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Takes numbers or Booleans in one dimension."""
    kind = pa.from_numpy_dtype(values.dtype)
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values.ravel()
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])


def from_texts(texts: Iterable[str]) -> pa.Array:
    texts = tuple(texts)
    data, offsets = "".join(texts).encode(), np.zeros(len(texts) + 1, np.int64)
    sizes = map(len, texts) if data.isascii() else (len(text.encode()) for text in texts)
    np.cumsum(np.fromiter(sizes, np.int64, len(texts)), out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def text_scalar(text: str, like: pa.Array) -> pa.Scalar:
    return from_texts([text]).cast(like.type)[0]


def to_numpy(cells: pa.Array | pa.ChunkedArray, gap: float = np.nan) -> NDArray[Any]:
    """Takes numbers, whose nulls become `gap`, or Booleans. The result may be read-only."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_boolean(cells.type):
        return to_numpy(cells.cast(pa.uint8()), 0).astype(bool)
    dtype = np.dtype(cells.type.to_pandas_dtype())
    if not len(cells):
        return np.empty(0, dtype)
    values = np.frombuffer(cells.buffers()[1], dtype, len(cells), cells.offset * dtype.itemsize)
    return np.where(to_numpy(cells.is_null()), gap, values) if cells.null_count else values


def nulled(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.nulls(1, cells.type)[0], cells)
