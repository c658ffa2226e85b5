"""Two models whose year can be worked out by hand, and two that miss the floor."""

import re

import numpy as np
import pytest

from labconsole.analysis.api import AdviceOptions, report_tables
from labconsole.errors import LabError
from labconsole.experiment.plan.policies import Policy
from labconsole.notices.runs import Busy
from labconsole.results.advice.advising import advise
from labconsole.results.doubts import Doubt
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import WATTS, SyntheticSession, block_sums

KWH_A_DAILY_JOULE = 365 / 3.6e6
# Accuracy, joules for the fit after each 500 rows, and joules for a prediction.
MODELS = {
    "imlp": (0.90, 5, 0.010),
    "lightgbm": (0.95, 505, 0.005),
    "linear": (0.845, 1, 0.001),
    "svm": (0.60, 1, 0.0005),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    with SyntheticSession(tmp_path_factory.mktemp("advice") / "s.duckdb") as made:
        dataset = made.dataset("d", 4, rows=2000)
        for seed, (model, (accuracy, training, serving)) in enumerate(MODELS.items()):
            sums = block_sums(accuracy, seed=seed)
            for repeat, noise in enumerate((0.99, 1.01, 1.0)):
                served = {1: serving * noise, 256: serving * noise / 100}
                spent = training * noise
                given = {"sums": sums, "serving": served, "repeat": repeat}
                rows = 500 if model == "imlp" else None
                made.run(dataset, model, accuracy, spent, rows=rows, **given)
        made.run(dataset, "knn", 0.99)
    return made.path


@pytest.fixture(scope="module")
def ask(path):
    with open_sessions([path]) as sessions:
        yield lambda **options: advise(sessions, AdviceOptions(**options))[0]


def test_a_year_is_training_and_serving_apart(ask):
    answer = ask(at_least=0.85, predictions_per_day=1e5, rows_per_day=2000, price=0.3)
    rows = {row["variant"]: row for row in answer.records()}
    assert list(rows) == ["svm", "linear", "imlp", "lightgbm"]
    assert [name for name, row in rows.items() if row["recommended"]] == ["imlp"]
    imlp = rows["imlp"]
    assert imlp["training_kwh"] == pytest.approx(20 * KWH_A_DAILY_JOULE)
    assert imlp["serving_kwh"] == pytest.approx(1000 * KWH_A_DAILY_JOULE)
    assert imlp["kwh_per_year_low"] < 1020 * KWH_A_DAILY_JOULE < imlp["kwh_per_year_high"]
    assert (imlp["cost"], imlp["kg_co2e"]) == (pytest.approx(0.3 * imlp["kwh_per_year"]), None)
    assert "linear takes less, and misses the floor only within the noise." in answer.sentences
    assert any("Left out" in line and "knn" in line for line in answer.assumptions)


def test_the_answer_changes_at_the_volume_that_it_names(ask):
    # lightgbm trains for 2,000 J more a day, and saves 0.005 J a prediction.
    below, above = (
        ask(at_least=0.87, predictions_per_day=volume, rows_per_day=2000)
        for volume in (390_000, 410_000)
    )
    assert (below.recommended.label, above.recommended.label) == ("imlp", "lightgbm")
    assert (
        "The answer changes to lightgbm above about 400,000 predictions a day." in below.sentences
    )
    assert "The answer changes to imlp below about 400,000 predictions a day." in above.sentences
    assert "In energy that is a tie with lightgbm." in below.sentences
    batched = ask(at_least=0.87, predictions_per_day=410_000, rows_per_day=2000, batch=256)
    assert batched.recommended.label == "imlp"


def test_a_floor_that_is_barely_met_or_out_of_reach_is_said_to_be(ask):
    barely = " ".join(ask(at_least=0.895, predictions_per_day=10).sentences)
    assert "imlp meets 0.895 only within the noise" in barely
    assert "surely meets it is lightgbm" in barely
    none = ask(at_least=0.999, predictions_per_day=10)
    assert none.recommended is None
    assert "The most accurate is lightgbm" in none.sentences[0]


def test_the_command_and_the_report_give_the_same_answer(path, labconsole):
    flags = ("--at-least", "0.85", "--predictions-per-day", "1e6", "--intensity", "250")
    printed = labconsole("advise", str(path), *flags, "--format", "json").json()
    options = AdviceOptions(at_least=0.85, predictions_per_day=1e6, intensity=250)
    assert report_tables(path, advice=options)["advice"]["kg_co2e"].tolist() == pytest.approx(
        [row["kg_co2e"] for row in printed]
    )
    table = labconsole("advise", str(path), *flags).out
    assert "lightgbm  recommended" in table
    assert "250 g of CO2e a kWh" in table
    assert "Cost" not in table


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions_per_day": 1, "batch": 8}, "only at 1 and 256.*--serve 8"),
        ({"at_least": 0.8}, "Give --predictions-per-day"),
        ({"at_least": 85}, "from 0 to 1"),
        ({"predictions_per_day": float("inf")}, "--predictions-per-day cannot"),
        ({"predictions_per_day": 1, "current": "lightgmb"}, "Did you mean 'lightgbm'"),
        ({"price": -1}, "--price cannot"),
    ],
)
def test_bad_questions_name_the_fix(ask, options, message):
    with pytest.raises(LabError, match=message):
        ask(**options)


