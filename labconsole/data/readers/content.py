"""A file's bytes, taken out of any compression or archive as they are read."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple, cast

import pyarrow as pa

from labconsole.data import limits
from labconsole.data.file_names import COMPRESSED_SUFFIXES, TABLE_SUFFIXES
from labconsole.data.table import listed, quoted
from labconsole.errors import LabError, suggest
from labconsole.text import size

_START_BYTES = 512
_BUFFER_BYTES = 1 << 16
_ZIP = b"PK\x03\x04", b"PK\x05\x06"
_WORKBOOKS = ".xlsx", ".xlsm"
_TAR = re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL)
_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.[^/]+$)")
_DOCUMENT = re.compile(
    r"(^|/)(read_?me|licen[cs]e|copying|citation|index$|description)[^/]*$", re.IGNORECASE
)
_DAMAGE = (
    *(EOFError, OSError, ValueError, NotImplementedError, pa.ArrowException),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)


class _Packing(NamedTuple):
    name: str
    unpack: Callable[[Any], Any]  # from one binary stream to another
    seeks: bool = False


_COMPRESSIONS = {
    rb"\x1f\x8b": _Packing("gzip", lambda stream: gzip.GzipFile(fileobj=stream)),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": _Packing("bzip2", bz2.BZ2File),
    rb"\xfd7zXZ\x00": _Packing("xz", lzma.LZMAFile),
    rb"\x28\xb5\x2f\xfd": _Packing("zstd", partial(pa.CompressedInputStream, compression="zstd")),
    rb"\x04\x22\x4d\x18": _Packing("lz4", partial(pa.CompressedInputStream, compression="lz4")),
}


@dataclass(frozen=True)
class Content:
    path: Path
    packings: tuple[_Packing, ...] = ()  # from the outside in
    member: str | None = None  # of an archive

    @property
    def packed_size(self) -> int:
        with _reading():
            return self.path.stat().st_size

    def notes(self) -> list[str]:
        if not self.packings:
            return []
        names = " and ".join(each.name for each in self.packings)
        return [f"{quoted(self.member)} from {names}" if self.member else names]

    def start(self) -> bytes:
        with self.open() as (stream, _):
            return stream.read(_START_BYTES)

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
        """The bytes, and a function that gives the share of the file read so far."""
        packed = self.packed_size
        with _reading(), ExitStack() as stack:
            stream: BinaryIO
            stream = raw = stack.enter_context(self.path.open("rb"))
            for packing in self.packings:
                source = _in_memory(stream) if packing.seeks and stream is not raw else stream
                with _unpacking(packing.name):
                    inner = stack.enter_context(packing.unpack(source))
                checked = _Unpacked(inner, packing.name, packed)
                stream = cast("BinaryIO", io.BufferedReader(checked, _BUFFER_BYTES))
            yield stream, lambda: min(1.0, max(1, raw.tell()) / max(1, packed))

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        with self.open() as (stream, _):
            yield _in_memory(stream) if self.packings else stream


def unwrap(path: Path, wanted: str | None = None) -> Content:
    """`wanted` chooses among the tables of an archive. A workbook is not taken for one."""
    content = Content(path)
    while found := _outer_packing(content, wanted):
        if len(content.packings) == limits.MAX_PACKINGS:
            raise LabError(
                f"It is packed more than the limit of {limits.MAX_PACKINGS} times. Unpack it first."
            )
        packing, member = found
        content = replace(
            content, packings=(*content.packings, packing), member=member or content.member
        )
    return content


def _outer_packing(content: Content, wanted: str | None) -> tuple[_Packing, str | None] | None:
    start = content.start()
    for signature, packing in _COMPRESSIONS.items():
        if re.match(signature, start):
            return packing, None
    if start.startswith(_ZIP):
        workbook = content.path.suffix.lower() in _WORKBOOKS
        with content.open_seekable() as file, _unpacking("workbook" if workbook else "zip"):
            names = [each.filename for each in zipfile.ZipFile(file).infolist() if each.file_size]
        if any(name.startswith("xl/workbook.xml") for name in names):
            return None
        if "mimetype" in names or "[Content_Types].xml" in names:
            raise LabError("It is a document, but no xlsx workbook. Save the table as CSV or xlsx.")
        member = _choose_member(names, wanted)
        return _Packing("zip", partial(_zip_member, member), seeks=True), member
    if _TAR.match(start):
        with content.open() as (file, _), _unpacking("tar"), tarfile.open(None, "r|", file) as tar:
            entries = islice(tar, limits.MAX_ARCHIVE_MEMBERS + 1)
            names = [each.name if each.isfile() and each.size else "" for each in entries]
        member = _choose_member(names, wanted)
        return _Packing("tar", partial(_tar_member, member)), member
    return None


def _choose_member(names: list[str], wanted: str | None) -> str:
    if len(names) > limits.MAX_ARCHIVE_MEMBERS:
        raise LabError(
            f"The archive's files are over the limit of {limits.MAX_ARCHIVE_MEMBERS:,}. Unpack it."
        )
    files = [name for name in names if name and not _HIDDEN.search(name)]
    tables = _likely_tables(files)
    for among, spellings in product((tables, files), (_whole_name, _short_names)):
        matches = [name for name in among if wanted and wanted.casefold() in spellings(name)]
        if len(matches) == 1 and (among is tables or not _is_one_workbook(tables)):
            return matches[0]
    if not tables:
        raise LabError("The archive holds no table. Check the file.")
    if len(tables) == 1:
        return tables[0]
    if wanted is None:
        raise LabError(
            f"The archive holds several tables: {listed(tables, 10)}. "
            "Name one with --sheet, or unpack it."
        )
    raise LabError(f"The archive has no one file {quoted(wanted)}. {suggest(wanted, tables)}")


def _likely_tables(files: list[str]) -> list[str]:
    """A .txt file is as often a note as a table, and many tables have no suffix."""
    sure = {name for name in files if _has_table_suffix(name) and not name.lower().endswith(".txt")}
    others = [name for name in files if name in sure or not _DOCUMENT.search(name)]
    tables = [
        name
        for name in others
        if _has_table_suffix(name) or not (sure or PurePosixPath(name).suffix)
    ]
    return tables or others


def _is_one_workbook(tables: list[str]) -> bool:
    """If so, --sheet names one of its sheets."""
    return len(tables) == 1 and tables[0].lower().endswith(_WORKBOOKS)


def _whole_name(name: str) -> Iterable[str]:
    return [name.casefold()]


def _short_names(name: str) -> Iterable[str]:
    path = PurePosixPath(name.casefold())
    return path.name, path.stem


def _has_table_suffix(name: str) -> bool:
    name = name.lower()
    if name.endswith(COMPRESSED_SUFFIXES):
        name = name.rpartition(".")[0]
    return name.endswith((*TABLE_SUFFIXES, ".test", ".train"))


def _zip_member(name: str, stream: BinaryIO) -> Any:
    try:
        return zipfile.ZipFile(stream).open(name)
    except RuntimeError:  # NotImplementedError too
        raise LabError(
            "The zip file has a password, or a rare kind of compression. Unpack it first."
        ) from None


def _tar_member(name: str, stream: BinaryIO) -> Any:
    tar = tarfile.open(None, "r|", stream)  # noqa: SIM115 - its member outlives this call
    return tar.extractfile(next(each for each in tar if each.name == name and each.isfile()))


def _in_memory(stream: BinaryIO) -> BinaryIO:
    held = io.BytesIO()
    while block := stream.read(_BUFFER_BYTES):
        held.write(block)
        if held.tell() > limits.MAX_HELD_BYTES:
            raise LabError(
                f"It unpacks to over the limit of {size(limits.MAX_HELD_BYTES)}. Unpack it first."
            )
    held.seek(0)
    return held


class _Unpacked(io.RawIOBase):
    """Counts what comes out against the limits, and words the errors of unpacking."""

    def __init__(self, stream: Any, kind: str, packed: int) -> None:
        self._stream, self._kind, self._packed = stream, kind, packed
        self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _unpacking(self._kind):
            block = self._stream.read(len(buffer))
        self._count += len(block)
        limits.check_unpacked(self._count, self._packed)
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def _unpacking(kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except _DAMAGE as error:
        name = kind if kind == "workbook" else f"{kind} file"
        raise LabError(f"The {name} is cut off or damaged. Copy or save it again.") from error


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabError(f"Cannot read it: {error.strerror}. Check its permissions.") from None
