"""Reads small text files and writes files whole, with errors in plain words."""

import fcntl
import json
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

from labconsole.errors import LabError

_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]

_sources: ContextVar[tuple[Path, ...]] = ContextVar("sources", default=())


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


def keep_as_private(path: Path, *sources: Path) -> None:
    """Take from `path` the access of those who cannot read its sources. It is never opened."""
    with suppress(OSError):  # Some file systems have no modes.
        made, allowed = path.stat(), 0o777
        for source in filter(os.path.exists, map(Path.resolve, sources)):
            # A closed folder hides a file too, unless it hides both.
            folders = set(source.parents) - set(path.resolve().parents)
            parts = source.rglob("*.parquet") if source.is_dir() else ()
            for place in (source, *parts, *folders):
                status = place.stat()
                others = stat.S_IXOTH if place.is_dir() else stat.S_IROTH
                group = others << 3 if status.st_gid == made.st_gid else others
                if not status.st_mode & group:
                    allowed &= ~stat.S_IRWXG
                if not status.st_mode & others:
                    allowed &= ~stat.S_IRWXO
        if made.st_mode & 0o777 & ~allowed:
            path.chmod(made.st_mode & allowed)


@contextmanager
def made_from(*sources: str | Path | None) -> Iterator[None]:
    """What `replacing` writes in this block is no more widely readable than these files."""
    token = _sources.set(tuple(Path(name).expanduser().absolute() for name in sources if name))
    try:
        yield
    finally:
        _sources.reset(token)


def restrict(path: Path) -> None:
    """Apply `made_from` to a file that is written in another way."""
    keep_as_private(path, *_sources.get())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path to fill, which replaces `path` if the block ends without an error."""
    draft = path.parent / f".{path.name}.{os.getpid()}.draft"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        keep_as_private(draft, path, *_sources.get())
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


def try_lock(file: IO[Any], *, shared: bool = False) -> bool:
    """Lock the file until it is closed. Return False at once if another holds its lock."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def state_folder(name: str) -> Path:
    """Return a folder of the user's state that nobody else can enter. It is made if it can be."""
    from platformdirs import user_state_path

    folder = user_state_path("labconsole") / name
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@dataclass(frozen=True)
class StateFile:
    """This JSON file in the user's state folder holds one table of entries, under `table`."""

    name: str
    table: str
    version: int = 1

    @property
    def path(self) -> Path:
        from platformdirs import user_state_path

        return user_state_path("labconsole") / self.name

    def entries(self) -> dict[str, object]:
        return self._read() or {}

    def store(self, key: str, value: object) -> None:
        entries = self._read()
        if entries is None:
            raise LabError(f"{self.path} is from a later labconsole. Upgrade, or delete the file.")
        content = {"format": self.version, self.table: entries | {key: value}}
        write_whole(self.path, json.dumps(content, indent=2))

    def _read(self) -> dict[str, object] | None:
        """Return {} if the file is missing or damaged, and None if its format is a later one."""
        try:
            stored = json.loads(self.path.read_text(encoding="utf-8"))
            return None if stored["format"] > self.version else dict(stored[self.table])
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            return {}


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
