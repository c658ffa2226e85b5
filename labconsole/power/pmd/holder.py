"""Finds the labconsole that holds a serial port, from the kernel's list of locks."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from labconsole.power.sampling.process import LOOP_MODULE
from labconsole.text import printable


def other_labconsole(port: str) -> str | None:
    """Describes the holder, unless it is unknown, another program, or one that started this one."""
    with suppress(OSError, psutil.Error):
        status = Path(port).stat()
        file = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
        for lock in map(str.split, Path("/proc/locks").read_text().splitlines()):
            if (
                lock[5:6] == [file]
                and LOOP_MODULE in (sampler := psutil.Process(int(lock[4]))).cmdline()
            ):
                owner, this = sampler.parent(), psutil.Process()
                if owner and owner not in (this, *this.parents()):
                    place = f" on {terminal}" if (terminal := owner.terminal()) else ""
                    return printable(
                        f"{owner.username()}'s labconsole{place} (process {owner.pid})"
                    )
    return None
