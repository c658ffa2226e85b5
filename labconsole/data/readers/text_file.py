"""A text file's characters, whatever its encoding and line ends."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO

from labconsole.data import limits
from labconsole.data.readers.content import Content
from labconsole.data.table import Progress
from labconsole.errors import LabError
from labconsole.text import size

_START_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 20
_FILLERS = ' \t\r\n,;|"'  # all that a blank row is made of
_SURELY_TOO_MANY = 1.5  # times the limit of cells, by an estimate from the part read so far
_FALLBACK = "cp1252"
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class TextFile:
    def __init__(self, content: Content, encoding: str | None, progress: Progress) -> None:
        self.content = content
        self.warnings: list[str] = []
        self._progress = progress
        with content.open() as (stream, _):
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

    def survey(self, columns: int, header_lines: int = 0) -> int:
        """One quick pass before any cell is kept: is it too large, and does it all decode?

        It returns about how many rows there are.
        """
        try:
            return self._survey(columns, header_lines)
        except _Undecodable:
            if not self._may_fall_back:
                raise
            self._may_fall_back = False
            self._fall_back()
            return self._survey(columns, header_lines)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Lines end in a line feed. Reading far reports progress."""
        utf8 = codecs.lookup(self.encoding).name == "utf-8"
        with self.content.open() as (stream, self._share_read):
            # `survey` has refused what does not decode; before it, only a sample is read.
            lines = io.BufferedReader(_ShortLines(stream))
            yield io.TextIOWrapper(lines, "utf-8-sig" if utf8 else self.encoding, "replace")

    def report_progress(self) -> None:
        self._progress(f"Reading {self.content.path.name}", self._share_read())

    def _survey(self, columns: int, header_lines: int) -> int:
        decoder = self._decoder()
        lines = blank = rows = 0
        with self.content.open() as (stream, share_read):
            while block := stream.read(_BLOCK_BYTES):
                text = self._decode(decoder, block, lines)
                found = text.count("\n") or text.count("\r")
                lines += found
                if not text.strip(_FILLERS):
                    blank += found
                    limits.check_skipped(blank)
                    continue
                # Going by the part read so far refuses a huge file without reading it all.
                rows = max(0, lines - blank - header_lines)
                expected = int(rows / share_read())
                far_over = expected * columns > _SURELY_TOO_MANY * limits.MAX_CELLS
                limits.check_cells(expected if far_over else rows, columns)
                self._progress(f"Checking {self.content.path.name}", share_read())
        return rows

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


class _ShortLines(io.RawIOBase):
    """Refuses a line that is too long before it is all in memory."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._since_line_end = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read(min(len(buffer), _BLOCK_BYTES))
        ends_a_line = b"\n" in block or b"\r" in block
        self._since_line_end = 0 if ends_a_line else self._since_line_end + len(block)
        if self._since_line_end > limits.MAX_LINE_BYTES:
            raise LabError(
                f"A line never ends: it is over the limit of {size(limits.MAX_LINE_BYTES)}. "
                "Save one row a line."
            )
        buffer[: len(block)] = block
        return len(block)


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
