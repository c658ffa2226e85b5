"""Joins columns of years, months, days and so on into one column of dates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.dates import month_numbers
from labconsole.data.columns.times import DAY, HOUR, SECOND, read_clock
from labconsole.data.table import Categories, Column, as_categories, level_numbers
from labconsole.errors import LabError
from labconsole.text import quoted, words_of

# Each part has its usual names, as lower-case words, and its least and greatest value.
PARTS = {
    "year": ("year|yr|yyyy|yy|jahr|jaar|año|ano|ann[ée]e", 1_600, 2_200),
    "month": ("month|mnth|mon|mo|mm|monat|maand|mes|mois", 1, 12),
    "day": ("day ?of ?month|day|dy|dd|tag|dag|d[íi]a|jour", 1, 31),
    "hour": ("hour ?of ?day|hour|hr|hh|stunde|uur|hora|heure", 0, 24),
    "minute": ("minute|min|minuut|minuto", 0, 59),
    "second": ("second|sec|sekunde|seconde|segundo", 0, 60),
}
_PART_NAME = re.compile("|".join(rf"\b(?P<{part}>{words[0]})\b" for part, words in PARTS.items()))
_FIRST_SHORT_YEAR = 69  # As in strptime, 69 is 1969 and 68 is 2068.
_STRAY_SHARE = 0.05


def is_in_parts(names: Sequence[str]) -> bool:
    """Two columns of --time are a date and a time of day, unless the second is named as a month."""
    if len(names) == 2:
        return bool((match := _PART_NAME.search(words_of(names[1]))) and match["month"])
    return len(names) > 2


def dates_in_parts(
    names: Sequence[str], columns: Mapping[int, Column]
) -> Iterator[tuple[str, list[int], Categories]]:
    """Finds a year, a month and so on whose names are alike, such as sale_year and SaleMonth.

    It yields the name that one column of those dates would have, the parts' places, and the dates.
    """
    by_stem: dict[str, dict[str, int]] = {}
    for at in columns:
        if "," not in names[at] and (match := _PART_NAME.search(text := words_of(names[at]))):
            stem = " ".join([*text[: match.start()].split(), *text[match.end() :].split()])
            by_stem.setdefault(stem, {}).setdefault(str(match.lastgroup), at)
    for stem, by_part in by_stem.items():
        places = [by_part[part] for part in takewhile(by_part.__contains__, PARTS)]
        if len(places) > 2 and _numbers_weekdays(columns[places[1]], columns[places[2]]):
            del places[2:]
        while len(places) > 1:  # If a small part does not fit, the larger ones still make a date.
            with suppress(LabError):
                dates = joined_dates([names[at] for at in places], [columns[at] for at in places])
                yield f"{stem.removesuffix('date')} date", places, dates
                break
            places.pop()


def _numbers_weekdays(months: Column, days: Column) -> bool:
    return len(as_categories(months).levels) > 1 and as_categories(days).levels == list("1234567")


def joined_dates(names: Sequence[str], columns: Sequence[Column]) -> Categories:
    """The columns are in the order of `PARTS`. A date such as 30 February becomes a gap."""
    short_years = len(columns) > 2  # Beside months alone, small years are likelier an age.
    values = [_values(*part, short_years) for part in zip(PARTS, names, columns, strict=False)]
    known = ~np.isnan(np.sum(values, axis=0))
    values += [np.full(len(known), least) for _, least, _ in PARTS.values()][len(values) :]
    year, month, day, hour, minute, second = (part[known] for part in values)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64)
    moments = days + (hour * HOUR + (minute * 60 + second) * SECOND).astype("timedelta64[us]")
    exists = days.astype("datetime64[M]") == months
    distinct, places = np.unique(moments[exists], return_inverse=True)
    codes = np.full(len(known), -1, np.int32)
    codes[np.flatnonzero(known)[exists]] = places
    unit = "s" if (distinct.astype(np.int64) % DAY).any() else "D"
    return Categories(codes, np.datetime_as_string(distinct, unit).tolist())  # type: ignore[call-overload]


def _values(part: str, name: str, column: Column, short_years: bool) -> NDArray[np.float64]:
    """Returns NaN for a gap, and for a few values that are out of range."""
    if part == "hour":
        return read_clock(name, column) / HOUR
    cells = as_categories(column)
    read = level_numbers(cells.levels) or (part == "month" and month_numbers(cells.levels))
    values = np.array([*(read or [np.nan] * len(cells.levels)), np.nan])[cells.codes]
    if part == "year" and short_years:
        values += np.select([values < _FIRST_SHORT_YEAR, values < 100], [2000, 1900])
    _, least, most = PARTS[part]
    whole = (values % 1 == 0) | (part == "second")
    stray = (cells.codes >= 0) & ~(whole & (values >= least) & (values <= most))
    if np.count_nonzero(stray) > _STRAY_SHARE * len(cells):
        raise LabError(
            f"Column {quoted(name)} has {quoted(cells.levels[cells.codes[stray.argmax()]])}, which "
            f"is no {part}. Give --time its columns in the order {', '.join(PARTS)}."
        )
    return np.where(stray, np.nan, values)
