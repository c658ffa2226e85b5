"""The four commands are used as an engineer would use them."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole import Deployment, LabError, deploy
from labconsole.deployment.columns import MISSING, RESCALED, UNKNOWN
from labconsole.deployment.records import Step
from labconsole.learners.saving.files import read_state
from tests.deployment.shop import BY_DAY, HALF, backtest, orders, rows_of
from tests.support import records

TABLE = orders(change=99).drop(columns="known")
PAST, TODAY = rows_of(TABLE, 0, HALF), rows_of(TABLE, HALF)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    models = "--models", "imlp-lean,lightgbm-lean", "--history", "3"
    return backtest(PAST, tmp_path_factory.mktemp("shop") / "shop.duckdb", *BY_DAY, *models)


@pytest.fixture(scope="module")
def deployed(session):
    for model in ("imlp-lean", "lightgbm-lean"):
        deploy(session, session.parent / model, model=model)
    return lambda model: Deployment(shutil.copytree(session.parent / model, "live"))


def written(rows, name="rows.csv", **options):
    rows.to_csv(name, index=False, **options)
    return name


def learnt():
    state = json.loads(Path("live/deployment.json").read_text())["states"][0]
    return read_state(Path("live") / state["files"]["learnt"])[0]


def test_from_a_session_to_a_status(session, labconsole):
    assert labconsole("deploy", session, "--out", "live").status == 0
    assert labconsole("deploy", session, "--out", "live").status == 2
    assert labconsole("status", "live").status == 0
    file = written(TODAY.drop(columns="late").assign(order=range(1000, 1080)), sep=";")
    printed = labconsole("predict", "live", file, "--copy", "order", "--format", "json").json()
    assert list(printed[0]) == ["row", "answer", "probability_no", "probability_yes", "order"]
    assert ([row["answer"] for row in printed] == TODAY["late"]).mean() > 0.7
    for kind, read in {
        "csv": pd.read_csv,
        "json": pd.read_json,
        "parquet": pd.read_parquet,
    }.items():
        assert labconsole("predict", "live", file, "--out", f"out.{kind}").status == 0
        expected = [row["probability_no"] for row in printed]
        assert read(f"out.{kind}")["probability_no"].tolist() == pytest.approx(expected)
    assert labconsole("predict", "live", file, "--out", file).status == 2
    assert "'late'" in labconsole("update", "live", file).err

    three_days = written(rows_of(TABLE, HALF - 1, 4))
    assert labconsole("update", "live", three_days, "--meter", "estimate").status == 0
    periods = labconsole("status", "live", "--format", "json").json()
    assert [period["period"] for period in periods] == ["2024-03-12", "2024-03-13", "2024-03-14"]
    assert labconsole("status", "live").status == 0
    [run] = records("live/updates.duckdb", "FROM results")
    assert (run["status"], run["segments"]) == ("done", 3)
    assert run["joules"] == pytest.approx(sum(period["joules"] for period in periods))
    assert labconsole("--replay", "live/updates.duckdb").status == 0
    assert labconsole("report", "live/updates.duckdb", "--out", "report").status == 0


def test_changed_data_is_refused(labconsole, tmp_path):
    path = backtest(PAST, tmp_path / "shop.duckdb", *BY_DAY, "--models", "linear")
    written(PAST.assign(weight=PAST["weight"] + 1), "shop.csv")
    with pytest.raises(LabError, match="has changed"):
        deploy(path, "live")
    assert not list(tmp_path.glob("*live*"))


@pytest.mark.parametrize("model", ["imlp-lean", "lightgbm-lean"])
def test_rows_are_learnt_once_and_an_update_is_undone(deployed, model):
    live = deployed(model)
    before, twins = live.predict(TODAY).probabilities, pd.concat([TODAY, TODAY[-1:]])
    done = live.update(written(twins.assign(late=twins["late"].mask(np.arange(81) < 30))))
    assert (done.waiting, done.skipped, done.steps[0].rows) == (30, 0, 51)
    first = live.predict(TODAY).probabilities
    assert not np.array_equal(before, first)
    pd.concat([PAST[-5:], twins])[::-1].to_parquet("all.parquet")
    done = live.update("all.parquet")
    assert (done.waiting, done.skipped, done.steps[0].rows) == (0, 56, 30)
    assert live.update(twins).steps == []
    live.roll_back()
    assert np.array_equal(live.predict(TODAY).probabilities, first)
    assert len(records(live.session, "FROM segments")) == 1
    with pytest.raises(LabError, match="no earlier state"):
        live.roll_back()
    assert live.update(twins).steps[0].rows == 30


def test_only_the_rows_that_the_history_needs_are_kept(deployed):
    before = os.umask(0o022)
    try:
        live = deployed("lightgbm-lean")
        Path(written(TODAY[:40])).chmod(0o640)
        actions = [live.update("rows.csv").steps[0].action, live.update(TODAY).steps[0].action]
    finally:
        os.umask(before)
    assert actions == ["refitted", "kept"]  # A period has one fit, however many files it has.
    assert len(learnt()["y"]) == 160
    assert {file.stat().st_mode & 0o777 for file in Path("live").glob("learnt-*")} == {0o600}
    assert {file.stat().st_mode & 0o007 for file in Path("live").iterdir()} == {0}
    shutil.rmtree("live")
    deployed("imlp-lean").update(TODAY)
    assert list(learnt()) == ["keys"]


@pytest.mark.parametrize(
    ("rows", "problems"),
    [
        (TODAY, {}),
        (TODAY.drop(columns="weight"), {"weight": MISSING}),
        (TODAY.assign(town=None), {"town": MISSING}),
        (TODAY.assign(weight=TODAY["weight"] / 1000), {"weight": RESCALED}),
        (TODAY.assign(shop="X" + TODAY["shop"]), {"shop": UNKNOWN}),
    ],
)
def test_faulty_columns_are_named(deployed, labconsole, rows, problems):
    live = deployed("lightgbm-lean")
    reply = labconsole("predict", "live", written(rows))
    assert reply.status == 0
    assert {name for name in TODAY if repr(name) in reply.err} == set(problems)
    live.update("rows.csv", meter="none")
    assert live.status().problems == problems
    assert labconsole("status", "live").status == (3 if problems else 0)


def test_another_table_is_refused(deployed):
    with pytest.raises(LabError, match="needs a column"):
        deployed("imlp-lean").predict(TODAY[["time"]])


def test_a_fall_is_reported_and_chance_is_not(deployed, labconsole):
    live = deployed("lightgbm-lean")
    status, random = live.status(), np.random.default_rng(0)
    promise = status.terms.promise

    def is_worse(scores):
        steps = [Step("", 80, score, "kept", 0, None, "none", None, {}) for score in scores]
        return replace(status, state=replace(status.state, steps=steps)).surely_worse

    months = random.normal(promise.usual, promise.spread, (100, 30))
    assert not any(map(is_worse, months))
    assert is_worse([*months.ravel()[:300], 0.3, 0.3])
    live.update(TODAY.assign(late=TODAY["late"].map({"yes": "no", "no": "yes"})), meter="none")
    assert labconsole("status", "live").status == 3


@pytest.mark.parametrize("model", ["imlp-lean", "lightgbm-lean"])
def test_a_class_that_comes_late_is_gained(deployed, model):
    live, rows = deployed(model), rows_of(TABLE, HALF, 5)
    with pytest.raises(LabError, match="No label"):
        live.update(TODAY.assign(late="1"))
    rows = rows.assign(late=rows["late"].mask(rows["town"] == "d", "lost"))
    assert live.update(rows, meter="none").gained == ["lost"]
    assert live.update(rows).steps == []
    given = live.predict(rows)
    assert given.classes == ("no", "yes", "lost")
    lost = given.probabilities[:, 2]
    assert lost[rows["town"] == "d"].mean() > 2 * lost[rows["town"] != "d"].mean()


@pytest.mark.parametrize("model", ["imlp-lean", "lightgbm-lean"])
def test_a_dict_is_predicted_as_a_row_of_a_file(deployed, model):
    live, plain = deployed(model), TODAY.iloc[0].to_dict()
    for changes in (
        *({}, {"time": "2024-03-12T08:30:00+02:00"}, {"weight": None}, {"weight": "2.5"}),
        *({"town": "A "}, {"town": "z"}, {"town": None}, {"shop": float("nan")}, {"shop": 7}),
    ):
        file = written(pd.DataFrame([plain | changes]))
        assert live.predict(plain | changes).probabilities == pytest.approx(
            live.predict(file).probabilities
        )
    del plain["town"]
    assert live.predict(plain).problems == {"town": MISSING}


@pytest.mark.parametrize(
    ("options", "target"),
    [
        (("--models", "mlp", "--study"), "late"),
        (("--models", "linear", "--protocol", "holdout", "--drop", "time"), "weight"),
        (("--models", "xgboost", *BY_DAY[:4], "--preprocess", "first-segment"), "weight"),
        (("--models", "knn", "--time", "time", "--segment-size", "100", "--delay", "1"), "late"),
    ],
)
def test_other_models_tasks_and_protocols(tmp_path, options, target):
    options = (*options, "--target", target, "--meter", "none", "--save-models", "saved")
    live = deploy(backtest(PAST, tmp_path / "shop.duckdb", *options), "live")
    state, [saved] = read_state("live/model-0.npz")[0], Path("saved").iterdir()
    np.testing.assert_equal(state, read_state(saved)[0])
    rows = rows_of(TABLE, HALF + 1)  # It has a town that is new.
    assert live.update(written(rows), meter="none").steps[0].score is not None
    assert live.update("rows.csv").skipped == 80
    assert live.update("shop.csv", meter="none").skipped >= 500
    assert len(live.predict(rows.drop(columns=target)).answers) == 80
    assert live.status().problems == {}


def test_new_rows_are_cleaned_as_the_backtests_were(tmp_path):
    place = np.arange(len(TABLE))
    table = TABLE.assign(
        age=np.where(place % 9, 20 + place * 7 % 40, -999),
        late=TABLE["late"].mask((place % 5 == 0) & (TABLE["late"] == "yes"), "y"),
        born=(TABLE["time"] - pd.to_timedelta(place % 50 + 99, "D"))
        .astype(str)
        .where(place % 11 > 0, "never"),
    )
    table.loc[place % 13 == 0, "late"] = "pending"
    options = *BY_DAY, "--models", "linear", "--missing-label", "pending"
    live = deploy(backtest(rows_of(table, 0, HALF), tmp_path / "shop.duckdb", *options), "live")
    assert live.update("shop.csv").steps == []
    today = rows_of(table, HALF)
    done = live.update(written(today), meter="none")
    assert (done.waiting, done.gained, done.steps[0].problems) == (6, [], {})
    row = today.iloc[1].to_dict()
    gap, code = (live.predict(row | {"age": age}).probabilities for age in (None, -999))
    assert np.array_equal(gap, code)


def test_rows_that_recur_by_chance_are_new(tmp_path):
    table = TABLE[["town", "late"]]
    options = "--models", "linear", "--target", "late", "--meter", "none"
    live = deploy(backtest(table[:640], tmp_path / "shop.duckdb", *options), "live")
    assert live.update(table[640:720], meter="none").skipped <= 2
    assert live.update(table[640:800], meter="none").steps[0].rows == 80


def test_a_teams_pipeline_and_metric(tmp_path, labconsole):
    pytest.importorskip("skops")
    team, unsaved, metric = (
        f"tests.deployment.shop:{n}" for n in ("pipeline", "with_a_lambda", "hits")
    )
    options = *BY_DAY, "--models", f"{team},{unsaved}", "--metric", metric
    path = backtest(PAST, tmp_path / "shop.duckdb", *options)
    with pytest.raises(LabError, match="cannot be saved"):
        deploy(path, "live", model=unsaved)
    assert labconsole("deploy", path, "--out", "live", "--model", team).status == 0
    assert f"--allow-import {team}" in labconsole("predict", "live", written(TODAY)).err
    assert metric in labconsole("update", "live", "rows.csv", "--allow-import", team).err
    live = Deployment("live", allow_import=[team, metric])
    hits = (live.predict(TODAY).answers == TODAY["late"]).mean()
    assert live.update(TODAY, meter="none").steps[0].score == hits

    from tests.deployment.shop import pipeline

    rows = rows_of(TABLE, 0, HALF + 1)
    plain = pipeline().fit(rows, rows["late"]).predict_proba(TODAY)
    assert live.predict(TODAY).probabilities == pytest.approx(plain)


def test_a_pipelines_file_cannot_name_other_code():
    io = pytest.importorskip("skops.io")
    from sklearn.preprocessing import FunctionTransformer

    from labconsole.learners.adapters.estimator_bytes import load

    state = {"estimator": np.frombuffer(io.dumps(FunctionTransformer(json.loads)), np.uint8)}
    with pytest.raises(LabError, match=r"json\.loads"):
        load(state, FunctionTransformer())


@pytest.mark.parametrize("model", ["imlp-lean", "lightgbm-lean"])
def test_the_nightly_commands_import_no_heavy_library(deployed, model):
    deployed(model)
    script = f"""
