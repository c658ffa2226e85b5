"""Labels reach a model when they arrive, by --delay and --labelled-at, and never sooner."""

import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from labconsole import load_model
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.delay import Delay, DelayKind
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.streaming import run as stream_run
from labconsole.experiment.streaming.arrivals import arrival_steps
from labconsole.learners.base import Learner
from tests.experiment.test_policies import outcome
from tests.support import column, records

SESSION = ("--session", "s.duckdb", "--meter", "estimate")


class Witness(Learner):
    """Its target is the row's number, so it can tell which labels it had at each prediction."""

    incremental, uses_validation, takes, tasks = True, False, "frame", ("regression",)
    seen: ClassVar[list] = []

    def fit(self, train, validation, monitor):
        self.known = {*getattr(self, "known", ()), *train.y.astype(int).tolist()}

    def predict(self, x):
        self.seen.append((x["when"].min(), self.known, set(x.columns)))
        return np.zeros(len(x))


class RetrainedWitness(Witness):
    incremental = False


def tickets(rows=600):
    """These span 60 days, with none at weekends. Some are never closed, and some before opening."""
    random = np.random.default_rng(0)
    days = np.sort(random.choice(pd.bdate_range("2024-02-05", periods=44), rows))
    when = np.sort(days + random.integers(86_400, size=rows).astype("m8[s]"))
    frame = pd.DataFrame({"when": when, "x": random.normal(size=rows).round(2)})
    closed = frame["when"] + pd.to_timedelta(random.exponential(5, rows) - 1, "D").round("s")
    frame["closed"] = closed.where(random.random(rows) > 0.1)
    flipped = (frame["x"] > 0) ^ (np.arange(rows) > rows / 2) ^ (random.random(rows) < 0.1)
    return frame.assign(y=flipped.astype(int))


@pytest.mark.parametrize("model", ["Witness", "RetrainedWitness"])
@pytest.mark.parametrize(
    ("period", "delay", "labelled"),
    [("day", "0", True), ("week", "36h", True), (None, "3d", True), ("week", "14d", False)],
)
def test_a_model_has_just_the_labels_that_have_arrived(labconsole, model, period, delay, labelled):
    frame = tickets().assign(y=np.arange(600) + 0.5)
    frame.drop(columns=[] if labelled else ["closed"]).to_csv("t.csv", index=False)
    options = ["--period", period] if period else ["--segment-size", 50]
    options += ["--labelled-at", "closed"] if labelled else []
    Witness.seen.clear()
    given = ("--time", "when", "--delay", delay, "--models", f"{__name__}:{model}", *options)
    reply = labconsole("run", "t.csv", "--task", "regression", *given, *SESSION)
    assert reply.status == 0, reply.err

    exists = frame["closed"].clip(lower=frame["when"]) if labelled else frame["when"]
    arrives = exists + pd.Timedelta(delay.replace("d", "D"))
    predictions = [each for each in Witness.seen if each[0].year == 2024]
    assert len(predictions) > 4
    for first_row, known, columns in predictions:
        now = first_row.to_period(period[0].upper()).start_time if period else first_row
        assert known == set(np.flatnonzero(arrives < now).tolist())
        assert columns == {"when", "x"}
    [run] = records(
        "s.duckdb", "SELECT labelled_at, delay || coalesce(delay_unit, '') AS d FROM results"
    )
    assert run == {"labelled_at": "closed" if labelled else None, "d": delay}


def test_a_count_of_periods_passes_on_days_without_rows(labconsole):
    days = np.repeat(pd.bdate_range("2023-03-06", periods=10), 3)
    frame = pd.DataFrame({"day": days, "x": np.arange(30) % 4, "y": days.day + 0.5})
    frame.to_csv("t.csv", index=False)
    options = ("--time", "day", "--period", "day", "--delay", 2, "--task", "regression")
    labconsole("run", "t.csv", *options, "--models", "last-label", *SESSION)
    ages = column("s.duckdb", "SELECT mae FROM segments WHERE mae > 0 ORDER BY segment")
    assert ages == [3, 3, 3, 4, 5, 3, 3]


def steps_of(columns, delay=0, **options):
    rows = len(columns["when"])
    pd.DataFrame(columns | {"x": np.arange(rows) % 3, "y": np.arange(rows) % 2}).to_csv(
        "t.csv", index=False
    )
    stream = load_stream("t.csv", DataOptions(time="when", **options))
    return arrival_steps(stream, Delay.of(delay, options.get("period"))).tolist()


def test_months_and_days_are_those_of_the_local_calendar():
    months = pd.to_datetime([f"2024-{m:02d}-28" for m in (1, 2, 5, 6, 7)]).repeat(2)
    assert steps_of({"when": months}, 2, period="month")[::2] == [1, 1, 4, 5, 5]
    nights = pd.date_range("2024-10-22 23:30", periods=10, tz="Europe/Berlin")
    for delay in (2, "2d"):
        assert steps_of({"when": nights}, delay, period="day") == [*range(2, 11), 10]
    closed = (nights + pd.Timedelta("40min")).tz_convert("UTC")
    late = steps_of({"when": nights, "closed": closed}, period="day", labelled_at="closed")
    assert late == list(range(1, 11))


def test_a_label_with_a_date_alone_is_known_when_that_day_ends():
    hours = pd.date_range("2024-01-01", periods=12, freq="6h")
    late = steps_of({"when": hours, "closed": hours.date}, period="6h", labelled_at="closed")
    assert late == [3] * 4 + [7] * 4 + [11] * 4


