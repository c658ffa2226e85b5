"""Each kind of option value says how it is typed, stored and shown."""

import csv
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from labconsole import metrics
from labconsole.errors import LabError, suggest


class Invalid(Exception):
    """A value does not suit its kind. The option words the error around the fix."""

    def __init__(self, fix: str, item: object = None) -> None:
        self.fix = fix
        self.item = item  # the part that is wrong, if not the whole


class Kind:
    """This kind is plain text, and the other kinds build on it."""

    metavar: ClassVar[str] = "TEXT"
    repeatable: ClassVar[bool] = False  # its flag adds a value each time
    choices: Collection[str] = ()  # all the texts that it takes, if they are few

    @property
    def meanings(self) -> Mapping[str, str]:
        return self.choices if isinstance(self.choices, Mapping) else {}

    def checked(self, value: Any) -> Any:
        return self.load(value)

    def parse(self, text: str) -> Any:
        """Parse the text of a console field."""
        return self.checked(text)

    def show(self, value: Any) -> str:
        return str(value)

    def from_words(self, words: Sequence[str]) -> Any:
        return self.parse(words[-1])

    def to_words(self, value: Any) -> list[str]:
        return [self.show(value)]

    def load(self, stored: Any) -> Any:
        """Read a plan file's value, and check only its type."""
        if not isinstance(stored, str):
            raise Invalid("Give text in quotes.")
        return stored

    def dump(self, value: Any) -> Any:
        return value


@dataclass(frozen=True)
class Text(Kind):
    check: Callable[[str], object] | None = None  # raises `Invalid` or `LabError`

    def checked(self, value: Any) -> str:
        if self.check:
            self.check(self.load(value))
        return self.load(value)


