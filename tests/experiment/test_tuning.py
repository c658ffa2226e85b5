import json
import shlex
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import yaml

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.tuning import trial as trial_module
from labconsole.experiment.tuning.search import prepare_search
from labconsole.experiment.tuning.spaces import SPACES, Dimension, parse_ranges, space_of
from labconsole.experiment.tuning.study import open_study
from labconsole.experiment.tuning.trial import Configuration, Outcome, try_settings
from labconsole.learners.base import Context
from labconsole.learners.info import Parameter
from labconsole.learners.registry import check_setting, model_info
from tests.experiment.models import CUMULATIVE_SPY, SPY, Means, Spy
from tests.experiment.timed import timed_rows, write_rows
from tests.support import column, records, spawn, wait_for, write_blobs

SMALL_NET = ("--set", "mlp-c.epochs=2", "--set", "mlp-c.hidden=8")
FEW_ROUNDS = ("--model", "lightgbm", "--set", "lightgbm.rounds=5")
FIXED_SPY = [
    word
    for setting in ("halt_at=-1", "fail_at=-1", "deaf=off", "diverge=off")
    for word in ("--set", f"{SPY}.{setting}")
]


@pytest.mark.parametrize("model", SPACES)
def test_every_space_is_within_its_models_settings(model):
    for dimension in SPACES[model]:
        values = dimension.choices or (dimension.low, dimension.high)
        assert [check_setting(model, dimension.name, value) for value in values] == list(values)
        default = model_info(model).parameters[dimension.name].default
        assert default in values if dimension.choices else values[0] <= default <= values[1]


def test_a_setting_is_searched_only_when_its_switch_is_on():
    with open_study(Path("it's 100%?.sqlite")) as study:
        asked = [study.ask(SPACES["mlp-c"], {})[1] for _ in range(12)]
    assert [path.name for path in Path().iterdir()] == ["it's 100%?.sqlite"]
    for dimension in SPACES["mlp-c"]:
        switch, value = dimension.only_when or (dimension.name, None)
        on = [value is None or settings.get(switch) == value for settings in asked]
        assert [dimension.name in settings for settings in asked] == on
    assert len({"dropout_rate" in settings for settings in asked}) == 2


def test_the_tuned_networks_refuse_without_a_file_and_then_load_it(labconsole, blobs):
    refused = labconsole("run", blobs, "--models", "imlp-c", "--target", "label")
    assert refused.status == 2
    assert f"labconsole tune {blobs} --target label" in refused.err
    [search] = labconsole("tune", blobs, "--trials", 3, *SMALL_NET, "--format", "json").json()
    assert (search["kind"], search["status"]) == ("tune", "done")
    assert search["joules"] > 0
    entry = yaml.safe_load(Path("tuning/blobs.yaml").read_text())["models"]["mlp-c"]
    trials = records(Path("sessions", search["session"]), "SELECT * FROM trials")
    best = min(trials, key=lambda trial: trial["value"])
    assert (len(trials), entry["settings"] | entry["fixed"]) == (3, json.loads(best["settings"]))
    for run in labconsole("run", blobs, "--models", "mlp-c,imlp-c", "--format", "json").json():
        assert json.loads(run["settings"]).items() >= entry["settings"].items()
        assert run["variant"] == f"{run['model']} (hidden=8, epochs=2)"
        assert run["tuning_uid"] == search["uid"]


