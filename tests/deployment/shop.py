"""A synthetic shop's orders, whose labels come late and whose rule changes on one day."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from labconsole.cli.main import main

START, DAY = pd.Timestamp("2024-03-04"), pd.Timedelta(days=1)
DAYS, HALF, CHANGE, ROWS_A_DAY = 16, 8, 11, 80
BY_DAY = ("--time", "time", "--period", "day", "--target", "late", "--meter", "estimate")


def orders(days=DAYS, change=CHANGE, seed=0):
    random, rows = np.random.default_rng(seed), days * ROWS_A_DAY
    day = np.arange(rows) // ROWS_A_DAY
    time = START + pd.to_timedelta(np.arange(rows) * 86_400 // ROWS_A_DAY, "s")
    weight, town = random.lognormal(size=rows).round(3), random.choice(list("abcd"), rows)
    town[(day > HALF) & (random.random(rows) < 0.1)] = "new"
    sign = np.where(day < change, 1, -1)
    signal = sign * (3 * np.log(weight) + (town == "a")) + random.normal(size=rows)
    return pd.DataFrame(
        {
            "time": time,
            "weight": weight,
            "town": town,
            "shop": [f"s{number}" for number in random.integers(40, size=rows)],
            "late": np.where(signal > 0, "yes", "no"),
            "known": time + pd.to_timedelta(random.integers(200_000, size=rows), "s"),
        }
    )


def rows_of(table, day, days=1):
    return table[table["time"].between(START + day * DAY, START + (day + days) * DAY, "left")]


def nightly_export(table, day):
    """Return the last four days' rows, with the labels that are known when this day ends."""
    rows = rows_of(table, day - 3, 4)
    return rows.assign(late=rows["late"].where(rows["known"] < START + (day + 1) * DAY))


def backtest(table, path, *options):
    table.to_csv(path.with_suffix(".csv"), index=False)
    try:
        main(["run", str(path.with_suffix(".csv")), "--session", str(path), *map(str, options)])
    except SystemExit as stopped:
        assert not stopped.code
    return path


def pipeline():
    logs = make_pipeline(FunctionTransformer(np.log), StandardScaler())
    columns = (logs, ["weight"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])
    return make_pipeline(make_column_transformer(*columns), LogisticRegression())


def with_a_lambda():
    return make_pipeline(FunctionTransformer(lambda x: x[["weight"]]), LogisticRegression())


def hits(truth, answer):
    return float((truth == answer).mean())
