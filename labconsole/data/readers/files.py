"""Chooses a file's reader by what the file holds, since names often mislead."""

import re
from pathlib import Path

from labconsole.data.options import DataOptions
from labconsole.data.table import Progress, Table
from labconsole.errors import LabError

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "a database",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh9": "compressed with bzip2",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"version https://git-lfs": "a Git LFS pointer to the data",
}
SAVE_AGAIN = "Save the table as CSV, Parquet, ARFF or xlsx."


def open_file(path: Path, options: DataOptions, progress: Progress) -> Table:
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise LabError(f"Cannot read it: {error.strerror}. Check its permissions.") from None
    if not start:
        raise LabError("The file is empty. Copy or save it again.")
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise LabError(f"It is {kind}. {SAVE_AGAIN}")
    if start.startswith(b"PAR1\x15") or path.suffix.lower() in (".parquet", ".pq"):
        from labconsole.data.readers.parquet import open_parquet

        return open_parquet(path, progress)
    if start.startswith(b"PK\x03\x04"):
        from labconsole.data.readers.workbook import open_workbook

        return open_workbook(path, options, progress)

    from labconsole.data.readers.text_file import TextFile

    text = TextFile(path, options.encoding, progress)
    if re.match(r"(\s*+%[^\r\n]*+)*+\s*+@(relation|attribute)\s", text.start, re.IGNORECASE):
        from labconsole.data.readers.arff import open_arff

        return open_arff(text)
    if re.match(r'\s*(<\?xml|<!doctype|<html|\[\s*[{\[]|\{\s*")', text.start, re.IGNORECASE):
        raise LabError(f"It holds a web page, XML or JSON, not rows of cells. {SAVE_AGAIN}")
    from labconsole.data.readers.delimited import open_delimited

    return open_delimited(text, options)
