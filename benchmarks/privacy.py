"""What differential privacy costs, and what can be rebuilt from the incremental models."""

import tempfile
from collections.abc import Callable

from benchmarks.common import SUITE, hardware, is_quick, run_command
from benchmarks.leakage import TASKS, with_interval
from labconsole.session.reading.reader import open_sessions

AUDITED = "imlps,continual,lightgbm-warm,imlp-dp,majority,mlp"
PRICES = "SELECT dataset, variant, balanced_accuracy, joules, epsilon FROM results ORDER BY run_id"
GROWTH = """
SELECT dataset, variant, list(round(epsilon, 2) ORDER BY segment) AS spent FROM segments
GROUP BY ALL ORDER BY ALL
"""
GAINS = "SELECT * FROM leakage WHERE age_from IS NULL ORDER BY run_id"


def main() -> None:
    quick = is_quick(__doc__)
    print(hardware(), flush=True)
    tasks = TASKS[-1:] if quick else TASKS
    sweep(tasks)
    audit(tasks, "imlp" if quick else AUDITED)


def sweep(tasks: tuple[str, ...]) -> None:
    settings = [f"--set={model}.epsilon=1,3,8" for model in ("imlp-dp", "mlp-dp")]
    prices, growth = run(tasks, ["--models", "imlp-dp,mlp-dp", *settings], PRICES, GROWTH)
    show(tasks, prices, price)
    for row in growth:
        print(*row.values(), flush=True)


def audit(tasks: tuple[str, ...], models: str) -> None:
    prices, gains = run(tasks, ["--models", models, "--leakage"], PRICES, GAINS)
    show(tasks, prices, price)
    show(tasks, gains, lambda row: with_interval(row, "reconstruction_gain", ".1%"))


def run(tasks: tuple[str, ...], arguments: list[str], *queries: str) -> list[list[dict]]:
    with tempfile.TemporaryDirectory() as folder:
        path, files = f"{folder}/privacy.duckdb", [SUITE / f"{task}.parquet" for task in tasks]
        options = "--study --preprocess running --order shuffled --meter estimate"
        run_command("run", *files, *arguments, *options.split(), "--session", path)
        with open_sessions([path]) as sessions:
            return [sessions.query(query).records() for query in queries]


def price(row: dict) -> str:
    spent = f", ε {row['epsilon']:.1f}" if row["epsilon"] else ""
    return f"{row['balanced_accuracy']:.3f}, {row['joules']:.0f} J{spent}"


def show(tasks: tuple[str, ...], rows: list[dict], write: Callable[[dict], str]) -> None:
    cells = {(row["variant"], row["dataset"]): write(row) for row in rows}
    print(f"\n| Model | {' | '.join(f'`{task}`' for task in tasks)} |\n|---{'|---' * len(tasks)}|")
    for variant in dict.fromkeys(row["variant"] for row in rows):
        print(f"| `{variant}` | {' | '.join(cells[variant, task] for task in tasks)} |", flush=True)


if __name__ == "__main__":
    main()
