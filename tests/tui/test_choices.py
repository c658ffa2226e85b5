"""Options, plans and what is remembered."""

import json
from dataclasses import fields, replace

import pytest

from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.power.settings import MeterSettings
from labconsole.tui.state.choices import Choices
from labconsole.tui.state.plan_fields import FIELDS
from labconsole.tui.state.plan_texts import from_texts, to_texts
from labconsole.tui.state.preferences import Preferences, preferences_path

EVERYTHING = Plan(
    datasets=("digits", "/data/[/x].csv"),
    models=("imlp", "linear"),
    seeds=(0, 1),
    settings={"imlp.window": (1, 5), "imlp.attention": (False,)},
    data=DataOptions(
        target="it's",
        order="original",
        preprocess="first-segment",
        segment_size=50,
        segment_by="month",
        drop=("distance, km", ' "id"'),
        categorical=("[a].[b]",),
        delimiter=";",
        decimal=",",
        encoding="latin-1",
        header=False,
        skip_rows=0,
        sheet="two",
        date_order="dmy",
    ),
    meter=MeterSettings("pmd:/dev/ttyUSB7", 460_800, {"PCIE1": "cpu"}, 7.5),
    decision="balanced",
    threads=2,
    device="cpu",
    idle=0.0,
    session="night.duckdb",
    save_models="models",
    tuned=True,
    tuning_dir="elsewhere",
    cluster="local",
    workers=3,
)


def test_whatever_a_plan_holds_can_be_set():
    in_the_lists = {"datasets", "models", "settings", "data", "meter"}
    names = {field.name for field in fields(Plan)} - in_the_lists
    names |= {f"data.{field.name}" for field in fields(DataOptions)}
    names |= {f"meter.{field.name}" for field in fields(MeterSettings)}
    assert set(FIELDS) - {"port"} == names


@pytest.mark.parametrize("plan", [EVERYTHING, Plan(("digits",))])
def test_options_come_back_from_their_texts(plan):
    bare = Plan(plan.datasets, plan.models, settings=plan.settings)
    assert from_texts(bare, to_texts(plan)) == plan


@pytest.mark.parametrize(
    ("name", "typed"),
    [("seeds", "1,x"), ("threads", "0"), ("idle", "nan"), ("meter.roles", "a"), ("device", "tpu")],
)
def test_a_bad_option_is_refused_by_its_label(name, typed):
    with pytest.raises(LabError, match=f"{FIELDS[name].label} cannot be '{typed}'"):
        from_texts(EVERYTHING, {name: typed})


def test_each_target_gets_a_plan_and_an_unticked_model_s_settings_are_left_out():
    plan = Plan(("digits", "a.csv", "drift"), ("linear",), settings={"imlp.window": (1, 5)})
    plans = Choices(plan, {"a.csv": "y", "unticked.csv": "z"}).plans()
    assert [(each.datasets, each.data.target, each.settings) for each in plans] == [
        (("digits", "drift"), None, {}),
        (("a.csv",), "y", {}),
    ]
    assert Choices(replace(plan, models=("imlp", "linear"), datasets=("tabzilla",))).runs == 108


def test_everything_but_the_session_file_is_remembered():
    Preferences(Choices(EVERYTHING, {"digits": "y"}), "lab-light", True, ["select 1"]).save()
    choices = Choices(replace(EVERYTHING, session=None), {"digits": "y"})
    assert Preferences.load() == Preferences(choices, "lab-light", True, ["select 1"])


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        {"format": 2},
        {"datasets": "digits"},
        {"models": [1]},
        {"settings": {"imlp.window": [[1]]}},
        {"options": {"threads": "none"}},
        {"targets": []},
    ],
)
def test_a_damaged_memory_is_ignored(damage):
    Preferences(Choices(EVERYTHING)).save()
    if isinstance(damage, dict):
        damage = json.dumps(json.loads(preferences_path().read_text()) | damage).encode()
    preferences_path().write_bytes(damage)
    assert Preferences.load() == Preferences()
