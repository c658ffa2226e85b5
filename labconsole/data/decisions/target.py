"""Decides which column is the target, and whether its whole numbers are codes or quantities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns import targets
from labconsole.data.columns.column_signs import holds_dates, is_row_number
from labconsole.data.columns.date_parts import dates_in_parts
from labconsole.data.decisions.draft import ID_NAME, Draft, is_named, present_rows
from labconsole.data.streams.splitting import SEED
from labconsole.data.table import Categories, Column, Numbers, Role, unnamed
from labconsole.errors import Undecided
from labconsole.notices.data import TargetWithWord
from labconsole.tasks import Classification, Regression
from labconsole.text import quoted, quoted_list

_CLASSES = r"(true |class |target )?(class|classes|label|labels|klasse|classe|clase)( ?(name|id))?"
_TARGET = rf"{_CLASSES}|target( ?(name|id|value|variable))?"
_MAYBE_TARGET = r"y|outcome|response|diagnosis|survived|attrition|(is )?(churn(ed)?|fraud)( flag)?"
# These are as often a feature, so they count only at the start, where publishers put a target.
_MAYBE_FIRST_TARGET = r"species|letter|digit"
_CODES = rf"{_CLASSES}|(.* )?(code|id|type|category|digit|letter|cluster|group|species)"
_QUANTITIES = (
    r"(.* )?(age|count|cnt|price|cost|amount|quantity|qty|total|sales|score|rings|percent"
    r"|duration|years|days|hours|minutes|seconds|weight|height)( .*)?|(n|num|number of) .*"
)
_MOST_CLASSES = 30
_FEW_VALUES, _SOME_VALUES, _MANY_VALUES = 10, 20, 1_000
_ROWS_A_VALUE, _MOST_FEATURES = 50, 200
_STANDARD_ERRORS = 6
_RARE_SHARE = 0.05  # Quantities have more values that occur only once or twice.
# A parabola in the target explains this share of how the features differ between its values.
_TREND_OF_QUANTITIES, _TREND_OF_CODES = 0.7, 0.4


def choose_by_name(draft: Draft) -> None:
    """Takes a declared label, or the one column with a target's name."""
    names, roles = draft.names, draft.roles
    last, others = names[roles.target], _other_names(draft)
    if roles.target_guessed and not is_named(_TARGET, last) and last not in draft.labels:
        declared = [name for name in draft.labels if name in others]
        named = [name for name in others if is_named(_TARGET, name)]
        if declared:
            line = f"The target is {quoted(declared[0])}, as the file declares."
            draft.decide(line, target=declared[0])
        elif named:
            if len(rivals := [*named, *_hinted([*others, last])]) > 1:
                raise _which(list(dict.fromkeys([*rivals, last])))
            draft.decide(f"The target is {quoted(named[0])}, by its name.", target=named[0])
    labels = [name for name in _other_names(draft) if name in draft.labels]
    if labels and names[draft.roles.target] in draft.labels:
        draft.drop(f"Left out {quoted_list(labels)}, which the file declares as labels.", labels)


def pass_over_dates(draft: Draft) -> None:
    """Takes the column before any dates or empty columns that end the table."""

    joined = dates_in_parts(draft.names, draft.columns) if draft.roles.target_guessed else ()
    parts = {at for _, places, _ in joined for at in places}

    def is_unfit(name: str) -> bool:
        column = draft.columns[at := draft.names.index(name)]
        return at in parts or holds_dates(column) or not len(present_rows(column))

    passed = draft.roles.target_guessed and is_unfit(draft.names[draft.roles.target])
    if passed and (name := next((n for n in _other_names(draft)[::-1] if not is_unfit(n)), None)):
        line = f"The target is {quoted(name)}, the last column with values other than dates."
        draft.decide(line, target=name)


def ask_if_another_is_likelier(draft: Draft) -> None:
    names, roles, others = draft.names, draft.roles, _other_names(draft)
    last = names[roles.target]
    if not roles.target_guessed or not others or last in draft.labels:
        return
    if is_named(f"{_TARGET}|{_MAYBE_TARGET}|{_MAYBE_FIRST_TARGET}", last):
        return
    if is_row_number(draft.columns[roles.target]) and is_named(ID_NAME, last):
        raise _which([others[-1], last], f"The last column, {quoted(last)}, counts the rows. ")
    columns = {name: draft.columns[at] for at, name in enumerate(names) if at in draft.columns}
    for name in _hinted(others):
        if isinstance(columns[name], Numbers) or _could_be_classes(columns[name]):
            raise _which([name, last])
    # Many UCI files have no names, and the classes before the measurements.
    first, distinct = columns[others[0]], _distinct(columns[last])
    measurements = all(isinstance(columns[name], Numbers) for name in (*others[1:], last))
    if others[0] == unnamed(names.index(others[0])) and measurements and _could_be_classes(first):
        most = 2 if isinstance(first, Categories) else 2 * _distinct(first)
        if not 2 <= distinct <= most:
            raise _which([others[0], last])


