"""The guess at a file's time column, segments and target."""

from datetime import date, timedelta
from pathlib import Path

import pytest

from labconsole.data.decisions.guessing import in_time_order
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions

START = date(2024, 1, 1)
COLUMNS = {
    "day": lambda row: START + timedelta(row // 100),
    "born": lambda row: START - timedelta(row * 7919 % 9000),
    "stamp": lambda row: f"{START + timedelta(row // 100):%d/%m/%Y}",
    "timestamp": lambda row: 1_704_067_200 + row * 864,
    "week": lambda row: row // 10,
    "x": lambda row: row * 37 % 11,
    "label": lambda row: "ab"[row % 3 > 0],
    "sold": lambda row: row * 0.37 % 9,
}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("born,day,label,x", {"time": "day", "period": "day", "target": "label"}),
        ("x,sold,day", {"time": "day", "period": "day", "target": "sold"}),
        ("stamp,x,label", {"time": "stamp", "period": "day", "date_order": "dmy"}),
        ("timestamp,x,label", {"time": "timestamp", "period": "day"}),
        ("week,x,label", {"segment_size": 50}),
        ("x,label", {"segment_size": 50}),
    ],
)
def test_the_guess_streams_the_file_in_time_order(columns, expected):
    rows = (",".join(str(COLUMNS[name](row)) for name in columns.split(",")) for row in range(800))
    Path("rows.csv").write_text("\n".join([columns, *rows]))
    guess = in_time_order("rows.csv", DataOptions())
    assert guess == DataOptions(**{"protocol": "temporal", "target": "label"} | expected)
    assert load_stream("rows.csv", guess).segments >= 8
