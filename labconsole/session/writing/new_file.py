"""A new session file appears whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from labconsole.session.files import wal_path


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path to fill, and then name it `path`. No other file is replaced."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _name_without_replacing(draft, path)
    finally:
        for leftover in (draft, wal_path(draft)):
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
