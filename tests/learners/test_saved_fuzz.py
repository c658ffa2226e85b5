"""Saved models that are damaged but have valid checksums. Only a `LabError` may come of them."""

import json
import re
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from labconsole.errors import LabError
from labconsole.learners.saving.files import load_model, read_state, save_model, write_state
from tests.data.fuzzing import fuzz, mutated
from tests.learners.synthetic import accuracy, even, fitted

FIXTURES = Path(__file__).parent / "fixtures"
FILES = [FIXTURES / f"format-1-{name}.npz" for name in ("linear", "decision-tree", "lightgbm")]
FRUIT = pd.DataFrame({"colour": ["red", "red", "yellow", None], "grams": [220, 80, 160, np.nan]})
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.integers()
    | st.floats()
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def predicts_or_is_refused(path):
    with suppress(LabError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert len(load_model(path).predict(FRUIT)) == len(FRUIT)


def with_trees(state, meta, trees, key="trees"):
    write_state("changed.npz", state | {key: np.frombuffer(trees, np.uint8)}, meta)
    return "changed.npz"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text[: text.index(b"leaf_value")],
        lambda text: re.sub(rb"left_child=-?\d", lambda x: x[0][:-1] + b"0", text).replace(
            b"left_child=-0", b"left_child=00"
        ),
        lambda text: re.sub(rb"split_feature=\d", b"split_feature=9", text),
        lambda text: re.sub(rb"num_leaves=\d", b"num_leaves=9", text, count=1),
        lambda text: text.replace(b"num_tree_per_iteration=", b"num_tree_per_iteration=1"),
    ],
    ids=["cut", "cut in a tree", "cyclic", "no such feature", "too many leaves", "header"],
)
@pytest.mark.parametrize(("name", "key"), [("lightgbm", "trees"), ("lightgbm-warm", "stage.0")])
def test_damaged_tree_text_is_refused(damage, name, key):
    save_model("model.npz", name, fitted(name, even(120), rounds=2), "abc")
    state, meta = read_state("model.npz")
    with pytest.raises(LabError, match="damaged"):
        load_model(with_trees(state, meta, damage(state[key].tobytes()), key))


def test_a_node_that_only_some_rows_reach_is_checked_too():
    state, meta = read_state(FILES[1])
    rows = pd.DataFrame({"colour": ["red", "green", "yellow"] * 100, "grams": range(300)})
    for side in ("left", "right"):
        for node in np.flatnonzero(state[side] > 0):
            children = state[side].copy()
            children[node] = 999
            write_state("changed.npz", state | {side: children}, meta)
            with pytest.raises(LabError, match="damaged"):
                load_model("changed.npz").predict(rows)


def test_a_cycle_in_xgboosts_trees_is_refused():
    learner = fitted("xgboost", even(120), rounds=2)
    save_model("model.npz", "xgboost", learner, "abc")
    assert accuracy(load_model("model.npz"), even(120)) > 0.9
    model = json.loads(learner.booster.save_raw("json"))
    model["learner"]["gradient_booster"]["model"]["trees"][0]["right_children"][0] = 0
    with pytest.raises(LabError, match="damaged"):
        load_model(with_trees(*read_state("model.npz"), json.dumps(model).encode()))


@fuzz(st.data())
def test_tree_text(data):
    state, meta = read_state(FILES[2])
    trees = data.draw(mutated(state["trees"].tobytes(), keep_length=data.draw(st.booleans())))
    predicts_or_is_refused(with_trees(state, meta, trees))


@fuzz(st.sampled_from(FILES), st.data())
def test_header_values(file, data):
    state, meta = read_state(file)
    meta |= {"origin": {"target": "y", "reading": {"skip_rows": 1}}, "segments": 1}
    holder = meta
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(VALUES)
    write_state("changed.npz", state, meta)
    predicts_or_is_refused("changed.npz")


@fuzz(st.sampled_from(FILES), st.data())
def test_members(file, data):
    with zipfile.ZipFile(file) as sound, zipfile.ZipFile("changed.npz", "w") as changed:
        chosen = data.draw(st.sampled_from(sound.namelist()))
        for name in sound.namelist():
            content = sound.read(name)
            if name == chosen:
                content = data.draw(mutated(content, keep_length=data.draw(st.booleans())))
            changed.writestr(name, content)
    predicts_or_is_refused("changed.npz")