def test_tuned_applies_a_boosters_file_and_other_data_of_that_name_has_its_own(labconsole, blobs):
    tuned_run = ("run", blobs, "--models", "lightgbm,knn", "--tuned", "--format", "json")
    assert "--model lightgbm" in labconsole(*tuned_run).err
    assert (
        labconsole("tune", blobs, *FEW_ROUNDS, "--trials", 3, "--objective", "stream").status == 0
    )
    assert [run["variant"] for run in labconsole(*tuned_run).json()] == [
        "lightgbm (tuned, rounds=5)",
        "knn",
    ]
    first = Path("tuning/blobs.yaml").read_text()
    write_blobs(blobs, seed=9)
    assert labconsole(*tuned_run).status == 2
    assert labconsole("tune", blobs, *FEW_ROUNDS, "--trials", 1).status == 0
    assert labconsole(*tuned_run).status == 0
    assert Path("tuning/blobs.yaml").read_text() == first


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("mlp-c: {settings: {dropout_rate: 7}}", "dropout_rate"),
        ("mlp-c: {settings: {use_dropuot: true}}", "Did you mean 'use_dropout'"),
        ("mlp-c: {setings: {}}", "Did you mean 'settings'"),
        ("mlp-c: {}", "lacks the key 'settings'"),
        ("mlp-c: !!python/object/apply:os.mkdir [hit]", "not valid YAML"),
    ],
)
def test_a_file_edited_by_hand_is_checked(labconsole, blobs, edit, named):
    fingerprint = load_stream(blobs, DataOptions()).summary.fingerprint
    Path("tuning").mkdir()
    Path("tuning/blobs.yaml").write_text(f"fingerprint: '{fingerprint}'\nmodels:\n  {edit}\n")
    reply = labconsole("run", blobs, "--models", "mlp-c")
    assert (reply.status, reply.err.count("\n")) == (2, 1)
    assert "tuning/blobs.yaml" in reply.err
    assert named in reply.err
    assert not Path("hit").exists()


@pytest.mark.parametrize("model", [SPY, CUMULATIVE_SPY])
@pytest.mark.parametrize("objective", ["whole", "stream"])
def test_a_search_scores_rows_it_never_trained_on_and_has_no_test_set(blobs, model, objective):
    plan = Plan((blobs,), ("imlp",), data=DataOptions(segment_size=100, preprocess="stream"))
    [job] = prepare_search(plan, lambda *_: None, objective=objective, trials=1).jobs
    assert len(job.stream.x_test) == len(job.stream.y_test) == 0
    Spy.calls.clear()
    trial = Configuration(model, {}, objective, "argmax", [])
    assert try_settings(trial, job.stream, Context(2, 3), lambda: None).state == "complete"
    *fits, (_, _, scored, _) = Spy.calls
    trained = np.concatenate([train for _, _, train, _ in fits])
    assert len(fits) == (5 if (model, objective) == (SPY, "stream") else 1)
    assert len(trained) + len(scored) == len(job.stream.x)
    assert not {row.tobytes() for row in trained} & {row.tobytes() for row in scored}


def test_a_trial_worse_than_the_median_is_pruned_after_the_warm_up(blobs, monkeypatch):
    monkeypatch.setattr(trial_module, "WARM_UP_STEPS", 2)
    settings = {"epochs": 6, "hidden": 4}
    attempt = partial(
        try_settings, stream=load_stream(blobs, DataOptions()), context=Context(2, 3), check=list
    )
    better, worse = (dict.fromkeys(range(2, 6), error_rate) for error_rate in (0.0, 1.0))
    pruned = attempt(Configuration("mlp-c", settings, "whole", "argmax", [better] * 50))
    assert (pruned.state, list(pruned.curve)) == ("pruned", [2])
    for curves in ([better] * 49, [worse] * 50):
        assert (
            attempt(Configuration("mlp-c", settings, "whole", "argmax", curves)).state == "complete"
        )
    with open_study(Path("study.sqlite")) as study:
        for outcome in (pruned, Outcome("complete", 0.3, better), Outcome("failed")):
            study.tell(study.ask(SPACES["mlp-c"], {})[0], outcome)
        assert (len(study.finished()), study.best().value, study.curves()) == (3, 0.3, [better])


def test_a_killed_search_goes_on_without_repeating_itself(labconsole, blobs):
    process = spawn("tune", blobs, *FEW_ROUNDS, "--trials", 5000, "--session", "first.duckdb")
    wait_for(lambda: Path("first.duckdb").exists() and records("first.duckdb", "FROM trials")[2:])
    process.kill()
    process.communicate()
    before = column("first.duckdb", "SELECT settings FROM trials")
    assert "labconsole tune" in labconsole("run", "--resume", "first.duckdb").err
    total = len(before) + 2
    again = labconsole("tune", blobs, *FEW_ROUNDS, "--trials", total, "--session", "second.duckdb")
    after = column("second.duckdb", "SELECT settings FROM trials")
    # A trial whose cost was stored just before the kill may have to be made up for.
    assert (again.status, len(after)) in ((0, 2), (0, 3))
    assert not set(before) & set(after)
    assert f"trials: {total}" in Path("tuning/blobs.yaml").read_text()


