"""Reads small text files and writes files whole, with errors in plain words."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from labconsole.errors import LabError

_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def detect_encoding(raw: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # Tables and settings are no prose, so no amount of symbols rules an encoding out.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    # The library ranks by language, which would take some UTF-8 tables for Windows-1252.
    ranks = [("\0" in str(m) or "\n" not in str(m), _ENCODINGS.index(m.encoding)) for m in matches]
    return _ENCODINGS[min(ranks)[1]].replace("_", "-") if ranks else None


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        return raw.decode(detect_encoding(raw) or "utf-8").removeprefix("\ufeff")
    except FileNotFoundError:
        raise LabError(f"There is no file {path}. Check the name.") from None
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError:
        raise LabError(f"{path} is not a text file in UTF-8. Save it as UTF-8.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path to fill, which replaces `path` if the block ends without an error."""
    draft = path.parent / f".{path.name}.{os.getpid()}.draft"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def drafted(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Opens a file to write, which replaces `path` once it is whole.

    `durable` waits for the disk, so that even a power cut leaves the old content or the new.
    """
    with replacing(path) as draft, draft.open("wb") as file:
        yield file
        file.flush()
        if durable:
            os.fsync(file.fileno())


def write_whole(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """The file has either its old content or the new, whatever happens meanwhile."""
    with drafted(path, durable=durable) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def check_writable(folder: Path, option: str) -> None:
    """Refuses a folder that files could not be written to, without creating it."""
    nearest = next(
        place for place in (folder, *folder.absolute().parents) if os.path.lexists(place)
    )
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise LabError(
            f"Cannot write to {folder}: {error.strerror}. Choose another place with {option}."
        ) from error
