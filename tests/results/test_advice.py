"""Two models whose year can be worked out by hand, and two that miss the floor."""

import pytest

from labconsole.analysis.api import AdviceOptions, report_tables
from labconsole.errors import LabError
from labconsole.notices.runs import Busy
from labconsole.results.advice.advising import advise
from labconsole.session.reading.reader import open_sessions
from tests.analysis.made_up import MadeUpSession, block_sums

KWH_A_DAILY_JOULE = 365 / 3.6e6
# Accuracy, joules to train one of two segments of 500 rows, and joules for a prediction.
MODELS = {
    "imlp": (0.90, 5, 0.010),
    "lightgbm": (0.95, 505, 0.005),
    "linear": (0.845, 1, 0.001),
    "svm": (0.60, 1, 0.0005),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    with MadeUpSession(tmp_path_factory.mktemp("advice") / "s.duckdb") as made:
        dataset = made.dataset("d", 2)
        for seed, (model, (accuracy, training, serving)) in enumerate(MODELS.items()):
            sums = block_sums(accuracy, seed=seed)
            for repeat, noise in enumerate((0.99, 1.01, 1.0)):
                served = {1: serving * noise, 256: serving * noise / 100}
                spent = training * noise
                made.run(dataset, model, accuracy, spent, sums=sums, serving=served, repeat=repeat)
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
        ({"price": -1}, "--price cannot"),
    ],
)
def test_bad_questions_name_the_fix(ask, options, message):
    with pytest.raises(LabError, match=message):
        ask(**options)


def test_dates_give_the_rows_a_day_and_a_model_fitted_once_pays_once():
    with MadeUpSession("s.duckdb") as made:
        dataset = made.dataset("d", 2, protocol="temporal", time_span=["2024-01-01", "2024-01-11"])
        for policy in ("always", "once"):
            conditions = {"protocol": "temporal", "retrain": policy}
            made.run(dataset, "svm", joules=18, serving={1: 0.01}, **conditions)
    frame = report_tables(made.path, advice=AdviceOptions(predictions_per_day=1))["advice"]
    assert frame["training_kwh"].tolist() == pytest.approx([1e-5, 36.5e-5])


def test_a_busy_machine_during_serving_is_among_the_assumptions(tmp_path):
    with MadeUpSession(tmp_path / "s.duckdb") as made:
        run_id = made.run(made.dataset("d", 2), "mlp", serving={1: 0.01})
        made.warn(Busy(2, "serving"), run_id=run_id)
    with open_sessions([made.path]) as sessions:
        [advice] = advise(sessions, AdviceOptions(predictions_per_day=1))
    assert "This concerns the serving measurement of mlp on d." in " ".join(advice.assumptions)
