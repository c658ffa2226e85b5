"""Thin, broken and mixed sessions: the report says what can be said, and no more."""

import math
import shutil

import pytest

from labconsole.analysis.api import report_tables
from labconsole.errors import LabError
from tests.analysis.synthetic import SyntheticSession


def warned(tables, kind):
    return " ".join(tables["warnings"].query("kind == @kind")["message"])


def means(tables, column="balanced_accuracy"):
    return tables["means"].set_index("model")[column].to_dict()


def test_five_datasets_give_ranks_but_no_p_value_however_many_seeds():
    with SyntheticSession("s.duckdb") as made:
        for number in range(5):
            dataset = made.dataset(f"d{number}", 2)
            for seed in range(4):
                for place, model in enumerate(("imlp", "mlp", "svm")):
                    made.run(dataset, model, 0.7 + place / 10, seed=seed)
    tables = report_tables([made.path])
    assert "friedman" not in tables
    assert tables["pairwise"][["p", "p_holm"]].isna().all(axis=None)
    assert tables["savings"]["speed_up_low"].isna().all()
    assert tables["summary"]["average_rank"].head(3).tolist() == [1, 2, 3]
    assert "With fewer than 6 datasets there are no p-values" in warned(tables, "left out")
    assert "Scaling fits need 5 segments" in warned(tables, "left out")


def test_unfinished_runs_are_listed_and_ranks_use_what_every_model_finished():
    with SyntheticSession("s.duckdb") as made:
        both, one = made.dataset("both"), made.dataset("one")
        made.run(both, "imlp", 0.8)
        made.run(both, "mlp", 0.7)
        made.run(both, "mlp", 0.1, seed=1, status="cancelled", finished=4)
        made.run(one, "imlp", 0.2)
        made.run(one, "mlp", 0.9, status="interrupted", finished=2)
        made.run(both, "svm", status="failed", finished=0)
        made.run(one, "svm", status="queued")
        made.command("sleep 1", 25)
    tables = report_tables([made.path])
    assert means(tables) == pytest.approx({"imlp": 0.8, "mlp": 0.7, "svm": math.nan}, nan_ok=True)
    statuses = tables["unfinished"]["status"].tolist()
    assert statuses == ["cancelled", "interrupted", "failed", "queued"]
    assert "(mlp on 1). Means, ranks and curves use the 1 of 2" in warned(tables, "unfinished")
    assert "No run of svm finished" in warned(tables, "unfinished")
    assert len(tables["balanced_accuracy"]) == 3
    assert tables["commands"][["command", "joules"]].values.tolist() == [["sleep 1", 25]]


def test_a_run_in_two_files_counts_once_and_its_furthest_copy_wins():
    with SyntheticSession("early.duckdb") as early:
        early.run(early.dataset("d"), "imlp", 0.1, uid="one", status="interrupted", finished=2)
    with SyntheticSession("late.duckdb") as late:
        dataset = late.dataset("d")
        late.run(dataset, "imlp", 0.8, uid="one")
        late.run(dataset, "imlp", 0.6, seed=1)
        late.run(dataset, "imlp", 0.4, seed=1)
    tables = report_tables([early.path, late.path, shutil.copy(late.path, "copy.duckdb")])
    assert len(tables["runs"]) == 3
    assert "unfinished" not in tables
    # Seed 1 ran twice, and weighs no more than seed 0 for it.
    assert means(tables) == {"imlp": pytest.approx(0.65)}
    assert "4 copies" in warned(tables, "repeats")


def test_datasets_are_told_apart_by_their_data_and_segments_not_their_names():
    with SyntheticSession("s.duckdb") as made:
        made.run(made.dataset("train", data="one"), "imlp")
        made.run(made.dataset("renamed", data="one"), "mlp")
        made.run(made.dataset("train", data="two"), "imlp")
        made.run(made.dataset("train", 10, data="two"), "imlp")
    tables = report_tables([made.path])
    assert tables["runs"]["dataset"].tolist() == [
        "train [7692c3ad]",
        "train [7692c3ad]",
        "train [3fc4ccfe, 5 segments]",
        "train [3fc4ccfe, 10 segments]",
    ]
    assert "5 segments] and train [3fc4ccfe, 10" in warned(tables, "same data")


@pytest.mark.parametrize(("rows", "warnings"), [(1000, 1), (2000, 0)])
def test_a_file_with_and_without_a_column_is_warned_of_as_the_same_rows(rows, warnings):
    with SyntheticSession("s.duckdb") as made:
        made.run(made.dataset("train", data="whole"), "imlp")
        made.run(made.dataset("train", data="without a column", rows=rows), "imlp")
    kinds = report_tables([made.path])["warnings"]["kind"]
    assert kinds.tolist().count("same data") == warnings


