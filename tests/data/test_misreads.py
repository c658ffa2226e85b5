"""Ordinary files that invite a wrong guess. Each is read rightly, or the doubt is said."""

import csv

import numpy as np
import pandas as pd
import pytest

from tests.data.tables import (
    FIXTURES,
    as_text,
    assert_same,
    load,
    load_columns,
    refusal,
    sample_rows,
    save,
    warned,
)

RANDOM = np.random.default_rng(0)
REALS = RANDOM.random((40, 4)).round(3)
CLASSES = RANDOM.integers(0, 2, 40)


def test_pandas_numbers_for_columns_are_a_header():
    summary = load(FIXTURES / "pandas_header.csv").summary
    assert (summary.rows, summary.class_names) == (24, ("0", "1"))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("target", [None, "y"])
def test_at_any_width(width, index, target):
    frame = pd.DataFrame(REALS[:, :width])
    frame[target or width] = CLASSES
    frame.to_csv("frame.csv", index=index)
    summary = load("frame.csv").summary
    assert (summary.rows, summary.features, summary.class_names) == (40, width, ("0", "1"))


@pytest.mark.parametrize("first", [[0, 1, 2], [2019, 2020, 2021]])
def test_a_first_row_that_could_be_either_is_warned_of(first):
    rows = [first, *RANDOM.integers(0, 3, (40, 3)).tolist()]
    path = save(as_text(rows, None))
    assert warned(load(path), "Line 1", "--header or --no-header")
    assert not load(path, header=False).summary.warnings


def test_a_tick_or_a_blank_stays_a_yes_or_no():
    stream = load(FIXTURES / "tick_or_blank.csv")
    assert len(np.unique(stream.x[:, 1])) == 2
    for tick in (0, 5, 1e30):
        ticks = [tick if each else None for each in CLASSES]
        stream = load_columns({"tick": ticks, "y": CLASSES.tolist()})
        np.testing.assert_array_equal(stream.x[:, 0] > 0, stream.y)


@pytest.mark.parametrize(
    ("name", "target", "likelier"),
    [("class_first.csv", "colour", "class"), ("meka.arff", "ringed", "sings")],
)
def test_a_likelier_target_is_taken_except_by_the_study(name, target, likelier):
    assert load(FIXTURES / name).summary.target == target
    assert load(FIXTURES / name, study=False).summary.target == likelier


def test_classes_before_unnamed_measurements_are_named():
    letters = [["AB"[each], *RANDOM.integers(0, 9, 3).tolist()] for each in CLASSES]
    assert "--target 'column 1'" in refusal(save(as_text(letters, None)), study=False)
    wines = np.column_stack([CLASSES + 1, REALS]).tolist()
    assert "--target 'column 1'" in refusal(save(as_text(wines, None)), study=False)


def test_single_quotes_are_quotes():
    summary = load(FIXTURES / "single_quotes.csv").summary
    assert (summary.numeric_columns, summary.class_names) == (("column 1",), ("down", "up"))


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("delimiter", [",", " "])
def test_in_any_style(clean, quoting, delimiter):
    text = as_text(sample_rows(), quotechar="'", quoting=quoting, delimiter=delimiter, missing="?")
    assert_same(load(save(text)), clean)


def test_apostrophes_are_not():
    eras = ["'80s", "'90s", "rock 'n' roll", "Hawkins'"] * 10
    assert load_columns({"a": REALS[:, 0].tolist(), "y": eras}).summary.class_counts == (10,) * 4


def test_labels_that_are_one_number_stay_apart_with_a_warning():
    stream = load(FIXTURES / "labels_1_10.csv")
    assert stream.summary.class_names == ("1.1", "1.10", "1.2")
    assert warned(stream, "'1.1' and '1.10'")
    a = REALS[:, 0].tolist()
    assert len(load_columns({"a": a, "y": ["01", "1", "2", "NA"] * 10}).summary.class_names) == 3
    assert load_columns({"a": a, "y": ["1", "1.0", "+1", "0"] * 10}).summary.class_counts == (
        10,
        30,
    )


def test_the_line_where_rows_gain_a_field_is_named():
    assert "Line 101 has 4 fields" in refusal(FIXTURES / "gains_field.csv")


