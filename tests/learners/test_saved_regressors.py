"""A saved regressor predicts numbers from raw rows, and can go on learning."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from labconsole import load_model
from labconsole.errors import LabError
from labconsole.learners.base import Rows
from labconsole.learners.saving.files import read_state, save_model, write_state
from tests.data.tables import load, save
from tests.learners.synthetic import fitted

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FLATS = pd.DataFrame({"area": np.arange(30, 110), "town": ["Bonn", "Ulm"] * 40})
FLATS["rent"] = 10.25 * FLATS["area"] + 200 * (FLATS["town"] == "Ulm")


def trained(model="linear", **settings):
    FLATS.to_csv("flats.csv", sep=";", decimal=",", index=False)
    stream = load("flats.csv")
    learner = fitted(model, Rows(stream.x, stream.y), classes=0, **settings)
    save_model("model.npz", model, learner, (), stream.encoding, origin=stream.origin)
    return load_model("model.npz"), stream, learner


def test_it_predicts_in_the_targets_units_from_a_path_a_frame_or_a_matrix():
    model, stream, learner = trained()
    assert (model.task, model.class_names) == ("regression", ())
    np.testing.assert_equal(
        model.predict(stream.x_test, encoded=True), learner.predict(stream.x_test)
    )
    np.testing.assert_allclose(model.predict("flats.csv"), FLATS["rent"], rtol=0.05)
    np.testing.assert_equal(model.predict(FLATS[["town", "area"]]), model.predict("flats.csv"))
    assert model.predict(FLATS[:0]).shape == (0,)
    with pytest.raises(LabError, match=r"no probabilities\. Call predict"):
        model.predict_proba(FLATS)


def test_it_goes_on_learning_from_numbers_however_they_are_given():
    trained("imlp", epochs=2, hidden=8)
    before = load_model("model.npz").predict(FLATS)
    spelled = [str(rent).replace(".", ",") for rent in FLATS["rent"]]
    ways = [("flats.csv",), (FLATS,), (FLATS, FLATS["rent"].to_numpy()), (FLATS, spelled)]
    first, *others = [load_model("model.npz").partial_fit(*given) for given in ways]
    first.save("later.npz")
    after = load_model("later.npz").predict(FLATS)
    assert not np.array_equal(after, before)
    for model in (first, *others):
        np.testing.assert_equal(model.predict(FLATS), after)


def test_the_targets_decimal_mark_is_kept_where_no_feature_shows_it():
    model, _, _ = trained("last-label")
    model.partial_fit(save("area;town;rent\n50;Ulm;1,250\n", "new.csv"))
    assert model.predict(FLATS[:1]) == pytest.approx([1.25])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1.0, None], "1 of the 2 labels are empty"),
        ([np.inf, 1e300], "2 of the 2 labels"),
        (["1", "high"], "held numbers in training, and has 'high'"),
        (np.ones((2, 2)), "not single values"),
        ([1.0], "1 label for 2 rows"),
    ],
)
def test_bad_labels_are_refused_and_teach_nothing(labels, cause):
    model, _, _ = trained("last-label")
    before = model.predict(FLATS)
    with pytest.raises(LabError, match=cause):
        model.partial_fit(FLATS[:2], labels)
    np.testing.assert_equal(model.predict(FLATS), before)


def test_a_file_has_the_current_format_and_names_its_task():
    _, stream, _ = trained()
    classifier = fitted("linear", Rows(stream.x, np.arange(len(stream.x)) % 2), classes=2)
    save_model("classifier.npz", "linear", classifier, ("a", "b"))
    for path, task in (("model.npz", "regression"), ("classifier.npz", "classification")):
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("labconsole.json"))
        assert (header["format"], header["meta"]["task"]) == (3, task)


@pytest.mark.parametrize(
    "change", [{"task": "classification"}, {"class_names": ["a"]}, {"model": "majority"}]
)
def test_a_header_that_contradicts_its_task_is_refused(change):
    trained()
    state, meta = read_state("model.npz")
    write_state("changed.npz", state, meta | change)
    with pytest.raises(LabError, match=r"damaged|cannot be loaded"):
        load_model("changed.npz")
