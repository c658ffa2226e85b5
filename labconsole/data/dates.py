"""Dates as people spell them, read a whole column at a time so that one order fits them all."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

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
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*|of|de|at)\b")
_TIME = re.compile(
    r"(?:t|\s+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$"
)
_SEPARATORS = re.compile(r"[\s/.,'年月日-]+")
_QUARTER = re.compile(r"q([1-4])[\s/-]*(\d{4})|(\d{4})[\s/-]*q([1-4])")
_LONGEST_DATE = 60
_CENTURY_TURNS_AT = 69  # as in POSIX: 68 is 2068, and 69 is 1969


class _Spelling(NamedTuple):
    figures: list[str]
    month: int | None  # if it was named
    time: timedelta


def read_dates(name: str, texts: Sequence[str], order: str | None) -> list[datetime] | None:
    """The moments that `texts` spell, or None if they are not dates."""
    spellings = [_spelling(text) for text in texts]
    orders = (order,) if order else ("dmy", "mdy", "ymd")
    readings = {each: [_moment(spelling, each) for spelling in spellings] for each in orders}
    whole = {
        each: [moment for moment in moments if moment]
        for each, moments in readings.items()
        if all(moments)
    }
    if not whole:
        best = min(readings.values(), key=lambda moments: moments.count(None))
        date_like = max(sum(map(_has_date_shape, spellings)), len(texts) - best.count(None))
        if 2 * date_like <= len(texts):
            return None
        raise LabError(
            f"Column {quoted(name)} holds dates, but {quoted(texts[best.index(None)])} is not one"
            f"{f' in the order {order}' if order else ' in the order of the others'}. "
            "Correct it, or give the right --date-order (dmy, mdy or ymd)."
        )
    (first_order, first), *_ = whole.items()
    # Nearly any 28/11/23 could start with its year. That is rare, so it is raised only if it would
    # bring the dates much closer together.
    others = [
        (each, moments)
        for each, moments in whole.items()
        if each != "ymd" or 4 * (max(moments) - min(moments)) < max(first) - min(first)
    ]
    for other_order, other in others:
        if _ranks(other) != _ranks(first):
            text = next(text for text, a, b in zip(texts, first, other, strict=True) if a != b)
            raise LabError(
                f"The dates in column {quoted(name)}, such as {quoted(text)}, can be read in two "
                f"orders. Give --date-order {first_order} or --date-order {other_order}."
            )
    return first


def is_date(text: str) -> bool:
    spelling = _spelling(text)
    return any(_moment(spelling, order) for order in ("dmy", "mdy", "ymd"))


def month_numbers(texts: Sequence[str]) -> list[int] | None:
    """1 to 12 for each text, if all are months' names."""
    months = [_MONTHS.get(text.casefold().rstrip("."), 0) for text in texts]
    return months if all(months) else None


def _ranks(moments: list[datetime]) -> list[int]:
    rank = {moment: place for place, moment in enumerate(sorted(set(moments)))}
    return [rank[moment] for moment in moments]


def _spelling(text: str) -> _Spelling | None:
    if len(text) > _LONGEST_DATE or re.fullmatch(r"[+-]?\d*[.,]?\d*", text):
        # Of bare numbers only 03.2024 is a date; 20240131 already sorts as one.
        found = re.fullmatch(r"(0[1-9]|1[0-2])\.((?:19|20)\d\d)", text)
        return _Spelling([found[1], found[2]], None, timedelta()) if found else None
    text = _FILLER.sub("", text.casefold()).strip()
    if quarter := _QUARTER.fullmatch(text):
        month = 3 * int(quarter[1] or quarter[4]) - 2
        return _Spelling([quarter[2] or quarter[3]], month, timedelta())
    time = timedelta()
    if clock := _TIME.search(text):
        text, time = text[: clock.start()], _time_of_day(clock)
    text = re.sub(r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)", " ", text)  # 31JAN2024
    words = [word for word in _SEPARATORS.split(text) if word]
    figures = [word for word in words if word.isdecimal() and len(word) in (1, 2, 4)]
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    if len(months) > 1 or len(figures) + len(months) != len(words) or len(words) not in (2, 3):
        return None
    return _Spelling(figures, months[0] if months else None, time)


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups()
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    seconds = float((second or "0").replace(",", "."))
    zone = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    local = timedelta(hours=hours, minutes=int(minute), seconds=seconds)
    return local + zone if sign == "-" else local - zone


def _has_date_shape(spelling: _Spelling | None) -> bool:
    return spelling is not None and (
        spelling.month is not None or any(len(figure) == 4 for figure in spelling.figures)
    )


def _moment(spelling: _Spelling | None, order: str) -> datetime | None:
    if spelling is None:
        return None
    figures, month, time = spelling
    if len(figures[0]) == 4:
        order = "ymd"
    elif len(figures[-1]) == 4 and order == "ymd":
        return None
    if month is None and len(figures) == 2 and not _has_date_shape(spelling):
        return None  # 10-12 is more often a range
    has_day = len(figures) + (month is not None) == 3
    fields = [each for each in order if (each != "d" or has_day) and (each != "m" or not month)]
    parts = dict(zip(fields, figures, strict=True))
    if len(parts["y"]) == 1:
        return None
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= _CENTURY_TURNS_AT else 2000
    elif not 1500 <= year <= 2500:
        return None
    try:
        return datetime(year, month or int(parts["m"]), int(parts.get("d", 1))) + time
    except ValueError:
        return None
