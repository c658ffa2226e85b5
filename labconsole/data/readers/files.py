"""Chooses a file's reader by what the file holds, since names often mislead."""

import re
from pathlib import Path

from labconsole.data.options import DataOptions
from labconsole.data.readers.arff import is_arff, open_arff
from labconsole.data.readers.content import Content, unwrap
from labconsole.data.readers.delimited import open_delimited
from labconsole.data.readers.json_lines import is_json_lines, open_json_lines
from labconsole.data.readers.libsvm import is_libsvm, open_libsvm
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Progress, Table
from labconsole.errors import LabError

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


def open_file(path: Path, options: DataOptions, progress: Progress) -> Table:
    if path.is_dir():
        from labconsole.data.readers.parquet import open_parquet_folder

        return open_parquet_folder(path, progress)
    content = unwrap(path, options.sheet)
    table = open_binary(content, options, progress)
    table = table or open_text(TextFile(content, options.encoding, progress), options)
    table.notes += content.notes()
    return table


def open_binary(content: Content, options: DataOptions, progress: Progress) -> Table | None:
    """None if it is not of a binary format."""
    start = content.start()
    if not start:
        raise LabError("The file is empty. Copy or save it again.")
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise LabError(f"It is {kind}. {_SAVE_AGAIN}")
    if start.startswith(b"PAR1\x15") or content.path.suffix.lower() in (".parquet", ".pq"):
        from labconsole.data.readers.parquet import open_parquet

        return open_parquet(content, progress)
    if start.startswith(_FEATHER) and b"\0" in start:
        from labconsole.data.readers.feather import open_feather

        return open_feather(content)
    if start.startswith(b"PK\x03\x04"):
        from labconsole.data.readers.workbook import open_workbook

        return open_workbook(content, options, progress)
    return None


def open_text(text: TextFile, options: DataOptions) -> Table:
    if is_arff(text.start):
        return open_arff(text)
    if is_json_lines(text.start):
        return open_json_lines(text)
    if re.match(r'\s*(<\?xml|<!doctype|<html|\[\s*[{\[]|\{\s*")', text.start, re.IGNORECASE):
        raise LabError(
            f"It holds a web page, XML or JSON, not rows of cells or JSON lines. {_SAVE_AGAIN}"
        )
    if is_libsvm(text.start):
        return open_libsvm(text)
    return open_delimited(text, options)
