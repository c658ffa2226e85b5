"""The forms: a plan's options, and one model's settings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from labconsole.data.options import check_options
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.learners import settings
from labconsole.learners.info import ModelInfo, Setting
from labconsole.tui.dialogs.base import Answer, Dialog, Prose
from labconsole.tui.state.plan_fields import SECTIONS, Field
from labconsole.tui.state.plan_texts import from_texts, to_texts
from labconsole.tui.widgets.choice_input import ChoiceInput
from labconsole.tui.widgets.lines import Span, plain
from labconsole.tui.widgets.still import StillInput

Settings = dict[str, tuple[Setting, ...]]


class Form(Dialog[Answer]):
    """Labelled inputs. On invalid input it stays open and shows the error."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept"),
        Binding("up", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next", priority=True),
    ]
    BUTTONS = (("OK  enter", "accept"), ("Cancel  esc", "close"))

    def __init__(
        self,
        heading: str,
        sections: Mapping[str, Sequence[Field]],
        texts: Mapping[str, str],
        read: Callable[[dict[str, str]], Answer],
    ) -> None:
        super().__init__(heading)
        self._sections, self._read = sections, read
        self._fields = {field.name: field for fields in sections.values() for field in fields}
        self.note = Prose(id="note")
        self.inputs = {
            name: ChoiceInput(field.choices, texts[name], name)
            if field.choices
            else StillInput(texts[name], plain(field.blank), name)
            for name, field in self._fields.items()
        }

    def body(self) -> ComposeResult:
        width = max((len(field.label) for field in self._fields.values()), default=0) + 2
        with VerticalScroll(classes="fields", can_focus=False):
            for title, fields in self._sections.items():
                yield Static(plain(title), classes="section", markup=False)
                for field in fields:
                    label = Static(plain(field.label).ljust(width), markup=False)
                    yield Horizontal(label, self.inputs[field.name], classes="field")
        yield self.note

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if field := self._fields.get(event.widget.name or ""):
            self.note.show(
                [Span(field.help + (" ← → change it." if field.choices else ""), "muted")]
            )

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            self.answer(self._read({name: widget.value for name, widget in self.inputs.items()}))
        except LabError as error:
            self.note.show([Span(str(error), "bad")])


def options_form(plan: Plan) -> Form[Plan]:
    def read(texts: dict[str, str]) -> Plan:
        changed = from_texts(plan, texts)
        check_options(changed.data)
        return changed

    return Form("Options", SECTIONS, to_texts(plan), read)


def settings_form(info: ModelInfo, changed: Settings) -> Form[Settings]:
    fields = [
        Field(
            name,
            name,
            f"{parameter.help.rstrip('.')}: {settings.allowed(parameter)}. "
            "A list such as 1,5 makes a variant of each.",
            blank=settings.show(parameter.default),
        )
        for name, parameter in info.parameters.items()
    ]
    texts = {name: ",".join(map(settings.show, changed.get(name, ()))) for name in info.parameters}
    about = info.summary if fields else f"{info.summary} It has no settings."
    return Form(f"Settings of {info.name}", {about: fields}, texts, partial(_read_settings, info))


def _read_settings(info: ModelInfo, texts: dict[str, str]) -> Settings:
    def values(name: str) -> tuple[Setting, ...]:
        parse = partial(settings.parse, f"{info.name}.{name}", info.parameters[name])
        return tuple(dict.fromkeys(parse(part.strip()) for part in texts[name].split(",")))

    return {name: values(name) for name, typed in texts.items() if typed.strip()}
