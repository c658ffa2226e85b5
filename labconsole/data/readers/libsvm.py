"""LIBSVM and SVMlight: a label and then index:value pairs, with zeros left out."""

import io
import re
from collections.abc import Mapping
from itertools import filterfalse, islice, pairwise

import numpy as np

from labconsole.data import limits
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table, numbers, quoted
from labconsole.errors import LabError

_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++|nan|inf)(?:e[+-]?\d++)?"
_PAIRS = rf"(?:\s++qid:\d++)?(?P<pairs>(?:\s++\d{{1,9}}:{_NUMBER})*+)"
_ROW = re.compile(_NUMBER + _PAIRS, re.IGNORECASE)
_ROW_OF_ANY_LABEL = re.compile(r"\S++" + _PAIRS, re.IGNORECASE)
_ALL_ZEROS = re.compile(_NUMBER)  # such a row is its label alone, and says nothing of the format
_TIME_OF_DAY = re.compile(r"\s+[0-2]\d:[0-5]\d")
_SNIFFED_LINES = 30
_LINES_AT_ONCE = 20_000
_TARGET = "label"


def is_libsvm(start: str) -> bool:
    lines = start.splitlines()
    filled = filter(None, map(_without_comment, lines[:-1] or lines))
    rows = list(islice(filterfalse(_ALL_ZEROS.fullmatch, filled), _SNIFFED_LINES))
    found = [match["pairs"] for row in rows if (match := _ROW_OF_ANY_LABEL.fullmatch(row))]
    pairs = [each for each in found if each]
    is_clock = all(_TIME_OF_DAY.fullmatch(each) for each in pairs)
    return bool(pairs) and not is_clock and 2 * len(found) > len(rows)


def open_libsvm(text: TextFile) -> Table:
    """It reads every row at once, since any of them may bring a higher index."""
    from scipy import sparse
    from sklearn.datasets import load_svmlight_file

    text.survey(1)
    blocks, labels, done = [], [], 0
    with text.open() as file:
        while lines := list(islice(file, _LINES_AT_ONCE)):
            try:
                x, y = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
            except (ValueError, OverflowError):
                raise _refusal(lines, done) from None
            blocks.append(x)
            labels.append(y)
            done += len(lines)
            width = max(block.shape[1] for block in blocks)
            limits.check_stored_cells(sum(map(len, labels)), width, text.content.packed_size)
            text.report_progress()
    for block in blocks:
        block.resize(block.shape[0], width)
    matrix = sparse.vstack(blocks).tocsc()
    indices = range(0 if matrix.indptr[1] else 1, width)  # most files count from 1

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        return {
            at: numbers(matrix[:, indices[at]].toarray().ravel())
            if at < len(indices)
            else numbers(np.concatenate(labels))
            for at in roles
        }

    names = [*map(str, indices), _TARGET]
    return Table(names, read, target=_TARGET, sparse=True, notes=["LIBSVM"], warnings=text.warnings)


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _refusal(lines: list[str], done: int) -> LabError:
    """scikit-learn does not say which line it could not read."""
    for number, line in enumerate(map(_without_comment, lines), done + 1):
        found = _ROW.fullmatch(line)
        indices = [int(pair.split(":")[0]) for pair in found["pairs"].split()] if found else []
        if line and (not found or any(a >= b for a, b in pairwise(indices))):
            return LabError(
                f"Line {number:,} ({quoted(line)}) is not a LIBSVM row. "
                "Write one number as its label, and then index:value pairs by rising index."
            )
    return LabError("It starts as a LIBSVM file, but cannot be read as one. Save it as CSV.")
