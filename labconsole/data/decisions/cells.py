"""Cleans cells: it joins the spellings of a category, and reads units and codes for a gap."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from labconsole.data.checks.columns import MOST_LEVELS_UNASKED, holds_dates, shared_unit
from labconsole.data.decisions.draft import Draft
from labconsole.data.table import Categories, Numbers, Role, categories, numbers, plain_spelling
from labconsole.errors import Undecided
from labconsole.text import quoted, quoted_list

_SHORT_WORDS = ("no", "ok", "on")
_GAP_CODE = re.compile(r"-?9{2,}(\.9+)?|-[1-9]0*|-32768|32767|65535")
_FEWEST_GAPS, _FEWEST_OTHER_VALUES, _SAMPLED_ROWS = 3, 11, 5_000
_FAR_DEVIATIONS, _FAR_RANGES = 3, 10


def clean(draft: Draft) -> None:
    roles = draft.roles
    respelled, measured, gapped = [], [], []
    for at, role in roles.by_place.items():
        name, column, is_target = draft.names[at], draft.columns[at], at == roles.target
        if role not in (Role.FEATURE, Role.LABEL, Role.NUMBER):
            continue
        if isinstance(column, Categories):
            if not is_target and (read := _without_unit(column)):
                column = read
                measured.append(name)
            elif joined := _with_one_spelling(draft, name, column):
                column = joined
                respelled.append(name)
        classes = is_target and draft.options.task == "classification"
        if isinstance(column, Numbers) and at not in draft.kept and not classes:
            cleaned = _without_gap_code(draft, name, column, is_target=is_target)
            if cleaned:
                column = cleaned
                gapped.append(name)
        draft.columns[at] = column
    for names, line in (
        (respelled, "Joined spellings of one value in {}. --categorical keeps them apart."),
        (measured, "Read {} as numbers with a unit."),
        (gapped, "Read a far-off value that repeats in {} as a gap. --keep reads it as it is."),
    ):
        if names:
            draft.decide(line.format(quoted_list(names)))


def _without_unit(column: Categories) -> Numbers | None:
    """Reads measurements that a typed format, such as Parquet, has stored as text."""
    if not (unit := shared_unit(column)):
        return None
    import pyarrow as pa

    from labconsole.data.readers.spelling import read_numbers

    for mark in ".,":
        values = read_numbers(pa.array(column.levels), mark, unit)
        if not np.isnan(values).any():
            return numbers(np.append(values, np.nan)[column.codes], mark, unit)
    return None


def _with_one_spelling(draft: Draft, name: str, column: Categories) -> Categories | None:
    """Gives each value its commonest spelling. Returns None if none has two."""
    levels = list(column.levels)
    if len(levels) > max(MOST_LEVELS_UNASKED, len(column) / 2) or holds_dates(column):
        return None
    by_value: dict[str, list[int]] = defaultdict(list)
    for code, level in enumerate(levels):
        by_value[plain_spelling(level)].append(code)
    groups = [codes for codes in by_value.values() if len(codes) > 1]
    cased = [{re.sub(r"\W", "", levels[code]) for code in codes} for codes in groups]
    cased = [spellings for spellings in cased if len(spellings) > 1]
    if cased and all(map(_are_codes, cased)):
        raise Undecided(
            f"Column {quoted(name)} has short codes that differ only in letter case. If they mean "
            "the same, spell them alike.",
            ("to keep them apart", {"categorical": (*draft.options.categorical, name)}),
        )
    counts = np.bincount(column.codes + 1, minlength=len(levels) + 1)[1:]
    for codes in groups:
        commonest = levels[codes[counts[codes].argmax()]]
        for code in codes:
            levels[code] = commonest
    return categories(column.codes, levels) if groups else None


def _are_codes(spellings: set[str]) -> bool:
    """Tells a and A, or aBc and abC, from the words no and No, or cat and CAT."""
    word = min(spellings).lower()
    usual = spellings <= {word, word.upper(), word.title()}
    return word not in _SHORT_WORDS and len(word) <= (2 if usual else 4)


def _without_gap_code(
    draft: Draft, name: str, column: Numbers, *, is_target: bool
) -> Numbers | None:
    """Empties the cells of a value such as -999, which repeats far from all the others."""
    values = column.values
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        is_code = bool(_GAP_CODE.fullmatch(f"{end:.10g}"))
        if not end or not (is_code or is_target) or np.count_nonzero(values == end) < _FEWEST_GAPS:
            continue
        rest = values[(values != end) & ~np.isnan(values)]
        if len(np.unique(rest[:: max(1, len(rest) // _SAMPLED_ROWS)])) < _FEWEST_OTHER_VALUES:
            continue
        distance = np.abs(rest - end).min()
        if is_code and distance > _FAR_DEVIATIONS * rest.std():
            return replace(column, values=np.where(values == end, np.nan, values))
        if is_target and distance > _FAR_RANGES * np.ptp(rest):
            raise Undecided(
                f"The target {quoted(name)} repeats {end:g}, far from its other values. If that "
                "stands for a gap, empty those cells.",
                ("if it is a true value", {"keep": (*draft.options.keep, name)}),
            )
    return None
