import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from labconsole.data import limits
from labconsole.data.describe import describe
from labconsole.data.sources import catalogue
from labconsole.data.streams.splitting import holdout_split
from labconsole.errors import LabError
from tests.data.tables import load, load_columns, raw_values, refusal, warned

ROWS = 200
NOISE = np.random.default_rng(0).normal(size=ROWS).round(3).tolist()
LABELS = np.random.default_rng(1).choice(["no", "yes"], ROWS).tolist()


def with_columns(columns, **options):
    return load_columns({"noise": NOISE, **columns, "y": columns.get("y", LABELS)}, **options)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    rows = 400
    frame = pd.DataFrame(
        {
            "town": random.choice(np.array(["a", "n", "z", None]), rows),
            "clock": 1.7e9 + random.normal(size=rows),
            "gappy": np.where(random.random(rows) < 0.3, np.nan, random.exponential(size=rows)),
            "constant": 0.1,
            "late level": ["old", "older"] * 150 + ["new"] * 100,
            "late number": [np.nan] * 300 + list(range(100)),
            "y": random.integers(3, size=rows),
        }
    )
    frame.to_parquet("frame.parquet")
    return frame


@pytest.mark.filterwarnings("ignore:Found unknown categories", "ignore:Skipping features")
@pytest.mark.parametrize("order", ["original", "shuffled"])
@pytest.mark.parametrize("preprocess", ["stream", "first-segment"])
def test_the_matrix_is_a_column_transformers(frame, order, preprocess):
    stream = load("frame.parquet", order=order, preprocess=preprocess, segment_size=85)
    rows, test_rows = holdout_split(frame["y"])
    rows = np.sort(rows) if order == "original" else rows
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categorical = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="missing"),
        OneHotEncoder(drop="first", handle_unknown="ignore", sparse_output=False),
    )
    reference = ColumnTransformer(
        [
            ("numeric", numeric, ["clock", "gappy", "constant", "late number"]),
            ("categorical", categorical, ["town", "late level"]),
        ]
    )
    table = frame.astype({"town": object, "late level": object}).fillna(np.nan)
    reference.fit(table.iloc[rows if preprocess == "stream" else rows[:85]])
    assert stream.x.dtype == stream.x_test.dtype == np.float32
    np.testing.assert_allclose(stream.x, reference.transform(table.iloc[rows]), atol=1e-5)
    np.testing.assert_allclose(stream.x_test, reference.transform(table.iloc[test_rows]), atol=1e-5)
    np.testing.assert_equal(stream.y, frame["y"].to_numpy()[rows])
    np.testing.assert_equal(stream.y_test, frame["y"].to_numpy()[test_rows])


@pytest.mark.parametrize("order", ["original", "shuffled"])
def test_no_test_row_reaches_the_stream_or_the_fit(frame, order):
    before = load("frame.parquet", order=order)
    test_rows = holdout_split(frame["y"])[1]
    frame.loc[test_rows, ["clock", "gappy", "constant", "late number"]] = 1e6
    frame.loc[test_rows, ["town", "late level"]] = "A test row"
    frame.to_parquet("frame.parquet")
    after = load("frame.parquet", order=order)
    np.testing.assert_equal(after.x, before.x)
    assert after.encoding == before.encoding
    assert not np.array_equal(after.x_test, before.x_test)
    assert after.summary.fingerprint != before.summary.fingerprint


def test_a_fit_on_the_first_segment_ignores_later_ones(frame):
    options = {"preprocess": "first-segment", "segment_size": 85}
    before = load("frame.parquet", **options)
    frame.loc[200:, ["clock", "gappy"]] = -5.0
    frame.to_parquet("frame.parquet")
    after = load("frame.parquet", **options)
    np.testing.assert_equal(after.x[:85], before.x[:85])
    assert warned(after, "'late number'", "--preprocess first-segment")


def test_the_encoding_turns_a_raw_row_into_its_row_of_the_matrix(frame):
    stream = load("frame.parquet")
    for raw, expected in zip(holdout_split(frame["y"])[1], stream.x_test, strict=True):
        row = []
        for step in json.loads(json.dumps(stream.encoding)):
            cell = frame.at[raw, step["name"]]
            if "levels" in step:
                row += [level == ("missing" if pd.isna(cell) else cell) for level in step["levels"]]
            else:
                row.append(
                    ((step["median"] if pd.isna(cell) else cell) - step["mean"]) / step["scale"]
                )
        np.testing.assert_allclose(row, expected, atol=1e-5)


