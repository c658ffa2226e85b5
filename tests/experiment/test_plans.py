import shlex
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.options import OPTIONS, command_line, options_of
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml, plan_to_toml, read_plan, write_plan
from labconsole.experiment.plan.variants import variants_of
from labconsole.experiment.runner.preparing import prepare
from labconsole.power.settings import MeterSettings
from tests.support import ROOT, write_blobs

EVERYTHING = Plan(
    ("it's [a].csv", "digits"),
    ("imlp", "knn"),
    (0, 1),
    {"imlp.window": ("1", "5"), "imlp.attention": ("off",)},
    DataOptions(
        "distance, km", "original", "first-segment", None, "=month", ("a,b", "c"), ("d",),
        ";", "comma", "cp1252", False, 2, "Sheet 1", "dmy", "apart.labels",
    ),
    MeterSettings("pmd:/dev/ttyUSB1", 921_600, {"EPS1": "gpu"}, 12.5, "rapl"),
    metric="auc_roc", positive="late", decision="balanced", threads=(1, 2), device="cpu", idle=30.0,
    session="a b.duckdb", save_models="kept", save_predictions="rows.parquet", tuned=True,
    tuning_dir="found", cluster="local", workers=3,
    names={"imlp": "ours, small"}, targets={"digits": "a=b"}, delay=2, score_from=3,
    retrain=("once", "growth:0.3"), history=("4", "all"), splits=3, repeats=2, precision=0.025,
    max_repeats=9, serve=(1, 256), timeout=90.5, leakage=True,
)  # fmt: skip


def test_every_option_survives_a_plan_file():
    assert all(getattr(EVERYTHING, each.name) != each.default for each in fields(Plan))
    assert plan_from_toml(plan_to_toml(EVERYTHING)) == EVERYTHING


def test_every_option_survives_the_consoles_field():
    for key, value in options_of(EVERYTHING).items():
        if OPTIONS[key].group:
            assert OPTIONS[key].from_text(OPTIONS[key].show(value)) == value


def test_the_console_and_the_command_line_read_a_value_alike():
    roles = OPTIONS["roles"]
    assert roles.from_text("EPS1=GPU") == roles.from_words(["EPS1=GPU"]) == {"EPS1": "gpu"}
    assert OPTIONS["precision"].from_text("2%") == OPTIONS["precision"].from_plan(0.02) == 0.02


def test_no_password_is_written_or_shown():
    plan = Plan(("digits",), meter=MeterSettings("shelly:me:hunter2@plug", also="tasmota:a:b2@x"))
    for written in (plan_to_toml(plan), command_line(plan)):
        assert "shelly:plug" in written
        assert "hunter2" not in written
        assert "b2" not in written


def test_the_shown_command_line_gives_the_same_plan(labconsole, monkeypatch):
    from labconsole.cli import dry_run
    from labconsole.cli.run import command

    plans = []
    monkeypatch.setattr(dry_run, "print_dry_run", lambda plan, *_, **__: plans.append(plan()))
    assert labconsole(*shlex.split(command_line(EVERYTHING))[1:], "--dry-run").status == 0
    assert plans == [EVERYTHING]
    flags = {parameter.name for parameter in command.params}
    own = {"resume", "retry_failed", "dry_run", "output_format", "traceback", "debug", "notify"}
    assert flags - own - {"verbose"} == options_of(EVERYTHING).keys()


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
        ("format = 3", "Upgrade"),
        ("dataset = 1", "datasets"),
        ("dataset.a.models = []", "takes only"),
        ("core_watts = 1e308", "--core-watts"),
        pytest.param("seeds = " + "[" * 5000 + "]" * 5000, "nest", id="nested"),
        pytest.param("[set" + ".a" * 2000 + "]", "nest", id="dotted"),
        pytest.param("threads = " + "9" * 5000, "digits", id="long number"),
        ("idle = 0x" + "f" * 40, "64 bits"),
        ('session = "a\\u0000"', "NUL"),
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
    monkeypatch.chdir("plans")
    assert read_plan("saved.toml").datasets == ("../here.csv", "digits")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples" / "plans").glob("*.toml")), ids=lambda p: p.name
)
def test_the_example_plans_are_sound(path):
    from labconsole.data.sources.names import expand

    plan = read_plan(path)
    assert len(variants_of(plan)) >= len(plan.models)
    assert len(expand(plan.datasets)) >= len(plan.datasets) > 0


def test_a_setting_for_a_model_that_is_not_run_is_refused():
    with pytest.raises(LabError, match="not among the models"):
        variants_of(replace(EVERYTHING, models=("knn",)))


def test_a_grid_beyond_the_limit_is_refused_before_it_is_built():
    grid = {
        f"imlp.{name}": tuple(range(2, 102)) for name in ("window", "hidden", "epochs", "patience")
    }
    with pytest.raises(LabError, match="100,000,000 variants"):
        variants_of(Plan(models=("imlp",), settings=grid))


def test_lists_make_variants_and_an_incremental_model_has_no_policy():
    plan = Plan(
        models=("imlp", "knn"), retrain=("always", "once"), threads=(1, 2), names={"imlp": "ours"}
    )
    assert [variant.name({}) for variant in variants_of(plan)] == [
        "ours (threads=1)",
        "ours (threads=2)",
        "knn (threads=1)",
        "knn (threads=2)",
        "knn (retrain=once, threads=1)",
        "knn (retrain=once, threads=2)",
    ]


def test_one_feature_is_not_taken_for_the_default_share_of_all():
    forest = "sklearn.ensemble:RandomForestRegressor"
    plan = Plan(("diabetes",), (forest,), settings={f"{forest}.max_features": ("1", "1.0")})
    one, share = prepare(plan, lambda *_: None).jobs
    assert (one.run.variant, repr(one.spec.changed["max_features"])) == (
        f"{forest} (max_features=1)",
        "1",
    )
    assert (share.run.variant, share.spec.changed) == (forest, {})


_TOML_VALUES = st.recursive(
    st.booleans()
    | st.integers()
    | st.floats()
    | st.dates()
    | st.text(max_size=6)
    | st.sampled_from(["5%", "imlp", "every:2", "imlp.window", "pmd:x"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["imlp.window", "imlp", "EPS1", ""]), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([*OPTIONS, "format"]), _TOML_VALUES, max_size=3))
def test_any_plan_is_read_back_whole_or_refused(table):
    with suppress(LabError):
        plan = plan_from_toml(tomli_w.dumps(table))
        command_line(plan)
        variants_of(plan)
        assert plan_from_toml(plan_to_toml(plan)).data == plan.data


@given(st.data())
def test_a_damaged_plan_is_read_or_refused(data):
    text = plan_to_toml(EVERYTHING)
    start = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:start] + data.draw(st.text(max_size=4)) + text[start + data.draw(st.integers(0, 9)) :]
    )
    with suppress(LabError):
        assert isinstance(plan_from_toml(damaged), Plan)
