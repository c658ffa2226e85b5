"""A running plan can be found, paused and stopped from its user's other processes.

Each plan holds the lock of a file in a folder that only that user can enter. A request is an empty
file beside it. No port is opened.
"""

import fcntl
import json
import os
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labconsole.errors import LabError
from labconsole.experiment.recording.control import Control
from labconsole.experiment.supervisor import supervised
from labconsole.files import state_folder, try_lock

_FOLDER = "running"
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class RunningPlan:
    session: Path
    entry: Path

    @property
    def paused(self) -> bool:
        return self.entry.with_suffix(".pause").exists()

    def set_paused(self, paused: bool) -> None:
        request = self.entry.with_suffix(".pause")
        request.touch() if paused else request.unlink(missing_ok=True)

    def stop(self) -> None:
        """End the plan's process as SIGTERM does, which leaves the session resumable."""
        self.entry.with_suffix(".stop").touch()

    def _remove(self) -> None:
        for suffix in (".json", ".pause", ".stop"):
            self.entry.with_suffix(suffix).unlink(missing_ok=True)


def running_plans() -> list[RunningPlan]:
    """Return the plans that this user's other processes are running."""
    plans = {}
    for entry in sorted(state_folder(_FOLDER).glob("*.json")):
        with suppress(OSError, ValueError, KeyError), entry.open() as file:
            stored = json.load(file)
            plan = RunningPlan(Path(stored["session"]), entry)
            if try_lock(file, shared=True):
                plan._remove()  # Its process was killed.
            elif stored["pid"] != os.getpid():
                plans[plan.session] = plan
    return list(plans.values())


def is_paused(session: Path) -> bool:
    return any(plan.paused and plan.session == session.resolve() for plan in running_plans())


def running_plan(session: Path) -> RunningPlan:
    for plan in running_plans():
        if plan.session == session.resolve():
            return plan
    raise LabError(f"No other process of yours is running a plan in {session}.")


class RemoteControl:
    """It lists a plan, and passes the requests for it on to its `Control`, until it is closed."""

    def __init__(self, session: Path, control: Control) -> None:
        self._closed = threading.Event()
        plan = RunningPlan(session.resolve(), state_folder(_FOLDER) / f"{uuid.uuid4().hex}.json")
        threading.Thread(target=self._serve, args=(plan, control), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _serve(self, plan: RunningPlan, control: Control) -> None:
        paused = False
        with suppress(OSError), plan.entry.open("w") as file:  # The home may be read-only.
            fcntl.flock(file, fcntl.LOCK_EX)
            json.dump({"session": str(plan.session), "pid": os.getpid()}, file)
            file.flush()
            while not self._closed.wait(_POLL_SECONDS):
                if plan.paused != paused:
                    control.set_paused(paused := not paused)
                elif control.paused != paused:
                    plan.set_paused(paused := not paused)
                with suppress(FileNotFoundError):
                    plan.entry.with_suffix(".stop").unlink()
                    supervised.terminate()
            plan._remove()
