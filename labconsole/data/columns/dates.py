"""Reads dates as people spell them, a whole column at a time so that one order fits them all."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.data.table import Categories, Column, as_categories, categories
from labconsole.errors import LabError
from labconsole.text import quoted

MONTH_AND_YEAR = re.compile(r"(0[1-9]|1[0-2])\.((?:19|20)\d\d)")
# Databases write this for a missing date. 00.00.00 may be midnight instead.
ZERO_DATE = r"(0{2,4}[-/]00[-/]0{2,4}|00\.00\.0000|0000\.00\.00)([ T][0:.]+)?"
# English, then German, French, Spanish and Dutch.
_MONTH_NAMES = (
    *(
        "january januar janvier janv enero ene januari jän",
        "february februar février févr febrero februari",
    ),
    *("march märz mär mrz mars marzo maart mrt", "april avril avr abril abr", "may mai mayo mei"),
    *("june juni juin junio", "july juli juillet juil julio", "august août agosto ago augustus"),
    *("september sept septembre septiembre", "october oktober okt octobre octubre"),
    *("november novembre noviembre", "december dezember dez décembre déc diciembre dic"),
)
_MONTHS = {
    name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in (names[:3], *names.split())
}
# Hours ahead of UTC. CST is taken as Chicago's and BST as London's; IST could be any of three.
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"mez": 1, "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "est": -5, "edt": -4},
    **{"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_PARTS = (
    r"(?i)^(?P<day>.*?)(?:(?:^|t|[\s_:]+)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    rf"\s*(?P<zone>(?:{'|'.join(_ZONE_HOURS)})?\s*(?:[+-]\d\d?:?(?:\d\d)?)?)(?:\s+[a-z]{{3,4}})??"
    r"(?P<year>\s\d{4})?)?(?:[\s\[](?P<region>[a-z]{3,}(?:/[a-z_-]+){1,2})\]?)?$"
)
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*|of|de|at)\b")
_ORDERS = ("dmy", "mdy", "ymd")
# A day's shape gives its strptime codes, in each order if they differ. In a shape, Y stands for
# four figures, n for fewer, b for a month's name or a quarter, and w for an ISO week.
_FORMATS = {
    **{"Ynn": "Ymd", "nnY": "dmY mdY -", "nnn": "dmy mdy ymd", "Yn": "Ym", "nY": "mY"},
    **{"nbY": "dmY", "bnY": "mdY", "Ybn": "Ymd", "nbn": "dmy dmy ymd", "bnn": "mdy"},
    **{"bY": "mY", "Yb": "Ym", "bn": "my", "nb": "ym", "Yw": "GVu", "Ywn": "GVu"},
}


class AmbiguousDates(LabError):
    """The dates could be read in either of `orders`."""

    def __init__(self, message: str, orders: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.orders = orders


class Moments(NamedTuple):
    """Both arrays hold microseconds."""

    instants: NDArray[np.int64]  # since 1970, in UTC where a text states its zone
    offsets: NDArray[np.float64]  # ahead of UTC, or NaN without a zone


def read_dates(
    name: str, texts: Sequence[str], order: str | None, *, exact: bool = False
) -> Moments | None:
    """Returns the moments that `texts` spell, or None if they are not dates.

    Two orders of day and month that sort the dates alike are ambiguous only if `exact` is set.
    """
    try:
        return remembered_dates(name, tuple(texts), order, exact=True)
    except AmbiguousDates:
        if exact:
            raise
    return remembered_dates(name, tuple(texts), order, exact=False)


@lru_cache(maxsize=2)  # One load reads its times for their order, their periods and as features.
def remembered_dates(
    name: str, texts: tuple[str, ...], order: str | None, *, exact: bool
) -> Moments | None:
    import pyarrow as pa

    from labconsole.data.arrow_values import from_texts, to_numpy

    with suppress(pa.ArrowInvalid):  # Most programs write ISO 8601 without a zone.
        for part in (texts[:9], texts):  # A failing cast is slow, so fail early.
            stamps = from_texts(part).cast("timestamp[us]")
        return Moments(to_numpy(stamps.cast("int64")), np.full(len(texts), np.nan))
    with suppress(ValueError, OverflowError):
        if not texts[0].isdecimal():
            parsed = list(map(datetime.fromisoformat, texts))
            ahead = pa.array(map(datetime.utcoffset, parsed), pa.duration("us")).cast("int64")
            instants = pa.array(parsed, pa.timestamp("us")).cast("int64").to_numpy()
            return Moments(instants, ahead.to_numpy(zero_copy_only=False).astype(np.float64))
    parts = _split(texts)
    days, codes = _distinct(parts["day"])
    midnights = {
        candidate: np.array([_midnight(day, candidate) for day in days], "datetime64[us]")[codes]
        for candidate in ((order,) if order else _ORDERS)
    }
    clock = _clock(parts)
    readings = {
        key: day.astype(np.int64) + clock
        for key, day in midnights.items()
        if not np.isnat(day).any()
    }
    if not readings:
        unread = min(map(np.isnat, midnights.values()), key=np.count_nonzero)
        shaped = np.array([_shape(day)[0] in _FORMATS.keys() - {"nnn"} for day in days])[codes]
        if 2 * max(shaped.sum(), (~unread).sum()) <= len(texts):
            return None
        raise LabError(
            f"Column {quoted(name)} holds dates, but {quoted(texts[int(unread.argmax())])} is not "
            f"one in the order {order or 'of the others'}. Correct it, or give the right "
            "--date-order (dmy, mdy or ymd) or --date-format."
        )
    (first_order, local), *others = readings.items()
    for other_order, other in others:
        ranks = [] if exact else [np.unique(v, return_inverse=True)[1] for v in (local, other)]
        # Nearly any 28/11/23 could start with its year. That is rare, so it is raised only if it
        # would bring the dates much closer together.
        unlikely = other_order == "ymd" and 4 * np.ptp(other) >= np.ptp(local)
        if not (unlikely or np.array_equal(*(ranks or [local, other]))):
            raise AmbiguousDates(
                f"The dates in column {quoted(name)}, such as "
                f"{quoted(texts[(local != other).argmax()])}, can be read in two orders. "
                f"Give --date-order {first_order} or --date-order {other_order}.",
                (first_order, other_order),
            )
    offsets = _offsets(parts, local)
    return Moments(local - np.nan_to_num(offsets).astype(np.int64), offsets)


def respelled(name: str, column: Column, date_format: str) -> Categories:
    """Reads a column by --date-format, and spells its dates in ISO 8601."""
    column, levels = as_categories(column), []
    for text in column.levels:
        try:
            levels.append(datetime.strptime(text, date_format).isoformat())
        except (ValueError, re.error):
            raise LabError(
                f"Column {quoted(name)} has {quoted(text)}, which does not fit --date-format "
                f"{quoted(date_format)}. Correct the cell or the format."
            ) from None
    return categories(column.codes, levels)


def without_words(column: Categories) -> Categories:
    """Among dates, a word such as "pending" says that there is none."""
    if not column.levels or "0" <= column.levels[0] <= column.levels[-1] < ":":
        return column  # The levels are sorted, so all start with a digit.
    has_digit = re.compile(r"\d").search
    texts = [text if has_digit(text) else None for text in column.levels]
    return categories(column.codes, texts) if None in texts else column


def read_times_of_day(texts: Sequence[str]) -> NDArray[np.int64] | None:
    """Returns the microseconds since midnight, if every text is a time without a date."""
    parts = _split(texts)
    dateless = _distinct(parts["day"])[0] == [" "] and "" not in _distinct(parts["hour"])[0]
    return _clock(parts) if dateless else None


def is_date(text: str) -> bool:
    parts = re.match(_PARTS, text) if len(text) <= 70 else None
    day = parts["day"] + (parts["year"] or "") + (" " if parts["hour"] else "") if parts else ""
    return any(_midnight(day, order) for order in _ORDERS)


def month_numbers(texts: Sequence[str]) -> list[int] | None:
    """Returns 1 to 12 for each text, if all are names of months."""
    months = [_MONTHS.get(text.casefold().rstrip("."), 0) for text in texts]
    return months if all(months) else None


def _split(texts: Sequence[str]) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    matches = pc.extract_regex(pa.array(texts, pa.string()), _PARTS)
    parts = {
        field.name: pc.struct_field(matches, field.name).fill_null("") for field in matches.type
    }
    timed = pc.if_else(pc.equal(parts["hour"], ""), "", " ")  # 20240131 is a day before a time.
    return parts | {"day": pc.binary_join_element_wise(parts["day"], parts["year"], timed, "")}


def _distinct(cells: Any) -> tuple[list[str], NDArray[np.int32]]:
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _mapped(cells: Any, convert: Any) -> NDArray[np.float64]:
    texts, codes = _distinct(cells)
    return np.array([convert(text) for text in texts], np.float64)[codes]


def _clock(parts: dict[str, Any]) -> NDArray[np.int64]:
    hour, minute, second = (
        _mapped(parts[unit], lambda text: float(text.replace(",", ".") or 0))
        for unit in ("hour", "minute", "second")
    )
    half = _mapped(parts["half"], lambda text: {"a": 0, "p": 12}.get(text.lower(), np.nan))
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    return np.round(1e6 * (3_600 * hour + 60 * minute + second)).astype(np.int64)


def _offsets(parts: dict[str, Any], local: NDArray[np.int64]) -> NDArray[np.float64]:
    from zoneinfo import ZoneInfo

    def hours(zone: str) -> float:
        if not (match := re.search(r"([+-])(\d\d??):?(\d\d)?$", zone := zone.strip())):
            return _ZONE_HOURS.get(zone.lower(), np.nan)
        return int(f"{match[1]}1") * (int(match[2]) + int(match[3] or 0) / 60)

    offsets = np.round(3.6e9 * _mapped(parts["zone"], hours))
    regions, codes = _distinct(parts["region"])
    for code, region in enumerate(regions):
        rows = (codes == code) & np.isnan(offsets) & bool(region)
        try:
            zone = ZoneInfo(region or "UTC")
        except (KeyError, ValueError, OSError):
            raise LabError(f"There is no time zone {quoted(region)}. Correct it.") from None
        ahead = [zone.utcoffset(moment) for moment in local[rows].astype("datetime64[us]").tolist()]
        offsets[rows] = np.array(ahead, "timedelta64[us]").astype(np.int64)
    return offsets


@lru_cache(maxsize=4096)
def _shape(day: str) -> tuple[str, list[str]]:
    """Returns the shape of a day's text, and its words as figures."""
    if re.fullmatch(r"[+-]?\d*[.,]?\d*", day) and not MONTH_AND_YEAR.fullmatch(day):
        return "", []
    text = re.sub(r"^(\d{4})(\d\d)(\d\d) $", r"\1 \2 \3", _FILLER.sub("", day.casefold()))
    shape, figures = "", []
    for word in re.findall(r"q[1-4](?!\d\b)|w\d\d|\d+|[^\d\s/.,'年月日-]+", text):
        if month := 3 * int(word[1]) - 2 if re.fullmatch("q[1-4]", word) else _MONTHS.get(word):
            shape, word = shape + "b", str(month)
        elif word.isdecimal():
            shape += {1: "n", 2: "n", 4: "Y"}.get(len(word), "?")
        else:
            shape += "w" if re.fullmatch(r"w\d\d", word) else "?"
        figures.append(word.removeprefix("w"))
    return shape, [*figures, "1"] if shape == "Yw" else figures


def _midnight(day: str, order: str) -> datetime | None:
    shape, figures = _shape(day)
    formats = _FORMATS.get(shape, "-").split()
    if (codes := formats[_ORDERS.index(order) % len(formats)]) != "-":
        with suppress(ValueError):
            midnight = datetime.strptime(" ".join(figures), "%" + " %".join(codes))
            return midnight if 1500 <= midnight.year <= 2500 else None
    return None
