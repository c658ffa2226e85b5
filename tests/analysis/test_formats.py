import csv
import io
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from labconsole import text
from labconsole.analysis.tables.latex import escape, to_latex
from labconsole.analysis.tables.table import ReportTable, lay_out
from labconsole.analysis.tables.writers import to_csv, to_html, to_markdown
from labconsole.results.table import Column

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


@given(st.text("ab<>&;\"'=/\n", min_size=1, max_size=200))
def test_any_name_comes_out_of_html_as_the_same_text(name):
    frame = pd.DataFrame({"name": [name]})
    table = ElementTree.fromstring(to_html(lay_out(frame, [Column(name, "name")])))
    for tag in ("th", "td"):
        assert ["".join(cell.itertext()) for cell in table.iter(tag)] == [text.printable(name)]


def test_latex_escapes():
    assert escape("a_b & 50%") == r"a\_b \& 50\%"
    assert escape(r"\input{x}") == r"{\textbackslash}input\{x\}"
    assert escape("[é] --- 数") == r"{[}\'e{]} -{}-{}- {[}U+6570{]}\allowbreak{}"


@given(st.text())
def test_latex_is_ascii_with_balanced_braces(name):
    escaped = escape(name).replace(r"\{", "").replace(r"\}", "")
    assert escaped.isascii()
    assert escaped.count("{") == escaped.count("}")


@pytest.mark.parametrize(("count", "environment"), [(3, "table"), (50, "longtable")])
def test_a_wide_latex_table_is_continued_and_loses_no_cell(count, environment):
    columns = [
        Column("Name", "row{}".format),
        *(Column(f"{{h{c}}}", f"<{{}}.{c}>".format, str) for c in range(17)),
    ]
    part = lay_out(range(count), columns)
    written = to_latex(ReportTable("wide", "", "Title", "", pd.DataFrame(), [part]))
    assert written.count(rf"\begin{{{environment}}}") == written.count("row2 &") == 4
    assert all(written.count(escape(cell.value)) == 1 for row in part.rows for cell in row[1:])
    assert all(escape(heading) in written for heading in part.headings)
    assert len(set(re.findall(r"\\label\S+", written))) == 4


def test_a_long_name_can_break_in_latex_without_growing_many_times_over():
    name = "lightgbm-lean (retrain=growth:0.3, learning_rate=0.05) " + "x" * 40
    written, short = (to_latex(table_of([words], [1.0])) for words in (name, "a"))
    assert len(written) - len(short) < 3 * len(name)
    assert "x" * 12 not in written
