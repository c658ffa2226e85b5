"""Forms made from declared options, and from one model's settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from labconsole.data.options import check_options
from labconsole.errors import LabError
from labconsole.experiment.plan.options import OPTIONS, options_of, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.learners import settings
from labconsole.learners.info import ModelInfo, Setting
from labconsole.option_kinds import OneOf, Switch
from labconsole.options import Group, Option
from labconsole.power.identity import AUTO, NO_METER
from labconsole.power.specs import check_spec, meter_names
from labconsole.tui.dialogs.base import Answer, Dialog, Prose
from labconsole.tui.state.choices import METER_KEYS
from labconsole.tui.widgets.choice_input import ChoiceInput
from labconsole.tui.widgets.lines import Span, plain
from labconsole.tui.widgets.meter_input import NOT_SET, MeterInput
from labconsole.tui.widgets.still import StillInput

Settings = dict[str, tuple[Setting, ...]]

_UNSET = "auto"  # the choice that leaves an option to its default


@dataclass(frozen=True)
class FormField:
    label: str
    help: str
    input: StillInput | ChoiceInput | MeterInput


class Form(Dialog[Answer]):
    """Labelled inputs in sections. On invalid input it stays open and shows the error."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept"),
        Binding("up", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next", priority=True),
        Binding("pageup", "section(-1)", priority=True),
        Binding("pagedown", "section(1)", priority=True),
    ]
    BUTTONS = (("OK  enter", "accept"), ("Cancel  esc", "close"))

    def __init__(
        self,
        heading: str,
        sections: Mapping[str, Sequence[FormField]],
        read: Callable[[dict[str, str]], Answer],
    ) -> None:
        """`read` gets the text of each input by the input's name."""
        super().__init__(heading)
        self._sections, self._read = sections, read
        self._fields = {f.input.name or "": f for fields in sections.values() for f in fields}
        self.inputs = {name: field.input for name, field in self._fields.items()}
        self.note = Prose(id="note")

    def body(self) -> ComposeResult:
        width = max((len(field.label) for field in self._fields.values()), default=0) + 2
        with VerticalScroll(classes="fields", can_focus=False):
            for title, fields in self._sections.items():
                yield Static(plain(title), classes="section", markup=False)
                for field in fields:
                    label = Static(plain(field.label).ljust(width), markup=False)
                    yield Horizontal(label, field.input, classes="field")
        yield self.note

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if field := self._fields.get(event.widget.name or ""):
            arrows = " ← → change it." if isinstance(event.widget, ChoiceInput) else ""
            self.note.show([Span(field.help + arrows, "muted")])

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_section(self, step: int) -> None:
        """Goes to the first field of the next or the previous section."""
        sections = [fields for fields in self._sections.values() if fields]
        current = self._fields.get((self.focused and self.focused.name) or "")
        at = next((index for index, fields in enumerate(sections) if current in fields), -1)
        if sections:
            at = (at + step) % len(sections)
            first = sections[at][0].input
            self.set_focus(first.meter if isinstance(first, MeterInput) else first, False)
            self.query(".section")[at].scroll_visible(animate=False, top=True)

    def action_accept(self) -> None:
        try:
            self.answer(self._read({name: widget.value for name, widget in self.inputs.items()}))
        except LabError as error:
            self.note.show([Span(str(error), "bad")])


def option_field(option: Option, value: Any) -> FormField:
    shown, choices, about = option.show(value), option.kind.choices, option.help
    optional = option.default is None
    widget: StillInput | ChoiceInput | MeterInput
    if option.key in METER_KEYS:
        meters = meter_names()
        if optional:
            meters = [NOT_SET, *(name for name in meters if name not in (AUTO, NO_METER))]
        widget = MeterInput(meters, shown, option.key)
    elif type(option.kind) in (OneOf, Switch):  # a subclass may take more than its choices
        widget = ChoiceInput((_UNSET, *choices) if optional else choices, shown, option.key)
        about += f" {_UNSET}: {option.unset}." if optional and option.unset else ""
    else:
        shown = "" if value == option.default else shown
        about += f" Such as {', '.join(choices)}." if choices else ""
        widget = StillInput(shown, plain(option.default_text or "none"), option.key)
    return FormField(option.label, about, widget)


def option_values(options: Iterable[Option], texts: Mapping[str, str]) -> dict[str, Any]:
    """What was typed into the fields that `option_field` made, by the options' keys."""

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
            option_field(each, before[each.key]) for each in options if each.group is group
        ]
        for group in Group
    }
    return Form("Options · PgUp PgDn go to a section", sections, read)


def settings_form(info: ModelInfo, changed: Settings) -> Form[Settings]:
    fields = [
        FormField(
            name,
            f"{parameter.help.rstrip('.')}: {settings.allowed(parameter)}. "
            "A list such as 1,5 makes a variant of each.",
            StillInput(
                ",".join(map(settings.show, changed.get(name, ()))),
                plain(settings.show(parameter.default)),
                name,
            ),
        )
        for name, parameter in info.parameters.items()
    ]
    about = info.summary if fields else f"{info.summary} It has no settings."
    return Form(f"Settings of {info.name}", {about: fields}, partial(_read_settings, info))


def _read_settings(info: ModelInfo, texts: dict[str, str]) -> Settings:
    def values(name: str) -> tuple[Setting, ...]:
        parse = partial(settings.parse, f"{info.name}.{name}", info.parameters[name])
        return tuple(dict.fromkeys(parse(part.strip()) for part in texts[name].split(",")))

    return {name: values(name) for name, typed in texts.items() if typed.strip()}
