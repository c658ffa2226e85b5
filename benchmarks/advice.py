"""This sets the advice from a tenth of a year against the year that follows it, really run.

Each table is run twice: its first 37 days, on which `advise` forecasts a year's training, and then
those days with the 365 after them. The forecast is told the year's rows a day, as a user would
tell it. Both figures are CPU seconds.
"""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.common import SHARED, Targets, is_quick, run_command

TENTH, YEAR = 37, 365
TABLES = ("timed/hotel-cancellations", "timed/bike-sharing-hourly")
VARIANTS = ("--models", "linear,lightgbm-lean,imlp-lean", "--retrain", "growth:0.3,every:9")
_YEAR = """
SELECT variant, sum(cpu_seconds) AS seconds FROM phases JOIN queue USING (run_id)
WHERE phase = 'train' AND segment >= {} GROUP BY variant
"""


def run(table: pd.DataFrame, path: Path) -> Path:
    table.to_parquet(data := path.with_suffix(".parquet"))
    options = ("--time", "time", "--period", "day", "--meter", "estimate", "--session", path)
    run_command("run", data, *options, *VARIANTS)
    return path


def errors(name: str, folder: Path) -> dict[str, tuple[float, float]]:
    """Return the forecast and the real seconds of each variant."""
    table = pd.read_parquet(SHARED / "datasets" / f"{name}.parquet")
    day = (table["time"] - table["time"].min().normalize()).dt.days
    tenth = run(table[day < TENTH], folder / "tenth.duckdb")
    whole = run(table[day < TENTH + YEAR], folder / "whole.duckdb")
    rate = day.between(TENTH, TENTH + YEAR - 1).sum() / YEAR
    asked = ("--predictions-per-day", 0, "--rows-per-day", rate, "--format", "json")
    advice = run_command("advise", tenth, *asked).rows()
    query = _YEAR.format(day[day < TENTH].nunique())
    real = {
        row["variant"]: row["seconds"]
        for row in run_command("sql", query, whole, "--format", "json").rows()
    }
    return {row["variant"]: (3600 * row["cpu_hours"], real[row["variant"]]) for row in advice}


def main() -> None:
    names, targets = TABLES[1:2] if is_quick(__doc__) else TABLES, Targets()
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for variant, (forecast, real) in errors(name, Path(folder)).items():
                what = f"{Path(name).name}, {variant}, {forecast:.2f} s against {real:.2f} s: error"
                targets.at_most(what, 100 * abs(forecast / real - 1), 30, "%")
    targets.finish()


if __name__ == "__main__":
    main()
