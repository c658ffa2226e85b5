"""Under `--preprocess running`, each model learns its encoding from past rows and no others."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from labconsole import load_model
from labconsole.data.encoding import level_table
from labconsole.data.encoding.encoder import Encoder
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.registry import create_learner
from labconsole.learners.saving.files import save_model
from labconsole.session.events import PhaseStarted
from tests.experiment import pipelines
from tests.experiment.test_resuming import METRICS, _StopAt, resumed
from tests.support import column, records

PIPELINES = "tests.experiment.pipelines"
WEEKLY = {"time": "when", "period": "week"}
FLAGS = ("--time", "when", "--period", "week", "--meter", "none", "--format", "json")
WEEK = 168
FORMS = ("matrix", "codes", "trees", "dicts")


def orders(weeks=5, seed=0):
    """An order an hour, with every kind of column. The shop C opens in the second week."""
    random, rows = np.random.default_rng(seed), weeks * WEEK
    when = pd.date_range("2024-01-01", periods=rows, freq="h")
    shop = np.append(random.choice(list("AB"), WEEK), random.choice(list("ABC"), rows - WEEK))
    client, wait = random.integers(120, size=rows), random.integers(9, size=rows)
    word = random.choice(["fragile", "plain"], rows)
    risk = 4 * (shop == "B") + 2 * (client % 2) + 2 * (word == "fragile") + wait / 2 - 5.5
    return pd.DataFrame(
        {
            "when": when,
            "ticket": [f"t{row}" for row in range(rows)],
            "shop": shop,
            "client": [f"c{number}" for number in client],
            "note": [f"{text} box {random.integers(300)}" for text in word],
            "ordered": when - pd.to_timedelta(wait, "D"),
            "size": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows).round(2)),
            "class": np.where(risk + random.normal(size=rows) > 0, "late", "ok"),
        }
    )


def stream_of(table, **options):
    table.to_csv("orders.csv", index=False)
    return load_stream("orders.csv", DataOptions(**WEEKLY | options))


def context_of(stream):
    classes = len(stream.summary.class_names)
    return Context(stream.summary.features, classes, schema=stream.schema)


def streamed(name, stream, segments=None, settings=None):
    """Return the last model, and each later segment's answers."""
    model = StreamModel(name, settings or {}, context_of(stream), stream, Policy(), "argmax")
    answers = []
    for segment in range(segments or stream.segments):
        if prediction := model.predict_segment(segment, unmeasured):
            answers.append(prediction.answer)
        model.update(segment, Monitor(), unmeasured)
    return model, answers


@pytest.mark.parametrize(
    "model",
    ["linear", "imlp-lean", "lightgbm", "lightgbm-warm", "hoeffding-tree", f"{PIPELINES}:build"],
)
def test_no_later_row_or_label_changes_a_prediction(model):
    table, cut = orders(4), 2 * WEEK + 50
    changed = table.copy()
    changed.loc[cut:, ["shop", "client", "note"]] = ["0 new", "0 new", "a fragile new word"]
    changed.loc[cut:, "size"] *= 1e6
    changed.loc[cut:, "ordered"] -= pd.Timedelta(days=900)
    changed.loc[2 * WEEK :, "class"] = table["class"][2 * WEEK :].map({"late": "ok", "ok": "late"})
    before, after = (np.concatenate(streamed(model, stream_of(t))[1]) for t in (table, changed))
    np.testing.assert_allclose(before[: cut - WEEK], after[: cut - WEEK], rtol=0, atol=1e-12)
    assert not np.allclose(before[cut - WEEK :], after[cut - WEEK :])


@pytest.mark.parametrize("model", ["linear", "imlp-lean", "lightgbm", "hoeffding-tree"])
def test_no_model_knows_when_or_how_often_a_late_class_comes(model):
    seldom, often = orders(4), orders(4)
    seldom.loc[3 * WEEK :: 20, "class"] = often.loc[2 * WEEK :: 2, "class"] = "lost"
    before, after = (streamed(model, stream_of(table), 3)[1] for table in (seldom, often))
    np.testing.assert_array_equal(np.concatenate(before), np.concatenate(after))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("row", [3, 100, 300])
