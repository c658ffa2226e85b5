"""The flags that put a phase's energy in doubt, and what each means."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Self

_ROUGH = "is rough, so do not rest a small gap on it"
_LOW, _WRONG = "may be too low", "may be wrong"
# Rough phases that hold less of the joules than this move a total less than a meter's own error.
_SHARE_THAT_MATTERS = 0.1


class Flag(StrEnum):
    """Sessions store these values and `energy_note` shows them, so they never change."""

    meaning: str  # completes "a phase ..."
    effect: str  # completes "That phase's share ..."

    def __new__(cls, value: str, meaning: str = "", effect: str = _WRONG) -> Self:
        flag = str.__new__(cls, value)
        flag._value_, flag.meaning, flag.effect = value, meaning, effect
        return flag

    UNDER_SAMPLED = "under-sampled", "that held fewer than two samples", _ROUGH
    PARTLY_COVERED = "partly covered", "that the samples only partly cover", _ROUGH
    TOO_SHORT = "too short for this meter", "shorter than the meter can resolve", _ROUGH
    NEGATIVE = "negative power", "in which the meter read negative power", _LOW
    SUSPENDED = (
        "suspended",
        "during which labconsole was suspended, with the wait billed",
        "is too high",
    )
    DEAD = "dead channel", "in which one of the meter's channels had no voltage", _LOW
    STUCK = "stuck channel", "in which one of the meter's channels did not change"
    IMPLAUSIBLE = "implausible reading", "in which the meter read more than the hardware can draw"
    NO_CPU_CURRENT = "no CPU current", "in which the CPU's cables carried no current", _LOW
    LATE = "late frames", "whose samples came late, and may belong to another phase", _ROUGH
    BLURRED = "blurred", "that began or ended at a change of power that the meter blurs", _ROUGH
    DISAGREEING = "counter disagrees", "in which a GPU's counter and power readings disagreed"
    FAILED_CHECK = "meter failed its check", "from a meter that failed `labconsole meter --check`"


def explain(flag: str) -> tuple[str, str]:
    """Return the meaning and effect of a stored flag, which a later release may have added."""
    known = next((member for member in Flag if member == flag), None)
    return (known.meaning, known.effect) if known else (f"that is flagged {flag!r}", _WRONG)


def flags_of(rows: Iterable[Mapping[str, Any]], column: str = "energy_flags") -> list[str]:
    """Collect the flags of some rows of a view, each flag once."""
    lists = (row.get(column) for row in rows)
    return list(dict.fromkeys(flag for flags in lists if flags is not None for flag in flags))


def flags_that_matter(runs: Iterable[Mapping[str, Any]]) -> list[str]:
    """Collect the flags that put a run's total in doubt. Only these earn it a `*`.

    A fault always does. Rough phases do if `flagged_joules` is a large share of `joules`.
    """

    def of_run(run: Mapping[str, Any]) -> Iterable[str]:
        flagged, joules = run.get("flagged_joules"), run.get("joules")
        small = flagged is not None and flagged < _SHARE_THAT_MATTERS * (joules or 0)
        return (flag for flag in flags_of([run]) if not small or explain(flag)[1] != _ROUGH)

    return list(dict.fromkeys(flag for run in runs for flag in of_run(run)))


def energy_note(flags: Iterable[str]) -> str | None:
    """Write flags as the column `energy_note` does."""
    return ", ".join(sorted(set(flags), reverse=True)) or None