def test_another_search_keeps_what_it_replaces_and_another_stream_is_warned_of(labconsole, blobs):
    labconsole("tune", blobs, *FEW_ROUNDS, "--trials", 1)
    first = Path("tuning/blobs.yaml").read_text()
    again = labconsole("tune", blobs, *FEW_ROUNDS, "--trials", 1, "--set", "lightgbm.patience=2")
    assert "replaces the settings" in again.err
    assert Path("tuning/blobs.yaml.previous").read_text() == first
    Path("other").mkdir()
    labconsole("tune", write_blobs("other/blobs.csv", seed=1), *FEW_ROUNDS, "--trials", 1)
    options = ("--models", "lightgbm", "--tuned", "--order", "shuffled")
    both = labconsole("run", blobs, "other/blobs.csv", *options, "--session", "both.duckdb")
    assert (both.status, both.err.count("were tuned with original order")) == (0, 1)
    assert column("both.duckdb", "SELECT run_id FROM warnings WHERE kind = 'tuning'") == [1, 2]


@pytest.mark.parametrize("objective", ["whole", "stream"])
def test_imlps_memory_is_searched_only_where_it_acts(labconsole, blobs, objective):
    options = ("--model", "imlp", "--set", "imlp.epochs=1", "--objective", objective)
    assert labconsole("tune", blobs, *options, "--trials", 1).status == 0
    assert ("window" in Path("tuning/blobs.yaml").read_text()) == (objective == "stream")


def test_a_temporal_search_uses_the_first_part_and_its_runs_are_judged_on_the_rest(labconsole):
    x, y = timed_rows(1000)
    temporal = ("--protocol", "temporal", "--segment-size", 100, "--format", "json")

    def search(name):
        options = ("--model", SPY, "--trials", 3, "--space", f"{SPY}.decay=0..0.9", *FIXED_SPY)
        data = write_rows(name, x, y)
        [run] = labconsole("tune", data, *temporal, *options, "--tune-share", 0.45).json()
        return column(Path("sessions", run["session"]), "SELECT value FROM trials ORDER BY trial")

    errors = search("rows.csv")
    x[400:], y[400:] = -x[400:], (y[400:] + 1) % 3
    assert search("other.csv") == errors
    assert len(set(errors)) > 1
    entry = yaml.safe_load(Path("tuning/rows.temporal.yaml").read_text())["models"][SPY]
    assert (entry["first_rows"], list(entry["settings"])) == (400, ["decay"])

    runs = labconsole("run", "rows.csv", *temporal, "--models", f"{SPY},majority", "--tuned").json()
    assert [run["scored_from"] for run in runs] == [4, 4]
    assert json.loads(runs[0]["settings"])["decay"] == entry["settings"]["decay"]
    scored = "SELECT min(segment) FROM segments WHERE log_loss IS NOT NULL GROUP BY run_id"
    assert column(Path("sessions", runs[0]["session"]), scored) == [4, 4]


def test_an_added_model_is_judged_on_the_same_rows_as_each_datasets_tuned_runs(labconsole):
    files = [write_rows(f"{rows}.csv", *timed_rows(rows)) for rows in (300, 1000)]
    temporal = (*files, "--protocol", "temporal", "--segment-size", 100)
    search = ("--model", SPY, "--trials", 1, "--space", f"{SPY}.decay=0..0.9", *FIXED_SPY)
    assert labconsole("tune", *temporal, *search, "--tune-share", 0.7).status == 0

    def scored_from(model, *resume):
        runs = labconsole("run", "--resume", *resume, "--format", "json").json()
        return sorted((r["dataset"], r["scored_from"] or 0) for r in runs if r["model"] == model)

    labconsole("run", *temporal, "--models", SPY, "--tuned", "--session", "tuned.duckdb")
    added = scored_from("majority", "tuned.duckdb", "--models", "majority")
    assert added == [("1000", 7), ("300", 2)]

    labconsole("run", *temporal, "--models", "majority", "--session", "plain.duckdb")
    both = scored_from("majority", "plain.duckdb", "--models", f"{SPY},majority", "--tuned")
    assert both == [("1000", 0), ("1000", 7), ("300", 0), ("300", 2)]