def test_a_label_reaches_only_the_features_of_later_rows(form, row):
    stream = stream_of(orders(3))
    flipped = stream.y.copy()
    flipped[row] ^= 1

    def features(y):
        encoder = Encoder(stream.schema, form, 2)
        parts = [encoder.learn(stream.x[rows], y[rows]) for rows in map(stream.rows_of, range(3))]
        return [repr(encoded) for encoded in np.concatenate(parts).tolist()]

    before, after = features(stream.y), features(flipped)
    assert before[: row + 1] == after[: row + 1]
    assert before != after


def test_a_search_keeps_the_validation_rows_from_the_encoder():
    stream, states = stream_of(orders(2)), []
    for y in (stream.y[1::2], 1 - stream.y[1::2]):
        learner = create_learner("linear", context_of(stream))
        learner.learns_validation = False
        learner.fit(Rows(stream.x[::2], stream.y[::2]), Rows(stream.x[1::2], y), Monitor())
        states.append(learner.state())
    np.testing.assert_equal(*states)


@pytest.mark.parametrize("name", ["build", "instance", "Wrapped:frame"])
def test_a_pipeline_scores_what_a_plain_loop_gives_it(labconsole, name):
    table = orders(4)
    table.to_csv("orders.csv", index=False)
    [run] = labconsole("run", "orders.csv", *FLAGS, "--models", f"{PIPELINES}:{name}").json()
    y = table.pop("class")
    answers = [
        pipelines.build().fit(table[:end], y[:end]).predict_proba(table[end : end + WEEK])
        for end in range(WEEK, len(table), WEEK)
    ]
    assert run["log_loss"] == pytest.approx(log_loss(y[WEEK:], np.concatenate(answers)), rel=1e-9)


def test_a_river_pipeline_gets_the_raw_values():
    table, plain = orders(2), pipelines.online()
    rows = table.replace({np.nan: None}).to_dict("records")
    for row in rows[:WEEK]:
        plain.learn_one(row, int(row["class"] == "ok"))
    [answer] = streamed(f"{PIPELINES}:online", stream_of(table))[1]
    assert answer[:, 1] == pytest.approx([plain.predict_proba_one(row)[1] for row in rows[WEEK:]])


def test_a_pipeline_is_refused_the_study_matrix(labconsole):
    orders(2).to_csv("orders.csv", index=False)
    options = ("--models", f"{PIPELINES}:build", "--preprocess", "first-segment")
    reply = labconsole("run", "orders.csv", *FLAGS, *options)
    assert reply.status == 2
    assert "--preprocess running" in reply.err


@pytest.mark.parametrize("model", ["imlp-lean", "lightgbm-warm", "xgboost"])
def test_a_resume_is_exact(new_lab, model):
    orders().to_csv("orders.csv", index=False)
    plan = {"datasets": (str(Path("orders.csv").resolve()),), "data": DataOptions(**WEEKLY)}
    unbroken, lab = new_lab().run(model, **plan), new_lab()
    lab.events = _StopAt(lab, lambda e: isinstance(e, PhaseStarted) and e.segment == 3)
    lab.runner._listener = lab.events.append
    path = lab.run(model, **plan)
    assert column(path, "SELECT status FROM results") == ["interrupted"]
    assert records(resumed(new_lab(), path), METRICS) == records(unbroken, METRICS)
    assert column(path, "SELECT preprocess FROM results") == ["running"]


