"""What the benchmarks share: where the data is, and how a figure meets its target."""

import os
import platform
import sys
from pathlib import Path

SHARED = Path(os.environ.get("LABCONSOLE_DATA", Path(__file__).resolve().parents[2] / "shared"))
SUITE = SHARED / "datasets" / "suite"
LABCONSOLE = [sys.executable, "-m", "labconsole"]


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
