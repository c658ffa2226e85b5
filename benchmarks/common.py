"""What the benchmarks share: where the data is, and how a figure meets its target."""

import argparse
import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

SHARED = Path(os.environ.get("LABCONSOLE_DATA", Path(__file__).resolve().parents[2] / "shared"))
SUITE = SHARED / "datasets" / "suite"
LABCONSOLE = [sys.executable, "-m", "labconsole"]


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # at the peak
    output: str

    def rows(self) -> list[dict[str, Any]]:
        """What `--format json` printed."""
        return json.loads(self.output)


def suite_files() -> list[Path]:
    files = sorted(SUITE.glob("*.parquet"), key=lambda path: path.name.lower())
    if not files:
        sys.exit(f"No Parquet files in {SUITE}. Set LABCONSOLE_DATA to the reference data.")
    return files


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = names[0] if names else platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, Python {platform.python_version()}"


class Targets:
    """Prints each figure beside its target. `finish` exits with 1 if any was missed."""

    def __init__(self) -> None:
        self.missed = 0
        print(hardware(), flush=True)

    def at_least(self, name: str, value: float, target: float, unit: str = "") -> None:
        self._show(name, value, f"at least {target:g}{unit}", unit, met=value >= target)

    def at_most(self, name: str, value: float, target: float, unit: str = "") -> None:
        self._show(name, value, f"at most {target:g}{unit}", unit, met=value <= target)

    def finish(self) -> None:
        sys.exit(1 if self.missed else 0)

    def _show(self, name: str, value: float, target: str, unit: str, *, met: bool) -> None:
        self.missed += not met
        print(f"{'met   ' if met else 'MISSED'}  {name}: {value:.4g}{unit} ({target})", flush=True)


def run_command(*arguments: object, cwd: str | Path | None = None) -> Usage:
    """Runs labconsole as a user would. A failure ends the benchmark."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        command = [*LABCONSOLE, *map(str, arguments)]
        child = subprocess.Popen(command, stdout=out, stderr=err, cwd=cwd)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - began, status
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{shlex.join(command)} failed:\n{err.read()}")
        return Usage(seconds, usage.ru_maxrss * 1024 / 1e9, out.read())


def is_quick(description: str | None) -> bool:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    return bool(parser.parse_args().quick)
