"""This module detects that the whole process was suspended, as by Ctrl+Z or SIGSTOP."""

import resource
import sys
import threading
import time
from collections.abc import Callable

from labconsole.power.readings import monotonic_us

_PERIOD_SECONDS = 0.25
_LEAST_SECONDS = 0.5


class SuspendDetector:
    """A thread sleeps in short steps, and reports a step that took far too long.

    A long call that holds the GIL delays it too. But a thread that waits for the GIL wakes every
    few milliseconds to ask for it, which the kernel counts, and a stopped thread does not.
    """

    def __init__(self, report: Callable[[int, int], None]) -> None:
        """`report` gets the start and the end, in microseconds on the monotonic clock."""
        self._report = report
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="suspend detector", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _watch(self) -> None:
        now_us, wakes, cpu_seconds = monotonic_us(), _wakes(), time.process_time()
        stopped = False
        while not stopped:
            stopped = self._stopped.wait(_PERIOD_SECONDS)
            then_us, woken, used = now_us, wakes, cpu_seconds
            now_us, wakes, cpu_seconds = monotonic_us(), _wakes(), time.process_time()
            if wakes:  # twice the interval, since a busy machine wakes a thread late
                explained = (wakes - woken) * 2 * sys.getswitchinterval() + _PERIOD_SECONDS
            else:  # this system does not count them
                explained = max(cpu_seconds - used, _PERIOD_SECONDS)
            if (now_us - then_us) / 1e6 - explained > _LEAST_SECONDS:
                self._report(then_us, now_us)


def _wakes() -> int:
    thread = getattr(resource, "RUSAGE_THREAD", None)
    return 0 if thread is None else resource.getrusage(thread).ru_nvcsw