def test_settings_tuned_on_all_of_a_stream_are_not_used_to_predict_its_future(labconsole, blobs):
    labconsole("tune", blobs, *FEW_ROUNDS, "--trials", 1)
    temporal = ("--protocol", "temporal", "--segment-size", 100)
    reply = labconsole("run", blobs, "--models", "lightgbm", "--tuned", *temporal)
    assert reply.status == 2
    command = shlex.split(reply.err.partition("Run: labconsole ")[2])
    assert labconsole(*command, "--trials", 1).status == 0
    assert labconsole("run", blobs, "--models", "lightgbm", "--tuned", *temporal).status == 0


class Own(Means):
    parameters: ClassVar = {
        "rate": Parameter(0.01, "", low=1e-4, high=1),
        "width": Parameter(16, "", low=4),
        "kind": Parameter("a", "", choices=("a", "b")),
        "bias": Parameter(True, ""),
        "name": Parameter("text", ""),
        "offset": Parameter(0.0, ""),
    }


def test_an_outside_models_space_follows_from_its_parameters():
    name = f"{__name__}:Own"
    assert space_of(name) == (
        Dimension("rate", 1e-4, 1, log=True),
        Dimension("width", 4, 160, whole=True),
        Dimension("kind", choices=("a", "b")),
        Dimension("bias", choices=(False, True)),
    )
    given = parse_ranges([f"{name}.offset=-1..1", f"{name}.width=8,32"], [name])[name]
    assert space_of(name, given)[1::3] == (
        Dimension("width", choices=(8, 32)),
        Dimension("offset", -1, 1),
    )


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (("--model", "linear"), "--space linear.PARAM=LOW..HIGH"),
        (("--model", "linear", "--space", "linear.C=5..1"), "the lower first"),
        (("--model", "linear", "--space", "knn.leaf_size=1..5"), "not searched"),
        (("--model", "lightgbm", "--retrain", "once"), "Add --time"),
        (("--model", "sklearn.linear_model:Lasso", "--target", "a"), "no settings with a"),
        (("--model", "lightgbm", "--protocol", "temporal", "--segment-size", 300), "--tune-share"),
    ],
)
def test_a_search_that_cannot_work_is_refused(labconsole, blobs, options, fix):
    reply = labconsole("tune", blobs, *options)
    assert (reply.status, fix in reply.err) == (2, True), reply.err


def test_a_search_over_a_models_limit_advises_options_that_a_search_takes(labconsole, blobs):
    Path("capped.py").write_text(
        "from labconsole import Limits\nfrom sklearn.tree import DecisionTreeClassifier\n"
        "class Tree(DecisionTreeClassifier):\n    limits = Limits(rows=100)\n"
    )
    search = ("tune", blobs, "--segment-size", 50, "--trials", 1, "--model", "capped:Tree")
    search += ("--space", "capped:Tree.max_depth=1..3")
    assert "give --protocol temporal and --history." in labconsole(*search).err
    assert labconsole(*search, "--protocol", "temporal", "--history", 2).status == 0


def test_a_scikit_learn_class_is_searched_over_the_ranges_given(labconsole, blobs):
    name = "sklearn.tree:DecisionTreeClassifier"
    options = ("--model", name, "--space", f"{name}.max_depth=1..4", "--trials", 3)
    assert labconsole("tune", blobs, *options).status == 0
    [run] = labconsole("run", blobs, "--models", name, "--tuned", "--format", "json").json()
    assert json.loads(run["settings"])["max_depth"] in (1, 2, 3, 4)
    assert run["variant"] == f"{name} (tuned)"
