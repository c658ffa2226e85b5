"""This module describes the hardware and software that a session runs on."""

import json
import platform
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

from labconsole import __version__

_LIBRARIES = (
    "torch", "scikit-learn", "lightgbm", "xgboost", "catboost", "numpy", "scipy", "pandas",
    "duckdb", "optuna", "openml", "pyserial", "nvidia-ml-py",
)  # fmt: skip


def describe_environment() -> str:
    """Return the description as JSON, without importing the libraries that it names."""
    cpus = _values("/proc", "cpuinfo", "model name")
    governors = sorted(set(_values("/sys/devices/system/cpu", "cpu*/cpufreq/scaling_governor")))
    versions = {name: version for name in _LIBRARIES if (version := _version(name))}
    return json.dumps(
        {
            "cpu": cpus[0] if cpus else platform.processor() or platform.machine(),
            "physical_cores": psutil.cpu_count(logical=False),
            "logical_cores": psutil.cpu_count(),
            "governor": ", ".join(governors) or None,
            "memory_bytes": psutil.virtual_memory().total,
            "gpus": gpu_names(),
            "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            "python": platform.python_version(),
            "versions": {"labconsole": __version__, **versions},
        }
    )


def gpu_names() -> list[str]:
    return _values("/proc/driver/nvidia/gpus", "*/information", "Model")


def _values(folder: str, pattern: str, key: str = "") -> list[str]:
    """Read the values of each matching file's `key: value` lines, or else all its lines."""
    try:
        paths = sorted(Path(folder).glob(pattern))
        lines = [line for path in paths for line in path.read_text().splitlines()]
    except OSError:
        return []
    return [line.split(":", 1)[-1].strip() for line in lines if line.startswith(key)]


@cache
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