@pytest.mark.filterwarnings("ignore::labconsole.data.encoding.new_rows.UnknownValuesWarning")
@pytest.mark.parametrize("name", ["imlp-lean", "lightgbm-warm", "lightgbm", "xgboost", "catboost"])
def test_a_saved_model_goes_on_as_its_run_does(name):
    table, settings = orders(3), {"rounds": 20} if name == "catboost" else {}
    table["ordered"] = table["ordered"].dt.strftime("%d/%m/%Y %H:%M")
    stream = stream_of(table)
    first, answers = streamed(name, stream, 1, settings)[0], streamed(name, stream, 3, settings)[1]
    names = stream.summary.class_names
    save_model("m.npz", name, first.learner, names, origin=stream.origin, segments=1)
    model, second = load_model("m.npz"), table[WEEK : 2 * WEEK].drop(columns="ticket")
    second.to_csv("second.csv", index=False)
    for rows in (second, "second.csv"):
        np.testing.assert_array_equal(model.predict_proba(rows), answers[0])
    # Alone, this row's date could be read with the month first.
    np.testing.assert_allclose(model.predict_proba(second[:1]), answers[0][:1], atol=1e-6)
    if first.incremental:
        model.partial_fit("second.csv").save("m.npz")
        third = table[2 * WEEK :]
        np.testing.assert_array_equal(load_model("m.npz").predict_proba(third), answers[1])


@pytest.mark.parametrize("name", ["linear", "lightgbm", "decision-tree"])
def test_a_saved_model_answers_an_unknown_category_as_an_average_one(labconsole, name):
    shops = np.random.default_rng(0).choice(list("ABCDEF"), 1200)
    table = pd.DataFrame({"shop": shops, "class": np.isin(shops, list("BCDE")).astype(int)})
    table.to_csv("shops.csv", index=False)
    options = ("--keep", "shop", "--models", name, "--save-models", "m")  # It decides the class.
    labconsole("run", "shops.csv", *FLAGS[4:], *options).json()
    model = load_model(next(Path("m").iterdir()))
    with pytest.warns(UserWarning, match="NEW"):
        answer = model.predict_proba(pd.DataFrame({"shop": ["A", "B", "b", "NEW", None]}))[:, 1]
    assert answer[0] < 0.1 < 0.9 < answer[1] == answer[2]
    assert answer[3:] == pytest.approx(table["class"].mean(), abs=0.1)


def test_a_saved_model_keeps_the_decision_rule_and_refuses_a_bare_array(labconsole):
    random = np.random.default_rng(0)
    rare = random.random(1500) < 0.05
    table = pd.DataFrame({"x": 100 + rare + random.normal(size=1500), "class": rare.astype(int)})
    table.to_csv("rare.csv", index=False)
    options = ("--models", "linear", "--decision", "balanced", "--save-models", "m")
    labconsole("run", "rare.csv", *FLAGS[4:], *options).json()
    load_model(next(Path("m").iterdir())).save("again.npz")
    model = load_model("again.npz")
    assert (model.predict(table)[rare] == "1").mean() > 0.6
    assert (model.predict_proba(table)[rare, 1] > 0.5).mean() < 0.2
    with pytest.raises(LabError, match="encoded=True"):
        model.predict(table[["x"]].to_numpy())
    assert model.predict([[-2.0], [2.0]], encoded=True).tolist() == ["0", "1"]


@pytest.mark.parametrize("name", ["lightgbm", "lightgbm-warm", "xgboost", "catboost"])
def test_balanced_class_weights_raise_the_rare_class(name):
    random = np.random.default_rng(0)
    rows = Rows(random.normal(size=(600, 2)).astype("f4"), (random.random(600) < 0.1).astype(int))
    shares = []
    for weight in ("none", "balanced"):
        learner = create_learner(name, Context(2, 2), {"class_weight": weight, "rounds": 30})
        learner.fit(rows, Rows(rows.x[:0], rows.y[:0]), Monitor())
        shares.append(learner.predict_proba(rows.x)[:, 1].mean())
    assert shares[1] > 1.5 * shares[0]


