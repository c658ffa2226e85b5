"""Reads the types and roles in Orange's headers: two more rows, or names such as `cD#name`."""

import re
from typing import NamedTuple

from labconsole.data.readers.header import Record
from labconsole.data.table import Table

_DISCRETE = ("d", "discrete")
_TYPES = ("", "c", "continuous", "s", "string", "text", "t", "time", *_DISCRETE)
_TARGET_FLAGS = {"c", "class"}
_NO_FEATURE_FLAGS = {"m", "meta", "i", "ignore", "w", "weight"}
_PREFIXED = re.compile(r"(?=[^#])(?P<flag>[cmi]?)(?P<type>[CDTS]?)#(?P<name>.+)")


class OrangeColumn(NamedTuple):
    discrete: bool
    flags: set[str]


def split_header(sample: list[Record]) -> tuple[list[Record], list[OrangeColumn]] | None:
    """Returns the sample with a plain header, and the columns, if the header is Orange's."""
    if len(sample) < 4 or sample[0].line != 1:
        return None
    names, types, flags = ([cell.strip() for cell in record.cells] for record in sample[:3])
    prefixed = [_PREFIXED.fullmatch(name) for name in names]
    if 2 * sum(map(bool, prefixed)) > len(names):
        parts = [m.groups() if m else ("", "", n) for m, n in zip(prefixed, names, strict=True)]
        plain = [name for _, _, name in parts]
        columns = [OrangeColumn(kind == "D", {flag}) for flag, kind, _ in parts]
        return [Record(1, plain), *sample[1:]], columns

    has_flags = sample[2].line == 3  # a blank row is not in the sample
    flag_sets = [{word for word in cell.split() if "=" not in word} for cell in flags if has_flags]
    listed_values = [" " in cell for cell in types]
    is_orange = (
        sample[1].line == 2
        and all(kind in _TYPES or listed for kind, listed in zip(types, listed_values, strict=True))
        and any(kind in _TYPES[1:] for kind in types)
        and all(roles <= _TARGET_FLAGS | _NO_FEATURE_FLAGS for roles in flag_sets)
        # Rows of single letters could be data, unless those below them are unlike them.
        and not all(cell.strip().isalpha() and len(cell.strip()) == 1 for cell in sample[3].cells)
    )
    if not is_orange:
        return None
    flag_sets += [set() for _ in types]
    columns = [
        OrangeColumn(kind in _DISCRETE or listed, roles)
        for kind, listed, roles in zip(types, listed_values, flag_sets, strict=False)
    ]
    return [sample[0], *sample[2 + has_flags :]], columns


def apply_header(table: Table, columns: list[OrangeColumn]) -> None:
    named = list(zip(table.names, columns, strict=False))
    targets = [name for name, column in named if column.flags & _TARGET_FLAGS]
    table.target = targets[0] if targets else None
    ignored = [name for name, column in named if column.flags & _NO_FEATURE_FLAGS]
    table.ignored = frozenset([*ignored, *targets[1:]])
    table.categorical = frozenset(name for name, column in named if column.discrete)
    table.notes.append("Orange's types and roles")
