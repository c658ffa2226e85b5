"""A text file's characters, whatever its encoding, line ends and compression."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from labconsole.data import limits
from labconsole.data.table import Progress
from labconsole.errors import LabError

_START_BYTES = 1 << 20
_BLOCK_BYTES = 4 << 20
_LONGEST_LINE = 32 << 20
_FALLBACK = "cp1252"
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class TextFile:
    def __init__(self, path: Path, encoding: str | None, progress: Progress) -> None:
        self.path = path
        self.warnings: list[str] = []
        self._progress = progress
        with self._bytes() as (stream, _):
            start = stream.read(_START_BYTES)
        self._may_fall_back = encoding is None and start.isascii()
        self.encoding = encoding or _guess_encoding(start)
        if encoding is None and self.encoding == _FALLBACK:
            self._fall_back()
        self.start = self._decode(self._decoder(), start, 0).lstrip("\ufeff")
        if "\0" in self.start:
            raise LabError(
                f"It is not text in {self.encoding}. "
                "Give its --encoding, or save the table as CSV, Parquet, ARFF or xlsx."
            )

    def survey(self, columns: int, header_lines: int = 0) -> None:
        """One quick pass before any cell is kept: is it too large, and does it all decode?"""
        try:
            self._survey(columns, header_lines)
        except _Undecodable:
            if not self._may_fall_back:
                raise
            self._may_fall_back = False
            self._fall_back()
            self._survey(columns, header_lines)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Lines end in a line feed. Reading far reports progress."""
        utf8 = codecs.lookup(self.encoding).name == "utf-8"
        with self._bytes() as (stream, self._raw):
            # `survey` has refused what does not decode; before it, only a sample is read.
            yield io.TextIOWrapper(stream, "utf-8-sig" if utf8 else self.encoding, "replace")

    def report_progress(self) -> None:
        self._progress(f"Reading {self.path.name}", self._share_read(self._raw))

    def _survey(self, columns: int, header_lines: int) -> None:
        decoder = self._decoder()
        lines = since_line_end = 0
        with self._bytes() as (stream, raw):
            while block := stream.read(_BLOCK_BYTES):
                text = self._decode(decoder, block, lines)
                found = text.count("\n") or text.count("\r")
                lines += found
                since_line_end = 0 if found else since_line_end + len(block)
                if since_line_end > _LONGEST_LINE:
                    raise LabError(f"Line {lines + 1:,} never ends. Save one row a line.")
                # Going by the part read so far refuses a huge file without reading it all.
                rows = max(0, lines - header_lines)
                expected = int(rows / self._share_read(raw))
                far_over = expected * columns > 1.5 * limits.MAX_CELLS
                limits.check_cells(expected if far_over else rows, columns)
                self._progress(f"Checking {self.path.name}", self._share_read(raw))

    def _share_read(self, raw: BinaryIO) -> float:
        return min(1.0, max(1, raw.tell()) / max(1, self._size))

    def _fall_back(self) -> None:
        self.encoding = _FALLBACK
        self.warnings.append(
            "It is not UTF-8, so it was read as Windows-1252. If names look wrong, give --encoding."
        )

    def _decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.encoding)()

    def _decode(self, decoder: codecs.IncrementalDecoder, block: bytes, lines: int) -> str:
        try:
            return decoder.decode(block)
        except UnicodeError as error:
            line = lines + block.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise _Undecodable(
                f"Line {line:,} is not text in {self.encoding}. "
                "Give the file's --encoding, or save it as UTF-8."
            ) from None

    @contextmanager
    def _bytes(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The content, and the file under it."""
        try:
            self._size = self.path.stat().st_size
            with self.path.open("rb") as raw:
                zipped = raw.peek(2).startswith(b"\x1f\x8b")
                yield cast("BinaryIO", gzip.GzipFile(fileobj=raw)) if zipped else raw, raw
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise LabError("The gzip file is cut off or damaged. Copy or save it again.") from None
        except OSError as error:
            raise LabError(f"Cannot read it: {error.strerror}. Check the file.") from None


class _Undecodable(LabError):
    pass


def _guess_encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    for zeros, encoding in ((start[1:400:2], "utf-16-le"), (start[0:400:2], "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2:
            return encoding
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return _FALLBACK
    return "utf-8"