@pytest.mark.parametrize("entry", catalogue.BUILT_IN, ids=lambda entry: entry.name)
def test_built_in_datasets_are_as_listed(entry):
    stream = load(entry.name)
    summary = stream.summary
    found = (summary.rows, summary.features, len(summary.class_names), stream.segments)
    assert found == (entry.rows, entry.features, entry.classes, entry.segments)
    assert summary.task == entry.task
    assert summary.generated == ("drift" in entry.name) == ("generated" in describe(summary)[0])
    assert summary.order == ("original" if summary.generated else "shuffled")
    assert summary.warnings == ()


def test_digits_are_scikit_learns():
    pixels, labels = load_digits(return_X_y=True)
    stream, rows = load("digits"), holdout_split(labels)[0]
    np.testing.assert_equal(stream.y, labels[rows])
    np.testing.assert_allclose(stream.x, StandardScaler().fit_transform(pixels[rows]), atol=1e-5)


def test_drift_drifts():
    stream = load("drift")
    first, second, last = map(stream.rows_of, (0, 1, stream.segments - 1))
    model = LogisticRegression().fit(stream.x[first], stream.y[first])
    assert model.score(stream.x[second], stream.y[second]) > 0.9
    assert model.score(stream.x[last], stream.y[last]) < 0.5


def test_the_suites_files_have_the_published_shapes(shared):
    files = sorted((shared / "datasets" / "suite").glob("*.parquet"))
    assert len(files) == 16
    for file in files:
        stream = load(file)
        summary = stream.summary
        task = catalogue.find_task(summary.name, summary.rows, len(summary.class_names))
        assert (summary.features, stream.segments) == (task.features, task.segments), file.name
        assert (summary.order, summary.task_id) == ("original", None)
        assert not warned(stream, "class away")
    musk = load(shared / "datasets" / "extra" / "musk.parquet")
    assert warned(musk, "Column 'molecule_name' gives the class away")


@pytest.mark.parametrize("value", [7, "same"])
def test_constant_features_give_zeros(value):
    stream = load_columns({"a": [value] * ROWS, "y": LABELS})
    assert stream.x.shape == (170, 1)
    assert not stream.x.any()


def test_infinity_is_missing_and_an_empty_column_is_left_out():
    gaps = with_columns({"a": [None, None, None, *NOISE[3:]]})
    stream = with_columns({"a": ["inf", "-Infinity", 1e300, *NOISE[3:]], "b": [None] * ROWS})
    np.testing.assert_equal(stream.x, gaps.x)
    assert stream.summary.left_out_columns == ("b",)


def test_rows_without_a_label_are_dropped_and_counted():
    stream = with_columns({"y": [None, "?", "NA", *LABELS[3:]]})
    summary = stream.summary
    assert (summary.rows, summary.dropped_rows, summary.class_names) == (197, 3, ("no", "yes"))
    assert warned(stream, "Dropped 3 rows")
    kept = with_columns({"y": ["NA", *LABELS[1:]]}, categorical=("y",))
    assert kept.summary.class_names == ("NA", "no", "yes")


def test_a_class_of_one_row_is_kept():
    assert with_columns({"y": [*LABELS[1:], "rare"]}).summary.class_names == ("no", "rare", "yes")


def test_numbers_as_classes_sort_by_value_and_have_one_name():
    stream = with_columns({"y": [10, 2, "2.0", "-1"] * 50})
    assert stream.summary.class_names == ("-1", "2", "10")


def test_ids_free_text_and_dates_are_left_out_by_name():
    columns = {
        "id": [f"u{row}" for row in range(ROWS)],
        "remark": [f"said {row % 150} things" for row in range(ROWS)],
        "day": [f"2024-03-{row % 5 + 1:02d}" for row in range(ROWS)],
    }
    stream = with_columns(columns)
    assert (stream.summary.left_out_columns, stream.summary.features) == (tuple(columns), 1)
    assert warned(stream, "'id'", "id or free text")
    assert warned(stream, "'remark'", "id or free text")
    assert warned(stream, "'day'", "holds dates")
    assert with_columns(columns, categorical=("DAY",)).summary.features == 5


def test_drop_and_categorical_correct_what_was_understood():
    columns = {"a, b": NOISE, "a": NOISE, "b": NOISE, "zip": [1012, 2628, 9711, 1012] * 50}
    summary = with_columns(columns, drop=("a, b",), categorical=("zip",)).summary
    assert (summary.numeric_columns, summary.categorical_columns) == (("noise", "a", "b"), ("zip",))
    assert with_columns(columns, drop=("a,b", "1")).summary.numeric_columns == ("a, b", "zip")
    assert with_columns({"y": LABELS, "z": NOISE}, drop=("z",)).summary.target == "y"


