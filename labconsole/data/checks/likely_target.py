"""Finds a column that looks more like the target than the last one, which is the default."""

import re
from collections.abc import Mapping

import numpy as np

from labconsole.data.columns.roles import Roles
from labconsole.data.table import Categories, Column, Numbers, Role, Table, folded, unnamed

_TARGET_NAME = re.compile(
    r"(true |class |target )?(class|classes|label|labels|target|y|outcome|response|klasse|classe"
    r"|clase)( ?(name|id|label|variable))?"
)
# These are as often a feature, so they count only as the first column, where publishers put it.
_FIRST_TARGET_NAME = re.compile(r"diagnosis|species|survived|churn|category|type|letter|digit")
_MOST_CLASSES = 30
_SAMPLED_ROWS = 5_000


def likelier_target(table: Table, columns: Mapping[int, Column], roles: Roles) -> str | None:
    names = table.names
    if table.likely_target is not None:
        return table.likely_target if table.likely_target != names[roles.target] else None
    if _is_named_so(_TARGET_NAME, names[roles.target]):
        return None
    others = [at for at, role in roles.by_place.items() if role in (Role.FEATURE, Role.CATEGORY)]
    others = [place for place in others if place != roles.target]
    named = [place for place in others if _is_named_so(_TARGET_NAME, names[place])]
    named += [place for place in others[:2] if _is_named_so(_FIRST_TARGET_NAME, names[place])]
    for place in named:
        if _could_be_classes(columns[place]):
            return names[place]
    # Without names: classes first and then measurements, as in many UCI files.
    if others and names[others[0]] == unnamed(others[0]):
        first, last = columns[others[0]], columns[roles.target]
        only_numbers = all(isinstance(columns[place], Numbers) for place in others[1:])
        if only_numbers and isinstance(last, Numbers) and _could_be_classes(first):
            is_text = isinstance(first, Categories)
            if _distinct(last) > (2 if is_text else 2 * _distinct(first)) or _distinct(last) < 2:
                return names[others[0]]
    return None


def likelier_number(table: Table, columns: Mapping[int, Column], roles: Roles) -> str | None:
    """Finds a numeric column with a typical target's name, if the last column lacks one."""
    if _is_named_so(_TARGET_NAME, table.names[roles.target]):
        return None
    for place, role in roles.by_place.items():
        name = table.names[place]
        named_so = role is Role.FEATURE and _is_named_so(_TARGET_NAME, name)
        if named_so and isinstance(columns[place], Numbers):
            return name
    return None


def _is_named_so(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]+", " ", folded(name)).strip()))


def _could_be_classes(column: Column) -> bool:
    if isinstance(column, Numbers) and (np.nan_to_num(column.values[:_SAMPLED_ROWS]) % 1).any():
        return False
    return 2 <= _distinct(column) <= min(_MOST_CLASSES, len(column) / 2)


def _distinct(column: Column) -> int:
    return len(column.levels) if isinstance(column, Categories) else len(np.unique(column.values))
