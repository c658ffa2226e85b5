"""This script copies session files for reading. It uses only the standard library.

A recording's lock keeps out even readers, and a process loses its own lock when it closes any
descriptor of the file. So another process looks at the file, and readers get a copy, which
also means that they never hold a lock that could stop a resume.

Its argument is the folder for the copies. It reads a list of the files and writes a dictionary for
each, both with `marshal`: importing json, pathlib and shutil would take most of its time.
"""

import fcntl
import marshal
import os
import stat
import sys
import time

_HEADER_BYTES = 12_288  # changes with every checkpoint
_MAGIC = b"DUCK"
_COPY_BUDGET_BYTES = 500_000_000  # past this, finished sessions are read where they are
_MOST_CPU_SECONDS = 20.0
_BLOCK_BYTES = 1 << 20


def _header(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_HEADER_BYTES)


def _is_being_written(path: str) -> bool:
    with open(path, "rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
        except OSError:  # a file system without locks
            return False
    return False


def _copy_file(path: str, copy: str) -> None:
    with open(path, "rb") as source, open(copy, "wb") as target:
        while block := source.read(_BLOCK_BYTES):
            target.write(block)


def _copy(path: str, copy: str) -> None:
    """Copy again while checkpoints come between.

    A busy machine makes each try slower, and so likelier to fail. The limit is therefore on this
    process's CPU time, which the machine's load does not use up.
    """
    limit = time.process_time() + _MOST_CPU_SECONDS
    while time.process_time() < limit:
        before = _header(path)
        _copy_file(path, copy)
        try:
            _copy_file(f"{path}.wal", f"{copy}.wal")
        except FileNotFoundError:
            if os.path.exists(f"{copy}.wal"):
                os.unlink(f"{copy}.wal")
        if _header(path) == before:
            return
        time.sleep(0.02)
    raise OSError("it changes faster than it can be copied")


def _look(path: str, copy: str, budget: int) -> dict[str, object]:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode) or _header(path)[8:12] != _MAGIC:
        return {"problem": "foreign"}
    log = f"{path}.wal"
    if os.path.islink(log) or (os.path.exists(log) and not os.path.isfile(log)):
        return {"problem": f"{os.path.basename(log)} beside it is a link or not a plain file"}
    live = _is_being_written(path)
    if live or os.path.exists(log) or status.st_size <= budget:
        try:
            _copy(path, copy)
        except OSError:
            # With the disk full, a finished session must still open.
            if live:
                raise
        else:
            return {"read": copy, "live": live, "copied": status.st_size}
    return {"read": path, "live": False}


def main() -> None:
    folder, names = sys.argv[1], marshal.load(sys.stdin.buffer)
    budget = _COPY_BUDGET_BYTES
    os.nice(10)  # the recording comes first
    answers = []
    for index, name in enumerate(names):
        try:
            state = _look(name, f"{folder}/{index}.duckdb", budget)
        except FileNotFoundError:
            state = {"problem": "missing"}
        except OSError as error:
            state = {"problem": (error.strerror or str(error)).lower()}
        if isinstance(copied := state.get("copied"), int):
            budget -= copied
        answers.append(state)
    marshal.dump(answers, sys.stdout.buffer)


if __name__ == "__main__":
    main()
