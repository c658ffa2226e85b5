"""A `Scenario` is the value of --scenario, in its parts."""

import re
from typing import NamedTuple

from labconsole.option_kinds import Invalid


class Scenario(NamedTuple):
    kind: str = ""  # This is class, permuted or domain, or empty without a scenario.
    number: int = 0  # These are the new classes of a task, or the permuted tasks.
    column: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Scenario":
        kind, _, value = (part.strip() for part in text.partition(":"))
        kind, count = kind.lower(), int(value) if re.fullmatch(r"[0-9]{1,9}", value) else 0
        if kind == "domain" and value:
            return cls(kind, column=value)
        if (kind == "class" and count) or (kind == "permuted" and count > 1):
            return cls(kind, count)
        raise Invalid(
            "Give class:2 for two new classes a task, permuted:5 for five tasks, or domain:COLUMN."
        )
