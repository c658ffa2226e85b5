import shlex
from dataclasses import fields, replace
from pathlib import Path

import pytest

from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.options import command_line, options_of
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml, plan_to_toml, read_plan, write_plan
from labconsole.experiment.plan.variants import variants_of
from labconsole.power.settings import MeterSettings
from tests.support import ROOT, write_blobs

EVERYTHING = Plan(
    ("it's [a].csv", "digits"),
    ("imlp", "knn"),
    (0, 1),
    {"imlp.window": ("1", "5"), "imlp.attention": ("off",)},
    DataOptions(
        "distance, km", "original", "first-segment", None, "=month", ("a,b", "c"), ("d",),
        ";", "comma", "cp1252", False, 2, "Sheet 1", "dmy",
    ),
    MeterSettings("pmd:/dev/ttyUSB1", 921_600, {"EPS1": "gpu"}, 12.5),
    "balanced", (2,), "cpu", 30.0, "a b.duckdb", "kept", True, "found", "local", 3,
)  # fmt: skip


def test_every_option_survives_a_plan_file():
    assert all(getattr(EVERYTHING, each.name) != each.default for each in fields(Plan))
    assert plan_from_toml(plan_to_toml(EVERYTHING)) == EVERYTHING


def test_the_shown_command_line_gives_the_same_plan(labconsole, monkeypatch):
    from labconsole.cli import dry_run
    from labconsole.cli.run import command

    plans = []
    monkeypatch.setattr(dry_run, "print_dry_run", lambda plan, _: plans.append(plan))
    assert labconsole(*shlex.split(command_line(EVERYTHING))[1:], "--dry-run").status == 0
    assert plans == [EVERYTHING]
    flags = {parameter.name for parameter in command.params}
    assert flags - {"resume", "dry_run", "output_format"} == options_of(EVERYTHING).keys()


def test_a_plan_may_be_written_the_short_way():
    plan = plan_from_toml(
        'datasets = "digits"\nmodels = "imlp, knn"\nsegment-size = 200\nidle = 5\n'
        "[set]\nimlp.window = [1, 5]\nknn.n_neighbors = 3\n"
    )
    assert (plan.datasets, plan.models, plan.idle) == (("digits",), ("imlp", "knn"), 5)
    assert plan.data.segment_size == 200
    assert plan.settings == {"imlp.window": (1, 5), "knn.n_neighbors": (3,)}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('modles = ["imlp"]', "Did you mean 'models'"),
        ('threads = "two"', "'threads' cannot hold"),
        ("threads = 0", "--threads"),
        ("seeds = [1.5]", "'seeds' cannot hold"),
        ("tuned = 1", "true or false"),
        ("datasets = [\nfoo", "line 2"),
        ("format = 2", "Upgrade"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(text, named):
    Path("plan.toml").write_text(text)
    with pytest.raises(LabError, match=f"plan.toml: .*{named}"):
        read_plan("plan.toml")


def test_a_plan_finds_its_files_wherever_it_is_saved(monkeypatch):
    Path("plans").mkdir()
    write_blobs("here.csv")
    write_blobs("plans/beside.csv")
    write_plan(Plan(("here.csv", "digits")), "plans/saved.toml")
    Path("plans/typed.toml").write_text('\ufeffdatasets = ["beside.csv"]\r\n')
    assert read_plan("plans/typed.toml").datasets == ("plans/beside.csv",)
    here = str(Path("here.csv").absolute())
    monkeypatch.chdir("plans")
    assert read_plan("saved.toml").datasets == (here, "digits")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples" / "plans").glob("*.toml")), ids=lambda p: p.name
)
def test_the_example_plans_are_sound(path):
    from labconsole.data.sources import expand

    plan = read_plan(path)
    assert len(variants_of(plan)) >= len(plan.models)
    assert len(expand(plan.datasets)) >= len(plan.datasets) > 0


def test_a_setting_for_a_model_that_is_not_run_is_refused():
    with pytest.raises(LabError, match="not among the models"):
        variants_of(replace(EVERYTHING, models=("knn",)))
