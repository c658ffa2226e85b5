"""The reasons why a phase's joules may be wrong although the meter gave samples for it."""

from enum import StrEnum


class Mark(StrEnum):
    """Each value is stored in sessions and shown in `energy_note`, so it never changes."""

    STUCK = "stuck channel"
    IMPLAUSIBLE = "implausible reading"
    NO_CPU_CURRENT = "no CPU current"
    LATE = "late frames"
    TOO_SHORT = "too short for the meter"
    FAILED_CHECK = "meter failed its check"
