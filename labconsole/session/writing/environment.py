"""This module describes the hardware and software that a session runs on."""

import json
import platform
import subprocess
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

from labconsole import __version__

_LIBRARIES = (
    "torch", "scikit-learn", "lightgbm", "xgboost", "catboost", "numpy", "scipy", "pandas",
    "duckdb", "optuna", "openml", "pyserial", "nvidia-ml-py", "numba",
)  # fmt: skip
_GIT_SECONDS = 5.0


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
            "commit": git_commit(),
        }
    )


def versions_in(environment: str) -> dict[str, str]:
    """Return what a description says of Python, the libraries and git's commit."""
    stored = json.loads(environment)
    versions = {name: stored.get(name) for name in ("python", "commit")}
    return {name: str(v) for name, v in (stored.get("versions", {}) | versions).items() if v}


def changed_versions(then: Mapping[str, str]) -> tuple[str, ...]:
    """Describe each of these versions that is another now."""
    now = versions_in(describe_environment()) if then else {}
    changed = (name for name in then if then[name] != now.get(name))
    return tuple(f"{name} {then[name][:46]} (now {now.get(name, 'none')})" for name in changed)


def git_commit() -> str | None:
    """Return the working directory's commit, with `-dirty` if tracked files have changed."""
    commit = _git("rev-parse", "--verify", "HEAD")
    if not commit:
        return None
    return f"{commit}-dirty" if _git("status", "--porcelain", "--untracked-files=no") else commit


def _git(*arguments: str) -> str | None:
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GIT_SECONDS,
            check=True,
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None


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
