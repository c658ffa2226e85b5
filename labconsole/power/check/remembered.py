"""Keeps the latest check of each meter in the user's state folder."""

import re
import socket
from typing import TYPE_CHECKING

from labconsole.files import StateFile
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict

if TYPE_CHECKING:
    from labconsole.power.readings import MeterInfo

CHECKS = StateFile("meter-checks.json", "checks")
_PORT = re.compile(r" on [^\s,]*/[^\s,]+")  # a replug can rename it


def remembered_check(info: "MeterInfo") -> CheckOutcome | None:
    """Returns this meter's check on this machine, if it had the same roles and settings."""
    return CheckOutcome.from_json(CHECKS.entries().get(_key(info)))


def remember_check(info: "MeterInfo", outcome: CheckOutcome) -> None:
    CHECKS.store(_key(info), outcome.to_json())


def fitted_watts() -> tuple[float, float] | None:
    """Returns the watts of a busy core and at idle, from this machine's latest passed check."""
    host = f"{socket.gethostname()}: "
    checks = (CheckOutcome.from_json(v) for k, v in CHECKS.entries().items() if k.startswith(host))
    fits = [
        (check.checked_at, core, idle)
        for check in checks
        if check and check.verdict is CheckVerdict.PASSED
        if (core := check.core_watts or 0) > 0 and (idle := check.idle_watts or 0) > 0
    ]
    return max(fits)[1:] if fits else None


def _key(info: "MeterInfo") -> str:
    """The key includes the host's name, because a cluster's machines often share a home folder."""
    return f"{socket.gethostname()}: {info.source}: {_PORT.sub('', info.description)}"
