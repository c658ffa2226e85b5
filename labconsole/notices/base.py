"""The base class of all warnings, and how a warning is stored and read back."""

import json
import pkgutil
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from string import Formatter
from typing import Any, ClassVar, Self, dataclass_transform

from labconsole import notices, text

_TYPES: dict[str, type["Notice"]] = {}
_MAKING = threading.Lock()


class _Wording(Formatter):
    """In a template, `!r` quotes names, a tuple is listed, and `{count:row}` gives "3 rows"."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if not conversion:
            return value
        return tuple(map(text.quoted, value)) if isinstance(value, tuple) else text.quoted(value)

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            return text.listed(value, int(format_spec)) if format_spec else text.listed(value)
        is_noun = len(format_spec) > 1 and format_spec.isalpha()
        return text.plural(value, format_spec) if is_noun else format(value, format_spec)


@dataclass_transform(frozen_default=True)
class Notice:
    """A warning. Each subclass is a frozen dataclass, and `str` gives its message.

    A subclass states its kind, as in `class Busy(Notice, kind="busy")`. It then sets `wording`, or
    overrides `__str__`. Sessions store its name and fields, so a field holds text, a number,
    another warning or a tuple of those. A field never holds a cell of the user's table, except
    for a class name.
    """

    wording: ClassVar[str]  # a template over the fields; see `_Wording`
    about_plan: ClassVar[bool] = False  # it is known before a run starts, so the console pops it up
    missing: ClassVar[bool] = False  # it says that something the user asked for was not done
    one_per_kind: ClassVar[bool] = False  # all warnings of its kind are alike
    topic: ClassVar[str] = ""  # if set, the report names it in these words under its answer
    KIND: ClassVar[str] = ""

    def __init_subclass__(cls, kind: str = "") -> None:
        cls.KIND = kind or cls.KIND
        _TYPES[cls.__name__] = cls

    def __new__(cls, *arguments: Any, **fields: Any) -> Self:
        """A class becomes a dataclass at its first use, since making them all delays a start."""
        with _MAKING:
            for base in reversed(cls.__mro__):
                if Notice in base.__mro__[1:] and "__dataclass_fields__" not in vars(base):
                    dataclass(frozen=True)(base)
        return super().__new__(cls)

    def __str__(self) -> str:
        return self.fill(self.wording)

    def fill(self, template: str) -> str:
        return _Wording().vformat(template, (), vars(self))

    @property
    def kind(self) -> str:
        """Users filter on this value in SQL and in the report's table, so it never changes."""
        return self.KIND

    @property
    def traits(self) -> type["Notice"]:
        """The class whose attributes say where this warning is shown."""
        return type(self)

    @property
    def likeness(self) -> Hashable:
        """This is equal for warnings that differ only in their numbers."""
        if self.traits.one_per_kind:
            return self.kind
        words = (value for value in vars(self).values() if type(value) not in (int, float))
        return type(self).__name__, *words

    def concerns(self, run: Any) -> bool:
        """Say whether a warning about a whole session bears on this row of `results`."""
        return True

    def details(self) -> str | None:
        """Return the JSON for the column `details`."""
        return json.dumps(self, default=lambda part: {"type": type(part).__name__, **vars(part)})


class StoredText(Notice):
    """A stored warning whose fields are unknown, as in a session of labconsole 0.1.0."""

    stored_kind: str
    message: str
    wording = "{message}"

    @property
    def kind(self) -> str:
        return self.stored_kind

    @property
    def traits(self) -> type[Notice]:
        return next((cls for cls in all_types().values() if self.kind == cls.KIND), StoredText)

    def details(self) -> None:
        return None


@cache
def all_types() -> dict[str, type[Notice]]:
    for module in pkgutil.iter_modules(notices.__path__):
        import_module(f"{notices.__name__}.{module.name}")
    return _TYPES


def restore(kind: str, message: str, details: str | None) -> Notice:
    """Rebuild a stored warning. If its details are absent or do not fit, its text is kept."""
    try:
        notice = json.loads(details or "", object_hook=_from_fields)
        if isinstance(notice, Notice) and notice.kind == kind and {notice: str(notice)}:
            return notice
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        pass  # a session may come from anywhere, so its fields may be of any type
    return StoredText(kind, message)


def _from_fields(fields: dict[str, Any]) -> Notice:
    cls = all_types()[fields.pop("type")]
    return cls(**{name: _frozen(value) for name, value in fields.items()})


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
