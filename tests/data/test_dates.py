from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.data.columns.dates import is_date, read_dates
from labconsole.errors import LabError
from tests.data.tables import assert_same, load_columns

DAYS = [date(2023, 11, 28), date(2023, 12, 2), date(2024, 1, 15), date(2024, 2, 1)]
DAY_FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y"),
    *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %B %Y", "%d%b%Y", "%Y-%m-%dT00:00:00Z"),
    *("%m/%d/%Y 12:00 AM", "%Y年%m月%d日"),
]
MONTH_FORMS = ["%Y-%m", "%m/%Y", "%m.%Y", "%b %Y", "%b-%y", "%B %Y", "%Y%m", "%Y%m%d", "%YM%m"]


def by_day(spell, **options):
    days = [spell(DAYS[row * 7 % 11 % 4]) for row in range(60)]
    columns = {"day": days, "a": [row % 13 for row in range(60)], "y": ["p", "q"] * 30}
    return load_columns(columns, segment_by="day", **options)


@pytest.mark.parametrize("form", DAY_FORMS + MONTH_FORMS)
def test_segments_follow_the_calendar_in_any_spelling(form):
    assert_same(by_day(lambda day: day.strftime(form)), by_day(DAYS.index))


@given(st.dates(date(1970, 1, 1), date(2068, 1, 1)), st.sampled_from(DAY_FORMS))
def test_a_date_is_read_back(day, form):
    order = {"%m": "mdy", "%B": "mdy", "%Y": "ymd"}.get(form[:2], "dmy")
    instants = read_dates("day", [day.strftime(form)], order).instants
    assert instants.astype("datetime64[us]").tolist() == [datetime(*day.timetuple()[:3])]


def test_two_spellings_of_a_day_are_one_segment():
    forms = iter(["%Y-%m-%d", "%d %b %Y", "%d/%m/%Y"] * 20)
    assert_same(by_day(lambda day: day.strftime(next(forms))), by_day(DAYS.index))


def test_an_ambiguous_order_is_asked_for():
    def spell(day):
        return f"{4 - DAYS.index(day):02d}/{DAYS.index(day) + 1:02d}/2024"

    with pytest.raises(LabError, match="--date-order dmy or --date-order mdy"):
        by_day(spell)
    assert_same(by_day(spell, date_order="dmy"), by_day(DAYS.index))
    assert_same(by_day(spell, date_order="mdy"), by_day(lambda day: -DAYS.index(day)))


def test_a_two_digit_year_in_front_is_not_taken_for_the_day():
    with pytest.raises(LabError, match="--date-order ymd"):
        by_day(lambda day: day.strftime("%y/%m/%d"))
    assert_same(by_day(lambda day: day.strftime("%y/%m/%d"), date_order="ymd"), by_day(DAYS.index))


def test_an_order_that_changes_nothing_is_not_asked_for():
    assert_same(by_day(lambda day: f"01/0{DAYS.index(day) + 1}/2024"), by_day(DAYS.index))


@pytest.mark.parametrize("zero", ["0000-00-00 00:00:00", "0000-00-00", "00.00.0000"])
def test_a_zero_date_is_a_missing_time(zero):
    days = [zero, zero, *(f"2024-01-{day:02d} 10:00:00" for day in range(1, 29))]
    columns = {"when": days, "a": range(30), "y": ["p", "q"] * 15}
    summary = load_columns(columns, time="when", period="week").summary
    assert (summary.segment_sizes, summary.dropped_rows) == ((7, 7, 7, 7), 2)


@pytest.mark.parametrize("form", ["%d_%m_%Y %Hh%M", "%d%m%Y", "day %j of %Y"])
def test_any_other_spelling_takes_a_format(form):
    assert_same(by_day(lambda day: day.strftime(form), date_format=form), by_day(DAYS.index))
    with pytest.raises(LabError, match="does not fit --date-format"):
        by_day(date.isoformat, date_format=form)


@pytest.mark.parametrize(
    ("form", "hours_ahead"),
    [
        ("%d/%b/%Y:%H:%M:%S +0100", 1),
        ("%a %b %d %H:%M:%S EST %Y", -5),
        ("%m/%d/%y %I:%M %p UTC", 0),
        ("%Y-%m-%d %H:%M Europe/Berlin", 1),
        ("%d.%m.%Y %H:%M:%S,000 GMT+5:30", 5.5),
        ("%G-W%V-%u %H:%M Z", 0),
        ("%Y%m%dT%H%M%S-03", -3),
    ],
)
def test_clocks_and_zones_in_any_spelling(form, hours_ahead):
    times = [datetime(2024, 1, 13 + day, 6 * day, 5) for day in range(4)]
    instants = read_dates("when", [time.strftime(form) for time in times], None).instants
    in_utc = [time - timedelta(hours=hours_ahead) for time in times]
    assert instants.astype("datetime64[us]").tolist() == in_utc


def test_a_value_that_is_no_date_is_named():
    with pytest.raises(LabError, match="'31/02/2024' is not one"):
        read_dates("day", ["30/01/2024", "31/02/2024", "15/03/2024"], None)


@pytest.mark.parametrize(
    "names", [["Jan", "Mär", "Okt", "Dez"], ["Q4 2023", "Q1 2024", "2024-Q2", "2024Q3"]]
)
def test_months_and_quarters_by_name(names):
    assert_same(by_day(lambda day: names[DAYS.index(day)]), by_day(DAYS.index))


def test_other_names_keep_the_files_order_when_their_rows_are_together():
    def by_season(seasons):
        column = [season for season in seasons for _ in range(10)]
        return load_columns({"s": column, "a": range(30), "y": ["p", "q"] * 15}, segment_by="s")

    assert_same(by_season(["winter", "spring", "summer"]), by_season([1, 2, 3]))


@pytest.mark.parametrize("text", ["10-12", "may", "1.2.3", "2024", "3.5", "2-Mar", "5-9", "1/2"])
def test_ranges_and_codes_are_not_dates(text):
    assert not is_date(text)