@pytest.mark.parametrize("names", [None, list("abcy")])
@pytest.mark.parametrize("fields", [3, 5])
@pytest.mark.parametrize("at", [5, 60])
def test_wherever_the_width_changes(names, fields, at):
    rows = [[row % 7, row % 3, row % 5, "uv"[row % 2], 9] for row in range(400)]
    rows = [row[: 4 if place < at else fields] for place, row in enumerate(rows)]
    assert f"Line {at + 1 + bool(names)} has {fields} fields" in refusal(save(as_text(rows, names)))


@pytest.mark.parametrize(
    ("spell", "scale"),
    [
        ("{} cm".format, 1),
        ("{}°C".format, 1),
        (lambda value: f"{value} kg".replace(".", ","), 1),
        ("{}K".format, 1e3),
        (lambda v: f"{v * 1000:.0f}" if v < 1 else f"${v}k" if v < 9 else f"{v / 1000}M", 1e3),
    ],
)
def test_numbers_with_a_unit_or_a_scale_are_numbers(spell, scale):
    values, y = [row / 4 for row in range(40)], CLASSES.tolist()
    stream = load_columns({"a": ["n/a", *map(spell, values[1:])], "y": y})
    assert_same(stream, load_columns({"a": [None, *(scale * v for v in values[1:])], "y": y}))
    assert not stream.summary.warnings


@pytest.mark.parametrize(
    "codes",
    [
        ["2G", "3G", "4G", "5G"],
        ["1A", "1B", "2A", "2B", "3C"],
        ["1", "2", "2B", "3", "3B"],
        ["1.5 cm", "2.5 cm", "3.5 mm", "4.5 mm", "5.5 mm"],
    ],
)
def test_codes_and_mixed_units_are_not(codes):
    stream = load_columns({"a": (codes * 10)[:40], "y": CLASSES.tolist()})
    assert stream.summary.categorical_columns == ("a",)


def test_a_target_with_a_unit_is_a_number():
    columns = {"a": CLASSES.tolist(), "y": [f"{row / 4} kW" for row in range(40)]}
    assert load_columns(columns).summary.target_range == (0, 9.75)


def test_a_loggers_rows_around_the_names_are_skipped():
    names = ["TIMESTAMP", "Volt", "Rain", "Temp"]
    rows = [[f"2023-05-{day + 1:02d} 00:00:00", *REALS[day, :3].tolist()] for day in range(28)]
    above, below = ["TOA5", "Site", "CR1", "7", "OS.3", "a.prg"], ["TS", "V", "mm", "degC"]
    text = as_text([names, below, ["", "", "", "Avg"], *rows], above, quoting=csv.QUOTE_NONNUMERIC)
    options = {"time": "TIMESTAMP", "period": "week"}
    stream = load(save(text, "logger.dat"), **options)
    assert_same(stream, load(save(as_text(rows, names)), **options))
    assert (stream.summary.rows, stream.summary.target) == (28, "Temp")


def test_a_row_with_few_units_is_still_skipped(clean):
    stream = load(save(as_text([["cm", "-", "-", "", "", ""], *sample_rows()])))
    assert_same(stream, clean)
    assert warned(stream, "Skipped units")


def test_years_over_numbers_may_be_names():
    pd.DataFrame(REALS, columns=range(2019, 2023)).to_csv("years.csv", index=False)
    assert warned(load("years.csv"), "Line 1", "could be names")


def test_a_cut_off_label_or_a_closing_mean_is_no_class_in_silence():
    whole = pd.DataFrame({"a": REALS[:, 0], "y": np.array(["left", "right"])[CLASSES]})
    assert not warned(load(save(whole.to_csv(index=False))), "Only the")
    assert warned(load(save(whole.to_csv(index=False)[:-3])), "Only the last row", "cut off")
    with_mean = whole.assign(y=CLASSES).to_csv(index=False) + "0.5,0.45\n"
    assert warned(load(save(with_mean)), "Only the last row", "'0.45'")


def test_quotes_that_begin_far_down_do_not_split_a_class_in_silence():
    rows = [f"{n % 7},{label}" for n, label in enumerate(["up", "down"] * 80 + ["'up'"] * 9)]
    assert load(save("\n".join(["a,y", *rows])), study=False).summary.class_names == ("down", "up")
