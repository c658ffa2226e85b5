"""These functions choose and find the paths of session files."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from labconsole.errors import LabError

SESSIONS_FOLDER = Path("sessions")
SUFFIX = ".duckdb"


def list_sessions(folder: Path = SESSIONS_FOLDER) -> list[Path]:
    return sorted(path for path in folder.glob(f"*{SUFFIX}") if path.is_file())


def wal_path(path: Path) -> Path:
    """Return the path of DuckDB's write-ahead log, which holds an open file's latest commits."""
    return path.with_name(f"{path.name}.wal")


def session_bytes(path: Path) -> int:
    total = 0
    for part in (path, wal_path(path)):
        with suppress(OSError):
            total += part.stat().st_size
    return total


def new_session_path(wanted: str | Path | None) -> Path:
    """Return the path that was asked for, if it is free, or else one named by the time."""
    if "?" in str(Path(wanted or SESSIONS_FOLDER).expanduser().resolve()):
        raise LabError("DuckDB cannot record to a path with a ? in it. Choose another --session.")
    if wanted is None:
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        names = (f"{stamp}{f'_{n}' if n > 1 else ''}{SUFFIX}" for n in count(1))
        return next(path for name in names if not (path := SESSIONS_FOLDER / name).exists())
    path = Path(wanted).expanduser()
    if path.is_dir():
        raise LabError(f"{path} is a folder. Give --session a file name, such as run{SUFFIX}.")
    for part in (path, wal_path(path)):
        if part.exists() or part.is_symlink():
            raise LabError(
                f"{part} exists, and a session is never overwritten. Choose another --session. "
                "To finish an interrupted run, use --resume."
            )
    return path
