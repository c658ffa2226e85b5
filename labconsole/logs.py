"""A command's log holds what models and the sampler print, and much more with `--debug`."""

import ctypes
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

DEBUG_VARIABLE = "LABCONSOLE_DEBUG"
PATH_VARIABLE = "LABCONSOLE_LOG"

_KEPT_LOGS = 50
_MOST_BYTES = 100_000_000
_FULL = b"\nThe log is full, and later output is dropped.\n"

_logger = logging.getLogger("labconsole")
_handler: logging.FileHandler | None = None
_users_stderr: TextIO | None = None
_size_limit = 0


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from labconsole.privacy.masking import masked_text

        return masked_text(super().format(record))


def log_path() -> Path | None:
    """Return the file to append to, or None where labconsole is used as a library."""
    return Path(_handler.baseFilename) if _handler else None


def debugging() -> bool:
    return _logger.level == logging.DEBUG


def start_log(*, debug: bool = False) -> None:
    """Open the log once. If there is nowhere to write, there is no log."""
    global _handler, _size_limit
    if debug:
        _logger.setLevel(logging.DEBUG)
    for path in () if _handler else _places():
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
            _size_limit = max(path.stat().st_size, _MOST_BYTES)
            _handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
            _handler.setFormatter(_MaskingFormatter("%(asctime)s %(name)s: %(message)s"))
            _logger.addHandler(_handler)
            return


def end_log() -> Path | None:
    """Return the log's path if it holds anything, and remove an empty log."""
    global _handler
    path, handler, _handler = log_path(), _handler, None
    _logger.setLevel(logging.NOTSET)
    if not (path and handler):
        return None
    _logger.removeHandler(handler)
    with suppress(OSError):
        handler.close()
        if path.stat().st_size:
            return path
        if path.is_file() and not os.environ.get(PATH_VARIABLE):
            path.unlink()
    return None


def limit_log() -> None:
    """A model that prints without end must not fill the disk that the session is on.

    Only what this command wrote past the limit is cut, since the file may be the user's own.
    """
    with suppress(OSError):
        if (path := log_path()) and path.stat().st_size > _size_limit + len(_FULL):
            os.truncate(path, _size_limit)
            with path.open("ab") as log:
                log.write(_FULL)


def users_stderr() -> TextIO | None:
    """Return the stream for labconsole's messages, even in `output_to_log`. None if closed."""
    return _users_stderr or sys.stderr


@contextmanager
def output_to_log() -> Iterator[None]:
    """Sends whatever is printed to the log, by Python or straight to descriptors 1 and 2."""
    global _users_stderr
    start_log()
    with ExitStack() as undo:
        undo.callback(globals().__setitem__, "_users_stderr", _users_stderr)
        _users_stderr = _users_stderr or _own_copy(sys.stderr, undo)
        log = _text_stream(
            os.open(log_path() or os.devnull, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        )
        undo.callback(_close, log)
        _flush_all()
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            saved = os.dup(descriptor)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, descriptor)
            os.dup2(log.fileno(), descriptor)
            undo.callback(setattr, sys, name, getattr(sys, name))
            setattr(sys, name, _text_stream(descriptor, closefd=False))
        undo.callback(_flush_all)
        yield


def _places() -> Iterator[Path]:
    from platformdirs import user_log_path

    if wanted := os.environ.get(PATH_VARIABLE):
        yield Path(wanted).expanduser()
    name = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}.log"
    folder = user_log_path("labconsole")
    with suppress(OSError):
        for old in sorted(folder.glob("????-??-??_*.log"))[:-_KEPT_LOGS]:
            old.unlink()
    yield folder / name
    with suppress(OSError):
        yield Path(tempfile.mkdtemp(prefix="labconsole-")) / name


def _own_copy(stream: TextIO | None, undo: ExitStack) -> TextIO | None:
    """Open a stream to the same place that does not go through descriptor 2."""
    with suppress(OSError, ValueError):
        if stream and stream.fileno() == 2:
            stream = _text_stream(os.dup(2), encoding=stream.encoding)
            undo.callback(_close, stream)
    return stream


def _text_stream(descriptor: int, *, encoding: str = "utf-8", closefd: bool = True) -> TextIO:
    return open(descriptor, "w", 1, encoding, "backslashreplace", closefd=closefd)


def _close(stream: TextIO) -> None:
    with suppress(OSError):
        stream.close()


def _flush_all() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()  # type: ignore[union-attr]
    ctypes.CDLL(None).fflush(None)  # what C libraries have buffered
