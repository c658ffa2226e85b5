"""A `Delay` says how long a label takes to arrive, as `--delay` gives it."""

import re
from typing import Any, NamedTuple

from labconsole.option_kinds import Invalid, Kind

SECONDS_IN = {"d": 86_400, "h": 3_600, "min": 60, "s": 1}
PERIODS = "period"
_SPELLINGS = {
    r"w|wks?|weeks?": 7 * 86_400,
    r"d|days?": 86_400,
    r"h|hrs?|hours?": 3_600,
    r"mins?|minutes?": 60,
    r"s|secs?|seconds?": 1,
}
_LONGEST = 1_000 * 365 * 86_400


class Delay(NamedTuple):
    amount: int = 0
    unit: str = ""  # This is a key of `SECONDS_IN`, or `PERIODS`. Without it, segments are counted.

    @classmethod
    def of(cls, given: int | str, period: str | None) -> "Delay":
        """Read a plan's value, for a stream that is cut by that period or by none."""
        if isinstance(given := DelayKind().checked(given), int):
            return cls(given, PERIODS if given and period else "")
        unit = given.lstrip("0123456789")
        return cls(int(given.removesuffix(unit)), unit)

    def conditions(self) -> dict[str, int | str]:
        return {"delay": self.amount} | ({"delay_unit": self.unit} if self.unit else {})


NO_DELAY = Delay()


class DelayKind(Kind):
    """A delay is a count, or a duration in the largest unit that divides it."""

    metavar = "N|TIME"

    def load(self, stored: Any) -> int | str:
        if type(stored) in (int, str) and (
            parts := re.fullmatch(
                r"([0-9]{1,9}(?:\.[0-9]+)?) *([a-z]*)", str(stored).strip().lower()
            )
        ):
            if not parts[2] and parts[1].isdecimal():
                return int(parts[1])
            for spelling, size in _SPELLINGS.items():
                seconds = round(float(parts[1]) * size)
                if re.fullmatch(spelling, parts[2]) and seconds <= _LONGEST:
                    unit = next(unit for unit, each in SECONDS_IN.items() if not seconds % each)
                    return f"{seconds // SECONDS_IN[unit]}{unit}" if seconds else 0
        raise Invalid(
            "Give a whole number of periods or segments, 0 or more, "
            "or a time such as 30min, 6h, 14d or 2w."
        )
