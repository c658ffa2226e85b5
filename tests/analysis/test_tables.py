"""The figures in the tables, from sessions whose right answers are known."""

import math

import numpy as np
import pytest

from labconsole.analysis.api import report_tables
from labconsole.analysis.findings.topics import findings
from labconsole.analysis.tables import differences, reference
from labconsole.analysis.tables.study import published
from labconsole.data.sources.catalogue import TASKS
from labconsole.metrics import ENERGY, LOG_LOSS
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import INFER_JOULES, SyntheticSession, compare

RISING = np.array([2.0, 6, 10, 14, 18, 22])


def said(paths, tables):
    with open_sessions(paths) as sessions:
        return " ".join(findings(compare(sessions), tables))


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """On each of 8 datasets imlp takes 6 x 10 J, mlp 78 J in rising steps and lightgbm 6 x 5 J."""
    with SyntheticSession(tmp_path_factory.mktemp("tables") / "s.duckdb") as made:
        for number in range(8):
            dataset = made.dataset(f"d{number}", 6)
            for seed, luck in enumerate((-0.01, 0.01)):
                made.run(dataset, "imlp", 0.80 + luck, 9, seed=seed)
                made.run(dataset, "mlp", 0.79 + number / 100 + luck, RISING, loss=0.3, seed=seed)
                made.run(dataset, "lightgbm", 0.90 + luck, 4, loss=0.2, seed=seed)
    return made.path


@pytest.fixture(scope="module")
def tables(session):
    return report_tables([session])


def test_seeds_are_averaged_and_give_the_spread(tables):
    cell = tables["balanced_accuracy"].set_index(["dataset", "model"]).loc["d3", "mlp"]
    assert list(cell.index) == ["mean", "std", "seeds", "low", "high"]
    assert cell.tolist()[:3] == pytest.approx([0.82, 0.01 * math.sqrt(2), 2])
    assert cell["low"] < 0.81 < 0.83 < cell["high"]


def test_means_quartiles_and_ranks(tables):
    row = tables["summary"].set_index(["measure", "model"]).loc["balanced_accuracy", "mlp"]
    # mlp is last once, level with imlp once, and second six times.
    expected = {"mean": 0.825, "median": 0.825, "upper_quartile": 0.8425, "average_rank": 17.5 / 8}
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_wins_and_savings_are_against_the_reference(tables):
    wins = tables["wins"].set_index(["measure", "model"])[["wins", "ties", "losses"]]
    assert wins.loc["balanced_accuracy", "mlp"].tolist() == [6, 1, 1]
    assert wins.loc["joules", "mlp"].tolist() == [0, 0, 8]
    saved = tables["savings"].set_index("model").loc["lightgbm"]
    keys = ["speed_up", "speed_up_low", "energy_saved", "energy_saved_high"]
    assert saved[keys].tolist() == pytest.approx([2, 2, 0.5, 0.5])


def test_a_clean_sweep_of_eight_is_significant_after_holm(tables):
    pairs = tables["pairwise"].query("measure == 'joules'")
    assert pairs["p_holm"].tolist() == pytest.approx([3 * 2 / 2**8] * 3)
    assert pairs["significant"].all()


def test_the_findings_give_the_tests_verdict(session, tables):
    sentences = said([session], tables)
    assert "The lead is sure: against each rival it holds on 8 of 8 datasets" in sentences
    assert "Wilcoxon-Holm tells lightgbm from every other model." in sentences
    assert "No model beats lightgbm on accuracy or on energy" in sentences


def test_pareto_set_of_all_and_of_networks(tables):
    points = tables["pareto"].set_index("model")
    assert points["pareto"].to_dict() == {"lightgbm": True, "imlp": False, "mlp": False}
    assert points["pareto_among_networks"].dropna().to_dict() == {"imlp": True, "mlp": True}


def test_scaling_and_break_even(tables):
    shapes = tables["scaling"].set_index("model")["shape"]
    assert (shapes["imlp"], shapes["mlp"]) == ("linear", "quadratic")
    # imlp has spent 10, 20, 30, 40, 50 and 60 J, and mlp 3, 10, 21, 36, 55 and 78 J.
    rows = tables["break_even"].set_index("model")
    assert rows.loc["mlp", ["breaks_even", "median_segment"]].tolist() == [8, 4]
    assert rows.loc["lightgbm", ["breaks_even", "never"]].tolist() == [0, 8]


