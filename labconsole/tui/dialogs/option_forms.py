"""Builds forms from declared options, and from one model's settings."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from labconsole.data.conflicts import check_options
from labconsole.experiment.plan.options import OPTIONS, options_of, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.learners import settings
from labconsole.learners.info import ModelInfo, Setting
from labconsole.option_kinds import OneOf, Switch
from labconsole.options import Group, Option
from labconsole.power.identity import AUTO, NO_METER
from labconsole.power.specs import check_spec, meter_names
from labconsole.tui.choose.choices import METER_KEYS
from labconsole.tui.dialogs.form import Form, FormField, TabbedForm
from labconsole.tui.widgets.choice_input import ChoiceInput
from labconsole.tui.widgets.lines import plain
from labconsole.tui.widgets.meter_input import NOT_SET, MeterInput
from labconsole.tui.widgets.still import StillInput

Settings = dict[str, tuple[Setting, ...]]

_UNSET = "auto"  # the choice that leaves an option to its default


def option_field(option: Option, value: Any) -> FormField:
    shown, choices, optional = option.show(value), option.kind.choices, option.default is None
    about, words = option.help, tuple(option.meanings.items())
    widget: StillInput | ChoiceInput | MeterInput
    if option.key in METER_KEYS:
        meters = meter_names()
        if optional:
            meters = [NOT_SET, *(name for name in meters if name not in (AUTO, NO_METER))]
        widget = MeterInput(meters, shown, option.key)
    elif type(option.kind) in (OneOf, Switch):  # a subclass may take more than its choices
        offered = [_UNSET, *choices] if optional else list(choices)
        meanings = {_UNSET: option.unset} if optional else {}
        widget = ChoiceInput(offered, shown, option.key, meanings={**meanings, **option.meanings})
        words = ()
    else:
        shown = "" if value == option.default else shown
        about += f" Such as {', '.join(choices)}." if choices else ""
        widget = StillInput(shown, plain(option.default_text or "none"), option.key)
    return FormField(option.label, about, widget, words)


def option_values(options: Iterable[Option], texts: Mapping[str, str]) -> dict[str, Any]:
    """Parses what was typed into the fields of `option_field`, by the options' keys."""

    def value(option: Option) -> Any:
        typed = texts[option.key]
        unset = typed == _UNSET and option.default is None and option.kind.choices
        return option.from_text("" if unset else typed)

    return {option.key: value(option) for option in options}


def options_form(plan: Plan) -> Form[Plan]:
    before = options_of(plan)
    options = [option for option in OPTIONS.values() if option.group]

    def read(texts: dict[str, str]) -> Plan:
        values = option_values(options, texts)
        for key in METER_KEYS:
            if values[key]:
                check_spec(values[key])
        changed = with_options(plan, values, add=False)
        check_options(changed.data)
        return changed

    sections = {
        str(group): [
            option_field(entry, before[entry.key]) for entry in options if entry.group is group
        ]
        for group in Group
    }
    return TabbedForm("Options · PgUp PgDn go to a section", sections, read)


def settings_form(info: ModelInfo, changed: Settings) -> Form[Settings]:
    fields = [
        FormField(
            name,
            f"{parameter.help.rstrip('.')}: {settings.allowed(parameter)}",
            StillInput(
                ",".join(map(settings.show, changed.get(name, ()))),
                plain(settings.show(parameter.default)),
                name,
            ),
        )
        for name, parameter in info.parameters.items()
    ]
    rule = "A list such as 1,5 makes a variant of each." if fields else "It has no settings."
    about = f"{info.summary.rstrip('.')}. {rule}"
    return Form(f"Settings of {info.name}", {about: fields}, partial(_read_settings, info))


def _read_settings(info: ModelInfo, texts: dict[str, str]) -> Settings:
    def values(name: str) -> tuple[Setting, ...]:
        parse = partial(settings.parse, f"{info.name}.{name}", info.parameters[name])
        return tuple(dict.fromkeys(parse(part.strip()) for part in texts[name].split(",")))

    return {name: values(name) for name, typed in texts.items() if typed.strip()}
