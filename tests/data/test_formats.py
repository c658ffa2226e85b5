import datetime
import decimal
import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labconsole.data import limits
from tests.data.tables import (
    NAMES,
    as_text,
    assert_same,
    load,
    refusal,
    sample_rows,
    save,
    warned,
)

ROWS = sample_rows()
ARFF_HEADER = """% A survey
@RELATION 'tree survey'

@ATTRIBUTE 'length, cm' REAL
@attribute count\tinteger % how many
@attribute weight numeric
@attribute town {Köln, 'São Paulo',
    "Zürich", Unused}
@attribute member {false,true}
@attribute Kind{oak,elm,ash}
@DATA
"""


def arff_cells(row):
    length, count, weight, town, member, kind = row
    return [
        length,
        count,
        "?" if weight is None else weight,
        f"'{town}'",
        str(member).lower(),
        kind,
    ]


DENSE = ARFF_HEADER + "".join(", ".join(map(str, arff_cells(row))) + "\n" for row in ROWS)


def sparse_line(row):
    absent = (0, "'Köln'", "false", "oak")
    cells = (f"{at} {cell}" for at, cell in enumerate(arff_cells(row)) if cell not in absent)
    return "{" + ",".join(cells) + "}\n"


def workbook(sheets, name="book.xlsx"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


@pytest.mark.parametrize(
    "content",
    [
        DENSE,
        DENSE.replace("\n", "\r\n\r\n") + "% the end",
        DENSE.replace("\n", "\r"),
        DENSE.replace("ash\n", "ash, {2} % a weight\n"),
        ARFF_HEADER + "".join("\t".join(map(str, arff_cells(row))) + "\n" for row in ROWS),
        ARFF_HEADER + "".join(map(sparse_line, ROWS)),
        gzip.compress(DENSE.encode()),
    ],
    ids=["dense", "CRLF", "CR", "weights", "tabs", "sparse", "gzip"],
)
def test_arff_gives_the_same_stream(clean, content):
    stream = load(save(content, "table.arff"))
    assert_same(stream, clean)
    assert stream.encoding == clean.encoding


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2,3,Köln,true,ash,more", "has 7 fields"),
        ("1,2,heavy,Köln,true,ash", "has 'heavy' in column 'weight'"),
        ("1,2,3,Köln,true,yew", "has 'yew' in column 'Kind'"),
        ("{0 1,6 2}", "is not a whole sparse row"),
        ("{0 1,1 2", "is not a whole sparse row"),
    ],
)
def test_a_bad_arff_line_is_named(line, cause):
    assert f"Line 132 {cause}" in refusal(save(DENSE + line, "table.arff"))


def test_arff_values_may_lack_their_quotes_or_escape_them():
    header = "@relation r\n@attribute a real\n@attribute y {New York, 'it\\'s', '?'}\n@data\n"
    stream = load(save(header + "1,New York\n2 , 'it\\'s'\n3,'?'\n4,?\n" * 9, "table.arff"))
    assert (stream.summary.class_names, stream.summary.dropped_rows) == (
        ("?", "New York", "it's"),
        9,
    )


def test_an_arff_header_does_not_count_toward_the_limit_on_cells(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 120 * 6)
    assert load(save(DENSE, "table.arff")).summary.rows == 120


def test_na_and_none_stay_values_in_arff_and_parquet():
    cells = ["NA", "None", "null", None] * 10
    pd.DataFrame({"a": cells[::-1], "y": cells}).to_parquet("table.parquet")
    lines = "".join(f"{a or '?'},{y or '?'}\n" for a, y in zip(cells[::-1], cells, strict=True))
    header = "@relation r\n@attribute a string\n@attribute y {NA,None,null}\n@data\n"
    for file in ("table.parquet", save(header + lines, "table.arff")):
        stream = load(file)
        assert (stream.summary.class_names, stream.summary.dropped_rows) == ((*cells[:3],), 10)
        assert stream.encoding[0]["levels"] == ["missing", "null"]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"town": "category", "Kind": "category", "count": "Int32"}),
        lambda frame: frame.astype({"length, cm": "float32", "weight": "float32"}),
        lambda frame: frame.set_axis(np.arange(len(frame)) ** 2),
        lambda frame: frame.set_index("length, cm"),
    ],
    ids=["plain", "categories", "float32", "unnamed index", "named index"],
)
def test_parquet_gives_the_same_stream(clean, change):
    change(pd.DataFrame(ROWS, columns=NAMES)).to_parquet("table.parquet", row_group_size=50)
    assert_same(load("table.parquet"), clean)


