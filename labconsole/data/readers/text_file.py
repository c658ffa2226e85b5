"""Reads a text file in blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator

from labconsole.data import limits
from labconsole.data.readers.content import Content
from labconsole.errors import LabError
from labconsole.files import detect_encoding
from labconsole.notices.base import Notice
from labconsole.notices.reading import NotUtf8
from labconsole.progress import Progress
from labconsole.text import size

_BLOCK_BYTES = 1 << 20


class TextFile:
    def __init__(self, content: Content, encoding: str | None, progress: Progress) -> None:
        self.content, self.encoding = content, encoding
        self._given, self._progress = encoding is not None, progress
        self.start = next(self.blocks(), (0, ""))[1]
        if "\0" in self.start:
            raise self._not_text("It has NUL bytes, so it")

    def warnings(self) -> list[Notice]:
        return [NotUtf8()] if self.encoding == "cp1252" and not self._given else []

    def blocks(self, skip: int = 0, scale: int = 1) -> Iterator[tuple[int, str]]:
        """Yields the text after line `skip`, with the number of lines before each block."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder, rest, lines, blank = None, "", 0, 0
        with self.content.open() as stream:
            while (raw := stream.read(scale * _BLOCK_BYTES)) or rest:
                for _ in range(100):  # A block should not end within a character.
                    raw += stream.read(0 if raw[-1:].isascii() else 4)
                if not self.encoding and (not raw.isascii() or b"\0" in raw):
                    self.encoding = detect_encoding(raw) or "utf-8"
                if self.encoding and not decoder:
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                try:
                    text = newlines.decode(decoder.decode(raw) if decoder else raw.decode())
                except UnicodeError as error:
                    line = lines + raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
                    raise self._not_text(f"Line {line:,}") from None
                text = rest + (text if raw else "\n")
                end = text.rfind("\n") + 1
                block, rest = text[:end].lstrip("\ufeff"), text[end:]
                if len(rest) > limits.MAX_LINE_BYTES:
                    raise LabError(
                        "A line never ends: it is over the limit of "
                        f"{size(limits.MAX_LINE_BYTES)}. Save one row a line."
                    )
                before, lines = lines, lines + block.count("\n")
                filled = len(block.rstrip(' \t\n,;|"'))
                if (empty := block.count("\n", filled)) > 1_000:  # They are not worth parsing.
                    limits.check_skipped(blank := blank + empty)
                    block = block[: block.index("\n", filled) + 1]
                if lines > max(before, skip):
                    yield max(before, skip), block.split("\n", max(0, skip - before))[-1] or "\n"
                    self._progress(f"Reading {self.content.path.name}", self.content.share_read())

    def lines(self, skip: int = 0) -> Iterator[str]:
        for _, block in self.blocks(skip):
            yield from io.StringIO(block)

    def _not_text(self, where: str) -> LabError:
        return LabError(
            f"{where} is not text in {self.encoding}. "
            "Give the file's --encoding, or save the table as CSV in UTF-8."
        )
