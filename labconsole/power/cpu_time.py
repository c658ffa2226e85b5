"""Reads the CPU time of a process and its descendants, cheaply enough for every phase's edge."""

import os
import resource
import threading
import time
from dataclasses import dataclass

from labconsole.power import processes

_RESCAN_SECONDS = 0.5
_FORK_SECONDS = 0.02  # a process has its id a moment before it is listed
_YOUNG_SECONDS = 0.05  # of CPU time; until then a child may still show its parent's command
_HELPER_MODULES = "labconsole.power."  # samplers and emulators measure, and are not measured


@dataclass
class _Member:
    pid: int
    started: float  # tells it from a later process with the same id
    parent: "_Member | None"
    helper: bool = False
    own: float = -1.0
    reaped: float = 0.0  # the kernel's total for the children that it has waited for
    ended: float = 0.0  # what we last saw of its children that have ended

    @property
    def seconds(self) -> float:
        # The kernel's total is coarse, and lacks children that nobody waited for.
        return max(self.own, 0.0) + max(self.reaped, self.ended)


class CpuClock:
    """This clock never runs backwards, and keeps the time of processes that have ended.

    Samplers and emulators are left out.
    """

    def __init__(self, pid: int, *, include_children: bool) -> None:
        self._pid = pid
        self._include_children = include_children
        self._lock = threading.Lock()
        self._members: dict[int, _Member] = {}  # parents before their children
        if status := processes.status(pid):
            self._members[pid] = _Member(pid, status.started, None)
        self._listed: set[int] = set()
        self._newest_pid = 0
        self._next_scan = 0.0
        self._ended = 0.0  # orphans that have ended, less helpers that a member has waited for
        self._highest = 0.0

    def seconds(self) -> float:
        with self._lock:
            total = self._family() if self._include_children else processes.own_seconds(self._pid)
            self._highest = max(self._highest, total or 0.0)
            return self._highest

    def _family(self) -> float:
        newest, now = processes.newest_pid(), time.monotonic()
        if newest != self._newest_pid or now >= self._next_scan:
            if newest < self._newest_pid:  # the ids have wrapped, so old ones may be new processes
                self._listed = set()
            self._next_scan = now + (
                _RESCAN_SECONDS if newest == self._newest_pid else _FORK_SECONDS
            )
            self._newest_pid = newest
            self._adopt_new_processes()
        gone = [member for member in self._members.values() if not self._update(member)]
        for member in reversed(gone):  # children first, as their parents have waited for them
            self._retire(member)
        return self._ended + sum(m.seconds for m in self._members.values() if not m.helper)

    def _adopt_new_processes(self) -> None:
        before, self._listed = self._listed, processes.all_pids()
        fresh = self._listed - before - self._members.keys()
        statuses = [status for pid in fresh if (status := processes.status(pid))]
        while children := [s for s in statuses if s.parent in self._members]:
            for child in children:
                statuses.remove(child)
                parent = self._members[child.parent]
                self._members[child.pid] = _Member(child.pid, child.started, parent)

    def _update(self, member: _Member) -> bool:
        """Returns False if the process has ended."""
        if member.pid == os.getpid() == self._pid:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            time.thread_time()  # Under `ulimit -t` the next clock otherwise moves only at ticks.
            member.own, member.reaped = time.process_time(), usage.ru_utime + usage.ru_stime
            return True
        own_seconds = processes.own_seconds(member.pid)
        if own_seconds is None:
            return False
        if own_seconds == member.own:  # it has not run, so it has waited for no child either
            return True
        if member.own < _YOUNG_SECONDS and member.pid != self._pid:
            member.helper = self._is_helper(member)
        if not member.helper or own_seconds - member.own > _YOUNG_SECONDS:
            status = processes.status(member.pid)
            if status is None or status.started != member.started:
                return False
            member.reaped = status.reaped_seconds
        member.own = own_seconds
        return True

    def _is_helper(self, member: _Member) -> bool:
        if member.parent and member.parent.helper:
            return True
        return processes.module_of(member.pid).startswith(_HELPER_MODULES)

    def _retire(self, member: _Member) -> None:
        del self._members[member.pid]
        for orphan in self._members.values():
            if orphan.parent is member:  # If a member adopts it, that one's total will hold it.
                status = processes.status(orphan.pid)
                orphan.parent = self._members.get(status.parent) if status else member.parent
        parent = member.parent
        if parent and self._members.get(parent.pid) is parent:
            parent.ended += member.seconds
            if member.helper and not parent.helper:
                self._ended -= member.seconds
        elif not member.helper:
            self._ended += member.seconds


_clock: CpuClock | None = None


def work_seconds() -> float:
    """Returns the CPU time of this process and of every process that it has started, such as a
    model's workers, whether they still run or not. Only differences mean anything.
    """
    global _clock
    if _clock is None:
        _clock = CpuClock(os.getpid(), include_children=True)
    return _clock.seconds()


def _forget_clock() -> None:
    global _clock
    _clock = None


os.register_at_fork(after_in_child=_forget_clock)
