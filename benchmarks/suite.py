"""IMLP and LightGBM over the 16 suite tasks, shuffled, and what an IMLP run spends on the side."""

import csv
import tempfile
import threading
import time
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.common import SHARED, Targets, is_quick, suite_files
from labconsole.data.options import DataOptions
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner.runner import Runner
from labconsole.session.events import QueueEmptied
from labconsole.session.reading.reader import open_sessions


def carry_out(model: str, files: list[Path], session: Path) -> tuple[list[dict[str, Any]], float]:
    """The results, and the seconds from the first load to the closed file."""
    emptied = threading.Event()
    runner = Runner(lambda event: emptied.set() if isinstance(event, QueueEmptied) else None)
    datasets, data = tuple(map(str, files)), DataOptions(order="shuffled", study=True)
    began = time.perf_counter()
    runner.submit(Plan(datasets, (model,), data=data, device="cpu", idle=0, session=str(session)))
    emptied.wait()
    runner.close()
    seconds = time.perf_counter() - began
    with open_sessions([session]) as sessions:
        return sessions.query("SELECT * FROM results").records(), seconds


def published_log_loss(model: str) -> dict[str, float]:
    def table(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((SHARED / "published" / name).read_text().splitlines()))

    names = {row["task_id"]: row["name"] for row in table("tasks.csv")}
    return {names[row["task_id"]]: float(row[model]) for row in table("log_loss.csv")}


def main() -> None:
    files = suite_files()[: 3 if is_quick(__doc__) else None]
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        carry_out("imlp", files[:1], Path(folder, "start-up.duckdb"))
        for model, least in (("imlp", 0.825), ("lightgbm", 0.86)):
            runs, seconds = carry_out(model, files, Path(folder, f"{model}.duckdb"))
            study = published_log_loss(model)
            table = {
                run["dataset"]: [run[key] for key in ("balanced_accuracy", "log_loss")]
                + [study[run["dataset"]], run["seconds"]]
                for run in runs
            }
            table["mean"] = [mean(column) for column in zip(*table.values(), strict=True)]
            print(f"\n{model:30}  bal.acc  log loss  the study's   seconds")
            for name, (accuracy, loss, theirs, spent) in table.items():
                print(f"{name:30}  {accuracy:7.3f}  {loss:8.3f}  {theirs:11.3f}  {spent:8.2f}")
            targets.at_least(f"{model}'s mean balanced accuracy", table["mean"][0], least)
            if model == "imlp":
                outside = 1 - sum(run["seconds"] for run in runs) / seconds
                targets.at_most("share outside train and infer", 100 * outside, 10, "%")
    targets.finish()


if __name__ == "__main__":
    main()
