"""A saved model reads raw rows as training did, and can go on learning."""

import warnings
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole import load_model
from labconsole.errors import LabError
from labconsole.learners.base import Rows
from labconsole.learners.saving.files import save_model
from tests.data.tables import as_text, load, sample_rows, save
from tests.learners.synthetic import fitted

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def trained_on(path, model="linear", **options):
    stream = load(path, **options)
    names = stream.summary.class_names
    learner = fitted(model, Rows(stream.x, stream.y), classes=len(names))
    save_model("model.npz", model, learner, names, stream.encoding, origin=stream.origin)
    expected = learner.predict_proba(np.vstack([stream.x, stream.x_test]))
    return load_model("model.npz"), np.sort(expected[:, 0])


def one_column(levels):
    return save("kind,y\n" + "".join(f"{each},c{at}\n" for at, each in enumerate(levels)) * 20)


@pytest.mark.parametrize(
    "levels",
    [
        ["Gas", "None", "Oil"],
        ["NA", "EU", "US"],
        ["007", "012", "100"],
        ["1.50", "2.25", ""],
        ["TRUE", "FALSE", ""],
        ["e\u0301", " b ", "?"],
    ],
)
def test_categories_that_pandas_respells_are_found_again(levels):
    path = one_column(levels)
    model, _ = trained_on(path, "decision-tree", categorical=("kind",))
    frame = pd.read_csv(path)
    for rows in (frame, path, str(path), pd.read_csv(path, dtype=str, keep_default_na=False)):
        assert model.predict(rows).tolist() == frame["y"].tolist()


@pytest.mark.parametrize("levels", [["None", "", "Oil"], ["07", "7", "8"]])
def test_those_that_it_has_merged_are_counted_in_a_warning(levels):
    path = one_column(levels)
    model, _ = trained_on(path, "decision-tree", categorical=("kind",))
    with pytest.warns(UserWarning, match="40 of 60 rows.*Pass the file's path") as caught:
        model.predict(pd.read_csv(path))
    assert caught[0].filename == __file__
    assert model.predict(path).tolist() == ["c0", "c1", "c2"] * 20


def test_the_study_matrix_refuses_unknown_values_and_counts_them():
    model, _ = trained_on(one_column(["Gas", "Oil"]))
    rows = save("kind\nGas\nWood pellets\nWood pellets\nOil\n", "new.csv")
    with pytest.raises(LabError, match=r"'kind' has unknown values in 2 of 4 rows \('Wood pel"):
        model.predict(rows)


def test_a_file_is_read_with_its_training_files_spelling():
    def german(number):
        return f"{number:,}".translate(str.maketrans(",.", ".,"))

    text = as_text(sample_rows(), delimiter=";", number=german, missing="n/a").encode("cp850")
    model, expected = trained_on(save(text), encoding="cp850")
    as_words = pd.read_csv("table.csv", sep=";", encoding="cp850", dtype=str)
    pd.DataFrame(sample_rows(), columns=as_words.columns).to_parquet("table.parquet")
    for rows in ("table.csv", as_words, "table.parquet", save(as_text(sample_rows()), "plain.csv")):
        np.testing.assert_allclose(np.sort(model.predict_proba(rows)[:, 0]), expected, atol=1e-6)
    one_row = save(b"\n".join(text.split(b"\n")[:2]), "one.csv")
    np.testing.assert_allclose(model.predict_proba(one_row), model.predict_proba(as_words[:1]))
    assert model.predict(as_words[:0]).shape == (0,)


def test_columns_without_names_are_found_by_their_place():
    path = save(as_text(sample_rows(), None))
    model, expected = trained_on(path)
    for rows in (path, pd.read_csv(path, header=None)):
        np.testing.assert_allclose(np.sort(model.predict_proba(rows)[:, 0]), expected, atol=1e-6)


def test_a_libsvm_file_need_not_reach_the_last_index():
    model, _ = trained_on(save("0 1:1\n1 3:1\n" * 20), "decision-tree")
    assert model.predict(save("0 1:1\n0 1:1\n", "new")).tolist() == ["0", "0"]


def test_partial_fit_goes_on_as_the_run_would_have(labconsole):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=180), "town": random.choice(["x", "z"], 180)})
    frame["y"] = (frame["a"] + random.normal(size=180) > 0).astype(int)

    def run(rows, folder):
        rows.to_csv(f"{folder}.csv", index=False)
        options = ["--protocol", "temporal", "--segment-size", 60, "--meter", "none"]
        options += ["--save-models", folder, "--session", f"{folder}.duckdb"]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reply = labconsole("run", f"{folder}.csv", "--models", "lightgbm-warm", *options)
        assert reply.status == 0, reply.err
        return load_model(next(Path(folder).iterdir()))

    expected = run(frame, "whole").predict_proba(frame)
    model = run(frame[:120], "start")
    assert not np.allclose(model.predict_proba(frame), expected)
    model.save("before.npz")
    model.partial_fit(frame[120:].drop(columns="y"), frame["y"][120:]).save("after.npz")
    frame[120:].to_csv("rest.csv", index=False)
    for each in (model, load_model("after.npz"), load_model("before.npz").partial_fit("rest.csv")):
        np.testing.assert_allclose(each.predict_proba(frame), expected, atol=1e-5)


