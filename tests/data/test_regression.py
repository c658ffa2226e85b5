"""Targets that are numbers: how the task is chosen, and what is refused or warned of."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from labconsole.data.describe import describe
from labconsole.data.loading import load_streams
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.notices.data import RowsDropped
from tests.data.tables import as_text, load, load_columns, save, warned

ROWS = 300
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=ROWS).round(4).tolist()
PRICES = (100 + 20 * RANDOM.normal(size=ROWS)).round(2).tolist()
STARS = RANDOM.integers(1, 6, ROWS).tolist()
COUNTS = [row * 37 % 150 for row in range(ROWS)]
DAYS = [str(datetime.date(2024, 1, 1) + datetime.timedelta(row)) for row in range(ROWS)]


def targets(stream):
    return sorted([*stream.y.tolist(), *stream.y_test.tolist()])


def of(y, **options):
    return load_columns({"x": X[: len(y)], "y": y}, **options)


@pytest.mark.parametrize(
    ("y", "options", "task", "reason"),
    [
        (PRICES, {}, "regression", "different numbers in 300 rows"),
        (COUNTS, {}, "regression", "150 different whole numbers"),
        (STARS, {}, "classification", "only 5 different whole numbers"),
        ([each / 2 for each in STARS], {}, "classification", "only 5 different numbers"),
        (["ab"[each % 2] for each in STARS], {}, "classification", "is text"),
        (STARS, {"task": "regression"}, "regression", "--task"),
        (COUNTS, {"task": "classification"}, "classification", "--task"),
        (PRICES, {"categorical": ("y",)}, "classification", "marked as categorical"),
    ],
)
def test_the_preview_says_which_task_and_why(y, options, task, reason):
    stream = of(y, **options)
    assert stream.summary.task == stream.task.name == task
    [line] = [line for line in describe(stream.summary) if line.startswith("  Task")]
    assert f"{task}, since " in line
    assert reason in line
    assert stream.y.dtype == (np.float64 if task == "regression" else np.int64)


@pytest.mark.parametrize(
    ("y", "shown"),
    [
        ([0.5, 1.5] * 10, "from 0.5 to 1.5, mean 1, standard deviation 0.5"),
        ([1e9 + 1, 1e9 + 3] * 10, "from 1,000,000,001 to 1,000,000,003, mean 1,000,000,002,"),
        ([-3e-9, 1e-9] * 10, "from -3e-09 to 1e-09, mean -1e-09"),
        ([-3e38, 3e38] * 10, "from -3e+38 to 3e+38"),
    ],
)
def test_the_preview_gives_the_targets_range(y, shown):
    summary = of(y, task="regression").summary
    assert shown in describe(summary)[1]
    assert summary.target_histogram == (10, 0, 0, 0, 0, 0, 0, 10)


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (["low", "high"] * 20, {"task": "regression"}, "text such as 'high'.*--task classif"),
        ([True, False] * 20, {"task": "regression"}, "text such as 'false'"),
        (DAYS, {"task": "regression"}, "holds dates, and regression needs numbers"),
        (DAYS, {}, "holds dates"),
        (PRICES, {"task": "classification"}, "it is continuous.*--categorical"),
        (PRICES, {"task": "regression", "categorical": ("y",)}, "Leave one of them out"),
        ([2.5] * 40, {"task": "regression"}, "is 2.5 in every row"),
        ([2.5] * 40, {}, "only one class"),
        (["inf"] * 40, {"task": "regression"}, "'y' is empty"),
        ([*PRICES[:-1], "oops"], {}, "has 'oops' among its numbers"),
        ([*PRICES[:-1], "oops"], {"task": "regression"}, "has 'oops' among its numbers"),
        (PRICES, {"task": "numbers"}, "--task cannot be 'numbers'"),
    ],
)
def test_a_target_that_does_not_suit_its_task_is_refused(y, options, cause):
    with pytest.raises(LabError, match=cause):
        of(y, **options)


@pytest.mark.parametrize("task", ["auto", "regression"])
def test_rows_without_a_usable_number_are_dropped_and_counted(task):
    stream = of([None, "NA", "inf", "-Infinity", "1e300", "#DIV/0!", *PRICES[6:]], task=task)
    assert targets(stream) == sorted(PRICES[6:])
    assert stream.summary.warnings == (RowsDropped(6, "y", "usable number"),)


@pytest.mark.parametrize("task", ["auto", "regression"])
@pytest.mark.parametrize(
    ("delimiter", "spell"),
    [
        (";", lambda value: repr(value).replace(".", ",")),
        (",", lambda value: f"${value:,.2f}"),
        (
            ";",
            lambda value: (
                f"{value:.3f}".replace(".", ",")
                if value > 100
                else f"{value:.2f}".replace(".", ",")
            ),
        ),
    ],
)
def test_a_target_may_be_spelled_as_any_number(task, delimiter, spell):
    rows = [[star, spell(price)] for star, price in zip(STARS, PRICES, strict=True)]
    stream = load(save(as_text(rows, ["x", "y"], delimiter=delimiter)), task=task)
    assert targets(stream) == sorted(PRICES)


def test_two_spellings_of_one_number_are_no_classes():
    stream = of(["1.1", "1.10", *PRICES[2:]])
    assert targets(stream) == [1.1, 1.1, *sorted(PRICES[2:])]
    assert stream.summary.warnings == ()


@pytest.mark.parametrize("task", ["auto", "regression"])
def test_every_format_gives_the_same_stream(task):
    frame = pd.DataFrame({"x": X, "y": COUNTS})
    frame.to_parquet("whole.parquet")
    frame.astype({"y": str}).to_parquet("text.parquet")
    frame.to_json("lines.jsonl", orient="records", lines=True)
    save(
        "@relation r\n@attribute x real\n@attribute y real\n@data\n"
        + frame.to_csv(index=False, header=False),
        "r.arff",
    )
    save("".join(f"{y} 1:{x}\n" for x, y in zip(X, COUNTS, strict=True)), "r.libsvm")
    frame[["x"]].to_csv("features.csv", index=False)
    save("\n".join(map(str, COUNTS)), "labels.txt")
    expected = of(COUNTS)
    streams = [
        load(name, task=task)
        for name in ("whole.parquet", "text.parquet", "lines.jsonl", "r.arff", "r.libsvm")
    ]
    for stream in (*streams, load("features.csv", labels="labels.txt", delimiter=",", task=task)):
        assert stream.summary.fingerprint == expected.summary.fingerprint
        np.testing.assert_equal(stream.y, expected.y)


def test_each_task_of_one_file_has_its_own_fingerprint():
    classes, numbers = (of([0, 1] * 20, task=task).summary for task in ("auto", "regression"))
    assert classes.fingerprint == of([0, 1] * 20, task="classification").summary.fingerprint
    assert numbers.fingerprint != classes.fingerprint
    assert numbers.fingerprint != of([0, 2] * 20, task="regression").summary.fingerprint


def test_the_fingerprint_of_classes_is_the_released_one():
    assert load("digits").summary.fingerprint == "e5db70eea663a902"


def test_a_word_that_makes_classes_of_rounded_numbers_is_named():
    stream = of([*map(round, PRICES[1:]), "closed"])
    assert stream.summary.task == "classification"
    assert warned(stream, "has 'closed' among its numbers")


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"tax": np.log(PRICES).tolist(), "y": PRICES}, {}, "'tax' gives the target away"),
        (
            {"plan": ["abcde"[each - 1] for each in STARS], "y": [9.5 * each for each in STARS]},
            {"task": "regression"},
            "'plan' gives the target away",
        ),
        ({"y": [-9999999, *PRICES[1:]]}, {}, "reaches -1e+07, so far from the rest that 1 row"),
        ({"y": sorted(PRICES)}, {"segment_size": 50}, "cover different ranges of the target"),
    ],
)
def test_warnings_have_a_form_for_numbers(columns, options, words):
    assert warned(load_columns({"x": X, **columns}, **options), words)


def test_a_strong_feature_is_no_leak():
    strong = (np.array(PRICES) + 6 * np.array(X)).tolist()
    assert load_columns({"near": strong, "y": PRICES}).summary.warnings == ()


def test_periods_keep_each_target_with_its_time():
    stream = load_columns({"day": DAYS[::-1], "x": X, "y": PRICES}, time="day", period="month")
    assert stream.y.tolist() == PRICES[::-1]
    assert stream.summary.segment_sizes[:3] == (31, 29, 31)


def test_diabetes_is_scikit_learns():
    assert targets(load("diabetes")) == sorted(load_diabetes().target)


def test_the_generated_number_drifts():
    stream = load("drift-regression")
    first, second, last = map(stream.rows_of, (0, 1, stream.segments - 1))
    model = LinearRegression().fit(stream.x[first], stream.y[first])
    assert model.score(stream.x[second], stream.y[second]) > 0.7
    assert model.score(stream.x[last], stream.y[last]) < 0


@pytest.mark.parametrize("seed", range(25))
def test_every_usable_row_arrives_once_with_its_own_target(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(40, 200))
    scale = 10.0 ** random.integers(-20, 30)
    y = scale * (random.choice([0, 1e4]) + random.standard_t(2, rows))
    y[random.random(rows) < 0.1] = random.choice([np.nan, np.inf, -1e200])
    place = random.permutation(rows)
    frame = pd.DataFrame({"place": place, "group": random.integers(3, size=rows), "y": y})
    path = f"table.{random.choice(['csv', 'parquet'])}"
    (frame.to_csv if path.endswith("csv") else frame.to_parquet)(path, index=False)
    size = int(random.integers(2, 15))
    options = [
        {"order": "shuffled", "segment_size": size},
        {"test_size": 0.3, "preprocess": "first-segment", "segment_size": size},
        {"segment_by": "group"},
        {"protocol": "temporal", "segment_size": size},
        {"time": "group", "segment_by": "group"},
    ][seed % 5]
    options = {"preprocess": "stream", "keep": ("place",)} | options
    data = DataOptions(task=str(random.choice(["auto", "regression"])), **options)
    usable = np.abs(y) < 1e39
    streams = load_streams(path, data, splits=[0] if data.temporal else [0, 1])
    for stream in streams:
        step, summary = stream.encoding[0], stream.summary
        read = np.vstack([stream.x, stream.x_test])[:, 0] * step["scale"] + step["mean"]
        found = zip(read.round().tolist(), [*stream.y, *stream.y_test], strict=True)
        assert sorted(found) == sorted(zip(place[usable], y[usable], strict=True))
        assert summary.target_range == (y[usable].min(), y[usable].max())
        assert sum(summary.target_histogram) == summary.rows == rows - summary.dropped_rows
        assert sum(summary.segment_sizes) == len(stream.y)
    assert len({tuple(stream.y_test) for stream in streams}) == len(streams)


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        ("regression/cpu_act", {"task": "regression"}, 8192),
        ("timed/bike-sharing-hourly", {"time": "time", "period": "week"}, 17379),
    ],
)
def test_real_tables_load(shared, name, options, rows):
    summary = load(shared / "datasets" / f"{name}.parquet", **options).summary
    assert (summary.task, summary.rows) == ("regression", rows)
