"""Edits a meter's spec in two inputs: its name, and the port or address that some meters take."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal

from labconsole.power.identity import AUTO, kind_of_spec
from labconsole.tui.widgets.choice_input import ChoiceInput
from labconsole.tui.widgets.still import StillInput

NOT_SET = "-"

_NOT_METERS = {AUTO: "the best here, or else an estimate", NOT_SET: "no second meter"}


class MeterInput(Horizontal):
    def __init__(self, meters: Sequence[str], spec: str, name: str) -> None:
        super().__init__(name=name)
        chosen, _, argument = spec.partition(":")
        names = list(dict.fromkeys([*meters, chosen or NOT_SET]))
        meanings = {meter: kind_of_spec(meter).covers for meter in names} | _NOT_METERS
        self.meter = ChoiceInput(names, chosen, name, meanings=meanings)
        self.argument = StillInput(argument, name=name)
        self._arguments: dict[str, str] = {}  # a port must not become another meter's address
        self._shown = self.meter.value

    @property
    def value(self) -> str:
        name = self.meter.value
        typed = self.argument.value if name == self._shown else self._arguments.get(name, "")
        return "" if name == NOT_SET else ":".join(filter(None, (name, typed.strip())))

    def compose(self) -> ComposeResult:
        yield self.meter
        yield self.argument

    def on_mount(self) -> None:
        self.on_choice_input_changed()

    def on_choice_input_changed(self) -> None:
        self._arguments[self._shown] = self.argument.value
        self._shown = name = self.meter.value
        kind = kind_of_spec(name)
        takes = "" if name in (AUTO, NOT_SET) else kind.argument.lower()
        self.argument.value = self._arguments.get(name, "")
        self.argument.placeholder = takes if kind.remote else f"{takes}, if it needs one"
        self.argument.display = bool(takes)
