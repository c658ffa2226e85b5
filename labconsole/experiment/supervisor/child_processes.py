"""These Linux calls let the supervisor control a child and its descendants."""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_LOOK_FOR_STOP_SECONDS = 0.2
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def describe_end(status: int, *, out_of_memory: bool) -> str:
    """`status` is an exit status, or minus a signal."""
    if status >= 0:
        how = f"an exit with status {status}"
    elif -status == signal.SIGKILL:
        how = "SIGKILL, " + (
            "for want of memory" if out_of_memory else "as from an out-of-memory killer"
        )
    else:
        name = signal.Signals(-status).name if -status in set(signal.Signals) else -status
        how = f"signal {name} ({signal.strsignal(-status)})"
    return how


def kills_for_memory() -> int:
    with suppress(OSError, ValueError, IndexError):
        return int(Path("/proc/vmstat").read_text().split("oom_kill ")[1].split()[0])
    return 0


def reap(child: int) -> int | None:
    """Collect every process that has ended, and return this child's status if it is one."""
    status = None
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            status = os.waitstatus_to_exitcode(ended[1]) if ended[0] == child else status
    return status


def end_orphans() -> None:
    """End what the child left running. A sampler first gets time to leave its meter idle."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:  # This process adopts every orphan, so there is none.
        return
    import psutil

    for end in (None, psutil.Process.terminate, psutil.Process.kill):
        orphans = psutil.Process().children(recursive=True)
        for orphan in orphans if end else ():
            with suppress(psutil.Error):
                end(orphan)  # type: ignore[misc]
        psutil.wait_procs(orphans, timeout=1.0)
    reap(0)


def adopt_orphans(*, enabled: bool = True) -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, int(enabled))


def die_with(parent: int, *, enabled: bool = True) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL if enabled else 0)
    if enabled and os.getppid() != parent:
        os._exit(1)


def stop_with(parent: int) -> None:
    """SIGSTOP cannot be passed on, so the child looks for it."""
    with suppress(OSError), open(f"/proc/{parent}/stat", "rb", 0) as status:  # noqa: PTH123
        while True:
            time.sleep(_LOOK_FOR_STOP_SECONDS)
            if os.pread(status.fileno(), 80, 0).rpartition(b") ")[2][:1] == b"T":
                os.kill(os.getpid(), signal.SIGSTOP)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