def test_parquets_other_types():
    days = [datetime.datetime(2024, 3 - row % 3, 1, tzinfo=datetime.UTC) for row in range(30)]
    columns = [
        pa.array([decimal.Decimal(row % 7) / 4 for row in range(30)]),
        pa.array([datetime.timedelta(row % 4) for row in range(30)]),
        pa.nulls(30),
        pa.array([[1, 2]] * 30),
        pa.array(days, pa.timestamp("ns", "UTC")),
        pa.array([True, False] * 15),
    ]
    pq.write_table(pa.table(columns, ["a", "a", "none", "list", "day", "y"]), "table.parquet")
    assert "Column 'list' holds list" in refusal("table.parquet")
    stream = load("table.parquet", drop=("list",), segment_by="day")
    assert (stream.summary.numeric_columns, stream.segments) == (("a", "a (2)"), 3)
    assert "ordered by date" in stream.summary.notes[-1]


def test_a_workbook_gives_the_same_stream(clean):
    assert_same(load(workbook({"Data": [NAMES, *ROWS]})), clean)
    typed = [[str(row[0]).replace(".", ","), *row[1:]] for row in ROWS]
    untidy = [["Tree survey"], [], *([None, *row] for row in [NAMES, *typed]), [], ["The end"]]
    assert_same(load(workbook({"About": [["Made by us"]], "Data": untidy})), clean)


def test_the_sheet_is_asked_for_when_several_hold_tables(clean):
    book = workbook({"2023": [NAMES, *ROWS[:20]], "Latest": [NAMES, *ROWS]})
    assert "'2023' and 'Latest'. Give --sheet" in refusal(book)
    assert "Did you mean 'Latest'?" in refusal(book, sheet="lates")
    assert_same(load(book, sheet="latest"), clean)
    assert load(book, sheet="1").summary.rows == 20


def test_a_bad_cell_in_a_workbook_is_named():
    book = workbook({"Data": [NAMES, *ROWS, [1, 2, "heavy", "Köln", True, "ash"]]})
    assert "Row 122 has 'heavy' in column 'weight'" in refusal(book)
    book = workbook({"Data": [NAMES, *ROWS[:98], [*ROWS[98], "check this"], *ROWS[99:]]})
    assert "Row 100 has 7 fields where the table has 6" in refusal(book)


def test_damaged_and_foreign_files_are_named():
    pd.DataFrame(ROWS, columns=NAMES).to_parquet("whole.parquet")
    with zipfile.ZipFile("archive.zip", "w") as archive:
        archive.writestr("table.csv", as_text(ROWS))
    for name, content, cause in [
        ("a.parquet", Path("whole.parquet").read_bytes()[:-99], "cut off"),
        ("a.xlsx", Path(workbook({"Data": ROWS[:20]})).read_bytes()[:-99], "cut off"),
        ("a.csv.gz", gzip.compress(as_text(ROWS).encode())[:-99], "cut off"),
        ("a.arff", ARFF_HEADER[:-6], "cut off"),
        ("a.csv", "", "empty"),
        ("a.csv", "a,b,c\n", "no rows"),
        ("a.csv", "<!DOCTYPE html>\n<p>Log in, please</p>", "web page"),
        ("a.csv", bytes(range(256)), "not text"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "old or password-protected Excel"),
        ("a.zip", Path("archive.zip").read_bytes()[:-99], "zip file is cut off"),
    ]:
        message = refusal(save(content, name))
        assert message.startswith(f"{name}: ")
        assert cause in message


@pytest.mark.parametrize(
    ("name", "shape", "counts"),
    [
        ("soybean.arff", (683, 0, 35, "class", 19), (8, 92)),
        ("oh5.wc.arff", (918, 3012, 0, "class", 10), (59, 149)),
        ("winequality-red.csv", (1599, 11, 0, "quality", 6), (10, 681)),
        ("glass.data", (214, 10, 0, "column 11", 6), (9, 76)),
    ],
)
def test_published_files_have_their_shapes(shared, name, shape, counts):
    stream = load(shared / "raw-files" / name)
    found = stream.summary
    columns = len(found.numeric_columns), len(found.categorical_columns)
    assert (found.rows, *columns, found.target, len(found.class_names)) == shape
    assert (min(found.class_counts), max(found.class_counts)) == counts
    assert warned(stream, "'column 1' gives the class away") == (name == "glass.data")