import sys
from labconsole.cli.main import main
for words in ("predict live {written(TODAY)}", "update live rows.csv", "status live"):
    try:
        main(words.split())
    except SystemExit as stopped:
        assert not stopped.code
heavy = "torch catboost xgboost textual openml matplotlib optuna jinja2 requests".split()
sys.exit(" ".join(set(heavy) & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("preprocess", ["running", "first-segment"])
def test_a_date_in_parts_is_deployed_as_one_column_of_dates(tmp_path, preprocess):
    dated = TABLE.assign(time=TABLE["time"].dt.floor("h"))
    parts = {part: getattr(dated["time"].dt, part) for part in ("year", "month", "day", "hour")}
    split = pd.concat([pd.DataFrame(parts), dated.drop(columns="time")], axis=1)
    options = "--models", "linear", "--meter", "none", "--period", "day", "--preprocess", preprocess
    answers = []
    for name, table in (("dated", dated), ("split", split)):
        past, new, rows = (
            table.loc[rows_of(dated, *days).index] for days in ((0, HALF), (HALF, 2), (HALF + 2,))
        )
        live = deploy(backtest(past, tmp_path / f"{name}.duckdb", *options), name)
        new = new[::-1] if name == "split" else new
        assert len(live.update(written(new), meter="none").steps) == 2
        answers.append([live.predict(r).probabilities[0] for r in (rows, rows.iloc[0].to_dict())])
    np.testing.assert_array_equal(*answers)
