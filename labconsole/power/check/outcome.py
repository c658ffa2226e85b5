"""A check's outcome is remembered, and stored with later sessions. This imports no NumPy."""

import math
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any, Self

from labconsole import text


class CheckVerdict(StrEnum):
    PASSED = "passed"
    DOUBTFUL = "doubtful"  # it follows the load, but something needs the user's eye
    FAILED = "failed"


@dataclass(frozen=True)
class CheckOutcome:
    verdict: CheckVerdict
    checked_at: str  # ISO 8601, in UTC
    lag_seconds: float | None = None
    idle_watts: float | None = None
    noise_watts: float | None = None  # the standard deviation of one sample at idle
    shortest_phase_seconds: float | None = None
    proposed_roles: str = ""  # a value for --roles; empty if the roles in use are right
    problems: tuple[str, ...] = ()  # each with its fix
    wired: tuple[str, ...] = ()  # the channels that followed a load
    read_loss_seconds: float | None = None  # the energy that a read of a GPU's counter loses
    core_watts: float | None = None  # what a busy core added, on average

    def summary(self) -> str:
        """One sentence for a report or a status line."""
        figures = []
        if self.lag_seconds is not None:
            figures.append(f"lag {round(self.lag_seconds * 1000):,} ms")
        if self.noise_watts is not None:
            figures.append(f"idle noise {text.number(self.noise_watts, 2)} W")
        if self.shortest_phase_seconds is not None:
            figures.append(f"shortest trusted phase {self.shortest_phase_seconds:g} s")
        if self.read_loss_seconds:
            figures.append(f"{round(self.read_loss_seconds * 1000):,} ms lost at each read")
        result = "was doubtful" if self.verdict is CheckVerdict.DOUBTFUL else self.verdict
        details = f": {', '.join(figures)}" if figures else ""
        return f"The meter's check of {self.checked_at[:10]} {result}{details}."

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: object) -> Self | None:
        """Returns None for damaged data. Keys that a later release added are skipped."""
        if not isinstance(stored, dict):
            return None
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        try:
            known["verdict"] = CheckVerdict(known["verdict"])
            for name, value in known.items():
                if name in ("checked_at", "proposed_roles"):
                    known[name] = str(value)
                elif name in ("problems", "wired"):
                    known[name] = tuple(map(str, value))
                elif name.endswith(("_seconds", "_watts")) and value is not None:
                    known[name] = float(value)
                    if not math.isfinite(known[name] * 1000):
                        return None
            return cls(**known)
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
