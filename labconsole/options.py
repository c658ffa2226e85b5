"""One declaration gives an option its flag, its plan key, its console field and its parser.

An option is a field of `Plan`, `DataOptions` or `MeterSettings` that is made with `option`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, TypeVar

from labconsole.errors import LabError
from labconsole.option_kinds import Invalid, Kind

Value = TypeVar("Value")

_LONGEST_QUOTE = 80


class Group(StrEnum):
    """The groups place options in the console's form, in this order."""

    COMPARISON = "Comparison"
    TIME = "Time and retraining"
    CERTAINTY = "Repeats, serving and leakage"
    METER = "Meter"
    DATA = "Data"
    READING = "Reading files"
    OUTPUT = "Output and tuning"


@dataclass(frozen=True)
class Option:
    kind: Kind
    group: Group | None  # None: the console has a pane for it, and no field
    label: str
    help: str
    default: Any
    unset: str  # what leaving it out means, where the default does not say
    metavar: str
    tunes: bool  # `labconsole tune` takes it too
    key: str  # in a plan file
    meanings: Mapping[str, str]  # each word that it takes, with what that does
    attribute: str = ""  # of its dataclass
    part: str = ""  # the plan's field that holds that dataclass, if it is not the plan itself

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"

    @property
    def path(self) -> str:
        """Return the attribute path from a plan to the value, such as `data.target`."""
        return f"{self.part}.{self.attribute}" if self.part else self.attribute

    @property
    def default_text(self) -> str:
        return self.unset or self.show(self.default)

    @property
    def full_help(self) -> str:
        explained = "; ".join(f"{word}: {meaning}" for word, meaning in self.meanings.items())
        return f"{self.help} {explained}." if explained else self.help

    def from_words(self, words: Sequence[str]) -> Any:
        """Parse the flag's value from the word that followed each use of it."""
        return self._read(self.flag, self.kind.from_words, words, " ".join(words))

    def from_text(self, text: str) -> Any:
        """Parse the console's field. An empty field gives the default."""
        return self._read(self.label, self.kind.parse, text, text) if text else self.default

    def from_plan(self, stored: Any) -> Any:
        value = self._read(f"The key {self.key!r}", self.kind.load, stored, stored, "hold")
        self.check(value)
        return value

    def check(self, value: Any) -> None:
        if value is not None or self.default is not None:
            self._read(self.flag, self.kind.checked, value, value)

    def show(self, value: Any) -> str:
        """Write the value as `from_text` reads it."""
        return "" if value is None else self.kind.show(value)

    def _read(
        self, name: str, read: Callable[[Any], Any], given: Any, shown: Any, verb: str = "be"
    ) -> Any:
        try:
            return read(given)
        except Invalid as invalid:
            quoted = repr(shown if invalid.item is None else invalid.item)[:_LONGEST_QUOTE]
            raise LabError(f"{name} cannot {verb} {quoted}. {invalid.fix}") from None


def option(
    default: Value,
    kind: Kind,
    group: Group | None,
    label: str,
    help: str,
    *,
    unset: str = "",
    metavar: str = "",
    tunes: bool = True,
    key: str = "",
    meanings: Mapping[str, str] | None = None,
) -> Value:
    """Declare a dataclass field as an option. Its name is its key, unless `key` is given."""
    metavar, meanings = metavar or kind.metavar, meanings or kind.meanings
    metadata = {
        Option: Option(kind, group, label, help, default, unset, metavar, tunes, key, meanings)
    }
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)  # type: ignore[return-value]
    return field(default=default, metadata=metadata)


def declared_by(owner: type, part: str = "") -> list[Option]:
    """Return the options of a dataclass, and of the dataclasses that it holds."""
    options = []
    for member in fields(owner):
        if declared := member.metadata.get(Option):
            key = declared.key or member.name
            options.append(replace(declared, key=key, attribute=member.name, part=part))
        elif member.default_factory is not MISSING and isinstance(member.default_factory, type):
            options += declared_by(member.default_factory, member.name)
    return options


def check_fields(instance: object) -> None:
    """Refuses a value that its option could not have been given."""
    for member in fields(instance):  # type: ignore[arg-type]
        if declared := member.metadata.get(Option):
            replace(declared, key=declared.key or member.name).check(getattr(instance, member.name))
