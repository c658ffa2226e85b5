"""Options, plans and what is remembered."""

import json
import shutil
import sys
from dataclasses import replace

import pytest

from labconsole.cli.console import _overridden
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.options import OPTIONS, options_of
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner.preparing import prepare
from labconsole.learners import cuda
from labconsole.option_kinds import OneOf
from labconsole.options import declared_by
from labconsole.power.settings import MeterSettings
from labconsole.results.options import AdviceOptions
from labconsole.tui.choose.choices import FIRST_PLAN, Choices, with_exact_targets
from labconsole.tui.choose.preferences import Preferences, preferences_path
from labconsole.tui.dialogs.option_forms import option_values, options_form
from tests.support import ROOT
from tests.tui.driving import console

EVERYTHING = Plan(
    datasets=("digits", "/data/[/x].csv"),
    models=("imlp", "linear"),
    seeds=(0, 1),
    leakage=True,
    settings={"imlp.window": (1, 5), "imlp.attention": (False,)},
    data=DataOptions(
        target="it's",
        order="original",
        preprocess="first-segment",
        segment_size=50,
        drop=("distance, km", ' "id"'),
        categorical=("[a].[b]",),
        delimiter=";",
        decimal=",",
        encoding="latin-1",
        header=False,
        skip_rows=0,
        sheet="two",
        date_order="dmy",
        time="when",
    ),
    meter=MeterSettings("pmd:/dev/ttyUSB7", 460_800, {"PCIE1": "cpu"}, 7.5, "estimate"),
    decision="balanced",
    threads=(2, 1),
    names={"linear": "a, b"},
    targets={"digits": "y"},
    retrain=("every:4", "drift"),
    precision=0.025,
    serve=(1, 256),
    timeout=90.5,
    device="cpu",
    idle=0.0,
    session="night.duckdb",
    save_models="models",
    tuned=True,
    tuning_dir="elsewhere",
    cluster="local",
    workers=3,
)


async def test_the_form_has_every_declared_option_and_gives_back_what_it_shows():
    async with console() as user:
        for plan in (EVERYTHING, Plan(("digits",))):
            answers = []
            form = options_form(plan)
            await user.app.push_screen(form, answers.append)
            assert set(form.inputs) == {key for key, option in OPTIONS.items() if option.group}
            await user.press("enter")
            assert answers == [plan]


@pytest.mark.parametrize(
    ("key", "typed"),
    [("seeds", "1,x"), ("threads", "0"), ("idle", "nan"), ("roles", "a"), ("device", "tpu")],
)
def test_a_bad_option_is_refused_by_its_label(key, typed):
    with pytest.raises(LabError, match=f"{OPTIONS[key].label} cannot be"):
        option_values([OPTIONS[key]], {key: typed})


def test_the_form_takes_a_role_as_the_command_line_does():
    assert option_values([OPTIONS["roles"]], {"roles": "EPS1=GPU"}) == {"roles": {"EPS1": "gpu"}}


def test_what_belongs_to_unticked_models_and_datasets_is_left_out_of_the_plan():
    choices = Choices().changed(
        datasets=("digits", "a.csv"),
        models=("linear",),
        set={"imlp.window": (1, 5)},
        names={"imlp": "ours"},
        targets={"a.csv": "y", "unticked.csv": "z"},
    )
    plan = choices.to_run()
    assert (plan.settings, plan.names, plan.targets) == ({}, {}, {"a.csv": "y"})
    more = choices.changed(models=("imlp", "linear"), datasets=("tabzilla",))
    assert more.count_runs({"imlp"}) == 108
    assert more.changed(retrain=("once", "drift"), repeats=2).count_runs({"imlp"}) == 36 * 4 * 2


def test_every_choice_of_an_option_has_its_meaning():
    options = [*OPTIONS.values(), *declared_by(AdviceOptions)]
    worded = [option for option in options if type(option.kind) is OneOf]
    assert {"decision", "preprocess"} <= {option.key for option in worded}
    for option in worded:
        assert all(option.meanings[choice] for choice in option.kind.choices)
    assert "argmax: take the likeliest class" in OPTIONS["decision"].full_help


@pytest.mark.parametrize("datasets", [("digits", "diabetes"), ("diabetes",)])
def test_a_group_runs_what_it_runs_on_the_command_line(datasets):
    plan = Plan(datasets, ("baselines", "knn"))
    choices = Choices(plan)
    assert choices.to_run() == plan
    assert choices.count_runs(()) == len(prepare(plan, lambda *_: None).jobs)
    assert choices.leaves_out("majority") == (datasets == ("diabetes",))
    fewer = choices.toggled("models", "last-label")
    assert set(fewer.models) == {"knn", "mean", *["majority"] * ("digits" in datasets)}
    assert fewer.count_runs(()) == len(prepare(fewer.to_run(), lambda *_: None).jobs)