def test_what_partial_fit_cannot_learn_is_refused_and_changes_nothing():
    path = one_column(["Gas", "Oil"])
    frame = pd.read_csv(path)
    model, _ = trained_on(path, "lightgbm-warm")
    before = model.predict_proba(frame)
    for rows, labels, cause in [
        (frame, ["c0", "c9"] * 20, "labels 'c9' are not among the model's classes"),
        (frame, ["c0", None] * 20, "missing"),
        (frame, ["c0"], "1 label for 40 rows"),
        (frame[:0], [], "at least one row"),
        (np.zeros((2, 1)), None, "no labels"),
    ]:
        with pytest.raises(LabError, match=cause):
            model.partial_fit(rows, labels)
    np.testing.assert_array_equal(model.predict_proba(frame), before)
    with pytest.raises(LabError, match="not incremental"):
        trained_on(path, "decision-tree")[0].partial_fit(frame, frame["y"])


def test_new_rows_need_the_unit_that_training_had():
    rows = [[f"{row / 4} cm", "pq"[row > 20]] for row in range(40)]
    model, _ = trained_on(save(as_text(rows, ["width", "y"])))
    assert list(model.predict(save("width\n0.5 cm\n9.5 cm\n", "new.csv"))) == ["p", "q"]
    assert list(model.predict(pd.DataFrame({"width": ["9.5 cm"]}))) == ["q"]
    with pytest.raises(LabError, match=r"held numbers in training, and has '9\.5 mm'"):
        model.predict(save("width,y\n0.5 cm,p\n9.5 mm,q\n", "new.csv"))


def test_a_frame_of_one_row_is_read_as_a_longer_one(labconsole):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "size": np.where(random.random(80) < 0.2, np.nan, random.normal(size=80)),
            "town": random.choice(["Ede", "Best", "007", None], 80),
            "open": random.random(80) < 0.5,
            "count": random.integers(50, size=80),
        }
    )
    rows.assign(label=np.where(rows["open"] ^ (rows["town"] == "Ede"), "a", "b")).to_csv(
        "rows.csv", index=False
    )
    labconsole("run", "rows.csv", "--models", "linear", "--save-models", "saved")
    model = load_model(next(Path("saved").iterdir()))
    singly = np.vstack([model.predict_proba(rows[row : row + 1]) for row in range(80)])
    np.testing.assert_allclose(singly, model.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("shape", [dict, lambda row: pd.DataFrame([row])], ids=["dict", "frame"])
def test_a_single_row_gets_the_warning_and_the_refusal_of_several(labconsole, shape):
    random = np.random.default_rng(0)
    rows = {"size": random.normal(size=80), "town": random.choice(["Ede", "Best"], 80)}
    pd.DataFrame(rows | {"label": random.choice(["a", "b"], 80)}).to_csv("rows.csv", index=False)
    labconsole("run", "rows.csv", "--models", "linear", "--save-models", "saved")
    model = load_model(next(Path("saved").iterdir()))
    assert len(model.predict(shape({"size": "1.5", "town": "Ede"}))) == 1
    with pytest.warns(UserWarning, match="Weert") as warned:
        model.predict(shape({"size": 1.5, "town": "Weert"}))
    assert [warning.filename for warning in warned] == [__file__]
    with pytest.raises(LabError, match="12_3"):
        model.predict(shape({"size": "12_3", "town": "Ede"}))


ODD_CELLS = {
    "size": [
        *(b"1.5", bytearray(b"2"), True, np.True_, "True", "١٢", "１２", " 1.5 ", "1.", "+.5e1"),
        *("1,000", "nan", "1e999", 10**30, Decimal("1.5"), Fraction(1, 2), np.int8(3), None, pd.NA),
    ],
    "day": [
        *("20240131", "2024-W05-3", "2024W053", "20240131T1030", "2024-01-31x10:30", "2024-01-31"),
        *("2024-01-31T10:30:00+02:00", b"2024-01-31", pd.Timestamp("2024-01-31"), pd.NaT, 20240131),
    ],
    "town": [b"Ede", " Ede", True, 7, None],
}


def test_an_odd_cell_gives_alone_what_it_gives_in_a_table(labconsole):
    random = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=80)
    rows = {"size": random.normal(size=80), "day": days, "town": random.choice(["Ede", "Epe"], 80)}
    pd.DataFrame(rows | {"label": random.choice(["a", "b"], 80)}).to_csv("rows.csv", index=False)
    labconsole("run", "rows.csv", "--models", "linear", "--save-models", "saved")
    model = load_model(next(Path("saved").iterdir()))
    plain = {"size": 0.5, "day": "2024-02-01", "town": "Ede"}

    def outcome(rows):
        try:
            with warnings.catch_warnings(action="ignore"):
                return round(float(model.predict_proba(rows)[0, 0]), 5)
        except LabError:
            return "refused"

    assert outcome(plain | {"size": b"1.5"}) == "refused" != outcome(plain)
    for name, cells in ODD_CELLS.items():
        for row in (plain | {name: cell} for cell in cells):
            shapes = [row, pd.DataFrame([row]), pd.DataFrame([row, row])]
            if name != "day":  # A column of dates has one spelling.
                shapes.append(pd.DataFrame([row, plain]))
            assert len(set(map(outcome, shapes))) == 1, row
