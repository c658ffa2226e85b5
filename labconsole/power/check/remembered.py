"""Keeps the latest check of each meter in the user's state folder. This imports no NumPy."""

import json
import re
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_state_path

from labconsole.errors import LabError
from labconsole.files import write_whole
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict

if TYPE_CHECKING:
    from labconsole.power.readings import MeterInfo

FORMAT_VERSION = 1
_PORT = re.compile(r" on [^\s,]*/[^\s,]+")  # a replug can rename it


def checks_path() -> Path:
    return user_state_path("labconsole") / "meter-checks.json"


def remembered_check(info: "MeterInfo") -> CheckOutcome | None:
    """Returns this meter's check on this machine, if it had the same roles and settings."""
    return CheckOutcome.from_json((_read() or {}).get(_key(info)))


def remember_check(info: "MeterInfo", outcome: CheckOutcome) -> None:
    checks = _read()
    if checks is None:
        raise LabError(f"{checks_path()} is from a later labconsole. Upgrade, or delete the file.")
    checks[_key(info)] = outcome.to_json()
    write_whole(checks_path(), json.dumps({"format": FORMAT_VERSION, "checks": checks}, indent=2))


def fitted_watts() -> tuple[float, float] | None:
    """Returns the watts of a busy core and at idle, from this machine's latest passed check."""
    host = f"{socket.gethostname()}: "
    checks = (CheckOutcome.from_json(v) for k, v in (_read() or {}).items() if k.startswith(host))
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


def _read() -> dict[str, object] | None:
    """Returns {} if the file is missing or damaged, and None if its format is a later one."""
    try:
        stored = json.loads(checks_path().read_text(encoding="utf-8"))
        return None if stored["format"] > FORMAT_VERSION else dict(stored["checks"])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return {}
