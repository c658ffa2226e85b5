"""Reads LIBSVM and SVMlight: a label and then index:value pairs, with zeros left out."""

import io
import re
from collections.abc import Mapping
from itertools import filterfalse, islice, pairwise

import numpy as np

from labconsole.data import limits
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table, numbers
from labconsole.errors import LabError
from labconsole.text import quoted

_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++|nan|inf)(?:e[+-]?\d++)?"
_PAIRS = rf"(?:\s++qid:\d++)?(?P<pairs>(?:\s++\d{{1,9}}:{_NUMBER})*+)"
_ROW = re.compile(_NUMBER + _PAIRS, re.IGNORECASE)
_ROW_OF_ANY_LABEL = re.compile(r"\S++" + _PAIRS, re.IGNORECASE)
_ALL_ZEROS = re.compile(_NUMBER)  # such a row is its label alone, and says nothing of the format
_TIME_OF_DAY = re.compile(r"\s+[0-2]\d:[0-5]\d")
_SNIFFED_LINES = 30


def is_libsvm(start: str) -> bool:
    filled = filter(None, map(_without_comment, io.StringIO(start)))
    rows = list(islice(filterfalse(_ALL_ZEROS.fullmatch, filled), _SNIFFED_LINES))
    matched = [match["pairs"] for row in rows if (match := _ROW_OF_ANY_LABEL.fullmatch(row))]
    pairs = list(filter(None, matched))
    is_clock = all(map(_TIME_OF_DAY.fullmatch, pairs))
    return bool(pairs) and not is_clock and 2 * len(matched) > len(rows)


class LibsvmTable(Table):
    """Reads every row at once, since any of them may bring a higher index."""

    def __init__(self, text: TextFile) -> None:
        from scipy import sparse
        from sklearn.datasets import load_svmlight_file

        blocks, self._labels = [], []
        for before, block in text.blocks(scale=4):
            try:
                x, y = load_svmlight_file(io.BytesIO(block.encode()), zero_based=True)
            except (ValueError, OverflowError):
                raise _refusal(block.split("\n"), before) from None
            blocks.append(x)
            self._labels.append(y)
            width = max(x.shape[1] for x in blocks)
            limits.check_stored_cells(sum(map(len, self._labels)), width, text.content.size)
        for x in blocks:
            x.resize(x.shape[0], width)
        self._matrix = sparse.vstack(blocks).tocsc()
        indices = range(0 if self._matrix.indptr[1] else 1, width)  # Most files count from 1.
        super().__init__([*map(str, indices), "label"], "label", sparse=True, notes=["LIBSVM"])

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        return {
            at: numbers(np.concatenate(self._labels))
            if self.names[at] == self.target
            else numbers(self._matrix[:, int(self.names[at])].toarray().ravel())
            for at in roles
        }


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _refusal(lines: list[str], done: int) -> LabError:
    """scikit-learn does not say which line it could not read."""
    for number, line in enumerate(map(_without_comment, lines), done + 1):
        row = _ROW.fullmatch(line)
        indices = [int(pair.split(":")[0]) for pair in row["pairs"].split()] if row else []
        if line and (not row or any(a >= b for a, b in pairwise(indices))):
            return LabError(
                f"Line {number:,} ({quoted(line)}) is not a LIBSVM row. "
                "Write one number as its label, and then index:value pairs by rising index."
            )
    return LabError("It starts as a LIBSVM file, but cannot be read as one. Save it as CSV.")
