import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from labconsole import text
from labconsole.analysis.tables.fitting import GAP, fit
from labconsole.analysis.tables.latex import escape, to_latex
from labconsole.analysis.tables.plain import to_csv, to_markdown
from labconsole.analysis.tables.table import Column, ReportTable, TablePart, lay_out

COLUMNS = [Column("Name", "name"), Column("Value", "value", text.number)]


def table_of(names, values):
    frame = pd.DataFrame({"name": names, "value": values})
    return ReportTable("example", "", "Title", "A note.", frame, [lay_out(frame, COLUMNS)])


def test_csv_guards_formulas_and_leaves_numbers_alone():
    table = table_of(["=1+1", "@x", "a,b\nc"], [-0.1 - 0.2, None, 2.0])
    assert list(csv.reader(io.StringIO(to_csv(table)))) == [
        ["name", "value"],
        ["'=1+1", "-0.30000000000000004"],
        ["'@x", ""],
        ["a,b\nc", "2.0"],
    ]


@given(st.text("ab<>&;|\\`*_[]()!$~#=/\n", min_size=1, max_size=14))
def test_any_name_comes_out_of_markdown_as_the_same_text(name):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    inlines = [t for t in parser.parse(to_markdown(table_of([name], [1.0]))) if t.type == "inline"]
    cell, value = inlines[-2:]
    assert [(part.type, part.content) for part in cell.children] == [("text", text.printable(name))]
    assert value.content == "1.00"


def test_latex_escapes():
    assert escape("a_b & 50%") == r"a\_b \& 50\%"
    assert escape(r"\input{x}") == r"\textbackslash{}input\{x\}"
    assert escape("[é] --- 数") == r"{[}\'{e}{]} -{}-{}- {[}U+6570{]}"


@given(st.text())
def test_latex_is_ascii_with_balanced_braces(name):
    escaped = escape(name).replace(r"\{", "").replace(r"\}", "")
    assert escaped.isascii()
    assert escaped.count("{") == escaped.count("}")


def test_a_large_latex_table_is_split_and_loses_no_cell():
    rows = [[f"row{r}", *(f"({r}.{c})" for c in range(17))] for r in range(50)]
    block = TablePart("", ["Name", *map(str, range(17))], [False, *[True] * 17], rows)
    written = to_latex(ReportTable("wide", "", "Title", "", pd.DataFrame(), [block]))
    assert written.count(r"\begin{table}") == 6
    assert all(written.count(cell) == 1 for row in rows for cell in row[1:])
    assert written.count("row49 &") == 3
    assert "resizebox" not in written


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 120)), min_size=1, max_size=20))
def test_the_pieces_of_a_wide_table_fit_and_keep_every_column_and_the_rows_names(columns):
    numeric = [False, *(is_number for is_number, _ in columns)]
    cells = [
        "0.800 (0.700 to 0.900) tie" if is_number else "w" * size for is_number, size in columns
    ]
    header = [f"column {number}" for number in range(len(numeric))]
    pieces = fit(TablePart("", header, numeric, [["first", *cells], ["second", *cells]]), 43)
    assert [name for piece in pieces for name in piece.part.header[1:]] == header[1:]
    for piece in pieces:
        assert [row[0] for row in piece.part.rows] == ["first", "second"]
        assert sum(piece.widths) + GAP * (len(piece.widths) - 1) <= 43 + 1e-9
