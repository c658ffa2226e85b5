"""Long and wide tables take short cuts, which must give what a plain reading gives."""

import numpy as np
import pandas as pd
import pytest

from labconsole.data.decisions.target_signs import _stable_order
from labconsole.data.options import DataOptions
from labconsole.data.readers import text_file
from labconsole.data.readers.files import open_file
from labconsole.data.table import Role, categories
from labconsole.errors import LabError
from labconsole.progress import no_progress


def read(path):
    table = open_file(path, DataOptions(), no_progress)
    return list(table.read(dict.fromkeys(range(len(table.names)), Role.FEATURE)).values())


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_many_texts_keep_their_rows(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 40_000)
    rows, path = np.arange(20_000), tmp_path / f"texts.{suffix}"
    shuffled = np.random.default_rng(0).permutation(rows)
    frame = pd.DataFrame(
        {
            "rising": [f"r{n:05}" for n in rows],
            "ties": [f"t{n // 3:05}" for n in rows],
            "late": [f"l{n % 19_000:05}" for n in rows],
            "padded": [" " * (n % 2) + f"p{n // 2}" if n % 9 else None for n in shuffled],
        }
    )
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "parquet": lambda: frame.to_parquet(path, row_group_size=7_000),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
    }[suffix]()
    for column, name in zip(read(path), frame, strict=True):
        codes, levels = pd.factorize(frame[name].str.strip(), sort=True)
        assert column.levels == list(levels)
        np.testing.assert_array_equal(column.codes, codes)


def test_a_wide_file_keeps_its_cells_and_its_faults(tmp_path):
    values, path = np.random.default_rng(0).random((70, 2_100)).round(3), tmp_path / "wide.csv"
    values[3, 7] = np.nan
    pd.DataFrame(values).add_prefix("x").to_csv(path, index=False)
    np.testing.assert_array_equal([column.values for column in read(path)], values.T)
    lines = path.read_text().split("\n")
    lines[65], lines[66] = lines[65] + ",1", lines[66].partition(",")[2]
    path.write_text("\n".join(lines))
    with pytest.raises(LabError, match="Line 66"):
        read(path)


def test_levels_that_are_left_as_numbers_are_sorted_by_value():
    column = categories(np.array([0, 1, -1, 2]), ["10", "9", "x"]).take(np.arange(3))
    assert (column.levels, column.codes.tolist()) == (["9", "10"], [1, 0, -1])


def test_the_order_of_many_columns_is_stable():
    values = np.random.default_rng(0).integers(15_000, size=(3, 20_000)).astype(float)
    np.testing.assert_array_equal(_stable_order(values)[0], np.argsort(values, kind="stable"))
