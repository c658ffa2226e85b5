"""The CPU time of a process, and of its descendants if asked."""

import contextlib
import os
import resource
import sys
import time

import psutil

_RESCAN_SECONDS = 0.5  # finding descendants reads all of /proc, which takes milliseconds


def _own_seconds(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # The id of another process's CPU clock, which is far finer than the 10 ms of /proc.
        with contextlib.suppress(OSError):
            return time.clock_gettime((~process.pid << 3) | 2)
    times = process.cpu_times()
    return times.user + times.system


def _reaped_seconds(process: psutil.Process) -> float:
    if process.pid == os.getpid():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime
    times = process.cpu_times()
    return times.children_user + times.children_system


class CpuClock:
    """Never runs backwards, and keeps the time of processes that have ended."""

    def __init__(
        self, pid: int, *, include_children: bool, excluded_pid: int | None = None
    ) -> None:
        self._root = psutil.Process(pid)
        self._include_children = include_children
        self._excluded_pid = excluded_pid  # left out, with its own descendants
        self._members = {self._root: 0.0}  # parents before their children
        self._orphans: set[psutil.Process] = set()
        self._ended_orphans = 0.0
        self._next_scan = 0.0
        self._highest = 0.0

    def seconds(self, *, rescan: bool = False) -> float:
        with contextlib.suppress(psutil.Error):
            total = self._family(rescan) if self._include_children else _own_seconds(self._root)
            self._highest = max(self._highest, total)
        return self._highest

    def _family(self, rescan: bool) -> float:
        if rescan or time.monotonic() >= self._next_scan:
            self._scan()
        # Parents are read first: a child reaped meanwhile is then missed once, never doubled.
        for process in list(self._members):
            try:
                self._members[process] = _reaped_seconds(process) + _own_seconds(process)
            except psutil.Error:
                seconds = self._members.pop(process)
                if process in self._orphans:  # no member will inherit its time
                    self._orphans.remove(process)
                    self._ended_orphans += seconds
        return sum(self._members.values()) + self._ended_orphans

    def _scan(self) -> None:
        self._next_scan = time.monotonic() + _RESCAN_SECONDS
        family = {self._root.pid}
        for process in self._root.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.pid != self._excluded_pid and process.ppid() in family:
                    family.add(process.pid)
                    self._members.setdefault(process, 0.0)
        self._orphans |= {p for p in self._members if p.pid not in family and p.is_running()}