def test_continual_measures(tables):
    row = tables["continual"].set_index("model").loc["imlp"]
    keys = ["prequential_accuracy", "backward_transfer", "forgetting", "state_bytes"]
    assert row[keys].tolist() == pytest.approx([0.75, -0.02 * 5 / 6, 0.02 * 5 / 6, 50_000])


def test_alpha_weighs_inference_as_the_sql_views_do(session):
    runs = report_tables(session, alpha=10, datasets="d0")["runs"].set_index("uid")
    assert set(runs["joules"]) == {6 * (9 + 10), RISING.sum() + 60, 6 * (4 + 10)}
    with open_sessions([session], alpha=10) as sessions:
        views = sessions.frame("SELECT * FROM results").set_index("uid").loc[runs.index]
    for score in ("netscore_ba", "netscore_ll"):
        assert runs[score].tolist() == pytest.approx(views[score].tolist())


def test_net_energy_another_reference_and_filters(session):
    tables = report_tables(
        [session], net=True, reference="mlp", datasets=["d0,d1"], models=["imlp", "mlp"]
    )
    means = tables["means"].set_index("model")
    # Idle is a fifth of the power drawn.
    assert means["joules"].to_dict() == pytest.approx({"imlp": 48, "mlp": 62.4})
    assert means.at["imlp", "netscore_ba"] == pytest.approx(0.8 / math.log10(9))
    assert tables["savings"][["model", "reference", "datasets"]].values.tolist() == [
        ["imlp", "mlp", 2]
    ]


def test_the_study_s_own_figures_come_out_of_a_session_that_holds_them():
    joules, losses = published(ENERGY), published(LOG_LOSS)
    with SyntheticSession("study.duckdb") as made:
        for task in TASKS:
            dataset = made.dataset(task.name, 1, task_id=task.task_id)
            for model, spent in joules.loc[task.task_id].items():
                loss = losses.at[task.task_id, model]
                made.run(
                    dataset,
                    model,
                    0.9 if model == "lightgbm" else 0.8,
                    spent - INFER_JOULES,
                    loss=loss,
                )
    tables = report_tables([made.path])
    test = tables["friedman"].set_index("measure").loc["joules"]
    assert (round(test["statistic"], 2), f"{test['p']:.2e}") == (490.98, "2.66e-94")
    assert round(test["critical_difference"], 2) == 4.12
    beaten = tables["wins"].query("measure == 'joules'").set_index("model")["losses"]
    assert beaten[["mlp", "lightgbm", "catboost", "xgboost"]].tolist() == [35, 7, 7, 13]
    for key in ("log_loss", "log_loss_rank", "energy_rank", "energy_ratio"):
        assert tables["study"][key].tolist() == pytest.approx(tables["study"][f"published_{key}"])
    # lightgbm is cheaper on most tasks and costlier in all: 1,079 J against 2,466 J a task.
    assert "Summed over the datasets, though, it takes 0.438 times" in said([made.path], tables)
    twins = tables["warnings"].query("kind == 'same data'")["message"]
    assert [message.split(" hold")[0] for message in twins] == [
        "magic and MagicTelescope",
        "gas-drift and gas-drift-different-concentrations",
    ]


def test_only_the_same_tasks_and_unchanged_models_meet_the_study():
    with SyntheticSession("local.duckdb") as made:
        for name, rows in (("phoneme", 5404), ("churn", 4000), ("mine", 5404)):
            dataset = made.dataset(name, 8, rows=rows)
            for model in ("imlp", "imlp (window=5)", "lightgbm"):
                made.run(dataset, model)
    tables = report_tables([made.path])
    assert set(tables["study_by_task"]["task_id"]) == {9952}
    rows = tables["study"].set_index("model")
    theirs, joules = published(LOG_LOSS).loc[9952], published(ENERGY).loc[9952]
    assert rows["published_log_loss"].to_dict() == theirs[["imlp", "lightgbm"]].to_dict()
    ratio = joules["lightgbm"] / joules["imlp"]
    assert rows.at["lightgbm", "published_energy_ratio"] == pytest.approx(ratio)
    assert not [column for column in rows if "joules" in column]