def choose_task(draft: Draft) -> None:
    """Judges a target of more than a few whole numbers, which may be ages as well as codes."""
    roles = draft.roles
    name, column = draft.names[roles.target], draft.columns[roles.target]
    if roles.task or roles.by_place[roles.target] is not Role.LABEL:
        return
    rows = present_rows(column)
    if not isinstance(column, Numbers):
        if slip := targets.choose(name, column.take(rows), None, insisted=False).warning:
            answers: list[tuple[str, dict[str, Any]]]
            answers = [("if the values are classes", {"task": Classification.name})]
            if isinstance(slip, TargetWithWord):
                missing = (*draft.options.missing_label, slip.word)
                answers.insert(0, ("to drop those rows", {"missing_label": missing}))
            raise Undecided(str(slip), *answers)
        return
    values, codes, counts = np.unique(column.values[rows], return_inverse=True, return_counts=True)
    if (values % 1).any() and len(values) > _FEW_VALUES / 2 and np.median(counts) == 1:
        draft.task_reason = "the target has fractions, and most of them occur once"
        draft.decide("", task=Regression.name)
    if (values % 1).any() or not _FEW_VALUES < len(values) <= min(_MANY_VALUES, len(rows) / 2):
        return
    trend = _trend(draft, rows, codes)
    numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    fills_its_range = len(values) > min(np.ptp(values) / 3, _MANY_VALUES / 10)
    if is_named(_QUANTITIES, name) != is_named(_CODES, name):
        quantity, reason = is_named(_QUANTITIES, name), "its name says so"
    elif trend is not None and trend > _TREND_OF_QUANTITIES:
        quantity, reason = True, "rows with close values are alike"
    elif trend is not None and trend < _TREND_OF_CODES and numbered:
        quantity, reason = False, "rows with close values are not alike"
    elif _is_smooth(counts) or (fills_its_range and np.mean(counts <= 2) > _RARE_SHARE):
        quantity, reason = True, "they are spread as a quantity is"
    elif numbered and len(values) <= _SOME_VALUES:
        quantity, reason = False, f"they count from {values[0]:.0f}"
    else:
        raise Undecided(
            f"The target {quoted(name)} has {len(values):,} whole numbers, which could be "
            "quantities or the codes of classes.",
            ("to predict a quantity, such as an age", {"task": Regression.name}),
            ("to predict classes", {"task": Classification.name}),
        )
    draft.task_reason = f"the target has {len(values):,} whole numbers, and {reason}"
    draft.decide("", task=Regression.name if quantity else Classification.name)


def _other_names(draft: Draft) -> list[str]:
    roles = draft.roles
    return [
        draft.names[at]
        for at, role in roles.by_place.items()
        if role in (Role.FEATURE, Role.CATEGORY) and at != roles.target and at not in draft.kept
    ]


def _hinted(names: list[str]) -> list[str]:
    coordinates = any(is_named("x", name) for name in names)
    return [
        name
        for place, name in enumerate(names)
        if is_named(_MAYBE_TARGET, name) or (place < 2 and is_named(_MAYBE_FIRST_TARGET, name))
        if not (coordinates and is_named("y", name))
    ]


def _which(names: list[str], cause: str = "") -> Undecided:
    answers = [("to predict that column", {"target": name}) for name in names[:4]]
    return Undecided(f"{cause}Any of {quoted_list(names)} could be the target.", *answers)


def _could_be_classes(column: Column) -> bool:
    whole = isinstance(column, Categories) or not (np.nan_to_num(column.values) % 1).any()
    return whole and 2 <= _distinct(column) <= min(_MOST_CLASSES, len(column) / 2)


def _distinct(column: Column) -> int:
    return len(column.levels) if isinstance(column, Categories) else len(np.unique(column.values))


def _trend(draft: Draft, rows: NDArray[np.intp], codes: NDArray[np.intp]) -> float | None:
    """Returns the share of the features' differences between values that follows their order.

    It is None if no numeric feature differs between the values more than by chance.
    """
    order = np.random.default_rng(SEED).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    # Each value gives few rows, so that the common ones do not decide alone.
    order = order[
        np.arange(len(order)) - np.searchsorted(codes[order], codes[order]) < _ROWS_A_VALUE
    ]
    rows, codes = rows[order], codes[order]
    counts = np.bincount(codes)
    parabola = np.linalg.qr(np.vander(codes / len(counts), 3))[0]
    chance, between, along = len(counts) - 1, 0.0, 0.0
    numeric = [column for column in draft.features().values() if isinstance(column, Numbers)]
    for column in numeric[:_MOST_FEATURES]:
        values = np.fmin(column.values[rows], np.inf)
        ranks = np.searchsorted(np.sort(values), values)
        scores = (ranks - ranks.mean()) / (ranks.std() or 1)
        excess = float((np.bincount(codes, scores) ** 2 / counts).sum()) - chance
        if excess > _STANDARD_ERRORS * (2 * chance) ** 0.5:
            between += excess
            along += float(np.square(scores @ parabola).sum())
    return along / between if between else None


def _is_smooth(counts: NDArray[np.intp]) -> bool:
    """Returns whether the counts are uneven, and those of close values are close."""
    roots = np.sqrt(counts)  # Chance gives each a variance of a quarter.
    return bool(roots.var() > 1 and np.square(np.diff(roots)).mean() < roots.var() / 2)
