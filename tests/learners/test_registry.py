from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.errors import LabError
from labconsole.learners import registry
from labconsole.learners.settings import show
from tests.support import ROOT

SETTINGS = [(info.name, name) for info in registry.list_models() for name in info.parameters]


def test_all_is_the_studys_15_and_repeats_go():
    models = registry.expand_models(["lightgbm-warm", "all", "mlp"])
    assert len(models) == len(set(models)) == 16
    assert models[:3] == ["lightgbm-warm", "imlp", "mlp"]


def test_every_model_has_a_family_and_a_group():
    groups, models = registry.list_groups(), registry.list_models()
    assert {info.name for info in models} == set(registry.ungrouped(groups))
    assert not {info.name for info in models} & set(groups)
    assert not {info.family for info in models} & {"", "outside"}
    assert groups["boosters"][:3] == ("lightgbm", "xgboost", "catboost")


def test_the_manual_lists_each_group_as_it_is():
    page = (ROOT / "docs" / "models.md").read_text()
    for group, models in registry.list_groups().items():
        listed = "The study's 15" if group == "all" else ", ".join(f"`{m}`" for m in models)
        assert f"| `{group}` | {listed}" in page


def test_an_extra_may_be_imported_by_another_name():
    info = replace(registry.model_info("linear"), extra="fancy", package="json")
    assert registry.missing_extra(info) is None
    problem = registry.missing_extra(replace(info, extra="json", package="nowhere"))
    assert "the package nowhere" in problem
    assert problem.endswith("'.[json]'")


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("lightgmb", "Did you mean 'lightgbm'?"),
        ("XGBoost", "Did you mean 'xgboost'?"),
        ("boosterz", "Did you mean 'boosters'?"),
        ("", "Choose from imlp, mlp"),
        ("sklearn.svm.SVC", "write sklearn.svm:SVC."),
    ],
)
def test_an_unknown_model_is_refused_with_the_fix(name, fix):
    with pytest.raises(LabError) as refusal:
        registry.expand_models([name])
    assert fix in str(refusal.value)


@pytest.mark.parametrize(
    ("model", "name", "given", "value"),
    [
        ("imlp", "attention", "OFF", False),
        ("imlp", "attention", 1, True),
        ("imlp", "learning_rate", "1e-3", 0.001),
        ("lightgbm", "rounds", " 1e3 ", 1000),
        ("lightgbm", "rounds", 20.0, 20),
        ("lightgbm", "lambda_l1", 0, 0.0),
        ("svm", "kernel", "Linear", "linear"),
    ],
)
def test_a_value_takes_its_settings_type(model, name, given, value):
    assert repr(registry.check_setting(model, name, given)) == repr(value)


@pytest.mark.parametrize(
    ("model", "name", "given", "fix"),
    [
        ("lightgbm", "num_leafs", 3, "Did you mean 'num_leaves'?"),
        ("lightgbm", "rounds", "2.5", "Give a whole number from 1."),
        ("lightgbm", "rounds", 0, "Give a whole number from 1."),
        ("lightgbm", "rounds", True, "Give a whole number from 1."),
        ("lightgbm", "rounds", "1e12", "Give at most 2147483647."),
        ("lightgbm", "rounds", [1], "Give one number, word or switch."),
        ("lightgbm", "lambda_l1", "nan", "Give a number from 0."),
        ("lightgbm", "lambda_l1", None, "Give a number from 0."),
        ("xgboost", "learning_rate", "2", "Give a number from 1e-06 to 1."),
        ("imlp", "attention", "maybe", "Give on or off."),
        ("svm", "kernel", "rbff", "Did you mean 'rbf'?"),
    ],
)
def test_a_bad_setting_is_refused_with_the_fix(model, name, given, fix):
    with pytest.raises(LabError) as refusal:
        registry.full_settings(model, {name: given})
    assert str(refusal.value).endswith(fix)


def test_every_default_can_be_typed_as_it_is_shown():
    for model, name in SETTINGS:
        default = registry.model_info(model).parameters[name].default
        assert repr(registry.check_setting(model, name, show(default))) == repr(default)


@given(
    st.sampled_from(SETTINGS),
    st.one_of(st.text("01e.-_ \nfinaoé"), st.floats(), st.integers(), st.booleans()),
)
def test_any_value_is_taken_for_good_or_refused_in_one_line(setting, given):
    try:
        value = registry.check_setting(*setting, given)
    except LabError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert registry.check_setting(*setting, value) == value
