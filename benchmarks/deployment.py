"""What a year of nightly updates does to a deployment's size, and to the cost of its commands.

`imlp-lean` is deployed on the first weeks of the Houston flights, and given the rest day by day.
"""

import os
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
        *("--models", "imlp-lean", "--meter", "estimate"),
    )
    run_command("deploy", "s.duckdb", "--out", "year")
    days, deployment = days[: 2 * ROUNDS] if quick else days, Deployment("year")
    for rows in days[:-ROUNDS]:
        deployment.update(rows)
    commands(targets, "year", days[-ROUNDS:])
    size = sum(file.stat().st_size for file in Path("year").iterdir()) / 1e6
    targets.at_most(f"the folder after {len(days)} daily updates", size, 50, " MB")
    print(*deployment.status().verdict, sep="\n")
    targets.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
