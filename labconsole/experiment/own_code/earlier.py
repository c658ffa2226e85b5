"""`compare --against` takes its reference from an earlier session through `read_earlier`."""

import json
import re
from dataclasses import dataclass
from typing import Any

from labconsole.errors import LabError
from labconsole.experiment.own_code.rows import Measurement, Series
from labconsole.notices.runs import OtherMachine
from labconsole.power.readings import MeterInfo
from labconsole.power.settings import MeterSettings
from labconsole.privacy.commands import masked_command
from labconsole.privacy.digests import MACHINE_ID, machine_of, this_machine
from labconsole.session.enums import Unseen
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.environment import describe_environment

_MACHINE = {
    "cpu": "CPU",
    "logical_cores": "cores",
    "gpus": "GPUs",
    "governor": "governor",
    "system": "system",
}
# Some memory is reserved at boot, and how much varies.
_MEMORY_TOLERANCE = 0.02


@dataclass(frozen=True)
class EarlierSession:
    path: str
    reference: Series
    other_commands: list[str]
    energy_source: str
    meter_settings: str
    machine: dict[str, Any]

    def check_meter(self, meter: MeterInfo, settings: MeterSettings) -> None:
        then = (self.energy_source, self.meter_settings)
        now = (meter.source, settings.unusual(meter.source))
        if then != now:
            first, second = (f"{source} ({how})" if how else source for source, how in (then, now))
            raise LabError(
                f"{self.path} was measured with {first} and this would be with {second}, so their "
                "joules do not compare. Give the same meter options, or record the reference again."
            )

    def machine_warning(self) -> OtherMachine | None:
        """On other hardware, this also flags the reference's runs so that they give no verdict."""
        then, now = self.machine, {**json.loads(describe_environment()), "host": this_machine()}
        changes = [
            (label, str(then.get(key)), str(now[key]))
            for key, label in {"host": "host", **_MACHINE}.items()
            if then.get(key) != now[key]
        ]
        if any(then.get(key) != now[key] for key in ("cpu", "gpus")):
            runs = self.reference.measurements
            runs[:] = [run._replace(unseen=Unseen.MACHINE) for run in runs]
        memory = then.get("memory_bytes")
        if isinstance(memory, int) and abs(memory / now["memory_bytes"] - 1) > _MEMORY_TOLERANCE:
            changes.append(
                ("memory", f"{memory / 1e9:.1f} GB", f"{now['memory_bytes'] / 1e9:.1f} GB")
            )
        return OtherMachine(str(self.path), tuple(changes)) if changes else None


def read_earlier(path: str, wanted: str | None) -> EarlierSession:
    """The reference is the session's first command, or the one with the `wanted` name or text."""
    with open_sessions([path]) as sessions:
        runs = sessions.query(
            "SELECT * FROM results WHERE kind = 'measure' ORDER BY run_id"
        ).records()
        openings = sessions.query("SELECT host, environment FROM openings ORDER BY t_us").rows
    if not runs or not openings:
        raise LabError(
            f"{path} has no measured command. Give --against a session of `labconsole compare`."
        )
    commands = list(dict.fromkeys(run["variant"] for run in runs))
    names = {wanted, masked_command(wanted or "")}
    named = [run for run in runs if wanted is None or names & {run["variant"], run["model"]}]
    if not named:
        raise LabError(f"{path} has no command {wanted!r}. It has: {'; '.join(commands)}.")
    first = named[0]
    comparable = [run for run in runs if run["comparison_key"] == first["comparison_key"]]
    done = [run for run in comparable if run["status"] == "done" and run["joules"] is not None]
    if not done:
        raise LabError(
            f"{first['variant']!r} has no finished run with joules in {path}. Record it again."
        )
    measurements = [Measurement(*(run[name] for name in Measurement._fields)) for run in done]
    host, environment = machine_of(openings[0][0]), openings[0][1]
    if not re.fullmatch(MACHINE_ID, host):  # A warning would store an old session's host name.
        host = "another"
    return EarlierSession(
        path=path,
        reference=Series(first["variant"], first["model"], path, measurements),
        other_commands=[command for command in commands if command != first["variant"]],
        energy_source=first["energy_source"],
        meter_settings=first["meter_settings"] or "",
        machine={**_parsed(environment), "host": host},
    )


def _parsed(environment: str | None) -> dict[str, Any]:
    try:
        return dict(json.loads(environment or ""))
    except (ValueError, TypeError):
        return {}
