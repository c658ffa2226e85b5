"""Cleans cells: it joins the spellings of a category, and reads units and codes for a gap."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.column_signs import (
    MANY_LEVELS,
    MOST_LEVELS_UNASKED,
    holds_dates,
    shared_unit,
)
from labconsole.data.columns.dates import is_date, without_words
from labconsole.data.columns.roles import find_columns
from labconsole.data.decisions.draft import Draft
from labconsole.data.table import (
    Categories,
    Numbers,
    Role,
    categories,
    level_numbers,
    number_name,
    numbers,
    plain_spelling,
)
from labconsole.errors import Undecided
from labconsole.text import quoted, quoted_list

_SHORT_WORDS = ("no", "ok", "on")
# Each pair has one language's words for the two answers, or for the two sexes.
_TWO_ANSWERS = [
    (yes.split(), no.split())
    for yes, no in (
        ("y yes t true 1 1.0", "n no f false 0 0.0"),
        ("j ja wahr", "n nein nee falsch"),
        ("s si sí sì sim", "n no não nao"),
        ("o oui vrai", "n non faux"),
        ("m male", "f w female"),
    )
]
_GAP_CODE = re.compile(r"-?9{2,}(\.9+)?|-[1-9]0*|-32768|32767|65535")
_FEWEST_GAPS, _FEWEST_OTHER_VALUES, _SAMPLED_ROWS = 3, 11, 5_000
_FAR_DEVIATIONS, _FAR_RANGES = 3, 10


def empty_missing_labels(draft: Draft) -> None:
    at, missing = draft.roles.target, set(map(plain_spelling, draft.options.missing_label))
    target = draft.columns[at]
    if missing:
        draft.replaced[draft.names[at]] = dict.fromkeys(draft.options.missing_label)
    if missing and isinstance(target, Numbers):
        gaps = np.isin(target.values, [float(text) for text in missing if level_numbers([text])])
        draft.columns[at] = replace(target, values=np.where(gaps, np.nan, target.values))
    elif missing and isinstance(target, Categories):
        levels = [None if plain_spelling(level) in missing else level for level in target.levels]
        draft.columns[at] = target = categories(target.codes, levels)
        values = level_numbers(target.levels)
        if values and draft.roles.by_place[at] is not Role.CATEGORY:
            draft.columns[at] = numbers(np.append(values, np.nan)[target.codes])


def drop_last_line(draft: Draft) -> None:
    """Empties the target of a last row that sums the others, or that was cut off in its class."""
    at = draft.roles.target
    target = draft.columns[at]
    if isinstance(target, Numbers):
        if _ends_in_sum(target.values):
            draft.columns[at] = replace(target, values=np.append(target.values[:-1], np.nan))
            draft.decide("The last row is a total, so it is dropped.")
    elif (code := target.codes[-1]) >= 0 and np.count_nonzero(target.codes == code) == 1:
        start, is_last = target.levels[code], at == len(draft.names) - 1
        sums = [_ends_in_sum(c.values) for c in draft.columns.values() if isinstance(c, Numbers)]
        cut = is_last and sum(level.startswith(start) for level in target.levels) > 1
        if any(sums) or (cut and len(target.levels) <= MANY_LEVELS and at not in draft.kept):
            draft.columns[at] = categories(np.append(target.codes[:-1], -1), target.levels)
            fault = "a total" if any(sums) else "cut off"
            draft.decide(f"The last row is {fault}, so it is dropped.")


def _ends_in_sum(values: NDArray[np.float64]) -> bool:
    rest = values[:-1]
    return bool(np.isclose(values[-1], np.nansum(rest), 1e-4)) and values[-1] > 2 * np.fmax.reduce(
        rest
    )


def empty_words_among_dates(draft: Draft) -> None:
    for at, role in draft.roles.by_place.items():
        column, name = draft.columns[at], quoted(draft.names[at])
        if role in (Role.FEATURE, Role.TIME) and isinstance(column, Categories):
            middle = len(column.levels) // 2
            if middle and is_date(column.levels[middle]):
                dates = without_words(column)
                if dates is not column and holds_dates(dates):
                    draft.columns[at] = dates
                    draft.decide(f"Read the words among the dates of {name} as gaps.")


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
            elif joined := _with_one_spelling(draft, name, column, is_target=is_target):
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
        (gapped, "Read a far-off code in {} as a gap. --keep reads it as it is."),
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


def _with_one_spelling(
    draft: Draft, name: str, column: Categories, *, is_target: bool
) -> Categories | None:
    """Gives each value its commonest spelling. Returns None if none has two."""
    levels = list(column.levels)
    if len(levels) > max(MOST_LEVELS_UNASKED, len(column) / 2) or holds_dates(column):
        return None
    if len(levels) > MOST_LEVELS_UNASKED and not _may_repeat(levels):
        return None
    plain = list(map(plain_spelling, levels))
    answers = next((pair for pair in _TWO_ANSWERS if set(plain) <= {*pair[0], *pair[1]}), None)
    # Among letters alone, T, F and N may be three codes.
    if answers and is_target and sum(len(word) == 1 and word.isalpha() for word in set(plain)) < 3:
        plain = [str(word in answers[0]) for word in plain]
    by_value: dict[str, list[int]] = defaultdict(list)
    for code, word in enumerate(plain):
        by_value[word].append(code)
    groups = [codes for codes in by_value.values() if len(codes) > 1]
    cased = [{_letters(levels[code]) for code in codes} for codes in groups]
    cased = [spellings for spellings in cased if len(spellings) > 1]
    options = draft.options
    agreed = draft.names.index(name) in find_columns(
        draft.names, options.ignore_case, "--ignore-case"
    )
    if cased and not (answers or agreed) and all(map(_are_codes, cased)):
        raise Undecided(
            f"Column {quoted(name)} has short codes that differ only in letter case.",
            ("if they mean the same", {"ignore_case": (*options.ignore_case, name)}),
            ("to keep them apart", {"categorical": (*options.categorical, name)}),
        )
    counts = np.bincount(column.codes + 1, minlength=len(levels) + 1)[1:]
    for codes in groups:
        commonest = levels[codes[counts[codes].argmax()]]
        for code in codes:
            levels[code] = commonest
    if groups and is_target:  # A model finds a feature's other spellings by itself.
        changed = {old: new for old, new in zip(column.levels, levels, strict=True) if old != new}
        draft.replaced.setdefault(name, {}).update(changed)
    return categories(column.codes, levels) if groups else None


def _may_repeat(texts: list[str]) -> bool:
    """Tells quickly, and generously, whether two texts have one plain spelling."""
    import pyarrow.compute as pc

    from labconsole.data.arrow_values import from_texts

    cells = from_texts(texts)
    unusual = pc.match_substring_regex(cells, "[^ -~]|  ")
    plain = from_texts(map(plain_spelling, cells.filter(unusual).to_pylist()))
    cells = pc.ascii_lower(pc.replace_with_mask(cells, unusual, plain))
    return len(pc.ascii_trim(cells, " .'\"").unique()) < len(texts)


def _letters(text: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", text))


def _are_codes(spellings: set[str]) -> bool:
    """Tells a and A, or aBc and abC, from the words no and No, or cat and CAT."""
    word = min(spellings).lower()
    usual = spellings <= {word, word.upper(), word.title()}
    return word not in _SHORT_WORDS and len(word) <= (2 if usual else 4)


def _without_gap_code(
    draft: Draft, name: str, column: Numbers, *, is_target: bool
) -> Numbers | None:
    """Empties the cells of a value such as -999, which repeats far from all the others."""
    values, options = column.values, draft.options
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        is_code = bool(_GAP_CODE.fullmatch(f"{end:.10g}"))
        if not end or not (is_code or is_target):
            continue
        rest = values[(values != end) & ~np.isnan(values)]
        if len(np.unique(rest[:: max(1, len(rest) // _SAMPLED_ROWS)])) < _FEWEST_OTHER_VALUES:
            continue
        distance, repeats = np.abs(rest - end).min(), np.sum(values == end) >= _FEWEST_GAPS
        is_far = distance > _FAR_RANGES * np.ptp(rest)
        if is_code and (is_far or (repeats and distance > _FAR_DEVIATIONS * rest.std())):
            draft.replaced.setdefault(name, {})[repr(float(end))] = None
            return replace(column, values=np.where(values == end, np.nan, values))
        # Among amounts that span several powers of ten, a lone large one is to be expected.
        if is_target and is_far and (repeats or not _has_long_tail(rest)):
            text = str(number_name(float(end)))
            raise Undecided(
                f"The target {quoted(name)} has {text}, so far from its other values that it "
                "would decide every score.",
                ("if that is a gap or a slip", {"missing_label": (*options.missing_label, text)}),
                ("if it is a true value", {"keep": (*options.keep, name)}),
            )
    return None


def _has_long_tail(values: NDArray[np.float64]) -> bool:
    return bool(np.ptp(values) > _FAR_RANGES * np.ptp(np.quantile(values, [0.25, 0.75])))
