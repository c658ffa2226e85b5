"""Rows of one time stay together, and a date and a time of day make one time."""

from itertools import accumulate

import numpy as np
import pandas as pd
import pytest

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions, TimeRules
from labconsole.errors import LabError

HOURS = pd.date_range("2023-05-01", periods=72, freq="h")


def load(columns, rows=None, **options):
    frame = pd.DataFrame(columns)
    frame["x"] = np.random.default_rng(0).normal(size=len(frame)).round(2)
    frame["reading"] = np.arange(len(frame)) + 0.5
    (frame if rows is None else frame.iloc[rows]).to_csv("rows.csv", index=False)
    return load_stream("rows.csv", DataOptions(task="regression", **options))


def in_order(stream):
    return (np.diff(stream.y) > 0).all()


@pytest.mark.parametrize("size", [None, 1, 10, 400])
@pytest.mark.parametrize("dated", [True, False])
def test_rows_of_one_time_share_a_segment(size, dated):
    counts = np.random.default_rng(1).integers(1, 90, 40)
    times = pd.date_range("2023-03-01", periods=40) if dated else np.arange(40)
    stream = load({"when": np.repeat(times, counts)}, time="when", segment_size=size)
    ends = set(accumulate(stream.summary.segment_sizes))
    assert len(ends) > 1
    assert ends <= set(np.cumsum(counts).tolist())


def test_a_session_of_the_last_release_keeps_its_cuts():
    times = {"when": np.repeat(np.arange(4), 15)}
    stream = load(times, time="when", segment_size=10, time_rules=TimeRules.FIRST)
    assert stream.summary.segment_sizes == (10,) * 6


@pytest.mark.parametrize(
    ("date", "clock", "spelling", "given"),
    [
        ("Date", "Time", "%H:%M", "Date"),
        ("Date", "Time", "%I:%M %p", "date,time"),
        ("Date", "Time", "%H.%M.%S", "Date"),
        ("order_date", "order_time", "%H:%M:%S", "order_date"),
        ("day", "at", "%H:%M", "day"),
        ("day", "hr", "%H", "day,hr"),
        ("day", "departs", "%H%M", "day,departs"),
    ],
)
def test_a_date_and_a_time_of_day_make_one_time(date, clock, spelling, given):
    columns = {date: HOURS.strftime("%Y-%m-%d"), clock: HOURS.strftime(spelling)}
    stream = load(columns, slice(None, None, -1), time=given, period="6h")
    assert stream.summary.segment_sizes == (6,) * 12
    assert in_order(stream)
    assert f"{date}.hour" in stream.summary.derived_columns
    assert clock not in stream.summary.left_out_columns


def test_a_column_of_times_that_may_be_anything_is_not_joined_unasked():
    laps = {"day": HOURS.strftime("%Y-%m-%d"), "lap": HOURS.strftime("%H:%M")}
    assert load(laps, time="day", period="day").summary.time == "day"
    with pytest.raises(LabError, match="--time DATE,TIME"):
        load(laps | {"rest": laps["lap"]}, time="day", period="6h")
    with pytest.raises(LabError, match="date's column first"):
        load(laps, time="lap,day")


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
@pytest.mark.parametrize("step", ["15min", "7min", "47min"])
def test_an_hour_that_comes_twice_keeps_the_files_order(rows, step):
    times = pd.date_range("2023-10-28", "2023-10-31", freq=step, tz="Europe/Berlin")
    stream = load({"when": times.tz_localize(None)}, rows, time="when", period="day")
    assert in_order(stream)
    assert stream.summary.segment_sizes == tuple(np.unique(times.date, return_counts=True)[1])


@pytest.mark.parametrize("times", [["2023-05-01"] * 72, HOURS.strftime("%H:%M")])
def test_times_that_give_no_order_are_refused(times):
    with pytest.raises(LabError, match="--protocol temporal"):
        load({"when": times}, time="when", segment_size=10)


def test_the_labels_time_is_no_feature_and_no_target():
    frame = pd.DataFrame({"when": HOURS, "x": np.arange(72) % 7, "y": np.arange(72) % 2})
    options, fingerprints = DataOptions(time="when", period="day", labelled_at="closed"), set()
    for wait in ("1h", "2h"):
        frame.assign(closed=HOURS + pd.Timedelta(wait)).to_csv("rows.csv", index=False)
        stream = load_stream("rows.csv", options)
        assert ([c.name for c in stream.schema], stream.summary.target) == (["when", "x"], "y")
        fingerprints.add(stream.summary.fingerprint)
    assert len(fingerprints) == 2


def test_a_column_named_for_the_labels_time_is_followed_unless_it_is_dropped():
    columns = {"when": HOURS, "labelled_at": HOURS + pd.Timedelta("1D")}
    assert load(columns, period="day").summary.labelled_at == "labelled_at"
    assert load(columns, period="day", drop=("labelled_at",)).summary.labelled_at is None
