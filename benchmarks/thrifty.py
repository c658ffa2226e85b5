"""The thrifty LightGBM beside lightgbm and imlp-plus, over the 16 suite tasks, shuffled."""

import tempfile
from statistics import mean

from benchmarks.common import hardware, is_quick, run_command, suite_files

PLANS = (
    ("--models", "lightgbm,imlp-plus"),
    ("--models", "lightgbm-lean", "--retrain", "growth:0.3"),
)


def main() -> None:
    files = suite_files()[: 1 if is_quick(__doc__) else None]
    common = ("--study", "--order", "shuffled", "--device", "cpu", "--idle", 0, "--format", "json")
    print(f"{hardware()}\nMeans over {len(files)} streams, with one seed and one thread\n")
    print("| Model | Balanced accuracy | Log loss | Seconds | Joules |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            run
            for plan in PLANS
            for run in run_command("run", *files, *plan, *common, cwd=folder).rows()
        ]
    for variant in dict.fromkeys(run["variant"] for run in runs):
        accuracy, loss, seconds, joules = (
            mean(run[key] for run in runs if run["variant"] == variant)
            for key in ("balanced_accuracy", "log_loss", "seconds", "joules")
        )
        print(f"| {variant} | {accuracy:.3f} | {loss:.3f} | {seconds:.2f} | {joules:.3g} |")
    print(f"\nJoules are from {runs[0]['energy_source']}.")


if __name__ == "__main__":
    main()
