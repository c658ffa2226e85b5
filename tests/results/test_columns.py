"""The one column specification, and the flags that every table shares."""

import math

import pytest

from labconsole import text
from labconsole.analysis.tables.latex import escape, to_latex
from labconsole.analysis.tables.table import ReportTable
from labconsole.analysis.tables.writers import to_html, to_markdown
from labconsole.metrics import ENERGY, TIME
from labconsole.notices.flags import Flag, flags_that_matter
from labconsole.results.ranking import Place
from labconsole.results.table import FLAGS, Cell, Column, legend, metric_column, tabulate
from labconsole.statistics.intervals import Interval


@pytest.mark.parametrize(
    ("value", "note", "expected"),
    [
        (Interval(0.8, 0.7, 0.9), "", Cell("0.800", "0.700 to 0.900", Place.TIE, bold=True)),
        (Interval(0.8, 0.79999, 0.80001), "", Cell("0.800", place=Place.TIE, bold=True)),
        (Interval(), "1 of 2 failed", Cell("n/a", note="1 of 2 failed")),
        (math.nan, "", Cell("n/a")),
        (math.nan, "failed", Cell("failed")),
        (None, "", Cell()),
    ],
)
def test_only_a_known_value_is_flagged(value, note, expected):
    column = Column("Score", "score", text.score, place=lambda _: Place.TIE, note=lambda _: note)
    assert column.cell({"score": value}) == expected


def test_blank_columns_are_left_out_and_unknown_ones_only_if_optional():
    row = {"name": "a\x1b", "blank": None, "unknown": math.nan}
    columns = [
        Column("Name", "name"),
        Column("Blank", "blank"),
        Column("Unknown", "unknown", text.score),
        Column("Optional", "unknown", text.score, optional=True),
    ]
    table = tabulate([row], columns)
    assert (table.headings, table.numeric) == (["Name", "Unknown"], [False, True])
    assert list(map(str, table.rows[0])) == ["a\\x1b", "n/a"]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [(ENERGY, "90.0 J est.* (80.0 to 100)"), (TIME, "1 min 30 s (1 min 20 s to 1 min 40 s)")],
)
def test_a_terminal_cell_has_its_unit_and_its_meters_label(metric, expected):
    column = metric_column(metric, lambda _: Interval(90, 80, 100), lambda _: ("estimate", "gap"))
    assert str(column.cell(None)) == expected


@pytest.mark.parametrize("place", Place)
def test_every_format_shows_the_same_flag_and_the_legend_explains_only_that_one(place):
    part = tabulate([0.5], [Column("Score", float, text.score, place=lambda _: place)])
    table, flagged = ReportTable("t", "", "Title", "", None, [part]), f"{FLAGS[place]} 0.500"
    assert str(part.rows[0][0]) == flagged
    assert f"<b>{flagged}</b>" in to_html(part)
    assert f"**{flagged}**" in to_markdown(table)
    assert rf"\textbf{{{escape(flagged)}}}" in to_latex(table)
    assert legend([part]).startswith(f"{FLAGS[place]} ")
    assert sum(map(legend([part]).count, "★☆")) == 1


@pytest.mark.parametrize(
    ("meters", "heading", "cells"),
    [
        ([("emulated", None), ("emulated", None)], "emulated energy", ["★ 9.00 J", "★ 9.00 J"]),
        ([("emulated", "gap"), ("emulated", "gap")], "emulated energy*", ["★ 9.00 J"] * 2),
        ([("rapl", "gap"), ("rapl", None)], "energy", ["9.00 J*", "★ 9.00 J"]),
        ([("rapl", None), ("estimate", None)], "energy", ["★ 9.00 J", "★ 9.00 J est."]),
    ],
)
def test_a_number_has_one_flag_and_the_heading_has_what_all_share(meters, heading, cells):
    column = metric_column(ENERGY, lambda _: 9.0, lambda row: row, lambda _: Place.BEST, meters)
    assert list(map(str, tabulate(meters, [column]).column(heading))) == cells


@pytest.mark.parametrize(
    ("flag", "flagged_joules", "matters"),
    [
        (Flag.UNDER_SAMPLED, 2, False),
        (Flag.UNDER_SAMPLED, 20, True),
        (Flag.UNDER_SAMPLED, None, True),
        (Flag.DEAD, 0, True),
    ],
)
def test_rough_phases_matter_by_their_share_and_faults_always(flag, flagged_joules, matters):
    run = {"joules": 100, "flagged_joules": flagged_joules, "energy_flags": [flag]}
    assert flags_that_matter([run]) == ([flag] if matters else [])
