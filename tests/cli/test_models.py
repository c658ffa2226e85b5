import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from labconsole.cli.models import command
from labconsole.errors import LabError
from labconsole.learners import registry
from labconsole.learners.saving.files import read_state


def models(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_the_table_names_every_model_with_its_defaults(monkeypatch):
    monkeypatch.setattr("labconsole.cli.output.terminal_width", lambda _: 80)
    assert "num_leaves" not in models().stdout
    listing = models("--verbose").stdout
    assert max(map(len, listing.splitlines())) <= 80
    words = listing.split()
    assert {info.name for info in registry.list_models()} <= set(words)
    assert {"num_leaves=512", "attention=on"} <= set(words)


def test_all_is_the_studys_models():
    rows = json.loads(models("all", "--format", "json").stdout)
    assert tuple(row["model"] for row in rows) == registry.STUDY_MODELS
    assert [row["model"] for row in rows if row["kind"] == "incremental"] == ["imlp"]


def test_a_group_lists_its_models_with_their_tasks_and_family():
    rows = json.loads(models("baselines", "--format", "json").stdout)
    assert [(row["model"], row["tasks"], row["family"]) for row in rows] == [
        ("majority", "classification", "baseline"),
        ("mean", "regression", "baseline"),
        ("last-label", "classification regression", "baseline"),
    ]
    assert "at most 2 classes" in models("tests.experiment.limited:Narrow").stderr


def test_one_model_has_each_setting_explained():
    rows = {row["setting"]: row for row in json.loads(models("svm", "--format", "json").stdout)}
    assert rows["C"]["default"] == 1.0
    assert rows["kernel"]["takes"] == "rbf, linear, poly, sigmoid"
    assert "var_smoothing" in models("sklearn.naive_bayes:GaussianNB").stdout


def test_an_unknown_model_is_refused_with_the_nearest():
    with pytest.raises(LabError, match="Did you mean 'tabnet'"):
        models("tabnt")


def test_the_example_model_runs_from_its_folder_and_is_saved(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/models/nearest_mean.py", tmp_path)
    name = "nearest_mean:NearestMean"
    arguments = f"run digits --models {name} --set {name}.temperature=5 --meter none --format json"
    ran = subprocess.run(
        # -P keeps the current folder off the path, as the installed command does.
        [sys.executable, "-P", "-m", "labconsole", *arguments.split(), "--save-models", "saved"],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    (result,) = json.loads(ran.stdout)
    assert (result["model"], result["status"]) == (name, "done")
    assert result["balanced_accuracy"] > 0.8
    (saved,) = Path("saved").iterdir()
    assert read_state(saved)[1]["settings"] == {"temperature": 5.0}


def test_listing_imports_no_ml_library_and_only_warns_of_a_broken_plug_in(tmp_path):
    package = tmp_path / "broken-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[labconsole.models]\nbroken = nowhere:Model\n")
    script = (
        "import sys; from labconsole.cli.models import command;"
        "command([], standalone_mode=False);"
        "heavy = {'numpy', 'torch', 'sklearn', 'lightgbm', 'xgboost', 'catboost'};"
        "assert not heavy & set(sys.modules)"
    )
    listed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert listed.returncode == 0, listed.stderr
    assert "lightgbm" in listed.stdout
    assert listed.stderr.startswith("Warning: The plug-in model 'broken' is left out.")
