"""imlp-lean spends by what repays, learns levels in a bounded table, and may keep rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole.learners.base import Rows
from labconsole.learners.lean import levels, trees
from labconsole.learners.lean.network import Network
from labconsole.learners.saving.files import load_model, read_state, save_model
from labconsole.tasks import ColumnKind, ColumnType
from tests.learners.lean.streams import small, taught
from tests.learners.plus.streams import assert_same_state
from tests.learners.synthetic import accuracy, blobs, even, learn, r_squared
from tests.support import records

RAW = {"unscaled": True}
IN_TIME = RAW | {"temporal": True}
KEYED = IN_TIME | {
    "column_types": (
        ColumnType("number", ColumnKind.NUMERIC, 0),
        *(ColumnType(f"key {at}", ColumnKind.KEY, at) for at in range(1, 7)),
    ),
}


def noisy(seed, rows=500):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, 6)).astype(np.float32)
    return Rows(x + seed % 2, (random.random(rows) < 0.1 + 0.1 * (x[:, 0] > 1)).astype(np.int64))


def keyed(seed, classes=0, rows=500):
    """The target depends on the last two keys together. The other four are noise."""
    random = np.random.default_rng(seed)
    keys = 1 + np.hstack([random.integers(900, size=(rows, 4)), random.integers(9, size=(rows, 2))])
    y = (keys[:, 4] * keys[:, 5]) % 3 + 0.3 * (keys[:, 4] % 2 + keys[:, 5] % 2)
    x = np.column_stack([random.standard_normal(rows), keys]).astype(np.float32)
    return Rows(x, (y > 1).astype(np.int64) if classes else y)


def test_on_a_noisy_stream_the_network_rests_and_the_forest_shrinks(monkeypatch):
    learner = taught([noisy(seed) for seed in range(20)], classes=2, context=IN_TIME, trees=64)
    monkeypatch.delattr(Network, "_forward")
    learn(learner, noisy(20))
    assert learner.parts.forest.count < 16
    x = noisy(22, 2000).x
    answers = learner.predict_proba(x)[:, 1]
    assert answers[x[:, 0] > 1].mean() > answers[x[:, 0] < 1].mean()
    assert answers.std() < 0.06


def test_a_file_that_shifts_and_is_not_in_time_order_keeps_its_network():
    segments = [noisy(seed) for seed in range(20)]
    assert not taught(segments, classes=2, context=RAW).parts.spending.resting


def test_a_network_that_repays_goes_on_working():
    segments = [Rows(x, (x.sum(axis=1) > 0) * 1) for x, _ in map(noisy, range(0, 24, 2))]
    assert not taught(segments, classes=2, context=IN_TIME).parts.spending.resting


def test_a_new_class_wakes_the_network():
    learner = taught([noisy(seed) for seed in range(20)], classes=3, context=IN_TIME)
    assert learner.parts.spending.resting
    assert not learn(learner, even(300)).parts.spending.resting


def test_trees_cut_on_a_column_that_is_constant_in_each_segment():
    def day(seed):
        x = np.random.default_rng(seed).standard_normal((60, 2)).astype(np.float32)
        x[:, 1] = seed % 2
        return Rows(x, (x[:, 0] > 0) * (2.0 * x[:, 1] - 1))

    forest = taught(
        [day(seed) for seed in range(12)], classes=0, context=IN_TIME, trees=32
    ).parts.forest
    assert (forest.columns == 1).any(axis=1).sum() >= forest.count / 4
    assert (forest.nodes[..., trees.LEAF] < trees.LEAVES).all()


def test_it_finds_a_pair_of_levels_among_noisy_columns():
    learner = taught([keyed(seed) for seed in range(16)], classes=0, context=KEYED)
    assert r_squared(learner, keyed(99)) > 0.9


def test_a_full_table_keeps_its_common_levels(monkeypatch):
    monkeypatch.setattr(levels, "_MOST_SLOTS", 2048)
    learner, sizes = small(7, classes=2, context=KEYED), []
    for seed in range(24):
        sizes.append(learn(learner, keyed(seed, 2)).state()["levels.table"].nbytes)
    assert len(set(sizes)) == 1
    assert accuracy(learner, keyed(99, 2)) > 0.9


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("keep_rows", [0, 700])
def test_it_resumes_exactly_while_it_rests(classes, keep_rows):
    options = {"classes": classes, "context": KEYED, "keep_rows": keep_rows}
    unbroken, rested = small(7, **options), 0
    for seed in range(30):
        segment, resumed = keyed(seed, classes), small(7, **options)
        resumed.load_state(unbroken.state())
        np.testing.assert_array_equal(resumed.predict(segment.x), unbroken.predict(segment.x))
        assert_same_state(learn(unbroken, segment), learn(resumed, segment))
        if (rested := rested + unbroken.parts.spending.resting) == 3:
            break
    assert rested == 3


def test_a_pair_of_columns_that_there_is_not_is_refused():
    state = small(7, context=KEYED).state()
    with pytest.raises(ValueError, match="column"):
        small(7, context=KEYED).load_state(state | {"levels.groups": state["levels.groups"] + 1})


@pytest.mark.parametrize(("keep_rows", "kept"), [(0, 0), (300, 300), (5000, 1200)])
def test_kept_rows_are_bounded_and_the_saved_file_counts_them(tmp_path, keep_rows, kept):
    segments = [blobs([label] * 200, seed) for seed, label in enumerate([0, 0, 1, 1, 2, 2])]
    learner, path = taught(segments, keep_rows=keep_rows), tmp_path / "model.npz"
    save_model(path, "imlp-lean", learner, "abc")
    assert read_state(path)[1]["rows_kept"] == kept
    assert bool(len(learner.parts.memory.clusters.rows)) == (not kept)
    assert accuracy(load_model(path), even(300, seed=9)) > 0.9


def test_a_run_says_that_it_keeps_rows_and_its_saved_model_gains_a_class(labconsole):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((1200, 5)), columns=list("abcde"))
    frame["shop"] = random.choice(list("xyz"), len(frame))
    frame["label"] = np.where(frame["a"] > 0, "yes", "no")
    frame.to_csv("rows.csv", index=False)
    model = ("--models", "imlp-lean", "--set", "imlp-lean.keep_rows=400", "--save-models", "saved")
    labconsole("run", "rows.csv", *model, "--leakage", "--meter", "none", "--session", "s.duckdb")
    [audit] = records("s.duckdb", "SELECT * FROM leakage WHERE age_from IS NULL")
    assert audit["kept_rows"] == pytest.approx(400, abs=10)
    assert "400" in audit["note"]

    [path] = Path("saved").rglob("*.npz")
    frame.loc[frame["shop"] == "z", "label"] = "maybe"
    load_model(path).partial_fit(frame).partial_fit(frame).save("wider.npz")
    wider = load_model("wider.npz")
    assert wider.class_names == ("no", "yes", "maybe")
    assert (wider.predict(frame) == frame["label"]).mean() > 0.9