@pytest.mark.parametrize(
    ("of_dataset", "of_run", "labels"),
    [
        ({"order": "original"}, {}, ("shuffled order", "original order")),
        ({"preprocess": "first-segment"}, {}, ("preprocess stream", "preprocess first-segment")),
        ({}, {"decision": "balanced"}, ("decision argmax", "decision balanced")),
    ],
)
def test_protocols_are_never_averaged(of_dataset, of_run, labels):
    with SyntheticSession("s.duckdb") as made:
        made.run(made.dataset("d"), "imlp", 0.8)
        made.run(made.dataset("d", **of_dataset), "imlp", 0.6, seed=1, **of_run)
    tables = report_tables([made.path])
    assert means(tables) == {f"imlp [{labels[0]}]": 0.8, f"imlp [{labels[1]}]": 0.6}
    assert "kept apart" in warned(tables, "mixed")
    assert "ablation" not in tables


def test_meters_machines_and_orders_are_pooled_only_with_a_warning():
    with SyntheticSession("a.duckdb") as first:
        first.run(first.dataset("a"), "imlp")
    with SyntheticSession("b.duckdb", "estimate", "laptop") as second:
        second.run(second.dataset("b", order="original"), "imlp")
    tables = report_tables([first.path, second.path])
    for words in ("estimate and pmd-usb", "machine 1 and machine 2", "original and shuffled"):
        assert words in warned(tables, "mixed")
    assert "partly estimated" in warned(tables, "unmeasured")
    assert tables["joules"]["energy_source"].tolist() == ["pmd-usb", "estimate"]


def test_the_same_run_on_two_meters_is_not_averaged():
    with SyntheticSession("s.duckdb") as made:
        dataset = made.dataset("d", 1)
        made.run(dataset, "imlp", joules=9)
        made.meter("estimate")
        made.run(dataset, "imlp", joules=1)
    expected = {"imlp [meter estimate]": 2, "imlp [meter pmd-usb]": 10}
    assert means(report_tables([made.path]), "joules") == expected


def test_one_unknown_segment_makes_a_run_s_energy_unknown_not_smaller():
    with SyntheticSession("s.duckdb") as made:
        whole, holed = made.dataset("whole", 3), made.dataset("holed", 3)
        made.run(whole, "imlp", joules=9)
        made.run(whole, "mlp", joules=19)
        made.run(holed, "imlp", joules=[1, math.nan, 1])
        made.run(holed, "mlp", joules=99)
    tables = report_tables([made.path])
    assert tables["runs"][["joules", "netscore_ba"]].isna().sum().tolist() == [1, 1]
    assert means(tables, "joules") == {"imlp": 30, "mlp": 60}
    assert tables["break_even_by_dataset"]["dataset"].tolist() == ["whole"]
    assert "2 models on 1 dataset" in warned(tables, "unknown energy")


def test_net_energy_without_an_idle_baseline_is_unknown():
    with SyntheticSession("s.duckdb", idle=False) as made:
        made.run(made.dataset("d"), "imlp")
    tables = report_tables([made.path], net=True)
    assert "joules" not in tables
    assert "--idle" in warned(tables, "left out")


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    with SyntheticSession(tmp_path_factory.mktemp("variants") / "s.duckdb") as made:
        dataset = made.dataset("distance, km")
        made.run(dataset, "imlp (window=1)")
        failed = made.run(dataset, "imlp (window=5)", status="failed")
        made.run(dataset, "imlp (window=10)")
        other = made.dataset("other")
        made.run(other, "mlp")
        made.warn("of the session")
        made.warn("of a dataset", dataset_id=other)
        made.warn("of a run", run_id=failed)
    return made.path


def test_stored_warnings_follow_the_filters(variants):
    assert warned(report_tables([variants], datasets=["distance, km"]), "recorded: test") == (
        "s.duckdb: of the session imlp (window=5) on distance, km: of a run"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["mpl"]}, "no model 'mpl'. Did you mean 'mlp'"),
        ({"datasets": ["othre"]}, "no dataset 'othre'. Did you mean 'other'"),
        ({"datasets": ["other"], "models": ["imlp"]}, "No run is of those models"),
        ({"reference": "imlp"}, r"fits 2 .* such as 'imlp \(window=1\)'"),
        ({"reference": "imlp (window=5)"}, "has no finished run"),
        ({"alpha": math.nan}, "--alpha"),
        ({"alpha": -1}, "--alpha"),
    ],
)
def test_bad_options_name_the_fix(variants, options, message):
    with pytest.raises(LabError, match=message):
        report_tables([variants], **options)