@dataclass(frozen=True)
class OneOf(Kind):
    """Give it each choice with its meaning in plain words, unless the choices need none."""

    choices: Collection[str]

    def checked(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise Invalid(suggest(str(value), self.choices))
        return value


class MetricName(Kind):
    def checked(self, value: Any) -> str:
        try:
            metrics.named(self.load(value))
        except LabError:
            raise Invalid(suggest(value, [*metrics.CHOICES, "module:function"])) from None
        return self.load(value)


class Switch(Kind):
    choices = ("yes", "no")

    def parse(self, text: str) -> bool:
        return OneOf(self.choices).checked(text) == "yes"

    def show(self, value: bool) -> str:
        return "yes" if value else "no"

    def load(self, stored: Any) -> bool:
        if not isinstance(stored, bool):
            raise Invalid("Give true or false.")
        return stored


@dataclass(frozen=True)
class Whole(Kind):
    metavar = "N"
    low: int
    high: int = 2**63 - 1

    def checked(self, value: Any) -> int:
        if type(value) is not int or not self.low <= value <= self.high:
            bounded = self.high != Whole.high
            span = f" from {self.low} to {self.high}" if bounded else f", {self.low} or more"
            raise Invalid(f"Give a whole number{span}.", value)
        return value

    def parse(self, text: str) -> int:
        with suppress(ValueError):
            return self.checked(int(text))
        return self.checked(text)

    def load(self, stored: Any) -> int:
        if type(stored) is not int:
            raise Invalid("Give a whole number.", stored)
        return stored


@dataclass(frozen=True)
class Number(Kind):
    metavar = "NUMBER"
    fix: str
    allows: Callable[[float], bool]

    def checked(self, value: Any) -> float:
        # Compared rather than converted, since a whole number may be too large for a float.
        if type(value) not in (int, float) or not (abs(value) < 1e308 and self.allows(value)):
            raise Invalid(self.fix)
        return value

    def parse(self, text: str) -> float:
        return self.checked(_number(text))

    def show(self, value: float) -> str:
        return repr(value).removesuffix(".0")

    def load(self, stored: Any) -> float:
        if type(stored) not in (int, float):
            raise Invalid("Give a number.")
        return stored


@dataclass(frozen=True)
class Share(Number):
    """A share lies between 0 and 1, and is written as 0.02 or as 2%."""

    metavar = "SHARE"
    fix: str = "Give a share above 0 and under 1, such as 0.05 or 5%."
    allows: Callable[[float], bool] = lambda share: 0 < share < 1

    def parse(self, text: str) -> float:
        digits, percent, rest = text.strip().partition("%")
        return self.checked(
            round(_number(digits) / 100, 12) if percent and not rest else _number(text)
        )

    def show(self, value: float) -> str:
        return f"{value * 100:.10g}%"

    def load(self, stored: Any) -> float:
        return self.parse(stored) if isinstance(stored, str) else super().load(stored)


@dataclass(frozen=True)
class Several(Kind):
    """The values are separated by commas. A plan file has a list, or one value."""

    item: Kind
    least: int = 0

    def checked(self, value: Any) -> tuple[Any, ...]:
        if len(value) < self.least:
            raise Invalid("Give one value or more.")
        return tuple(map(self.item.checked, value))

    def parse(self, text: str) -> tuple[Any, ...]:
        return self.checked(list(dict.fromkeys(map(self.item.parse, split_list(text)))))

    def show(self, value: Sequence[Any]) -> str:
        return ",".join(map(self.item.show, value))

    def load(self, stored: Any) -> tuple[Any, ...]:
        if isinstance(stored, str) and isinstance(self.item, Text):
            return split_list(stored)
        items = stored if isinstance(stored, list) else [stored]
        if isinstance(self.item, Text):  # as in `history = [4, "all"]`
            items = [str(item) if type(item) is int else item for item in items]
        return tuple(map(self.item.load, items))

    def dump(self, value: Sequence[Any]) -> Any:
        return list(value)


class Columns(Kind):
    """Names may hold commas, so each has its own flag, or is quoted in the console."""

    metavar = "COLUMN"
    repeatable = True

    def parse(self, text: str) -> tuple[str, ...]:
        return _quoted_items(text)

    def show(self, value: Sequence[str]) -> str:
        return ",".join(map(_quoted, value))

    def from_words(self, words: Sequence[str]) -> tuple[str, ...]:
        return tuple(words)

    def to_words(self, value: Sequence[str]) -> list[str]:
        return list(value)

    def load(self, stored: Any) -> tuple[str, ...]:
        items = stored if isinstance(stored, list | tuple) else [stored]
        return tuple(map(Kind().load, items))


@dataclass(frozen=True)
class Pairs(Kind):
    """The flag takes KEY=VALUE any number of times. A plan file has a table."""

    repeatable = True
    example: str
    value: Kind = Text()
    commas: bool = False  # one use of the flag may hold several pairs

    @property
    def meanings(self) -> Mapping[str, str]:
        return self.value.meanings

    def checked(self, value: Any) -> dict[str, Any]:
        return {key: self.value.checked(each) for key, each in self.load(value).items()}

    def parse(self, text: str) -> dict[str, Any]:
        return dict(map(self._pair, _quoted_items(text)))

    def show(self, value: Mapping[str, Any]) -> str:
        return ",".join(map(_quoted, self.to_words(value)))

    def from_words(self, words: Sequence[str]) -> dict[str, Any]:
        pairs = (part for word in words for part in (split_list(word) if self.commas else [word]))
        return dict(map(self._pair, pairs))

    def to_words(self, value: Mapping[str, Any]) -> list[str]:
        return [f"{key}={self.value.show(each)}" for key, each in value.items()]

    def load(self, stored: Any) -> dict[str, Any]:
        if not isinstance(stored, dict) or not all(isinstance(key, str) for key in stored):
            raise Invalid("Give a table.")
        return {key: self.value.load(each) for key, each in stored.items()}

    def _pair(self, text: str) -> tuple[str, Any]:
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise Invalid(f"Write {self.example}.", text)
        return key, self.value.parse(value.lower() if self.value.choices else value)


def split_list(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _quoted_items(text: str) -> tuple[str, ...]:
    try:
        return tuple(item for item in next(csv.reader([text], skipinitialspace=True)) if item)
    except csv.Error as error:
        raise LabError(f"{text!r} is not a list separated by commas: {error}.") from None


def _quoted(item: str) -> str:
    if "," in item or '"' in item or item != item.strip():
        return '"' + item.replace('"', '""') + '"'
    return item