def timed(made, segments=10):
    """A day brings a segment of 500 rows."""
    span = {"span_seconds": (segments - 1) * 86_400, "period": "day"}
    return made.dataset("d", segments, rows=500 * segments, protocol="temporal", **span)


def answer_of(made, **options):
    with open_sessions([made.path]) as sessions:
        [answer] = advise(sessions, AdviceOptions(**{"predictions_per_day": 0, **options}))
    return answer, {row["variant"].split()[0]: row for row in answer.records()}


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    ("retrain", "history"),
    [("always", "all"), ("every:3", "all"), ("growth:0.3", "all"), ("growth:0.3", "20")],
)
def test_the_coming_fits_are_those_of_the_policy_at_the_recorded_curve(retrain, history, power):
    policy, fits = Policy(retrain, history), [0]
    for day in range(1, 10 + 365):
        if policy.is_scheduled(day, day + 1, fits[-1] + 1):
            fits.append(day)
    rows = np.array([500 * (day + 1 - policy.first_segment(day)) for day in range(10 + 365)])
    joules = (3 + (rows / 500) ** power) * np.isin(range(len(rows)), fits)
    with SyntheticSession("s.duckdb") as made:
        given = {"fits": fits, "rows": rows[:10], **policy.conditions()}
        made.run(timed(made), "svm", joules=joules[:10], **given)
    row = answer_of(made)[1]["svm"]
    assert row["training_kwh"] == pytest.approx(joules[10:].sum() / 3.6e6)
    assert row["cpu_hours"] == pytest.approx(joules[10:].sum() / WATTS / 3600, rel=1e-3)


def test_with_too_few_fits_there_is_a_bound_and_no_recommendation():
    with SyntheticSession("s.duckdb") as made:
        dataset, sums = timed(made), block_sums(0.8)
        spent = np.array([1, 0, 0, 0, 0, 2, 0, 0, 0, 0])
        made.run(dataset, "svm", joules=spent, fits=(0, 5), retrain="every:5", sums=sums)
        made.run(dataset, "knn", joules=spent, fits=(0, 5), retrain="drift", sums=sums)
        made.run(dataset, "imlp", joules=4, sums=sums)
    answer, rows = answer_of(made)
    assert [row["lower_bound"] for row in rows.values()] == [True, True, False]
    assert rows["svm"]["training_kwh"] == pytest.approx(73 * 2 / 3.6e6)
    assert answer.recommended.label == "imlp"
    assert [cell.value[0] for cell in answer.table.column("kWh a year")[:2]] == ["≥", "≥"]
    with open_sessions([made.path]) as sessions:
        only = ReportOptions(models=("svm",))
        [alone] = advise(sessions, AdviceOptions(predictions_per_day=0), only)
    assert alone.recommended is None


