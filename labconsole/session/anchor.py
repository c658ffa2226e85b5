"""A hold on an open session's bytes, whatever becomes of its name, and files that appear whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from labconsole.session.files import log_path


class Anchor:
    """Close it after DuckDB has let go: closing any descriptor of a file drops the file's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("rb")

    def is_adrift(self) -> bool:
        """Whether the file has been moved, deleted or replaced."""
        try:
            return not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError:  # unknown, and writing will show whether it matters
            return False

    def copy_to(self, path: Path) -> None:
        with drafted(path) as draft, draft.open("wb") as copy:
            self._file.seek(0)
            shutil.copyfileobj(self._file, copy)
            copy.flush()
            os.fsync(copy.fileno())

    def close(self) -> None:
        self._file.close()


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A file to fill, which then takes the name `path`. It never replaces another."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _name_without_replacing(draft, path)
    finally:
        for leftover in (draft, log_path(draft)):
            with suppress(OSError):
                leftover.unlink()


def _name_without_replacing(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except OSError:
        # Some file systems, such as exFAT, have no hard links.
        path.touch(exist_ok=False)
        draft.replace(path)