def test_the_preview_lists_what_is_derived_and_drop_takes_those_names():
    whole, less = stream_of(orders(2)), stream_of(orders(2), drop=("WHEN.hour,note.words",))
    kept = ("when.weekday", "when.month", "ordered.age")
    assert set(whole.summary.derived_columns) == {*kept, "when.hour", "note.words"}
    assert whole.summary.left_out_columns == ("ticket",)
    assert less.summary.derived_columns == kept
    assert less.summary.features < whole.summary.features
    assert less.summary.fingerprint != whole.summary.fingerprint


def test_words_and_dates_are_learnt():
    def loss(*drop):
        stream = stream_of(orders(14), drop=drop)
        return log_loss(stream.y[-6 * WEEK :], np.concatenate(streamed("linear", stream)[1][-6:]))

    assert loss() < 0.95 * min(loss("note.words"), loss("ordered.age"), loss("client"))


def test_the_levels_that_are_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(level_table, "MOST_LEVELS", 100)
    stream = stream_of(orders(3))
    encoder, loaded = (Encoder(stream.schema, "matrix", 2) for _ in range(2))
    for rows in map(stream.rows_of, range(3)):
        encoder.learn(stream.x[rows], stream.y[rows])
    assert sum(map(len, encoder.known_levels().values())) <= 100
    assert set(encoder.known_levels()["shop"]) == set("ABC")
    loaded.load_state(encoder.state())
    np.testing.assert_array_equal(loaded.transform(stream.x), encoder.transform(stream.x))


def test_the_audit_finds_the_rows_that_a_model_keeps_behind_its_encoder(labconsole):
    orders(6).to_csv("orders.csv", index=False)
    options = ("--models", "knn,lightgbm", "--leakage", "--serve", "1", "--session", "s.duckdb")
    labconsole("run", "orders.csv", "--meter", "none", *options)
    kept = column("s.duckdb", "SELECT kept_rows_share FROM results ORDER BY run_id")
    assert kept == pytest.approx([1, 0], abs=0.02)
    assert len(records("s.duckdb", "SELECT * FROM serving")) == 2


def _late(kind):
    """Make ten weeks of a number to predict, of which the first lacks something."""
    random, rows = np.random.default_rng(0), 600
    late, x = np.arange(rows) >= 60, random.normal(size=rows)
    when = pd.Series(pd.date_range("2023-01-02", periods=rows, freq="168min").astype(str))
    if kind == "category":
        zone = random.integers(2 + 2 * late)
        feature, y = np.array(list("nesw"))[zone], np.array([0, 1, 6, -6])[zone]
    elif kind == "clock":
        feature, y, when[300] = x, 4 * x, "1601-01-01 00:00:00"
    else:
        feature = np.where(late, x, np.nan if kind == "column" else x / 1e4)
        y = 4 * np.nan_to_num(feature)
    return pd.DataFrame({"when": when, "feature": feature, "y": y + random.normal(size=rows) / 4})


@pytest.mark.parametrize("kind", ["category", "column", "scale", "clock"])
@pytest.mark.parametrize("model", ["linear", "lightgbm", "imlp-lean"])
def test_what_the_first_segment_lacks_is_learnt_later(kind, model):
    stream = stream_of(_late(kind))
    answer, truth = streamed(model, stream)[1][-1], stream.y[stream.rows_of(stream.segments - 1)]
    assert stream.segments == 10
    assert np.mean((answer - truth) ** 2) < 0.15 * truth.var()


def test_a_rare_class_takes_bounded_steps_on_a_raw_table():
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 3))
    y = np.where(random.random(6000) < 0.002, 3, (x + random.gumbel(size=x.shape)).argmax(axis=1))
    largest = []
    for unscaled in (False, True):
        learner = create_learner("lightgbm-lean", Context(3, 4, unscaled=unscaled), {"rounds": 9})
        learner.fit(Rows(x, y), Rows(x[:0], y[:0]), Monitor())
        largest.append(learner.predict_proba(random.normal(size=(6000, 3)))[:, 3].max())
    assert largest[1] < 0.5 < largest[0]  # Nothing foretells the rare class.