def test_a_word_in_place_of_a_labels_time_means_that_it_never_came():
    days = pd.date_range("2024-01-01", periods=12).strftime("%Y-%m-%d")
    options = {"period": "day", "labelled_at": "closed"}
    closed = ["pending", "NaT", "-", *days[3:]]
    assert steps_of({"when": days, "closed": closed}, **options) == [12] * 3 + [*range(3, 12)]
    with pytest.raises(LabError, match="cannot be set against --time"):
        steps_of({"when": days, "closed": range(12)}, **options)


def test_plain_numbers_take_label_times_but_no_days():
    numbers = {"when": np.arange(12) / 2, "closed": np.arange(12) / 2 + 1}
    assert steps_of(numbers, segment_size=2, labelled_at="closed")[:4] == [1, 1, 2, 2]
    with pytest.raises(LabError, match="--delay 14d needs the dates"):
        steps_of(numbers, "2w", segment_size=2)


def test_a_delay_has_one_spelling():
    assert {DelayKind().parse(text) for text in ("14d", "2 weeks", "336H")} == {"14d"}
    assert [plan_from_toml(f"delay = {text}").delay for text in ('"2w"', "2")] == ["14d", 2]
    for wrong in ("-1", "1.5", "3m", "d", "9" * 30, -1, True):
        with pytest.raises(LabError, match="delay"):
            Plan(delay=wrong)


def late(**options):
    tickets().to_csv("t.csv", index=False)
    data = DataOptions(time="when", period="day", labelled_at="closed")
    return {"datasets": ("t.csv",), "data": data, "decision": "balanced"} | options


def interrupted(lab, monkeypatch, model, options):
    work = stream_run.StreamRun._work

    def interrupting(run, segment, phases):
        if segment == 30:
            run.running.control.stop("interrupted")
            run.running.control.check()
        return work(run, segment, phases)

    with monkeypatch.context() as patched:
        patched.setattr(stream_run.StreamRun, "_work", interrupting)
        return lab.run(model, **options)


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize("model", ["linear", "sklearn.naive_bayes:GaussianNB:partial_fit"])
def test_a_resume_ends_as_an_unbroken_run_does(new_lab, monkeypatch, model, lost):
    options = late(delay="1d", retrain=("drift",))
    unbroken = new_lab().run(model, **options)
    path = interrupted(new_lab(), monkeypatch, model, options)
    if lost:
        shutil.rmtree(f"{path}.checkpoints")
    lab = new_lab()
    assert lab.runner.resume(path, ResumeOverrides(models=(model,)))
    lab.finish()
    assert outcome(path) == outcome(unbroken)


def test_a_run_under_the_former_drift_rule_starts_over(new_lab, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("labconsole.experiment.runner.preparing.RULE", None)
        patched.setattr(stream_run, "RULE", None)
        path = interrupted(new_lab(), monkeypatch, "linear", late(retrain=("drift",)))
    lab = new_lab()
    assert lab.runner.resume(path, ResumeOverrides())
    lab.finish()
    assert column(path, "SELECT DISTINCT attempt FROM segments") == [2]
    assert column(path, "SELECT drift_rule FROM results") == ["loss"]


def test_unlike_delays_share_no_mean(labconsole):
    tickets().to_csv("t.csv", index=False)
    waits = (("--delay", 1), ("--delay", "1d"), ("--delay", "1h"), ("--labelled-at", "closed"))
    for number, wait in enumerate(waits):
        options = ("--time", "when", "--period", "week", "--drop", "closed", "--meter", "estimate")
        labconsole(
            "run", "t.csv", *options, *wait, "--models", "linear", "--session", f"{number}.duckdb"
        )
    sessions = [f"{number}.duckdb" for number in range(4)]
    assert len({column(s, "SELECT comparison_key FROM results")[0] for s in sessions}) == 4
    assert labconsole("report", sessions[1], sessions[3], "--out", "report").status == 0
    page = Path("report/index.html").read_text()
    assert "delay 1d" in page
    assert "labels at closed" in page


def test_a_search_uses_no_later_label_and_is_judged_after_its_labels_came(labconsole):
    options = ("--time", "when", "--period", "week", "--labelled-at", "closed", "--delay", "7d")
    frame, errors = tickets(), []
    for number in range(2):
        frame.to_csv("t.csv", index=False)
        search = (
            "--model",
            "lightgbm-lean",
            "--trials",
            2,
            "--tune-share",
            0.6,
            "--meter",
            "estimate",
        )
        reply = labconsole("tune", "t.csv", *options, *search, "--session", f"{number}.duckdb")
        assert reply.status == 0, reply.err
        errors.append(column(f"{number}.duckdb", "SELECT value FROM trials ORDER BY trial"))
        frame["y"] ^= ~(frame["closed"] < "2024-03-11")  # The search has the first five weeks.
    assert errors[0] == errors[1]
    reply = labconsole("run", "t.csv", *options, "--models", "lightgbm-lean", "--tuned", *SESSION)
    assert reply.status == 0, reply.err
    assert column("s.duckdb", "SELECT scored_from FROM results") == [6]


def test_a_saved_model_joins_the_date_and_the_time_of_day_too(labconsole):
    hours = pd.date_range("2024-01-01", periods=480, freq="h")
    frame = pd.DataFrame({"Date": hours.strftime("%d/%m/%Y"), "Time": hours.strftime("%H:%M")})
    frame.assign(y=np.where(hours.hour < 12, "early", "late")).to_csv("t.csv", index=False)
    options = (
        "--time",
        "Date",
        "--period",
        "week",
        "--models",
        "lightgbm-lean",
        "--save-models",
        "m",
    )
    assert labconsole("run", "t.csv", *options, *SESSION).status == 0
    model = load_model(next(Path("m").iterdir()))
    assert list(model.predict(frame.iloc[[3, 20]])) == ["early", "late"]
