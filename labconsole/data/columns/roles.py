"""Resolves the columns that options name, and decides what each column is used for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from labconsole.data.columns import date_parts
from labconsole.data.columns.targets import Choice
from labconsole.data.encoding.schema import PARTS
from labconsole.data.options import DataOptions
from labconsole.data.table import Column, Role, Table, folded
from labconsole.errors import LabError, suggest
from labconsole.tasks import Classification, Regression
from labconsole.text import printable, quoted, quoted_list


@dataclass(frozen=True)
class Roles:
    """Identifies columns by their place in the table. Dropped ones are absent."""

    by_place: dict[int, Role]
    target: int
    target_guessed: bool
    segment_by: int | None
    time: int | None
    task: Choice | None  # unless the target's values are to decide
    dropped_parts: frozenset[str]  # These derived columns are in --drop.
    clock: int | None = None  # This has the time of day of the dates in `time`.
    labelled_at: int | None = None
    date_parts: tuple[int, ...] = ()  # These are the year, which is `time`, the month and so on.

    def times(self, names: Sequence[str], columns: Mapping[int, Column]) -> Column:
        """Returns the column of --time, or the dates that its parts make."""
        assert self.time is not None
        if parts := self.date_parts:
            return date_parts.joined_dates(
                [names[at] for at in parts], [columns[at] for at in parts]
            )
        return columns[self.time]


def assign_roles(table: Table, options: DataOptions) -> Roles:
    names = table.names
    parts: set[str] = set()
    dropped = find_columns(names, options.drop, "--drop", parts)
    named_categorical = find_columns(names, options.categorical, "--categorical")
    ignored = {at for at, name in enumerate(names) if name in table.ignored} - named_categorical
    categorical = {at for at, name in enumerate(names) if name in table.categorical}
    categorical |= named_categorical
    roles = {
        place: Role.CATEGORY if place in categorical else Role.FEATURE
        for place in range(len(names))
        if place not in dropped and place not in ignored
    }
    segment_by = time = clock = labelled_at = None
    if options.segment_column is not None:
        segment_by = find_column(names, options.segment_column, options.segment_flag)
        roles[segment_by] = Role.SEGMENT
    timed = () if options.time is None else _time_columns(names, options.time)
    in_parts = date_parts.is_in_parts([names[at] for at in timed])
    if timed:
        time, clock = timed[0], timed[1] if len(timed) == 2 and not in_parts else None
    if in_parts and segment_by in timed:
        raise LabError("--segment-by names a part of the date in --time. Give --period instead.")
    if options.labelled_at is not None:
        labelled_at = find_column(names, options.labelled_at, "--labelled-at")
    roles |= {place: Role.TIME for place in (*timed, labelled_at) if place is not None}
    named = table.target if options.target is None else options.target
    if named is None:
        target = max(set(roles) - {segment_by, *timed, labelled_at}, default=len(names) - 1)
    else:
        target = find_column(names, named, "--target")
    for flag, places in (
        (options.segment_flag, {segment_by}),
        ("--time", timed),
        ("--labelled-at", {labelled_at}),
        ("--drop", dropped),
    ):
        if target in places:
            raise LabError(
                f"Column {quoted(names[target])} is the target, so it cannot be in {flag}. "
                "Name another with --target."
            )
    task = _given_task(table, options, names[target], categorical=target in named_categorical)
    if task and task.task == Regression.name:
        roles[target] = Role.NUMBER
    else:
        roles[target] = Role.CATEGORY if target in categorical else Role.LABEL
    by_place = dict(sorted(roles.items()))
    return Roles(
        by_place,
        target,
        named is None,
        segment_by,
        time,
        task,
        frozenset(parts),
        clock,
        labelled_at,
        timed if in_parts else (),
    )


def _time_columns(names: list[str], wanted: str) -> tuple[int, ...]:
    whole = folded(wanted) in map(folded, names)
    places = [find_column(names, n, "--time") for n in ([wanted] if whole else wanted.split(","))]
    if len(set(places)) < len(places) or len(places) > len(date_parts.PARTS):
        raise LabError(
            "--time takes one column, a date's and a time of day's, as in Date,Time, or the parts "
            "of a date, as in Year,Month,Day,Hour."
        )
    return tuple(places)


def _given_task(
    table: Table, options: DataOptions, target: str, *, categorical: bool
) -> Choice | None:
    if options.task == Regression.name and categorical:
        raise LabError(
            f"--categorical makes classes of the target {quoted(target)}, and --task regression "
            "a number. Leave one of them out."
        )
    if options.task != "auto":
        return Choice(options.task, "--task says so")
    if options.parsed_scenario.kind == "class":
        return Choice(Classification.name, "--scenario says so")
    if table.task and target == table.target and not categorical:
        return Choice(table.task, "its source says so")
    return None


def find_column(names: list[str], wanted: str, option: str) -> int:
    """Finds a column by its exact name, else in any letter case, else by its number from 1."""
    if wanted in names:
        return names.index(wanted)
    plain = folded(wanted)
    matches = [place for place, name in enumerate(names) if folded(name) == plain]
    if len(matches) > 1:
        choices = quoted_list(names[at] for at in matches)
        raise LabError(
            f"{option} {quoted(wanted)} could be any of {choices}. Spell it as the file does."
        )
    if matches:
        return matches[0]
    number = plain.removeprefix("column").strip()
    if number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(names):
        return int(number) - 1
    fix = printable(suggest(wanted, names))
    raise LabError(f"There is no column {quoted(wanted)} for {option}. {fix}")


def find_columns(
    names: list[str], wanted: Iterable[str], option: str, parts: set[str] | None = None
) -> set[int]:
    """Each is a name or, if no column has that name, may be several with commas between.

    The name of a derived column, such as time.hour, is added to `parts` if that is given.
    """
    places = set()
    for entry in wanted:
        try:
            places.add(find_column(names, entry, option))
        except LabError:
            column, _, part = folded(entry).rpartition(".")
            sources = [name for name in names if folded(name) == column]
            if parts is not None and part in PARTS and sources:
                parts.update(f"{name}.{part}" for name in sources)
            elif "," in entry:
                places |= find_columns(names, entry.split(","), option, parts)
            else:
                raise
    return places
