"""What seven models give away about their training rows on real tasks, and the audit's own time."""

import tempfile
import time

import numpy as np

from benchmarks.common import SUITE, hardware, is_quick, run_command
from labconsole.experiment.leakage.kept import copies_in
from labconsole.experiment.leakage.matching import RowIndex
from labconsole.learners.base import Context, State
from labconsole.learners.classic.trivial import Majority
from labconsole.session.reading.reader import open_sessions

MODELS = ("imlp", "imlp-plus", "imlp-lean", "replay", "mlp", "lightgbm", "knn")
TASKS = ("splice", "spambase", "phoneme")
QUERY = """
SELECT
    l.*, r.balanced_accuracy, r.joules, r.seconds, p.seconds AS audit_seconds,
    newest.membership_auc AS newest_auc
FROM leakage AS l
JOIN results AS r USING (run_id)
JOIN phases AS p ON p.run_id = l.run_id AND p.phase = 'audit'
JOIN leakage AS newest ON newest.run_id = l.run_id AND newest.age_from = 0
WHERE l.age_from IS NULL
ORDER BY l.run_id
"""
HEADER = (
    *("Task", "Model", "Balanced accuracy", "Energy (J, estimated)", "Membership AUC"),
    *("AUC, newest segment", "Found at 1% false alarms", "Rows in the kept state"),
)


def main() -> None:
    quick = is_quick(__doc__)
    print(hardware(), flush=True)
    files = [SUITE / f"{task}.parquet" for task in (TASKS[-1:] if quick else TASKS)]
    rows = audited(*files, "--models", "lightgbm,knn" if quick else ",".join(MODELS))
    print(f"\n| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for row in rows:
        cells = (
            *(row["dataset"], f"`{row['model']}`", f"{row['balanced_accuracy']:.3f}"),
            *(f"{row['joules']:,.1f}", with_interval(row, "membership_auc", ".3f")),
            *(f"{row['newest_auc']:.3f}", with_interval(row, "membership_tpr", ".1%")),
            f"{row['kept_rows_share']:.1%}",
        )
        print(f"| {' | '.join(cells)} |")
    share = sum(row["audit_seconds"] for row in rows) / sum(row["seconds"] for row in rows)
    print(f"\nThe audits took {share:.1%} of the runs' own time.", flush=True)
    time_the_search(5_000 if quick else 100_000)


def audited(*arguments: object) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/leakage.duckdb"
        options = (
            "--leakage",
            "--study",
            "--order",
            "shuffled",
            "--meter",
            "estimate",
            "--session",
            path,
        )
        run_command("run", *arguments, *options)
        with open_sessions([path]) as sessions:
            return sessions.query(QUERY).records()


def with_interval(row: dict, key: str, style: str) -> str:
    value, low, high = (format(row[key + end], style) for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"


def time_the_search(count: int, columns: int = 40) -> None:
    """Among generated rows, of which a model keeps 85%."""
    rows = np.random.default_rng(0).normal(size=(count, columns)).astype(np.float32)
    members = np.arange(count * 85 // 100)
    kept = rows[members]
    forms = {"exact": kept, "half-precision": kept.astype(np.float16), "rescaled": kept * 3 + 1}
    for name, table in forms.items():
        model = Keeper(Context(columns, 2), {})
        model.rows = np.asarray(table)
        began = time.perf_counter()
        copies = copies_in(model, RowIndex(rows, members), lambda: None, whole_state=True)
        seconds = time.perf_counter() - began
        found = copies.any.sum() if copies else 0
        print(f"Among {count:,} rows, {found:,} of {len(kept):,} {name} copies in {seconds:.1f} s")


class Keeper(Majority):
    rows: np.ndarray

    def state(self) -> State:
        return {"rows": self.rows}


if __name__ == "__main__":
    main()
