import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.learners.base import Rows
from labconsole.learners.saving import files as saving
from labconsole.learners.saving.files import load_model, read_state, save_model, write_state
from tests.learners.synthetic import fitted

FIXTURES = Path(__file__).parent / "fixtures"
LINEAR = FIXTURES / "format-1-linear.npz"
# The fixtures learnt "ripe" for red fruit over 150 g, and "green" for any other.
FRUIT = pd.DataFrame({"colour": ["red", "red", "yellow", None], "grams": [220, 80, 160, np.nan]})


@pytest.mark.parametrize("name", ["linear", "decision-tree", "lightgbm", "stg"])
def test_a_format_1_model_still_loads(name):
    model = load_model(FIXTURES / f"format-1-{name}.npz")
    assert (model.name, model.class_names) == (name, ("green", "ripe"))
    assert model.predict(FRUIT).tolist() == ["ripe", "green", "green", "green"]


def test_arrays_come_back_exactly_and_numpy_reads_them():
    state = {
        "file": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "weights.0/a.npy": np.array(7),
        "empty": np.zeros((0, 4), dtype=np.uint8),
    }
    write_state("new/folder/state.npz", state, {"segment": 3, "name": "é"})
    read, meta = read_state("new/folder/state.npz")
    assert meta == {"segment": 3, "name": "é"}
    assert list(read) == list(state)
    for name, array in state.items():
        np.testing.assert_array_equal(read[name], array, strict=True)
    with np.load("new/folder/state.npz") as archive:
        np.testing.assert_array_equal(archive["file"], state["file"])


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_state("state.npz", {}, {"segment": 0})
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(LabError, match="No space left"):
        write_state("state.npz", {}, {"segment": 1})
    with pytest.raises(ValueError, match="allow_pickle"):
        write_state("state.npz", {"objects": np.array([{}])}, {})
    assert read_state("state.npz") == ({}, {"segment": 0})
    assert [path.name for path in Path().iterdir()] == ["state.npz"]


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_a_changed_byte_is_refused_or_changes_nothing(place, change):
    content = bytearray(LINEAR.read_bytes())
    at = int(place * len(content))
    Path("cut.npz").write_bytes(content[:at])
    with pytest.raises(LabError, match="damaged"):
        load_model("cut.npz")
    content[at] ^= change
    Path("changed.npz").write_bytes(content)
    try:
        model = load_model("changed.npz")
    except LabError as refusal:
        assert "damaged" in str(refusal)
    else:
        np.testing.assert_array_equal(
            model.predict_proba(FRUIT), load_model(LINEAR).predict_proba(FRUIT)
        )


def test_other_files_are_refused_in_plain_words():
    state, meta = read_state(LINEAR)
    np.savez("foreign.npz", weights=np.array([{}]))
    write_state("checkpoint.npz", state, {"segment": 1})
    write_state("misfit.npz", state, meta | {"features": 9})
    write_state("unknown.npz", state, meta | {"model": "from-the-future"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(saving, "FORMAT_VERSION", saving.FORMAT_VERSION + 1)
        write_state("newer.npz", state, meta)
    causes = {
        "absent.npz": "No such file",
        "foreign.npz": "not saved by labconsole",
        "checkpoint.npz": "not a saved model",
        "misfit.npz": "damaged",
        "unknown.npz": "no model 'from-the-future'",
        "newer.npz": "format 4.*Upgrade labconsole",
    }
    for file, cause in causes.items():
        with pytest.raises(LabError, match=cause):
            load_model(file)


def test_raw_rows_give_what_the_run_itself_predicted():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "colour": random.choice(["red", "blue", "teal", None], 200),
            "distance,  km": random.choice([1.5, 20, 300, np.nan, np.inf], 200),
            "zip": random.choice([1011, 2628, 9712, np.nan], 200),
            "member": random.random(200) > 0.5,
            "constant": 4,
            "row": random.standard_normal(200),
            "class": random.choice(["no", "yes"], 200),
        }
    )
    frame.to_csv("rows.csv", index=False)
    stream = load_stream("rows.csv", DataOptions(categorical=("zip",), preprocess="stream"))
    learner = fitted("linear", Rows(stream.x, stream.y), classes=2)
    save_model("model.npz", "linear", learner, stream.summary.class_names, stream.encoding)

    expected = np.sort(learner.predict_proba(np.vstack([stream.x, stream.x_test]))[:, 1])
    for rows in (frame.iloc[:, ::-1], pd.read_csv("rows.csv", dtype=str, keep_default_na=False)):
        predicted = load_model("model.npz").predict_proba(rows)[:, 1]
        np.testing.assert_allclose(np.sort(predicted), expected, atol=1e-6)


def test_an_old_file_raises_for_a_category_that_it_has_no_place_for():
    model = load_model(LINEAR)
    assert len(model.predict(pd.DataFrame({"colour": ["green"], "grams": 90}))) == 1
    with pytest.raises(LabError, match="'puce'"):
        model.predict(pd.DataFrame({"colour": ["puce", "green", "green"], "grams": 90}))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (FRUIT.rename(columns={"grams": "gram"}), "needs a column 'grams'. Did you mean 'gram'"),
        (FRUIT.assign(grams="1,5"), "Column 'grams' held numbers"),
        (np.zeros((2, 5)), r"shape \(2, 5\).*rows of 3"),
        (np.full((2, 3), np.nan), "gaps"),
        ([["red", 1, 2]], "not a matrix of numbers"),
    ],
)
def test_rows_that_do_not_fit_are_refused(rows, cause):
    with pytest.raises(LabError, match=cause):
        load_model(LINEAR).predict(rows, encoded=not isinstance(rows, pd.DataFrame))
