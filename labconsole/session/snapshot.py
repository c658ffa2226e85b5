"""Copies session files for reading. It runs as a script, on the standard library alone.

A recording's lock keeps out even readers, and a process loses its own lock when it closes any
descriptor of the file. So another process looks at the file, and readers get a copy, which
also means that they never hold a lock that could stop a resume.

Its argument is the folder for the copies, and its input a JSON list of the files. It prints one
JSON object a file.
"""

import fcntl
import json
import os
import shutil
import stat
import sys
import time
from pathlib import Path

_HEADER_BYTES = 12_288  # changes with every checkpoint
_MAGIC = b"DUCK"
_COPY_BUDGET_BYTES = 500_000_000  # past this, finished sessions are read where they are
_TRIES = 50


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _is_being_written(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
        except OSError:  # a file system without locks
            return False
    return False


def _copy(path: Path, copy: Path) -> None:
    copied_log = Path(f"{copy}.wal")
    for _ in range(_TRIES):
        before = _header(path)
        shutil.copyfile(path, copy)
        try:
            shutil.copyfile(f"{path}.wal", copied_log)
        except FileNotFoundError:
            copied_log.unlink(missing_ok=True)
        if _header(path) == before:
            return
        time.sleep(0.02)
    raise OSError("it changes faster than it can be copied")


def _look(path: Path, copy: Path, budget: int) -> dict[str, object]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or _header(path)[8:12] != _MAGIC:
        return {"problem": "foreign"}
    log = Path(f"{path}.wal")
    if log.is_symlink() or (log.exists() and not log.is_file()):
        return {"problem": f"{log.name} beside it is a link or not a plain file"}
    live = _is_being_written(path)
    if live or log.exists() or status.st_size <= budget:
        try:
            _copy(path, copy)
        except OSError:
            # With the disk full, a finished session must still open.
            if live:
                raise
        else:
            return {"read": str(copy), "live": live, "copied": status.st_size}
    return {"read": str(path), "live": False}


def main() -> None:
    os.nice(10)  # the recording comes first
    folder, names = sys.argv[1], json.load(sys.stdin)
    budget = _COPY_BUDGET_BYTES
    for index, name in enumerate(names):
        try:
            found = _look(Path(name), Path(folder, f"{index}.duckdb"), budget)
        except FileNotFoundError:
            found = {"problem": "missing"}
        except OSError as error:
            found = {"problem": (error.strerror or str(error)).lower()}
        if isinstance(copied := found.get("copied"), int):
            budget -= copied
        print(json.dumps(found))


if __name__ == "__main__":
    main()
