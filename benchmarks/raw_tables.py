"""The thrifty LightGBM, with no option but --time and --period, against a plain script.

The script adds the calendar and the gaps between dates, and refits its encoder with its model at
30% growth. It runs twice, with native categoricals and with one-hot columns for the common levels.
The run with the better score is the rival. Both sides' seconds are CPU time without the reading.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common import SHARED, Targets, is_quick, run_command

RAW = SHARED / "datasets" / "raw"
# The encoder's constants were chosen on the first three, and the rule for rare classes on the last.
CHOSEN_ON = ("houston-flights", "green-taxi", "scms-deliveries", "austin-shelter")
_SETTINGS = {"num_leaves": 31, "learning_rate": 0.15, "num_threads": 1, "verbosity": -1}


def script(table: pd.DataFrame, period: str, *, one_hot: bool) -> tuple[float, float]:
    """Return the pooled AUC or R squared, and the CPU seconds."""
    x = table.sort_values("time", kind="stable", ignore_index=True)
    y, classes = x.pop(x.columns[-1]), []
    if y.name == "class":
        y, classes = pd.factorize(y, sort=True)
    y, when = np.asarray(y), x.pop("time")
    ends = when.groupby(when.dt.to_period(period[0].upper())).size().cumsum().tolist()
    began, answers, fitted = time.process_time(), [], 0
    x = x.assign(**{name: (when - x[name]).dt.total_seconds() for name in x.select_dtypes("M8")})
    x = x.assign(hour=when.dt.hour, weekday=when.dt.day_of_week, month=when.dt.month)
    for start, stop in zip(ends, ends[1:], strict=False):  # noqa: RUF007
        if start >= 1.3 * fitted:
            encode, fitted = _encoder(x[:start], one_hot=one_hot), start
            booster = _booster(encode(x[:start]), y[:start], len(classes))
        answers.append(booster.predict(encode(x[start:stop]), num_threads=1))
    seconds, truth, answer = time.process_time() - began, y[ends[0] :], np.concatenate(answers)
    if answer.ndim == 2:
        return np.mean([roc_auc_score(truth == c, answer[:, c]) for c in set(truth)]), seconds
    return (roc_auc_score if len(classes) else r2_score)(truth, answer), seconds


def _encoder(past: pd.DataFrame, *, one_hot: bool) -> Callable[[pd.DataFrame], Any]:
    text = past.select_dtypes(exclude="number").columns
    if one_hot:
        common = OneHotEncoder(min_frequency=20, max_categories=100, handle_unknown="ignore")
        common.fit(past[text].fillna(""))
        return lambda x: sparse.hstack(
            [common.transform(x[text].fillna("")), x.drop(columns=text).to_numpy(float)], "csr"
        )
    levels = {name: pd.Index(past[name].dropna().unique()) for name in text}
    return lambda x: x.assign(
        **{n: pd.Categorical.from_codes(at.get_indexer(x[n]), at) for n, at in levels.items()}
    ).set_axis(range(x.shape[1]), axis=1)


def _booster(x: Any, y: np.ndarray, classes: int) -> lightgbm.Booster:
    objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    settings = _SETTINGS | {"objective": objective, "num_class": classes if classes > 2 else 1}
    held = np.random.default_rng(len(y)).permutation(len(y)) < 0.15 * len(y)
    train = lightgbm.Dataset(x[~held], y[~held])
    watched, stop = train.create_valid(x[held], y[held]), lightgbm.early_stopping(5, verbose=False)
    return lightgbm.train(settings, train, 500, valid_sets=[watched], callbacks=[stop])


def product(path: Path, period: str, drop: list[str]) -> tuple[float, float, float]:
    """Return the score, the billed CPU seconds and the whole command's peak gigabytes."""
    options = ["--time", "time", "--period", period, *(f"--drop={name}" for name in drop)]
    model = ["--models", "lightgbm-lean", "--retrain", "growth:0.3"]
    with tempfile.TemporaryDirectory() as folder:
        usage = run_command(
            "run", path, *options, *model, "--meter", "none", "--format", "json", cwd=folder
        )
    [run] = usage.rows()
    return run.get("auc_roc") or run["r2"], run["cpu_seconds"], usage.gigabytes


def main() -> None:
    periods = pd.read_csv(RAW / "sources.csv", index_col="name")["period"]
    names = (
        ["scms-deliveries"]
        if is_quick(__doc__)
        else [*CHOSEN_ON, *periods.drop(list(CHOSEN_ON)).index]
    )
    targets = Targets()
    for name in names:
        path, period = RAW / f"{name}.parquet", periods[name]
        table = pd.read_parquet(path)
        drop = [column for column in table if column == "labelled_at"]
        ours, seconds, gigabytes = product(path, period, drop)
        native, hot = (
            script(table.drop(columns=drop), period, one_hot=hot) for hot in (False, True)
        )
        print(f"\n{name} ({'chosen on' if name in CHOSEN_ON else 'held out'})")
        for label, run in (
            ("native", native),
            ("one-hot", hot),
            ("lightgbm-lean", (ours, seconds)),
        ):
            print(f"        {label}: {run[0]:.3f} in {run[1]:.2f} s")
        theirs, their_seconds = max(native, hot)
        targets.at_least("score over the script's", ours - theirs, -0.01)
        targets.at_most("CPU time over the script's", seconds / their_seconds, 1.5)
        targets.at_most("peak memory", gigabytes, 1, " GB")
    targets.finish()


if __name__ == "__main__":
    main()
