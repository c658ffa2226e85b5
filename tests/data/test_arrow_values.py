"""The conversions that avoid pandas give what pyarrow's own give."""

import numpy as np
import pyarrow as pa
import pytest

from labconsole.data.arrow_values import from_numpy, from_texts, to_numpy


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64"])
@pytest.mark.parametrize("rows", [slice(0), slice(None), slice(3, 18), slice(1, None, 2)])
def test_arrays_go_both_ways(dtype, rows):
    values = (np.arange(21) % 3).astype(dtype)
    assert from_numpy(values[rows]) == pa.array(values[rows])
    whole = pa.array(values)
    for cells in (whole[rows], pa.chunked_array([whole[:5], whole[5:]])[rows]):
        np.testing.assert_array_equal(to_numpy(cells), values[rows], strict=True)


def test_nulls_become_the_gap():
    cells = pa.array([7, 1, None, 3], pa.int32())[1:]
    np.testing.assert_array_equal(to_numpy(cells), [1, np.nan, 3])
    np.testing.assert_array_equal(to_numpy(cells, -1), np.int32([1, -1, 3]), strict=True)


@pytest.mark.parametrize("texts", [[], [""], ["Köln", "", "a\0b", "東京"]])
def test_texts_keep_their_bytes(texts):
    cells = from_texts(iter(texts))
    cells.validate(full=True)
    assert cells.to_pylist() == texts
