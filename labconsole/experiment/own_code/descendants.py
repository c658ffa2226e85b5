"""A command's work is that of all its processes, so `Descendants` waits for each of them."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import psutil

from labconsole.errors import Cancelled
from labconsole.power import processes
from labconsole.power.cpu_time import work_seconds

_GRACE_SECONDS = 3.0
# Processes that stay idle for so long are daemons. Those that were daemons before get less time.
_IDLE_SECONDS, _KNOWN_IDLE_SECONDS = 3.0, 0.03
_IDLE_CORES = 0.02
_LEAST_PAUSE_SECONDS, _PAUSE_SHARE = 0.01, 0.05


class Descendants:
    """Make it just before the command starts, inside `adopting_orphans`."""

    def __init__(self, known_daemons: Collection[str] = ()) -> None:
        self.daemons: tuple[str, ...] = ()  # the names of the programs that were left running
        self._known_daemons = frozenset(known_daemons)
        self._earlier = processes.all_pids()
        self._alive: dict[int, str] = {}  # each process's name
        self._awaited: set[int] = set()
        self.starved: dict[int, float] = {}  # how long each thread has waited for a free core
        self._changed = threading.Event()
        self._cancelled = False

    def cancel(self) -> None:
        """Call this from another thread. `wait` then raises `Cancelled`."""
        self._cancelled = True
        self._changed.set()

    def wait(
        self, child: "subprocess.Popen[bytes]", timeout: float | None, say: Callable[[str], None]
    ) -> bool:
        """Wait until only daemons are left, if any. Return False if the time runs out first."""
        began = active_at = time.monotonic()
        deadline = began + (timeout or float("inf"))
        patience = min(_IDLE_SECONDS, (deadline - began) / 2)
        pause, worked, announce_at = _LEAST_PAUSE_SECONDS, 0.0, None
        self._await(child.pid, child.wait)
        while True:
            self._changed.wait(pause)
            self._changed.clear()
            if self._cancelled:
                raise Cancelled
            exited = child.returncode is not None
            self._look()
            if exited and not self._alive:
                return True
            now = time.monotonic()
            pause = min(max((now - began) * _PAUSE_SHARE, _LEAST_PAUSE_SECONDS), deadline - now)
            if exited:
                names = set(self._alive.values())
                idle = _KNOWN_IDLE_SECONDS if names <= self._known_daemons else patience
                work = work_seconds() - time.process_time() + sum(self.starved.values())
                if announce_at is None or work - worked > _IDLE_CORES * idle:
                    worked, active_at, announce_at = work, now, announce_at or now + _IDLE_SECONDS
                elif now - active_at > idle:
                    self.daemons = tuple(sorted(names))
                    return True
                if active_at > announce_at:
                    announce_at = float("inf")
                    say(f"Waiting for {', '.join(sorted(names))}, which the command left working.")
                pause = min(pause, idle / 3)
            if now >= deadline:
                return False

    def stop(self) -> None:
        """A shell passes no signal on, so each process is asked to end, and then made to."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            self._look()
            signalled = []
            for pid in self._alive:
                with suppress(psutil.Error):
                    signalled.append(psutil.Process(pid))
                    signalled[-1].send_signal(number)
            psutil.wait_procs(signalled, timeout=_GRACE_SECONDS)

    def _look(self) -> None:
        self._alive, known = {}, {*self._alive, os.getpid()}
        for pid in sorted(processes.all_pids() - self._earlier):
            if (status := processes.status(pid)) and status.parent in known:
                known.add(pid)
                self._alive[pid] = status.name
                for thread in processes.threads_of(pid):
                    waited = processes.starved_seconds(thread)
                    self.starved[thread] = max(waited, self.starved.get(thread, 0))
                if status.parent == os.getpid():
                    self._await(pid, partial(os.waitpid, pid, 0))

    def _await(self, pid: int, reap: Callable[[], object]) -> None:
        """A thread reports the end at once, where polling would add to the measured time."""

        def report_end() -> None:
            with suppress(ChildProcessError):
                reap()
            self._changed.set()

        if pid not in self._awaited:
            self._awaited.add(pid)
            threading.Thread(target=report_end, name="reaper", daemon=True).start()
