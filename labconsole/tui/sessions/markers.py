"""Keeps a marker file for each session that a console is recording. A crash leaves it behind."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from labconsole.errors import LabError
from labconsole.files import write_whole


def mark_open(session: Path) -> None:
    with suppress(LabError):  # a read-only home is no reason to stop work
        write_whole(_marker(session), os.fsencode(session.resolve()))


def mark_closed(session: Path) -> None:
    with suppress(OSError):
        _marker(session).unlink()


def left_open() -> list[Path]:
    """Returns the sessions with a marker, the latest first. A console may still have one open."""
    try:
        markers = sorted(_folder().glob("*.path"), key=lambda marker: -marker.stat().st_mtime)
        return [Path(os.fsdecode(marker.read_bytes())) for marker in markers]
    except OSError:
        return []


def _folder() -> Path:
    return user_state_path("labconsole") / "recording"


def _marker(session: Path) -> Path:
    return _folder() / f"{hashlib.sha256(os.fsencode(session.resolve())).hexdigest()[:16]}.path"
