"""A draft holds a table's columns and options while the open choices are being made."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns import targets
from labconsole.data.columns.roles import Roles, assign_roles, find_columns
from labconsole.data.decisions.target_signs import Signs, signs_of
from labconsole.data.options import DataOptions
from labconsole.data.table import Categories, Column, Numbers, Role, Table
from labconsole.text import words_of

ID_NAME = (
    r"(.* )?(id|uid|idx|index|key|no|nr|number|row)|(row|record|user|customer)(id|num)|id .*"
    r"|unnamed \d+|level 0|index level \d+"
)


class Draft(Table):
    """This table reads its source once, and then gives the columns as they were cleaned."""

    def __init__(self, source: Table, options: DataOptions) -> None:
        vars(self).update({field.name: getattr(source, field.name) for field in fields(Table)})
        self.options, self._source = options, source
        self.kept = find_columns(source.names, options.keep, "--keep")
        self.columns: dict[int, Column] = {}
        self.lines: list[str] = []  # Each tells the user of one decision.
        self.task_reason = ""
        self.replaced: dict[str, dict[str, str | None]] = {}  # A saved model does the same.
        self._read_as: dict[int, Role] = {}
        self._roles: Roles | None = None

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        # A float has too few digits for some times, so numbers are read again as times.
        wanted = {
            at: role
            for at, role in roles.items()
            if at not in self.columns
            or (
                role is Role.TIME is not self._read_as[at] and isinstance(self.columns[at], Numbers)
            )
        }
        if wanted:
            said = (self.notes[:], self.warnings[:]) if self.columns else None
            self.columns |= self._source.read(wanted)
            self._read_as |= wanted
            if said:
                self.notes[:], self.warnings[:] = said
        return {at: self.columns[at] for at in roles}

    @property
    def roles(self) -> Roles:
        if self._roles is None:
            self._roles = assign_roles(self, self.options)
        return self._roles

    def times(self) -> Column:
        return self.roles.times(self.names, self.columns)

    def features(self) -> dict[int, Column]:
        """Returns the features that neither --keep nor --categorical has settled."""
        return {
            at: self.columns[at]
            for at, role in self.roles.by_place.items()
            if role is Role.FEATURE and at not in self.kept
        }

    def signs(self, rows: NDArray[np.intp]) -> Signs:
        """Returns the tests of the targets in these rows, which have no gaps."""
        roles = self.roles
        name, column = self.names[roles.target], self.columns[roles.target].take(rows)
        insisted = roles.by_place[roles.target] is Role.CATEGORY
        choice = targets.choose(name, column, roles.task, insisted=insisted)
        return signs_of(targets.Target.of(name, targets.typed(column, choice), choice.reason))

    def decide(self, line: str, **options: Any) -> None:
        self.options, self._roles = replace(self.options, **options), None
        self.lines.append(line)

    def drop(self, line: str, names: list[str]) -> None:
        self.decide(line, drop=(*self.options.drop, *names))


def is_named(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, words_of(name)))


def as_floats(column: Column) -> NDArray[np.float64]:
    """Returns the numbers, or the codes of categories, with NaN for a gap."""
    if isinstance(column, Categories):
        return np.where(column.codes < 0, np.nan, column.codes)
    return column.values


def present_rows(column: Column) -> NDArray[np.intp]:
    return np.flatnonzero(~np.isnan(as_floats(column)))
