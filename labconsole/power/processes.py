"""Looks up running processes. On Linux each call takes microseconds; elsewhere it uses psutil."""

import os
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

_LINUX = sys.platform == "linux"
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class ProcessStatus(NamedTuple):
    pid: int
    parent: int
    started: float
    reaped_seconds: float  # the CPU time of the children that it has waited for
    name: str


def all_pids() -> set[int]:
    return set(psutil.pids())


def newest_pid() -> int:
    """Returns the last process id given out, or 0 if unknown. It changes when a process starts."""
    try:
        return int(os.pread(_load_average(), 128, 0).rpartition(b" ")[2])
    except (OSError, ValueError):
        return 0


@cache
def _load_average() -> int:
    """The file stays open, since opening it would take most of the time of a phase's edge."""
    return os.open("/proc/loadavg", os.O_RDONLY)


def own_seconds(pid: int) -> float | None:
    """Returns the CPU time of a process's own threads, or None if it has ended."""
    if _LINUX:
        try:  # the id of its CPU clock, which is far finer than the 10 ms of /proc
            return time.clock_gettime((~pid << 3) | 2)
        except OSError:
            pass
    try:
        times = psutil.Process(pid).cpu_times()
    except psutil.Error:
        return None
    return times.user + times.system


def status(pid: int) -> ProcessStatus | None:
    try:
        if _LINUX:
            head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b")")
            name, fields = head.partition(b"(")[2].decode(errors="replace"), tail.split()
            reaped = (int(fields[13]) + int(fields[14])) / TICKS_PER_SECOND
            return ProcessStatus(pid, int(fields[1]), int(fields[19]), reaped, name)
        process = psutil.Process(pid)
        times = process.cpu_times()
        reaped = times.children_user + times.children_system
        return ProcessStatus(pid, process.ppid(), process.create_time(), reaped, process.name())
    except (OSError, IndexError, psutil.Error):
        return None


def threads_of(pid: int) -> list[int]:
    """Returns the ids of a process's threads, or none where the system does not list them."""
    try:
        return [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]
    except OSError:
        return []


def starved_seconds(task: int | str = "thread-self") -> float:
    """Returns how long a thread has been ready with no core to run on."""
    try:
        return int(_read(f"/proc/{task}/schedstat").split()[1]) / 1e9
    except (OSError, IndexError):
        return 0.0


def module_of(pid: int) -> str:
    """Returns the module that a Python process runs with `-m`, if any."""
    try:
        arguments = psutil.Process(pid).cmdline()[:4]
        return arguments[arguments.index("-m") + 1]
    except (psutil.Error, ValueError, IndexError):
        return ""


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 1024)
    finally:
        os.close(descriptor)