def test_a_model_fitted_once_pays_once_and_every_job_pays_its_start_up():
    with SyntheticSession("s.duckdb") as made:
        dataset = timed(made)
        made.run(dataset, "svm", joules=[18, *[0] * 9], fits=(0,), retrain="once", start_up=36)
        made.run(dataset, "imlp", joules=1, rows=500, start_up=72)
    rows = answer_of(made)[1]
    assert [row["start_up_kwh"] for row in rows.values()] == pytest.approx([1e-5, 730e-5])
    assert rows["svm"]["kwh_per_year"] == pytest.approx(1.5e-5)
    assert answer_of(made, jobs_per_day=0)[1]["imlp"]["kwh_per_year"] == pytest.approx(365 / 3.6e6)
    doubled = answer_of(made, rows_per_day=1000)[1]["imlp"]
    assert (doubled["training_kwh"], doubled["start_up_kwh"]) == pytest.approx(
        (730 / 3.6e6, 730e-5)
    )


def test_with_no_floor_the_cheapest_that_ties_with_the_best_is_recommended(ask):
    assert ask(predictions_per_day=10).recommended.label == "lightgbm"
    assert ask(predictions_per_day=0).recommended.label == "knn"  # It needs no serving.
    with SyntheticSession("s.duckdb") as made:
        dataset = timed(made)
        for seed, (model, score) in enumerate({"imlp": 0.9, "imlp-plus": 0.896}.items()):
            made.run(dataset, model, score, 2 - seed, sums=block_sums(score, seed=seed))
    assert answer_of(made)[0].recommended.label == "imlp-plus"
    assert answer_of(made, tolerance=0.005)[0].recommended.label == "imlp"


def test_a_switch_from_the_current_variant_keeps_within_the_tolerance(ask):
    asked = {"predictions_per_day": 10, "rows_per_day": 2000, "current": "lightgbm"}
    assert ask(**asked, tolerance=0.055).sentences[0] == "Keep lightgbm."
    answer = ask(**asked, tolerance=0.09)
    saving, loss = re.findall(r"\d[\d.]*", answer.sentences[0])
    assert (answer.recommended.label, saving) == ("imlp", "99")
    assert 0.055 < float(loss) <= 0.09
    assert [row["variant"] for row in answer.records() if row["current"]] == ["lightgbm"]
    assert ask(**asked | {"current": "linear"}).recommended.label == "linear"


@pytest.mark.parametrize(
    ("source", "cores", "doubted"),
    [("estimate", 8, True), ("estimate", 1, False), ("pmd-usb", 8, False)],
)
def test_an_estimated_saving_must_hold_for_all_plausible_watts(source, cores, doubted):
    with SyntheticSession("s.duckdb", source) as made:
        dataset = timed(made)
        made.run(dataset, "imlp", joules=10, busy_cores=1)
        made.run(dataset, "imlp-plus", joules=20, busy_cores=cores)
    answer, _ = answer_of(made)
    assert answer.recommended.label == "imlp"
    assert (Doubt.WATTS.reason in " ".join(answer.sentences)) == doubted


def test_a_busy_machine_during_serving_is_among_the_assumptions(tmp_path):
    with SyntheticSession(tmp_path / "s.duckdb") as made:
        run_id = made.run(made.dataset("d", 2), "mlp", serving={1: 0.01})
        made.warn(Busy(2, "serving"), run_id=run_id)
    with open_sessions([made.path]) as sessions:
        [advice] = advise(sessions, AdviceOptions(predictions_per_day=1))
    for words in (advice.assumptions, [assumption.brief for assumption in advice.assumed]):
        assert all(fact in " ".join(words) for fact in ("serving measurement", "mlp on d."))
