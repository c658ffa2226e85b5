"""What a deployment costs: one row, a night's commands beside a plain script, and a year's folder.

The models are deployed on the first weeks of the Houston flights, and given the rest day by day.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import pandas as pd

from benchmarks.common import LABCONSOLE, SHARED, Targets, is_quick, run_command
from labconsole import Deployment

FLIGHTS = SHARED / "datasets" / "raw" / "houston-flights.parquet"
FIRST_DAYS, YEAR, ROUNDS = 28, 365, 5
VARIANTS = {"imlp-lean": "imlp-lean", "lightgbm-lean": "growth:0.3"}
SCRIPT = """
import sys
import lightgbm
import pandas as pd

def features(rows):
    time = pd.to_datetime(rows["time"])
    x = rows[["carrier", "flight", "tail", "origin", "dest"]].astype("category")
    return x.assign(distance=rows["distance"], hour=time.dt.hour, weekday=time.dt.weekday)

if __name__ == "__main__":
    answers = lightgbm.Booster(model_file="plain.txt").predict(features(pd.read_csv(sys.argv[1])))
    pd.DataFrame({"probability": answers}).to_csv("plain.csv", index=False)
"""


def cost(*command: object) -> tuple[float, float]:
    """Return a whole command's CPU seconds, with those of its children, and its wall seconds."""
    before, began = os.times(), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), time.perf_counter() - began


def one_row(folder: str, rows: pd.DataFrame) -> float:
    """Return the median milliseconds for a dict as a web service would get it."""
    deployment, took = Deployment(folder), []
    for row in rows.assign(time=rows["time"].astype(str)).to_dict("records") * 3:
        began = time.thread_time()
        deployment.predict(row)
        took.append(time.thread_time() - began)
    return 1000 * statistics.median(took)


def commands(targets: Targets, folder: str, days: list[pd.DataFrame]) -> None:
    costs: dict[str, list[tuple[float, float]]] = {"script": [], "predict": [], "update": []}
    for rows in days:
        rows.to_csv("day.csv", index=False)
        costs["script"].append(cost(sys.executable, "plain.py", "day.csv"))
        costs["predict"].append(cost(*LABCONSOLE, "predict", folder, "day.csv", "--out", "a.csv"))
        costs["update"].append(cost(*LABCONSOLE, "update", folder, "day.csv"))
    for at, kind in enumerate(("CPU", "wall")):
        medians = {name: statistics.median(c[at] for c in each) for name, each in costs.items()}
        print(f"        the script's {kind} time: {medians['script']:.3g} s")
        for name in ("predict", "update"):
            ratio = medians[name] / medians["script"]
            targets.at_most(f"{folder}, {name}, {kind} time over the script's", ratio, 1.5)


def main() -> None:
    quick, targets, table = is_quick(__doc__), Targets(), pd.read_parquet(FLIGHTS)
    # The first weeks come again a year later, so that a whole year follows the backtest.
    first = table[table["time"].dt.day_of_year <= FIRST_DAYS]
    table = pd.concat([table, first.assign(time=first["time"] + pd.Timedelta(days=YEAR))])
    days = [rows for _, rows in table.groupby(table["time"].dt.date)][FIRST_DAYS:]
    first.to_parquet("flights.parquet")
    Path("plain.py").write_text(SCRIPT)
    exec(SCRIPT, plain := {"__name__": "plain"})
    rows = lightgbm.Dataset(plain["features"](first), first["class"] == "late")
    lightgbm.train({"objective": "binary", "verbosity": -1}, rows).save_model("plain.txt")
    run_command(
        *("run", "flights.parquet", "--time", "time", "--period", "day", "--session", "s.duckdb"),
        *("--models", ",".join(VARIANTS), "--retrain", "growth:0.3", "--meter", "estimate"),
    )
    for folder, variant in VARIANTS.items():
        run_command("deploy", "s.duckdb", "--model", variant, "--out", folder)
        targets.at_most(f"{folder}, one row as a dict", one_row(folder, days[0]), 0.3, " ms")
    shutil.copytree("imlp-lean", "year")
    for folder in VARIANTS:
        commands(targets, folder, days[:ROUNDS])
    if not quick:
        deployment = Deployment("year")
        for rows in days[:-ROUNDS]:
            deployment.update(rows)
        print("After a year of updates:")
        commands(targets, "year", days[-ROUNDS:])
        size = sum(file.stat().st_size for file in Path("year").iterdir()) / 1e6
        targets.at_most(f"imlp-lean, the folder after {len(days)} daily updates", size, 50, " MB")
        print(*deployment.status().verdict, sep="\n")
    targets.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
