from datetime import UTC, datetime, timedelta, timezone
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.data import loading
from labconsole.data.describe import describe
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from tests.data.tables import assert_same, load, load_columns, raw_values, refusal, warned

BERLIN = ZoneInfo("Europe/Berlin")
START = datetime(2023, 12, 20, 5)


def timed(times, **options):
    """Rows that carry their place in the file as the feature `row`."""
    rows = len(times)
    columns = {"row": range(rows), "y": (["p", "q"] * rows)[:rows], "when": times}
    return load_columns(columns, **{"time": "when"} | options)


def order_of(stream):
    return raw_values(stream, "row")[0].round().astype(int).tolist()


def every(count, start=START, **step):
    return [start + timedelta(**step) * place for place in range(count)]


def test_rows_are_sorted_stably_and_time_is_neither_feature_nor_target():
    times = [row * 7 % 5 for row in range(40)]
    stream = timed(times, segment_size=10)
    summary = stream.summary
    assert order_of(stream) == sorted(range(40), key=times.__getitem__)
    assert (summary.target, summary.numeric_columns, summary.left_out_columns) == (
        "y",
        ("row",),
        (),
    )
    assert (summary.protocol, summary.test_size, summary.test_rows) == ("temporal", None, 0)
    assert (stream.x_test.shape, len(stream.y_test)) == ((0, 1), 0)
    assert stream.encoding[0]["mean"] == np.mean(order_of(stream)[:8])  # Eight rows share a time.


def test_the_protocol_alone_keeps_the_files_order_even_where_the_default_is_a_shuffle():
    stream = load("digits", protocol="temporal")
    assert stream.y[:10].tolist() == list(range(10))
    assert (sum(stream.summary.segment_sizes), stream.summary.preprocess) == (1797, "first-segment")