def test_the_first_comparison_s_policy_does_not_reach_other_choices():
    first = Preferences.load().choices
    assert (first.plan, first.plan.retrain) == (FIRST_PLAN, ("growth:0.3",))
    assert (first.models[0], first.models[-1]) == ("lightgbm-lean", "imlp-lean")
    assert _overridden(first, {"seeds": (1,)}).plan == replace(FIRST_PLAN, seeds=(1,))
    assert _overridden(first, {"models": ("all",)}).plan == Plan(("digits",), ("all",))
    Preferences(Choices(Plan(("drift",), ("mlp",)))).save()
    assert Preferences.load().choices.plan.retrain == ("always",)


def test_without_a_gpu_driver_no_run_waits_for_torch(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.setattr(cuda, "_could_have_gpu", lambda: False)
    assert not cuda.cuda_problem.__wrapped__().has_gpu
    assert "torch" not in sys.modules


def test_everything_but_the_session_file_is_remembered():
    Preferences(Choices(EVERYTHING), "lab-light", True, ["select 1"]).save()
    choices = Choices(replace(EVERYTHING, session=None))
    assert Preferences.load() == Preferences(choices, "lab-light", True, ["select 1"])


def test_the_choices_that_the_first_release_saved_still_load():
    preferences_path().parent.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/format-1/console.json", preferences_path())
    loaded = Preferences.load()
    assert (loaded.theme, loaded.quiet, loaded.queries) == ("lab-light", True, ["from results"])
    assert loaded.dropped == []
    plan = loaded.choices.plan
    assert (len(plan.settings), plan.settings["imlp.hidden"]) == (7, (8,))
    assert replace(plan, settings={}) == Plan(
        datasets=("digits", "drift"),
        models=("linear", "imlp", "imlp-plus"),
        seeds=(0, 1),
        data=DataOptions(preprocess="first-segment", segment_size=1000, drop=("x9",), header=False),
        meter=MeterSettings("pmd:/dev/ttyUSB1", roles={"EPS2": "gpu"}, core_watts=12.5),
        decision="balanced",
        threads=(2,),
        targets={"drift": "class"},
    )


def test_a_target_for_a_file_s_stem_goes_to_that_file():
    plan = Plan(("digits", "data/wine.csv"), targets={"wine": "quality"})
    assert Choices(with_exact_targets(plan)).to_run().targets == {"data/wine.csv": "quality"}


def test_no_password_is_saved():
    Preferences(
        Choices().changed(meter="shelly:me:hunter2@plug", also="tasmota:a:hunter2@b")
    ).save()
    assert "hunter2" not in preferences_path().read_text()
    assert Preferences.load().choices.addresses == {"meter": "shelly:plug", "also": "tasmota:b"}


@pytest.mark.parametrize(
    "damage", [b"", b"\xff\xfe", b"[]", pytest.param(b"[" * 100_000, id="nested"), b'{"format": 2}']
)
def test_an_unreadable_file_gives_a_fresh_start(damage):
    Preferences(Choices(EVERYTHING)).save()
    preferences_path().write_bytes(damage)
    assert Preferences.load() == Preferences()


@pytest.mark.parametrize(
    ("entry", "value", "lost"),
    [
        ("datasets", 3, "datasets"),
        ("models", [[1]], "models"),
        ("settings", {"imlp.window": [[1]]}, "set"),
        ("targets", [], "targets"),
        ("threads", "none", "threads"),
        ("meter.roles", 7, "roles"),
    ],
)
def test_one_bad_choice_loses_only_itself(entry, value, lost):
    Preferences(Choices(EVERYTHING), "lab-light", True, ["select 1"]).save()
    stored = json.loads(preferences_path().read_text())
    (stored if entry in stored else stored["options"])[entry] = value
    preferences_path().write_text(json.dumps(stored))
    loaded = Preferences.load()
    assert (loaded.theme, loaded.quiet, loaded.queries) == ("lab-light", True, ["select 1"])
    default = {key: options_of(Choices().plan)[key] for key in (lost, "session")}
    assert options_of(loaded.choices.plan) == options_of(EVERYTHING) | default
    assert len(loaded.dropped) == 1
