"""The thrifty LightGBM beside lightgbm and the three IMLPs, over the 16 suite tasks, shuffled."""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.common import hardware, run_command, suite_files

PLANS = (
    ("--models", "imlp,imlp-plus,imlp-lean,lightgbm", "--session", "always.duckdb"),
    ("--models", "lightgbm-lean", "--retrain", "growth:0.3", "--session", "thrifty.duckdb"),
)
COMMON = ("--study", "--order", "shuffled", "--preprocess", "first-segment", "--device", "cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    parser.add_argument("--picture", help="save the report's opening figure as this PNG file")
    options = parser.parse_args()
    files = suite_files()[: 1 if options.quick else None]
    print(f"{hardware()}\nMeans over {len(files)} streams, with one seed and one thread\n")
    print("| Model | Balanced accuracy | Log loss | Seconds | Joules |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        common = ("run", *files, *COMMON, "--idle", 0, "--format", "json")
        runs = [run for plan in PLANS for run in run_command(*common, *plan, cwd=folder).rows()]
        if options.picture:
            sessions = (plan[-1] for plan in PLANS)
            run_command("report", *sessions, "--out", "report", "--formats", "png", cwd=folder)
            shutil.copy(Path(folder, "report/figures/pareto.png"), options.picture)
    for variant in dict.fromkeys(run["variant"] for run in runs):
        accuracy, loss, seconds, joules = (
            mean(run[key] for run in runs if run["variant"] == variant)
            for key in ("balanced_accuracy", "log_loss", "seconds", "joules")
        )
        print(f"| {variant} | {accuracy:.3f} | {loss:.3f} | {seconds:.2f} | {joules:.3g} |")
    print(f"\nJoules are from {runs[0]['energy_source']}.")


if __name__ == "__main__":
    main()