@pytest.mark.parametrize(
    "leak",
    [
        [f"{label}{row % 9}" for row, label in enumerate(LABELS)],
        [(label == "yes") + 2 * (row % 9) for row, label in enumerate(LABELS)],
        [noise + 20 * (label == "yes") for noise, label in zip(NOISE, LABELS, strict=True)],
    ],
    ids=["category", "code", "threshold"],
)
def test_a_column_that_gives_the_class_away_is_named(leak):
    assert warned(with_columns({"leak": leak}), "Column 'leak' gives the class away", "--drop")


def test_a_merely_useful_column_is_no_leak():
    useful = [noise + 2 * (label == "yes") for noise, label in zip(NOISE, LABELS, strict=True)]
    assert with_columns({"useful": useful}).summary.warnings == ()


def test_segments_that_lack_classes_name_the_flag():
    columns = {"y": sorted(LABELS)}
    assert warned(with_columns(columns, segment_size=40), "lack some classes", "--order shuffled")
    assert with_columns(columns, segment_size=40, order="shuffled").summary.warnings == ()


def test_a_column_gives_the_segments_and_is_no_feature():
    batches = [f"batch{(10, 2, 1, 2)[row % 4]}" for row in range(ROWS)]
    columns = {"size": [int(batch[5:]) for batch in batches], "batch": [None, *batches[1:]]}
    stream = with_columns(columns, segment_by="Batch")
    assert stream.summary.numeric_columns == ("noise", "size")
    assert (stream.summary.categorical_columns, stream.summary.dropped_rows) == ((), 1)
    sizes, test_sizes = (values.round() for values in raw_values(stream, "size"))
    assert [set(sizes[stream.rows_of(each)]) for each in range(3)] == [{1}, {2}, {10}]
    np.testing.assert_equal(np.array([1, 2, 10])[stream.test_segments], test_sizes)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"y": NOISE}, {"task": "classification"}, "target 'y' has .* continuous"),
        ({"y": [f"u{row}" for row in range(ROWS)]}, {}, "target 'y' .* id or free text"),
        ({"y": ["same"] * ROWS}, {}, "only one class"),
        ({"y": ["a", "b"] + [None] * (ROWS - 2)}, {}, "2 usable rows"),
        ({}, {"target": "nois"}, "no column 'nois' for --target. Did you mean 'noise'"),
        ({"Ab": NOISE, "aB": NOISE}, {"target": "ab"}, "could be any of 'Ab' and 'aB'"),
        ({}, {"target": "y", "drop": ("y",)}, "is the target"),
        ({}, {"drop": ("noise",)}, "No column is left"),
        ({}, {"segment_by": "noise"}, "too many to be segments"),
        ({}, {"segment_by": "noise", "segment_size": 5}, "Give one of them"),
        ({}, {"segment_size": 0}, "--segment-size cannot be 0"),
        ({}, {"order": "sorted"}, "--order cannot be"),
        ({}, {"encoding": "zip"}, "--encoding cannot be 'zip'"),
        ({}, {"delimiter": "ab"}, "--delimiter cannot be"),
    ],
)
def test_bad_input_names_its_cause(columns, options, cause):
    with pytest.raises(LabError, match=cause):
        with_columns(columns, **options)


@pytest.mark.parametrize(
    ("limit", "value", "way_out"),
    [
        ("MAX_CELLS", 500, "--drop"),
        ("MAX_ONE_HOT_WIDTH", 3, "the widest, 'town'"),
        ("MAX_CLASSES", 2, "--target"),
        ("MAX_SEGMENTS", 2, "--segment-size 171"),
    ],
)
@pytest.mark.parametrize("name", ["frame.parquet", "frame.csv"])
def test_each_limit_names_the_way_out(frame, monkeypatch, name, limit, value, way_out):
    frame.to_csv("frame.csv", index=False)
    monkeypatch.setattr(limits, limit, value)
    message = refusal(name, segment_size=50)
    assert f"over the limit of {value}" in message
    assert way_out in message


def test_a_table_larger_than_free_memory_is_refused():
    with pytest.raises(LabError, match=r"of memory and .* is free"):
        limits.check_cells(1000, 1000, bytes_a_cell=10**9)


def test_names_stay_text():
    names = ["distance, km", "[a].[b]", "[/x]", "<script>", "=1+1", "it's", "bell\a"]
    summary = with_columns(dict.fromkeys(names, NOISE)).summary
    assert summary.numeric_columns == ("noise", *names)
    assert '"distance, km", [a].[b], [/x], <script>, =1+1, it\'s, bell\\x07' in describe(summary)[2]
