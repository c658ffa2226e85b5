"""Takes a file's bytes out of any compression or archive as they are read."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from labconsole.data import limits
from labconsole.data.file_names import COMPRESSED_SUFFIXES, TABLE_SUFFIXES
from labconsole.errors import LabError, suggest
from labconsole.text import quoted, quoted_list

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", partial(pa.CompressedInputStream, compression="zstd")),
    "lz4": (rb"\x04\x22\x4d\x18", partial(pa.CompressedInputStream, compression="lz4")),
}
_WORKBOOKS = ".xlsx", ".xlsm"
_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.[^/]+$)")
_DOCUMENT = re.compile(r"(?i)(^|/)(read_?me|licen[cs]e|copying|citation|index$|description)[^/]*$")
_DAMAGE = (
    *(EOFError, OSError, ValueError, NotImplementedError, pa.ArrowException),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)


class Content:
    """The table in a file. `member` chooses among the tables of an archive."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path = path
        self._layers: list[tuple[str, Callable[[Any], Any]]] = []  # from the outside in
        while layer := self._next_layer(member):
            if len(self._layers) == limits.MAX_PACKINGS:
                raise LabError(
                    f"It is packed more than the limit of {limits.MAX_PACKINGS} times. "
                    "Unpack it first."
                )
            self._layers.append(layer)
        self.notes = [" in ".join(name for name, _ in self._layers[::-1])] if self._layers else []

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[Any]:
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.path.open("rb"))
                self._file, self.size = stream, self.path.stat().st_size
                for name, unpack in self._layers:
                    kind = name.split()[-1]
                    with _naming_damage(f"{kind} file"):
                        inner = stack.enter_context(unpack(stream))
                    stream = io.BufferedReader(_CountedStream(inner, kind, self.size), 1 << 16)
                yield _seekable(stream) if seekable else stream
        except OSError as error:
            raise LabError(f"Cannot read it: {error.strerror}. Check its permissions.") from None

    def share_read(self) -> float:
        """Returns how far the open stream has come through the file."""
        return min(1.0, max(1, self._file.tell()) / max(1, self.size))

    def _next_layer(self, wanted: str | None) -> tuple[str, Callable[[Any], Any]] | None:
        with self.open() as stream:
            self.start: bytes = stream.read(512)
        for name, (signature, unpack) in _COMPRESSIONS.items():
            if re.match(signature, self.start):
                return name, unpack
        if self.start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            kind = "workbook" if self.path.suffix.lower() in _WORKBOOKS else "zip file"
            with self.open(seekable=True) as file, _naming_damage(kind):
                names = [part.filename for part in zipfile.ZipFile(file).filelist if part.file_size]
            if any(name.startswith("xl/workbook.xml") for name in names):
                return None
            if "mimetype" in names or "[Content_Types].xml" in names:
                raise LabError("It is a document, but no workbook. Save the table as CSV or xlsx.")
            member = _choose_member(names, wanted)
            return f"{quoted(member)} from zip", partial(_zip_member, member)
        if re.match(rb"(?s).{257}ustar(\x0000|  \x00)", self.start):
            with self.open() as file, _naming_damage("tar file"), _tar(file) as tar:
                entries = islice(tar, limits.MAX_ARCHIVE_MEMBERS + 1)
                names = [entry.name if entry.isfile() and entry.size else "" for entry in entries]
            member = _choose_member(names, wanted)
            return f"{quoted(member)} from tar", partial(_tar_member, member)
        return None


def _choose_member(names: list[str], wanted: str | None) -> str:
    if len(names) > limits.MAX_ARCHIVE_MEMBERS:
        raise LabError(
            f"The archive's files are over the limit of {limits.MAX_ARCHIVE_MEMBERS:,}. Unpack it."
        )
    files = [name for name in names if name and not _HIDDEN.search(name)]
    # A .txt file is as often a note as a table, and many tables have no suffix.
    sure = {name for name in files if _has_table_suffix(name) and not name.lower().endswith(".txt")}
    others = [name for name in files if name in sure or not _DOCUMENT.search(name)]
    tables = [
        name for name in others if _has_table_suffix(name) or not (sure or Path(name).suffix)
    ] or others
    names_a_sheet = len(tables) == 1 and tables[0].lower().endswith(_WORKBOOKS)
    for among in (tables, files) if wanted and not names_a_sheet else ():
        paths = {name: PurePosixPath(name.casefold()) for name in among}
        key = str(wanted).casefold()
        matches = [name for name in among if name.casefold() == key]
        matches = matches or [name for name, path in paths.items() if key in (path.name, path.stem)]
        if len(matches) == 1:
            return matches[0]
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise LabError("The archive holds no table. Check the file.")
    if wanted:
        raise LabError(f"The archive has no one file {quoted(wanted)}. {suggest(wanted, tables)}")
    raise LabError(
        f"The archive holds several tables: {quoted_list(tables)}. "
        "Name one with --sheet, or unpack it."
    )


def _has_table_suffix(name: str) -> bool:
    name = name.lower()
    plain = name.rpartition(".")[0] if name.endswith(COMPRESSED_SUFFIXES) else name
    return plain.endswith((*TABLE_SUFFIXES, ".test", ".train"))


def _zip_member(name: str, stream: Any) -> Any:
    try:
        return zipfile.ZipFile(_seekable(stream)).open(name)
    except RuntimeError:
        raise LabError(
            "The zip file has a password, or a rare kind of compression. Unpack it first."
        ) from None


_tar = partial(tarfile.open, None, "r|")


def _tar_member(name: str, stream: Any) -> Any:
    tar = _tar(stream)
    return tar.extractfile(next(entry for entry in tar if entry.name == name and entry.isfile()))


def _seekable(stream: Any) -> Any:
    if stream.seekable():
        return stream
    stream.raw.most_bytes, held = limits.MAX_HELD_BYTES, io.BytesIO()
    shutil.copyfileobj(stream, held)
    held.seek(0)
    return held


class _CountedStream(io.RawIOBase):
    """Counts the unpacked bytes against the limits."""

    def __init__(self, stream: Any, kind: str, packed: int) -> None:
        self._stream, self._kind, self._packed, self._count = stream, kind, packed, 0
        self.most_bytes = limits.MAX_UNPACKED_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _naming_damage(f"{self._kind} file"):
            block = self._stream.read(len(buffer))
        self._count += len(block)
        limits.check_unpacked(self._count, self._packed, self.most_bytes)
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def _naming_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except _DAMAGE as error:
        raise LabError(f"The {kind} is cut off or damaged. Copy or save it again.") from error
