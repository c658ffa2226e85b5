"""A folder of daily files is one table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False, sep=";"),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def days():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.repeat([f"2024-03-{d:02d}" for d in range(1, 7)], 12)})
    frame["price"] = random.normal(size=72).round(2)
    frame["shop"] = ["7", "8"] * 18 + ["7", "A1", "B2"] * 12  # The first files hold only numbers.
    frame["late"] = np.where(np.arange(72) < 24, np.nan, random.normal(size=72).round(2))
    frame["sold"] = random.choice(["yes", "no"], 72)
    return frame


def load(source, **options):
    return load_stream(source, DataOptions(**{"time": "day", "period": "day"} | options)).summary


def write_days(suffixes, change=lambda number, part: part):
    Path("daily").mkdir()
    for number, (day, part) in enumerate(days().groupby("day")):
        suffix = suffixes[number % len(suffixes)]
        WRITERS[suffix](change(number, part), f"daily/sales_{day}.{suffix}")


@pytest.mark.parametrize("suffixes", [*([each] for each in WRITERS), list(WRITERS)])
def test_daily_files_give_what_one_file_does(suffixes):
    def as_exported(number, part):
        if number < 2:
            return part.drop(columns="late")
        return part[["sold", "shop", "day", "price", "late"]].rename(columns={"price": "Price"})

    write_days(suffixes, as_exported)
    Path("daily/README.txt").write_text("These are the sales.")
    Path("daily/sales_2024-03-08.csv").write_text("")
    days().to_csv("whole.csv", index=False)
    folder, whole = load("daily"), load("whole.csv")
    assert (folder.target, folder.fingerprint) == ("sold", whole.fingerprint)
    assert folder.segment_sizes == (12,) * 6


def test_a_day_without_rows_adds_none():
    write_days(["csv"], lambda number, part: part[: 0 if number == 3 else 1 if number == 4 else 12])
    assert load("daily").segment_sizes == (12, 12, 12, 1, 12)


def test_the_date_may_be_in_the_files_names():
    write_days(["csv", "parquet"], lambda number, part: part.drop(columns="day"))
    assert load("daily", time="file").segment_names == tuple(days()["day"].unique())


def test_a_column_that_ends_is_refused_until_it_is_dropped():
    write_days(["csv"], lambda number, part: part.drop(columns="price") if number > 3 else part)
    with pytest.raises(LabError, match=r"sales_2024-03-05\.csv' lacks 'price'"):
        load("daily")
    assert load("daily", drop=("price",)).rows == 72


def test_a_damaged_file_is_named():
    write_days(["csv"])
    with Path("daily/sales_2024-03-03.csv").open("a") as file:
        file.write("2024-03-03,1,2,3,4,5,6\n")
    with pytest.raises(LabError, match=r"sales_2024-03-03\.csv'.* 14 "):
        load("daily")