@pytest.mark.parametrize(
    ("period", "key"),
    [
        ("15min", lambda t: (t.date(), t.hour, t.minute // 15)),
        ("2h", lambda t: (t.date(), t.hour // 2)),
        ("6h", lambda t: (t.date(), t.hour // 6)),
        ("day", lambda t: t.date()),
        ("week", lambda t: t.isocalendar()[:2]),
        ("month", lambda t: (t.year, t.month)),
        ("quarter", lambda t: (t.year, (t.month - 1) // 3)),
        ("year", lambda t: t.year),
    ],
)
def test_periods_follow_the_calendar_and_skip_empty_ones(period, key):
    random = np.random.default_rng(0)
    minutes = np.cumsum(
        random.choice([1, 7, 200, 2000, 90_000], 300, p=[0.3, 0.3, 0.2, 0.15, 0.05])
    )
    times = [datetime(1968, 11, 1) + timedelta(minutes=each) for each in minutes.tolist()]
    summary = timed(times, period=period).summary
    assert summary.segment_sizes == tuple(len(list(rows)) for _, rows in groupby(times, key))
    assert len(set(summary.segment_names)) == len(summary.segment_sizes)


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t.strftime("%d/%m/%Y %H:%M"),
        lambda t: t.strftime("%m/%d/%y %I:%M %p"),
        lambda t: t.strftime("%a %b %d %H:%M:%S +0000 %Y"),
        lambda t: t.strftime("%d/%b/%Y:%H:%M:%S +0000"),
        lambda t: t.strftime("%Y%m%d%H%M"),
        lambda t: t.strftime("%Y%m%dT%H%M%S"),
        lambda t: t.isoformat(" ") + " UTC",
        lambda t: int(t.replace(tzinfo=UTC).timestamp()),
        lambda t: t.replace(tzinfo=UTC).timestamp() + 0.25,
        lambda t: int(t.replace(tzinfo=UTC).timestamp()) * 10**3,
        lambda t: int(t.replace(tzinfo=UTC).timestamp()) * 10**9,
    ],
)
def test_any_spelling_gives_the_same_days(spell):
    times = every(80, hours=7)[::-1]
    stream, plain = timed([*map(spell, times)], period="day"), timed(times, period="day")
    assert_same(stream, plain)
    assert stream.summary.segment_names == plain.summary.segment_names


@pytest.mark.parametrize(
    "times",
    [
        [1_700_000_000_000_000_000 + row for row in range(20)],
        [row / 4 - 2 for row in range(20)],
        [f"{9 + row // 10}:{row % 10:02d}" for row in range(20)],
        [f"{row % 12 + 1:02d}.{2020 + row // 12}" for row in range(20)],
        [f"{2020 + row // 10}-W{row % 10 + 1:02d}" for row in range(20)],
    ],
)
def test_numbers_and_times_of_day_sort_by_value(times):
    assert order_of(timed(times[::-1], segment_size=5)) == list(range(20))[::-1]


def test_a_newest_first_file_equals_the_oldest_first_one():
    columns = {"when": every(90, hours=5), "a": np.arange(90.0) % 7, "y": ["p", "q", "q"] * 30}
    columns["a"] = columns["a"].tolist()
    options = {"time": "when", "period": "week"}
    newest_first = load_columns({name: each[::-1] for name, each in columns.items()}, **options)
    assert_same(newest_first, load_columns(columns, **options))
    assert "the file runs newest first" in newest_first.summary.notes


@pytest.mark.parametrize(
    "spell",
    [datetime.isoformat, lambda t: t.strftime("%d.%m.%Y %H:%M %Z"), None],
    ids=["offsets", "abbreviations", "parquet"],
)
@pytest.mark.parametrize(
    ("day", "hours"), [(datetime(2024, 3, 30), 23), (datetime(2024, 10, 26), 25)]
)
def test_summer_time_makes_a_short_day_and_a_long_one(spell, day, hours):
    rows = 4 * (24 + hours + 24)
    instants = every(rows, day.replace(tzinfo=BERLIN).astimezone(UTC), minutes=15)
    times = [each.astimezone(BERLIN) for each in instants]

    def cut(period):
        if spell:
            return timed([*map(spell, times)], period=period)
        pd.DataFrame({"when": times, "row": range(rows), "y": [0, 1] * (rows // 2)}).to_parquet("t")
        return load("t", time="when", period=period)

    assert order_of(cut("day")) == list(range(rows))
    assert cut("day").summary.segment_sizes == (96, 4 * hours, 96)
    assert cut("6h").summary.segment_sizes[4] == 4 * (hours - 18)
    assert cut("15min").summary.segment_sizes == (1,) * rows


def test_rows_from_several_zones_are_ordered_and_cut_in_utc():
    zones = [timezone(timedelta(hours=hours)) for hours in (9, -5, 1)]
    instants = every(48, datetime(2024, 1, 1, tzinfo=UTC), hours=1)
    stream = timed([t.astimezone(zones[t.hour % 3]) for t in instants], period="day")
    assert (order_of(stream), stream.summary.segment_sizes) == (list(range(48)), (24, 24))
    assert "'when' in UTC, since its time zones differ" in stream.summary.notes


cells = st.tuples(
    st.none() | st.floats(-1e6, 1e6),
    st.sampled_from([None, "10", "9", "x"]) | st.text("abcdefgh", min_size=3, max_size=8),
    st.sampled_from([None, 1.0, 5.0]),
)


@given(st.lists(cells, min_size=40, max_size=40), st.integers(10, 49))
def test_no_row_depends_on_a_later_one(later, kept):
    first = [(row / 3, ["9", "10"][row % 2], [None, 1.0][row % 2]) for row in range(50)]

    def matrix(rows):
        frame = pd.DataFrame(rows, columns=["a", "kind", "tick"]).assign(y=[0, 1] * 25)
        frame.to_parquet("rows.parquet")
        return load("rows.parquet", protocol="temporal", segment_size=10).x[:kept]

    np.testing.assert_array_equal(matrix((first[:kept] + later)[:50]), matrix(first))


def test_segments_may_have_one_row_with_a_warning():
    stream = timed(range(30), segment_size=1)
    assert stream.summary.segment_sizes == (1,) * 30
    assert warned(stream, "only 1 row")


def test_a_column_can_still_give_the_segments():
    columns = {"t": range(30, 0, -1), "batch": [*"c" * 5, *"a" * 10, *"b" * 15], "a": range(30)}
    columns["y"] = ["p", "q"] * 15
    assert load_columns(columns, time="t", segment_by="batch").summary.segment_sizes == (15, 10, 5)
    with pytest.raises(LabError, match="overlap in 't'"):
        load_columns(columns | {"batch": "abc" * 10}, time="t", segment_by="batch")


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        (range(20), {"protocol": "holdout"}, "cannot go with --protocol holdout"),
        (range(20), {"order": "shuffled"}, "cannot go with --order shuffled"),
        (range(20), {"test_size": 0.2}, "cannot go with --test-size"),
        (range(20), {"period": "day", "segment_size": 5}, "both set the segments"),
        (range(20), {"time": None, "period": "day"}, "Name it with --time"),
        (range(20), {"period": "7h"}, "divide a day"),
        (range(20), {"period": "day"}, "--segment-size instead of --period"),
        (range(20), {"target": "when"}, "cannot be in --time"),
        (range(20), {}, "one segment.*--segment-size 2"),
        (["soon", "later"] * 10, {}, "'later', which is no date, time or number"),
        (["2024-01-01", "2024-02-30"] * 10, {}, "'2024-02-30' is not one"),
        (["2024-01-01 10:00", "2024-01-02 10:00Z"] * 10, {}, "with a time zone and"),
        (["01/01/2024", "01/02/2024"] * 10, {"period": "day"}, "--date-order"),
        (["10:00", "11:00"] * 10, {"period": "day"}, "times without dates"),
    ],
)
def test_what_cannot_be_streamed_is_refused(times, options, cause):
    with pytest.raises(LabError, match=cause):
        timed(times, **options)


def test_the_preview_shows_the_protocol():
    text = "\n".join(describe(timed(every(48, hours=1), period="day").summary))
    assert "when, from 2023-12-20 05:00 to 2023-12-22 04:00" in text
    assert "3 segments of 5 to 24 rows, by day; the first has 19 rows" in text
    assert "temporal: each segment is predicted and then learnt; no test set" in text


def test_splits_draw_other_test_sets_from_one_reading(monkeypatch):
    opened, open_table = [], loading.open_table
    monkeypatch.setattr(loading, "open_table", lambda *a: opened.append(a) or open_table(*a))
    streams = loading.load_streams("digits", DataOptions(), splits=range(3))
    assert len(opened) == 1
    assert_same(streams[0], load("digits"))
    assert_same(streams[2], loading.load_stream("digits", DataOptions(), split=2))
    assert [each.summary.split for each in streams] == [0, 1, 2]
    assert len({each.y_test.tobytes() for each in streams}) == 3
    assert len({tuple(np.bincount(each.y_test)) for each in streams}) == 1
    with pytest.raises(LabError, match="cannot go with --splits"):
        loading.load_streams("digits", DataOptions(protocol="temporal"), splits=range(2))


def test_the_test_size_sets_the_share():
    summary = load("digits", test_size=0.3).summary
    assert (summary.test_rows, summary.test_size) == (540, 0.3)
    assert "Give a smaller share" in refusal("digits", test_size=0.9999)
