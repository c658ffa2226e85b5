"""A handle keeps an open session readable, even if its file is moved or deleted."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from labconsole.session.writing.new_file import new_file


class OpenFileHandle:
    """Close it after DuckDB has let go: closing any descriptor of a file drops the file's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("rb")

    def has_moved(self) -> bool:
        """Say whether the file has been moved, deleted or replaced."""
        try:
            return not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError:  # unknown, and writing will show whether it matters
            return False

    def copy_to(self, path: Path) -> None:
        with new_file(path) as draft, draft.open("wb") as copy:
            with suppress(OSError):
                draft.chmod(os.fstat(self._file.fileno()).st_mode & 0o777)
            self._file.seek(0)
            shutil.copyfileobj(self._file, copy)
            copy.flush()
            os.fsync(copy.fileno())

    def close(self) -> None:
        self._file.close()