def test_variants_are_an_ablation_even_where_another_model_is_missing():
    with SyntheticSession("ablation.duckdb") as made:
        for number in range(7):
            dataset = made.dataset(f"d{number}", 2)
            for variant, window, attention, accuracy, joules in (
                ("imlp (window=5, attention=off)", 5, False, 0.77, 4),
                ("imlp (window=5)", 5, True, 0.78, 9),
                ("imlp (attention=off)", 10, False, 0.81, 4),
                ("imlp", 10, True, 0.80, 9),
            ):
                settings = {"window": window, "attention": attention, "depth": 2}
                made.run(dataset, variant, accuracy, joules, settings=settings)
        made.run(dataset, "mlp")
    tables = report_tables([made.path])
    row = tables["ablation"].set_index("model").loc["imlp (attention=off)"]
    assert row[["baseline", "datasets", "wins"]].tolist() == ["imlp", 7, 7]
    figures = row[["accuracy_change", "energy_ratio", "p_holm"]].tolist()
    assert figures == pytest.approx([0.01, 0.5, 3 * 2 / 2**7])
    alone = tables["ablation_settings"].set_index(["setting", "value"])["balanced_accuracy"]
    assert alone.to_dict() == pytest.approx(
        {
            ("window", "10"): 0.805,
            ("window", "5"): 0.775,
            ("attention", "on"): 0.79,
            ("attention", "off"): 0.79,
        }
    )
    chosen = report_tables([made.path], models=["imlp (),imlp (window=5, attention=off)"])
    assert chosen["means"]["model"].tolist() == ["imlp", "imlp (window=5, attention=off)"]


def test_tuning_cost_beside_its_gain():
    with SyntheticSession("searches.duckdb") as searches:
        dataset = searches.dataset("a")
        searches.search(dataset, "killed", 300, range(3), killed=True)
        searches.search(dataset, "resumed", 200, range(3, 5))
        searches.search(dataset, "extended", 999, range(5, 9))
        searches.search(dataset, "abandoned", 999, range(2), model="lightgbm")
        searches.search(dataset, "trees", 110, range(2), model="lightgbm")
        searches.search(dataset, "unused", 999, range(4), search="two")
    with SyntheticSession("runs.duckdb") as made:
        dataset = made.dataset("a")
        made.run(dataset, "mlp", 0.80, 9)
        made.run(dataset, "mlp-c", 0.78, tuning_uid="resumed")
        made.run(dataset, "lightgbm", 0.85, 10)
        made.run(dataset, "lightgbm (tuned)", 0.86, tuning_uid="trees")
        made.run(dataset, "imlp-c", 0.7, tuning_uid="elsewhere")
    tables = report_tables([made.path, searches.path])
    rows = tables["tuning"].set_index("model")
    keys = ["accuracy_gain", "trials", "search_joules", "search_seconds", "cost_in_untuned_runs"]
    assert rows.loc["mlp-c", keys].tolist() == pytest.approx([-0.02, 5, 500, 10, 10])
    assert rows.at["mlp-c", "remark"].startswith("at least")
    assert rows.loc["lightgbm (tuned)", keys].tolist() == pytest.approx([0.01, 2, 110, 2.2, 2])
    assert rows.loc["imlp-c", ["untuned", *keys]].isna().all()
    assert "cost unknown" in rows.at["imlp-c", "remark"]
    assert tables["searches"]["parts"].tolist() == [3, 1, 1, 1]
    assert "ablation" not in tables
    sentences = said([made.path, searches.path], tables)
    assert "−0.020 (mlp-c against mlp, 1 dataset); it cost at least 10.0 s and 500 J." in sentences
    assert "beside imlp-c, so what tuning gained is unknown; what it cost is unknown" in sentences
    assert len(tables["runs"]) == 5


def test_a_wide_sweep_has_every_pair_in_its_frame_and_the_leaders_on_the_page(tmp_path):
    with SyntheticSession(tmp_path / "s.duckdb") as made:
        for dataset in (made.dataset("a", 1), made.dataset("b", 1)):
            for number in range(46):
                made.run(dataset, f"m{number}", 0.5 + number / 100, 1 + number)
    with open_sessions([made.path]) as sessions:
        comparison = compare(sessions)
        [pairwise] = (t for t in differences.tables(comparison) if t.name == "pairwise")
        wins = next(reference.tables(comparison)).frame.set_index("measure").loc["joules"]
    assert set(pairwise.frame["measure"].value_counts()) == {math.comb(46, 2)}
    assert {len(part.rows) for part in pairwise.parts} == {45}
    assert wins[["reference", "wins", "losses"]].to_numpy().tolist() == [["m0", 0, 2]] * 45
