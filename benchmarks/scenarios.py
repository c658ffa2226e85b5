"""The class-incremental table: every incremental model on pendigits, two new classes a task."""

import argparse
import tempfile

from benchmarks.common import SUITE, hardware, run_command
from labconsole.learners.registry import list_models
from labconsole.session.reading.reader import open_sessions

COLUMNS = {
    "seen_accuracy": "Final accuracy",
    "mean_seen_accuracy": "Mean accuracy on seen classes",
    "backward_transfer": "Backward transfer",
    "forward_transfer": "Forward transfer",
}


def incremental_models() -> list[str]:
    """A model that needs a search first has no default settings to compare."""
    return [
        info.name
        for info in list_models()
        if info.incremental and "classification" in info.tasks and not info.tuned_from
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", help="only these, with commas between")
    parser.add_argument("--orders", type=int, default=3, help="the class orders")
    arguments = parser.parse_args()
    models = arguments.models.split(",") if arguments.models else [*incremental_models(), "mlp"]
    print(f"{hardware()}\nMeans over {arguments.orders} class orders, with one seed\n")
    print(f"| Model | {' | '.join(COLUMNS.values())} | CPU seconds |\n{'|---' * 6}|", flush=True)
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/scenario.duckdb"
            options = ("--models", model, "--splits", arguments.orders, "--session", path)
            plain = ("--device", "cpu", "--meter", "estimate")
            run_command(
                "run", SUITE / "pendigits.parquet", "--scenario", "class:2", *options, *plain
            )
            with open_sessions([path]) as sessions:
                runs = sessions.frame("FROM results")
        final, *others = (f"{runs[key].mean():.3f}" for key in COLUMNS)
        final += f" ({runs['seen_accuracy'].min():.3f} to {runs['seen_accuracy'].max():.3f})"
        cells = (f"`{model}`", final, *others, f"{runs['cpu_seconds'].mean():.1f}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
