"""Small text files that users keep, read and written with errors in plain words."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from labconsole.errors import LabError


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except FileNotFoundError:
        raise LabError(f"There is no file {path}. Check the name.") from None
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError:
        raise LabError(f"{path} is not a text file in UTF-8. Save it as UTF-8.") from None


def write_whole(path: Path, content: str | bytes) -> None:
    """The file has either its old content or the new, whatever happens meanwhile."""
    draft = path.parent / f".{path.name}.{os.getpid()}.draft"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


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
