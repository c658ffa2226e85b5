"""Chooses a file's reader by what the file holds, since names often mislead."""

import re
from pathlib import Path

from labconsole.data.options import DataOptions
from labconsole.data.readers.arff import ArffTable, is_arff
from labconsole.data.readers.arrow import FeatherTable
from labconsole.data.readers.content import Content
from labconsole.data.readers.delimited import DelimitedTable
from labconsole.data.readers.folder import open_folder
from labconsole.data.readers.json_lines import JsonTable, is_json_lines
from labconsole.data.readers.libsvm import LibsvmTable, is_libsvm
from labconsole.data.readers.parquet import ParquetTable
from labconsole.data.readers.text_file import TextFile
from labconsole.data.readers.workbook import SheetTable
from labconsole.data.table import Table
from labconsole.errors import LabError
from labconsole.progress import Progress

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    b"MATLAB 5": "a MATLAB file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"SQLite format": "a database",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!\x1a": "a RAR archive",
    b"\x1f\x9d": "compressed with Unix compress",
    b"version https://git-lfs": "a Git LFS pointer to the data",
}
_FEATHER = b"ARROW1", b"FEA1", b"\xff\xff\xff\xff"  # the last is Arrow's stream format
_SAVE_AGAIN = "Save the table as CSV, Parquet, ARFF or xlsx."


def open_file(
    path: Path, options: DataOptions, progress: Progress, like: Table | None = None
) -> Table:
    """`like` is the file before this one in a folder."""
    if path.is_dir():
        return open_folder(
            path, options, progress, lambda p, like: open_file(p, options, lambda *_: None, like)
        )
    content = Content(path, options.sheet)
    table = open_binary(content, options, progress)
    if table is None:
        text = TextFile(content, options.encoding, progress)
        table = like.for_another(text) if isinstance(like, DelimitedTable) else None
        table = table or open_text(text, options)
    table.notes += content.notes
    return table


def open_binary(content: Content, options: DataOptions, progress: Progress) -> Table | None:
    """Returns None for a text file."""
    start = content.start
    if not start:
        raise LabError("The file is empty. Copy or save it again.")
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise LabError(f"It is {kind}. {_SAVE_AGAIN}")
    if start.startswith(b"PAR1\x15") or content.path.suffix.lower() in (".parquet", ".pq"):
        return ParquetTable(content, progress)
    if start.startswith(_FEATHER) and b"\0" in start:
        return FeatherTable(content)
    if start.startswith(b"PK\x03\x04"):
        return SheetTable(content, options, progress)
    return None


def open_text(text: TextFile, options: DataOptions) -> Table:
    if is_arff(text.start):
        return ArffTable(text)
    if is_json_lines(text.start):
        return JsonTable(text)
    if re.match(r'\s*(<\?xml|<!doctype|<html|\[\s*[{\[]|\{\s*")', text.start, re.IGNORECASE):
        raise LabError(
            f"It holds a web page, XML or JSON, not rows of cells or JSON lines. {_SAVE_AGAIN}"
        )
    if is_libsvm(text.start):
        return LibsvmTable(text)
    return DelimitedTable(text, options)
