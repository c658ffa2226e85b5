"""Dates as people spell them, read a whole column at a time so that one order fits them all."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from labconsole.data.table import quoted
from labconsole.errors import LabError

# English, then German, French, Spanish and Dutch.
_MONTH_NAMES = (
    "january januar janvier janv enero ene januari jän",
    "february februar février févr febrero februari",
    "march märz mär mrz mars marzo maart mrt",
    "april avril avr abril abr",
    "may mai mayo mei",
    "june juni juin junio",
    "july juli juillet juil julio",
    "august août agosto ago augustus",
    "september sept septembre septiembre",
    "october oktober okt octobre octubre",
    "november novembre noviembre",
    "december dezember dez décembre déc diciembre dic",
)
_MONTHS = {
    name: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in (names[:3], *names.split())
}
# Hours ahead of UTC. CST is taken as Chicago's and BST as London's; IST could be any of three.
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"mez": 1, "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "est": -5, "edt": -4},
    **{"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*|of|de|at)\b")
_CLOCK = re.compile(
    r"(?:^|t|[\s_]+|(?<=/\d{4}):)(?P<hour>\d{1,2}):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    rf"\s*(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?:\s+[a-z]{3,4})?)?"
    r"(?P<year>\s\d{4})?$"
)
_REGION = re.compile(r"[\s\[]([A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+){1,2})\]?$")  # Europe/Berlin
_SEPARATORS = re.compile(r"[\s/.,'年月日-]+")
_QUARTER = re.compile(r"q([1-4])[\s/-]*(\d{4})|(\d{4})[\s/-]*q([1-4])")
_ISO_WEEK = re.compile(r"(\d{4})-?w(\d\d)(?:-?([1-7]))?")
_BARE_NUMBER = re.compile(r"[+-]?\d*[.,]?\d*")
MONTH_AND_YEAR = re.compile(r"(0[1-9]|1[0-2])\.((?:19|20)\d\d)")
_LONGEST_DATE = 70
_CENTURY_TURNS_AT = 69  # as in POSIX: 68 is 2068, and 69 is 1969
_EARLIEST_YEAR, _LATEST_YEAR = 1500, 2500
_ORDERS = ("dmy", "mdy", "ymd")


class AmbiguousDates(LabError):
    """The dates could be read in either of `orders`."""

    def __init__(self, message: str, orders: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.orders = orders


class _Day(NamedTuple):
    figures: tuple[str, ...]
    month: int | None  # if it was named


class _Spelling(NamedTuple):
    day: _Day | None
    time: timedelta
    zone: tzinfo | None


def read_dates(
    name: str, texts: Sequence[str], order: str | None, *, exact: bool = False
) -> list[datetime] | None:
    """The moments that `texts` spell, or None if they are not dates.

    Those that state a time zone keep it. Compare them by `in_utc`. Two orders of day and month
    that sort the dates alike are ambiguous only if the `exact` dates matter.
    """
    spellings = [_spelling(text) for text in texts]
    orders = (order,) if order else _ORDERS
    readings = {each: [_moment(spelling, each) for spelling in spellings] for each in orders}
    whole = {
        each: [moment for moment in moments if moment]
        for each, moments in readings.items()
        if all(moments)
    }
    if not whole:
        best = min(readings.values(), key=lambda moments: moments.count(None))
        shaped = sum(_has_date_shape(spelling.day) for spelling in spellings)
        if 2 * max(shaped, len(texts) - best.count(None)) <= len(texts):
            return None
        raise LabError(
            f"Column {quoted(name)} holds dates, but {quoted(texts[best.index(None)])} is not one"
            f"{f' in the order {order}' if order else ' in the order of the others'}. "
            "Correct it, or give the right --date-order (dmy, mdy or ymd)."
        )
    return _only_reading(name, texts, whole, exact=exact)


def _only_reading(
    name: str, texts: Sequence[str], readings: dict[str, list[datetime]], *, exact: bool
) -> list[datetime]:
    (first_order, first), *others = readings.items()
    for other_order, other in others:
        if other == first or (not exact and _ranks(other) == _ranks(first)):
            continue
        # Nearly any 28/11/23 could start with its year. That is rare, so it is raised only if it
        # would bring the dates much closer together.
        if other_order == "ymd" and 4 * _span(other) >= _span(first):
            continue
        text = next(text for text, a, b in zip(texts, first, other, strict=True) if a != b)
        raise AmbiguousDates(
            f"The dates in column {quoted(name)}, such as {quoted(text)}, can be read in two "
            f"orders. Give --date-order {first_order} or --date-order {other_order}.",
            (first_order, other_order),
        )
    return first


def read_times_of_day(texts: Sequence[str]) -> list[timedelta] | None:
    """The time since midnight, if every text is a time without a date."""
    times = []
    for text in texts:
        clock = _CLOCK.fullmatch(text.casefold())
        if not clock:
            return None
        times.append(_time_of_day(clock))
    return times


def is_date(text: str) -> bool:
    spelling = _spelling(text)
    return any(_moment(spelling, order) for order in _ORDERS)


def in_utc(moment: datetime) -> datetime:
    """Without its zone, so that any two compare. One that has no zone stays as it is."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def month_numbers(texts: Sequence[str]) -> list[int] | None:
    """1 to 12 for each text, if all are months' names."""
    months = [_MONTHS.get(text.casefold().rstrip("."), 0) for text in texts]
    return months if all(months) else None


