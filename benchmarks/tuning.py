"""A short search with each objective, and the tuned networks beside the untuned, on test rows."""

import tempfile
from statistics import mean
from typing import Any

from benchmarks.common import SUITE, hardware, is_quick, run_command

TASKS = ("phoneme", "spambase", "splice")  # three of the smallest, to keep it short


def show(label: str, runs: list[dict[str, Any]]) -> None:
    for model in dict.fromkeys(run["model"] for run in runs):
        own = [run for run in runs if run["model"] == model]
        cells = "  ".join(f"{run['balanced_accuracy']:8.3f}" for run in own)
        accuracy, loss = (
            mean(run[key] for run in own) for key in ("balanced_accuracy", "log_loss")
        )
        print(f"{model:7} {label:8} {cells}  {accuracy:8.3f}  {loss:8.3f}", flush=True)


def main() -> None:
    tasks, trials = (TASKS[:1], 1) if is_quick(__doc__) else (TASKS, 20)
    files = [SUITE / f"{task}.parquet" for task in tasks]
    options = (
        "--study",
        "--order",
        "shuffled",
        "--cluster",
        "local",
        "--meter",
        "none",
        "--format",
        "json",
    )
    print(f"{hardware()}\nBalanced accuracy after {trials} trials a search")
    print(f"{'':16}", "  ".join(f"{name:>8}" for name in (*tasks, "mean", "log loss")))
    with tempfile.TemporaryDirectory() as folder:
        show(
            "untuned",
            run_command("run", *files, "--models", "mlp,imlp", *options, cwd=folder).rows(),
        )
        for objective in ("whole", "stream"):
            own = (*files, *options, "--tuning-dir", objective)
            search = ("--trials", trials, "--objective", objective)
            seconds = run_command("tune", *own, *search, cwd=folder).seconds
            show(objective, run_command("run", *own, "--models", "mlp-c,imlp-c", cwd=folder).rows())
            print(f"(the {objective} searches took {seconds:.0f} s)")


if __name__ == "__main__":
    main()
