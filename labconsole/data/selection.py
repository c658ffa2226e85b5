"""From a table and the user's options to the labels, features and groups that are used."""

import hashlib
from dataclasses import dataclass

import numpy as np

from labconsole.data import checks, limits
from labconsole.data.options import DataOptions
from labconsole.data.segments import group_ranks
from labconsole.data.table import (
    Categories,
    Column,
    Indices,
    Numbers,
    Role,
    Table,
    as_categories,
    folded,
    listed,
    quoted,
)
from labconsole.errors import LabError, suggest
from labconsole.text import plural, printable


@dataclass(frozen=True, eq=False)
class Selection:
    target: str
    labels: Categories
    features: dict[str, Column]
    groups: Indices | None
    left_out: list[str]
    dropped_rows: int

    def fingerprint(self) -> str:
        """Ignores names and spellings, and digits beyond float32, which formats keep unequally."""
        digest = hashlib.sha256(f"{len(self.labels)} {len(self.features)}".encode())
        digest.update(self.labels.codes.astype("<i4").data)
        for column in self.features.values():
            if isinstance(column, Numbers):
                values = column.values.astype("<f4")
                values += 0  # -0 becomes 0
                values[np.isnan(values)] = np.nan  # and every NaN the same one
                digest.update(b"n")
                digest.update(values.data)
            else:
                digest.update(b"c")
                digest.update(column.codes.astype("<i4").data)
        if self.groups is not None:
            digest.update(self.groups.astype("<i4").data)
        return digest.hexdigest()[:16]


def select(table: Table, options: DataOptions) -> Selection:
    """Reads the table. Its `warnings` and `notes` gain what was found on the way."""
    names = table.names
    roles, target, segment_by = _roles(table, options)
    columns = table.read(roles)
    dropped_rows = _drop_incomplete_rows(table, columns, target, segment_by)

    labels = columns.pop(target)
    checks.check_target(names[target], labels, insisted=roles[target] is Role.CATEGORY)
    labels = as_categories(labels)
    groups = None
    if segment_by is not None:
        name = names[segment_by]
        groups, how = group_ranks(name, as_categories(columns.pop(segment_by)), options.date_order)
        table.notes.append(f"segments follow {quoted(name)}, ordered {how}")

    features = _features(table, columns, roles)
    for name, column in ((names[target], labels), *features.items()):
        if isinstance(column, Categories) and (alike := checks.near_duplicate_levels(column)):
            table.warnings.append(
                f"Column {quoted(name)} has {listed(alike)}, which are kept apart. "
                "If they are one value, spell them alike."
            )
    left_out = [
        name
        for place, name in enumerate(names)
        if name not in features and place not in (target, segment_by)
    ]
    if not features:
        raise LabError(
            f"No column is left as a feature beside the target {quoted(names[target])}. "
            + (
                f"Keep one of {listed(left_out)} with --categorical, or a shorter --drop."
                if left_out
                else "If the columns ran together, give --delimiter."
            )
        )
    return Selection(names[target], labels, features, groups, left_out, dropped_rows)


def find_column(names: list[str], wanted: str, option: str) -> int:
    """By its exact name, else in any letter case, else by its number from 1."""
    if wanted in names:
        return names.index(wanted)
    plain = folded(wanted)
    matches = [place for place, name in enumerate(names) if folded(name) == plain]
    if len(matches) > 1:
        raise LabError(
            f"{option} {quoted(wanted)} could be any of {listed([names[at] for at in matches])}. "
            "Spell it as the file does."
        )
    if matches:
        return matches[0]
    number = plain.removeprefix("column").strip()
    if number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(names):
        return int(number) - 1
    fix = printable(suggest(wanted, names))
    raise LabError(f"There is no column {quoted(wanted)} for {option}. {fix}")


def _find_columns(names: list[str], wanted: tuple[str, ...], option: str) -> set[int]:
    """Each is a name or, if no column has that name, may be several with commas between."""
    places = set()
    for each in wanted:
        try:
            places.add(find_column(names, each, option))
        except LabError:
            if "," not in each:
                raise
            places.update(find_column(names, part, option) for part in each.split(","))
    return places


def _roles(table: Table, options: DataOptions) -> tuple[dict[int, Role], int, int | None]:
    names = table.names
    dropped = _find_columns(names, options.drop, "--drop")
    categorical = _find_columns(names, options.categorical, "--categorical")
    roles = {
        place: Role.CATEGORY if place in categorical else Role.FEATURE
        for place in range(len(names))
        if place not in dropped
    }
    segment_by = None
    if options.segment_by is not None:
        segment_by = find_column(names, options.segment_by, "--segment-by")
        roles[segment_by] = Role.SEGMENT
    named = table.target if options.target is None else options.target
    if named is None:
        target = max(set(roles) - {segment_by}, default=len(names) - 1)
    else:
        target = find_column(names, named, "--target")
    if target == segment_by or target in dropped:
        raise LabError(
            f"Column {quoted(names[target])} is the target, so it cannot be in "
            f"{'--segment-by' if target == segment_by else '--drop'}. Name another with --target."
        )
    if target not in categorical:
        roles[target] = Role.LABEL
    return dict(sorted(roles.items())), target, segment_by


def _drop_incomplete_rows(
    table: Table, columns: dict[int, Column], target: int, segment_by: int | None
) -> int:
    rows = len(columns[target])
    keep = np.ones(rows, dtype=bool)
    for place, what in ((target, "label"), (segment_by, "segment")):
        if place is None:
            continue
        column, name = columns[place], quoted(table.names[place])
        missing = np.isnan(column.values) if isinstance(column, Numbers) else column.codes < 0
        if rows and missing.all():
            option = "--target" if place == target else "--segment-by"
            raise LabError(f"Column {name} is empty. Name another with {option}.")
        if count := int(np.count_nonzero(missing & keep)):
            table.warnings.append(f"Dropped {plural(count, 'row')} with no {what} in {name}.")
        keep &= ~missing
    kept = np.flatnonzero(keep)
    if len(kept) < limits.MIN_ROWS:
        raise LabError(
            f"It has {plural(len(kept), 'usable row')} for the target "
            f"{quoted(table.names[target])}, too few to split. Give at least {limits.MIN_ROWS}."
        )
    if len(kept) < rows:
        for place in columns:
            columns[place] = columns[place].take(kept)
    return rows - len(kept)


def _features(
    table: Table, columns: dict[int, Column], roles: dict[int, Role]
) -> dict[str, Column]:
    features: dict[str, Column] = {}
    by_reason: dict[str, list[str]] = {}
    for place, column in sorted(columns.items()):
        name = table.names[place]
        if roles[place] is Role.CATEGORY:
            features[name] = as_categories(column)
        elif reason := checks.reason_to_leave_out(column):
            by_reason.setdefault(reason, []).append(name)
        else:
            features[name] = column
    for reason, names in by_reason.items():
        table.warnings.append(
            f"Left out {listed(names)}: {'it' if len(names) == 1 else 'each'} {reason}."
            + ("" if reason == "is empty" else " --categorical keeps such a column.")
        )
    return features