def _span(moments: list[datetime]) -> timedelta:
    return max(map(in_utc, moments)) - min(map(in_utc, moments))


def _ranks(moments: list[datetime]) -> list[int]:
    moments = list(map(in_utc, moments))
    rank = {moment: place for place, moment in enumerate(sorted(set(moments)))}
    return [rank[moment] for moment in moments]


def _spelling(text: str) -> _Spelling:
    if len(text) > _LONGEST_DATE or _BARE_NUMBER.fullmatch(text):
        # Of bare numbers only 03.2024 is a date; 20240131 already sorts as one.
        found = MONTH_AND_YEAR.fullmatch(text)
        return _Spelling(_Day(found.groups(), None) if found else None, timedelta(), None)
    zone = None
    if (region := _REGION.search(text)) and (zone := _region(region[1])):
        text = text[: region.start()]
    text, time = text.casefold().strip(), timedelta()
    if clock := _CLOCK.search(text):
        text, time = text[: clock.start()] + (clock["year"] or ""), _time_of_day(clock)
        zone = _offset(clock) or zone
    return _Spelling(_day(text), time, zone)


@lru_cache(maxsize=64)
def _region(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


@lru_cache(maxsize=4096)
def _day(text: str) -> _Day | None:
    text = _FILLER.sub("", text).strip()
    if quarter := _QUARTER.fullmatch(text):
        return _Day((quarter[2] or quarter[3],), 3 * int(quarter[1] or quarter[4]) - 2)
    if week := _ISO_WEEK.fullmatch(text):
        try:
            day = datetime.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 1))
        except ValueError:
            return None
        return _Day((f"{day.year:04d}", str(day.day)), day.month)
    if len(text) == len("20240131") and text.isdecimal():  # before a time of day
        return _Day((text[:4], text[4:6], text[6:]), None)
    text = re.sub(r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)", " ", text)  # 31JAN2024
    words = [word for word in _SEPARATORS.split(text) if word]
    figures = [word for word in words if word.isdecimal() and len(word) in (1, 2, 4)]
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    if len(months) > 1 or len(figures) + len(months) != len(words) or len(words) not in (2, 3):
        return None
    return _Day(tuple(figures), months[0] if months else None)


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, half = int(clock["hour"]), clock["half"]
    return timedelta(
        hours=hour % 12 + 12 * (half == "p") if half else hour,
        minutes=int(clock["minute"]),
        seconds=float((clock["second"] or "0").replace(",", ".")),
    )


def _offset(clock: re.Match[str]) -> tzinfo | None:
    if clock["sign"]:
        ahead = timedelta(hours=int(clock["hours"]) % 24, minutes=int(clock["minutes"] or 0) % 60)
        return timezone(-ahead if clock["sign"] == "-" else ahead)
    return timezone(timedelta(hours=_ZONE_HOURS[clock["zone"]])) if clock["zone"] else None


def _has_date_shape(day: _Day | None) -> bool:
    return day is not None and (
        day.month is not None or any(len(figure) == 4 for figure in day.figures)
    )


def _moment(spelling: _Spelling, order: str) -> datetime | None:
    midnight = _midnight(spelling.day, order) if spelling.day else None
    if midnight is None:
        return None
    moment = midnight + spelling.time
    return moment.replace(tzinfo=spelling.zone) if spelling.zone else moment


@lru_cache(maxsize=4096)
def _midnight(day: _Day, order: str) -> datetime | None:
    figures, month = day
    if len(figures[0]) == 4:
        order = "ymd"
    elif len(figures[-1]) == 4 and order == "ymd":
        return None
    if month is None and len(figures) == 2 and not _has_date_shape(day):
        return None  # 10-12 is more often a range
    has_day = len(figures) + (month is not None) == 3
    fields = [each for each in order if (each != "d" or has_day) and (each != "m" or not month)]
    parts = dict(zip(fields, figures, strict=True))
    if len(parts["y"]) == 1:
        return None
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= _CENTURY_TURNS_AT else 2000
    elif not _EARLIEST_YEAR <= year <= _LATEST_YEAR:
        return None
    try:
        return datetime(year, month or int(parts["m"]), int(parts.get("d", 1)))
    except ValueError:
        return None
