"""Locates the cache of OpenML tasks. It needs only the standard library."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from labconsole.errors import LabError

DEFAULT_SERVER = "https://www.openml.org"
API_PATH = "/api/v1/xml"
FORMAT_VERSION = 1


def server() -> str:
    """Returns the API's address. OPENML_SERVER may give it whole, or only the scheme and host."""
    address = os.environ.get("OPENML_SERVER", "").strip().rstrip("/") or DEFAULT_SERVER
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise LabError(
            f"OPENML_SERVER is {address!r}, which is not a web address. "
            f"Give one such as {DEFAULT_SERVER}, or unset it."
        )
    return address if parts.path else address + API_PATH


def cache_root() -> Path:
    """Returns the folder that the `openml` package uses by default."""
    if chosen := os.environ.get("OPENML_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    if sys.platform == "linux":
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openml"
    return Path.home() / ".openml"


def task_file(task_id: int) -> Path:
    """Returns the path of the task's table. Each server has a folder, as their numbers differ."""
    host = urlsplit(server()).netloc.rpartition("@")[2].replace(":", "_")
    return cache_root() / "labconsole" / host / f"task-{task_id}.v{FORMAT_VERSION}.parquet"


def is_cached(task_id: int) -> bool:
    """Returns whether the task's file is there and was not cut off."""
    try:
        with task_file(task_id).open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except (OSError, LabError):
        return False
